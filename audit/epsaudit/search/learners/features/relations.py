"""Features of several coordinates together: differences, sums and linear combinations."""

import itertools
from collections.abc import Iterator

import numpy as np

from epsaudit.arrays import Floats, row_means
from epsaudit.outputs.features import Feature
from epsaudit.search.learners.features.survey import CODE_ASPECTS, Survey

# Pairs grow as the square of the coordinates. Up to so many, all get a difference, and a sum too.
_MOST_FOR_ALL_DIFFERENCES, _MOST_FOR_ALL_SUMS = 5, 3
# Two neighbours share noise if they differ this much less within a run than from one run to the next.
_SHARED_NOISE = 0.85
# A direction whose second part is a smaller share of its first is one coordinate's, and only harder to read.
_LEAST_SECOND_PART = 0.2
# A side keeps to a plane if its variance across it is below this share of a coordinate's.
_NO_NOISE = 1e-3
# These keep the sums finite where a coordinate is constant, and where some are exactly related.
_LEAST_SCALE, _RIDGE = 1e-150, 1e-10


def relations(survey: Survey) -> Iterator[Feature]:
    """Differences and sums of two coordinates: of any two if they are few, and else of neighbours."""
    coordinates = survey.coordinates
    places = [c.place for c in coordinates if c.place.aspect not in ("length", "shape", *CODE_ASPECTS)]
    if len(places) <= _MOST_FOR_ALL_DIFFERENCES:
        operations = ("difference", "gap", *(["sum"] if len(places) <= _MOST_FOR_ALL_SUMS else []))
        for pair in itertools.combinations(places, 2):
            yield from (Feature(operation, pair) for operation in operations)
    elif not survey.picked:
        # A difference says something new only if the two share their noise.
        rows = np.concatenate([c.place.rows(survey.runs)[:, survey.sample] for c in coordinates])
        within, across = np.abs(rows[1:] - rows[:-1]), np.abs(rows[1:, 1:] - rows[:-1, :-1])
        is_shared = row_means(within) < row_means(across) * _SHARED_NOISE
        for left, right in itertools.compress(itertools.pairwise(coordinates), is_shared):
            if left.continuous and right.continuous:
                yield Feature("difference", (left.place, right.place))


def projections(survey: Survey) -> Iterator[Feature]:
    """The direction that best parts the sides, and for each side the one along which it has no noise."""
    places = tuple(c.place for c in survey.coordinates if c.continuous and not c.has_gaps)
    # A covariance needs more runs than coordinates, and twice as many to be of use.
    if len(places) < 2 or min(map(len, survey.train_sides)) < 2 * (len(places) + 1):
        return
    sides = survey.trained(np.concatenate([place.rows(survey.runs) for place in places]))
    means = [row_means(side) for side in sides]
    covariances = np.array(list(map(_covariance, sides, means)))
    if not np.isfinite(covariances).all():
        return
    total = covariances[0] + covariances[1]
    scale = np.sqrt(total.diagonal()) + _LEAST_SCALE
    unit = np.outer(scale, scale)
    pooled = total / unit + _RIDGE * np.eye(len(places))
    direction = np.linalg.solve(pooled, (means[0] - means[1]) / scale) / scale
    parts = np.sort(np.abs(direction * scale))
    if parts[-2] > _LEAST_SECOND_PART * parts[-1]:
        yield Feature("combination", places, (0.0, *(direction / np.abs(direction).max()).tolist()))
    for mean, covariance in zip(means, covariances / unit, strict=True):
        # The axes cost far more than their variances do, and are seldom needed.
        if np.linalg.eigvalsh(covariance)[0] < _NO_NOISE:
            normal = np.linalg.eigh(covariance)[1][:, 0] / scale
            normal /= np.abs(normal).max()
            yield Feature("off_plane", places, (float(normal @ mean), *normal.tolist()))


def _covariance(rows: Floats, means: Floats) -> Floats:
    centred = rows - means[:, None]
    covariance: Floats = centred @ centred.T * (1 / (rows.shape[1] - 1))
    return covariance
