"""Pairs of single values, for the local model."""

from collections.abc import Iterator
from itertools import chain, combinations

import numpy as np

from epsaudit.domains.base import Data, Pair
from epsaudit.domains.local import Local
from epsaudit.search.pairs.base import PairGenerator, in_turns, unrepeated
from epsaudit.search.pairs.values import MOST_SWEPT, value_generator

# Of a field with too many values to try them all, so many evenly spread ones are paired.
_SPREAD_VALUES = 16


class LocalPairs(PairGenerator):
    """Any two values of a field."""

    def __init__(self, neighbors: Local) -> None:
        super().__init__(neighbors)
        self.values = value_generator(neighbors.field)

    def initial_pairs(self, rng: np.random.Generator) -> Iterator[Pair]:
        return unrepeated(self._planned(rng), self.neighbors.key)

    def _planned(self, rng: np.random.Generator) -> Iterator[Pair]:
        field, marks = self.values, self.values.marks
        yield Pair(marks.low, marks.high)
        few = field.count <= MOST_SWEPT
        values = list(field.spread(int(field.count) if few else _SPREAD_VALUES)[:, None])
        landmarks = list(field.landmarks[:, None])
        yield from in_turns(
            (Pair(marks.low, value) for value in marks.odd[:, None]),
            # Two values at a time, so that all are seen early.
            (Pair(values[at], values[(at + 1) % len(values)]) for at in range(0, len(values), 2)),
            (Pair(marks.high, value) for value in ([] if few else chain(landmarks, field.sweep()))),
        )
        for gap in range(1, len(values) if few else 0):
            yield from map(Pair, values, values[gap:])
        yield from (Pair(a, b) for a, b in combinations(landmarks, 2))
        while not few or len(marks.odd):
            yield Pair(field.pick(rng), field.draw(rng, 1))

    def mutate(self, pair: Pair, rng: np.random.Generator) -> Pair | None:
        kept, changed = (pair.a, pair.b) if rng.random() < 0.5 else (pair.b, pair.a)
        new = self.values.nudge(changed, rng) if rng.random() < 0.5 else self.values.pick(rng)
        if self.neighbors.key(new) in (self.neighbors.key(kept), self.neighbors.key(changed)):
            return None
        return Pair(kept, new) if kept is pair.a else Pair(new, kept)

    def simplify(self, pair: Pair) -> Iterator[Pair]:
        firsts = (Pair(a, pair.b) for a in self.values.simpler(pair.a))
        return self._plainer(pair, in_turns(firsts, (Pair(pair.a, b) for b in self.values.simpler(pair.b))))

    def changed_part(self, pair: Pair) -> Pair:
        return pair

    def complexity(self, data: Data) -> float:
        return self.values.width + self.values.roughness(data)

    def hazards(self, data: Data) -> frozenset[str]:
        return frozenset(self.values.hazards(data))

    def possible_hazards(self) -> dict[str, bool]:
        return self.values.possible_hazards()
