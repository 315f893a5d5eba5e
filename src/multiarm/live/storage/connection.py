"""Connections to SQLite or PostgreSQL, and durable transactions on them.

Statements are SQL that both engines read, with ? for each value. They go straight to the driver:
a decision takes too few microseconds to pay for a layer in between.
"""

import contextlib
import functools
import os
import queue
import threading
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from multiarm.checks import InputError
from multiarm.live import pacing
from multiarm.live.errors import StoreUnavailable

LOCK_SECONDS = 30
STALL_SECONDS = 5  # for what should need no wait at all
SESSIONS = {False: 15, True: 1}  # by whether shared, so that long jobs cannot keep visitors out
Write = tuple[str, list[Sequence[Any]]]  # a statement, and the values for each time it is run


class Busy(Exception):
    """The call would hold up a shared transaction. It has not been made, and can be made alone."""


class Turn:
    """A lock whose wait has an end. Its holder may take it again, and a fork frees it."""

    def __init__(self, what: str) -> None:
        self._what, self._lock = what, threading.RLock()
        _turns.add(self)

    def take(self, seconds: float = LOCK_SECONDS) -> None:
        if not self._lock.acquire(timeout=seconds):
            raise StoreUnavailable(f"{self._what} has been busy for {seconds} s. Try again later.")

    def take_if_free(self) -> bool:
        return self._lock.acquire(False)

    def release(self, *_: object) -> None:
        self._lock.release()

    __enter__, __exit__ = take, release


class _Local(threading.local):
    cursor: Any = None  # during a transaction
    is_shared = False
    locked: dict[str, Any]  # in a shared transaction, the experiments' rows that were read ahead
    deferred: dict[tuple[Any, str], list[Any]]  # and the rows that it has yet to write
    must_write = False  # whether the next statement may depend on those
    writes: list[Write] | None = None  # while they are only listed


