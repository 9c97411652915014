"""What varies in the runs of two datasets, and which of its numbers differ most by side."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from epsaudit.arrays import Bools, Floats
from epsaudit.outputs.features import WHOLE, Feature, Place
from epsaudit.outputs.precision import within_rounding
from epsaudit.outputs.readings import LABEL_ASPECTS, LOW_BIT_ASPECTS, Readings, Source
from epsaudit.search.learners.features import tables
from epsaudit.search.learners.features.coordinates import (
    MOST_COORDINATES,
    Coordinate,
    is_optional,
    strongest_coordinates,
    view_contrasts,
    views_of,
)

# Summaries cost a pass over a whole block each, so only this many blocks get them.
MOST_BLOCKS = 12
# These aspects hold characters or bits, whose sizes mean nothing.
CODE_ASPECTS = ("letters", "bits", "bytes", "low_digits")
# Shapes and centres are read off about this many runs.
_SAMPLED_RUNS = 600
# An optional source is used only if at least this share of each side's runs has it.
_LEAST_SHARE_READ = 0.25


class ProposedFeature(NamedTuple):
    """`fitted` features were picked or tuned by side, so only untrained runs can judge them."""

    feature: Feature
    fitted: bool = False


class Survey:
    """A look at `runs`. `first` marks one side, and `train` the runs that may be fitted to.

    `varying` marks the coordinates that vary, in each source that has any. `coordinates` are the most
    telling of those, and `picked` says that others had to be left out. `sample` takes a few hundred runs.
    """

    def __init__(self, runs: Readings, first: Bools, train: Bools) -> None:
        self.runs, self.first = runs, first
        self.train_sides = (train & first).nonzero()[0], (train & ~first).nonzero()[0]
        self.sample = slice(None, None, 1 + runs.runs // _SAMPLED_RUNS)
        usable = {source: block for source, block in runs.blocks.items() if self._is_usable(source, block)}
        self.rounded_off = within_rounding(*(runs.take(_span(side)) for side in (first, ~first)))
        self.varying: dict[Source, Bools] = {}
        for source, varies in zip(usable, varying_rows(list(usable.values())), strict=True):
            if source in self.rounded_off:
                varies[list(self.rounded_off[source])] = False
            if np.count_nonzero(varies):
                self.varying[source] = varies
        self.numeric = [source for source in self.varying if source.aspect not in LABEL_ASPECTS]
        self.tables = [
            table
            for table in tables.tables_in(runs)
            if all(source in usable and source not in self.rounded_off for source in table.columns.values())
        ]
        self.views = list(
            views_of(runs, {source: self.varying[source] for source in self.numeric}, self.tables)
        )
        self.picked = sum(len(view.rows) for view in self.views) > MOST_COORDINATES
        strengths = view_contrasts(self.views, self.train_sides)
        self.coordinates = strongest_coordinates(self.views, strengths, self.sample)

    def _is_usable(self, source: Source, block: Floats) -> bool:
        if source.aspect in LOW_BIT_ASPECTS:
            return False
        if not is_optional(source):
            return True
        read = ~np.isnan(block[0])
        return bool(min(read[self.first].mean(), read[~self.first].mean()) >= _LEAST_SHARE_READ)

    def trained(self, block: Floats, most: int | None = None) -> tuple[Floats, Floats]:
        """Each side's columns of a block that may be fitted to, or the first so many of them."""
        return block[:, self.train_sides[0][:most]], block[:, self.train_sides[1][:most]]

    def strongest(self, count: int) -> list[Coordinate]:
        """The coordinates that differ most by side."""
        return sorted(self.coordinates, key=lambda c: -c.contrast)[:count]

    def whole(self, source: Source, most: float = math.inf) -> Place:
        """The place of all of a source, or of its first so many coordinates."""
        return Place(*source, WHOLE, int(min(len(self.varying[source]), most)))


def varying_rows(blocks: Sequence[Floats]) -> list[Bools]:
    """For each block, which of its rows vary. An output may have hundreds with one row, which go together."""
    singles = [block for block in blocks if len(block) == 1]
    together = iter(_varies(np.concatenate(singles))[:, None] if singles else ())
    return [next(together) if len(block) == 1 else _varies(block) for block in blocks]


def _varies(block: Floats) -> Bools:
    varies: Bools = (block != block[:, :1]).any(axis=1)
    if (unsure := np.isnan(block[:, 0])).any():
        varies[unsure] = ~np.isnan(block[unsure]).all(axis=1)
    return varies


def _span(chosen: Bools) -> slice | Bools:
    """The chosen runs as a slice if they stand together, since taking a slice copies nothing."""
    at = chosen.nonzero()[0]
    return slice(at[0], at[-1] + 1) if len(at) and at[-1] - at[0] == len(at) - 1 else chosen
