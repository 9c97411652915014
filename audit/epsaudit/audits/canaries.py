"""From a trial of many canaries to a witness and to the audit's strength, and from a witness back."""

import math
from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from epsaudit.arrays import Floats, Ints
from epsaudit.audits.config import AuditConfig
from epsaudit.audits.results.canary_evidence import CanaryEvidence
from epsaudit.audits.results.result import Witness
from epsaudit.audits.witnesses import estimates
from epsaudit.claims import Claim
from epsaudit.codec import dumps
from epsaudit.domains.base import Neighbors
from epsaudit.domains.rows import Rows
from epsaudit.errors import InputError
from epsaudit.referee.canaries import CanaryTrial
from epsaudit.referee.canary_bets import expected_growth
from epsaudit.referee.canary_sets import CanarySet
from epsaudit.referee.intervals import lower_limit, upper_limit
from epsaudit.report.canaries import rule_words
from epsaudit.search.canaries import KnownCanaries
from epsaudit.search.canaries.scores import forecast_of

# The level of the limits by which the surest guesses are weighed against the more numerous ones.
_LEVEL = 0.001
# The multiples that an audit's strength is looked for among.
_MULTIPLES = np.geomspace(1 / 64, 64, 169)
# A leak is multiplied only as far as it is sure, by this many standard errors, lest chance pass for strength.
_DOUBT = 2.0
# Guesses are pooled between these log odds.
_LOG_ODDS = np.array([-4, -2, -1, -0.5, 0, 0.5, 1, 2, 4])
# Bets that are expected to win twice what they need do win it about 19 times in 20.
_MARGIN = 2.0


class _Guesses(NamedTuple):
    """The guesses of one side of the coin: the right ones, the wrong ones, and the cut that made the last."""

    right: int
    wrong: int
    cut: float


def canary_witness(config: AuditConfig, trial: CanaryTrial) -> Witness:
    """The trial's first canary as an ordinary pair, with the counts of all its canaries together."""
    claim, neighbors, canaries = config.claim, trial.referee.neighbors, trial.canaries
    tossed = np.sum([batch.counts.sum(axis=1) for batch in trial.batches], axis=0)
    sides = [_guesses(claim, trial, int(tossed.max()), heads=heads) for heads in (True, False)]
    # The side whose guesses show more is D.
    shown = [_shown(claim, trial.steps, np.array(side[:2]), int(tossed.max())) for side in sides]
    on_heads = shown[0] >= shown[1]
    pair = canaries.pair(0) if on_heads else canaries.pair(0).swapped()
    right, wrong, cut = sides[not on_heads]
    runs = int(tossed[1 - on_heads]), int(tossed[int(on_heads)])
    p, q, ratio = estimates((right, wrong), runs)
    witness = Witness(
        claim=claim,
        domain=config.domain,
        scope=trial.scope,
        pair=None,
        steps=trial.steps,
        change=neighbors.describe_change(pair.a, pair.b),
        event=None,
        event_words=rule_words(trial.scorer, cut, above=bool(on_heads)),
        hits=(right, wrong),
        runs=runs,
        probabilities=(p, q),
        ratio=ratio,
        fresh=False,
    )
    guard = trial.referee.budget.sampler.guard
    try:
        text = dumps([neighbors.deliver(data) for data in pair[:2]])
        ends = [canaries.dataset(np.full(canaries.count, side)) for side in (True, False)]
        datasets = dumps([neighbors.deliver(data) for data in ends])
    except InputError:
        return replace(witness, change=f"{witness.change}, which cannot be written as JSON")
    if not guard.allows(None, trial.scorer, witness.event_words):
        return replace(witness, pair=text, event_words=guard.reason)
    on_heads_forecast, on_tails_forecast = map(tuple, trial.batches[-1].forecast.tolist())
    evidence = CanaryEvidence(
        count=canaries.count,
        calls=trial.calls,
        guesses=sum(side.right + side.wrong for side in sides),
        right=sum(side.right for side in sides),
        datasets=datasets,
        coins=tuple(canaries.coin.ravel().tolist()),
        scorer=trial.scorer,
        forecast=(on_heads_forecast, on_tails_forecast),
        cut=float(cut),
        d_is_heads=bool(on_heads),
    )
    return replace(witness, pair=text, canaries=evidence)


