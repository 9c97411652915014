"""Runs as blocks of numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from epsaudit.arrays import Bools, Floats, Ints

# One outcome for each call: a list, or from a batched mechanism a numeric array with one row each.
Outcomes = Sequence[Any] | NDArray[Any]

# What can be read off the part of an output at some path.
ASPECTS = frozenset(
    {
        "kind",  # Its type, or the type of the exception that the call raised.
        "kinds",  # The types of its items.
        "length",
        "lengths",  # Of each of its rows.
        "shape",
        "number",
        "numbers",  # Its items that are numbers, or its bytes.
        "flat",  # All the numbers of a matrix, row after row.
        "sample",  # One column of a matrix whose rows may be records.
        "low_digits",  # Its big integers, modulo `doubles.LOW_DIGITS`.
        "bytes",  # The bytes of its big integers.
        "bits",  # The bits of its first bytes.
        "value",  # A whole text, as a label.
        "message",  # An exception's text, as a label.
        "keys",  # All its keys in order, as one label.
        "items",  # Each of its items, as a label.
        "numerals",  # The numbers written in it.
        "letters",  # Its characters.
        "exact",  # The characters of a text with long decimals, a Decimal or a Fraction, unrounded.
    }
)
# Aspects whose numbers are hashes of text, so that only equality means anything.
LABEL_ASPECTS = frozenset({"kind", "kinds", "value", "message", "keys", "items"})
# Aspects that describe an output's form, and not the numbers in it.
STRUCTURE_ASPECTS = frozenset({"kind", "kinds", "keys", "items", "length", "shape"})
# Aspects that show how a number was rounded, such as all its digits. The "values" scope may not read them.
LOW_BIT_ASPECTS = frozenset({"exact"})

# Outputs with ever new labels must not fill memory with their names.
_MOST_NAMES = 100_000
# Two steps in a path under which, when all is read, only some batches of runs have blocks: every leaf of
# an output with too many parts, and the entries of a dict in order, if its keys are ever new. There, NaN
# may mean that the run was not read, so the search must not take it for evidence.
EVERYTHING, IN_ORDER = "[everything]", "[in order]"
OPTIONAL_STEPS = (EVERYTHING, IN_ORDER)


class Source(NamedTuple):
    """A place in the output, written as Python (`out['a']`), and what is read off it."""

    path: str
    aspect: str


# Asking for this source asks for all the others as files of format 1 meant them.
AS_IN_FORMAT_1 = Source("", "format 1")


@dataclass
class Readings:
    """For each source, a block with a row for each coordinate and a column for each run.

    What a run lacks is NaN. `names` gives the text behind the hashes. `unread` describes each
    part of an output that a recipient could see, but that is in no block. `tables` gives, for each path
    that holds a table, the path of each column by its name: their blocks' coordinates are its rows.
    """

    runs: int = 0
    blocks: dict[Source, Floats] = field(default_factory=dict)
    names: dict[float, str] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)
    tables: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def width(self) -> int:
        """How many numbers stand for one run."""
        return sum(len(block) for block in self.blocks.values())

    def block(self, source: Source, width: int = 1) -> Floats:
        """The source's block, padded to at least `width` coordinates."""
        block = self.blocks.get(source)
        if block is None:
            return np.full((width, self.runs), np.nan)
        if len(block) >= width:
            return block
        return np.concatenate([block, np.full((width - len(block), self.runs), np.nan)])

    def take(self, runs: slice | Ints | Bools) -> "Readings":
        """Some of the runs."""
        count = len(range(self.runs)[runs] if isinstance(runs, slice) else np.arange(self.runs)[runs])
        blocks = {source: block[:, runs] for source, block in self.blocks.items()}
        return Readings(count, blocks, self.names, self.unread, self.tables)

    def without(self, coordinates: Iterable[tuple[Source, Sequence[int]]]) -> "Readings":
        """The same runs with some coordinates set to zero."""
        blocks = dict(self.blocks)
        for source, rows in coordinates:
            blocks[source] = self.block(source, max(rows) + 1).copy()
            blocks[source][list(rows)] = 0
        return Readings(self.runs, blocks, self.names, self.unread, self.tables)


def joined(parts: Sequence[Readings]) -> Readings:
    """All the runs of `parts`, in order."""
    parts = [part for part in parts if part.runs]
    if len(parts) == 1:
        return parts[0]
    whole = Readings(sum(part.runs for part in parts))
    for part in parts:
        if len(whole.names) < _MOST_NAMES:
            whole.names.update(part.names)
        whole.unread |= part.unread
        for path, columns in part.tables.items():
            whole.tables.setdefault(path, {}).update(columns)
    for source in dict.fromkeys(chain.from_iterable(part.blocks for part in parts)):
        blocks = [part.blocks.get(source, ()) for part in parts]
        if len(widths := set(map(len, blocks))) > 1:
            blocks = [part.block(source, max(widths)) for part in parts]
        whole.blocks[source] = np.concatenate(blocks, axis=1)
    return whole
