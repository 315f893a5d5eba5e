"""How long a request may wait, and how many may."""

import asyncio
import contextlib
import re
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from starlette.types import ASGIApp, Receive, Scope, Send

from multiarm.live.errors import StoreUnavailable
from multiarm.live.pacing import interruptible
from multiarm.server.errors import explained

ANSWER_SECONDS = 5.0  # for a decision, a reward or an event; and for any other call's turn
HEALTH_SECONDS = 1.0
REQUEST_SECONDS = 10.0  # for a request to arrive whole, and for a caller to read on in an answer
MAX_OPEN = 10_000  # requests
MAX_IN_LINE = 2000  # decisions, rewards or events of one experiment
MAX_RUNNING = 4  # other calls on one experiment, each of which takes a thread
THREADS = 32  # for all such calls. Starlette has 40, and its wait for one has no end

_EXPERIMENT = re.compile(r"/v1/experiments/[^/]+|/v1/[^/]+")


def overloaded() -> StoreUnavailable:
    return StoreUnavailable("Too many requests are waiting. Try again later.")


def timed_out() -> StoreUnavailable:
    return StoreUnavailable(
        f"The experiment or its database has not answered in {ANSWER_SECONDS:g} s. "
        "Try again with the same id."
    )


def route_path(scope: Scope) -> str:
    return scope.get("path", "").removeprefix(scope.get("root_path", ""))


def taking_turns(app: ASGIApp) -> ASGIApp:
    """So that the calls on one experiment that is stuck cannot use up the threads."""
    turns: weakref.WeakValueDictionary[str, asyncio.Semaphore] = weakref.WeakValueDictionary()
    threads = asyncio.Semaphore(THREADS)

    async def in_turn(scope: Scope, receive: Receive, send: Send) -> None:
        if not (found := _EXPERIMENT.match(route_path(scope))):
            return await app(scope, receive, send)
        turn = turns.setdefault(found[0], asyncio.Semaphore(MAX_RUNNING))
        async with contextlib.AsyncExitStack() as held:
            try:
                async with asyncio.timeout(ANSWER_SECONDS):
                    await held.enter_async_context(turn)
                    await held.enter_async_context(threads)
            except TimeoutError:
                return await explained(timed_out())(scope, receive, send)
            with interruptible():
                await app(scope, receive, send)

    return in_turn


class Probe:
    """A read of the database that is waited for only so long. At most one is under way."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read, self._thread = read, ThreadPoolExecutor(1)
        self._latest: asyncio.Future[Any] | None = None

    async def result(self, seconds: float) -> Any:
        """None if it has failed or is late."""
        if (latest := self._latest) is None or latest.done():
            loop = asyncio.get_running_loop()
            latest = self._latest = loop.run_in_executor(self._thread, self._try)
        await asyncio.wait([latest], timeout=seconds)
        return latest.result() if latest.done() else None

    def _try(self) -> Any:
        with contextlib.suppress(StoreUnavailable):
            return self._read()
