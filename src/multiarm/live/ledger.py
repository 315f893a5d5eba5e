"""One experiment's rows, and the lock that makes its changes happen one after another."""

import json
import re
import secrets
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from multiarm.checks import unknown
from multiarm.live.database import STORED_VERSION, Database
from multiarm.live.errors import NotFound
from multiarm.live.settings import Settings

Clock = Callable[[], float] | None


@dataclass(slots=True)
class Head:
    """How far an experiment has come. Decisions are numbered from 0, in order of time.

    A lesson is an outcome for the policy to learn. With a default reward, lesson n is decision n
    once its window has closed. Without one, lessons are rewards, numbered as they come.
    """

    key: int
    revision: int  # drawn afresh whenever the settings change
    decided: int
    lessons: int  # numbered so far, where there is no default reward
    learned: int  # lessons that the policy has had
    tallied: int  # decisions that are in the sums
    saved: int  # decided + learned at the last snapshot of the policy
    clock: float  # never runs back, so a closed window stays closed

    def counters(self) -> tuple[int, ...]:
        return self.revision, self.decided, self.lessons, self.learned, self.tallied, self.saved


class Stored(NamedTuple):
    """What retries, returning units and rewards need to know of a decision."""

    number: int
    id: str
    arm: int
    probability: float
    stratum: str
    time: float
    unit: str | None
    reward_time: float | None


_STORED = f"SELECT {', '.join(Stored._fields)} FROM decisions WHERE"
_BY_NUMBER = f"{_STORED} experiment = ? AND number = ?"
_BY_ALIAS = f"{_BY_NUMBER[:-1]}(SELECT number FROM aliases WHERE experiment = ? AND alias = ?)"
_BY_UNIT = f"{_STORED} experiment + 0 = ? AND unit = ?"  # the + 0 leaves only the right index
_MADE_ID = re.compile("d([0-9a-f]{1,15})-[0-9a-f]{16}")


def made_ids(first: int, count: int) -> list[str]:
    """Each holds its decision's number, so needs no index. Callers' own ids are aliases."""
    unguessable = secrets.token_bytes(8 * count).hex(" ", 8).split()
    return [f"d{number:x}-{part}" for number, part in enumerate(unguessable, first)]


class Ledger:
    head: Head
    settings: Settings

    def __init__(self, database: Database, name: str, clock: Clock) -> None:
        self.database, self.name, self._clock = database, name, clock
        self._revision = -1
        self._select_head = (
            f"SELECT {STORED_VERSION}, {database.now}, experiment, revision, decided, lessons, "
            f"learned, tallied, saved, clock FROM experiments WHERE name = ?{database.for_update}"
        )

    @contextmanager
    def locked(self) -> Iterator[Head]:
        """A transaction in which `head` and `settings` are current. Changes to `head` are kept."""
        with self.database:
            yield self.read_head()
            self.write_head()

    def read_head(self) -> Head:
        found = self.database.rows(self._select_head, self.name)
        if not found:
            names = self.database.rows("SELECT name FROM experiments ORDER BY name")
            raise NotFound(str(unknown("experiment", self.name, [name for (name,) in names])))
        self.database.check_version(found[0][0])
        head = self.head = Head(*found[0][2:])
        if head.revision != self._revision:
            self.settings = Settings(**json.loads(self.state("settings")))
            self._revision = head.revision
        now = float(self._clock()) if self._clock else found[0][1] or time.time()
        head.clock, self._stored = max(head.clock, now), head.counters()
        return head

    def write_head(self) -> None:
        if (counters := self.head.counters()) != self._stored:
            self.database.run(
                "UPDATE experiments SET revision = ?, decided = ?, lessons = ?, learned = ?, "
                "tallied = ?, saved = ?, clock = ? WHERE experiment = ?",
                *counters,
                self.head.clock,
                self.head.key,
            )

    def state(self, column: str) -> str:
        sql = f"SELECT {column} FROM states WHERE experiment = ?"
        return self.database.rows(sql, self.head.key)[0][0]

    def set_state(self, column: str, text: str) -> None:
        self.database.run(
            f"UPDATE states SET {column} = ? WHERE experiment = ?", text, self.head.key
        )

    def change(self, settings: Settings) -> None:
        self.set_state("settings", settings.to_json())
        self.head.revision = secrets.randbits(62)

    def between(self, columns: str, start: int, end: int, by: str = "number") -> list[Any]:
        if start >= end:
            return []
        key = "experiment" if by == "number" else "experiment + 0"
        return self.database.rows(
            f"SELECT {columns} FROM decisions WHERE {key} = ? AND {by} >= ? AND {by} < ? "
            f"ORDER BY {by}",
            self.head.key,
            start,
            end,
        )

    @property
    def closing_time(self) -> float:
        """Decisions made at or before this time have a closed window."""
        return self.head.clock - self.settings.window

    def closed(self, columns: str, start: int, most: int) -> list[Any]:
        """Up to `most` decisions from `start`, as far as the first whose window is open."""
        key, end = self.head.key, start + most
        return self.database.rows(
            f"SELECT {columns} FROM decisions WHERE experiment = ? AND number >= ? AND number < "
            "coalesce((SELECT number FROM decisions WHERE experiment = ? AND number >= ? "
            "AND number < ? AND time > ? ORDER BY number LIMIT 1), ?) ORDER BY number",
            *(key, start, key, start, end, self.closing_time, end),
        )

    def by_id(self, ids: Collection[str]) -> dict[str, Stored]:
        """The decisions with these ids, or that were the answer to a request with one."""
        look_up, key = self.database.look_up, self.head.key
        numbers = [int(made[1], 16) for id in ids if (made := _MADE_ID.fullmatch(id))]
        found = {row[1]: row for _, row in look_up(_BY_NUMBER, numbers, key) if row[1] in ids}
        found.update(look_up(_BY_ALIAS, [id for id in ids if id not in found], key, key))
        return {id: Stored._make(row) for id, row in found.items()}

    def by_unit(self, units: Collection[str]) -> dict[str, list[Stored]]:
        """Each unit's decisions, oldest first."""
        found: dict[str, list[Stored]] = {}
        for unit, row in sorted(self.database.look_up(_BY_UNIT, units, self.head.key)):
            found.setdefault(unit, []).append(Stored._make(row))
        return found
