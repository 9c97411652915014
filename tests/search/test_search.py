"""Whole audits that only a working search passes. Every sound mechanism here is accused with a chance of
at most 0.001; the faults are gross enough that we saw no miss, though that chance is not bounded."""

import collections
import dataclasses
import itertools
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import epsaudit as ea

UNIT = ea.Records(ea.Real(0, 1), relation="add_remove")
ONE = ea.PureDP(1)


def hunt(mechanism, neighbors=UNIT, claim=ONE, **options):
    options = {"max_calls": 6000, "floats": "ideal", "stop_early": True, "seed": 0, "workers": 1, **options}
    return ea.run(mechanism, claim, neighbors, **options)


@dataclasses.dataclass
class Release:
    name: str
    value: int


Named = collections.namedtuple("Named", "name value")
WRAPPERS = {
    "text": lambda n: f"about {n} people",
    "bytes": lambda n: str(n).encode(),
    "nested": lambda n: {"a": [None, ("x", {"b": n})]},
    "ragged": lambda n: [[0.5] * max(n, 0), []],
    "set": lambda n: {n, "all"},
    "dataclass": lambda n: Release("count", n),
    "named tuple": lambda n: Named("count", n),
    "matrix": lambda n: np.array([[0, 0], [0, n]]),
    "pandas": lambda n: pd.DataFrame({"group": ["a"], "count": [n]}),
    "polars": lambda n: pl.DataFrame({"group": ["a"] * max(n, 0)}),
    "generator": lambda n: (part for part in ("count", n)),
    "exception text": lambda n: {}[f"count {n}"] if n % 2 else None,
}


@pytest.mark.parametrize("form", WRAPPERS)
@pytest.mark.parametrize(("epsilon", "is_violated"), [(4, True), (1, False)])
def test_any_output_is_evidence(form, epsilon, is_violated):
    def count(size, rng):
        up, down = rng.geometric(1 - np.exp(-epsilon), 2).tolist()
        return WRAPPERS[form](size + up - down)

    result = hunt(count, ea.Pairs([(3, 4)]), max_calls=500)
    assert (result.verdict == "violated") == is_violated
    assert result.bound > 0


def test_a_small_epsilon_is_certified_on_a_distant_pair():
    result = hunt(
        lambda q, rng: q[0] + rng.laplace(0, 100),
        ea.Queries(1),
        ea.PureDP(0.01),
        max_calls=20_000,
        stop_early=False,
    )
    assert result.witness.steps > 20
    assert 0.007 < result.bound <= 0.01


def test_a_distant_cliff_is_bisected_to_its_one_step():
    result = hunt(lambda data, rng: (len(data) > 700) * 100 + rng.laplace())
    assert result.verdict == "violated"
    assert sorted(map(len, (result.witness.d, result.witness.d_prime))) == [700, 701]


def test_the_witness_is_small():
    result = hunt(lambda data, rng: data.sum() + rng.laplace(0, 0.2))
    assert result.verdict == "violated"
    assert len(result.witness.d) + len(result.witness.d_prime) <= 3


def test_a_rare_key_beyond_delta_is_found():
    def keys(data, rng):
        return {
            key: 1 for key, count in sorted(collections.Counter(data).items()) if rng.random() < 0.06 * count
        }

    domain = ea.Records(ea.Category(["a", "b"]), relation="add_remove", size=(0, 2))
    assert hunt(keys, domain, ea.ApproxDP(1, 0.01), max_calls=20_000).verdict == "violated"


@pytest.mark.parametrize("tick", [1, 150])
@pytest.mark.parametrize(("scale", "verdict"), [(0.3, "violated"), (1, "not_violated")])
def test_a_counter_in_the_output_neither_hides_a_fault_nor_makes_one(tick, scale, verdict):
    calls = itertools.count()
    result = hunt(lambda data, rng: {"id": next(calls) // tick, "sum": data.sum() + rng.laplace(0, scale)})
    assert result.verdict == verdict


def test_a_leak_in_the_low_bits_does_not_hide_one_in_the_values():
    result = hunt(
        lambda data, rng: data.sum() + rng.laplace(0, 0.5), floats="exact", stop_early=False, max_calls=20_000
    )
    values, bits = result.findings
    assert 1 < values.bound <= 2 < bits.bound
    assert "Floating-point" in bits.fault
    assert result.witness == values.witness


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_textbook_noise_leaks_in_its_low_bits_alone(kind):
    def noisy(data, rng):
        total, noise = kind(data.sum()), kind(rng.laplace())
        return np.array([total + noise, kind(3) * total + kind(3) * noise])

    assert hunt(noisy, floats="exact").finding.scope == "float_bits"
    assert hunt(noisy, floats="ideal").verdict == "not_violated"


def test_the_sign_of_a_zero_is_a_low_bit():
    def zero(data, rng):
        return 0.0 * (len(data) - 0.5)

    assert "minus sign" in hunt(zero, floats="exact").witness.event_words
    assert hunt(zero, floats="ideal", max_calls=500).verdict != "violated"


def test_one_bad_coordinate_of_a_wide_output_is_found_in_bounded_memory():
    def wide(shift, rng):
        output = rng.random(100_000)
        output[77_777] += shift
        return output

    tracemalloc.start()
    try:
        result = hunt(wide, ea.Pairs([(0, 0.9)]), max_calls=1200)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.verdict == "violated"
    # Keeping every output would take 960 MB.
    assert peak < 450e6


def test_example_rows_stay_out_of_a_saved_result(tmp_path):
    secret = 0.7319402581

    def leaks_only_the_secret(data, rng):
        return f"saw {secret}" if secret in data else "nothing"

    result = hunt(
        leaks_only_the_secret, ea.Records(ea.Real(0, 1), relation="add_remove", example=[0.2, secret])
    )
    result.save(tmp_path / "result.json")
    assert result.verdict == "violated"
    assert "73194" not in (tmp_path / "result.json").read_text() + str(result) + result._repr_html_()
    with pytest.raises(ea.InputError, match="example data"):
        result.witness.d  # noqa: B018


def test_ideal_floats_do_not_convict_a_histogram_where_doubles_give_out():
    counts = ea.Queries(5, norm="l1", bounds=(0, None), integer=True)

    def histogram(answers, rng):
        return np.round(answers + rng.laplace(0, 1, 5))

    assert hunt(histogram, counts, max_calls=20_000).verdict == "not_violated"
    exact = hunt(histogram, counts, max_calls=20_000, floats="exact")
    assert exact.verdict == "violated"
    assert exact.witness.d.sum(dtype=float) > 2**53


def test_an_audit_of_a_number_loads_no_heavy_library():
    code = (
        "import sys, epsaudit as ea;"
        "domain = ea.Records(ea.Real(0, 1), 'add_remove');"
        "ea.run(lambda x, rng: x.sum() + rng.laplace(), ea.PureDP(1), domain, max_calls=500, workers=1);"
        "assert not {'pandas', 'scipy.optimize', 'scipy.stats'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
