"""The reproduction script of a witness of many canaries.

Each audit is seeded. A script's calls are not, but hundreds of nearly sure guesses fall short of the ratio
that is asked for less than once in a million.
"""

import json
import re
import runpy
import sys
from collections import Counter, namedtuple
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import epsaudit as ea
from epsaudit.outputs.canaries import CanaryReader
from epsaudit.outputs.convert import to_outcome
from epsaudit.outputs.parts import Part
from epsaudit.report.script import reproduction
from epsaudit.report.script_reader import Reading, part_of, plain

Row = namedtuple("Row", "key count")
KEYS = ea.Records(ea.Integer(0, 199), "add_remove")
ONE = ea.PureDP(1)
TABLE = pd.DataFrame({"a": ["x", "y", "z"], "b": [1, 1, 2], "v": [0.25, 1.5, -2.0]})


def histogram(keys, rng):
    return np.bincount(keys, minlength=200) + rng.laplace(0, 0.15, 200)


def dashboard(keys, rng):
    return [rng.laplace(), {f"k{key}": count for key, count in enumerate(histogram(keys, rng))}]


def group_by(table, rng):
    return pd.DataFrame({"key": range(200), "n": histogram(table["key"], rng)}).sample(
        frac=1, random_state=rng
    )


def synthetic(table, rng):
    return table[rng.random(len(table)) < 0.9]


def answers(values, rng):
    return values + rng.laplace(0, 0.15, len(values))


def run_script(result, mechanism, folder, monkeypatch, capsys):
    result.save(script := folder / "reproduce.py")
    assert not re.search(r"(import|from) epsaudit", script.read_text())
    monkeypatch.setattr(sys, "argv", [str(script), f"{__file__}:{mechanism.__name__}"])
    monkeypatch.setattr(sys, "path", list(sys.path))
    runpy.run_path(str(script))
    return [int(hits) / int(runs) for hits, runs in re.findall(r"(\d+) of (\d+)", capsys.readouterr().out)]


@pytest.mark.parametrize(
    ("mechanism", "claim", "neighbors"),
    [
        (histogram, ONE, KEYS),
        (histogram, ONE, ea.Records(ea.Integer(0, 199), "replace")),
        (dashboard, ea.Parts([ONE, ONE]), KEYS),
        (group_by, ONE, ea.Table({"key": ea.Integer(0, 199)}, "add_remove", user="id", max_rows_per_user=2)),
        (synthetic, ONE, ea.Table({"key": ea.Integer(0, 199), "x": ea.Real(0, 1)}, "replace")),
        (answers, ONE, ea.Queries(200, "l1")),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_script_shows_the_leak_again(mechanism, claim, neighbors, tmp_path, monkeypatch, capsys):
    options = {"max_calls": 300, "stop_early": True, "floats": "ideal", "seed": 0, "workers": 1}
    ea.run(mechanism, claim, neighbors, **options).save(tmp_path / "result.json")
    result = ea.load(tmp_path / "result.json")
    assert result.verdict == "violated" and result.witness.canaries
    on_d, on_d_prime = run_script(result, mechanism, tmp_path, monkeypatch, capsys)
    assert on_d > max(0.3, 5 * on_d_prime)


def test_a_witness_that_was_saved_without_its_cut_has_a_script():
    witness = ea.run(histogram, ONE, KEYS, max_calls=100, stop_early=True, seed=0, workers=1).witness
    compile(reproduction(replace(witness, canaries=replace(witness.canaries, cut=None))), "script", "exec")


OUTPUTS = [
    np.arange(6.0).reshape(3, 2),
    [1, None, 2.5],
    {"a": {(1, "x"): 2.0, 3: [1, 2]}, "b": "text", "c": []},
    Counter("abca"),
    {"x", "y"},
    [Row("x", 1.5), Row("y", 2.5)] * 10,
    [{"key": key, "count": key / 2} for key in range(20)],
    Row(np.arange(3), np.array([0.5, 1, 2])),
    (np.array(["x", "y"]), np.array([0.5, 1.5])),
    TABLE,
    TABLE.set_index("a"),
    TABLE.set_index(["a", "b"]),
    TABLE.set_index("a")["v"],
    TABLE["v"],
    TABLE[:0],
    TABLE.to_dict("list"),
    json.dumps({f"key {key}": key for key in range(20)}),
    "counts: " + " ".join(map(str, range(50))),
]


@pytest.mark.parametrize("path", [(), (0,), ("v",)], ids=str)
@pytest.mark.parametrize("out", OUTPUTS, ids=lambda out: type(out).__name__)
def test_the_script_reads_every_number_as_the_audit_does(out, path):
    levels = (("v", (-2.0, 0.0, 2.0)),)
    expected = CanaryReader(levels).read(Part(path).of(to_outcome(out)))
    found = Reading(expected, dict(levels))(part_of(plain(out), path))
    for name, value in expected.items():
        assert found[name] == pytest.approx(value), name
