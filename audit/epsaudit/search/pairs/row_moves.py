"""Changing a pair of datasets of rows: further apart, a little different, or plainer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from epsaudit.domains.field import Words
from epsaudit.domains.rows import MOST_ROWS
from epsaudit.domains.units import ranks
from epsaudit.search.pairs.base import CLIFFS, blocks, in_turns, one_of
from epsaudit.search.pairs.edits import FIRST, LAST, Edit, RowSpace, owned, resized, unit_count, with_values
from epsaudit.search.pairs.values import (
    choose,
    copies,
)

# The most rows in a dataset that is only a guess. Most mechanisms still answer quickly on so many.
LARGEST = 8192
# A total that crosses a cliff is worth a larger dataset than a guess is.
_LARGEST_FOR_A_CLIFF = 2**18
# About LARGEST over the golden ratio, and odd, so that any stretch of the shuffled rows covers the whole
# range.
_GOLDEN_STRIDE = 5063
# Growing datasets start above the initial pairs' sizes, and end at 64 MB. They repeat so many varied rows.
_FIRST_GROWN_SIZE, _MOST_GROWN_WORDS, _VARIED_ROWS = 1024, 2**23, 16
# Routes run over datasets of these sizes, so that a threshold is found on the smallest that shows it.
_SMALL, _MIDDLING = 32, 256
_FINE_LADDER, _COARSE_LADDER = (16, 64, _MIDDLING, 1024, LARGEST), (64, 1024, LARGEST)
# So many records of another value outnumber a small dataset's several times over.
_MAJORITY = 160
# A route across a cliff starts and ends so many records from it. So many crossings and odd values are tried.
_BESIDE_A_CLIFF, _MOST_CROSSINGS, _ODD_VALUES = 8, 10, 4


def stretched(space: RowSpace, edit: Edit, steps: int) -> Edit:
    """Copies of the changed units, as many as fit. The base gives way only if the size demands it."""
    room = space.most - (0 if space.units.replace else space.least)
    fitting = space.affordable(np.inf) * unit_count(edit.new) // max(len(edit.new), len(edit.old))
    steps = int(min(steps, room, max(fitting, unit_count(edit.new))))
    base = resized(edit.base, int(min(unit_count(edit.base), space.most - steps)))
    return edit._replace(base=base, old=resized(edit.old, steps), new=resized(edit.new, steps))


def mutation(space: RowSpace, edit: Edit, rng: np.random.Generator) -> Edit:
    """One random change: to the changed units, their place, the base's values or the base's size."""
    parts = ["new", "place", *["old"] * space.units.replace]
    parts += ["values"] * bool(len(edit.base)) + ["size"] * (space.least < space.most)
    match one_of(parts, rng):
        case "new" | "old" as side:
            return _with_part(edit, side, _other_units(space, getattr(edit, side), edit.base, rng))
        case "place":
            share = rng.random()
            return edit._replace(place=one_of([FIRST, LAST, (share, share)], rng))
        case "values":
            return edit._replace(base=_other_values(space, edit, rng))
        case _:
            return edit._replace(base=_other_size(space, edit, rng))


def _other_units(space: RowSpace, units: Words, base: Words, rng: np.random.Generator) -> Words:
    """The units with nearby values, any values, those of a row of the base, or another number of rows."""
    values, own = space.values, units[:, :-1]
    moves = ["nudge", "pick"] + ["copy"] * bool(len(base)) + ["repeat", "vary"] * (space.most_rows > 1)
    match move := one_of(moves, rng):
        case "nudge":
            return with_values(units, values.nudge(own, rng))
        case "pick":
            return with_values(units, values.pick(rng))
        case "copy":
            return with_values(units, choose(base, rng)[:, :-1])
    count = unit_count(units)
    wanted = len(units) / count * one_of([1 / 2, 2, 4], rng)
    rows = max(int(min(wanted, space.most_rows, space.affordable(LARGEST) / count)), 1)
    return resized(owned(copies(own, rows) if move == "repeat" else values.variety(rows), rows), count)


def _other_values(space: RowSpace, edit: Edit, rng: np.random.Generator) -> Words:
    """One row, a stretch of rows, all that equal one, or all, get a new value."""
    base = edit.base.copy()
    one, other = rng.integers(len(base), size=2).tolist()
    alike = (base[:, :-1] == base[one, :-1]).all(axis=1)
    stretches = [slice(one), slice(one, None), slice(min(one, other), max(one, other) + 1)]
    options: list[Any] = [slice(one, one + 1), slice(-1, None), *stretches, alike, slice(None)]
    rows = one_of(options, rng)
    match one_of(["nudge", "copy", "pick"], rng):
        case "nudge":
            base[rows, :-1] = space.values.nudge(base[rows, :-1], rng)
        case "copy":
            base[rows, :-1] = choose(np.concatenate([base[[other]], edit.old[:1], edit.new[:1]]), rng)[:, :-1]
        case _:
            base[rows, :-1] = space.values.pick(rng)
    return base


def _other_size(space: RowSpace, edit: Edit, rng: np.random.Generator) -> Words:
    """The base with a few units more or fewer, or half or twice as many."""
    present = unit_count(edit.base)
    wanted = one_of([present - 1, present + 1, present + 2, present // 2, min(2 * present, LARGEST)], rng)
    size = space.base_size(max(wanted, 0), unit_count(edit.new))
    if size < present:
        kept = rng.permutation(present) < size
        return np.asarray(edit.base[kept[ranks(edit.base[:, -1])]])
    if present and one_of(["repeat", "pick"], rng) == "repeat":
        return resized(edit.base, size)
    extra = owned(copies(space.values.pick(rng), size - present))
    extra[:, -1] += present
    return np.concatenate([resized(edit.base, present), extra])


def simplifications(space: RowSpace, edit: Edit) -> Iterator[Edit]:
    """Fewer units, fewer rows in a unit, then plainer values."""
    field, base = space.values, edit.base
    owners, present = ranks(base[:, -1]), unit_count(base)
    yield edit._replace(base=resized(base, min(present, space.base_size(0, unit_count(edit.new)))))
    cuts = [base[(owners < block.start) | (owners >= block.stop)] for block in blocks(present, 2)]
    yield from (edit._replace(base=cut) for cut in cuts)
    sides = ("new", "old") if space.units.replace else ("new",)
    if space.most_rows > 1:
        for name in (*sides, "base"):
            yield from (_with_part(edit, name, fewer) for fewer in _fewer_rows(getattr(edit, name)))
    # All parts at once first, so that ties between them survive.
    everything = np.concatenate([base, edit.old, edit.new])
    for values in field.simpler(everything[:, :-1]):
        parts = np.split(with_values(everything, values), [len(base), len(base) + len(edit.old)])
        yield edit._replace(base=parts[0], old=parts[1], new=parts[2])
    yield from in_turns(*(_plainer_part(space, edit, name) for name in ("base", *sides)))
    for block in blocks(present):
        inside = (owners >= block.start) & (owners < block.stop)
        yield edit._replace(base=base[~inside])
        yield edit._replace(base=np.where(inside[:, None], with_values(base, field.marks.zero), base))
    # Two at a time keeps the size odd or even.
    yield from (edit._replace(base=resized(base, present - fewer)) for fewer in (2, 1) if present > fewer)


def _with_part(edit: Edit, name: str, rows: Words) -> Edit:
    return Edit(**{**edit._asdict(), name: rows})


def _plainer_part(space: RowSpace, edit: Edit, name: str) -> Iterator[Edit]:
    rows = getattr(edit, name)
    for values in space.values.simpler(rows[:, :-1]) if len(rows) else ():
        yield _with_part(edit, name, with_values(rows, values))


def _fewer_rows(rows: Words) -> Iterator[Words]:
    """Each unit cut to one row, to half of the most that any has, and to one less."""
    owners = ranks(rows[:, -1])
    order = owners.argsort(kind="stable")
    numbers = np.empty_like(order)
    numbers[order] = np.arange(len(rows)) - np.searchsorted(owners[order], owners[order])
    most = int(numbers.max(initial=0)) + 1
    yield from (rows[numbers < kept] for kept in (1, most // 2, most - 1) if 0 < kept < most)


def far_apart(space: RowSpace) -> Iterator[Edit]:
    """Edits of many units, cheap and likely ones first."""
    return _rewrites(space) if space.units.replace else _growths(space)


def growing(space: RowSpace) -> Iterator[Edit]:
    """Edits of many units on varied rows, each four times as large as the last, up to a million rows."""
    values = space.values
    varied = values.spread(space.affordable(max(values.combinations, _VARIED_ROWS)))
    most = int(min(space.most, MOST_ROWS, _MOST_GROWN_WORDS // values.width))
    before = space.least
    while before < most or (space.units.replace and before == space.least):
        size = min(max(4 * before, _FIRST_GROWN_SIZE), max(most, space.least))
        rows = owned(copies(varied, size))
        if space.units.replace:
            yield Edit(rows[:0], rows, with_values(rows, values.marks.high))
        else:
            yield Edit(rows[:before], rows[:0], rows[before:])
        if size == before:
            return
        before = size


def _crossings(space: RowSpace) -> Iterator[tuple[Words, int]]:
    """An extreme value, and the number of copies of it whose total just reaches a cliff."""
    marks = space.values.marks
    most = min(space.most, space.affordable(_LARGEST_FOR_A_CLIFF))
    found = [
        (value, int(cliff // size) + 1)
        for cliff in CLIFFS
        if cliff > LARGEST
        for value in (marks.high, marks.low)
        for size in sorted(space.values.magnitudes(value))[-2:]
        if size and 1 <= cliff / size < (most if cliff >= 2**31 else min(most, LARGEST))
    ]
    return iter(sorted(found[:_MOST_CROSSINGS], key=lambda crossing: crossing[1] > LARGEST))


def _growths(space: RowSpace) -> Iterator[Edit]:
    """Ladders of sizes, for thresholds on a count; totals that cross a cliff; and a changing majority."""
    field = space.values
    low, high, _, _, inner, _, odd = field.marks

    def growth(values: Words, start: int, end: int, beside: Words | None = None) -> Edit:
        rows = owned(copies(values, max(space.size(end), space.size(start))))
        base, new = np.split(rows, [space.size(start)])
        return Edit(base if beside is None else owned(copies(beside, len(base))), new[:0], new)

    def ladder(values: Words, *rungs: int) -> Iterator[Edit]:
        return (
            growth(values, start, space.least + end) for start, end in zip((0, *rungs), rungs, strict=False)
        )

    varied = field.variety(space.affordable(LARGEST))
    varied = varied[np.arange(len(varied)) * _GOLDEN_STRIDE % len(varied)]
    yield from in_turns(
        ladder(high, *_FINE_LADDER),
        (
            growth(value, max(count - _BESIDE_A_CLIFF, 0), count + _BESIDE_A_CLIFF)
            for value, count in _crossings(space)
        ),
        [
            growth(high, _SMALL, space.least + _MAJORITY, beside=low),
            growth(low, _SMALL, space.least + _MAJORITY, beside=high),
        ],
        ladder(varied, *_COARSE_LADDER),
        (growth(value, 0, space.least + _SMALL, beside=low) for value in odd[:_ODD_VALUES, None]),
        ladder(inner[:1], _MIDDLING, LARGEST),
    )
    yield from ladder(low, _MIDDLING, LARGEST)


def _rewrites(space: RowSpace) -> Iterator[Edit]:
    """Small, middling and large datasets whose records all go from one value to another."""
    field = space.values
    low, high, zero, _, inner, _, odd = field.marks

    def rewrite(old: Words, new: Words, size: int) -> Edit:
        before, after = (owned(copies(values, space.size(size))) for values in (old, new))
        return Edit(before[:0], before, after)

    def at_size(size: int) -> Iterator[Edit]:
        varied = field.variety(space.size(size))
        yield rewrite(low, high, size)
        yield rewrite(varied, inner[:1], size)
        if size != _MIDDLING or space.most <= _MIDDLING:
            yield from (rewrite(old, new, size) for old, new in ((high, low), (varied, low), (varied, high)))
            yield from (rewrite(varied, value, size) for value in inner[1:, None])

    yield from in_turns(
        at_size(_SMALL),
        (rewrite(zero, value, count + _BESIDE_A_CLIFF) for value, count in _crossings(space)),
        at_size(_MIDDLING),
        (rewrite(low, value, _SMALL) for value in odd[:_ODD_VALUES, None]),
        at_size(LARGEST),
    )
