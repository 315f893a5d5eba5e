"""Requests that arrive together share one commit, and are answered after it.

An experiment that would keep the others waiting steps aside, and commits in a thread of its own.
"""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from multiarm.live.pacing import interruptible, visitors
from multiarm.live.store import Store
from multiarm.server import limits

Method = Callable[..., list[Any]]
Line = tuple[str, Method]
Waiting = list[tuple[Any, "asyncio.Future[Any]"]]
ASIDE = 64  # lines at a time. Each that waits for a lock takes a thread


class Batcher:
    """Nobody waits for company: a batch is whatever came while the last one was being written."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[Line, Waiting] = {}
        self._aside: dict[Line, asyncio.Task[None]] = {}
        self._deadlines: list[tuple[float, asyncio.Future[Any]]] = []
        self._writer: asyncio.Task[None] | None = None
        self._watcher: asyncio.Task[None] | None = None
        self._thread, self._side_threads = ThreadPoolExecutor(1), ThreadPoolExecutor(ASIDE)

    def submit(self, method: Method, name: str, request: Any) -> Any:
        """A future for what `method` of the experiment answers to this one request."""
        waiting = self._waiting.setdefault((name, method), [])
        if len(waiting) >= limits.MAX_IN_LINE:
            raise limits.overloaded()
        future = asyncio.get_running_loop().create_future()
        waiting.append((request, future))
        self._deadlines.append((time.monotonic() + limits.ANSWER_SECONDS, future))
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        self._wake()
        return future

    def _wake(self) -> None:
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    async def _write(self) -> None:
        with visitors:
            while lines := [line for line in self._waiting if line not in self._aside]:
                await self._write_together({line: self._waiting.pop(line) for line in lines})
                for _ in range(3):  # answer and read first, or the two threads keep swapping
                    await asyncio.sleep(0)

    async def _write_together(self, batches: dict[Line, Waiting]) -> None:
        calls = [(line[0], _call(line, batch)) for line, batch in batches.items()]
        found = await _outcome(self._thread, self._store.together, calls)
        for (line, batch), answers in zip(batches.items(), _each(found), strict=False):
            if answers is None:
                self._aside[line] = asyncio.create_task(self._write_alone(line, batch))
            else:
                _settle(batch, answers)

    async def _write_alone(self, line: Line, batch: Waiting) -> None:
        call = _call(line, batch)
        with interruptible():
            _settle(batch, await _outcome(self._side_threads, lambda: call(self._store[line[0]])))
        del self._aside[line]
        self._wake()

    async def _watch(self) -> None:
        """One timer for all, as one for each request would cost a tenth of the throughput."""
        while self._deadlines:
            await asyncio.sleep(0.1)
            now, open_ones = time.monotonic(), [it for it in self._deadlines if not it[1].done()]
            self._deadlines = [it for it in open_ones if it[0] > now]
            if overdue := [future for deadline, future in open_ones if deadline <= now]:
                for future in overdue:
                    future.set_exception(limits.timed_out())
                self._waiting = {
                    line: left
                    for line, batch in self._waiting.items()
                    if (left := [it for it in batch if not it[1].done()])
                }


def _call(line: Line, batch: Waiting) -> Callable[[Any], list[Any]]:
    return partial(line[1], requests=[request for request, _ in batch], apart=True)


async def _outcome(threads: ThreadPoolExecutor, function: Any, *arguments: Any) -> Any:
    try:
        return await asyncio.get_running_loop().run_in_executor(threads, function, *arguments)
    except Exception as error:
        return error


def _each(outcome: list[Any] | Exception) -> Iterable[Any]:
    """A failure of the whole is that of every part."""
    return itertools.repeat(outcome) if isinstance(outcome, Exception) else outcome


def _settle(batch: Waiting, answers: list[Any] | Exception) -> None:
    for (_, future), answer in zip(batch, _each(answers), strict=False):
        if not future.done():
            (future.set_exception if isinstance(answer, Exception) else future.set_result)(answer)
