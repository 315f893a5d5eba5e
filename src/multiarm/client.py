"""A client for the HTTP service. It needs only the standard library, so it can be copied alone."""

import http.client
import json
import os
import secrets
import threading
import time
from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

REST_SECONDS = 2.0  # after a failure, calls with a fallback do not wait for the service this long


class Decision(NamedTuple):
    """`id` and `probability` are None where the arm is the fallback."""

    id: str | None
    arm: str | int
    probability: float | None


class Refused(ValueError):
    """The service refused the request, and a retry would not help."""

    def __init__(self, detail: str, status: int = 0, kind: str = "") -> None:
        super().__init__(detail)
        self.status, self.kind = status, kind


class ServiceUnavailable(ConnectionError):
    """No try got an answer. Calling again with the same id is safe."""


class Client:
    """Threads may share one. A call makes up to `tries` tries, each waiting `timeout` seconds."""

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
        self._local, self._resting_until = threading.local(), 0.0

    def decide(
        self,
        experiment: str,
        *,
        unit: str | int | None = None,
        id: str | int | None = None,
        among: Iterable[str | int] | None = None,
        context: Any = None,
        fallback: str | int | None = None,
    ) -> Decision:
        """Ask for an arm. If the service is down, give `fallback`, or raise without one."""
        if fallback is not None and time.monotonic() < self._resting_until:
            return Decision(None, fallback, None)
        if id is None:  # made here, so that a retry cannot become a second decision
            id = f"c{time.time_ns() // 10**6:011x}{secrets.token_hex(10)}"
        body = {"unit": unit, "id": id, "among": among, "context": context}
        try:
            found = self.request("POST", _path(experiment, "/decisions"), body)
        except ServiceUnavailable:
            if fallback is None:
                raise
            self._resting_until = time.monotonic() + REST_SECONDS
            return Decision(None, fallback, None)
        return Decision(found["id"], found["arm"], found["probability"])

    def reward(self, experiment: str, id: str | int | None, reward: float) -> str:
        """Gives "recorded", "duplicate" or "late"; for a fallback's id of None, "skipped"."""
        if id is None:
            return "skipped"
        body = {"id": id, "reward": reward}
        return str(self.request("POST", _path(experiment, "/rewards"), body)["status"])

    def report(self, experiment: str) -> Any:
        return self.request("GET", _path(experiment))

    def create(self, name: str, arms: Iterable[str | int], **settings: Any) -> Any:
        """Start an experiment, or find it already there, which makes this safe to retry."""
        body = {"name": name, "arms": arms, "exist_ok": True, **settings}
        return self.request("POST", "/v1/experiments", body, timeout=max(self.timeout, 60))

    def request(self, method: str, path: str, body: Any = None, timeout: float = 0) -> Any:
        """Call any JSON route, with retries."""
        data = None if body is None else json.dumps(body, default=_plain).encode()
        for attempt in range(self.tries):
            if attempt:
                time.sleep(min(0.02 * 4 ** (attempt - 1), 2))
            try:
                status, text = self._exchange(method, path, data, timeout or self.timeout)
                if status < 300:
                    return json.loads(text) if text else None
                cause = f"status {status}: {text[:300]}"
            except (OSError, http.client.HTTPException, json.JSONDecodeError) as error:
                self.close()
                cause = str(error) or type(error).__name__
                continue
            if status < 500 and status not in (408, 429):
                raise _refusal(status, text)
        raise ServiceUnavailable(f"{self._url.hostname} gave no answer ({cause}). Try again later.")

    def close(self) -> None:
        """Close this thread's connection. The next call opens another."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def _exchange(self, method: str, path: str, data: Any, timeout: float) -> tuple[int, str]:
        local, url = self._local, self._url
        # A forked process must not share the socket, and servers drop one that has been idle.
        key = os.getpid(), timeout
        if not hasattr(local, "connection") or local.key != key or time.monotonic() > local.stale:
            self.close()
            secure = url.scheme == "https"
            kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
            local.connection, local.key = kind(url.netloc.rpartition("@")[2], timeout=timeout), key
        local.stale = time.monotonic() + 4
        local.connection.request(method, url.path.rstrip("/") + path, data, self._headers)
        response = local.connection.getresponse()
        return response.status, response.read().decode(errors="replace")


def _path(experiment: str, rest: str = "") -> str:
    return f"/v1/experiments/{quote(experiment, safe='')}{rest}"


def _plain(value: Any) -> Any:
    """NumPy's values, sets, UUIDs and Decimals as JSON has them."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    if hasattr(value, "urn"):
        return str(value)
    return float(value)


def _refusal(status: int, text: str) -> Refused:
    try:
        problem = json.loads(text)
        return Refused(problem["detail"], status, problem["error"])
    except (ValueError, KeyError, TypeError):  # from a proxy, say
        return Refused(
            f"The answer had status {status}: {text[:300]!r}. Check the address.", status
        )
