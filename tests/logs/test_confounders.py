"""Clusters, segments and turns: designs in which raw means name false winners."""

import numpy as np
import pandas as pd
import pytest

import multiarm as ma


def frame(random, is_b, rate, lift, **columns):
    reward = random.random(len(rate)) < rate * (1 + lift * is_b)
    return pd.DataFrame({**columns, "arm": np.where(is_b, "b", "a"), "reward": reward})


def cities(random, lift=0.0, rows=20_000):
    city, rates = random.integers(0, 30, rows), 0.1 * np.exp(0.3 * random.normal(size=30))
    return frame(random, city % 2, rates[city], lift, Ort=[f"c{n}" for n in city])


def users_in_cities(random, lift=0.0):
    return cities(random, lift).assign(user_id=range(20_000))


def stores(random, lift=0.0):
    counts = cities(random, lift, 60_000).groupby(["Ort", "arm"]).reward.agg(["sum", "size"])
    return counts.set_axis(["reward", "visitors"], axis=1).reset_index()


def devices(random, lift=0.0, rows=20_000):
    phone = random.random(rows) < 0.5
    is_b = random.random(rows) < np.where(phone, 0.3, 0.7)
    return frame(random, is_b, np.where(phone, 0.05, 0.15), lift, device_type=phone * 1)


def mailings(random, lift=0.0):
    sent = random.integers(1000, 20_000, (12, 2))
    rates = 0.05 * np.exp(0.5 * random.normal(size=(12, 1))) * [1, 1 + lift]
    table = {"list": np.repeat([f"x{n}" for n in range(12)], 2), "arm": [*"ab"] * 12}
    table |= {"reward": random.binomial(sent, rates).ravel(), "sent": sent.ravel()}
    return pd.DataFrame(table).sample(frac=1, random_state=0)


def turns(random, lift=0.0, numbered=False):
    turn = np.arange(24_000) // 500
    is_b, rates = random.permutation(48) % 2, 0.1 * np.exp(0.3 * random.normal(size=48))
    time = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(24_000) * 7.2, "s")
    more = {"slot": turn} if numbered else {}
    return frame(random, is_b[turn], rates[turn], lift, timestamp=time, **more)


def winners(design, *arguments, **options):
    tables = (design(np.random.default_rng(seed), *arguments) for seed in range(20))
    return [ma.analyze(table, probability=False, **options).winner for table in tables]


@pytest.mark.parametrize("design", [cities, users_in_cities, stores, devices, mailings, turns])
def test_equal_arms_do_not_win(design):
    assert winners(design).count(None) >= 18
    assert winners(design, unit=False, period=False).count(None) <= 15


@pytest.mark.parametrize("design", [cities, stores, devices, mailings])
def test_a_better_arm_still_wins(design):
    assert winners(design, 1.0).count("b") >= 18


def test_numbering_the_turns_gives_a_verdict():
    random = np.random.default_rng(0)
    assert [each.kind for each in ma.analyze(turns(random, 1.5)).problems] == ["turns"]
    assert ma.analyze(turns(random, 1.5, numbered=True)).winner == "b"


@pytest.mark.parametrize("design", [cities, devices])
def test_a_long_file_that_is_sorted_by_arm(design, tmp_path):
    table = design(np.random.default_rng(1), rows=240_000)
    table.sort_values("arm", kind="stable").to_csv(tmp_path / "log.csv", index=False)
    found, expected = (ma.analyze(each) for each in (tmp_path / "log.csv", table))
    assert found.winner is None
    assert found.arms["b"].lift_high == pytest.approx(expected.arms["b"].lift_high)


def test_columns_that_an_arm_changes_are_left_alone():
    random = np.random.default_rng(2)
    is_b = random.random(20_000) < 0.5
    clicked = random.random(20_000) < np.where(is_b, 0.6, 0.3)
    table = frame(random, is_b, 0.2 * clicked, 0, country=random.integers(0, 20, 20_000))
    page = table.arm + np.where(table.reward, "/thanks", "/exit")
    plain = ma.analyze(table[["arm", "reward"]])
    assert plain.winner == "b"
    assert ma.analyze(table.assign(clicked=clicked, page=page)).to_dict() == plain.to_dict()


