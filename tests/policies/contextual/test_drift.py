import numpy as np
import pandas as pd
import pytest

import multiarm as ma

ITEMS = {name: {"kind": name} for name in "abc"}


def taught(rates, goal="max"):
    bandit, random = ma.Bandit(ITEMS, seed=0, goal=goal), np.random.default_rng(0)
    arms = random.integers(3, size=30_000)
    clicks = random.random(len(arms)) < np.take(rates, arms)
    bandit.update_many(np.take([*ITEMS], arms), clicks if goal == "max" else ~clicks)
    return bandit, random


@pytest.mark.parametrize("goal", ["max", "min"])
def test_a_leader_that_fails_is_soon_dropped(goal):
    bandit, random = taught([0.2, 0.1, 0.05], goal)
    rates, chosen = {"a": 0.02, "b": 0.1, "c": 0.05}, []
    for _ in range(2000):
        chosen.append(arm := bandit.choose())
        bandit.update(arm, (random.random() < rates[arm]) == (goal == "max"))
    assert chosen.count("a") < 700  # its plain mean would lead for 12,500 more


def test_a_sale_is_not_credited_to_the_arm_that_ran_during_it():
    bandit, random = taught([0.1, 0.14, 0.05])
    bandit.update_many(["a"] * 5000, random.random(5000) < 0.3)
    assert bandit.values["a"] > bandit.values["b"]
    assert bandit.choose() == "b"


@pytest.mark.parametrize("by", ["arm", "reward"])
@pytest.mark.parametrize(
    "form", [np.asarray, pd.DataFrame, lambda rows: [{"x": x} for (x,) in rows]]
)
def test_a_sorted_batch_is_not_taken_for_a_trend(by, form):
    random, bandit = np.random.default_rng(1), ma.Bandit(2, "contextual", 0)
    arms, rows = random.integers(2, size=6000), random.integers(2, size=(6000, 1))
    rewards = random.random(6000) < np.where(arms == rows[:, 0], 0.2, 0.05)
    order = np.lexsort([~rewards, arms] if by == "arm" else [~rewards])
    bandit.update_many(arms[order], rewards[order], form(rows[order]))
    assert bandit.choose_many(form(np.array([[0], [1]]))) == [0, 1]
    context = {np.asarray: [1], pd.DataFrame: {0: 1}}.get(form, {"x": 1})
    assert bandit.scores(context) == pytest.approx({0: 0.05, 1: 0.2}, abs=0.04)


def test_a_rise_found_late_is_taken_off_arms_with_numbers_in_their_contexts():
    """The arms are alike, but one is played more as the level creeps up, and then it jumps."""
    level = np.r_[np.linspace(-0.25, 0.25, 3000), np.full(100, 2)]
    shares, leads = np.r_[np.linspace(0, 1, 3000), np.full(100, 0.5)], []
    for seed in range(16):
        random, bandit = np.random.default_rng(seed), ma.Bandit(2, "contextual", 0)
        arms, clicks = (random.random(3100) < shares) * 1, random.logistic(size=3100) < level
        bandit.update_many(arms, clicks, random.normal(size=(3100, 1)))
        scores = bandit.scores([0.0])
        leads.append(scores[1] - scores[0])
    assert abs(np.mean(leads)) < 0.008
