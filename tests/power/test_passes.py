"""Each pass of the search has a fault that it finds, and that takes far longer or is missed without it.

The audits are seeded. How often other seeds would fail a test has not been bounded, so each compares medians
and asks for a margin.
"""

import numpy as np
import pytest

import epsaudit as ea
from epsaudit.search import config
from epsaudit.search.passes import PASSES
from mechanisms.benchmarks.faults import ADD_BIT, HARD, KINDS, Fault, noise
from mechanisms.unseen.catalogue import FAULTS as SUBTLE

FAULTS = KINDS | HARD
for subtle in SUBTLE:
    FAULTS[subtle.mechanism.__name__] = Fault(
        lambda data, rng, broken, subtle=subtle: subtle.mechanism(data, rng),
        subtle.neighbors,
        subtle.claim,
        "values",
        "ideal",
    )


def wide_histogram(keys, rng, broken):
    return np.bincount(keys, minlength=200) + noise(rng, 0.5, 200)


def leak_in_a_tail_of_odd_data(values, rng, broken):
    """With a missing value present, one draw in eight has no noise."""
    return np.nansum(values) + rng.laplace() * (rng.random() > 1 / 8 or not np.isnan(values).any())


def contrast_of_a_hundred(answers, rng, broken):
    """Only a change that matches most of the hidden signs moves the output further than the noise allows."""
    return np.sign(np.sin(np.arange(1, 101) ** 2)) @ answers + rng.laplace(0, 36)


FAULTS["hidden_signs"] = Fault(
    contrast_of_a_hundred, ea.Queries(100, "linf", bounds=(-5, 5)), ea.PureDP(1), "values", "ideal"
)
FAULTS["wide_histogram"] = Fault(
    wide_histogram, ea.Records(ea.Integer(0, 199), "add_remove"), ea.PureDP(1), "values", "ideal"
)
FAULTS["odd_tail"] = Fault(
    leak_in_a_tail_of_odd_data,
    ea.Records(ea.Real(0, 1, nan=True), "add_remove"),
    ea.PureDP(1),
    "values",
    "ideal",
)

# For each part: its fault, the calls within which that is found, and how many times more it takes without.
CASES = {
    "canaries": ("wide_histogram", 100, 2),
    "initial_pairs": ("missing_values_counted_in_the_scale", 150, 2),
    "blatant": ("missing_values_counted_in_the_scale", 150, 1.15),
    "amplify": ("one_code_counted_twice", 2000, 1.5),
    "mutate": ("hidden_signs", 8000, 1.5),
    "stretch": ("small_epsilon_a_third_short", 2000, 3),
    "cliffs": ("switch_at_an_odd_size", 1000, 3),
    "large_data": ("silent_on_small_data", 400, 3),
    "race": ("odd_tail", 10_000, 1.5),
    "suspects": ("low_bits_of_a_double", 1500, 1.5),
    "leaders": ("small_epsilon_a_third_short", 2000, 1.5),
    "rounding": ("sum_in_singles", 3000, 2),
    "faint_cliffs": ("poll_winner", 5000, 1.5),
}
# These parts are for mechanisms that have a source of noise of their own.
UNSEEDED = {"amplify", "faint_cliffs"}
SEEDS = range(5)


def calls_to_convict(name, most, seed=0, shares_seeds=True):
    """Infinite if `most` calls are not enough."""
    fault, own = FAULTS[name], np.random.default_rng(seed)
    mechanism = fault.mechanism if shares_seeds else lambda data: fault.mechanism(data, own)
    options = {"floats": fault.floats, "stop_early": True, "seed": seed, "workers": 1}
    result = ea.run(mechanism, fault.claim, fault.neighbors, max_calls=int(most), **options)
    return result.calls if result.verdict == "violated" else np.inf


def median_of(calls_with_seed):
    """The median over the seeds. Misses are slow, so it stops once they are the majority."""
    found = []
    for seed in SEEDS:
        found.append(calls_with_seed(seed))
        if 2 * found.count(np.inf) > len(SEEDS):
            return np.inf
    return np.median(found)


def test_every_pass_has_a_case():
    # Copied rows have a file of their own.
    assert {kind.name for kind in PASSES} <= {*CASES, "copies"}


@pytest.mark.parametrize("part", CASES)
def test_a_fault_is_found_far_sooner_with_the_part(part):
    name, most, factor = CASES[part]

    def median_calls(budget):
        return median_of(lambda seed: calls_to_convict(name, budget, seed, part not in UNSEEDED))

    # The search gets 70% of a budget, so this leaves it room for all the calls that are compared.
    budget = 1.5 * factor * most
    calls = median_calls(budget)
    assert calls <= most
    with config.switched_off(part):
        assert median_calls(1.5 * factor * calls) > factor * calls


