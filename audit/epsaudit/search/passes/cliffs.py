"""Passes that halve the route between two distant datasets, down to the one step where the output jumps.

This finds overflows, thresholds and crashes that need thousands of records.
"""

import math
from collections.abc import Callable

import numpy as np

from epsaudit.domains.base import Data, Pair
from epsaudit.outputs.readings import Source, joined
from epsaudit.referee.movement import varies
from epsaudit.search import config
from epsaudit.search.passes.base import Pass
from epsaudit.search.state import Search


class Cliffs(Pass):
    """The domain's distant pairs. Each end gets one call first, so that a crash never waits for a trend."""

    name = "cliffs"

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._pairs = search.generator.distant(search.rng)
        # Routes whose ends give the same kind of output: those not yet halved, and those halved once.
        self._waiting: list[Pair] = []
        self._halved: list[Pair] = []

    def run(self, calls: float) -> None:
        search, end = self.search, self.search.calls + calls
        while search.calls + config.CALLS_TO_START_A_ROUTE <= end:
            if pair := next(self._pairs, None):
                search.store.fill(pair[:2], 1)
                if _kind(search, pair.a) == _kind(search, pair.b):
                    self._waiting.append(pair)
                else:
                    _bisect_by_kind(search, pair)
            elif self._waiting:
                _bisect(search, pair := self._waiting.pop(0))
                is_cheap = max(map(np.size, pair[:2])) <= search.ordinary_size
                self._halved += [pair] * (is_cheap and config.is_on("faint_cliffs"))
            elif self._halved and end - search.calls >= 2 * config.RUNS_FOR_A_FAINT_CLIFF:
                _bisect_with_many_runs(search, self._halved.pop(0))
            else:
                break


def _halve(search: Search, pair: Pair, choose: Callable[[Pair, Pair, int, int], bool | None]) -> Pair | None:
    """Follow a route down to one step.

    `choose` is given the two halves and their steps. It says whether to follow the first, or None to give up.
    """
    route = search.store.neighbors.route(pair.a, pair.b)
    low, high = 0, len(route) - 1
    while high - low > 1:
        middle = (low + high) // 2
        halves = Pair(route[low], route[middle]), Pair(route[middle], route[high])
        if search.calls_left <= 0 or (is_first := choose(*halves, middle - low, high - middle)) is None:
            return None
        low, high = (low, middle) if is_first else (middle, high)
    return Pair(route[low], route[high], pair.private)


def _kind(search: Search, data: Data) -> tuple[float, bool]:
    """The type of a dataset's first output, and whether that output is finite, if it is numeric."""
    search.store.fill([data], 1)
    run = search.store.runs(data).take(slice(1))
    numbers = (run.block(Source("out", aspect), 0) for aspect in ("number", "numbers"))
    return float(run.block(Source("out", "kind")).sum()), all(np.isfinite(block).all() for block in numbers)


def _bisect_by_kind(search: Search, pair: Pair) -> None:
    """Find a step at which the kind of output changes. Numbers, as in an error's text, would only mislead."""
    kind = _kind(search, pair.a)
    _enter(search, _halve(search, pair, lambda first, *_: _kind(search, first.b) != kind))


def _bisect_with_many_runs(search: Search, pair: Pair) -> None:
    """Find a jump that is no larger than the noise, as between two ways of choosing among a few options."""

    def gap(stretch: Pair) -> float:
        search.store.fill(stretch[:2], config.RUNS_FOR_A_FAINT_CLIFF)
        return search.candidates.pair_separation(stretch, config.RUNS_FOR_A_FAINT_CLIFF)

    def choose(first: Pair, second: Pair, *_: int) -> bool | None:
        gaps = gap(first), gap(second)
        return gaps[0] >= gaps[1] if max(gaps) > config.SHARE_OF_A_JUMP * whole else None

    is_faint = 0 < (whole := gap(pair)) < config.BLATANT_SEPARATION
    if is_faint and (step := search.candidates.of(_halve(search, pair, choose))):
        search.candidates.run([step], config.RUNS_FOR_A_FAINT_CLIFF)
        search.candidates.learn(step)


def _enter(search: Search, pair: Pair | None) -> None:
    search.candidates.run(list(search.new([pair], 1)), config.LEVELS[1])


class LargeData(Pass):
    """While every output is the same, or every call fails, tries ever larger datasets."""

    name = "large_data"
    may_overspend = True

    def __init__(self, search: Search) -> None:
        super().__init__(search)
        self._is_done = False

    def run(self, calls: float) -> None:
        search, budget = self.search, self.search.referee.budget
        is_due = (
            len(search.planned) >= config.PAIRS_BEFORE_LARGE_DATA
            or search.calls >= config.CALLS_BEFORE_LARGE_DATA
        )
        if self._is_done or not is_due:
            return
        self._is_done = True
        slowest = min(config.SLOWEST_LARGE_CALL, config.TIME_SHARE_OF_A_LARGE_DATASET * budget.max_seconds)
        for pair in search.generator.growing() if self._is_silent() else ():
            search.store.fill(pair[:2], 1)
            if not self._is_silent(pair):
                _bisect(search, pair)
                # The mechanism answers on data this large, so its noise can now be tested there.
                _enter(search, Pair(search.store.neighbors.route(pair.a, pair.b)[-2], pair.b))
                search.ordinary_size = np.size(pair.b)
                return
            if search.store.seconds_per_call(pair.b) > slowest:
                return

    def _is_silent(self, *more: Pair) -> bool:
        search = self.search
        if search.referee.budget.sampler.failed_calls == search.calls:
            return True
        pairs = [*(candidate.pair for candidate in search.planned[: config.PAIRS_BEFORE_LARGE_DATA]), *more]
        return not varies(joined([search.store.runs(data) for pair in pairs for data in pair[:2]]))


def _bisect(search: Search, pair: Pair) -> None:
    """Follow the half that moves the output more, and enter its last step in the race."""
    ladder = list(config.LEVELS[: config.LEVELS_FOR_A_ROUTE])

    def gaps(*stretches: Pair) -> list[float]:
        """Separations, on the fewest runs that show one clearly."""
        while True:
            search.store.fill([data for stretch in stretches for data in stretch[:2]], ladder[0])
            found = [search.candidates.pair_separation(stretch, ladder[0]) for stretch in stretches]
            if max(found) > config.CLEAR_SEPARATION or len(ladder) == 1:
                return found
            ladder.pop(0)

    def choose(first: Pair, second: Pair, first_steps: int, second_steps: int) -> bool | None:
        one, other = gaps(first, second)
        is_even = math.isclose(one / first_steps, other / second_steps, rel_tol=config.EVEN_TREND)
        is_trend = is_even and one < config.LARGEST_SEPARATION and _is_ordinary(search, one / first_steps)
        return None if is_trend or not max(one, other) else one >= other

    search.store.fill(pair[:2], 1)
    if search.store.paired(pair.a, pair.b) and not search.candidates.pair_separation(pair, 1):
        ladder.pop()  # The same seed gave the same output, so a difference is unlikely to be worth many runs.
    if (whole := max(gaps(pair))) > config.CLEAR_SEPARATION:
        search.moving_routes.append((whole, pair))
    if whole:
        _enter(search, _halve(search, pair, choose))


def _is_ordinary(search: Search, separation: float) -> bool:
    """Whether some known pair of true neighbours moves the output as far as one step of this route does."""
    known = max(
        (search.candidates.separation(candidate, 1) for candidate in search.planned[: config.MOST_NEW_PAIRS]),
        default=0,
    )
    return separation <= known * config.MORE_THAN_ORDINARY
