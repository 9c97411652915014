"""The findings in words, written once for every format. All of it is plain, printable text."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

from epsaudit.claims.figures import equation, shown
from epsaudit.report.formatting import (
    confidence,
    counted,
    estimate,
    listed,
    one_time_in,
    printable,
    rounded_down,
    sentence,
)

if TYPE_CHECKING:
    from epsaudit.audits.results.result import Estimate, Finding, Result, Witness
    from epsaudit.audits.results.suite_result import Entry
    from epsaudit.claims import Claim

VERDICTS = {
    "violated": "Violated",
    "not_violated": "Not violated",
    "inconclusive": "Inconclusive",
    "error": "Error",
    "overspent": "Overspent",
    "within_claim": "Within the claim",
}
FAULTY = ("violated", "overspent")
SCOPES = {
    "values": "Outputs read as real numbers",
    "float_bits": "Low bits of the floats",
    "timing": "Outputs with their running time",
}
# For each scope beyond the values: how the claim is broken, and what such a leak is.
CHANNELS = {"float_bits": "through the low bits of its floats", "timing": "through its running time"}
LEAKS = {
    "float_bits": (
        "Rounded noise reaches some floats from one dataset and not from the other, "
        "so the last bits of an output give the data away."
    ),
    "timing": "Whoever sees an output and how long it took learns more than the claim allows.",
}
# The most characters shown of a name, a description and an event. Each may be of any length.
LONGEST_NAME, LONGEST_DESCRIPTION, _LONGEST_EVENT = 200, 400, 600
_MOST_CULPRITS_NAMED = 3
# A bound this close to its claim reads better as "ε > 1" than as "ε ≥ 1.000000001".
_BARELY_ABOVE = 1 + 1e-6
_CLAIM_DIGITS = 6
# What one call is, for the audits that do not call the mechanism themselves.
_CALLS = {"audit_training": "step", "audit_recorded": "output", "one_run": "run"}
_STOPS = {
    "calls": "the call limit",
    "seconds": "the time limit",
    "violation": "the first certified violation",
    "interrupt": "an interrupt",
}


def name(text: str) -> str:
    """The name of a mechanism, a part or a suite, as short and printable text."""
    return printable(text, LONGEST_NAME)


def claim_text(claim: Claim) -> str:
    """The claim, as short and printable text."""
    return name(str(claim))


def named_parts(result: Result, within: str = "") -> list[tuple[str, Result]]:
    """The innermost parts, each with its path fit to show, such as "money.total" or "out[3]".

    A group of parts is listed too if it is refuted as a whole, as by noise that two of its parts share.
    """
    named = []
    for key, part in result.parts.items():
        path = f"{within or 'out'}[{key}]" if isinstance(key, int) else f"{within}.{key}" if within else key
        if not part.parts or is_refuted_as_a_whole(part):
            named.append((name(path), part))
        named += named_parts(part, path)
    return named


def culprits(result: Result) -> list[tuple[str, Result]]:
    """The parts whose own claims are refuted, with their names."""
    return [(part_name, part) for part_name, part in named_parts(result) if part.verdict == "violated"]


def decisive(result: Result) -> Result:
    """The result that holds the evidence for the verdict: the first culprit's, if there is one."""
    return next((part for _, part in culprits(result)), result)


def headline(result: Result) -> str:
    """The verdict in a sentence."""
    mechanism, claim = name(result.mechanism), claim_text(result.claim)
    if result.verdict == "not_violated":
        return f"This audit found no evidence that {mechanism} breaks its claim of {claim}."
    if result.verdict == "inconclusive":
        return f"This audit could not decide whether {mechanism} keeps its claim of {claim}."
    if named := culprits(result):
        parts = listed([f"“{part_name}”" for part_name, _ in named], _MOST_CULPRITS_NAMED)
        return f"{mechanism} breaks its claim for {parts}."
    channel = CHANNELS.get(result.finding.scope)
    return f"{mechanism} breaks its claim of {claim}{f', {channel}' if channel else ''}."


def meaning(result: Result) -> str:
    """What the verdict does and does not say."""
    if result.verdict == "violated":
        larger = "The real leak may be larger than the bound."
        if result.stopped_by == "violation":
            larger = "The audit stopped as soon as it was sure, so the real leak may be far larger."
        odds = one_time_in(result.alpha)
        return f"A mechanism that keeps its claim gets this verdict at most {odds}. {larger}"
    if result.verdict == "not_violated":
        return "This is no proof of privacy: data that was not tried, or a rarer output, may still leak."
    return "This is not a pass: it says nothing for or against the claim."


def reason(result: Result) -> str:
    """Why the audit was inconclusive, and what to do about it."""
    return sentence(printable(result.reason)) if result.reason else headline(result)


def bound(claim: Claim, value: float, violated: bool) -> str:
    """A certified bound, such as "ε ≥ 1.93". A refuted claim is itself a strict bound."""
    text = f"{claim.symbol} ≥ {rounded_down(value, claim.parameter)}"
    if violated and value <= claim.parameter * _BARELY_ABOVE:
        text = f"{claim.symbol} > {rounded_down(claim.parameter, digits=_CLAIM_DIGITS)}"
    # The claim may have been rounded up past the bound.
    is_hidden = violated and claim.parameter < value <= shown(claim.parameter)
    return text + " (just above the claim)" * is_hidden


