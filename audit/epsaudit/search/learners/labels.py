"""Learners for events about particular values: labels, numbers that recur exactly, and residues."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from epsaudit.arrays import Floats, merged
from epsaudit.outputs.event import Event, Term
from epsaudit.outputs.features import Feature
from epsaudit.search import config
from epsaudit.search.learners.features.coordinates import CLOSELY_READ
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.sample import TRAINED, UNTRAINED, Sample
from epsaudit.search.learners.tails import Choice, choose, evidence


def labels(sample: Sample) -> Iterator[FittedEvent]:
    """For each feature that has no order: its most telling label, and a weight for every label."""
    for feature, scanned in sample.labels:
        if feature.operation == "pattern" and _hardly_repeats(np.concatenate(scanned)):
            continue
        sides = sample.with_rest([Term(feature, "itself")], scanned)
        if feature.operation == "bits" and not _recurs(np.concatenate(sides), config.LEAST_REPEATS):
            continue
        values, x, y = _label_counts(*sides)
        if not len(values):
            continue
        # There are few types of output, and one of them is the plainest thing to name.
        is_kind = feature.places[0].aspect == "kind"
        rivals = 1 if is_kind else max(1, int((x + y > config.LEAST_REPEATS).sum()))
        yield _one_label(sample, feature, values, x, y, [len(side) for side in sides], rivals)
        is_worth_weighing = rivals > 2 and sample.runs >= config.RUNS_FOR_A_FITTED_SCORE and not sample.bits
        if is_worth_weighing and (weights := _label_weights(*(side[TRAINED] for side in sides))):
            terms = [Term(feature, "==", label, weight) for label, weight in weights.items()]
            yield sample.counted_event(terms, [_looked_up(weights, side[UNTRAINED]) for side in sides])


def repeated_values(sample: Sample) -> Iterator[FittedEvent]:
    """A value that recurs exactly among continuous ones, as when noise is skipped now and then."""
    rows = [] if sample.bits else _by_shift(sample)
    moving = rows[:CLOSELY_READ]
    for row in rows:
        if not _hardly_repeats(sample.a[row]) and not _hardly_repeats(sample.b[row]):
            continue
        # Sorting is slow, so only the few coordinates that move most are searched in the unscanned runs.
        sides = sample.values(row) if row in moving else [sample.a[row], sample.b[row]]
        if not any(_recurs(side[np.isfinite(side)], 2) for side in sides):
            continue
        values, x, y = _label_counts(*sides)
        recurs = np.maximum(x, y) > 1
        values, x, y, runs = values[recurs], x[recurs], y[recurs], [len(side) for side in sides]
        choice = choose(x, y, runs[0], runs[1], sample.predictor, len(values))
        terms = [Term(sample.features[row], "==", float(values[choice.place]))]
        terms += _opposite_value(sample.features[row], values, evidence(x, y, *runs), choice)
        yield _fitted(Event(tuple(terms), 0.5), choice, x, y, runs, len(values))


def residues(sample: Sample) -> Iterator[FittedEvent]:
    """A tail of a whole number, in one residue class. Faulty samplers are often wrong with a period."""
    if sample.bits or sample.runs < config.RUNS_FOR_RESIDUES or not sample.coordinates:
        return
    row = _by_shift(sample)[0]
    sides = sample.values(row)
    if any((np.abs(side - np.rint(side)) > 0).any() for side in sides):
        return
    values, x, y = _label_counts(*sides)
    periods = range(2, min(config.LONGEST_PERIOD, len(values) // config.LEAST_REPEATS) + 1)
    if not periods or not (np.abs(values) < 2**53).all():
        return
    counts, runs = np.stack([x, y]), (len(sides[0]), len(sides[1]))

    def sureness(fitted: FittedEvent) -> float:
        x, y, n, m = fitted.counts
        excess = _excess(sample, np.array(x), np.array(y), n, m)
        return float(excess) - config.LUCK_OF_RIVALS * math.log(fitted.rivals)

    found = (each for period in periods for each in _skews(sample, row, period, values, counts, runs))
    yield max(found, key=sureness)


def _skews(
    sample: Sample, row: int, period: int, values: Floats, counts: Floats, runs: tuple[int, int]
) -> Iterator[FittedEvent]:
    """The residue class that most surely breaks the claim: in the high tail, in the low one, and in both."""
    pooled = counts.sum(axis=0)
    middle = float(values[np.searchsorted(np.cumsum(pooled), pooled.sum() / 2)])
    is_high = values > middle
    # From here on, the first side is the one that is likelier in the high tail.
    swapped = bool(np.diff(counts @ is_high / runs)[0] > 0)
    (x, y), (n, m) = (counts[::-1], runs[::-1]) if swapped else (counts, runs)
    classes = values % period == np.arange(period)[:, None]
    high, low = classes & is_high, classes & ~is_high
    up = int(_excess(sample, high @ x, high @ y, n, m).argmax())
    down = int(_excess(sample, low @ y, low @ x, m, n).argmax())
    value = sample.features[row]
    modulo = Feature("modulo", value.places, (float(period),))

    def event(tail: Term, own: int, other: int) -> Event:
        # The first two terms make the event. The third sets the other tail's class apart, for the bets.
        apart = [Term(modulo, "==", other, 1, negated=True)] * (own != other)
        return Event((tail, Term(modulo, "==", own, 2), *apart), 5.5)

    above, below = (
        event(Term(value, ">", middle, 4), up, down),
        event(Term(value, "<", middle + 1, 4), down, up),
    )
    (p, q), (r, s) = (float(high[up] @ x), float(high[up] @ y)), (float(low[down] @ y), float(low[down] @ x))
    # Short periods are likelier.
    rivals = period * (period + 1)
    yield FittedEvent(above, swapped, (p, q), (n, m), rivals)
    yield FittedEvent(below, not swapped, (r, s), (m, n), rivals)
    # Symmetric noise is skewed alike in both tails, which doubles the evidence.
    both = (p + r * n / m) / 2, (q + s * m / n) / 2
    yield FittedEvent(above, swapped, both, (n, m), rivals * period, steadiness=2)


def _by_shift(sample: Sample) -> list[int]:
    """The rows of the coordinates, those whose means differ most first."""
    rows = sample.coordinates
    shifts = np.nan_to_num(np.abs(sample.a[rows].mean(axis=1) - sample.b[rows].mean(axis=1)))
    return [rows[at] for at in np.argsort(-shifts, kind="stable")]


def _excess(sample: Sample, x: Floats, y: Floats, n: int, m: int) -> Floats:
    """Roughly, the standard errors by which x hits in n exceed what the claim allows beside y in m."""
    claim, q = sample.predictor.claim, (y + 1) / (m + 1)
    allowed = claim.largest_probability(claim.parameter, q, sample.predictor.steps)
    return np.asarray((x / n - allowed) / np.sqrt(allowed / n + allowed**2 / (q * m)))


def _one_label(
    sample: Sample, feature: Feature, values: Floats, x: Floats, y: Floats, runs: Sequence[int], rivals: int
) -> FittedEvent:
    """The best event of the form "is this value" or "is not", given each value's counts."""
    n, m = runs
    a, b = np.stack([x, n - x]), np.stack([y, m - y])
    choice = choose(a, b, n, m, sample.predictor, rivals)
    if feature.places[0].aspect == "kind":
        # "It raises on D" says more than "it returns a float on D′".
        raised = np.array([sample.names.get(value, "").startswith("raised ") for value in values.tolist()])
        if raised.any():
            failure = choose(a[:1] * raised, b[:1] * raised, n, m, sample.predictor, rivals)
            is_as_good = failure.bound >= config.DERIVED_DISCOUNT * choice.bound and raised[failure.place[1]]
            choice = failure if is_as_good else choice
    negated, index = choice.place
    terms = [Term(feature, "==", float(values[index]), negated=bool(negated))]
    if not negated:
        terms += _opposite_value(feature, values, evidence(x, y, n, m), choice)
    return _fitted(Event(tuple(terms), 0.5), choice, a, b, runs, rivals)


