"""Choices whose probabilities the data moves, as in the exponential mechanism.

One record multiplies each outcome's weight by some factor. What that costs depends on the other records,
which decide where the weight lies. It is most in a *crowd*: copies of one record, which pile all the weight
on the outcomes that this record favours. There the cost nears the ratio of the largest factor to the
smallest, which is known as the choice's range.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import expit

from epsaudit.audits.trace import accounting
from epsaudit.audits.trace.comparison import Comparison, Group, group_of
from epsaudit.audits.trace.losses import Chosen, Loss
from epsaudit.domains.base import Neighbors, Pair
from epsaudit.domains.rows import Rows
from epsaudit.search.pairs.base import in_turns, unrepeated
from epsaudit.search.pairs.edits import Edit, owned, resized
from epsaudit.search.pairs.rows import RowPairs
from epsaudit.tracing.steps import CHOICE, COIN

# Enough records to settle a choice that each moves by ε = 0.02.
_CROWD = 200
# Log odds of the favoured outcome. A pure claim suffers most at long odds, and others at nearly even ones.
_LOG_ODDS = (0.0, 1.0, 30.0)
_RANDOM_RECORDS = 8


def moves_a_choice(comparison: Comparison) -> bool:
    """Whether the pair is accounted for, and changes the probabilities of a choice or a coin."""
    others = comparison.second.by_key
    return comparison.is_aligned and any(
        step.law in (CHOICE, COIN)
        and step.key in others
        and not np.array_equal(step.value, others[step.key].value)
        for step in comparison.first.steps
    )


def reach(comparison: Comparison) -> float:
    """What the pair's change could spend, if other records shifted the weights of its choices at will."""
    if not moves_a_choice(comparison):
        return comparison.spent
    totals = (
        accounting.total(
            comparison.claim, [(_tilted(loss, odds), loss.shifted) for loss in comparison.losses]
        )
        for odds in _LOG_ODDS
    )
    return max(comparison.spent, *totals)


def only_switches(comparisons: list[Comparison]) -> bool:
    """Whether each draw only ever had two probabilities, as in randomised response, so none can pile up."""
    seen: dict[Group, set[float]] = {}
    for run in (run for each in comparisons for run in (each.first, each.second)):
        for step in (step for step in run.steps if step.law in (CHOICE, COIN)):
            seen.setdefault(group_of(step), set()).update(np.round(np.ravel(step.value), 9).tolist())
    return all(len(probabilities) <= 2 for probabilities in seen.values())


def _tilted(loss: Loss, log_odds: float) -> Loss:
    """A choice between only the two outcomes that the change moves furthest apart."""
    if not isinstance(loss, Chosen) or not np.isfinite(loss.log_ratios).all():
        return loss
    ratios = np.where(loss.p[: len(loss.log_ratios)] > 0, loss.log_ratios, np.nan)
    half = np.broadcast_to(np.nanmax(ratios, axis=1) - np.nanmin(ratios, axis=1), len(loss.p)) / 2
    p, q = (expit(np.outer(log_odds + side * half, [1, -1])) for side in (1, -1))
    return replace(loss, p=p, q=q)


def around(neighbors: Neighbors, pair: Pair) -> Iterator[Pair]:
    """The pair's change in an evenly split crowd, and in a crowd of each side. None without records."""
    if isinstance(neighbors, Rows):
        space = RowPairs(neighbors).space
        edit = space.split(pair)
        sides = [unit for unit in (edit.old, edit.new) if len(unit)]
        split = np.concatenate(sides)
        split[:, -1] = np.arange(len(split)) >= len(sides[0])
        # An added record has no rival, so there the other extreme is to have hardly any crowd.
        crowds = [resized(split, space.base_size(_CROWD if len(sides) > 1 else 0))]
        crowds += [resized(unit, space.base_size(_CROWD)) for unit in sides]
        yield from filter(None, (space.join(edit._replace(base=crowd)) for crowd in crowds))


def of_rivals(neighbors: Neighbors, rng: np.random.Generator) -> Iterator[Pair]:
    """Crowds with a change between two unlike records, which raises some weights and lowers others."""
    if isinstance(neighbors, Rows):
        space = RowPairs(neighbors).space
        marks, drawn = space.values.marks, space.values.draw(rng, _RANDOM_RECORDS)
        extremes = np.concatenate([marks.corners[:_RANDOM_RECORDS], marks.low, marks.high])
        changes = in_turns(*(combinations(map(owned, records[:, None]), 2) for records in (extremes, drawn)))
        size = space.base_size(_CROWD)
        edits = (Edit(resized(old if space.units.replace else new, size), old, new) for old, new in changes)
        yield from unrepeated(map(space.join, edits), neighbors.key)
