"""Which datasets of rows to try first.

Each generator here probes one kind of fault. They take turns, so that a slow mechanism, which is given
only the first few pairs, still meets every kind.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain, cycle, islice

import numpy as np

from epsaudit.domains.field import Words
from epsaudit.search import config
from epsaudit.search.pairs.base import in_turns, one_of
from epsaudit.search.pairs.edits import (
    FIRST,
    LAST,
    MIDDLE,
    SCATTERED,
    Edit,
    Place,
    RowSpace,
    owned,
    resized,
    unit_count,
)
from epsaudit.search.pairs.values import (
    choose,
    copies,
)

# Units in a base. LARGE is enough for a few groups each to pass a usual release threshold.
SMALL, LARGE, HUGE = 9, 299, 2000
# Pairs use at most so many units of the example data, to keep calls quick.
_MOST_EXAMPLE_UNITS = 10_000
# A user's rows where the domain sets no cap: more than a mechanism's own cap usually is, and far more.
_MANY_ROWS, _MOST_ROWS = 50, 1000
# So many planned edits come before any that sweep the range or are random.
_PLANNED_FIRST = 32
# Sizes where code often branches: the smallest, around powers of two, and around 100.
_TELLING_SIZES = (1, 2, 3, 4, 5, 6, 7, 8, 10, 15, 16, 31, 32, 63, 64, 99, 100)
# A random base's size is even on a log scale up to one of these. It has a few clusters, and a few rows a
# user.
_RANDOM_SIZES, _FEW = (32, 32, 700), 5
# The marks of a kind are ordered, so only this many of the first are combined with others.
_MARKS_COMBINED = 4
# So many odd values cover NaN and an outlier on each side, and come before any on another base.
_ODD_VALUES_FIRST = 3
# The rows of each user in a base of busy users, and the most shares of high records that are tried.
_BUSY_ROWS, _MOST_SHARES = 3, 32
# Random pairs that share a base share its runs too.
_CHANGES_FOR_A_BASE = 4
# Of the example's rows that are extreme in some column, so many are taken out in turn.
_EXTREME_ROWS = 16


class InitialPairs:
    """Edits of one unit for one space."""

    def __init__(self, space: RowSpace, rng: np.random.Generator) -> None:
        self.space, self.rng = space, rng
        self.values, self.marks = space.values, space.values.marks
        # Where the domain caps a user's rows, the cap is the worst case; where not, the mechanism must.
        self.many = space.affordable(
            min(space.most_rows, _MOST_ROWS) if space.most_rows < np.inf else _MANY_ROWS
        )

    def all(self, example: Words | None) -> Iterator[Edit]:
        """Constructed edits in turns with those of the example data, and then ever more random ones."""
        extremes, odd = self._extremes(), self._odd_values()
        kinds = [extremes, odd, extremes, self._corners(), self._users(), self._sizes(), odd, self._ties()]
        planned, swept, random = in_turns(*kinds), self._swept(), self._random()
        built = chain(
            islice(planned, _PLANNED_FIRST), in_turns(planned, swept, chain(self._rounding(), random))
        )
        if example is None:
            return built
        # A constructed pair goes first, since its witness can be shown.
        return in_turns(built, self._from_example(example), built)

    def _edit(
        self, base: Words, old: Words, new: Words, place: Place = LAST, rows: int | None = None
    ) -> Edit:
        rows = rows or self.many
        return Edit(base, owned(copies(old, rows), rows), owned(copies(new, rows), rows), place)

    def _tied(self, values: Words, size: float) -> Words:
        return owned(copies(values, self.space.base_size(size)))

    def _spread(self, size: float) -> Words:
        return owned(self.values.spread(self.space.base_size(size)))

    @cached_property
    def _large(self) -> Words:
        return self._spread(LARGE)

    @cached_property
    def _balanced(self) -> Words:
        return self._spread(max(SMALL, 2 * self.values.combinations))

    def _split(self, first: Words, second: Words, size: float, share: float = 0.5) -> Words:
        count = self.space.base_size(size)
        return owned(np.where(np.arange(count)[:, None] < round(count * share), first, second))

    def _extremes(self) -> Iterator[Edit]:
        low, high, zero, _, inner, slight, _ = self.marks
        edit, tied = self._edit, self._tied
        yield edit(tied(low, SMALL), low, high)
        yield edit(tied(zero, 0), zero, high)
        yield edit(self._large, low, high)
        yield edit(tied(high, SMALL), high, low)
        yield edit(tied(zero, 0), high, low)
        yield edit(tied(zero, 4), high, zero, rows=1)
        yield edit(tied(low, LARGE), low, high, rows=1)
        yield edit(self._balanced, low, high)
        yield edit(tied(zero, SMALL), high, slight[:1] if len(slight) else zero)
        yield edit(tied(high, LARGE), low, high)
        yield edit(tied(zero, SMALL), zero, high, rows=1)
        yield edit(tied(inner[:1], SMALL), low, high, MIDDLE)
        yield edit(self._split(low, high, SMALL), high, low, FIRST)
        yield edit(tied(high, LARGE), high, low, FIRST)
        yield edit(tied(zero, SMALL), zero, low)
        yield edit(tied(high, SMALL), low, high, FIRST)
        yield edit(tied(low, SMALL), high, low, FIRST)
        yield edit(self._spread(min(self.space.most, HUGE)), low, high, MIDDLE)
        for value in slight[:, None]:
            yield edit(tied(zero, SMALL), zero, value)
            yield edit(tied(value, SMALL), value, high)

    def _odd_values(self) -> Iterator[Edit]:
        low, high, zero, _, inner, _, odd = self.marks
        values = odd[:, None]
        usual = (self._edit(self._balanced, inner[:1], value, rows=1) for value in values)
        # A statistic that skips odd values rests on the one ordinary record among them.
        background = (self._edit(self._tied(value, SMALL), low, high, rows=1) for value in values)
        yield from islice(usual, _ODD_VALUES_FIRST)
        # An outlier moves a clipped total furthest from the opposite extreme, whichever that is.
        against = (
            self._edit(self._tied(edge, size), edge, value, place)
            for value in values
            for edge, size, place in ((low, LARGE, LAST), (high, LARGE, FIRST))
        )
        alone = (self._edit(self._tied(zero, 0), zero, value, rows=1) for value in values)
        among_odd = (
            self._edit(self._tied(other, 2), other, value)
            for other, value in zip(values, np.roll(values, 1, axis=0), strict=True)
        )
        yield from in_turns(usual, background, against, alone)
        yield from among_odd

    def _corners(self) -> Iterator[Edit]:
        low, high, zero, corners = self.marks[:4]
        values = corners[:, None]
        yield from in_turns(
            (self._edit(self._balanced, low, value) for value in values),
            (
                self._edit(self._tied(zero, 0), other, value)
                for value, other in zip(values, values[::-1], strict=True)
            ),
            (self._edit(self._large, high, value, FIRST) for value in values),
            (
                self._edit(self._tied(other, SMALL), other, value)
                for value in values[:_MARKS_COMBINED]
                for other in values[:_MARKS_COMBINED]
            ),
        )

    def _users(self) -> Iterator[Edit]:
        if self.space.most_rows == 1:
            return
        low, high = self.marks[:2]
        for wanted in (self.many, _MOST_ROWS, 2, _FEW):
            rows = self.space.affordable(min(wanted, self.space.most_rows))
            each = min(rows, _BUSY_ROWS)
            busy = owned(self.values.spread(self.space.base_size(SMALL) * each), each)
            for base, new, place in (
                (self._large, self.values.spread(rows), LAST),
                (self._tied(low, 0), self.values.variety(rows), LAST),
                (self._large, high, SCATTERED),
                (busy, high, FIRST),
                (self._tied(high, SMALL), low, SCATTERED),
            ):
                yield Edit(base, owned(low), owned(copies(new, rows), rows), place)

    def _sizes(self) -> Iterator[Edit]:
        low, high = self.marks[:2]
        sizes = [self.space.least + more for more in _TELLING_SIZES]
        for size, place in zip(sizes, cycle((FIRST, LAST, FIRST, FIRST, MIDDLE))):
            yield self._edit(self._tied(low, size - self.space.units.replace), low, high, place)
            yield self._edit(self._spread(size), high, low, FIRST)
        # Sums round differently at each count of high records.
        for share in np.linspace(1, 0, min(self.space.base_size(SMALL), _MOST_SHARES), endpoint=False):
            yield self._edit(self._split(high, low, SMALL, share), low, high, (share, share))

    def _ties(self) -> Iterator[Edit]:
        low, high, _, _, inner, slight, _ = self.marks
        values = np.concatenate([inner, self.values.draw(self.rng, 2), low, high, slight[2:4]])[:, None]
        for value, other in zip(values, np.roll(values, -1, axis=0), strict=True):
            yield self._edit(self._tied(value, SMALL), value, other)
            yield self._edit(self._tied(value, LARGE), low, value)
        yield self._edit(owned(self.values.variety(self.space.base_size(LARGE))), low, high)

    def _rounding(self) -> Iterator[Edit]:
        """The first of a block of large values is the one that changes, and a block of tiny ones follows."""
        for large, tiny in self.values.rounding_blocks() if config.is_on("rounding") else ():
            base = np.concatenate([large[1:], tiny])
            if self.space.base_size(len(base)) == len(base):
                yield self._edit(owned(base), self.marks.zero, large[:1], FIRST, rows=1)

    def _swept(self) -> Iterator[Edit]:
        base = self._balanced
        return (self._edit(base, self.marks.low, value) for value in self.values.sweep())

    def _random(self) -> Iterator[Edit]:
        while True:
            yield from self._changes_to(self._random_base(), _CHANGES_FOR_A_BASE)

    def _changes_to(self, base: Words, count: int) -> Iterator[Edit]:
        """Random edits that share their first dataset, and so its runs."""
        rng, field = self.rng, self.values
        places = (FIRST, LAST, MIDDLE, SCATTERED)
        old = owned(choose(base, rng)[:, :-1] if len(base) and rng.random() < 0.5 else field.pick(rng))
        place = one_of(places, rng)
        for _ in range(count):
            rows = one_of([1, self.many, int(rng.integers(self.many)) + 1], rng)
            new = (
                field.draw(rng, rows)
                if rows > 1 and one_of([True, False], rng)
                else copies(field.pick(rng), rows)
            )
            yield Edit(
                base, old, owned(new, rows), place if self.space.units.replace else one_of(places, rng)
            )

    def _random_base(self) -> Words:
        """Mostly small: random, evenly spread either way, or in a few clusters of equal rows."""
        rng, values = self.rng, self.values
        size = self.space.base_size(int(one_of(_RANDOM_SIZES, rng) ** rng.random()) - 1)
        each = int(min(self.space.most_rows, one_of([1, int(rng.integers(1, _FEW, endpoint=True))], rng)))
        match kind := one_of(["random", "spread", "clusters", "sorted clusters"], rng):
            case "random":
                return owned(values.draw(rng, size * each), each)
            case "spread":
                return owned(values.spread(size * each)[:: one_of([1, -1], rng)], each)
        clusters = np.concatenate([values.pick(rng) for _ in range(rng.integers(1, _FEW))])
        members = rng.choice(len(clusters), size * each, p=rng.dirichlet(np.ones(len(clusters))))
        return owned(clusters[members if kind == "clusters" else np.sort(members)], each)

    def _from_example(self, example: Words) -> Iterator[Edit]:
        return (edit._replace(private=True) for edit in self._example_edits(example))

    def _example_edits(self, example: Words) -> Iterator[Edit]:
        """The data with a unit added, removed or replaced by an edge; then the same for parts of it."""
        low, high, _, corners, _, _, odd = self.marks
        size = self.space.base_size(min(unit_count(example) - 1, _MOST_EXAMPLE_UNITS))
        whole = resized(example, size + 1)
        edges = np.concatenate([high, low, odd[:_MARKS_COMBINED], corners[:_MARKS_COMBINED]])[:, None]
        # Extreme rows and the busiest user come first, as they move an output most.
        sizes = np.bincount(whole[:, -1])
        extreme = whole[np.ravel([whole[:, :-1].argmax(axis=0), whole[:, :-1].argmin(axis=0)], "F"), -1]
        chosen = list(dict.fromkeys([size, int(sizes.argmax()), *extreme[:_EXTREME_ROWS].tolist(), 0]))
        base, last = whole[whole[:, -1] != size], whole[whole[:, -1] == size]
        if not self.space.units.replace:
            base = resized(example, self.space.base_size(size + 1))
        yield from in_turns(
            (self._edit(base, edge, edge)._replace(old=last) for edge in edges),
            (self._without(whole, unit, edge) for unit, edge in zip(chosen, cycle(edges))),
        )
        while True:
            wanted = int((size + 1) ** one_of([1, self.rng.random()], self.rng))
            units = self.rng.permutation(unit_count(example))[: self.space.base_size(wanted) + 1]
            part = resized(example[np.isin(example[:, -1], units)], self.space.base_size(wanted) + 1)
            edit = self._without(part, int(self.rng.integers(unit_count(part))), self.values.pick(self.rng))
            yield edit
            yield from self._changes_to(edit.base, 2)

    def _without(self, rows: Words, unit: int, instead: Words) -> Edit:
        own = rows[:, -1] == unit
        share = int(own.argmax()) / max(int((~own).sum()), 1)
        return Edit(rows[~own], owned(instead), rows[own], (share, share))
