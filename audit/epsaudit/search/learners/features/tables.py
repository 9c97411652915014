"""Features of tables as multisets of rows: marginals, rows found by their keys, and matches with a record.

A table's columns are blocks whose coordinates are its rows. A dict is a table of keys and values.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from epsaudit.arrays import Floats, Ints
from epsaudit.outputs import text
from epsaudit.outputs.canary_tables import column_sets, row_counts, table_of
from epsaudit.outputs.convert import to_outcome
from epsaudit.outputs.doubles import NUMBERS, as_floats
from epsaudit.outputs.features import WHOLE, Feature, Place
from epsaudit.outputs.outcomes import bare
from epsaudit.outputs.precision import as_real
from epsaudit.outputs.readings import Readings, Source
from epsaudit.report.event_words import number_words, path_words

# A row of the input, by the names of its columns.
Record = Mapping[Any, Any]

# How many rows of outputs, over all runs of one side, are searched for values that lean to a side.
_ROWS_SEARCHED = 20_000
# Counts that are proposed for one table, of those that were searched for.
_MOST_COUNTS = 12
# Keys are laid out by run in at most this many numbers; the rarest keys are left out first.
_MOST_KEYED_NUMBERS = 4_000_000
# Runs that are looked at to tell what sort of column or key something is.
_GLANCE = 8
# A neighbour differs in a few records, or in one user's. Each adds a feature for every set of columns.
_MOST_RECORDS = 4
# With at most this many columns, a record is also matched on every three of them.
_MOST_COLUMNS_FOR_TRIPLES = 6


@dataclass(frozen=True)
class Table:
    """The table at `path`, with the source of each column by its name."""

    runs: Readings
    path: str
    columns: dict[str, Source]

    @cached_property
    def height(self) -> int:
        """The most rows that it has in any run."""
        return max(len(self.runs.blocks[source]) for source in self.columns.values())

    @property
    def is_dict(self) -> bool:
        """Whether its rows are the entries of a dict."""
        return self.columns.get("keys") == (f"{self.path}[keys]", "items")

    @property
    def is_made_up(self) -> bool:
        """Whether it is a dict that the reader made, of words or leaves, whose order means nothing."""
        return self.is_dict and (self.path, "kind") not in self.runs.blocks

    @cached_property
    def has_fixed_keys(self) -> bool:
        """Whether it is a dict of numbers with the same keys in every run, so that positions will do."""
        keys = self.cells("keys") if self.is_dict and "values" in self.columns else None
        return keys is not None and bool((keys == keys[:, :1]).all())

    def cells(self, name: str, runs: slice | Ints = slice(None)) -> Floats:
        """A column's values as features see them: a row for each row of the table, a column for each run."""
        source = self.columns[name]
        cells = self.runs.block(source, self.height)[:, runs]
        return cells if source.aspect == "items" else as_real(np.ascontiguousarray(cells))

    def is_discrete(self, name: str) -> bool:
        """Whether a column holds labels or whole numbers."""
        cells = self.cells(name, slice(None, None, 1 + self.runs.runs // _GLANCE))
        return not (np.abs(cells - np.rint(cells)) > 0).any()

    def shown(self, name: str, value: float) -> str:
        """A cell's value in words."""
        is_hash = self.columns[name].aspect == "items"
        return self.runs.names.get(value, "one particular label") if is_hash else number_words(value)

    def conditions(self, names: Sequence[str], values: Sequence[float]) -> str:
        """Words for the rows that hold these values in these columns."""
        cells = zip(names, values, strict=True)
        return " and ".join(f"{_column_words(name)} = {self.shown(name, value)}" for name, value in cells)

    def name_of_entry(self, key: float) -> str:
        """What to call a dict's value at the key with this hash."""
        shown = self.shown("keys", key)
        return shown if self.is_made_up else f"{self.path}[{shown}]"

    def name_of_row(self, row: int) -> str:
        """What to call the value at this position of a dict with fixed keys."""
        return self.name_of_entry(float(self.runs.blocks[self.columns["keys"]][row, 0]))

    def matches(self, names: Sequence[str], values: Sequence[float], shown: str = "") -> Feature:
        """The number of rows that hold these values in these columns."""
        places = tuple(Place(*self.columns[name], WHOLE, self.height) for name in names)
        words = f"{shown or self.conditions(names, values)} in {path_words(self.path.removesuffix('[*]'))}"
        return Feature("matches", places, tuple(values), words)


def _column_words(name: str) -> str:
    return f"column {name}" if name.isdigit() else name


def tables_in(runs: Readings) -> list[Table]:
    """Each table that has a column of labels or numbers."""
    tables = []
    for path, columns in runs.tables.items():
        sources = {}
        for name, column in columns.items():
            found = (Source(column, aspect) for aspect in ("items", "numbers", "sample"))
            present = [source for source in found if source in runs.blocks]
            if present:
                # A column of numbers with a few None has both; it counts as what it mostly holds.
                sources[name] = min(present, key=lambda source: _share_missing(runs.blocks[source]))
        if sources:
            tables.append(Table(runs, path, sources))
    return tables


def _share_missing(block: Floats) -> float:
    return float(np.isnan(block[:, :: 1 + block.shape[1] // _GLANCE]).mean())


def _row_codes(columns: Sequence[Floats]) -> Ints:
    """For each row of each run, a number from 0 up that equal rows share; −1 where a cell is missing."""
    # Importing pandas takes longer than a short audit, and most outputs hold no table.
    import pandas as pd

    codes, _ = pd.factorize(columns[0].ravel())
    for column in columns[1:]:
        own, distinct = pd.factorize(column.ravel())
        codes, _ = pd.factorize(np.where((codes < 0) | (own < 0), np.nan, codes * len(distinct) + own))
    return codes.reshape(columns[0].shape)


def _first_cells(codes: Ints) -> Ints:
    """For each code, the flat position of a cell that has it."""
    flat = codes.ravel()
    positions = np.zeros(flat.max() + 2, int)
    positions[flat] = np.arange(len(flat))
    return positions[:-1]


def _key_columns(table: Table) -> Sequence[str]:
    """The fewest columns of labels that tell the rows of a run apart, as in a group-by; else none."""
    if table.is_dict:
        return ["keys"]
    discrete = [name for name in table.columns if table.is_discrete(name)]
    labels = [name for name in discrete if table.columns[name].aspect == "items" or name.startswith("index")]
    leading = (discrete[:count] for count in range(1, len(discrete) + 1))
    glance = slice(None, None, 1 + table.runs.runs // _GLANCE)
    for names in [labels, *leading, *([name] for name in discrete[1:])]:
        if 0 < len(names) < len(table.columns):
            codes = np.sort(_row_codes([table.cells(name, glance) for name in names]), axis=0)
            if not ((codes[1:] == codes[:-1]) & (codes[1:] >= 0)).any():
                return names
    return []


def keyed_cells(table: Table) -> Iterator[tuple[Source, Floats, Callable[[int], Place]]]:
    """For each column of numbers: its source, a row of values for each key, and the place of each row."""
    names = _key_columns(table)
    keys = [table.cells(name) for name in names]
    if all(np.array_equal(key[:, 1:], key[:, :-1], equal_nan=True) for key in keys):
        return  # Positions find the same rows.
    codes = _row_codes(keys)
    counts = np.bincount(codes[codes >= 0])
    kept = np.argsort(-counts, kind="stable")[: _MOST_KEYED_NUMBERS // table.runs.runs]
    kept = np.sort(kept[counts[kept] > 1])
    if not len(kept):
        return
    row_of = np.full(len(counts) + 1, -1)
    row_of[kept] = np.arange(len(kept))
    positions, runs = (row_of[codes] >= 0).nonzero()
    rows, firsts = row_of[codes[positions, runs]], _first_cells(codes)[kept]
    for name, source in table.columns.items():
        if name not in names and source.aspect != "items":

            def place(row: int, name: str = name) -> Place:
                return _keyed_place(
                    table, name, {n: float(k.flat[firsts[row]]) for n, k in zip(names, keys, strict=True)}
                )

            cells = np.full((len(kept), table.runs.runs), np.nan)
            cells[rows, runs] = table.runs.block(source, table.height)[positions, runs]
            yield source, cells, place


def _keyed_place(table: Table, column: str, key: dict[str, float]) -> Place:
    if table.is_dict:
        name = table.name_of_entry(key["keys"]) + ("" if column == "values" else f"[{column!r}]")
    else:
        row = table.conditions(list(key), list(key.values()))
        name = (
            f"{_column_words(column)} in the row of {path_words(table.path.removesuffix('[*]'))} with {row}"
        )
    where = tuple((*table.columns[one], value) for one, value in key.items())
    return Place(*table.columns[column], 0, where=where, name=name)


def lopsided_counts(table: Table, sides: tuple[Ints, Ints]) -> list[Feature]:
    """Counts of the rows, on small sets of columns, that come much more often on one side."""
    if table.is_made_up or len(table.columns) < 2:
        return []
    discrete = [name for name in table.columns if table.is_discrete(name)]
    sets = [names for names in column_sets(discrete) if len(names) > 1]
    if not sets:
        return []
    a, b = (side[: 2 + _ROWS_SEARCHED // table.height] for side in sides)
    cells = {name: table.cells(name, np.concatenate([a, b])) for name in discrete}
    found = []
    for names in sets:
        codes = _row_codes([cells[name] for name in names])
        x, y = (
            np.bincount(part[part >= 0], minlength=codes.max() + 1) * len(a) / max(part.shape[1], 1)
            for part in np.hsplit(codes, [len(a)])
        )
        # The square root gives counts of any size about the same noise.
        lean = np.where(x + y < 2, 0, np.abs(np.sqrt(x) - np.sqrt(y)))
        firsts = _first_cells(codes)
        for code in np.argsort(-lean, kind="stable")[:_MOST_COUNTS]:
            found.append((lean[code], names, [float(cells[name].flat[firsts[code]]) for name in names]))
    found.sort(key=lambda entry: -entry[0])
    return [table.matches(names, values) for lean, names, values in found[:_MOST_COUNTS] if lean > 0]


def differing_records(a: Any, b: Any) -> list[Record]:
    """A few of the records that one of two datasets has and the other lacks, as the mechanism gets them."""
    tables = [table_of(bare(to_outcome(data, np.iinfo(np.int64).max))) or {} for data in (a, b)]
    names = max(map(list, tables), key=len)
    if not names or any(list(table) != names and any(table.values()) for table in tables):
        return []
    x, y = (row_counts({name: table.get(name, []) for name in names}, names) for table in tables)
    rows = [*[*(x - y)][: _MOST_RECORDS // 2], *[*(y - x)][:_MOST_RECORDS]][:_MOST_RECORDS]
    return [dict(zip(names, row, strict=True)) for row in rows]


def record_matches(table: Table, record: Record) -> Iterator[Feature]:
    """Counts of the rows that agree with a record, on each small set of the columns that they share."""
    by_name = {str(name).removeprefix("#"): value for name, value in record.items()}
    if len(by_name) == 1:
        # A single value may turn up in any column.
        shared = dict.fromkeys(table.columns, *by_name.values())
    else:
        shared = {name: by_name[name] for name in table.columns if name in by_name}
    if not shared and len(table.columns) == len(by_name):
        shared = dict(zip(table.columns, by_name.values(), strict=True))
    cells = {name: _as_cell(value, table.columns[name]) for name, value in shared.items()}
    names = [name for name, cell in cells.items() if cell == cell]
    sets: list[tuple[str, ...]]
    sets = [(name,) for name in names] if len(by_name) == 1 else column_sets(names)
    if len(by_name) > 1 and len(names) <= _MOST_COLUMNS_FOR_TRIPLES:
        sets += combinations(names, 3)
    for own in dict.fromkeys(sets):
        shown = " and ".join(f"{_column_words(name)} = {text.literal(shared[name])}" for name in own)
        yield table.matches(own, [cells[name] for name in own], shown)


def _as_cell(value: Any, source: Source) -> float:
    """The number that stands for a value in a column; NaN if it cannot be there."""
    if source.aspect == "items":
        return text.Hashes({})[text.literal(value)]
    return float(as_real(as_floats([value]))[0]) if type(value) in NUMBERS else np.nan
