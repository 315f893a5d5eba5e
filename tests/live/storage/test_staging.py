"""A long transaction in short ones is all or none, wherever it stops."""

import contextlib
import itertools
import sqlite3
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

import multiarm as ma
from multiarm.live import pacing
from multiarm.live.learner import Learner
from multiarm.live.storage import staging
from multiarm.live.storage.connection import Connection
from tests.live.shop import DAY, exported

UNITS = [f"user{number}" for number in range(300)]
JOBS = {
    "decide": lambda test: test.decide_many(units=range(300), ids=range(300)),
    "reward": lambda test: test.reward_many(UNITS, [1] * 300),
    "track": lambda test: test.track_many(UNITS),
    "window": lambda test: test.update(window=2 * DAY),
    "void": lambda test: test.void("user0"),
    "forget": lambda test: test.forget(*UNITS[:120]),
    "arms": lambda test: test.set_arms(range(1, 70)),
}


class Crash(BaseException):
    pass


def started(path, clock, pace):
    store = ma.connect(path, clock=clock)
    test = store.create("t", 2, window=DAY, seed=0)
    test.decide_many(units=UNITS, ids=UNITS)
    test.track_many(UNITS[::3])
    test.bandit()
    store._repository.pace = pace
    return store


def state(test):
    return exported(test), test.changes(), test.bandit().to_json()


def before_each_transaction(patch, store, act):
    def begin(self):
        if self is store._repository.connection:
            act()
        original(self)

    original = Connection._begin
    patch.setattr(Connection, "_begin", begin)


@pytest.mark.parametrize("crashes", [True, False])
@pytest.mark.parametrize("job", JOBS)
def test_a_crash_or_a_rival_at_any_point_leaves_all_or_none(
    tmp_path, clock, monkeypatch, job, crashes
):
    def act():
        if next(count) == point:
            if crashes:
                raise Crash
            seen.append(state(rival["t"]))

    with started(tmp_path / "plain.db", clock, pacing.ALONE) as store:
        none = state(store["t"])
        answer = JOBS[job](store["t"])
        whole, seen = state(store["t"]), []
    monkeypatch.setattr(pacing.Pace, "pieces", lambda *_: itertools.repeat(5))
    for point in itertools.count():
        path, count = tmp_path / f"{point}.db", itertools.count()
        with started(path, clock, pacing.SERVING) as store, ma.connect(path, clock=clock) as rival:
            with monkeypatch.context() as patch, contextlib.suppress(Crash):
                before_each_transaction(patch, store, act)
                assert JOBS[job](store["t"]) == answer
            seen.append(state(rival["t"]))
            assert state(store["t"]) == seen[-1]
            assert crashes or seen[-1] == whole
            assert not store._repository.connection.rows("SELECT * FROM staged")
        if next(count) <= point:
            break
    assert point > 2
    assert (seen[0], seen[-1]) == (none, whole)
    assert all(each in (none, whole) for each in seen)


def test_a_refusal_writes_nothing_and_costs_no_replay(tmp_path, clock, monkeypatch):
    with started(tmp_path / "t.db", clock, pacing.SERVING) as store:
        before = state(test := store["t"])
        monkeypatch.setattr(Learner, "__init__", None)
        with pytest.raises(ma.UnknownDecision):
            test.reward_many([*UNITS, "nobody"], [1] * 301)
        with pytest.raises(ma.InputError, match="typo"):
            test.decide_many(units=range(300), among=["typo"])
        assert state(test) == before


def fail_from_the_commit_on(patch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    patch.setattr(staging, "_apply", full)


def test_what_counts_is_acknowledged_though_the_disk_then_fills(tmp_path, clock, monkeypatch):
    with started(tmp_path / "t.db", clock, pacing.SERVING) as store:
        with monkeypatch.context() as patch:
            fail_from_the_commit_on(patch)
            assert store["t"].track_many(UNITS) == ["recorded"] * 300
        assert sum(float(row["reward"]) for row in exported(store["t"])) == 400
        with monkeypatch.context() as patch:
            fail_from_the_commit_on(patch)
            with pytest.raises(ma.StoreUnavailable):  # since the unit is still in the file
                store["t"].forget("user0")


def test_a_list_or_a_backup_in_the_midst_has_all_or_none(tmp_path, clock, monkeypatch):
    def act():
        with ma.connect(store.backup(tmp_path / "copy.db"), clock=clock) as copy:
            seen.append(Counter(copy.describe()[0]["arm_status"].values()))

    monkeypatch.setattr(pacing.Pace, "pieces", lambda *_: itertools.repeat(1))
    with started(tmp_path / "t.db", clock, pacing.SERVING) as store:
        seen = []
        before_each_transaction(monkeypatch, store, act)
        JOBS["arms"](store["t"])
    none, whole = {"active": 2}, {"active": 69, "retired": 1}
    assert (seen[0], seen[-1]) == (none, whole)
    assert all(each in (none, whole) for each in seen)


def test_a_job_is_not_overtaken_from_its_own_process(tmp_path, clock):
    with started(tmp_path / "t.db", clock, pacing.SERVING) as store, ThreadPoolExecutor() as pool:
        with store["t"]._ledger.staged():
            again = pool.submit(store.create, "t", 2, window=DAY, exist_ok=True)
            assert wait([again], 0.3).not_done
        assert again.result() is store["t"]
