"""The pass that keeps the best pairs before the referee, round after round."""

from epsaudit.search import config
from epsaudit.search.candidates import Candidate
from epsaudit.search.passes.base import Pass
from epsaudit.search.sequential import sequential_test
from epsaudit.search.state import Search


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
            self._test(leader, calls * weights[leader] / sum(weights.values()))

    def _test(self, leader: Candidate, calls: float) -> None:
        if "values" not in leader.events:
            # Its outputs have all been the same, so there is nothing to bet on until a rare one comes.
            self.candidates.run([leader], leader.runs + int(min(calls, self.search.calls_left) / 2))
            self.candidates.learn(leader)
            return
        # A simpler pair may have been tested in its place.
        tested = sequential_test(self.search, leader, "values", calls)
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
        near = self._near
        judged = [each for each in self._family if each.runs >= config.RUNS_TO_JUDGE_A_LEADER]
        is_kept = config.is_on("incumbent") and not all(map(self._is_within, judged))
        if challenger and (not (near and is_kept) or self.search.moves_further(challenger, near)):
            self._near = challenger
        return self._near

    def _is_within(self, leader: Candidate) -> bool:
        """Whether a pair seems well within the claim, but for an event that any pair could have by luck."""
        fitted = leader.events.get("values")
        if not fitted or fitted.may_be_luck:
            return True
        return fitted.excess(self.candidates.claim, leader.steps) < config.WITHIN_THE_CLAIM
