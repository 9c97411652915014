"""Text as numbers: hashes of labels, the numbers and words written in it, and its characters."""

import json
import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np

from epsaudit.arrays import Floats, Ints
from epsaudit.outputs.convert import to_outcome

_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
NUMERAL = re.compile(_NUMBER)
# A run of letters, and the number that follows it after at most a little punctuation.
_WORD = re.compile(rf"([^\W\d_]+)(?:[\W_]{{0,8}}?({_NUMBER}))?")
_LETTER = re.compile(r"[^\W\d_]")

# A single-precision float has seven digits, so the first six show next to nothing of how it was rounded.
_SHOWN_DIGITS = 6
_LONG_DECIMAL = re.compile(rf"(?<!\d)(?=[\d.]{{{_SHOWN_DIGITS + 2}}})\d+\.\d+(?:[eE][-+]?\d+)?")
_DIGITS_PAST_A_DOUBLE = 16
# With every digit a zero, looking for a shape of number is a plain search, many times quicker than a regex.
_DIGITS_TO_ZEROS = str.maketrans("123456789", "0" * 9)
_DECIMALS_TO_ZEROS = str.maketrans("123456789.", "0" * 10)
_SEPARATORS_TO_SPACES = {code: " " for code in range(128) if chr(code) not in "0123456789.-"}
# From so many characters on, reading all numbers at once repays the fixed cost of NumPy's calls.
_LONG_TEXT = 4000
# The other ways to write a float out exactly: as `float.hex` does, and as `Fraction` does.
_HEX_FLOAT = re.compile(r"0x[01]\.[0-9a-f]+p[-+]\d{1,3}(?!\d)")
_LONG_RATIO = re.compile(rf"(?<!\d)(\d{{1,300}})/(\d{{{_SHOWN_DIGITS},300}})(?!\d)")

# Hashes have 48 bits, so that a double holds them exactly. Copying a hash is quicker than setting one up.
_HASH = blake2b(digest_size=6)
# Of one batch of runs, this many texts are remembered, and so can be named in a report.
_MOST_REMEMBERED = 65_536
_LONGEST_NAME = 200
_MOST_BITS_IN_DECIMAL = 4000


class Hashes(dict[str, float]):
    """The hash of the `shown` form of each text: by default, with its long decimals rounded.

    `names` gets the text behind each hash.
    """

    def __init__(self, names: dict[float, str], shown: Callable[[str], str] | None = None) -> None:
        self.names = names
        self.shown = shown or rounded

    def __missing__(self, text: str) -> float:
        code, name = (
            _hashed(self.shown, text) if len(text) > _LONGEST_NAME else _hashed_once(self.shown, text)
        )
        if len(self) < _MOST_REMEMBERED:
            self[text] = code
            self.names[code] = name
        return code


def _hashed(shown_form: Callable[[str], str], text: str) -> tuple[float, str]:
    shown = shown_form(text)
    digest = _HASH.copy()
    digest.update(shown.encode("utf-8", "backslashreplace"))
    name = shown if shown == text else f"{shown} (rounded)"
    return float(int.from_bytes(digest.digest())), name[:_LONGEST_NAME] + "…" * (len(name) > _LONGEST_NAME)


# The same keys and labels come back in every batch.
_hashed_once = lru_cache(maxsize=_MOST_REMEMBERED)(_hashed)


def literal(value: Any) -> str:
    """Like `repr`, but the same in every process, which the repr of a set is not."""
    if type(value) is frozenset:
        return "{" + ", ".join(sorted(map(literal, value))) + "}"
    # Python refuses to write very long integers in decimal.
    if type(value) is int and value.bit_length() > _MOST_BITS_IN_DECIMAL:
        return hex(value)
    try:
        return repr(float(value) if type(value) is np.float64 else value)
    except ValueError:  # A tuple with such an integer in it.
        return f"({', '.join(map(literal, value))})" if type(value) is tuple else type(value).__name__


def in_decimals(text: str) -> str:
    """The text with floats that are written in hexadecimal, or as exact ratios, written in decimal."""
    if "0x" in text:
        text = _HEX_FLOAT.sub(lambda match: repr(float.fromhex(match[0])), text)
    return _LONG_RATIO.sub(_ratio_in_decimals, text) if "/" in text else text


