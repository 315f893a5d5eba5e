"""Everything that is asked of the database, by name. What callers may rely on:

- `with repository.connection` is a transaction. Its writes are on disk when it ends, or none is.
- A transaction on an experiment starts with `lock`, which checks the format's version and holds
  off that experiment's other writers, in any thread, process or machine, until it ends.
- Methods that write, and those that look up by keys, need such a transaction. The others need
  none, so a long job can read a range of numbers at a time without holding anyone up.
- A method of `Records` reads only the rows that it is asked for, unless it says otherwise.
- A cache is read back exactly as it was written, or as None.
- An engine's failure is a `StoreUnavailable`, and the next call connects again.
"""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from multiarm.checks import Arm, unknown
from multiarm.live.errors import NotFound
from multiarm.live.pacing import ALONE, SERVING
from multiarm.live.storage import staging
from multiarm.live.storage.connection import Connection
from multiarm.live.storage.migrations import CURRENT, STORED_VERSION, wrong_version
from multiarm.live.storage.records import Records
from multiarm.live.storage.state import COUNTERS

DELETED = "!"  # starts the name of an experiment whose rows are being removed. It sorts first
# The tables that grow, each with its second key and a value below all of that key's.
_LARGE: dict[str, Any] = {"aliases": ("alias", ""), "observations": ("sequence", -1)}
_LARGE |= dict.fromkeys(["events", "decisions"], ("number", -1))


