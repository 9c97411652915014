"""The search's main loop: rounds of passes, each round larger than the last, and then the final tests.

`Strategy` is all that an audit knows of the search. It gets the referee, and can only propose to it.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from epsaudit.domains.base import Data, Pair
from epsaudit.errors import InputError
from epsaudit.execution.job import OutOfTime
from epsaudit.outputs.readings import Readings
from epsaudit.outputs.scopes import Scope
from epsaudit.referee.referee import Referee
from epsaudit.referee.trial import Trial, TrialSpec
from epsaudit.search import config, final
from epsaudit.search.canaries import Canaries
from epsaudit.search.candidates import Candidates
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.pairs import pair_generator
from epsaudit.search.passes import PASSES
from epsaudit.search.run_store import RunStore
from epsaudit.search.scheduler import Scheduler, Settled
from epsaudit.search.state import Search


class KnownFault(NamedTuple):
    """An earlier witness, and the number of runs that it took."""

    pair: Pair
    spec: TrialSpec
    runs: int


class Leader(NamedTuple):
    """One of the best pairs for a scope, with the side first on which its event is likelier."""

    pair: Pair
    steps: int
    scope: Scope
    event: FittedEvent


@dataclass(frozen=True)
class SearchSettings:
    """`reserve` is as for Scheduler. `leaders` and `concluded` come from a checkpoint."""

    alpha: float
    seed: int
    stop_early: bool
    reserve: float = 0.0
    leaders: tuple[Leader, ...] = ()
    concluded: tuple[Scope, ...] = ()


@dataclass(frozen=True)
class SearchSummary:
    """How widely the search has looked since it last started. No bound depends on this.

    `has_clocks` says that it left out parts of the output for following the order of the calls.
    `final_share` is the share of a budget that it leaves for the final tests, and `most_steps` how far apart
    it could put a pair, up to the claim's `telling_steps`. `typical_runs` is what most of the
    likeliest true neighbours got.
    """

    pairs_tried: int
    hazards: frozenset[str]
    has_clocks: bool
    final_share: float
    most_steps: int
    typical_runs: int
    # The parts of any output that could not be read.
    unread: frozenset[str]


class Strategy:
    """`after_round` is called whenever there is news to show or to save."""

    def __init__(self, referee: Referee, settings: SearchSettings, after_round: Callable[[], None]) -> None:
        self._budget, self._stop_early = referee.budget, settings.stop_early
        # After a restart the search takes other turns than the ones that it has taken.
        seed = settings.seed, 0, self._budget.calls_before
        generator, store = (
            pair_generator(referee.neighbors),
            RunStore(referee.neighbors, self._budget, (*seed, 1)),
        )
        first_pairs = list(islice(generator.initial_pairs(np.random.default_rng((*seed, 2))), 2))
        if not first_pairs:
            raise InputError("the domain holds no two different datasets that are neighbours")
        self.first_pair = first_pairs[0]
        self._share = config.SEARCH_SHARE[self._stop_early]
        self._share *= config.SHARE_FOR_ONE_PAIR if len(first_pairs) == 1 else 1
        self._scheduler = Scheduler(
            referee, store, self._stop_early, after_round, settings.reserve, settings.concluded
        )
        self._candidates = Candidates(referee, store, settings.alpha, self._stop_early, self.first_pair.a)
        self.canaries = Canaries(referee, self._stop_early, after_round)
        rng = np.random.default_rng((*seed, 2))
        self._search = Search(
            referee, self._scheduler, store, self._candidates, self.canaries, generator, rng, self._stop_early
        )
        for leader in settings.leaders:
            self._adopt(leader)
        self._pairs_at_start = len(self._candidates.all)

    def run(self, known: Sequence[KnownFault]) -> None:
        """Search and test until the budget is spent, or until a violation, if that is all that is wanted."""
        with suppress(Settled):
            self._resume()
            if not self._scheduler.concluded:
                with suppress(OutOfTime), self._budget.stage(self._share + config.TIME_TO_FINISH_A_ROUND):
                    self._test_known_faults(known)
                    self._run_rounds()
                if not self._has_output():
                    return
            self._aim(for_the_final=True)
            final.run_final_tests(self._search, self.first_pair)

    def _run_rounds(self) -> None:
        """The main loop. In each round every pass spends its share, and the rounds grow."""
        search, budget = self._search, self._budget
        passes = [kind(search) for kind in PASSES if config.is_on(kind.name)]
        has_playoff = not self._stop_early and config.is_on("playoff")
        share, size = 1 - config.PLAYOFF_SHARE * has_playoff, float(config.FIRST_ROUND)
        while (last_call := self._last_call(share)) > budget.calls:
            search.last_call, before = last_call, budget.calls
            self._aim(for_the_final=not self._stop_early)
            self._candidates.refine_the_unit()
            is_last = size >= search.calls_left
            for each in passes:
                each.take_turn(min(size, last_call - before))
            if is_last or (budget.calls >= config.CALLS_WITHOUT_AN_OUTPUT and not self._has_output()):
                break
            size = self._next_round(size, budget.calls - before)
        if has_playoff and self._has_output():
            search.last_call = self._last_call(1)
            self._aim(for_the_final=True)
            final.playoff(search)

    def _next_round(self, size: float, spent: int) -> float:
        """The size of the next round, after one of `size` in which the passes spent so many calls."""
        whole = self._last_call(1)
        wanted = max(
            config.ROUND_GROWTH[self._stop_early] * self._budget.calls,
            config.SMALLEST_ROUND[self._stop_early] * whole,
        )
        # Passes that had little to do get larger shares, or the rounds would be many and idle.
        return max(
            min(wanted, config.LARGEST_ROUND[self._stop_early] * whole), size * (1 if 2 * spent > size else 2)
        )

    def _last_call(self, part: float) -> float:
        """The call at which that part of the search's share is spent."""
        budget = self._budget
        if budget.seconds > part * self._share * budget.max_seconds:
            return budget.calls
        return part * min(self._share * budget.horizon(), config.MOST_SEARCH_CALLS + budget.calls_before)

    def _aim(self, *, for_the_final: bool) -> None:
        """Say how many runs a side an event will be tested on, since rarer events need more."""
        runs = (1 - self._share) * self._budget.horizon() / 2
        soon = max(config.TEST_LENGTH_MULTIPLE * self._budget.calls, config.SHORTEST_TEST_LENGTH)
        self._candidates.aim(runs if for_the_final else min(runs, soon))

    def _test_known_faults(self, known: Sequence[KnownFault]) -> None:
        for pair, spec, runs in known:
            calls = config.KNOWN_FAULT_CALLS + config.KNOWN_FAULT_MULTIPLE * runs
            self._scheduler.test_fixed_event(
                pair, spec, min(config.KNOWN_FAULT_SHARE * self._budget.horizon(), calls)
            )
            if candidate := self._candidates.of(pair):
                self._candidates.learn(candidate)

    def replay(self, fault: KnownFault) -> None:
        """Test one pair and event, with no search."""
        with suppress(Settled):
            self._resume()
            if not self._scheduler.concluded:
                self._scheduler.final_test(fault.pair, fault.spec)
            self._scheduler.use_up()

    def _resume(self) -> None:
        """Finish the final test that a restart cut short, and see whether the budget is worth another."""
        scheduler = self._scheduler
        scheduler.stop_if_settled()
        if scheduler.final:
            scheduler.finish_final_test(scheduler.final)
        if scheduler.finished and self._budget.fraction < config.WORTH_ANOTHER_FINAL:
            scheduler.concluded.clear()

    def _has_output(self) -> bool:
        # An audit with no output saves no checkpoint.
        budget = self._budget
        return budget.calls_before > 0 or budget.sampler.failed_calls < max(budget.calls, 1)

    def _adopt(self, leader: Leader) -> None:
        if candidate := self._candidates.of(leader.pair):
            key = self._search.store.neighbors.key
            candidate.events[leader.scope] = replace(
                leader.event, swapped=key(leader.pair.a) != key(candidate.pair.a)
            )
            candidate.runs = candidate.learned_from[leader.scope] = min(leader.event.runs)

    @property
    def final_trial(self) -> Trial | None:
        """The final test that is under way, or else the last one on the values."""
        return self._scheduler.final or self._scheduler.finished

    @property
    def concluded(self) -> tuple[Scope, ...]:
        """The scopes that have had their final test."""
        return tuple(self._scheduler.concluded)

    def runs(self, data: Data) -> Readings:
        """The runs on a dataset that the search still holds."""
        return self._search.store.runs(data)

    def fitted_event(self, pair: Pair, scope: Scope) -> tuple[Pair, FittedEvent] | None:
        """A pair's event, counted on all the runs held, with the likelier side first. It changes nothing."""
        candidate = self._candidates.of(pair)
        if not candidate or scope not in candidate.events:
            return None
        pair, spec = self._candidates.spec(candidate, scope)
        a, b = (spec.event.scores(self.runs(data)) > spec.event.cut for data in pair[:2])
        return pair, FittedEvent(spec.event, False, (int(a.sum()), int(b.sum())), (len(a), len(b)))

    def leaders(self) -> tuple[Leader, ...]:
        """What a checkpoint keeps of the search."""
        return tuple(
            Leader(candidate.oriented(scope), candidate.steps, scope, candidate.events[scope])
            for scope in self._candidates.scopes
            for candidate in self._candidates.best(scope)[: config.LEADERS_SAVED]
        )

    def summary(self) -> SearchSummary:
        """How widely the search has looked."""
        search, store = self._search, self._search.store
        telling = search.referee.claim.telling_steps()
        far = search.generator.stretch(self.first_pair, telling) if telling > 1 else None
        runs = sorted(each.runs for each in search.planned[: config.LIKELIEST_PAIRS])
        return SearchSummary(
            pairs_tried=len(self._candidates.all) - self._pairs_at_start,
            hazards=frozenset(store.hazards),
            has_clocks=bool(store.clocks),
            final_share=1 - self._share,
            most_steps=len(store.neighbors.route(far.a, far.b)) - 1 if far else 1,
            typical_runs=runs[len(runs) // 2] if runs else 0,
            unread=frozenset(store.unread),
        )