def _ratio_in_decimals(match: re.Match[str]) -> str:
    numerator, denominator = int(match[1]), int(match[2])
    return repr(numerator / denominator) if denominator.bit_count() == 1 else match[0]


def rounded(text: str) -> str:
    """The text with its long decimals cut to a few digits.

    How many digits a float takes, and its last ones, show its low bits. So the "values" scope sees the
    length, letters and hash of this form only, and reads the numbers themselves as numbers.
    """
    text = in_decimals(text)
    if "." not in text or "0" * (_SHOWN_DIGITS + 2) not in text.translate(_DECIMALS_TO_ZEROS):
        return text
    return _LONG_DECIMAL.sub(lambda match: f"{float(match[0]):.{_SHOWN_DIGITS}g}", text)


def numerals(text: str) -> list[float] | Floats:
    """The numbers written in the text, in order."""
    text = in_decimals(text)
    if text.isascii() and not has_letters(text):
        if len(text) >= _LONG_TEXT and (numbers := _short_decimals(text)) is not None:
            return numbers
        # Splitting is three times quicker than the regex, which is left for such as "1-2" and "1.2.3".
        with suppress(ValueError):
            return list(map(float, text.translate(_SEPARATORS_TO_SPACES).split()))
    return list(map(float, NUMERAL.findall(text)))


def _short_decimals(text: str) -> Floats | None:
    """The numbers in ASCII text without letters, if all are short and written like -12.5 or 3; else None.

    Their digits and the power of ten are exact as doubles, so the one division rounds as `float` does.
    """
    codes = np.frombuffer(f" {text} ".encode(), np.uint8)
    digits = codes - np.uint8(ord("0"))
    is_digit, is_point, is_minus = digits < 10, codes == ord("."), codes == ord("-")
    is_part = is_digit | is_point | is_minus
    # A point stands between digits, and a sign between a separator and a digit.
    is_misplaced = (is_point[1:-1] & ~is_digit[:-2]) | (is_minus[1:-1] & is_part[:-2])
    if is_misplaced.any() or ((is_point | is_minus)[:-1] & ~is_digit[1:]).any():
        return None
    edges = (is_part[1:] != is_part[:-1]).nonzero()[0] + 1
    is_negative = is_minus[edges[::2]]
    at, ends = edges[::2] + is_negative, edges[1::2]
    if not len(at) or (longest := (ends - at).max()) >= _DIGITS_PAST_A_DOUBLE:
        return None
    whole, divisor, points = np.zeros(len(at)), np.ones(len(at)), np.zeros(len(at), np.uint8)
    for _ in range(longest):
        digit = digits.take(at)
        counts = digit < 10
        whole = whole * (1 + 9 * counts.view(np.uint8)) + digit * counts
        divisor *= 1 + 9 * (counts * points)
        points += is_point.take(at)
        at = np.minimum(at + 1, ends)
    return None if points.max() > 1 else np.where(is_negative, -whole, whole) / divisor


def has_letters(text: str) -> bool:
    """Whether there is more to the text than numbers and punctuation."""
    return text.lower() != text.upper() if text.isascii() else _LETTER.search(text) is not None


def is_list_of_numbers(text: str) -> bool:
    """Whether the text has no letters, and no number with more digits than a double keeps."""
    return not has_letters(text) and "0" * _DIGITS_PAST_A_DOUBLE not in text.translate(_DIGITS_TO_ZEROS)


def words(text: str, path: str) -> dict[str, float]:
    """How often each word occurs, and the first number after it, each under a name for a reader.

    Unlike a character's position, these do not move when an id of another length stands before them.
    """
    found = _WORD.findall(in_decimals(text))
    counts = Counter(word for word, _ in found)
    named: dict[str, float] = {f"the count of {word!r} in {path}": count for word, count in counts.items()}
    for word, number in dict(pair for pair in reversed(found) if pair[1]).items():
        named[f"the number after {word!r} in {path}"] = float(number)
    return named


def characters(text: str) -> Ints:
    """The code point of each character."""
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def decoded(data: bytes) -> str | None:
    """The text that the bytes spell, if they spell any."""
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return None
    return text if "".join(text.split()).isprintable() else None


def parsed_json(text: str) -> Any:
    """The outcome for the JSON array or object that the text holds; None if it holds none."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        # Converting it applies the limits on depth and size. Past them it is still read as text.
        return to_outcome(json.loads(text))
    except (ValueError, RecursionError):
        return None
