"""Forecast how a score is distributed on each side, far more steadily than its raw counts do.

Several models are fitted and averaged, each weighted by its likelihood less a penalty for its parameters
(Akaike weights). Most are a kind of noise at some location and scale. The raw counts are a model too, and
take over once there are enough runs to show that no other fits.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri, xlogy

from epsaudit.arrays import Floats, finite, in_order, merged
from epsaudit.search import config

# The middle of a score is cut into eighths. From a sixteenth on, each cell is half the last.
_MIDDLE_LEVELS, _FIRST_TAIL = np.arange(1, 8) / 8, 4
# The median size of Student's t with two degrees of freedom is the inverse of this.
_STUDENT_SCALE = math.sqrt(1.5)
# Which of a rank's square, the rank and 1 make up a line, and which a parabola.
_LOGISTIC_TERMS = np.array([[0, 1, 1], [1, 1, 1]])


class Forecast(NamedTuple):
    """Each side's chance of each cell. They are as reliable as counts from `steadiness` times the runs."""

    chances: Floats
    steadiness: float


class _Models(NamedTuple):
    """Some models of one kind. `chances` is indexed by model, side and cell."""

    chances: Floats
    parameters: list[int]
    steadiness: float


class _Noise(NamedTuple):
    """A family of noise: its distribution function at scale 1, and how to estimate its centre and scale.

    The centre is worked out from sorted scores, and the scale from their sorted deviations from it.
    """

    cdf: Callable[[Floats], Floats]
    centre: Callable[[Floats], float]
    scale: Callable[[Floats], float]


