"""The features that show how an output's numbers were rounded."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from epsaudit.outputs.features import WHOLE, WIDE, Feature, Place
from epsaudit.outputs.readings import LABEL_ASPECTS, LOW_BIT_ASPECTS
from epsaudit.search.learners.features.coordinates import (
    CLOSELY_READ,
    View,
    strongest_coordinates,
    view_contrasts,
)
from epsaudit.search.learners.features.survey import MOST_BLOCKS, ProposedFeature, Survey, varying_rows

# Coordinates whose bits are read one by one. One sampler mostly serves them all, so a few will do.
_MOST_SINGLES = 8


def bit_features(survey: Survey) -> Iterator[ProposedFeature]:
    """Features of the low bits, if there are any, with the values that they may depend on."""
    for source, block in survey.runs.blocks.items():
        # The two zeros are equal, so nothing else sees them vary.
        if source.aspect not in LABEL_ASPECTS and np.count_nonzero(np.signbit(block[block == 0])):
            yield ProposedFeature(Feature("minus_zero", (Place(*source, WHOLE, len(block)),)))
    for source, rows in itertools.islice(survey.rounded_off.items(), MOST_BLOCKS):
        yield ProposedFeature(Feature("bits", (Place(*source, rows[0]),)))
    yield from _exact_digits(survey)
    wholes = [survey.whole(source, WIDE) for source in survey.numeric if len(survey.varying[source]) > 1]
    singles = [coordinate.place for coordinate in survey.strongest(_MOST_SINGLES)]
    for place in filter(partial(_has_fractions, survey), singles + wholes[:MOST_BLOCKS]):
        picked = survey.picked and place in singles
        if place in singles[:CLOSELY_READ]:
            yield from (ProposedFeature(feature, picked) for feature in _unreachables(survey, place))
        for operation in ("lowest_bit", "digits", *(() if place.index == WHOLE else ("bits", "value"))):
            yield ProposedFeature(Feature(operation, (place,)), picked)


def _has_fractions(survey: Survey, place: Place) -> bool:
    if place.aspect == "numerals" and (place.path, "exact") not in survey.runs.blocks:
        return False  # Too few digits were written to show any low bits.
    rows = place.rows(survey.runs)[:, survey.sample]
    return bool((np.abs(rows - np.rint(rows)) > 0).any())


def _exact_digits(survey: Survey) -> Iterator[ProposedFeature]:
    blocks = {s: block for s, block in survey.runs.blocks.items() if s.aspect in LOW_BIT_ASPECTS}
    views = [
        View(block, varies.nonzero()[0], partial(Place, *source))
        for (source, block), varies in zip(blocks.items(), varying_rows(list(blocks.values())), strict=True)
    ]
    found = strongest_coordinates(views, view_contrasts(views, survey.train_sides), survey.sample)
    for coordinate in sorted(found, key=lambda c: -c.contrast)[:CLOSELY_READ]:
        yield ProposedFeature(Feature("bits", (coordinate.place,)), True)


def _unreachables(survey: Survey, place: Place) -> Iterator[Feature]:
    """Tries true values that noise may have been added to: one unit either way, and a side's middle."""
    values, first = place.rows(survey.runs)[0, survey.sample], survey.first[survey.sample]
    finite = np.isfinite(values)
    bits = 32.0 if (values[finite].astype(np.float32) == values[finite]).all() else 64.0
    sides = [np.sort(values[finite & side]) for side in (first, ~first)]
    middles = [float(f"{side[len(side) // 2]:.1g}") for side in sides if len(side)]
    for start in dict.fromkeys([1.0, -1.0, max(middles, key=abs, default=1.0) or 1.0]):
        yield Feature("unreachable", (place,), (start, bits))
