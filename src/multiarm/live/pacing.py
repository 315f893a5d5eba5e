"""Long jobs go in short pieces, and leave the interpreter to visitors whenever there are any."""

import contextlib
import gc
import math
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
SWITCH_SECONDS = 1e-5
# Python never interrupts a thread that keeps letting go and taking hold again, as system calls do.
LONGEST_RUN = 0.0005  # seconds
RECENT = 10.0  # seconds after a visitor, in which more are expected
UNSEEN = 0.02  # seconds for a piece at other times
PATIENCE = 3  # times as long as a job has worked, it may wait for visitors
SHORTEST_WAIT, LONGEST_WAIT = 0.001, 0.02


class Pace(NamedTuple):
    seconds: float  # for one piece
    rows: int  # that any policy learns in about that time
    most: int  # that a policy is given at once
    rest: float  # seconds after a piece, in which others can take its locks

    def within(self, work: Callable[[int], bool], extra: int, most: int) -> bool:
        """Give `work` ever more rows while it says that more are waiting and there is time."""
        if not work(size := min(self.rows, most) + extra):
            return False
        end = time.thread_time() + self.seconds  # a busy machine is no reason to learn less
        while work(size):
            if time.thread_time() > end:
                return True
            size = max(size, min(2 * size, most))
        return False

    def pieces(
        self, least: int, most: int, tidy: Callable[[], None] | None = None
    ) -> Iterator[int]:
        """How many rows to take in each of a run of transactions, with a pause after each.

        In the service, `tidy` follows every one, since visitors wait for whatever has piled up.
        """
        size = min(most, least if self is SERVING else 10_000)
        while True:
            start = time.thread_time()  # a smaller piece would wait just as long for a slow disk
            yield size
            spent = time.thread_time() - start + 1e-6
            seconds = 1.5 * self.seconds if visitors.are_about() else max(self.seconds, UNSEEN)
            size = min(most, max(least, round(size * min(2, seconds / spent))))
            self.pause()
            if tidy and self is SERVING:
                tidy()
                self.pause()

    def pause(self) -> None:
        time.sleep(self.rest)
        give_way()


ALONE = Pace(0.05, 64, 20_000, 0.002)
SERVING = Pace(0.0004, 4, 200, 0.0001)


class _Thread(threading.local):
    is_awaited = False  # whether it holds what visitors need
    credit = since = 0.0  # the seconds that it may wait, as counted at that time


class Visitors:
    """Whether any are being answered. There is one interpreter, and so one of these."""

    def __init__(self) -> None:
        self.gone, self._last = threading.Event(), -math.inf
        self.gone.set()

    def __enter__(self) -> None:
        self._last = math.inf
        self.gone.clear()

    def __exit__(self, *_: object) -> None:
        self._last = time.monotonic()
        self.gone.set()

    def are_about(self) -> bool:
        return time.monotonic() - self._last < RECENT


thread, visitors = _Thread(), Visitors()
_jobs: list[tuple[float, tuple[int, ...]]] = []  # for each under way, the settings before the first
_counting = threading.Lock()


def give_way() -> None:
    """Wait until the visitors have their answers. Under full load a job keeps a share of time."""
    if not _jobs or thread.is_awaited:
        return
    now = time.monotonic()
    credit = thread.credit + PATIENCE * (worked := now - thread.since)
    if credit >= SHORTEST_WAIT and not visitors.gone.is_set():
        visitors.gone.wait(min(credit, LONGEST_WAIT))
    elif worked > LONGEST_RUN:
        time.sleep(SWITCH_SECONDS)
    else:
        return
    thread.since = time.monotonic()
    thread.credit = max(min(credit, LONGEST_WAIT) - (thread.since - now), 0)


def in_turn(item: Item) -> Item:
    give_way()
    return item


def paced(items: Iterable[Item]) -> Iterable[Item]:
    """The same items. A long loop over them gives way to visitors."""
    return map(in_turn, items) if _jobs and not thread.is_awaited else items


def drained(items: list[Item]) -> Iterator[Item]:
    """As `paced`, but it empties the list. Freeing a long one at once would stop every thread."""
    items.reverse()
    return (items.pop() for _ in paced(range(len(items))))


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Python lets a thread compute for 5 ms while others wait, and a decision waits some 30 times.

    A short interval costs a tenth of the throughput, so it lasts only as long as the job. A full
    collection of garbage stops every thread, so it waits until the job's objects are gone.
    """
    with _counting:
        _jobs.append(_jobs[0] if _jobs else (sys.getswitchinterval(), gc.get_threshold()))
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.set_threshold(_jobs[0][1][0], 3, 3000)
    try:
        yield
    finally:
        with _counting:
            interval, thresholds = _jobs.pop()
            if not _jobs:
                sys.setswitchinterval(interval)
                gc.set_threshold(*thresholds)
