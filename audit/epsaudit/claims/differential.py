"""Pure and approximate differential privacy: p ≤ e^ε·q + δ, and its group form for k steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.claims.base import (
    ROUNDING,
    TELLING_LOSS,
    TINY,
    TOLERABLE_DELTA,
    Claim,
    Constraint,
    rounded_up,
    steps_to_reach,
)
from epsaudit.claims.figures import equation
from epsaudit.errors import InputError, checked_number

# e^300 is beyond any budget, and its square still fits in a double.
_LARGEST_EXPONENT = 300.0
# Only the search uses the result. It asks often, and a rough figure will do.
_NEWTON_STEPS = 4


@dataclass(frozen=True)
class ApproxDP(Claim):
    """(ε, δ)-differential privacy. The audit certifies a lower bound on ε at this δ.

    Every event's chance on one dataset is at most e^epsilon times its chance on a neighbour, plus delta
    (Dwork and Roth, "The Algorithmic Foundations of Differential Privacy", 2014).

    Example:
        >>> print(ApproxDP(epsilon=1.0, delta=1e-5))
        ε = 1, δ = 1e-05
    """

    epsilon: float
    delta: float
    symbol = "ε"

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", checked_number("epsilon", self.epsilon, 0))
        object.__setattr__(self, "delta", checked_number("delta", self.delta, 0, 1))
        if self.delta == 1:
            raise InputError("delta must be below 1: every mechanism meets a claim with delta = 1")

    def __str__(self) -> str:
        return equation("ε", self.epsilon) + (f", {equation('δ', self.delta)}" if self.delta else "")

    @property
    def parameter(self) -> float:
        return self.epsilon

    @property
    def reporting_delta(self) -> float:
        return self.delta

    def _line(self, epsilons: Floats, steps: int) -> tuple[Floats, Floats]:
        """Slope and offset of p ≤ e^(kε)·q + δ·(1 + e^ε + … + e^((k−1)ε))."""
        exponent = np.minimum(steps * epsilons, _LARGEST_EXPONENT)
        step = np.maximum(exponent / steps, TINY)
        offset = self.delta * (np.expm1(steps * step) / np.expm1(step))
        return np.exp(exponent), np.where(exponent < _LARGEST_EXPONENT, np.minimum(offset, 1), 1)

    def largest_probability(self, parameter: float, q: Floats, steps: int) -> Floats:
        slope, offset = self._line(np.asarray(parameter, dtype=float), steps)
        return rounded_up(slope * q + offset)

    def least_q(self, parameter: float) -> Callable[[float], float]:
        """The least q that allows p, by the event and by its complement. One-run audits call it often."""
        growth, delta = math.exp(min(parameter, _LARGEST_EXPONENT)), self.delta
        return lambda p: max((p - delta) / growth, 1 - delta - growth * (1 - p), 0)

    def delta_at(self, parameter: float, epsilons: Floats) -> Floats:
        """For each ε, a δ such that the claim implies (ε, δ)-DP."""
        gap = -np.expm1(np.minimum(epsilons - parameter, 0)) / (1 + math.exp(-parameter))
        return np.asarray(self.delta + (1 - self.delta) * gap + ROUNDING)

    def constraint(self, parameters: Floats, steps: int, p: Floats, q: Floats) -> Constraint:
        # For any weights w ≥ 0 on the cells, Σ w·P ≤ slope·Σ w·Q + offset·max(w), and likewise with
        # the sides swapped. Each weight is how far a cell's forecast passes the line, over the variance
        # of that difference: the stake at which a small bet grows fastest.
        slopes, offset = self._line(parameters, steps)
        slope = slopes[:, None]

        def weights(more: Floats, less: Floats) -> Floats:
            weight: Floats = np.maximum(more - slope * less, 0) / (more + slope**2 * less + TINY)
            pays = (weight * (more - slope * less)).sum(axis=1) > offset * weight.max(axis=1)
            return np.where(pays[:, None], weight, 0)

        forward, backward = weights(p, q), weights(q, p)
        slack = offset * (forward.max(axis=1) + backward.max(axis=1))
        return Constraint(forward - slope * backward, slope * forward - backward, slack)

    def least_parameter(self, p: Floats, q: Floats, steps: int) -> Floats:
        q = np.maximum(q, TINY)
        epsilon: Floats = np.log(np.maximum((p - steps * self.delta) / q, 1)) / steps
        if self.delta and steps > 1:
            # Where q is tiny the δ term alone, at least δ·e^((k−1)ε), gets there first.
            epsilon = np.minimum(epsilon, np.log(np.maximum(p, self.delta) / self.delta) / (steps - 1))
            # The log of the largest p is convex in ε, so Newton's method comes down to it from above.
            for _ in range(_NEWTON_STEPS):
                slope, offset = self._line(epsilon, steps)
                largest = slope * q + offset
                rate = (steps * slope * q + (steps - 1) * offset) / largest
                epsilon = np.maximum(epsilon - np.log(largest / np.maximum(p, TINY)) / rate, 0)
        return epsilon

    def telling_steps(self) -> int:
        # Runs needed go as e^(kε)/k², least at kε = 2; a large δ makes long paths allow anything.
        return min(steps_to_reach(TELLING_LOSS, self.epsilon), steps_to_reach(TOLERABLE_DELTA, self.delta))


@dataclass(frozen=True)
class PureDP(ApproxDP):
    """ε-differential privacy: no event is more than e^epsilon times likelier than on a neighbouring dataset.

    Example:
        >>> print(PureDP(epsilon=1.0))
        ε = 1
    """

    delta: float = field(default=0.0, init=False, repr=False)

    def spec(self) -> dict[str, float | str]:
        return {"kind": "PureDP", "epsilon": self.epsilon}
