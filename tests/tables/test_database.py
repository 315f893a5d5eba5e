import gc
import gzip
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pandas as pd
import pytest

import multiarm as ma
from multiarm.tables import Table, database
from multiarm.tables.database import fetch


def test_nothing_is_downloaded():
    (values,) = fetch("SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%known%'")
    assert values.tolist() == ["false", "false"]


def test_a_forked_child_may_drop_a_table_of_its_parent(tmp_path):
    (tmp_path / "log.csv").write_bytes(gzip.compress(b'{"reward": 1}\n' * 50))
    code = """
import gc, os, sys
from multiarm.tables import Table
table = Table("log.csv")
table.numbers("reward")
if not os.fork():
    assert table.numbers("reward").sum() == 50
    del table
    gc.collect()
    sys.exit()
print(os.wait()[1], table.numbers("reward").sum())
"""
    ran = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, timeout=60
    )
    assert ran.stdout.split() == [b"0", b"50.0"]
    assert not ran.stderr


@pytest.mark.parametrize("kind", ["memory", "file", "file with a short row"])
def test_threads_that_share_a_table_get_their_own_answers(save, kind):
    columns = {f"c{k}": [f"{k}00%"] * 6_000 for k in range(1, 5)}
    text = pd.DataFrame(columns | {"note": "x"}).to_csv(index=False)
    table = Table(columns if kind == "memory" else save(text[:-3] if "short" in kind else text))
    with ThreadPoolExecutor(4) as pool:
        means = list(pool.map(lambda name: table.numbers(name).mean(), [*columns] * 3))
    assert means == [1, 2, 3, 4] * 3


def test_an_interrupted_query_is_an_ordinary_interrupt():
    fetch("SELECT 1")
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        fetch("SELECT sum(hash(range)) FROM range(10000000000000)")


def test_copies_of_a_file_go_with_its_table(save, tmp_path, monkeypatch):
    fetch("SELECT 1")  # which makes the database's own folder
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    table = Table(save(gzip.compress("Title\narm,reward\na,1\n".encode("utf-16"))))
    assert table.numbers("reward").tolist() == [1]
    assert list(folder.iterdir())
    del table  # with no wait for the collector of cycles
    assert not list(folder.iterdir())


@pytest.mark.parametrize("row", ["a,x", "a,1,2", "A,1"])
def test_a_refused_file_leaves_no_copy(save, tmp_path, monkeypatch, row):
    fetch("SELECT 1")
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    path = save(gzip.compress(("arm,reward\n" + "a,1\nb,0\n" * 2600 + row).encode()))
    gc.disable()  # a pool ends its workers without collecting
    try:
        with suppress(ma.InputError):
            ma.analyze(path)
            pytest.fail("It was not refused.")
        assert not list(folder.iterdir())
    finally:
        gc.enable()


def test_a_worker_that_ends_leaves_nothing(tmp_path):
    code = """
import multiprocessing
from multiarm.tables.database import fetch
worker = multiprocessing.get_context("fork").Process(target=fetch, args=["SELECT 1"])
worker.start()
worker.join()
raise SystemExit(worker.exitcode)
"""
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"TMPDIR": str(tmp_path)}, check=True
    )
    assert not list(tmp_path.iterdir())


def test_threads_do_not_crowd_each_other_out_of_memory():
    query = "SELECT len(list(range)) FROM range(8_000_000)"  # which cannot spill
    with ThreadPoolExecutor(8) as pool:
        assert [found[0][0] for found in pool.map(fetch, [query] * 8)] == [8_000_000] * 8


@pytest.fixture
def long_cells(tmp_path, monkeypatch):
    """A file whose first rows need several times the limit of memory."""
    monkeypatch.setattr(database, "MEMORY_MB", 16)
    notes = [f"{row}{'x' * 10_000}" for row in range(6000)]
    log = pd.DataFrame({"arm": ["a", "b"] * 3000, "reward": [0, 1, 1] * 2000, "note": notes})
    log.to_parquet(tmp_path / "long.parquet")
    return tmp_path / "long.parquet"


def test_a_query_that_cannot_spill_gets_more_memory_and_the_next_does_not(long_cells):
    assert ma.analyze(long_cells).arms["a"].mean == pytest.approx(2 / 3)
    assert fetch("SELECT current_setting('memory_limit')")[0][0] == "15.2 MiB"


def test_a_query_that_the_computer_cannot_hold_is_refused(long_cells, monkeypatch):
    connection, turn, _ = database._connection(os.getpid())
    monkeypatch.setattr(database, "_connection", lambda _: (connection, turn, 20))
    with pytest.raises(ma.InputError, match=r"needs over 20 MB .* Keep only the columns"):
        ma.analyze(long_cells)
