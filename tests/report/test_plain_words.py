"""A summary names what the user would name, and leaves out what does not apply.

The audits are seeded. Each fault is gross, and a sound mechanism is accused at most once in 1,000 seeds.
"""

import numpy as np
import pandas as pd
import pytest

import epsaudit as ea
from epsaudit.report import markdown, wording

NAMES = [f"k{number}" for number in range(100)]
BITS = ea.Records(ea.Integer(0, 1), "add_remove")
FORMS = {
    "dict": lambda values: dict(zip(NAMES, values.tolist(), strict=True)),
    "nested": lambda values: {name: {"n": value} for name, value in zip(NAMES, values.tolist(), strict=True)},
    "records": lambda values: pd.DataFrame({"name": NAMES, "n": values}).to_dict("records"),
}


def statistics(form, moved):
    return lambda bit, rng: FORMS[form](rng.laplace(0, 0.1 * len(moved), 100) + bit * np.isin(NAMES, moved))


def recorded(mechanism, runs=1000):
    rng = np.random.default_rng(0)
    sides = ([mechanism(bit, rng) for _ in range(runs)] for bit in (0, 1))
    return ea.audit_recorded(*sides, ea.PureDP(1), seed=0)


def test_a_weighted_sum_names_its_heaviest_statistics():
    moved = NAMES[40:48]
    words = recorded(statistics("dict", moved)).findings[0].witness.event_words
    assert sum(f"'{name}'" in words for name in moved) >= 3, words


def test_whole_numbers_get_no_line_on_low_bits():
    whole = recorded(lambda bit, rng: round(bit + rng.laplace(0, 0.3)))
    halves = recorded(lambda bit, rng: round(2 * (bit + rng.laplace(0, 0.3))) / 2)
    assert "Low bits" not in str(whole) + markdown.render(whole)
    assert "Low bits" in str(halves)


@pytest.mark.parametrize("calls", [100, 2000])
def test_a_claim_of_no_epsilon_says_which_leak_would_have_shown(calls):
    result = ea.run(lambda data: 0, ea.ApproxDP(0, 0.1), BITS, max_calls=calls, seed=0, workers=1)
    assert result.verdict == "not_violated"
    assert "would have noticed an output that comes in" in str(result)


def test_a_part_that_claims_no_epsilon_has_its_own_strength():
    def release(data, rng):
        return {"count": round(len(data) + rng.laplace(0, 1.05)), "version": 3}

    claim = ea.Parts({"count": ea.PureDP(1), "version": ea.ApproxDP(0, 0.01)})
    result = ea.run(release, claim, BITS, max_calls=8000, seed=0, workers=1)
    assert result.verdict == "not_violated"
    assert "times in “count”" in str(result) and "in “version”" in str(result)


@pytest.mark.parametrize(("form", "name"), [("nested", "out['k40']['n']"), ("records", "name = 'k40'")])
def test_a_row_is_called_by_its_label(form, name):
    options = {"max_calls": 600, "seed": 0, "workers": 1, "floats": "ideal"}
    result = ea.run(statistics(form, ["k40"]), ea.PureDP(1), ea.Pairs([(0, 1)]), **options)
    assert name in result.witness.event_words


def test_a_search_among_whole_numbers_gets_no_line_on_low_bits():
    assert "Low bits" not in str(ea.run(lambda data: len(data), ea.PureDP(1), BITS, max_calls=500, seed=0))


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (ea.GaussianDP(2 / 3), "μ ≈ 0.6667 "),
        (ea.ZCDP(0.1 + 0.2), "ρ = 0.3 "),
        (ea.PureDP(1.00004), "ε = 1.00004"),
        (ea.PureDP(1.0000004), "ε ≈ 1.000"),
        (ea.ApproxDP(1, 1 / 3e6), "ε = 1, δ ≈ 3.333e-07"),
        (ea.DPSGD(1.00004, 1 / 3, 10), "noise 1.00004, rate ≈ 0.3333 "),
    ],
)
def test_a_computed_claim_is_rounded_and_says_so(claim, words):
    assert words in str(claim)


@pytest.mark.parametrize(
    ("value", "words"),
    [(0.6689, "μ ≥ 0.668"), (0.66679, "μ ≥ 0.66679"), (0.666689, "μ ≥ 0.66668 (just above the claim)")],
)
def test_a_bound_never_looks_smaller_than_the_rounded_claim_that_it_refutes(value, words):
    assert wording.bound(ea.GaussianDP(2 / 3), value, True) == words
