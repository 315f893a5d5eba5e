"""Backups, deletion in pieces, and commits that experiments share."""

import contextlib
import sqlite3
import threading

import pytest

import multiarm as ma
from multiarm.live.storage.records import Records
from multiarm.live.storage.sessions import SESSIONS
from tests.live.shop import exported


def decided(store):
    return {row["name"]: row["decisions"] for row in store.overview()}


def test_a_backup_finishes_under_traffic(store, reopen, clock, tmp_path, cli, address):
    test, stop = store.create("t", 2, metrics={"m": "max"}), threading.Event()
    test.decide_many(units=range(3000), ids=range(3000))
    test.track(1, 2.5, id="order"), store.tokens.create("website")
    before = exported(test)

    def visit(other):
        while not stop.is_set():
            other.decide()

    (visitors := threading.Thread(target=visit, args=[reopen()["t"]])).start()
    try:
        path = store.backup(tmp_path / "copy.db")
    finally:
        stop.set(), visitors.join()
    assert path.stat().st_mode & 0o777 == 0o600
    with ma.connect(path, clock=clock) as copy:
        assert exported(copy["t"])[:3000] == before
        assert copy.tokens.roles() == {"website": "client"}
        assert copy["t"].track(1, 2.5, id="order") == "duplicate"
        copy["t"].decide(), copy.create("u", 2).decide()
        assert "in use" in cli("backup", path, "--db", address).err
    assert cli("backup", path, "--db", address).code == 0


def test_a_backup_keeps_the_mode_and_never_replaces_its_source(local, tmp_path):
    (tmp_path / "local.db").chmod(0o640)
    assert local.backup(tmp_path / "copy.db").stat().st_mode & 0o777 == 0o640
    with pytest.raises(ma.InputError, match="in use"):
        local.backup(tmp_path / "local.db")


def test_deleting_goes_in_pieces_and_is_finished_after_a_crash(store, monkeypatch):
    def left():
        return store._repository.connection.rows("SELECT count(*) FROM decisions")[0][0]

    store.create("kept", 2).decide()
    store.create("t", 2).decide_many(ids=range(1000))
    with monkeypatch.context() as patch:
        patch.setattr(type(store._repository.pace), "pieces", lambda *_: iter([99] * 99))
        patch.setattr(Records, "delete", None)
        with pytest.raises(TypeError):
            store.delete("t")
    assert (store.names(), decided(store), left()) == (["kept"], {"kept": 1}, 1)
    assert store.create("t", 2).to_dict()["decisions"] == 0
    store.delete("t")
    assert store._repository.connection.rows("SELECT name FROM experiments") == [("kept",)]


def test_a_failure_in_a_shared_commit_leaves_nothing(store):
    for name in "ab":
        store.create(name, 2).decide()
    calls = [("a", ma.Experiment.decide), ("b", lambda test: test.decide() and 1 / 0)]
    assert store.together(calls) == [None, None]
    store["a"].bandit()  # loads the policy again, which a shared commit would not wait for
    made, absent = store.together([calls[0], ("c", ma.Experiment.decide)])
    assert (made.id[:3], absent, decided(store)) == ("d1-", None, {"a": 2, "b": 1})
    assert sum(store["b"].bandit().pending.values()) == 1


@pytest.mark.parametrize("file", ["local.db", "local.db-wal"])
def test_no_write_to_a_deleted_file_is_acknowledged(local, tmp_path, file):
    test = local.create("t", 2)
    test.decide()
    (tmp_path / file).unlink()
    with pytest.raises(ma.StoreUnavailable, match="deleted"):
        test.decide()


def test_the_log_is_moved_into_the_file_only_under_the_write_lock(local, tmp_path, monkeypatch):
    def note(statement):
        if "wal_checkpoint" in statement:
            with contextlib.closing(sqlite3.connect(tmp_path / "local.db", timeout=0)) as writer:
                try:
                    writer.execute("BEGIN IMMEDIATE")
                    locked.append(False)
                except sqlite3.OperationalError:
                    locked.append(True)

    def traced():
        (session := connect()).set_trace_callback(note)
        return session

    monkeypatch.setattr("multiarm.live.storage.sqlite.LOG_BYTES", 2**20)
    local.close()
    connect, locked, test = local._repository.connection.connect, [], local.create("t", 2)
    monkeypatch.setattr(local._repository.connection, "connect", traced)
    for _ in range(8):
        test.decide_many(5000)
    assert set(locked) == {True}
    assert local._repository.connection.rows("PRAGMA wal_autocheckpoint") == [(0,)]
    assert (tmp_path / "local.db-wal").stat().st_size < 2**21


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ma.InputError, match=r"need 3\.35"):
        ma.connect(tmp_path / "new.db")
    assert not [*tmp_path.iterdir()]


def test_long_jobs_leave_a_session_to_visitors(store):
    def job():
        with store._repository.connection.session("SELECT 1"):
            begun.wait(20), over.wait(20)

    for name in "ab":
        store.create(name, 2).decide()
    begun, over = threading.Barrier(SESSIONS[False] + 1), threading.Event()
    for _ in range(SESSIONS[False]):
        threading.Thread(target=job).start()
    begun.wait(20)
    made = store.together([(name, ma.Experiment.decide) for name in "aba"])
    over.set()
    assert [each.id[:3] for each in made] == ["d1-", "d1-", "d2-"]


def test_calls_in_a_shared_commit_see_those_before_them(store, clock):
    steps = [
        lambda test: test.decide("ann", id="x"),
        lambda test: test.track("ann", 2, id="e"),
        lambda test: test.reward("x", 1),
    ]
    for name in "abcde":
        store.create(name, 2, default_reward=None).decide_many(0)
    answers = store.together([(name, step) for step in steps * 2 for name in "abcde"])
    assert answers[15:20] == answers[:5]
    assert (answers[5:15], answers[20:]) == (["recorded"] * 10, ["duplicate"] * 10)
    clock.now += 600
    for name, made in zip("abcde", answers, strict=False):
        assert store[name].report().arms[made.arm].mean == 3
        assert store[name].bandit().counts[made.arm] == 1
