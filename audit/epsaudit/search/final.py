"""After the rounds: pick one pair and event for each scope, and give them the rest of the budget."""

import math
from itertools import islice

import numpy as np

from epsaudit.domains.base import Pair
from epsaudit.outputs.scopes import Scope
from epsaudit.search import config
from epsaudit.search.candidates import Candidate
from epsaudit.search.config import HOPING, NOTHING, PICKING
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.learn import learn
from epsaudit.search.learners.tails import BoundPredictor, evidence
from epsaudit.search.pairs.base import in_turns
from epsaudit.search.scheduler import BLANK
from epsaudit.search.sequential import stake
from epsaudit.search.shrink import shrink
from epsaudit.search.state import Search


def playoff(search: Search) -> None:
    """Spend the rest of the search's calls on telling the best pairs apart, and on the winner's event."""
    candidates = search.candidates
    field = _playoff_field(search)
    affordable = config.PLAYOFF_FIELDS[-1] + int(search.calls_left / config.CALLS_FOR_A_PLAYOFF_PLACE)
    field = field[: min(config.PLAYOFF_FIELDS[0], affordable)]
    for place, candidate in enumerate(field if config.is_on("shrink") else ()):
        field[place] = shrink(
            search, candidate, config.SHRINKING_SHARE * search.calls_left / len(field), catch_up=False
        )
        if field[place] is not candidate:
            candidates.retire(candidate)
    stages = [size for size in config.PLAYOFF_FIELDS[:-1] if len(field) > config.PLAYOFF_FIELDS[-1]] + [
        config.PLAYOFF_FIELDS[-1]
    ]
    for number, size in enumerate(stages):
        field = list(dict.fromkeys([*field[:size], *_bit_leaks(search)[:1]]))
        candidates.run(field, _runs_within(search, field, search.calls_left / (len(stages) - number)))
        leaks = _bit_leaks(search)[:1]
        for candidate in field:
            # Once one pair is known to leak in its low bits, the others need not be searched for that.
            candidates.learn(
                candidate, ["values"] if leaks and candidate not in leaks else None, picking=True
            )
        search.scheduler.after_round()
        # A pair whose event is too rare to be sure of yet may be far the best, so it keeps a place.
        field = list(
            dict.fromkeys(in_turns(*(candidates.by_bound(field, "values", c) for c in (PICKING, HOPING))))
        )


