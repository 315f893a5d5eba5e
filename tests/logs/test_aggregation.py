import numpy as np
import pandas as pd
import pytest

import multiarm as ma
from multiarm.inference import verdict
from multiarm.inference.evidence import Evidence
from multiarm.inference.statistics import Statistics
from tests.logs.samples import assert_figures, users


def sessions(random, size=2000):
    """Equal arms. Each user has about 8 rows, and a rate of their own."""
    user = random.permutation(np.repeat(np.arange(size), 1 + random.poisson(7, size)))
    arm, rate = random.integers(0, 2, size), random.beta(0.3, 1.2, size)
    return pd.DataFrame(
        {"user_id": user, "arm": arm[user], "reward": random.random(len(user)) < rate[user]}
    )


def test_repeated_users_make_no_false_winner():
    random, won = np.random.default_rng(0), []
    for _ in range(40):
        log = sessions(random)
        looks = pd.concat([log[log.user_id < 200 * k].assign(look=k) for k in range(1, 11)])
        reports = [ma.analyze(looks, by="look", unit=unit).values() for unit in (None, False)]
        won.append([any(each.winner is not None for each in found) for found in reports])
    assert np.mean(won, 0)[0] <= 0.05
    assert np.mean(won, 0)[1] > 0.3


@pytest.mark.parametrize("weighted", [False, True])
def test_units_give_the_report_of_their_statistics(saved, weighted):
    log = sessions(np.random.default_rng(0), 300)
    p = np.random.default_rng(1).uniform(0.45, 0.55, len(log)) if weighted else None
    by_user = Statistics.from_rows(log.reward.to_numpy(float), p, log.user_id.to_numpy(), 300)
    sums = by_user.as_units().grouped(log.groupby("user_id").arm.first().to_numpy(), 1, 2)
    log = log.assign(
        school="s" + log.pop("user_id").astype(str), **{"probability": p} if weighted else {}
    )
    report = ma.analyze(saved(log), unit="school")
    assert_figures(report, verdict.report(Evidence([0, 1], sums)))


def test_a_row_of_counts_for_each_user_is_as_its_events():
    log = sessions(np.random.default_rng(0), 300)
    counted = log.groupby(["user_id", "arm"]).reward.agg(reward="sum", trials="count")
    assert_figures(ma.analyze(counted), ma.analyze(log))


def test_pasted_rows_count_once(saved):
    log = users(3, 10_000, [0.12, 0.10])
    assert_figures(ma.analyze(saved(pd.concat([log, log[log.arm == "a"]]))), ma.analyze(log))


@pytest.mark.parametrize("empty", ["", "NULL"])
def test_rows_with_no_id_are_each_a_unit(saved, empty):
    log = users(0, 2000, [0.1, 0.2])
    ids = np.where(log.user_id % 3, "u" + log.user_id.astype(str), empty)
    assert_figures(ma.analyze(saved(log.assign(user_id=ids))), ma.analyze(log))


def test_users_who_come_back_after_a_ramp_up_stay_with_their_cohort():
    random = np.random.default_rng(0)
    first = np.repeat([0, 1], 4000)
    arm = 1 * (random.random(8000) < np.where(first, 0.5, 0.1))
    user = np.concatenate([np.arange(8000), np.arange(4000)])
    day = np.concatenate([first, np.ones(4000, int)])
    reward = random.random(12_000) < np.where(day, 0.4, 0.1)
    log = pd.DataFrame({"user_id": user, "day": day, "arm": arm[user], "reward": reward})
    log = log.sample(frac=1, random_state=0)
    assert ma.analyze(log, period=False).winner == 1
    assert ma.analyze(log).winner is ma.analyze(log, period="day").winner is None


def test_a_huge_offset_changes_nothing(saved):
    random = np.random.default_rng(0)
    log = pd.DataFrame({"arm": ["a", "b"] * 500, "reward": random.normal([0, 0.4] * 500)})
    plain, moved = ma.analyze(log), ma.analyze(saved(log.assign(reward=log.reward + 1e8)))
    assert moved.winner == plain.winner == "b"
    assert moved.arms["b"].lift_low == pytest.approx(plain.arms["b"].lift_low, abs=1e-5)


def test_a_cap_is_applied_to_each_reward(saved):
    log = pd.DataFrame(
        {"arm": ["a", "b"] * 200, "reward": np.random.default_rng(0).lognormal(3, 2, 400)}
    )
    capped = log.assign(reward=log.reward.clip(upper=50))
    assert_figures(ma.analyze(saved(log), cap=50), ma.analyze(capped, cap=50))
    assert ma.analyze(log, cap=50).arms["a"].mean == pytest.approx(capped.reward[::2].mean())


def test_padding_does_not_split_a_unit(saved):
    log = sessions(np.random.default_rng(0), 100).astype({"arm": str, "user_id": str})
    padded = log.copy()
    padded.loc[::3, "arm"] += " "
    padded.loc[::4, "user_id"] += " "
    assert [arm.units for arm in ma.analyze(saved(padded)).arms.values()] == [
        arm.units for arm in ma.analyze(log).arms.values()
    ]