def test_other_policies_are_judged_with_the_same_care():
    random = np.random.default_rng(3)
    uneven, clustered = devices(random), cities(random).assign(probability=0.5)
    for found in ma.evaluate(uneven, "b", probability="uniform"), ma.replay(uneven, "uniform"):
        assert "device_type" in found.doubts[0]
    careful, naive = (ma.evaluate(clustered, "b", unit=unit)["snips"] for unit in (None, False))
    assert careful.high - careful.low > 2 * (naive.high - naive.low)


@pytest.mark.parametrize("design", [cities, devices])
def test_each_of_several_tests_is_judged_with_the_same_care(design):
    def winners_by_test(lift):
        random = np.random.default_rng(4)
        table = pd.concat(design(random, lift, 8000).assign(test=test) for test in range(10))
        return [each.winner for each in ma.analyze(table, by="test", probability=False).values()]

    assert winners_by_test(0.0).count(None) >= 9
    assert winners_by_test(1.5).count("b") >= 9


def test_summaries_of_cities_count_as_cities():
    table = cities(np.random.default_rng(0), rows=200_000).groupby(["Ort", "arm"]).reward
    table = table.agg(["mean", "var", "size"]).reset_index()
    options = {"mean": "mean", "variance": "var", "trials": "size", "probability": False}
    report, naive = (ma.analyze(table, unit=unit, **options) for unit in (None, False))
    assert report.arms["a"].high - report.arms["a"].low > 3 * (
        naive.arms["a"].high - naive.arms["a"].low
    )
    assert (report.winner, report.arms["a"].units) == (None, 15)


def test_a_segment_is_found_among_many_columns_and_beside_a_constant_probability():
    random = np.random.default_rng(5)
    table = devices(random).rename(columns={"device_type": "source"})
    names = [*range(35), "country", "browser", "os", "language", "city", "region", "age"]
    others = pd.DataFrame(random.integers(0, 5000, (20_000, len(names))), columns=names)
    report = ma.analyze(pd.concat([others, table], axis=1).assign(probability=0.5))
    assert report.winner is None
    assert abs(report.arms["b"].lift) < 0.015


SOUND = {
    "page": lambda log, coin: log.arm + np.where(log.reward | coin, "/cart", "/home"),
    "price": lambda log, coin: np.where(log.arm == "b", 12, 10) * (1 + (log.reward | coin)),
    "store": lambda log, coin: np.where(log.reward, np.where(coin, "app", "web"), None),
    "impressions": lambda log, coin: np.where(log.arm == "b", 5, 2) + coin,
    "date": lambda log, coin: [[1]] * len(log),
    "user": lambda log, coin: np.where(coin, 1, np.nan),
    "n": lambda log, coin: np.inf,
}


@pytest.mark.parametrize("name", SOUND)
def test_a_further_column_does_not_spoil_a_sound_test(name):
    random = np.random.default_rng(6)
    log = frame(random, random.random(20_000) < 0.5, np.full(20_000, 0.1), 0.3)
    further = {name: SOUND[name](log, random.random(20_000) < 0.2)}
    report = ma.analyze(log.assign(**further))
    assert (report.winner, report.to_dict()) == ("b", ma.analyze(log).to_dict())


@pytest.mark.parametrize("dated", [False, True])
def test_figures_beside_daily_counts_are_no_clusters(dated):
    random = np.random.default_rng(7)
    sent, rates = random.integers(4000, 6000, (14, 2)), random.uniform(0.03, 0.1, (14, 1))
    table = pd.DataFrame({"arm": [*"ab"] * 14, "sent": sent.ravel()})
    table["reward"] = random.binomial(sent, rates * [1, 1.15]).ravel()
    further = {"x": table.reward / table.sent, "spend": random.permutation(28)}
    if dated:
        table["day"], further["y"] = np.arange(28) // 2, random.permutation(28)
    report = ma.analyze(table.assign(**further), probability=False)
    assert (report.winner, report.arms["a"].units) == ("b", sent[:, 0].sum())


def test_a_label_of_the_arms_is_no_segment():
    table = {"arm": [*"abcd"], "image": [*"xxyy"], "reward": [100, 100, 100, 200]}
    assert ma.analyze(table | {"impressions": [5000] * 4}).winner == "d"


