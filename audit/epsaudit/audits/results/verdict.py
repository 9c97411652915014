"""From certified bounds to findings, a verdict, and what the verdict is worth."""

import math
import platform
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy

import epsaudit
from epsaudit.audits.config import AuditConfig
from epsaudit.audits.results import strength
from epsaudit.audits.results.diagnosis import diagnose
from epsaudit.audits.results.histogram import histogram
from epsaudit.audits.results.result import Coverage, Finding, Result, Verdict, Witness
from epsaudit.claims import ApproxDP, Claim
from epsaudit.outputs.readings import Readings
from epsaudit.outputs.scopes import Scope
from epsaudit.referee.ledger import Ledger
from epsaudit.referee.tradeoff import TradeoffPoint, epsilon_lower
from epsaudit.report import reasons

StoppedBy = Literal["calls", "seconds", "violation", "interrupt"]
Status = Literal["tried", "not tried", "outside the domain", "out of scope"]
# Among the hazards, if some part of the output was left unread for following the order of the calls.
CLOCKS = "counters and time stamps in the output"
# The δ at which a finding gives a bound on ε.
_DELTAS = (0.0, 1e-8, 1e-6, 1e-5, 1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3)
# Calls that a user is told to make should be enough at the first try, though an audit's course varies.
_SPARE_CALLS = 1.25


@dataclass
class Record:
    """What an audit has to show so far, as plain data.

    `most_runs` is a side of the largest trial, and `noticed_multiple` the strength of the strongest.
    `timed_runs` is a side of the largest trial of the running time, and `canary_ceiling` is
    the most that a trial of many canaries could have certified.
    `warnings` are signs that runs were not independent, and `unread` the parts of the output past a limit.
    """

    findings: dict[Scope, Finding] = field(default_factory=dict)
    hazards: list[str] = field(default_factory=list)
    pairs_tried: int = 0
    failed_calls: int = 0
    most_runs: int = 0
    noticed_multiple: float = math.inf
    canary_ceiling: float = 0.0
    timed_runs: int = 0
    warnings: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RunInfo:
    """How an audit went.

    `affordable_runs` is how many runs a side its budget allowed for one trial. `saw_variation` and
    `saw_movement` are the referee's `Seen`. The next three say what a larger budget would buy: how far
    apart a pair could be, the share of calls that the final test gets, and the runs that the search gave
    an ordinary pair (None if there was no search).

    `to_earn` are the scopes whose tests must be strong enough for a pass, and `timed_share` is the share of
    the calls that the last test of the running time gets.
    """

    mechanism: str
    calls: int
    seconds: float
    stopped_by: StoppedBy
    affordable_runs: int
    p_value: float
    saw_variation: bool = False
    saw_movement: bool = False
    pair_is_given: bool = True
    most_steps: int = 1
    final_share: float = 1.0
    search_runs: int | None = None
    has_hung: bool = False
    to_earn: tuple[Scope, ...] = ("values",)
    timed_share: float = 1.0
    hazards: dict[str, Status] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)


def finding_of(
    config: AuditConfig,
    scope: Scope,
    bound: float,
    witness: Witness | None,
    points: tuple[TradeoffPoint, ...] = (),
    history: tuple[tuple[int, float], ...] = (),
    runs: tuple[Readings, Readings] | None = None,
    failures: int = 0,
) -> Finding:
    """One scope's certified `bound`, with what its witness and trade-off `points` add to it.

    `runs` are runs on the witness's D and D′, for the picture and the diagnosis. `failures` counts
    the witness's own runs that failed.
    """
    violated = bound > config.claim.parameter
    fault, remedy = diagnose(witness, runs, failures) if violated and witness else ("", "")
    picture = histogram(witness.event, *runs) if witness and witness.event and runs else None
    by_delta = []
    for delta in sorted({*_DELTAS, config.claim.reporting_delta}):
        epsilon = epsilon_lower(points, witness.steps, delta) if witness else 0.0
        # A bound on ε at one δ holds at every smaller δ.
        own = bound if isinstance(config.claim, ApproxDP) and delta <= config.claim.delta else 0.0
        by_delta.append((delta, max(epsilon, own)))
    return Finding(scope, violated, bound, witness, fault, remedy, points, tuple(by_delta), history, picture)


