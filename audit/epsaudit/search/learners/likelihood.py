"""The learner for noise that is added to each coordinate: the log likelihood ratio of the two sides.

By the lemma of Neyman and Pearson no score does better, if the noise is independent and of the fitted kind.
"""

from collections.abc import Iterator

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.outputs.event import Term
from epsaudit.outputs.features import Feature
from epsaudit.search import config
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.sample import ALL, TRAINED, UNTRAINED, Sample
from epsaudit.search.learners.shifts import Shifts, shifts

# The mean absolute deviation over the standard deviation is 0.71 for Laplace noise, and 0.80 for normal
# noise.
_LAPLACE_OR_NORMAL = (np.sqrt(1 / 2) + np.sqrt(2 / np.pi)) / 2


def likelihood_ratio(sample: Sample) -> Iterator[FittedEvent]:
    """The coordinate that moves most, and the sum of all coordinates' log likelihood ratios."""
    is_finite = np.isfinite(sample.a).all(axis=1) & np.isfinite(sample.b).all(axis=1)
    rows = [row for row in sample.coordinates if is_finite[row]]
    if sample.bits or not rows or sample.runs < 2:
        return
    a, b, judged = sample.a[rows], sample.b[rows], ALL
    moves = shifts(a, b, sample.paired)
    strength = np.nan_to_num(moves.shift**2 / moves.noise)
    # Shifts that are known only roughly have to be judged on other runs, or paid for as rivals.
    is_rough = np.nansum(moves.error / moves.noise) > config.NEGLIGIBLE_ERROR * strength.sum()
    best, paired = rows[int(strength.argmax())], sample.paired
    runs, paired = (UNTRAINED, paired // 2) if is_rough and sample.is_fitted[best] else (ALL, paired)
    terms = [Term(sample.features[best], "itself")]
    if fitted := sample.modelled_event(
        terms, sample.values(best, runs), len(rows) if is_rough else 1, paired
    ):
        yield fitted
    if len(rows) == 1 or (is_rough and sample.runs < config.RUNS_FOR_A_FITTED_SCORE):
        return
    if is_rough:
        a, b, judged = a[:, TRAINED], b[:, TRAINED], UNTRAINED
        moves = shifts(a, b, (sample.paired + 1) // 2)
    shift = _posterior_shifts(moves)
    strength = np.nan_to_num(shift**2 / moves.noise)
    used = np.flatnonzero((strength > config.NEGLIGIBLE_STRENGTH * strength.max()) & (moves.noise > 0))
    if len(used) > 1:
        places = tuple(sample.features[rows[at]].places[0] for at in used)
        feature = Feature("clipped_sum", places, _clipped_sum(a[used], b[used], shift[used]))
        terms, scores = [Term(feature, "itself")], sample.values_of(feature, judged)
        yield sample.modelled_event(terms, scores) or sample.counted_event(terms, scores)


def _posterior_shifts(moves: Shifts) -> Floats:
    """Each shift drawn towards those that other coordinates share, such as zero.

    The prior is fitted by nonparametric maximum likelihood (Kiefer and Wolfowitz, 1956).
    """
    unit = np.sqrt(moves.noise)
    seen, error = np.nan_to_num(moves.shift / unit), np.nan_to_num(moves.error / moves.noise)
    atoms = np.append(seen, 0)
    likelihood = np.exp(-((seen[:, None] - atoms) ** 2) / (2 * error[:, None] + config.ROUNDING**2))
    prior = np.ones(len(atoms))
    for _ in range(config.PRIOR_FITTING_STEPS):
        posterior = likelihood * prior
        posterior /= posterior.sum(axis=1, keepdims=True)
        prior = posterior.mean(axis=0)
    return np.asarray(posterior @ atoms * unit)


def _clipped_sum(a: Floats, b: Floats, shift: Floats) -> tuple[float, ...]:
    """The weights, lows and highs for which Σ weight·clip(x, low, high) is the log likelihood ratio."""
    centred = np.concatenate([a - shift[:, None] / 2, b + shift[:, None] / 2], axis=1)
    middle = np.median(centred, axis=1)
    sizes, deviation = np.abs(centred - middle[:, None]).mean(axis=1), centred.std(axis=1)
    if np.mean(sizes / deviation) < _LAPLACE_OR_NORMAL:
        # Under Laplace noise the ratio changes only between the two centres.
        weights, reach = 2 * np.sign(shift) / sizes, np.abs(shift) / 2
    else:
        weights, reach = shift / deviation**2, np.abs(shift) / 2 + config.NORMAL_REACH * deviation
    return tuple(float(f"{x:.{config.WEIGHT_DIGITS}g}") for x in weights) + tuple(
        np.concatenate([middle - reach, middle + reach]).tolist()
    )
