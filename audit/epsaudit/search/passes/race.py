"""The race: pairs climb through levels of ever more runs, and only the best of each level go on.

This is asynchronous successive halving (Li et al., 2020, arXiv:1810.05934). Every level gets a share
of the calls. A pair that is passed over waits at its level, and may go on in a later, larger round.
"""

import itertools
import math
from collections import Counter

import numpy as np

from epsaudit.outputs.scopes import Scope
from epsaudit.search import config
from epsaudit.search.candidates import Candidate
from epsaudit.search.passes.base import Pass
from epsaudit.search.state import Search


class Race(Pass):
    """No one measure suits every fault, so several rankings take turns to say which pair goes on."""

    name = "race"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        # For each level, how many turns its rankings have had.
        self._turns: Counter[int] = Counter()

    @property
    def share(self) -> float:
        """It needs more without shared seeds to rank pairs by, or once their ranking has led nowhere."""
        needs_more = self.search.leaders_are_within or not self.search.referee.budget.sampler.takes_rng
        return max(super().share, config.WIDER_RACE_SHARE * needs_more)

    def run(self, calls: float) -> None:
        search = self.search
        end, growth = search.calls + calls, config.LEVEL_SHARE_GROWTH[search.stop_early]
        most = max(min(calls / config.CALLS_FOR_THE_TOP_LEVEL, search.store.capacity), config.LEVELS[1])
        steps = [(below, level) for below, level in itertools.pairwise(config.LEVELS) if level <= most]
        for number, (below, level) in enumerate(steps):
            # What one level leaves unspent goes to those above it.
            shares = sum(growth**above for above in range(len(steps) - number))
            chosen = self._chosen(below, level, (end - search.calls) / shares)
            self.candidates.run(chosen, level)
            search.top_level = max(search.top_level, level * bool(chosen))
            if level >= max(config.LEAST_RUNS_TO_LEARN, calls / config.CALLS_WORTH_LEARNING_FROM):
                distinct = self.candidates.distinct(chosen)
                for candidate in chosen:
                    self.candidates.learn(candidate, self._scopes(candidate, candidate in distinct))
            search.scheduler.after_round()

    def _chosen(self, below: int, level: int, calls: float) -> list[Candidate]:
        """The candidates that go on from one level to the next."""
        waiting = [each for each in self.candidates.all.values() if below <= each.runs < level]
        # A call on a large dataset may take as long as many ordinary ones.
        most_values = self.search.ordinary_size * max(self.search.calls / level, 1)
        waiting = [
            each for each in waiting if np.size(each.pair.b) <= most_values or level <= config.LEVELS[2]
        ]
        if self.search.stop_early and len(self.candidates.all) == 1:
            return []
        if self.search.stop_early:
            # A pair that is before the referee gets its runs there, where they count towards a verdict.
            waiting = [each for each in waiting if each not in self.search.under_test]
        rankings = [ranking for ranking in self._rankings(waiting, below) if ranking]
        chosen: dict[Candidate, None] = {}
        most = min(
            config.MOST_PROMOTED[self.search.stop_early],
            self.search.store.room_for(level),
            len(set().union(*rankings)),
        )
        while len(chosen) < most and calls > 0:
            ranking = rankings[self._turns[level] % len(rankings)]
            if candidate := next((each for each in ranking if each not in chosen), None):
                cost = self.candidates.cost(candidate, level)
                if chosen and cost > config.LEVEL_OVERSPEND * calls:
                    break
                chosen[candidate] = None
                calls -= cost
            self._turns[level] += 1
        return list(chosen)

    def _rankings(self, waiting: list[Candidate], level: int) -> list[list[Candidate]]:
        """The rankings, in the order of their turns. Each holds some of those that wait at `level`."""
        candidates, distinct = self.candidates, self.candidates.distinct(waiting)
        near, far = ([each for each in distinct if (each.steps == 1) == is_near] for is_near in (True, False))
        # At a small ε true neighbours show little but luck, so far pairs get most turns.
        prefers_far = candidates.claim.telling_steps() > config.STEPS_TO_PREFER_FAR and bool(far)
        main, others = (far, near) if prefers_far else (distinct, far)
        # A rare leak shows in no ranking until it has had its runs, so the likeliest pairs get them anyway.
        unranked = [each for each in waiting if each.steps > 1 or not prefers_far]
        unranked = unranked if level < config.RUNS_OF_A_DUPLICATE else main
        rankings = {
            "by_separation": lambda: candidates.by_separation(main, level),
            "by_bound": lambda: candidates.by_bound(main, "values"),
            "by_best_case": lambda: candidates.by_bound(main, "values", config.HOPING),
            "simplest": lambda: sorted(unranked, key=lambda each: each.improbability),
            "as_planned": lambda: sorted(unranked, key=lambda each: each.place),
            "newest": lambda: [each for each in reversed(main) if each.place == math.inf and not each.events],
            "one_sided": lambda: self._one_sided(waiting),
            "other_distance": lambda: self._standing_out(others) or candidates.by_separation(others, level),
            "other_distance_as_planned": lambda: sorted(others, key=lambda each: each.place),
        }
        turns = config.TURNS[self.search.stop_early]
        ranked = {name: rankings[name]() for name in set(turns) if config.is_on(name)}
        return [ranked.get(name, []) for name in turns]

    def _standing_out(self, waiting: list[Candidate]) -> list[Candidate]:
        """Those whose events would certify something, even if their counts are discounted."""
        ranked = self.candidates.by_bound(waiting, "values", config.PICKING)
        return [
            each
            for each in ranked
            if self.candidates.predicted_bound(each, "values", config.PICKING) > config.NOTHING
        ]

    def _one_sided(self, waiting: list[Candidate]) -> list[Candidate]:
        """Candidates with outputs, or low bits, that one side gives at times and the other hardly ever."""
        strengths: dict[Candidate, float] = {}
        for candidate in waiting:
            for scope, fitted in candidate.events.items():
                if fitted.is_rarity or (
                    scope == "float_bits" and self.candidates.predicted_bound(candidate, scope) > -1
                ):
                    x, y = fitted.hits
                    strength = (x - 1) / (1 + y) ** 2 / math.sqrt(fitted.runs[0] * candidate.steps)
                    strengths[candidate] = max(strength, strengths.get(candidate, -math.inf))
        return sorted(strengths, key=strengths.__getitem__, reverse=True)

    def _scopes(self, candidate: Candidate, is_distinct: bool) -> list[Scope]:
        """A duplicate has nothing new in its values. For the low bits, a few pairs will do."""
        is_early = candidate.steps == 1 and candidate.place < config.PAIRS_CHECKED_FOR_BITS
        reads_bits = "float_bits" in candidate.events or (
            is_early
            and not ("float_bits" in self.candidates.scopes and self.search.referee.violated("float_bits"))
        )
        wanted = {"values": is_distinct, "float_bits": reads_bits}
        return [scope for scope in self.candidates.scopes if wanted[scope]]
