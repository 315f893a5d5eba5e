import json

import numpy as np
import pandas as pd
import pytest

import multiarm as ma
from benchmarks.verdicts import (
    ever_won,
    orders,
    won_unbounded,
)
from multiarm.inference import verdict
from multiarm.inference.evidence import Evidence
from multiarm.inference.statistics import Statistics
from tests.logs.samples import assert_same, counts, write


def test_a_clear_gap_has_a_winner():
    report = counts([1000, 1200], [10_000, 10_000])
    b = report.arms["b"]
    assert (report.winner, b.count, b.mean, b.versus) == ("b", 10_000, 0.12, "a")
    assert 0 < b.lift_low < b.lift == pytest.approx(0.02)
    assert b.low < b.estimate == pytest.approx(0.12)
    assert "'b' wins" in repr(report)


@pytest.mark.parametrize(
    ("rewards", "trials"),
    [([0, 0], [1, 5]), ([0, 3], [3, 3]), ([0, 50], [0, 100]), ([0, 0], [0, 0])],
)
def test_too_early(rewards, trials):
    report = counts(rewards, trials)
    assert report.winner is None
    assert json.loads(json.dumps(report.to_dict(), allow_nan=False))["verdict"] == report.verdict


def test_one_arm_cannot_win():
    assert "two arms" in counts([900], [1000], arms="a").verdict


def test_it_says_how_much_more_data():
    report = counts([200, 240], [2000, 2000])
    assert 3000 < report.more_rows < 6000
    assert f"{report.more_rows:,} more" in report.verdict


def test_counts_and_events_agree():
    events = {"arm": [1] * 50 + [2] * 40, "reward": [1] * 5 + [0] * 65 + [1] * 20}
    assert_same(ma.analyze(events, period=False), counts([5, 20], [50, 40], arms=[1, 2]))
    assert ma.analyze(events).arms[2].count == 40


def test_rare_large_orders_are_allowed_for():
    for bounds in [(0, 500), None]:
        assert ever_won(np.random.default_rng(0), 500, 100, [0.1, 0.002], [10, 500], bounds) <= 0.05
    table = {"arm": ["a", "b"] * 200, "reward": [2.5, 0] * 200}
    assert ma.analyze(table).bounds == (0, 2.5)
    assert ma.analyze(table, bounds=(0, 500)).winner is None
    assert ma.analyze(table).winner is None
    assert ma.analyze(table, bounds=(0, 2.5)).winner == "a"


def test_no_verdict_without_bounds_while_the_tail_is_showing():
    random = np.random.default_rng(0)
    assert ever_won(random, 500, 100, [0.1, 0.0002], [10, 5000], None) <= 0.05
    for rate, sigma in [(0.1, 3), (0.005, 2)]:
        assert won_unbounded(orders(random, 500, 0.1, 0), orders(random, 500, rate, sigma)) <= 0.05


def test_a_far_worse_arm_still_loses_without_bounds():
    random = np.random.default_rng(0)
    assert won_unbounded(orders(random, 200, 0.1, 1), orders(random, 200, 0.005, 1, 0.05)) >= 0.9


@pytest.mark.parametrize(("refund", "paid"), [(0, 0), (-10, 0), (0, 3)])
def test_an_arm_that_has_hardly_paid_is_not_written_off(refund, paid):
    rewards = np.zeros((2, 50_000))
    rewards[0, :5000], rewards[0, -1], rewards[1, :paid] = 10, refund, 10
    table = {"arm": np.repeat(["a", "b"], 50_000), "reward": rewards.ravel()}
    report = ma.analyze(table)
    assert report.winner is None
    assert "what 'b' has earned rests on too few" in report.verdict
    assert report.arms["a"].lift_low < 0 < report.arms["b"].lift_high
    assert report.arms["a"].high < 1.1 < report.arms["b"].high
    assert ma.analyze(table, bounds=(-10, 10)).winner == "a"


@pytest.mark.parametrize("centre", [-50, 0, 500])
def test_rewards_with_no_tail_need_no_bounds(centre):
    rewards = np.random.default_rng(0).normal([centre, centre + 2] * 60)
    assert ma.analyze({"arm": ["a", "b"] * 60, "reward": rewards}).winner == "b"


def test_integer_arms_stay_integers(tmp_path):
    table = {"arm": [1, 2], "reward": [100, 300], "n": [1000, 1000]}
    for source in (table, pd.DataFrame(table), write(tmp_path / "a.csv", table)):
        report = ma.analyze(source, trials="n")
        assert (report.winner, report.arms["2"].versus, report.to_dict()["winner"]) == (2, 1, "2")
    assert counts([100, 300], [1000, 1000], "12").winner == "2"


def test_a_new_experiment_has_a_report(tmp_path):
    report = verdict.report(Evidence("ab", Statistics.empty(0, 2), left_out={"pending": 4}))
    assert (report.winner, report.leader, report.arms["a"].count) == (None, None, 0)
    assert "Left out 4" in report.save(tmp_path / "report.html").read_text()


def test_among_leaves_an_arm_out_of_the_contest():
    given = ([100, 300, 1], [1000, 1000, 1], "abc")
    assert counts(*given).winner is None
    assert counts(*given, among=["a", "b"]).winner == "b"


def test_the_command_prints_json_and_keeps_names_as_text(tmp_path, cli):
    path = write(tmp_path / "a.csv", {"Version": ["<b>", "$x$"] * 40, "Clicks": ["yes", "no"] * 40})
    page = tmp_path / "report.html"
    run = cli("analyze", path, "--arm", "version", "--reward", "clicks", "--json", "--report", page)
    assert json.loads(run.out)["winner"] == "<b>"
    assert "<b>" not in page.read_text()
    assert cli("analyze", path).code == 2


def test_a_lead_that_reverses_under_a_steady_split_is_no_win():
    days = {"day": [1, 1, 2, 2, 3, 3], "arm": list("ababab"), "trials": [5000] * 6}
    report = ma.analyze(days | {"reward": [1000, 500, 990, 510, 505, 980]})
    assert (report.winner, report.leader, report.problems[0].kind) == (None, "b", "change")
    assert "things changed" in report.plot().get_suptitle()


def test_many_tests_show_their_failed_checks_and_only_the_notes_that_they_share():
    table = {"test": list("xxyy"), "arm": list("abab"), "reward": [4987, 5074, 1000, 1300]}
    table["n"] = [49_975, 45_517, 10_000, 10_000]
    said = repr(ma.analyze(table, trials="n", by="test", control="a"))
    assert said.splitlines()[1].startswith("x: The split is nearly even")
    assert "beats the control" not in said
