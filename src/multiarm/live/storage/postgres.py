"""What is particular to PostgreSQL."""

import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, extra, show
from multiarm.live.pacing import paced
from multiarm.live.storage import schema
from multiarm.live.storage.connection import Connection
from multiarm.live.storage.sessions import LOCK_SECONDS, STALL_SECONDS
from multiarm.live.storage.sqlite import Sqlite

_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
_SETTINGS = (
    "SELECT set_config('lock_timeout', '{seconds}s', {local}), "
    "set_config('idle_in_transaction_session_timeout', '120s', {local}), "  # it holds a lock
    "set_config('enable_seqscan', 'off', {local}), "  # plans were made while tables were small
    "CASE current_setting('synchronous_commit') WHEN 'off' "
    "THEN set_config('synchronous_commit', 'on', {local}) END"
)

_PRIVATE = {"decisions": "id unit context", "aliases": "alias", "events": "id"}
_REWRITTEN = [*_PRIVATE, "caches", "changes"]  # a policy's state and its history hold contexts
LOOKED_UP = 250  # keys in one statement, since no other thread runs while its rows are read
SMALL = 2**23  # bytes of a table, which is rewritten in about 0.2 s
_FILE = "SELECT pg_relation_filenode(?::text)"
_WAITERS = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = ?::text::regclass"
_OLD_READERS = (
    "SELECT txid_snapshot_xmin(txid_current_snapshot()) < ? OR EXISTS (SELECT FROM "
    "pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend' "
    "AND age(backend_xmin) > age((?::bigint & 4294967295)::text::xid))"
)


