"""Learners for events that are made of thresholds: one, a conjunction of several, or a weighted count."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Floats, Ints
from epsaudit.outputs.event import Term
from epsaudit.search import config
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.sample import ALL, TRAINED, UNTRAINED, Sample
from epsaudit.search.learners.tails import Tails, choose, evidence, scan

# A step that fewer runs than this share pass, or fail, is in a tail.
_TAIL_SHARE = 1 / 4
# Weights are rounded for the reader, to this many decimals of the largest.
_WEIGHT_DECIMALS = 2


class _Condition(NamedTuple):
    """A term, and the row of the sample that it tests."""

    row: int
    term: Term


def threshold(sample: Sample) -> Iterator[FittedEvent]:
    """The best tail of any one feature."""
    for is_fitted, runs in ((False, ALL), (True, UNTRAINED)):
        rows = np.flatnonzero(sample.is_fitted == is_fitted)
        a, b = sample.a[rows, runs], sample.b[rows, runs]
        if not a.size or not b.size:
            continue
        best = int(rows[0])
        if len(rows) > 1:
            tails = scan(a, b)
            best = int(
                rows[choose(tails.a, tails.b, a.shape[1], b.shape[1], sample.predictor, len(rows)).place[0]]
            )
        terms, scores = [Term(sample.features[best], "itself")], sample.values(best, runs)
        counted = sample.counted_event(terms, scores, len(rows))
        modelled = sample.modelled_event(terms, scores, len(rows), 0 if is_fitted else sample.paired)
        # The best of many counted tails is mostly luck, so a model that fits goes first unless it misses a
        # leak.
        claim, steps = sample.predictor.claim, sample.predictor.steps
        if not modelled or counted.excess(claim, steps) > config.SUSPECT_Z_SCORE:
            yield counted
        if modelled:
            yield modelled


def conjunction(sample: Sample) -> Iterator[FittedEvent]:
    """Conditions added one by one, each on the runs that passed the last."""
    if not _has_several_parts(sample):
        return
    a, b, tails = sample.a[:, TRAINED], sample.b[:, TRAINED], sample.trained_tails
    n, m = a.shape[1], b.shape[1]
    # Extra caution keeps the first conditions broad, and leaves runs for the later ones.
    cautious = replace(sample.predictor, caution=sample.predictor.caution + config.CONJUNCTION_CAUTION)
    choice = choose(tails.a, tails.b, n, m, cautious)
    sign, rule = -1.0 if choice.swapped else 1.0, [_condition(sample, tails, choice.place)]
    best = -np.inf
    while len(rule) < config.MOST_CONDITIONS:
        row, term = rule[-1]
        a, b = (side[:, term.points(side[row]) > 0] for side in (a, b))
        if min(a.shape[1], b.shape[1]) < config.LEAST_REPEATS:
            break
        tails = scan(a, b, config.COARSE_TAIL_GROWTH)
        x, y, runs = (tails.b, tails.a, (m, n)) if choice.swapped else (tails.a, tails.b, (n, m))
        z_scores = evidence(tails.a, tails.b, a.shape[1], b.shape[1]) * sign
        telling = np.flatnonzero(z_scores > config.CONDITION_Z_SCORE)
        bounds = cautious.predicted_bound(x.ravel()[telling], y.ravel()[telling], *runs)
        if not len(telling) or bounds.max() <= best:
            break
        best = bounds.max()
        place = np.unravel_index(telling[bounds.argmax()], z_scores.shape)
        rule.append(_condition(sample, tails, tuple(map(int, place))))
    if len(rule) > 1:
        # Each weight is half the last, so the top scores are those that pass the first so many conditions.
        rule = [
            _Condition(row, replace(term, weight=sign / 2**depth)) for depth, (row, term) in enumerate(rule)
        ]
        yield sample.counted_event(*_judged(sample, rule))


def additive(sample: Sample) -> Iterator[FittedEvent]:
    """A least-squares fit of the side to steps in the features, adding steps while they are significant."""
    if not _has_several_parts(sample):
        return
    rows, edges = _telling_steps(sample)
    if len(rows) < 2:
        return
    a, b = ((side[rows, TRAINED] > edges[:, None]).astype(np.float32) for side in (sample.a, sample.b))
    n, m = a.shape[1], b.shape[1]
    mean_a, mean_b = a.mean(axis=1, dtype=float), b.mean(axis=1, dtype=float)
    mean, shift = (n * mean_a + m * mean_b) / (n + m), mean_a - mean_b
    covariance = (a @ a.T + b @ b.T).astype(float) / (n + m) - np.outer(mean, mean)
    variance = np.diag(covariance) + config.ROUNDING**2
    # Runs that shared a seed mostly agree, and then a much smaller shift is significant.
    both = min(n, m)
    discord = (a[:, :both] != b[:, :both]).mean(axis=1) + 1 / both
    error = np.clip(discord / (2 * variance), config.LEAST_DISCORD, 1) * (1 / n + 1 / m)
    # Tails offer many more steps to be lucky with.
    is_tail = variance < config.TAIL_STEP_VARIANCE
    plainness = 1 - config.PLAINNESS_BONUS * rows / len(sample.features)
    chosen = _forward_selection(covariance, shift, error * (1 + is_tail), plainness)
    if len(chosen) < 2:
        return
    # Ridge regression: each weight is shrunk by how uncertain it is against the typical weight.
    inner, ridge = covariance[np.ix_(chosen, chosen)], config.LEAST_RIDGE * variance[chosen]
    rough = np.linalg.solve(inner + np.diag(ridge), shift[chosen])
    ridge += config.RIDGE_FOR_ERROR * error[chosen] / np.average(rough**2, weights=variance[chosen] ** 2)
    weights = np.linalg.solve(inner + np.diag(ridge), shift[chosen])
    weights = np.round(weights / np.abs(weights).max(), _WEIGHT_DECIMALS)
    model = [
        _Condition(int(rows[at]), Term(sample.features[rows[at]], ">", float(edges[at]), float(weight)))
        for at, weight in zip(chosen, weights, strict=True)
        if weight
    ]
    if len(model) > 1:
        terms, scores = _judged(sample, model)
        yield sample.counted_event(terms, scores)
        if fitted := sample.modelled_event(terms, scores):
            yield fitted


def _has_several_parts(sample: Sample) -> bool:
    has_parts = len(sample.coordinates) > 1 or (sample.bits and bool(sample.features))
    return has_parts and sample.runs >= config.RUNS_FOR_A_FITTED_SCORE


def _condition(sample: Sample, tails: Tails, place: tuple[int, ...]) -> _Condition:
    row, below, edge = place
    return _Condition(row, Term(sample.features[row], "<" if below else ">", float(tails.edges[row, edge])))


def _judged(sample: Sample, model: list[_Condition]) -> tuple[list[Term], list[Floats]]:
    """The model's terms, and its scores on the runs that it was not trained on."""
    terms = [term for _, term in model]
    scores = [
        np.sum([term.points(side[row, UNTRAINED]) for row, term in model], axis=0)
        for side in (sample.a, sample.b)
    ]
    return terms, sample.with_rest(terms, scores)


