"""What DP-SGD tells its accountant (Abadi et al., "Deep Learning with Differential Privacy", 2016)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

from epsaudit.arrays import Floats
from epsaudit.claims.base import Claim, Constraint
from epsaudit.claims.figures import equation, figure
from epsaudit.claims.gaussian import GaussianDP
from epsaudit.claims.subsampled_gaussian import epsilon_of_training
from epsaudit.errors import InputError, checked_count, checked_number, checked_positive

# Below this multiplier a step hides nothing, and its privacy loss no longer fits in a double.
_LEAST_NOISE = 0.05
_MOST_STEPS = 10**9


class TrainingClaim(Claim):
    """A claim about the steps of a training run. It sets no limit on the output of a single call."""

    def refuse(self) -> NoReturn:
        """Raise the error for an audit that needs such a limit."""
        raise InputError(
            f"{type(self).__name__} is a claim about a training run: test it with audit_training. To audit"
            " one step as a mechanism, claim GaussianDP(1 / noise_multiplier)"
        )

    def largest_probability(self, parameter: float, q: Floats, steps: int) -> Floats:
        self.refuse()

    def constraint(self, parameters: Floats, steps: int, p: Floats, q: Floats) -> Constraint:
        self.refuse()

    def least_parameter(self, p: Floats, q: Floats, steps: int) -> Floats:
        self.refuse()

    def telling_steps(self) -> int:
        self.refuse()


@dataclass(frozen=True)
class DPSGD(TrainingClaim):
    """What the accountant of a training run was told, for `audit_training`.

    Args:
        noise_multiplier: Each step hides a record in its batch as Gaussian noise of this many clipping
            norms does. If a scheduler changes it, give the smallest.
        sample_rate: Each step takes each record independently, with at most this probability.
        steps: The most updates that one run makes.
        delta: The δ at which `epsilon` is shown. The audit does not depend on it.

    Example:
        >>> print(DPSGD(noise_multiplier=1.2, sample_rate=0.1, steps=100))
        DP-SGD with noise 1.2, rate 0.1 and 100 steps (ε ≈ 5.08 at δ = 1e-05)
    """

    noise_multiplier: float
    sample_rate: float
    steps: int
    delta: float = 1e-5
    symbol = "μ"

    def __post_init__(self) -> None:
        checked = {
            "noise_multiplier": checked_number("noise_multiplier", self.noise_multiplier, _LEAST_NOISE),
            "sample_rate": _checked_rate(self.sample_rate),
            "steps": checked_count("steps", self.steps, 1, _MOST_STEPS),
            "delta": checked_positive("delta", self.delta, 1),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return (
            f"DP-SGD with noise {figure(self.noise_multiplier)}, rate {figure(self.sample_rate)} and "
            f"{self.steps:,} step{'s' * (self.steps > 1)} "
            f"(ε ≈ {self.epsilon:.3g} at {equation('δ', self.delta)})"
        )

    @property
    def parameter(self) -> float:
        """The μ of one step, for a record that is in its batch."""
        return 1 / self.noise_multiplier

    @property
    def step(self) -> GaussianDP:
        """The claim about one step, for a record that is in its batch."""
        return GaussianDP(self.parameter)

    @cached_property
    def epsilon(self) -> float:
        """About the ε at `delta` that follows for a whole run, for adding or removing a record."""
        return epsilon_of_training(self.noise_multiplier, self.sample_rate, self.steps, self.delta)


def _checked_rate(rate: float) -> float:
    return checked_number("sample_rate", checked_positive("sample_rate", rate), 0, 1)


@dataclass(frozen=True)
class SampleRate(TrainingClaim):
    """Part of `DPSGD`: whatever came before, a step takes a record once at most, with chance up to `rate`."""

    rate: float
    symbol = "rate"

    def __post_init__(self) -> None:
        object.__setattr__(self, "rate", _checked_rate(self.rate))

    def __str__(self) -> str:
        return f"Poisson samples at rate {figure(self.rate)}"

    @property
    def parameter(self) -> float:
        return self.rate


@dataclass(frozen=True)
class StepLimit(TrainingClaim):
    """Part of `DPSGD`: a run makes at most this many updates."""

    steps: int
    symbol = "steps"

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", checked_count("steps", self.steps, 1, _MOST_STEPS))

    def __str__(self) -> str:
        return f"at most {self.steps:,} step{'s' * (self.steps > 1)}"

    @property
    def parameter(self) -> float:
        return float(self.steps)
