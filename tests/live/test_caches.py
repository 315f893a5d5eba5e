"""Catching up, and who pays for it."""

import itertools
import time

import pytest

import multiarm as ma
from benchmarks.faults import wait_for
from multiarm.live.learner import Learner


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
    while test._caches.tend(count=False):
        pass
    assert local.overview()[0]["backlog"] == 0


def test_an_experiment_is_left_alone_until_something_is_due(local, clock, monkeypatch):
    monkeypatch.setattr("multiarm.live.caches.VISITED_SECONDS", -1)
    (test := local.create("t", 2, window=60)).decide()
    clock.now += 59
    assert not test._caches.needs_tending()
    clock.now += 1
    assert test._caches.needs_tending()


def test_visitors_who_never_pause_do_not_keep_the_sums_from_being_tended(local):
    (test := local.create("t", 2, default_reward=None)).decide_many(4000)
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
