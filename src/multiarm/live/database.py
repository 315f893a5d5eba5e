"""One connection to SQLite or PostgreSQL, and durable transactions on it.

Statements are SQL that both engines read, with ? for each value. They go straight to the driver:
a decision takes too few microseconds to pay for a layer in between.
"""

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from multiarm.checks import InputError, show
from multiarm.live.errors import StoreUnavailable

VERSION = 1
STORED_VERSION = "(SELECT version_num FROM multiarm_version)"
_KNOWN_VERSIONS = {str(version) for version in range(1, VERSION + 1)}


class Database:
    """What the engines share. Threads take turns, and a lost connection is opened again."""

    label: str  # how messages name it: never with a password
    dialect: str
    begin: str
    for_update: str
    now: str  # the server's time in seconds, so that machines' own clocks need not agree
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

    def make_durable(self) -> None:
        """Settings that are stored in the database, and so wait until it is known to be ours."""

    def explained(self, error: Exception) -> Exception:
        cause = str(error).strip().partition("\n")[0]
        return StoreUnavailable(f"Cannot use {self.label}: {cause}.")

    def prepare(self) -> None:
        """Refuse what is foreign or newer, before any write. Create or migrate the rest."""
        tables = {name for (name,) in self.read(self.list_tables)}
        if tables and "multiarm_version" not in tables:
            raise InputError(
                f"{self.label} belongs to something else: it has the table {show(min(tables))} "
                "and no multiarm schema. Give a new file, or an empty database or schema."
            )
        version = self.check_version(self.read(f"SELECT {STORED_VERSION}")[0][0]) if tables else 0
        with self.lock, self._reporting():
            self.make_durable()
            if version < VERSION:
                from multiarm.live.migrations import upgrade

                upgrade(self.dialect, self.connect, self.migration_lock, VERSION)

    def check_version(self, found: str | None) -> int:
        if found in _KNOWN_VERSIONS:
            return int(found)
        raise InputError(
            f"{self.label} has schema version {show(found)}, but this multiarm reads up to "
            f"version {VERSION}. Upgrade multiarm."
        )

    def read(self, sql: str, *values: Any) -> list[Any]:
        """The rows of one statement, outside any transaction."""
        with self.lock, self._reporting():
            return self._first(sql, values).fetchall()

    def __enter__(self) -> None:
        """A transaction: what `run`, `rows` and `run_many` do is on disk when it ends, or none.

        The caller checks the version before it writes, since a newer multiarm may have migrated.
        """
        self.lock.acquire()
        try:
            self._first(self.begin, ())
        except BaseException as error:
            self.__exit__(None, error)
            raise

    def __exit__(self, _: object, error: BaseException | None, __: object = None) -> None:
        try:
            if error is None:
                self.run("COMMIT")
            elif isinstance(error, InputError):
                self.run("ROLLBACK")
            else:
                raise error
        except BaseException:
            self.close()  # which rolls back, whatever state the connection is in
            with self._reporting():
                raise
        finally:
            self.lock.release()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction with the version checked."""
        with self:
            self.check_version(self.rows(f"SELECT {STORED_VERSION}")[0][0])
            yield

    def run(self, sql: str, *values: Any) -> None:
        self._cursor.execute(self.spelled(sql), values)

    def rows(self, sql: str, *values: Any) -> list[Any]:
        return self._cursor.execute(self.spelled(sql), values).fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._cursor.executemany(self.spelled(sql), rows)

    def insert(self, into: str, rows: Iterable[Sequence[Any]], count: int) -> None:
        """Add `count` rows to a table, written with its columns as in `sums (arm, count)`."""
        self.run_many(_insertion(into), rows)

    def look_up(self, sql: str, keys: Collection[Any], *values: Any) -> list[tuple[Any, Any]]:
        """(key, row) for each row that a query gives, with each key in turn as its last value.

        With `IN`, PostgreSQL would scan any experiment that was small when it last counted rows.
        """
        return [(key, row) for key in keys for row in self.rows(sql, *values, key)]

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
            raise self.explained(error) from error


@functools.cache
def _insertion(into: str) -> str:
    return f"INSERT INTO {into} VALUES (?{', ?' * into.count(',')})"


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
