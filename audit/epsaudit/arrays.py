"""Short names for array types, and quicker forms of NumPy functions that the search calls very often."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def finite(values: Floats) -> Floats:
    """As `np.nan_to_num`, but the array itself if all of it is finite."""
    return values if np.isfinite(values).all() else np.nan_to_num(values)


def row_means(rows: Floats | Bools) -> Floats:
    """As `rows.mean(axis=1)`, whose checks cost more than a few short rows do."""
    means: Floats = np.add.reduce(rows, axis=1) / rows.shape[1]
    return means


def in_order(values: Floats) -> Floats:
    """As `np.sort`, but the array itself if it is sorted already."""
    return values if (values[..., 1:] >= values[..., :-1]).all() else np.sort(values)


def merged(a: Floats, b: Floats) -> Floats:
    """Two sorted arrays as one. NumPy's stable sort finds the two stretches, and only merges them."""
    both = np.concatenate([a, b])
    both.sort(kind="stable")
    return both
