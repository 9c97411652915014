"""The kind of fault behind a violation, and its remedy, where the witness and its runs point to one.

A wrong guess sends the user to the wrong line, so each fault needs a sign of its own. Without one,
nothing is named.
"""

from collections.abc import Callable, Iterator

import numpy as np

from epsaudit.arrays import Bools, Floats
from epsaudit.audits.results.result import Witness
from epsaudit.outputs.event import Event
from epsaudit.outputs.readings import LABEL_ASPECTS, STRUCTURE_ASPECTS, Readings, Source, joined

# Enough runs to see each sign below, and few enough to cost nothing.
_MOST_RUNS = 2000
# With fewer runs than this on a side, spreads and repeats say little.
_FEWEST_RUNS = 20
# What was seen this often on one side and never on the other is no accident: the chance is about 2^-12.
_NO_ACCIDENT = 12
# A shift of this many spreads is no mere error in the noise scale.
_FAR_BEYOND = 10
# Spreads within this factor of each other count as the same noise.
_SAME_SPREAD = 1.4
# Means further apart than this many standard errors have moved.
_MOVED = 3
# The same for a share of runs, once a violation is certain. Four runs of four against none of four pass it.
_LOPSIDED = 2.5
# An event is about a kind of run if the two agree, or disagree, in this share of the runs.
_MOSTLY = 0.9
# A refusal is looked for among this many numbers at the start of each part of the output.
_MOST_ANSWERS = 256

_FAULTS = {
    "timing": (
        "How long a call takes depends on the data, or on the noise that it drew.",
        "Use a sampler whose time does not depend on its result, or pad every call to a fixed time.",
    ),
    "bits": (
        "Floating-point leak: which floats can come out depends on the data, so low bits give it away.",
        "Sample discrete noise on a fixed grid, or use a float-safe sampler such as snapping; "
        'floats="ideal" leaves low bits out of scope.',
    ),
    "failure": (
        "Whether or how the call fails depends on the data, and a failure is visible too.",
        "Handle every legal input without raising, or decide on failing from noisy values alone.",
    ),
    "refusal": (
        "Whether an answer is given, or a message or None in its place, depends on the data.",
        "A refusal is an answer too: decide on it from noisy values alone, and pay for that noise.",
    ),
    "absence": (
        "Whether a value is there at all, or is NaN, depends on the data.",
        "Fix the keys in advance or threshold them with noise, and replace NaN before adding up.",
    ),
    "form": (
        "The output's type, size or keys depend on the data.",
        "Fix the output's form in advance, or choose it with noise that the claim pays for.",
    ),
    "constant": (
        "Part of the output never varies on one dataset, yet differs between the two.",
        "Check for noise that is missing or has a fixed seed, and for answers that are cached.",
    ),
    "repeats": (
        "The same noisy value comes back in many calls.",
        "Check for answers or noise that are cached, and for a generator that is seeded again.",
    ),
    "categories": (
        "Some labels come out on one dataset and, in these runs, never on the other.",
        "Check for categories or candidates that are taken from the data, and fix them in advance.",
    ),
    "leap": (
        "One change moves the output far beyond its noise.",
        "Check for values or rows per user that are not capped, for overflow, and for noise that is missing.",
    ),
    "spread": (
        "How much the output varies depends on the data.",
        "Check for a noise scale, bounds or a size that are taken from the data.",
    ),
    "support": (
        "Some outputs occur on one dataset and, in these runs, never on the other.",
        "Check for bounds or categories from the data, and for noise that is shared, one-sided or too small.",
    ),
    "scale": (
        "The noise is the same on both datasets, but too small for how far this change moves the output.",
        "Check the sensitivity, the noise scale, the budget's split, and the relation that is claimed.",
    ),
}


