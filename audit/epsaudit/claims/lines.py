"""Bets for claims that are a curve in the (q, p) plane, built from the curve's tangent lines."""

from collections.abc import Callable

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.claims.base import NEAR_ONE, ROUNDING, TINY, Constraint

# Given forecasts p and q for some events: slopes and offsets, one row for each θ and one column for
# each event, such that p ≤ slope·q + offset holds for every event of every mechanism that meets θ.
Tangents = Callable[[Floats, Floats], tuple[Floats, Floats]]


def bet_on_tangents(p: Floats, q: Floats, tangents: Tangents) -> Constraint:
    """A sum of true lines, with weights ≥ 0, over the events "one of the j cells likeliest on this side"."""
    # Row j of `leading` marks the j + 1 cells that most favour D; `trailing` marks the rest, for D′.
    rank = np.argsort(np.argsort(np.log(q) - np.log(p)))
    leading = (rank <= np.arange(len(p) - 1)[:, None]).astype(float)
    trailing = 1 - leading
    more = np.clip(np.concatenate([leading @ p, trailing @ q]), NEAR_ONE, 1 - NEAR_ONE)
    less = np.clip(np.concatenate([leading @ q, trailing @ p]), NEAR_ONE, 1 - NEAR_ONE)
    slope, offset = tangents(more, less)
    offset = offset + ROUNDING
    # The best stake on one event alone is how far its forecast passes the line, over that difference's mean
    # square, unless one run could then lose everything.
    edge = np.maximum(more - slope * less - offset, 0)
    square = more * (1 - more) + slope**2 * less * (1 - less) + edge**2
    weight = np.minimum(edge / square, 1 / np.maximum(slope * (1 - less), more))
    # An event far out in a tail adds more risk than gain, so each counts in proportion to what it would win.
    growth = weight * (edge - weight * square / 2)
    weight *= growth / (growth.max(axis=1, keepdims=True, initial=0) + TINY)
    forward, backward = np.hsplit(weight, 2)
    forward_cost, backward_cost = np.hsplit(weight * slope, 2)
    return Constraint(
        forward @ leading - backward_cost @ trailing,
        forward_cost @ leading - backward @ trailing,
        (weight * offset).sum(axis=1),
    )