class Postgres(Connection):
    words = {"text": 'text COLLATE "C"', "float": "double precision", "bytes": "bytea"}
    words |= {"serial": "serial PRIMARY KEY", "clustered": ""}
    has_one_writer = False
    begin = _BEGIN
    now = "date_part('epoch', clock_timestamp())"
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"

    def __init__(self, url: str) -> None:
        super().__init__()
        self._driver = extra("psycopg", "postgres")
        self.failure = self._driver.Error
        try:
            given = self._driver.conninfo.conninfo_to_dict(url)
        except self.failure:
            raise bad_address() from None
        # A bare @ or / in a password spills it into the parts that messages name.
        spilled = "@" in given.get("host", "")[1:] + given.get("dbname", "")
        if spilled or given.get("port", "").strip("0123456789,"):
            raise bad_address()
        options: dict[str, Any] = {"connect_timeout": STALL_SECONDS, "tcp_user_timeout": 30_000}
        options |= {"keepalives_idle": 10, **given, "client_encoding": "utf8"}
        self.label = f"the PostgreSQL database {show(given.get('dbname', ''))}"

        class Session(self._driver.Connection):  # type: ignore[name-defined]
            """A stopped server keeps its sockets open, so only our own timeout ends the wait."""

            seconds: float | None = STALL_SECONDS

            def wait(self, work: Any, *given: Any, **named: Any) -> Any:
                return super().wait(work, *given, **{"timeout": self.seconds} | named)

        class Cursor(self._driver.Cursor):  # type: ignore[name-defined]
            """The driver writes %s for a value."""

            def execute(self, sql: str, *given: Any, **named: Any) -> Any:
                return super().execute(sql.replace("?", "%s"), *given, **named)

            def executemany(self, sql: str, rows: Any) -> None:
                super().executemany(sql.replace("?", "%s"), rows)

        self._connect = partial(Session.connect, autocommit=True, cursor_factory=Cursor, **options)

    def connect(self) -> Any:
        connection = self._connect()
        asked = "SELECT current_setting('server_encoding'), pg_backend_pid()"
        encoding, process = connection.execute(asked).fetchone()
        if encoding not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise InputError(
                f"{self.label} has the encoding {encoding}, which cannot hold every name and id. "
                "Use a database made with ENCODING 'UTF8'."
            )
        # A pooler makes up its process number, and may give each transaction another session.
        is_pooled = process != connection.info.backend_pid
        settings = _SETTINGS.format(seconds=LOCK_SECONDS, local=is_pooled)
        connection.begin = f"{_BEGIN}; {settings}" if is_pooled else _BEGIN
        if is_pooled:
            connection.prepare_threshold = None
        else:
            connection.execute(settings)
        return connection

    def start(self, cursor: Any, sql: str, values: Sequence[Any], seconds: float) -> Any:
        session = cursor.connection
        if sql == _BEGIN:
            session.seconds = STALL_SECONDS
            cursor.execute(session.begin)
        session.seconds = seconds if seconds <= STALL_SECONDS else 2 * seconds
        return cursor if sql == _BEGIN else cursor.execute(sql, values)

    def lock_schema(self) -> None:
        self.local.cursor.connection.seconds = None  # a migration takes as long as it takes
        self.run("SELECT pg_advisory_xact_lock(7887329534935331437)")

    def keep_private(self) -> None:
        """ANALYZE would copy some values into the catalog. Setting a type drops those it has."""
        for table, columns in _PRIVATE.items():
            for column in columns.split():
                change = f"ALTER TABLE {table} ALTER {column}"
                self.run(f"{change} TYPE {self.words['text']}, ALTER {column} SET STATISTICS 0")

    def remove_strays(self, texts: Collection[str] | None, seconds: float) -> list[str]:
        """Only VACUUM FULL removes old versions of rows, and only those that nobody can see."""
        [(erased,)] = self.rows("SELECT txid_snapshot_xmax(txid_current_snapshot())")
        end, size = time.monotonic() + seconds, "SELECT pg_total_relation_size(?::text)"
        sizes = sorted((self.rows(size, table)[0][0], table) for table in _REWRITTEN)
        return [table for size, table in sizes if not self._rewrite(table, size, erased, end)]

    def _rewrite(self, table: str, size: int, erased: int, end: float) -> bool:
        """Whether it has. A large table is given up as soon as anyone waits for it."""
        before, last_try = self.rows(_FILE, table), min(end, time.monotonic() + STALL_SECONDS)
        with self.session("SELECT 1") as cursor, ThreadPoolExecutor(1) as thread:
            while self.rows(_FILE, table) == before:
                if not self.rows(_OLD_READERS, erased, erased)[0][0]:
                    running = thread.submit(cursor.execute, f"VACUUM (FULL, SKIP_LOCKED) {table}")
                    while size > SMALL and wait([running], 0.005).not_done:
                        if self.rows(_WAITERS, table) or time.monotonic() > end:
                            cursor.connection.cancel_safe()
                            last_try = 0
                    with suppress(self._driver.errors.QueryCanceled):
                        running.result()
                if time.monotonic() > last_try:  # it may be in use, or not this user's to rewrite
                    break
                time.sleep(0.005)
        return self.rows(_FILE, table) != before

    def back_up(self, path: Path) -> None:
        with closing(Sqlite(str(path))) as copy, copy, self:
            self.run("COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            self.run("SET LOCAL enable_seqscan = on")
            for statement in schema.statements():
                copy.run(statement.format(**copy.words))
            for table in schema.TABLES:
                columns = ", ".join(row[1] for row in copy.rows(f"PRAGMA table_info({table})"))
                self.run(f"DECLARE {table} CURSOR FOR SELECT {columns} FROM {table}")
                while rows := self.rows(f"FETCH 1000 FROM {table}"):
                    copy.insert(f"{table} ({columns})", rows)

    def insert(self, into: str, rows: Sequence[Sequence[Any]]) -> None:
        if len(rows) < 4:
            return super().insert(into, rows)
        with self._cursor().copy(f"COPY {into} FROM STDIN") as copy:
            for row in paced(rows):
                copy.write_row(row)

    def look_up(self, sql: str, keys: Collection[Any], *values: Any) -> list[tuple[Any, Any]]:
        if len(keys) < 2:
            return super().look_up(sql, keys, *values)
        kind = "text" if isinstance(next(iter(keys)), str) else "bigint"
        each = "wanted".join(sql.rsplit("?", 1))  # OFFSET keeps it from being turned into a join
        sql = f"SELECT * FROM unnest(?::{kind}[]) wanted, LATERAL ({each} OFFSET 0) found"
        wanted, starts = list(keys), paced(range(0, len(keys), LOOKED_UP))
        parts = (self.rows(sql, wanted[start : start + LOOKED_UP], *values) for start in starts)
        return [(row[0], row[1:]) for rows in parts for row in rows]


def bad_address() -> InputError:
    return InputError(
        "Cannot read the PostgreSQL address. Write postgresql://user:password@host/name, "
        "with special characters percent-encoded."
    )
