"""The part of a canary script that reads an output as named numbers. It is copied into the script as it is.

It gives the names that `outputs/canaries.py` gives, for the common kinds of output, and needs only NumPy.
"""

import dataclasses
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any

import numpy as np

Name = tuple[str, ...]


class Frame(dict[Any, Any]):
    """A table's columns, with its row labels as more columns in `index`."""

    index: dict[str, Any]


class Fields(dict[Any, Any]):
    """An object's attributes."""


def plain(value: Any) -> Any:
    """An output as numbers, text, lists, sets, dicts and numeric arrays."""
    if value is None or isinstance(value, int | float | str | bytes):
        return value.item() if isinstance(value, np.generic) else value
    if hasattr(value, "iloc"):
        return _from_pandas(value)
    if dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        names = getattr(value, "_fields", None) or [field.name for field in dataclasses.fields(value)]
        return Fields({name: plain(getattr(value, name)) for name in names})
    if isinstance(value, Mapping):
        return {plain(key): plain(part) for key, part in value.items()}
    for method in "to_pandas", "toarray":
        if hasattr(value, method):
            return plain(getattr(value, method)())
    if hasattr(value, "__array__"):
        array = np.asarray(value.detach() if hasattr(value, "detach") else value)
        return array if array.ndim and array.dtype.kind in "biuf" else plain(array.tolist())
    if isinstance(value, Iterable):
        kind = frozenset if isinstance(value, Set) else tuple if isinstance(value, tuple) else list
        return kind(map(plain, value))
    return float(value) if hasattr(value, "__float__") else None


def _from_pandas(value: Any) -> Any:
    labels = plain(value.index.tolist())
    is_unlabelled = labels == list(range(len(labels)))
    if value.ndim == 1 and type(value.index).__name__ == "RangeIndex" and is_unlabelled:
        return plain(value.to_numpy())
    if value.ndim == 1 and value.index.is_unique:
        return dict(zip(labels, plain(value.tolist()), strict=True))
    columns = value.to_frame() if value.ndim == 1 else value
    frame = Frame({plain(name): plain(column.to_numpy()) for name, column in columns.items()})
    frame.index = {} if is_unlabelled else _rows(labels, "index")
    return frame


def part_of(value: Any, path: tuple[Any, ...]) -> Any:
    """Only what lies at `path`, still in its place."""
    if not path:
        return value
    is_sequence = isinstance(value, list | tuple | np.ndarray)
    parts = dict(enumerate(value)) if is_sequence else value if isinstance(value, dict) else {}
    key = int(path[0]) if path[0] not in parts and str(path[0]).isdigit() else path[0]
    if key not in parts and type(value) is not dict and key in range(-len(parts), len(parts)):
        key = list(parts)[key]
    kept = {key: part_of(plain(parts[key]), path[1:])} if key in parts else {}
    if isinstance(value, Frame) and value.index:
        frame = Frame(kept)
        frame.index = value.index
        return frame
    return Fields(kept) if isinstance(value, Fields) else kept


def label(value: Any) -> str:
    """A key or a cell as text."""
    if isinstance(value, float):
        value = float(f"{value:.12g}")
        return str(int(value)) if value.is_integer() else repr(value)
    if isinstance(value, int):
        return str(int(value))
    return value if isinstance(value, str) and value.removeprefix("-").isdecimal() else repr(value)


def _numbers(values: Any) -> Any:
    if isinstance(values, np.ndarray) or all(one is None or isinstance(one, int | float) for one in values):
        return np.nan_to_num(np.array(values, float).ravel()).clip(-1e100, 1e100)
    return None


