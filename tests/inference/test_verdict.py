import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import multiarm as ma
from multiarm.inference.evidence import Problem, Question, epoch
from multiarm.inference.statistics import Statistics
from tests.inference.cases import analyse, binary, rows


def test_a_clean_win_is_one_line_and_a_table():
    report = analyse(binary([1000, 1200], 10_000))
    assert repr(report).splitlines()[0] == report.verdict
    assert (report.winner, report.beaten, report.notes, report.good_enough) == (
        "b",
        ["a"],
        [],
        None,
    )


def test_a_failed_check_comes_second_and_nothing_is_claimed():
    found = [Problem("totals", "Cause. Remedy.")]
    report = analyse(binary([1000, 1200], 10_000), {"margin": 1, "control": "a"}, problems=found)
    assert repr(report).splitlines()[1] == "Cause. Remedy."
    assert (report.winner, report.good_enough, report.beaten, report.beat_control) == (
        None,
        None,
        [],
        [],
    )


def test_lower_is_better_mirrors_higher_is_better():
    hits = np.array([1000, 1200, 1500])
    low, high = (
        analyse(binary(hits, 10_000), {"goal": "min"}),
        analyse(binary(10_000 - hits, 10_000)),
    )
    assert (low.winner, low.beaten, low.arms["a"].estimate) == ("a", ["b", "c"], 0.1)
    for one, other in zip(low.arms.values(), high.arms.values(), strict=True):
        assert (one.lift_low, one.lift_high) == pytest.approx((-other.lift_high, -other.lift_low))
        assert one.probability_best == pytest.approx(other.probability_best, abs=1e-6)
    assert [name for name, _ in low.ranked()] == ["a", "b", "c"]


def test_which_arms_beat_the_control_and_by_what_share():
    report = analyse(binary([1000, 1020, 1300], 10_000), {"control": "a"})
    assert report.beat_control == ["c"]
    assert 0 < report.arms["c"].relative_low < report.arms["c"].relative_lift == pytest.approx(0.3)
    assert "+30.0%" in repr(report)
    assert len(report.plot().axes) == 3


def test_a_tie_says_how_close_it_is_and_a_margin_ends_it():
    sums = binary([20_000, 20_010, 10_000], 100_000)
    report = analyse(sums)
    assert (report.winner, report.beaten, report.more_rows) == (None, ["c"], None)
    assert "'a' differs from it by at most 0.006" in report.verdict
    assert analyse(sums, {"margin": 0.01}).good_enough == "b"
    assert analyse(sums, {"margin": 0.004}).good_enough is None
    assert analyse(sums, {"margin": 0.004}).more_rows > 0


def test_a_verdict_on_the_range_seen_says_what_would_overturn_it():
    sums = rows([10] * 300 + [0] * 2700, [10] * 600 + [0] * 2400)
    report = analyse(sums)
    assert "'b' wins if rewards stay between 0 and 10" in report.verdict
    assert "'a' would need unseen rewards of about 1,001 once in 1,000" in repr(report)
    assert "unseen" not in repr(analyse(sums, {"cap": 10}))
    assert analyse(sums, {"cap": 5000}).winner is None


def test_an_arm_worse_than_the_control_on_a_metric_cannot_win():
    question = {"control": "a", "metrics": {"refunds": "min"}}
    sales, refunds = binary([[1000, 1300, 1600]], 10_000), binary([[100, 100, 200]], 10_000)
    report = analyse(sales, question, metrics={"refunds": refunds})
    assert report.winner == "b"
    assert "'c' cannot win, since it is worse than 'a' on 'refunds'" in report.verdict
    assert report.metrics["refunds"].arms["c"].relative_lift == pytest.approx(1)
    report = analyse(sales[:, ::2], question, metrics={"refunds": refunds[:, ::2]})
    assert (report.winner, report.problems[0].kind) == (None, "metric")
    assert "refunds" in report.verdict


def test_each_further_cap_or_window_needs_more_evidence():
    sums = binary([400, 495], 4000)
    assert (analyse(sums).winner, analyse(sums, {"analyses": 3}).winner) == ("b", None)
    assert 0.049 < sum(Question(analyses=k).alpha for k in range(1, 1000)) <= 0.05


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"goal": "low"}, "goal is 'low'"),
        ({"control": "z"}, "Unknown arm 'z'"),
        ({"margin": -1}, "margin is -1"),
        ({"cap": 0, "bounds": (0, 1)}, "cap is 0"),
        ({"split": {"a": 1}}, "no share for 'b'"),
        ({"split": {"a": 1, "b": 0}}, "share of 'b' is 0"),
    ],
)
def test_a_bad_question_is_refused(question, message):
    with pytest.raises(ma.InputError, match=message):
        analyse(binary([1, 2], 10), question)


REWARDS = st.sampled_from([0, 1, -5, 1e100, -1e100, 1e-200]) | st.floats(-1e6, 1e6)
ROW = st.tuples(
    REWARDS, st.sampled_from([1, 0.5, 0.01, 1e-30]), st.integers(0, 5), st.sampled_from([1, 1, 150])
)


@settings(deadline=None, max_examples=60)
@given(st.lists(ROW, max_size=12), st.sampled_from(["max", "min"]), st.booleans())
def test_any_rows_give_a_report_that_agrees_with_itself(drawn, goal, contextual):
    *columns, copies = np.array(drawn, float).reshape(-1, 4).T
    reward, probability, cell = np.repeat(columns, copies.astype(int), 1)
    sums = Statistics.from_rows(reward, probability, cell.astype(int), 2, 3)
    with np.errstate(all="raise", under="ignore"):
        question = {"goal": goal, "control": "a", "margin": 1}
        report = analyse(sums, question, labels=["s0", "s1"], contextual=contextual)
    json.dumps(report.to_dict(), allow_nan=False)
    assert repr(report).startswith(report.verdict)
    assert report.winner in (None, report.leader)
    for arm in report.arms.values():
        assert not arm.count or arm.low <= arm.estimate <= arm.high


def test_epochs_come_two_to_each_doubling():
    assert epoch([0, 99, 100, 141, 142, 200, 9999, 10**7]).tolist() == [0, 0, 1, 1, 2, 3, 14, 34]
