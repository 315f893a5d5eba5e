"""The recorded probability is the policy's own, and the one that the draw used."""

import numpy as np
import pytest
from scipy import stats

import multiarm as ma
from multiarm.engine.propensities import current_probabilities
from multiarm.engine.sampling import Drawer
from multiarm.numerics.quadrature import probability_of_best
from multiarm.policies.registry import catalogue, describe

PLAIN = [
    name
    + "".join(
        f":{key}=1" for key, value in describe(kind)["parameters"].items() if value == "required"
    )
    for name, kind in catalogue().items()
    if not kind.contextual
]


@pytest.mark.parametrize("policy", PLAIN)
def test_every_policy_runs_live_exactly_as_its_bandit_does(local, policy):
    test = local.create("t", list("abcd"), policy, default_reward=None, seed=0)
    twin, random = test.bandit(), np.random.default_rng(0)
    for among in [None, ["a", "c"], None, ["d"], ["b", "c", "d"], None]:
        made = test.decide_many(6, among=among)
        for each in made:
            assert each.probability == pytest.approx(twin.probabilities(among=among)[each.arm])
            twin.note_choice(each.arm)
        rewards = random.random(4).round()
        test.reward_many([each.id for each in made[:4]], rewards)
        twin.update_many([each.arm for each in made[:4]], rewards)
    assert test.bandit().to_json() == twin.to_json()


@pytest.mark.parametrize("policy", ["auto", "thompson", "softmax:temperature=0.3", "top-two"])
@pytest.mark.parametrize("among", [None, ["a", "c"]])
def test_inverse_probabilities_add_up_to_the_decisions(local, clock, policy, among):
    test = local.create("t", list("abc"), policy, window=1, floor=0.05, seed=0)
    first = test.decide_many(30)
    test.reward_many([each.id for each in first], [each.arm == "c" for each in first])
    clock.now += 1
    made = test.decide_many(5000, among=among)
    for arm in among or "abc":
        weights = [(each.arm == arm) / each.probability for each in made]
        assert abs(np.mean(weights) - 1) < 4 * stats.sem(weights)


@pytest.mark.parametrize(
    ("family", "first", "second", "last"),
    [
        ("beta", [1] * 1000 + [999], [1] * 1001, 999 / 1999),  # as the greatest of 999 uniforms
        ("beta", [0.02, 0.06], [1, 1], 0.75),
        ("beta", [1, 1], [0.06, 0.02], 0.75),
        ("beta", [1, 3], [1e12, 1e12], 7 / 8),
        ("beta", [1e12, 1e12 + 1e6], [1e12, 1e12], stats.norm.cdf(0.5)),
        ("normal", [0] * 10**5 + [4.4], [1] * 10**5 + [0], stats.norm.cdf(4.4) ** 10**5),
        ("normal", [0, 1], [1e-300, 0], 1),
    ],
)
def test_extreme_beliefs_have_their_closed_form_chances(family, first, second, last):
    assert probability_of_best(family, first, second)[-1] == pytest.approx(last, abs=5e-4)


@pytest.mark.parametrize("policy", ["linucb", "lin-thompson"])
def test_a_contextual_policy_runs_live_as_its_bandit_does(local, policy):
    test = local.create("t", list("abc"), policy, default_reward=None, seed=0)
    twin, random = test.bandit(), np.random.default_rng(0)
    for among in [None, ["a", "c"]] * 10:
        context = {"hour": random.normal(), "land": str(random.integers(3))}
        made, reward = test.decide(among=among, context=context), random.random()
        assert made.probability == pytest.approx(twin.probabilities(context, among=among)[made.arm])
        twin.note_choice(made.arm, context)
        test.reward(made.id, reward)
        twin.update(made.arm, reward, context)
    assert test.bandit().to_json() == twin.to_json()


def test_the_floor_is_each_arms_least_probability(local):
    test = local.create("t", 5, "greedy", default_reward=None, floor=0.01, seed=0)
    for arm in range(5):
        test.reward(test.decide(among=[arm]).id, arm == 0)
    chances = {each.arm: each.probability for each in test.decide_many(2000)}
    assert chances == pytest.approx({0: 0.96, 1: 0.01, 2: 0.01, 3: 0.01, 4: 0.01})


@pytest.mark.parametrize("policy", ["auto", "thompson"])
def test_regret_matches_the_simulation(local, clock, policy):
    means, random, regrets = np.array([0.3, 0.6]), np.random.default_rng(0), []
    for run in range(40):
        test, regret = local.create(f"t{run}", 2, policy, window=1, seed=run), 0
        for _ in range(6):
            ids, arms, _ = zip(*test.decide_many(30), strict=True)
            test.reward_many(ids, random.random(30) < means[list(arms)])
            regret += 0.3 * arms.count(0)
            clock.now += 1
        regrets.append(regret)
    simulated = ma.simulate(
        ma.Bernoulli(means), {"it": policy}, 180, 2000, batch=30, floor="auto", workers=1
    )
    assert stats.mannwhitneyu(np.round(regrets, 6), simulated["it"].regret.round(6)).pvalue > 0.01


def test_a_belief_whose_spread_is_nan_is_refused():
    class Vague(ma.Policy):
        shape = ma.Shape.NORMAL

        def score(self, run, arm, step):
            return arm.mean, arm.count / arm.count

    state = ma.Bandit(2, Vague()).decider.state
    for read in (current_probabilities, lambda state: Drawer(state, np.arange(2)).draw(1)):
        with pytest.raises(ma.InputError, match="NaN"):
            read(state)
