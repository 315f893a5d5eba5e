"""Catching up, and who pays for it."""

import itertools
import time

import pytest

import multiarm as ma
from benchmarks.faults import wait_for
from multiarm.live import pacing
from multiarm.live.learner import Learner
from tests.live.samples.traffic import Worst


@pytest.fixture
def serving(local):
    """A store as the service has it, but for the thread that tends it."""
    local._repository.pace = pacing.SERVING
    return local


def tend(test):
    while test._caches.tend(count=False):
        pass


def learned(test):
    with test._ledger.locked() as head:
        return head.learned


def test_a_visitor_learns_for_a_bounded_time_and_the_service_does_the_rest(
    local, clock, monkeypatch
):
    test = local.create("t", 2, "lin-ucb", window=1)
    test.decide_many(contexts=[[1.0]] * 1000)
    clock.now += 1
    with monkeypatch.context() as patch:
        patch.setattr(time, "thread_time", itertools.count().__next__)  # a second for each piece
        test.decide(context=[1.0])
    assert 0 < learned(test) < 200
    with local.tended():
        wait_for(lambda: learned(test) == 1000)


def test_the_backlog_is_what_is_due_and_not_learned(local, clock, monkeypatch):
    test = local.create("t", 2, window=1)
    test.decide_many(1000)
    clock.now += 1
    monkeypatch.setattr(time, "thread_time", itertools.count().__next__)
    assert test._caches.tend(count=True)
    assert local.overview()[0]["backlog"] == 1000 - learned(test)
    tend(test)
    assert local.overview()[0]["backlog"] == 0


def test_an_experiment_is_left_alone_until_something_is_due(local, clock, monkeypatch):
    monkeypatch.setattr("multiarm.live.caches.VISITED_SECONDS", -1)
    (test := local.create("t", 2, window=60)).decide()
    clock.now += 59
    assert not test._caches.needs_tending()
    clock.now += 1
    assert test._caches.needs_tending()


def test_visitors_who_never_pause_do_not_keep_the_sums_from_being_tended(serving):
    (test := serving.create("t", 2, default_reward=None)).decide_many(4000)
    assert test._caches.needs_tending()
    test._caches.tend(count=False), test.decide()
    assert not test._caches.needs_tending()


def test_a_refusal_or_a_paused_arm_costs_no_replay(local, clock, monkeypatch):
    test = local.create("t", 3, "lin-ucb", window=1)
    test.decide_many(contexts=[[1.0]] * 20)
    clock.now += 1
    monkeypatch.setattr(Learner, "__init__", None)
    monkeypatch.setattr(Learner, "_replay", None)
    with pytest.raises(ma.InputError, match="typo"):
        test.decide_many(contexts=[[1.0]], among=["typo"])
    test.pause_arm(0)
    assert test.decide(context=[1.0]).arm != 0


def test_visitors_get_the_old_policy_until_the_new_one_has_learned(serving, clock, tmp_path):
    test = serving.create("t", ["a", "b"], "uniform", window=1, floor=0, seed=0)
    test.reward_many(*zip(*((it.id, it.arm == "b") for it in test.decide_many(500)), strict=True))
    clock.now += 1
    with ma.connect(tmp_path / "local.db", clock=clock) as other:
        other["t"].update(policy="greedy")
        assert {test.decide().probability for _ in range(10)} == {0.5}
        tend(test)
        assert test.decide()[1:] == ("b", 1)
        assert test.bandit().to_json() == other["t"].bandit().to_json()
        assert sum(test.bandit().pending.values()) == 11


def test_the_old_policy_does_not_stand_in_for_other_arms_or_for_ever(serving, clock, tmp_path):
    (test := serving.create("t", ["a"], "uniform")).decide()
    with ma.connect(tmp_path / "local.db", clock=clock) as other:
        other["t"].update(floor=0)
        other["t"].set_arms(["b"])
        assert test.decide().arm == "b"
        other["t"].update(policy=Worst())
    test.decide()
    for call in lambda: tend(test), test.decide:
        with pytest.raises(ma.InputError, match="not built in"):
            call()


def test_in_the_service_no_visitor_takes_a_snapshot(serving, monkeypatch):
    test, saves = serving.create("t", 2), []
    monkeypatch.setattr(Learner, "save", lambda learner: saves.append(learner.decided))
    test.decide_many(1500), test.decide()
    assert not saves
    tend(test)
    assert saves == [1501]


def test_without_a_service_each_visitor_does_a_piece_of_a_long_relearning(
    local, clock, monkeypatch
):
    monkeypatch.setattr("multiarm.live.caches.BACKLOG", 500)
    test = local.create("t", ["a", "b"], "greedy", window=1, floor=0, seed=0)
    wrong = test.decide(among=["a"])
    made = test.decide_many(1000, among=["a"]) + test.decide_many(1000, among=["b"])
    test.reward(wrong.id, 100), test.reward(made[-1].id, 1)
    clock.now += 1
    assert test.decide().arm == "a"
    test.void(wrong.id)
    monkeypatch.setattr(time, "thread_time", itertools.count().__next__)  # a second for each piece
    arms = [test.decide().arm for _ in range(30)]
    assert arms == sorted(arms)
    assert (arms[0], arms[-1]) == ("a", "b")


def test_retiring_an_item_does_not_make_visitors_wait_for_the_relearning(serving, clock):
    test = serving.create("t", 3, "thompson", slots=2, window=1)
    made = test.decide_many(300)
    test.reward(made[0].id, 1, made[0].arm)
    clock.now += 1
    tend(test)
    test.void(made[0].id)
    test.retire_arm(0)
    assert sorted(test.decide().arms) == [1, 2]
    assert test._caches._learner is None
    tend(test)
    assert test.bandit().arms == [1, 2]


def voided(store, clock, decisions):
    """An experiment whose policy has learned this many, and must now do so again."""
    test = store.create("t", 2, window=1)
    test.reward(wrong := test.decide_many(decisions)[0].id, 1)
    clock.now += 1
    tend(test)
    test.void(wrong)
    return test


def test_a_long_relearning_leaves_turns_for_other_experiments(serving, clock, monkeypatch):
    test = voided(serving, clock, 1000)
    monkeypatch.setattr(time, "thread_time", itertools.count().__next__)
    assert test._caches.tend(count=True)
    assert serving.overview()[0]["backlog"] > 900


def test_the_old_policy_steps_down_though_visitors_never_pause(serving, clock, monkeypatch):
    test = voided(serving, clock, 40)
    monkeypatch.setattr(time, "thread_time", itertools.count().__next__)
    for _ in range(30):
        test.decide_many(20)
        clock.now += 1
        test._caches.tend(count=False)
    assert learned(test) >= 620
