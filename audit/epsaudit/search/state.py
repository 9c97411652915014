"""What the passes share."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from epsaudit.domains.base import Pair
from epsaudit.referee.referee import Referee
from epsaudit.search import config
from epsaudit.search.canaries import Canaries
from epsaudit.search.candidates import Candidate, Candidates
from epsaudit.search.pairs import PairGenerator
from epsaudit.search.pairs.base import in_turns
from epsaudit.search.run_store import RunStore
from epsaudit.search.scheduler import Scheduler


@dataclass
class Search:
    """The parts of one search, and where it stands."""

    referee: Referee
    scheduler: Scheduler
    store: RunStore
    candidates: Candidates
    canaries: Canaries
    generator: PairGenerator
    rng: np.random.Generator
    stop_early: bool
    # The call at which the search has to end. It moves if a time limit binds.
    last_call: float = 0.0
    # The highest level that the race has brought a pair to.
    top_level: int = config.LEVELS[1]
    # How many values a dataset may hold and still cost no more than is usual for this mechanism.
    ordinary_size: int = config.ORDINARY_DATASET_SIZE
    # The initial pairs that have been proposed, in their order.
    planned: list[Candidate] = field(default_factory=list)
    # Distant pairs on which the output has clearly moved, with their separations.
    moving_routes: list[tuple[float, Pair]] = field(default_factory=list)
    # The leaders that the referee is testing round after round.
    under_test: list[Candidate] = field(default_factory=list)
    # Whether the audit is well under way, and none of them seems near the claim.
    leaders_are_within: bool = False

    @property
    def calls(self) -> int:
        """The calls that the audit has made."""
        return self.referee.budget.calls

    @property
    def calls_left(self) -> float:
        """The calls that the search may still make."""
        return self.last_call - self.calls

    def new(self, pairs: Iterable[Pair | None], count: float) -> Iterator[Candidate]:
        """Up to `count` candidates that have had no runs, from a limited number of tries."""
        count = int(min(count, config.MOST_NEW_PAIRS, self.store.room_for(1)))
        found: set[Candidate] = set()
        misses = 0
        for pair in pairs if count > 0 else ():
            misses += 1
            if (candidate := self.candidates.of(pair)) and not candidate.runs and candidate not in found:
                found.add(candidate)
                misses = 0
                yield candidate
            if len(found) == count or misses == config.TRIES_FOR_A_NEW_PAIR:
                return

    def furthest_moving(self) -> list[Candidate]:
        """The true neighbours that move the output furthest, among those that got far enough in the race."""
        level = config.LEVELS[max(config.LEVELS.index(self.top_level) - 1, 1)]
        level = min(level, config.MOST_RUNS_FOR_SEPARATION)
        known = [
            each
            for each in self.candidates.all.values()
            if (each.runs >= level or each.amplified) and (each.steps == 1 or each.place < len(self.planned))
        ]
        ranked = self.candidates.by_separation(self.candidates.distinct(known), level)
        found = (
            list(islice((each for each in ranked if self._is_borne_out(each, level)), config.PARENTS))
            or ranked[:1]
        )
        # A stretched pair speaks for the true neighbours that it was stretched from.
        return list(
            dict.fromkeys(each if each.steps == 1 else self.planned[int(each.place)] for each in found)
        )

    def _is_borne_out(self, candidate: Candidate, level: int) -> bool:
        """Whether a pair's further runs, and its event, agree with its separation at that level."""
        if candidate.runs < level:
            return True
        then, now = (self.candidates.separation(candidate, runs) for runs in (level, candidate.level))
        if (fitted := candidate.events.get("values")) and not fitted.is_rarity:
            now = min(now, fitted.largest_shift / candidate.steps)
        return config.SEPARATION_LUCK * now >= max(then, candidate.amplified)

    def moves_further(self, challenger: Candidate, leader: Candidate) -> bool:
        """Whether a pair is known to move the output further than a leader, and not just by luck."""
        separation, few = self.candidates.separation, config.LEVELS[1]
        if min(self.store.paired(*each.pair[:2]) for each in (challenger, leader)) < few:
            return challenger.amplified > config.CLEARLY_FURTHER * leader.amplified > 0
        new, old = separation(challenger, few), separation(leader, few)
        # Figures that agree so well on so few runs are exact, so the least gain counts.
        if old and math.isclose(new, old, rel_tol=config.EXACT_AGREEMENT):
            return new > old * (1 + config.DUPLICATE_TOLERANCE)
        new, old = (separation(each, each.level) for each in (challenger, leader))
        return new > config.CLEARLY_FURTHER * old

    def leaders(self) -> list[Candidate]:
        """The best candidates by either measure, in turns. For a verdict, separation goes first."""
        rankings = [self.furthest_moving(), self.candidates.best("values")]
        return list(dict.fromkeys(in_turns(*(rankings if self.stop_early else rankings[::-1]))))
