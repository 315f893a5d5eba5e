import numpy as np
import pandas as pd
import pytest

import multiarm as ma
from tests.logs.samples import assert_figures, counts, write


@pytest.mark.parametrize("as_file", [False, True])
@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"reward": [1, 11]}, {"trials": "n"}, "Row [23].*'11'.*count of successes"),
        ({"reward": [1, 0.25]}, {"trials": "n"}, "Row [23].*count of successes"),
        ({"n": [10, 2.5]}, {"trials": "n"}, "Row [23].*whole number"),
        ({"probability": [0.5, 0]}, {}, "Row [23].*above 0"),
        ({"probability": [0.5, 1.5]}, {}, "Row [23].*at most 1"),
        ({"reward": [1, 7]}, {"bounds": (0, 5), "trials": False}, "Row [23].*at most 5"),
        ({"reward": ["1", "n/a"]}, {}, "Row [23].*not a number"),
        ({"arm": ["a", "Total"]}, {}, "totals row"),
        ({"arm": ["a", "A"]}, {}, "only in case"),
        ({}, {"reward": "rewards"}, "Did you mean 'reward'"),
        ({}, {"among": ["c"]}, "Unknown arm"),
        ({}, {"confidence": 95}, "confidence is 95"),
        ({"arm": [], "reward": [], "n": []}, {}, "no rows"),
    ],
)
def test_bad_input_is_refused(tmp_path, as_file, changes, options, message):
    table = {"arm": ["a", "b"], "reward": [1, 0], "n": [10, 10]} | changes
    with pytest.raises(ma.InputError, match=message):
        ma.analyze(write(tmp_path / "a.csv", table) if as_file else table, **options)


def test_totals_by_arm_are_not_counted_twice(tmp_path):
    table = {"week": [1, 1, "Total", "Total"], "arm": list("abab"), "reward": [20, 40] * 2}
    table["n"] = [200] * 4
    for source in (table, write(tmp_path / "a.csv", table)):
        for options in ({"trials": "n"}, {}):
            with pytest.raises(ma.InputError, match=r"Row [34] .*'week' is 'Total'"):
                ma.analyze(source, **options)
        assert ma.analyze(source, trials="n", totals="skip").arms["a"].count == 200


@pytest.mark.parametrize("name", ["All", "All arms", "Gesamtergebnis", "Total général", "Итого"])
def test_a_totals_row_by_another_name_is_no_arm(name):
    table = [10, 20, 30], [100, 100, 200], ["a", "b", name]
    with pytest.raises(ValueError, match="totals row"):
        counts(*table)
    assert list(counts(*table, totals="skip").arms) == ["a", "b"]


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_trials_that_may_be_thousands_are_not_read_as_units(delimiter, tmp_path):
    path = tmp_path / "counts.txt"
    path.write_text("arm,reward,n\na,3,900\nb,9,10.000\n".replace(",", delimiter))
    with pytest.raises(ValueError, match=r"Row 3 .* ambiguous"):
        ma.analyze(path, trials="n")
    assert ma.analyze(path, trials="n", decimal=",").arms["b"].count == 10_000
    assert ma.analyze(path, trials="n", decimal=".").arms["b"].count == 10
    path.write_text("arm,reward,n\na,3,1900.000\nb,9,10.000\n".replace(",", delimiter))
    assert ma.analyze(path, trials="n").arms["b"].count == 10


@pytest.mark.parametrize("marker", ["NA", "null", "NaN", "None", "#N/A", "undefined", "(not set)"])
def test_a_missing_marker_is_no_arm(saved, marker):
    table = saved({"arm": ["a", "b", marker] * 100, "reward": [0, 0, 1] * 100})
    with pytest.raises(ma.InputError, match=r"Row [34] .* (missing|error)"):
        ma.analyze(table)
    assert ma.analyze(table, case="keep").winner == marker


def test_a_region_may_be_named_na():
    table = {"region": ["NA", "NA", "EU", "EU"], "arm": ["none", "b"] * 2, "reward": [0, 1] * 2}
    assert list(ma.analyze(table, by="region")) == ["EU", "NA"]


