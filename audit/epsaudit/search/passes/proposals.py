"""Passes that bring new pairs into the race. Each new pair gets one run a side."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from epsaudit.domains.base import Pair
from epsaudit.search import config
from epsaudit.search.candidates import Candidate
from epsaudit.search.passes.base import Pass
from epsaudit.search.state import Search


class InitialPairs(Pass):
    """The domain's own list of true neighbours: the likeliest faults first, and then ever odder inputs."""

    name = "initial_pairs"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._pairs = search.generator.initial_pairs(search.rng)

    def run(self, calls: float) -> None:
        search = self.search
        if not search.planned:
            # The first pair shows the usual noise, in which the others' single runs are measured.
            search.planned += filter(None, map(self.candidates.of, islice(self._pairs, 1)))
            self.candidates.run(search.planned, config.LEVELS[1])
            for first in search.planned:
                first.place = 0
                search.ordinary_size = max(search.ordinary_size, np.size(first.pair.b))
                if self.candidates.is_blatant(first, config.LEVELS[1]):
                    return
        new = list(search.new(self._pairs, calls / config.CALLS_FOR_A_NEW_PAIR))
        self.candidates.run(new, 1)
        for place, candidate in enumerate(new, len(search.planned)):
            candidate.place = place
        search.planned += new


class Amplify(Pass):
    """Measures a change by making it many times over, where seeds cannot be shared.

    One run of a sum then shows what a single step would show only in thousands.
    """

    name = "amplify"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._done = 0

    def run(self, calls: float) -> None:
        search = self.search
        if search.referee.budget.sampler.takes_rng:
            return
        steps = min(config.AMPLIFICATION * search.referee.claim.telling_steps(), config.MOST_AMPLIFICATION)
        count = min(int(calls / config.CALLS_FOR_A_NEW_PAIR), config.MOST_NEW_PAIRS, search.store.room_for(1))
        near = search.planned[self._done : self._done + count]
        self._done += len(near)
        far = {each: pair for each in near if (pair := search.generator.stretch(each.pair, steps))}
        search.store.fill([data for pair in far.values() for data in pair[:2]], 1)
        for candidate, pair in far.items():
            self.candidates.amplify(candidate, pair)


class Mutate(Pass):
    """Random changes to the leaders: another base, another record, another place for it.

    With shared seeds, a few runs show whether a mutant moves the output further. If so it is changed in its
    turn, and the climb goes on for as long as it gains.
    """

    name = "mutate"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        # In a small domain the mutants run out. Each turn that finds none is followed by a longer rest.
        self._fruitless = self._turns_to_rest = 0
        self._summit: Candidate | None = None
        self._climbed: set[Candidate] = set()

    def run(self, calls: float) -> None:
        search = self.search
        count = min(calls / config.CALLS_FOR_A_NEW_PAIR, config.MOST_MUTANTS)
        self._turns_to_rest -= 1
        if count < 1 or self._turns_to_rest >= 0 or not (parents := search.leaders()[: config.PARENTS]):
            return
        # The last climb goes on where it stopped, even if the race has not yet made a leader of it.
        if self._summit and self._better(parents[0], [self._summit]):
            parents.insert(0, self._summit)
        mutants = self._tried(parents, count)
        self._fruitless = 0 if mutants else self._fruitless + 1
        self._turns_to_rest = 2**self._fruitless - 1
        best, end = parents[0], search.calls + min(config.LONGEST_CLIMB * search.calls, search.calls_left)
        # Once calls are plentiful, each new leader is worth a few broods before its long test.
        is_worthwhile = (
            search.stop_early and search.calls > config.CALLS_BEFORE_A_CLIMB and best not in self._climbed
        )
        patience = config.CLIMBING_PATIENCE if is_worthwhile and mutants else 0
        self._climbed |= {best} if is_worthwhile else set()
        while search.calls < end and ((better := self._better(best, mutants)) or patience):
            best, patience = (better, config.CLIMBING_PATIENCE) if better else (best, patience - 1)
            self._summit, mutants = best, self._tried([best], config.MOST_MUTANTS)

    def _tried(self, parents: list[Candidate], count: float) -> list[Candidate]:
        mutants = list(self.search.new(self._mutants(parents), count))
        self.candidates.run(mutants, 1)
        return mutants

    def _mutants(self, parents: list[Candidate]) -> Iterator[Pair | None]:
        odds, rng = 1 / np.arange(1, len(parents) + 1), self.search.rng
        while True:
            parent = parents[rng.choice(len(parents), p=odds / odds.sum())]
            yield self.search.generator.mutate(parent.pair, rng)

    def _better(self, parent: Candidate, mutants: list[Candidate]) -> Candidate | None:
        """The best mutant, if it moves the output further than its parent on one run and on three."""
        candidates = self.candidates
        if not self.search.store.paired(*parent.pair[:2]) or not (
            ranked := candidates.by_separation(mutants, 1)
        ):
            return None
        for runs in config.LEVELS[:2]:
            candidates.run([parent, ranked[0]], runs)
            if (
                not 0
                < candidates.separation(parent, runs)
                < config.AS_FAR * candidates.separation(ranked[0], runs)
            ):
                return None
        return ranked[0]


class Stretch(Pass):
    """Pairs several steps apart. A small ε shows far sooner on them, since it adds up along the way."""

    name = "stretch"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._done = 0

    def run(self, calls: float) -> None:
        search = self.search
        if search.referee.claim.telling_steps() > 1 and calls >= config.CALLS_FOR_A_NEW_PAIR:
            count = calls / config.CALLS_FOR_A_NEW_PAIR
            new = list(search.new(self._of_leaders(), count / 2))
            new += search.new(self._of_planned(), count - len(new))
            self.candidates.run(new, 1)

    def _of_planned(self) -> Iterator[Pair | None]:
        search = self.search
        for near in search.planned[self._done :]:
            self._done += 1
            pair = search.generator.stretch(near.pair, search.referee.claim.telling_steps())
            if (far := self.candidates.of(pair)) and far.steps > 1:
                far.place = min(far.place, near.place)
            yield pair

    def _of_leaders(self) -> Iterator[Pair | None]:
        """The domain may have no room for the full distance, or a shorter one may show more."""
        telling = self.search.referee.claim.telling_steps()
        for leader in self.search.leaders()[:2]:
            steps = leader.steps
            for distance in dict.fromkeys(
                [telling] if steps == 1 else [steps // 2, 2 * steps, 3 * steps // 4, 1]
            ):
                if 0 < distance <= config.MOST_STRETCH * telling:
                    yield self.search.generator.stretch(leader.pair, distance)
