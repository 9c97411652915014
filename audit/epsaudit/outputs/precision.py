"""Floats read as real numbers: what the "values" scope may see of them.

Three things keep rounding out of that scope. Every feature outside `BIT_OPERATIONS` gets its numbers
through `as_real`. Long decimals in text are rounded before anything else is read off the text (see
`text.rounded`). And where a pair's outputs lie only a few floats apart, `within_rounding` names the
coordinates that an event must ignore.
"""

import math
import re

import numpy as np

from epsaudit.arrays import Bools, Floats
from epsaudit.outputs.readings import Readings, Source

# Read as a real number, a double keeps 40 of its 53 bits: enough to hide rounding, little else.
_DROPPED_BITS = 13
_HALF_A_STEP, _KEPT_BITS = np.uint64(1 << _DROPPED_BITS - 1), ~np.uint64((1 << _DROPPED_BITS) - 1)
# From here on the dropped bits would reach into a number's whole part.
_LARGE = 2.0 ** (53 - _DROPPED_BITS)
# A sum of singles is read to this many of their 24 bits, counted from its largest part.
_BITS_OF_SUMMED_SINGLES = 18
# Rounding moves a value by about one step of its type. Against a spread of this many steps that is 0.4%,
# which is less than a million calls can detect.
_LEAST_STEPS = 256
# Sides whose means are fewer standard errors apart than this show nothing that rounding has to explain.
_DIFFERENT = 3.0
_FLOAT_ASPECTS = frozenset({"number", "numbers", "flat", "sample"})
_TEXT_STEP = re.compile(r"\[(?:words|json)\]")
# Singles within a few hundred steps of each other range over less than this share of their size.
_CLOSE_SINGLES = 2.0**-10


def as_real(values: Floats) -> Floats:
    """Values without their low bits. Whole numbers stay as they are."""
    bits = values.view(np.uint64) + _HALF_A_STEP
    bits &= _KEPT_BITS
    sizes = np.abs(values)
    if np.maximum.reduce(sizes, axis=None, initial=0) < _LARGE:  # So none is NaN either.
        return bits.view(float)
    large = sizes >= _LARGE
    rounded = np.where(large, np.rint(values), bits.view(float)) if large.any() else bits.view(float)
    # Rounding can carry the payload of a NaN over into its sign, and leave a zero.
    np.copyto(rounded, values, where=np.isnan(values))
    return rounded


def past_single_rounding(values: Floats, rows: Floats) -> Floats:
    """Where `values` were added up from singles in `rows`, results too coarse to show their rounding."""
    runs = (rows[0] == rows[0].astype(np.float32)).nonzero()[0]
    if not len(runs):
        return values
    rows = rows[:, runs] if len(runs) < len(values) else rows
    singles = (rows != np.rint(rows)).any(axis=0)
    if not singles.any():
        return values
    singles &= (rows == rows.astype(np.float32)).all(axis=0)
    grid = np.ldexp(1.0, np.frexp(1 + np.abs(rows).max(axis=0))[1] - _BITS_OF_SUMMED_SINGLES)
    coarse = values.copy()
    coarse[runs] = np.where(singles, np.rint(values[runs] / grid) * grid, values[runs])
    return coarse


def lowest_bit(values: Floats) -> Floats:
    """The e of the largest 2^e that divides each value; NaN for zero and what is not finite."""
    usable = np.isfinite(values) & (values != 0)
    fraction, exponent = np.frexp(np.where(usable, values, 1))
    digits = (fraction * 2.0**53).astype(np.int64)
    return np.where(usable, np.frexp(digits & -digits)[1] + exponent - 54, np.nan)


