"""Labels worth trying."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from epsaudit.domains.category import Category, as_column
from epsaudit.domains.field import Words
from epsaudit.search.pairs.values.base import ROUGHNESS, Marks, ValueGenerator

UNSEEN = "unseen categories"
# Of many labels, so many evenly spaced ones are marks, and so many unseen ones. The sweep reaches the rest.
_MARKED_LABELS, _UNSEEN_LABELS = 12, 5


class LabelGenerator(ValueGenerator):
    """Proposes values of a Category. It never proposes a label that came from example data."""

    field: Category

    @cached_property
    def marks(self) -> Marks:
        last = int(self.count) - 1
        between = np.unique(np.linspace(0, last, _MARKED_LABELS).astype(int))[1:-1]
        return Marks(
            low=as_column([0]),
            high=as_column([last]),
            zero=as_column([0]),
            corners=as_column(between),
            inner=as_column([last // 2]),
            slight=as_column([]),
            odd=as_column(range(last + 1, min(last + 1 + _UNSEEN_LABELS, self.field.proposable))),
        )

    def draw(self, rng: np.random.Generator, count: int) -> Words:
        return as_column(rng.integers(int(self.count), size=count))

    def spread(self, count: int) -> Words:
        return as_column(np.arange(count) % int(self.count))

    def variety(self, count: int) -> Words:
        return as_column(np.arange(count) % self.field.proposable)

    def nudge(self, words: Words, rng: np.random.Generator) -> Words:
        return (words + rng.integers(1, max(int(self.count), 2))) % int(self.count)

    def simpler(self, words: Words) -> Iterator[Words]:
        yield np.zeros_like(words)
        yield np.minimum(words, min(len(self.field.values), self.field.proposable - 1))

    def roughness(self, words: Words) -> float:
        return ROUGHNESS * int(np.count_nonzero(words) + np.count_nonzero(words > len(self.field.values)))

    def hazards(self, words: Words) -> set[str]:
        return {UNSEEN} if (words >= len(self.field.values)).any() else set()

    def possible_hazards(self) -> dict[str, bool]:
        return {UNSEEN: self.field.open}