@pytest.mark.parametrize("empty", ["", "NA"])
def test_a_blank_reward(saved, empty):
    table = saved(f"arm,reward,n\na,30,1000\na,{empty},50\nb,60,1000\n")
    with pytest.raises(ma.InputError, match=r'Row [23] .*blank="zero".*blank="skip"'):
        ma.analyze(table, trials="n")
    assert ma.analyze(table, trials="n", blank="zero").arms["a"].mean == 30 / 1050
    skipped = ma.analyze(table, trials="n", blank="skip")
    assert skipped.arms["a"].mean == 30 / 1000
    assert "no reward: 1 of 'a'" in repr(skipped)


@pytest.mark.parametrize(("row", "mean"), [("a,2,1", 32 / 1001), ("a,1,0", 31 / 1000)])
def test_only_an_arms_totals_must_be_possible(saved, row, mean):
    report = ma.analyze(saved(f"arm,reward,n\na,30,1000\n{row}\nb,60,1000\n"), trials="n")
    assert report.arms["a"].mean == mean
    assert "In 1 row, 'reward' is more than" in repr(report)


def test_a_row_of_totals_with_no_name(saved):
    text = "arm,reward,n\na,30,1000\nb,60,1000\n,90,2000\n"
    with pytest.raises(ma.InputError, match='totals="skip"'):
        ma.analyze(saved(text))
    assert_figures(ma.analyze(saved(text), totals="skip"), counts([30, 60], [1000, 1000]))
    with pytest.raises(ma.InputError, match="needs a name"):
        ma.analyze(saved(text.replace("90,2000", "9,200")), totals="skip")


def test_summaries_keep_the_mean_and_variance_of_their_rows(saved):
    random = np.random.default_rng(0)
    log = pd.DataFrame({"arm": ["a", "b"] * 2000, "reward": random.normal([1e8, 1e8 + 0.2] * 2000)})
    table = saved(log.groupby("arm").reward.agg(["count", "mean", "var"]).reset_index())
    report, rows = ma.analyze(table, trials="count", mean="mean", variance="var"), ma.analyze(log)
    assert report.winner == "b"
    assert report.arms["b"].lift == pytest.approx(rows.arms["b"].lift, abs=1e-6)
    assert report.arms["b"].lift_low == pytest.approx(rows.arms["b"].lift_low, abs=0.01)


@pytest.mark.parametrize("variance", [None, "variance"])
def test_summaries_of_successes_are_as_their_counts(variance):
    table = {"arm": ["a", "b"], "n": [1000] * 2, "rate": [0.1, 0.2], "variance": [0.09, 0.16]}
    report = ma.analyze(table, mean="rate", variance=variance)
    assert_figures(report, counts([100, 200], [1000, 1000]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blank": "drop"}, "Unknown blank option"),
        ({"cumulative": "yes"}, "a switch"),
        ({"unit": "user"}, "Unknown column 'user'"),
        ({"unit": True}, "must name a column"),
        ({"variance": "reward"}, "without mean"),
        ({"mean": "reward", "variance": "std"}, "squared standard deviations"),
        ({"mean": "reward", "trials": False}, "trials="),
        ({"trials": "n", "cap": 0.5}, "cap needs single rewards"),
        ({"probability": {"a": 1}}, "no share for 'b'"),
        ({"arm_columns": "reward"}, "not a list"),
        ({"control": "c"}, "Unknown arm 'c'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ma.InputError, match=message):
        ma.analyze({"arm": ["a", "b"], "reward": [1, 0], "n": [10, 10]}, **options)


def test_rates_are_read_as_the_counts_that_they_stand_for():
    rates = ma.analyze({"arm": [*"ab"], "n": [900, 800], "ctr": [0.1, 0.2]}, mean="ctr", trials="n")
    counts = ma.analyze({"arm": [*"ab"], "n": [900, 800], "reward": [90, 160]}, trials="n")
    assert rates.verdict == counts.verdict
    assert rates.arms["b"].lift_low == pytest.approx(counts.arms["b"].lift_low)
