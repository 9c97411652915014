"""Audit outputs that a system has already produced on one pair."""

from dataclasses import replace
from time import monotonic
from typing import Any, Literal

import numpy as np
from scipy.special import ndtri

from epsaudit.arrays import Ints
from epsaudit.audits.config import AuditConfig, checked_config, domain_of
from epsaudit.audits.recorded.clocks import refuse_clocks
from epsaudit.audits.recorded.forms import in_one_form
from epsaudit.audits.results.provenance import provenance_of
from epsaudit.audits.results.result import Finding, Result, Scope
from epsaudit.audits.results.strength import noticed_multiple
from epsaudit.audits.results.verdict import Record, RunInfo, finding_of, result_of, strongest_alpha
from epsaudit.audits.witnesses import witness_of
from epsaudit.claims import Claim
from epsaudit.domains import Pairs
from epsaudit.domains.base import Pair
from epsaudit.outputs.event import Event
from epsaudit.outputs.precision import within_rounding
from epsaudit.outputs.reader import read
from epsaudit.outputs.readings import Outcomes, Readings, joined
from epsaudit.referee.ledger import Ledger
from epsaudit.referee.movement import varies
from epsaudit.referee.tally import Counter
from epsaudit.referee.tradeoff import tradeoff_points
from epsaudit.referee.trial import Trial, TrialState
from epsaudit.search.candidates import bits_add_something
from epsaudit.search.config import PICKING
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.learn import learn
from epsaudit.search.learners.tails import BoundPredictor
from epsaudit.search.specs import spec_for

# The share of each side that picks the event. More would learn little, and leave fewer runs to count.
_LEARNING_SHARE = 0.3
_MOST_LEARNED = 200_000
# The low bits' share of alpha, when they are tested. Leaks there are blatant, and need little.
_BITS_SHARE = 0.3
_SIDES = Pairs([("D", "D′")])


def audit_recorded(
    outputs_d: Any,
    outputs_d_prime: Any,
    claim: Claim,
    *,
    alpha: float = 0.001,
    seed: int | None = None,
    floats: Literal["exact", "ideal"] = "exact",
) -> Result:
    """Audit outputs that were recorded on two neighbouring inputs.

    A random part of the runs picks an event, and the others are counted. The runs must be independent,
    and failed ones must be kept.

    Args:
        outputs_d: The runs on one input: an array or a table with one run to a row, a list of outputs,
            or the path of a CSV, xlsx, JSON Lines or .npy file.
        outputs_d_prime: The runs on the other input. They may be stored in another way.
        claim: What the mechanism promises.
        alpha: The highest chance of accusing a mechanism that keeps the claim.
        seed: Fixes which runs pick the event.
        floats: "ideal" leaves the low bits of floats out of scope.

    Raises:
        InputError: If the sides have different columns, or a column could be a clock.

    Example:
        >>> audit_recorded([0] * 100, [1] * 100, PureDP(1), seed=0).verdict
        'violated'
    """
    start = monotonic()
    domain = replace(domain_of(_SIDES), unit="as recorded", relation="one recorded pair", values="not known")
    config = checked_config(claim, domain, alpha, floats, seed)
    sides = in_one_form(outputs_d, outputs_d_prime)
    refuse_clocks(*sides)
    rng, learning, counting = np.random.default_rng(config.seed), [], []
    for side in sides:
        order = rng.permutation(len(side))
        split = min(max(2, int(_LEARNING_SHARE * len(side))), _MOST_LEARNED)
        learning.append(read(_picked(side, order[:split])))
        counting.append(_picked(side, order[split:]))
    runs = min(map(len, counting))
    ledger = Ledger.opened(config.alpha, config.scopes, 0.0)
    findings = {scope: finding_of(config, scope, 0.0, None) for scope in config.scopes}
    for scope, fitted in _fitted_events(config, learning, runs).items():
        findings[scope] = _judge(config, ledger, scope, fitted, learning, counting)
    learned = joined(learning)
    record = Record(
        findings,
        pairs_tried=1,
        most_runs=runs,
        noticed_multiple=noticed_multiple(claim, 1, runs, strongest_alpha(ledger)),
        unread=sorted(learned.unread),
    )
    info = RunInfo(
        "recorded outputs",
        sum(map(len, sides)),
        monotonic() - start,
        "calls",
        runs,
        ledger.exact_p_value,
        saw_variation=varies(learned),
        final_share=1 - _LEARNING_SHARE,
    )
    provenance = provenance_of(
        None, "audit_recorded", {"alpha": alpha, "seed": config.seed, "floats": floats}
    )
    return replace(result_of(config, ledger, record, info), provenance=provenance)


def _fitted_events(config: AuditConfig, learning: list[Readings], runs: int) -> dict[Scope, FittedEvent]:
    """The events to count. The low bits come first, and only if they show more than the values."""
    predictor = BoundPredictor(config.claim, 1, runs, float(-ndtri(min(config.alpha, 0.3))), PICKING)
    found = {
        s: learn(learning[0], learning[1], predictor, bits=s == "float_bits", thorough=True)
        for s in config.scopes
    }
    values = found["values"] or FittedEvent(Event((), 0.0), False, (0, 0), (1, 1))
    # Whatever was learned, the values scope gets no event that tells the sides apart by their rounding.
    event = Event((), 0.0) if values.event.reads_low_bits else values.event
    values = replace(values, event=event.ignoring(within_rounding(*learning)))
    bits = found.get("float_bits")
    if bits and bits_add_something(bits.predicted_bound(predictor), values.predicted_bound(predictor)):
        return {"float_bits": bits, "values": values}
    return {"values": values}


def _judge(
    config: AuditConfig,
    ledger: Ledger,
    scope: Scope,
    fitted: FittedEvent,
    learning: list[Readings],
    counting: list[Outcomes],
) -> Finding:
    share = _BITS_SHARE if scope == "float_bits" else 1.0
    order = -1 if fitted.swapped else 1
    (a, b), pair = learning[::order], Pair(1, 0) if fitted.swapped else Pair(0, 1)
    spec = spec_for(scope, fitted, a, b)
    state = TrialState(spec, ledger.promise_curve(), exact_alpha=ledger.promise_exact(scope, share))
    counter = Counter(spec.event, spec.cuts, keep_readings=False)
    for side, outcomes in enumerate(counting[::order]):
        state.tallies.append(counter(outcomes, np.full(len(outcomes), side))[0])
    trial = Trial(_SIDES, pair, state)
    ledger.enter_exact(config.claim, trial)
    counted = FittedEvent(trial.event, False, trial.hits, trial.runs)
    witness = witness_of(config, _SIDES, scope, pair, 1, counted, fresh=True, runs=(a, b))
    change = f"not known; D is the input of the {'second' if fitted.swapped else 'first'} recording"
    bound, witness = ledger.accounts[scope].exact_bound, replace(witness, pair=None, change=change)
    return finding_of(config, scope, bound, witness, tradeoff_points(trial), (), (a, b))


def _picked(outcomes: Outcomes, places: Ints) -> Outcomes:
    return outcomes[places] if isinstance(outcomes, np.ndarray) else [outcomes[place] for place in places]
