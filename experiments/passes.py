"""What each part of the search earns: the benchmarks with that one part switched off."""

from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any

import numpy as np

import epsaudit as ea
from epsaudit.search import config
from epsaudit.search.learners.learn import LEARNERS
from epsaudit.search.passes import PASSES
from experiments.measuring import Row, benchmark_parser, shown, spread
from experiments.publish import table, write_report
from mechanisms.benchmarks.faults import HARD, KINDS, Fault
from mechanisms.benchmarks.means import RECORDS, eight_means
from mechanisms.benchmarks.twenty import twenty

PARTS = {
    **{kind.name: "pass" for kind in PASSES},
    **{learner.__name__: "learner" for learner in LEARNERS},
    **{name: "ranking" for turns in config.TURNS for name in turns},
    **dict.fromkeys(config.HEURISTICS, "heuristic"),
}
# A bound of zero counts as this, so that it does not decide a geometric mean alone.
LEAST_BOUND = 1e-3
HEADER = [
    "Part",
    "Kind",
    "Calls, faults",
    "Calls, unseeded",
    "Calls, eight means",
    "Bound, the twenty",
    "Most slowed",
]
Figures = dict[str, dict[str, float]]


def _hunts(calls: int) -> dict[str, dict[str, Callable[..., ea.Result]]]:
    hunt = partial(ea.run, max_calls=calls, stop_early=True, workers=1)
    faults = KINDS | HARD

    def unseeded(fault: Fault, seed: int) -> ea.Result:
        """The mechanism has its own source of noise, as a library does."""
        own = np.random.default_rng(seed)
        return hunt(
            lambda data: fault.mechanism(data, own),
            fault.claim,
            fault.neighbors,
            floats=fault.floats,
            seed=seed,
        )

    terms: dict[str, Any] = {"alpha": 0.05, "floats": "ideal"}
    return {
        "faults": {
            n: partial(hunt, f.mechanism, f.claim, f.neighbors, floats=f.floats) for n, f in faults.items()
        },
        "unseeded": {f"{name}, unseeded": partial(unseeded, fault) for name, fault in faults.items()},
        "means": {name: partial(hunt, *mean, RECORDS, **terms) for name, mean in eight_means().items()},
    }


def figures(off: tuple[str, ...], seeds: int, calls: int, twenty_calls: int, chosen: list[str]) -> Figures:
    """For each benchmark, the geometric mean over the seeds of its calls to convict, or of its bound."""
    with config.switched_off(*off):
        found = {
            group: {
                name: geometric_mean(hunt(seed=seed).calls for seed in range(seeds))
                for name, hunt in hunts.items()
            }
            for group, hunts in _hunts(calls).items()
        }
        found["twenty"] = {
            name: geometric_mean(
                max(each.audit(twenty_calls, seed).bound, LEAST_BOUND) for seed in range(seeds)
            )
            for name, each in twenty().items()
            if name in chosen
        }
    return found


def _row(part: str, without: Figures, whole: Figures) -> Row:
    ratios = {
        group: {name: without[group][name] / whole[group][name] for name in whole[group]} for group in whole
    }
    means = [f"{geometric_mean(group.values()):.2f}" for group in ratios.values()]
    each = ratios["faults"] | ratios["unseeded"]
    worst = max(each, key=each.__getitem__)
    return shown(f"`{part}`", PARTS[part], *means, f"{worst}: {each[worst]:.1f} times")


def main() -> None:
    parser = benchmark_parser(__doc__, seeds=3)
    parser.add_argument("--calls", type=int, default=50_000, help="the most calls to look for a fault")
    parser.add_argument("--twenty-calls", type=int, default=100_000, help="calls for each of the twenty")
    parser.add_argument(
        "--kinds", nargs="+", choices=sorted(set(PARTS.values())), help="only these kinds of part"
    )
    parser.add_argument("--twenty", nargs="+", default=list(twenty()), help="only these of the twenty")
    options = parser.parse_args()
    parts = [part for part, kind in PARTS.items() if kind in (options.kinds or [kind])]
    measure = partial(
        figures,
        seeds=options.seeds,
        calls=options.calls,
        twenty_calls=options.twenty_calls,
        chosen=options.twenty,
    )
    found = spread([partial(measure, off) for off in [(), *((part,) for part in parts)]], options.jobs)
    whole = next(found)
    rows = [_row(part, without, whole) for part, without in zip(parts, found, strict=True)]
    write_report(
        "passes",
        "What each part of the search earns",
        "Each row switches one part off, and divides the figure by that of the whole search. A part earns "
        "its place if calls rise above 1 or the bound falls below it, or if some one fault takes far "
        f"longer. Figures are geometric means over the benchmarks and {options.seeds} seed(s). Switching "
        "anything off changes the later draws too, so ratios near 1 are noise.",
        f"The faults are the {len(whole['faults'])} of `mechanisms/benchmarks/faults.py`. Unseeded, they "
        "have a source of noise of their own, as the libraries of the corpus do. A miss counts as the "
        f"{options.calls:,} calls that it was given, so a part whose faults take more than that shows "
        f"nothing here. Of the twenty, {', '.join(options.twenty)} are run, with {options.twenty_calls:,} "
        "calls each. `tests/power/` has a case for every pass and every learner that fails without it.",
        table(HEADER, rows),
    )


if __name__ == "__main__":
    main()
