"""Claims that limit Rényi divergence: at one order, or at all of them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from epsaudit.arrays import Floats
from epsaudit.claims.base import Claim, Constraint, steps_to_reach
from epsaudit.claims.divergence import LARGEST_ORDER, bet_on_cells, event_divergence, inside, largest_p
from epsaudit.claims.figures import equation, figure
from epsaudit.errors import InputError, checked_number

# Nearer to 1, dividing by τ − 1 loses too many digits.
_LEAST_ORDER = 1.001
# Beyond this ρ, every event that can happen on one side may be certain on the other.
_LARGEST_RHO = 1000.0
# Keeps a gap between two log odds above 0, to divide by.
_LEAST_GAP = 1e-9
# A bet against zCDP is chosen among this many orders, spaced geometrically from this one.
_ORDERS_TRIED, _FIRST_ORDER_TRIED = 12, 1.01
# The μ = √(2ρ) to put between a pair. Any further, and a Gaussian's divergence comes from outputs too rare
# to see.
_TELLING_MU = 1.25


@dataclass(frozen=True)
class RenyiDP(Claim):
    """Rényi DP: the divergence of this order is at most ε. The audit certifies a lower bound on that ε.

    See Mironov, "Rényi Differential Privacy" (2017).

    Example:
        >>> print(RenyiDP(order=2, epsilon=1.0))
        Rényi ε = 1 at order 2
    """

    order: float
    epsilon: float
    symbol = "Rényi ε"
    needs_cells = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "order", checked_number("order", self.order))
        object.__setattr__(self, "epsilon", checked_number("epsilon", self.epsilon, 0))
        if not _LEAST_ORDER <= self.order <= LARGEST_ORDER:
            raise InputError(
                f"order must be between {_LEAST_ORDER} and {LARGEST_ORDER:,.0f}, not {self.order:g}"
                " (the order comes first: RenyiDP(order, epsilon))"
            )

    def __str__(self) -> str:
        return f"Rényi {equation('ε', self.epsilon)} at order {figure(self.order)}"

    @property
    def parameter(self) -> float:
        return self.epsilon

    # One order says nothing about that same order two steps away, so longer paths allow anything.

    def largest_probability(self, parameter: float, q: Floats, steps: int) -> Floats:
        if steps > 1:
            return np.ones_like(q, dtype=float)
        if parameter == 0:
            return np.array(q, dtype=float)

        def first_gap(q: Floats) -> Floats:
            # For a small gap the divergence is quadratic in it; for a large one, the event's own term is all.
            if_small = np.sqrt(2 * parameter / self.order * q * (1 - q))
            if_large = np.exp(np.minimum(parameter + np.log(q), 0) * (1 - 1 / self.order)) - q
            return np.minimum(if_small, if_large) if self.order * parameter < 1 else if_large

        return largest_p(q, first_gap, lambda p, q: (self.order, parameter))

    def constraint(self, parameters: Floats, steps: int, p: Floats, q: Floats) -> Constraint:
        allowed = parameters if steps == 1 else np.full(len(parameters), np.inf)
        return bet_on_cells(p, q, np.array([self.order]), allowed[:, None])

    def least_parameter(self, p: Floats, q: Floats, steps: int) -> Floats:
        return event_divergence(inside(p), inside(q), self.order) * (steps == 1)

    def telling_steps(self) -> int:
        return 1


def _telling_order(p: Floats, q: Floats) -> Floats:
    """About the order at which an event's divergence is the largest multiple of the order.

    Only power depends on this approximation. Tilting q by that order (weighting each outcome by the
    likelihood ratio to that power) takes its log odds x to the opposite side of 0: to minus the mean of x
    and p's log odds y if they are small, and to their geometric mean if they are large.
    """
    x, y = logit(q), logit(p)
    half_gap, depth = np.maximum(y - x, _LEAST_GAP) / 2, np.maximum(-(x + y) / 2, 0)
    tilted = depth * np.sqrt(np.maximum(1 - half_gap**2 / (depth + 2) ** 2, 0))
    order: Floats = np.minimum(np.maximum((tilted - x) / (2 * half_gap), _LEAST_ORDER), LARGEST_ORDER)
    return order


@dataclass(frozen=True)
class ZCDP(Claim):
    """ρ-zCDP: the Rényi divergence of every order τ > 1 is at most τρ, and τk²ρ for k steps.

    See Bun and Steinke, "Concentrated Differential Privacy: Simplifications, Extensions, and Lower Bounds"
    (2016).

    Example:
        >>> print(ZCDP(rho=0.5))
        ρ = 0.5 (zCDP)
    """

    rho: float
    symbol = "ρ"
    needs_cells = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "rho", checked_number("rho", self.rho, 0))

    def __str__(self) -> str:
        return f"{equation('ρ', self.rho)} (zCDP)"

    @property
    def parameter(self) -> float:
        return self.rho

    def largest_probability(self, parameter: float, q: Floats, steps: int) -> Floats:
        if parameter == 0:
            return np.array(q, dtype=float)
        rho = min(steps**2 * parameter, _LARGEST_RHO)

        def first_gap(q: Floats) -> Floats:
            # At the most telling order the log odds may rise by about 2·√(ρ·|log odds|), for rare events.
            odds = logit(q)
            growth = np.expm1(np.sqrt(4 * rho * np.hypot(2, odds)))
            gap: Floats = q * (1 - q) * growth / (1 + q * growth)
            return gap

        def limit(p: Floats, q: Floats) -> tuple[Floats, Floats]:
            order = _telling_order(p, q)
            return order, order * rho

        return largest_p(q, first_gap, limit)

    def constraint(self, parameters: Floats, steps: int, p: Floats, q: Floats) -> Constraint:
        # Past this order the most lopsided cell is all of the divergence, which then stops growing.
        rarest, lopsided = -np.log(np.minimum(p, q).min()), np.abs(np.log(p) - np.log(q)).max()
        orders = np.geomspace(
            _FIRST_ORDER_TRIED, min(2 + 2 * rarest / (lopsided + _LEAST_GAP), LARGEST_ORDER), _ORDERS_TRIED
        )
        return bet_on_cells(p, q, orders, np.outer(steps**2 * parameters, orders))

    def least_parameter(self, p: Floats, q: Floats, steps: int) -> Floats:
        p, q = inside(p), inside(q)
        order = _telling_order(p, q)
        return event_divergence(p, q, order) / (order * steps**2)

    def telling_steps(self) -> int:
        return steps_to_reach(_TELLING_MU, math.sqrt(2 * self.rho))
