"""`trace`: search for the pair that spends most, have it judged, and write down what may be shown."""

import math
import secrets
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from time import monotonic
from typing import Any

import numpy as np

from epsaudit import codec
from epsaudit.audits.config import domain_of
from epsaudit.audits.examples import example_of
from epsaudit.audits.results.provenance import provenance_of
from epsaudit.audits.results.verdict import own_versions as own_versions
from epsaudit.audits.trace import accounting, crowds
from epsaudit.audits.trace.judge import Judge
from epsaudit.audits.trace.result import Trace, TraceVerdict
from epsaudit.audits.trace.runs import OutOfCalls, ProcessLost, Runs, Stale
from epsaudit.audits.trace.sites import finding_of, sites_of, without_figures
from epsaudit.audits.trace.tracer import Tracer
from epsaudit.claims import Claim, Parts
from epsaudit.domains.base import Neighbors, Pair
from epsaudit.errors import InputError, MechanismError, checked_count
from epsaudit.execution import Sampler, mechanism_name, open_sampler
from epsaudit.outputs.outcomes import Failure
from epsaudit.search.maximise import Maximiser, Shares
from epsaudit.tracing.steps import RUNAWAY

_WRAPPER = "epsaudit.tracing.call:Traced"
# One pair takes two calls. Every comparison is kept, which sets the upper limit.
_LEAST_CALLS, _MOST_CALLS = 2, 10_000
# Calls are few, so most go on the domain's own telling pairs.
_SHARES = Shares(initial=0.6, routes=0.75, mutations=0.92)
# The search leaves this share of the calls, up to so many, for the checks that come before a pass.
_SHARE_FOR_A_PASS, _MOST_FOR_A_PASS = 0.3, 10
# It leaves more once a total is over the claim: enough to probe a few lines and redraw any sampling.
_CALLS_TO_CONFIRM = 22
# Once the data is seen to move a choice, this share of the search's calls goes on crowds.
_SHARE_FOR_CROWDS = 0.25
_MOST_FINDINGS = 10


def trace(
    mechanism: Any,
    claim: Claim,
    neighbors: Neighbors,
    *,
    max_calls: int = 60,
    seed: int | None = None,
    call_timeout: float | None = None,
) -> Trace:
    """Follow a mechanism's noise, and add up what each noisy step spends on the worst neighbours found.

    A trace checks the accounting, at any ε and in few calls. It proves nothing: `Trace.certify` hands its
    pair to an audit that can.

    Args:
        mechanism: A Python function `f(data)` or `f(data, rng)`, `batched` or `Isolated`. It needs no edit.
        claim: The guarantee to check, such as `PureDP(20.0)`. Of `Parts`, the total is checked.
        neighbors: The domain, and which of its datasets are neighbours.
        max_calls: The most calls of the mechanism.
        seed: With a mechanism that draws from `rng`, it fixes the result.
        call_timeout: Seconds after which a call is ended, and the trace with it.

    Example:
        >>> import epsaudit as ea
        >>> def total(values, rng):
        ...     return values.sum() + rng.laplace(0, 0.95 / 20)
        >>> found = ea.trace(total, ea.PureDP(20), ea.Records(ea.Real(0, 1), "add_remove"), seed=0)
        >>> found.verdict, round(found.spent, 2)
        ('overspent', 21.05)

    Raises:
        InputError: An argument or an output cannot be traced.
        MechanismError: Every call failed.
    """
    claim = claim.total if isinstance(claim, Parts) else claim
    if not isinstance(claim, accounting.TRACEABLE_CLAIMS):
        raise InputError(f"a trace needs a claim such as PureDP(1.0) or ZCDP(0.5), not {claim!r:.200}")
    domain_of(neighbors)
    max_calls = checked_count("max_calls", max_calls, _LEAST_CALLS, _MOST_CALLS)
    seed = secrets.randbits(32) if seed is None else checked_count("seed", seed)
    example = example_of(neighbors)
    options = {"max_calls": max_calls, "seed": seed, "call_timeout": call_timeout}
    provenance = provenance_of(mechanism, "trace", options, example=example is not None)
    if example is not None:
        example = replace(example, stand_in=(example.stand_in, {"untraced": True, "seed": seed}))
    with open_sampler(mechanism, example, wrapper=_WRAPPER, workers=1, call_timeout=call_timeout) as sampler:
        found = _trace(sampler, mechanism_name(mechanism), claim, neighbors, max_calls, seed)
    return replace(found, provenance=provenance)


def _trace(
    sampler: Sampler, name: str, claim: Claim, neighbors: Neighbors, max_calls: int, seed: int
) -> Trace:
    start = monotonic()
    sampler.call_limit = max_calls
    tracer = Tracer(Runs(sampler, neighbors, max_calls, seed), claim, neighbors)
    judge = Judge(tracer)
    try:
        with np.errstate(all="ignore"), suppress(OutOfCalls):
            _search(tracer, judge, seed)
        with np.errstate(all="ignore"), suppress(OutOfCalls, Stale):
            judge.conclude()
    except ProcessLost as lost:
        failure = sampler.guard.shown_first(lost.args[0])
        raise MechanismError(f"a traced call ended its process ({failure.kind}: {failure.text})") from None
    _require_an_output(tracer, judge)
    with np.errstate(all="ignore"):
        return _result(tracer, judge, name, seed, monotonic() - start)


