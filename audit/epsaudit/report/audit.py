"""The view of one audit: its summary, and its report section by section."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from epsaudit.claims.figures import equation
from epsaudit.report import attacker, evidence, nist, parts, plots, record, strength, training, wording
from epsaudit.report.blocks import Banner, Block, Cell, Document, Facts, Fold, Heading, Paragraph, Tiles
from epsaudit.report.formatting import (
    a_few,
    confidence,
    counted,
    estimate,
    printable,
    rounded_down,
    rounded_up,
    sentence,
)

if TYPE_CHECKING:
    from epsaudit.audits.results.result import Finding, Result

# In characters: a longer claim does not fit on a tile.
_TILE_WIDTH = 22
# Each culprit's plots take about half a second, so only the first few get any.
_MOST_CULPRITS_SHOWN, _MOST_CULPRITS_PLOTTED = 20, 3
# A smaller p-value has underflowed, and is not really 0.
_SMALLEST_P_VALUE = 1e-300
_SCOPE_LABELS = {"values": "Values", "float_bits": "Low bits", "timing": "Timing"}


def summary(result: Result) -> str:
    """About ten lines on what an audit found, and what that does and does not mean."""
    is_undecided = result.verdict == "inconclusive"
    first = wording.reason(result) if is_undecided else wording.headline(result)
    subject = [("Audit of", f"{wording.name(result.mechanism)}, claimed {wording.claim_text(result.claim)}")]
    lines = [*(subject * is_undecided), *digest(result), ("Meaning", wording.meaning(result))]
    heading = f"{wording.VERDICTS[result.verdict].upper()}: {first}"
    return "\n".join([heading, *(f"  {label:<10} {text}" for label, text in lines)])


def digest(result: Result) -> Iterator[tuple[str, str]]:
    """The labelled lines of the summary, between its verdict and what that means."""
    if result.verdict == "not_violated":
        yield "Strength", strength.in_a_sentence(result)
        if untried := strength.untried(result):
            yield "Not tried", untried
    if result.parts:
        yield from parts.lines(result)
    culprits = wording.culprits(result)
    if culprits and wording.has_total(result):
        yield "In all", wording.certified(result)
    elif not culprits and (result.bound or result.verdict != "inconclusive"):
        yield "Certified", wording.certified(result)
    yield from training.lines(result)
    if len(culprits) > 1 and culprits[0][1].witness:
        yield "Evidence", f"for {culprits[0][0]}"
    if result.verdict != "inconclusive":
        yield from _finding_lines(wording.decisive(result))
    # A culprit without a witness has only its fault to show, which takes one line.
    for _, part in culprits[1:]:
        if not part.witness and (suspicion := wording.suspicion(part.finding)):
            yield "Suspect", suspicion
    if result.threat_model:
        yield "Attacker", threat_model(result)
    cut_short = " (interrupted)" * (result.stopped_by == "interrupt")
    yield "Budget", f"{counted(result.calls, wording.call_noun(result))}{cut_short}, seed {result.seed}"


def _finding_lines(result: Result) -> Iterator[tuple[str, str]]:
    yield from evidence.lines(result.finding)
    if result.finding.scope == "values" and (suspicion := wording.suspicion(result.finding)):
        yield "Suspect", suspicion
    # Unless another scope showed something, the lines above already are the finding for values.
    others_matter = any(
        each.scope != "values" and (each.violated or each is result.finding) for each in result.findings
    )
    for finding in wording.findings_in_order(result):
        label, outcome = _SCOPE_LABELS[finding.scope], wording.scope_outcome(result, finding)
        if finding.scope == "values":
            if others_matter:
                yield label, f"{outcome}, with outputs read as real numbers"
        elif finding.violated:
            yield label, f"{outcome}. {wording.LEAKS[finding.scope]}"
            if finding.remedy:
                yield "Remedy", sentence(printable(finding.remedy))
        else:
            yield label, outcome


def document(result: Result) -> Document:
    """Everything that an audit found, for a reviewer who is not a statistician."""
    claim = [("Claim", wording.claim_text(result.claim))]
    facts = Facts([*claim, *record.domain_facts(result.domain), *record.signature_facts(result.provenance)])
    # A violation speaks for itself, but any other verdict is worth only as much as the audit covered.
    covered, found = list(strength.section(result)), list(_findings(result))
    blocks: list[Block] = [
        _banner(result),
        facts,
        *record.notes(result.provenance),
        *(found + covered if result.verdict == "violated" else covered + found),
        *nist.section([result]),
        *record.section(result, [("Threat model", threat_model(result)), *_run_facts(result)]),
    ]
    return Document("Differential-privacy audit", wording.name(result.mechanism), blocks)


def _banner(result: Result) -> Banner:
    label, headline, meaning = (
        wording.VERDICTS[result.verdict],
        wording.headline(result),
        wording.meaning(result),
    )
    if result.verdict == "not_violated":
        return Banner(result.verdict, label, headline, meaning, strength.in_a_sentence(result))
    if result.verdict == "inconclusive" and result.reason:
        cause, *advice = re.split(r"[.;:] ", wording.reason(result), maxsplit=1)
        return Banner(result.verdict, label, sentence(cause), f"{headline} {meaning}", *map(sentence, advice))
    return Banner(result.verdict, label, headline, meaning)


def threat_model(result: Result) -> str:
    """What the attacker knows and sees."""
    if result.threat_model:
        return sentence(printable(result.threat_model))
    floats = (
        "with every bit of its floats" if result.floats == "exact" else "with floats read as real numbers"
    )
    is_timed = wording.has_scope(result, "timing")
    return (
        "The attacker knows the code, and all the data except the difference between two neighbours. They "
        f"see one call's whole output, {floats}{', and how long the call took' * is_timed}. They do not see "
        f"its {'running time, its ' * (not is_timed)}memory or the state of its random generator."
    )


def _findings(result: Result) -> Iterator[Block]:
    if result.parts:
        yield Heading("Each part of the claim")
        yield Paragraph(
            f"{parts.tally(result)}. The parts share the same {wording.call_noun(result)}s, "
            f"and all their bounds hold together with {confidence(result.alpha)} confidence."
        )
        yield from parts.table(result)
        yield from parts.chart(result)
        yield from _culprits(result)
    if wording.culprits(result) and not wording.has_total(result):
        return
    yield Heading("The claim as a whole" if wording.has_total(result) else "The certified bound")
    if wording.culprits(result) and not wording.is_refuted_as_a_whole(result):
        yield Paragraph(
            f"For the whole, the audit certifies {wording.certified(result)}. That alone would not refute "
            f"the claim of {wording.claim_text(result.claim)}: a fault in one part can hide in the total."
        )
        return
    yield from _bound(result)
    yield from _witnesses(result)


def _culprits(result: Result) -> Iterator[Block]:
    for place, (name, part) in enumerate(wording.culprits(result)[:_MOST_CULPRITS_SHOWN]):
        blocks = [
            Paragraph(
                f"The claim is {wording.claim_text(part.claim)}. "
                f"The audit certifies {wording.result_bound(part)}."
            ),
            *evidence.blocks(part.finding, result.provenance),
            *attacker.section(part.finding),
            *(plots.charts(part, part.finding) if place < _MOST_CULPRITS_PLOTTED else ()),
        ]
        title = f"The evidence against “{name}”"
        if place:
            yield Fold(title, blocks)
        else:
            yield from (Heading(title), *blocks)


def _tiles(result: Result) -> Tiles:
    claim = wording.claim_text(result.claim)
    if result.claim.symbol == "excess":
        claim = "a trade-off curve"
    elif len(claim) > _TILE_WIDTH:
        claim = equation(result.claim.symbol, result.claim.parameter)
    certified = f"Certified, {confidence(result.alpha)} confidence"
    return Tiles(
        [
            ("Claimed", Cell(claim)),
            (certified, Cell(wording.result_bound(result), result.verdict)),
            (f"{wording.call_noun(result).capitalize()}s", Cell(f"{result.calls:,}")),
        ]
    )


def _bound(result: Result) -> Iterator[Block]:
    symbol = result.claim.symbol
    yield _tiles(result)
    if wording.is_curve_from_guesses(result):
        yield Paragraph(f"The audit certifies {wording.certified(result)}.")
        yield from training.blocks(result)
        return
    if symbol == "excess":
        yield Paragraph(
            "The excess is how far an attacker's true-positive rate passes what the curve allows."
        )
    yield Paragraph(
        f"A larger {symbol} means weaker privacy. The audit certifies {wording.certified(result)}. "
        f"That is a floor: the mechanism's true {symbol} may be higher."
    )
    if len(findings := wording.findings_in_order(result)) > 1 and result.verdict != "inconclusive":
        yield Facts([(wording.SCOPES[each.scope], wording.scope_outcome(result, each)) for each in findings])
    if result.verdict != "inconclusive":
        yield from attacker.section(result.finding)
    yield from training.blocks(result)
    others = [
        (delta, epsilon)
        for delta, epsilon in result.finding.epsilon_lower_by_delta
        if epsilon and delta != result.claim.reporting_delta
    ]
    # For a claim about ε, these add something only if they would refute it at another δ too.
    others = [
        (delta, epsilon) for delta, epsilon in others if symbol != "ε" or epsilon > result.claim.parameter
    ]
    if others:
        bounds = "; ".join(
            f"ε ≥ {rounded_down(epsilon)} at δ = {delta:g}" for delta, epsilon in a_few(others)
        )
        yield Paragraph(f"Also certified: {bounds}.", aside=True)


def _witnesses(result: Result) -> Iterator[Block]:
    # Another scope gets a witness and plots of its own only if it is violated, or is the values.
    first, *others = wording.findings_in_order(result)
    shown = [first, *(finding for finding in others if finding.violated or finding.scope == "values")]
    title = "The witness" if first.violated else "The strongest evidence found"
    yield from _by_scope(title, [(each, list(evidence.blocks(each, result.provenance))) for each in shown])
    yield from _by_scope("Plots", [(each, list(plots.charts(result, each))) for each in shown])


def _by_scope(title: str, sections: list[tuple[Finding, list[Block]]]) -> Iterator[Block]:
    if any(blocks for _, blocks in sections):
        yield Heading(title)
    for finding, blocks in sections:
        if blocks and len(sections) > 1:
            yield Heading(wording.SCOPES[finding.scope], minor=True)
        yield from blocks


def _run_facts(result: Result) -> list[tuple[str, str]]:
    ended = f", ended by {wording.stop(result)}" * (wording.call_noun(result) == "call")
    shares = "; ".join(f"{wording.name(use)}: {share:.3g}" for use, share in result.alpha_spent)
    return [
        (
            "Budget",
            f"{counted(result.calls, wording.call_noun(result))} in {estimate(result.seconds)} s{ended}",
        ),
        ("Seed", str(result.seed)),
        ("alpha", f"{result.alpha:g}, the most that the chance of a false alarm can be"),
        ("alpha spent", printable(shares)),
        ("p-value", f"at most {rounded_up(max(result.p_value, _SMALLEST_P_VALUE))}"),
    ]
