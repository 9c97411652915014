"""Pairs of datasets of rows, for Records and Table."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from epsaudit.domains.base import Data, Pair
from epsaudit.domains.rows import Rows
from epsaudit.domains.units import Users, ranks
from epsaudit.search import config
from epsaudit.search.pairs import row_moves
from epsaudit.search.pairs.base import PairGenerator, middle_of, unrepeated
from epsaudit.search.pairs.edits import Edit, RowSpace, unit_count
from epsaudit.search.pairs.row_initial import InitialPairs
from epsaudit.search.pairs.values import value_generator

_LARGE_SIZE = 100
_EMPTY, _TIES, _BUSY = "empty data", "ties", "one user with many rows"
_LARGE = f"{_LARGE_SIZE} or more records"


class RowPairs(PairGenerator):
    """A base dataset, and units that are added to it or replaced in it."""

    neighbors: Rows

    def __init__(self, neighbors: Rows) -> None:
        super().__init__(neighbors)
        self.values = value_generator(neighbors.field)
        self.space = RowSpace(
            self.values, neighbors.units, neighbors.least, min(neighbors.most, neighbors.capacity)
        )

    def initial_pairs(self, rng: np.random.Generator) -> Iterator[Pair]:
        return unrepeated(
            map(self.space.join, InitialPairs(self.space, rng).all(self.neighbors.example)),
            self.neighbors.key,
        )

    def distant(self, rng: np.random.Generator) -> Iterator[Pair]:
        pairs = unrepeated(map(self.space.join, row_moves.far_apart(self.space)), self.neighbors.key)
        return (pair for pair in pairs if not self.neighbors.adjacent(pair.a, pair.b))

    def growing(self) -> Iterator[Pair]:
        return unrepeated(map(self.space.join, row_moves.growing(self.space)), self.neighbors.key)

    def stretch(self, pair: Pair, steps: int) -> Pair | None:
        route = self.neighbors.route(pair.a, pair.b)
        if steps < len(route):
            return middle_of(route, steps, pair.private)
        if len(route) == 1:
            return None
        return self._join(row_moves.stretched(self.space, self.space.split(pair), steps))

    def mutate(self, pair: Pair, rng: np.random.Generator) -> Pair | None:
        edit = self.space.split(pair)
        steps = unit_count(edit.new)
        for _ in range(config.TRIES_FOR_A_MUTANT if steps else 0):
            new = self._join(row_moves.mutation(self.space, edit, rng))
            if new is None or (np.array_equal(new.a, pair.a) and np.array_equal(new.b, pair.b)):
                continue
            if len(self.neighbors.route(new.a, new.b)) == steps + 1:
                return new
        return None

    def simplify(self, pair: Pair) -> Iterator[Pair]:
        return self._plainer(
            pair, map(self._join, row_moves.simplifications(self.space, self.space.split(pair)))
        )

    def _join(self, edit: Edit) -> Pair | None:
        """A row that was nudged or rounded still tells of the example, so only landmarks are safe."""
        if edit.private:
            values = self.neighbors.values(np.concatenate([edit.base, edit.old, edit.new]))
            edit = edit._replace(private=not all(row.tobytes() in self._public_rows for row in values))
        return self.space.join(edit)

    @cached_property
    def _public_rows(self) -> set[bytes]:
        example = () if self.neighbors.example is None else self.neighbors.values(self.neighbors.example)
        return {row.tobytes() for row in self.values.landmarks}.difference(row.tobytes() for row in example)

    def changed_part(self, pair: Pair) -> Pair:
        in_a, in_b = self.space.units.changed(pair.a, pair.b)
        return Pair(pair.a[in_a], pair.b[in_b], pair.private)

    def complexity(self, data: Data) -> float:
        return int(data.size) + self.values.roughness(self.neighbors.values(data))

    def hazards(self, data: Data) -> frozenset[str]:
        values = self.neighbors.values(data)
        held = {
            _EMPTY: not len(data),
            _TIES: (values[1:] == values[:-1]).all(axis=1).any(),
            _LARGE: len(data) >= _LARGE_SIZE,
            _BUSY: np.bincount(ranks(self.space.units.owners(data))).max(initial=0) >= 2,
        }
        return frozenset(self.values.hazards(values) | {name for name in held if held[name]})

    def possible_hazards(self) -> dict[str, bool]:
        rows = self.space.most * self.space.most_rows
        possible = {
            _EMPTY: self.space.least == 0 and not self.space.units.replace,
            _TIES: rows > 1,
            _LARGE: rows >= _LARGE_SIZE,
        }
        users = {_BUSY: self.space.most_rows > 1} if isinstance(self.space.units, Users) else {}
        return possible | users | self.values.possible_hazards()