def diagnose(
    witness: Witness, runs: tuple[Readings, Readings] | None = None, failures: int = 0
) -> tuple[str, str]:
    """The likely fault and what to do about it, each in a sentence; both empty if nothing points to one.

    Args:
        witness: The evidence of a violation.
        runs: The search's runs on the witness's D and D′. Most signs can be seen only in these.
        failures: How many of the witness's own runs failed, if that is known.
    """
    signs = {
        "timing": witness.scope == "timing",
        "bits": witness.scope == "float_bits",
        **(_signs_in_event(witness, witness.event, failures) if witness.event else {}),
    }
    seen = {fault for fault, sign in signs.items() if sign}
    if witness.event and runs and (count := min(*(side.runs for side in runs), _MOST_RUNS)):
        both = joined([side.take(slice(count)) for side in runs])
        with np.errstate(all="ignore"):
            seen.update(_signs_of_no_answer(witness.event, both))
            if count >= _FEWEST_RUNS:
                seen.update(_signs_in_runs(witness.event, both))
    return next((words for fault, words in _FAULTS.items() if fault in seen), ("", ""))


def _signs_in_event(witness: Witness, event: Event, failures: int) -> dict[str, bool]:
    terms = event.terms[:1]
    aspects = {place.aspect for term in terms for place in term.feature.places}
    hits, other_hits = witness.hits
    # The runs in the event, or those outside it, may be just the ones that failed.
    halves = hits + other_hits, sum(witness.runs) - hits - other_hits
    only_failures = failures > 0 and any(_MOSTLY * half <= failures <= half for half in halves)
    names_failure = "message" in aspects or any(term.name.startswith("raised ") for term in terms)
    is_about_form = bool(aspects & STRUCTURE_ASPECTS) or any(t.feature.operation == "absent" for t in terms)
    return {
        "failure": names_failure or (only_failures and is_about_form),
        "absence": any(term.feature.operation == "absent" for term in terms),
        "form": bool(aspects & STRUCTURE_ASPECTS),
        "support": not other_hits and hits >= _NO_ACCIDENT,
    }


def _signs_of_no_answer(event: Event, both: Readings) -> Iterator[str]:
    """An event may tell a failed or refused call by any trace of it, such as its type or a missing key.

    The first half of `both` is from D, and the second from D′.
    """
    inside = event.scores(both) > event.cut

    def explain(marked: Bools) -> Bools:
        """For each row of marks: whether they favour one side, and the event follows them."""
        p, q = (side.mean(axis=-1) for side in np.split(marked, 2, axis=-1))
        error = np.sqrt((p + q) * (2 - p - q) / both.runs)
        agreement = (marked == inside).mean(axis=-1)
        follows = (np.maximum(agreement, 1 - agreement) >= _MOSTLY) | (np.minimum(p, q) == 0)
        return np.asarray((abs(p - q) > _LOPSIDED * error) & follows)

    def kinds(source: Source, wanted: Callable[[str], bool]) -> Bools:
        codes = np.unique(both.block(source)).tolist()
        return np.isin(both.block(source), [code for code in codes if wanted(both.names.get(code, ""))])

    if explain(kinds(Source("out", "kind"), lambda name: name.startswith("raised "))).any():
        yield "failure"
    gaps, stand_ins = set[bytes](), set[bytes]()
    for source, block in both.blocks.items():
        if source.aspect in ("number", "numbers"):
            missing = np.isnan(block[:_MOST_ANSWERS])
            gaps.update(row.tobytes() for row in missing[explain(missing)])
        elif source.aspect == "kind":
            stand_ins.add(kinds(source, _is_stand_in).tobytes())
        elif source.aspect == "items" and not source.path.endswith("[keys]"):
            stand_ins.update(row.tobytes() for row in ~np.isnan(block[:_MOST_ANSWERS]))
    sizes = (block for source, block in both.blocks.items() if source.aspect in ("kind", "length", "shape"))
    if gaps & stand_ins:
        yield "refusal"
    elif gaps and all(_never_varies(block).all() for block in sizes):
        yield "absence"


