"""What an audit found: frozen data, with nothing left to compute.

Names with `bound` or `lower` are certified: all of them hold at once, except with probability
`alpha`. An `Estimate` is not certified.
"""

from __future__ import annotations

import json
import math
import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from epsaudit.audits.results.canary_evidence import CanaryEvidence
from epsaudit.audits.results.provenance import Provenance, annotated
from epsaudit.claims import Claim
from epsaudit.codec import loads
from epsaudit.errors import InputError
from epsaudit.files import saved
from epsaudit.outputs.event import Event
from epsaudit.outputs.parts import Part
from epsaudit.outputs.scopes import Scope as Scope
from epsaudit.referee.tradeoff import TradeoffPoint as TradeoffPoint

if TYPE_CHECKING:
    from epsaudit.domains.base import Neighbors

Verdict = Literal["violated", "not_violated", "inconclusive"]


@dataclass(frozen=True)
class Estimate:
    """A plain estimate, with an interval of at least 95% that is no part of the guarantee."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Domain:
    """The neighbour relation of an audit: in words, and as the JSON text of its spec."""

    unit: str
    relation: str
    values: str
    spec: str

    def neighbors(self) -> Neighbors:
        """The relation itself, without any example data."""
        from epsaudit.domains import neighbors_from_spec

        return neighbors_from_spec(json.loads(self.spec))

    def check_loaded(self) -> None:
        # It is not rebuilt here: a domain made of the user's own objects cannot be, yet its result must open.
        if not isinstance(json.loads(self.spec), dict | None):
            raise InputError("spec must be the text of a JSON object")


@dataclass(frozen=True)
class Histogram:
    """Both sides' outputs along what the event looks at, from the search's runs. For plots only.

    Bars stand between `edges` if there are any, and else one for each of `names`. `shares` holds the
    share of D's and of D′'s runs in each bar, and `in_event` the share of each bar that is in the event.
    `curve` holds plain estimates of the (false-positive, true-positive) rates at each cut of the score.
    """

    axis: str
    edges: tuple[float, ...]
    names: tuple[str, ...]
    shares: tuple[tuple[float, ...], tuple[float, ...]]
    in_event: tuple[float, ...]
    curve: tuple[tuple[float, float], ...] = ()


@dataclass(frozen=True)
class Witness:
    """Two datasets, and an event that is likelier on the first, D, than on the second, D′.

    `pair` is the JSON text of both datasets. It and `event` are None if the datasets came from the
    user's example data, or are not known. `fresh` says whether the event was fixed before every
    counted run; if not, the counts flatter it a little, though never the certified bound. If there is a
    `part`, the claim and the event are about that part of the output alone. `whole_numbers` says that no
    output on this pair was seen to hold a fraction.

    If each call held many `canaries`, the pair is the first of them, the counts are of them all, and
    their scorer takes the place of `event`.
    """

    claim: Claim
    domain: Domain
    scope: Scope
    pair: str | None
    steps: int
    change: str
    event: Event | None
    event_words: str
    hits: tuple[int, int]
    runs: tuple[int, int]
    probabilities: tuple[Estimate, Estimate]
    ratio: Estimate
    fresh: bool
    canaries: CanaryEvidence | None = None
    part: Part | None = None
    whole_numbers: bool = False

    @property
    def d(self) -> Any:
        """A new copy of D, as the mechanism receives it."""
        return self._dataset(0)

    @property
    def d_prime(self) -> Any:
        """A new copy of D′, as the mechanism receives it."""
        return self._dataset(1)

    def _dataset(self, side: int) -> Any:
        if self.pair is None:
            raise InputError(f"this witness holds no datasets ({self.change})")
        return loads(self.pair)[side]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this witness as versioned JSON, for `epsaudit replay` and `load`."""
        saved.save(self, path)

    def check_loaded(self) -> None:
        if not all(0 <= hits <= runs for hits, runs in zip(self.hits, self.runs, strict=True)):
            raise InputError("hits must be between 0 and runs")
        datasets = [None, None] if self.pair is None else loads(self.pair)
        if not isinstance(datasets, list | tuple) or len(datasets) != 2:
            raise InputError("pair must hold two datasets")


@dataclass(frozen=True)
class Finding:
    """The outcome for one scope. `fault` and `remedy` are a guess from the witness, empty unless violated.

    `epsilon_lower_by_delta` holds (δ, certified ε); `history` holds (calls, certified bound).
    """

    scope: Scope
    violated: bool
    bound: float
    witness: Witness | None
    fault: str
    remedy: str
    tradeoff: tuple[TradeoffPoint, ...]
    epsilon_lower_by_delta: tuple[tuple[float, float], ...]
    history: tuple[tuple[int, float], ...]
    histogram: Histogram | None


