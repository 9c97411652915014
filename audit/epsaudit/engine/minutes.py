"""The minutes of an audit: which trial each bound came from, and in the end the Result."""

from dataclasses import replace

import numpy as np

from epsaudit.engine.histogram import histogram
from epsaudit.engine.terms import Terms
from epsaudit.engine.verdict import CLOCKS, Course, Record, Status, StoppedBy, finding_of, result_of
from epsaudit.engine.witnesses import witness_of
from epsaudit.events.guess import Guess
from epsaudit.events.readings import joined
from epsaudit.neighbors.base import Pair
from epsaudit.referee import limits
from epsaudit.referee.dependence import clustering, dependence, freezing, varies
from epsaudit.referee.exact import rough_bound
from epsaudit.referee.judge import Referee
from epsaudit.referee.trial import Trial
from epsaudit.result import Finding, Result, Scope
from epsaudit.search.leads import Leads


class Minutes:
    """`earlier` is the record from before a restart."""

    def __init__(self, terms: Terms, referee: Referee, leads: Leads) -> None:
        self.terms, self.referee, self.leads = terms, referee, leads
        self.earlier = Record()
        self._decisive: dict[Scope, Trial] = {}
        self._latest: Trial | None = None
        self._history: dict[Scope, list[tuple[int, float]]] = {scope: [] for scope in leads.scopes}
        self._winnings: dict[Scope, dict[Trial, float]] = {scope: {} for scope in leads.scopes}
        self._most_runs = 0

    @property
    def failed_calls(self) -> int:
        return self.earlier.failed_calls + self.referee.budget.sampler.failed_calls

    def note(self, trial: Trial) -> None:
        """Take down a round that has just been judged."""
        scope = trial.docket.charge.scope
        history = self._full_history(scope)
        bound, before = self.referee.bound(scope), history[-1][1] if history else 0.0
        if self._latest and self._latest is not trial:
            self._check_counts(self._latest)
        if bound > before or not bound or (trial.docket.planned and self._shows(trial, bound)):
            self._decisive[scope] = trial
        if not trial.docket.planned:
            self._weigh_bets(trial, has_just_won=before <= self.terms.claim.parameter < bound)
        self._history[scope].append((self.referee.budget.calls, bound))
        self._latest, self._most_runs = trial, max(self._most_runs, trial.all_calls // 2)

    def _weigh_bets(self, trial: Trial, *, has_just_won: bool) -> None:
        """Wealth carries over, so the trial that tips the verdict need not be the one that earned it."""
        scope = trial.docket.charge.scope
        winnings = self._winnings[scope]
        winnings[trial] = self.referee.bettors[scope].winnings
        if has_just_won:
            self._decisive[scope] = max(winnings, key=winnings.__getitem__)

    def _shows(self, trial: Trial, bound: float) -> bool:
        """Whether a trial's own frequencies bear out a bound, and a verdict, that came from another."""
        claim = self.terms.claim
        p, q = np.add(trial.hits, 0.5) / np.add(trial.runs, 1)
        if claim.needed(np.array(p), np.array(q), trial.steps) <= bound:
            return False
        return bound <= claim.parameter or self._rough_bound(trial) > claim.parameter

    def _rough_bound(self, trial: Trial) -> float:
        return rough_bound(self.terms.claim, trial.steps, trial.hits, trial.runs, self.terms.alpha)

    def _full_history(self, scope: Scope) -> list[tuple[int, float]]:
        earlier = self.earlier.findings.get(scope)
        return [*(earlier.history if earlier else ()), *self._history[scope]]

    def _finding(self, scope: Scope) -> Finding:
        bound, history = self.referee.bound(scope), tuple(self._full_history(scope))
        trial = self._decisive.get(scope)
        if trial is None:
            earlier = self.earlier.findings.get(scope)
            return (
                replace(earlier, history=history) if earlier else finding_of(self.terms, scope, bound, None)
            )
        fresh = bool(trial.docket.curve_alpha)
        pair, guess = (None if fresh else self._refitted(trial)) or self._counted(trial)
        witness = witness_of(self.terms, self.referee.neighbors, scope, pair, trial.steps, guess, fresh=fresh)
        picture = None if pair.private else histogram(guess.event, *map(self.leads.pool.runs, pair[:2]))
        points = limits.tradeoff_points(trial, swapped=pair.a is not trial.pair.a)
        return finding_of(self.terms, scope, bound, witness, points, history, picture)

    def _counted(self, trial: Trial) -> tuple[Pair, Guess]:
        """The trial's event, unless it does not show the violation.

        Bets are on all cells and in both directions, so another cut or its complement may be what won.
        """
        charge, claim, runs = trial.docket.charge, self.terms.claim, trial.runs
        options = [(trial.pair, Guess(trial.event, False, trial.hits, runs), 0)]
        if self.referee.violated(charge.scope) and self._rough_bound(trial) <= claim.parameter:
            for cut in charge.cuts:
                event, (x, y) = replace(trial.event, cut=cut), trial.hits_above(cut)
                others = Guess(event.complement(), False, (runs[1] - y, runs[0] - x), (runs[1], runs[0]))
                # A complement is harder to read, so it has to be better by a standard error.
                options += [
                    (trial.pair, Guess(event, False, (x, y), runs), 0),
                    (trial.pair.swapped(), others, 1),
                ]
        # Of several that plainly show it, the first will do.
        best = max(options, key=lambda option: min(option[1].excess(claim, trial.steps), 3) - option[2])
        return best[:2]

    def _refitted(self, trial: Trial) -> tuple[Pair, Guess] | None:
        """Where the cells changed with every round, one event is fitted to all the runs, to show them by."""
        scope, lead = trial.docket.charge.scope, self.leads.of(trial.pair)
        if lead:
            self.leads.study([lead], 0, (scope,))
        if not lead or scope not in lead.guesses:
            return None
        pair, charge = self.leads.charge(lead, scope)
        a, b = (charge.event.scores(self.leads.pool.runs(data)) > charge.event.cut for data in pair[:2])
        return pair, Guess(charge.event, False, (int(a.sum()), int(b.sum())), (len(a), len(b)))

    def _check_counts(self, trial: Trial) -> None:
        charge = trial.docket.charge
        self.referee.ledger.doubt(dependence(trial.docket.tallies, charge.first_above(charge.event.cut)))

    def _check_values(self, trial: Trial) -> None:
        """Only for a trial that a verdict rests on: an earlier one may have been about a time stamp."""
        docket, pool, doubt = trial.docket, self.leads.pool, self.referee.ledger.doubt
        doubt(clustering(docket.tallies))
        if self.referee.violated(docket.charge.scope):
            return
        earlier = [pool.runs(data) for data in trial.pair[:2]]
        doubt(freezing(trial, earlier))
        if pool.clocks and not varies(joined(earlier)):
            doubt("all that varies in the output follows the order of the calls")

    def record(self) -> Record:
        """What there is to show so far. Any new doubts go into the ledger."""
        if latest := self._latest:
            self._check_counts(latest)
        accusing = [trial for scope, trial in self._decisive.items() if self.referee.violated(scope)]
        for trial in dict.fromkeys([*accusing, *([latest] if latest and latest.docket.planned else [])]):
            self._check_values(trial)
        pool = self.leads.pool
        return Record(
            {scope: self._finding(scope) for scope in self.leads.scopes},
            sorted({*self.earlier.hazards, *pool.hazards, *([CLOCKS] if pool.clocks else [])}),
            self.earlier.pairs_tried + len(self.leads.all),
            self.failed_calls,
            max(self.earlier.most_runs, self._most_runs),
        )

    def result(self, mechanism: str, stopped_by: StoppedBy) -> Result:
        """The audit's Result, as it stands."""
        record, budget, ledger = self.record(), self.referee.budget, self.referee.ledger
        doubts = [*budget.sampler.doubts, *ledger.doubts]
        last = self._latest
        if last and last.calls >= 20 and sum(tally.failures for tally in last.docket.tallies) == last.calls:
            doubts.insert(0, "the mechanism gave outputs at first and failed on every call at the end")
        hazards: dict[str, Status] = {"exceptions": "tried"}
        for name, possible in self.referee.neighbors.possible_hazards().items():
            hazards[name] = (
                "tried" if name in record.hazards else "not tried" if possible else "outside the domain"
            )
        course = Course(
            mechanism=mechanism,
            calls=budget.calls,
            seconds=budget.seconds,
            stopped_by=stopped_by,
            reach=int(budget.horizon() / 2) if stopped_by == "violation" else record.most_runs,
            p_value=self.referee.p_value(),
            doubts=tuple(doubts),
            hazards=hazards,
            versions=budget.sampler.versions(),
        )
        return result_of(self.terms, ledger, record, course)
