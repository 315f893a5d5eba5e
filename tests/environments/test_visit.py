import math

import numpy as np
import pytest
from scipy import stats

import multiarm as ma

ROWS = np.random.default_rng(0).random((60, 3))


class Walking(ma.Environment):
    arms = ["x", "y"]

    def reset(self):
        self.place = self.rng.normal()

    def context(self):
        return [self.place, self.rng.random()]

    def means(self):
        return [self.place, 0.0]

    def pull(self, arm):
        mean, self.place = self.means()[arm], self.place + self.rng.normal()
        return mean + self.rng.normal()


PROBLEMS = [
    ma.Bernoulli({"a": 0.3, "b": 0.6}, drift=0.05, changes={9: [0.9, 0.1]}),
    ma.Bernoulli([[0.2, 0.5], [0.9, 0.1]], level=[1, 0.5, 0.1]),
    ma.Bernoulli(lambda step: [step / 50, 0.5], level=[1, 0.8, 0.3], every=7),
    ma.Gaussian(lambda step: {"u": math.sin(step), "v": 0}, sd=[1, 2]),
    ma.Revenue(lambda step: [0.1, step / 100], order=[5, 9], level=[1, 2]),
    ma.testbed(drift=0.1),
    ma.Distributions({"e": stats.expon(), "p": stats.poisson(2)}),
    ma.RewardTable(ROWS, resample=True),
    ma.RewardTable(ROWS),
    ma.Linear(3, 2),
    ma.Labelled(ROWS, ROWS.argmax(axis=1)),
    Walking(),
]


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
def test_a_visit_is_run_0(problem):
    is_plain = isinstance(problem, ma.Environment)
    visit = problem.start(seed=5) if is_plain else problem.start(seed=5, steps=50)
    bandit, rewards, gaps = ma.Bandit(visit.arms, "ucb1", seed=5), [], []
    for _ in range(50):
        means, arm = visit.means, bandit.choose()
        rewards.append(visit.pull(arm))
        gaps.append(max(means.values()) - means[arm])
        bandit.update(arm, rewards[-1])
    outcome = ma.simulate(problem, "ucb1", 50, 1, 5)["ucb1"]
    assert outcome.total_reward[0] == np.cumsum(rewards)[-1]
    assert outcome.curves.reward == pytest.approx(rewards)
    if getattr(problem, "resample", True):
        assert outcome.curves.regret == pytest.approx(np.cumsum(gaps))


def test_a_visit_goes_on_past_the_usual_steps():
    visit, episode = ma.Linear(2, 2, sd=0).start(seed=1), ma.Linear(2, 2).episode(1, 0, 1100)
    for context, means in zip(*episode, strict=True):
        assert np.array_equal(visit.context, context)
        assert visit.pull(1) == means[1]


def test_a_visit_refuses_a_stranger_and_the_end_of_a_table():
    visit = ma.RewardTable({"a": [1], "b": [2]}).start()
    for arm in ("c", 2, -1, [0]):
        with pytest.raises(ma.InputError, match="Unknown arm"):
            visit.pull(arm)
    assert (visit.pull(1), visit.step) == (2, 1)
    with pytest.raises(ma.InputError, match="All 1 steps"):
        visit.pull("a")


def test_a_catalogue_is_visited_with_rankings():
    problem = ma.Catalogue(6, [1, 0.5], turnover=None, rate=0.4)
    visit, clicks = problem.start(3, 80), []
    bandit = ma.Bandit(visit.arms, "thompson", seed=3)
    for _ in range(80):
        ranking = bandit.rank(2)
        clicks.append(visit.pull(ranking))
        for slot, item in enumerate(ranking):
            bandit.update(item, clicks[-1][slot], position=slot)
    outcome = ma.simulate(problem, "thompson", 80, 1, 3)["thompson"]
    assert outcome.curves.reward == pytest.approx(np.sum(clicks, axis=1))
    with pytest.raises(ma.InputError, match="different items"):
        problem.start().pull([0, 0])
