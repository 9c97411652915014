"""Pick the single numbers of an output that differ most between two datasets.

A number may be found by its position, by its position from the end, or by its key in a table.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Bools, Floats, Ints, finite, row_means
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
# Added to a spread before dividing by it, so that a constant coordinate has no contrast.
_TINY = 1e-300
# A spread counts as at least this share of the variance, or rounding could pass for a difference in it.
_LEAST_SPREAD = 1e-12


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
    both -= row_means(both)[:, None]
    runs = both.shape[1]
    sides = np.where(np.arange(runs) < a.shape[1], 1 / max(a.shape[1], 1), -1 / max(b.shape[1], 1))
    variance = np.einsum("ij,ij->i", both, both) / runs
    strongest = np.abs(both @ sides) / (np.sqrt(variance) + _TINY)
    np.abs(both, out=both)
    spread = np.sqrt(np.maximum(variance - row_means(both) ** 2, _LEAST_SPREAD * variance))
    strongest = np.fmax(strongest, np.abs(both @ sides) / (spread + _TINY))
    if has_gaps:
        share = row_means(gaps)
        strongest = np.fmax(strongest, np.abs(gaps @ sides) / (np.sqrt(share * (1 - share)) + _TINY))
    z_scores: Floats = finite(strongest) * math.sqrt(runs) / 2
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
        block, varies.nonzero()[0], lambda i: Place(*source, i, name=name_of_row(i) if name_of_row else "")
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
    # Narrow views are taken together, since an output may have hundreds of them.
    pieces = (_rows(v, slice(at, at + _SLICE)) for v in views for at in range(0, len(v.rows), _SLICE))
    strengths = []
    for batch in _batches(pieces):
        rows = np.concatenate(batch) if len(batch) > 1 else batch[0]
        strengths.append(contrasts(rows[:, a], rows[:, b]))
    strength, ends = np.concatenate(strengths), accumulate((len(view.rows) for view in views), initial=0)
    return [strength[start:end] for start, end in pairwise(ends)]


def _rows(view: View, some: slice) -> Floats:
    return view.block[some] if len(view.rows) == len(view.block) else view.block[view.rows[some]]


def _batches(pieces: Iterable[Floats]) -> Iterator[list[Floats]]:
    waiting, height = [], 0
    for piece in pieces:
        waiting.append(piece)
        if (height := height + len(piece)) >= _SLICE // 2:
            yield waiting
            waiting, height = [], 0
    if waiting:
        yield waiting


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
    within = zip(owners.tolist(), (chosen - starts[owners]).tolist(), strict=True)
    rows = [(views[owner], int(views[owner].rows[at])) for owner, at in within]
    values = np.array([view.block[row] for view, row in rows])
    gaps = np.isnan(values).any(axis=1).tolist()
    ordered = np.sort(values[:, sample], axis=1)
    levels = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + 1
    places = [view.place(row) for view, row in rows]
    return [
        Coordinate(place, contrast, has_gaps and not is_optional(place.source), count > _MOST_LEVELS)
        for place, contrast, has_gaps, count in zip(
            places, strength[chosen].tolist(), gaps, levels.tolist(), strict=True
        )
    ]
