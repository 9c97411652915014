"""Gaussian differential privacy: Φ⁻¹(p) − Φ⁻¹(q) ≤ μ, and kμ for k steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.special import ndtr, ndtri

from epsaudit.arrays import Floats
from epsaudit.claims.base import ROUNDING, TELLING_LOSS, TINY, Claim, Constraint, rounded_up, steps_to_reach
from epsaudit.claims.figures import equation
from epsaudit.claims.lines import bet_on_tangents
from epsaudit.errors import checked_number


def _probit(probability: Floats) -> Floats:
    return np.asarray(ndtri(np.clip(probability, TINY, np.nextafter(1, 0))))


@dataclass(frozen=True)
class GaussianDP(Claim):
    """μ-GDP: neighbours are no easier to tell apart than N(0, 1) from N(μ, 1).

    Gaussian noise of deviation σ on a value that one person moves by Δ gives μ = Δ/σ (Dong, Roth and Su,
    "Gaussian Differential Privacy", 2022).

    Example:
        >>> print(GaussianDP(mu=0.5))
        μ = 0.5 (Gaussian DP)
    """

    mu: float
    symbol = "μ"

    def __post_init__(self) -> None:
        object.__setattr__(self, "mu", checked_number("mu", self.mu, 0))

    def __str__(self) -> str:
        return f"{equation('μ', self.mu)} (Gaussian DP)"

    @property
    def parameter(self) -> float:
        return self.mu

    def largest_probability(self, parameter: float, q: Floats, steps: int) -> Floats:
        return rounded_up(np.maximum(ndtr(ndtri(q) + steps * parameter), q))

    def least_q(self, parameter: float) -> Callable[[float], float]:
        """The inverse of one step's `largest_probability`, on plain floats, which a one-run audit needs."""
        probit = NormalDist().inv_cdf
        return lambda p: math.erfc((parameter - probit(p)) / math.sqrt(2)) / 2 if 0 < p < 1 else p

    def delta_at(self, parameter: float, epsilons: Floats) -> Floats:
        """For each ε, a δ such that the claim implies (ε, δ)-DP."""
        ratio = epsilons / max(parameter, TINY)
        deltas = ndtr(parameter / 2 - ratio) - np.exp(epsilons) * ndtr(-parameter / 2 - ratio)
        return np.asarray(deltas + ROUNDING)

    def constraint(self, parameters: Floats, steps: int, p: Floats, q: Floats) -> Constraint:
        def tangents(more: Floats, less: Floats) -> tuple[Floats, Floats]:
            # The tangent to the claim's curve at the point midway, in probits, between the two forecasts.
            high, low = _probit(more), _probit(less)
            middle, claimed = (high + low) / 2, steps * parameters[:, None]
            broken = claimed < high - low
            mu = np.where(broken, claimed, 0)
            slope = np.exp(-mu * middle)
            return slope, np.where(broken, ndtr(middle + mu / 2) - slope * ndtr(middle - mu / 2), 1)

        return bet_on_tangents(p, q, tangents)

    def least_parameter(self, p: Floats, q: Floats, steps: int) -> Floats:
        return np.maximum(_probit(p) - _probit(q), 0) / steps

    def telling_steps(self) -> int:
        # The relative error of μ, read off one threshold, is flat for kμ from 2 to 4.
        return steps_to_reach(TELLING_LOSS, self.mu)
