"""Shrink a pair for as long as it moves the output as far, so that a witness is as simple as it can be."""

from collections.abc import Iterator

from epsaudit.search import config
from epsaudit.search.candidates import Candidate, highest_level
from epsaudit.search.state import Search


def shrink(search: Search, candidate: Candidate, calls: float, *, catch_up: bool = True) -> Candidate:
    """The simplest candidate that shows as much, found within about `calls` calls.

    With `catch_up` it gets about as many runs as the original, so that it starts with as good an event.
    """
    candidates, end = search.candidates, search.calls + min(calls, search.calls_left)
    most = candidate.runs if catch_up else min(candidate.runs, calls / config.CALLS_FOR_A_SHRINKING_RUN)
    level = highest_level(most)
    if 2 * level > end - search.calls:
        return candidate
    candidate.is_shrunk = True
    # Most simpler pairs fail on the first few runs. One that passes is compared on many.
    levels = [each for each in config.LEVELS if each <= min(level, config.MOST_RUNS_FOR_SHRINKING)]
    levels = [each for each in levels if candidates.separation(candidate, each)]
    levels = levels[: config.LEVELS_FOR_SHRINKING] if search.stop_early else levels
    simplest, tries = candidate, config.MOST_SHRINKING_TRIES
    rivals = _simpler(search, simplest)
    while levels and tries and (rival := next(rivals, None)):
        if search.calls + candidates.cost(rival, level) > end:
            break
        tries -= 1
        if all(_moves_as_far(search, rival, candidate, each) for each in levels):
            simplest, rivals = rival, _simpler(search, rival)
    if simplest is not candidate:
        candidates.run([simplest], level)
        candidates.learn(simplest)
        simplest.is_shrunk = search.calls < end
        simplest.amplified_pair = simplest.amplified_pair or candidate.amplified_pair
        simplest.amplified = simplest.amplified or candidate.amplified
    return simplest if "values" in simplest.events else candidate


def _simpler(search: Search, candidate: Candidate) -> Iterator[Candidate]:
    for pair in search.generator.simplify(candidate.pair):
        if (rival := search.candidates.of(pair)) and rival.complexity < candidate.complexity:
            yield rival


def _moves_as_far(search: Search, rival: Candidate, original: Candidate, level: int) -> bool:
    search.candidates.run([rival], level)
    as_far = config.AS_FAR if search.stop_early else config.AS_FAR_FOR_A_BOUND
    moved, wanted = (search.candidates.separation(each, level) for each in (rival, original))
    is_as_discordant = level not in original.discords or rival.discord(level) >= as_far * original.discord(
        level
    )
    return moved >= as_far * wanted and (is_as_discordant or search.candidates.is_blatant(rival, level))
