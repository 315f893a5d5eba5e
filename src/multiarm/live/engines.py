"""Where SQLite and PostgreSQL differ."""

import contextlib
import os
import re
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, extra, show
from multiarm.live.database import Database

LOCK_SECONDS = 30
_NO_PATH = re.compile(r"^postgres(ql)?:|(^|\s)(host|dbname|password)\s*=|^[^/\\]{2,}:[^\\]*@", re.I)
_creating = threading.Lock()  # closing a file drops the locks that other threads have on it


class Sqlite(Database):
    dialect = "sqlite"
    begin = "BEGIN IMMEDIATE"
    for_update = ""
    now = "NULL"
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
        # It will hold users' ids. SQLite gives its log the same mode, and reports any failure.
        with _creating, contextlib.suppress(OSError):
            self.path.resolve().touch(0o600, exist_ok=False)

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
        connection.execute("PRAGMA cache_size = -32000")  # KiB; units fall all over their index
        connection.execute("PRAGMA secure_delete = ON")  # or deleted users' ids would linger
        connection.execute("PRAGMA fullfsync = ON")  # macOS otherwise stops at the drive's cache
        return connection

    def explained(self, error: Exception) -> Exception:
        foreign = getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB"
        return _not_sqlite(self.label) if foreign else super().explained(error)

    def make_durable(self) -> None:
        self.run("PRAGMA page_size = 2048")  # of a new file: a commit writes its pages whole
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
    now = "date_part('epoch', clock_timestamp())"
    list_tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"

    def __init__(self, url: str) -> None:
        super().__init__()
        self._driver = extra("psycopg", "postgres")
        self.failure = self._driver.Error
        try:
            given = self._driver.conninfo.conninfo_to_dict(url)
        except self.failure:
            raise _bad_address() from None
        # A bare @ or / in a password spills it into the parts that messages name.
        spilled = "@" in given.get("host", "")[1:] + given.get("dbname", "")
        if spilled or given.get("port", "").strip("0123456789,"):
            raise _bad_address()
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
        return sql.replace("?", "%s")

    def insert(self, into: str, rows: Iterable[Sequence[Any]], count: int) -> None:
        if count < 4:
            return super().insert(into, rows, count)
        with self._cursor.copy(f"COPY {into} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def look_up(self, sql: str, keys: Collection[Any], *values: Any) -> list[tuple[Any, Any]]:
        if len(keys) < 2:
            return super().look_up(sql, keys, *values)
        kind = "text" if isinstance(next(iter(keys)), str) else "bigint"
        each = "wanted".join(sql.rsplit("?", 1))  # OFFSET keeps it from being turned into a join
        sql = f"SELECT * FROM unnest(?::{kind}[]) wanted, LATERAL ({each} OFFSET 0) found"
        return [(row[0], row[1:]) for row in self.rows(sql, list(keys), *values)]


def _bad_address() -> InputError:
    return InputError(
        "Cannot read the PostgreSQL address. Write postgresql://user:password@host/name, "
        "with special characters percent-encoded."
    )


def checked_path(text: str) -> str:
    """A mistyped address must not become a file's name or a message, password and all."""
    if _NO_PATH.search(text):
        raise _bad_address()
    return text


def _not_sqlite(label: str) -> InputError:
    return InputError(
        f"{label} is not a multiarm database, nor any SQLite file. "
        "Give the path of one, or of a new file."
    )


def open_database(address: str | os.PathLike[str]) -> Database:
    if not isinstance(address, str | os.PathLike):
        raise InputError(f"{show(address)} is no path or address. Give one: 'experiments.db'.")
    text = os.fspath(address)
    scheme, is_url, rest = text.partition("://")
    if not is_url or (scheme == "sqlite" and rest.startswith("/")):
        database: Database = Sqlite(rest[1:] if is_url else checked_path(text))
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
