"""Follow the referee's trials, note which one each bound came from, and in the end build the Result."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from epsaudit.audits import canaries
from epsaudit.audits.config import AuditConfig
from epsaudit.audits.results.result import Finding, Result
from epsaudit.audits.results.strength import noticed_multiple_of
from epsaudit.audits.results.verdict import (
    CLOCKS,
    Record,
    RunInfo,
    Status,
    StoppedBy,
    finding_of,
    result_of,
    strongest_alpha,
)
from epsaudit.audits.witnesses import witness_of
from epsaudit.domains import Pairs
from epsaudit.domains.base import Pair
from epsaudit.outputs.readings import Readings, Source, joined
from epsaudit.outputs.scopes import Scope
from epsaudit.referee import dependence
from epsaudit.referee.canaries import CanaryTrial
from epsaudit.referee.exact import rough_bound
from epsaudit.referee.movement import sides_differ, varies
from epsaudit.referee.referee import Referee
from epsaudit.referee.tradeoff import tradeoff_points
from epsaudit.referee.trial import Trial
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.pairs import pair_generator
from epsaudit.search.strategy import SearchSummary
from epsaudit.search.timing import LAST_PAIR_SHARE

# An event that breaks the claim by this many standard errors shows it as plainly as any other.
_PLAINLY_SHOWN = 3
# A trial in which at least so many calls all failed is a sign that the mechanism has stopped answering.
_FAILURES_AT_THE_END = 20


class SearchView(Protocol):
    """What a result shows of the search. No bound depends on it."""

    def summary(self) -> SearchSummary:
        """How widely it has looked."""

    def runs(self, pair: Pair, scope: Scope) -> tuple[Readings, Readings]:
        """The runs that it holds on each side of a pair."""

    def fitted_event(self, pair: Pair, scope: Scope) -> tuple[Pair, FittedEvent] | None:
        """One event with its counts on those runs, and the pair with its likelier side first."""


class ResultBuilder:
    """Only reads the referee and the search. `earlier` is the record from before a restart."""

    def __init__(self, config: AuditConfig, referee: Referee, search: SearchView, earlier: Record) -> None:
        self._config, self._referee, self._search, self._earlier = config, referee, search, earlier
        # For each scope: the trial that its witness comes from, its bounds so far, and what each bet won.
        self._decisive: dict[Scope, Trial | CanaryTrial] = {}
        self._history: dict[Scope, list[tuple[int, float]]] = {
            scope: list(earlier.findings[scope].history) if scope in earlier.findings else []
            for scope in referee.scopes
        }
        self._winnings: dict[Scope, dict[Trial | CanaryTrial, float]] = {
            scope: {} for scope in referee.scopes
        }
        self._latest: Trial | None = None
        # For each trial on one pair, whether its runs have shown the data moving the output.
        self._moved: dict[Trial, bool] = {}
        self._timed_runs = earlier.timed_runs
        self._canary_trials: list[CanaryTrial] = []

    @property
    def failed_calls(self) -> int:
        return self._earlier.failed_calls + self._referee.budget.sampler.failed_calls

    def note(self, trial: Trial | CanaryTrial) -> None:
        """Take down a batch that the referee has just counted."""
        scope, history = trial.scope, self._history[trial.scope]
        bound = self._referee.bound(scope)
        # The referee takes back a bound that came from runs which were not independent.
        while history and history[-1][1] > bound:
            history.pop()
        before = history[-1][1] if history else 0.0
        final = trial if isinstance(trial, Trial) and trial.state.planned else None
        # One pair shows what many canaries proved only by luck, so it does not take their place.
        may_replace = final and not isinstance(self._decisive.get(scope), CanaryTrial)
        if bound > before or not bound or (final and may_replace and self._bears_out(final, bound)):
            self._decisive[scope] = trial
        if not final:
            winnings = self._winnings[scope]
            winnings[trial] = self._referee.winnings(scope)
            if before <= self._config.claim.parameter < bound:
                # Wealth carries over, so the trial that tips the verdict need not be the one that earned it.
                self._decisive[scope] = max(winnings, key=lambda each: (not each.warning, winnings[each]))
        history.append((self._referee.budget.calls, bound))
        if isinstance(trial, CanaryTrial):
            self._canary_trials = list(dict.fromkeys([*self._canary_trials, trial]))
        elif scope == "timing":
            self._timed_runs = max(self._timed_runs, trial.all_calls // 2)
        else:
            self._latest = trial
            self._moved[trial] = self._moved.get(trial) or sides_differ(trial.counts)

    @property
    def _largest(self) -> Trial | None:
        """The trial that says how strong the audit was.

        A part is tested on other parts' pairs until its own is found, and those runs may say nothing of it.
        """
        moving = [trial for trial, moved in self._moved.items() if moved and self._referee.part]
        return max(moving or self._moved, key=lambda trial: trial.all_calls, default=None)

    def record(self) -> Record:
        """What there is to show so far."""
        self._referee.check_open_trials()
        earlier, search, largest = self._earlier, self._search.summary(), self._largest
        alpha = self._referee.ledger.accounts["values"].betting_alpha
        multiples = (canaries.noticed_multiple(trial, alpha) for trial in self._canary_trials)
        ceilings = (canaries.ceiling(trial, alpha) for trial in self._canary_trials)
        return Record(
            findings={scope: self._finding(scope) for scope in self._referee.scopes},
            hazards=sorted({*earlier.hazards, *search.hazards, *[CLOCKS] * search.has_clocks}),
            pairs_tried=earlier.pairs_tried + search.pairs_tried,
            failed_calls=self.failed_calls,
            most_runs=max(earlier.most_runs, largest.all_calls // 2 if largest else 0),
            noticed_multiple=min(earlier.noticed_multiple, self._noticed_multiple(), *multiples),
            timed_runs=self._timed_runs,
            canary_ceiling=max([earlier.canary_ceiling, *ceilings]),
            unread=sorted({*earlier.unread, *self._unread(search)}),
            warnings=list(dict.fromkeys([*earlier.warnings, *self._warnings()])),
        )

    def result(
        self, mechanism: str, stopped_by: StoppedBy, to_earn: tuple[Scope, ...], *, is_replay: bool = False
    ) -> Result:
        """The audit's Result, as it stands. A pass needs strong enough tests of the scopes in `to_earn`."""
        record, search, referee = self.record(), self._search.summary(), self._referee
        budget, neighbors = referee.budget, referee.neighbors
        hazards: dict[str, Status] = {"exceptions": "tried"}
        for name, possible in pair_generator(neighbors).possible_hazards().items():
            untried: Status = "not tried" if possible else "outside the domain"
            hazards[name] = "tried" if name in record.hazards else untried
        witness = record.findings["values"].witness
        info = RunInfo(
            mechanism=mechanism,
            calls=budget.calls,
            seconds=budget.seconds,
            stopped_by=stopped_by,
            affordable_runs=int(budget.horizon() / 2) if stopped_by == "violation" else record.most_runs,
            p_value=referee.p_value(),
            saw_variation=referee.seen.variation,
            saw_movement=referee.seen.movement,
            pair_is_given=is_replay or isinstance(neighbors, Pairs),
            most_steps=(witness.steps if witness else 1) if is_replay else search.most_steps,
            final_share=1.0 if is_replay else search.final_share * self._config.untimed_share,
            to_earn=to_earn,
            timed_share=1.0 if is_replay else LAST_PAIR_SHARE * (1 - self._config.untimed_share),
            has_hung=budget.has_hung,
            search_runs=None if is_replay else search.typical_runs,
            hazards=hazards,
            versions=budget.sampler.versions(),
        )
        return result_of(self._config, referee.ledger, record, info)

    def _unread(self, search: SearchSummary) -> list[str]:
        """What was past the reader's limits. Its place in the output may quote example data."""
        guard = self._referee.budget.sampler.guard
        unread = self._referee.unread | search.unread
        return [guard.reason if guard.is_active else place for place in unread]

    def _noticed_multiple(self) -> float:
        if not self._largest or self._largest.warning:
            return np.inf
        return noticed_multiple_of(self._config.claim, self._largest, strongest_alpha(self._referee.ledger))

    def _warnings(self) -> list[str]:
        """Signs that the runs were not independent: the sampler's, the referee's, and two more."""
        referee, last = self._referee, self._latest
        warnings = [*referee.budget.sampler.doubts, *referee.ledger.warnings]
        if not last:
            return warnings
        if self._largest and not any(map(referee.violated, referee.scopes)):
            warnings.append(self._largest.warning)
        if sum(tally.failures for tally in last.state.tallies) == last.calls >= _FAILURES_AT_THE_END:
            warnings.insert(0, "the mechanism gave outputs at first and failed on every call at the end")
        if last.state.planned and not referee.violated(last.scope):
            earlier = self._search.runs(last.pair, last.scope)
            warnings.append(dependence.freezing(last, earlier))
            # A mechanism that falls silent changes its output's type too, so that does not count as varying.
            rest = joined(earlier).without([(Source("out", "kind"), [0])])
            if self._search.summary().has_clocks and not varies(rest):
                warnings.append("all that varies in the output follows the order of the calls")
        return [warning for warning in warnings if warning]

    def _finding(self, scope: Scope) -> Finding:
        config, bound, history = self._config, self._referee.bound(scope), tuple(self._history[scope])
        trial = self._decisive.get(scope)
        if trial is None:
            earlier = self._earlier.findings.get(scope)
            return replace(earlier, history=history) if earlier else finding_of(config, scope, bound, None)
        if isinstance(trial, CanaryTrial):
            witness = replace(canaries.canary_witness(config, trial), part=self._referee.part)
            return finding_of(config, scope, bound, witness, (), history)
        # Where the cells changed with every batch, one event is fitted to all the runs, to show them by.
        fresh = bool(trial.state.curve_alpha)
        refitted = None if fresh else self._search.fitted_event(trial.pair, scope)
        pair, fitted = refitted or self._clearest_event(trial)
        neighbors, guard = self._referee.neighbors, self._referee.budget.sampler.guard
        runs = self._search.runs(pair, scope)
        witness = witness_of(
            config, neighbors, scope, pair, trial.steps, fitted, fresh=fresh, guard=guard, runs=runs
        )
        witness = replace(witness, part=self._referee.part)
        if not runs[0].runs and (earlier := self._earlier.findings.get(scope)) and earlier.witness:
            # A restart loses the search's runs, which showed whether the outputs hold fractions.
            witness = replace(witness, whole_numbers=earlier.witness.whole_numbers)
        points = tradeoff_points(trial, swapped=pair.a is not trial.pair.a)
        failures = 0 if refitted else sum(tally.failures for tally in trial.state.tallies)
        finding = finding_of(config, scope, bound, witness, points, history, runs, failures)
        if guard.allows(None, finding.histogram, finding.fault):
            return finding
        return replace(finding, histogram=None, fault="", remedy="")

    def _clearest_event(self, trial: Trial) -> tuple[Pair, FittedEvent]:
        """The trial's event, unless it does not show the violation.

        Bets are on all cells and in both directions, so another cut or its complement may be what won.
        """
        claim, runs = self._config.claim, trial.runs
        own = trial.pair, FittedEvent(trial.event, False, trial.hits, runs)
        if not self._referee.violated(trial.scope) or self._rough_bound(trial) > claim.parameter:
            return own
        options = [own]
        for cut in trial.spec.cuts:
            event, (x, y) = replace(trial.event, cut=cut), trial.hits_above(cut)
            misses = runs[1] - y, runs[0] - x
            options += [
                (trial.pair, FittedEvent(event, False, (x, y), runs)),
                (trial.pair.swapped(), FittedEvent(event.complement(), False, misses, (runs[1], runs[0]))),
            ]

        def clarity(option: tuple[Pair, FittedEvent]) -> float:
            # A complement is harder to read, so it has to be better by a standard error.
            is_complement = option[0] is not trial.pair
            return min(option[1].excess(claim, trial.steps), _PLAINLY_SHOWN) - is_complement

        return max(options, key=clarity)

    def _bears_out(self, trial: Trial, bound: float) -> bool:
        """Whether a trial's own frequencies bear out a bound, and a verdict, that came from another."""
        claim = self._config.claim
        p, q = np.add(trial.hits, 0.5) / np.add(trial.runs, 1)
        if claim.least_parameter(np.array(p), np.array(q), trial.steps) <= bound:
            return False
        return bound <= claim.parameter or self._rough_bound(trial) > claim.parameter

    def _rough_bound(self, trial: Trial) -> float:
        return rough_bound(self._config.claim, trial.steps, trial.hits, trial.runs, self._config.alpha)