class Connection:
    """What the engines share. A thread borrows a session, and a lost one is opened again."""

    label: str  # how messages name it: never with a password
    words: ClassVar[dict[str, str]]  # for the schema
    begin: str
    for_update: str
    or_skip = ""  # after `for_update`, so that a locked row is not waited for
    sees_latest = False  # whether the statement that locks a row sees all that was committed before
    now: str  # the server's time in seconds, so that machines' own clocks need not agree
    list_tables: str
    failure: type[Exception]
    writer: Turn | None = None  # where the engine has only one

    def __init__(self) -> None:
        self.local, self._idle = _Local(), list[Any]()
        self._permits = {is_shared: queue.SimpleQueue[None]() for is_shared in SESSIONS}
        for permits in self._every_permit():
            permits.put(None)
        with _forking:
            _connections.add(self)

    def connect(self) -> Any:
        raise NotImplementedError

    def start(self, cursor: Any, sql: str, values: Sequence[Any], seconds: float) -> Any:
        """Run the first statement on a borrowed session, and wait about so long for its locks."""
        raise NotImplementedError

    def finish(self, cursor: Any) -> None:
        """What follows a commit or a read, before its caller is told."""

    def flush_log(self) -> None:
        """Do now the tidying that recent writes call for, so that it does not pile up."""

    def back_up(self, path: Path) -> None:
        """Write the database, as it is at one moment, to a new SQLite file."""
        raise NotImplementedError

    def spelled(self, sql: str) -> str:
        return sql

    def make_durable(self) -> None:
        """Settings that are stored in the database, and so wait until it is known to be ours."""

    def lock_schema(self) -> None:
        """Keep other processes from migrating until this transaction ends."""

    def keep_private(self) -> None:
        """Keep the engine from copying ids and contexts out of the tables."""

    def clear_log(self, seconds: float) -> bool:
        """Leave no erased row in the log. False if a reader has kept that from it for so long."""
        return True

    def remove_strays(self, texts: Collection[str]) -> None:
        """Leave none of these erased texts in the file, where the engine can promise that."""

    def explained(self, error: Exception) -> Exception:
        cause = str(error).strip().partition("\n")[0]
        return StoreUnavailable(f"Cannot use {self.label}: {cause}.")

    def __enter__(self) -> None:
        """A transaction: what is written is on disk when it ends, or none of it is."""
        if not self.local.is_shared:
            self._begin(LOCK_SECONDS)

    def __exit__(self, _: object, error: BaseException | None, __: object = None) -> None:
        if not self.local.is_shared:
            self._end(error)

    def _end(self, error: BaseException | None) -> None:
        cursor = (local := self.local).cursor
        try:
            if error is None:
                self.run("COMMIT")
                self.finish(cursor)
            elif isinstance(error, InputError):
                self.run("ROLLBACK")
            else:
                raise error
            self._idle.append(cursor)
        except BaseException:
            self._discard(cursor)  # which rolls back, whatever state the session is in
            with self._reporting():
                raise
        finally:
            local.cursor, pacing.thread.is_awaited = None, False
            self._permits[local.is_shared].put(None)
            if self.writer:
                self.writer.release()

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        """One transaction in place of all that this thread starts within it."""
        local = self.local
        local.is_shared, local.locked, local.deferred = True, {}, {}
        try:
            self._begin(STALL_SECONDS)
            try:
                yield
                self._write_deferred()
            except BaseException as error:
                local.must_write = False
                self._end(error)
                raise
            self._end(None)
        finally:
            local.is_shared = False

    def defer(self, write: Callable[[str, Any], None], what: str, rows: Sequence[Any]) -> None:
        """Call `write`. A shared transaction does so later, once for all its experiments' rows."""
        if (local := self.local).is_shared:
            local.deferred.setdefault((write, what), []).extend(rows)
            local.must_write = True
        else:
            write(what, rows)

    def _write_deferred(self) -> None:
        local = self.local
        deferred, local.deferred, local.must_write = local.deferred, {}, False
        for (write, what), rows in deferred.items():
            write(what, rows)

    def _cursor(self) -> Any:
        if self.local.must_write:
            self._write_deferred()
        return self.local.cursor

    @contextlib.contextmanager
    def listing_writes(self) -> Iterator[list[Write]]:
        """A transaction that takes no lock. Its writes are listed, and neither made nor seen."""
        local = self.local
        with self._session("BEGIN") as local.cursor:
            try:
                local.writes = []
                yield local.writes
                local.cursor.execute("ROLLBACK")
            finally:
                local.cursor = local.writes = None

    def must_be_alone(self) -> None:
        if self.local.is_shared:
            raise Busy

    def run(self, sql: str, *values: Any) -> None:
        if self.local.writes is None:
            self._cursor().execute(self.spelled(sql), values)
        else:
            self.run_many(sql, [values])

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """The one call that also works outside a transaction."""
        if (cursor := self._cursor()) is not None:
            return cursor.execute(self.spelled(sql), values).fetchall()
        with self._session(self.spelled(sql), values) as cursor:
            return cursor.fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if (writes := self.local.writes) is None:
            self._cursor().executemany(self.spelled(sql), pacing.paced(rows))
        else:
            writes.append((sql, [*pacing.paced(rows)]))

    def insert(self, into: str, rows: Sequence[Sequence[Any]]) -> None:
        """Add rows to a table, written with its columns as in `arms (arm, name)`."""
        self.run_many(_insertion(into), rows)

    def look_up(self, sql: str, keys: Collection[Any], *values: Any) -> list[tuple[Any, Any]]:
        """(key, row) for each row that a query gives, with each key in turn as its last value.

        With `IN`, PostgreSQL would scan any experiment that was small when it last counted rows.
        """
        execute, sql = self._cursor().execute, self.spelled(sql)
        wanted = pacing.paced(keys)
        return [(key, row) for key in wanted for row in execute(sql, (*values, key)).fetchall()]

    def close(self) -> None:
        """Close the sessions that are not in use. It waits for none."""
        with contextlib.suppress(IndexError):
            while True:
                self._discard(self._idle.pop())

    def _begin(self, seconds: float) -> None:
        if self.writer:
            self.writer.take(seconds)
        try:
            self.local.cursor = self._borrow(self.begin, (), seconds)
        except BaseException:
            if self.writer:
                self.writer.release()
            raise
        pacing.thread.is_awaited = self.writer is not None or self.local.is_shared

    @contextlib.contextmanager
    def _session(self, sql: str, values: Sequence[Any] = ()) -> Iterator[Any]:
        """A cursor that has run this statement, outside any transaction."""
        cursor = self._borrow(sql, values, LOCK_SECONDS)
        try:
            yield cursor
            self.finish(cursor)
            self._idle.append(cursor)
        except BaseException:
            self._discard(cursor)
            with self._reporting():
                raise
        finally:
            self._permits[self.local.is_shared].put(None)

    def _every_permit(self) -> list[queue.SimpleQueue[None]]:
        return [self._permits[kind] for kind, count in SESSIONS.items() for _ in range(count)]

    def _borrow(self, sql: str, values: Sequence[Any], seconds: float) -> Any:
        """The session that was used last, or a new one if that no longer stands."""
        try:
            self._permits[self.local.is_shared].get(timeout=seconds)
        except queue.Empty:
            raise self.explained(TimeoutError("all its sessions are waiting")) from None
        cursor = None
        try:
            try:
                cursor = self._idle.pop()
                return self.start(cursor, sql, values, seconds)
            except (IndexError, self.failure):
                if cursor is not None and not getattr(cursor.connection, "broken", False):
                    raise
            cursor = self.connect().cursor()
            return self.start(cursor, sql, values, seconds)
        except BaseException:
            if cursor is not None:
                self._discard(cursor)
            self._permits[self.local.is_shared].put(None)
            with self._reporting():
                raise

    def _discard(self, cursor: Any) -> None:
        connection = cursor.connection
        with contextlib.suppress(self.failure):
            cursor.close()
        connection.close()

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except self.failure as error:
            self.close()  # the other sessions are likely to have the same fault
            raise self.explained(error) from error


@functools.cache
def _insertion(into: str) -> str:
    return f"INSERT INTO {into} VALUES (?{', ?' * into.count(',')})"


# A session that crosses a fork corrupts the database, so each is waited for and closed first.
_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
_turns: weakref.WeakSet[Turn] = weakref.WeakSet()
_forking = threading.Lock()
_held: list[Connection] = []


def _before_fork() -> None:
    _forking.acquire()
    _held[:] = _connections
    for connection in _held:
        for permits in connection._every_permit():
            permits.get()
        connection.close()


def _after_fork(in_child: bool = False) -> None:
    for turn in _turns if in_child else ():
        turn._lock = threading.RLock()
    while _held:
        connection = _held.pop()
        if in_child:  # where the threads that were waiting are gone
            connection._permits = {is_shared: queue.SimpleQueue() for is_shared in SESSIONS}
        for permits in connection._every_permit():
            permits.put(None)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=lambda: _after_fork(True)
    )
