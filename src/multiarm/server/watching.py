"""Answers for open dashboards, made so seldom that visitors do not notice them."""

import hashlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from multiarm.checks import InputError
from multiarm.live.errors import StoreUnavailable
from multiarm.live.pacing import interruptible
from multiarm.live.store import Store
from multiarm.server import views

LEAST_SECONDS = 1.0  # for which an answer is kept
REST = 40  # times as long as an answer took to make, for which it is kept
LONGEST_SECONDS = 15.0
STALE_SECONDS = 600.0  # after which the overview withholds a standing until it is renewed
KEPT = 32  # answers
ROUND_SECONDS = 0.05  # of work on the overview, between rests
PATIENCE = 0.5  # seconds that the overview waits for a round, before it answers with what it has


def _after_rest(start: float) -> float:
    rest = min(REST * (time.thread_time() - start), LONGEST_SECONDS)
    return time.monotonic() + max(LEAST_SECONDS, rest)


@dataclass
class Kept:
    revision: int | None = None
    body: bytes = b""
    tag: str = ""
    expiry: float = 0.0
    notes: dict[Any, Any] = field(default_factory=dict)  # for whatever makes the next one
    lock: threading.Lock = field(default_factory=threading.Lock)


class Answers:
    """Shared by all pages. A change of settings, arms or status shows at once."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._kept: dict[tuple[str, str], Kept] = {}  # the last used comes last

    def get(self, name: str, kind: str, make: Callable[[Kept], bytes]) -> tuple[bytes, str]:
        """The body and its tag."""
        test = self._store[name]
        with self._lock:
            kept = self._kept.pop((name, kind), None) or Kept()
            self._kept = dict([*self._kept.items(), ((name, kind), kept)][-KEPT:])
        with kept.lock:
            if (revision := test.revision()) != kept.revision or time.monotonic() >= kept.expiry:
                start = time.thread_time()
                kept.body, kept.revision = make(kept), revision
                kept.tag = f'"{hashlib.sha256(kept.body).hexdigest()[:16]}"'
                kept.expiry = _after_rest(start)
            return kept.body, kept.tag


class Standing(NamedTuple):
    revision: int
    time: float
    shown: Any


class Overview:
    """Names, statuses and counts are current. The standings are renewed in turn, by one thread."""

    def __init__(self, store: Store) -> None:
        self._store, self._thread = store, ThreadPoolExecutor(1)
        self._standings: dict[str, Standing] = {}
        self._round: Future[None] | None = None
        self._rested = 0.0  # until when only those that are missing are made

    def get(self) -> list[dict[str, Any]]:
        rows = sorted(self._store.overview(), key=lambda row: row["created"], reverse=True)
        revisions = {row["name"]: row.pop("revision") for row in rows}
        if self._round is None or self._round.done():
            self._round = self._thread.submit(self._renew, revisions)
            wait([self._round], PATIENCE)
        shown = {name: each.shown for name, each in self._current(revisions).items()}
        return [row | {"standing": shown.get(row["name"])} for row in rows]

    def _current(self, revisions: dict[str, int]) -> dict[str, Standing]:
        known, oldest = self._standings.copy().items(), time.monotonic() - STALE_SECONDS
        return {n: it for n, it in known if it.revision == revisions.get(n) and it.time > oldest}

    def _renew(self, revisions: dict[str, int]) -> None:
        known = self._standings = self._current(revisions)
        start, due = time.thread_time(), [name for name in revisions if name not in known]
        if is_rested := time.monotonic() >= self._rested:
            due += sorted(known, key=lambda name: known[name].time)
        with interruptible():
            for name in due:
                seconds = ROUND_SECONDS * (1 if name in known else 4)
                known[name] = Standing(revisions[name], time.monotonic(), self._standing(name))
                if time.thread_time() - start > seconds:
                    break
        if is_rested:
            self._rested = _after_rest(start)

    def _standing(self, name: str) -> Any:
        try:
            test = self._store[name]
            return views.standing(test.report(), test.to_dict())
        except (InputError, StoreUnavailable):  # its own page will say why
            return {"kind": "unreadable"}