class Repository:
    """A database's experiments and tokens."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.pace = connection, ALONE
        counters = {name: name for name in COUNTERS}
        if connection.has_one_writer:  # the last decision tells these, and so writes no other page
            last = "FROM decisions WHERE experiment = experiments.experiment ORDER BY number DESC"
            counters["decided"] = f"coalesce((SELECT number + 1 {last} LIMIT 1), 0)"
            counters["clock"] = f"max(clock, coalesce((SELECT time {last} LIMIT 1), 0))"
        self._select_overview = (
            f"SELECT name, experiment, revision, {counters['decided']}, settings "
            "FROM experiments JOIN settings USING (experiment) ORDER BY name"
        )
        self._select_heads = (
            f"SELECT name, {STORED_VERSION}, {connection.now}, staged, experiment, "
            f"{', '.join(counters.values())} FROM experiments WHERE name"
        )
        self._select_head = f"{self._select_heads} = ?"
        self._waiting = "" if connection.has_one_writer else " FOR UPDATE"
        self._if_free = self._waiting and " FOR UPDATE SKIP LOCKED"

    @property
    def is_serving(self) -> bool:
        return self.pace is SERVING

    def names(self) -> list[str]:
        found = self.connection.rows("SELECT name FROM experiments ORDER BY 1")
        return [name for (name,) in found if not name.startswith(DELETED)]

    def overview(self) -> list[tuple[str, int, int, int, str]]:
        """Each experiment's name, key, revision, rows of decisions and settings."""
        found = self.connection.rows(self._select_overview)
        return [row for row in found if not row[0].startswith(DELETED)]

    def revision(self, name: str) -> int | None:
        found = self.connection.rows("SELECT revision FROM experiments WHERE name = ?", name)
        return found[0][0] if found else None

    def is_as_of(self, key: int, revision: int) -> bool:
        """Whether no change of settings or arms has been made since, in whole or in part."""
        sql = "SELECT staged FROM experiments WHERE experiment = ? AND revision = ?"
        return any((mark or 0) >= 0 for (mark,) in self.connection.rows(sql, key, revision))

    def lock(self, name: str) -> tuple[float | None, Sequence[Any]]:
        """The database's time, if it has one of its own, and the experiment's key and counters."""
        connection, local = self.connection, self.connection.local
        row = local.locked.pop(name, None) if local.is_shared else None
        local.must_write = local.is_shared and not row  # or all that is deferred is others'
        sql = self._select_head + (self._if_free if local.is_shared else self._waiting)
        if not (row := row or next(iter(connection.rows(sql, name)), None)):
            connection.must_be_alone()
            raise NotFound(str(unknown("experiment", name, self.names())))
        _, version, now, mark, key = row[:5]
        if version != CURRENT:
            raise wrong_version(connection, version)
        if mark is not None:
            connection.must_be_alone()
            staging.settle(connection, key, mark)
            return self.lock(name)
        return now, row[4:]

    def lock_ahead(self, names: list[str]) -> None:
        """In a shared transaction, do in one statement what `lock` will need for each of these."""
        if len(names) > 1:
            connection, size = self.connection, 1 << (len(names) - 1).bit_length()
            listed = f"(?{', ?' * (size - 1)})"  # in few sizes, since each is prepared anew
            sql = f"{self._select_heads} IN {listed}{self._if_free}"
            found = connection.rows(sql, *(2 * names)[:size])
            connection.local.locked = {row[0]: row for row in found}

    def is_locked(self, name: str) -> bool:
        """Whether another connection holds this experiment, where it can hold one alone."""
        sql = f"SELECT 1 FROM experiments WHERE name = ?{self._if_free}"
        return not (self.connection.has_one_writer or self.connection.rows(sql, name))

    def pieces(self, least: int, most: int) -> Iterator[int]:
        """As the pace's, for a job that writes much."""
        return self.pace.pieces(least, most, self.connection.flush_log)

    def add_experiment(
        self, name: str, settings: str, arms: Mapping[Arm, Any], history: Any
    ) -> bool:
        """A transaction of its own, as the tokens' changes are. False if the name is taken."""
        with self.connection:
            made = self._checked_write(
                f"INSERT INTO experiments (name, {', '.join(COUNTERS)}) "
                "VALUES (?, ?, 0, 0, 0, 0, 0, '', 0) ON CONFLICT DO NOTHING RETURNING experiment",
                *(name, secrets.randbits(62)),
            )
            for (key,) in made:
                self.connection.run("INSERT INTO settings VALUES (?, ?)", key, settings)
                (records := Records(self.connection, key)).add_arms(enumerate(arms))
                if any(each is not None for each in arms.values()):
                    records.set_features(enumerate(arms.values()))
                    records.add_arm_change(0, 0, 0, [*arms.values()])
                if history is not None:
                    records.set_history(history)
        return bool(made)

    def mark_deleted(self, key: int) -> None:
        sql = "UPDATE experiments SET name = ? WHERE experiment = ?"
        self.connection.run(sql, f"{DELETED}{key}", key)

    def remove_deleted(self) -> None:
        """In many transactions. It also finishes what a crash has left."""
        connection = self.connection
        is_unseen = self.is_serving and not connection.has_one_writer  # the work is the server's
        sizes = self.pieces(20, 100 if is_unseen else 20_000)
        marked = "SELECT experiment FROM experiments WHERE name LIKE ?"
        for (key,) in connection.rows(marked, f"{DELETED}%"):
            for table, (column, done) in _LARGE.items():
                rest = f"FROM {table} WHERE experiment = ? AND {column} > ?"
                piece = f"SELECT {column} {rest} ORDER BY {column} LIMIT 1 OFFSET ?"
                while last := connection.rows(piece, key, done, next(sizes)):
                    with connection:
                        connection.run(f"DELETE {rest} AND {column} <= ?", key, done, *last[0])
                    (done,) = last[0]
            with connection:
                Records(connection, key).delete()
            connection.clear_log(seconds=1)

    def add_token(self, name: str, role: str, digest: str) -> bool:
        sql = "INSERT INTO tokens VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING name"
        with self.connection:
            return bool(self._checked_write(sql, name, role, digest))

    def remove_token(self, name: str) -> None:
        with self.connection:
            self._checked_write("DELETE FROM tokens WHERE name = ? RETURNING name", name)

    def tokens(self) -> list[tuple[str, str, str]]:
        return self.connection.rows("SELECT name, hash, role FROM tokens ORDER BY name")

    def _checked_write(self, sql: str, *values: Any) -> list[Any]:
        if (found := self.connection.rows(f"SELECT {STORED_VERSION}")[0][0]) != CURRENT:
            raise wrong_version(self.connection, found)
        return self.connection.rows(sql, *values)
