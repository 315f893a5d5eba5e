import numpy as np
import pandas as pd
import pytest

import multiarm as ma
from tests.logs.samples import assert_figures, assert_same, counts, shifting_log, users


def test_columns_that_are_not_used_may_hold_anything(tmp_path):
    (tmp_path / "a.csv").write_text("x,x,arm,reward\n1,2,1,3\n1,2,2,4\n")
    nested = {"tags": [["new"], []], "arm": {"x": 1, "y": 2}.values(), "reward": [3, 4]}
    for table in (tmp_path / "a.csv", nested):
        assert ma.analyze(table).arms[2].mean == 4


def test_a_column_of_scores_named_probability_makes_no_winner():
    random = np.random.default_rng(0)
    score, arm = random.beta(2, 5, 40_000), random.integers(0, 2, 40_000)
    chance = np.minimum(score + 0.3 * arm, 1)
    log = {"arm": arm, "reward": random.random(40_000) < score, "probability": chance}
    assert ma.analyze(log).winner is None
    assert "check that each is the chance" in repr(ma.analyze(log))


@pytest.mark.parametrize("name", ["propensity", "propensity_score", "Action Prob", "pscore"])
def test_probabilities_are_found_under_their_usual_names(name):
    log = pd.DataFrame(shifting_log(2, 6000)).drop(columns="day").sample(frac=1, random_state=0)
    assert_same(ma.analyze(log.rename(columns={"probability": name})), ma.analyze(log))
    assert ma.analyze(log.drop(columns="probability")).winner is not None


@pytest.mark.parametrize("name", ["trials", "Visitors", "n", "num_users", "impressions", "views"])
def test_counts_are_never_read_as_single_rewards(saved, name):
    table = saved({"arm": ["a", "b"] * 20, "reward": [450, 100] * 20, name: [9000, 1000] * 20})
    report = ma.analyze(table)
    assert (report.winner, report.arms["a"].mean, report.arms["b"].count) == ("b", 0.05, 20_000)
    assert ma.warm_start(ma.Bandit(["a", "b"]), table).counts == {"a": 180_000, "b": 20_000}
    assert ma.analyze(table, trials=False).arms["a"].mean == 450
    with pytest.raises(ma.InputError, match="a row for each decision"):
        ma.replay(table)


def test_counts_out_of_a_column_with_an_unusual_name_are_asked_about(saved):
    table = saved(
        {"arm": list("abab"), "reward": [450, 100, 430, 95], "Besucher": [9000, 1000, 8800, 990]}
    )
    with pytest.raises(ma.InputError, match="trials='Besucher'"):
        ma.analyze(table)


def test_totals_of_money_are_not_read_as_single_rewards():
    table = {
        "arm": list("abab"),
        "reward": [4500.5, 999.0, 4400.0, 980.0],
        "users": [9000, 1000] * 2,
    }
    with pytest.raises(ma.InputError, match=r"give bounds.*trials=False"):
        ma.analyze(table)


@pytest.mark.parametrize(
    "extra",
    [
        {"n": np.arange(2000)},
        {"sessions": np.arange(2000) * 7 % 40},
        {"sent": np.arange(2000) % 2},
        {"user": ["new", "returning"] * 1000},
        {"propensity": np.arange(2000) % 7},
    ],
)
def test_a_usual_name_alone_does_not_make_a_column_count(extra):
    log = users(0, 2000, [0.1, 0.2]).drop(columns="user_id")
    assert_same(ma.analyze(log.assign(**extra)), ma.analyze(log))


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), (1, 0), (True, False)])
@pytest.mark.parametrize("options", [{}, {"trials": "count"}])
def test_a_row_for_each_outcome(saved, yes, no, options):
    table = {"arm": list("aabb"), "reward": [yes, no] * 2, "count": [30, 970, 90, 910]}
    table = saved(table | {"share": [0.03, 0.97, 0.09, 0.91]})
    assert_figures(ma.analyze(table, **options), counts([30, 90], [1000, 1000]))
    assert ma.analyze(table, trials="count", frequency=False).arms["a"].mean == 0.001


def test_a_row_for_each_rating(saved):
    table = pd.DataFrame(
        {"arm": list("aaabbb"), "reward": [1, 3, 5] * 2, "n": [50, 30, 20, 20, 30, 50]}
    )
    events = table.loc[table.index.repeat(table.n), ["arm", "reward"]]
    assert_figures(ma.analyze(saved(table), trials="n"), ma.analyze(events))


