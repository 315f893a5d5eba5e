"""One experiment's decisions, what arrived for them, and the order of its observations."""

import bisect
import os
import re
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from multiarm.live.pacing import paced
from multiarm.live.storage import schema
from multiarm.live.storage.state import StateRecords


class Stored(NamedTuple):
    """What retries, returning units and rewards need to know of a decision."""

    number: int
    id: str
    arm: int
    probability: float
    stratum: str
    time: float
    unit: str | None
    reward: float | None = None
    reward_time: float | None = None


class Kind:
    """Of an arrival. Only the first is kept in the decision's own row."""

    REWARD, EVENT = COUNTED = "reward", "event"
    DUPLICATE = "duplicate"  # a further reward for the decision
    RETRY = "retry"  # an event whose id had come before
    RETURN = "return"  # the unit got this decision again. Its value ranks it among later ones


class Arrival(NamedTuple):
    kind: str
    metric: str
    value: float
    time: float
    id: str | None = None


# A decision's number, its outcome or None for an exposure, and the outcome that this corrects.
Observation = tuple[int, float | None, float | None]


_ANONYMOUS = "decisions (number, id, arm, probability, stratum, time, experiment, learned)"
_NEW = f"{_ANONYMOUS[:-1]}, unit, context)"
_EVENT = ", ".join(Arrival._fields)
_STORED = f"SELECT {', '.join(Stored._fields)} FROM decisions WHERE"
_BY_NUMBER = f"{_STORED} experiment = ? AND number = ?"
_BY_ALIAS = f"{_BY_NUMBER[:-1]}(SELECT number FROM aliases WHERE experiment = ? AND alias = ?)"
_BY_UNIT = f"{_STORED} experiment + 0 = ? AND unit = ?"
_RANGE = "FROM decisions WHERE experiment = ? AND number >= ? AND number <"
_ONE = "WHERE experiment = ? AND number = ?"
_REPEATED = "FROM aliases WHERE experiment + 0 = ? AND repeated IS NOT NULL AND number = ?"
_MADE_ID = re.compile("d([0-9a-f]{1,15})-[0-9a-f]{16}")


def placing(slots: int) -> str:
    """The field that holds a row's arm times `slots`, plus its position."""
    return "arm" if slots == 1 else f"arm * {slots:d} + number - number / {slots:d} * {slots:d}"


def made_ids(first: int, count: int) -> list[str]:
    """Each holds its decision's number, so needs no index. Callers' own ids are aliases."""
    if count == 1:
        return [f"d{first:x}-{os.urandom(8).hex()}"]
    unguessable = os.urandom(8 * count).hex(" ", 8).split()
    return [f"d{number:x}-{part}" for number, part in enumerate(unguessable, first)]


