"""Learn an event from the runs of two datasets: every learner offers some, and the best is kept."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from epsaudit.outputs.readings import Readings
from epsaudit.search import config
from epsaudit.search.learners.features.tables import Record
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.labels import labels, repeated_values, residues
from epsaudit.search.learners.likelihood import likelihood_ratio
from epsaudit.search.learners.models import additive, conjunction, threshold
from epsaudit.search.learners.sample import Sample
from epsaudit.search.learners.tails import BoundPredictor

Learner = Callable[[Sample], Iterator[FittedEvent]]
# In a tie the earlier wins, so the plainer come first.
LEARNERS: tuple[Learner, ...] = (
    labels,
    likelihood_ratio,
    threshold,
    repeated_values,
    residues,
    conjunction,
    additive,
)


def learn(
    a: Readings,
    b: Readings,
    predictor: BoundPredictor,
    *,
    bits: bool = False,
    thorough: bool = False,
    paired: int = 0,
    records: Sequence[Record] = (),
    for_a_verdict: bool = False,
    for_a_rarity: bool = False,
) -> FittedEvent | None:
    """The event that promises the highest bound, or None if nothing in the outputs varies.

    Args:
        a: The runs on one dataset.
        b: The runs on the other.
        predictor: Turns an event's counts into the bound that the referee would certify.
        bits: Learn from the low bits of floats, and not from their values.
        thorough: Try every feature on far more of the runs, at a cost in time, and prefer an event
            that a model supports to one that may be luck.
        paired: How many of the first runs of `a` and `b` had the same seeds, one for one.
        records: The records that the datasets differ in, to look for in the output.
        for_a_verdict: If some events seem to break the claim, take the one that does so most surely.
        for_a_rarity: The same, but only among outputs that one side gives seldom and the other never.
    """
    scanned = config.SCANNED_RUNS
    if thorough:
        scanned = max(scanned, min(config.THOROUGH_NUMBERS // max(a.width, 1), config.THOROUGH_RUNS) // 2 * 2)
    if for_a_verdict:
        # An event that is wrongly believed only loses a quick test, so none is too good to be true.
        predictor = replace(predictor, plausible=math.inf, typical=math.inf)
    with np.errstate(all="ignore"):
        sample = Sample(a, b, predictor, bits=bits, scanned=scanned, paired=paired, records=records)
        learners = [learner for learner in LEARNERS if config.is_on(learner.__name__)]
        found = [
            fitted
            for learner in learners
            for fitted in learner(sample)
            if fitted.event.reads_low_bits == bits
        ]
    if thorough and any(fitted.steadiness > 1 for fitted in found):
        found = [fitted for fitted in found if not fitted.may_be_luck]
    least_hits = config.HITS_TO_HOPE if thorough else 0
    rarities = [fitted for fitted in found if fitted.is_rarity and fitted.hits[0] >= least_hits]
    if suspects := found if for_a_verdict else rarities if for_a_rarity else []:
        surest = max(suspects, key=lambda fitted: fitted.sureness(predictor.claim, predictor.steps))
        if surest.excess(predictor.claim, predictor.steps) > config.SUSPECT_Z_SCORE:
            return surest
    return max(found, key=lambda fitted: fitted.predicted_bound(predictor), default=None)
