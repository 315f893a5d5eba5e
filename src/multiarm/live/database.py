"""One connection to SQLite or PostgreSQL, and durable transactions on it.

Statements are SQL that both engines read, with ? for each value. They go straight to the driver:
a decision takes too few microseconds to pay for a layer in between.
"""

import contextlib
import functools
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, extra, show
from multiarm.live.errors import StoreUnavailable

VERSION = 1
LOCK_SECONDS = 30


class Database:
    """What the engines share. Threads take turns, and a lost connection is opened again."""

    label: str  # how messages name it: never with a password
    dialect: str
    begin: str
    for_update: str
    migration_lock: list[str]
    list_tables: str
    failure: type[Exception]

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._cursor: Any = None
        with _forking:
            _databases.add(self)

    def connect(self) -> Any:
        raise NotImplementedError

    def spelled(self, sql: str) -> str:
        return sql

    def using(self, index: str) -> str:
        """What to write after a table's name so that a query uses this index."""
        return ""

    def make_durable(self) -> None:
        """Settings that are stored in the database, and so wait until it is known to be ours."""

    def prepare(self) -> None:
        """Refuse what is foreign or newer, before any write. Create or migrate the rest."""
        tables = {name for (name,) in self.read(self.list_tables)}
        if tables and "multiarm_version" not in tables:
            raise InputError(
                f"{self.label} belongs to something else: it has the table {show(min(tables))} "
                "and no multiarm schema. Give a new file, or an empty database or schema."
            )
        version = self._version(self.read(_VERSION)) if tables else 0
        with self.lock, self._reporting():
            self.make_durable()
            if version < VERSION:
                from multiarm.live.migrations import upgrade

                upgrade(self.dialect, self.connect, self.migration_lock, VERSION)

    def _version(self, rows: list[Any]) -> int:
        if len(rows) == 1 and rows[0][0] in _KNOWN_VERSIONS:
            return int(rows[0][0])
        raise InputError(
            f"{self.label} has schema version {show(rows[0][0] if rows else None)}, but this "
            f"multiarm reads up to version {VERSION}. Upgrade multiarm."
        )

    def read(self, sql: str, *values: Any) -> list[Any]:
        """The rows of one statement, outside any transaction."""
        with self.lock, self._reporting():
            return self._first(sql, values).fetchall()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """What `run`, `rows` and `run_many` do in here is on disk when it ends, or none of it."""
        with self.lock:
            try:
                self._first(self.begin, ())
                self._version(self.rows(_VERSION))  # a newer multiarm may have migrated it since
                yield
                self.run("COMMIT")
            except InputError:
                with self._reporting():
                    self.run("ROLLBACK")
                raise
            except BaseException:
                self.close()  # which rolls back, whatever state the connection is in
                with self._reporting():
                    raise

    def run(self, sql: str, *values: Any) -> None:
        self._cursor.execute(self.spelled(sql), values)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self._cursor.execute(self.spelled(sql), values).fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._cursor.executemany(self.spelled(sql), rows)

    def close(self) -> None:
        with self.lock:
            cursor, self._cursor = self._cursor, None
            if cursor is not None:
                connection = cursor.connection
                with contextlib.suppress(self.failure):
                    cursor.close()
                connection.close()

    def _first(self, sql: str, values: Sequence[Any]) -> Any:
        """Run the statement that finds out whether the connection still stands."""
        if self._cursor is not None:
            try:
                return self._cursor.execute(self.spelled(sql), values)
            except self.failure:
                if not getattr(self._cursor.connection, "broken", False):
                    raise
        self._cursor = self.connect().cursor()
        return self._cursor.execute(self.spelled(sql), values)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except self.failure as error:
            self.close()
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise _not_sqlite(self.label) from error
            cause = str(error).strip().partition("\n")[0]
            raise StoreUnavailable(f"Cannot use {self.label}: {cause}.") from error


