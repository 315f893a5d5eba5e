"""Giving way to visitors."""

import gc
import itertools
import sys
import time

import pytest

from multiarm.live import pacing


def test_a_job_leaves_the_interpreter_as_it_found_it():
    before = sys.getswitchinterval(), gc.get_threshold()
    first, second = pacing.interruptible(), pacing.interruptible()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert sys.getswitchinterval() < before[0]
    second.__exit__(None, None, None)
    assert (sys.getswitchinterval(), gc.get_threshold()) == before


def test_pieces_do_not_shrink_for_a_slow_disk(monkeypatch):
    monkeypatch.setattr(time, "thread_time", lambda: worked)
    monkeypatch.setattr(pacing.visitors, "are_about", lambda: True)
    worked = 0.0
    for size in itertools.islice(pacing.SERVING.pieces(2, 1000), 10):
        worked += size * 1e-5
        time.sleep(0.002)  # for the commit
    assert size == 60


def test_under_full_load_a_job_keeps_a_quarter_of_the_time(monkeypatch):
    class Crowd:
        waited = 0.0

        def is_set(self):
            return False

        def wait(self, seconds):
            self.waited += seconds

    monkeypatch.setattr(pacing.visitors, "gone", crowd := Crowd())
    steps = itertools.count()
    with pacing.interruptible(), monkeypatch.context() as patch:
        patch.setattr(pacing, "thread", pacing._Thread())
        patch.setattr(time, "monotonic", lambda: worked + crowd.waited)
        for _ in range(10_000):
            worked = next(steps) * 1e-4
            pacing.give_way()
    assert crowd.waited == pytest.approx(3, rel=0.01)
