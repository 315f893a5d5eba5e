import numpy as np
import pytest

from multiarm.inference.evidence import Losses
from multiarm.inference.statistics import Statistics
from tests.inference.cases import analyse, binary


def kinds(report):
    return [problem.kind for problem in report.problems]


@pytest.mark.parametrize("split", [None, "uniform", {"a": 1, "b": 1}])
def test_lost_rows_withhold_the_winner(split):
    report = analyse(binary([4987, 5074], [49_975, 45_517]), {"split": split})
    assert (report.winner, kinds(report)) == (None, ["split"])
    assert "'b' has 45,517 rows instead of about 47,746" in report.problems[0].detail


@pytest.mark.parametrize("split", [False, {"a": 11, "b": 10}])
def test_saying_which_split_was_meant_gives_the_winner(split):
    assert analyse(binary([4987, 5074], [49_975, 45_517]), {"split": split}).winner == "b"


def test_a_plainly_uneven_split_is_questioned_only_against_a_stated_one():
    sums = binary([700, 500], [7000, 3000])
    assert analyse(sums).winner == "b"
    assert kinds(analyse(sums, {"split": "uniform"})) == ["split"]


def test_logged_probabilities_show_lost_rows():
    said = repr(analyse(binary([530, 470], [5300, 4700], 0.5)))
    assert "rows were lost" in said
    assert "no chance" not in said
    moving = np.array([[0.5, 0.5], [0.8, 0.2]])
    assert not analyse(binary(100, 10_000 * moving, moving)).problems
    assert kinds(analyse(binary(100, [10_000, 8500] * moving, moving))) == ["split"]


@pytest.mark.parametrize(
    "shares",
    [
        [[0.5, 0.5, 0], [1 / 3, 1 / 3, 1 / 3]],  # an arm came late
        [[0.5, 0.5, 0], [0.5, 0, 0.5]],  # it replaced another
        [[0.5, 0.1], [0.1, 0.5]],  # part of a larger test
    ],
)
def test_arms_that_are_absent_are_not_taken_for_lost_rows(shares):
    trials = 60_000 * np.array(shares)
    assert not analyse(binary(trials / 10, trials, shares)).problems


def swapped(*later):
    """20% against 10% for two epochs, then these (hits, trials)."""
    hits, trials = zip(*[([2000, 300], [10_000, 3000])] * 2, *later, strict=True)
    return binary(hits, trials), {"labels": [f"s{epoch}-x" for epoch in range(len(hits))]}


def test_when_the_best_arm_changes_the_verdict_says_so():
    sums, labels = swapped(([60, 2000], [600, 10_000]))
    assert analyse(sums).winner == "a"
    report = analyse(sums, **labels)
    assert (report.winner, report.leader, kinds(report)) == (None, "b", ["change"])
    assert "things changed" in report.verdict
    assert report.arms["b"].probability_best > 0.99


def test_a_new_best_arm_wins_once_it_is_ahead_over_all():
    sums, labels = swapped(([5000, 10_000], [50_000, 50_000]))
    report = analyse(sums, **labels)
    assert report.winner == "b"
    assert "Things changed" in report.verdict


def test_a_winner_that_fell_with_no_rival_beside_it_gets_a_caveat():
    for hits, fell in ((3000, True), (6000, False)):
        sums, labels = swapped(([hits, 2], [30_000, 15]))
        assert ("things changed" in analyse(sums, **labels).verdict) == fell


def test_a_gap_that_only_shrinks_is_no_change():
    sums, labels = swapped(([200, 100], [10_000, 10_000]))
    assert analyse(sums, **labels).winner == "a"


def test_late_rewards_that_would_overturn_the_verdict_withhold_it():
    sums = binary([500, 225], 5000)
    late = Losses(late=[0, 525], late_total=[0, 525], window=7200, delays={0.5: 600, 0.9: 7000})
    report = analyse(sums, losses=late)
    assert (report.winner, kinds(report), report.arms["b"].late) == (None, ["late"], 525)
    assert "A window of 2 hours" in repr(report)
    assert "50% came within 10 minutes" in repr(report)
    assert analyse(sums, losses=Losses(late=[90, 40], late_total=[90, 40])).winner == "a"