def test_users_who_return_do_not_make_a_split_look_uneven():
    random = np.random.default_rng(8)
    user = random.integers(0, 5000, 60_000)
    is_b, country = random.integers(0, 2, 5000)[user], random.integers(0, 40, 5000)[user]
    log = frame(random, is_b, np.full(60_000, 0.1), 0.2, user_id=user)
    assert ma.analyze(log.assign(country=country)).to_dict() == ma.analyze(log).to_dict()


def test_a_warm_start_allows_for_segments():
    log = devices(np.random.default_rng(9))
    for options, gap in [({}, 0), ({"period": False}, 0.04)]:
        values = ma.warm_start(ma.Bandit(["a", "b"], "thompson"), log, **options).values
        assert values["b"] - values["a"] == pytest.approx(gap, abs=0.012)


def test_a_split_that_moves_unannounced_is_allowed_for_or_doubted():
    random, late = np.random.default_rng(10), np.arange(20_000) >= 10_000
    log = frame(random, random.random(20_000) < np.where(late, 0.9, 0.1), 0.1 + 0.1 * late, 0)
    values = ma.warm_start(ma.Bandit(["a", "b"], "thompson"), log).values
    assert values["b"] - values["a"] == pytest.approx(0, abs=0.025)
    for table in log, turns(random):
        assert "both move" in ma.evaluate(table, "b", probability="uniform").doubts[0]
    steady = frame(random, random.random(20_000) < 0.5, 0.1 + 0.1 * late, 0.5)
    for keys in [], ["arm"], ["reward"]:
        assert ma.evaluate(steady.sort_values(keys, kind="stable"), probability="uniform").reliable


@pytest.mark.parametrize("order", ["newest first", "shuffled"])
@pytest.mark.parametrize("column", ["timestamp", "round"])
def test_policies_learn_in_the_order_of_time(saved, order, column):
    random, step = np.random.default_rng(11), np.arange(6000)
    is_b = random.random(6000) < 0.5
    time = pd.Timestamp("2026-01-01") + pd.to_timedelta(step, "m") if column != "round" else step
    log = frame(random, is_b, np.where(is_b == (step > 4000), 0.6, 0.1), 0, **{column: time})
    log["x"] = random.integers(0, 2, 6000)
    table = saved(log[::-1] if order == "newest first" else log.sample(frac=1, random_state=0))
    assert ma.warm_start(ma.Bandit(["a", "b"]), table).probabilities()["b"] > 0.9
    for options in {}, {"policy": "lin-ucb", "features": "x"}:
        assert ma.replay(table, **options).mean == ma.replay(log, **options).mean


@pytest.mark.parametrize("keys", [["arm"], ["reward"], ["arm", "reward"]])
def test_rows_that_are_sorted_within_each_day_show_no_moving_split(keys):
    random, day = np.random.default_rng(12), np.arange(20_000) // 5000
    log = frame(random, random.random(20_000) < 0.5, 0.1 + 0.05 * day, 1.0, day=day)
    log = log.sort_values(["day", *keys], kind="stable")
    assert ma.evaluate(log, probability="uniform").reliable
    bandit = ma.warm_start(ma.Bandit(["a", "b"], "thompson"), log.drop(columns="day"))
    assert bandit.values == pytest.approx(log.groupby("arm").reward.mean().to_dict())


def test_users_under_any_name_are_found_though_few_return_within_the_first_rows():
    random = np.random.default_rng(5)
    home, rates = random.integers(0, 50_000, 150_000), random.beta(0.05, 0.45, 50_000)
    report = ma.analyze(frame(random, home % 2, rates[home], 0, household=home))
    assert report.arms["b"].units == len(set(home[home % 2 == 1]))


def test_clusters_are_found_where_the_first_rows_are_all_of_one():
    random = np.random.default_rng(6)
    school = np.arange(12).repeat(6000)
    rates = 0.1 * np.exp(0.3 * random.normal(size=12))
    assert (
        ma.analyze(frame(random, school > 5, rates[school], 0, school=school)).arms["a"].units == 6
    )
