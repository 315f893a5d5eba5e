"""A pool of sessions with a database. Every wait in it has an end, and it survives a fork."""

import contextlib
import os
import queue
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from multiarm.checks import InputError
from multiarm.live.errors import StoreUnavailable

LOCK_SECONDS = 30
STALL_SECONDS = 5  # for what should need no wait at all
SESSIONS = {False: 15, True: 1}  # by whether for visitors, so that long jobs cannot keep them out


class Turn:
    """A lock whose wait has an end. Its holder may take it again, and a fork frees it."""

    def __init__(self, what: str) -> None:
        self._what, self._lock = what, threading.RLock()
        _turns.add(self)

    def __enter__(self) -> None:
        if not self._lock.acquire(timeout=LOCK_SECONDS):
            raise StoreUnavailable(
                f"{self._what} has been busy for {LOCK_SECONDS} s. Try again later."
            )

    def take_if_free(self) -> bool:
        return self._lock.acquire(False)

    def release(self, *_: object) -> None:
        self._lock.release()

    __exit__ = release


class Sessions(ABC):
    """A thread borrows a session, and a lost one is opened again."""

    label: str  # how messages name the database: never with a password
    failure: type[Exception]  # what the driver raises

    def __init__(self) -> None:
        self._idle: list[Any] = []  # a cursor of each
        self._permits = _new_permits()
        with _forking:
            _pools.add(self)

    @abstractmethod
    def connect(self) -> Any:
        """A new session."""

    @abstractmethod
    def start(self, cursor: Any, sql: str, values: Sequence[Any], seconds: float) -> Any:
        """Run the first statement on a borrowed session, and wait about so long for its locks."""

    def finish(self, cursor: Any) -> None:  # noqa: B027
        """What follows a commit or a read, before its caller is told."""

    def explained(self, error: Exception) -> Exception:
        cause = str(error).strip().partition("\n")[0]
        return StoreUnavailable(f"Cannot use {self.label}: {cause}.")

    @contextlib.contextmanager
    def session(self, sql: str, values: Sequence[Any] = ()) -> Iterator[Any]:
        """A cursor that has run this statement. If that begins a transaction, this ends it."""
        cursor = self._borrow(sql, values, False)
        try:
            yield cursor
        except BaseException as error:
            self._give_back(cursor, False, error)
            raise
        self._give_back(cursor, False, None)

    def _borrow(self, sql: str, values: Sequence[Any], urgent: bool) -> Any:
        """The session that was used last, or a new one if that no longer stands."""
        seconds, cursor = STALL_SECONDS if urgent else LOCK_SECONDS, None
        try:
            self._permits[urgent].get(timeout=seconds)
        except queue.Empty:
            raise self.explained(TimeoutError("all its sessions are waiting")) from None
        try:
            try:
                return self.start(cursor := self._idle.pop(), sql, values, seconds)
            except (IndexError, self.failure):
                if cursor is not None and not getattr(cursor.connection, "broken", False):
                    raise
            return self.start(cursor := self.connect().cursor(), sql, values, seconds)
        except BaseException as error:
            self._give_back(cursor, urgent, error)
            raise

    def _give_back(self, cursor: Any, urgent: bool, error: BaseException | None) -> None:
        """Commit, unless there is an error. A failure of the driver is raised as our own."""
        is_sound = False
        try:
            if error is None:
                cursor.connection.commit()
                self.finish(cursor)
            elif isinstance(error, InputError) and cursor is not None:
                cursor.connection.rollback()
            else:
                raise error
            is_sound = True
        except self.failure as failure:
            self.close()  # the other sessions are likely to have the same fault
            raise self.explained(failure) from failure
        finally:
            if is_sound:
                self._idle.append(cursor)
            elif cursor is not None:
                self._discard(cursor)  # which rolls back, whatever state the session is in
            self._permits[urgent].put(None)

    def close(self) -> None:
        """Close the sessions that are not in use. It waits for none."""
        with contextlib.suppress(IndexError):
            while True:
                self._discard(self._idle.pop())

    def _discard(self, cursor: Any) -> None:
        with contextlib.closing(cursor.connection), contextlib.suppress(self.failure):
            cursor.close()


def _new_permits() -> dict[bool, queue.SimpleQueue[None]]:
    """A semaphore for each kind of session. That of `threading` is many times slower."""
    permits = {urgent: queue.SimpleQueue[None]() for urgent in SESSIONS}
    for urgent in _EVERY_PERMIT:
        permits[urgent].put(None)
    return permits


# A session that crosses a fork corrupts the database, so each is waited for and closed first.
_EVERY_PERMIT = [urgent for urgent, count in SESSIONS.items() for _ in range(count)]
_pools: weakref.WeakSet[Sessions] = weakref.WeakSet()
_turns: weakref.WeakSet[Turn] = weakref.WeakSet()
_forking = threading.Lock()


def _before_fork() -> None:
    _forking.acquire()
    for pool in _pools:
        for urgent in _EVERY_PERMIT:
            pool._permits[urgent].get()
        pool.close()


def _in_parent() -> None:
    for pool in _pools:
        for urgent in _EVERY_PERMIT:
            pool._permits[urgent].put(None)
    _forking.release()


def _in_child() -> None:
    """The threads that held or awaited these are gone."""
    for turn in _turns:
        turn._lock = threading.RLock()
    for pool in _pools:
        pool._permits = _new_permits()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
