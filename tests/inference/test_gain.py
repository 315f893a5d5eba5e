import math

import numpy as np
import pytest

from multiarm.inference.statistics import Statistics
from tests.inference.cases import analyse, binary

SHARES = np.array([[0.5, 0.5], [0.1, 0.9]])
TRIALS = 10_000 * SHARES
LOGGED = binary(TRIALS * [[0.1, 0.2], [0.3, 0.4]], TRIALS, SHARES)


@pytest.mark.parametrize(("control", "expected"), [("a", 0.07), ("b", -0.03), (None, 0.02)])
def test_the_gain_from_logged_probabilities_ignores_a_rising_rate(control, expected):
    gain = analyse(LOGGED, {"control": control}, labels=["s0", "s1"]).gain
    assert (gain.value, gain.versus) == (pytest.approx(expected), control)
    assert expected - 0.04 < gain.low < gain.value < gain.high < expected + 0.04


@pytest.mark.parametrize(("control", "part"), [("a", 1), (None, 0.5)])
@pytest.mark.parametrize("later", [0.2, 0.25])
def test_the_gain_over_a_beaten_arm_rests_on_the_time_when_it_ran(control, part, later):
    trials = np.array([[2000, 2000], [2, 15_998]])
    shares = trials / trials.sum(1, keepdims=True)
    sums = binary([[200, 400], [0, round(15_998 * later)]], trials, shares)
    gain = analyse(sums, {"control": control}, labels=["s0-x", "s1-x"]).gain
    assert gain.value == pytest.approx(0.1 * (part - 0.1), rel=0.02)
    if_it_stayed = 0.8 * part * (later - 0.1) + 0.2 * (part - 0.5) * 0.1
    assert gain.low < if_it_stayed < gain.high


@pytest.mark.parametrize("clicks", [4, 6, 8])
def test_a_beaten_control_may_have_overtaken_unseen(clicks):
    trials = np.array([[2000, 2000], [40, 35_960]])  # it has gone from 10% to 20%
    sums = binary([[200, 320], [clicks, 5754]], trials, trials / [[4000], [36_000]])
    report = analyse(sums, {"control": "a"}, labels=["s0-x", "s1-x"])
    assert report.gain.low < 0.1 * 0.03 - 0.9 * 0.04 < report.gain.high
    assert "A holdout would measure it better" in repr(report)


def test_a_holdout_is_preferred_and_held_traffic_is_left_out():
    others = binary([[100, 0], [200, 0], [0, 9000]], [[1000, 0], [1000, 0], [0, 9000]])
    sums = Statistics.stack([LOGGED, others], np.concatenate)
    labels = ["s0", "s1", "s0-x-holdout", "s1-x-holdout", "held-1"]
    report = analyse(sums, {"control": "a"}, labels=labels)
    assert report.gain.value == pytest.approx(0.12)
    assert "the holdout" in repr(report)


def test_there_is_no_gain_without_probabilities():
    assert math.isnan(analyse(binary([1, 2], 10)).gain.value)


def contextual(desktop, phone, usual):
    """`usual` is the probability of a on each device."""
    shares = np.array([[each, 1 - each] for each in usual])
    sums = binary(20_000 * shares * [desktop, phone], 20_000 * shares, shares).sum(0)
    return analyse(sums, labels=["s0"], contextual=True)


def test_a_policy_that_suits_each_device_beats_every_arm():
    report = contextual([0.4, 0.1], [0.1, 0.25], [0.95, 0.05])
    assert (report.winner, report.beaten, report.gain_over_best.versus) == (None, [], "a")
    assert report.gain_over_best.value == pytest.approx(0.31375 - 0.25)
    assert report.verdict.startswith("The policy beats every single arm")


def test_an_arm_wins_only_once_the_policy_itself_has_settled_on_it():
    assert contextual([0.4, 0.1], [0.1, 0.25], [0.5, 0.5]).winner is None
    assert contextual([0.4, 0.1], [0.3, 0.1], [0.95, 0.95]).winner == "a"
