"""The features of outputs that are read as real numbers, and among them those of labels."""

from collections.abc import Iterator, Sequence

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.outputs.features import Feature, Place
from epsaudit.outputs.readings import LABEL_ASPECTS, Source
from epsaudit.outputs.walk import MOST_LIKE_PARTS
from epsaudit.search.learners.features import digits, tables
from epsaudit.search.learners.features.coordinates import (
    CLOSELY_READ,
    MOST_COORDINATES,
    contrasts,
    is_optional,
)
from epsaudit.search.learners.features.relations import projections, relations
from epsaudit.search.learners.features.shapes import shapes
from epsaudit.search.learners.features.summaries import lopsided_values, summaries
from epsaudit.search.learners.features.survey import CODE_ASPECTS, MOST_BLOCKS, ProposedFeature, Survey

# Counts of labels that are tried, over all the lists and sets of an output.
_MOST_LABEL_COUNTS = 24
# Runs a side that are enough to find a position in a list whose label gives the side away.
_RUNS_FOR_POSITIONS = 64
# A label that gives the side away is common, so it is looked for in the first so many runs of each.
_RUNS_FOR_LABELS = 2


def value_features(survey: Survey, records: Sequence[tables.Record] = ()) -> Iterator[ProposedFeature]:
    """The features to try, the plainest first.

    `records` are those that the two datasets differ in, if they are known; see `tables.differing_records`.
    """
    picked = survey.picked
    yield from _labels(survey)
    for coordinate in survey.coordinates:
        yield ProposedFeature(Feature("value", (coordinate.place,)), picked)
        if coordinate.has_gaps:
            yield ProposedFeature(Feature("absent", (coordinate.place,)), picked)
    for coordinate in survey.strongest(CLOSELY_READ):
        if coordinate.place.aspect not in CODE_ASPECTS:
            yield from (ProposedFeature(feature, picked) for feature in shapes(survey, coordinate))
    yield from (ProposedFeature(feature, picked) for feature in relations(survey))
    yield from summaries(survey)
    yield from _label_counts(survey)
    yield from _table_counts(survey, records)
    for feature in (*digits.telling_remainders(survey.views, survey.train_sides), *projections(survey)):
        yield ProposedFeature(feature, True)


def _labels(survey: Survey) -> Iterator[ProposedFeature]:
    """Types, keys and whole texts; then the positions in lists whose labels lean most."""
    blocks = survey.runs.blocks
    singles = [s for s in survey.varying if s.aspect in LABEL_ASPECTS and s.aspect != "items"]
    picked = len(singles) > MOST_COORDINATES
    if picked:
        leans = _label_contrasts(survey, np.concatenate([blocks[source] for source in singles]))
        singles = [singles[i] for i in np.sort(np.argsort(-leans, kind="stable")[:MOST_COORDINATES])]
    for source in singles:
        # A part that has one type whenever it is there says only that it is there.
        only_presence = source.aspect == "kind" and np.nanmin(blocks[source]) == np.nanmax(blocks[source])
        yield ProposedFeature(Feature("absent" if only_presence else "value", (Place(*source, 0),)), picked)
    positions = []
    for source in _lists_of_labels(survey):
        if len(blocks[source]) <= MOST_LIKE_PARTS:
            continue  # Each item is a source of its own.
        leans = _label_contrasts(survey, blocks[source])
        positions.append((float(leans.max()), Place(*source, int(leans.argmax()))))
    for lean, place in sorted(positions, key=lambda position: -position[0])[:CLOSELY_READ]:
        if lean > digits.TELLING:
            yield ProposedFeature(Feature("value", (place,)), True)


def _label_contrasts(survey: Survey, block: Floats) -> Floats:
    """For each row of hashes, how much it differs by side in having the label that a side began with."""
    a, b = (np.nan_to_num(side, nan=-1) for side in survey.trained(block, _RUNS_FOR_POSITIONS))
    starts = np.hstack([a[:, :_RUNS_FOR_LABELS], b[:, :_RUNS_FOR_LABELS]]).T[:, :, None]
    leans = [contrasts((a == start) * 1.0, (b == start) * 1.0) for start in starts]
    strongest: Floats = np.max(leans, axis=0) if leans else np.zeros(len(block))
    return strongest


def _lists_of_labels(survey: Survey) -> list[Source]:
    # The keys of a dict that the reader made are tried as coordinates.
    made_up = {table.columns["keys"] for table in survey.tables if table.is_made_up}
    return [s for s in survey.varying if s.aspect == "items" and s not in made_up and not is_optional(s)]


def _label_counts(survey: Survey) -> Iterator[ProposedFeature]:
    counts = [count for source in _lists_of_labels(survey) for count in lopsided_values(survey, source)]
    for _, proposed in sorted(counts, key=lambda count: -count[0])[:_MOST_LABEL_COUNTS]:
        yield proposed._replace(fitted=proposed.fitted or len(counts) > _MOST_LABEL_COUNTS)


def _table_counts(survey: Survey, records: Sequence[tables.Record]) -> Iterator[ProposedFeature]:
    real = [table for table in survey.tables if not table.is_made_up]
    columns = {source for table in survey.tables for source in table.columns.values()}
    lists = [s for s in survey.varying if s.aspect in ("items", "numbers") and s not in columns]
    real += [tables.Table(survey.runs, source.path, {"value": source}) for source in lists[:MOST_BLOCKS]]
    for table in real:
        if any(source in survey.varying for source in table.columns.values()):
            found = dict.fromkeys(f for r in records for f in tables.record_matches(table, r))
            yield from map(ProposedFeature, found)
            yield from (ProposedFeature(f, True) for f in tables.lopsided_counts(table, survey.train_sides))
