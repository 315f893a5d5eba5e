"""A private DuckDB that keeps within its memory and never reaches the network."""

import ctypes
import functools
import os
import shutil
import tempfile
import threading
from concurrent import futures
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

import numpy as np

from multiarm.checks import InputError

# Each thread holds buffers of its own, which must fit in the limit of memory.
THREADS = min(
    8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
)
MEMORY_MB = 640  # beyond which a query spills, if it can
_QUIETLY = "SET enable_progress_bar = false; "


def temporary(owner: object) -> Path:
    """A new private path, which lasts as long as its owner. A forked child leaves it alone."""
    folder = tempfile.mkdtemp(prefix="multiarm-")
    # Unlike `weakref.finalize`, this also runs when a worker of multiprocessing ends.
    Finalize(owner, shutil.rmtree, (folder, True), exitpriority=-1)
    return Path(folder, "data")


def fetch(query: str, **tables: dict[str, np.ndarray]) -> list[np.ndarray]:
    """The columns of a query's result. One with NULLs is a masked array."""
    import duckdb

    connection, turn, most = _connection(os.getpid())
    with turn, connection.cursor() as cursor:  # queries that ran at once could run out of memory
        limit = MEMORY_MB
        while True:
            try:
                limited = f"SET memory_limit = '{limit}MB'; {query}"
                return list(_interruptibly(cursor, limited, tables).result().values())
            except duckdb.OutOfMemoryException:  # long cells and wide rows cannot spill
                if limit >= most:
                    raise InputError(
                        f"This table needs over {limit:,} MB at once, the most that it may have on "
                        "this computer. Keep only the columns that you need, above all where cells "
                        f"are long, and check that {tempfile.gettempdir()} has room to spill to."
                    ) from None
                limit = min(2 * limit, most)


def _interruptibly(cursor: Any, query: str, tables: dict[str, Any]) -> futures.Future[Any]:
    result = futures.Future[Any]()

    def run() -> None:
        try:
            for name, columns in tables.items():
                cursor.register(name, columns)
            result.set_result(cursor.execute(_QUIETLY + query).fetchnumpy())
        except BaseException as error:
            result.set_exception(error.with_traceback(None))  # a cycle would keep files alive

    # DuckDB may not see Ctrl-C until a query has ended, so this thread stays free to stop it.
    threading.Thread(target=run).start()
    try:
        while not result.done():
            futures.wait([result], 0.1)
    finally:
        while not result.done():
            cursor.interrupt()
            futures.wait([result], 0.1)
    return result


@functools.cache
def _connection(process: int) -> tuple[Any, threading.Lock, int]:
    """One for each process, since starting it takes longer than reading a small file.

    With it come its lock, and the megabytes that a query may have if it cannot do with less.
    """
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,
            "temp_directory": str(temporary(_connection)),
        }
    )
    connection.execute(f"SET threads = least(current_setting('threads'), {THREADS})").fetchall()
    # DuckDB's own limit is 80% of what the computer or container has. Results need room too.
    usual = "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
    [(room,)] = connection.execute(usual).fetchall()
    # It is never closed: a forked child lacks its threads, and would crash on doing so.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))
    return connection, threading.Lock(), room // 2_000_000
