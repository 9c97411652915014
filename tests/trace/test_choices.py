"""Weighted choices, whose loss depends on the other records. No verdict here depends on the seed."""

import numpy as np
import pytest

import epsaudit as ea
from mechanisms.gallery.catalogue import GALLERY

ONE = ea.PureDP(1)


def pick(scores, rng):
    weights = np.exp(scores - scores.max())
    return int(rng.choice(len(scores), p=weights / weights.sum()))


def vote(factor):
    return lambda votes, rng: pick(factor * np.bincount(votes, minlength=15), rng)


def majority(factor):
    return lambda bits, rng: bool(rng.random() < 1 / (1 + np.exp(-factor * (2 * bits - 1).sum())))


def median(factor):
    cuts = np.linspace(0, 1, 12)
    return lambda data, rng: pick(-factor * np.abs((data[:, None] < cuts).sum(axis=0) - len(data) / 2), rng)


VOTES = ea.Records(ea.Integer(0, 14), "replace")


@pytest.mark.parametrize(
    ("family", "claim", "neighbors", "sound"),
    [
        (vote, ONE, VOTES, 0.5),
        (vote, ea.ZCDP(1 / 8), VOTES, 0.5),
        (vote, ONE, ea.Records(ea.Integer(0, 14), "add_remove"), 1.0),
        (majority, ONE, ea.Records(ea.Integer(0, 1), "replace", size=20), 0.5),
        (median, ONE, ea.Records(ea.Real(0, 1), "replace"), 0.5),
    ],
)
def test_scores_that_are_a_fifth_too_sharp_overspend(family, claim, neighbors, sound):
    assert ea.trace(family(sound), claim, neighbors, seed=0).verdict == "within_claim"
    assert ea.trace(family(1.2 * sound), claim, neighbors, seed=0).verdict == "overspent"


def test_a_change_that_raises_some_scores_and_lowers_others_is_tried():
    sites = GALLERY["best_sites"]
    sound, twin = (
        ea.trace(sites.calibrated(function), sites.claim, sites.neighbors, seed=0)
        for function in (sites.sound, sites.twin)
    )
    assert (sound.verdict, twin.verdict) == ("within_claim", "overspent")


def test_a_choice_that_only_a_far_larger_crowd_would_settle_is_no_pass():
    found = ea.trace(vote(0.001), ea.PureDP(0.0015), VOTES, seed=0)
    assert (found.verdict, found.findings[0].kind) == ("inconclusive", "weights")
    assert "test_choices.py" in found.reason


def test_coins_that_each_read_one_record_still_pass():
    def responses(bits, rng):
        return rng.random(len(bits)) < np.where(bits, np.e, 1) / (1 + np.e)

    bits = ea.Records(ea.Integer(0, 1), "replace", size=6)
    assert ea.trace(responses, ONE, bits, seed=0).verdict == "within_claim"
    answers = ea.Queries(6, "l1", bounds=(0, 1), integer=True)
    assert ea.trace(responses, ONE, answers, seed=0).verdict == "within_claim"