def has_total(result: Result) -> bool:
    """Whether the parts' claims add up to the whole's. A training run's say three different things."""
    return bool(result.parts) and entry_point(result) != "audit_training"


def is_refuted_as_a_whole(result: Result) -> bool:
    """False if only a part is refuted, which says nothing about the claim for the whole."""
    in_a_part = any(part.verdict == "violated" for part in result.parts.values())
    return result.verdict == "violated" and (result.bound > result.claim.parameter or not in_a_part)


def is_curve_from_guesses(result: Result) -> bool:
    """Whether `one_run` tested a curve. Its tests certify only a tiny excess, however large the leak."""
    return result.guessing is not None and result.claim.symbol == "excess"


def result_bound(result: Result) -> str:
    """The certified bound of a whole audit."""
    if is_curve_from_guesses(result):
        return "an attack past the curve" if result.verdict == "violated" else "nothing either way"
    return bound(result.claim, result.bound, is_refuted_as_a_whole(result))


def certified(result: Result) -> str:
    """The bound with its confidence."""
    if is_curve_from_guesses(result) and result.verdict != "violated":
        return result_bound(result)
    delta = result.claim.reporting_delta
    at_delta = f" at {equation('δ', delta)}" if delta else ""
    text = result_bound(result)
    if result.claim.symbol == "ε":
        text += at_delta
    elif result.epsilon_lower:
        text += f" and ε ≥ {rounded_down(result.epsilon_lower)}{at_delta}"
    if entry_point(result) == "audit_training":
        text += " for one step"
    return f"{text}, with {confidence(result.alpha)} confidence"


def scope_outcome(result: Result, finding: Finding) -> str:
    """One scope's own verdict and bound."""
    if finding.scope == "float_bits" and not (finding.violated or finding.bound):
        return "no leak found beyond that of the values"
    outcome = "violated" if finding.violated else "no violation found"
    return f"{outcome}, {bound(result.claim, finding.bound, finding.violated)}"


def findings_in_order(result: Result) -> list[Finding]:
    """The finding that decides the verdict, then the others that have something to say."""
    findings = [each for each in result.findings if each is result.finding or _is_worth_a_line(result, each)]
    return sorted(findings, key=lambda finding: finding is not result.finding)


def _is_worth_a_line(result: Result, finding: Finding) -> bool:
    """Whole numbers have no low bits, and many canaries never look at them."""
    witness = result.finding.witness
    is_untested = finding.scope == "float_bits" and not (finding.bound or finding.witness)
    return not (is_untested and witness and (witness.whole_numbers or witness.canaries))


def has_scope(result: Result, scope: str) -> bool:
    """Whether the audit looked for leaks of that scope."""
    return any(finding.scope == scope for finding in result.findings)


def suspicion(finding: Finding) -> str:
    """The likely fault and its remedy, or nothing if the witness points to none."""
    return " ".join(sentence(printable(text)) for text in (finding.fault, finding.remedy) if text)


def distance(witness: Witness) -> str:
    """How D′ differs from D."""
    apart = "1 step apart (neighbours)" if witness.steps == 1 else f"{witness.steps:,} steps apart"
    return f"{apart}: {printable(witness.change, LONGEST_DESCRIPTION)}" if witness.change else apart


def event(witness: Witness) -> str:
    """The event in words."""
    words = printable(witness.event_words, _LONGEST_EVENT)
    return f"{words} (out is the output)" if re.search(r"(?<!stood )\bout\b", words) else words


def hits(witness: Witness) -> str:
    """How often the event happened on each side."""
    (on_d, on_d_prime), (runs, runs_prime) = witness.hits, witness.runs
    return f"{on_d:,} of {counted(runs, 'run')} on D, {on_d_prime:,} of {runs_prime:,} on D′"


def interval(figure: Estimate) -> str:
    """The interval around a plain estimate."""
    return f"{estimate(figure.low)} to {estimate(figure.high)}"


def counts(witness: Witness) -> str:
    """The hits, and their ratio if there is one."""
    ratio = witness.ratio
    if not witness.hits[0]:
        return hits(witness)
    if math.isfinite(ratio.value):
        return f"{hits(witness)}: {estimate(ratio.value)} times as often ({interval(ratio)})"
    return f"{hits(witness)}: likely over {estimate(ratio.low)} times as often"


def entry_verdict(entry: Entry) -> str:
    """The verdict of a suite's entry, with whether a fault was expected."""
    expectation = " (expected)" if entry.verdict in FAULTY else " (violation expected)"
    return VERDICTS[entry.verdict] + expectation * entry.expected


def entry_point(result: Result) -> str:
    """The public function that made the result. Results from before this was recorded count as `run`'s."""
    return (result.provenance and result.provenance.entry_point) or "run"


def call_noun(result: Result) -> str:
    """What `result.calls` counts."""
    return _CALLS.get(entry_point(result), "call")


def stop(result: Result) -> str:
    """What ended the audit."""
    return _STOPS[result.stopped_by]