@dataclass(frozen=True)
class Coverage:
    """What a clean result is worth.

    `ceiling` is the most that this budget could have certified. `smallest_excess` is how far above
    the claim the parameter would have to be, on the witness's pair and event, to be caught four times
    in five; `rarest_leak` is the same for the probability of an output that is impossible on one side.
    Either is infinite where the budget could not catch it.

    `noticed_multiple` is the audit's measured strength: it would have noticed one person who counts that
    many times. It is infinite if there is no such figure. `calls_needed` is about how many calls would
    catch twice the claim, if this audit had too few, and else 0.
    """

    ceiling: float
    smallest_excess: float
    rarest_leak: float
    pairs_tried: int
    failed_calls: int
    hazards: tuple[tuple[str, Literal["tried", "not tried", "outside the domain", "out of scope"]], ...]
    noticed_multiple: float = math.inf
    calls_needed: float = 0


@dataclass(frozen=True)
class Guessing:
    """The guesses behind a bound from `one_run`, summed over its runs.

    `guesses` counts those of "in" and of "out", and `correct` the right ones. `true_positive` and
    `false_positive` are the counted rates of the best test for one canary, which are not certified.
    """

    canaries: int
    guesses: tuple[int, int]
    correct: int
    true_positive: float
    false_positive: float


@dataclass(frozen=True, repr=False)
class Result:
    """The outcome of an audit. No verdict means "private": an audit can only refute.

    `bound` is the certified lower bound on the claim's own parameter (`claim.symbol`), and
    `epsilon_lower` the one on ε at the claim's δ (0 if it has none). `p_value` is valid for the claim
    however the audit stopped. `reason` says why a verdict is inconclusive.

    A claim that says several things has a result for each in `parts`, by name; they share this result's
    calls and `alpha`. `threat_model` says what the attacker sees, where that is not just each call's output.
    """

    verdict: Verdict
    reason: str
    mechanism: str
    claim: Claim
    domain: Domain
    floats: Literal["exact", "ideal"]
    bound: float
    epsilon_lower: float
    p_value: float
    alpha: float
    alpha_spent: tuple[tuple[str, float], ...]
    findings: tuple[Finding, ...]
    coverage: Coverage
    calls: int
    stopped_by: Literal["calls", "seconds", "violation", "interrupt"]
    seed: int
    seconds: float = field(compare=False)
    versions: tuple[tuple[str, str], ...] = field(compare=False)
    parts: dict[str | int, Result] = field(default_factory=dict, hash=False)
    threat_model: str = ""
    provenance: Provenance | None = field(default=None, compare=False)
    guessing: Guessing | None = None

    @property
    def canaries(self) -> int:
        """How many canaries `one_run` was given; 0 for any other audit, like `guesses` and `correct`."""
        return self.guessing.canaries if self.guessing else 0

    @property
    def guesses(self) -> tuple[int, int]:
        """How many guesses of "in" and of "out" are behind a bound from `one_run`."""
        return self.guessing.guesses if self.guessing else (0, 0)

    @property
    def correct(self) -> int:
        """How many of `guesses` were right."""
        return self.guessing.correct if self.guessing else 0

    @property
    def confidence(self) -> float:
        """The chance, at least, that every certified figure here is true."""
        return 1 - self.alpha

    @property
    def finding(self) -> Finding:
        """The finding that decides the verdict. A fault in the values comes before any other."""
        return max(self.findings, key=lambda f: (f.violated, f.violated and f.scope == "values", f.bound))

    @property
    def witness(self) -> Witness | None:
        """The pair and event of `finding`, or else of a violated part; None if none was tested."""
        culprits = (part.witness for part in self.parts.values() if part.verdict == "violated")
        return self.finding.witness if self.finding.violated else next(culprits, self.finding.witness)

    def check_loaded(self) -> None:
        if not self.findings:
            raise InputError("a result must hold a finding")
        if not 0 < self.alpha < 1:
            raise InputError("alpha must be above 0 and below 1")
        claimed, parts = self.claim.parameter, self.parts.values()
        is_refuted = self.bound > claimed or any(part.verdict == "violated" for part in parts)
        if is_refuted != (self.verdict == "violated"):
            raise InputError(f"the verdict {self.verdict} contradicts the bound, for a claim of {self.claim}")
        if self.bound != max(finding.bound for finding in self.findings):
            raise InputError("the bound is not that of the findings")
        if any(finding.violated != (finding.bound > claimed) for finding in self.findings):
            raise InputError("a finding's verdict contradicts its bound")

    def save(
        self, path: str | os.PathLike[str], *, auditor: str = "", purpose: str = "", notes: str = ""
    ) -> None:
        """Write versioned JSON, for `load`; or a report, if `path` ends in .html, .md, .pdf or .py.

        `auditor`, `purpose` and `notes` are your own words for the reviewer, and go into the file.
        """
        from epsaudit.report import save

        save(annotated(self, auditor=auditor, purpose=purpose, notes=notes), path)

    def __repr__(self) -> str:
        from epsaudit.report.wording import result_bound

        return f"<Result {self.verdict}: {result_bound(self)}, claimed {self.claim}>"

    def __str__(self) -> str:
        from epsaudit.report import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from epsaudit.report.html import notebook_view

        return notebook_view(self)
