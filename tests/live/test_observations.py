"""Learning before a long window has closed."""

import itertools
import random
import time

import numpy as np
import pytest

from multiarm.live import pacing
from tests.live.shop import DAY, HOUR, WEEK, Shop, exported, visitors
from tests.stores import run_sql


def buying(rates, hours):
    def orders(arm, chance):
        delay = chance.expovariate(1 / (hours[arm] * HOUR))
        return [(delay, 1)] * (chance.random() < rates[arm])

    return orders


@pytest.mark.parametrize("policy", [None, "thompson"])
def test_a_window_of_a_week_learns_within_hours(local, clock, policy):
    test = local.create("t", ["a", "b"], policy, window=WEEK, seed=0)
    shop = Shop(test, clock, buying({"a": 0.05, "b": 0.15}, {"a": 1, "b": 1}))
    shop.run(5 * HOUR, 600, 100)
    assert shop.run(HOUR, 600, 100)["b"] > 0.7
    assert test.report().left_out["pending"] == 3600


def test_a_new_arm_is_neither_flattered_nor_wronged(local, clock):
    test = local.create("t", ["old"], "uniform", window=WEEK, seed=0)
    shop = Shop(test, clock, buying({"old": 0.3, "new": 0.3}, {"old": 3, "new": 3}))
    shop.run(DAY, 1800, 200)
    test.add_arm("new")
    for _ in range(3):  # at first, only a quarter of its rewards have come
        shop.run(2 * HOUR, 900, 1000)
        values = test.bandit().values
        assert values["new"] == pytest.approx(values["old"], rel=0.12)


def test_an_arm_whose_rewards_are_slow_gets_them_all_in_the_end(local, clock):
    test = local.create("t", ["quick", "slow"], "thompson", window=WEEK, seed=0)
    shop = Shop(test, clock, buying({"quick": 0.1, "slow": 0.2}, {"quick": 0.2, "slow": 10}))
    shop.run(4 * DAY, HOUR, 100)
    assert shop.run(DAY, HOUR, 100)["slow"] > 0.7
    shop.run(WEEK, DAY, 0)
    bandit = test.bandit()
    for name, arm in test.report().arms.items():
        total = bandit.counts[name] * bandit.values[name]
        assert total == pytest.approx(arm.count * arm.mean)
        assert 0 <= bandit.counts[name] - arm.count < 10  # the last rewards found no exposure left


@pytest.mark.parametrize("settings", [{"window": WEEK}, {"default_reward": None, "window": WEEK}])
def test_repeat_orders_and_refunds_reach_the_policy(local, clock, settings):
    def orders(arm, chance):
        return {
            "a": [(0, 8), (900, -3 * (chance.random() < 0.9))],
            "b": [(0, 3), (700, 3), (1400, 3)],
        }[arm]

    test = local.create("t", ["a", "b"], "uniform", seed=0, **settings)
    Shop(test, clock, orders).run(DAY / 2, 600, 20)
    assert test.bandit().values == pytest.approx({"a": 5.3, "b": 9}, rel=0.08)


def test_a_contextual_policy_learns_early_too(local, clock):
    test, chance = local.create("t", ["x", "y"], "linucb", window=WEEK, seed=0), random.Random(0)
    for _ in range(12):
        wanted = chance.choices("xy", k=40)
        seen = visitors(test, 40, contexts=[{"wants": each} for each in wanted])
        clock.now += 300
        right = [unit for (unit, made), arm in zip(seen, wanted, strict=True) if made.arm == arm]
        test.track_many(right)
    assert len(right) > 32


@pytest.mark.parametrize(
    "settings", [{}, {"default_reward": None}, {"policy": "linucb"}, {"holdout": 0.3, "cap": 4}]
)
def test_every_process_and_every_rebuild_reach_the_same_state(
    address, store, reopen, clock, monkeypatch, settings
):
    monkeypatch.setattr("multiarm.live.learner.SNAPSHOT_EVERY", 60)
    start, runs = clock.now, []
    for handles in 1, 3:
        clock.now, chance = start, random.Random(0)
        tests = [store.create("t", 3, window=4 * HOUR, seed=0, **settings)]
        tests += [reopen()["t"] for _ in range(handles - 1)]
        for turn in range(24):
            test, units = tests[turn % handles], range(10 * turn, 10 * turn + 10)
            contexts = np.eye(10)[:, :2] if "policy" in settings else None
            test.decide_many(units=units, contexts=contexts)
            clock.now += 1000
            buyers = [max(units.stop - 1 - int(chance.expovariate(0.05)), 0) for _ in range(8)]
            test.track_many(
                buyers, chance.choices([1, 3, -1], k=8), ids=range(8 * turn, 8 * turn + 8)
            )
            if turn % 7 == 5:
                test.void(8 * turn - 20)
            if turn == 9:
                test.add_arm(3)
            if turn in (11, 16, 19):
                test.update(window={11: 2 * HOUR, 16: HOUR, 19: 3 * HOUR}[turn])
            if handles > 1 and turn % 4 == 3:
                run_sql(address, "DELETE FROM caches")
                tests[0] = reopen()["t"]
        draws = [(row["arm"], row["probability"], row["stratum"]) for row in exported(test)]
        runs.append((draws, *{each.bandit().to_json() for each in tests}))
        store.delete("t")
    assert runs[0] == runs[1]


@pytest.mark.parametrize("settings", [{}, {"default_reward": None}])
def test_what_comes_while_a_new_window_is_taken_in_is_learned_once(
    store, clock, monkeypatch, settings
):
    test = store.create("t", ["a"], "uniform", window=DAY, **settings)
    test.decide_many(units=range(1000))
    test.track_many(range(0, 1000, 2), ids=range(0, 1000, 2))
    clock.now += HOUR
    test.bandit()
    with monkeypatch.context() as patch:
        patch.setattr(time, "thread_time", itertools.count().__next__)  # a second for each piece
        patch.setattr(store._repository, "pace", pacing.SERVING)
        test.update(window=WEEK)
    assert 0 < test._ledger.progress()["unread"][0] < 900
    test.track_many([1, 999])
    test.void(2), test.void(998), test.void(996)
    clock.now += WEEK
    bandit = test.bandit()
    assert bandit.counts["a"] * bandit.values["a"] == pytest.approx(499)
    assert bandit.counts["a"] == pytest.approx(499 if settings else 1000, abs=2)
