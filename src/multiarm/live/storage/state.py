"""One experiment's counters, settings, arms, changes and caches."""

import json
import sys
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from multiarm.checks import Arm
from multiarm.live.storage.connection import Connection

COUNTERS = "revision", "decided", "observed", "learned", "summed", "saved", "progress", "clock"
_SET_HEAD = f"UPDATE experiments SET {' = ?, '.join(COUNTERS)} = ? WHERE experiment = ?"


class StateRecords:
    def __init__(self, connection: Connection, key: int) -> None:
        self._connection, self._rows, self.key = connection, connection.rows, key

    def set_counters(self, counters: Sequence[Any], clock: float) -> None:
        self._connection.defer(self._connection.run_many, _SET_HEAD, [(*counters, clock, self.key)])

    def settings(self) -> str:
        return self._rows("SELECT settings FROM settings WHERE experiment = ?", self.key)[0][0]

    def set_settings(self, text: str) -> None:
        sql = "UPDATE settings SET settings = ? WHERE experiment = ?"
        self._connection.run(sql, text, self.key)

    def arms(self) -> tuple[list[Arm], list[str]]:
        """The names, and each one's status."""
        rows = self._rows(
            "SELECT name, status FROM arms WHERE experiment = ? ORDER BY arm", self.key
        )
        names = json.loads(f"[{','.join(name for name, _ in rows)}]")
        return names, [sys.intern(status) for _, status in rows]

    def add_arms(self, arms: Iterable[tuple[int, Arm]]) -> None:
        rows = [(self.key, place, json.dumps(arm)) for place, arm in arms]
        self._connection.run_many("INSERT INTO arms VALUES (?, ?, ?, 'active', NULL)", rows)

    def set_arm_status(self, changed: Mapping[int, str]) -> None:
        sql = "UPDATE arms SET status = ? WHERE experiment = ? AND arm = ?"
        self._connection.run_many(sql, [(new, self.key, place) for place, new in changed.items()])

    def features(self, places: Collection[int] | None = None) -> dict[int, Any]:
        """By place, for those of these arms that have any."""
        sql = "SELECT arm, features FROM arms WHERE experiment = ? AND features IS NOT NULL"
        if places is None:
            rows = self._rows(sql, self.key)
        else:
            rows = [
                row for _, row in self._connection.look_up(f"{sql} AND arm = ?", places, self.key)
            ]
        return {place: json.loads(text) for place, text in rows}

    def set_features(self, arms: Iterable[tuple[int, Any]]) -> None:
        rows = [(json.dumps(new), self.key, place) for place, new in arms if new is not None]
        sql = "UPDATE arms SET features = ? WHERE experiment = ? AND arm = ?"
        self._connection.run_many(sql, rows)

    def add_arm_change(self, sequence: int, decided: int, learned: int, change: Any) -> None:
        sql = "INSERT INTO arm_changes VALUES (?, ?, ?, ?, ?)"
        self._connection.run(sql, self.key, sequence, decided, learned, json.dumps(change))

    def arm_change(self, sequence: int) -> tuple[tuple[int, int], Any] | None:
        """The decisions and observations before it, and what changed."""
        sql = (
            "SELECT decided, learned, change FROM arm_changes WHERE experiment = ? AND sequence = ?"
        )
        rows = self._rows(sql, self.key, sequence)
        return ((rows[0][0], rows[0][1]), json.loads(rows[0][2])) if rows else None

    def rejoin_arms(self, most: int) -> None:
        """Place these changes among observations that follow their decisions, up to `most`."""
        self._connection.run(
            "UPDATE arm_changes SET learned = CASE WHEN decided < ? THEN decided ELSE ? END "
            "WHERE experiment = ?",
            *(most, most, self.key),
        )

    def set_history(self, history: Any) -> None:
        """What the policy starts from. It is the change numbered 0."""
        sql = "INSERT INTO changes VALUES (?, 0, 0, 0, 0, ?)"
        self._connection.run(sql, self.key, json.dumps(history))

    def drop_history(self) -> None:
        self._connection.run("DELETE FROM changes WHERE experiment = ? AND sequence = 0", self.key)

    def history(self) -> Any:
        sql = "SELECT change FROM changes WHERE experiment = ? AND sequence = 0"
        return next((json.loads(text) for (text,) in self._rows(sql, self.key)), None)

    def add_change(self, time: float, decided: int, learned: int, change: Any) -> None:
        self._connection.run(
            "INSERT INTO changes SELECT ?, coalesce(max(sequence), 0) + 1, ?, ?, ?, ? "
            "FROM changes WHERE experiment = ?",
            *(self.key, time, decided, learned, json.dumps(change), self.key),
        )

    def changes(self, last: int | None) -> list[tuple[float, int, Any]]:
        """Each one's time, the decisions before it, and what changed."""
        sql = "SELECT time, decided, change FROM changes WHERE experiment = ? AND sequence > 0"
        rows = self._rows(f"{sql} ORDER BY sequence DESC LIMIT ?", self.key, last or 2**62)[::-1]
        return [(time, decided, json.loads(change)) for time, decided, change in rows]

    def cached(self, name: str, version: str = "") -> dict[str, bytes | None]:
        """The parts, with None for any that is damaged or of another version."""
        sql = "SELECT part, data FROM caches WHERE experiment = ? AND name = ?"
        found = self._rows(sql, self.key, name)
        return {part: _opened(f"{name} {version} {part}", data) for part, data in found}

    def cached_parts(self, name: str, version: str, parts: Collection[str]) -> dict[str, Any]:
        sql = "SELECT data FROM caches WHERE experiment = ? AND name = ? AND part = ?"
        found = self._connection.look_up(sql, parts, self.key, name)
        return {part: _opened(f"{name} {version} {part}", data) for part, (data,) in found}

    def cache(self, name: str, version: str, parts: Mapping[str, bytes]) -> None:
        self._connection.run_many(
            "INSERT INTO caches VALUES (?, ?, ?, ?) ON CONFLICT (experiment, name, part) "
            "DO UPDATE SET data = excluded.data",
            [
                (self.key, name, part, _checksum(f"{name} {version} {part}", data) + data)
                for part, data in parts.items()
            ],
        )

    def drop_caches(self, prefix: str) -> None:
        sql = "DELETE FROM caches WHERE experiment = ? AND name LIKE ?"
        self._connection.run(sql, self.key, f"{prefix}%")


def _checksum(label: str, data: bytes) -> bytes:
    return zlib.crc32(data, zlib.crc32(label.encode())).to_bytes(4)


def _opened(label: str, stored: Any) -> bytes | None:
    sound = isinstance(stored, bytes) and _checksum(label, data := stored[4:]) == stored[:4]
    return data if sound else None
