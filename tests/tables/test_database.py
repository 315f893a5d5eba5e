import gzip
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from multiarm.tables import Table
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