def _cells(record: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(record, dict):
        for key, part in record.items():
            yield from _cells(part, f"{name}.{key}" if name else str(key))
    elif isinstance(record, list | tuple | np.ndarray):
        for place, part in enumerate(record):
            yield from _cells(plain(part), f"{name}#{place}")
    else:
        yield name or "value", record


def _rows(rows: Any, name: str = "") -> dict[str, Any]:
    records = [dict(_cells(row, name)) for row in rows]
    names = dict.fromkeys(itertools.chain.from_iterable(records))
    return {column: [record.get(column) for record in records] for column in names}


def _table(value: Any) -> dict[Any, Any]:
    """The columns of anything that has rows."""
    if isinstance(value, tuple) and all(isinstance(part, list | np.ndarray) for part in value):
        value = {f"#{place}": part for place, part in enumerate(value)}
    if not isinstance(value, dict):
        return _rows(value.tolist() if isinstance(value, np.ndarray) else value)
    columns = {**getattr(value, "index", {}), **value}
    lists = {
        name: cells.tolist() if isinstance(cells, np.ndarray) else cells for name, cells in columns.items()
    }
    return {name: cells for name, cells in lists.items() if isinstance(cells, list)}


class Reading:
    """The numbers of one output, by name.

    `names` are those that will be asked for. `levels` holds the canaries' values in each real column of the
    input, and a row of the output counts under the nearest of them.
    """

    def __init__(self, names: Iterable[Name], levels: dict[str, tuple[float, ...]]) -> None:
        self.names, self.levels = set(names), levels
        # Each question about rows: its form, the column that it reads if any, and those that pick the row.
        self.queries = set()
        for form, *labels in (name for name in self.names if " where " in name[0]):
            start = len(labels) - 2 * form.count("{} = {}")
            column = () if form.startswith("count(") else (labels[start - 1],)
            self.queries.add((form, column, tuple(labels[start::2])))

    def __call__(self, out: Any) -> dict[Name, Any]:
        self.found: dict[Name, Any] = {}
        self.read(out, "out", ())
        return self.found

    def read(self, value: Any, path: str, labels: Name) -> None:
        if isinstance(value, int | float):
            self.found[path, *labels] = float(_numbers([value])[0])
        elif isinstance(value, dict | list | tuple | frozenset | np.ndarray):
            self.read_rows(value, path, labels)
            self.read_container(value, path, labels)
        elif isinstance(value, str) and len(value) > 80:
            try:
                self.read(json.loads(value), f"json.loads({path})", labels)
            except ValueError:
                numerals = re.findall(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?", value)
                self.found[f"numbers({path})", *labels] = _numbers(list(map(float, numerals)))
        else:
            self.found[path + " is {}", *labels, label(value)] = 1.0

    def read_container(self, value: Any, path: str, labels: Name) -> None:
        if isinstance(value, Frame):
            self.read_columns(value, path, labels)
        elif not len(value):
            self.found[path + " is empty", *labels] = 1.0
        elif isinstance(value, frozenset):
            return
        elif not isinstance(value, dict) and (numbers := _numbers(value)) is not None:
            self.found[path, *labels] = numbers
        else:
            if not isinstance(value, dict):
                self.read_columns(_table(value), path + "[:]", labels)
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                keys = tuple(map(label, key if isinstance(key, tuple) else (key,)))
                blanks = ", ".join(["{}"] * len(keys))
                self.found[f"{path} has {blanks}", *labels, *keys] = 1.0
                self.read(part, f"{path}[{blanks}]", (*labels, *keys))

    def read_columns(self, columns: dict[Any, Any], path: str, labels: Name) -> None:
        for key, cells in columns.items():
            keys = tuple(map(label, key if isinstance(key, tuple) else (key,)))
            if not len(cells):
                self.found[path + " is empty", *labels] = 1.0
            elif (numbers := _numbers(cells)) is not None:
                self.found[f"{path}[{', '.join(['{}'] * len(keys))}]", *labels, *keys] = numbers

    def read_rows(self, value: Any, path: str, labels: Name) -> None:
        """Count the rows that have each key, or read a number from them."""
        starts = f"count({path} where ", f"({path}[{{}}] where "
        if not any(form.startswith(starts) for form, _, _ in self.queries):
            return
        table = {label(name): cells for name, cells in _table(value).items()}
        snapped = dict(table)
        for name, levels in self.levels.items():
            if levels and label(name) in table and (numbers := _numbers(table[label(name)])) is not None:
                middles = np.add(levels[1:], levels[:-1]) / 2
                snapped[label(name)] = np.take(levels, np.searchsorted(middles, numbers)).tolist()
        for form, column, keys in self.queries:
            if form.startswith(starts) and {*column, *keys} <= set(table):
                cells = (map(label, (table if column else snapped)[key]) for key in keys)
                rows = list(zip(*cells, strict=False))
                figures = dict(zip(rows, table[column[0]], strict=False)) if column else Counter(rows)
                for row, figure in figures.items():
                    conditions = itertools.chain(*zip(keys, row, strict=True))
                    if isinstance(figure, int | float):
                        self.found[form, *labels, *column, *conditions] = float(_numbers([figure])[0])
