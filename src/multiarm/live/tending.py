"""Catching up between requests, so that it is no visitor's job."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator

from multiarm.checks import InputError
from multiarm.live.caches import Caches
from multiarm.live.errors import StoreUnavailable
from multiarm.live.pacing import ALONE, SERVING, interruptible
from multiarm.live.storage.repository import Repository

Opened = Callable[[], Iterable[Caches]]
ROUND_SECONDS = 0.25  # between looks at every experiment; more where a look takes long


@contextlib.contextmanager
def in_background(repository: Repository, opened: Opened) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_keep_up, args=(repository, opened, stop), daemon=True)
    repository.pace = SERVING
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(1)
        repository.pace = ALONE


def _keep_up(repository: Repository, opened: Opened, stop: threading.Event) -> None:
    with contextlib.suppress(StoreUnavailable), interruptible():
        repository.remove_deleted()  # what a crash has left
    next_round, busy = 0.0, False
    while busy or not stop.wait(ROUND_SECONDS):
        is_round, start, busy = time.monotonic() > next_round, time.thread_time(), False
        for caches in opened():
            if caches.is_behind or (is_round and caches.needs_tending()):
                busy |= _tend(caches, is_round)
                SERVING.pause()
                if stop.is_set():
                    return
        if is_round:
            pause = min(50 * (time.thread_time() - start), 10)
            next_round = time.monotonic() + max(ROUND_SECONDS, pause)


def _tend(caches: Caches, count: bool) -> bool:
    try:
        return caches.tend(count)
    except (InputError, StoreUnavailable):  # its callers are told, and the next round tries again
        pass
    except Exception:
        logging.getLogger("multiarm").exception("Cannot catch up on %s.", caches.ledger.name)
    caches.is_behind = False
    return False
