"""What a trace found. Nothing in it is certified."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Literal

from epsaudit.audits.results.provenance import Provenance, annotated
from epsaudit.audits.results.result import Domain, Result
from epsaudit.claims import Claim
from epsaudit.codec import loads
from epsaudit.errors import InputError

TraceVerdict = Literal["overspent", "within_claim", "inconclusive"]
Kind = Literal[
    "total",
    "bypass",
    "no_noise",
    "scale",
    "reused",
    "branch",
    "unexplained",
    "not_released",
    "sampling",
    "weights",
    "unfollowed",
    "unseen",
    "unmoved",
    "failure",
    "calls",
]


@dataclass(frozen=True)
class Site:
    """A line that draws noise, and what it spent on the trace's pair.

    Attributes:
        file, line: Where the mechanism, or the library that it uses, asks for the noise.
        law: Such as "laplace", "gaussian", "choice", "sampling" or "unfollowed".
        spent: In the claim's own parameter, as if this line were the only one. 0 if it was not followed.
        values: How many values it added noise to, or how many choices it made.
        scale: The least and the greatest scale of its noise, or None if it has no scale.
        shift: How far the pair moved the values under its noise: in the L2 norm for Gaussian noise, and
            else in L1. For a choice, the largest change in the log of a probability.
        callers: The file and line of each call that led to its costliest step, innermost first.
    """

    file: str
    line: int
    law: str
    spent: float = 0.0
    values: int = 0
    scale: tuple[float, float] | None = None
    shift: float = 0.0
    callers: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class TraceFinding:
    """A fault, or something that kept the trace from a verdict. docs/trace.md lists the kinds.

    `detail` names the part of the output or the draw. `file` is empty if no line is to blame.
    """

    kind: Kind
    detail: str = ""
    file: str = ""
    line: int = 0


@dataclass(frozen=True, repr=False)
class Trace:
    """The outcome of `trace`: a check of the accounting, never a proof.

    Attributes:
        verdict: "overspent", "within_claim" or "inconclusive".
        spent: The total in the claim's own parameter, on the worst pair found. It is NaN if that pair came
            from example data, as are the figures of its sites.
        sites: One for each line that draws noise, the costliest first.
        findings: The faults, or the reasons for an inconclusive verdict, the weightiest first.
        pair: The JSON text of the two datasets, or None if they may not be shown. See `d` and `d_prime`.
        change: How they differ, in words.
    """

    verdict: TraceVerdict
    spent: float
    sites: tuple[Site, ...]
    findings: tuple[TraceFinding, ...]
    mechanism: str
    claim: Claim
    domain: Domain
    pair: str | None
    change: str
    calls: int
    pairs_tried: int
    seed: int
    seconds: float = field(compare=False)
    versions: tuple[tuple[str, str], ...] = field(compare=False)
    provenance: Provenance | None = field(default=None, compare=False)

    @property
    def reason(self) -> str:
        """The weightiest finding in words, with its line. Empty if there is none."""
        from epsaudit.report.trace import finding_text

        return finding_text(self.findings[0]) if self.findings else ""

    @property
    def d(self) -> Any:
        """A new copy of the first dataset, as the mechanism receives it."""
        return self._datasets()[0]

    @property
    def d_prime(self) -> Any:
        """A new copy of its neighbour."""
        return self._datasets()[1]

    def _datasets(self) -> Any:
        if self.pair is None:
            raise InputError(f"this trace holds no datasets ({self.change})")
        return loads(self.pair)

    def certify(self, mechanism: Any, **options: Any) -> Result:
        """Audit `mechanism` on this trace's pair, for a certified verdict. The options are those of `run`.

        Example:
            result = ea.trace(mechanism, claim, neighbors).certify(mechanism, max_calls=20_000)
        """
        from epsaudit.audits.run import run
        from epsaudit.domains import Pairs

        datasets, neighbors = self._datasets(), self.domain.neighbors()
        # A saved trace may have been edited, and `Pairs` takes its neighbours on trust.
        if not neighbors.adjacent(*map(neighbors.accept, datasets)):
            raise InputError("the datasets of this trace are not neighbours in its domain")
        return run(mechanism, self.claim, Pairs([datasets]), **options)

    def save(
        self, path: str | os.PathLike[str], *, auditor: str = "", purpose: str = "", notes: str = ""
    ) -> None:
        """Write versioned JSON, for `load`; or a report, if `path` ends in .html, .md or .pdf."""
        from epsaudit.report import save

        save(annotated(self, auditor=auditor, purpose=purpose, notes=notes), path)

    def __repr__(self) -> str:
        return f"<Trace {self.verdict}: spent {self.claim.symbol} = {self.spent:.4g}, claimed {self.claim}>"

    def __str__(self) -> str:
        from epsaudit.report.trace import summary

        return summary(self)

    def _repr_html_(self) -> str:
        from epsaudit.report.html import notebook_view

        return notebook_view(self)
