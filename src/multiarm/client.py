"""A client for the HTTP service. It needs only the standard library, so it can be copied alone."""

import asyncio
import contextlib
import functools
import http.client
import io
import json
import os
import secrets
import ssl
import threading
import time
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from typing import Any, Concatenate, NamedTuple, ParamSpec, Self, TypeVar
from urllib.parse import quote, urlsplit

REST_SECONDS = 2.0  # after a failure, the experiment's calls with a fallback do not wait so long
SLOW_SECONDS = 60.0  # the least timeout of the calls that no visitor waits for
MAX_REST = 60.0  # seconds, whatever Retry-After says
THREADS = 64  # calls that an AsyncClient has under way at once
_NO_ANSWER = OSError, http.client.HTTPException, ValueError, LookupError, TypeError
_KINDS = {"unauthorized", "forbidden", "not_found", "unknown_decision", "conflict", "invalid"}
_KINDS |= {"bad_request", "too_large", "method_not_allowed"}  # of the service's own refusals

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Decision(NamedTuple):
    """`id` and `probability` are None where the arm is the fallback."""

    id: str | None
    arm: str | int
    probability: float | None

    @property
    def arms(self) -> list[str | int]:
        """One for each slot. `arm` is the first."""
        return getattr(self, "_arms", [self.arm])

    @property
    def probabilities(self) -> list[float | None]:
        return getattr(self, "_probabilities", [self.probability])


class Ranking(Decision):
    """A decision that fills slots. As a tuple it has the same three fields."""

    def __repr__(self) -> str:
        return f"Ranking(id={self.id!r}, arms={self.arms}, probabilities={self.probabilities})"


class Refused(ValueError):
    """The service refused the request, and a retry would not help."""

    def __init__(self, detail: str, status: int = 0, kind: str = "") -> None:
        super().__init__(detail)
        self.status, self.kind = status, kind


class ServiceUnavailable(ConnectionError):
    """No try got an answer. Calling again with the same id is safe."""