def _opposite_value(feature: Feature, values: Floats, z_scores: Floats, choice: Choice) -> list[Term]:
    """A term for the value that leans most the other way, so that the referee can bet on it too."""
    lean = -z_scores if choice.swapped else z_scores
    opposite = int(lean.argmin())
    is_useful = lean[opposite] < 0 and opposite != choice.place[-1]
    return [Term(feature, "==", float(values[opposite]), -1)] if is_useful else []


def _fitted(
    event: Event, choice: Choice, x: Floats, y: Floats, runs: Sequence[int], rivals: int
) -> FittedEvent:
    first, second = (1, 0) if choice.swapped else (0, 1)
    hits = float(x[choice.place]), float(y[choice.place])
    return FittedEvent(
        event, choice.swapped, (hits[first], hits[second]), (runs[first], runs[second]), rivals
    )


def _recurs(values: Floats, times: int) -> bool:
    ordered = np.sort(values)
    return bool((ordered[times - 1 :] == ordered[: 1 - times]).any())


def _hardly_repeats(values: Floats) -> bool:
    some = values[:: 1 + len(values) // config.SCANNED_RUNS]
    return len(some) > config.RUNS_FOR_A_FITTED_SCORE and len(np.unique(some)) > config.DISTINCT_SHARE * len(
        some
    )


def _label_counts(a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """The distinct values, and how often each side has them."""
    a, b = (np.sort(side[~np.isnan(side)]) for side in (a, b))
    both = merged(a, b)
    is_last = np.append(both[1:] != both[:-1], True)[: len(both)]
    values = both[is_last]
    x = np.diff(a.searchsorted(values, "right"), prepend=0.0)
    return values, x, np.diff(is_last.nonzero()[0], prepend=-1.0) - x


def _label_weights(a: Floats, b: Floats) -> dict[float, float]:
    """A weight for each telling label: how it leans, shrunk by how much labels lean at all."""
    values, x, y = _label_counts(a, b)
    common = x + y > 1
    if common.sum() <= 2:
        return {}
    y = y * len(a) / len(b)
    # What the chi-squared statistic has beyond its degrees of freedom is the variance of the true leans.
    variance = max(float(((x - y) ** 2 / (x + y))[common].sum() - common.sum()), 1.0) / (x + y)[common].sum()
    weights = np.where(common, (x - y) / (x + y + config.LEAST_REPEATS + 0.5 / variance), 0)
    telling = np.sort(np.argsort(-np.abs(weights), kind="stable")[: min(config.MOST_LABELS, common.sum())])
    return dict(zip(values[telling].tolist(), weights[telling].tolist(), strict=True))


def _looked_up(weights: dict[float, float], values: Floats) -> Floats:
    """Each label's weight, or 0. The keys of `weights` rise."""
    keys, scores = np.array([*weights.items()]).T
    place = np.minimum(keys.searchsorted(values), len(keys) - 1)
    return np.where(keys[place] == values, scores[place], 0)
