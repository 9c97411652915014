"""From a trial to a witness, and from a witness back to a charge."""

from epsaudit.engine.terms import Terms
from epsaudit.errors import InputError
from epsaudit.events.event import Event
from epsaudit.events.guess import Guess
from epsaudit.events.tails import cautious_rates
from epsaudit.neighbors.base import Neighbors, Pair
from epsaudit.referee.limits import estimates
from epsaudit.referee.trial import Charge
from epsaudit.result import Scope, Witness
from epsaudit.sampling.codec import dumps


def witness_of(
    terms: Terms, neighbors: Neighbors, scope: Scope, pair: Pair, steps: int, guess: Guess, *, fresh: bool
) -> Witness:
    """`pair` and `guess` both have the likelier side first."""
    hits = int(guess.hits[0]), int(guess.hits[1])
    p, q, ratio = estimates(hits, guess.runs)
    event: Event | None = guess.event
    if pair.private:
        # A faulty mechanism may release the data itself, so even thresholds, keys and messages are withheld.
        text, event, change = None, None, "withheld, since the pair was built from your example data"
        words = "withheld, since it may quote your example data"
    else:
        change, words = neighbors.describe_change(pair.a, pair.b), guess.event.words()
        try:
            text = dumps([neighbors.deliver(pair.a), neighbors.deliver(pair.b)])
        except InputError:
            text, change = None, f"{change}, which cannot be written as JSON"
    return Witness(
        terms.claim,
        terms.domain,
        scope,
        text,
        steps,
        change,
        event,
        words,
        hits,
        guess.runs,
        (p, q),
        ratio,
        fresh,
    )


def pair_of(witness: Witness, neighbors: Neighbors) -> Pair:
    """Raises InputError if the witness holds no datasets, or ones outside the domain."""
    return Pair(neighbors.accept(witness.d), neighbors.accept(witness.d_prime))


def guess_of(witness: Witness) -> Guess:
    """Raises InputError if the event was withheld."""
    if witness.event is None:
        raise InputError(f"this witness holds no event ({witness.event_words})")
    return Guess(witness.event, False, witness.hits, (max(witness.runs[0], 1), max(witness.runs[1], 1)))


def recharge(witness: Witness, neighbors: Neighbors) -> tuple[Pair, Charge]:
    """The witness as a charge. Its counts are given little weight, as the mechanism may have changed."""
    pair, guess = pair_of(witness, neighbors), guess_of(witness)
    event, weight = guess.event, min(0.5, 50 / (guess.hits[0] + 1))
    rates = cautious_rates(*guess.hits, *guess.runs, 0.5).tolist()
    expected = [
        (weight * runs * (1 - rate), weight * runs * rate)
        for rate, runs in zip(rates, guess.runs, strict=True)
    ]
    return pair, Charge(witness.scope, event, (event.cut,), tuple(expected))
