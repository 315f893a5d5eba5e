import numpy as np
import pandas as pd
import pytest

import multiarm as ma
from tests.logs.samples import assert_figures, counts, users


def running(days=14, **names):
    day = np.repeat(np.arange(1, days + 1), 2)
    table = {"day": day, "arm": ["a", "b"] * days, "reward": day * np.tile([100, 106], days)}
    return pd.DataFrame(table | {"trials": 1000 * day}).rename(columns=names)


FORMS = {
    "by day": lambda table: table,
    "newest first": lambda table: table[::-1].drop(columns="day"),
    "by arm": lambda table: table.sort_values("arm", kind="stable").drop(columns="day"),
    "shuffled": lambda table: table.sample(frac=1, random_state=0),
    "with dates": lambda table: table.assign(day=[f"{d}/3/2026" for d in table.day]),
    "with gaps": lambda table: table[table.day.isin([7, 14])],
}


@pytest.mark.parametrize("form", FORMS)
def test_running_totals_are_never_added_up(saved, form):
    table = saved(FORMS[form](running()))
    for read in (ma.analyze, lambda table: ma.warm_start(ma.Bandit(["a", "b"]), table)):
        with pytest.raises(ma.InputError, match=r"running total.*cumulative=True"):
            read(table)
    assert_figures(ma.analyze(table, cumulative=True), counts([1400, 1484], [14_000, 14_000]))
    assert ma.warm_start(ma.Bandit(["a", "b"]), table, cumulative=True).counts["a"] == 14_000
    assert ma.analyze(table, cumulative=False).arms["a"].count > 20_000


def test_a_name_that_says_so_is_believed():
    assert ma.analyze(running(trials="cumulative_users")).arms["a"].count == 14_000


def test_running_totals_by_segment():
    table = pd.concat([running().assign(country=each) for each in ("de", "fr")])
    with pytest.raises(ma.InputError, match="running total"):
        ma.analyze(table)
    assert ma.analyze(table, cumulative=True).arms["a"].count == 28_000


def test_running_totals_of_a_ramp_up_are_compared_by_period():
    daily = pd.DataFrame(
        {"arm": list("abab"), "reward": [900, 100, 1000, 1000], "n": [9000, 1000, 5000, 5000]}
    )
    table = daily.groupby("arm").cumsum().assign(arm=daily.arm)
    assert ma.analyze(table, cumulative=True).arms["a"].lift == pytest.approx(0)
    table.loc[2:, "reward"] = [7000, 5500]  # earlier users went on to convert
    assert ma.analyze(table, cumulative=True).problems[0].kind == "drift"


def test_a_running_total_of_single_rewards():
    log = users(0, 2000, [0.1, 0.2]).rename(columns={"user_id": "step"})
    summed = log.assign(reward=log.groupby("arm").reward.cumsum())
    with pytest.raises(ma.InputError, match="running total"):
        ma.analyze(summed)
    assert_figures(ma.analyze(summed, cumulative=True), ma.analyze(log))


def test_a_running_total_cannot_fall():
    with pytest.raises(ma.InputError, match=r"Row 27 .* by="):
        ma.analyze(running().replace(14_000, 900), cumulative=True)


def test_ordinary_days_are_seldom_asked_about():
    random, asked = np.random.default_rng(0), 0
    for days in np.tile([2, 3, 4, 5, 7, 14], 30):
        trials = random.poisson(np.repeat(1000 * random.lognormal(0, 0.12, days), 2))
        table = running(days).assign(trials=trials, reward=random.binomial(trials, 0.1))
        try:
            ma.analyze(table)
        except ma.InputError:
            asked += 1
    assert asked <= 1


def test_dated_counts_that_were_pasted_twice_count_once(saved):
    table = running(4).assign(reward=[100, 120, 90, 110] * 2, trials=1000)
    assert_figures(ma.analyze(saved(pd.concat([table, table[2:]]))), ma.analyze(table))


def test_an_undated_subtotal_is_not_counted(saved):
    table = saved("arm,day,reward,n\na,1,10,100\na,2,8,90\na,,18,190\nb,1,9,100\nb,2,9,90\n")
    with pytest.raises(ma.InputError, match="sum of its arm's other rows"):
        ma.analyze(table)
    assert ma.analyze(table, totals="skip").arms["a"].count == 190
