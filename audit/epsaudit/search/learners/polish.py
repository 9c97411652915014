"""Make a learned event readable before it is frozen: round numbers, plain conditions, names for hashes."""

import math
from dataclasses import replace

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.outputs.event import Event, Term
from epsaudit.outputs.readings import Readings
from epsaudit.report.event_words import number_words

# Rounding a cut may move one in so many of the runs that are beyond it, which is well within their error.
_SLACK = 50
# A rounded cut stays within this share of the gap from its middle, clear of the values at both ends.
_LEEWAY = 0.45
# So many significant digits write any double exactly.
_MOST_DIGITS = 17
# A gap is taken to be no wider than this, so that its width stays finite.
_WIDEST_GAP = 1e300


def polish(event: Event, a: Readings, b: Readings) -> Event:
    """Nearly the same event on the runs `a` and `b`."""
    with np.errstate(all="ignore"):
        values = {
            feature: [feature.values(side, {}) for side in (a, b)]
            for feature in dict.fromkeys(term.feature for term in event.terms)
        }
        terms, cut = [], event.cut
        for term in event.terms:
            sides = values[term.feature]
            if term.test == "itself":
                cut = round_cut(cut, [term.weight * side for side in sides])
            elif term.test == "==":
                term = replace(term, name=_name(term, sides, (a, b)))
            else:
                if term.weight < 0:
                    cut -= term.weight
                    term = _opposite(term, sides)
                sign = 1 if term.test == ">" else -1
                term = replace(
                    term, value=sign * round_cut(sign * term.value, [sign * s for s in sides]) + 0.0
                )
            terms.append(term)
    return replace(event, terms=tuple(terms), cut=cut)


def _opposite(term: Term, sides: list[Floats]) -> Term:
    """The term that counts where this one does not."""
    values = np.concatenate(sides)
    passed = values[term.points(values) != 0]
    if np.isnan(values).any() or not len(passed):
        return replace(term, weight=-term.weight, negated=True)
    if term.test == ">":
        return Term(term.feature, "<", float(passed.min()), -term.weight)
    return Term(term.feature, ">", float(passed.max()), -term.weight)


def round_cut(cut: float, sides: list[Floats]) -> float:
    """The roundest c for which `value > c` moves no more than a sliver of the smaller part of each side."""
    lows, highs = [], []
    for side in sides:
        above, below = np.sort(side[side > cut]), np.sort(side[side <= cut])
        slack = min(len(above), len(below)) // _SLACK
        lows += [below[-1 - slack]] if len(below) else []
        highs += [above[slack]] if len(above) else []
    low, high = float(max(lows, default=cut)), float(min(highs, default=cut))
    if not (math.isfinite(low) and low < high):
        return cut
    high = min(high, low + 2 * abs(low) + _WIDEST_GAP if math.isfinite(high) else low + 2 * abs(low) + 2)
    if low == round(low) and high == low + 1:
        return low
    middle, leeway = low / 2 + high / 2, _LEEWAY * (high - low)
    options = [0.0, *(float(f"{middle:.{digits}g}") for digits in range(1, _MOST_DIGITS + 1))]
    return next((c for c in options if abs(c - middle) <= leeway and low <= c < high), cut)


def _name(term: Term, values: list[Floats], sides: tuple[Readings, Readings]) -> str:
    if term.feature.operation == "bits":
        return repr(term.value)
    for side_values, side in zip(values, sides, strict=True):
        if term.feature.operation != "pattern":
            if term.value in side.names:
                return side.names[term.value]
        elif len(runs := np.flatnonzero(side_values == term.value)):
            place = term.feature.places[0]
            numbers = [
                number_words(number) for number in place.rows(side)[:, runs[0]] if not np.isnan(number)
            ]
            return f"[{', '.join(numbers)}]" if place.width > 1 else "".join(numbers) or "NaN"
    return "one particular value"
