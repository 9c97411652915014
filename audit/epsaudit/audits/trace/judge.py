"""From the comparisons to a verdict. When in doubt it is "inconclusive", with the line."""

import math
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from epsaudit.audits.trace import accounting, crowds
from epsaudit.audits.trace.bypass import Extremes, cost_of_rescaling
from epsaudit.audits.trace.comparison import Comparison, group_of
from epsaudit.audits.trace.losses import Added, probabilities
from epsaudit.audits.trace.outputs import Place, differences
from epsaudit.audits.trace.release import Release
from epsaudit.audits.trace.result import Kind
from epsaudit.audits.trace.tracer import Tracer
from epsaudit.claims import ApproxDP, TradeoffDP
from epsaudit.domains import Local, Pairs
from epsaudit.outputs.outcomes import Failure
from epsaudit.referee.intervals import lower_limit
from epsaudit.tracing.noise import UNIFORM
from epsaudit.tracing.steps import (
    ADDITIVE,
    CHOICE,
    COIN,
    DISCRETE_GAUSSIAN,
    DISCRETE_LAPLACE,
    RUNAWAY,
    SAMPLING,
    UNFOLLOWED,
    Step,
)

# A pair whose outputs differ takes five calls to explain, so only so many kinds of them are looked into.
_MOST_EXPLAINED = 4
# A clipped result, or an unlucky draw, can hide a value in one recording, so so many pairs are probed.
_MOST_PROBED = 3
# How often the sampling leads to a shift is bounded from this many redraws, with this chance of error.
_REDRAWS_TO_BLAME, _REDRAW_ERROR = 6, 0.005
# Fewer serve for a pass, where the total holds without any credit for the sampling.
_REDRAWS_TO_PASS = 3


class Note(NamedTuple):
    """A finding, with the comparison and the step that it came from."""

    kind: Kind
    comparison: Comparison | None = None
    step: Step | None = None
    places: tuple[Place, ...] = ()
    # What the pair spends, where that is neither the total of its steps nor unbounded.
    spent: float | None = None


