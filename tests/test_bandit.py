import copy
import enum
import math
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import multiarm as ma

HISTORY = ["a1", "a1", "a2", "a1"], [1, 2, 5, 4]


def learned(policy, arms=("a1", "a2"), history=HISTORY, **options):
    bandit = ma.Bandit(arms, policy, seed=0, **options)
    bandit.update_many(*history)
    return bandit


def test_the_worked_example():
    bandit = learned(ma.UCB1(c=1))
    assert bandit.counts == {"a1": 3, "a2": 1}
    assert bandit.values == pytest.approx({"a1": 7 / 3, "a2": 5})
    assert bandit.scores() == pytest.approx({"a1": 3.065781, "a2": 6.268636}, abs=1e-6)


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(-1e6, 1e6))), st.floats(-9, 9))
def test_incremental_values_agree_with_the_history(history, initial):
    actions, rewards = [arm for arm, _ in history], [reward for _, reward in history]
    whole = ma.action_values(actions, rewards, arms=4, initial=initial)
    bandit = learned(ma.EpsilonGreedy(initial=initial), 4, (actions, rewards))
    assert bandit.values == pytest.approx(whole, abs=1e-6)


def test_a_constant_step_size_weighs_recent_rewards():
    bandit = learned(ma.EpsilonGreedy(initial=5, step_size=0.5), 1, ([0, 0], [1, 2]))
    assert bandit.values == {0: 0.25 * 5 + 0.25 * 1 + 0.5 * 2}


def test_epsilon_decays():
    bandit = learned(ma.EpsilonGreedy(0.6, decay=0.5))
    assert bandit.probabilities()["a1"] == pytest.approx(0.6 / (1 + 0.5 * 4) / 2)


def test_estimates_that_differ_only_by_rounding_tie():
    bandit = learned(ma.EpsilonGreedy(0), 2, ([0, 0, 0, 1, 1, 1], [1, 0, 0, 0, 0, 1]))
    assert bandit.values[0] != bandit.values[1]
    assert bandit.probabilities() == {0: 0.5, 1: 0.5}
    assert np.mean(bandit.choose_many(4000)) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(("scale", "c"), [(0.1, 1), (100, 100 * math.sqrt(7 / 3))])
def test_ucb1_scales_its_bonus_only_for_large_rewards(scale, c):
    bandit = learned(ma.UCB1(), history=(HISTORY[0], np.multiply(HISTORY[1], scale)))
    assert bandit.scores()["a2"] == pytest.approx(5 * scale + c * math.sqrt(math.log(5)))


def test_a_waiting_choice_counts_in_the_bonus_alone():
    bandit = learned(ma.UCB1(c=1))
    assert bandit.choose() == "a2"
    assert (bandit.counts["a2"], bandit.values["a2"], bandit.pending["a2"]) == (1, 5, 1)
    assert bandit.scores()["a2"] == pytest.approx(5 + math.sqrt(math.log(6) / 2))


def test_a_choice_stops_counting_when_its_reward_never_comes():
    bandit = learned(ma.UCB1(c=1), patience=10)
    bandit.choose_many(3, among=["a2"])
    for step in range(17):
        assert bandit.pending["a2"] == 3, step
        bandit.update(bandit.choose(among=["a1"]), 0)
    assert bandit.pending == {"a1": 0, "a2": 0}
    assert bandit.scores()["a2"] == pytest.approx(5 + math.sqrt(math.log(22)))


def test_ucb1_tries_a_new_arm_next():
    bandit = learned(ma.UCB1())
    bandit.add_arm("new")
    assert bandit.choose() == "new"


def test_a_fraction_is_a_fraction_of_a_success():
    bandit = learned(ma.Thompson(), 2, ([0], [0.01]))
    # Against a uniform rival, the chance of leading is the mean.
    assert bandit.probabilities()[0] == pytest.approx(stats.beta(1.01, 1.99).mean(), abs=1e-3)
    rescaled = learned(ma.Thompson(bounds=(100, 200)), 2, ([0], [101]))
    assert rescaled.probabilities() == pytest.approx(bandit.probabilities())


