import math
import multiprocessing
import tracemalloc
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from scipy import stats

import multiarm as ma

THREE = ma.Bernoulli({"a": 0.3, "b": 0.5, "c": 0.7})
EVEN = ma.EpsilonGreedy(1)


def outcome(problem, policy=EVEN, **options):
    return ma.simulate(problem, {"it": policy}, **options)["it"]


def same(one, other):
    arrays = [{**vars(each), **vars(each.curves)} for each in (one, other)]
    return all(
        np.array_equal(values, arrays[1][name])
        for name, values in arrays[0].items()
        if isinstance(values, np.ndarray)
    )


@pytest.mark.parametrize("steps", [300, 4_567])
def test_curves_add_up_to_the_runs(steps):
    it = outcome(THREE, ma.UCB1(), steps=steps, runs=100)
    curves, widths = it.curves, np.diff(it.curves.step, prepend=0)
    assert (len(curves.step), curves.step[-1]) == (min(steps, 2000), steps)
    np.testing.assert_allclose(it.regret, it.pulls @ [0.4, 0.2, 0])
    assert curves.regret[-1] == pytest.approx(it.regret.mean())
    assert curves.regret_error[-1] == pytest.approx(stats.sem(it.regret))
    assert curves.reward @ widths == pytest.approx(it.total_reward.mean())
    assert curves.optimal @ widths == pytest.approx(it.pulls[:, 2].mean())


def test_workers_and_executors_change_nothing():
    options = {"problem": ma.testbed(), "policy": ma.UCB1(), "steps": 500, "runs": 3000}
    alone = outcome(workers=1, **options)
    assert same(alone, outcome(workers=3, **options))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        assert same(alone, outcome(executor=executor, **options))
    assert not same(alone, outcome(seed=1, **options))


def test_memory_does_not_grow_with_steps():
    outcome(THREE, steps=100_000, runs=64)  # which loads every kernel that a long run uses
    tracemalloc.start()
    outcome(THREE, steps=500_000, runs=64)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


@pytest.mark.parametrize(
    ("problem", "law"),
    [
        (ma.Gaussian([1e9], sd=3), stats.norm(1e9, 3)),
        (ma.Revenue([1.0], order=20, spread=1), stats.lognorm(1, scale=20 / math.exp(0.5))),
        (ma.testbed(1, offset=4), stats.norm(4, math.sqrt(2))),
    ],
)
def test_rewards_follow_their_law(problem, law):
    it = outcome(problem, steps=1, runs=50_000)
    assert stats.kstest(it.total_reward, law.cdf).pvalue > 0.001
    assert it.curves.reward_error[0] == pytest.approx(stats.sem(it.total_reward), rel=1e-4)


def test_revenue_is_mostly_zero():
    rewards = outcome(ma.Revenue([0.05], order=20), steps=1, runs=100_000).total_reward
    assert (rewards > 0).mean() == pytest.approx(0.05, abs=0.003)
    assert rewards.mean() == pytest.approx(1, abs=0.1)


def test_each_run_can_have_its_own_means():
    means = np.random.default_rng(0).random((3000, 4))
    it = outcome(ma.Bernoulli(means), steps=1000)
    assert (it.means == means).all()
    np.testing.assert_allclose(it.regret, (it.pulls * (means.max(1)[:, None] - means)).sum(1))


def test_regret_is_against_the_best_arm_of_the_moment():
    problem = ma.Gaussian({"a": 1, "b": 0.5}, sd=0, changes={10: {"b": 3, "a": 1}})
    it = outcome(problem, ma.Greedy(), steps=15, runs=20)
    assert (it.regret == 0.5 + 5 * 2).all()
    assert it.curves.optimal[8:12].tolist() == [1, 1, 0, 0]


def test_means_drift_as_a_random_walk():
    it = outcome(ma.Gaussian([0, 0], drift=0.1), steps=101, runs=4000)
    assert stats.kstest(it.means.ravel(), "norm").pvalue > 0.001
    # An even choice loses half of E|a - b| at each step.
    expected = sum(0.1 * math.sqrt(step / math.pi) for step in range(101))
    assert it.regret.mean() == pytest.approx(expected, rel=0.04)
    bounded = outcome(ma.Bernoulli([0, 1], drift=0.2), steps=200, runs=4000).means
    assert stats.kstest(bounded.ravel(), "uniform").pvalue > 0.001


def test_differences_are_paired():
    result = ma.simulate(THREE, {"x": ma.UCB1(), "y": ma.UCB1(c=0.9)}, steps=200, runs=200)
    expected = stats.ttest_rel(result["x"].regret, result["y"].regret).confidence_interval()
    assert result.difference("x", "y")[1:] == pytest.approx(tuple(expected))
    assert "y has the least regret" in result.verdict
    twins = ma.simulate(THREE, {"x": ma.UCB1(), "y": ma.UCB1()}, steps=200, runs=200)
    assert "cannot tell" in twins.verdict


def test_the_lai_robbins_rate():
    result = ma.simulate(ma.Gaussian([0, 0.5], sd=2), EVEN, steps=100, runs=1)
    assert result.lower_bound()[-1] == pytest.approx(2 * 4 / 0.5 * math.log(100))
    assert ma.simulate(ma.testbed(), EVEN, steps=9, runs=2).lower_bound() is None


def test_a_simulation_says_when_a_test_stops():
    apart = outcome(ma.Bernoulli([0.1, 0.2]), steps=5000, runs=100, looks=50)
    assert (apart.declared == 1).all()
    assert not apart.wrong.any()
    assert set(apart.stopped_at) <= set(range(100, 5001, 100))
    equal = outcome(ma.Gaussian([5, 5]), steps=2000, runs=2000, looks=100)
    assert equal.wrong.sum() == (equal.stopped_at > 0).sum() < 100


