"""What a witness holds if its evidence came from many canaries in each call."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from epsaudit.outputs.canaries import CanaryScorer


@dataclass(frozen=True)
class CanaryEvidence:
    """`count` canaries, each moved by its own coin in each of `calls` calls, and how they were guessed.

    `right` of the `guesses` were right; the other coins were left unguessed. `datasets` is the JSON text of
    the data with every coin on heads, and with every coin on tails. `coins` says which coin moves each row,
    answer or coordinate of the former, and is -1 for the base. `scorer` is the last one that was used, and
    `forecast` the chance of each of its cells on heads, then on tails. The witness's event is a score
    above `cut` if `d_is_heads`, and else one that is not.
    """

    count: int
    calls: int
    guesses: int
    right: int
    datasets: str = field(repr=False)
    coins: tuple[int, ...] = field(repr=False)
    scorer: CanaryScorer = field(repr=False)
    forecast: tuple[tuple[float, ...], tuple[float, ...]] = field(repr=False)
    cut: float | None = field(default=None, repr=False)
    d_is_heads: bool = field(default=True, repr=False)

    @property
    def heads(self) -> Any:
        """A new copy of the data with every coin on heads, as the mechanism receives it."""
        return self._dataset(0)

    @property
    def tails(self) -> Any:
        """The same with every coin on tails."""
        return self._dataset(1)

    def _dataset(self, side: int) -> Any:
        from epsaudit.codec import loads

        return loads(self.datasets)[side]
