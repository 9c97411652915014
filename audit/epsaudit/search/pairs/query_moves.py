"""Which vectors of answers to try."""

import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from epsaudit.domains.base import Pair
from epsaudit.domains.norms import Array
from epsaudit.search.pairs.base import CLIFFS, blocks, in_turns, one_of
from epsaudit.search.pairs.query_space import QuerySpace

# A single whole answer with up to so many values has every pair of them tried.
_MOST_ENUMERATED = 10_000
# The steps by which a mutant's base may slide. Noise is seldom wider than the last.
_SLIDES = (0.5, 1, 2, 4, 8, 16, 32)
# Random pairs that share a base share its runs too.
_CHANGES_FOR_A_BASE = 3
# One random change in ten is cut short, for faults that need less than a full step.
_SHARE_CUT_SHORT = 0.1
# So many patterns of change come first on the central base, and so many are tried on every other base.
_PATTERNS_FIRST, _PATTERNS_ELSEWHERE = 5, 8
# Of a long vector, patterns single out so many evenly spaced places.
_PLACES = 12
# A base is too large if a step is fewer than so many of its floats.
_FLOATS_IN_A_STEP = 2**20
# A base far out is so many steps from the centre, and a route to an outlier so many: beyond any usual noise.
_FAR_STEPS, _OUTLIER_STEPS = 1000, 2**12
# Random answers lie on a grid of a step over 2 to this power.
_GRID_BITS = 5
# A route across a cliff starts and ends so many steps from it.
_STEPS_BESIDE_A_CLIFF = 64


def initial_pairs(space: QuerySpace, rng: np.random.Generator) -> Iterator[Pair | None]:
    """Every pattern of change on the central base, in turns with the first patterns on other bases."""
    field = space.field
    centre = _centre(space)
    if space.length == 1 and field.whole and field.count <= _MOST_ENUMERATED:
        yield from _every_pair(space)
        if not field.has_outliers:
            return
    changes = [space.change(direction) for direction in _directions(space)]
    central = (space.place(centre, change) for change in changes)
    yield from islice(central, _PATTERNS_FIRST)
    # One answer far ahead of the others, as when a choice among them is all but certain.
    ahead = np.where(np.arange(space.length) == 0, *map(space.level, field.typical[::-1]))
    yield from (space.place(ahead, change) for change in changes[:2])
    first = changes[:_PATTERNS_ELSEWHERE]
    elsewhere = (
        space.place(_bases(space, change)[which], change)
        for turn in range(len(first))
        for which in range(len(_bases(space, first[0])))
        for change in [first[(turn + which) % len(first)]]
    )
    yield from in_turns(central, elsewhere)
    while True:
        base = _random_base(space, rng)
        for _ in range(_CHANGES_FOR_A_BASE):
            share = rng.random() if rng.random() < _SHARE_CUT_SHORT else 1
            yield space.place(base, space.change(_random_direction(space, rng)) * share)


