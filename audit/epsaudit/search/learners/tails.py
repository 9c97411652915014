"""Scan features for thresholds, and forecast what a threshold would let the referee certify."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Floats, Ints, in_order
from epsaudit.claims import Claim
from epsaudit.search import config

# Keeps forecasts finite. No budget certifies anything near it.
_LARGEST_BOUND = 1e6
# Far below `config.NOTHING`, so that evidence only orders events whose bounds are equal.
_TIE_BREAK = 1e-7
# The hits added to each count before the arcsine, close to the 3/8 that best steadies its variance
# (Anscombe).
_ADDED_HITS = 0.4
# A low count's limit is far above the count, so its slope is taken this share of the way there.
_WAY_TO_THE_LIMIT = 0.7
# Angles stay this far inside 0 and π/2, where the tangent vanishes or has a pole.
_LEAST_ANGLE, _GREATEST_ANGLE = 1e-9, 1.5
# With fewer runs than this, the middle of a feature is cut at its quartiles only.
_RUNS_FOR_A_FINE_MIDDLE = 16
# Otherwise it gets this many cuts over the log of the tails' growth, so that they are about as fine.
_MIDDLE_CUTS = 1.5

# A number of runs: one for all events, or one for each.
Runs = Floats | float


class Tails(NamedTuple):
    """Each side's hits, indexed by feature, by `feature > edge` or `feature < edge`, and by edge."""

    edges: Floats
    a: Floats
    b: Floats


@lru_cache(maxsize=64)
def _levels(runs: int, growth: float) -> Floats:
    """Quantile levels, ever finer towards both ends."""
    ranks = np.unique(np.floor(growth ** np.arange(1 + math.log(max(runs / 4, 1), growth)))) - 1
    ends = ranks / max(runs - 1, 1)
    cuts = 3 if runs < _RUNS_FOR_A_FINE_MIDDLE else round(_MIDDLE_CUTS / math.log(growth)) | 1
    middle = np.linspace(1 / 4, 3 / 4, cuts)
    return np.concatenate([ends, middle, 1 - ends[::-1]])


def scan(a: Floats, b: Floats, growth: float = 2.0) -> Tails:
    """Tail counts for each row, at both sides' own quantiles. Each tail is `growth` times the last."""
    sides = [in_order(a), in_order(b)]
    quantiles, present = zip(*(_quantiles(side, growth) for side in sides), strict=True)
    edges = np.sort(np.concatenate(quantiles, axis=1), axis=1)
    # What is at most an edge is below the next float, so one search counts both tails.
    limits = np.concatenate([np.where(edges == np.inf, np.nan, np.nextafter(edges, np.inf)), edges], axis=1)
    hits = np.array([list(map(np.ndarray.searchsorted, side, limits)) for side in sides], float)
    hits = hits.reshape(2, len(a), 2, edges.shape[1])
    for count, tails in zip(present, hits, strict=True):
        tails[:, 0] = count - tails[:, 0]
    hits *= ~np.isnan(edges)[:, None]
    return Tails(edges, hits[0], hits[1])


def _quantiles(ordered: Floats, growth: float) -> tuple[Floats, Ints | int]:
    """The quantiles of each sorted row, and how many of its values are not NaN."""
    runs = ordered.shape[1]
    levels = _levels(runs, growth)
    if not np.isnan(ordered[:, -1]).any():
        return ordered[:, np.rint(levels * (runs - 1)).astype(int)], runs
    present = (~np.isnan(ordered)).sum(axis=1, keepdims=True)
    ranks = np.rint(levels * np.maximum(present - 1, 0)).astype(int)
    return ordered[np.arange(len(ordered))[:, None], ranks], present


def evidence(x: Floats, y: Floats, n: Runs, m: Runs) -> Floats:
    """The z-score of x hits in n runs over y hits in m runs."""
    pooled = (x + y + 0.5) / (n + m + 1)
    z: Floats = (x / n - y / m) / np.sqrt(pooled * (1 - pooled) * (1 / n + 1 / m))
    return z


def _angle(hits: Floats, runs: Runs) -> Floats:
    angle: Floats = np.arcsin(np.sqrt((hits + _ADDED_HITS) / (runs + 2 * _ADDED_HITS)))
    return angle


def _angles(x: Floats, y: Floats, n: Runs, m: Runs) -> tuple[Floats, Floats]:
    """On the arcsine scale a frequency's standard error is the same everywhere, even at no hits."""
    return _angle(x, n), _angle(y, m)


def _squeezed(p: Floats, q: Floats, z: Floats | float, n: Runs, m: Runs) -> tuple[Floats, Floats]:
    """Two angles moved towards each other, by `z` standard errors of their ratio in all."""
    error_p, error_q = 0.5 / np.sqrt(np.maximum(n, 1)), 0.5 / np.sqrt(np.maximum(m, 1))
    pull_p = error_p / np.tan(p)
    pull_q = error_q / np.tan(np.minimum(q + _WAY_TO_THE_LIMIT * np.maximum(z, 0) * error_q, _GREATEST_ANGLE))
    share = z / np.sqrt(pull_p * pull_p + pull_q * pull_q)
    return _inside(p - share * pull_p * error_p), _inside(q + share * pull_q * error_q)


