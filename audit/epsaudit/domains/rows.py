"""What Records and Table share: datasets of rows, grouped into privacy units."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from epsaudit.domains.base import Data, Neighbors
from epsaudit.domains.field import Field, OutsideDomain, Words, brief, counted
from epsaudit.domains.numbers import is_open, two_ends
from epsaudit.domains.routes import array_key
from epsaudit.domains.units import Units, Users, ranks
from epsaudit.errors import InputError, checked_count

Size = int | tuple[int, int | None] | None
MOST_ROWS = 1_000_000
_MOST_WORDS = 50_000_000


def is_replace(relation: object) -> bool:
    """Whether the relation is "replace" rather than "add_remove"."""
    name = str(relation).lower().replace("-", "_").replace("/", "_")
    if name not in ("add_remove", "replace"):
        raise InputError(
            ("the relation is missing" if relation is None else f"unknown relation {brief(relation)}")
            + ": say relation='add_remove' if the claim hides whether a record is present (unbounded DP), "
            "or relation='replace' if it hides only a record's value and the size is public (bounded DP). "
            "The wrong one convicts a correct mechanism, so there is no default."
        )
    return name == "replace"


class Rows(Neighbors):
    """A dataset is a matrix with the words of one value in each row, and then the user's id if any."""

    def __init__(self, field: Field, units: Units, size: Size, noun: str, capacity: float = math.inf) -> None:
        self.field, self.units, self._noun = field, units, noun
        self.least, self.most = least, most = _checked_size(size)
        if least * field.width > _MOST_WORDS:
            raise InputError(f"a dataset may hold at most {_MOST_WORDS:,} values; declare a smaller size")
        if least == most and not units.replace:
            raise InputError(
                f"adding or removing a {noun} changes the size, so size={least} leaves no neighbours: give a "
                f"range such as size=({least}, {least + 1}), leave size out, or use relation='replace'"
            )
        if most == 0:
            raise InputError(f"size=0 leaves no {noun} to replace")
        if capacity < max(least + (not units.replace), 1):
            raise InputError(f"the user column has only {capacity:g} ids, too few for this size")
        # How many users the id column can tell apart.
        self.capacity = capacity
        if units.replace and not field.has_two_values and units.most_rows == 1:
            raise InputError(f"there is nothing to replace a {noun} with: each is {field.describe()}")
        # With an owner after each row, numbered from 0.
        self.example: Words | None = None

    def _set_example(self, values: Words, owners: Words) -> None:
        if not 0 < len(values) <= MOST_ROWS:
            raise InputError(f"the example data has {len(values):,} rows; it needs 1 to {MOST_ROWS:,}")
        owners = ranks(owners)
        self._check_rows_per_user(owners)
        self.example = np.column_stack([values, owners])[owners.argsort(kind="stable")]

    def _check_rows_per_user(self, owners: Words) -> None:
        crowded = np.bincount(owners)[owners] > self.units.most_rows
        if crowded.any():
            raise OutsideDomain(int(crowded.argmax()), f"its user has more than {self.units.most_rows} rows")

    def values(self, data: Words) -> Words:
        """The rows without their ids."""
        return data[:, : self.field.width]

    def check(self, data: Data) -> None:
        units = self.units
        width = self.field.width + isinstance(units, Users)
        if not isinstance(data, np.ndarray) or data.shape[1:] != (width,) or data.dtype != np.int64:
            raise InputError("this is not a dataset of the declared fields")
        self.field.checked(self.values(data))
        if isinstance(units, Users):
            units.ids.checked(data[:, -1:])
            self._check_rows_per_user(ranks(data[:, -1]))
        if not self.least <= units.count(data) <= self.most:
            raise InputError(f"the data has {counted(units.count(data), self._noun)}, not {self._sizes()}")

    def adjacent(self, a: Data, b: Data) -> bool:
        return self.units.adjacent(a, b)

    def route(self, a: Data, b: Data) -> Sequence[Data]:
        return self.units.route(a, b)

    def key(self, data: Data) -> Hashable:
        return array_key(data)

    def _sizes(self) -> str:
        least, most, noun = self.least, self.most, self._noun
        if most == math.inf:
            return f"at least {counted(least, noun)}" if least else f"any number of {noun}s"
        return f"{least:,} to " * (least < most) + counted(int(most), noun)

    def describe(self) -> tuple[str, str, str]:
        unit, each = f"one {self._noun}", "each"
        relation = f"{unit} is {'replaced' if self.units.replace else 'added or removed'}"
        if isinstance(self.units, Users):
            cap = self.units.most_rows
            rows = "any number of rows" if cap == math.inf else f"at most {counted(int(cap), 'row')}"
            each = f"each with {rows}, each"
            relation = relation.replace(f"{unit} is", f"all rows of {unit} are")
        return unit, relation, f"{self._sizes()}, {each} {self.field.describe()}"

    def describe_change(self, a: Data, b: Data) -> str:
        units = self.units
        in_a, in_b = units.changed(a, b)
        steps, kept = max(units.count(a[in_a]), units.count(b[in_b])), units.count(a[~in_a])
        if not steps:
            return "nothing changes"
        who = counted(steps, self._noun)
        if units.replace:
            verb = "goes" if steps == 1 else "go"
            change = f"from {self._show(a[in_a])} to {self._show(b[in_b])}"
            if steps == 1 and not isinstance(units, Users):
                change = self.field.show_change(a[in_a], b[in_b])
            return f"{who} of {kept + steps:,} {verb} {change}"
        rows, done = (a[in_a], "removed, leaving") if in_a.any() else (b[in_b], "added to")
        verb = "is" if steps == 1 else "are"
        return f"{who} with {self._show(rows)} {verb} {done} {counted(kept, self._noun)}"

    def _show(self, rows: Words) -> str:
        values = self.values(rows)
        text = self.field.show(values)
        if (values != values[:1]).any():
            distinct = len(set(map(np.ndarray.tobytes, values)))
            text = f"{distinct:,} different values like {text}"
        return f"{counted(len(rows), 'row')} of {text}" if isinstance(self.units, Users) else text

    def _shared_spec(self) -> dict[str, Any]:
        size = (
            self.least
            if self.least == self.most
            else [self.least, None if self.most == math.inf else self.most]
        )
        return {"relation": "replace" if self.units.replace else "add_remove", "size": size}


def _checked_size(size: object) -> tuple[int, float]:
    if size is None:
        return 0, math.inf
    start, end = two_ends("size", size) if isinstance(size, tuple | list) else (size, size)
    least = checked_count("size", 0 if start is None else start, 0, MOST_ROWS)
    return least, math.inf if is_open(end, math.inf) else checked_count("the largest size", end, least)