def _every_pair(space: QuerySpace) -> Iterator[Pair]:
    """One whole answer: the longest steps first, from the centre and the edges, then all the rest."""
    low, high = map(int, space.field.typical)
    for step in range(min(math.floor(space.sensitivity), high - low), 0, -1):
        starts = range(low, high - step + 1)
        for start in chain([starts[len(starts) // 2], low, starts[-1]], starts[::2], starts[1::2]):
            yield Pair(space.level(start), space.level(start + step))


def _centre(space: QuerySpace) -> Array:
    """The middle of the bounds, unless floats are too coarse there for a step."""
    middle = space.values.at(0.5)
    has_room = space.field.whole or math.ulp(middle) * _FLOATS_IN_A_STEP < space.sensitivity
    return space.level(middle if has_room else 0)


def _directions(space: QuerySpace) -> Iterator[Array]:
    length = space.length
    places = np.arange(length)

    def split(at: int) -> Array:
        return np.where(places < at, 1.0, -1.0)

    def only(*where: int) -> Array:
        return np.asarray(
            sum((places == at % length) * sign for at, sign in zip(where, (1.0, -1.0), strict=False))
        )

    others = np.unique(np.linspace(0, length - 1, _PLACES).astype(int))[1:-1].tolist()
    together = [split(length), split(1), split(length // 2), split(length - 1), 1.0 - 2 * (places % 2)]
    apart = [only(0), only(-1), only(0, 1), only(length // 2), only(0, -1)]
    leading = {
        "linf": [*together[:3], apart[0], *together[3:], apart[1]],
        "l2": [apart[0], together[0], *apart[1:3], together[4]],
        "l1": [*apart[:4], together[0]],
    }[space.norm]
    splits = [split(at) for at in others] if space.norm == "linf" else together[1:3]
    lone = [2 * only(at) - 1 for at in others[::3]] if space.norm == "linf" else apart[4:]
    rest = list(in_turns(splits, map(only, others), lone))
    for direction in chain(leading, (-d for d in leading), rest, (-d for d in rest)):
        if direction.any():
            yield direction


def _bases(space: QuerySpace, change: Array) -> list[Array]:
    """Symmetric about the centre, at the bounds, at zero, sloping either way, converging, and far out."""
    low, high = map(space.level, space.field.typical)
    slope, far = space.field.decode(space.values.spread(space.length)), _FAR_STEPS * space.sensitivity
    return [
        space.slide(_centre(space), -change / 2)[1],
        *(low, high, space.level(0)),
        *(slope, slope[::-1]),
        np.where(change > 0, low, high),
        *(space.level(space.values.at(0.5) + way) for way in (far, -far)),
    ]


def _random_base(space: QuerySpace, rng: np.random.Generator) -> Array:
    match one_of(["centre", "level", "corner", "any"], rng):
        case "centre":
            return _centre(space)
        case "level":
            return space.level(_random_answers(space, rng, 1).item())
        case "corner":
            return np.where(rng.integers(2, size=space.length), *map(space.level, space.field.typical))
    return _random_answers(space, rng, space.length)


def _random_answers(space: QuerySpace, rng: np.random.Generator, count: int) -> Array:
    """Typical answers, on a grid coarse enough that adding a round step is exact."""
    field = space.field
    answers = field.decode(space.values.draw(rng, count))
    if field.whole:
        return answers
    grid = 2.0 ** (math.frexp(min(space.sensitivity, space.widest))[1] - _GRID_BITS)
    return np.asarray((answers - answers % grid).clip(field.low, field.high))


def _random_direction(space: QuerySpace, rng: np.random.Generator) -> Array:
    """Random signs on one answer, on some or on all."""
    signs = rng.choice([-1.0, 1.0], space.length)
    match one_of(["all" if space.norm == "linf" else "one", "some", "all"], rng):
        case "one":
            return np.asarray(signs * (np.arange(space.length) == rng.integers(space.length)))
        case "some":
            return np.asarray(signs * (rng.random(space.length) < rng.random()))
    return signs


def mutation(space: QuerySpace, pair: Pair, steps: int, rng: np.random.Generator) -> Pair | None:
    """Another base or another change, at most `steps` long."""
    change = (pair.b - pair.a).astype(float)
    if one_of(["base", "change"], rng) == "base":
        return space.place(_shifted(space, pair.a, change, rng), change, steps)
    turned = space.change(_turned(change, rng), steps)
    # Keeping the midpoint makes a flipped answer swap its two values.
    base = one_of([pair.a, space.slide(pair.a, (change - turned) / 2)[1]], rng)
    return space.place(base, turned, steps)


def _random_block(length: int, rng: np.random.Generator) -> slice:
    """One answer half of the time; else the first or last few, a stretch in between, or all."""
    start, other = sorted(rng.integers(length, size=2).tolist())
    one = int(rng.integers(length))
    several = [slice(one + 1), slice(one, None), slice(start, other + 1), slice(None)]
    return one_of([slice(one, one + 1), one_of(several, rng)], rng)


def _turned(change: Array, rng: np.random.Generator) -> Array:
    """The change with a block flipped, stilled or filled, a boundary moved, or two answers swapped."""
    turned, block = change.copy(), _random_block(len(change), rng)
    boundaries = np.flatnonzero(change[1:] != change[:-1]).tolist()
    match one_of(["flip", "still", "fill", "swap"] + ["move a boundary"] * bool(boundaries), rng):
        case "flip":
            turned[block] *= -1
        case "still":
            turned[block] = 0
        case "fill":
            turned[block] = np.abs(change).max() * one_of([1, -1], rng)
        case "swap":
            swapped = [one_of(np.flatnonzero(change).tolist(), rng), int(rng.integers(len(change)))]
            turned[swapped] = change[swapped[::-1]]
        case _:
            at, side = one_of(boundaries, rng), rng.integers(2)
            turned[at + side] = change[at + 1 - side]
    return turned


def _shifted(space: QuerySpace, base: Array, change: Array, rng: np.random.Generator) -> Array:
    """The base with a block, or the answers that do not change, slid a way, put at a bound, or drawn anew."""
    places: list[Any] = [_random_block(space.length, rng)] * 2 + [change == 0] * bool((change == 0).any())
    match one_of(["slide", "bound", "draw"], rng):
        case "slide":
            size = space.sensitivity * one_of(_SLIDES, rng) * one_of([1, -1], rng)
            target = space.slide(base, np.full(space.length, size))[1]
        case "bound":
            target = space.level(one_of(space.field.typical, rng))
        case _:
            target = _random_base(space, rng)
    shifted, where = base.copy(), one_of(places, rng)
    shifted[where] = target[where]
    return shifted


def distant(space: QuerySpace) -> Iterator[Pair]:
    """From the centre to the bounds, and across each total at which a number type gives out."""
    field, centre = space.field, _centre(space)
    first = np.arange(space.length) == 0
    low, high = map(space.level, field.typical)
    yield from (Pair(centre, high), Pair(centre, low), Pair(centre, np.where(first, high, low)))
    zero = space.level(0)
    for sign, cliffs in ((1, CLIFFS), (-1, CLIFFS[:3])):
        for cliff in cliffs:
            # A short way across, so that a smooth trend in the output does not hide the jump.
            margin = math.ceil(min(_STEPS_BESIDE_A_CLIFF * space.sensitivity, cliff / 4))
            for sharing in dict.fromkeys((space.length, 1) if cliff in CLIFFS[:2] else (space.length,)):
                ends = [sign * (cliff // sharing + side * margin) for side in (-1, 1)]
                if field.low <= sign * (cliff // sharing) <= field.high:
                    a, b = (
                        np.where(np.arange(space.length) < sharing, space.level(end), zero) for end in ends
                    )
                    yield Pair(a, b)
    if field.has_outliers:
        for sign in (1, -1):
            yield Pair(centre, space.level(space.values.at(0.5) + sign * _OUTLIER_STEPS * space.sensitivity))


def simplifications(space: QuerySpace, pair: Pair, steps: int) -> Iterator[Pair | None]:
    """A base nearer to zero, fewer moved answers, rounder numbers."""
    field, change = space.field, (pair.b - pair.a).astype(float)
    bases = [field.decode(words) for words in space.values.simpler(field.words(pair.a))]
    for base in bases:
        yield space.place(base, change, steps)
    moved = np.flatnonzero(change)
    for block in blocks(len(moved)):
        b = pair.b.copy()
        b[moved[block]] = pair.a[moved[block]]
        yield Pair(pair.a, b) if space.distance(pair.a, b) <= steps else None
    for block in blocks(space.length):
        base = pair.a.copy()
        base[block] = bases[0][block]
        yield space.place(base, change, steps)
    for words in space.values.simpler(field.words(pair.b)):
        b = np.where(change != 0, field.decode(words), pair.b)
        yield Pair(pair.a, b) if space.distance(pair.a, b) <= steps else None