def _guesses(claim: Claim, trial: CanaryTrial, runs: int, *, heads: bool) -> _Guesses:
    """In each batch, the scores beyond the cut that its forecast favoured count as guesses of that side."""

    def surest_first(by_side_and_cell: Floats | Ints) -> Floats | Ints:
        return by_side_and_cell[:, ::-1] if heads else by_side_and_cell[::-1]

    total, cells = np.zeros(2, int), 0
    for batch in trial.batches:
        forecast = surest_first(batch.forecast)
        # The cells that favour this side, of which the last is never one.
        favouring = int(np.logical_and.accumulate(forecast[0] > forecast[1])[:-1].sum())
        shown = _shown(claim, trial.steps, runs * np.cumsum(forecast, axis=1)[:, :favouring], runs)
        cells = int(shown.argmax()) + 1 if favouring else 0
        total += surest_first(batch.counts)[:, :cells].sum(axis=1)
    cuts = (math.inf, *trial.scorer.cuts[::-1]) if heads else (-math.inf, *trial.scorer.cuts)
    return _Guesses(int(total[0]), int(total[1]), cuts[cells])


def _shown(claim: Claim, steps: int, hits: Floats | Ints, runs: int) -> Floats:
    """About the parameter that right and wrong guesses show. Their difference breaks ties."""
    p, q = lower_limit(hits[0], runs, _LEVEL), upper_limit(hits[1], runs, _LEVEL)
    return np.asarray(claim.least_parameter(p, q, steps) + 1e-9 * np.maximum(hits[0] - hits[1], 0) / runs)


def known_canaries(evidence: CanaryEvidence, neighbors: Neighbors) -> KnownCanaries:
    """The witness's canaries, to be tested again. Raises InputError if they are not of this domain."""
    heads, tails = neighbors.accept(evidence.heads), neighbors.accept(evidence.tails)
    is_rows, coin = isinstance(neighbors, Rows), np.array(evidence.coins, dtype=int)
    shape = (len(heads), 1) if is_rows else heads.shape
    if coin.size != math.prod(shape) or not _is_whole(evidence, int(coin.max(initial=-1)) + 1):
        raise InputError("this witness's canaries are damaged: its coins, scores and data do not agree")
    adds = isinstance(neighbors, Rows) and not neighbors.units.replace
    canaries = CanarySet(heads, None if adds else tails, coin.reshape(shape))
    return KnownCanaries(canaries, evidence.scorer, np.array(evidence.forecast), evidence.calls)


def _is_whole(evidence: CanaryEvidence, count: int) -> bool:
    parts, cells = evidence.scorer.parts, len(evidence.scorer.cuts) + 1
    return (
        count == evidence.count
        and all(len(side) == cells and all(0 <= chance <= 1 for chance in side) for side in evidence.forecast)
        and all(len(part.baselines) == count for part in parts)
        and all(0 <= term[0] < count for part in parts for term in part.signal.terms)
    )


def noticed_multiple(trial: CanaryTrial, alpha: float) -> float:
    """How many times one person would have to count for this trial to refute the claim.

    It multiplies the log odds that the guesses really had. So canaries that the mechanism hides far better
    than it claims to, or that are guessed poorly, earn no strength. A replay asks only whether the old fault
    is back, so there the multiple is of the old odds, scaled to just meet the claim.
    """
    forecast = trial.batches[0].forecast if trial.is_retest else forecast_of(_pooled_counts(trial), _DOUBT)
    caught = _least_multiple(trial, forecast, _MARGIN * -math.log(alpha) / trial.calls)
    if trial.is_retest and caught < math.inf:
        caught /= _least_multiple(trial, forecast, 0)
    return max(caught, float(_MULTIPLES[_MULTIPLES > 1.01][0]))


def _pooled_counts(trial: CanaryTrial) -> Floats:
    """Heads and tails of all batches, whose cells differ, by the log odds that were forecast for them."""
    counts = np.zeros((2, len(_LOG_ODDS) + 1))
    for batch in trial.batches:
        cells = np.searchsorted(_LOG_ODDS, np.log(batch.forecast[0] / batch.forecast[1]))
        np.add.at(counts.T, cells, batch.counts.T)
    return counts


def _least_multiple(trial: CanaryTrial, forecast: Floats, growth: float) -> float:
    """The least multiple of the forecast's log odds at which a call gains more than `growth` on the claim."""
    claim, log_odds = trial.referee.claim, np.log(forecast[0] + 1e-300) - np.log(forecast[1] + 1e-300)

    def gains(multiple: float) -> bool:
        louder = expit(np.outer([multiple, -multiple], log_odds)) * forecast.sum(axis=0)
        at_claim = np.array([claim.parameter])
        return bool(expected_growth(claim, at_claim, trial.steps, louder, trial.canaries.count)[0] > growth)

    first = bisect_left(_MULTIPLES.tolist(), True, key=gains)
    return float(_MULTIPLES[first]) if first < len(_MULTIPLES) else math.inf


def ceiling(trial: CanaryTrial, alpha: float) -> float:
    """About the bound that the trial would have certified if every guess had been right."""
    claim, grid = trial.referee.claim, trial.referee.bettors[trial.scope].grid
    growth = expected_growth(claim, grid, trial.steps, np.eye(2), trial.canaries.count)
    return float(grid[growth * trial.calls > -math.log(alpha)].max(initial=0))