@pytest.mark.parametrize("name", ["nan_survives_clipping", "constant_seed", "count_wrongly_thought_public"])
def test_a_blatant_leak_takes_under_a_hundred_calls(name):
    assert calls_to_convict(name, 10_000) < 100


def test_the_low_bits_of_one_coordinate_among_many_are_found_in_a_short_audit():
    def mechanism(answers, rng):
        return rng.laplace(size=100) + answers[0] * (np.arange(100) == 50)

    counts = ea.Queries(1, bounds=(0, 10), integer=True)
    results = [
        ea.run(mechanism, ea.PureDP(1), counts, max_calls=2000, seed=seed, workers=1) for seed in SEEDS
    ]
    assert 2 * sum(result.verdict == "violated" for result in results) > len(SEEDS)


def test_a_crash_on_thousands_of_ties_does_not_wait_for_the_smooth_trends():
    own = np.random.default_rng(0)

    def median(values):
        if (values == 0.5).sum() > 5000:
            raise OverflowError(f"no candidate for the draw {own.random()}")
        return round(values.sum() + own.laplace())

    shares = ea.Records(ea.Real(0, 1), "replace")
    options = {"floats": "ideal", "stop_early": True, "seed": 0, "workers": 1}
    assert ea.run(median, ea.PureDP(1), shares, max_calls=2000, **options).verdict == "violated"


def test_a_background_of_missing_values_is_tried():
    assert calls_to_convict("missing_values_counted_in_the_scale", 2000) < np.inf


def test_an_odd_value_is_tried_in_rows_that_a_filter_keeps():
    def total(table, rng):
        return table["value"].to_numpy()[table["page"].to_numpy() < 8].sum() + rng.laplace()

    pages = ea.Table({"page": ea.Integer(0, 8), "value": ea.Real(0, 1, nan=True)}, "add_remove")
    options = {"floats": "ideal", "stop_early": True, "seed": 0, "workers": 1}
    assert ea.run(total, ea.PureDP(1), pages, max_calls=600, **options).verdict == "violated"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "skew_that_repeats",
        "one_noise_value_too_likely",
        "shuffled_batches",
        "noise_skipped_once_in_a_thousand",
        "noise_a_twentieth_short",
        "many_weak_counts",
    ],
)
def test_a_faint_or_rare_fault_is_found(name):
    assert calls_to_convict(name, 200_000) < np.inf


@pytest.mark.slow
@pytest.mark.parametrize(("name", "shares_seeds"), [("shuffled_batches", True), ("skew_that_repeats", False)])
def test_a_tail_or_a_skew_is_found_in_most_audits_of_fifty_thousand_calls(name, shares_seeds):
    assert median_of(lambda seed: calls_to_convict(name, 50_000, seed, shares_seeds)) < np.inf


def test_a_leak_as_rare_as_a_clean_result_says_is_caught_beside_a_stronger_ordinary_event():
    def audit(chance, seed):
        def count(bits, rng):
            return "leak" if bits.any() and rng.random() < chance else int(bits.sum() + noise(rng, 2))

        return ea.run(count, ea.PureDP(1), ADD_BIT, max_calls=8000, seed=seed, workers=1)

    rarest = audit(0, 0).coverage.rarest_leak
    # If four audits in five catch it, this fails about once in 17.
    assert sum(audit(rarest, seed).verdict == "violated" for seed in SEEDS) >= 3


def test_a_time_limit_that_is_never_reached_changes_nothing():
    fault = FAULTS["true_bit_set_twice"]
    options = {"max_calls": 50_000, "stop_early": True, "seed": 0, "workers": 1}
    results = [
        ea.run(fault.mechanism, fault.claim, fault.neighbors, max_seconds=limit, **options)
        for limit in (None, 600)
    ]
    assert results[0].calls == results[1].calls
    assert results[0].witness == results[1].witness


@pytest.mark.parametrize("stop_early", [False, True])
def test_rows_that_do_not_matter_are_dropped_or_round(stop_early):
    def total(values, rng):
        """Only data with a value in the middle of the range gets too little noise."""
        has_middle = ((values > 20) & (values < 80)).any()
        return values.sum() + rng.laplace(0, 100 if has_middle else 200)

    balances = ea.Records(ea.Real(-100, 100), "replace", size=4)
    result = ea.run(
        total,
        ea.PureDP(1),
        balances,
        max_calls=8000,
        floats="ideal",
        stop_early=stop_early,
        seed=0,
        workers=1,
    )
    assert result.verdict == "violated"
    assert all(value == float(f"{value:.2g}") for value in [*result.witness.d, *result.witness.d_prime])
