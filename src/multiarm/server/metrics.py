"""Counts and times of requests, and the state of the store, for Prometheus."""

import collections
import functools
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0)


class StoreMetrics(Collector):
    overview: list[dict[str, Any]] | None = None  # None while the database does not answer

    def collect(self) -> Iterator[Metric]:
        made = CounterMetricFamily("multiarm_decisions", "By all servers.", labels=["experiment"])
        backlog = GaugeMetricFamily(
            "multiarm_backlog", "Outcomes that are due to be learned.", labels=["experiment"]
        )
        for row in self.overview or []:
            made.add_metric([row["name"]], row["decisions"])
            backlog.add_metric([row["name"]], row["backlog"])
        is_up = self.overview is not None
        up = GaugeMetricFamily("multiarm_database_up", "Whether the database answers.", is_up)
        yield from (made, backlog, up)


def reward_counter(registry: CollectorRegistry) -> Callable[[str, list[str]], list[str]]:
    """Counts an experiment's rewards and events by their statuses, and passes those on."""
    labels = ["experiment", "status"]
    rewards = Counter("multiarm_rewards", "And events, by this server.", labels, registry=registry)
    counter = functools.cache(rewards.labels)

    def counted(name: str, statuses: list[str]) -> list[str]:
        for status, count in collections.Counter(statuses).items():
            counter(name, status).inc(count)
        return statuses

    return counted


def measuring(app: ASGIApp, registry: CollectorRegistry) -> ASGIApp:
    requests = Counter(
        "multiarm_requests", "By this server.", ["route", "status"], registry=registry
    )
    seconds = Histogram(
        "multiarm_request_seconds", "Until the answer began.", buckets=BUCKETS, registry=registry
    )
    counter = functools.cache(requests.labels)

    async def measured(scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        def noting(message: Message) -> Awaitable[None]:
            if message["type"] == "http.response.start":
                # Labels come from our own names, so that no request can invent one.
                counter(getattr(scope.get("endpoint"), "__name__", "none"), message["status"]).inc()
                seconds.observe(time.perf_counter() - start)
            return send(message)

        await app(scope, receive, noting)

    return measured
