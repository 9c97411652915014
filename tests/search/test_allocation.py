"""Where the search's calls and wealth go, with each rule for that and without it.

The audits are seeded. Each test adds up several seeds and asks for a margin, since the chance that other
seeds would fail it has not been bounded.
"""

from contextlib import suppress

import numpy as np
import pytest

import epsaudit as ea
from epsaudit.search import config
from epsaudit.search.passes.base import Pass
from epsaudit.search.passes.leaders import Leaders
from epsaudit.search.scheduler import Settled
from epsaudit.search.sequential import sequential_test
from mechanisms.benchmarks.faults import ADD_BIT, HARD, noise

SEEDS = range(4)


@pytest.fixture
def searched(monkeypatch):
    """Runs an audit of a mechanism with its own noise. Returns its search, and the leaders of each round."""
    take_turn, seen = Pass.take_turn, {}

    def watched(self, calls):
        take_turn(self, calls)
        seen["search"] = self.search
        if isinstance(self, Leaders):
            seen["leaders"].append(self.search.under_test)

    monkeypatch.setattr(Pass, "take_turn", watched)

    def audit(mechanism, claim, neighbors, calls, seed):
        own, seen["leaders"] = np.random.default_rng(seed), []
        options = {"floats": "ideal", "stop_early": True, "workers": 1}
        ea.run(lambda data: mechanism(data, own), claim, neighbors, max_calls=calls, seed=seed, **options)
        return seen["search"], seen["leaders"]

    return audit


def tight_count(bits, rng):
    return len(bits) + noise(rng, 3)


def test_a_leader_at_the_claim_is_not_dropped_for_luckier_pairs_that_are_no_better(searched):
    def leaders_tried():
        audits = (searched(tight_count, ea.PureDP(1 / 3), ADD_BIT, 8000, seed) for seed in SEEDS)
        return sum(len(set().union(*rounds[2:])) for _, rounds in audits)

    kept = leaders_tried()
    with config.switched_off("incumbent"):
        assert leaders_tried() > 1.2 * kept


def test_false_suspects_do_not_drain_the_wealth(searched, monkeypatch):
    def lost():
        audits = (searched(tight_count, ea.PureDP(1 / 3), ADD_BIT, 8000, seed) for seed in SEEDS)
        return -sum(search.referee.bettors["values"].log_wealth for search, _ in audits)

    cautious = lost()
    monkeypatch.setattr(config, "CAUTION_AFTER_LOSSES", 0)
    assert lost() > 1.15 * cautious


def test_one_huge_output_does_not_limit_the_runs_that_other_datasets_keep(searched):
    def count(bits, rng):
        return rng.integers(2, size=20_000) if len(bits) > 250 else tight_count(bits, rng)

    small = ea.Pairs([([0], [0, 1]), ([0] * 300, [0] * 301)])
    search, _ = searched(count, ea.PureDP(1 / 3), small, 3000, 0)
    most = max(search.store.count(each.pair.a) for each in search.candidates.all.values())
    assert most > 2 * search.store.capacity


def test_pairs_are_ranked_in_one_unit_however_early_they_were_tried(searched):
    search, _ = searched(lambda bits, rng: len(bits) + rng.laplace(), ea.PureDP(1), ADD_BIT, 3000, 0)
    amplified = [each.amplified for each in search.planned if each.amplified]
    # Each is a shift of 64, give or take the noise of two runs, in the same unit.
    assert len(amplified) > 20
    assert max(amplified) < 1.3 * min(amplified)


def family_that_leaks_in_a_tail(searched, seed):
    """A search that has only begun, its pair that shows shuffled batches, and that pair stretched."""
    fault = HARD["shuffled_batches"]
    search, _ = searched(fault.mechanism, fault.claim, fault.neighbors, 1500, seed)
    deliver = search.store.neighbors.deliver
    near = next(each for each in search.planned if sorted(deliver(each.pair.b)) == [-1] * 99 + [1])
    far = search.candidates.of(search.generator.stretch(near.pair, 3))
    far.place = near.place
    search.referee.budget.max_calls = search.last_call = 100_000
    search.candidates.aim(20_000)
    search.candidates.run([far], 1024)
    search.candidates.learn(far)
    return search, near, far


def test_true_neighbours_get_a_turn_when_a_far_test_drags_on_in_a_tail(searched):
    def runs(seed):
        search, near, far = family_that_leaks_in_a_tail(searched, seed)
        far.is_shrunk = near.is_shrunk = True
        with suppress(Settled):
            sequential_test(search, far, "values", 500)
        return near.runs

    assert max(map(runs, SEEDS)) > 400
    with config.switched_off("nearer"):
        assert max(map(runs, SEEDS)) < 400


def test_a_leader_whose_outputs_have_all_been_the_same_still_gets_runs(searched):
    _, rounds = searched(lambda bits, rng: 0, ea.PureDP(1), ADD_BIT, 3000, 0)
    assert min(each.runs for each in rounds[-1]) > 32
