"""Numbers and foreign text, made fit to show."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import TypeVar

from epsaudit.claims.figures import shown

T = TypeVar("T")
_DOUBLE_DIGITS = 17
# Three digits tell figures apart, and more would suggest a precision that no audit has.
_DIGITS = 3
# The powers of ten that are written out, and not with an exponent.
_PLAIN_POWERS = range(-6, 9)
# Below this alpha, a confidence would be a long row of nines.
_SMALLEST_ALPHA_IN_PERCENT = 1e-12
_A_FEW = 4
# Never the thread's own context, whose precision a mechanism may have lowered.
_EXACT = Context(2 * _DOUBLE_DIGITS)


def printable(text: str, limit: int = 2000) -> str:
    """`text` on one line of at most `limit` characters, with control characters spelled out."""
    spelled = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: limit + 1])
    return spelled if len(spelled) <= limit else spelled[: limit - 1] + "…"


def printable_lines(text: str, most: int = 40) -> str:
    """`text` with its own line breaks, but no other control character. A traceback keeps its end."""
    lines = text.strip("\n").split("\n")
    kept = lines if len(lines) <= most else ["…", *lines[-most:]]
    return "\n".join(printable(line) for line in kept)


def _rounded(value: float, digits: int, direction: str) -> Decimal:
    return Context(digits, direction).create_decimal(repr(float(value)))


def _digits(number: Decimal) -> str:
    if not number.is_finite():
        return "undefined" if number.is_nan() else "∞"
    number = number.normalize(_EXACT)
    return f"{number:,f}" if number.adjusted() in _PLAIN_POWERS else f"{number:e}"


def _in_percent(share: Decimal) -> str:
    return _digits(share.scaleb(2, _EXACT)) + "%"


def estimate(value: float) -> str:
    """A figure that is not certified, to three digits."""
    return _digits(Decimal(f"{value:.{_DIGITS}g}"))


def rounded_down(value: float, beside: float = math.inf, *, digits: int = _DIGITS) -> str:
    """A certified lower bound as text. Whatever shows one uses this, since `f"{value:.3g}"` may round it up.

    Args:
        value: The bound.
        beside: The claim. A bound above it gets as many digits as it takes to look larger.
        digits: The fewest significant digits.

    >>> rounded_down(1.7899), rounded_down(1.000049, beside=1)
    ('1.78', '1.00004')
    """
    # A claim may be rounded in print. A bound above that figure must look larger than it too.
    rival = max(beside, shown(beside)) if value > shown(beside) else beside
    while value > beside and digits < _DOUBLE_DIGITS and float(_rounded(value, digits, ROUND_FLOOR)) <= rival:
        digits += 1
    return _digits(_rounded(value, digits, ROUND_FLOOR))


def rounded_up(value: float) -> str:
    """An upper bound, never understated."""
    return _digits(_rounded(value, _DIGITS, ROUND_CEILING))


def percent(share: float) -> str:
    """A share that is not certified."""
    return estimate(100 * share) + "%"


def percent_down(share: float) -> str:
    """A lower bound on a share."""
    return _in_percent(_rounded(share, _DIGITS, ROUND_FLOOR))


def percent_up(share: float) -> str:
    """An upper bound on a share."""
    return _in_percent(_rounded(share, _DIGITS, ROUND_CEILING))


def confidence(alpha: float) -> str:
    """1 − alpha, never overstated, so never 100%."""
    if alpha < _SMALLEST_ALPHA_IN_PERCENT:
        return f"1 − {rounded_up(alpha)}"
    return _in_percent(_EXACT.subtract(1, _rounded(alpha, 2, ROUND_CEILING)))


def one_time_in(chance: float) -> str:
    """A chance as odds, never understated."""
    return f"1 time in {_digits(Context(_DIGITS, ROUND_FLOOR).divide(1, Decimal(repr(chance))))}"


def counted(number: int, noun: str) -> str:
    """A number with its noun: "1 call", "2,000 calls"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def a_few(items: list[T]) -> list[T]:
    """Up to four items, evenly spaced from the first."""
    return items[:: math.ceil(len(items) / _A_FEW)]


def listed(names: list[str], most: int) -> str:
    """Up to `most` names as in a sentence: "a, b and c", or "a, b and 3 more"."""
    kept = names if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(kept[:-1]), *kept[-1:]]))


def sentence(text: str) -> str:
    """`text` with a full stop, and a capital if it starts with an ordinary word."""
    first_word = text.partition(" ")[0]
    if first_word.isascii() and first_word.isalpha() and first_word.islower():
        text = text[0].upper() + text[1:]
    return text if text.endswith((".", "!", "?", "…")) else text + "."
