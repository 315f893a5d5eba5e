"""What is kept of a policy's runs."""

import numpy as np
import pytest

import multiarm as ma

COINS = ma.Bernoulli([0.3, 0.5, 0.6])


@pytest.mark.parametrize(("steps", "runs"), [(1, 1), (90, 3), (300, 1100), (4321, 70)])
def test_paths_are_what_shorter_runs_end_with(steps, runs):
    paths = ma.simulate(COINS, "ucb1", steps, runs)["ucb1"].paths
    assert paths.step[-1] == steps
    assert paths.regret.shape == (min(runs, 1024), len(paths.step))
    for mark in (0, len(paths.step) // 2, -1):
        shorter = ma.simulate(COINS, "ucb1", paths.step[mark], runs)["ucb1"]
        np.testing.assert_allclose(paths.regret[:, mark], shorter.regret[:1024])
        np.testing.assert_array_equal(paths.total_reward[:, mark], shorter.total_reward[:1024])


def test_quantiles_are_those_of_the_runs():
    outcome = ma.simulate(COINS, "ucb1", 200, 101)["ucb1"]
    low, middle = outcome.quantiles([0.1, 0.5])
    assert (low[-1], middle[-1]) == pytest.approx(np.sort(outcome.regret)[[10, 50]])
    assert outcome.quantiles(1, "total_reward")[-1] == outcome.total_reward.max()
    sure = ma.simulate(ma.Bernoulli([1]), "ucb1", 200, 2)["ucb1"]
    assert set(sure.quantiles(0.5, "reward")) == {1}


@pytest.mark.parametrize(("goal", "means"), [("max", [1, 0.75]), ("min", [0, 0.25])])
def test_simple_regret_shares_ties(goal, means):
    # After one pull each, the worse arm ties with chance 3/4, and then counts for half of its gap.
    outcome = ma.simulate(ma.Bernoulli(means), "greedy", 2, 4000, goal=goal)["greedy"]
    assert set(outcome.simple_regret) == {0, 0.125}
    assert outcome.simple_regret.mean() == pytest.approx(0.75 * 0.125, abs=0.004)
    assert outcome.ends_on_best == pytest.approx(1 - outcome.simple_regret.mean() / 0.25)


def test_frames_have_the_numbers():
    result = ma.simulate(COINS, ["ucb1", "greedy"], 50, 20)
    runs, curves = result.to_frame(), result.to_frame("curves")
    assert list(runs) == ["policy", "run", "regret", "total_reward", "simple_regret"]
    assert list(runs.query("policy == 'greedy'").regret) == list(result["greedy"].regret)
    means = runs.groupby("policy", sort=False).regret.agg(["mean", "median"])
    assert list(curves.query("step == 50").regret) == pytest.approx(list(means["mean"]))
    assert list(result.to_frame("policies").regret) == pytest.approx(list(means["mean"]))
    medians = result.to_frame("quantiles").query("step == 50 and quantile == 0.5")
    assert list(medians.regret) == pytest.approx(list(means["median"]))