def _telling_steps(sample: Sample) -> tuple[Ints, Floats]:
    """Rows and edges: the best step in the middle of each feature and in either tail, the strongest first."""
    tails, (n, m) = sample.trained_tails, (side[:, TRAINED].shape[1] for side in (sample.a, sample.b))
    z_scores = np.abs(evidence(tails.a[:, 0], tails.b[:, 0], n, m))
    z_scores[[not feature.is_local for feature in sample.features]] = 0
    share = (tails.a[:, 0] + tails.b[:, 0]) / (n + m)
    is_rare, is_common = share < _TAIL_SHARE, share > 1 - _TAIL_SHARE
    regions = [~(is_rare | is_common), is_rare, is_common]
    by_region = np.stack([np.where(region, z_scores, 0) for region in regions])
    strength = (by_region.max(axis=2) * np.array([[config.MIDDLE_STEP_BONUS], [1], [1]])).ravel()
    picks = np.argsort(-strength, kind="stable")[: config.MOST_STEPS_TRIED]
    picks = picks[strength[picks] > config.STEP_Z_SCORE]
    rows = picks % len(sample.features)
    return rows, tails.edges[rows, by_region.argmax(axis=2).ravel()[picks]]


def _forward_selection(covariance: Floats, shift: Floats, error: Floats, plainness: Floats) -> list[int]:
    """Steps, each the one that explains most of what the earlier ones leave."""
    chosen: list[int] = []
    residual, variance = covariance.copy(), np.diag(covariance) + config.ROUNDING**2
    while len(chosen) < config.MOST_TERMS:
        left = np.diag(residual)
        gain = shift**2 / (left + 2 * config.LEAST_RIDGE * variance)
        # What is left of a step that mostly repeats chosen ones is noisier than the step itself.
        chance = np.minimum(error * variance / (left + config.ROUNDING**2), error.max())
        is_useful = (gain > config.SIGNIFICANT_SHIFT**2 * chance) & (
            left > config.LEAST_NEW_VARIANCE * variance
        )
        if not is_useful.any():
            break
        chosen.append(best := int(np.where(is_useful, gain * plainness, -1).argmax()))
        along = residual[best] / left[best]
        shift = shift - along * shift[best]
        residual = residual - np.outer(along, residual[best])
    return chosen
