"""Call a number in a table by its row's label, where an event knows only the row's position."""

from dataclasses import replace

import numpy as np

from epsaudit.outputs.event import Event
from epsaudit.outputs.features import WHOLE, Place
from epsaudit.outputs.readings import Readings, Source
from epsaudit.report.event_words import place_words

# Enough runs to see whether a row keeps its label.
_MOST_RUNS = 200
# A number stands out if it moves this many times more than the next, and than chance would move it.
_STANDS_OUT, _BY_CHANCE = 2, 3


def with_row_names(event: Event, sides: tuple[Readings, Readings]) -> Event:
    """The same event, to be put in words. A row is named only if it has the same label in all the runs."""
    if not all(side.runs for side in sides):
        return event
    tables = {column: (path, table) for path, table in sides[0].tables.items() for column in table.values()}

    def named(place: Place) -> Place:
        if place.name or place.aspect != "numbers" or place.from_end:
            return place
        if place.index != WHOLE:
            return (
                replace(place, name=_name(place, *tables[place.path], sides))
                if place.path in tables
                else place
            )
        if (row := _only_row_moved(place, sides)) is None:
            return place
        culprit = place_words(named(replace(place, index=row, width=1)))
        return replace(place, name=f"{place_words(place)} (where the pair moves {culprit} most)")

    features = (replace(term.feature, places=tuple(map(named, term.feature.places))) for term in event.terms)
    terms = (replace(term, feature=feature) for term, feature in zip(event.terms, features, strict=True))
    return replace(event, terms=tuple(terms))


def _only_row_moved(place: Place, sides: tuple[Readings, Readings]) -> int | None:
    """Of the many numbers that an event sums up, the one that differs far more than any other."""
    a, b = (place.rows(side.take(slice(_MOST_RUNS))) for side in sides)
    with np.errstate(all="ignore"):
        errors = np.sqrt(a.var(axis=1) / a.shape[1] + b.var(axis=1) / b.shape[1])
        shifts = np.nan_to_num(abs(a.mean(axis=1) - b.mean(axis=1)) / errors)
    if len(shifts) < 2 or shifts.max() / _STANDS_OUT <= max(np.sort(shifts)[-2], _BY_CHANCE):
        return None
    return int(shifts.argmax())


def _name(place: Place, path: str, table: dict[str, str], sides: tuple[Readings, Readings]) -> str:
    labels = {name: label for name, column in table.items() if (label := _label(column, place.index, sides))}
    own = next(name for name, column in table.items() if column == place.path)
    if table.get("keys") == f"{path}[keys]":
        inner = place.path.removeprefix(f"{path}[values]").removeprefix("[*]")
        return f"{path}[{labels['keys']}]{inner}" if "keys" in labels else ""
    row = ", ".join(f"{name} = {label}" for name, label in labels.items())
    return f"{own} in row {place.index} of {path.removesuffix('[*]')} ({row})" if row else ""


def _label(column: str, row: int, sides: tuple[Readings, Readings]) -> str:
    blocks = (side.blocks.get(Source(column, "items"), ()) for side in sides)
    rows = [block[row][:_MOST_RUNS].tolist() for block in blocks if row < len(block)]
    codes = {code for each in rows for code in each}
    return sides[0].names.get(codes.pop(), "") if len(rows) == len(sides) and len(codes) == 1 else ""
