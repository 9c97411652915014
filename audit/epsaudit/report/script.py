"""A standalone script that counts a witness's event again, without epsaudit."""

from __future__ import annotations

import textwrap
from string import Template
from typing import TYPE_CHECKING, Any

from epsaudit.errors import InputError
from epsaudit.report import canary_script, wording
from epsaudit.report.event_code import event_code
from epsaudit.report.literals import bound_arguments, imports, is_plain_source, literal
from epsaudit.report.views import kind_of

if TYPE_CHECKING:
    from epsaudit.audits.results.provenance import Provenance
    from epsaudit.audits.results.result import Witness

# The script makes enough runs for about this many hits on D, but never more than the audit made.
_HITS_WANTED = 2000
_FEWEST_RUNS = 100
_ALWAYS_IMPORTED = ("import math", "import numpy as np")

# Foreign text enters only as literals, or as printable text in a comment below the first two lines,
# where Python would look for the name of an encoding.
_SCRIPT = Template('''\
"""Count one event on two datasets. Run: python reproduce.py FILE.py:FUNCTION"""
import copy, functools, inspect, math, os, pkgutil, runpy, sys
import numpy as np$imports

$setting

if len(sys.argv) != 2:
    sys.exit(__doc__)
place, _, name = sys.argv[1].rpartition(":")  # MODULE:FUNCTION works too
sys.path.append(os.path.dirname(place))
is_file = place.endswith(".py")
mechanism = runpy.run_path(place)[name] if is_file else pkgutil.resolve_name(sys.argv[1])
${binding}takes, rng = inspect.signature(mechanism).parameters, np.random.default_rng()
needs_size = "size" in takes and takes["size"].default is inspect.Parameter.empty
batched = $batched


def output(data):
    try:
        if batched:
            named = "rng" in takes and "size" in takes
            return next(iter(mechanism(data, rng=rng, size=1) if named else mechanism(data, rng, 1)))
        return mechanism(data, rng=rng) if "rng" in takes else mechanism(data)
    except Exception as error:
        return error


$counting''')
_PAIR = Template("""\
$distance
D = $d
D_PRIME = $d_prime
RUNS = $runs  # The audit saw $counts.


def event(out):
$event_words
    try:
        return bool($event)
    except Exception:  # An output of another kind.
        return False
""")
_COUNTING = """\
for label, data in ("D", D), ("D'", D_PRIME):
    hits = raised = 0
    for _ in range(RUNS):
        out = output(copy.deepcopy(data))
        hits, raised = hits + event(out), raised + isinstance(out, Exception)
    print(f"{label}: {hits} of {RUNS} runs in the event, {raised} raised")
"""
_LOOKS_BATCHED = 'needs_size or type(getattr(mechanism, "func", mechanism)).__name__ == "batched"'
_BINDING = Template("""\
# The audit bound these arguments. A partial that you name already holds the positional ones.
audited, named = functools.partial($arguments), inspect.unwrap(mechanism)
is_partial = isinstance(named, functools.partial)
${check}mechanism = functools.partial(mechanism, *(() if is_partial else audited.args), **audited.keywords)
""")
_CHECK = Template("""\
if not (is_partial and len(named.args) == $positional and set($keywords) <= set(named.keywords)):
    sys.exit($message)
""")


def reproduction(witness: Witness, provenance: Provenance | None = None) -> str:
    """The script's source. Raises InputError, saying why, if the witness allows none."""
    if witness.scope == "timing":
        raise InputError("the event depends on running time, which only epsaudit measures")
    if witness.pair is None:
        raise InputError("the witness holds no datasets")
    if witness.canaries:
        about = (
            f"Each canary is like this pair, {wording.distance(witness)}. The first one's event: "
            f"{wording.event(witness)}. One canary in one call is a run. "
            f"The audit saw {wording.hits(witness)}."
        )
        setting = f"{_comment(about, '# ')}\n{canary_script.setting(witness.canaries, witness.part)}"
    else:
        setting = _pair_setting(witness)
    # Words about the witness may quote any name, so only code says what has to be imported.
    needed = imports("\n".join(line for line in setting.split("\n") if not line.lstrip().startswith("#")))
    return _SCRIPT.substitute(
        imports="".join(f"\n{line}" for line in needed if line not in _ALWAYS_IMPORTED),
        setting=setting,
        binding=_binding(provenance),
        batched="True" if provenance and provenance.batched else _LOOKS_BATCHED,
        counting=canary_script.COUNTING if witness.canaries else _COUNTING,
    )


def _pair_setting(witness: Witness) -> str:
    rule = event_code(witness.event) if witness.event else None
    if rule is None:
        raise InputError("the event is not a simple rule")
    runs = min(max(witness.runs), _HITS_WANTED * witness.runs[0] // max(witness.hits[0], 1))
    return _PAIR.substitute(
        distance=_comment(wording.distance(witness), "# "),
        d=literal(witness.d),
        d_prime=literal(witness.d_prime),
        runs=f"{max(runs, _FEWEST_RUNS):_}",
        counts=wording.hits(witness),
        event_words=_comment(wording.event(witness), "    # "),
        event=rule,
    )


def _binding(provenance: Provenance | None) -> str:
    """The lines that give the named function the audit's arguments, or refuse to run without them."""
    if provenance is None:
        return "# The result does not say which arguments the audit bound. If any, name that very partial.\n"
    if not provenance.arguments:
        return ""
    known = [argument for argument in provenance.arguments if is_plain_source(argument.value)]
    withheld = [argument for argument in provenance.arguments if argument not in known]
    check = ""
    if withheld:
        names = ", ".join(argument.name or "a positional one" for argument in withheld)
        message = (
            f"This script cannot hold the audit's arguments ({names}), as they could be private. "
            "Bind them with functools.partial in your file, and name that partial."
        )
        check = _CHECK.substitute(
            positional=sum(not argument.name for argument in provenance.arguments),
            keywords=[argument.name for argument in withheld if argument.name],
            message=repr(message),
        )
    return _BINDING.substitute(arguments=", ".join(["mechanism", *bound_arguments(known, "")]), check=check)


def _comment(text: str, start: str) -> str:
    return textwrap.fill(text, 100, initial_indent=start, subsequent_indent=start)


def render(outcome: Any) -> str:
    """The script for the witness that decides a result's verdict."""
    witness = wording.decisive(outcome).witness if kind_of(outcome) == "audit" else None
    if witness is None:
        raise InputError("a reproduction script needs the result of one audit that has a witness")
    try:
        return reproduction(witness, outcome.provenance)
    except InputError as obstacle:
        raise InputError(f"there is no standalone script: {obstacle}") from None
