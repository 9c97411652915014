"""A finding's witness: the two datasets, the event, its counts and the likely fault."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from epsaudit.errors import InputError
from epsaudit.report import canaries, wording
from epsaudit.report.blocks import Block, Code, Facts, Fold, Paragraph, Table, cells
from epsaudit.report.datasets import one_line_each, side_by_side, size
from epsaudit.report.formatting import estimate, percent, printable, sentence
from epsaudit.report.script import reproduction

if TYPE_CHECKING:
    from epsaudit.audits.results.provenance import Provenance
    from epsaudit.audits.results.result import Finding, Witness

# In characters: about three pages of a PDF.
_LONGEST_SCRIPT = 12_000
_WAY = "epsaudit report RESULT.json -o reproduce.py"


def lines(finding: Finding) -> Iterator[tuple[str, str]]:
    """The witness as labelled lines of a summary."""
    witness = finding.witness
    if witness is None:
        return
    yield from canaries.lines(witness)
    if witness.pair is not None:
        yield from zip(("D", "D′"), one_line_each(witness.d, witness.d_prime), strict=True)
    yield "Pair", wording.distance(witness)
    yield "Event", wording.event(witness)
    yield "Seen in", wording.counts(witness)


def blocks(finding: Finding, provenance: Provenance | None) -> Iterator[Block]:
    """The witness in full."""
    witness = finding.witness
    if witness is None:
        yield from _suspect(finding)
        return
    if finding.violated and finding.scope in wording.LEAKS:
        yield Paragraph(wording.LEAKS[finding.scope])
    role = "the evidence" if finding.violated else "no violation, only the strongest evidence found"
    subject = "D and D′ are" if witness.pair is not None else "The datasets are not shown. They are"
    pair = sentence(f"{subject} {wording.distance(witness)}")
    yield Paragraph(f"This is {role}: two datasets, and an event that is likelier on one. {pair}")
    yield from canaries.blocks(witness)
    if witness.pair is not None:
        yield _datasets(witness)
    yield Facts([("Event", wording.event(witness))])
    yield _counts(witness)
    caveat = " Some of these runs helped to choose the event, which flatters the counts." * (
        not witness.fresh
    )
    yield Paragraph(f"These are plain estimates, no part of the certified bound.{caveat}", aside=True)
    yield from _suspect(finding)
    if finding.violated:
        yield script(witness, provenance)


def _suspect(finding: Finding) -> Iterator[Block]:
    """The likely fault and its remedy, if the witness points to one."""
    guesses = {"Likely fault": finding.fault, "Remedy": finding.remedy}
    if finding.fault or finding.remedy:
        yield Facts([(label, sentence(printable(text))) for label, text in guesses.items() if text])


def script(witness: Witness, provenance: Provenance | None) -> Block:
    """The reproduction script, or why there is none."""
    too_long = Paragraph(f"The standalone script is too long to show. To write it, run: {_WAY}", aside=True)
    if witness.canaries:
        return too_long
    try:
        source = reproduction(witness, provenance)
    except InputError as obstacle:
        return Paragraph(f"There is no standalone script: {obstacle}.", aside=True)
    if len(source) > _LONGEST_SCRIPT:
        return too_long
    return Fold("A script that reproduces it without epsaudit", [Code(source.rstrip(), "python")])


def _datasets(witness: Witness) -> Table:
    sides = {"D": witness.d, "D′": witness.d_prime}
    rows = side_by_side(*sides.values())
    header = [f"{name} ({size(data)})" if size(data) else name for name, data in sides.items()]
    return Table(
        ["Position", *header],
        [cells(row.label, row.d, row.d_prime) for row in rows],
        marked=frozenset(place for place, row in enumerate(rows) if row.differs),
        verbatim=True,
    )


def _counts(witness: Witness) -> Table:
    sides = zip(("On D", "On D′"), witness.hits, witness.runs, witness.probabilities, strict=True)
    rows = [
        cells(
            side,
            f"{hits:,} of {runs:,}",
            percent(chance.value),
            f"{percent(chance.low)} to {percent(chance.high)}",
        )
        for side, hits, runs, chance in sides
    ]
    rows.append(cells("Ratio", "", estimate(witness.ratio.value), wording.interval(witness.ratio)))
    return Table(("", "Runs in the event", "Estimate", "95% interval"), rows)
