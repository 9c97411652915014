"""The betting test. Expectations are summed exactly, so nothing here can fail by luck."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import ndtr

import epsaudit as ea
from epsaudit.claims import Constraint
from epsaudit.referee.betting import Bettor, log_growth, payoffs

pytestmark = pytest.mark.filterwarnings("error")
FORECAST = np.array([[0.2, 0.8], [0.8, 0.2]])
cells = st.lists(st.floats(0, 12), min_size=3, max_size=3).map(lambda logs: np.exp(logs) / np.exp(logs).sum())


def wealth(bettor):
    return np.exp(bettor.state().log_wealth)


def mean_wealth(claim, steps, forecast, truth, calls=1):
    """After one round, for each θ on the grid, over every way that the coins and the outputs can fall."""
    mean = 0
    for fall in itertools.product(range(truth.size), repeat=calls):
        bettor = Bettor(claim, 1e-3)
        bettor.stake(0.9)
        bettor.bet(steps, forecast, np.bincount(fall, minlength=truth.size).reshape(truth.shape))
        mean += np.prod(truth.ravel()[list(fall)] / 2) * wealth(bettor)
    return bettor.grid, mean


def least_parameter(claim, steps, p, q):
    """The least θ that both directions meet, or a little more."""
    if isinstance(claim, ea.RenyiDP | ea.ZCDP):
        orders = np.geomspace(1 + 1e-5, 1e5, 4000) if isinstance(claim, ea.ZCDP) else np.array([claim.order])
        moments = [np.log(a) + np.outer(orders - 1, np.log(a / b)) for a, b in ((p, q), (q, p))]
        divergences = np.logaddexp.reduce(moments, axis=2).max(axis=0) / (orders - 1)
        return (
            1.0001 * (divergences / (orders * steps**2) if isinstance(claim, ea.ZCDP) else divergences).max()
        )
    events = np.array(list(itertools.product((0, 1), repeat=len(p))))[1:-1]
    more, less = np.append(events @ p, events @ q), np.append(events @ q, events @ p)
    if isinstance(claim, ea.GaussianDP):
        return claim.least_parameter(more, less, steps).max()
    low, high = 0, 30
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (
            (low, middle)
            if (more <= claim.largest_probability(middle, less, steps)).all()
            else (middle, high)
        )
    return high


def test_the_vector_for_a_batch():
    constraint = Constraint(np.array([[0.0, 1]]), np.array([[0, math.exp(0.5)]]), np.array([1e-5]))
    growth = log_growth(
        payoffs(constraint, np.array([0.4])), np.array([[0.2]]), np.array([[50, 50], [82, 18]])
    )
    assert growth.item() == pytest.approx(2.635819, abs=1e-6)


@pytest.mark.parametrize(
    ("claim", "steps"),
    [
        (ea.PureDP(1), 1),
        (ea.ApproxDP(1, 0.05), 3),
        (ea.GaussianDP(1), 2),
        (ea.RenyiDP(3, 1), 1),
        (ea.ZCDP(1), 2),
        (ea.TradeoffDP([(0, 1), (0.2, 0.4), (1, 0)], corners=True), 2),
    ],
    ids=str,
)
@settings(derandomize=True, database=None, deadline=None, max_examples=20)
@given(p=cells, q=cells, wrong_p=cells, wrong_q=cells, trust=st.sampled_from([0, 0.5, 1]))
def test_no_forecast_wins_on_average_against_a_true_claim(claim, steps, p, q, wrong_p, wrong_q, trust):
    truth = np.array([p, q])
    # A forecast that exaggerates the real difference is the one that comes closest to winning.
    bold = np.array([p**2 / q, q**2 / p])
    forecast = trust * bold / bold.sum(axis=1, keepdims=True) + (1 - trust) * np.array([wrong_p, wrong_q])
    grid, mean = mean_wealth(claim, steps, forecast, truth)
    assert (mean[grid >= least_parameter(claim, steps, p, q)] <= 1 + 1e-9).all()


def test_a_round_is_fair_on_the_boundary_and_wins_beyond_it():
    truth = np.array([[1, math.e], [math.e, 1]]) / (1 + math.e)
    grid, mean = mean_wealth(ea.PureDP(1), 1, FORECAST, truth, calls=3)
    assert mean[grid.searchsorted(1)] == pytest.approx(1, abs=1e-8)
    assert (mean[grid < 0.99] > 1).all()
    assert (mean[grid > 1] <= 1 + 1e-12).all()


def test_moving_the_stake_and_restarting_make_no_wealth():
    bettor = Bettor(ea.PureDP(1), 1e-9)
    bettor.stake(0.5)
    bettor.bet(1, FORECAST, np.array([[2, 8], [8, 2]]))
    before = wealth(bettor)
    resumed = Bettor(ea.PureDP(1), 1e-9, bettor.state())
    resumed.stake(0.25)
    assert wealth(resumed) == pytest.approx(before)
    resumed.forfeit()
    assert wealth(resumed) == pytest.approx(0.75 * before)


def test_the_p_value_falls_to_alpha_just_when_the_bound_passes_the_claim():
    bettor, seen = Bettor(ea.PureDP(1), 1e-3), set()
    bettor.stake(0.9)
    for _ in range(40):
        bettor.bet(1, FORECAST, np.array([[2, 8], [8, 2]]))
        seen.add((bettor.p_value <= 1e-3, bettor.bound > 1))
    assert seen == {(False, False), (True, True)}
    assert bettor.bound < math.log(4)


def test_only_an_unbroken_run_of_rejections_counts():
    bettor = Bettor(ea.PureDP(1), 1e-3)
    bettor.peak[:] = 100
    bettor.peak[10] = 0
    assert (bettor.bound, bettor.p_value) == (bettor.grid[9], 1)


@pytest.mark.parametrize("mu", [0.5, 2, 4])
def test_cells_in_the_tails_do_not_slow_a_bet_against_a_gaussian_claim(mu):
    def log_wealth(cuts):
        """On the expected counts of Gaussian noise that is half of what the claim needs."""
        chances = (
            np.array([np.diff(ndtr(cuts - centre), prepend=0, append=1) for centre in (mu, -mu)]) + 1e-12
        )
        bettor = Bettor(ea.GaussianDP(mu), 1e-300)
        bettor.stake(0.9)
        bettor.bet(1, chances, 500 * chances)
        return bettor.winnings

    assert log_wealth(np.linspace(-mu - 2, mu + 2, 7)) > 0.9 * log_wealth(np.zeros(1)) > 0
