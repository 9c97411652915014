"""How strong an audit was: the size of fault that it would have caught, and what it never tried."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from epsaudit.report import wording
from epsaudit.report.blocks import Block, Facts, Heading, Paragraph
from epsaudit.report.formatting import percent_up, printable, rounded_down, rounded_up

if TYPE_CHECKING:
    from epsaudit.audits.results.result import Result

_STATUSES = {
    "tried": "Tried",
    "not tried": "Never tried",
    "outside the domain": "Outside the domain",
    "out of scope": "Left out of scope",
}
_LOW_BITS, _TIMING = "floating-point bits", "running time"
_UNMEASURED = "This audit did not measure how large a fault it would have noticed."
_HOW_TO_INCLUDE = {_LOW_BITS: 'floats="exact" tests them', _TIMING: "timing=True tests it"}


def noticed(result: Result) -> str:
    """The smallest fault that the audit would have noticed, in a few words; empty if it is not known."""
    multiple = result.coverage.noticed_multiple
    if math.isfinite(multiple):
        return f"one person counting {'once' if multiple == 1 else rounded_up(multiple) + ' times'}"
    # Results saved by earlier versions, and claims of 0, have only these figures.
    claim, excess = result.claim, result.coverage.smallest_excess
    if math.isfinite(excess) and (claim.parameter or not claim.reporting_delta):
        return f"a true {claim.symbol} of {rounded_up(claim.parameter + excess)}"
    if claim.parameter or not result.coverage.ceiling:
        return ""
    # A ceiling above the claim means that an output which always gives the data away would have shown.
    share = percent_up(min(result.coverage.rarest_leak, 1))
    return f"an output that comes in {share} of runs on one dataset and never on the other"


def in_a_sentence(result: Result) -> str:
    """The strength of a clean result."""
    if wording.has_total(result) and math.isinf(result.coverage.noticed_multiple):
        return _of_unlike_parts(result)
    if not (fault := noticed(result)):
        return _UNMEASURED
    measured = math.isfinite(result.coverage.noticed_multiple)
    where = "in the change of the data" if measured else "on the pair"
    return f"This audit would have noticed {fault}, {where} that it tested."


def _of_unlike_parts(result: Result) -> str:
    """Twice nothing is nothing, so a part that claims 0 has a strength of its own kind."""
    parts = sorted(wording.named_parts(result), key=lambda item: -item[1].coverage.noticed_multiple)
    weakest = {math.isinf(part.coverage.noticed_multiple): (name, part) for name, part in reversed(parts)}
    faults = [f"{noticed(part)} in “{name}”" for name, part in weakest.values() if noticed(part)]
    return f"This audit would have noticed {', and '.join(faults)}." if faults else _UNMEASURED


def hazards(result: Result, status: str) -> list[str]:
    """The kinds of input and of leak that have `status`."""
    statuses: dict[str, str] = dict(result.coverage.hazards)
    statuses.setdefault(_LOW_BITS, "tried")
    if result.floats == "ideal":
        statuses[_LOW_BITS] = "out of scope"
    statuses[_TIMING] = "tried" if wording.has_scope(result, "timing") else "out of scope"
    return [printable(name, wording.LONGEST_NAME) for name, its in statuses.items() if its == status]


def untried(result: Result) -> str:
    """What could still leak because the audit never looked at it; empty if there is nothing to name."""
    left_out = [f"{name} (out of scope)" for name in hazards(result, "out of scope")]
    return ", ".join(hazards(result, "not tried") + left_out)


def hazard_facts(result: Result) -> list[tuple[str, str]]:
    """Each status with its hazards. Those left out of scope say how to include them."""
    # Only `run` has these options.
    can_include = wording.entry_point(result) == "run"
    facts = []
    for status, label in _STATUSES.items():
        names = hazards(result, status)
        if status == "out of scope" and can_include:
            names = [
                f"{name} ({_HOW_TO_INCLUDE[name]})" if name in _HOW_TO_INCLUDE else name for name in names
            ]
        if names:
            facts.append((label, ", ".join(names)))
    return facts


def section(result: Result) -> Iterator[Block]:
    """What the audit covered. For a clean result, this is what the verdict is worth."""
    is_clean = result.verdict == "not_violated"
    yield Heading("How strong this audit was" if is_clean else "What the audit covered")
    yield Paragraph(
        "An audit can refute a claim, never prove one. It speaks only for the data that it tried, "
        "and for leaks large and common enough to show within its budget."
    )
    yield Facts([*(_power_facts(result) if is_clean else ()), *hazard_facts(result), *_effort_facts(result)])


def _power_facts(result: Result) -> Iterator[tuple[str, str]]:
    coverage, symbol = result.coverage, result.claim.symbol
    if math.isfinite(coverage.noticed_multiple):
        example = (
            "A sensitivity that is too low by that factor, or noise that is too small by it, looks the same."
        )
        yield "Would have noticed", f"{noticed(result).capitalize()}. {example}"
    if result.parts or not result.witness:
        return
    if math.isfinite(coverage.smallest_excess):
        yield (
            "On the best pair",
            f"A true {symbol} that is {rounded_up(coverage.smallest_excess)} above the claim would be caught "
            "four times in five, if it showed on the pair and the event below.",
        )
    if math.isfinite(coverage.rarest_leak):
        yield (
            "Rare leaks",
            "An output that is impossible on one dataset can go unseen if it comes in fewer than "
            f"{percent_up(coverage.rarest_leak)} of runs on the other. A commoner one is caught only if the "
            "search comes upon that pair.",
        )


def _effort_facts(result: Result) -> Iterator[tuple[str, str]]:
    coverage, claim = result.coverage, result.claim
    if coverage.pairs_tried and wording.call_noun(result) == "call":
        yield "Pairs of datasets", f"{coverage.pairs_tried:,} tried"
    if coverage.failed_calls:
        yield "Failed calls", f"{coverage.failed_calls:,} raised, hung or crashed; each counts as an output"
    if result.verdict == "inconclusive" and math.isfinite(coverage.ceiling):
        most = rounded_down(coverage.ceiling, claim.parameter)
        yield "Ceiling", f"These calls could certify no {claim.symbol} above {most}, however large the leak."