def test_the_floor_is_each_arms_least_probability():
    bandit = learned(ma.EpsilonGreedy(0), 5, ([0], [1]), floor=0.01)
    assert list(bandit.probabilities().values()) == pytest.approx([0.96, 0.01, 0.01, 0.01, 0.01])


def test_arms_match_by_text_and_rewards_may_be_any_kind_of_number():
    bandit = ma.Bandit([1, "2"], ma.Greedy())
    for arm, reward in [("1", True), (np.int64(1), np.float32(2)), (2, Decimal(3))]:
        bandit.update(arm, reward)
    assert bandit.values == {1: 1.5, "2": 3}


def test_arms_may_be_an_enum_or_a_set():
    colour = enum.Enum("Colour", {"RED": "red", "GREEN": "green"}, type=str)
    bandit = ma.Bandit(colour, ma.Greedy())
    bandit.update(colour.GREEN, 1)
    assert bandit.choose(among={colour.RED}) == colour.RED
    assert bandit.counts == {"red": 0, "green": 1}
    assert ma.Bandit({"b", 10, "a", 9}).arms == [9, 10, "a", "b"]


@pytest.mark.parametrize(
    "column", [list, np.array, pd.Series, pl.Series, lambda items: pa.chunked_array([items])]
)
@pytest.mark.parametrize("arms", [[5, 0, 3], [-1, 10**12, 3], ["b", "a", "7"]])
def test_a_history_may_be_any_column(column, arms):
    random = np.random.default_rng(0)
    actions, rewards = arms + random.choice(arms, 50).tolist(), random.random(53).tolist()
    expected = pd.Series(rewards).groupby(actions, sort=False).mean().to_dict()
    values = ma.action_values(column(actions), column(rewards))
    assert list(values) == arms
    assert values == pytest.approx(expected)
    bandit = learned(ma.Greedy(), column(arms), (column(actions), column(rewards)))
    assert bandit.values == pytest.approx(expected)


def test_arms_keep_their_rewards_as_others_come_and_go():
    random, bandit, expected = np.random.default_rng(0), ma.Bandit(["x"]), {"x": 0}
    for arm in random.integers(8, size=200).tolist():
        if arm in expected and random.random() < 0.4:
            bandit.remove_arm(str(arm))
            del expected[arm]
        elif arm in expected:
            bandit.update(str(arm), 1)
            expected[arm] += 1
        else:
            bandit.add_arm(arm)
            expected[arm] = 0
        assert list(bandit.counts.items()) == list(expected.items())
        assert bandit.probabilities(among=[last := bandit.arms[-1]])[last] == 1


@pytest.mark.parametrize("floor", [0, "auto"])
def test_a_bandit_that_outgrows_its_arrays_keeps_all_that_it_has_learned(floor):
    bandit, random = (
        ma.Bandit(3, "epsilon-greedy:initial=2", 0, floor=floor),
        np.random.default_rng(0),
    )
    for arm in range(3, 120):
        copied = ma.Bandit.from_json(bandit.to_json())  # which has room for another arm
        for each in (bandit, copied):
            each.add_arm(arm)
        assert bandit.to_json() == copied.to_json()
        assert bandit.values[arm] == 2
        bandit.update_many(bandit.choose_many(9), random.random(9) < 0.3, positions=[0, 1, 2] * 3)
        bandit.update_many(bandit.choose_many(9), random.random(9))


def test_threads_share_a_bandit():
    bandit = ma.Bandit(["a", "b"], ma.UCB1(), seed=0)

    def work(number):
        for _ in range(200):
            bandit.add_arm(number)
            bandit.update(bandit.choose(among=["a", "b"]), 1)
            bandit.update_many(bandit.choose_many(9, among=["a", "b"]), [0] * 9)
            bandit.remove_arm(number)

    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert sum(bandit.counts.values()) == 8000
    assert bandit.pending == {"a": 0, "b": 0}


