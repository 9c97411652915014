"""Passes that put pairs before the referee. Its runs are first bet on, and then learned from."""

import math

from scipy.special import expit

from epsaudit.outputs.scopes import Scope
from epsaudit.referee.trial import Trial
from epsaudit.search import config
from epsaudit.search.candidates import Candidate
from epsaudit.search.passes.base import Pass
from epsaudit.search.shrink import shrink
from epsaudit.search.state import Search


class Blatant(Pass):
    """A new pair that gives another kind of output, or moves it far beyond its noise, is tested at once."""

    name = "blatant"
    may_overspend = True

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._seen: set[Candidate] = set()

    def run(self, calls: float) -> None:
        search, candidates, confirming = self.search, self.candidates, config.LEVELS[1]
        new = [
            each for each in candidates.all.values() if 0 < each.runs <= confirming and each not in self._seen
        ]
        new = [each for each in new if candidates.is_blatant(each, each.runs)]
        for candidate in (
            candidates.by_separation(new, 1)[:1] if not search.referee.violated("values") else ()
        ):
            candidates.run([candidate], confirming)
            self._seen.add(candidate)
            if candidates.is_blatant(candidate, confirming) and candidates.distinct([candidate]):
                candidates.learn(candidate)
                sequential_test(search, candidate, "values", config.BLATANT_TEST_CALLS)


class Suspects(Pass):
    """Pairs that seem to break the claim are tested for as long as they still do."""

    name = "suspects"
    may_overspend = True

    def run(self, calls: float) -> None:
        candidates = self.candidates
        for scope in candidates.scopes:
            # Of several that plainly break it, the simplest is tested.
            suspects = [each for each in candidates.all.values() if _can_win_soon(self.search, each, scope)]
            if scope == "values" and suspects:
                distinct = candidates.distinct(suspects)
                suspects = [each for each in suspects if each in distinct or each.events[scope].is_rarity]
            merits = {
                each: min(candidates.z_score(each, scope), config.PLAIN_Z_SCORE)
                - config.Z_SCORE_COST_OF_COMPLEXITY * each.complexity
                for each in suspects
            }
            for suspect in sorted(merits, key=merits.__getitem__, reverse=True)[: config.SUSPECTS_IN_A_ROUND]:
                if not self.search.referee.violated(scope):
                    sequential_test(self.search, suspect, scope, 0)


class Leaders(Pass):
    """The leaders are tested whether or not they seem to break the claim.

    A slight excess, or a leak in the far tail, shows only after thousands of runs on the right pair.
    """

    name = "leaders"
    may_overspend = True

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        # The true neighbours that move the output furthest, and their family as it was last tested.
        self._near: Candidate | None = None
        self._family: list[Candidate] = []

    def run(self, calls: float) -> None:
        search, candidates = self.search, self.candidates
        families = self._families()
        if search.calls < config.CALLS_BEFORE_SEVERAL_LEADERS:
            families = [family[:1] for family in families[:1]]
        search.under_test = list(dict.fromkeys(each for family in families for each in family))
        for leader in search.under_test:
            candidates.run([leader], config.LEVELS[1])
            candidates.learn(leader)
        weights = {
            each: weight for family in families[::-1] for each, weight in self._weights(family).items()
        }
        calls *= max(weights.values(), default=1) if search.stop_early else 1
        search.leaders_are_within = search.calls > config.CALLS_BEFORE_A_WIDER_RACE and all(
            map(self._is_within, search.under_test)
        )
        for leader in search.under_test:
            own_calls = calls * weights[leader] / sum(weights.values())
            if "values" not in leader.events:
                # Its outputs have all been the same, so there is nothing to bet on until a rare one comes.
                candidates.run([leader], leader.runs + int(min(own_calls, search.calls_left) / 2))
                candidates.learn(leader)
                continue
            tested = sequential_test(search, leader, "values", own_calls)
            self._family = [tested if each is leader else each for each in self._family]
            self._near = tested if leader is self._near else self._near

    def _weights(self, family: list[Candidate]) -> dict[Candidate, float]:
        """One pair at the claim speaks for its family, as a skew or a tail is slow to show on the other."""
        z_scores = {each: self.candidates.z_score(each, "values") for each in family}
        within, at_the_claim, likely = config.LEADER_WEIGHTS
        is_at_the_claim = any(
            z_scores[each] > config.AT_THE_CLAIM and not self._is_within(each) for each in family
        )
        least = at_the_claim if is_at_the_claim else within
        return {each: likely if z_scores[each] > config.LIKELY_Z_SCORE else least for each in family}

    def _families(self) -> list[list[Candidate]]:
        """The pairs to test. A family is one change, made once or made several times over.

        For a verdict they are the change that moves the output furthest, and the likeliest one.
        """
        search, candidates = self.search, self.candidates
        if not search.stop_early:
            best = candidates.best("values", config.PICKING)[:1] or search.furthest_moving()[:1]
            return [best] if best else []
        likeliest = min(search.planned, key=lambda each: each.improbability, default=None)
        if not (near := self._kept_or_replaced(next(iter(search.furthest_moving()), likeliest))):
            return []
        steps, far = search.referee.claim.telling_steps(), None
        # Stretching makes a rare output no commoner, and lets the claim allow far more of it.
        is_plain = candidates.is_blatant(near, config.LEVELS[1]) or (
            "values" in near.events and near.events["values"].is_rarity
        )
        prefers_far = steps > config.STEPS_TO_PREFER_FAR and not is_plain
        is_close = steps > 1 and not is_plain and candidates.z_score(near, "values") > config.AT_THE_CLAIM
        if config.is_on("stretch") and (prefers_far or is_close):
            far = candidates.of(search.generator.stretch(near.pair, steps))
        # Pairs several steps apart can cancel a skew, so a true neighbour always stays in play.
        furthest = self._family = list(filter(None, [far, near] if prefers_far else [near, far]))
        usual = candidates.distinct([likeliest]) if likeliest and not prefers_far else []
        return [family for family in (furthest, usual) if family]

    def _kept_or_replaced(self, challenger: Candidate | None) -> Candidate | None:
        """A leader that seems to reach the claim stays, unless another pair is known to be better.

        Among pairs that are equally good the best is only the luckiest, and each would start afresh.
        """
        near, has_runs = (
            self._near,
            [each for each in self._family if each.runs >= config.RUNS_TO_JUDGE_A_LEADER],
        )
        is_kept = config.is_on("incumbent") and not all(map(self._is_within, has_runs))
        if challenger and (not (near and is_kept) or self.search.moves_further(challenger, near)):
            self._near = challenger
        return self._near

    def _is_within(self, leader: Candidate) -> bool:
        """Whether a pair seems well within the claim, but for an event that any pair could have by luck."""
        fitted = leader.events.get("values")
        if not fitted or fitted.may_be_luck:
            return True
        return fitted.excess(self.candidates.claim, leader.steps) < config.WITHIN_THE_CLAIM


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
        is_promising = is_on_course or (bets.won > config.LOST and _can_win_soon(search, candidate, scope))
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


def _can_win_soon(search: Search, candidate: Candidate, scope: Scope) -> bool:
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
