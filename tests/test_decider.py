"""The interface through which live experiments and logs use a bandit."""

import math

import numpy as np
import pytest

import multiarm as ma


@pytest.mark.parametrize("policy", ["auto", "linucb"])
def test_observing_a_history_reaches_the_state_that_made_it(policy):
    first, second = (ma.Bandit(3, policy, seed=1, patience=7) for _ in range(2))
    random, history = np.random.default_rng(0), []
    for _ in range(60):
        context = {"hour": random.normal()} if first.policy.contextual else None
        arms = first.decider.draw((0, 1, 2), 2, context).arms
        first.update(arms[0], reward := random.random(), context)
        history += [(arm, math.nan, context) for arm in arms] + [(arms[0], reward, context)]
    arms, rewards, contexts = zip(*history, strict=True)
    second.decider.observe(arms, rewards, contexts if first.policy.contextual else None)
    assert second.to_json() == first.to_json()


def test_choices_in_a_history_are_not_taken_for_rewards_that_bring_a_refit():
    arms, rewards = [0, 1] * 5 + [0] * 2000, [1, 0] * 5 + [math.nan] * 2000
    whole, single = (ma.Bandit({0: {"x": 1}, 1: {"x": 2}}, "lin-ucb", 0) for _ in range(2))
    whole.decider.observe(arms, rewards)
    for arm, reward in zip(arms, rewards, strict=True):
        single.note_choice(arm) if math.isnan(reward) else single.update(arm, reward)
    assert whole.scores() == single.scores()


@pytest.mark.parametrize(("arm", "reward"), [(2, 1), (-1, 1), (0, math.inf)])
def test_an_impossible_history_is_refused_whole(arm, reward):
    bandit = ma.Bandit(2)
    with pytest.raises(ma.InputError):
        bandit.decider.observe([0, arm], [1, reward])
    assert bandit.counts == {0: 0, 1: 0}
