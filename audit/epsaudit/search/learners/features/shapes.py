"""Features of how one number is distributed: its magnitude, its spikes, and grids that it keeps to."""

import math
from collections.abc import Iterator

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.outputs.features import Feature
from epsaudit.outputs.precision import as_real
from epsaudit.search.learners.features.coordinates import Coordinate
from epsaudit.search.learners.features.survey import Survey

# Fewer values have no quartiles, and too few gaps to share a step.
_LEAST_VALUES = 4
# If more than this share of some values repeat another, they are better counted than ordered.
REPETITIVE = 0.5
# A spike holds one value in so many, and is so many times denser than most such stretches. Smooth noise
# peaks at a few times.
_VALUES_FOR_ONE_IN_A_SPIKE, _SPIKE_DENSITY = 16, 1000
# As shares of the range: gaps below the first are rounding, and any values fit a grid finer than the second.
_LEAST_GAP, _FINEST_STEP = 1e-5, 1e-4
# Two gaps give a step, and a third shows that it is no accident. So many leave no common factor by chance.
_LEAST_GAPS, _GAPS_COMPARED = 3, 12
# Fewer digits than `as_real` keeps, so that a step comes out round.
_STEP_DIGITS = 9
# Half-precision floats on a grid finer than this show their rounding, which is a matter of low bits.
_FINEST_STEP_OF_HALVES = 0.25


def shapes(survey: Survey, coordinate: Coordinate) -> Iterator[Feature]:
    """The features, besides its value, that this coordinate's values give reason to try."""
    places = (coordinate.place,)
    values, first = as_real(coordinate.place.rows(survey.runs)[0, survey.sample]), survey.first[survey.sample]
    finite = np.isfinite(values)
    pooled = np.sort(values[finite])
    if len(pooled) < _LEAST_VALUES:
        return
    if len(survey.coordinates) == 1 and repeats(pooled) > REPETITIVE * (len(pooled) - 1):
        yield Feature("pattern", places)
    if pooled[0] < 0 < pooled[-1]:
        yield Feature("magnitude", places)
    if not coordinate.continuous:
        return
    centres = {rounded(pooled[len(pooled) // 2], pooled)}
    lattices: dict[float, float] = {}
    for side in (np.sort(values[finite & first]), np.sort(values[finite & ~first])):
        if len(side) >= _LEAST_VALUES:
            centres.update(_spike(side))
            lattices.update(_lattice(side))
    yield from (Feature("distance", places, (centre,)) for centre in sorted(centres - {0.0}))
    yield from (Feature("residue", places, lattice) for lattice in lattices.items())


def repeats(ordered: Floats) -> int:
    """How many of the values equal the one before."""
    return int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def rounded(centre: float, ordered: Floats) -> float:
    """`centre` to a tenth or less of the spread of `ordered`."""
    spread = ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]
    return (
        round(float(centre), 1 - math.floor(math.log10(spread))) if 0 < spread < math.inf else float(centre)
    )


def _spike(ordered: Floats) -> Iterator[float]:
    """The middle of a stretch that is far denser than the rest, if there is one."""
    span = max(2, len(ordered) // _VALUES_FOR_ONE_IN_A_SPIKE)
    widths = ordered[span:] - ordered[:-span]
    start = int(widths.argmin())
    if widths[start] * _SPIKE_DENSITY < np.sort(widths)[3 * len(widths) // 4]:
        yield float(ordered[start + span // 2])


def _lattice(ordered: Floats) -> Iterator[tuple[float, float]]:
    """The step and an origin of a grid that holds all the values, unless it is just the whole numbers."""
    gaps, extent = ordered[1:] - ordered[:-1], float(ordered[-1] - ordered[0])
    gaps = gaps[gaps > _LEAST_GAP * extent]
    if len(gaps) < _LEAST_GAPS:
        return
    step = float(gaps[0])
    for gap in gaps[1:_GAPS_COMPARED].tolist():
        # Euclid's algorithm.
        while gap > _LEAST_GAP * extent:
            step, gap = gap, abs(math.remainder(step, gap))
        if step < _FINEST_STEP * extent:
            return
    step, origin = float(f"{step:.{_STEP_DIGITS}g}"), float(ordered[len(ordered) // 2])
    of_halves = step < _FINEST_STEP_OF_HALVES and (ordered == ordered.astype(np.float16)).all()
    if (step, origin % 1) != (1, 0) and not of_halves:
        yield step, origin % step
