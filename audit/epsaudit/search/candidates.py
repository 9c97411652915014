"""Candidates: the pairs that the search has proposed, and what it knows of each."""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import ndtri

from epsaudit.domains.base import Data, Pair
from epsaudit.outputs.scopes import Scope
from epsaudit.referee.referee import Referee
from epsaudit.referee.trial import Refused, TrialSpec
from epsaudit.search import config
from epsaudit.search.config import NOTHING, PICKING, RACING
from epsaudit.search.learners.features.tables import Record, differing_records
from epsaudit.search.learners.fitted import FittedEvent
from epsaudit.search.learners.learn import learn
from epsaudit.search.learners.tails import BoundPredictor
from epsaudit.search.pairs import pair_generator
from epsaudit.search.run_store import RunStore
from epsaudit.search.separation import Discord, discord, separation
from epsaudit.search.specs import spec_for


def bits_add_something(bits: float, values: float) -> bool:
    """Low bits follow a number's size, so they echo any fault in the values without being one."""
    return bits > max(config.BITS_MARGIN * values, NOTHING)


def highest_level(runs: float) -> int:
    """The highest of the race's levels that so many runs reach, or else the first."""
    return max(level for level in config.LEVELS if level <= max(runs, config.LEVELS[0]))


@dataclass(eq=False)
class Candidate:
    """A pair that is `steps` apart. `complexity` counts against it if it is hard to read, or private."""

    pair: Pair
    steps: int
    complexity: float
    # Its place among the domain's initial pairs, if it is one of those, or one of those stretched.
    place: float = math.inf
    # The runs a side that it has had.
    runs: int = 0
    # Its separation on the first so many runs, and that for each step when it is stretched very far.
    separations: dict[int, float] = field(default_factory=dict)
    amplified: float = 0.0
    # The far pair that `amplified` was measured on, kept to measure it again in a better unit.
    amplified_pair: Pair | None = None
    # Its discord on the first so many runs, wherever all of those had shared seeds.
    discords: dict[int, Discord] = field(default_factory=dict)
    # The best event in each scope, and how many runs a side each was learned from.
    events: dict[Scope, FittedEvent] = field(default_factory=dict)
    learned_from: dict[Scope, int] = field(default_factory=dict)
    # The log of how the referee's bets on it have grown.
    winnings: dict[Scope, float] = field(default_factory=dict)
    is_shrunk: bool = False
    # For a far pair, its runs when its true neighbours were last given a turn.
    runs_when_looked_nearer: int = 0
    records: list[Record] | None = None

    @property
    def improbability(self) -> float:
        """About minus the log₂ of the chance, before any run, that it shows a fault."""
        return self.complexity + math.log2(1 + self.place)

    @property
    def level(self) -> int:
        """The most runs on which its separation can be measured."""
        return highest_level(min(self.runs, config.MOST_RUNS_FOR_SEPARATION))

    def signature(self, runs: int) -> Hashable:
        """Equal for pairs whose first so many outputs are the same, but for a constant."""
        figures = self.separations[runs], *self.discords[runs]
        return runs, self.steps, *(round(figure / config.DUPLICATE_TOLERANCE) for figure in figures)

    def discord(self, runs: int) -> float:
        """The size of its discord on so many runs; infinite if that is not known."""
        return self.discords[runs].size if runs in self.discords else math.inf

    def oriented(self, scope: Scope) -> Pair:
        """The pair with the side first on which the scope's event is likelier."""
        return self.pair.swapped() if self.events[scope].swapped else self.pair


