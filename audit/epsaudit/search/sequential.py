"""Have the referee bet on one candidate, batch after batch. Then learn from the same runs."""

import math

from scipy.special import expit

from epsaudit.outputs.scopes import Scope
from epsaudit.referee.trial import Trial
from epsaudit.search import config
from epsaudit.search.candidates import Candidate
from epsaudit.search.shrink import shrink
from epsaudit.search.state import Search


def sequential_test(search: Search, candidate: Candidate, scope: Scope, calls: float) -> Candidate:
    """Bet on a candidate for `calls` calls, and for longer while it should soon win.

    Its event is learned again whenever its runs have grown enough. Return the candidate that was tested,
    which may be a simpler one.
    """
    referee, candidates = search.referee, search.candidates
    if scope == "values" and not candidate.is_shrunk and config.is_on("shrink"):
        allowance = max(config.SHRINKING_SHARE * search.calls, config.LEAST_SHRINKING_CALLS)
        candidate = shrink(search, candidate, allowance)
    start, was_violated = search.calls, referee.violated(scope)
    longest = min(max(calls, config.LONGEST_TEST * start + config.SHORTEST_LONG_TEST), search.calls_left)
    bets = _Bets(search, candidate, scope)
    while scope in candidate.events and referee.violated(scope) == was_violated:
        spent = search.calls - start
        is_on_course = bets.won > config.WINNING and bets.won / spent * longest > referee.bettors[scope].goal
        is_promising = is_on_course or (bets.won > config.LOST and can_win_soon(search, candidate, scope))
        room = (longest if is_promising and not was_violated else min(calls, longest)) - spent
        if room < 1:
            break
        if near := _overdue_neighbours(search, candidate, scope):
            sequential_test(search, near, scope, candidate.runs)
            bets.interrupt()
            continue
        held = 2 * min(map(search.store.count, candidate.pair[:2]))
        size = min(max(held, spent) * config.BATCH_SHARE[search.stop_early], room)
        bets.run_batch(int(min(max(size, config.LEAST_BATCH), search.calls_left, search.store.capacity)))
    candidates.look_for_clocks(candidate)
    return candidate


def _overdue_neighbours(search: Search, far: Candidate, scope: Scope) -> Candidate | None:
    """The pair that a far one was stretched from, if the far one's test drags on in a tail.

    The claim allows far more of a rare output at each step, so a leak in a tail may show sooner at one step.
    """
    fitted, candidates = far.events[scope], search.candidates
    if far.steps == 1 or far.place >= len(search.planned) or not config.is_on("nearer"):
        return None
    near = search.planned[int(far.place)]
    is_due = far.runs >= max(config.RUNS_OF_A_LONG_TEST, 2 * near.runs, 2 * far.runs_when_looked_nearer)
    is_in_a_tail = fitted.hits[0] < config.TAIL_SHARE * fitted.runs[0]
    if not (is_due and is_in_a_tail and candidates.z_score(far, scope) > config.WITHIN_THE_CLAIM):
        return None
    far.runs_when_looked_nearer = far.runs
    candidates.run([near], config.LEVELS[1])
    candidates.learn(near)
    return near


class _Bets:
    """One stretch of bets on a candidate. `won` is the log of how they have grown."""

    def __init__(self, search: Search, candidate: Candidate, scope: Scope) -> None:
        self._search, self._candidate, self._scope = search, candidate, scope
        self.won = 0.0
        self._trial: Trial | None = None
        self._is_likely = self._has_new_event = False

    def run_batch(self, calls: int) -> None:
        """Bet on so many fresh runs, and then learn from them."""
        search, candidate, scope = self._search, self._candidate, self._scope
        trial = self._trial if self._trial and not self._has_new_event else self._with_latest_event()
        before = search.referee.winnings(scope)
        search.scheduler.run_batch(trial, calls, keep=True)
        gain = search.referee.winnings(scope) - before
        self.won += gain
        candidate.winnings[scope] = candidate.winnings.get(scope, 0) + gain
        self._has_new_event = search.candidates.learn(candidate)

    def interrupt(self) -> None:
        """Another trial has been opened, so these bets need a new one."""
        self._trial = None

    def _with_latest_event(self) -> Trial:
        """The trial goes on, unless the event's likelier side has changed or it has come to deserve more."""
        search, candidate, scope = self._search, self._candidate, self._scope
        pair, spec = search.candidates.spec(candidate, scope)
        was_likely, self._is_likely = (
            self._is_likely,
            search.candidates.z_score(candidate, scope) > config.LIKELY_Z_SCORE,
        )
        if self._trial and self._trial.pair.a is pair.a and self._is_likely <= was_likely:
            search.referee.change_cells(self._trial, spec)
        else:
            self._trial = search.referee.start_adaptive(pair, spec, stake(search, candidate, scope))
        return self._trial


def can_win_soon(search: Search, candidate: Candidate, scope: Scope) -> bool:
    """Whether a test is likely to be won in fewer calls than the search would need to find a better pair."""
    z_score = search.candidates.z_score(candidate, scope)
    is_left_to_the_final = (
        not search.stop_early and scope == "values" and z_score < config.Z_SCORE_TO_INTERRUPT
    )
    if z_score <= config.SUSPECT_Z_SCORE or is_left_to_the_final:
        return False
    # Bets on runs like those so far would have won about z²/2 in log wealth.
    to_win = max(search.referee.bettors[scope].goal - max(candidate.winnings.get(scope, 0), 0), 0)
    calls = sum(candidate.events[scope].counts[2:]) * to_win / (z_score**2 / 2)
    patience = config.WORTHWHILE_TEST * (z_score - config.SUSPECT_Z_SCORE)
    return calls <= patience * search.calls + config.SHORTEST_LONG_TEST


def stake(search: Search, candidate: Candidate, scope: Scope) -> float:
    """The share of the wealth to put on a candidate: about the chance that it is the one to win.

    The odds are even for a bare suspect. They grow with its z-score and its winnings, and fall with every
    candidate that has lost and with the wealth, so that a long run of false suspects cannot drain it.
    """
    candidates = search.candidates
    if len(candidates.all) == 1:
        return config.LARGEST_STAKE
    losers = sum(each.winnings.get(scope, 0) < -config.WINNING for each in candidates.all.values())
    sureness = candidates.z_score(candidate, scope) - config.SUSPECT_Z_SCORE
    if candidate.runs <= config.LEVELS[2] and candidates.is_blatant(candidate, config.LEVELS[1]):
        sureness = max(sureness, config.LIKELY_Z_SCORE - config.SUSPECT_Z_SCORE)
    sureness += max(candidate.winnings.get(scope, 0), 0) - math.log1p(losers)
    share = float(
        expit(sureness + config.CAUTION_AFTER_LOSSES * min(search.referee.bettors[scope].log_wealth, 0))
    )
    return min(max(share, config.LEAST_STAKE), config.LARGEST_STAKE)