def test_a_copy_goes_its_own_way():
    bandit = learned(ma.UCB1())
    copy.deepcopy(bandit).update("a1", 9)
    assert bandit.counts["a1"] == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: ma.Bandit([]), "no arms"),
        (lambda _: ma.Bandit(0), "is 0"),
        (lambda _: ma.Bandit(10**9), "1,000,000"),
        (lambda _: ma.Bandit([1, "1"]), "twice"),
        (lambda _: ma.Bandit(pd.DataFrame({"price": [1]})), "read_features"),
        (lambda _: ma.Bandit({"a": {"price": math.nan}}), "read_features"),
        (lambda _: ma.Bandit([0.5]), "neither"),
        (lambda _: ma.Bandit(2, ma.UCB1), r"ma.UCB1\(\)"),
        (lambda _: ma.Bandit(2, "tompson"), "Did you mean 'thompson'"),
        (lambda _: ma.Bandit(2, "ucb1:c"), "name=value"),
        (lambda _: ma.Bandit(3, floor=0.5), "at most 0.333"),
        (lambda _: ma.Bandit(2, seed=-1), "seed is -1"),
        (lambda _: ma.EpsilonGreedy(1.5), "epsilon is 1.5.*at most 1"),
        (lambda _: ma.EpsilonGreedy(epsilom=0.1), "Did you mean 'epsilon'"),
        (lambda _: ma.UCB1(c=math.nan), "c is nan"),
        (lambda _: ma.action_values([1, 2], [1]), "2 actions and 1 rewards"),
        (lambda _: ma.action_values([1, 2], [1, 1], arms=[1]), "Unknown arm 2"),
        (lambda it: it.update("late", 1), "'late'. Did you mean 'latte'.*'mocha'"),
        (lambda it: it.update("latte", 5), r"0 to 1, but a reward is 5.*bounds="),
        (lambda it: it.update_many(["latte", "tea"], [1, 1]), "'tea'"),
        (lambda it: it.update_many(["latte"], [1, 1]), "1 arms and 2 rewards"),
        (lambda it: it.update("latte", 1e101), r"at most 1e\+100"),
        (lambda it: it.update_many(["latte"], {0: 1}), "a dict or a set"),
        (lambda it: it.update_many(["latte"], pd.DataFrame([[1]])), r"shape \(1, 1\)"),
        (lambda it: it.update_many(["latte"], np.ma.array([1], mask=True)), "is None"),
        (lambda _: ma.action_values([[1]], [1]), "neither"),
        (lambda _: ma.Bandit([1]).add_arm("1"), "twice"),
        (lambda it: it.choose(among=[]), "empty"),
        (lambda it: it.choose(among="latte"), "not a list"),
        (lambda it: it.add_arm("latte"), "twice"),
        (lambda it: it.scores(), r"probabilities\(\)"),
    ],
)
def test_bad_input_is_explained_and_changes_nothing(call, message):
    bandit = ma.Bandit(["latte", "mocha"], ma.Thompson(), seed=0)
    before = bandit.to_json()
    with pytest.raises(ValueError, match=message):
        call(bandit)
    assert bandit.to_json() == before


def test_with_the_goal_min_figures_keep_the_users_sign():
    bandit = learned(ma.UCB1(c=1), goal="min")
    assert bandit.values == pytest.approx({"a1": 7 / 3, "a2": 5})
    assert bandit.scores() == pytest.approx({"a1": 1.600886, "a2": 3.731364}, abs=1e-6)
    assert ma.Bandit(1, ma.EpsilonGreedy(initial=5), goal="min").values == {0: 5}
    rare = learned(ma.Thompson(prior=(1, 9)), 2, ([0], [1]), goal="min")
    assert rare.probabilities()[0] == pytest.approx(5 / 19, abs=1e-3)  # Beta(2, 9) < Beta(1, 9)
    with pytest.raises(ma.InputError, match="goal is 'low'"):
        ma.Bandit(2, goal="low")