class Candidates:
    """Evaluates and ranks candidates, by two measures.

    A pair's separation says how far it moves the output, and is known after a few runs. Its predicted bound
    is what its best event would certify, and takes hundreds.
    """

    def __init__(
        self, referee: Referee, store: RunStore, alpha: float, stop_early: bool, usual: Data
    ) -> None:
        self._referee, self.store, self.claim = referee, store, referee.claim
        self._generator, self._stop_early = pair_generator(store.neighbors), stop_early
        self.scopes: tuple[Scope, ...] = tuple(scope for scope in referee.scopes if scope != "timing")
        # The dataset whose noise is the unit for pairs that have too few runs to show their own.
        self._usual, self._usual_runs = usual, config.LEVELS[1]
        self.all: dict[frozenset[Hashable], Candidate] = {}
        self._predictor = BoundPredictor(
            self.claim, 1, 1, float(-ndtri(min(alpha, config.LARGEST_ALPHA))), RACING
        )

    def of(self, pair: Pair | None) -> Candidate | None:
        """The candidate for a pair, new or known; None if the referee could not test it."""
        if pair is None:
            return None
        neighbors = self.store.neighbors
        key = frozenset(map(neighbors.key, pair[:2]))
        if key not in self.all:
            steps = len(neighbors.route(pair.a, pair.b)) - 1
            if len(key) < 2 or not 0 < steps <= config.MOST_STEPS:
                return None
            try:
                self._referee.check_rounding(pair.a, pair.b)
            except Refused:
                return None
            complexity = math.log2(
                1 + self._generator.complexity(pair.a) + self._generator.complexity(pair.b)
            )
            complexity += (
                config.COMPLEXITY_OF_A_FAR_PAIR * (steps > 1)
                + config.COMPLEXITY_OF_PRIVATE_DATA * pair.private
            )
            self.all[key] = Candidate(pair, steps, complexity)
        return self.all[key]

    def cost(self, candidate: Candidate, runs: int) -> int:
        """The calls that would bring a candidate up to so many runs a side."""
        return sum(max(runs - self.store.count(data), 0) for data in candidate.pair[:2])

    def run(self, candidates: Sequence[Candidate], runs: int) -> None:
        """Give each candidate about `runs` runs a side."""
        self.store.fill([data for candidate in candidates for data in candidate.pair[:2]], runs)
        for candidate in candidates:
            candidate.runs = max(candidate.runs, runs)
            if runs in config.LEVELS and runs <= config.MOST_RUNS_FOR_SEPARATION:
                self.separation(candidate, runs)

    @property
    def _most_compared(self) -> int:
        return min(
            config.MOST_RUNS_FOR_SEPARATION,
            max(config.NUMBERS_FOR_SEPARATION // self.store.width, config.LEVELS[1]),
        )

    def pair_separation(self, pair: Pair, runs: int) -> float:
        """The separation on a pair's first so many runs, which must have been drawn."""
        runs = min(runs, self._most_compared)
        a, b = (self.store.runs(data).take(slice(runs)) for data in pair[:2])
        paired, typical = self.store.paired(pair.a, pair.b), None
        if runs == 1 or (not paired and runs <= config.LEVELS[2]):
            # On few runs, one unit ranks pairs more fairly than their own estimates of the noise.
            typical = self.store.runs(self._usual).take(slice(self._usual_runs))
        return separation(a, b, paired, typical)

    def refine_the_unit(self) -> None:
        """Once the usual noise is better known, measure all pairs in it again, to compare them."""
        # With shared seeds only single runs are measured in it, and those rank little for long.
        most = config.LEVELS[2] if self.store.budget.sampler.takes_rng else config.MOST_RUNS_FOR_THE_UNIT
        runs = highest_level(min(self.store.count(self._usual), most))
        if runs <= self._usual_runs:
            return
        self._usual_runs = runs
        for each in self.all.values():
            kept = {*each.discords, *config.LEVELS[3:]}
            each.separations = {level: value for level, value in each.separations.items() if level in kept}
            if each.amplified_pair:
                self.amplify(each, each.amplified_pair)

    def amplify(self, candidate: Candidate, far: Pair) -> None:
        """Measure a candidate by one run on each side of its change made many times over."""
        distance = len(self.store.neighbors.route(far.a, far.b)) - 1
        if distance >= config.LEAST_AMPLIFICATION:
            candidate.amplified_pair = far
            candidate.amplified = min(self.pair_separation(far, 1) / distance, config.BLATANT_SEPARATION)

    def separation(self, candidate: Candidate, runs: int) -> float:
        """The separation for each step. Compare only those at the same `runs`, which share their luck."""
        if candidate.amplified and candidate.runs < runs:
            return candidate.amplified
        if runs not in candidate.separations:
            own = min(self.pair_separation(candidate.pair, runs), config.BLATANT_SEPARATION)
            candidate.separations[runs] = own / candidate.steps
            shared = min(runs, self._most_compared)
            if 1 < shared <= self.store.paired(*candidate.pair[:2]) and own < config.BLATANT_SEPARATION:
                candidate.discords[runs] = discord(
                    *(self.store.runs(data).take(slice(shared)) for data in candidate.pair[:2])
                )
        # The amplified figure came from one run, in another dataset's noise, so the pair's own runs cap it.
        own = candidate.separations[runs]
        return max(own, min(candidate.amplified, own + config.UNSEEN_SEPARATION / math.sqrt(runs)))

    def distinct(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """The candidates that do not just repeat one with more runs, or a simpler one with as many.

        Under shared seeds, many pairs give the same outputs but for a constant, and so share all their luck.
        """
        if not config.is_on("duplicates"):
            return list(candidates)
        originals: dict[Hashable, Candidate] = {}
        compared = [each for each in self.all.values() if each.discords]
        for each in sorted(compared, key=lambda each: (-each.runs, each.complexity)):
            for runs in each.discords:
                originals.setdefault(each.signature(runs), each)

        def is_duplicate(each: Candidate) -> bool:
            others = ((runs, originals[each.signature(runs)]) for runs in each.discords)
            # They have to agree on as many runs as both have had.
            return any(
                other is not each and runs in (max(each.discords), max(other.discords))
                for runs, other in others
            )

        return [each for each in candidates if not is_duplicate(each)]

    def is_blatant(self, candidate: Candidate, runs: int) -> bool:
        """Whether a pair moves the output far more than noise that meets the claim would let it."""
        allowed = config.CLEAR_SEPARATION * min(self.claim.parameter, config.CLEAR_SEPARATION)
        return self.separation(candidate, runs) > max(allowed, config.CLEAR_SEPARATION / candidate.steps)

    def by_separation(self, candidates: Iterable[Candidate], runs: int) -> list[Candidate]:
        """The candidates that move the output, those that move it furthest first."""
        merits = {
            candidate: math.log(moved)
            + config.WEIGHT_OF_DISCORD * min(candidate.discord(runs), 1)
            - config.COST_OF_COMPLEXITY * candidate.complexity
            for candidate in candidates
            if (moved := self.separation(candidate, runs))
        }
        return sorted(merits, key=merits.__getitem__, reverse=True)

    def retire(self, candidate: Candidate) -> None:
        """Take a candidate out of the rankings by bound, since a simpler one stands for it."""
        candidate.events.pop("values", None)
        candidate.discords.clear()

    def learn(
        self, candidate: Candidate, scopes: Iterable[Scope] | None = None, *, picking: bool = False
    ) -> bool:
        """Learn a candidate's events again, if its runs have grown enough. Return whether any was learned."""
        a, b = (self.store.runs(data) for data in candidate.pair[:2])
        held, learned = min(a.runs, b.runs), False
        candidate.runs = max(candidate.runs, held)
        # A dataset that many pairs share has far more runs than its neighbour, and the surplus only costs
        # time.
        a, b = a.take(slice(2 * held)), b.take(slice(2 * held))
        for scope in self.scopes if scopes is None else scopes:
            if scope == "float_bits" and not self.store.has_low_bits:
                continue
            if not held or (
                not picking
                and held < config.GROWTH_TO_RELEARN[self._stop_early] * candidate.learned_from.get(scope, 0)
            ):
                continue
            candidate.learned_from[scope], learned = held, True
            if candidate.winnings.get(scope, 0) < 0:
                candidate.winnings[scope] *= config.LOSS_KEPT
            fitted = learn(
                a,
                b,
                self.predictor(candidate, PICKING if picking else RACING),
                bits=scope == "float_bits",
                thorough=picking,
                paired=self.store.paired(*candidate.pair[:2]),
                records=self.records(candidate),
                for_a_verdict=self._seeks_a_verdict(scope, picking),
                for_a_rarity=not self._referee.violated(scope),
            )
            candidate.events.pop(scope, None)
            candidate.events |= {scope: fitted} if fitted else {}
        return learned

    def _seeks_a_verdict(self, scope: Scope, picking: bool) -> bool:
        """Without `stop_early`, a slight excess is left to the final test, which wants the highest bound."""
        return not (picking or self._referee.violated(scope)) and (self._stop_early or scope == "float_bits")

    def records(self, candidate: Candidate) -> list[Record]:
        """The records that the pair differs in, if the output is large enough to hold a copy of one."""
        if candidate.records is None and self.store.width >= config.WIDTH_OF_A_TABLE:
            changed = self._generator.changed_part(candidate.pair)
            deliver = self.store.neighbors.deliver
            candidate.records = differing_records(deliver(changed.a), deliver(changed.b)) if changed else []
        return candidate.records or []

    def aim(self, final_runs: float) -> None:
        """Say how many runs a side the winner will get, and take stock of what is proven so far."""
        self._predictor = replace(self._predictor, runs=max(final_runs, config.LEAST_FINAL_RUNS))
        figures = [
            replace(
                self._predictor, steps=candidate.steps, runs=config.MOST_SEARCH_CALLS, z=0, caution=0
            ).bounds(
                np.array(fitted.counts[0]), np.array(fitted.counts[1]), *fitted.counts[2:], fitted.rivals
            )
            for candidate in self.all.values()
            if (fitted := candidate.events.get("values"))
        ]
        estimate, _, proven = max(figures, key=lambda each: each[2], default=np.zeros(3)).tolist()
        claimed = self.claim.parameter
        self._predictor = replace(
            self._predictor,
            plausible=claimed + config.PLAUSIBLE_EXCESS * max(proven - claimed, 0),
            hopeful=proven > claimed,
            typical=estimate if proven else math.inf,
        )

    def predictor(self, candidate: Candidate, caution: float) -> BoundPredictor:
        """What forecasts a candidate's bound, with its counts discounted by `caution` standard errors."""
        base = self._predictor
        typical, hopeful = base.typical if caution >= RACING else math.inf, base.hopeful and caution < PICKING
        return replace(base, steps=candidate.steps, caution=caution, typical=typical, hopeful=hopeful)

    def predicted_bound(self, candidate: Candidate, scope: Scope, caution: float = RACING) -> float:
        """The bound that the candidate is forecast to certify, or −1 if it has no event of its own."""
        if scope not in candidate.events:
            return -1.0
        bound = candidate.events[scope].predicted_bound(self.predictor(candidate, caution))
        if scope == "float_bits" and bound > NOTHING:
            return (
                bound
                if bits_add_something(bound, self.predicted_bound(candidate, "values", caution))
                else -1.0
            )
        return bound

    def by_bound(
        self, candidates: Iterable[Candidate], scope: Scope, caution: float = RACING
    ) -> list[Candidate]:
        """The candidates that have an event, the highest predicted bound first."""
        merits = {}
        for candidate in candidates:
            if (bound := self.predicted_bound(candidate, scope, caution)) > -1:
                discount = math.exp(-config.COST_OF_COMPLEXITY * candidate.complexity)
                merits[candidate] = bound * discount if bound > NOTHING else bound
        return sorted(merits, key=merits.__getitem__, reverse=True)

    def best(self, scope: Scope, caution: float = RACING) -> list[Candidate]:
        """All distinct candidates, by their predicted bound."""
        known = [each for each in self.all.values() if scope in each.events]
        return self.by_bound(self.distinct(known) if scope == "values" else known, scope, caution)

    def z_score(self, candidate: Candidate, scope: Scope) -> float:
        """By how many standard errors the candidate seems to break the claim."""
        if scope not in candidate.events:
            return -math.inf
        z_score = candidate.events[scope].excess(self.claim, candidate.steps)
        is_echo = scope == "float_bits" and z_score > 0 and self.predicted_bound(candidate, scope) == -1
        return (
            -math.inf
            if is_echo
            else z_score + config.Z_SCORE_COST_OF_A_LOSS * min(candidate.winnings.get(scope, 0), 0)
        )

    def look_for_clocks(self, candidate: Candidate) -> bool:
        """If the candidate's runs show new clocks, forget what came from them, and return True."""
        clocks = self.store.find_clocks(candidate.pair.a) | self.store.find_clocks(candidate.pair.b)
        for each in self.all.values() if clocks else ():
            each.separations, each.discords, each.amplified, each.amplified_pair = {}, {}, 0.0, None
            for scope in [scope for scope, fitted in each.events.items() if fitted.event.sources & clocks]:
                del each.events[scope], each.learned_from[scope]
        return bool(clocks)

    def spec(self, candidate: Candidate, scope: Scope) -> tuple[Pair, TrialSpec]:
        """The candidate as the referee takes it: the likelier side first, and the event made readable."""
        fitted, pair = candidate.events[scope], candidate.oriented(scope)
        a, b = (self.store.runs(data).take(slice(config.MOST_RUNS_FOR_A_SPEC)) for data in pair[:2])
        clocks = [
            (*source, rows) for source, rows in self.store.clocks.items() if source in fitted.event.sources
        ]
        if clocks:
            fitted = replace(fitted, event=replace(fitted.event, ignored=tuple(clocks)))
        if fitted.hits == (fitted.runs[0], 0) and self.is_blatant(candidate, config.LEVELS[1]):
            credit = config.BLATANT_CREDIT
            fitted = replace(
                fitted,
                hits=(credit * fitted.hits[0], 0),
                runs=(credit * fitted.runs[0], credit * fitted.runs[1]),
            )
        q = fitted.rates(0)[1:]
        allowed = float(self.claim.largest_probability(self.claim.parameter, q, candidate.steps)[0] / q[0])
        return pair, spec_for(scope, fitted, a, b, self.store.paired(pair.a, pair.b), allowed)
