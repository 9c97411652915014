"""Measure pairs for the search, and keep what each one showed."""

from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from epsaudit.audits.trace import crowds, discrete
from epsaudit.audits.trace.comparison import Comparison, Group, group_of, is_random
from epsaudit.audits.trace.losses import losses_between
from epsaudit.audits.trace.order import reordered
from epsaudit.audits.trace.outputs import differences
from epsaudit.audits.trace.repeats import Repeats
from epsaudit.audits.trace.runs import Run, Runs, Stale
from epsaudit.claims import Claim
from epsaudit.domains import Pairs
from epsaudit.domains.base import Data, Neighbors, Pair
from epsaudit.search.pairs import pair_generator
from epsaudit.tracing.steps import ADDITIVE, CHOICE, COIN, OPAQUE, SAMPLING, UNFOLLOWED, Step

# Datasets with this many other records count as very different. So many pairs are searched for one.
_FAR, _PAIRS_FOR_DISTANCE = 5, 40


class Tracer:
    """The objective of the search: what a change can spend, at one call if either dataset has a recording."""

    def __init__(self, runs: Runs, claim: Claim, neighbors: Neighbors) -> None:
        self.runs, self.claim, self.neighbors = runs, claim, neighbors
        # The comparisons of neighbours.
        self.comparisons: list[Comparison] = []
        self.repeats = Repeats()
        self._enumerator = discrete.Enumerator(runs, neighbors)
        self._values: dict[frozenset[Hashable], float] = {}
        self._lookups = self._recordings = self._lessons = 0
        self._repeats_itself = False

    @property
    def cost(self) -> int:
        return self.runs.sampler.calls + self._lookups

    def __call__(self, pair: Pair) -> float:
        key = frozenset(map(self.neighbors.key, pair[:2]))
        if key in self._values:
            self._lookups += 1
        else:
            comparison = self.compare(pair)
            self._values[key] = crowds.reach(comparison) if comparison.is_aligned else 0.0
        return self._values[key]

    def compare(self, pair: Pair, *, afresh: bool = False) -> Comparison:
        """Replay one side's recording on the other. With `afresh`, from a new recording with true odds."""
        while True:
            if not afresh and not self.runs.recorded(pair.a) and self.runs.recorded(pair.b):
                pair = pair.swapped()
            first = (None if afresh else self.runs.recorded(pair.a)) or self._record(pair, afresh)
            with suppress(Stale):
                second = self.runs.replay(first, pair.b)
                comparison = self._aligned(
                    Comparison(self.claim, pair, first, second, losses_between(first, second))
                )
                break
        if self._lessons != self.runs.lessons:
            # What could not be followed then may be followed now.
            self._lessons, self._values = self.runs.lessons, {}
            self.comparisons = [each for each in self.comparisons if each.is_aligned and not each.unfollowed]
        if self.neighbors.adjacent(pair.a, pair.b):
            self.comparisons.append(comparison)
        return comparison

    def replayable(self, comparison: Comparison) -> Comparison:
        """The comparison, or a new one of its pair if its recording is gone."""
        return comparison if self.runs.can_replay(comparison.first) else self.compare(comparison.pair)

    def repeats_itself(self, run: Run) -> bool:
        """Whether a replay on the same data gives the same output: whether all randomness was seen."""
        self._repeats_itself = not differences(run.parts, self.runs.replay(run, run.data).parts)
        return self._repeats_itself

    def sampling_before_noise(self, comparison: Comparison) -> list[Step]:
        """The draws that may decide which records the comparison's noisy steps see."""
        if comparison.is_exact:
            return []
        steps, moved = comparison.first.steps, self.moved_groups()
        noisy = [at for at, step in enumerate(steps) if step.law in ADDITIVE or group_of(step) in moved]
        # A coin or a choice whose probabilities no pair has moved is sampling too.
        return [
            step
            for step in steps[: max(noisy, default=0)] + comparison.unmatched
            if step.law in (SAMPLING, UNFOLLOWED, OPAQUE)
            or (step.law in (CHOICE, COIN) and is_random(step) and group_of(step) not in moved)
        ]

    def far_from(self, pair: Pair) -> Data | None:
        """A constructed dataset as large as the pair's first, and as unlike it as can be found."""
        neighbors = self.neighbors
        if isinstance(neighbors, Pairs):
            return None
        own = _records(neighbors.deliver(pair.a))
        proposed = pair_generator(neighbors).initial_pairs(np.random.default_rng(0))
        farthest, distance = None, _FAR - 1
        for data in (
            data for each in islice(proposed, _PAIRS_FOR_DISTANCE) if not each.private for data in each[:2]
        ):
            other = _records(neighbors.deliver(data))
            if other.total() == own.total() and (other - own).total() > distance:
                farthest, distance = data, (other - own).total()
        return farthest

    def moved_groups(self) -> set[Group]:
        return {group_of(loss.step) for each in self.comparisons for loss in each.shifted}

    def _record(self, pair: Pair, true_odds: bool) -> Run:
        # Every other recording gives rare branches an even chance.
        self._recordings += 1
        run = self.runs.record(pair.a, even_odds=not true_odds and self._recordings % 2 == 0)
        self.repeats.note(run)
        return run

    def _reads_data_by_weights(self, run: Run) -> bool:
        """Whether other pairs have moved each of the run's draws, so their outcomes need no listing."""
        moved = {
            group_of(loss.step) for each in self.comparisons if not each.is_exact for loss in each.shifted
        }
        return bool(run.steps) and all(group_of(step) in moved for step in run.steps)

    def _aligned(self, comparison: Comparison) -> Comparison:
        """The comparison, or a better one if the data decides what a draw stands for."""
        first = comparison.first
        # The same coins give the same output by luck too, as when both sides tell the same lie.
        if comparison.is_aligned and (comparison.shifted or self._reads_data_by_weights(first)):
            return comparison
        exact = None
        if discrete.is_discrete(first) and (self._repeats_itself or self.repeats_itself(first)):
            exact = self._enumerator.exact(comparison)
        return (
            exact
            or discrete.with_flipped_coins(self.runs, comparison)
            or reordered(self.runs, comparison)
            or comparison
        )


def _records(data: Any) -> Counter[str]:
    return Counter(map(repr, np.atleast_1d(np.asarray(data, object)).tolist()))