class Sqlite(Database):
    dialect = "sqlite"
    begin = "BEGIN IMMEDIATE"
    for_update = ""
    list_tables = "SELECT name FROM sqlite_master WHERE type = 'table'"
    failure = sqlite3.Error

    def __init__(self, path: str) -> None:
        super().__init__()
        self.path, self.label = Path(path).expanduser().absolute(), show(path)
        self.migration_lock = [self.begin]
        self._mode = "rwc"
        if self.path.is_dir() or not self.path.parent.is_dir() or path == ":memory:":
            raise InputError(
                f"{self.label} cannot be a database, which is a file in a folder that exists. "
                "Give a path such as experiments.db."
            )
        if self.path.exists() and self.path.stat().st_size == 1:  # SQLite would take it for empty
            raise _not_sqlite(self.label)

    def connect(self) -> Any:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode={self._mode}",
            uri=True,
            timeout=LOCK_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        self._mode = "rw"  # a file that vanishes is an outage, not a fresh start
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # macOS otherwise stops at the drive's cache
        return connection

    def using(self, index: str) -> str:
        return f" INDEXED BY {index}"  # without statistics, SQLite would scan the experiment

    def make_durable(self) -> None:
        # This switch fails at once, without the usual wait, while another process has the file.
        deadline = time.monotonic() + LOCK_SECONDS
        while True:
            try:
                self.rows("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if "BUSY" not in error.sqlite_errorname or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)


class Postgres(Database):
    dialect = "postgresql+psycopg"
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    for_update = " FOR UPDATE"
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"

    def __init__(self, url: str) -> None:
        super().__init__()
        self._driver = extra("psycopg", "postgres")
        self.failure = self._driver.Error
        try:
            given = self._driver.conninfo.conninfo_to_dict(url)
        except self.failure:
            raise InputError(
                "Cannot read the PostgreSQL address. Write postgresql://user:password@host/name, "
                "with special characters percent-encoded."
            ) from None
        self._options = {"connect_timeout": 5, "tcp_user_timeout": 30_000, **given}
        self._options |= {"keepalives_idle": given.get("keepalives_idle", 10)}
        self.label = f"the PostgreSQL database {show(given.get('dbname', ''))}"
        self.migration_lock = [self.begin, "SELECT pg_advisory_xact_lock(7887329534935331437)"]

    def connect(self) -> Any:
        connection = self._driver.connect(autocommit=True, **self._options, client_encoding="utf8")
        connection.execute(
            f"SET lock_timeout = '{LOCK_SECONDS}s'; "
            "SET idle_in_transaction_session_timeout = '120s'; "  # a frozen process holds a lock
            "SET enable_seqscan = off; "  # plans are kept, and were made while tables were small
            "SELECT set_config('synchronous_commit', 'on', false) "
            "WHERE current_setting('synchronous_commit') = 'off'"
        )
        return connection

    def spelled(self, sql: str) -> str:
        return _with_percent_marks(sql)


def _not_sqlite(label: str) -> InputError:
    return InputError(
        f"{label} is not a multiarm database, nor any SQLite file. "
        "Give the path of one, or of a new file."
    )


@functools.lru_cache(256)
def _with_percent_marks(sql: str) -> str:
    return sql.replace("?", "%s")


def open_database(address: str | os.PathLike[str]) -> Database:
    if not isinstance(address, str | os.PathLike):
        raise InputError(f"{show(address)} is no path or address. Give one: 'experiments.db'.")
    text = os.fspath(address)
    scheme, is_url, rest = text.partition("://")
    if not is_url or (scheme == "sqlite" and rest.startswith("/")):
        database: Database = Sqlite(rest[1:] if is_url else text)
    elif scheme.partition("+")[0] in ("postgres", "postgresql"):
        database = Postgres(f"postgresql://{rest}")
    else:
        raise InputError(
            f"Cannot store experiments at a {show(scheme)} address. "
            "Give the path of a SQLite file, or postgresql://user@host/name."
        )
    try:
        database.prepare()
    except BaseException:
        database.close()
        raise
    return database


_VERSION = "SELECT version_num FROM multiarm_version"
_KNOWN_VERSIONS = {str(version) for version in range(1, VERSION + 1)}

# A connection that crosses a fork corrupts the database, so each is closed first.
_databases: weakref.WeakSet[Database] = weakref.WeakSet()
_forking = threading.Lock()
_held: list[Database] = []


def _before_fork() -> None:
    _forking.acquire()
    _held[:] = _databases
    for database in _held:
        database.lock.acquire()
        database.close()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
