"""The search's runs, kept by dataset so that the pairs that hold a dataset share them."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from epsaudit.arrays import Ints
from epsaudit.domains.base import Data, Neighbors
from epsaudit.execution.budget import Budget
from epsaudit.execution.job import Job
from epsaudit.outputs.reader import read_job
from epsaudit.outputs.readings import LABEL_ASPECTS, LOW_BIT_ASPECTS, Readings, Source, joined
from epsaudit.search import config
from epsaudit.search.clocks import clocks_in
from epsaudit.search.pairs import pair_generator


def _block_ends() -> Iterator[int]:
    """Runs are drawn in fixed blocks, each with its own seed. Every level of the race ends one."""
    for level, following in itertools.pairwise(config.LEVELS):
        yield level
        if level >= config.SMALLEST_SPLIT_LEVEL:
            parts = np.geomspace(
                level, following, 2 if level < config.FINELY_SPLIT_LEVEL else 4, endpoint=False
            )
            yield from np.rint(parts[1:]).astype(int).tolist()
    yield config.LEVELS[-1]


_BLOCKS = list(itertools.pairwise((0, *_block_ends())))


def has_low_bits(runs: Readings) -> bool:
    if any(source.aspect in LOW_BIT_ASPECTS for source in runs.blocks):
        return True
    blocks = [block for source, block in runs.blocks.items() if source.aspect not in LABEL_ASPECTS]
    numbers = np.concatenate(blocks) if blocks else np.zeros(0)
    has_fractions = ((numbers != np.rint(numbers)) & np.isfinite(numbers)).any()
    return bool(has_fractions or (np.signbit(numbers) & (numbers == 0)).any())


def _capacity(width: int) -> int:
    return max(config.LEAST_RUNS_KEPT, config.NUMBERS_KEPT_FOR_A_DATASET // max(width, 1))


@dataclass
class _Stock:
    """The first `shared` runs had the seeds that all datasets share. `order` says when each was made."""

    runs: Readings = field(default_factory=Readings)
    shared: int = 0
    order: Ints = field(default_factory=lambda: np.zeros(0, np.int32))
    seconds_per_call: float = 0.0
    # How many runs it had when it was last checked for clocks.
    checked: int = 0

    @property
    def numbers(self) -> int:
        return self.runs.runs * self.runs.width


class RunStore:
    """All datasets get the same seeds, so that their differences are not drowned in noise.

    This is the method of common random numbers. It works if the mechanism draws from `rng`.
    """

    def __init__(self, neighbors: Neighbors, budget: Budget, seed: tuple[int, ...]) -> None:
        self.neighbors, self.budget, self._seed = neighbors, budget, seed
        self._generator = pair_generator(neighbors)
        # What the datasets have held, and what the reader could not read of their outputs.
        self.hazards: set[str] = set()
        self.unread: set[str] = set()
        # Coordinates that follow the time of a call, and would make any two datasets look different.
        self.clocks: dict[Source, tuple[int, ...]] = {}
        # Whether any output has held a number that is not whole.
        self.has_low_bits = False
        # How many numbers the widest output has come to.
        self.width = 1
        # The longest unused come first.
        self._stocks: dict[Hashable, _Stock] = {}
        self._numbers_kept = 0

    @property
    def capacity(self) -> int:
        """The most runs kept for a dataset whose output is as wide as any."""
        return _capacity(self.width)

    def room_for(self, runs: int) -> int:
        """How many pairs with so many runs a side surely fit in memory together."""
        return max(config.NUMBERS_KEPT // (2 * runs * self.width), 1)

    def runs(self, data: Data) -> Readings:
        """All that is kept for a dataset, with clocks set to zero. Runs with shared seeds come first."""
        return self._stock(data).runs.without(self.clocks.items())

    def count(self, data: Data) -> int:
        """How many runs are kept for a dataset."""
        stock = self._stocks.get(self.neighbors.key(data))
        return stock.runs.runs if stock else 0

    def paired(self, a: Data, b: Data) -> int:
        """How many of the first runs on two datasets drew the same random numbers, one for one."""
        return min(self._stock(a).shared, self._stock(b).shared) if self.budget.sampler.takes_rng else 0

    def fill(self, datasets: Iterable[Data], runs: int) -> None:
        """Bring each dataset up to about `runs` runs: fewer if memory is short, or if it is very slow."""
        wanted = {id(stock := self._stock(data)): (stock, data) for data in datasets}
        runs = min(runs, self.capacity, max(config.NUMBERS_KEPT // (self.width * max(len(wanted), 1)), 1))
        orders = []
        for stock, data in wanted.values():
            if not stock.runs.runs and runs and np.size(data) >= config.TIMED_DATASET_SIZE:
                self._time_one_call(stock, data)
            if jobs := self._jobs(stock, data, min(runs, self._affordable(stock))):
                orders.append((stock, jobs))
        if orders:
            results = iter(self.budget.run([job for _, jobs in orders for job in jobs]))
            for stock, jobs in orders:
                self._keep(stock, list(itertools.islice(results, len(jobs))), shared=True)
            self._make_room(len(wanted))

    def add(self, data: Data, runs: Readings) -> None:
        """Keep runs that the referee is done with."""
        stock = self._stock(data)
        # Its own width counts, or one dataset with a huge output would starve all the others.
        room = _capacity(max(stock.runs.width, runs.width)) - stock.runs.runs
        self._keep(stock, [runs.take(slice(max(room, 0)))], shared=False)
        self._make_room(2)

    def seconds_per_call(self, data: Data) -> float:
        """What a call on a large dataset took; 0 for a small one."""
        return self._stock(data).seconds_per_call

    def find_clocks(self, data: Data) -> set[Source]:
        """Note the coordinates that follow the order of the calls on a dataset, and return their sources."""
        stock = self._stock(data)
        if stock.runs.runs < stock.checked + config.NEW_RUNS_TO_SEE_A_CLOCK:
            return set()
        stock.checked = stock.runs.runs
        in_order = self.runs(data).take(self._stock(data).order.argsort(kind="stable")[self._sample(data)])
        found = clocks_in(in_order)
        for source, rows in found.items():
            self.clocks[source] = tuple(sorted({*self.clocks.get(source, ()), *rows}))
        return set(found)

    def _sample(self, data: Data) -> slice:
        """Evenly spaced runs, few enough to look through quickly."""
        return slice(None, None, 1 + self.count(data) // config.RUNS_CHECKED_FOR_CLOCKS)

    def _stock(self, data: Data) -> _Stock:
        key = self.neighbors.key(data)
        stock = self._stocks.pop(key, None)
        if stock is None:
            stock = _Stock()
            self.hazards |= self._generator.hazards(data)
        self._stocks[key] = stock
        return stock

    def _time_one_call(self, stock: _Stock, data: Data) -> None:
        before = self.budget.sampler.busy_seconds
        self._keep(stock, self.budget.run(self._jobs(stock, data, 1)), shared=True)
        stock.seconds_per_call = self.budget.sampler.busy_seconds - before

    def _affordable(self, stock: _Stock) -> float:
        if not stock.seconds_per_call:
            return math.inf
        return config.TIME_SHARE_OF_A_LARGE_DATASET * self.budget.max_seconds / stock.seconds_per_call

    def _jobs(self, stock: _Stock, data: Data, runs: float) -> list[Job[Readings]]:
        """Jobs for the further blocks that come nearest to `runs` in all."""
        wanted = stock.shared + runs - stock.runs.runs
        blocks = [
            (start, end) for start, end in _BLOCKS if stock.shared <= start and start + end <= 2 * wanted
        ]
        inputs = (self.neighbors.deliver(data),) if blocks else ()
        # Cut by the limit, not by the calls so far, so that a block has the same seeds on every dataset.
        return [
            Job(inputs, np.zeros(size, np.uint8), (*self._seed, start, number), read_job)
            for start, end in blocks
            for number, size in enumerate(self.budget.split(end - start, self.budget.max_calls))
        ]

    def _keep(self, stock: _Stock, parts: list[Readings], *, shared: bool) -> None:
        held, count = stock.runs.runs, sum(part.runs for part in parts)
        at, numbers = stock.shared if shared else held, stock.numbers
        new = np.arange(held, held + count, dtype=stock.order.dtype)
        stock.order = np.concatenate([stock.order[:at], new, stock.order[at:]])
        if at == held:
            stock.runs = joined([stock.runs, *parts])
        else:
            stock.runs = joined([stock.runs.take(slice(at)), *parts, stock.runs.take(slice(at, None))])
        stock.shared += shared * count
        self._numbers_kept += stock.numbers - numbers
        self.width = max(self.width, stock.runs.width)
        self.has_low_bits = self.has_low_bits or any(map(has_low_bits, parts))
        self.unread |= stock.runs.unread

    def _make_room(self, needed: int) -> None:
        """Forget the longest unused datasets, but never the `needed` latest."""
        while self._numbers_kept > config.NUMBERS_KEPT and len(self._stocks) > needed:
            self._numbers_kept -= self._stocks.pop(next(iter(self._stocks))).numbers
