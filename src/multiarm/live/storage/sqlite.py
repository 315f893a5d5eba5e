"""What is particular to SQLite."""

import contextlib
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, show
from multiarm.live.pacing import paced
from multiarm.live.storage.connection import Connection
from multiarm.live.storage.sessions import LOCK_SECONDS, Turn

OLDEST = (3, 35)  # which brought RETURNING
LOG_BYTES = 2**23  # beyond which the write-ahead log is moved into the file
POLL = "PRAGMA busy_timeout = 1"  # longer waits back off, and would miss the gaps in a long job
LOOK_EVERY = 64  # changed rows, between looks at the log's size
_SETTINGS = f"""
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;  -- macOS otherwise stops at the drive's cache
    PRAGMA cache_size = -32000;  -- KiB; units fall all over their index
    PRAGMA secure_delete = ON;  -- or deleted users' ids would linger
    PRAGMA wal_autocheckpoint = 0;  -- see `_checkpoint`
    PRAGMA journal_size_limit = {LOG_BYTES};
    {POLL}"""
_HEADERS = {2: 12, 5: 12, 10: 8, 13: 8}  # the length of a b-tree page's header, by its first byte
_creating = threading.Lock()  # closing a file drops the locks that other threads have on it


class _Session(sqlite3.Connection):
    files: dict[str, int]  # the inodes that it has open, by path
    changes = 0  # of rows, when its files were last looked at
    folder: tuple[int, int] | None = None  # as it was then

    def commit(self) -> None:
        if self.in_transaction:
            self.execute("COMMIT")  # which is prepared once, and not for every call


