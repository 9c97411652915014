"""Every tuning value of the search, with its reason. None of them bears on the guarantee.

Values were chosen on the benchmarks of `experiments.passes`, and most can move by half with little effect.
Where a value is a pair, the first is for the tightest bound and the second for `stop_early`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_switched_off: ContextVar[frozenset[str]] = ContextVar("switched_off", default=frozenset())


def is_on(name: str) -> bool:
    """Whether a pass, a learner, a ranking of the race or one of `HEURISTICS` is in use."""
    return name not in _switched_off.get()


@contextmanager
def switched_off(*names: str) -> Iterator[None]:
    """Within this block, audits do without these parts. It is for measuring what each one earns."""
    token = _switched_off.set(frozenset(names))
    try:
        yield
    finally:
        _switched_off.reset(token)


# The parts that can be switched off, besides the passes, the learners and the rankings.
HEURISTICS = (
    "duplicates",
    "extremes",
    "faint_cliffs",
    "forecast",
    "incumbent",
    "nearer",
    "rounding",
    "shrink",
    "playoff",
)

# --- The budget

# The search's share of the budget. The final test gains precision only as the root of its runs, so it needs
# no more than half. With `stop_early` the search's own tests can convict, so it gets more.
SEARCH_SHARE = (0.5, 0.7)
# With one given pair there is only an event to learn.
SHARE_FOR_ONE_PAIR = 0.5
# A round that is under way may overrun the search's share of the time by this much of the whole.
TIME_TO_FINISH_A_ROUND = 0.1
# Beyond this, more search costs time and memory and finds no more.
MOST_SEARCH_CALLS = 5_000_000
# The first round is just enough to look at the likeliest faults and to start a test.
FIRST_ROUND = 40
# Each round makes this share of the calls so far. Small rounds notice a fault sooner, and cost more time.
ROUND_GROWTH = (2.0, 0.4)
# A round takes at most this share of the search, so that the last few can build on each other's leaders.
# With `stop_early` it may be larger, to make up for a long test that came to nothing.
LARGEST_ROUND = (0.2, 0.4)
# Rounds cost time, and small ones gain nothing if the whole budget will be spent anyway.
SMALLEST_ROUND = (0.01, 0.0)
# Each pass's share of a round. Passes with none act only on a clear sign, and then spend what they need.
SHARES = {
    "canaries": (0.5, 0.5),
    "initial_pairs": (0.18, 0.22),
    "amplify": (0.05, 0.15),
    "mutate": (0.05, 0.04),
    "stretch": (0.05, 0.02),
    "cliffs": (0.05, 0.08),
    "large_data": (0.0, 0.0),
    "copies": (0.0, 0.0),
    "blatant": (0.0, 0.0),
    "race": (0.8, 0.22),
    "suspects": (0.0, 0.0),
    "leaders": (0.05, 0.3),
}
# The race gets at least this share if seeds cannot be shared, or if after so many calls no leader is near the
# claim. Before that, few leaders have had the runs to show it.
WIDER_RACE_SHARE, CALLS_BEFORE_A_WIDER_RACE = 0.36, 1000
# The share of the search that is kept for telling its best pairs apart, and how many of them start and
# finish.
PLAYOFF_SHARE, PLAYOFF_FIELDS = 0.5, (6, 2)
# A short playoff has one pair more than the last stage for each so many of its calls.
CALLS_FOR_A_PLAYOFF_PLACE = 600
# If the leader's event never happens on one side, the playoff also tries a route this many times shorter.
SHORTER_ROUTE = 3
# A mechanism that has only raised for so many calls is given up on.
CALLS_WITHOUT_AN_OUTPUT = 1500
# An earlier witness is bet on for this share of the budget at most, and for a few times the runs that it
# took.
KNOWN_FAULT_SHARE, KNOWN_FAULT_CALLS, KNOWN_FAULT_MULTIPLE = 0.2, 400, 4
# With `stop_early`, events are chosen for a test of this many times the calls so far, and of at least so
# many.
TEST_LENGTH_MULTIPLE, SHORTEST_TEST_LENGTH = 3, 500
# Below this a forecast of the final bound is 0 for every event, and so ranks nothing.
LEAST_FINAL_RUNS = 10
# A result says how rare a leak could have been noticed on most of the first so many initial pairs.
LIKELIEST_PAIRS = 5
# A checkpoint keeps so many of each scope's best pairs.
LEADERS_SAVED = 4

# --- Memory and time

# In numbers of eight bytes: 128 MB for all datasets, and 20 MB for one.
NUMBERS_KEPT, NUMBERS_KEPT_FOR_A_DATASET = 16_000_000, 2_500_000
# Nothing can be learned from fewer runs, however wide the output is.
LEAST_RUNS_KEPT = 64
# A dataset of so many values may be far slower than the others. Its first call is timed, and its runs may
# take this share of `max_seconds`.
TIMED_DATASET_SIZE, TIME_SHARE_OF_A_LARGE_DATASET = 1000, 0.05
# A call on up to so many values counts as one call. The race holds back a larger dataset in proportion.
ORDINARY_DATASET_SIZE = 300
# Larger data is not tried after a call of so many seconds, since the next could take sixteen times as long.
SLOWEST_LARGE_CALL = 5.0

# --- Proposing pairs

# The referee checks every step of a route, and a longer one only dilutes a fault.
MOST_STEPS = 400
# Most new pairs share one dataset with an earlier pair.
CALLS_FOR_A_NEW_PAIR = 1.5
# A new pair costs about a millisecond of our own time, so a pass proposes no more than this in a round.
MOST_NEW_PAIRS = 40
# Many proposals are repeats. After this many in a row, a pass takes what it has.
TRIES_FOR_A_NEW_PAIR = 6
# A mutant costs more time than a planned pair, and most are no better than their parent.
MOST_MUTANTS = 16
# A random change may leave the domain, or change nothing. It is drawn again up to so many times.
TRIES_FOR_A_MUTANT = 3
# A climb may take this share of the calls so far. After a gain, it bears so many broods of mutants with none.
LONGEST_CLIMB, CLIMBING_PATIENCE = 0.5, 3
# From here on those broods are a tenth of the calls so far, at most.
CALLS_BEFORE_A_CLIMB = 1000
# Mutants come from so many leaders, the first of them most often.
PARENTS = 4
# A leader is stretched to at most this many times the claim's `telling_steps`. Beyond that, one side's hits
# vanish.
MOST_STRETCH = 2
# Stretched this many times `telling_steps`, a sum moves about 100 times its noise, so one run ranks it to 2%.
AMPLIFICATION, MOST_AMPLIFICATION = 32, 4000
# Where the domain has room for fewer steps than this, one run says too little.
LEAST_AMPLIFICATION = 8
# A route is begun only with enough calls in hand to look at its ends.
CALLS_TO_START_A_ROUTE = 4
# A route is halved with 1, 3 or 8 runs at each point.
LEVELS_FOR_A_ROUTE = 3
# Once all routes are done, those on small data are halved again with so many runs at each point, for as long
# as one half holds this share of the whole separation.
RUNS_FOR_A_FAINT_CLIFF, SHARE_OF_A_JUMP = 32, 0.55
# Two halves whose separations agree this closely hold a straight line, and no jump.
EVEN_TREND = 1e-3
# A straight line is followed further only if it is this much steeper than any known pair.
MORE_THAN_ORDINARY = 1.05
# Larger data is tried once so many pairs, or all that fit in so many calls, have given the same output.
PAIRS_BEFORE_LARGE_DATA, CALLS_BEFORE_LARGE_DATA = 16, 100

# --- Separation

# A shift counts from this many standard errors, and from more if it is the largest of many.
SIGNIFICANT_SHIFT = 2.0
# Noise is made to hide a shift. A change of its scale is caught about as soon as a shift this much larger.
WEIGHT_OF_A_CHANGE_OF_SCALE = 2.0
# A change of scale has more weight, and its steps overlap, so it needs more.
SIGNIFICANT_CHANGE_OF_SCALE = 2.7
# Chance hardly ever gives this separation, even on one run a side.
CLEAR_SEPARATION = 3.0
# From here on the two sides never overlap, so the simpler pair is the better one.
BLATANT_SEPARATION = 30.0
# Where there is no noise at all, separations stop here.
LARGEST_SEPARATION = 1e12
# Numbers are clipped to this, so that their squares stay finite.
LARGEST_NUMBER = 1e100
# Relative differences below this are rounding.
ROUNDING = 1e-7
# Whole numbers that happen to agree are given this much of a squared deviation in all, and this absolute one.
WHOLE_NUMBER_NOISE, WHOLE_NUMBER_DEVIATION = 0.1, 0.3
# Two estimates of a variance differ if their logarithms are this many of 1/√runs apart: about 2.5 standard
# errors.
OTHER_NOISE_EVIDENCE = 5.0
# Separation looks at this many of a part's labels. The learners look at all.
LABELS_COMPARED = 8
# It looks at the gaps between an array's first so many coordinates.
GAPS_COMPARED = 16
# Laplace noise lies beyond this many interquartile ranges once in 250 runs.
OUTLIER_REACH = 4
# A pair keeps its rank unless more runs show its separation to be this many times smaller.
SEPARATION_LUCK = 2
# A shift can exceed its measured separation by this many of 1/√runs: the least that is significant, and luck.
UNSEEN_SEPARATION = 5.0
# A pair takes a leader's place if it moves the output this many times as far. Under shared seeds, separations
# that agree within this share are exact, and then any gain will do.
CLEARLY_FURTHER, EXACT_AGREEMENT = 1.2, 0.15
# Pairs whose separations and discords agree this closely are taken for duplicates.
DUPLICATE_TOLERANCE = 1e-5
# A shift that is not yet significant still shows as discord, which breaks near ties with this weight.
WEIGHT_OF_DISCORD = 0.1
# With fewer coordinates, one run cannot show that shared seeds failed to line up.
COORDINATES_TO_SEE_SCRAMBLING = 16
# The usual noise is estimated from up to so many runs, which give each coordinate's to about a tenth.
MOST_RUNS_FOR_THE_UNIT = 128
# Separation is meant to be cheap, and is sharp enough by then.
MOST_RUNS_FOR_SEPARATION, NUMBERS_FOR_SEPARATION = 1024, 200_000

# --- Copied rows

# Of the first so many initial pairs, those with so many different records are tried, since some records are
# common in any synthetic table.
PAIRS_TRIED_FOR_COPIES, RECORDS_TRIED_FOR_COPIES = 24, 3
# A generator that copies one row in ten shows that in three runs with so many copies, at this z-score.
COPIES_OF_A_RECORD, COPIES_Z_SCORE = 24, 3.0
# The pair then gets so many runs a side, and a test of at most so many calls. That is enough to win if the
# match is twice as telling as ε = 1 allows, and a test that is losing ends much sooner.
RUNS_TO_SEE_COPIES, COPIES_TEST_CALLS = 32, 2000

# --- The race

# Runs a side. One shows a shift, three a change of scale, and then each level has three or four times the
# last.
LEVELS = (1, 3, 8, 32, 128, 384, 1024, 3072, 8192, 24_576, 65_536, 196_608, 524_288, 1_572_864)
# Above these levels, the runs up to the next are drawn in two blocks and in four, so that a playoff can stop
# between.
SMALLEST_SPLIT_LEVEL, FINELY_SPLIT_LEVEL = 8, 384
# Each level gets this many times the calls of the one below, as the lowest are mostly served by the
# proposals.
LEVEL_SHARE_GROWTH = (2.2, 1.4)
# The order in which the race's rankings choose. A verdict mostly comes from a simple pair that moves the
# output far. The highest bound often lies in a tail, which only events see, and a few changes away from a
# planned pair.
TURNS = (
    (
        "by_bound",
        "as_planned",
        "by_separation",
        "other_distance_as_planned",
        "by_best_case",
        "newest",
        "one_sided",
        "by_bound",
        "as_planned",
        "other_distance",
    ),
    ("by_separation", "simplest", "by_bound", "one_sided", "as_planned", "other_distance"),
)
# A round opens a level once it has this many calls for each of that level's runs.
CALLS_FOR_THE_TOP_LEVEL = 3
# A pair goes up a level if that costs no more than this many times the calls in hand.
LEVEL_OVERSPEND = 2
# At most so many pairs reach a level in a round. In large rounds that leaves most calls to the top levels.
MOST_PROMOTED = (8, 20)
# A pair that has repeated another's outputs for so many runs gets no more.
RUNS_OF_A_DUPLICATE = 128
# Learning takes milliseconds. It is skipped for very few runs, and for those that are a tiny part of the
# round.
LEAST_RUNS_TO_LEARN, CALLS_WORTH_LEARNING_FROM = 8, 40
# The race looks at the low bits of so many initial pairs. They hold both small and large numbers.
PAIRS_CHECKED_FOR_BITS = 8
# An event is learned again once its pair's runs have grown by this factor.
GROWTH_TO_RELEARN = (2.0, 1.5)
# Where the claim's `telling_steps` are more than this, far pairs show several times more than true
# neighbours.
STEPS_TO_PREFER_FAR = 2

# --- Ranking

# Standard errors by which counts are discounted: for a pair's best case, in the race, and for the final pick.
HOPING, RACING, PICKING = -1.0, 0.2, 0.7
# A predicted bound below this only breaks ties between events that would certify nothing.
NOTHING = 1e-5
# The best of thousands of events is this many standard errors above its truth about once in a thousand.
SCEPTICISM = 3.3
# An event whose sides differ by fewer standard errors goes to the final test only if there is no other.
CREDIBLE_Z_SCORE = 4.0
# Beyond this many times the excess that is already proven, a bound is believed only with that scepticism.
PLAUSIBLE_EXCESS = 3
# Good pairs' bounds lie about this share apart, so a noisy estimate far above the best-proven one is mostly
# luck.
SPREAD_OF_GOOD_BOUNDS = 0.1
# The best of a few cuts has about this squared z-score when the two sides do not differ at all.
LUCKY_SQUARED_Z_SCORE = 4
# With so many hits against none, an event may be impossible on the other side.
HITS_TO_HOPE = 8
# Events are ranked as if alpha were at most this, so that more runs always count for something.
LARGEST_ALPHA = 0.3
# A pair's complexity is the log₂ of its size. Each unit costs 1% of its merit, so only near ties are turned.
COST_OF_COMPLEXITY = 0.01
# A far pair is a little harder to read. A private one cannot be shown at all.
COMPLEXITY_OF_A_FAR_PAIR, COMPLEXITY_OF_PRIVATE_DATA = 0.3, 8
# A combined score, or a derived feature, has to be this much better than a plain condition.
COMBINED_DISCOUNT, DERIVED_DISCOUNT = 0.98, 0.99
# Low bits are a leak of their own only if they show this much more than the values do.
BITS_MARGIN = 1.1
# The standard errors that an event gains by winning among rivals, for each factor of e in their number.
LUCK_OF_RIVALS = 0.25
# The same for winning among the cuts of one score, when no model steadies its counts.
LUCK_OF_CUTS = 0.6
# An output is a rarity if one side gives it in less than this share of its runs, and the other never.
SELDOM = 0.3
# After so many hits, the other side's runs count this many times, since the output is probably impossible
# there.
RARITY_HITS, RARITY_CREDIT = 3, 8

# --- Tests

# The runs of a blatant pair whose sides have never overlapped count this many times, so that bets start bold.
BLATANT_CREDIT = 6
# A pair that looks blatant is tested for so many calls, which is enough to start winning if it is.
BLATANT_TEST_CALLS = 8
# Without `stop_early`, a fainter sign than this in the values is left to the final test.
Z_SCORE_TO_INTERRUPT = 3.0
# A pair is a suspect from this z-score. A false one costs about as many calls again as it has had.
SUSPECT_Z_SCORE, SUSPECTS_IN_A_ROUND = 1.0, 2
# Above this z-score suspects are equally sure, and each unit of complexity costs so much of a standard error.
PLAIN_Z_SCORE, Z_SCORE_COST_OF_COMPLEXITY = 4.0, 0.05
# Each unit of log wealth that a pair has lost takes this much off its z-score.
Z_SCORE_COST_OF_A_LOSS = 0.4
# A loss was the old event's, so only this share of it is held against a pair that has learned a new one.
LOSS_KEPT = 0.6
# From this z-score a pair is more likely real than not.
LIKELY_Z_SCORE = 2.0
# A leader whose z-score is above this may be just over the claim.
AT_THE_CLAIM = -1.0
# A leader is well within the claim if its z-score is below this, on at least so many runs a side.
WITHIN_THE_CLAIM, RUNS_TO_JUDGE_A_LEADER = -2.0, 32
# How many times their share the leaders get: well within the claim, at it, and as suspects.
LEADER_WEIGHTS = (1.0, 3.0, 8.0)
# Until then there are too few calls to share among several leaders.
CALLS_BEFORE_SEVERAL_LEADERS = 100
# A test goes on while its log wealth is above the first of these, and ends when it falls below the second.
WINNING, LOST = 0.7, -2.0
# A test runs on if it should win within this many times the calls so far, for each unit of z-score beyond
# a suspect's. Else the pair has to share the
# calls.
WORTHWHILE_TEST = 3.5
# Even a promising test ends after this many times the calls before it, and so many more, to let the search go
# on.
LONGEST_TEST, SHORTEST_LONG_TEST = 2, 200
# A far pair's test drags on from so many runs a side, and is in a tail if its event is rarer than this. Its
# true neighbours then get a turn whenever its runs have doubled.
RUNS_OF_A_LONG_TEST, TAIL_SHARE = 500, 0.1
# A batch is this share of the pair's runs so far. With `stop_early`, half a batch is wasted on average.
BATCH_SHARE, LEAST_BATCH = (1.0, 0.1), 4
# No test gets all of the wealth, or a single loss would end the audit's chances.
LEAST_STAKE, LARGEST_STAKE = 0.02, 0.95
# The log odds of a stake fall by this much for each unit of log wealth that has been lost.
CAUTION_AFTER_LOSSES = 1.0
# Shrinking may take this share of the calls so far, and always enough to try a simpler pair or two.
SHRINKING_SHARE, LEAST_SHRINKING_CALLS = 0.15, 8
# It compares separations on this many levels, tries at most so many pairs, and accepts this share of the
# original's.
LEVELS_FOR_SHRINKING, MOST_SHRINKING_TRIES, AS_FAR = 2, 40, 0.98

# For the highest bound a simpler pair may lose next to nothing. It is compared on up to so many runs, and on
# no more than one for so many of the calls that shrinking may take.
AS_FAR_FOR_A_BOUND, MOST_RUNS_FOR_SHRINKING, CALLS_FOR_A_SHRINKING_RUN = 0.999, 384, 8

# --- The final test

# Nothing follows the final test, but an earlier pair's winnings may still be what refutes a smaller
# parameter.
FINAL_STAKE = 0.8
# A leak in the low bits is large, so it needs only this share of the final runs.
BITS_FINAL_SHARE = 0.2
# A finished audit starts on a new final test only if it has used less than this of its new budget.
WORTH_ANOTHER_FINAL = 2 / 3
# The final test is cut into at least so many batches, for progress and checkpoints, of at least so many
# calls.
FINAL_BATCHES, LEAST_FINAL_BATCH = 20, 16
# Its first batches are this share of its calls so far, since the bets are sized anew after each.
FINAL_BATCH_SHARE = (0.5, 0.125)
# Under a time limit, this share of the time left measures the pace, and the test is planned to fill this
# share.
PACING_SHARE, PLANNED_TIME_SHARE, LEAST_PLANNED_TIME_SHARE = 0.05, 0.85, 0.3
# A batch shorter than this says little about the pace, so the next is much larger.
SHORTEST_TIMED_BATCH = 0.002
# Before it, the chosen pair gets this share of the calls left, with its sides interleaved, to expose any
# clock.
CONFIRMING_SHARE, LEAST_CONFIRMING_CALLS, CONFIRMING_TRIES = 0.01, 24, 3
# Runs that were lost are drawn again, with at most this share of the calls left for each side.
REFILLING_SHARE = 0.04
# Looking for any movement of the output: how many distant pairs, with how many runs a side to learn from, the
# fresh calls of each look, and the most of the calls left that all the looks may take.
DISTANT_PAIRS, DISTANT_RUNS, MOVEMENT_CALLS, MOVEMENT_SHARE = 6, 8, 48, 0.25
# They are the furthest apart of the domain's first so many.
DISTANT_PAIRS_COMPARED = 16
# The z-score that makes a look worthwhile, and the one at which the final test will surely show movement
# itself.
LIKELY_MOVEMENT, SURE_MOVEMENT = 3, 7

# --- Clocks

# Independent runs reach this log likelihood ratio about once in a hundred million checks.
CLOCK_EVIDENCE = 16.0
# Fewer new runs than this could not reach that evidence.
NEW_RUNS_TO_SEE_A_CLOCK = 4
# Enough to see a clock that ticks once among them.
RUNS_CHECKED_FOR_CLOCKS = 256

# --- Learners

# A spec's cells are fitted to at most so many runs a side.
MOST_RUNS_FOR_A_SPEC = 30_000
# An output of fewer numbers than this is not searched for copies of a record.
WIDTH_OF_A_TABLE = 6
# Every feature is tried on so many runs a side. Further runs only judge the few best scores.
SCANNED_RUNS = 4000
# The final pick scans as many runs as hold so many numbers, up to a limit, to keep its time in bounds.
THOROUGH_NUMBERS, THOROUGH_RUNS = 500_000, 16_000
# Each tail that is tried is this many times the last: for the chosen score, and for a further condition.
FINE_TAIL_GROWTH, COARSE_TAIL_GROWTH = 1.3, 3.0
# With hardly any hits on one side and plenty on the other, the cut moves out until this share of those is
# left.
HARDLY_ANY_HITS, HITS_TO_SPARE, HITS_KEPT = 3, 15, 0.75
# Event rounds a sum of terms to so many digits.
SCORE_DIGITS = 9
# Fewer runs a side cannot both train a score and judge it.
RUNS_FOR_A_FITTED_SCORE = 40
# Something seen fewer times than this could be any one-off.
LEAST_REPEATS = 3
# Values count as continuous if this share of them is distinct.
DISTINCT_SHARE = 0.9
# Limits that keep an event readable and quick to count.
MOST_CONDITIONS, MOST_TERMS, MOST_LABELS = 4, 40, 80
# A conjunction's conditions are picked with this much more caution, and each has to be this significant.
CONJUNCTION_CAUTION, CONDITION_Z_SCORE = 2.0, 3.0
# The additive score tries so many steps with at least this z-score. A step in the middle is surer than it
# looks.
MOST_STEPS_TRIED, STEP_Z_SCORE, MIDDLE_STEP_BONUS = 80, 0.7, 1.5
# A step with less variance than this is in a tail. One has to add this share of variance that is new.
TAIL_STEP_VARIANCE, LEAST_NEW_VARIANCE = 0.1, 0.05
# Shared seeds are credited with at most a fiftyfold gain. The plainest feature gains this much on the last.
LEAST_DISCORD, PLAINNESS_BONUS = 0.02, 0.1
# The ridge that keeps similar steps from cancelling, and how much more an uncertain weight gets.
LEAST_RIDGE, RIDGE_FOR_ERROR = 0.01, 3.0
# Periods up to this are tried, once there are enough runs for a class of the longest to hold a few.
LONGEST_PERIOD, RUNS_FOR_RESIDUES = 16, 200
# Shifts whose error is below this share of their size flatter a score too little to need other runs.
NEGLIGIBLE_ERROR = 0.05
# A coordinate with less than this share of the strongest one's squared shift is left out of the sum.
NEGLIGIBLE_STRENGTH = 0.01
# The prior over shifts has nearly settled after so many steps of expectation maximisation.
PRIOR_FITTING_STEPS = 15
# Normal noise is clipped at so many standard deviations, which only guards against outliers.
NORMAL_REACH = 5.0
# Weights are rounded for the reader, to well within their error.
WEIGHT_DIGITS = 3

# --- Forecasts

# Cells halve into each tail, down to 2 to the minus this.
DEEPEST_TAIL = 12
# Six cells hold over 90% of the divergence of Gaussian noise, and more make the bets noisier.
MOST_CELLS = 6
# What a parameter costs in log likelihood. Akaike's 1 lets a second scale in by chance one time in six.
PARAMETER_PENALTY = 1.5
# How many times fewer runs each kind of model needs to estimate ε as well as counts do, for Laplace noise at
# ε = 1.
STEADINESS_WITH_A_KNOWN_SHIFT, STEADINESS_OF_A_NOISE_MODEL, STEADINESS_OF_A_LOGISTIC_MODEL = 6, 2, 2
# The logistic model's fit, and the precision of its prior on each coefficient.
NEWTON_STEPS, SLOPE_PRIOR = 4, 0.3
# The search cannot place a cut finely, so the exact test also gets events of these relative sizes.
RIVAL_SIZES, RIVAL_SIZES_OF_A_SUM, RUNS_FOR_RIVAL_CUTS = (0.45, 1.8), (0.35, 0.1, 2.5), 100
# Cells among the scores outside the event, for the other tail, for claims that gain from more cells, and for
# plots.
OUTER_QUANTILES = (0.03, 0.12, 0.3, 0.5, 0.7, 0.88)
# Counted events are discounted by this many standard errors, and each cell leans on so many pooled runs.
SPEC_CAUTION, POOLED_RUNS_FOR_A_CELL = 0.5, 3
# The squared discount grows by this much for each factor of e in the event's rivals. Pure luck would be 2.
SPEC_CAUTION_FOR_RIVALS = 1.0