class Judge:
    """`faults` make a trace overspent, and `doubts` make it inconclusive."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._runs, self._claim = tracer, tracer.runs, tracer.claim
        self.faults: list[Note] = []
        self.doubts: list[Note] = []
        self._explained: set[Hashable] = set()
        self._checked_failures: set[str] = set()
        self._is_post_processing = False

    def look_at(self, comparison: Comparison) -> None:
        """Look into a new comparison at once if it is odd, since a leak ends the search."""
        if RUNAWAY in comparison.second.by_key:
            return
        self._check_failure(comparison)
        paths = frozenset(path for path, _ in comparison.differences)
        kind = frozenset(map(group_of, comparison.branches)), paths, comparison.pair.private
        if comparison.differences and kind not in self._explained and len(self._explained) < _MOST_EXPLAINED:
            self._explained.add(kind)
            self._explain(comparison)

    def has_fault_to_show(self) -> bool:
        """Whether a fault was found on constructed data. One on example data is worth finding again."""
        return any(note.comparison and not note.comparison.pair.private for note in self.faults)

    def has_suspect(self) -> bool:
        """Whether some pair's total is over the claim."""
        return bool(self._suspects())

    def conclude(self) -> None:
        """Check the totals that are over the claim, or else that nothing stands in the way of a pass."""
        if self.faults:
            return
        if not self._suspects():
            self._check_crowds()
        if not self._suspects() and (worst := self.worst()) and worst.shifted:
            self._check_pass(worst)
        for suspect in self._suspects()[:_MOST_PROBED]:
            if self._check_total(suspect):
                return

    def worst(self) -> Comparison | None:
        """The aligned comparison that spends most. Example data comes last, since it cannot be shown."""
        aligned = [each for each in self._tracer.comparisons if each.is_aligned]
        return min(reversed(aligned), key=_rank, default=None)

    def all_doubts(self) -> list[Note]:
        """`doubts`, and those that need no call to see."""
        comparisons = self._tracer.comparisons
        notes = [note for note in self.doubts if note.kind in ("unseen", "failure")]
        for each in comparisons:
            notes += [
                Note("unfollowed", each, step)
                for step in each.unfollowed
                if not (self._is_post_processing and self._comes_last(each, step))
            ]
        notes += [
            note for note in self.doubts if note.kind != "unexplained" or note.comparison in comparisons
        ]
        notes += [Note("unseen")] * self._runs.drew_in_other_threads
        notes += [Note("branch", each, each.branches[0]) for each in comparisons if each.branches]
        if not notes:
            notes += [
                Note("unexplained", each, None, tuple(each.differences))
                for each in comparisons
                if each.differences
            ]
        if not notes and self._suspects():
            notes.append(Note("calls"))
        if not notes and not any(each.shifted for each in comparisons):
            notes.append(Note("unmoved"))
        return notes

    def _suspects(self) -> list[Comparison]:
        marked = [self._tracer.repeats.marked(each) for each in self._tracer.comparisons if each.is_aligned]
        return sorted(
            (each for each in reversed(marked) if accounting.is_over(self._claim, each.spent)), key=_rank
        )

    def _check_failure(self, comparison: Comparison) -> None:
        """A failure is an output like any other, unless tracing caused it."""
        for run in (comparison.first, comparison.second):
            if isinstance(run.output, Failure) and run.output.kind not in self._checked_failures:
                self._checked_failures.add(run.output.kind)
                if not isinstance(self._runs.untraced(run.data), Failure):
                    self.doubts.append(Note("failure", comparison))

    def _has_doubt(self, kind: Kind) -> bool:
        return any(note.kind == kind for note in self.doubts)

    def _explain(self, comparison: Comparison) -> None:
        if self._has_doubt("failure") or self._has_doubt("unseen"):
            return
        if not self._tracer.repeats_itself(comparison.first):
            self.doubts.append(Note("unseen", comparison))
            return
        steps = comparison.first.steps + comparison.second.steps
        # Randomness that cannot be pushed to its extremes may be what hides the difference.
        if comparison.unfollowed or any(step.law == SAMPLING for step in steps):
            return
        for loss in comparison.losses:
            if isinstance(loss, Added) and loss.exposed.any() and not comparison.branches:
                kind: Kind = "scale" if loss.rescaled[loss.exposed].any() else "no_noise"
                self.faults.append(Note(kind, comparison, loss.step, tuple(comparison.differences)))
                return
        extremes = Extremes(self._runs, comparison)
        last = next((step for step in reversed(steps) if step.law in ADDITIVE), None)
        if raw := extremes.raw_places():
            branch = comparison.branches[0] if comparison.branches else None
            self.faults.append(Note("branch" if branch else "bypass", comparison, branch, tuple(raw)))
        elif rescaled := extremes.rescaled_places():
            spent = accounting.unbounded(self._claim)
            if accounting.allows_other_scales(self._claim):
                spent = cost_of_rescaling(comparison, rescaled.values())
            notes = self.faults if accounting.is_over(self._claim, spent) else self.doubts
            notes.append(Note("scale", comparison, last, tuple(rescaled), spent))
        elif not comparison.branches:
            self.doubts.append(Note("unexplained", comparison, last, tuple(comparison.differences)))
            if self._runs.has_only_met_zeros:
                self._runs.doubts_zeros = True
                self._explained.clear()

    def _check_total(self, suspect: Comparison) -> bool:
        """Whether the matter is settled, by a fault or by sampling that no other pair would be free of."""
        suspect = self._tracer.repeats.marked(self._tracer.replayable(suspect))
        if (
            not suspect.is_aligned
            or not suspect.shifted
            or any(step.law in ADDITIVE for step in suspect.unfollowed)
        ):
            return False
        sampling = self._tracer.sampling_before_noise(suspect)
        share = 1.0
        if sampling and not (share := self._share_to_blame(suspect, sampling)):
            self.doubts.append(Note("sampling", suspect, sampling[0]))
            return True
        costliest = max(suspect.shifted, key=lambda loss: loss.size.sum())
        # Whole results can tie, which makes steps that come in another order seem to match.
        may_tie = costliest.step.law in (DISCRETE_LAPLACE, DISCRETE_GAUSSIAN) and not sampling
        if may_tie and self._has_doubt("unexplained") and not self._is_steady(suspect, _REDRAWS_TO_PASS):
            return False
        if not suspect.is_exact and not Release(self._runs, suspect, share).is_overspent():
            self.doubts.append(Note("not_released", suspect, costliest.step))
            return False
        self.faults += [*_causes(suspect), Note("total", suspect, costliest.step)]
        return True

    def _share_to_blame(self, suspect: Comparison, sampling: list[Step]) -> float:
        """A cautious chance that the sampling leads to these shifts, or 0 if that could excuse the total."""

        def if_over(rate: float) -> float:
            share = _share(suspect, sampling, rate)
            spent = accounting.total(self._claim, [(loss, loss.shifted) for loss in suspect.losses], share)
            return share if accounting.is_over(self._claim, spent) else 0.0

        # The redraws are not worth their calls unless they could settle it.
        if suspect.unmatched or not if_over(_least_rate(_REDRAWS_TO_BLAME)):
            return 0.0
        again = [self._tracer.compare(suspect.pair, afresh=True) for _ in range(_REDRAWS_TO_BLAME)]
        hits = sum(each.is_aligned and each.shifted_values >= suspect.shifted_values for each in again)
        # Sampling does not lower the parameter of the other claims, so no discount would protect it there.
        is_amplified = isinstance(self._claim, ApproxDP | TradeoffDP)
        if not hits or not (
            is_amplified or all(each.shifted_values == suspect.shifted_values for each in again)
        ):
            return 0.0
        return if_over(_least_rate(hits))

    def _is_steady(self, comparison: Comparison, redraws: int) -> bool:
        """Whether the pair shifts as many values however the sampling falls."""
        again = (self._tracer.compare(comparison.pair, afresh=True) for _ in range(redraws))
        return all(each.is_aligned and each.shifted_values == comparison.shifted_values for each in again)

    def _check_crowds(self) -> None:
        """A change that could overspend among other records passes only if they make no difference to it."""
        tracer = self._tracer
        choices = [each for each in tracer.comparisons if crowds.moves_a_choice(each)]
        over = [each for each in choices if accounting.is_over(self._claim, crowds.reach(each))]
        # Given pairs and one person's value have no other records.
        if not over or isinstance(tracer.neighbors, Local | Pairs):
            return
        widest = max(over, key=lambda each: (not each.pair.private, crowds.reach(each)))
        step = next((loss.step for loss in widest.shifted if loss.step.law in (CHOICE, COIN)), None)
        self.doubts.append(doubt := Note("weights", widest, step))
        crowded = [tracer.compare(pair) for pair in crowds.around(tracer.neighbors, widest.pair)]
        same = [math.isclose(each.spent, widest.spent, rel_tol=accounting.TOLERANCE) for each in crowded]
        if (same and all(same)) or (not same and crowds.only_switches(choices)):
            self.doubts.remove(doubt)

    def _check_pass(self, worst: Comparison) -> None:
        tracer = self._tracer
        # Stands until the checks are done, in case the calls run out.
        self.doubts.append(unfinished := Note("calls"))
        self._check_post_processing()
        sampling = [step for each in tracer.comparisons for step in tracer.sampling_before_noise(each)]
        if sampling and (self._has_unmoved_noise() or not self._is_steady(worst, _REDRAWS_TO_PASS)):
            self.doubts.append(Note("sampling", worst, sampling[0]))
        self.doubts.remove(unfinished)
        if not sampling and not worst.is_exact:
            self._check_extremes(worst)
            # Other results may lead to other steps, and a fixed seed shows only between recordings.
            for _ in range(min(_REDRAWS_TO_PASS, self._runs.calls_left // 2)):
                self.look_at(tracer.compare(worst.pair, afresh=True))

    def _check_extremes(self, worst: Comparison) -> None:
        """Data can reach the output only for some results, as when a result is capped at the true count."""
        is_plain = all(step.law in (*ADDITIVE, CHOICE) for step in worst.first.steps)
        if not is_plain or worst.is_reordered or not self._runs.can_replay(worst.first):
            return
        if self._runs.calls_left >= Extremes.CALLS and (
            places := Extremes(self._runs, worst).differing_places()
        ):
            self.doubts.append(Note("unexplained", worst, worst.shifted[-1].step, tuple(places)))

    def _has_unmoved_noise(self) -> bool:
        """Whether some added noise was never shifted, perhaps because the sampling seldom lets it be."""
        losses = (loss for each in self._tracer.comparisons for loss in each.losses)
        return (
            not {group_of(loss.step) for loss in losses if isinstance(loss, Added)}
            <= self._tracer.moved_groups()
        )

    def _check_post_processing(self) -> None:
        """Replay a recording on very different data, to see whether the unfollowed draws ever meet data.

        A sampler that reads the data gives the same output on neighbours much of the time, but not there.
        """
        comparisons = [each for each in self._tracer.comparisons if each.unfollowed]
        if all(self._comes_last(each, step) for each in comparisons for step in each.unfollowed):
            for each in comparisons:
                if (
                    self._runs.can_replay(each.first)
                    and (data := self._tracer.far_from(each.pair)) is not None
                ):
                    second = self._runs.replay(each.first, data)
                    self._is_post_processing = not differences(each.first.parts, second.parts)
                    return

    def _comes_last(self, comparison: Comparison, step: Step) -> bool:
        """Whether an unfollowed draw may only turn noisy results into the output, as a synthesiser's does."""
        if step.law != UNFOLLOWED or step.value not in (UNIFORM, "integers"):
            return False
        return all(step.key != other.key for other in self._tracer.sampling_before_noise(comparison))


def _rank(comparison: Comparison) -> tuple[bool, bool, float]:
    return not comparison.shifted, comparison.pair.private, -float(f"{comparison.spent:.9g}")


def _least_rate(hits: int) -> float:
    return float(lower_limit(hits, _REDRAWS_TO_BLAME, _REDRAW_ERROR))


def _share(comparison: Comparison, sampling: list[Step], rate: float) -> float:
    """About the least chance that sampling or shuffling leads to just the shifts that were seen."""
    rates = [float(probabilities(step).min(initial=1)) for step in sampling if step.law == COIN]
    log_share = math.log(min([rate, *filter(None, rates)]))
    for losses in comparison.groups.values():
        # The record may have landed under any of a group's values.
        count, shifted = (
            sum(len(loss.shifted) for loss in losses),
            sum(int(loss.shifted.sum()) for loss in losses),
        )
        log_share -= math.lgamma(count + 1) - math.lgamma(shifted + 1) - math.lgamma(count - shifted + 1)
    return math.exp(log_share)


def _causes(comparison: Comparison) -> Iterator[Note]:
    """What makes a total larger than its shifts alone would."""
    for loss in comparison.shifted:
        if isinstance(loss, Added) and loss.reused.any():
            yield Note("reused", comparison, loss.step)
        elif isinstance(loss, Added) and loss.rescaled.any():
            yield Note("scale", comparison, loss.step)