def _is_stand_in(kind: str) -> bool:
    return kind in ("str", "NoneType") or kind.endswith(("Error", "Exception"))


def _signs_in_runs(event: Event, both: Readings) -> Iterator[str]:
    count = both.runs // 2

    def sides(source: Source) -> list[Floats]:
        """Each side's values, with a row for each coordinate."""
        return np.hsplit(both.block(source), [count])

    # The event may read a value that only means something else once the output has another form.
    structure = [source for source in both.blocks if source.aspect in STRUCTURE_ASPECTS]
    for value in (value for source in structure for value in _own_values(*sides(source))):
        yield "failure" if both.names.get(value, "").startswith("raised ") else "form"
    read = [sides(source) for source in event.sources]
    if any((_never_varies(x) & _never_varies(y) & (x[:, 0] != y[:, 0])).any() for x, y in read):
        yield "constant"
    labels = [sides(source) for source in event.sources if source.aspect in LABEL_ASPECTS]
    if any(_own_values(*pair) for pair in labels):
        yield "categories"
    if read and not labels:
        yield from _signs_in_numbers(*(np.concatenate(side) for side in zip(*read, strict=True)))


def _never_varies(values: Floats) -> Bools:
    return np.asarray((values == values[:, :1]).all(axis=1))


def _own_values(x: Floats, y: Floats) -> list[float]:
    """The values that are common on one side and missing from the other."""
    found: list[float] = []
    for own, other in (x, y), (y, x):
        values, counts = np.unique(own[~np.isnan(own)], return_counts=True)
        found += np.setdiff1d(values[counts >= _NO_ACCIDENT], other).tolist()
    return found


def _signs_in_numbers(x: Floats, y: Floats) -> Iterator[str]:
    """Compares the coordinates that the event reads, each as a row of runs."""
    complete = np.isfinite(x).all(axis=1) & np.isfinite(y).all(axis=1)
    x, y = x[complete], y[complete]
    if not len(x):
        return
    spreads = x.std(axis=1), y.std(axis=1)
    errors = np.hypot(*spreads) / np.sqrt(x.shape[1])
    distances = np.abs(x.mean(axis=1) - y.mean(axis=1))
    shifts = np.nan_to_num(distances / errors)
    ratios = np.nan_to_num(np.maximum(*spreads) / np.minimum(*spreads), nan=1)
    # The coordinate that moved most speaks for the output.
    moved = int(shifts.argmax())
    if _repeats(x[moved]) or _repeats(y[moved]):
        yield "repeats"
    elif distances[moved] > _FAR_BEYOND * max(spread[moved] for spread in spreads):
        yield "leap"
    elif np.median(ratios) > _SAME_SPREAD and not (x == np.rint(x)).all():
        # Counts and yes-or-no answers are left out: their spread follows from their mean.
        yield "spread"
    elif shifts[moved] > _MOVED and ratios[moved] < _SAME_SPREAD:
        # Noise would not explain a value that one side skips where the two overlap.
        low, high = max(x[moved].min(), y[moved].min()), min(x[moved].max(), y[moved].max())
        overlap = [side[(low <= side) & (side <= high)] for side in (x[moved], y[moved])]
        yield "support" if _own_values(*overlap) else "scale"


def _repeats(values: Floats) -> bool:
    """Whether many values come back that use all of a double's digits, and so cannot be on a grid."""
    unrounded = values[(values != values.astype(np.float32)) & (values != np.round(values, 8))]
    # Clamping repeats the smallest and the largest value.
    inner = unrounded[(unrounded > values.min()) & (unrounded < values.max())]
    distinct = np.unique(inner)
    if len(inner) - len(distinct) < _NO_ACCIDENT:
        return False
    # Values such as k/7 are on a grid all the same, which shows in equal gaps between them.
    gaps = np.diff(distinct)
    return len(gaps) > 1 and bool(np.isclose(gaps, gaps.min()).sum() == 1)