def test_late_refunds_that_would_bar_the_leader_withhold_the_verdict():
    asked = {"control": "a", "metrics": {"refunds": "min"}}
    sales, metrics = binary([1000, 1300], 10_000), {"refunds": binary([[20, 20]], 10_000)}
    assert analyse(sales, asked, metrics=metrics).winner == "b"
    losses = Losses(metrics={"refunds": {"late": [0, 200], "late_total": [0, 200]}})
    report = analyse(sales, asked, metrics=metrics, losses=losses)
    assert (report.winner, kinds(report)) == (None, ["late"])
    assert report.metrics["refunds"].arms["b"].late == 200


def test_repeat_orders_dropped_as_duplicates_point_to_track():
    losses = Losses(duplicates=[0, 600], duplicate_total=[0, 600])
    report = analyse(binary([500, 300], 5000), losses=losses)
    assert (report.winner, kinds(report)) == (None, ["duplicates"])
    assert "track" in report.verdict


def test_rewards_missing_in_one_arm_are_the_diagnosis():
    report = analyse(binary([500, 500], [5000, 3500], 0.5), losses=Losses(missing=[0, 1500]))
    assert (report.winner, kinds(report), report.arms["b"].missing) == (None, ["missing"], 1500)
    assert analyse(binary([300, 500], 3500, 0.5), losses=Losses(missing=[1480, 1500])).winner == "b"


def test_the_split_counts_units():
    reward = np.concatenate([np.arange(10_000) % 5000 < 600, np.arange(5000) < 500]) * 1.0
    unit = np.concatenate([np.arange(10_000) % 5000, 5000 + np.arange(5000)])
    units = Statistics.from_rows(reward, None, unit, 10_000).as_units()
    pasted = analyse(units.grouped(np.arange(10_000) // 5000, 2), {"split": "uniform"})
    clean = analyse(binary([600, 500], 5000))
    assert (pasted.problems, pasted.verdict[:20]) == ([], clean.verdict[:20])
    assert pasted.arms["a"].lift_low == pytest.approx(clean.arms["a"].lift_low)


@pytest.mark.parametrize(
    ("swing", "lift", "least", "most"), [(0.08, 0, 0, 2), (0.08, 0.3, 40, 40), (0, 0.04, 37, 40)]
)
def test_a_gap_that_swings_from_day_to_day_must_be_clear_of_its_swings(swing, lift, least, most):
    random = np.random.default_rng(0)
    rates = 0.05 * np.exp(swing * random.normal(size=(40, 14, 2))) * [1, 1 + lift]
    days = binary(random.binomial(50_000, rates), 50_000)
    reports = [analyse(days[run].sum(0), timeline=days[run]) for run in range(40)]
    assert least <= sum(each.winner is not None for each in reports) <= most


def test_a_lead_in_every_period_stands_however_much_its_size_varies():
    days = binary(np.outer([500, 400, 9000, 600, 500, 300], [1, 1.3]), 50_000)
    assert analyse(days.sum(0), timeline=days).winner == "b"


def test_a_lead_that_comes_from_weekends_alone_usually_stands():
    lift = np.where(np.arange(28) % 7 > 4, 1.6, 1)
    days = binary(
        np.random.default_rng(0).binomial(1800, 0.1 * lift[:, None] ** [0, 1], (40, 28, 2)), 1800
    )
    assert (
        sum(analyse(days[run].sum(0), timeline=days[run]).winner == "b" for run in range(40)) >= 28
    )


def test_a_rival_whose_gap_is_in_doubt_is_not_beaten_and_fails_no_check():
    days = binary([[2500, 2490, 2150], [2480, 2500, 2450]], 50_000)
    assert analyse(days.sum(0)).beaten == ["c"]
    report = analyse(days.sum(0), timeline=days)
    assert (report.beaten, report.problems) == ([], [])
    report = analyse(days.sum(0), {"control": "c"}, timeline=days)
    assert (report.beat_control, kinds(report)) == ([], ["unsteady"])


def test_a_reversal_between_two_days_does_not_hide_their_swing():
    days = binary([[2900, 2500], [2200, 3300]], 50_000)
    assert analyse(days.sum(0)).winner == "b"
    assert kinds(analyse(days.sum(0), timeline=days)) == ["unsteady"]
