"""How far a pair moves the output, in units of its noise.

This ranks pairs long before any event could. With shared seeds one run a side shows how far the output moved,
and three show whether its noise changed too.
"""

import math
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Floats, finite, row_means
from epsaudit.outputs.precision import as_real
from epsaudit.outputs.readings import LABEL_ASPECTS, LOW_BIT_ASPECTS, Readings, joined
from epsaudit.search import config
from epsaudit.search.learners.features.coordinates import is_optional
from epsaudit.search.learners.shifts import Shifts, shifts


def separation(a: Readings, b: Readings, paired: int, typical: Readings | None = None) -> float:
    """The largest distance between two samples in any view of the output; 0 if chance explains them all.

    The first `paired` runs of each had the same seeds. `typical` are runs on another dataset, whose noise
    serves as the unit wherever these samples do not contradict it.
    """
    if not a.runs or not b.runs or _are_equal(a, b):
        return 0.0
    first, second, others = slice(a.runs), slice(a.runs, a.runs + b.runs), slice(a.runs + b.runs, None)
    with np.errstate(all="ignore"):
        views = _views(joined([a, b, *([typical] if typical else [])]))
        if not len(views.coordinates):
            return 0.0
        count, rows = len(views.coordinates), _stacked(views.coordinates, views.summaries)
        moves = shifts(_trimmed(rows[:, first]), _trimmed(rows[:, second]), paired, _trimmed(rows[:, others]))
        total = _significant_squares(moves, slice(count), config.SIGNIFICANT_SHIFT).sum()
        single = [_significant_squares(moves, slice(count, None), config.SIGNIFICANT_SHIFT)]
        if min(a.runs, b.runs) > 2:
            rows = _stacked(views.coordinates, views.gaps)
            logs = _log_steps(rows[:, first], rows[:, second])
            # The logarithm of a step varies by about 1 whatever the noise, so that would be its unit.
            unit = np.full(len(rows), config.WEIGHT_OF_A_CHANGE_OF_SCALE**-2)
            moves = shifts(logs[0], logs[1], paired - 1)._replace(noise=unit)
            total += _significant_squares(moves, slice(count), config.SIGNIFICANT_CHANGE_OF_SCALE).sum()
            single.append(_significant_squares(moves, slice(count, None), config.SIGNIFICANT_CHANGE_OF_SCALE))
    return math.sqrt(min(np.concatenate(single).max(initial=total), config.LARGEST_SEPARATION**2))


def _are_equal(a: Readings, b: Readings) -> bool:
    """Under shared seeds, most pairs leave a few discrete outputs just as they were."""
    return a.blocks.keys() == b.blocks.keys() and all(
        block.shape == b.blocks[source].shape and block.tobytes() == b.blocks[source].tobytes()
        for source, block in a.blocks.items()
    )


def _stacked(*blocks: Floats) -> Floats:
    """The rows of all blocks, with the longer axis adjacent in memory, since NumPy is slow on short ones."""
    height, runs = sum(map(len, blocks)), blocks[0].shape[1]
    return np.concatenate(blocks, out=np.empty((height, runs), order="F" if height > runs else "C"))


class Discord(NamedTuple):
    """How much runs with the same seed differ between the sides, against how much one side's differ in turn.

    It tells little about privacy, but changes with almost any change to a pair that the output feels.
    `pattern` also changes if a coordinate moves the other way.
    """

    size: float
    pattern: float


def discord(a: Readings, b: Readings) -> Discord:
    """For equally many runs on each side, with the same seeds one for one."""
    if _are_equal(a, b):
        return Discord(0.0, 0.0)
    numbers, labels = _blocks(joined([a, b]), optional=True)
    between = signed = within = 0.0
    with np.errstate(all="ignore"):
        if labels:
            across, along = _differences(labels)
            between, within = float(np.count_nonzero(across)), float(np.count_nonzero(along))
        if numbers:
            across, along = _differences(numbers)
            positions = np.concatenate([np.arange(len(block)) for block in numbers])
            signed = float(across.sum(axis=1) @ np.log(2 + positions))
            between += float(np.abs(across).sum())
            within += float(np.abs(along).sum())
    return Discord(between / within, abs(signed) / within) if within else Discord(0.0, 0.0)


def _differences(blocks: list[Floats]) -> tuple[Floats, Floats]:
    """From each run on the first side to its partner, and from each run of a side to the next."""
    rows = _clipped(finite(np.concatenate(blocks)))
    sides = rows.reshape(len(rows), 2, -1)
    return sides[:, 1] - sides[:, 0], sides[..., 1:] - sides[..., :-1]


