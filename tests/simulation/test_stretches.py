"""Following the leaders changes no result."""

import numpy as np
import pytest
from scipy import stats

import multiarm as ma
from multiarm.numerics.streams import REWARDS, mix, run_keys, step_key, uniform
from multiarm.simulation import tasks


def waves(step):
    return [np.sin(step / 900), 0.3]


JUMPS = {700: [0.1, 0.5, 0.2, 0.5], 710: [0.3] * 4, 2000: [0.4, 0.1, 0.0, 0.39], 10**6: [0] * 4}
CLICKS = [
    (ma.Bernoulli([0.2, 0.5, 0.49, 0.1]), {}),
    (ma.Bernoulli([0.2, 0.5, 0.49, 0.1]), {"floor": 0.02, "goal": "min"}),
    (ma.Bernoulli([0.0, 0.0, 0.0]), {}),
    (ma.Bernoulli([0.5]), {}),
    (ma.Bernoulli(np.linspace(0.1, 0.9, 100) ** 8), {}),
    (ma.Bernoulli([0.2, 0.5, 0.4, 0.1], changes=JUMPS, level=[1, 2, 0.5], every=900), {}),
    (ma.Bernoulli([0.2, 0.5], level=[1, 2], every=3), {}),
]
CASES = [(policy, *each) for policy in ("epsilon-greedy", "ucb1") for each in CLICKS]
CASES = [(*each, runs) for each in CASES for runs in (3, 70)] + [
    ("epsilon-greedy:epsilon=0.5,initial=1,step_size=0.2,decay=0.01", ma.testbed(), {}, 70),
    ("greedy", ma.Revenue([0.1, 0.3], order=[90, 20]), {}, 3),
    ("ucb-tuned", *CLICKS[0], 70),
    ("epsilon-greedy", ma.Distributions([stats.expon(), stats.poisson(1.1)]), {}, 70),
    ("ucb1", ma.RewardTable([[1, 0, 0], [0, 1, 1], [0, 1, 0]], resample=True), {}, 3),
    ("epsilon-greedy", ma.Gaussian(waves, sd=[1, 2], level=[1, 3]), {"goal": "min"}, 70),
]


@pytest.fixture
def stretched(monkeypatch):
    """Simulates with stretches, however small the job, and sees that they were on offer."""

    def simulate(problem, policy, **options):
        with monkeypatch.context() as patch:
            patch.setattr(tasks, "STRETCH_WORK", 0)
            result = ma.simulate(problem, {"it": policy}, **options)
            task = tasks.Task(result["it"].policy, result.problem, result.plan, 0, 1, 0.0)
            assert task.compile()["stretch"]
        return result["it"]

    return simulate


@pytest.mark.parametrize(("policy", "problem", "options", "runs"), CASES)
def test_results_are_those_of_the_whole_loop(
    stretched, monkeypatch, policy, problem, options, runs
):
    options = {**options, "steps": 12_345, "runs": runs, "seed": 5}
    monkeypatch.setattr(tasks, "STRETCH_WORK", np.inf)
    quick, slow = stretched(problem, policy, **options), ma.simulate(problem, policy, **options)
    for name in ("pulls", "values", "regret", "total_reward"):
        np.testing.assert_array_equal(getattr(quick, name), getattr(slow[policy], name))
    for name, curve in vars(quick.curves).items():
        np.testing.assert_allclose(curve, getattr(slow[policy].curves, name), 1e-9, 1e-7)


@pytest.mark.parametrize("policy", ["epsilon-greedy", "ucb1"])
def test_a_bandit_repeats_run_0(stretched, policy):
    bandit, means, key = ma.Bandit(3, policy, seed=2), [0.3, 0.6, 0.58], run_keys(2, 0, 1)[0]
    with np.errstate(over="ignore"):
        for step in range(5000):
            arm = bandit.choose()
            bandit.update(arm, uniform(mix(key ^ step_key(2, step, REWARDS))) < means[arm])
    outcome = stretched(ma.Bernoulli(means), policy, steps=5000, runs=1, seed=2)
    assert outcome.pulls[0].tolist() == list(bandit.counts.values())
    assert outcome.values[0].tolist() == list(bandit.values.values())
