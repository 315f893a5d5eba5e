"""Forgetting and retention."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

import multiarm as ma
from benchmarks.faults import wait_for
from multiarm.live.storage import postgres
from tests.live.shop import DAY, exported
from tests.stores import run_sql

TABLES = "decisions", "aliases", "events", "caches", "changes", "settings", "experiments"


def stored(store, address, tmp_path):
    """SQLite's files, or all that PostgreSQL's tables hold."""
    if "://" in address:
        rows = store._repository.connection.rows
        return repr([rows(f"SELECT * FROM {table}") for table in TABLES]).encode()
    return b"".join(path.read_bytes() for path in tmp_path.glob("experiments.db*"))


def visit(test, name, contextual):
    context = {"town": f"town-of-{name}"} if contextual else None
    for id in f"first-of-{name}", f"second-of-{name}":
        test.decide(f"{name}@example.com", id, context=context)
    test.track(f"{name}@example.com", 1, id=f"order-of-{name}")


@pytest.mark.parametrize("policy", ["auto", "linucb"])
@pytest.mark.parametrize("by_age", [False, True])
def test_an_erased_unit_is_gone_and_its_results_stay(
    address, store, reopen, clock, tmp_path, monkeypatch, policy, by_age
):
    monkeypatch.setattr("multiarm.live.learner.SNAPSHOT_EVERY", 1)
    test = store.create("t", 2, policy, window=60, retention=10 * DAY if by_age else None)
    visit(other := reopen()["t"], "annabel", policy == "linucb")
    clock.now += 5 * DAY
    visit(other, "roberto", policy == "linucb")
    clock.now += DAY
    before = other.report().to_dict(), other.bandit().counts
    assert b"annabel" in stored(store, address, tmp_path)
    if by_age:
        clock.now += 4 * DAY
    else:
        assert [test.forget("annabel@example.com", "nobody"), test.forget("nobody")] == [1, 0]
    assert other.track("annabel@example.com") == "unknown"
    with pytest.raises(ma.UnknownDecision):
        other.reward("second-of-annabel", 1)
    other.bandit()
    assert b"annabel" not in stored(store, address, tmp_path)
    assert [row["unit"] for row in exported(test)] == ["", "roberto@example.com"]
    run_sql(address, "DELETE FROM caches")
    rebuilt = reopen()["t"]
    assert rebuilt.report().to_dict()["arms"] == before[0]["arms"]
    assert sum(rebuilt.bandit().counts.values()) == (2 if policy == "auto" else 1)


@pytest.mark.parametrize("by_age", [False, True])
def test_no_copy_is_left_where_a_page_was_split(local, tmp_path, clock, by_age):
    def in_files():
        data = b"".join(path.read_bytes() for path in tmp_path.glob("local.db*"))
        return [each.decode() for each in re.findall(rb"user[0-9a-f]{12}", data)]

    test, chance = local.create("t", 2), random.Random(0)
    units = [f"user{chance.getrandbits(48):012x}" for _ in range(20_000)]
    for start in range(0, len(units), 100):
        test.reward_many(
            [each.id for each in test.decide_many(units=units[start : start + 100])[::3]],
            [1.5] * 34,
        )
        clock.now += 10
    local._repository.connection.rows("PRAGMA wal_checkpoint(TRUNCATE)")
    found = sorted(in_files())
    strays = {unit for unit, third in zip(found, found[2:], strict=False) if unit == third}
    assert strays  # each unit has only a row and an entry in the index
    erased = units[:10_000] if by_age else sorted(strays)[:20]
    test.update(retention=1010) if by_age else test.forget(*erased)
    assert set(in_files()) & set(units) == set(units) - set(erased)


def test_retention_works_in_pieces_and_can_be_set_later(store, clock, monkeypatch):
    monkeypatch.setattr("multiarm.live.erasure.PIECE", 7)
    test = store.create("t", 2, window=1)
    test.decide_many(units=range(30))
    clock.now += 100
    test.decide("recent")
    test.update(retention=100)
    assert [row["unit"] for row in exported(test)] == [""] * 30 + ["recent"]
    assert len({row["id"] for row in exported(test)}) == 31


def test_a_deleted_experiment_leaves_nothing_in_the_log(local, tmp_path):
    local.create("t", 2).decide("ann@example.com")
    local.delete("t")
    assert not any(b"ann@" in path.read_bytes() for path in tmp_path.iterdir())


def in_files_of(cluster, address, name):
    run_sql(address, "CHECKPOINT")
    files = (cluster.folder / "data" / "base").glob("*/*")
    return any(name.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize("how", ["forget", "retention", "large"])
def test_erasure_rewrites_the_files_of_postgres(cluster, clock, monkeypatch, caplog, how):
    monkeypatch.setattr(postgres, "SMALL", 0 if how == "large" else postgres.SMALL)
    names = f"gwendolyn-{how}", f"maximilian-{how}"
    with ma.connect(address := cluster.new_address(), clock=clock) as store:
        test = store.create("t", 2, "linucb")
        for name in names:
            visit(test, name, contextual=True)
            clock.now += DAY
        run_sql(address, "ANALYZE decisions, aliases, events")
        assert in_files_of(cluster, address, names[0])
        if how == "retention":
            test.update(retention=2 * DAY)
        else:
            test.forget(f"{names[0]}@example.com")
        assert [in_files_of(cluster, address, name) for name in names] == [False, True]
        assert caplog.text == ""


def test_the_rewrite_of_a_large_table_gives_way_to_a_visitor_and_says_so(cluster):
    address = cluster.new_address()
    with ma.connect(address) as store, ThreadPoolExecutor(1) as thread:
        test, other = store.create("t", 2), store.create("other", 2)
        test.decide("ann-by-name"), other.decide()
        run_sql(  # an index that makes the table large, and takes an hour to build again
            address,
            "CREATE TABLE slow (); CREATE FUNCTION slow(text) RETURNS int IMMUTABLE LANGUAGE sql "
            "SET search_path FROM CURRENT AS 'SELECT count(pg_sleep(3600))::int FROM slow "
            "WHERE length($1) = 7'; "
            "INSERT INTO decisions VALUES (0, 0, 0, 0, 0, 1, 'ballast', '', NULL, "
            "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300000) n)); "
            "CREATE INDEX ON decisions (slow(id)); INSERT INTO slow DEFAULT VALUES",
        )
        forgetting = thread.submit(test.forget, "ann-by-name")
        sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        wait_for(lambda: store._repository.connection.rows(sleeping), 20)
        assert other.decide().id.startswith("d1-")
        with pytest.raises(ma.StoreUnavailable, match=r"incomplete.* VACUUM FULL decisions at"):
            forgetting.result(10)
        assert test.track("ann-by-name") == "unknown"
        assert in_files_of(cluster, address, "ann-by-name")
        run_sql(address, "DELETE FROM slow")
        test.forget("ann-by-name")
        assert not in_files_of(cluster, address, "ann-by-name")


def test_retention_warns_where_a_reader_keeps_the_files_from_being_rewritten(
    cluster, clock, monkeypatch, caplog
):
    monkeypatch.setattr("multiarm.live.erasure.REWRITE_SECONDS", 0.05)
    address = cluster.new_address()
    with ma.connect(address, clock=clock) as store, psycopg.connect(address) as reader:
        test = store.create("t", 2, window=1)
        test.decide("ann")
        reader.execute("SELECT FROM decisions")
        clock.now += DAY
        test.update(retention=60)
    assert "The erasure is incomplete" in caplog.text