def _blocks(runs: Readings, *, optional: bool) -> tuple[list[Floats], list[Floats]]:
    """The blocks of numbers and those of labels, with or without the optional ones."""
    numbers: list[Floats] = []
    labels: list[Floats] = []
    for source, block in runs.blocks.items():
        if source.aspect not in LOW_BIT_ASPECTS and (optional or not is_optional(source)):
            (labels if source.aspect in LABEL_ASPECTS else numbers).append(block)
    return numbers, labels


def _clipped(numbers: Floats) -> Floats:
    return np.minimum(np.maximum(numbers, -config.LARGEST_NUMBER), config.LARGEST_NUMBER)


def _varying(blocks: list[Floats]) -> tuple[Floats, list[slice]]:
    """The rows of all the blocks that vary, and where among them stand those of each block that has any.

    An output may have hundreds of small blocks, so they are handled together.
    """
    rows = np.concatenate(blocks)
    kept = (rows != rows[:, :1]).any(axis=1).nonzero()[0]
    ends = kept.searchsorted([0, *accumulate(map(len, blocks))]).tolist()
    return rows[kept], [slice(start, end) for start, end in pairwise(ends) if start < end]


class _Views(NamedTuple):
    """Rows for each coordinate that varies, each array's mean and extremes, and the gaps in an array.

    A gap between two coordinates loses its noise if they share a draw.
    """

    coordinates: Floats
    summaries: Floats
    gaps: Floats


def _views(runs: Readings) -> _Views:
    rows: list[Floats] = [np.empty((0, runs.runs))]
    summaries, gaps = rows.copy(), rows.copy()
    blocks, labels = _blocks(runs, optional=False)
    if labels:
        codes, spans = _varying(labels)
        rows += [_label_counts(codes[span]) for span in spans]
    if blocks:
        varying, spans = _varying(blocks)
        is_number, numbers = np.isfinite(varying), _clipped(as_real(varying))
        if not is_number.all():
            # A missing value counts once, as missing, and not again as a number.
            usual = np.where(is_number, numbers, 0).sum(axis=1) / np.maximum(is_number.sum(axis=1), 1)
            numbers = np.where(is_number, numbers, usual[:, None])
            rows.append(is_number[~is_number.all(axis=1)].astype(float))
        rows.append(numbers)
        for array in (numbers[span] for span in spans if span.stop - span.start > 1):
            compared = array[: config.GAPS_COMPARED]
            gaps.append(compared[1:] - compared[:-1])
            if len(array) > 2 and config.is_on("extremes"):
                summaries.append(np.array([row_means(array.T), array.min(axis=0), array.max(axis=0)]))
    return _Views(*map(np.concatenate, (rows, summaries, gaps)))


def _label_counts(block: Floats) -> Floats:
    """How often each run holds each of the commonest labels."""
    labels, counts = np.unique(block[~np.isnan(block)], return_counts=True)
    commonest = labels[(-counts).argsort(kind="stable")[: config.LABELS_COMPARED]]
    held: Floats = (block == commonest[:, None, None]).sum(axis=1, dtype=float)
    return held


def _trimmed(rows: Floats) -> Floats:
    """The rows with far outliers pulled in, so that one wild run cannot hide a shift."""
    if rows.shape[1] < config.LEVELS[2]:
        return rows
    quartiles = np.sort(rows, axis=1)[:, [rows.shape[1] * quarter // 4 for quarter in (1, 2, 3)]]
    low, middle, high = quartiles.T[:, :, None]
    reach = np.where(high > low, config.OUTLIER_REACH * (high - low), np.inf)
    return np.asarray(np.minimum(np.maximum(rows, middle - reach), middle + reach))


def _log_steps(a: Floats, b: Floats) -> list[Floats]:
    """The log of the step from each run to the next. Noise that is c times as large adds log c to it."""
    steps = [np.abs(side[:, 1:] - side[:, :-1]) for side in (a, b)]
    size = np.maximum(*map(row_means, steps))[:, None]
    is_whole = ((a == np.rint(a)).all(axis=1) & (b == np.rint(b)).all(axis=1))[:, None]
    floor = np.where(
        is_whole, config.WHOLE_NUMBER_DEVIATION, size * config.ROUNDING + 1 / config.LARGEST_NUMBER
    )
    return [np.log(side + floor) for side in steps]


def _significant_squares(moves: Shifts, rows: slice, z_score: float) -> Floats:
    """Each row's squared shift over its noise, less one standard error; 0 if chance could explain it."""
    shift, error, noise, evidence = (column[rows] for column in moves)
    threshold = z_score**2 + 2 * math.log(max(int(np.count_nonzero(shift)), 1))
    if not (is_significant := evidence > threshold).any():
        return np.zeros(len(shift))
    squares = finite(np.maximum(np.abs(shift) - np.sqrt(error), 0) ** 2 / noise)
    return np.where(is_significant, np.minimum(squares, config.LARGEST_SEPARATION**2), 0)
