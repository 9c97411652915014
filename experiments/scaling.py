"""How much faster workers, local or on Dask, make an audit, and how many one audit can keep busy."""

import argparse
import os
import platform
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import epsaudit as ea
from epsaudit.arrays import Ints
from experiments.loopback import dask_cluster
from experiments.publish import table, write_report

NAME = "scaling"
CALL_SECONDS, WAIT_SECONDS = 1e-3, 1e-2
WAITING_CALLS, WAITING_WORKERS = 20_000, (4, 8, 16)


def count(data: Ints, rng: np.random.Generator) -> int:
    """A geometric count at ε = 1."""
    return int(data.sum() + rng.geometric(1 - np.exp(-1)) - rng.geometric(1 - np.exp(-1)))


def busy_count(data: Ints, rng: np.random.Generator) -> int:
    """Keeps its core busy."""
    end = time.thread_time() + CALL_SECONDS
    while time.thread_time() < end:
        pass
    return count(data, rng)


def waiting_count(data: Ints, rng: np.random.Generator) -> int:
    """Needs no core while it waits, so a small machine can stand in for a large one."""
    time.sleep(WAIT_SECONDS)
    return count(data, rng)


class Timing(NamedTuple):
    audit: "ea.Result"
    seconds: float
    # CPU time of the process that called `run`, all its threads included.
    coordinator_seconds: float


def timed(mechanism: Callable[..., int], calls: int, **where: Any) -> Timing:
    """One whole audit, with the start of its workers."""
    neighbors = ea.Records(ea.Integer(0, 1), relation="add_remove")
    start, cpu_start = time.perf_counter(), time.process_time()
    result = ea.run(mechanism, ea.PureDP(1), neighbors, max_calls=calls, seed=0, **where)
    return Timing(result, time.perf_counter() - start, time.process_time() - cpu_start)


def row(name: str, timing: Timing, alone: Timing) -> list[object]:
    """The report's line for one way of running."""
    share = timing.coordinator_seconds / alone.seconds
    coordination = ["", ""] if timing is alone else [f"{share:.1%}", int(1 / share)]
    same = "yes" if timing.audit == alone.audit else "NO"
    return [name, f"{timing.seconds:.1f}", f"{alone.seconds / timing.seconds:.2f}", same, *coordination]


def two_workers(calls: int) -> list[str]:
    """The report's part on a mechanism that needs a core."""
    alone = timed(busy_count, calls, workers=1)
    timings = {"One process": alone, "Two local workers": timed(busy_count, calls, workers=2)}
    for workers, name in ((1, "One Dask worker"), (2, "Two Dask workers")):
        with dask_cluster(workers) as (address, _):
            timings[name] = timed(busy_count, calls, executor=address)
    header = ["Where", "Seconds", "Speed-up", "Same result", "Coordinator's share", "Its limit, in workers"]
    on_dask = timings["One Dask worker"].seconds / timings["Two Dask workers"].seconds
    return [
        f"One seeded audit of {calls:,} calls of a count that takes 1 ms of CPU, run once in each way on "
        f"{os.cpu_count()} cores ({platform.machine()}, Python {platform.python_version()}). Seconds are "
        "wall time and include starting the mechanism's processes. The Dask scheduler and its workers are "
        "separate processes on loopback, already running, and share those cores.",
        table(header, [row(name, timing, alone) for name, timing in timings.items()]),
        f"Speed-ups are against one process. Two Dask workers are {on_dask:.2f} times as fast as one Dask "
        "worker. The target is 1.8.",
        "The coordinator is the process that searches, judges and hands out jobs. Its share is its CPU time "
        "over the time of the audit in one process. The inverse is the most workers that it could serve at "
        "this cost of a call.",
    ]


def many_workers() -> list[str]:
    """The report's part on how many workers an audit has jobs for."""
    rows = []
    for workers in WAITING_WORKERS:
        result = timed(waiting_count, WAITING_CALLS, workers=workers).audit
        rows.append([workers, result.seconds, f"{result.calls * WAIT_SECONDS / result.seconds:.1f}"])
    return [
        "## Many workers",
        f"The same count, but each of {WAITING_CALLS:,} calls sleeps for 10 ms, so that local workers need "
        "no core of their own. Seconds leave out their start. The last column is the time slept over the "
        "audit's time. Workers also wait at the end of each round, and during the search's smallest rounds.",
        table(["Workers", "Seconds", "Busy on average"], rows),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    calls = parser.parse_args().calls
    timed(busy_count, 200, workers=1)  # Imports, which would otherwise count against the first row.
    write_report(NAME, "One audit on several workers", *two_workers(calls), *many_workers())


if __name__ == "__main__":
    main()