def test_a_sweep_keeps_whole_numbers_whole_and_takes_only_numbers():
    class Nth(ma.Agent):
        def __init__(self, arms, rng, arm):
            self.choose = lambda: arm

    assert ma.sweep(ma.Bernoulli([0, 1]), Nth, "arm", np.arange(2), steps=3, runs=2).best == 1
    with pytest.raises(ma.InputError, match="over numbers"):
        ma.sweep(THREE, "thompson", "prior", [(1, 1), (2, 8)])


def test_an_arm_whose_rewards_are_all_on_their_way_has_no_estimate():
    class Late(ma.Agent):
        turn = 0

        def choose(self):
            self.turn += 1
            return int(self.turn > 8)

    result = ma.simulate(ma.Gaussian([1, 5], sd=0), Late, 10, 1, delay=3, goal="min")
    assert (result["Late"].ends_on_best, result["Late"].simple_regret[0]) == (1, 0)
    assert result["Late"].rewarded.tolist() == [[True, False]]


def test_a_table_of_one_value_has_no_verdict():
    result = ma.simulate(ma.RewardTable([[1, 1]], resample=True), "uniform", 50, 2, looks=3)
    assert (result["uniform"].stopped_at == -1).all()


def test_sweep_finds_a_middling_epsilon():
    result = ma.sweep(THREE, ma.EpsilonGreedy, "epsilon", [0, 0.1, 1], runs=100)
    assert result.best == 0.1
    assert same(result["epsilon=0.1"], outcome(THREE, ma.EpsilonGreedy(0.1), runs=100))


def test_a_trace_is_run_0():
    steps = ma.trace(THREE, ma.UCB1(), steps=40, seed=3).steps
    it = outcome(THREE, ma.UCB1(), steps=40, runs=1, seed=3)
    assert [step.reward for step in steps] == pytest.approx(it.curves.reward.tolist())
    assert [step.arm == "c" for step in steps] == (it.curves.optimal == 1).tolist()
    assert steps[-1].bonuses == pytest.approx(np.sqrt(np.log(40) / np.array(steps[-1].counts)))


def test_contexts_are_traced_and_drawn_too():
    traced = ma.trace(ma.Linear(), "lin-ucb", steps=30)
    result = ma.simulate(ma.Linear(), "lin-ucb", steps=30, runs=1)
    assert list(traced.bandit.counts.values()) == result["lin-ucb"].pulls[0].tolist()
    assert (len(traced.bandit.plot().axes), len(result.plot().axes)) == (1, 4)
    assert "ends on best" not in repr(result)


def test_arms_from_counts():
    table = {"Arm": ["a", "b", "a"], "n": [10, 20, 30], "won": [1, 5, 3]}
    problem = ma.Bernoulli.from_counts(table, trials="n", reward="won")
    assert (problem.arms, problem.means.ravel().tolist()) == (["a", "b"], [0.1, 0.25])
    with pytest.raises(ValueError, match=r"Row 2.*cannot exceed"):
        ma.Bernoulli.from_counts(table | {"won": [1, 21, 3]}, trials="n", reward="won")
    with pytest.raises(ValueError, match=r"Row 3.*not a rate"):
        ma.Bernoulli.from_counts(table | {"won": [1, 2, 0.3]}, trials="n", reward="won")


def test_the_ads_table(data):
    it = outcome(ma.RewardTable(data / "ads.csv"), ma.UCB1(c=math.sqrt(1.5)), runs=256)
    assert it.total_reward.mean() == pytest.approx(2215, abs=8)
    assert it.pulls[:, 4].mean() == pytest.approx(6280, rel=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ma.Bernoulli([0.5, 1.2]), "1.2.*at most 1"),
        (lambda: ma.Bernoulli([]), "one or more"),
        (lambda: ma.Gaussian([0, math.nan]), "nan"),
        (lambda: ma.Gaussian([0, 1], sd=[1, 2, 3]), "one for each arm"),
        (lambda: ma.Gaussian([0, 1], changes={5: [1]}), "every arm"),
        (lambda: ma.simulate([0.1, 0.2]), "not a problem"),
        (lambda: ma.simulate(THREE, steps=0), "steps is 0"),
        (lambda: ma.simulate(THREE, runs=10**8), "past the limit"),
        (lambda: ma.simulate(THREE, []), "number of policies is 0"),
        (lambda: ma.simulate(THREE, [EVEN, EVEN]), "repeats"),
        (lambda: ma.simulate(ma.testbed(), ma.Thompson()), "no bounds.*gaussian-thompson"),
        (lambda: ma.simulate(ma.RewardTable([[1, 0]]), steps=2), "at most 1 steps"),
        (lambda: ma.sweep(THREE, "ucb1", "k", [1]), "parameter of ucb1 'k'"),
        (lambda: ma.simulate(THREE, "ucb1", runs=1)["ucb"], "Did you mean 'ucb1'"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_goal_min_is_judged_against_the_cheapest_arm():
    problem = ma.Gaussian([3, 1, 2], 0.5, drift=1e-4)
    result = ma.simulate(problem, ["ucb1", "uniform"], 900, 16, goal="min", looks=9)
    assert result["uniform"].regret.mean() == pytest.approx(900, rel=0.03)
    assert (result.ranking[0], result["ucb1"].ends_on_best) == ("ucb1", 1)
    assert (result["uniform"].declared == 1).all()
    assert not result["uniform"].wrong.any()
    last = ma.trace(problem, "greedy", goal="min").steps[-1]
    assert (last.arm, last.move) == (1, "exploit")
