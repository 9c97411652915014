"""Audit the corpus of faults in released libraries blind, with its fixed releases and controls.

python -m experiments.corpus                         # everything
python -m experiments.corpus 'opendp*' --merge       # these cases again; the other rows stay
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from functools import partial
from statistics import geometric_mean
from typing import Annotated

import typer

import epsaudit as ea
from epsaudit.report.formatting import rounded_down
from experiments.publish import REPORTS, table, write_report
from experiments.third_party_runs import commit, use_one_thread, write_rows
from mechanisms.third_party.catalogue import CASES, FAULTS, Case

AUDITS = REPORTS / "corpus.json"
MAX_CALLS = 50_000
SEEDS = (0, 1, 2)
AGREEING = 2
FIRST_RELEASE = "0.1.0"


@dataclass(frozen=True)
class Audit:
    """One case and one seed. `scope` is the one that was flagged, if any; `verdict` may be "error".

    `commit` is epsaudit's at the time. The audits of the first release have none.
    """

    case: str
    seed: int
    max_seconds: float
    verdict: str
    scope: str = ""
    calls: int = 0
    seconds: float = 0.0
    bound: float = 0.0
    change: str = ""
    event: str = ""
    commit: str = ""

    def __str__(self) -> str:
        return (
            f"{self.case} seed {self.seed}: {self.verdict} [{self.scope or '-'}] "
            f"ε ≥ {rounded_down(self.bound)}, {self.calls:,} calls, {self.seconds:.1f} s "
            f"| {self.change} | {self.event}"
        )


def audit(case: Case, seed: int, max_seconds: float) -> Audit:
    """Audit with the defaults. If low bits that are beside the point stop it, go on without them."""
    run = partial(ea.run, case.mechanism(), case.claim, case.neighbors, seed=seed, stop_early=True, workers=1)
    result = run(max_calls=MAX_CALLS, max_seconds=max_seconds)
    calls, seconds = result.calls, result.seconds
    beside_the_point = (
        result.finding.violated and result.finding.scope == "float_bits" and not case.floating_point
    )
    if beside_the_point and calls < MAX_CALLS and seconds < max_seconds:
        rest = run(max_calls=MAX_CALLS - calls, max_seconds=max_seconds - seconds, floats="ideal")
        calls, seconds = calls + rest.calls, seconds + rest.seconds
        if rest.verdict == "violated" or rest.stopped_by == "interrupt":
            result = rest
    if result.stopped_by == "interrupt":
        raise KeyboardInterrupt
    scope = result.finding.scope if result.verdict == "violated" else ""
    words = (result.witness.change, result.witness.event_words) if result.witness else ()
    return Audit(
        case.name,
        seed,
        max_seconds,
        result.verdict,
        scope,
        calls,
        round(seconds, 1),
        result.bound,
        *words,
        commit=commit(),
    )


def hits(case: Case, audits: Sequence[Audit]) -> list[Audit]:
    """The audits that flagged what the case is about."""
    return [one for one in audits if one.scope == "values" or (one.scope and case.floating_point)]


def conclusion(case: Case, audits: Sequence[Audit]) -> str:
    """A fault has to be found with two seeds. For a sound mechanism, one flag is one too many."""
    found = len(hits(case, audits))
    if not audits or any(one.verdict == "error" for one in audits):
        return "error" if audits else "not run"
    if case.role in ("fault", "trap"):
        return "found" if found >= AGREEING else "found once" if found == len(audits) else "missed"
    if found:
        return "flagged"
    if any(one.scope for one in audits):
        return "flagged in low bits only"
    return "not flagged" if any(one.verdict == "not_violated" for one in audits) else "inconclusive"


def row(case: Case, audits: Sequence[Audit]) -> list[object]:
    shown = next(iter(hits(case, audits) or [one for one in audits if one.scope]), None)
    return [
        f"[{case.name}](../mechanisms/third_party/{case.target.partition(':')[0]})",
        case.claim,
        conclusion(case, audits),
        " / ".join(f"{one.seed}: {one.scope or one.verdict}".replace("_", " ") for one in audits),
        " / ".join(f"{one.calls:,}" for one in audits),
        " / ".join(f"{one.seconds:.1f}" for one in audits),
        " / ".join(rounded_down(one.bound, case.claim.parameter) for one in audits),
        " / ".join(one.commit or FIRST_RELEASE for one in audits),
        f"{shown.change}; {shown.event}".replace("<", "&lt;") if shown else "",
    ]


def by_version(audits: Sequence[Audit]) -> str:
    """A table of what each version of epsaudit found, where the audits come from several runs."""
    versions = sorted({one.commit for one in audits})
    of = {
        version: {
            case.name: mine
            for case in FAULTS
            if (mine := [one for one in audits if (one.case, one.commit) == (case.name, version)])
        }
        for version in versions
    }
    calls = {
        version: {
            case.name: [one.calls for one in hits(case, cases[case.name])]
            for case in FAULTS
            if case.name in cases
        }
        for version, cases in of.items()
        # A version that repeated only a few faults would leave only those to compare.
        if len(cases) == len(FAULTS)
    }
    shared = [case.name for case in FAULTS if all(found.get(case.name) for found in calls.values())]
    rows = [
        [
            version or FIRST_RELEASE,
            len(found),
            sum(map(bool, found.values())),
            f"{geometric_mean(geometric_mean(found[name]) for name in shared):,.0f}" if shared else "",
        ]
        for version, found in calls.items()
    ]
    calls_header = f"Calls to find the {len(shared)} that all found, in geometric mean"
    return table(["epsaudit", "Faults audited", "Found", calls_header], rows)


def publish(audits: Sequence[Audit]) -> None:
    of = {case.name: [one for one in audits if one.case == case.name] for case in CASES}
    header = [
        "Case",
        "Claim",
        "Result",
        "Seed: flagged scope, or verdict",
        "Calls",
        "Seconds",
        "ε ≥",
        "epsaudit",
        "Witness",
    ]

    def section(title: str, *roles: str) -> str:
        return f"## {title}\n\n" + table(header, [row(c, of[c.name]) for c in CASES if c.role in roles])

    others = [f"{c.name} ({result})" for c in FAULTS if (result := conclusion(c, of[c.name])) != "found"]
    limits = " or ".join(f"{seconds:g}" for seconds in sorted({one.max_seconds for one in audits}))
    write_report(
        "corpus",
        "Faults of released libraries, audited blind",
        f"**{len(FAULTS) - len(others)} of {len(FAULTS)} faults were found** with two seeds of three. "
        + (f"The rest: {', '.join(others)}." if others else ""),
        f"An audit gets a mechanism, a claim, a relation and a domain, and has {limits} s or "
        f"{MAX_CALLS:,} calls in one process, at the default alpha, stopping at the first violation. The "
        "third seed is skipped when the first two agree. Seeds steer the search only: each library draws "
        "its own noise.",
        "A flag in the low bits (scope `float bits`) counts only for a fault that is about floating point. "
        'For any other case the rest of the budget goes to a second audit, with `floats="ideal"`, and the '
        "figures cover both. [The manual](../docs/third-party.md) has the caveats.",
        "A partial run replaces only the audits that it repeats, so each audit names the version or commit "
        "of epsaudit that made it. Seconds are wall time, on whatever else the machine was doing.",
        by_version(audits),
        section("Faults", "fault"),
        section("Fixed releases and sound controls", "fixed", "control"),
        section("Sound mechanisms under the wrong relation, which should be flagged", "trap"),
    )


def main(
    patterns: Annotated[list[str] | None, typer.Argument(help="Names, roles or shell patterns.")] = None,
    seed: Annotated[list[int] | None, typer.Option(help="Repeat for several. Default: 0, 1, 2.")] = None,
    max_seconds: float = 60,
    merge: Annotated[bool, typer.Option(help="Keep earlier audits of other cases and seeds.")] = False,
    write: Annotated[bool, typer.Option(help="Write reports/corpus.md, or only print.")] = True,
) -> None:
    """Audit the corpus blind, and write reports/corpus.md."""
    cases = [c for c in CASES if any(fnmatch(c.name, p) or c.role == p for p in patterns or ["*"])]
    if not cases:
        raise typer.BadParameter(f"no such case; there are {', '.join(case.name for case in CASES)}")
    use_one_thread()
    seeds = seed or SEEDS
    audits = [Audit(**one) for one in json.loads(AUDITS.read_bytes())] if merge else []
    for case in cases:
        mine: list[Audit] = []
        for number in seeds:
            if len(mine) == AGREEING and len(hits(case, mine)) in (0, AGREEING):
                break
            try:
                mine.append(audit(case, number, max_seconds))
            except (ea.InputError, ea.MechanismError) as error:
                mine.append(Audit(case.name, number, max_seconds, "error"))
                print(error)
            print(mine[-1], flush=True)
        audits = [one for one in audits if one.case != case.name or one.seed not in seeds] + mine
        if write:
            # After every case, so that an interrupted run can be finished with --merge.
            audits.sort(key=lambda one: (one.case, one.seed))
            write_rows(AUDITS, map(asdict, audits))
    if write:
        publish(audits)


if __name__ == "__main__":
    typer.run(main)
