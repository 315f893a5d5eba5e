"""Durable transactions and statements on SQLite or PostgreSQL.

Statements are SQL that both engines read, with ? for each value. They go straight to the driver:
a decision takes too few microseconds to pay for a layer in between.
"""

import contextlib
import functools
import threading
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from multiarm.live import pacing
from multiarm.live.storage.sessions import Sessions

Write = tuple[str, list[Sequence[Any]]]  # a statement, and the values for each time it is run


class Busy(Exception):
    """The call would hold up a shared transaction. It has not been made, and can be made alone."""


class _Local(threading.local):
    cursor: Any = None  # during a transaction
    is_shared = False
    locked: dict[str, Any]  # in a shared transaction, the experiments' rows that were read ahead
    deferred: dict[tuple[Any, str], list[Any]]  # and the rows that it has yet to write
    must_write = False  # whether the next statement may depend on those
    writes: list[Write] | None = None  # while they are only listed


class Connection(Sessions):
    """What the engines share."""

    words: ClassVar[dict[str, str]]  # for the schema
    has_one_writer: ClassVar[bool]  # or else a transaction locks only its own experiments
    begin: str
    now: str  # the server's time in seconds, so that machines' own clocks need not agree
    list_tables: str
    writer: contextlib.AbstractContextManager[None] = contextlib.nullcontext()

    def __init__(self) -> None:
        super().__init__()
        self.local = _Local()

    @abstractmethod
    def back_up(self, path: Path) -> None:
        """Write the database, as it is at one moment, to a new SQLite file."""

    @abstractmethod
    def remove_strays(self, texts: Collection[str] | None, seconds: float) -> list[str]:
        """Clear the data files of erased rows that held these texts, or of all.

        Where the engine can give that up, it does after `seconds`, and names the tables left.
        """

    def make_durable(self) -> None:
        """Settings that are stored in the database, and so wait until it is known to be ours."""

    def lock_schema(self) -> None:
        """Keep other processes from migrating until this transaction ends."""

    def keep_private(self) -> None:
        """Keep the engine from copying ids and contexts out of the tables."""

    def flush_log(self) -> None:
        """Do now the tidying that recent writes call for, so that it does not pile up."""

    def clear_log(self, seconds: float) -> bool:
        """Leave no erased row in the log. False if a reader has kept that from it for so long."""
        return True

    def __enter__(self) -> None:
        """A transaction: what is written is on disk when it ends, or none of it is."""
        if not self.local.is_shared:
            self._begin()

    def __exit__(self, _: object, error: BaseException | None, __: object = None) -> None:
        if not self.local.is_shared:
            self._end(error)

    def _begin(self) -> None:
        """With `_end`, as `session` under the writer's lock. Generators would cost a tenth more."""
        local = self.local
        self.writer.__enter__()
        try:
            local.cursor = self._borrow(self.begin, (), local.is_shared)
        except BaseException:
            self.writer.__exit__(None, None, None)
            raise
        pacing.thread.is_awaited = self.has_one_writer or local.is_shared

    def _end(self, error: BaseException | None) -> None:
        local = self.local
        try:
            self._give_back(local.cursor, local.is_shared, error)
        finally:
            local.cursor, pacing.thread.is_awaited = None, False
            self.writer.__exit__(None, None, None)

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        """One transaction in place of all that this thread starts within it."""
        local = self.local
        local.is_shared, local.locked, local.deferred = True, {}, {}
        try:
            self._begin()
            with contextlib.ExitStack() as ending:
                ending.push(lambda _, error, __: self._end(error))
                yield
                self._write_deferred()
        finally:
            local.is_shared = local.must_write = False

    def must_be_alone(self) -> None:
        if self.local.is_shared:
            raise Busy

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
        try:
            with self.session("BEGIN") as local.cursor:
                local.writes = []
                yield local.writes
        finally:
            local.cursor = local.writes = None

    def run(self, sql: str, *values: Any) -> None:
        if self.local.writes is None:
            self._cursor().execute(sql, values)
        else:
            self.run_many(sql, [values])

    def rows(self, sql: str, *values: Any) -> list[Any]:
        """The one call that also works outside a transaction."""
        if (cursor := self._cursor()) is not None:
            return cursor.execute(sql, values).fetchall()
        with self.session(sql, values) as cursor:
            return cursor.fetchall()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if (writes := self.local.writes) is None:
            self._cursor().executemany(sql, pacing.paced(rows))
        else:
            writes.append((sql, [*pacing.paced(rows)]))

    def insert(self, into: str, rows: Sequence[Sequence[Any]]) -> None:
        """Add rows to a table, written with its columns as in `arms (arm, name)`."""
        self.run_many(_insertion(into), rows)

    def look_up(self, sql: str, keys: Collection[Any], *values: Any) -> list[tuple[Any, Any]]:
        """(key, row) for each row that a query gives, with each key in turn as its last value.

        With `IN`, PostgreSQL would scan any experiment that was small when it last counted rows.
        """
        execute, wanted = self._cursor().execute, pacing.paced(keys)
        return [(key, row) for key in wanted for row in execute(sql, (*values, key)).fetchall()]


@functools.cache
def _insertion(into: str) -> str:
    return f"INSERT INTO {into} VALUES (?{', ?' * into.count(',')})"