def _playoff_field(search: Search) -> list[Candidate]:
    """The best pairs, in turns with those that may only have lost for want of runs."""
    candidates, stretch = search.candidates, search.generator.stretch
    proven, moving = candidates.best("values"), search.furthest_moving()[:1]
    is_unproven = not proven or candidates.predicted_bound(proven[0], "values") <= NOTHING
    # A short search leaves no event worth the name, and then the separation is all that there is to go on.
    far = [candidates.of(stretch(each.pair, candidates.claim.telling_steps())) for each in moving]
    first = [*far, *moving] if is_unproven else []
    if proven and not proven[0].events["values"].hits[1] and proven[0].steps > 1:
        # An event that one side never gives may show on a shorter route too, and then counts for more.
        first += [
            proven[0],
            candidates.of(stretch(proven[0].pair, math.ceil(proven[0].steps / config.SHORTER_ROUTE))),
        ]
    hopeful = candidates.by_bound(proven[: 2 * config.PLAYOFF_FIELDS[0]], "values", HOPING)
    underrated = [each for each in proven if each.steps == proven[0].steps and 2 * each.runs < proven[0].runs]
    underrated.sort(key=lambda each: each.place)
    # The loss for each step falls along a route, and the final test has the runs to gain from a shorter one.
    halved = [candidates.of(stretch(each.pair, each.steps // 2)) for each in proven[:2] if each.steps > 1]
    others = in_turns(proven, filter(None, halved), [*filter(None, far), *underrated], hopeful)
    return list(dict.fromkeys(filter(None, [*first, *others])))


def _bit_leaks(search: Search) -> list[Candidate]:
    candidates = search.candidates
    return [
        each
        for each in candidates.best("float_bits")
        if candidates.predicted_bound(each, "float_bits") > NOTHING
    ]


def _runs_within(search: Search, field: list[Candidate], calls: float) -> int:
    """The most runs a side that `calls` more calls bring the whole field up to."""
    store = search.store
    held = np.sort(
        [*{store.neighbors.key(data): store.count(data) for each in field for data in each.pair[:2]}.values()]
    )
    return int(((max(calls, 0) + np.cumsum(held)) / np.arange(1, len(held) + 1)).min()) if field else 0


def run_final_tests(search: Search, first_pair: Pair) -> None:
    """Test the low bits first, on a small part of the budget, and only if they seem to leak."""
    scheduler, candidates = search.scheduler, search.candidates
    if not scheduler.concluded:
        _relearn_for_a_bound(search)
        _spend_on_canaries(search)
        _look_for_movement(search)
        best = candidates.best("float_bits", PICKING)[:1]
        if best and candidates.predicted_bound(best[0], "float_bits", PICKING) > candidates.claim.parameter:
            _refill(search, best[0])
            scheduler.final_test(*candidates.spec(best[0], "float_bits"), config.BITS_FINAL_SHARE)
    if "values" not in scheduler.concluded:
        winner = _confirmed_winner(search, "values")
        scheduler.final_test(*(candidates.spec(winner, "values") if winner else (first_pair, BLANK)))
    scheduler.use_up()


def _relearn_for_a_bound(search: Search) -> None:
    """Events were chosen for a quick verdict. Unless one is near, a high bound is now the aim."""
    candidates = search.candidates
    for each in (
        dict.fromkeys([*search.under_test, *candidates.best("values")[:2]]) if search.stop_early else ()
    ):
        if candidates.z_score(each, "values") <= config.LIKELY_Z_SCORE:
            candidates.learn(each, ["values"], picking=True)


def _spend_on_canaries(search: Search) -> None:
    """Canaries get the calls that are left, if they promise a higher bound than any pair does."""
    budget, candidates = search.referee.budget, search.candidates
    left, best = budget.horizon() - budget.calls, candidates.best("values", PICKING)[:1]
    rival = max((candidates.predicted_bound(each, "values", PICKING) for each in best), default=0)
    if search.canaries.best and search.canaries.best.bound_after(int(left)) > rival:
        search.canaries.advance(left)
        search.scheduler.stop_if_settled()


def _winner(search: Search, scope: Scope) -> Candidate | None:
    """With `stop_early`, a pair whose test is on its way to a verdict goes before the highest bound."""
    candidates = search.candidates
    best = sorted(candidates.best(scope, PICKING), key=lambda each: each.events[scope].may_be_luck)
    winning = [
        each for each in best if search.stop_early and candidates.z_score(each, scope) > config.LIKELY_Z_SCORE
    ]
    return max(winning, key=lambda each: candidates.z_score(each, scope), default=best[0] if best else None)


def _confirmed_winner(search: Search, scope: Scope) -> Candidate | None:
    """The winner, once runs with its sides interleaved have shown that it did not just read a clock."""
    budget, candidates = search.referee.budget, search.candidates
    for _ in range(config.CONFIRMING_TRIES):
        if not (winner := _winner(search, scope)):
            return None
        _refill(search, winner)
        calls = config.CONFIRMING_SHARE * min(budget.horizon() - budget.calls, search.store.capacity)
        if calls >= config.LEAST_CONFIRMING_CALLS or (
            search.store.clocks and budget.horizon() - budget.calls > 4 * config.LEAST_CONFIRMING_CALLS
        ):
            trial = search.referee.start_adaptive(
                *candidates.spec(winner, scope), stake(search, winner, scope)
            )
            search.scheduler.run_batch(trial, int(max(calls, config.LEAST_CONFIRMING_CALLS)), keep=True)
        if not candidates.look_for_clocks(winner):
            return winner
        for candidate in [winner, *search.furthest_moving()[:1]]:
            candidates.learn(candidate)
    return _winner(search, scope)


def _refill(search: Search, candidate: Candidate) -> None:
    """A spec's cells are drawn from runs, which may have made way for others or been lost in a restart."""
    budget = search.referee.budget
    if min(map(search.store.count, candidate.pair[:2])) < min(candidate.runs / 2, config.RUNS_FOR_RIVAL_CUTS):
        spare = config.REFILLING_SHARE * (budget.horizon() - budget.calls)
        search.store.fill(candidate.pair[:2], int(min(candidate.runs, spare, config.SCANNED_RUNS)))


def _look_for_movement(search: Search) -> None:
    """A pass needs fresh runs in which the data moves the output. Distant pairs show that soonest."""

    def z_score(fitted: FittedEvent) -> float:
        x, y = np.array(fitted.hits)
        return float(evidence(x, y, *fitted.runs))

    referee, store, budget = search.referee, search.store, search.referee.budget
    best = search.candidates.best("values", PICKING)[:1]
    if referee.seen.movement or any(z_score(each.events["values"]) > config.SURE_MOVEMENT for each in best):
        return
    end = budget.calls + config.MOVEMENT_SHARE * (budget.horizon() - budget.calls)
    predictor = BoundPredictor(referee.claim, 1, config.MOVEMENT_CALLS, 0, PICKING)
    seen = [pair for _, pair in sorted(search.moving_routes, key=lambda route: -route[0])]
    distant = list(islice(search.generator.distant(search.rng), config.DISTANT_PAIRS_COMPARED))
    distant.sort(key=lambda pair: -len(store.neighbors.route(pair.a, pair.b)))
    for pair in islice(in_turns(seen, distant), config.DISTANT_PAIRS):
        if budget.calls + 2 * config.DISTANT_RUNS + config.MOVEMENT_CALLS > end:
            return
        store.fill(pair[:2], config.DISTANT_RUNS)
        fitted = learn(store.runs(pair.a), store.runs(pair.b), predictor)
        if (
            fitted
            and z_score(fitted) > config.LIKELY_MOVEMENT
            and referee.look_for_movement(pair, fitted.event, config.MOVEMENT_CALLS)
        ):
            return
