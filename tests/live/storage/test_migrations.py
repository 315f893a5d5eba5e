"""Databases and exports of earlier releases open whole."""

import csv
import gzip
import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

import multiarm as ma
from multiarm.live.storage import schema
from tests.live.samples import traffic
from tests.stores import run_sql

SAMPLES = Path(__file__).parents[1] / "samples"
KEPT = json.loads(gzip.decompress((SAMPLES / "v1-traffic.json.gz").read_bytes()))


def load(address, sample):
    (path,) = SAMPLES.glob(f"{sample}.{'postgres' if '://' in address else 'sqlite'}.sql*")
    data = path.read_bytes()
    run_sql(address, (gzip.decompress(data) if path.suffix == ".gz" else data).decode())


def assert_as_released(store, clock):
    clock.now = KEPT["now"]
    for name, found in traffic.carry_on(store, clock).items():
        kept = KEPT["experiments"][name]
        assert found["left_out"].items() >= kept["left_out"].items()
        assert found["arms"] == {arm: pytest.approx(each) for arm, each in kept["arms"].items()}
        assert [row[:11] for row in found["export"]] == kept["export"]
        if name != "default":  # whose rule for exploring has changed since
            assert found["next"] == [[*row[:2], pytest.approx(row[2])] for row in kept["next"]]


def test_the_first_sample_opens_and_carries_on(address, reopen, clock):
    load(address, "v1")
    store = reopen()
    test = store["headline"]
    assert test.to_dict()["arm_status"] == {"a": "active", "b": "active", "3": "retired"}
    assert test.decide(unit="ann", id="again").id == "first"
    answers = [test.reward(id, 1) for id in ("alias", "late", "open")]
    assert answers == ["duplicate", "duplicate", "recorded"]
    test.decide()
    clock.now += 1000
    assert sum(arm.count for arm in test.report().arms.values()) == 14
    assert sum(test.bandit().counts.values()) == 14
    assert store["scores"].bandit().values[0] == 2.5
    assert store.tokens.roles() == {"website": "client"}
    assert store.create("new", 2).decide().arm in (0, 1)


@pytest.mark.parametrize("damaged", [False, True])
def test_reports_exports_and_later_choices_are_those_of_the_release(
    address, reopen, clock, damaged
):
    load(address, "v1-traffic")
    if damaged:
        run_sql(address, "UPDATE states SET snapshot = substr(snapshot, 1, length(snapshot) - 9)")
    assert_as_released(store := reopen(), clock)
    with pytest.raises(ma.Conflict):
        store.open("own", ma.Greedy())
    again = store.create("own", ["a", "b"], window=3, exist_ok=True, **traffic.EXPERIMENTS["own"])
    assert again.arms == ["a", "b", "=c"]
    with pytest.raises(ma.InputError, match=r"store\.open"):
        reopen()["own"].decide()


def test_a_migrated_experiment_takes_events_updates_and_erasure(address, reopen, clock):
    load(address, "v1")
    run_sql(address, """UPDATE states SET settings = replace(settings, '60.0', '86400.0')""")
    run_sql(address, "UPDATE experiments SET learned = 0; UPDATE decisions SET learned = 0")
    test = reopen()["headline"]
    assert (test.track("ann", 2), sum(test.bandit().counts.values())) == ("recorded", 0)
    test.decide()  # from now on it learns before its long window closes
    assert sum((learned := test.bandit()).counts.values()) > 1
    run_sql(address, "DELETE FROM caches")
    assert reopen()["headline"].bandit().values == learned.values
    clock.now += 2 * 86400
    assert sum(test.bandit().counts.values()) == test.to_dict()["decisions"]
    test.update(window=3 * 86400)
    assert test.forget("ann") == 1
    for id in "first", "alias":
        with pytest.raises(ma.UnknownDecision):
            test.reward(id, 1)


def test_a_released_export_is_read_as_its_report_was():
    report, kept = ma.analyze(SAMPLES / "v1-traffic.csv.gz"), KEPT["experiments"]["default"]
    assert report.left_out.items() >= kept["left_out"].items()
    for arm, expected in kept["arms"].items():
        assert [report.arms[arm].count, report.arms[arm].mean] == pytest.approx(expected)
    with gzip.open(SAMPLES / "v1-traffic.csv.gz", "rt", newline="") as file:
        assert list(csv.reader(file)) == kept["export"]


def test_a_migrated_database_has_every_column_of_a_new_one(address, reopen, tmp_path):
    load(address, "v1")
    ma.connect(tmp_path / "new.db").close()
    connection = reopen()._repository.connection
    with closing(sqlite3.connect(tmp_path / "new.db")) as new:
        for table in schema.TABLES:
            columns = [row[1] for row in new.execute(f"PRAGMA table_info({table})")]
            assert columns
            connection.rows(f"SELECT {', '.join(columns)} FROM {table}")


def test_a_running_process_of_format_1_meets_its_own_check_of_the_version(address, reopen):
    first_query = (
        "SELECT (SELECT version_num FROM multiarm_version), experiment, revision, decided, "
        "lessons, learned, tallied, saved, clock FROM experiments WHERE name = 'headline'"
    )
    load(address, "v1")
    old = (
        psycopg.connect(address, autocommit=True) if "://" in address else sqlite3.connect(address)
    )
    with closing(old):
        assert old.execute(first_query).fetchall()[0][0] == "1"
        reopen()
        assert old.execute(first_query).fetchall()[0][0] == "2"


KILLED = """
import os, signal, sys
import multiarm as ma
from multiarm.live.storage.connection import Connection

run, left = Connection.run, int(sys.argv[2])
def run_or_die(self, sql, *values):
    global left
    if "://" not in sys.argv[1]:
        run(self, "PRAGMA cache_size = 1")  # so that half-done work reaches the disk
    run(self, sql, *values)
    if (left := left - 1) == 0 or sql.startswith("UPDATE multiarm_version"):  # the last one
        os.kill(os.getpid(), signal.SIGKILL)
Connection.run = run_or_die
ma.connect(sys.argv[1])
"""


def test_a_migration_that_is_killed_at_any_point_loses_nothing(address, reopen, clock):
    load(address, "v1-traffic")
    for statements in 4, 16, 29, 34, 1000:
        ended = subprocess.run([sys.executable, "-c", KILLED, address, str(statements)])
        assert ended.returncode == -signal.SIGKILL
    assert_as_released(reopen(), clock)
