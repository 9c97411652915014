"""The betting test, valid at any stopping time (Waudby-Smith and Ramdas, arXiv:2010.09686).

A fair coin sends each call to D or D′. If Σ gain·P − Σ cost·Q ≤ slack, then a call that multiplies
wealth by 1 + λ(gain − c) on D and by 1 − λ(cost + slack − c) on D′ cannot raise it on average. So
wealth reaches 1/α with probability at most α (Ville), whatever λ and c the past suggested.
"""

import math
from dataclasses import dataclass

import numpy as np

from epsaudit.arrays import Floats, Ints
from epsaudit.claims import Claim, Constraint

# Forecasts err, so the stake is spread over bolder and meeker bets than Kelly's: (multiple, share).
_BOLDNESS = np.array([1.4, 1.0, 0.6, 0.25])
_SHARES = np.array([0.2, 0.4, 0.25, 0.15])
# Each value is 3.3% above the last, which is about what the bound of a long betting test is good to.
_GRID = np.geomspace(1e-4, 1e3, 500)
# The first guess at Kelly's stake stays this far from the stake that could lose everything, and so many
# steps of Newton's method then bring it close enough.
_FIRST_GUESS_LIMIT, _NEWTON_STEPS = 0.8, 3


def payoffs(constraint: Constraint, centre: Floats) -> Floats:
    """What a unit stake returns in each cell of D, then in each cell of D′."""
    gain, cost, slack = constraint
    return np.concatenate([gain - centre[:, None], (centre - slack)[:, None] - cost], axis=1)


def log_growth(payoff: Floats, stakes: Floats, counts: Ints) -> Floats:
    """The change in log wealth for each row of `payoff` and each of its stakes."""
    seen = np.flatnonzero(counts.ravel())
    growth: Floats = np.log1p(stakes[:, :, None] * payoff[:, None, seen]) @ counts.ravel()[seen]
    return growth


def _stakes(payoff: Floats, forecast: Floats) -> Floats:
    """Stakes around Kelly's, all too small to lose everything. Each row must have an edge."""
    ruin = 1 / np.maximum(-payoff.min(axis=1), 1e-9 * payoff.max(axis=1))
    stake = np.minimum(payoff @ forecast / (payoff**2 @ forecast), _FIRST_GUESS_LIMIT * ruin)
    for _ in range(_NEWTON_STEPS):
        marginal = payoff / (1 + stake[:, None] * payoff)
        stake = np.clip(stake + marginal @ forecast / (marginal**2 @ forecast), stake / 2, (stake + ruin) / 2)
    stakes: Floats = np.minimum(stake[:, None] * _BOLDNESS, ((stake + ruin) / 2)[:, None])
    return stakes


@dataclass(frozen=True)
class MartingaleState:
    """A bettor between trials, as plain data: for each θ of the grid, the wealth now and at its highest."""

    grid: tuple[float, ...]
    log_wealth: tuple[float, ...]
    log_peak: tuple[float, ...]


class Bettor:
    """One wealth for each θ on a grid. Part of it is staked on the present trial, and the rest is kept.

    All wealth is held as its logarithm. A θ is rejected once its wealth has reached 1/alpha.
    """

    def __init__(self, claim: Claim, alpha: float, state: MartingaleState | None = None) -> None:
        self.claim, self.goal = claim, -math.log(alpha)
        # A verdict needs a bound above the claim, so the grid holds a value just above it.
        just_above = claim.parameter * (1 + 1e-9) + 1e-12
        fresh = np.unique([0.0, just_above, *_GRID])
        self.grid = np.array(state.grid) if state else fresh
        self.kept = np.array(state.log_wealth) if state else np.zeros(len(fresh))
        self.peak = np.array(state.log_peak) if state else np.zeros(len(fresh))
        # For each θ, the stake on each degree of boldness.
        self.staked = np.full((len(self.grid), len(_SHARES)), -np.inf)
        self.claimed = int(self.grid.searchsorted(claim.parameter, "right"))
        self._staked_at_start, self._peak_at_start = self.staked.copy(), self.peak

    def _log_wealth(self) -> Floats:
        return np.logaddexp(self.kept, np.logaddexp.reduce(self.staked, axis=1))

    def state(self) -> MartingaleState:
        """All wealth, the stake included."""
        arrays = self.grid, self._log_wealth(), self.peak
        return MartingaleState(*(tuple(array.tolist()) for array in arrays))

    def stake(self, share: float) -> None:
        """Collect the last trial's stake, and put a share of all wealth on the next."""
        wealth = self._log_wealth()
        self.kept, self.staked = wealth + math.log1p(-share), wealth[:, None] + np.log(share * _SHARES)
        self._staked_at_start, self._peak_at_start = self.staked.copy(), self.peak

    def forfeit(self) -> None:
        """Lose the present stake. What has been rejected stays so."""
        self.staked = np.full_like(self.staked, -np.inf)

    def give_back_winnings(self) -> None:
        """Keep the present trial's losses, and undo its gains and whatever they rejected."""
        self.staked, self.peak = np.minimum(self.staked, self._staked_at_start), self._peak_at_start

    def bet(self, steps: int, forecast: Floats, counts: Ints) -> None:
        """Settle bets on `counts` by side and cell. `forecast` has their shape, and was made without them."""
        rows = np.flatnonzero(self.peak < self.goal)
        p, q = forecast
        gain, cost, slack = self.claim.constraint(self.grid[rows], steps, p, q)
        has_edge = gain @ p - cost @ q - slack > 1e-9 * np.abs(gain).max(axis=1, initial=0)
        rows, constraint = rows[has_edge], Constraint(gain[has_edge], cost[has_edge], slack[has_edge])
        if len(rows):
            payoff = payoffs(constraint, (constraint.gain @ p + constraint.cost @ q + constraint.slack) / 2)
            payoff /= np.abs(payoff).max(axis=1, keepdims=True)
            self.staked[rows] += log_growth(payoff, _stakes(payoff, forecast.ravel() / 2), counts)
            self.peak = np.maximum(self.peak, self._log_wealth())

    def multiply(self, log_factors: Floats) -> None:
        """Settle a bet of another kind, with a factor for each θ of the grid whose mean is at most 1 under θ.

        A second axis, as long as that of `staked`, gives each part of the stake a factor of its own.
        """
        self.staked += log_factors.reshape(len(self.grid), -1)
        self.peak = np.maximum(self.peak, self._log_wealth())

    @property
    def bound(self) -> float:
        """The top of the unbroken run of rejected θ: wealth need not fall as θ rises."""
        rejected = int(np.logical_and.accumulate(self.peak >= self.goal).sum())
        return float(self.grid[rejected - 1]) if rejected else 0.0

    @property
    def p_value(self) -> float:
        """For the claim itself."""
        return math.exp(-self.peak[: self.claimed + 1].min())

    @property
    def has_just_refuted(self) -> bool:
        """Whether the claim stands refuted, and did not when the present trial began."""
        now, before = (peak[: self.claimed + 1].min() for peak in (self.peak, self._peak_at_start))
        return bool(before < self.goal <= now)

    @property
    def log_wealth(self) -> float:
        """All the wealth against the claim itself. It starts at 0, and refutes the claim at `goal`."""
        return float(np.logaddexp.reduce([self.kept[self.claimed], *self.staked[self.claimed]]))

    @property
    def winnings(self) -> float:
        """How the present stake against the claim itself has grown, as a logarithm."""
        now, before = (np.logaddexp.reduce(s[self.claimed]) for s in (self.staked, self._staked_at_start))
        return float(now - before) if before > -np.inf else 0.0
