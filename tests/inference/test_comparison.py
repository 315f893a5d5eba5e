import numpy as np
import pytest

from multiarm.inference.comparison import Comparison
from multiarm.inference.evidence import Question
from multiarm.inference.statistics import Statistics
from tests.inference.cases import analyse, binary, rows


def looks(seed, runs, users, rates, count=100):
    hits = np.random.default_rng(seed).binomial(users, rates, (runs, count, 1, len(rates)))
    return binary(hits.cumsum(1), users * np.arange(1, count + 1)[:, None, None])


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5, 0.97])
def test_an_arms_interval_holds_at_every_look(rate):
    means = Comparison(looks(0, 400, 50, [rate], 40)).means
    assert ((means.low > rate) | (means.high < rate)).any(1).mean() <= 0.05


@pytest.mark.parametrize(("rate", "arms"), [(0.1, 2), (0.5, 2), (0.01, 2), (0.1, 5)])
def test_equal_arms_survive_100_looks(rate, arms):
    found = Comparison(looks(1, 300, 100, [rate] * arms))
    assert found.decided.any(1).mean() <= 0.05
    assert found.beaten.any((1, 2)).mean() <= 0.05


def test_a_relative_lift_holds_at_every_look():
    found = Comparison(looks(2, 400, 200, [0.02, 0.03], 40))
    _, relative = found.over(np.zeros((400, 40), int))
    assert ((relative.low > 0.5) | (relative.high < 0.5))[..., 1].any(1).mean() <= 0.05


def test_good_enough_is_seldom_said_of_an_arm_beyond_the_margin():
    found = Comparison(looks(3, 400, 200, [0.1, 0.1101], 50), Question(margin=0.01))
    assert (found.good_enough & (found.leader == 0)).any(1).mean() <= 0.05
    assert found.good_enough.any(1).mean() > 0.8


def test_ten_against_twelve_percent_takes_under_7800_rows():
    found = Comparison(looks(4, 1000, 100, [0.1, 0.12], 39))
    assert (found.decided & (found.leader == 1)).any(1).mean() > 0.5


@pytest.mark.parametrize(("hits", "trials"), [([0, 20], [1000, 1000]), ([1, 1000], [110, 10_000])])
def test_a_poor_arm_loses_on_few_rows(hits, trials):
    assert analyse(binary(hits, trials)).winner == "b"


@pytest.mark.parametrize(("goal", "price"), [("max", 10), ("min", 0.3)])
def test_without_a_cap_a_lead_must_be_worth_many_orders(goal, price):
    def winner(times, **question):
        sums = rows(*([size, *[0] * 9] * times for size in (price, price / 2)))
        return analyse(sums, {"goal": goal, **question}).winner

    assert (winner(66), winner(66, cap=price)) == (None, "a" if goal == "max" else "b")
    assert winner(75) == winner(66, cap=price)


def test_a_change_of_units_changes_nothing():
    random = np.random.default_rng(4)
    x, p, cell = random.random(300), random.uniform(0.3, 0.7, 300), np.arange(300) % 6
    plain = Comparison(Statistics.from_rows(x, p, cell, 3, 2), Question(bounds=(0, 1)))
    moved = Statistics.from_rows(200 * x - 30, p, cell, 3, 2)
    moved = Comparison(moved, Question(bounds=(-30, 170)))
    assert moved.means.low == pytest.approx(200 * plain.means.low - 30)
    assert moved.threat == pytest.approx(200 * plain.threat)


def test_a_huge_offset_keeps_the_winner_and_its_lift():
    rewards = np.random.default_rng(0).random((2, 10_000)) < [[0.1], [0.13]]
    plain, moved = analyse(rows(*rewards)), analyse(rows(*rewards + 1e8))
    assert plain.winner == moved.winner == "b"
    assert moved.arms["b"].lift_low == pytest.approx(plain.arms["b"].lift_low, rel=1e-4)
    assert "100000000.1" in repr(moved).replace(",", "")


def test_a_constant_reward_has_no_spread():
    report = analyse(rows([0.04] * 500, [0.04] * 700))
    assert [(arm.lift_low, arm.lift, arm.lift_high) for arm in report.arms.values()] == [
        (0,) * 3
    ] * 2
    assert report.winner is None
    assert "-0" not in repr(report)


def test_arms_that_never_met_are_not_compared():
    report = analyse(binary([[500, 0], [0, 2500]], [[5000, 0], [0, 5000]]))
    assert "never ran side by side" in report.verdict
    assert (report.winner, report.more_rows, report.beaten) == (None, None, [])


def test_the_forecast_of_more_data_is_just_enough():
    hits, trials = np.array([[200, 345]]), np.array([[2000, 3000]])
    growth = Comparison(binary(hits, trials)).growth
    assert Comparison(binary(hits * growth * 1.05, trials * growth * 1.05)).decided
    assert not Comparison(binary(hits * growth * 0.9, trials * growth * 0.9)).decided