class Client:
    """Calls the HTTP service. Threads may share one.

    A call takes the name of its `experiment`, then the arguments that it has in Python. It raises
    `Refused` where a retry would not help, and `ServiceUnavailable` where no try got an answer.

    Args:
        url: The service's address, such as "http://127.0.0.1:8000".
        token: A client token, or an administrator's for more than decisions, rewards and events.
        timeout: The seconds that all tries of a `decide`, `reward` or `track` may take together.
            Other calls have at least a minute.
        tries: How often a call is tried.
    """

    def __init__(self, url: str, token: str, *, timeout: float = 1.0, tries: int = 3) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError(f"{url!r} is not an address. Write one like http://127.0.0.1:8000.")
        if not isinstance(token, str) or not token.strip() or not token.strip().isprintable():
            raise ValueError("The token must be one line of text. Pass the one you were given.")
        if not (timeout > 0 and tries >= 1):
            raise ValueError("timeout must be above 0 and tries at least 1. Give such values.")
        self._headers: dict[str, Any] = {
            "Authorization": f"Bearer {token.strip()}".encode(),
            "Content-Type": "application/json",
        }
        self.timeout, self.tries = timeout, tries
        self._local = threading.local()
        self._resting: dict[str, float] = {}  # until when, by path: one may be stuck alone
        self._tls = ssl.create_default_context() if self._url.scheme == "https" else None

    def decide(
        self,
        experiment: str,
        *,
        unit: str | int | None = None,
        id: str | int | None = None,
        among: Iterable[str | int] | None = None,
        context: Any = None,
        fallback: str | int | list[str | int] | None = None,
    ) -> Decision:
        """Ask for an arm, as `Experiment.decide` does.

        Args:
            fallback: The arm, or the list of arms, to give if the service is down. The decision's
                id and probability are then None. Without one, the call raises.
        """
        path = _path(experiment, "/decisions")
        if fallback is not None and time.monotonic() < self._resting.get(path, 0):
            return _fallen_back(fallback)
        body = _asking(unit, id, among, context)
        try:
            return self.request("POST", path, body, read=_decision)
        except (ServiceUnavailable, Refused) as error:
            if fallback is None or (isinstance(error, Refused) and error.kind):
                raise
            self._resting[path] = max(self._resting.get(path, 0), time.monotonic() + REST_SECONDS)
            return _fallen_back(fallback)

    def decide_many(
        self,
        experiment: str,
        count: int | None = None,
        *,
        units: Iterable[str | int | None] | None = None,
        ids: Iterable[str | int | None] | None = None,
        among: Iterable[str | int] | None = None,
        contexts: Iterable[Any] | None = None,
    ) -> list[Decision]:
        """Many decisions in one call, as `Experiment.decide_many` makes them."""
        rows = _side_by_side(count, units, ids, contexts)
        among = None if among is None else list(among)
        body = {"decisions": [_asking(unit, id, among, context) for unit, id, context in rows]}
        return self._bulk(experiment, "decisions", body, _decision)

    def reward(
        self, experiment: str, id: str | int | None, reward: float, arm: str | int | None = None
    ) -> str:
        """As `Experiment.reward`. For a fallback's id of None it returns "skipped"."""
        if id is None:
            return "skipped"
        body = _sent(id=id, reward=reward, arm=arm)
        return self.request("POST", _path(experiment, "/rewards"), body, read=_status)

    def reward_many(
        self,
        experiment: str,
        ids: Iterable[str | int | None],
        rewards: Iterable[float],
        *,
        arms: Iterable[str | int] | None = None,
        partial: bool = False,
    ) -> list[str]:
        """Many rewards in one call, as `Experiment.reward_many` takes them."""
        rows = _side_by_side(None, ids, rewards, arms)
        given = [_sent(id=id, reward=reward, arm=arm) for id, reward, arm in rows]
        body = {"rewards": [each for each in given if "id" in each], "partial": partial}
        answers = iter(self._bulk(experiment, "rewards", body, _status))
        return [next(answers) if "id" in each else "skipped" for each in given]

    def track(
        self,
        experiment: str,
        unit: str | int,
        value: float = 1,
        *,
        id: str | int | None = None,
        metric: str | None = None,
        arm: str | int | None = None,
    ) -> str:
        """Add an event to a unit's outcome, as `Experiment.track` does."""
        body = _event(unit, value, id, metric, arm)
        return self.request("POST", _path(experiment, "/track"), body, read=_status)

    def track_many(
        self,
        experiment: str,
        units: Iterable[str | int],
        values: Iterable[float] | None = None,
        *,
        ids: Iterable[str | int | None] | None = None,
        metric: str | None = None,
        arms: Iterable[str | int] | None = None,
        partial: bool = False,
    ) -> list[str]:
        """Many events in one call, as `Experiment.track_many` takes them."""
        events = [
            _event(unit, 1 if values is None else value, id, metric, arm)
            for unit, value, id, arm in _side_by_side(None, units, values, ids, arms)
        ]
        return self._bulk(experiment, "track", {"events": events, "partial": partial}, _status)

    def update(self, experiment: str, **settings: Any) -> Any:
        """Change the `settings` that `Experiment.update` can."""
        return self._manage("PATCH", experiment, "", **settings)

    def set_arms(self, experiment: str, arms: Iterable[str | int]) -> Any:
        """Make these the arms and retire all others, as `Experiment.set_arms` does."""
        return self._manage("PUT", experiment, "/arms", arms=arms)

    def add_arm(self, experiment: str, arm: str | int, features: Any = None) -> Any:
        """Add an arm, as `Experiment.add_arm` does."""
        return self._manage("POST", experiment, "/arms", arm=arm, features=features)

    def void(self, experiment: str, id: str | int, kind: str | None = None) -> int:
        """Take back an event, or all that came for a decision, as `Experiment.void` does."""
        return self._manage("POST", experiment, "/void", id=id, kind=kind)["voided"]

    def forget(self, experiment: str, *units: str | int) -> int:
        """Erase units, with their ids and contexts, as `Experiment.forget` does."""
        return self._manage("POST", experiment, "/forget", unit=units)["forgotten"]

    def report(self, experiment: str, confidence: float = 0.95) -> Any:
        """What `Experiment.report` gives, as a dict."""
        path = _path(experiment, f"?confidence={confidence}")
        return self.request("GET", path, timeout=SLOW_SECONDS)

    def create(self, name: str, arms: int | Iterable[str | int], **settings: Any) -> Any:
        """Start an experiment with the `settings` of `Store.create`. A retry is safe."""
        body = {"name": name, "arms": arms, "exist_ok": True, **settings}
        if (old := settings.get("history")) is not None:
            if isinstance(old, str | os.PathLike):
                raise ValueError("The service reads no files. Give history as a data frame.")
            body["history"] = {column: list(old[column]) for column in getattr(old, "columns", old)}
        return self.request("POST", "/v1/experiments", body, SLOW_SECONDS)

    def request(
        self, method: str, path: str, body: Any = None, timeout: float = 0, *, read: Any = None
    ) -> Any:
        """Call any JSON route, with retries, and return its answer.

        Args:
            method: Such as "GET".
            path: Such as "/v1/experiments".
            body: What to send as JSON.
            timeout: The seconds to allow, if that is more than the client's own.
            read: A function that converts the answer. One that it cannot take counts as none.
        """
        data = None if body is None else json.dumps(body, default=_plain).encode()
        start = vars(self._local).pop("start", None) or time.monotonic()
        deadline, pause = start + max(timeout, self.timeout), 0.0
        for attempt in range(self.tries):
            if attempt:
                time.sleep(pause)
            pause = min(0.02 * 4 ** min(attempt, 4), 2)
            try:
                status, text, wait = self._exchange(method, path, data, deadline)
                if status < 300:
                    found = None if status == 204 else json.loads(text)
                    return read(found) if read else found
            except _NO_ANSWER as error:
                self.close()
                cause = f"{type(error).__name__}: {error}"
            else:
                if status < 500 and status not in (408, 429):
                    raise _refusal(status, text)
                cause, pause = f"status {status}: {text[:300]}", max(pause, wait)
                self._resting[path] = time.monotonic() + min(wait, MAX_REST)
            if time.monotonic() + pause >= deadline:
                break
        raise ServiceUnavailable(f"{self._url.hostname} gave no answer ({cause}). Try again later.")

    def close(self) -> None:
        """Close this thread's connection. The next call opens another."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def _manage(self, method: str, experiment: str, route: str, /, **body: Any) -> Any:
        return self.request(method, _path(experiment, route), body, SLOW_SECONDS)

    def _bulk(self, experiment: str, route: str, body: Any, read: Any) -> list[Any]:
        def read_all(found: Any) -> list[Any]:
            field = next(iter(body))  # the answer's list has the same name
            return [read(answer) for answer, _ in zip(found[field], body[field], strict=True)]

        path = _path(experiment, f"/{route}/bulk")
        return self.request("POST", path, body, SLOW_SECONDS, read=read_all)

    def _exchange(self, method: str, path: str, data: Any, deadline: float) -> tuple[Any, ...]:
        """The status, the text, and the seconds that the answer asks us to stay away."""
        local, kept = self._local, getattr(self._local, "connection", None)
        # A forked process must not share the socket, and servers drop one that has been idle.
        if not (kept and kept.sock) or local.pid != os.getpid() or time.monotonic() > local.stale:
            self.close()
            local.connection, local.pid = self._connected(deadline), os.getpid()
        connection, local.stale = local.connection, time.monotonic() + 4
        connection.sock.settimeout(_left(deadline))
        connection.response_class = functools.partial(_Response, deadline)
        connection.request(method, self._url.path.rstrip("/") + path, data, self._headers)
        with connection.getresponse() as response:
            text = response.read().decode(errors="replace")
        return response.status, text, _seconds(response.getheader("Retry-After"))

    def _connected(self, deadline: float) -> http.client.HTTPConnection:
        """It connects in a thread, since looking up a host's name has no timeout."""
        kind: Any = http.client.HTTPConnection
        if self._tls:
            kind = functools.partial(http.client.HTTPSConnection, context=self._tls)
        connection = kind(self._url.netloc.rpartition("@")[2], timeout=_left(deadline))
        done: Future[None] = Future()

        def connect() -> None:
            try:
                done.set_result(connection.connect())
            except Exception as error:
                connection.close()
                done.set_exception(error)

        threading.Thread(target=connect, daemon=True).start()
        done.result(_left(deadline))
        return connection


