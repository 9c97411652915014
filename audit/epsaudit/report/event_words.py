"""Events in words, with `out` for the output."""

import re

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.outputs.doubles import LOW_DIGITS
from epsaudit.outputs.event import Event, Term
from epsaudit.outputs.features import WHOLE, YES_OR_NO, Feature, Place
from epsaudit.report.formatting import listed

MOST_TERMS_SHOWN = 6
_MOST_WEIGHTS_SHOWN = 4
_MOST_NAMED = 3

# For each aspect: words for the whole block, and for one coordinate. {0} is the path, and {1} the index.
_ASPECTS = {
    "number": ("{0}", "{0}"),
    "length": ("len({0})", "len({0})"),
    "lengths": ("the lengths of the rows of {0}", "len({0}[{1}])"),
    "numbers": ("{0}", "{0}[{1}]"),
    "flat": ("{0}", "{0}.flat[{1}]"),
    "sample": ("{0}", "{0}[{1}]"),
    "shape": ("{0}.shape", "{0}.shape[{1}]"),
    "low_digits": (f"{{0}} mod {LOW_DIGITS}", f"integer {{1}} of {{0}}, mod {LOW_DIGITS},"),
    "bytes": ("the bytes of {0}", "byte {1} of {0}, from the lowest,"),
    "numerals": ("the numbers written in {0}", "number {1} written in {0}"),
    "letters": ("the letters of {0}", "ord({0}[{1}])"),
    "bits": ("the bits of {0}", "bit {1} of {0}"),
    "exact": ("the exact digits of {0}", "the code of character -{1} of {0} written in full"),
    "kind": ("the type of {0}", "the type of {0}"),
    "kinds": ("the types in {0}", "the types in {0}"),
    "value": ("{0}", "{0}"),
    "message": ("the error's text", "the error's text"),
    "keys": ("the keys of {0}", "the keys of {0}"),
    "items": ("{0}", "item {1} of {0}"),
}
# {x} and {y} are a feature's places, and {a} and {b} its numbers.
_OPERATIONS = {
    "value": "{x}",
    "absent": "{x} is NaN or absent",
    "distance": "|{x} − {a}|",
    "magnitude": "|{x}|",
    "residue": "the distance of ({x} − {b}) / {a} from a whole number",
    "modulo": "{x} mod {a}",
    "difference": "{y} − {x}",
    "gap": "|{y} − {x}|",
    "sum": "{x} + {y}",
    "combination": "{sum}",
    "off_plane": "|{sum}|",
    "clipped_sum": "{sum}",
    "mean": "the mean of {x}",
    "spread": "the standard deviation of {x}",
    "size": "the largest magnitude in {x}",
    "least": "the least of {x}",
    "greatest": "the greatest of {x}",
    "soft_maximum": "the soft maximum of {x}, at temperature {a},",
    "repeats": "the number of repeated values in {x}",
    "above": "the number of values above {a} in {x}",
    "count": "the count of {a} in {x}",
    "matches": "the number of rows with {a}",
    "pattern": "{x}",
    "lowest_bit": "the exponent of the lowest set bit of {x}",
    "digits": "the number of significant bits of {x}",
    "unreachable": "{x} is not {a} plus any float",
    "minus_zero": "{x} holds a zero with a minus sign",
    "bits": "{x}, bit for bit,",
}


def number_words(number: float) -> str:
    """Short where that loses nothing that was not rounded away on reading."""
    return str(int(number)) if abs(number) < 2**63 and number == int(number) else f"{number:.11g}"


def path_words(path: str) -> str:
    """A path with the steps that are not Python written as the Python nearest to them."""
    before, out, rest = path.partition("out")
    first, *steps = re.split(r"\[(json|text|sorted)\]", out + rest)
    for step, after in zip(steps[::2], steps[1::2], strict=True):
        first = f"{'json.loads' if step == 'json' else step}({first}){after}"
    return before + first


def place_words(place: Place) -> str:
    """What a feature looks at."""
    if place.name:
        return path_words(place.name)
    whole, single = _ASPECTS[place.aspect]
    path = path_words(place.path)
    if place.aspect == "exact" and place.index == 0:
        return f"the length of {path} written in full"
    index = -1 - place.index if place.from_end else place.index
    return (whole if place.index == WHOLE else single).format(path, index)


