"""One experiment under its lock, which makes its changes happen one after another."""

import dataclasses
import itertools
import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from multiarm.live import outcomes, timekeeping
from multiarm.live.settings import RULES, Settings
from multiarm.live.storage import staging
from multiarm.live.storage.records import Records
from multiarm.live.storage.repository import Repository
from multiarm.live.storage.sessions import Turn

Clock = Callable[[], float] | None
Result = TypeVar("Result")
ADD_EVERY = 1000  # closed decisions that may wait to enter the sums
NEVER_SAVED = -(2**60)


@dataclass(slots=True)
class Head:
    """How far an experiment has come. Decisions are numbered from 0, in order of time.

    An observation is something for the policy to learn. Usually observation n is decision n once
    its window has closed. `observations` numbers the others.
    """

    key: int
    revision: int  # drawn afresh whenever the settings change
    decided: int
    observed: int  # numbered so far, where they do not follow the decisions' order
    learned: int  # observations that the policy has had
    summed: int  # decisions that are in the sums
    saved: int  # decided + learned at the last snapshot of the policy
    progress: str  # of whatever else the experiment uses, as JSON
    clock: float  # see `timekeeping`

    @property
    def steps(self) -> int:
        return self.decided + self.learned

    def counters(self) -> tuple[Any, ...]:
        numbers = self.decided, self.observed, self.learned, self.summed, self.saved
        return self.revision, *numbers, self.progress


def stored_settings(records: Records, text: str) -> Settings:
    return Settings(*records.arms(), **json.loads(text))


class Ledger:
    head: Head
    settings: Settings
    records: Records
    rewind: Callable[["Ledger"], None] | None = None  # undoes what a wrong clock has caused

    def __init__(self, repository: Repository, name: str, clock: Clock) -> None:
        self.connection, self.name = repository.connection, name
        self.repository, self._clock, self._revision = repository, clock, -1
        self.lock, self._leap = Turn(f"The experiment {name}"), None
        self._reading: float | None = None  # the last one that can be true

    @contextmanager
    def locked(self) -> Iterator[Head]:
        """A transaction in which `head` and `settings` are current. Changes to `head` are kept."""
        with self.lock, self.connection:
            yield self.read_head()
            self.write_head()

    def at_length(self, work: Callable[[], Result]) -> Result:
        """Do in one transaction what may take long. It must not read what it has written."""
        if self.can_stage():
            with suppress(staging.Overtaken), self.staged():
                return work()
        with self.locked():
            return work()

    def can_stage(self) -> bool:
        """Whether a long transaction would hold up other experiments' visitors."""
        alone = not self.connection.local.is_shared
        return alone and self.connection.has_one_writer and self.repository.is_serving

    @contextmanager
    def staged(self) -> Iterator[None]:
        """As `locked`, but in the short transactions of `staging`. It may raise `Overtaken`."""
        with self.lock:
            with self.locked() as head:
                mark = staging.claim(self.connection, head.key)
            with self.connection.listing_writes() as writes:
                if not staging.is_marked(self.connection, head.key, mark):
                    raise staging.Overtaken  # or else all that is read from here on fits the head
                yield
                self.write_head()
            staging.commit(self.connection, head.key, mark, writes, self.repository.pieces(2, 100))

    def read_head(self) -> Head:
        now, row = self.repository.lock(self.name)
        head = self.head = Head(*row)
        if head.revision != self._revision:
            self.records = Records(self.connection, head.key)
            self.settings = stored_settings(self.records, self.records.settings())
            self._revision = head.revision
        now = now if now and not self._clock else self.local_time()
        self._stored, self._leap, step = head.counters(), None, now - head.clock
        if 0 <= step < timekeeping.LEAP and "skew" not in head.progress:
            head.clock = now
        else:
            self._keep_time(now)
        return head

    def _keep_time(self, now: float) -> None:
        head = self.head
        now, noted = timekeeping.advanced(head.clock, now, self.progress())
        if now >= head.clock:
            head.clock, self._leap = now, noted.pop("leap", None)
            if noted:
                self.note(**noted)
        elif self.rewind:
            self.connection.must_be_alone()
            head.clock = now
            self.note(**noted)
            self.rewind(self)
            self.write_head()

    def write_head(self) -> None:
        if self._leap and self.head.counters() != self._stored:  # or it has left no trace
            self.note(leap=self._leap)
        counters, stored = self.head.counters(), self._stored
        if self.connection.has_one_writer:  # where the last decision tells how many there are
            stored = stored[0], self.head.decided, *stored[2:]
        if counters != stored:
            self.records.set_counters(counters, self.head.clock)

    def local_time(self) -> float:
        if abs(now := float(self._clock()) if self._clock else time.time()) < timekeeping.LATEST:
            self._reading = now
        return time.time() if self._reading is None else self._reading

    def progress(self) -> dict[str, Any]:
        return json.loads(self.head.progress) if self.head.progress else {}

    def note(self, **progress: Any) -> None:
        kept = {key: it for key, it in (self.progress() | progress).items() if it is not None}
        self.head.progress = json.dumps(kept, separators=(",", ":"))

    def change(self, new: Settings, relearn: bool = False, arms: Any = None, **logged: Any) -> None:
        """With `relearn`, every process drops what its policy knows and replays the history.

        `arms` tells policies which arms to "set", each with its features, and which to "drop".
        """
        head, old, records = self.head, self.settings, self.records
        records.add_arms([*enumerate(new.arms[len(old.arms) :], len(old.arms))])
        pairs = enumerate(itertools.zip_longest(new.arm_status, old.arm_status))
        if changed := {place: now for place, (now, before) in pairs if now != before}:
            records.set_arm_status(changed)
            logged["arm_status"] = {str(new.arms[place]): now for place, now in changed.items()}
        if arms:
            new = dataclasses.replace(new, arm_changes=old.arm_changes + 1)
            records.add_arm_change(new.arm_changes, head.decided, head.learned, arms)
            records.set_features(arms["set"])
        for name in "status", "held", *RULES:
            if getattr(new, name) != getattr(old, name):
                logged[name] = getattr(new, name)
        if logged:
            records.add_change(head.clock, head.decided, head.learned, logged)
        if relearn:
            new = dataclasses.replace(new, generation=old.generation + 1)
            records.drop_caches("snapshot")
            head.saved = NEVER_SAVED
        records.set_settings(new.to_json())
        self.settings = new  # which is read again if this is rolled back, and its revision with it
        self._revision = head.revision = secrets.randbits(62)

    def drop_sums(self) -> None:
        self.records.drop_caches("sums")
        self.head.summed = 0
        self.note(guarded=None)

    def closed(self, fields: str, start: int, most: int) -> list[Any]:
        """Up to `most` outcomes from `start`, as far as the first decision whose window is open."""
        until = self.head.clock - self.settings.window
        return outcomes.read(self.records, self.settings, fields, start, start + most, until)