def result_of(config: AuditConfig, ledger: Ledger, record: Record, info: RunInfo) -> Result:
    """The verdict, and what it is worth. A sign that the runs were not independent voids every bound."""
    claim, findings = config.claim, tuple(record.findings.values())
    if record.warnings:
        findings = tuple(finding_of(config, finding.scope, 0.0, finding.witness) for finding in findings)
    bound = max(finding.bound for finding in findings)
    epsilon = max(dict(finding.epsilon_lower_by_delta)[claim.reporting_delta] for finding in findings)
    coverage = _coverage(config, ledger, record, info, bound)
    verdict, reason = _verdict(claim, bound, coverage, record, info)
    return Result(
        verdict=verdict,
        reason=reason,
        mechanism=info.mechanism,
        claim=claim,
        domain=config.domain,
        floats=config.floats,
        bound=bound,
        epsilon_lower=bound if isinstance(claim, ApproxDP) else epsilon,
        p_value=1.0 if record.warnings else info.p_value,
        alpha=config.alpha,
        alpha_spent=ledger.spending(),
        findings=findings,
        coverage=coverage,
        calls=info.calls,
        stopped_by=info.stopped_by,
        seed=config.seed,
        seconds=info.seconds,
        versions=tuple((own_versions() | info.versions).items()),
    )


def strongest_alpha(ledger: Ledger) -> float:
    """The share of alpha that the values' best test had. What could have been found goes by it."""
    account = ledger.accounts["values"]
    return max(account.exact_alpha, account.betting_alpha)


def _verdict(
    claim: Claim, bound: float, coverage: Coverage, record: Record, info: RunInfo
) -> tuple[Verdict, str]:
    """A pass is earned: by enough runs, by seeing the data move the output, and by reading all of it."""
    if record.warnings:
        return "inconclusive", reasons.not_independent(record.warnings[0])
    if bound > claim.parameter:
        return "violated", ""
    if info.has_hung:
        return "inconclusive", reasons.HUNG
    missing = []
    if coverage.calls_needed:
        missing.append(reasons.too_few_calls(claim, info.calls, coverage.calls_needed))
    if info.to_earn and not (info.saw_movement or strength.forbids_any_movement(claim)):
        if not info.saw_variation and info.calls > 1:
            missing.append(reasons.constant_output(info.pair_is_given))
        elif "values" in info.to_earn and not (info.pair_is_given or coverage.calls_needed):
            missing.append(reasons.NO_MOVEMENT)
    if record.unread:
        missing.append(reasons.unread(record.unread))
    return ("inconclusive", "; also, ".join(missing)) if missing else ("not_violated", "")


def _coverage(config: AuditConfig, ledger: Ledger, record: Record, info: RunInfo, bound: float) -> Coverage:
    claim, alpha, excess = config.claim, strongest_alpha(ledger), math.inf
    if witness := record.findings["values"].witness:
        p = witness.probabilities[0].value
        excess = strength.smallest_excess(claim, witness.steps, p, min(witness.runs), alpha)
    bits: Status = "tried" if config.floats == "exact" else "out of scope"
    hazards = {"floating-point bits": bits, **info.hazards}
    if CLOCKS in record.hazards:
        hazards[CLOCKS] = "out of scope"
    ceiling = max(strength.ceiling(claim, info.affordable_runs, alpha), record.canary_ceiling, bound)
    if strength.forbids_any_movement(claim):
        had_enough = ceiling > claim.parameter
    else:
        had_enough = record.noticed_multiple <= strength.MULTIPLE_TO_PASS
    needed = 0.0
    if "values" in info.to_earn and not had_enough:
        runs = strength.runs_to_pass(claim, info.most_steps, alpha)
        if runs < record.most_runs and claim.reporting_delta:
            runs = strength.runs_to_pass(claim, 1, alpha, gaussian=True)
        needed = 2 * runs / info.final_share
    if "timing" in info.to_earn:
        runs = strength.runs_to_pass(claim, 1, ledger.accounts["timing"].betting_alpha)
        needed = max(needed, 2 * runs / info.timed_share) if record.timed_runs < runs else needed
    # Always clearly more than this audit made.
    needed = max(needed, _SPARE_CALLS * info.calls) * _SPARE_CALLS if needed else 0.0
    return Coverage(
        ceiling=ceiling,
        smallest_excess=excess,
        rarest_leak=strength.rarest_leak(claim, record.most_runs, alpha, info.search_runs),
        pairs_tried=record.pairs_tried,
        failed_calls=record.failed_calls,
        hazards=tuple(hazards.items()),
        noticed_multiple=strength.as_measured(record.noticed_multiple, claim, witness),
        calls_needed=0 if bound > claim.parameter else needed,
    )


def own_versions() -> dict[str, str]:
    """The versions of what the audit itself ran on."""
    return {
        "epsaudit": epsaudit.__version__,
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }
