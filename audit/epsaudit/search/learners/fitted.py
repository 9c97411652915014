"""A learned event, with the counts that speak for it."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from epsaudit.arrays import Floats
from epsaudit.claims import Claim
from epsaudit.outputs.event import Event
from epsaudit.outputs.features import YES_OR_NO
from epsaudit.outputs.readings import STRUCTURE_ASPECTS
from epsaudit.search import config
from epsaudit.search.learners.tails import BoundPredictor, cautious_rates, evidence

# The z-scores that `excess` can tell apart.
_Z_SCORES = np.linspace(-3, 8, 111)


@dataclass(frozen=True)
class FittedEvent:
    """An event with its counts, the likelier side first. `swapped` means that this is the second dataset.

    `rivals` is how many events it beat on the same runs, which says how much the counts flatter it.
    """

    event: Event
    swapped: bool
    hits: tuple[float, float]
    runs: tuple[int, int]
    rivals: float = 1
    # Hits that come from a model of the score are as reliable as counts from this many times the runs.
    steadiness: int = 1
    # Not used. Checkpoints of format 1 hold it.
    is_conjunction: bool = False

    @property
    def counts(self) -> tuple[float, float, int, int]:
        """Each side's hits, and then each side's runs, that the evidence is worth."""
        (x, y), (n, m), factor = self.hits, self.runs, self.steadiness
        return factor * x, factor * y, factor * n, factor * m

    @property
    def is_rarity(self) -> bool:
        """Whether this is a kind of output or an exact value that one side gives seldom, the other never."""
        if not self.event.terms or self.hits[1] or not 0 < self.hits[0] < config.SELDOM * self.runs[0]:
            return False
        feature = self.event.terms[0].feature
        is_exact_value = (
            self.event.terms[0].test == "==" and feature.operation == "value" and not feature.is_label
        )
        return (
            is_exact_value or feature.operation in YES_OR_NO or feature.places[0].aspect in STRUCTURE_ASPECTS
        )

    @property
    def may_be_luck(self) -> bool:
        """Whether only raw counts speak for it, and so few that the best of many events could match them."""
        x, y = np.array(self.hits)
        is_faint = float(evidence(x, y, *self.runs)) < config.CREDIBLE_Z_SCORE
        return self.steadiness == 1 and is_faint and not self.is_rarity

    @property
    def largest_shift(self) -> float:
        """The most that normal noise can have shifted, in standard deviations, to give these counts."""
        p, q = ndtri(self.rates(-config.SCEPTICISM).clip(0, 1))
        return float(p - q)

    def rates(self, caution: Floats | float) -> Floats:
        """Both frequencies, moved towards each other by `caution` standard errors."""
        return cautious_rates(*self._believed_counts, caution)

    @property
    def _believed_counts(self) -> tuple[float, float, int, int]:
        """A rarity that has recurred on one side is probably impossible on the other."""
        x, y, n, m = self.counts
        return x, y, n, m * (config.RARITY_CREDIT if self.is_rarity and x >= config.RARITY_HITS else 1)

    def predicted_bound(self, predictor: BoundPredictor) -> float:
        """The bound that the event is forecast to certify."""
        # The final pick cannot be taken back, so a rarity needs more hits to be believed there.
        is_believed = predictor.caution < config.PICKING or self.hits[0] >= config.HITS_TO_HOPE
        counts = self._believed_counts if is_believed else self.counts
        return self.discounted(_predicted_bound(predictor, *counts, self.rivals))

    def discounted(self, bound: float) -> float:
        """Of two events that are nearly as good, the plainer wins."""
        feature = self.event.terms[0].feature
        if (
            len({term.feature for term in self.event.terms[:2]}) > 1
            or len(self.event.terms) > 2
            or len(feature.numbers) > 2
        ):
            return min(bound, bound * config.COMBINED_DISCOUNT)
        is_obscure = feature.places[0].aspect in ("letters", "kinds")
        is_plain = feature.operation in ("value", "pattern", *YES_OR_NO) and not is_obscure
        return bound if is_plain else min(bound, bound * config.DERIVED_DISCOUNT)

    def excess(self, claim: Claim, steps: int) -> float:
        """By about how many standard errors the counts break the claim, less what its rivals explain."""
        luck = config.LUCK_OF_RIVALS * math.log(self.rivals)
        has_many_cuts = len(self.event.terms) > config.MOST_CONDITIONS or any(
            term.test == "itself" for term in self.event.terms
        )
        if has_many_cuts and self.steadiness == 1 and self.hits[0] < self.runs[0]:
            luck += config.LUCK_OF_CUTS
        return _excess(claim, steps, *self._believed_counts) - luck

    def sureness(self, claim: Claim, steps: int) -> float:
        """`excess`, with near ties going to the plainer event."""
        return self.discounted(self.excess(claim, steps))


@lru_cache(maxsize=4096)
def _predicted_bound(predictor: BoundPredictor, x: float, y: float, n: int, m: int, rivals: float) -> float:
    return float(predictor.predicted_bound(np.array(x), np.array(y), n, m, rivals))


@lru_cache(maxsize=4096)
def _excess(claim: Claim, steps: int, x: float, y: float, n: int, m: int) -> float:
    p, q = cautious_rates(x, y, n, m, _Z_SCORES)
    return float(_Z_SCORES[claim.least_parameter(p, q, steps) > claim.parameter].max(initial=_Z_SCORES[0]))
