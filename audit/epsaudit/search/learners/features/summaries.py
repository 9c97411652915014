"""Features of a whole array or list: its mean, spread and extremes, and counts of its values."""

import math
from collections.abc import Iterator

import numpy as np

from epsaudit.arrays import Floats, row_means
from epsaudit.outputs.features import WIDE, Feature
from epsaudit.outputs.precision import as_real
from epsaudit.outputs.readings import Source
from epsaudit.search.learners.features.coordinates import CLOSELY_READ, MOST_COORDINATES
from epsaudit.search.learners.features.shapes import REPETITIVE, repeats, rounded
from epsaudit.search.learners.features.survey import MOST_BLOCKS, ProposedFeature, Survey

# What sort of numbers a block holds is judged from at most about so many coordinates, and so many numbers.
_SAMPLED_COORDINATES, _SAMPLED_NUMBERS = 1000, 4000
# A shorter array's pattern says all that counts of its values would. A longer one's hardly ever recurs.
_LEAST_FOR_COUNTS, _MOST_FOR_A_PATTERN = 9, 64
# The spread takes several passes, and is known to about 1% from so many coordinates.
_MOST_FOR_A_SPREAD = 16 * WIDE
# The range of an array's values is cut into so many parts, and the values above each cut are counted.
_PARTS_OF_THE_RANGE = 4
# Values, over all runs of one side, that are searched for those that lean to a side.
_VALUES_SEARCHED = 20_000
# Counts that are proposed for one block. Numbers need fewer, since their other summaries see them too.
_MOST_COUNTS_OF_LABELS, _MOST_COUNTS_OF_NUMBERS = 12, 3


def summaries(survey: Survey) -> Iterator[ProposedFeature]:
    """Those of the widest blocks, after the blocks that hold one of the strongest coordinates."""
    by_key_only = {table.columns["values"] for table in survey.tables if table.is_made_up}
    strong = {coordinate.place.source for coordinate in survey.strongest(CLOSELY_READ)}
    wide = [
        source
        for source in survey.numeric
        if len(survey.varying[source]) > 1 and source not in survey.rounded_off and source not in by_key_only
    ]
    for source in sorted(wide, key=lambda s: (s not in strong, -len(survey.varying[s])))[:MOST_BLOCKS]:
        yield from _of_block(survey, source)


def _of_block(survey: Survey, source: Source) -> Iterator[ProposedFeature]:
    places, block = (survey.whole(source),), survey.runs.blocks[source]
    sample = block[:: 1 + len(block) // _SAMPLED_COORDINATES, :: 1 + block.size // _SAMPLED_NUMBERS]
    present = np.sort(sample[~np.isnan(sample)])
    if not len(present):
        return
    repetitive = repeats(present) > REPETITIVE * len(present)
    if repetitive and len(block) >= _LEAST_FOR_COUNTS:
        yield from (proposed for _, proposed in lopsided_values(survey, source))
    if repetitive and len(block) <= _MOST_FOR_A_PATTERN:
        yield ProposedFeature(Feature("pattern", places))
    if not repetitive and present[0] < 0:
        yield ProposedFeature(Feature("size", places))
    if len(block) > 2:
        for operation in ("mean", "least", "greatest"):
            yield ProposedFeature(Feature(operation, places))
        yield ProposedFeature(Feature("spread", (survey.whole(source, _MOST_FOR_A_SPREAD),)))
        yield ProposedFeature(Feature("repeats", (survey.whole(source, WIDE),)))
        for operation, number in () if repetitive else _of_continuous(present, len(block)):
            yield ProposedFeature(Feature(operation, places, (number,)))
    if len(block) > MOST_COORDINATES and source.aspect != "sample":
        a, b = survey.trained(block)
        weights = (row_means(a) - row_means(b)) / (a.var(axis=1) + b.var(axis=1))
        weights[~np.isfinite(weights)] = 0
        yield ProposedFeature(Feature("combination", places, (0.0, *weights.tolist())), True)


def _of_continuous(ordered: Floats, width: int) -> Iterator[tuple[str, float]]:
    """Operations, each with its number, for so many coordinates with values like these."""
    yield "above", rounded(ordered[len(ordered) // 2], ordered)
    # At the noise's own scale, a coordinate counts about as much as it is evidence.
    if width <= WIDE and 0 < (temperature := float(f"{ordered.std():.2g}")) < math.inf:
        yield "soft_maximum", temperature
    # Counts in the parts of the range tell apart two densities that have the same middle.
    cuts = ordered[0] + np.arange(1, _PARTS_OF_THE_RANGE) * ((ordered[-1] - ordered[0]) / _PARTS_OF_THE_RANGE)
    for cut in cuts if np.isfinite(cuts).all() else ():
        yield "above", rounded(cut, cuts)


def lopsided_values(survey: Survey, source: Source) -> Iterator[tuple[float, ProposedFeature]]:
    """Counts of the values that are the most lopsided, by size and by share, and how lopsided."""
    block, of_labels = survey.runs.blocks[source], source.aspect == "items"
    a, b = (side.ravel() for side in survey.trained(block, 2 + _VALUES_SEARCHED // len(block)))
    sides = [np.sort(side if of_labels else as_real(side)) for side in (a, b)]
    values = np.unique(np.concatenate(list(map(_distinct, sides))))
    counts = [side.searchsorted(values, "right") - side.searchsorted(values) for side in sides]
    x, y = counts[0], counts[1] * len(a) / len(b)
    # The square root gives counts of any size about the same noise.
    lopsided = np.where(np.isnan(values) | (x + y < 2), -1, np.abs(np.sqrt(x) - np.sqrt(y)))
    most = _MOST_COUNTS_OF_LABELS if of_labels else _MOST_COUNTS_OF_NUMBERS
    for i in np.argsort(-lopsided, kind="stable")[:most]:
        if lopsided[i] >= 0:
            name = survey.runs.names.get(values[i], "one item") if of_labels else ""
            feature = Feature("count", (survey.whole(source),), (float(values[i]),), name)
            yield float(lopsided[i]), ProposedFeature(feature, len(values) > most)


def _distinct(ordered: Floats) -> Floats:
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
