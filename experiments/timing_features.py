"""The kinds of audit that `experiments.timing` times through the API, the command and pytest alike.

As a script, it times one of them through the API, and saves its results:

    python -m experiments.timing_features NAME FOLDER
"""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

import epsaudit as ea
from experiments import timing_mechanisms
from experiments.measuring import clocked

GROWTH = 10
MECHANISMS = timing_mechanisms.__file__
ONE = ea.PureDP(1)
BITS = ea.Records(ea.Integer(0, 1), "add_remove")


class Job(Protocol):
    """One audit, as each interface asks for it."""

    def run(self) -> Any:
        """Through the API."""

    def arguments(self, module: Path) -> list[object]:
        """For the command. `module` is a file that defines the job's CLAIM and NEIGHBORS."""

    def test(self) -> None:
        """The body of a test."""


def _params(params: dict[str, int]) -> list[str]:
    return [f"--param={name}={value}" for name, value in params.items()]


@dataclass(frozen=True)
class Audited:
    """`ea.run` on one of the timing mechanisms, or `ea.trace`."""

    name: str
    params: dict[str, int]
    neighbors: Any
    calls: int
    claim: Any = field(default_factory=lambda: ONE)
    timing: bool = False
    is_traced: bool = False

    def _call(self, function: Callable[..., Any]) -> Any:
        mechanism = partial(getattr(timing_mechanisms, self.name), **self.params)
        options = {} if self.is_traced else {"workers": 1, "floats": "ideal", "timing": self.timing}
        return function(mechanism, self.claim, self.neighbors, max_calls=self.calls, seed=0, **options)

    def run(self) -> Any:
        return self._call(ea.trace if self.is_traced else ea.run)

    def arguments(self, module: Path) -> list[object]:
        start = ["trace"] if self.is_traced else ["run", "--workers=1", "--floats=ideal"]
        named = [f"--claim={module}:CLAIM", f"--neighbors={module}:NEIGHBORS", *_params(self.params)]
        limits = ["--seed=0", f"--max-calls={self.calls}", *["--timing"] * self.timing]
        return [*start, f"{MECHANISMS}:{self.name}", *named, *limits]

    def test(self) -> None:
        self._call(ea.assert_trace if self.is_traced else ea.assert_private)


@dataclass(frozen=True)
class Trained:
    """`ea.audit_training` on a run of so many steps."""

    steps: int

    def _call(self, function: Callable[..., Any]) -> Any:
        train = partial(timing_mechanisms.train, steps=self.steps)
        return function(train, timing_mechanisms.training_data(), ea.DPSGD(1.2, 0.1, self.steps), seed=0)

    def run(self) -> Any:
        return self._call(ea.audit_training)

    def arguments(self, module: Path) -> list[object]:
        claim = ["--noise-multiplier=1.2", "--sample-rate=0.1", f"--steps={self.steps}", "--seed=0"]
        named = [f"{MECHANISMS}:train", f"--dataset={MECHANISMS}:training_data"]
        return ["training", *named, *claim, *_params({"steps": self.steps})]

    def test(self) -> None:
        self._call(ea.assert_training)


@dataclass(frozen=True)
class Recorded:
    """`ea.audit_recorded` on so many runs a side, of three numbers each. The command reads them from CSV."""

    runs: int

    def _sides(self) -> list[Any]:
        rng = np.random.default_rng(0)
        return [rng.laplace(shift, 4, (self.runs, 3)) for shift in (0, 1)]

    def run(self) -> Any:
        on_d, on_d_prime = self._sides()
        return ea.audit_recorded(on_d, on_d_prime, ONE, floats="ideal", seed=0)

    def arguments(self, module: Path) -> list[object]:
        files = [module.with_name(f"{side}.csv") for side in "ab"]
        for file, side in zip(files, self._sides(), strict=True):
            np.savetxt(file, side, delimiter=",")
        return ["recorded", *files, "--epsilon=1", "--floats=ideal", "--seed=0"]

    def test(self) -> None:
        ea.assert_passed(self.run())


class Feature(NamedTuple):
    """The usual size, and the job of a size. If `is_reported`, its reports are timed too."""

    size: int
    job: Callable[[int], Job]
    is_reported: bool = False


def _keys(count: int, relation: Any = "add_remove") -> Any:
    return ea.Records(ea.Integer(0, count - 1), relation)


def _keyed_rows(count: int) -> Any:
    return ea.Table({"key": ea.Integer(0, count - 1)}, "add_remove")


def _parts(count: int) -> Job:
    claim = ea.Parts({f"statistic {at}": ONE for at in range(count)})
    return Audited("dashboard", {"statistics": count}, BITS, 3_000, claim)


def _traced(name: str, params: dict[str, int], neighbors: Any, epsilon: float = 1) -> Job:
    return Audited(name, params, neighbors, 60, ea.PureDP(epsilon), is_traced=True)


# The name ends in what the size counts. Only the first claim is false, so that its reports have a witness of
# many canaries. Its test stops at the violation, and every other audit uses all its calls.
FEATURES = {
    "Canaries in an array: bins": Feature(
        1_000, lambda n: Audited("histogram", {"bins": n}, _keys(n), 300, ea.PureDP(0.2)), is_reported=True
    ),
    "Canaries in a dict: keys": Feature(100, lambda n: Audited("named_counts", {"bins": n}, _keys(n), 300)),
    "Canaries in a group-by: groups": Feature(
        100, lambda n: Audited("group_by", {"bins": n}, _keyed_rows(n), 200)
    ),
    "Canaries in a synthetic table: rows": Feature(
        500, lambda n: Audited("synthetic", {"rows": n}, _keyed_rows(100), 200)
    ),
    "Parts: statistics": Feature(4, _parts, is_reported=True),
    "Running time: calls": Feature(
        5_000, lambda n: Audited("count", {}, ea.Queries(1, integer=True), n, timing=True), is_reported=True
    ),
    "A trace: draws": Feature(
        20, lambda n: _traced("dashboard", {"statistics": n}, BITS, n), is_reported=True
    ),
    "A trace of an array: bins": Feature(2_000, lambda n: _traced("histogram", {"bins": n}, _keys(n))),
    "A trace of choices: rounds": Feature(
        10, lambda n: _traced("choices", {"rounds": n}, _keys(50, "replace"))
    ),
    "Recorded outputs: runs": Feature(5_000, Recorded, is_reported=True),
    "Training: steps": Feature(100, Trained, is_reported=True),
}


def saved_result(folder: Path, name: str, size: int) -> Path:
    """Where the script saves a result."""
    return folder / f"feature{list(FEATURES).index(name)}_{size}.json"


def _time_api(name: str, folder: Path) -> None:
    feature, seconds = FEATURES[name], []
    feature.job(max(feature.size // GROWTH, 1)).run()  # Imports.
    for size in (feature.size, GROWTH * feature.size):
        result, spent = clocked(feature.job(size).run)
        result.save(saved_result(folder, name, size))
        seconds.append(spent)
    print(json.dumps(seconds))


if __name__ == "__main__":
    _time_api(sys.argv[1], Path(sys.argv[2]))