def within_rounding(a: Readings, b: Readings) -> dict[Source, tuple[int, ...]]:
    """The coordinates on which rounding to single or half precision may be all that parts two sides.

    Near 7·10⁸, singles are 64 apart. Data that differ by 1 there can give outputs that differ by 64,
    whatever the noise, although the same code is private on real numbers.
    """
    found = {}
    has_long_decimals = any(source.aspect == "exact" for side in (a, b) for source in side.blocks)
    for source in a.blocks.keys() & b.blocks.keys() if a.runs and b.runs else ():
        width = min(len(a.blocks[source]), len(b.blocks[source]))
        x, y = a.blocks[source][:width], b.blocks[source][:width]
        kind: type[np.float16 | np.float32] | None = None
        with np.errstate(all="ignore"):
            is_written = source.aspect == "numerals" or (
                source.aspect in _FLOAT_ASPECTS and _TEXT_STEP.search(source.path)
            )
            if is_written and has_long_decimals:
                kind = np.float32
                x, y = np.hsplit(_as_written_singles(np.hstack([x, y])), [a.runs])
            elif source.aspect in _FLOAT_ASPECTS and _has_a_single(x[:, 0]):
                kind = _narrow_float_type(source, a, b)
            if kind and len(rows := np.flatnonzero(_few_steps(x, y, kind))):
                found[source] = tuple(rows.tolist())
    # The letters of a text show the same steps as the numbers written in it.
    texts = {
        _TEXT_STEP.split(s.path)[0] for s in found if s.aspect == "numerals" or _TEXT_STEP.search(s.path)
    }
    for source in (Source(path, aspect) for path in texts for aspect in ("length", "value", "letters")):
        if width := max(len(side.blocks.get(source, ())) for side in (a, b)):
            found[source] = tuple(range(width))
    return dict(sorted(found.items()))


def _as_written_singles(block: Floats) -> Floats:
    """The block, with coordinates that hold only the shortest digits of singles turned back into those."""
    low, high = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
    block = block.copy()
    for row in np.flatnonzero((low < high) & (high - low < np.abs(high) * _CLOSE_SINGLES)):
        values = np.unique(block[row][~np.isnan(block[row])]).tolist()
        # Any seven digits are the shortest form of some single, so among small numbers they show nothing.
        is_telling = any(abs(value) > 2**24 or float(f"{value:.7g}") != value for value in values)
        if is_telling and all(float(str(np.float32(value))) == value for value in values):
            block[row] = block[row].astype(np.float32)
    return block


def _has_a_single(values: Floats) -> bool:
    """Whether any of the values is missing or fits in a single, whose last 29 bits as a double are zero."""
    return not (values.view(np.uint64) & np.uint64(2**29 - 1)).all()


def _narrow_float_type(source: Source, *sides: Readings) -> type[np.float16 | np.float32] | None:
    """Half precision if it is declared. Any other floats may be singles, as after `tolist()`."""
    path = source.path.rpartition("[:, ")[0] if source.aspect == "sample" else source.path
    types = " ".join(
        side.names.get(code, "")
        for side in sides
        for aspect in ("kind", "kinds")
        if (block := side.blocks.get(Source(path, aspect))) is not None
        for code in np.unique(block).tolist()
    )
    return np.float16 if "float16" in types else np.float32 if "float" in types else None


def _few_steps(a: Floats, b: Floats, kind: type[np.float16 | np.float32]) -> Bools:
    """For each coordinate: whether the sides differ, though all runs are within a few steps of `kind`."""
    found = np.zeros(len(a), bool)
    rows = np.flatnonzero((a[:, 0].astype(kind) == a[:, 0]) | np.isnan(a[:, 0]))
    if not len(rows):
        return found
    # Overflow is one more step of rounding.
    limit = 2.0 ** np.finfo(kind).maxexp
    both = np.concatenate([a[rows], b[rows]], axis=1).clip(-limit, limit)
    present = ~np.isnan(both)
    size = np.nansum(np.abs(both), axis=1) / present.sum(axis=1)
    both = np.where(present, both, np.fmax.reduce(both, axis=1)[:, None])
    exponent = np.frexp(size)[1] - 1 - np.finfo(kind).nmant
    spread = both.std(axis=1)
    shift = np.abs(both[:, : a.shape[1]].mean(axis=1) - both[:, a.shape[1] :].mean(axis=1))
    error = np.hypot(*(side.std(axis=1) / math.sqrt(side.shape[1]) for side in np.hsplit(both, [a.shape[1]])))
    close = (spread < np.ldexp(_LEAST_STEPS, exponent)) & (np.ptp(both, axis=1) < size)
    close &= shift > _DIFFERENT * error
    # Numbers that never use the type's last bit, such as counts, were not rounded to it.
    last_bit = np.fmin.reduce(lowest_bit(both[close]), axis=1) - exponent[close]
    found[rows[close]] = (np.abs(last_bit) <= 1) | ((kind is np.float16) & (last_bit < 0))
    return found
