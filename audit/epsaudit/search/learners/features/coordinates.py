"""Pick the single numbers of an output that differ most between two datasets.

A number may be found by its position, by its position from the end, or by its key in a table.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Bools, Floats, Ints
from epsaudit.outputs.features import Place, from_end
from epsaudit.outputs.readings import OPTIONAL_STEPS, Readings, Source
from epsaudit.search.learners.features.tables import Table, keyed_cells

# Every feature of a coordinate costs a pass over the runs, so only this many coordinates get any.
MOST_COORDINATES = 32
# Coordinates that also get the features about their shape: spikes, tails, lattices.
CLOSELY_READ = 3
# When no coordinate has to be dropped, this many runs a side are enough to rank them.
_RUNS_TO_RANK = 300
# Coordinates handled at a time, to stay in the processor's cache.
_SLICE = 2048
# Of long or written sequences whose length varies, this many last items are tried, as totals come last.
_LAST_ITEMS = 16
# With more distinct values than this, a coordinate is treated as continuous.
_MOST_LEVELS = 5


class Coordinate(NamedTuple):
    """One number of the output. `contrast` is about the z-score of its difference by side."""

    place: Place
    contrast: float
    has_gaps: bool
    continuous: bool


class View(NamedTuple):
    """Candidate coordinates: `rows` of `block`, which has a column for each run, and the place of each."""

    block: Floats
    rows: Ints
    place: Callable[[int], Place]


def contrasts(a: Floats, b: Floats) -> Floats:
    """For each coordinate, about a z-score of how its location, spread or presence differs by side."""
    both = np.concatenate([a, b], axis=1)
    gaps = ~np.isfinite(both)
    has_gaps = gaps.any()
    if has_gaps:
        # A gap counts as the mean, so that location and presence are judged apart.
        both = np.where(gaps, 0, both)
        both = np.where(gaps, (both.sum(axis=1) / np.maximum((~gaps).sum(axis=1), 1))[:, None], both)
    both -= both.mean(axis=1, keepdims=True)
    runs = both.shape[1]
    sides = np.where(np.arange(runs) < a.shape[1], 1 / max(a.shape[1], 1), -1 / max(b.shape[1], 1))
    variance = np.einsum("ij,ij->i", both, both) / runs
    strongest = np.abs(both @ sides) / (np.sqrt(variance) + 1e-300)
    np.abs(both, out=both)
    # The tiny share of the variance keeps rounding from passing for a difference in spread.
    spread = np.sqrt(np.maximum(variance - both.mean(axis=1) ** 2, 1e-12 * variance))
    strongest = np.fmax(strongest, np.abs(both @ sides) / (spread + 1e-300))
    if has_gaps:
        share = gaps.mean(axis=1)
        strongest = np.fmax(strongest, np.abs(gaps @ sides) / (np.sqrt(share * (1 - share)) + 1e-300))
    z_scores: Floats = np.nan_to_num(strongest) * math.sqrt(runs) / 2
    return z_scores


@lru_cache(maxsize=4096)
def is_optional(source: Source) -> bool:
    """Whether NaN in this source may only mean that a batch of runs was read in another way."""
    return any(step in source.path for step in OPTIONAL_STEPS)


def views_of(runs: Readings, varying: dict[Source, Bools], tables: list[Table]) -> Iterator[View]:
    """The ways to find the numbers in the `varying` sources."""
    names: dict[Source, Callable[[int], str]] = {}
    by_key_only = set()
    for table in tables:
        if table.has_fixed_keys:
            names[table.columns["values"]] = table.name_of_row
            continue
        if table.is_made_up:
            by_key_only.add(table.columns["values"])
        for source, cells, place in keyed_cells(table):
            if source in varying or table.is_made_up:
                yield View(cells, np.arange(len(cells)), place)
    for source, varies in varying.items():
        if source.aspect != "sample" and source not in by_key_only:
            yield from _positional_views(source, runs.blocks[source], varies, names.get(source))


def _positional_views(
    source: Source, block: Floats, varies: Bools, name_of_row: Callable[[int], str] | None
) -> Iterator[View]:
    yield View(
        block, np.flatnonzero(varies), lambda i: Place(*source, i, name=name_of_row(i) if name_of_row else "")
    )
    is_long = len(block) > MOST_COORDINATES or (source.aspect in ("numerals", "letters") and len(block) > 1)
    if is_long and (np.isnan(block[-1]) & ~np.isnan(block[0])).any():
        count = min(len(block), _LAST_ITEMS)
        yield View(from_end(block, count), np.arange(count), lambda i: Place(*source, i, from_end=True))


def view_contrasts(views: list[View], sides: tuple[Ints, Ints]) -> list[Floats]:
    """The contrast of each row of each view, on the runs that may be fitted to."""
    count = sum(len(view.rows) for view in views)
    if count <= CLOSELY_READ:
        return [np.zeros(len(view.rows)) for view in views]
    a, b = (side[: None if count > MOST_COORDINATES else _RUNS_TO_RANK] for side in sides)
    runs = np.concatenate([a, b])
    strengths, waiting = [], []
    # Narrow views are taken together, since an output may have hundreds of them.
    pieces = (
        v.block[v.rows[at : at + _SLICE]][:, runs] for v in views for at in range(0, len(v.rows), _SLICE)
    )
    for piece in pieces:
        waiting.append(piece)
        if sum(map(len, waiting)) >= _SLICE // 2:
            strengths.append(contrasts(*np.hsplit(np.concatenate(waiting), [len(a)])))
            waiting = []
    if waiting:
        strengths.append(contrasts(*np.hsplit(np.concatenate(waiting), [len(a)])))
    return np.split(np.concatenate(strengths), np.cumsum([len(view.rows) for view in views[:-1]], dtype=int))


def strongest_coordinates(views: list[View], strengths: list[Floats], sample: slice) -> list[Coordinate]:
    """The coordinates with the most contrast, in the order of the output."""
    if not views:
        return []
    starts = np.cumsum([0, *map(len, strengths)])
    strength = np.concatenate(strengths)
    chosen = np.sort(np.argsort(-strength, kind="stable")[:MOST_COORDINATES])
    if not len(chosen):
        return []
    owners = starts.searchsorted(chosen, "right") - 1
    rows = [(views[at], int(views[at].rows[i - starts[at]])) for at, i in zip(owners, chosen, strict=True)]
    values = np.array([view.block[row] for view, row in rows])
    gaps = np.isnan(values).any(axis=1).tolist()
    levels = (np.diff(np.sort(values[:, sample], axis=1), axis=1) > 0).sum(axis=1) + 1
    places = [view.place(row) for view, row in rows]
    return [
        Coordinate(place, contrast, has_gaps and not is_optional(place.source), count > _MOST_LEVELS)
        for place, contrast, has_gaps, count in zip(
            places, strength[chosen].tolist(), gaps, levels.tolist(), strict=True
        )
    ]
