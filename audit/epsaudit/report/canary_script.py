"""The parts of a standalone script that tosses a witness's coins again, and guesses them by its rule."""

from __future__ import annotations

import inspect
import math
from string import Template
from typing import TYPE_CHECKING

import numpy as np

from epsaudit.errors import InputError
from epsaudit.report import script_reader
from epsaudit.report.datasets import is_pandas
from epsaudit.report.literals import literal

if TYPE_CHECKING:
    from epsaudit.audits.results.canary_evidence import CanaryEvidence
    from epsaudit.outputs.parts import Part

# A script makes as many calls as the audit did, within these limits.
_FEWEST_CALLS, _MOST_CALLS = 10, 200

_SETTING = Template("""\
# The data with every coin on heads, and on tails. COINS says which coin moves each row; -1 is none.
HEADS = $heads
TAILS = $tails
COINS = np.array($coins)
CANARIES, CALLS = $count, $calls
# Each part of the score: its (canary, name, index, weight) terms, baselines, limits and weight.
SCORE = $score
LEVELS, PART, CUT, D_IS_HEADS = $levels, $part, $cut, $above

$reader

def dataset(shows_heads):
    chosen = np.append(shows_heads, True)[COINS]
    rows = np.arange(len(chosen))
    rows = rows[chosen] if len(TAILS) < len(HEADS) else np.where(chosen, rows, len(rows) + rows)
    return copy.deepcopy($picked)


def scores(found):
    total = np.zeros(CANARIES)
    for terms, baselines, low, high, weight in SCORE:
        signal = np.zeros(CANARIES)
        for canary, name, index, factor in terms:
            value = found.get(name, 0.0)
            if index is None:
                signal[canary] += factor * value if np.ndim(value) == 0 else 0
            elif np.ndim(value) and index < len(value):
                signal[canary] += factor * value[index]
        total += weight * (signal - baselines).clip(low, high)
    return total.round(6)
""")
_ROWS_OF_ARRAYS = "np.concatenate([HEADS, TAILS])[rows]"
_ROWS_OF_TABLES = "pd.concat([HEADS, TAILS]).iloc[rows].reset_index(drop=True)"
COUNTING = """\
read = Reading((term[1] for part in SCORE for term in part[0]), LEVELS)
hits, runs, raised, has_read = np.zeros(2, int), np.zeros(2, int), 0, False
for _ in range(CALLS):
    shows_heads = rng.random(CANARIES) < 0.5
    out = output(dataset(shows_heads))
    raised += isinstance(out, Exception)
    found = {} if isinstance(out, Exception) else read(part_of(plain(out), PART))
    has_read = has_read or not read.names.isdisjoint(found)
    inside, is_d = (scores(found) > CUT) == D_IS_HEADS, shows_heads == D_IS_HEADS
    hits += inside[is_d].sum(), inside[~is_d].sum()
    runs += is_d.sum(), (~is_d).sum()
if not has_read and raised < CALLS:
    sys.exit("These outputs hold none of the numbers that the audit read. Use `epsaudit replay`.")
for side, name in enumerate(("D", "D'")):
    print(f"{name}: {hits[side]} of {runs[side]} runs in the event, {raised} raised")
"""


def setting(evidence: CanaryEvidence, part: Part | None) -> str:
    """The data, the coins and the rule. A saved file may have been edited, so all enters as literals."""
    scorer, (cut, above) = evidence.scorer, _guess(evidence)
    score = [
        (
            [(canary, measure.name, measure.index, weight) for canary, measure, weight in each.signal.terms],
            *(list(each.baselines), each.low, each.high, each.weight),
        )
        for each in scorer.parts
    ]
    return _SETTING.substitute(
        heads=literal(heads := evidence.heads),
        picked=_ROWS_OF_TABLES if is_pandas(heads, "DataFrame") else _ROWS_OF_ARRAYS,
        tails=literal(evidence.tails),
        coins=literal(list(evidence.coins)),
        count=literal(evidence.count),
        calls=literal(min(max(evidence.calls, _FEWEST_CALLS), _MOST_CALLS)),
        score=literal(score),
        levels=literal(dict(scorer.reader.columns)),
        part=literal(part.path if part else ()),
        cut=literal(cut),
        above=literal(above),
        reader=inspect.getsource(script_reader).split('"""\n', 1)[1].lstrip(),
    )


def _guess(evidence: CanaryEvidence) -> tuple[float, bool]:
    """The cut of the witness's event, and whether D is heads. Without one: wherever heads is likelier."""
    if evidence.cut is not None and math.isfinite(evidence.cut):
        return evidence.cut, evidence.d_is_heads
    if not evidence.scorer.cuts:
        raise InputError("the canaries were never guessed")
    on_heads, on_tails = np.cumsum(evidence.forecast, axis=1)[:, :-1]
    return evidence.scorer.cuts[int((on_tails - on_heads).argmax())], evidence.d_is_heads