def _awaited(
    call: Callable[Concatenate[Client, Arguments], Result],
) -> Callable[Concatenate["AsyncClient", Arguments], Coroutine[Any, Any, Result]]:
    @functools.wraps(call)
    async def awaited(self: "AsyncClient", /, *given: Any, **named: Any) -> Result:
        client, start = self._client, time.monotonic()

        def run() -> Result:
            client._local.start = start  # the wait for a thread counts towards the timeout
            return call(client, *given, **named)

        return await asyncio.get_running_loop().run_in_executor(self._threads, run)

    return awaited


class AsyncClient:
    """The arguments and calls of `Client`, to await. They run in threads, beside the event loop."""

    def __init__(self, url: str, token: str, *, timeout: float = 1.0, tries: int = 3) -> None:
        self._client = Client(url, token, timeout=timeout, tries=tries)
        self._threads = ThreadPoolExecutor(THREADS)

    decide, decide_many = _awaited(Client.decide), _awaited(Client.decide_many)
    reward, reward_many = _awaited(Client.reward), _awaited(Client.reward_many)
    track, track_many = _awaited(Client.track), _awaited(Client.track_many)
    create, update = _awaited(Client.create), _awaited(Client.update)
    set_arms, add_arm = _awaited(Client.set_arms), _awaited(Client.add_arm)
    void, forget = _awaited(Client.void), _awaited(Client.forget)
    report, request = _awaited(Client.report), _awaited(Client.request)

    async def close(self) -> None:
        """End the threads, and with them their connections. The next call starts others."""
        threads, self._threads = self._threads, ThreadPoolExecutor(THREADS)
        await asyncio.to_thread(threads.shutdown)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class _Response(http.client.HTTPResponse):
    """A socket's timeout is for one read, so an answer that trickles in would never meet it."""

    def __init__(self, deadline: float, sock: Any, *given: Any, **named: Any) -> None:
        super().__init__(sock, *given, **named)
        self.fp = io.BufferedReader(_Reader(self.fp.detach(), sock, deadline))


