"""Dump a sample database of the current version: python -m tests.live.samples.make

Run it once for each new version. The files of released versions never change.
"""

import re
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import multiarm as ma
from benchmarks.faults import Postgres
from multiarm.live.database import VERSION


def fill(address):
    now = [1_700_000_000.0 - 100]
    with ma.connect(address, clock=lambda: now[0]) as store:
        test = store.create("headline", ["a", "b"], window=60, seed=0)
        test.decide(unit="ann", id="first")
        test.decide(unit="ann", id="alias")
        test.reward("first", 1)
        test.add_arm(3)
        test.decide_many(ids=["late", *range(10)])
        test.retire_arm(3)
        now[0] += 100
        test.reward("late", 1)
        test.report()
        test.decide(id="open")
        scores = store.create("scores", 2, "thompson:bounds=(0,5)", default_reward=None, seed=0)
        scores.reward(scores.decide(id="only", among=[0]).id, 2.5)
        store.tokens.create("website")


def main():
    with tempfile.TemporaryDirectory() as folder:
        fill(path := Path(folder, "sample.db"))
        dump = "\n".join(sqlite3.connect(path).iterdump()) + "\n"
        Path(__file__).with_name(f"v{VERSION}.sqlite.sql").write_text(dump, "utf-8")
    with Postgres() as cluster:
        fill(address := cluster.new_address())
        command = [Path(cluster.programs).with_name("pg_dump"), "--inserts", "-O", address]
        dump = subprocess.check_output(command, text=True)
        # Without the session's settings and the schema's name, it loads into any schema.
        dump = re.sub(r"(?m)^(--|\\|SET |CREATE SCHEMA|.*set_config|$).*\n|\bs0\.", "", dump)
        Path(__file__).with_name(f"v{VERSION}.postgres.sql").write_text(dump, "utf-8")


if __name__ == "__main__":
    main()
