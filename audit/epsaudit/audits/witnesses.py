"""From a trial to a witness, and from a witness back to a spec."""

import math

from epsaudit.audits.config import AuditConfig
from epsaudit.audits.results.result import Estimate, Scope, Witness
from epsaudit.codec import dumps
from epsaudit.domains.base import Neighbors, Pair
from epsaudit.errors import InputError
from epsaudit.execution import ExampleGuard
from epsaudit.outputs.event import Event
from epsaudit.outputs.readings import Readings
from epsaudit.outputs.timed import in_plain_words
from epsaudit.referee.intervals import lower_limit, upper_limit
from epsaudit.referee.trial import TrialSpec
from epsaudit.report.event_words import event_words
from epsaudit.report.row_names import with_row_names
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.tails import cautious_rates
from epsaudit.search.run_store import has_low_bits

# Each end of each side's interval, so that the four together hold 95% of the time.
_ESTIMATE_LEVEL = 0.0125
# The mechanism may have changed since a witness was found, so its counts weigh at most this share of their
# runs in the bets' forecast, and at most so many hits. They are discounted by half a standard error too.
_MOST_WEIGHT, _MOST_HITS, _CAUTION = 0.5, 50, 0.5


def estimates(hits: tuple[int, int], runs: tuple[int, int]) -> tuple[Estimate, Estimate, Estimate]:
    """Each probability, and their ratio, with intervals that together hold 95% of the time."""
    p, q = (
        Estimate(x / n, float(lower_limit(x, n, _ESTIMATE_LEVEL)), float(upper_limit(x, n, _ESTIMATE_LEVEL)))
        if n
        else Estimate(0, 0, 1)
        for x, n in zip(hits, runs, strict=True)
    )

    def ratio(top: float, bottom: float) -> float:
        return top / bottom if bottom else math.inf if top else 1.0

    return p, q, Estimate(ratio(p.value, q.value), ratio(p.low, q.high), ratio(p.high, q.low))


def witness_of(
    config: AuditConfig,
    neighbors: Neighbors,
    scope: Scope,
    pair: Pair,
    steps: int,
    fitted: FittedEvent,
    *,
    fresh: bool,
    guard: ExampleGuard | None = None,
    runs: tuple[Readings, Readings] | None = None,
) -> Witness:
    """`pair` and `fitted` both have the likelier side first. `guard` is that of the audit's sampler.

    `runs` are on the pair. They show the labels of the output's rows, and whether it holds fractions.
    """
    hits = int(fitted.hits[0]), int(fitted.hits[1])
    p, q, ratio = estimates(hits, fitted.runs)
    event: Event | None = fitted.event
    if pair.private or (guard is None and getattr(neighbors, "example", None) is not None):
        # A faulty mechanism may release the data itself, so even thresholds, keys and messages are withheld.
        text, event, change = None, None, "withheld, since the pair was built from your example data"
        words = "withheld, since it may quote your example data"
    else:
        change = neighbors.describe_change(pair.a, pair.b)
        words = event_words(with_row_names(fitted.event, runs) if runs else fitted.event)
        words = in_plain_words(words) if scope == "timing" else words
        if guard and not guard.allows(pair, event, words):
            event, words = None, guard.reason
        try:
            text = dumps([neighbors.deliver(pair.a), neighbors.deliver(pair.b)])
        except InputError:
            text, change = None, f"{change}, which cannot be written as JSON"
    return Witness(
        config.claim,
        config.domain,
        scope,
        text,
        steps,
        change,
        event,
        words,
        hits,
        fitted.runs,
        (p, q),
        ratio,
        fresh,
        whole_numbers=bool(event and runs and all(side.runs and not has_low_bits(side) for side in runs)),
    )


def pair_of(witness: Witness, neighbors: Neighbors) -> Pair:
    """Raises InputError if the witness holds no datasets, or ones outside the domain."""
    return Pair(neighbors.accept(witness.d), neighbors.accept(witness.d_prime))


def fitted_event_of(witness: Witness) -> FittedEvent:
    """Raises InputError if the event was withheld."""
    if witness.event is None:
        raise InputError(f"this witness holds no event ({witness.event_words})")
    return FittedEvent(witness.event, False, witness.hits, (max(witness.runs[0], 1), max(witness.runs[1], 1)))


def spec_from_witness(witness: Witness, neighbors: Neighbors) -> tuple[Pair, TrialSpec]:
    """The witness as a spec. Raises InputError if it holds no pair or event, or is outside the domain."""
    pair, fitted = pair_of(witness, neighbors), fitted_event_of(witness)
    event, weight = fitted.event, min(_MOST_WEIGHT, _MOST_HITS / (fitted.hits[0] + 1))
    rates = cautious_rates(*fitted.hits, *fitted.runs, _CAUTION).tolist()
    expected = [
        (weight * runs * (1 - rate), weight * runs * rate)
        for rate, runs in zip(rates, fitted.runs, strict=True)
    ]
    return pair, TrialSpec(witness.scope, event, (event.cut,), tuple(expected))
