"""Time the command, pytest and the reports, each at a usual size and at ten times it."""

import gc
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import epsaudit as ea
from epsaudit import report
from experiments import timing_cases
from experiments.measuring import Row, clocked, shown
from experiments.timing_features import FEATURES, GROWTH, saved_result

SUITE_CALLS = 500
COUNT = f"{timing_cases.MECHANISMS}:count"

SUITE_ENTRY = f"""
[[audit]]
mechanism = '{COUNT}'
claim = {{ kind = "PureDP", epsilon = 1.0 }}
neighbors = {{ kind = "queries", length = 1, integer = true }}
max_calls = {SUITE_CALLS}
seed = 0
"""
TEST_FILE = """
import pytest
import epsaudit as ea
from experiments.timing_mechanisms import count

@pytest.mark.parametrize("seed", range({tests}))
def test_count(seed):
    ea.assert_private(count, ea.PureDP(1), ea.Queries(1, integer=True), max_calls=6000, seed=seed)
"""
JOB_FILE = """
from contextlib import suppress
from experiments.timing_features import FEATURES

job = FEATURES[{name!r}].job({size})
CLAIM, NEIGHBORS = getattr(job, "claim", None), getattr(job, "neighbors", None)

def test_job():
    with suppress(AssertionError):  # Any verdict will do.
        job.test()
"""
# The command's statuses for a violated and an inconclusive audit, which cost as much as a pass.
OTHER_VERDICTS = (1, 3)
FORMATS = (".json", ".html", ".md", ".pdf")
# What takes less than this is timed three times, since one such time is mostly noise.
BRIEF_SECONDS = 0.1
_loaded_formats: set[str] = set()


def _python(*arguments: object, python: str = sys.executable) -> tuple[str, float]:
    command = [python, *map(str, arguments)]
    finished, seconds = clocked(subprocess.run, command, capture_output=True, text=True)
    if finished.returncode and not (finished.returncode in OTHER_VERDICTS and "epsaudit" in command):
        sys.exit(f"{' '.join(command)} failed:\n{finished.stdout}{finished.stderr}")
    return finished.stdout, seconds


def python_seconds(*arguments: object, python: str = sys.executable) -> float:
    """The CPU seconds of a new Python process, which must succeed."""
    return _python(*arguments, python=python)[1]


def _row(name: str, size: int, seconds: Callable[[int], float]) -> Row:
    usual, large = seconds(size), seconds(GROWTH * size)
    return shown(name, f"{size:,} → {GROWTH * size:,}", f"{usual:.2f} → {large:.2f}", large / usual)


def _run_seconds(calls: int) -> float:
    flags = f"--epsilon 1 --queries 1 --integer --seed 0 --workers 1 --max-calls {calls}"
    return python_seconds("-m", "epsaudit", "run", COUNT, *flags.split())


def _suite_seconds(folder: Path, audits: int) -> float:
    (folder / "suite.toml").write_text(SUITE_ENTRY * audits)
    return python_seconds(
        "-m", "epsaudit", "run", folder / "suite.toml", "-o", folder / f"suite{audits}.json"
    )


def _pytest_seconds(folder: Path, tests: int) -> float:
    (folder / "test_count.py").write_text(TEST_FILE.format(tests=tests))
    return python_seconds("-m", "pytest", "--rootdir", folder, folder / "test_count.py")


def _write_seconds(file: Path, suffix: str) -> float:
    def once() -> float:
        outcome = ea.load(file)
        # Or a pause to collect what earlier cases left would pass for growth.
        gc.collect()
        return clocked(report.save, outcome, file.with_name(f"written{suffix}"))[1]

    first = once()
    return first if first > BRIEF_SECONDS else median([first, *(once() for _ in range(2))])


def _format_rows(
    name: str, size: int, file: Callable[[int], Path], suffixes: tuple[str, ...]
) -> Iterator[Row]:
    kind, _, unit = name.partition(": ")
    for suffix in suffixes:
        if suffix not in _loaded_formats:
            _loaded_formats.add(suffix)
            _write_seconds(file(size), suffix)  # Imports.
        seconds = {n: _write_seconds(file(n), suffix) for n in (size, GROWTH * size)}
        yield _row(f"{kind}, as {suffix}: {unit}", size, seconds.__getitem__)


def _plain_rows(folder: Path) -> Iterator[Row]:
    yield _row("`epsaudit run`: calls", 20_000, _run_seconds)
    yield _row("pytest, with 6,000 calls in each: tests", 1, partial(_pytest_seconds, folder))
    for rows in (1_000, GROWTH * 1_000):
        result = timing_cases.table(rows).run(0)
        # One witness at either size, or their number would pass for growth.
        replace(result, findings=(result.finding,)).save(folder / f"result{rows}.json")
    yield from _format_rows("A result: rows", 1_000, lambda n: folder / f"result{n}.json", (*FORMATS, ".py"))


def _suite_rows(folder: Path) -> Iterator[Row]:
    yield _row(f"A suite, with {SUITE_CALLS} calls in each: audits", 5, partial(_suite_seconds, folder))
    yield from _format_rows("A suite: audits", 5, lambda n: folder / f"suite{n}.json", FORMATS)


# The rows about ordinary audits, by the names that choose them.
GROUPS = {"The command, pytest and reports": _plain_rows, "A suite": _suite_rows}


def feature_rows(name: str, folder: Path, python: str) -> Iterator[Row]:
    """One kind of audit through each interface, and its reports."""
    feature, (kind, _, unit) = FEATURES[name], name.partition(": ")
    printed, _ = _python("-m", "experiments.timing_features", name, folder, python=python)
    api = iter(json.loads(printed.splitlines()[-1]))

    def module(size: int) -> Path:
        (file := folder / "test_job.py").write_text(JOB_FILE.format(name=name, size=size))
        return file

    def command(size: int) -> float:
        return python_seconds(
            "-B", "-m", "epsaudit", *feature.job(size).arguments(module(size)), python=python
        )

    def test(size: int) -> float:
        return python_seconds("-B", "-m", "pytest", "--rootdir", folder, module(size), python=python)

    yield _row(f"{kind}, by the API: {unit}", feature.size, lambda _: next(api))
    yield _row(f"{kind}, by the command: {unit}", feature.size, command)
    yield _row(f"{kind}, by pytest: {unit}", feature.size, test)
    if feature.is_reported:
        file = partial(saved_result, folder, name)
        results = (ea.load(file(size)) for size in (feature.size, GROWTH * feature.size))
        has_canaries = all(
            isinstance(one, ea.Result) and one.witness and one.witness.canaries for one in results
        )
        yield from _format_rows(name, feature.size, file, FORMATS + (".py",) * has_canaries)