def _median(ordered: Floats) -> float:
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _median_size(ordered: Floats) -> float:
    """The median of the absolute values. The k smallest stand side by side, so nothing needs sorting."""
    count = len(ordered)
    middle = {(count - 1) // 2, count // 2}
    return sum(float(np.maximum(-ordered[: count - k], ordered[k:]).min()) for k in middle) / len(middle)


def _mean(values: Floats) -> float:
    return float(np.add.reduce(values) / len(values))


def _laplace_cdf(x: Floats) -> Floats:
    tail = np.exp(-np.abs(x)) / 2
    return np.where(x < 0, tail, 1 - tail)


def _student_cdf(x: Floats) -> Floats:
    """With two degrees of freedom: tails as heavy as a noisy divisor makes them."""
    return np.asarray(0.5 + x / (2 * np.hypot(math.sqrt(2), x)))


def _mean_size(values: Floats) -> float:
    return _mean(np.abs(values))


_NORMAL = _Noise(ndtr, _mean, lambda deviations: math.sqrt(_mean(deviations**2)))
_LAPLACE = _Noise(_laplace_cdf, _median, _mean_size)
_STUDENT = _Noise(_student_cdf, _median, lambda deviations: _median_size(deviations) * _STUDENT_SCALE)


def _whole_noises(*sides: Floats) -> list[_Noise]:
    """Normal, rounded Laplace and two-sided geometric noise, for sorted whole scores like these."""

    def centre(ordered: Floats) -> float:
        return float(round(_median(ordered)))

    def size_of(deviations: Floats) -> float:
        return float(np.abs(deviations).sum() + config.WHOLE_NUMBER_DEVIATION) / len(deviations)

    size = size_of(np.concatenate([side - centre(side) for side in sides]))
    rounded, geometric = (1 / (part * math.asinh(1 / (part * size))) for part in (2, 1))

    def geometric_cdf(x: Floats) -> Floats:
        tail = np.exp(-np.abs(x)) / (2 * math.cosh(0.5 / geometric))
        return np.where(x < 0, tail, 1 - tail)

    def scale_for(pooled: float) -> Callable[[Floats], float]:
        return lambda own: pooled * size_of(own) / size

    return [
        _NORMAL,
        _Noise(_laplace_cdf, centre, scale_for(rounded)),
        _Noise(geometric_cdf, centre, scale_for(geometric)),
    ]


def cell_cuts(a: Floats, b: Floats) -> Floats:
    """Cuts between the scores: at each side's median, across the middle, and finer into the tails."""
    a, b = in_order(a), in_order(b)
    pooled = merged(a, b)
    tails = 2.0 ** -np.arange(_FIRST_TAIL, min(math.log2(len(pooled) / 2), config.DEEPEST_TAIL))
    levels = np.concatenate([tails, _MIDDLE_LEVELS, 1 - tails])
    # Where noise peaks at its centre, the ratio of the two densities stops changing at the medians.
    medians = [_median(a), _median(b)]
    # Sides that hardly overlap are best parted halfway between them, where few quantiles lie.
    beside = [min(medians), medians[0] / 2 + medians[1] / 2, np.nextafter(max(medians), -np.inf)]
    return between_scores(np.append(pooled[(levels * (len(pooled) - 1)).astype(int)], beside), pooled)


def between_scores(cuts: Floats, ordered: Floats) -> Floats:
    """Each cut moved to halfway between the scores beside it. Cuts beyond all scores are dropped."""
    above = np.unique(ordered.searchsorted(cuts, "right"))
    above = above[(above > 0) & (above < len(ordered))]
    return np.asarray(ordered[above - 1] / 2 + ordered[above] / 2)


def forecast(a: Floats, b: Floats, cuts: Floats, paired: int, ordered: Sequence[Floats] = ()) -> Forecast:
    """The chances of the cells between `cuts`, from finite scores whose first `paired` had the same seeds.

    `ordered` are the same scores sorted, if those are at hand.
    """
    ordered = ordered or [np.sort(a), np.sort(b)]
    below = np.array([[0, *side.searchsorted(cuts, "right").tolist(), len(side)] for side in ordered], float)
    counts = below[:, 1:] - below[:, :-1]
    runs = counts.sum(axis=1, keepdims=True)
    frequencies = counts / runs
    kinds = [
        _Models(frequencies[None], [2 * len(cuts)], 1),
        *_noise_models(a, b, ordered, cuts, paired),
        _logistic_models(counts),
    ]
    models = np.concatenate([kind.chances for kind in kinds])
    parameters, worth = np.array([(count, k.steadiness) for k in kinds for count in k.parameters]).T
    fits = xlogy(counts, models).sum(axis=(1, 2)) - config.PARAMETER_PENALTY * parameters
    weights = np.fmax(np.exp(fits - np.fmax.reduce(fits)), 0)
    weights /= weights.sum()
    chances = (weights @ finite(models).reshape(len(models), -1)).reshape(counts.shape)
    steadiness = float(weights @ worth)
    # The counts keep their own weight, so that a cell where every model is wrong is not wholly misjudged.
    return Forecast(chances + (frequencies - chances) / steadiness**2, steadiness)


def _chances(noise: _Noise, cuts: Floats, centres: list[list[float]], scales: list[list[float]]) -> Floats:
    """The chance of each cell, given a centre and a scale for each model and side."""
    below = noise.cdf((cuts - np.array(centres)[..., None]) / np.array(scales)[..., None])
    chances = np.ones((len(centres), 2, len(cuts) + 1))
    chances[..., :-1] = below
    chances[..., 1:] -= below
    return chances


def _scale(noise: _Noise, deviations: Floats, centres: int) -> float:
    # A fitted centre lies nearer to the runs than the true one does.
    return noise.scale(deviations) * len(deviations) / max(len(deviations) - centres, 1)


def _noise_models(
    a: Floats, b: Floats, ordered: Sequence[Floats], cuts: Floats, paired: int
) -> Iterator[_Models]:
    """For each noise: the sides alike, shifted, and with scales of their own. Or their known relation."""
    noises = [_NORMAL, _LAPLACE, _STUDENT]
    is_whole = bool((a == np.rint(a)).all() and (b == np.rint(b)).all())
    if relation := _linear_relation(a[:paired], b[:paired]):
        # Each run on the second side then says what the first would have given with its seed.
        offset, factor = relation
        pooled = merged(ordered[0], np.sort((b[paired:] - offset) / factor))
        for noise in _whole_noises(pooled) if is_whole else noises:
            centre = noise.centre(pooled)
            size = _scale(noise, pooled - centre, 1)
            centres, sizes = [centre, offset + factor * centre], [size, abs(factor) * size]
            yield _Models(
                _chances(noise, cuts, [centres], [sizes]), [2], config.STEADINESS_WITH_A_KNOWN_SHIFT
            )
        return
    both = merged(*ordered)
    for centre_of, alike in groupby(_whole_noises(*ordered) if is_whole else noises, attrgetter("centre")):
        centres, middle = [centre_of(side) for side in ordered], centre_of(both)
        own = [side - centre for side, centre in zip(ordered, centres, strict=True)]
        from_middle, from_own = both - middle, merged(*own)
        for noise in alike:
            scales = [
                [_scale(noise, from_middle, 1)] * 2,
                [_scale(noise, from_own, 2)] * 2,
                [_scale(noise, side, 1) for side in own],
            ]
            chances = _chances(noise, cuts, [[middle] * 2, centres, centres], scales)
            yield _Models(chances, [2, 3, 4], config.STEADINESS_OF_A_NOISE_MODEL)


def _linear_relation(a: Floats, b: Floats) -> tuple[float, float] | None:
    """The offset and the factor that turn each run on the first side into its partner, if any do."""
    if len(a) < 3:
        return None
    low, high, span = a.argmin(), a.argmax(), b.max() - b.min()
    if a[low] == a[high] or not span:
        return None
    factor = float((b[high] - b[low]) / (a[high] - a[low]))
    offset = float(b[low] - factor * a[low])
    if not np.abs(offset + factor * a - b).max() <= config.ROUNDING * span:
        return None
    # A line goes through any two points, so it takes a third, or a plain shift, to show a relation.
    return (offset, factor) if factor == 1 or ((a > a[low]) & (a < a[high])).any() else None


def _logistic_models(counts: Floats) -> _Models:
    """The log odds of the first side as a line, and as a parabola, in the pooled ranks' normal scores."""
    total = counts.sum(axis=0)
    ranks = ndtri((total.cumsum() - total / 2 + 0.5) / (total.sum() + 1))
    # Both are fitted at once. Indexed by model, term and cell.
    basis = _LOGISTIC_TERMS[..., None] * np.vander(ranks, 3).T
    across, cells, first = basis.transpose(0, 2, 1), total[:, None], counts[0, :, None]
    # A weak prior keeps the slope finite when the sides do not overlap.
    prior, line = config.SLOPE_PRIOR * np.eye(3), np.zeros((2, 3, 1))
    for _ in range(config.NEWTON_STEPS):
        share = expit(across @ line)
        expected = cells * share
        curvature = basis @ (across * (expected * (1 - share))) + prior
        line += np.linalg.solve(curvature, basis @ (first - expected) - prior @ line)
    share = expit(across @ line).transpose(0, 2, 1)
    fitted = total * np.concatenate([share, 1 - share], axis=1)
    parameters = [len(total), len(total) + 1]
    return _Models(
        fitted / fitted.sum(axis=2, keepdims=True), parameters, config.STEADINESS_OF_A_LOGISTIC_MODEL
    )