def _search(tracer: Tracer, judge: Judge, seed: int) -> None:
    runs = tracer.runs
    budget = runs.max_calls - min(int(_SHARE_FOR_A_PASS * runs.max_calls), _MOST_FOR_A_PASS)
    for pair in _measured_pairs(tracer, budget, seed):
        with suppress(Stale):
            judge.look_at(tracer.comparisons[-1])
            if runs.doubts_zeros:
                judge.look_at(tracer.compare(pair))
        if RUNAWAY in tracer.comparisons[-1].second.by_key:
            return  # Every other pair would be as slow, and tell as little.
        if judge.has_fault_to_show() or (runs.calls_left <= _CALLS_TO_CONFIRM and judge.has_suspect()):
            return
    if not tracer.comparisons:
        raise InputError("this domain has no two datasets that are neighbours")


def _measured_pairs(tracer: Tracer, budget: int, seed: int) -> Iterator[Pair]:
    maximiser = Maximiser(tracer, tracer.neighbors, np.random.default_rng(seed))
    rivals, spent_on_crowds = crowds.of_rivals(tracer.neighbors, np.random.default_rng([seed, 1])), 0
    for _, pair in maximiser.search(budget, _SHARES):
        yield pair
        while crowds.moves_a_choice(tracer.comparisons[-1]) or spent_on_crowds:
            before = tracer.cost
            has_calls = spent_on_crowds < _SHARE_FOR_CROWDS * budget and before + _LEAST_CALLS <= budget
            if not has_calls or (crowd := next(rivals, None)) is None:
                break
            tracer(crowd)
            spent_on_crowds += tracer.cost - before
            yield crowd


def _require_an_output(tracer: Tracer, judge: Judge) -> None:
    outputs = [run.output for each in tracer.comparisons for run in (each.first, each.second)]
    if outputs and all(isinstance(output, Failure) for output in outputs) and not judge.doubts:
        first = min(tracer.comparisons, key=lambda each: each.pair.private)
        failure = tracer.runs.sampler.guard.shown(first.first.output, first.pair)
        raise MechanismError(
            f"every call failed: {failure.kind}: {failure.text}\n\n{failure.traceback}".rstrip()
        )


def _result(tracer: Tracer, judge: Judge, name: str, seed: int, seconds: float) -> Trace:
    runs, neighbors, guard = tracer.runs, tracer.neighbors, tracer.runs.sampler.guard
    faults = sorted(judge.faults, key=lambda note: bool(note.comparison and note.comparison.pair.private))
    notes = faults or judge.all_doubts()
    verdict: TraceVerdict = "overspent" if judge.faults else "inconclusive" if notes else "within_claim"
    # A pair whose outputs differ is the one to hand to the referee.
    odd = (note.comparison for note in notes if note.comparison and note.comparison.differences)
    shown = faults[0].comparison if faults else next(odd, None) or judge.worst()
    shown = shown or next(iter(tracer.comparisons), None)
    # Where the data chose other steps, those that seem to match may belong to different values.
    measured = judge.worst() if shown and shown.branches else shown
    if measured and not guard.allows(measured.pair) and measured is not shown:
        measured = None
    spent = measured.spent if measured else 0.0
    if judge.faults and shown and not shown.is_aligned:
        spent = faults[0].spent or accounting.unbounded(tracer.claim)
    sites = sites_of(measured, tracer.comparisons, runs.contexts)
    findings = []
    for note in notes:
        finding = finding_of(note, runs.contexts)
        may_show = guard.allows(note.comparison.pair if note.comparison else None, finding.detail)
        findings.append(finding if may_show else replace(finding, detail=""))
    pair, change = None, "no pair was traced"
    if shown and not guard.allows(shown.pair, spent, [(site.scale, site.shift) for site in sites]):
        spent, change = (
            math.nan,
            "the datasets came from your example data" if shown.pair.private else guard.reason,
        )
        # The order of the sites would tell how their figures compare.
        sites = sorted(map(without_figures, sites), key=lambda site: (site.file, site.line))
    elif shown:
        change = neighbors.describe_change(shown.pair.a, shown.pair.b)
        # Given pairs may hold objects that cannot be written down.
        with suppress(InputError):
            pair = codec.dumps([neighbors.deliver(shown.pair.a), neighbors.deliver(shown.pair.b)])
    distinct = {(finding.kind, finding.file, finding.line): finding for finding in reversed(findings)}
    return Trace(
        verdict=verdict,
        spent=float(spent),
        sites=tuple(sites),
        findings=tuple(dict.fromkeys(distinct[one.kind, one.file, one.line] for one in findings))[
            :_MOST_FINDINGS
        ],
        mechanism=name,
        claim=tracer.claim,
        domain=domain_of(neighbors),
        pair=pair,
        change=change,
        calls=runs.sampler.calls,
        pairs_tried=len({frozenset(map(neighbors.key, each.pair[:2])) for each in tracer.comparisons}),
        seed=seed,
        seconds=seconds,
        versions=tuple((own_versions() | runs.sampler.versions()).items()),
    )
