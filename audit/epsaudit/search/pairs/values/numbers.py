"""Numbers worth trying."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from epsaudit.domains.field import Mask, Words, distinct
from epsaudit.domains.numbers import Number
from epsaudit.search.pairs.values.base import ROUGHNESS, Marks, ValueGenerator

OUTLIERS = "outliers"
# The significant bits of singles and of halves. Doubles would need a hundred million rows.
_SHORT_FLOAT_BITS = (24, 11)
# There are enough tiny values for the two sums to drift apart by this many of the large ones.
_DRIFT_IN_VALUES = 4
# A nudge is the range halved up to so many times.
_FINEST_NUDGE = 8
# A number is rounded to each of these many significant digits in turn.
_PLAINER_DIGITS = (1, 2, 4)
# The roughness of NaN, an infinity or a number at the end of the floats, and of each power of ten.
# Even 308 of those stay below one step of roughness.
_ODD_ROUGHNESS, _ROUGHNESS_OF_A_DIGIT = 0.5, 1 / 3100


class NumberGenerator(ValueGenerator):
    """Proposes values of a Real or an Integer field."""

    field: Number

    def at(self, share: float) -> Any:
        """The number that far along the typical range."""
        start, end = self.field.typical
        if self.field.whole:
            return start + round(self.field.span * Fraction(share))
        return start + self.field.span * share if share < 1 else end + self.field.span * (share - 1)

    @cached_property
    def marks(self) -> Marks:
        start, end = self.field.typical
        zero = min(max(0, start), end)
        inward = 1 if zero < end else -1
        least = 1 if self.field.whole else math.ulp(max(abs(start), abs(end)))
        offsets = [max(self.at(share) - start, least) for share in (0.01, 1e-6)]
        slight = [zero + inward * offset for offset in offsets] + [start + least, end - least]
        slight += [zero - offsets[0], zero + inward, self.at(0.99)]
        return Marks(
            low=self.field.words([start]),
            high=self.field.words([end]),
            zero=self.field.words([zero]),
            corners=self.field.words([]),
            inner=distinct(self.field.nearest(self.at(share) for share in (0.5, 0.25, 0.75))),
            slight=distinct(self.field.nearest(value for value in slight if start <= value <= end)),
            odd=distinct(self._odd_values()),
        )

    def _odd_values(self) -> Words:
        start, end = self.field.typical
        scale = max(abs(start), abs(end)) or 1
        huge = (2**62, 2**31, 2**53 + 1) if self.field.whole else (1e30, 1e300, 2.0**31)
        sizes = (1000 * scale, huge[0], 10 * scale, *huge[1:], math.inf)
        beyond = [sign * size for size in sizes for sign in (1, -1)]
        # Just outside the range, and the usual stand-ins for a missing value.
        beyond[4:4] = [-1, end + 1, 0]
        beyond += [end + self.field.span, start - self.field.span, -999, 9999]
        outliers = self.field.nearest(beyond)
        outliers = outliers[self._outlying(outliers)[:, 0]]
        infinities = [
            sign * math.inf
            for sign, side in ((1, self.field.open_above), (-1, self.field.open_below))
            if side
        ]
        nan, inf = (
            self.field.words([math.nan] * self.field.nan),
            self.field.words(infinities * self.field.inf),
        )
        return np.concatenate([nan, outliers[:4], inf, outliers[4:]])

    def _outlying(self, words: Words) -> Mask:
        values = self.field.values(words)
        return np.asarray((values < self.field.typical[0]) | (values > self.field.typical[1]))

    def draw(self, rng: np.random.Generator, count: int) -> Words:
        if self.field.whole:
            return self.field.words(
                rng.integers(int(self.field.typical[0]), int(self.field.typical[1]), count, endpoint=True)
            )
        return self._along(rng.random(count))

    def spread(self, count: int) -> Words:
        if not self.field.whole:
            return self._along(np.linspace(0, 1, count))
        different = int(min(count, self.count))
        values = [
            self.field.typical[0] + self.field.span * index // max(different - 1, 1)
            for index in range(different)
        ]
        return self.field.words(np.resize(np.array(values, self.field.dtype), count))

    def sweep(self) -> Iterator[Words]:
        start, end = map(Fraction, self.field.typical)
        power = Fraction(10) ** math.floor(math.log10(self.field.span or 1) - 0.5)
        for spacing in (power, power / 2):
            multiples = range(math.floor(start / spacing) + 1, math.ceil(end / spacing))
            exact = [multiple * spacing for multiple in multiples]
            yield from self.field.nearest(exact if self.field.whole else map(float, exact))[:, None]
        yield from super().sweep()

    def _along(self, shares: NDArray[Any]) -> Words:
        start, end = self.field.typical
        return self.field.words((start * (1 - shares) + end * shares).clip(start, end))

    def nudge(self, words: Words, rng: np.random.Generator) -> Words:
        shift = (self.field.span or 1) * 2.0 ** -int(rng.integers(1, _FINEST_NUDGE + 1))
        shift = (math.ceil(shift) if self.field.whole else shift) * (1 if rng.random() < 0.5 else -1)
        values = self.field.values(words)[:, 0].tolist()
        moved = self.field.nearest(
            (int(v) if self.field.whole else v) + shift if math.isfinite(v) else 0 for v in values
        )
        return np.where(np.isfinite(self.field.values(words)), moved, words)

    def simpler(self, words: Words) -> Iterator[Words]:
        yield np.broadcast_to(self.marks.zero, words.shape)
        different, back = np.unique(words[:, 0], return_inverse=True)
        values = self.field.values(different).tolist()
        for digits in _PLAINER_DIGITS:
            rounded = self.field.nearest(float(f"{v:.{digits}g}") if math.isfinite(v) else 0 for v in values)
            yield np.where(np.isfinite(self.field.values(words)), rounded[back], words)

    def roughness(self, words: Words) -> float:
        sizes = np.abs(self.field.values(words).astype(float))
        sizes = sizes[sizes != 0]
        plain = sizes[(sizes > 1e-300) & (sizes < 1e305)]
        powers = np.floor(np.log10(plain))
        leading = np.outer((1, 10, 1000), plain / 10**powers)
        unround = int(np.count_nonzero(np.abs(leading - leading.round()) > 1e-13 * leading))
        # Of two equally round numbers, the one nearer to zero is the plainer.
        size = float(np.log10(1 + plain).sum()) * _ROUGHNESS_OF_A_DIGIT
        return ROUGHNESS * (len(plain) + unround) + size + _ODD_ROUGHNESS * (len(sizes) - len(plain))

    def rounding_blocks(self) -> Iterator[tuple[Words, Words]]:
        start, end = self.field.typical
        large = max(end, start, key=abs)
        if self.field.whole or not start <= 0 <= end or not 1e-30 < abs(large) < 1e30:
            return
        for bits in _SHORT_FLOAT_BITS:
            # About the root of 2**bits of each kind keeps the dataset smallest.
            total = 2.0 ** math.ceil(math.log2(abs(large)) + bits / 2)
            gap = math.copysign(total * 2.0 ** (1 - bits), large)
            # From `total` on, floats are `gap` apart, and below it half as far. So adding 0.6 gaps gains
            # one above and a half below, and taking 0.4 away loses nothing above and a half below.
            tiny = [0.6 * gap, -0.4 * gap] if start <= -0.4 * gap <= end else [0.6 * gap]
            repeats = math.ceil(_DRIFT_IN_VALUES * large / gap)
            yield self.field.words([large] * math.ceil(total / abs(large))), self.field.words(tiny * repeats)

    def magnitudes(self, words: Words) -> set[float]:
        return {abs(value) for value in self.field.values(words)[0].tolist()}

    def hazards(self, words: Words) -> set[str]:
        values = self.field.values(words)
        held = {"NaN": np.isnan(values), "infinities": np.isinf(values), OUTLIERS: self._outlying(words)}
        return {name for name, where in held.items() if where.any()}

    def possible_hazards(self) -> dict[str, bool]:
        floats = {} if self.field.dtype == np.int64 else {"NaN": self.field.nan, "infinities": self.field.inf}
        return {**floats, OUTLIERS: self.field.has_outliers}
