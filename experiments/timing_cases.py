"""The audits that `experiments.timing` times, each with one size that can grow."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

import epsaudit as ea
from epsaudit.claims import Claim
from epsaudit.domains import Neighbors
from experiments import timing_mechanisms
from experiments.timing_mechanisms import count, noisy_spend, noisy_sum, prose, vector

UNIT = ea.Real(0, 1)
# With its sign, half of the time, and a space.
_BYTES_A_NUMBER = 5.5
MECHANISMS = timing_mechanisms.__file__


def _text(values: Any) -> str:
    return " ".join(f"{value:.2f}" for value in values)


def _frame(values: Any) -> Any:
    import pandas as pd

    return pd.DataFrame({"value": values, "sign": values > 0})


@dataclass(frozen=True)
class Audit:
    """`function` is what a bare loop calls; `elsewhere`, if given, is audited in its place."""

    function: Callable[..., Any]
    calls: int
    neighbors: Neighbors = field(default_factory=lambda: ea.Queries(1, bounds=(0, 10), integer=True))
    claim: Claim = field(default_factory=lambda: ea.PureDP(1))
    elsewhere: Any = None

    def run(self, seed: int, calls: int | None = None) -> ea.Result:
        mechanism, calls = self.elsewhere or self.function, calls or self.calls
        return ea.run(mechanism, self.claim, self.neighbors, max_calls=calls, seed=seed, workers=1)


def records(size: int, calls: int = 10_000, **options: Any) -> Audit:
    return Audit(noisy_sum, calls, ea.Records(UNIT, "replace", size=size), **options)


def table(size: int, **users: Any) -> Audit:
    fields = {"spend": UNIT, "age": ea.Integer(0, 99), "city": ea.Category(["Oslo", "Lima"])}
    return Audit(noisy_spend, 2_000, ea.Table(fields, "add_remove", size=(size, 2 * size), **users))


def _output(form: Callable[[Any], Any], width: int, calls: int = 2_000) -> Audit:
    return Audit(lambda data, rng: form(vector(data, rng, width)), calls)


def _claim(claim: Claim, calls: int) -> Audit:
    return Audit(count, calls, claim=claim)


def _isolated(size: int, calls: int) -> Audit:
    return records(size, calls, elsewhere=ea.Isolated(f"{MECHANISMS}:noisy_sum", python=sys.executable))


def _command(size: int, calls: int) -> Audit:
    return records(size, calls, elsewhere=ea.Command([sys.executable, MECHANISMS]))


# For each case: the usual size, and the audit of a size. The name ends in what the size counts.
CASES: dict[str, tuple[int, Callable[[int], Audit]]] = {
    "Records: records": (1_000, records),
    "Records of vectors: length": (
        100,
        lambda n: Audit(noisy_sum, 10_000, ea.Records(ea.Vector(n, max_norm=1), "add_remove")),
    ),
    "Table: rows": (1_000, table),
    "Table with users: users": (1_000, partial(table, user="id", max_rows_per_user=3)),
    "Queries: length": (1_000, lambda n: Audit(noisy_sum, 10_000, ea.Queries(n, "l1"))),
    "Local: categories": (100, lambda n: Audit(noisy_sum, 10_000, ea.Local(ea.Category(range(n))))),
    "Pairs: pairs": (100, lambda n: Audit(noisy_sum, 10_000, ea.Pairs([(i, i + 1) for i in range(n)]))),
    "Float output: calls": (20_000, lambda n: Audit(noisy_sum, n)),
    "Array output: width": (10_000, partial(_output, np.asarray)),
    "List output: width": (100, partial(_output, np.ndarray.tolist)),
    "Dict output: keys": (30, partial(_output, lambda values: dict(enumerate(values.tolist())))),
    "Set output: candidates": (30, partial(_output, lambda values: set(np.flatnonzero(values > 0).tolist()))),
    "Text output: numbers": (10, partial(_output, _text)),
    "Long text output: bytes": (20_000, lambda n: _output(_text, round(n / _BYTES_A_NUMBER), calls=100)),
    "Long prose output: bytes": (20_000, lambda n: Audit(partial(prose, length=n), 60)),
    "DataFrame output: rows": (100, partial(_output, _frame)),
    "PureDP, integer output: calls": (20_000, partial(_claim, ea.PureDP(1))),
    "ApproxDP: calls": (20_000, partial(_claim, ea.ApproxDP(1, 1e-6))),
    "ZCDP: calls": (20_000, partial(_claim, ea.ZCDP(0.5))),
    "RenyiDP: calls": (20_000, partial(_claim, ea.RenyiDP(2, 1))),
    "GaussianDP: calls": (20_000, partial(_claim, ea.GaussianDP(1.3))),
    "TradeoffDP: calls": (
        20_000,
        partial(_claim, ea.TradeoffDP([(0, 1), (0.25, 0.25), (1, 0)], corners=True)),
    ),
    "Isolated: calls": (10_000, partial(_isolated, 10)),
    "Isolated: records": (1_000, partial(_isolated, calls=5_000)),
    "Command: calls": (10_000, partial(_command, 10)),
    "Command: records": (1_000, partial(_command, calls=5_000)),
}