class Sqlite(Connection):
    words = {"text": "text", "float": "double", "bytes": "blob", "clustered": "WITHOUT ROWID"}
    words |= {"serial": "integer PRIMARY KEY AUTOINCREMENT"}
    begin = "BEGIN IMMEDIATE"
    has_one_writer = True
    now = "NULL"
    list_tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    failure = sqlite3.Error

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path, self.label = Path(path).expanduser().absolute(), show(path)
        self._mode, self.writer = "rwc", Turn(self.label)
        if sqlite3.sqlite_version_info < OLDEST:
            raise InputError(
                f"This Python has SQLite {sqlite3.sqlite_version}, but experiments need 3.35 or "
                "later. Use a newer Python or system, or PostgreSQL."
            )
        if self.path.is_dir() or not self.path.parent.is_dir() or path == ":memory:":
            raise InputError(
                f"{self.label} cannot be a database, which is a file in a folder that exists. "
                "Give a path such as experiments.db."
            )
        if self.path.exists() and self.path.stat().st_size == 1:  # SQLite would take it for empty
            raise _not_sqlite(self.label)
        # It will hold users' ids. SQLite gives its log the same mode, and reports any failure.
        with _creating, contextlib.suppress(OSError):
            self.path.resolve().touch(0o600, exist_ok=False)
        self._file = os.path.realpath(self.path)
        self._log, self._folder = f"{self._file}-wal", os.path.dirname(self._file)

    def connect(self) -> Any:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode={self._mode}",
            uri=True,
            timeout=LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Session,
        )
        connection.files = {}
        self._mode = "rw"  # a file that vanishes is an outage, not a fresh start
        connection.executescript(_SETTINGS)
        self._check_files(connection)
        return connection

    def start(self, cursor: Any, sql: str, values: Sequence[Any], seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while True:
            try:
                return cursor.execute(sql, values)
            except sqlite3.OperationalError as error:
                if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                    raise
                time.sleep(0.0005)

    def finish(self, cursor: Any) -> None:
        session, folder = cursor.connection, self._folder_stamp()
        # On Linux, a look at the log slows the next commit, which must then date it anew.
        unmoved = folder is not None and folder == session.folder
        if unmoved and session.total_changes - session.changes < LOOK_EVERY:
            return
        if self._check_files(session) > LOG_BYTES and session.changes != session.total_changes:
            self._checkpoint(cursor)
        session.changes, session.folder = session.total_changes, folder

    def _folder_stamp(self) -> tuple[int, int] | None:
        """It changes when a file is deleted or replaced. None while a coarse clock may hide it."""
        try:
            found = os.stat(self._folder)
        except OSError:
            return None
        return (found.st_ino, found.st_mtime_ns) if time.time() - found.st_mtime > 2 else None

    def _check_files(self, session: _Session) -> int:
        """The log's size. SQLite goes on writing to a deleted file, and reports success."""
        for path in self._file, self._log:
            try:
                found = os.stat(path)
                is_gone, size = (
                    session.files.setdefault(path, found.st_ino) != found.st_ino,
                    found.st_size,
                )
            except OSError:
                is_gone, size = path in session.files, 0
            if is_gone:
                raise sqlite3.OperationalError("its file has been deleted or replaced")
        return size

    def _checkpoint(self, cursor: Any) -> None:
        """It holds the write lock meanwhile. Before 3.51.3, a checkpoint at the moment of another
        connection's commit can corrupt the file: SQLite's "WAL-reset bug"."""
        with contextlib.suppress(sqlite3.Error):  # the commit stands, and the next tries again
            cursor.execute(self.begin)
            try:
                with closing(self.connect()) as other:
                    other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            finally:
                cursor.execute("ROLLBACK")

    def flush_log(self) -> None:
        with self, self.session("PRAGMA wal_checkpoint(PASSIVE)") as other:  # as in `_checkpoint`
            other.fetchall()

    def back_up(self, path: Path) -> None:
        """In one step, since a copy in several starts again after every write."""
        with self.session("SELECT 1") as cursor, closing(sqlite3.connect(path)) as copy:
            cursor.fetchall()
            copy.execute("PRAGMA synchronous = OFF")
            cursor.connection.backup(copy)
        path.chmod(self.path.stat().st_mode & 0o777)

    def explained(self, error: Exception) -> Exception:
        foreign = getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB"
        return _not_sqlite(self.label) if foreign else super().explained(error)

    def make_durable(self) -> None:
        self.rows("PRAGMA page_size = 2048")  # of a new file: a commit writes its pages whole
        self.rows("PRAGMA journal_mode = WAL")

    def clear_log(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while True:  # writers wait while this waits for readers, so each try is short
            with self.writer, self.session("PRAGMA busy_timeout = 50") as cursor:
                ((busy, _, _),) = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                cursor.execute(POLL).fetchall()
            if not busy or time.monotonic() > deadline:
                return not busy
            time.sleep(0.15)

    def remove_strays(self, texts: Collection[str] | None, seconds: float) -> list[str]:
        """`secure_delete` misses about 3 rows in 10,000: the copies left where a page was split.

        Only VACUUM removes those, and it holds up every writer. So it runs where one may be left.
        """
        if texts is None or self._has_stray(texts):
            with self.writer:
                self.rows("VACUUM")
        return []

    def _has_stray(self, texts: Collection[str]) -> bool:
        """It searches a copy, since closing the file itself would drop SQLite's locks on it."""
        [(size,)] = self.rows("PRAGMA page_size")
        with tempfile.TemporaryDirectory(prefix=".multiarm-", dir=self.path.parent) as folder:
            self.back_up(path := Path(folder, "copy"))
            with path.open("rb") as file:
                unused = b"".join(map(_unused, paced(iter(lambda: file.read(size), b""))))
        return any(text.encode() in unused for text in paced(texts))


def _unused(page: bytes) -> bytes:
    """What lies between a b-tree page's pointers and its cells, by SQLite's file format."""
    if (header := _HEADERS.get(page[0])) is None:
        return b""
    cells, content = int.from_bytes(page[3:5]), int.from_bytes(page[5:7]) or 2**16
    return page[header + 2 * cells : content].strip(b"\0")


def _not_sqlite(label: str) -> InputError:
    return InputError(
        f"{label} is not a multiarm database, nor any SQLite file. "
        "Give the path of one, or of a new file."
    )
