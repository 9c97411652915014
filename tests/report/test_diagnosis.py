"""A cause is named only where the witness supports it.

Each fault is gross and each audit is seeded. With another seed, one would be missed less than once in 1,000.
"""

import numpy as np
import pytest

import epsaudit as ea

BITS = ea.Records(ea.Integer(0, 1), relation="replace", size=3)
LABELS = ea.Records(ea.Category(["a", "b", "c"]), relation="replace", size=3)
TOO_LITTLE_NOISE = "too small for how far"


def weak_noise(data, rng):
    return data.sum() + rng.laplace(0, 0.3)


def weak_whole_noise(data, rng):
    return round(data.sum() + rng.laplace(0, 0.4))


def no_noise(data):
    return int(data.sum())


def noise_from_the_data(data, rng):
    return rng.normal(0, 1 + 4 * data[0])


def bins_from_the_data(data, rng):
    counts = np.unique(data, return_counts=True)[1]
    return counts + rng.laplace(0, 2, len(counts))


def candidates_from_the_data(data, rng):
    return str(rng.choice(sorted(set(data))))


def caching(hit_rate):
    answers = {}

    def cached(data, rng):
        total = int(data.sum())
        kept = answers.setdefault(total, [total + np.random.default_rng(total).laplace(0, 1, 5)])[0]
        return float(rng.choice(kept)) if rng.random() < hit_rate else total + rng.laplace()

    return cached


def unclipped(data, rng):
    return 1e6 * data.sum() + rng.laplace()


def rows_from_the_data(data, rng):
    return rng.choice(data, size=20)


def raises(data, rng):
    return rng.laplace() + 0 * (1 // int(data.sum()))


@pytest.mark.parametrize(
    ("mechanism", "neighbors", "sign"),
    [
        (weak_noise, BITS, TOO_LITTLE_NOISE),
        (weak_whole_noise, BITS, TOO_LITTLE_NOISE),
        (no_noise, BITS, "never varies"),
        (noise_from_the_data, BITS, "How much the output varies"),
        (bins_from_the_data, LABELS, "depend"),
        (candidates_from_the_data, LABELS, "Some labels"),
        (caching(1.0), BITS, "comes back"),
        (caching(0.5), BITS, "comes back"),
        (unclipped, BITS, "far beyond"),
        (rows_from_the_data, ea.Records(ea.Integer(0, 90), relation="replace", size=3), "never on the other"),
        (raises, BITS, "fails"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_each_fault_is_told_by_its_own_sign(mechanism, neighbors, sign):
    result = ea.run(mechanism, ea.PureDP(1), neighbors, max_calls=4000, seed=0, floats="ideal", workers=1)
    assert result.verdict == "violated"
    assert sign in result.finding.fault, str(result)


def test_nothing_is_named_without_a_sign():
    def too_truthful(value, rng):
        return value if rng.random() < 0.8 else str(rng.choice(["yes", "no"]))

    answers = ea.Local(ea.Category(["yes", "no"]))
    result = ea.run(too_truthful, ea.PureDP(1), answers, max_calls=2000, seed=0, workers=1)
    assert result.verdict == "violated"
    assert "Suspect" not in str(result)


def session(refusal):
    def ask(data, rng):
        return [rng.laplace(), rng.laplace() if data.sum() else refusal]

    return ask


def replies(data, rng):
    return {"first": {"answer": rng.laplace()} if data.sum() else {"error": "too few people"}}


@pytest.mark.parametrize("mechanism", [*map(session, ["refused", None, ValueError("too few")]), replies])
def test_a_refusal_among_the_answers_is_named_after_few_runs(mechanism):
    result = ea.run(mechanism, ea.PureDP(1), BITS, max_calls=2000, stop_early=True, seed=0, workers=1)
    assert "refusal" in result.finding.remedy, str(result)


def test_a_refusal_that_the_data_does_not_decide_is_not_blamed():
    def sometimes(data, rng):
        return [weak_noise(data, rng), rng.laplace() if rng.random() < 0.5 else "busy"]

    result = ea.run(sometimes, ea.PureDP(1), BITS, max_calls=4000, seed=0, floats="ideal", workers=1)
    assert TOO_LITTLE_NOISE in result.finding.fault


def raises_anything(data, rng):
    if not data.sum():
        raise [ValueError, KeyError, TypeError][rng.integers(3)]()
    return {"a": 1}


def test_a_failure_is_not_taken_for_another_form_after_few_runs():
    options = {"max_calls": 300, "alpha": 0.05, "stop_early": True, "seed": 0, "workers": 1}
    result = ea.run(raises_anything, ea.PureDP(0.1), BITS, **options)
    assert min(result.witness.runs) < 20 and "fails" in result.finding.fault


def test_a_failure_is_named_where_the_search_has_hardly_any_runs():
    pair = ea.Pairs([(np.ones(1), np.zeros(1))])
    result = ea.run(raises_anything, ea.PureDP(0.3), pair, max_calls=40, alpha=0.05, seed=1, workers=1)
    assert "fails" in result.finding.fault