def feature_words(feature: Feature) -> str:
    """The number that a feature computes."""
    places = list(map(place_words, feature.places))
    numbers = [feature.name] if feature.name else list(map(number_words, feature.numbers[:2]))
    first = feature.places[0]
    if feature.operation == "modulo" and first.aspect == "low_digits" and not LOW_DIGITS % feature.numbers[0]:
        places = [path_words(first.path) + (f"[{first.index}]" if first.index else "")]
    parts = dict(zip("xy", places, strict=False)) | dict(zip("ab", numbers, strict=False))
    return (
        _OPERATIONS[feature.operation].format(**parts, sum=_sum_words(feature, places)).replace("− -", "+ ")
    )


def _sum_words(feature: Feature, places: list[str]) -> str:
    numbers = feature.numbers
    paths = {place.path for place in feature.places}
    whole = path_words(paths.pop()) if len(paths) == 1 else "out"
    if feature.operation == "clipped_sum":
        if len(numbers) == 3:
            return f"{numbers[0]:.4g}·({places[0]} clipped to [{numbers[1]:.4g}, {numbers[2]:.4g}])"
        weights, lows, highs = np.reshape(numbers, (3, -1))
        which = _heaviest(places, np.nan_to_num(weights * (highs - lows))) or f"of {whole}"
        return f"a weighted sum of {len(weights)} clipped coordinates {which}"
    if len(places) + 1 != len(numbers) or len(places) > _MOST_WEIGHTS_SHOWN:
        which = _heaviest(places, np.array(numbers[1:])) or f"of {whole}"
        return f"a weighted sum of {len(numbers) - 1} coordinates {which}"
    weighted = [f"{weight:.4g}·{place}" for weight, place in zip(numbers[1:], places, strict=True)]
    offset = [f"{-numbers[0]:.4g}"] if numbers[0] else []
    return " + ".join(weighted + offset).replace("+ -", "− ")


def _heaviest(places: list[str], weights: Floats) -> str:
    """The coordinates that count most in a sum; empty unless each has a place of its own."""
    if len(places) != len(weights):
        return ""
    return f"({listed([places[at] for at in np.argsort(-abs(weights), kind='stable')], _MOST_NAMED)})"


def means_yes(term: Term) -> bool:
    """For a feature that is 1 or 0: whether the term counts when it is 1."""
    return (term.test == ">") != term.negated


def term_words(term: Term) -> str:
    """The condition under which a term counts."""
    feature, value = feature_words(term.feature), term.name or number_words(term.value)
    place = term.feature.places[0]
    if term.feature.operation in YES_OR_NO:
        if place.aspect == "kind":
            return f"{path_words(place.path)} is {'absent' if means_yes(term) else 'present'}"
        absent = term.feature.operation == "absent"
        if absent and place.name.startswith("the count of "):
            return f"{place_words(place)} {'is 0' if means_yes(term) else '> 0'}"
        if absent and place.name.startswith("("):
            return f"{'not ' * means_yes(term)}{place_words(place)}"
        opposite = f"{place_words(place)} is present and not NaN" if absent else f"not ({feature})"
        return feature if means_yes(term) else opposite
    if term.test != "==":
        return f"{'not ' * term.negated}{feature} {term.test} {value}"
    if term.name.startswith("raised ") and place.source == ("out", "kind"):
        return f"the call {'does not raise' if term.negated else 'raises'} {value.removeprefix('raised ')}"
    verb = "are" if place.aspect in ("keys", "kinds") else "is"
    return f"{feature} {verb}{' not' * term.negated} {value}"


def _points_words(term: Term) -> str:
    if term.test == "itself":
        return f"{term.weight:.3g} times {feature_words(term.feature)}"
    return f"{term.weight:.3g} if {term_words(term)}"


def event_words(event: Event) -> str:
    """The event as a condition on the output."""
    joint, terms = event.as_rule()
    if not terms:
        return "any output" if joint == "and" else "no output stood out"
    shown = list(map(term_words if joint else _points_words, terms))
    if len(shown) > MOST_TERMS_SHOWN + 1:
        shown[MOST_TERMS_SHOWN:] = [f"{len(shown) - MOST_TERMS_SHOWN} more such conditions"]
    if joint:
        return f" {joint} ".join(shown)
    cut = f"{event.cut:.4g}"
    return f"a score {'of at least' if float(cut) > event.cut else 'above'} {cut}, adding {'; '.join(shown)}"