@pytest.mark.parametrize(
    "table",
    [
        {"day": [1, 2, 2], "arm": list("aab"), "reward": [500, 1000, 1000], "trials": [5000] * 3},
        {"arm": list("abab"), "reward": [100, 120, 120, 100], "n": [900, 1000, 1100, 950]},
        {"day": [1, 1, 2, 2], "arm": list("abab"), "reward": [0, 1, 1, 0], "trials": [90] * 4},
    ],
)
def test_counts_that_happen_to_repeat_are_no_outcomes(table):
    a = pd.DataFrame(table).query("arm == 'a'")
    assert (
        ma.analyze(table, cumulative=False).arms["a"].mean == a.reward.sum() / a.iloc[:, -1].sum()
    )


@pytest.mark.parametrize("name", ["User ID", "visitor", "hashed_user_id", "username", "uuid"])
def test_users_are_found_under_their_usual_names(name):
    log = {"arm": ["a", "b"] * 150, "reward": np.arange(300) % 7, name: np.arange(300) % 100}
    assert ma.analyze(log).arms["a"].units == 50


@pytest.mark.parametrize(
    ("name", "users"), [("buyer_id", 40), ("ID user", 40), ("visitor_token", 40), ("user", 8)]
)
def test_users_are_found_under_other_names_and_where_they_are_few(name, users):
    user = np.arange(800) % users
    report = ma.analyze({name: user, "arm": user % 2, "reward": np.arange(800) % 7 == 0})
    assert report.arms[0].units == users / 2


@pytest.mark.parametrize(
    ("name", "used"), [("when", True), ("Logged At", True), ("paid_at", False)]
)
def test_dates_are_found_under_other_names(name, used):
    dates = {name: ["2024-03-01", "2024-03-08", "2024-03-08", "2024-03-01", "2024-03-08"]}
    ramp = {"arm": list("aabbb"), "reward": [900, 1000, 500, 100, 500], **dates}
    report = ma.analyze(ramp | {"n": [9000, 5000, 2500, 1000, 2500]}, trials="n")
    assert any("within 2 periods" in note for note in report.notes) == used


@pytest.mark.parametrize("even", [True, False])
def test_counts_for_each_user_need_no_id(even, tmp_path):
    random = np.random.default_rng(3)
    shown, arm = (
        random.poisson(200, 600),
        np.arange(600) % 2 if even else random.integers(0, 2, 600),
    )
    table = pd.DataFrame({"arm": arm, "impressions": shown})
    table["reward"] = random.binomial(shown, random.beta(0.3, 3, 600))
    table.to_csv(tmp_path / "users.csv", index=False)
    named = ma.analyze(table.assign(user_id=range(600))).arms[0]
    for source in (table, tmp_path / "users.csv"):
        assert ma.analyze(source).arms[0].lift_low == pytest.approx(named.lift_low)
    assert ma.analyze(table, unit=False, period=False).arms[0].units == named.count


@pytest.mark.parametrize("dated", [True, False])
def test_the_days_of_a_long_test_are_no_units(dated):
    random, day = np.random.default_rng(0), np.arange(160) // 2
    table = {"arm": ["a", "b"] * 80, "users": [1000] * 160} | ({"day": day} if dated else {})
    table["reward"] = random.binomial(1000, 0.2 + 0.1 * np.sin(day) + [0, 0.01] * 80)
    assert ma.analyze(table).winner == "b"


def test_segments_that_the_arms_share_are_no_units():
    cells = [(day, land, arm) for day in range(20) for land in ("SE", "NO", "DK") for arm in "ab"]
    table = pd.DataFrame(cells[1:], columns=["day", "country", "arm"])
    table["users"], table["reward"] = 500, np.random.default_rng(0).binomial(500, 0.1, len(table))
    assert ma.analyze(table).arms["b"].units == 30_000


def test_probabilities_under_a_vague_name_or_as_percentages():
    random = np.random.default_rng(3)
    late = random.random(20_000) < 0.5  # a shuffled ramp-up, while the rate doubles
    share = np.where(late, 0.5, 0.1)
    treated = random.random(20_000) < share
    own = np.where(treated, share, 1 - share)
    log = {"arm": np.where(treated, "b", "a"), "reward": random.random(20_000) < 0.1 + 0.1 * late}
    assert ma.analyze(log).winner == "b"
    assert ma.analyze(log | {"p": own}).winner is None
    unrelated = ma.analyze(log | {"p": random.uniform(0.01, 0.2, 20_000)})
    assert unrelated.to_dict() == ma.analyze(log).to_dict()
    with pytest.raises(ma.InputError, match="look like percentages"):
        ma.analyze(log | {"propensity": 100 * own})


@pytest.mark.parametrize("name", ["trials", "impressions", "visitors", "views"])
@pytest.mark.parametrize("mark", [",", "."])
def test_trials_with_ambiguous_thousands_are_not_passed_over(name, mark):
    log = {"arm": ["a", "b"], "reward": [210, 190], name: [f"2{mark}293", f"1{mark}874"]}
    with pytest.raises(ma.InputError, match=f"'{name}' is .*decimal="):
        ma.analyze(log)
