"""Fit one score to all canaries together, from calls in which they move the data by only a few steps."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Bools, Floats
from epsaudit.outputs.canaries import CanaryReader, CanaryScorer, ScorePart, Signal
from epsaudit.search.canaries import config

# Signals with less than this share of the best one's strength are left out, for a plainer witness. Nor is a
# signal clipped to less than this share of its spread.
_LEAST_SHARE = 0.01
_DECIMALS = 6


class Fit(NamedTuple):
    """A scorer, and the heads and tails that fell in each of its cells."""

    scorer: CanaryScorer
    counts: Floats


def forecast_of(counts: Floats, doubt: float = 0.0) -> Floats:
    """Each cell's chance for heads, then for tails, with guesses `doubt` standard errors less sure.

    A higher score is taken never to make heads less likely, so cells that say otherwise are pooled.
    """
    # Slow to import, and most audits have no canaries.
    from scipy.optimize import isotonic_regression

    sizes = counts.sum(axis=0) + 1e-9
    pooled = isotonic_regression(counts[0] / sizes, weights=sizes)
    support = np.repeat(pooled.weights, np.diff(pooled.blocks))
    heads = (pooled.x * support + 0.5) / (support + 1)
    error = doubt * np.sqrt(heads * (1 - heads) / (support + 1))
    heads = 0.5 + np.sign(heads - 0.5) * (np.abs(heads - 0.5) - error).clip(0, 0.5 - 1e-6)
    forecast = np.array([heads, 1 - heads]) * sizes
    return np.asarray(forecast / forecast.sum(axis=1, keepdims=True))


def fits(reader: CanaryReader, signals: Sequence[Signal], values: Floats, coins: Bools) -> list[Fit]:
    """Two scorers: a weighted sum of the signals, for Gaussian noise, and of clipped ones, for Laplace.

    `values` is by signal, call and canary, and `coins` by call and canary.
    """
    baselines, held_out = _baselines(values, coins)
    values = values - held_out
    medians = np.sort([np.median(values[:, side], axis=1) for side in (coins, ~coins)], axis=0)
    unlimited = np.array([[-np.inf], [np.inf]]).repeat(len(signals), axis=1)
    is_apart = medians[1] - medians[0] > _LEAST_SHARE * values.std(axis=(1, 2))
    found = []
    for low, high in (unlimited, np.where(is_apart, medians, unlimited)):
        clipped = values.reshape(len(signals), -1).T.clip(low, high)
        weights = _weights(clipped, coins.ravel())
        parts = tuple(
            ScorePart(
                signal, tuple(baselines[at].tolist()), float(low[at]), float(high[at]), float(weights[at])
            )
            for at, signal in enumerate(signals)
            if weights[at]
        )
        scores = (clipped @ weights).round(_DECIMALS)
        cuts = _cuts(scores)
        cells = np.searchsorted(cuts, scores)
        counts = [np.bincount(cells[side.ravel()], minlength=len(cuts) + 1) for side in (coins, ~coins)]
        found.append(Fit(CanaryScorer(reader, parts, cuts), np.array(counts, dtype=float)))
    return found


def _baselines(values: Floats, coins: Bools) -> tuple[Floats, Floats]:
    """Each canary's own level in each signal: from all calls, and for each call from the others alone.

    Levels are shrunk to their common mean by as much as their spread is chance (James and Stein). If they do
    not differ beyond chance, they are left equal, which keeps the ties of whole-numbered outputs.
    """
    calls, count = coins.shape
    effects = values[:, coins].mean(axis=1) - values[:, ~coins].mean(axis=1)
    rest = values - effects[:, None, None] * coins
    common = rest.mean(axis=(1, 2), keepdims=True)
    own = rest.mean(axis=1, keepdims=True) - common
    chance = rest.var(axis=1, ddof=1, keepdims=True).mean(axis=2, keepdims=True) / calls
    spread = own.var(axis=2, ddof=1, keepdims=True) + 1e-300
    # Three standard errors of a variance.
    differs = spread > chance * (1 + 3 * np.sqrt(2 / count))
    trust = np.where(differs, 1 - chance / np.maximum(spread, chance), 0)
    without = (calls * own - (rest - common)) / (calls - 1)
    return (common + trust * own)[:, 0], common + trust * without


def _weights(values: Floats, heads: Bools) -> Floats:
    """Least squares of the coins on the signals, held back where a signal is weak or there are few coins."""
    scales = values.std(axis=0)
    standard = (values - values.mean(axis=0)) / (scales + 1e-300)
    moments = standard.T @ (2.0 * heads - 1)
    # A signal that chance could account for gets no weight, unless it is the best there is.
    strength = moments**2 / len(heads)
    used = (strength >= min(max(4, _LEAST_SHARE * strength.max()), strength.max())) & (scales > 0)
    gram = standard[:, used].T @ standard[:, used]
    weights = np.zeros(len(scales))
    weights[used] = np.linalg.solve(gram + 4 * used.sum() * np.eye(len(gram)), moments[used]) / scales[used]
    return weights


def _cuts(scores: Floats) -> tuple[float, ...]:
    """Cuts midway between scores that were seen, near `TAIL_SHARES` from either end."""
    levels, repeats = np.unique(scores, return_counts=True)
    below = np.cumsum(repeats)[:-1]
    wanted = len(scores) * np.array([*config.TAIL_SHARES, *(1 - share for share in config.TAIL_SHARES)])
    cuts, last = [], 0
    for gap in np.unique(np.abs(below[:, None] - wanted).argmin(axis=0)) if len(below) else ():
        if min(below[gap] - last, len(scores) - below[gap]) >= config.FEWEST_IN_A_CELL:
            cuts.append(float(levels[gap] + levels[gap + 1]) / 2)
            last = int(below[gap])
    return tuple(cuts)
