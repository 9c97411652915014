"""Estimate how far each coordinate moves between two datasets, making use of runs that shared their seeds."""

from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Floats, finite, row_means
from epsaudit.search import config


class Shifts(NamedTuple):
    """For each row: the first side's mean less the second's, and the variances of that and of a single run.

    `evidence` is about a squared z-score for the shift, with allowance for a small sample.
    """

    shift: Floats
    error: Floats
    noise: Floats
    evidence: Floats


def shifts(a: Floats, b: Floats, paired: int, typical: Floats | None = None) -> Shifts:
    """Compare two matrices with a row for each coordinate and a column for each run.

    The first `paired` columns of each had the same seeds. `typical` are runs on some other dataset, whose
    noise is used wherever `a` and `b` do not contradict it.
    """
    n, m = a.shape[1], b.shape[1]
    paired = min(paired, n, m)
    # A few whole numbers can agree by chance, so their noise is never taken for zero.
    floor = config.WHOLE_NUMBER_NOISE * ((a == np.rint(a)).all(axis=1) & (b == np.rint(b)).all(axis=1))
    within, freedom = _squares(a) + _squares(b), n + m - 2
    noise = (within + floor) / max(freedom, 1)
    if typical is not None and (others := typical.shape[1] - 1) > 0:
        usual = (_squares(typical) + floor) / others
        doubt = config.OTHER_NOISE_EVIDENCE * np.sqrt(1 / others + 1 / freedom) if freedom else np.inf
        noise = np.where(np.abs(np.log(noise / usual)) > doubt, noise, usual)
        freedom += others
    shift, error = row_means(a) - row_means(b), noise * (1 / n + 1 / m)
    degrees = np.full(len(a), max(freedom, 1))
    if paired == n == m == 1:
        error = error if _is_scrambled(shift / np.sqrt(noise)) else np.zeros(len(a))
    elif paired > 1:
        differences = a[:, :paired] - b[:, :paired]
        scatter = _squares(differences)
        # Rows that vary, but whose difference does not, show that the seeds took effect.
        is_exact = (within > 0) & (scatter <= config.ROUNDING**2 * within)
        if 2 * is_exact.sum() > np.count_nonzero(within):
            floor = np.where(is_exact, 0, floor)
        paired_error = (scatter + floor) / (paired * (paired - 1))
        # Among many rows, some have a few differences that agree by chance.
        is_reliable = paired >= config.LEVELS[2] or bool(is_exact[within > 0].all())
        is_borne_out = (row_means(differences) - shift) ** 2 <= config.SCEPTICISM**2 * error
        is_better = ((paired_error < error) & is_borne_out & is_reliable) | (paired == n == m)
        shift = np.where(is_better, row_means(differences), shift)
        error = np.where(is_better, paired_error, error)
        degrees = np.where(is_better & (within > 0), paired - 1, degrees)
    evidence = finite(degrees * np.log1p(shift**2 / error / degrees))
    return Shifts(shift, error, noise, evidence)


def _is_scrambled(differences: Floats) -> bool:
    """Whether one run's many coordinates differ every which way, as if the draws had been shuffled."""
    if len(differences) < config.COORDINATES_TO_SEE_SCRAMBLING:
        return False
    ranks = np.arange(len(differences))
    low, high = np.interp([ranks[-1] / 4, 3 * ranks[-1] / 4], ranks, np.sort(finite(differences)))
    return bool(high - low > 1)


def _squares(rows: Floats) -> Floats:
    """Each row's sum of squared deviations from its mean; exactly 0 for a constant row."""
    if rows.shape[1] == 1:
        return np.zeros(len(rows))
    rows = rows - rows[:, :1]
    rows -= row_means(rows)[:, None]
    rows *= rows
    squares: Floats = np.add.reduce(rows, axis=1)
    return squares
