"""Each learner has a leak that it shows far better than all the others do, on the same seeded runs."""

import numpy as np
import pytest

import epsaudit as ea
from epsaudit.outputs.outcomes import Failure
from epsaudit.outputs.reader import read
from epsaudit.search import config
from epsaudit.search.learners.learn import LEARNERS, learn
from epsaudit.search.learners.tails import BoundPredictor
from epsaudit.search.separation import separation


def label(side, rng, runs):
    chances = np.roll([0.3, 0.2, 0.02, 0.18, 0.3], side)
    return [Failure("ValueError", "abcde"[at] * 3) for at in rng.choice(5, runs, p=chances)]


def magnitude(side, rng, runs):
    return rng.choice([-1, 1], runs) * rng.uniform(side / 2, 1, runs)


def many_weak_shifts(side, rng, runs):
    return side * (-1) ** np.arange(24) + rng.laplace(0, 3, (runs, 24))


def rare_exact_value(side, rng, runs):
    return np.where(rng.random(runs) < 0.004, 0.37 + side / 3, rng.laplace(size=runs))


def skew(side, rng, runs):
    """Laplace noise on whole numbers, at ε = 0.05, in which every third value is a little too likely."""
    values = np.arange(-200, 201)
    odds = np.exp(-np.abs(values) / 20) * np.where(values % 3, 1, 1.3)
    return side + rng.choice(values, runs, p=odds / odds.sum())


def forbidden_corner(side, rng, runs):
    outputs = rng.random((runs, 8))
    outputs[side * (outputs[:, :3] > [0.6, 0.5, 0.6]).all(axis=1) > 0, 0] *= 0.6
    return outputs


def many_running_totals(side, rng, runs):
    return (side * (-1) ** np.arange(12) + rng.laplace(0, 3, (runs, 12))).cumsum(axis=1)


# For each learner: the outputs, the runs a side, and how many of them share their seeds.
CASES = {
    "labels": (label, 500, False),
    "threshold": (magnitude, 300, False),
    "likelihood_ratio": (many_weak_shifts, 36, True),
    "repeated_values": (rare_exact_value, 20_000, False),
    "conjunction": (forbidden_corner, 4000, False),
    "additive": (many_running_totals, 4000, True),
}


def fresh_ratio(name):
    """The log ratio that the learned event has on fresh runs, less three standard errors."""
    outputs, runs, is_paired = CASES[name]
    a, b = (read(outputs(side, np.random.default_rng(0 if is_paired else side), runs)) for side in (0, 1))
    predictor = BoundPredictor(ea.PureDP(0.1), 1, 20_000, 3, config.PICKING)
    fitted = learn(a, b, predictor, paired=runs * is_paired)
    if not fitted:
        return 0.0
    fresh = (read(outputs(side, np.random.default_rng(2 + side), 20_000)) for side in (0, 1))
    x, y = sorted((fitted.event.scores(side) > fitted.event.cut).sum() + 1 for side in fresh)[::-1]
    return np.log(x / y) - 3 * np.sqrt(1 / x + 1 / y)


def test_every_learner_has_a_case():
    assert {learner.__name__ for learner in LEARNERS} == {*CASES, "residues"}


@pytest.mark.parametrize("name", CASES)
def test_an_event_shows_more_with_the_learner(name):
    ratio = fresh_ratio(name)
    with config.switched_off(name):
        assert ratio > max(1.02 * fresh_ratio(name), 0.3)


def test_a_skew_with_a_period_is_put_as_a_residue():
    def excess():
        a, b = (read(skew(side, np.random.default_rng(side), 3000)) for side in (0, 1))
        claim = ea.PureDP(0.05)
        return learn(a, b, BoundPredictor(claim, 1, 20_000, 3, 0.2), for_a_verdict=True).excess(claim, 1)

    found = excess()
    with config.switched_off("residues"):
        assert found > max(excess() + 0.3, 2)


def test_a_model_of_the_noise_places_the_cut_from_few_runs():
    """The ratio of Laplace noise is greatest beyond the centres, so the best event starts at one."""

    def error():
        cuts = []
        for seed in range(8):
            a, b = (read(side + np.random.default_rng(seed).laplace(size=200)) for side in (0, 1))
            event = learn(a, b, BoundPredictor(ea.PureDP(1), 1, 5000, 3, config.PICKING), paired=200).event
            cuts.append(event.cut / event.terms[0].weight)
        return np.mean(np.minimum(np.abs(cuts), np.abs(np.subtract(cuts, 1))))

    modelled = error()
    with config.switched_off("forecast"):
        assert modelled < error()


def test_a_pair_that_moves_only_the_largest_value_is_separated():
    def outputs(last):
        rng = np.random.default_rng(0)
        return read(
            rng.permuted(np.tile([*[-1.0] * 99, last], (128, 1)), axis=1) + rng.normal(size=(128, 100))
        )

    found = separation(outputs(0), outputs(1), 128)
    with config.switched_off("extremes"):
        assert found > 0.2 > separation(outputs(0), outputs(1), 128)


@pytest.mark.parametrize("shift", [0.001, 1])
def test_three_runs_with_shared_seeds_rank_pairs_exactly(shift):
    noise = np.random.default_rng(0).laplace(size=3)
    one, two = (separation(read(noise), read(noise + steps * shift), 3) for steps in (1, 2))
    assert two == pytest.approx(2 * one) and one > 0


def test_a_few_paired_runs_that_agree_by_chance_do_not_outweigh_many_others():
    a, b = np.random.default_rng(0).normal(size=(2, 500))
    b[:3] = a[:3] + 2
    # Sides that do not differ are this far apart about once in ten thousand.
    assert separation(read(a), read(b), paired=3) < 0.25
