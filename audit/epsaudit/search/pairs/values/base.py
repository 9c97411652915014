"""What the pair generators ask of a field: values worth trying, as rows of words."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from epsaudit.domains.field import Field, Words, distinct
from epsaudit.search.pairs.base import one_of

# A field with no more values than this has each of them tried.
MOST_SWEPT = 1000
# A column with up to so many values is likely to be grouped by, so bases hold each of them.
_FEW_VALUES = 64
# What each thing that makes a value harder to read adds. Together they stay below one more value.
ROUGHNESS = 0.1


class Marks(NamedTuple):
    """The values most worth trying, the most telling first. The first three hold one value each."""

    low: Words
    high: Words
    # The typical value nearest to zero.
    zero: Words
    # Extremes besides `low` and `high`: other categories, corners, axes.
    corners: Words
    # Round values well inside the range, the middle first.
    inner: Words
    # Values just off zero or an edge.
    slight: Words
    # Legal but not typical: NaN, outliers, unseen categories.
    odd: Words


class ValueGenerator(ABC):
    """Proposes legal values of `field`."""

    def __init__(self, field: Field) -> None:
        self.field, self.width, self.count = field, field.width, field.count

    @cached_property
    @abstractmethod
    def marks(self) -> Marks:
        """This field's landmarks."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Words:
        """Random typical values."""

    @abstractmethod
    def spread(self, count: int) -> Words:
        """Typical values that cover the range evenly, with as few ties as it allows."""

    @abstractmethod
    def nudge(self, words: Words, rng: np.random.Generator) -> Words:
        """Values near these. Equal values stay equal."""

    @abstractmethod
    def simpler(self, words: Words) -> Iterator[Words]:
        """The same values made plainer, the boldest change first."""

    @abstractmethod
    def roughness(self, words: Words) -> float:
        """How hard the values are to read, in all: less than 1 for each word."""

    @abstractmethod
    def hazards(self, words: Words) -> set[str]:
        """Which of `possible_hazards` the values hold."""

    @abstractmethod
    def possible_hazards(self) -> dict[str, bool]:
        """Hazards for this kind of value, and whether the field admits each."""

    def variety(self, count: int) -> Words:
        """Like `spread`, but free to make up new labels."""
        return self.spread(count)

    def sweep(self) -> Iterator[Words]:
        """Values that code may single out, one at a time: round ones, as at the edges of bins, or all."""
        return iter(self.spread(int(self.count) if self.count <= MOST_SWEPT else 0)[:, None])

    @property
    def combinations(self) -> int:
        """How many rows `spread` needs to show every combination of the columns that have few values."""
        return int(self.count) if self.count <= _FEW_VALUES else 1

    def rounding_blocks(self) -> Iterator[tuple[Words, Words]]:
        """Equal large values whose total just reaches a power of two, and tiny values to add after them.

        A running sum in short floats rounds the tiny values differently if one of the large ones is missing.
        """
        return iter(())

    def magnitudes(self, words: Words) -> set[float]:
        """The sizes of the numbers in one value."""
        return set()

    @cached_property
    def landmarks(self) -> Words:
        """All the marks, each once."""
        return distinct(np.concatenate(self.marks))

    def pick(self, rng: np.random.Generator) -> Words:
        """One value: an edge, any mark or a random one."""
        match one_of(["edge", "mark", "random"], rng):
            case "edge":
                return one_of([self.marks.low, self.marks.high], rng)
            case "mark":
                return choose(self.landmarks, rng)
        return self.draw(rng, 1)


def choose(words: Words, rng: np.random.Generator) -> Words:
    """One of the rows, at random."""
    return words[[int(rng.integers(len(words)))]]


def copies(words: Words, count: int) -> Words:
    """`count` rows: these, over and over."""
    return words[np.arange(count) % len(words)] if count else words[:0]
