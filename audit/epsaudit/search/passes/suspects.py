"""Passes that put a pair before the referee as soon as it seems to break the claim."""

from epsaudit.search import config
from epsaudit.search.candidates import Candidate
from epsaudit.search.passes.base import Pass
from epsaudit.search.sequential import can_win_soon, sequential_test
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
            suspects = [each for each in candidates.all.values() if can_win_soon(self.search, each, scope)]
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
