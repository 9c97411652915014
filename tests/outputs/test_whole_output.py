"""A bit that is released plainly is found, wherever in the output it stands."""

import collections
import dataclasses
import json
import string

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import epsaudit as ea
from epsaudit.outputs import text
from epsaudit.outputs.convert import to_outcome
from epsaudit.outputs.outcomes import Failure
from epsaudit.outputs.reader import read
from epsaudit.report.event_words import event_words
from epsaudit.search.learners.learn import learn
from epsaudit.search.learners.polish import polish
from epsaudit.search.learners.tails import BoundPredictor


def noise(rng, size=None):
    values = rng.integers(-9, 10, size)
    return values.tolist() if size else int(values)


def token(rng, alphabet=string.hexdigits):
    """An id whose length varies."""
    return "".join(alphabet[i] for i in rng.integers(len(alphabet), size=rng.integers(8, 30)))


def shuffled(rng, items):
    return [items[i] for i in rng.permutation(len(items))]


def having(value, **attributes):
    for name, attribute in attributes.items():
        setattr(value, name, attribute)
    return value


def with_bit(values, at, bit):
    values[at] = values[at] // 2 * 2 + bit
    return values


def stored_zero(bit):
    return scipy.sparse.csr_matrix(([1.0, 0.0][: 1 + bit], ([0, 1][: 1 + bit], [0, 1][: 1 + bit])), (2, 2))


class Counts(dict):
    pass


class Number(float):
    pass


@dataclasses.dataclass
class Result:
    count: int


