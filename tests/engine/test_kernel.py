"""The engine's short cuts, judged by the long way round."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

import multiarm as ma


@dataclass(frozen=True)
class Souring(ma.Policy):
    """Steady, but arm 1 scores NaN from its third reward on."""

    name, use, steady = "souring", "A test.", True

    def score(self, run, arm, step):
        return math.nan if arm.index == 1 and arm.count > 2 else arm.mean

    def explore(self, arms, step):
        return 0.3


class Restless(ma.Greedy):
    """Its parent is steady, but its scores move with the step."""

    def score(self, run, arm, step):
        return 1.0 if arm.index == step % 3 else 0.0


@pytest.mark.parametrize("runs", [1, 64])
@pytest.mark.parametrize("means", [[0, 9, 1], [9, 0, 1], [9, 0, *[1] * 198]])
def test_a_nan_is_found_in_the_lead_and_behind_it(means, runs):
    with pytest.raises(ma.InputError, match=r"souring.*NaN"):
        ma.simulate(ma.Gaussian(means, 0.1), Souring(), steps=20_000, runs=runs)


def test_a_subclass_does_not_inherit_steadiness():
    outcome = ma.simulate(ma.Bernoulli([0.1, 0.5, 0.9]), {"it": Restless()}, 300, 16)["it"]
    assert (outcome.pulls == 100).all()


@pytest.mark.parametrize("arms", [7, 65, 131, 1001])
def test_ties_are_broken_evenly(arms):
    bandit = ma.Bandit(arms, ma.EpsilonGreedy(0), seed=1)
    leading = [*range(0, arms - 1, 3), arms - 1]
    bandit.update_many(leading, [1] * len(leading))
    counts = np.bincount(bandit.choose_many(50 * len(leading)), minlength=arms)
    assert counts[leading].sum() == counts.sum()
    assert counts[leading].min() > 0
    assert stats.chisquare(counts[leading]).pvalue > 0.001


@pytest.mark.parametrize("policy", ["epsilon-greedy", "greedy", "thompson"])
def test_rescoring_only_the_arm_that_learned_changes_no_run(policy):
    problem = ma.Bernoulli([0.02, 0.02, 0.5, 0.45, 0.01, 0.03])
    steady = ma.Bandit(2, policy).policy
    assert steady.steady
    searching = type("Searching", (type(steady),), {})(**steady.parameters())
    result = ma.simulate(problem, {"steady": steady, "searching": searching}, 3000, 200)
    assert (result["steady"].pulls == result["searching"].pulls).all()


@dataclass(frozen=True)
class Last(ma.Policy):
    """Every reward is credited to the arm at `place`. It reports a move only when there is one."""

    place: float = -1
    steady = True

    def learn(self, run, arms, arm, reward):
        if reward:
            arms[int(self.place)].mean += reward
            return True


def test_a_users_hook_indexes_arms_as_a_list():
    bandit = ma.Bandit(3, Last())
    bandit.update_many([0, 1, 1], [2, 0, 3])
    assert (str(bandit.policy), bandit.values) == ("Last", {0: 0, 1: 0, 2: 5})
    outcome = ma.simulate(ma.Bernoulli([0.5] * 3), Last(), 50, 16)["Last"]
    assert (outcome.values[:, 2] == outcome.total_reward).all()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_error_in_learn_is_never_ignored():
    with pytest.raises(ma.InputError, match="raised an error"):
        ma.Bandit(3, Last(3)).update(0, 1)
    for options in ({"steps": 1}, {"steps": 9}, {"steps": 9, "delay": 1}):
        with pytest.raises(ma.InputError, match="raised an error"):
            ma.simulate(ma.Bernoulli([1, 1, 1]), Last(-4), runs=1, **options)


def test_mistakes_in_a_subclass_are_named():
    @dataclass(frozen=True)
    class Clashing(ma.Policy):
        memory: int = 50

    class Misspelled(ma.Policy):
        def score(self, run, arm, step):
            return arm.men

    class Boastful(ma.Policy):
        steady = True

        def score(self, run, arm, step):
            return arm.mean + step / (arm.tries + 1)

    with pytest.raises(ma.InputError, match=r"Clashing.*'memory'.*Rename"):
        ma.Bandit(2, Clashing())
    with pytest.raises(ma.InputError, match=r"Misspelled.*compiled \(Unknown attribute 'men'"):
        ma.Bandit(2, Misspelled())
    with pytest.raises(ma.InputError, match=r"Boastful.*NaN"):
        ma.simulate(ma.Bernoulli([0.3, 0.5]), Boastful(), 10, 1)


def test_settings_that_come_and_go_are_read_by_name():
    @dataclass(frozen=True)
    class Labelled(ma.Policy):
        label: str | None
        bonus: float

        def score(self, run, arm, step):
            return self.bonus

    assert [ma.Bandit(1, Labelled(each, 3)).scores()[0] for each in (None, "x")] == [3, 3]