def _inside(angles: Floats) -> Floats:
    return np.minimum(np.maximum(angles, _LEAST_ANGLE), np.pi / 2)


def cautious_rates(x: float, y: float, n: float, m: float, caution: Floats | float) -> Floats:
    """The frequencies x/n and y/m, moved towards each other by `caution` standard errors."""
    return np.sin(_squeezed(*_angles(np.array(x), np.array(y), n, m), caution, n, m)) ** 2


@dataclass(frozen=True)
class BoundPredictor:
    """Forecasts the bound that `runs` more runs a side would give, at `z` standard errors.

    The counts at hand are discounted by `caution` standard errors, and by more if they won among many. Among
    thousands of events some always look splendid by luck. So an estimate is drawn towards the `typical` one,
    that of the best-proven pair, and whatever goes beyond `plausible` counts only after a sceptical discount.
    `hopeful` says that the claim is known to be broken, so that an event may well be impossible on one side.
    """

    claim: Claim
    steps: int
    runs: float
    z: float
    caution: float
    plausible: float = math.inf
    hopeful: bool = False
    typical: float = math.inf

    def bounds(self, x: Floats, y: Floats, n: Runs, m: Runs, rivals: float) -> Floats:
        """The plain estimate, the cautious forecast and the sceptical one, along a new first axis."""
        p, q = _angles(x, y, n, m)
        # The weaker the evidence for any difference at all, the more of it is luck (James and Stein).
        z_score = 2 * (p - q) / np.sqrt(1 / n + 1 / m)
        luck = (config.LUCKY_SQUARED_Z_SCORE + math.log(rivals)) / np.maximum(z_score, 1)
        sceptical = np.full_like(luck, math.sqrt(config.SCEPTICISM**2 + math.log(rivals)))
        seen = _squeezed(p, q, np.array([np.minimum(self.caution + luck, sceptical), sceptical]), n, m)
        low, high = _squeezed(*seen, self.z, self.runs, self.runs)
        rates = np.sin([[p, *low], [q, *high]]) ** 2
        return np.minimum(self.claim.least_parameter(rates[0], rates[1], self.steps), _LARGEST_BOUND)

    def predicted_bound(self, x: Floats, y: Floats, n: Runs, m: Runs, rivals: float = 1) -> Floats:
        """The forecast bound for x hits in n against y in m. Evidence breaks ties, also those at zero."""
        estimate, cautious, sceptical = self.bounds(x, y, n, m, rivals)
        if self.hopeful and np.any(never := (y == 0) & (x >= config.HITS_TO_HOPE)):
            # If the event is impossible on one side, its bound keeps growing with the runs.
            more = np.sqrt(np.maximum(self.runs / m, 1))
            sceptical = np.where(never, self.bounds(more * x, y, more * n, more * m, rivals)[2], sceptical)
        believed = np.minimum(self._drawn_to_typical(estimate, x, y, n, m), self.plausible)
        bound: Floats = np.maximum(believed - (estimate - cautious), sceptical)
        return bound + _TIE_BREAK * (evidence(x, y, n, m) - math.sqrt(math.log(rivals)))

    def _drawn_to_typical(self, estimate: Floats, x: Floats, y: Floats, n: Runs, m: Runs) -> Floats:
        """The posterior mean of an estimate above the typical one, under a normal prior around that."""
        if self.typical == math.inf:
            return estimate
        log_ratio = np.log((x + 0.5) / (y + 0.5) * m / n)
        variance = (1 - x / n) / (x + 0.5) + (1 - y / m) / (y + 0.5)
        error = estimate**2 * variance / np.maximum(log_ratio**2, variance + _TIE_BREAK)
        prior = (config.SPREAD_OF_GOOD_BOUNDS * self.typical) ** 2
        posterior: Floats = self.typical + (estimate - self.typical) * prior / (prior + error)
        return np.minimum(estimate, posterior)


class Choice(NamedTuple):
    """The best of some counted events: where it stands, and whether it is likelier on the second side."""

    place: tuple[int, ...]
    swapped: bool
    bound: float


def choose(a: Floats, b: Floats, n: int, m: int, predictor: BoundPredictor, rivals: float = 1) -> Choice:
    """The most promising event, in either direction, among hit counts `a` of n and `b` of m."""
    z = evidence(a, b, n, m).ravel()
    strength = np.abs(z)
    top = np.flatnonzero(strength >= min(config.SIGNIFICANT_SHIFT, strength.max()))
    if not len(top):
        return Choice((0,) * a.ndim, False, -math.inf)
    # In a tie, an event that is likelier on the first side wins.
    top = top[(z[top] < 0).argsort(kind="stable")]
    swapped, x, y = z[top] < 0, a.ravel()[top], b.ravel()[top]
    x, y = np.where(swapped, y, x), np.where(swapped, x, y)
    runs: tuple[Runs, Runs] = (n, m) if n == m else (np.where(swapped, m, n), np.where(swapped, n, m))
    bounds = predictor.predicted_bound(x, y, *runs, rivals)
    winner = int(bounds.argmax())
    place = tuple(map(int, np.unravel_index(top[winner], a.shape)))
    return Choice(place, bool(swapped[winner]), float(bounds[winner]))
