"""A trace, as text and as the blocks of a report. Its figures are computed, and none is certified."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING

from epsaudit.report import record, wording
from epsaudit.report.blocks import (
    Banner,
    Block,
    Cell,
    Code,
    Document,
    Facts,
    Heading,
    Paragraph,
    Table,
    Tiles,
    cells,
)
from epsaudit.report.datasets import one_line_each
from epsaudit.report.formatting import counted, estimate, printable, sentence

if TYPE_CHECKING:
    from epsaudit.audits.trace.result import Site, Trace, TraceFinding

_FINDINGS = {
    "total": "the noisy steps spend more than the claim{where}",
    "bypass": "data passes around the noise{detail}: the output changes with the data, whatever the noise is",
    "no_noise": "a value that the data moves gets no noise{where}: its scale is 0, or it is not finite",
    "scale": "the scale of the noise depends on the data{where}",
    "reused": "the same noise is used twice, in one call or in every call{where}",
    "branch": "the data decides which noise is drawn{where}",
    "unexplained": "the output changes with the data after the noise is added{detail}{where}: "
    "that is a leak unless it only adds the rest of a sum",
    "not_released": "the steps add up to more than the claim, but their results are ranked, compared, pooled "
    "or dropped{where}, which can cost less",
    "sampling": "sampling or shuffling{where} decides what the noise meets, which a trace cannot account for",
    "weights": "one record moves the weights of a choice{where} far enough apart to overspend, if the other "
    "records favour the outcomes that lose: check the sensitivity of the scores, and the factor of 2",
    "unfollowed": "a draw{detail} could not be followed{where}: "
    "use ea.run, or mark a sampler of your own with ea.primitive",
    "unseen": "the output changes between calls for a reason that the trace cannot see, such as a clock, "
    "another thread or a generator in native code: mark its sampler with ea.primitive",
    "unmoved": "no pair moved any value under the noise: check that the mechanism uses the domain's data",
    "failure": "the mechanism failed when it was traced, and not otherwise{detail}",
    "calls": "the calls ran out before the total could be checked: raise max_calls",
}
_MEANINGS = {
    "overspent": "This is a fault in the accounting, not a certified violation. "
    "trace.certify(mechanism) audits the pair.",
    "within_claim": "The accounting holds on the pairs that were tried. That is no proof of privacy, and it "
    "says nothing about the samplers themselves or the low bits of floats.",
    "inconclusive": "The trace neither passes nor blames the mechanism. trace.certify(mechanism) audits the "
    "pair, and ea.run needs no view of the noise.",
}
_SITE_HEADER = ("Line", "Law", "Values", "Scale", "Shift", "Spent")
# A summary lists this many lines, and this many of the outermost calls that led to the costliest.
_MOST_SITES, _MOST_CALLERS = 8, 3


def place(file: str, line: int) -> str:
    """A line of code: its file's name, or its path within an installed library."""
    path = PurePath(file)
    installed = [folder for folder in path.parents if folder.name.endswith("-packages")]
    name = path.relative_to(installed[0]).as_posix() if installed else path.name
    return printable(f"{name}:{line}") if file else "the mechanism"


def finding_text(finding: TraceFinding) -> str:
    """A finding in words, with its line."""
    detail = f" ({printable(finding.detail, 200)})" if finding.detail else ""
    where = f" at {place(finding.file, finding.line)}" if finding.file else ""
    if finding.kind == "total" and where:
        where = f", and most{where}"
    return _FINDINGS[finding.kind].format(detail=detail, where=where)


def _figure(value: float) -> str:
    return "withheld" if math.isnan(value) else estimate(value)


def spent_text(trace: Trace) -> str:
    """The total, with enough digits to tell it from the claim."""
    if math.isnan(trace.spent):
        return "an amount that is withheld"
    return f"{trace.claim.symbol} = " + ("∞" if math.isinf(trace.spent) else f"{trace.spent:.4g}")


def headline(trace: Trace) -> str:
    """The verdict in one sentence."""
    name, claim = wording.name(trace.mechanism), wording.claim_text(trace.claim)
    if trace.verdict == "inconclusive":
        return f"{name} could not be checked against its claim of {claim}"
    return f"{name} spends {spent_text(trace)} on the worst pair found, and claims {claim}"