class Records(StateRecords):
    """A range includes its start and not its end, and comes in order."""

    def _insert(self, into: str, rows: Sequence[Sequence[Any]]) -> None:
        self._connection.defer(self._connection.insert, into, rows)

    def add_decisions(self, rows: Sequence[Sequence[Any]], anonymous: bool) -> None:
        """The first six of `Stored`, the key, `learned` and, unless anonymous, unit and context."""
        self._insert(_ANONYMOUS if anonymous else _NEW, rows)

    def add_aliases(self, aliases: Sequence[tuple[str, int, int | None]]) -> None:
        rows = [(self.key, *alias) for alias in aliases]
        self._insert("aliases (experiment, alias, number, repeated)", rows)

    def decisions(self, fields: str, start: int, end: int) -> list[Any]:
        return self._rows(f"SELECT {fields} {_RANGE} ? ORDER BY number", self.key, start, end)

    def timely_rewards(
        self, fields: str, start: int, end: int, window: float, until: float
    ) -> list[Any]:
        """Each decision's timely reward or None, and fields. It stops at one made after `until`."""
        return self._rows(
            f"SELECT CASE WHEN time > reward_time - ? THEN reward END, {fields} {_RANGE} "
            f"coalesce((SELECT number {_RANGE} ? AND time > ? ORDER BY number LIMIT 1), ?) "
            "ORDER BY number",
            *(window, self.key, start, self.key, start, end, until, end),
        )

    def first_after(self, time: float, start: int, end: int) -> int:
        """The first number in a range that is not of a decision made by this time."""
        [(later, last)] = self._rows(
            f"SELECT (SELECT number {_RANGE} ? AND time > ? ORDER BY number LIMIT 1), "
            f"(SELECT number {_RANGE} ? ORDER BY number DESC LIMIT 1)",
            *(self.key, start, end, time, self.key, start, end),
        )
        return later if later is not None else start if last is None else last + 1

    def count_until(self, time: float, decided: int) -> int:
        """As `first_after` for all decisions, by bisection."""
        return bisect.bisect(range(decided), time, key=lambda n: self.by_number([n])[0].time)

    def by_number(self, numbers: Collection[int]) -> list[Stored]:
        found = self._connection.look_up(_BY_NUMBER, numbers, self.key)
        return [Stored._make(row) for _, row in paced(found)]

    def arm_counts(self, numbers: Collection[int]) -> list[tuple[int, int]]:
        """Each arm of these decisions, with how many it has. See `look_up` for why not with IN."""
        arm = "SELECT arm FROM decisions WHERE experiment = ? AND number = column1"
        wanted = ", ".join(["(?)"] * len(numbers))
        sql = f"SELECT ({arm}), count(*) FROM (VALUES {wanted}) wanted GROUP BY 1"
        return self._rows(sql, self.key, *numbers)

    def rankings(self, firsts: Iterable[Stored], slots: int) -> dict[int, list[Stored]]:
        """All the rows of these decisions, by the number of the first."""
        fields, numbers = ", ".join(Stored._fields), {each.number for each in firsts}
        return {n: [*map(Stored._make, self.decisions(fields, n, n + slots))] for n in numbers}

    def by_id(self, ids: Collection[str]) -> dict[str, Stored]:
        """The decisions with these ids, or that were the answer to a request with one."""
        numbers = [int(made[1], 16) for id in paced(ids) if (made := _MADE_ID.fullmatch(id))]
        found = {each.id: each for each in self.by_number(numbers) if each.id in ids}
        others = [id for id in ids if id not in found]
        for id, row in paced(self._connection.look_up(_BY_ALIAS, others, self.key, self.key)):
            found[id] = Stored._make(row)
        return found

    def by_unit(self, units: Collection[str]) -> dict[str, list[Stored]]:
        """Each unit's decisions, oldest first."""
        found: dict[str, list[Stored]] = {}
        for unit, row in paced(self._connection.look_up(_BY_UNIT, units, self.key)):
            bisect.insort(found.setdefault(unit, []), Stored._make(row))
        return found

    def add_arrivals(self, arrivals: Mapping[int, Sequence[Arrival]]) -> None:
        rewards, events = [], []
        for number, some in paced(arrivals.items()):
            for each in some:
                if each.kind == Kind.REWARD:
                    rewards.append((each.value, each.time, self.key, number))
                else:
                    events.append((self.key, number, secrets.randbits(62), *each))
        if rewards:
            sql = f"UPDATE decisions SET reward = ?, reward_time = ? {_ONE}"
            self._connection.defer(self._connection.run_many, sql, rewards)
        if events:
            self._insert(f"events (experiment, number, serial, {_EVENT})", events)

    def set_returns(self, returns: Mapping[int, Arrival | None]) -> None:
        sql = f"DELETE FROM events {_ONE} AND kind = '{Kind.RETURN}'"
        self._connection.run_many(sql, [(self.key, number) for number in returns])
        self.add_arrivals({number: [each] for number, each in returns.items() if each})

    def remove_arrivals(self, number: int, id: str | None) -> None:
        """A decision's events with this id or, with None, all that came for it."""
        run, sql = self._connection.run, f"DELETE FROM events {_ONE} AND"
        if id is None:
            run(f"{sql} kind <> '{Kind.RETURN}'", self.key, number)
            run(f"UPDATE decisions SET reward = NULL, reward_time = NULL {_ONE}", self.key, number)
        else:
            run(f"{sql} id = ?", self.key, number, id)

    def arrivals(self, decisions: Collection[Stored]) -> dict[int, list[Arrival]]:
        found = {each.number: _reward(each.reward, each.reward_time) for each in paced(decisions)}
        sql = f"SELECT {_EVENT} FROM events {_ONE}"
        for number, row in paced(self._connection.look_up(sql, found, self.key)):
            found[number].append(Arrival._make(row))
        return found

    def with_events(self, start: int, end: int) -> dict[int, tuple[float, list[Arrival]]]:
        """The time and all the arrivals of those decisions in a range that have any event."""
        events: dict[int, list[Arrival]] = {}
        sql = f"SELECT number, {_EVENT} {_RANGE.replace('decisions', 'events')} ?"
        for row in self._rows(sql, self.key, start, end):
            events.setdefault(row[0], []).append(Arrival._make(row[1:]))
        if not events:
            return {}
        rows = self.decisions("number, time, reward, reward_time", min(events), max(events) + 1)
        return {n: (time, _reward(*own) + events[n]) for n, time, *own in rows if n in events}

    def rewarded(self, start: int, end: int) -> list[tuple[int, float, float, float]]:
        """The number, time, reward and its time of each decision that has a reward."""
        sql = f"SELECT number, time, reward, reward_time {_RANGE} ? AND reward IS NOT NULL"
        return self._rows(sql, self.key, start, end)

    def arrived(self, start: int, end: int) -> tuple[int, float | None]:
        """How many rewards and events have come for a range, and when the last one did."""
        events = f"{_RANGE.replace('decisions', 'events')} ? AND kind = '{Kind.EVENT}'"
        [(count, last)] = self._rows(
            f"SELECT count(*), max(time) FROM (SELECT reward_time AS time {_RANGE} ? AND "
            f"reward_time IS NOT NULL UNION ALL SELECT time {events} AND metric = '') arrivals",
            *(self.key, start, end) * 2,
        )
        return count, last

    def contexts(self, start: int, end: int, slots: int, longest: int) -> list[tuple[int, str]]:
        """The first arm and the context of the decisions that have one of up to this length."""
        first = f"number / {slots:d} * {slots:d} = number"
        sql = f"SELECT arm, context {_RANGE} ? AND {first} AND length(context) <= ?"
        return self._rows(sql, self.key, start, end, longest)

    def events_by_id(self, ids: Collection[str]) -> dict[tuple[str | None, str], int]:
        """The decision of each event that has one of these ids, by its id and metric."""
        sql = "SELECT metric, number FROM events WHERE experiment + 0 = ? AND id = ?"
        return {(id, row[0]): row[1] for id, row in self._connection.look_up(sql, ids, self.key)}

    def extreme_totals(self) -> list[float]:
        """The least and greatest sum of a decision's reward and events. It reads them all."""
        found = self._rows(
            "SELECT min(total), max(total) FROM (SELECT sum(value) AS total FROM ("
            "SELECT number, reward AS value FROM decisions WHERE experiment = ? AND reward IS NOT "
            "NULL UNION ALL SELECT number, value FROM events WHERE experiment = ? "
            f"AND kind = '{Kind.EVENT}' AND metric = '') arrivals GROUP BY number) totals",
            *(self.key, self.key),
        )
        return [total for total in found[0] if total is not None]

    def add_observations(self, first: int, observations: Sequence[Observation]) -> None:
        rows = [(self.key, sequence, *it) for sequence, it in paced(enumerate(observations, first))]
        self._insert("observations (experiment, sequence, number, reward, earlier)", rows)

    def observations(self, start: int, end: int, arm: str) -> list[Any]:
        """Each one's arm, reward, earlier outcome and context."""
        its = "FROM decisions WHERE experiment = seen.experiment AND number = seen.number"
        return self._rows(
            f"SELECT (SELECT {arm} {its}), reward, earlier, (SELECT context {its}) "
            "FROM observations seen WHERE experiment = ? AND sequence >= ? AND sequence < ? "
            "ORDER BY sequence",
            *(self.key, start, end),
        )

    def observations_of(self, number: int) -> list[tuple[int, float | None]]:
        """A decision's, each as its sequence and reward. It reads all of the experiment's."""
        sql = f"SELECT sequence, reward FROM observations {_ONE} ORDER BY sequence"
        return self._rows(sql, self.key, number)

    def set_observation(self, sequence: int, reward: float | None, earlier: float | None) -> None:
        sql = (
            "UPDATE observations SET reward = ?, earlier = ? WHERE experiment = ? AND sequence = ?"
        )
        self._connection.run(sql, reward, earlier, self.key, sequence)

    def drop_observations(self, start: int, end: int) -> None:
        sql = "DELETE FROM observations WHERE experiment = ? AND sequence >= ? AND sequence < ?"
        for first in range(start, end, 500):  # so that each can be staged on its own
            self._connection.run(sql, self.key, first, first + 500)

    def repeated_ids(self, numbers: Collection[int]) -> set[str]:
        found = self._connection.look_up(f"SELECT alias {_REPEATED}", numbers, self.key)
        return {alias for _, (alias,) in found}

    def erase(self, decisions: Sequence[tuple[int, str]]) -> None:
        """Remove the unit, the context and every id of decisions, given by number and id."""
        run_many, keys = self._connection.run_many, [(self.key, number) for number, _ in decisions]
        sql = "DELETE FROM aliases WHERE experiment = ? AND number + 0 = ? AND alias = ?"
        run_many(sql, [(self.key, *each) for each in decisions])
        run_many(f"DELETE {_REPEATED}", keys)
        run_many(f"UPDATE events SET id = NULL {_ONE}", keys)
        blank = "id = 'erased-' || number, unit = NULL, context = NULL"
        run_many(f"UPDATE decisions SET {blank} {_ONE}", keys)

    def set_back(self, time: float) -> None:
        """Move whatever is dated later to this time. It reads all of the experiment's rows."""
        dated = "decisions time", "decisions reward_time", "events time"
        for table, column in map(str.split, (*dated, "changes time")):
            sql = f"UPDATE {table} SET {column} = ? WHERE experiment = ? AND {column} > ?"
            self._connection.run(sql, time, self.key, time)

    def delete(self) -> None:
        for table in sorted(schema.TABLES.keys() - {"multiarm_version", "tokens"}):
            self._connection.run(f"DELETE FROM {table} WHERE experiment = ?", self.key)


def _reward(value: Any, time: Any) -> list[Arrival]:
    return [] if value is None else [Arrival(Kind.REWARD, "", value, time)]
