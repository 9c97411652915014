"""The runs of one pair, laid out for the learners, and the step that they all end on: choosing a cut."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.outputs.event import Event, Term
from epsaudit.outputs.features import Feature, Place
from epsaudit.outputs.readings import Readings, joined
from epsaudit.search import config
from epsaudit.search.learners.features.bits import bit_features
from epsaudit.search.learners.features.survey import Survey
from epsaudit.search.learners.features.tables import Record
from epsaudit.search.learners.features.values import value_features
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.forecast import cell_cuts, forecast
from epsaudit.search.learners.tails import BoundPredictor, Tails, choose, scan

# A score that is fitted to the runs is trained on every other one of those scanned, and judged on all the
# rest.
TRAINED, UNTRAINED, ALL = slice(0, None, 2), slice(1, None, 2), slice(None)


class Sample:
    """Every proposed feature, worked out for the first `scanned` runs of each side.

    `features` have an order, and `a` and `b` hold a row of values for each. `labels` have none. The first
    `paired` runs of the two sides had the same seeds. With `bits`, the features are those of the low bits.
    """

    def __init__(
        self,
        a: Readings,
        b: Readings,
        predictor: BoundPredictor,
        *,
        bits: bool,
        scanned: int,
        paired: int,
        records: Sequence[Record],
    ) -> None:
        self.predictor, self.bits, self.paired = predictor, bits, paired
        self.scanned = a.take(slice(scanned)), b.take(slice(scanned))
        self._rest = a.take(slice(scanned, None)), b.take(slice(scanned, None))
        self._rest_caches: tuple[dict[Place, Floats], ...] = {}, {}
        # Several learners may arrive at the same score.
        self._modelled: dict[tuple[tuple[Term, ...], int], FittedEvent | None] = {}
        # A score is often counted and then modelled, and sorting it is much of either.
        self._last_sorted: tuple[Sequence[Floats], list[Floats]] = (), []
        n, m = (side.runs for side in self.scanned)
        runs = joined(self.scanned)
        self.names, self.runs = runs.names, min(n, m)
        is_trained = np.concatenate([np.arange(n), np.arange(m)]) % 2 == 0
        survey = Survey(runs, np.arange(n + m) < n, is_trained)
        proposed = list(bit_features(survey) if bits else value_features(survey, records))
        cache: dict[Place, Floats] = {}
        labels = [(feature, feature.values(runs, cache)) for feature, _ in proposed if feature.is_label]
        self.labels = [(feature, [values[:n], values[n:]]) for feature, values in labels]
        ordered = [each for each in proposed if not each.feature.is_label]
        self.features = [each.feature for each in ordered]
        # Features that were picked or tuned on the trained runs, so that only the others can judge them.
        self.is_fitted = np.array([each.fitted for each in ordered], dtype=bool)
        matrix = np.array([feature.values(runs, cache) for feature in self.features]).reshape(-1, n + m)
        self.a, self.b = matrix[:, :n], matrix[:, n:]
        # The rows that hold a coordinate as it is.
        self.coordinates = [row for row, feature in enumerate(self.features) if feature.operation == "value"]

    @cached_property
    def trained_tails(self) -> Tails:
        """Every feature's tail counts on the trained runs."""
        return scan(self.a[:, TRAINED], self.b[:, TRAINED])

    def with_rest(self, terms: Sequence[Term], scores: Sequence[Floats]) -> list[Floats]:
        """Each side's scores on scanned runs, followed by those of the runs that were not scanned."""
        extended = []
        for scanned, rest, cache in zip(scores, self._rest, self._rest_caches, strict=True):
            features = {id(term.feature): term.feature for term in terms} if rest.runs else {}
            values = {key: feature.values(rest, cache) for key, feature in features.items()}
            more = [sum(term.points(values[id(term.feature)]) for term in terms)] if rest.runs else []
            extended.append(np.concatenate([scanned, *more]))
        return extended

    def values(self, row: int, runs: slice = ALL) -> list[Floats]:
        """Each side's values of one feature, on some of the scanned runs and on all the others."""
        return self.with_rest([Term(self.features[row], "itself")], [self.a[row, runs], self.b[row, runs]])

    def values_of(self, feature: Feature, runs: slice) -> list[Floats]:
        """The same for a feature that was not proposed."""
        return self.with_rest(
            [Term(feature, "itself")], [feature.values(side, {})[runs] for side in self.scanned]
        )

    def _sorted(self, terms: Sequence[Term], scores: Sequence[Floats]) -> list[Floats]:
        if self._last_sorted[0] is not scores:
            self._last_sorted = scores, [np.sort(side) for side in _rounded(terms, scores)]
        return self._last_sorted[1]

    def counted_event(self, terms: Sequence[Term], scores: Sequence[Floats], rivals: int = 1) -> FittedEvent:
        """The best tail of a score, going by its counts. The score won among so many `rivals`."""
        a, b = self._sorted(terms, scores)
        tails = scan(a[None], b[None], config.FINE_TAIL_GROWTH)
        choice = choose(tails.a, tails.b, len(a), len(b), self.predictor, rivals)
        _, below, edge = choice.place
        x, y = (side[0, below] for side in ((tails.b, tails.a) if choice.swapped else (tails.a, tails.b)))
        runs = (len(b), len(a)) if choice.swapped else (len(a), len(b))
        if y[edge] <= config.HARDLY_ANY_HITS and config.HITS_TO_SPARE <= x[edge] < runs[0]:
            # The other side's most extreme run is not its limit, so give up some hits to stay clear of it.
            is_clear = (y <= y[edge]) & (x >= config.HITS_KEPT * x[edge])
            edge = int(np.where(is_clear, x, np.inf).argmin())
        event = _tail(terms, float(tails.edges[0, edge]), below=bool(below))
        return FittedEvent(event, choice.swapped, (float(x[edge]), float(y[edge])), runs, rivals)

    def modelled_event(
        self, terms: Sequence[Term], scores: Sequence[Floats], rivals: int = 1, paired: int = 0
    ) -> FittedEvent | None:
        """The best tail of a score, going by a model of it; None if no model fits better than the counts."""
        key = tuple(terms), len(scores[0])
        if key not in self._modelled:
            self._modelled[key] = self._modelled_event(terms, scores, rivals, paired)
        return self._modelled[key]

    def _modelled_event(
        self, terms: Sequence[Term], scores: Sequence[Floats], rivals: int, paired: int
    ) -> FittedEvent | None:
        a, b = _rounded(terms, scores)
        if not (config.is_on("forecast") and np.isfinite(a).all() and np.isfinite(b).all()):
            return None
        ordered = self._sorted(terms, scores)
        if min(len(a), len(b)) < 2 or len(cuts := cell_cuts(*ordered)) < 2:
            return None
        chances, steadiness = forecast(a, b, cuts, paired, ordered)
        if (factor := round(steadiness)) == 1:
            return None
        below = np.minimum(np.maximum(chances[:, :-1].cumsum(axis=1), 0), 1)
        x, y = (len(side) * np.array([1 - share, share]) for side, share in zip((a, b), below, strict=True))
        choice = choose(factor * x, factor * y, factor * len(a), factor * len(b), self.predictor, rivals)
        hits, runs = (float(x[choice.place]), float(y[choice.place])), (len(a), len(b))
        if choice.swapped:
            hits, runs = (hits[1], hits[0]), (runs[1], runs[0])
        event = _tail(terms, float(cuts[choice.place[1]]), below=bool(choice.place[0]))
        return FittedEvent(event, choice.swapped, hits, runs, rivals, factor)


def _rounded(terms: Sequence[Term], scores: Sequence[Floats]) -> Sequence[Floats]:
    """As Event rounds them, so that sums of the same weights in another order do not part at a cut."""
    return scores if terms[0].test == "itself" else [np.round(side, config.SCORE_DIGITS) for side in scores]


def _tail(terms: Sequence[Term], edge: float, *, below: bool) -> Event:
    sign = -1.0 if below else 1.0
    margin = 0 if terms[0].test == "itself" else 10.0 ** (1 - config.SCORE_DIGITS)
    return Event(tuple(replace(term, weight=sign * term.weight) for term in terms), sign * edge + margin)
