"""Turn a learned event into a spec for the referee: the cells to count, and what to expect in them."""

import math
from collections.abc import Sequence

import numpy as np

from epsaudit.arrays import Floats
from epsaudit.outputs.readings import Readings
from epsaudit.outputs.scopes import Scope
from epsaudit.referee.trial import TrialSpec
from epsaudit.search import config
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.forecast import between_scores, cell_cuts, forecast
from epsaudit.search.learners.polish import polish, round_cut


def spec_for(
    scope: Scope, fitted: FittedEvent, a: Readings, b: Readings, paired: int = 0, allowed: float = math.e
) -> TrialSpec:
    """The event made readable, with cells over its whole score, so that the referee can bet on both tails.

    `a` are the runs on the event's likelier side and `b` those on the other. The first `paired` of each had
    the same seeds. `allowed` is about the likelihood ratio that the claim allows this pair.
    """
    event = polish(fitted.event, a, b)
    scores = [event.scores(a), event.scores(b)]
    sizes = config.RIVAL_SIZES if len(event.terms) == 1 else config.RIVAL_SIZES_OF_A_SUM
    rivals = (
        _rival_cuts(event.cut, sizes, scores) if min(a.runs, b.runs) >= config.RUNS_FOR_RIVAL_CUTS else []
    )
    with np.errstate(all="ignore"):
        modelled = _modelled(scores, [event.cut, *rivals], paired, allowed) if fitted.steadiness > 1 else None
    cuts, expected = modelled or _counted(fitted, scores, event.cut, rivals)
    rivals = [cut for cut in rivals if cut in cuts]
    return TrialSpec(scope, event, tuple(cuts.tolist()), tuple(map(tuple, expected.tolist())), tuple(rivals))


def _modelled(
    scores: Sequence[Floats], own_cuts: list[float], paired: int, allowed: float
) -> tuple[Floats, Floats] | None:
    """Cuts that include the event's own, and the counts that a model of the score expects between them."""
    pooled = np.sort(np.concatenate(scores))
    if (
        min(map(len, scores)) < 2
        or not np.isfinite(pooled).all()
        or not pooled[0] <= own_cuts[0] < pooled[-1]
    ):
        return None
    # Of cuts with no score between them only the first is kept.
    cuts = np.append(own_cuts, cell_cuts(*scores))
    above, first = np.unique(pooled.searchsorted(cuts, "right"), return_index=True)
    cuts = cuts[first[(above > 0) & (above < len(pooled))]]
    chances, steadiness = forecast(scores[0], scores[1], between_scores(cuts, pooled), paired)
    cuts, chances = _merged(cuts, chances, own_cuts, allowed)
    return cuts, chances * steadiness * np.array([[len(side)] for side in scores])


def _merged(cuts: Floats, chances: Floats, kept: list[float], allowed: float) -> tuple[Floats, Floats]:
    """Join the cells that bets gain least from keeping apart, since each cell is one more bet to get wrong.

    The bets in mind are against a likelihood ratio of 1, the `allowed` one, and one on the way from there to
    the event's own. The event starts at `kept[0]`.
    """
    p, q = chances[:, cuts.searchsorted(kept[0]) + 1 :].sum(axis=1) + config.ROUNDING
    slopes = np.array([1, allowed, math.sqrt(allowed * max(p / q, 1))])[:, None, None]

    def growth(cells: Floats) -> Floats:
        """For each slope and cell, the squared edge over its variance, in either direction."""
        edges = np.maximum(cells - slopes * cells[::-1], 0)
        return np.asarray((edges**2 / (cells + slopes**2 * cells[::-1] + config.ROUNDING)).sum(axis=1))

    while len(cuts) >= config.MOST_CELLS + len(kept) - 1:
        apart = growth(chances)
        lost = apart[:, :-1] + apart[:, 1:] - growth(chances[:, :-1] + chances[:, 1:])
        loss = (lost / (apart.sum(axis=1, keepdims=True) + config.ROUNDING)).sum(axis=0)
        at = int(np.where(np.isin(cuts, kept), np.inf, loss).argmin())
        chances[:, at + 1] += chances[:, at]
        cuts, chances = np.delete(cuts, at), np.delete(chances, at, axis=1)
    return cuts, chances


def _counted(
    fitted: FittedEvent, scores: Sequence[Floats], cut: float, rivals: list[float]
) -> tuple[Floats, Floats]:
    """Cuts, and cautious counts between them. The search's counts flatter the event that won on them."""
    cuts = np.unique([cut, *rivals, *_outer_cuts(min([cut, *rivals]), scores)])
    seen = np.array([np.bincount(cuts.searchsorted(side), minlength=len(cuts) + 1) for side in scores])
    inside = np.arange(len(cuts) + 1) > cuts.searchsorted(cut)
    is_perfect = fitted.hits == (fitted.runs[0], 0)
    rates = fitted.rates(
        0
        if is_perfect
        else math.sqrt(config.SPEC_CAUTION**2 + config.SPEC_CAUTION_FOR_RIVALS * math.log(fitted.rivals))
    )
    expected = np.empty(seen.shape)
    for cells, mass in ((inside, rates), (~inside, 1 - rates)):
        # Thin counts lean on both sides' together, so that luck is not taken for an edge.
        pooled = seen[:, cells].sum(axis=0) + 0.5
        shares = seen[:, cells] + config.POOLED_RUNS_FOR_A_CELL * cells.sum() * pooled / pooled.sum()
        expected[:, cells] = shares / shares.sum(axis=1, keepdims=True) * (mass * fitted.runs)[:, None]
    return cuts, expected


def _rival_cuts(cut: float, sizes: tuple[float, ...], scores: list[Floats]) -> list[float]:
    """Cuts whose events are about so many times as likely as the event's own."""
    levels, counts = np.unique(scores[0], return_counts=True)
    hits, above = (scores[0] > cut).sum(), len(scores[0]) - np.cumsum(counts)
    rivals = []
    for size in sizes:
        is_near = (above > 0) & (above < 2 * max(sizes) * hits) & (np.sign(above - hits) == np.sign(size - 1))
        if len(near := np.flatnonzero(is_near)) and hits < len(scores[0]):
            at = near[np.abs(np.log(above[near] / (size * hits))).argmin()]
            rivals.append(round_cut(float(levels[at] / 2 + levels[at + 1] / 2), scores))
    return [rival for rival in dict.fromkeys(rivals) if math.isfinite(rival) and rival != cut]


def _outer_cuts(least: float, scores: Sequence[Floats]) -> list[float]:
    """Cuts among the scores below the event: between all of them if they are few, and else at quantiles."""
    pooled = np.sort(np.concatenate([side[side <= least] for side in scores]))
    cuts = np.unique(pooled)
    if len(cuts) > len(config.OUTER_QUANTILES):
        has_enough = min(map(len, scores)) >= config.RUNS_FOR_RIVAL_CUTS
        cuts = (
            pooled[(np.array(config.OUTER_QUANTILES) * len(pooled)).astype(int)] if has_enough else cuts[:0]
        )
    elif len(cuts) > len(pooled) / 2:
        return []
    return [cut for cut in cuts.tolist() if -math.inf < cut < pooled[-1]]
