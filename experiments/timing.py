"""Time everything, at a usual size and at ten times it: through the API, the command and pytest."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import NamedTuple

import numpy as np

from experiments import timing_cases
from experiments.measuring import (
    Row,
    benchmark_parser,
    clocked,
    hardware,
    peak_megabytes,
    shown,
    spread,
    target,
    targets_table,
)
from experiments.publish import table, write_report
from experiments.timing_features import FEATURES, GROWTH, Trained
from experiments.timing_interfaces import GROUPS, feature_rows, python_seconds

# Caches make equal work cost a little more on larger data.
MOST_GROWTH = 12
BARE_CALLS = 200


class Cost(NamedTuple):
    seconds: float
    per_call: float
    own_per_call: float
    megabytes: float


def audit_cost(name: str, size: int, seeds: int) -> Cost:
    """The median cost of one case."""
    audit = timing_cases.CASES[name][1](size)
    runs = [clocked(audit.run, seed) for seed in range(seeds)]
    witness, rng = runs[0][0].witness, np.random.default_rng(0)
    assert witness is not None
    data = witness.d
    _, bare = clocked(lambda: sum(audit.function(data, rng) is None for _ in range(BARE_CALLS)))
    seconds = median(seconds for _, seconds in runs)
    return Cost(seconds, seconds / runs[0][0].calls, bare / BARE_CALLS, peak_megabytes())


def _both_costs(name: str, sizes: list[int], seeds: int) -> list[Cost]:
    timing_cases.CASES[name][1](max(1, sizes[0] // GROWTH)).run(0, calls=300)  # Imports.
    return [audit_cost(name, size, seeds) for size in sizes]


def audit_rows(names: list[str], seeds: int, jobs: int) -> Iterator[Row]:
    sizes = {name: [timing_cases.CASES[name][0] * factor for factor in (1, GROWTH)] for name in names}
    tasks = [partial(_both_costs, name, sizes[name], seeds) for name in names]
    costs = spread(tasks, jobs, fresh=True)
    for name, (usual, large) in zip(names, costs, strict=True):
        yield shown(
            name,
            "{:,} → {:,}".format(*sizes[name]),
            f"{usual.seconds:.2f} → {large.seconds:.2f}",
            f"{usual.per_call * 1e6:,.0f} → {large.per_call * 1e6:,.0f}",
            f"{usual.own_per_call * 1e6:,.1f} → {large.own_per_call * 1e6:,.1f}",
            f"{large.megabytes:.0f}",
            large.seconds / usual.seconds,
        )


def start_targets() -> Iterator[Row]:
    def typical(*arguments: str) -> float:
        return median(python_seconds(*arguments) for _ in range(3))

    scipy = typical("-c", "import scipy.stats")
    for argument, most in (("--help", 0.5), ("demo", 10)):
        seconds = typical("-m", "epsaudit", argument)
        wanted = f"at most {most} times `import scipy.stats` ({scipy:.2f} s)"
        measured = f"{seconds / scipy:.2f} times ({seconds:.2f} s)"
        yield target(f"`epsaudit {argument}`", wanted, measured, seconds <= most * scipy)


def main() -> None:
    parser = benchmark_parser(__doc__, seeds=1)
    parser.add_argument(
        "--only", action="append", help="time the cases whose name holds this text, and write no report"
    )
    parser.add_argument("--opacus-python", default=sys.executable, help="the Python for the training runs")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

    def chosen(names: Iterable[str]) -> list[str]:
        return [name for name in names if any(text.lower() in name.lower() for text in options.only or [""])]

    pythons = dict.fromkeys(chosen(FEATURES), sys.executable)
    for name in [name for name in pythons if FEATURES[name].job is Trained]:
        pythons[name] = options.opacus_python
        if options.opacus_python == sys.executable and not find_spec("opacus"):
            parser.error("the training runs need Opacus: install it, or give --opacus-python")
    audits = list(audit_rows(chosen(timing_cases.CASES), options.seeds, options.jobs))
    with tempfile.TemporaryDirectory() as folder:
        faces = [row for name in chosen(GROUPS) for row in GROUPS[name](Path(folder))]
        features = [row for name in pythons for row in feature_rows(name, Path(folder), pythons[name])]
    if options.only:
        return
    growth, worst = max((row[-1], row[0]) for row in audits + faces + features)
    wanted, measured = f"at most {MOST_GROWTH} times the CPU", f"{growth:.1f} at worst ({worst})"
    targets = [*start_targets(), target("Ten times the job", wanted, measured, growth <= MOST_GROWTH)]
    sized = ["Case: what grows", "Size", "CPU seconds"]
    write_report(
        "timing",
        "What everything costs, at a usual size and at ten times it",
        f"{hardware()} Times are CPU time, child processes included. Growth is the ratio of the two times.",
        targets_table(targets),
        "## Through the API",
        f"Each case runs in a new process with `workers=1`, after its imports. Seeds: {options.seeds}. The "
        "mechanism's own cost is that of a bare loop on the witness's dataset. Memory is the peak of the "
        "auditing process at the larger size. The cases are in `experiments/timing_cases.py`.",
        table([*sized, "µs a call", "Mechanism's own µs", "Peak MB", "Growth"], audits),
        "## The command, pytest and reports",
        "The command and pytest are timed once, and include starting Python. A format's time leaves "
        "imports out, and is the median of three if it is brief.",
        table([*sized, "Growth"], faces),
        "## Each kind of audit, through each interface",
        "The same job is timed three ways, and then the reports of its result. The cases are in "
        "`experiments/timing_features.py`. The training runs need Opacus, or `--opacus-python`.",
        table([*sized, "Growth"], features),
    )


if __name__ == "__main__":
    main()