class _Reader(io.RawIOBase):
    def __init__(self, raw: Any, sock: Any, deadline: float) -> None:
        self._raw, self._sock, self._deadline = raw, sock, deadline

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._sock.settimeout(_left(self._deadline))
        return self._raw.readinto(buffer)


def _left(deadline: float) -> float:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return seconds


def _seconds(retry_after: str | None) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        if retry_after and retry_after.isdigit():
            return float(retry_after)
        if retry_after:
            return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0


def _side_by_side(count: int | None, *columns: Iterable[Any] | None) -> Iterable[tuple[Any, ...]]:
    """Rows from columns of one length, with None for a column that is not given."""
    lists = [None if each is None else list(each) for each in columns]
    sizes = {len(each) for each in lists if each is not None} | {count} - {None}
    if len(sizes) != 1:
        raise ValueError("The lists, and any count, must have one length. Give such lists.")
    blank = [None] * (sizes.pop() or 0)
    return zip(*(each or blank for each in lists), strict=True)


def _new_id() -> str:
    """Made before the first try, or a retry would count a second time."""
    return f"c{time.time_ns() // 10**6:011x}{secrets.token_hex(10)}"


def _sent(**optional: Any) -> dict[str, Any]:
    return {field: value for field, value in optional.items() if value is not None}


def _asking(unit: Any, id: Any, among: Any, context: Any) -> dict[str, Any]:
    id = _new_id() if id is None and unit is None else id
    return _sent(unit=unit, id=id, among=among, context=context)


def _event(unit: Any, value: Any, id: Any, metric: Any, arm: Any) -> dict[str, Any]:
    id = _new_id() if id is None else id
    return {"unit": unit, "value": value, "id": id} | _sent(metric=metric, arm=arm)


def _decision(found: dict[str, Any]) -> Decision:
    if "arms" in found:
        return _ranking(found["id"], found["arms"], found["probabilities"])
    return Decision(found["id"], found["arm"], found["probability"])


def _ranking(id: str | None, arms: list[Any], probabilities: list[Any]) -> Decision:
    made = Ranking(id, arms[0], probabilities[0])
    vars(made).update(_arms=arms, _probabilities=probabilities)
    return made


def _fallen_back(arms: Any) -> Decision:
    if isinstance(arms, list | tuple):
        return _ranking(None, [*arms], [None] * len(arms))
    return Decision(None, arms, None)


def _status(found: dict[str, Any]) -> str:
    if found["status"] not in ("recorded", "duplicate", "late", "unknown", "refused"):
        raise ValueError("it is not the service's answer")
    return found["status"]


def _path(experiment: str, rest: str = "") -> str:
    return f"/v1/experiments/{quote(experiment, safe='')}{rest}"


def _plain(value: Any) -> Any:
    """NumPy's and pandas's values, policies, sets, UUIDs, dates and Decimals as JSON has them."""
    if hasattr(value, "keys"):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    if any(hasattr(value, mark) for mark in ("urn", "reward_range", "isoformat")):
        return str(value)
    return float(value)


def _refusal(status: int, text: str) -> Refused:
    """Without a kind where it is not the service's own, but a proxy's."""
    with contextlib.suppress(ValueError, AttributeError):
        problem = json.loads(text)
        if problem.keys() == {"error", "detail"} and problem["error"] in _KINDS:
            return Refused(problem["detail"], status, problem["error"])
    return Refused(f"The answer had status {status}: {text[:300]!r}. Check the address.", status)
