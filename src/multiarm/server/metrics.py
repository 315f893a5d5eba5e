"""Counts and times of requests, in Prometheus's text format."""

import bisect
import time
from collections import Counter
from collections.abc import Awaitable, Iterator
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class Metrics:
    def __init__(self) -> None:
        self.requests: Counter[tuple[str, int]] = Counter()
        self.durations, self.seconds = [0] * (len(BUCKETS) + 1), 0.0

    def measuring(self, app: ASGIApp) -> ASGIApp:
        async def measured(scope: Scope, receive: Receive, send: Send) -> None:
            start = time.perf_counter()

            def noting(message: Message) -> Awaitable[None]:
                if message["type"] == "http.response.start":
                    seconds = time.perf_counter() - start
                    # Labels come from our own names, so that no request can invent one.
                    route = getattr(scope.get("endpoint"), "__name__", "none")
                    self.requests[route, message["status"]] += 1
                    self.durations[bisect.bisect_left(BUCKETS, seconds)] += 1
                    self.seconds += seconds
                return send(message)

            await app(scope, receive, noting)

        return measured

    def lines(self, experiments: list[dict[str, Any]] | None) -> Iterator[str]:
        """`experiments` is None while the database is down."""
        yield from _heading("requests_total", "counter", "Requests that this server answered.")
        for (route, status), count in sorted(self.requests.items()):
            yield f'multiarm_requests_total{{route="{route}",status="{status}"}} {count}'
        yield from _heading("request_seconds", "histogram", "Time until the answer began.")
        total = 0
        for bound, count in zip([*BUCKETS, "+Inf"], self.durations, strict=True):
            total += count
            yield f'multiarm_request_seconds_bucket{{le="{bound}"}} {total}'
        yield f"multiarm_request_seconds_sum {self.seconds}"
        yield f"multiarm_request_seconds_count {total}"
        yield from _heading("database_up", "gauge", "Whether the database answers.")
        yield f"multiarm_database_up {int(experiments is not None)}"
        yield from _heading("decisions_total", "counter", "Decisions stored, by all servers.")
        for each in experiments or []:
            yield f'multiarm_decisions_total{{experiment="{each["name"]}"}} {each["decisions"]}'


def _heading(name: str, kind: str, meaning: str) -> list[str]:
    return [f"# HELP multiarm_{name} {meaning}", f"# TYPE multiarm_{name} {kind}"]