def _site_row(site: Site) -> list[str]:
    law = site.law.replace("_", " ")
    if not site.values:
        return [place(site.file, site.line), law, "", "", "", "withheld" * math.isnan(site.spent)]
    scale = " to ".join(dict.fromkeys(map(estimate, site.scale or ())))
    return [
        place(site.file, site.line),
        law,
        f"{site.values:,}",
        scale,
        _figure(site.shift),
        _figure(site.spent),
    ]


def _callers(trace: Trace) -> str:
    callers = trace.sites[0].callers[-_MOST_CALLERS:] if trace.sites and trace.verdict == "overspent" else ()
    return ", from ".join(place(*caller) for caller in callers)


def summary(trace: Trace) -> str:
    """The verdict, the findings, the pair and a row for each line that draws noise."""
    lines = [("Finding", sentence(finding_text(finding))) for finding in trace.findings]
    if trace.pair is not None:
        lines += zip(("D", "D′"), one_line_each(trace.d, trace.d_prime), strict=True)
    lines.append(("Pair", printable(trace.change)))
    if trace.sites:
        rows = [list(_SITE_HEADER), *map(_site_row, trace.sites[:_MOST_SITES])]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        if more := len(trace.sites[_MOST_SITES:]):
            table.append(f"and {counted(more, 'more line')}")
        lines += [("" if number else "Noise", row) for number, row in enumerate(table)]
    if callers := _callers(trace):
        lines.append(("Called by", callers))
    lines += [("Budget", _budget(trace)), ("Meaning", _MEANINGS[trace.verdict])]
    heading = f"{wording.VERDICTS[trace.verdict].upper()}: {headline(trace)}"
    return "\n".join([heading, *(f"  {label:<10} {text}" for label, text in lines)])


def _budget(trace: Trace) -> str:
    return f"{counted(trace.calls, 'call')}, {counted(trace.pairs_tried, 'pair')}, seed {trace.seed}"


def document(trace: Trace) -> Document:
    """The whole report."""
    return Document("Trace of the noise", wording.name(trace.mechanism), list(_blocks(trace)))


def _blocks(trace: Trace) -> Iterator[Block]:
    lead = sentence(trace.reason) if trace.findings else ""
    label = wording.VERDICTS[trace.verdict]
    yield Banner(trace.verdict, label, headline(trace) + ".", _MEANINGS[trace.verdict], lead)
    total = "Sum of the followed steps" if trace.verdict == "inconclusive" else "Spent"
    yield Tiles(
        [
            ("Claimed", Cell(wording.claim_text(trace.claim))),
            (f"{total} (not certified)", Cell(spent_text(trace), trace.verdict)),
            ("Calls", Cell(f"{trace.calls:,}")),
        ]
    )
    yield Facts(record.domain_facts(trace.domain) + record.signature_facts(trace.provenance))
    yield from record.notes(trace.provenance)
    if len(trace.findings) > 1:
        yield Heading("Findings")
        yield from (Paragraph(sentence(finding_text(finding))) for finding in trace.findings)
    if trace.sites:
        blamed = {(finding.file, finding.line) for finding in trace.findings}
        marked = frozenset(row for row, site in enumerate(trace.sites) if (site.file, site.line) in blamed)
        yield Heading("Lines that draw noise")
        yield Table(_SITE_HEADER, [cells(*_site_row(site)) for site in trace.sites], marked)
        yield Paragraph(
            "The shift is how far the pair moved the values under the noise: in L2 for Gaussian noise, and "
            "else in L1. Each line's loss is given as if it were the only one.",
            aside=True,
        )
        if callers := _callers(trace):
            yield Paragraph(f"The costliest step was called by {callers}.")
    yield Heading("The pair")
    yield Paragraph(sentence(printable(trace.change)))
    if trace.pair is not None:
        yield Code("D  = {}\nD′ = {}".format(*one_line_each(trace.d, trace.d_prime)))
    yield from record.section(trace, [("Budget", _budget(trace))])