SIGN = ["NEG", "POS"]
LEAKS = {
    "beside many keys": lambda bit, rng: {**dict(enumerate(noise(rng, 70))), "debug": {"rows": [bit]}},
    "among keys that come and go": lambda bit, rng: dict(
        shuffled(rng, [("k", bit), *((key, noise(rng)) for key in range(150) if rng.random() < 0.7)])
    ),
    "under keys that are ever new": lambda bit, rng: {token(rng): {"noisy": noise(rng), "true": bit}},
    "within a new key": lambda bit, rng: {f"{token(rng)} total {bit}": 1, **dict.fromkeys(range(70), 0)},
    "past the limit on sources": lambda bit, rng: {
        a: {b: bit if a == b == 19 else rng.random() for b in range(20)} for a in range(20)
    },
    "a late label among many": lambda bit, rng: {
        key: SIGN[bit if key == 49 else rng.integers(2)] for key in range(50)
    },
    "in wide records": lambda bit, rng: [
        {**dict.fromkeys(range(17), 0), "noisy": x, "true": bit} for x in noise(rng, 65)
    ],
    "in one odd record": lambda bit, rng: [*({"n": x} for x in noise(rng, 70)), {"n": 0, "true": bit}],
    "in a row's length": lambda bit, rng: [*([x] * 20 for x in noise(rng, 70)), [0] * (20 + bit)],
    "last in a list of any length": lambda bit, rng: [*rng.random(rng.integers(50, 500)), bit / 10 + 0.4],
    "one label in a long list": lambda bit, rng: [
        SIGN[bit if at == 80 else rng.integers(2)] for at in range(100)
    ],
    "in one of many lines": lambda bit, rng: shuffled(
        rng, [*(f"bin {x}" for x in noise(rng, 70)), f"true total {bit}, id {token(rng)}"]
    ),
    "in JSON": lambda bit, rng: json.dumps({"id": token(rng) * 4, "rows": [{"ok": bool(bit)}]}),
    "in JSON as bytes": lambda bit, rng: json.dumps([token(rng) * 4, bit, token(rng)]).encode(),
    "a word in long text": lambda bit, rng: f"{token(rng) * 5} {SIGN[bit]} {token(rng) * 5}",
    "a letter in long text": lambda bit, rng: "".join(
        "ab"[x] for x in with_bit(rng.integers(2, size=300), 200, bit)
    ),
    "a digit in long text": lambda bit, rng: "".join(map(str, with_bit(rng.integers(2, size=300), 200, bit))),
    "a bit of a late byte": lambda bit, rng: bytes(with_bit(rng.integers(256, size=300), 200, bit).tolist()),
    "a word in an error": lambda bit, rng: Failure("Error", f"{token(rng)} {SIGN[bit]} {token(rng)}"),
    "the last bit of a big integer": lambda bit, rng: int(rng.integers(2**62)) * 2 + bit,
    "the last digit of a big integer": lambda bit, rng: int(rng.integers(2**62)) * 10 + 2 * bit,
    "a middle bit of a huge integer": lambda bit, rng: (
        int.from_bytes(rng.bytes(40)) & ~(1 << 131) | bit << 131
    ),
    "a middle bit of an integer": lambda bit, rng: int(rng.integers(2**40)) & ~(1 << 17) | bit << 17,
    "a last bit in an array": lambda bit, rng: with_bit(rng.integers(2**63, size=40), 30, bit),
    "attrs": lambda bit, rng: {"table": having(pd.DataFrame({"n": [noise(rng)]}), attrs={"raw": [bit]})},
    "a series' name": lambda bit, rng: pd.Series([noise(rng)], name=f"n={bit}"),
    "an index's name": lambda bit, rng: pd.Series([noise(rng)], pd.Index(["a"], name=SIGN[bit])),
    "unused categories": lambda bit, rng: pd.DataFrame({"city": pd.Categorical([], ["a", "b"][: 1 + bit])}),
    "unused levels": lambda bit, rng: pd.MultiIndex([[0, 5 + bit], [0]], [[0], [0]]),
    "a nullable dtype": lambda bit, rng: pd.Series([noise(rng)], dtype=["Int8", "Int64"][bit]),
    "rows without columns": lambda bit, rng: pd.DataFrame(index=range(bit)),
    "a Polars enum": lambda bit, rng: pl.Series(["a"], dtype=pl.Enum(["a", "b"][: 1 + bit])).to_frame(),
    "the width of a text dtype": lambda bit, rng: np.array(["a", "b" * (1 + bit)])[:1],
    "a mask's fill value": lambda bit, rng: np.ma.array([noise(rng)], fill_value=bit),
    "a stored zero": lambda bit, rng: stored_zero(bit),
    "a default": lambda bit, rng: collections.defaultdict(lambda: bit, count=noise(rng)),
    "the type of a dict": lambda bit, rng: [dict, collections.Counter][bit](count=noise(rng)),
    "an attribute of a dict": lambda bit, rng: having(Counts(count=noise(rng)), _true=bit),
    "an attribute of a number": lambda bit, rng: [having(Number(noise(rng)), true=bit)],
    "an attribute beside fields": lambda bit, rng: having(Result(noise(rng)), true=bit),
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_plain_leak_is_found_wherever_it_stands(name):
    """The event is judged on fresh runs. One that is unrelated to the side passes less than once in 10⁶."""
    rng = np.random.default_rng(0)

    def outcomes(bit, runs):
        drawn = (LEAKS[name](bit, rng) for _ in range(runs))
        return [out if isinstance(out, Failure) else to_outcome(out) for out in drawn]

    a, b = (read(outcomes(bit, 60)) for bit in (0, 1))
    event = polish(learn(a, b, BoundPredictor(ea.PureDP(1), 1, 1e3, 3, 0.7)).event, a, b)
    shares = [(event.scores(read(outcomes(bit, 60), event.sources)) > event.cut).mean() for bit in (0, 1)]
    # The learner gives up a quarter of its hits on purpose, to keep its cut clear of the other side.
    assert abs(shares[0] - shares[1]) > 0.5, event_words(event)
    assert not (a.unread or b.unread or event.reads_low_bits)


@pytest.mark.parametrize("name", ["under keys that are ever new", "in one of many lines", "in JSON"])
def test_an_audit_finds_it_too_from_its_first_single_runs(name):
    """The bit is released outright, so this fails only if the search loses sight of it."""

    def mechanism(data, rng):
        return LEAKS[name](int(data.sum()) % 2, rng)

    bits = ea.Records(ea.Integer(0, 1), "add_remove")
    result = ea.run(mechanism, ea.PureDP(1), bits, max_calls=1000, seed=0, workers=1, stop_early=True)
    assert result.verdict == "violated"


_WRITTEN_NUMBERS = st.from_regex(r"-?[0-9]{1,9}(\.[0-9]{1,9})?[ ,\n]", fullmatch=True)


@given(st.lists(_WRITTEN_NUMBERS).map("".join) | st.text("0159.- ,+", max_size=12))
def test_a_number_is_read_alike_in_a_long_text_and_in_a_short_one(short):
    long = short + " " * 5_000
    expected = np.array(text.numerals(short), float)
    assert np.array(text.numerals(long), float).tobytes() == expected.tobytes()


def test_long_and_short_texts_are_read_together():
    numerals = read(["1.5 -2", "0.25, " * 1_000, ""]).blocks["out", "numerals"]
    np.testing.assert_array_equal(
        numerals[:3], [[1.5, 0.25, np.nan], [-2, 0.25, np.nan], [np.nan, 0.25, np.nan]]
    )
