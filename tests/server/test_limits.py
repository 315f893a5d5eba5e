"""No experiment stalls another, and every wait has an end."""

import contextlib
import itertools
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

import multiarm as ma
from benchmarks import faults
from benchmarks.faults import TOKEN, wait_for
from multiarm.live import learner
from multiarm.live.storage.sqlite import Sqlite
from multiarm.server import bodies, limits, serving
from tests.stores import served


@contextlib.contextmanager
def calling(store):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with served(store) as url, httpx.Client(base_url=url, headers=headers, timeout=20) as http:
        yield http


def decide(http, name):
    return http.post(f"/v1/experiments/{name}/decisions")


def assert_unnoticed(http):
    answers = [decide(http, "other"), http.get("/v1/experiments/other")]
    answers += map(http.get, ["/healthz", "/metrics", "/v1/experiments"])
    assert [each.status_code for each in answers] == [200] * 5


@pytest.fixture
def gate():
    """A stand-in for slow work: it says when it has begun, and lasts until it is let go."""

    def slow(*_):
        slow.begun.set()
        slow.over.wait(60)

    slow.begun, slow.over = threading.Event(), threading.Event()
    yield slow
    slow.over.set()


def test_a_body_that_takes_long_to_read_holds_up_no_one(local, gate, monkeypatch):
    local.create("other", 2).decide(), local.create("t", {"a": [1.0], "b": [2.0]})
    monkeypatch.setattr(bodies, "in_turn", lambda item: gate() or item)
    with calling(local) as http, ThreadPoolExecutor() as pool:
        change = pool.submit(http.put, "/v1/experiments/t/arms", json={"arms": {"c": [3.0]}})
        assert gate.begun.wait(20)
        assert_unnoticed(http)
        gate.over.set()
        assert change.result().json()["arm_status"]["c"] == "active"


def test_a_row_that_another_connection_locks_holds_up_only_its_experiment(cluster, monkeypatch):
    address = cluster.new_address()
    with ma.connect(address) as store, ma.connect(address) as rival:
        store.create("other", 2).decide(), store.create("t", 2).decide()
        with calling(store) as http:
            with rival["t"]._ledger.locked():
                with monkeypatch.context() as patch:
                    patch.setattr(limits, "ANSWER_SECONDS", 0.2)
                    late = decide(http, "t")
                assert (late.status_code, late.headers["Retry-After"]) == (503, "1")
                assert_unnoticed(http)
            assert decide(http, "t").status_code == 200


@pytest.mark.parametrize("job", ["compiles", "rebuilds", "is deleted"])
def test_a_long_job_holds_up_no_other_experiment(store, reopen, monkeypatch, gate, job):
    def replay(self, *given):
        if self.ledger.name == "t" and self.ledger.connection.local.cursor is None:
            gate()
        return original(self, *given)

    def pieces(*_):
        yield 99
        gate()
        yield from [1000] * 99

    store.create("other", 2).decide()
    (test := reopen().create("t", 2)).decide_many(20_000)
    original, request = learner.Learner._replay, ("POST", "/v1/experiments/t/decisions")
    with calling(store) as http, ThreadPoolExecutor() as threads:
        if job == "compiles":
            monkeypatch.setattr(learner, "warm_up", gate)
        elif job == "rebuilds":
            with test._ledger.locked():
                test._ledger.change(test._ledger.settings, relearn=True)
            monkeypatch.setattr(learner.Learner, "_replay", replay)
        else:
            request = "DELETE", "/v1/experiments/t"
        with monkeypatch.context() as patch:
            patch.setattr(type(store._repository.pace), "pieces", pieces)
            slow = threads.submit(http.request, *request)
            assert gate.begun.wait(20)
        try:
            assert_unnoticed(http)
        finally:
            gate.over.set()
        assert slow.result().is_success


def test_overload_is_shed(local, monkeypatch):
    local.create("other", 2).decide(), local.create("t", 2).decide()
    monkeypatch.setattr(limits, "MAX_IN_LINE", 1)
    with calling(local) as http, ThreadPoolExecutor(8) as threads:
        with local["t"]._ledger.lock:
            waiting = [threads.submit(decide, http, "t") for _ in range(4)]
            wait_for(lambda: sum(each.done() for each in waiting) >= 2)
            assert_unnoticed(http)
        shed = [it.result() for it in waiting if it.result().status_code != 200]
        assert {(it.status_code, it.headers["Retry-After"]) for it in shed} == {(503, "1")}
        assert all("Too many" in each.text for each in shed)
        monkeypatch.setattr(limits, "MAX_OPEN", 0)
        assert (decide(http, "other").status_code, http.get("/healthz").status_code) == (503, 200)


def test_a_stalled_database_is_a_503(local, monkeypatch, gate):
    local.create("t", 2).decide()
    with calling(local) as http:
        with monkeypatch.context() as patch:
            start = Sqlite.start
            patch.setattr(Sqlite, "start", lambda *given: gate() or start(*given))
            patch.setattr(limits, "ANSWER_SECONDS", 0.2)
            patch.setattr(limits, "HEALTH_SECONDS", 0.2)
            assert (decide(http, "t").status_code, http.get("/healthz").status_code) == (503, 503)
            assert "multiarm_database_up 0" in http.get("/metrics").text
        gate.over.set()
        assert (decide(http, "t").status_code, http.get("/healthz").status_code) == (200, 200)


def test_silent_and_half_sent_requests_are_closed(url, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.5)
    head = f"POST /v1/experiments/t/decisions HTTP/1.1\r\nHost: x\r\nX-API-Key: {TOKEN}\r\n"
    starts = ["", head, f"{head}Content-Length: 9\r\n\r\n{{"] * 20
    with contextlib.ExitStack() as stack:
        address = "127.0.0.1", httpx.URL(url).port
        sockets = [stack.enter_context(socket.create_connection(address, 20)) for _ in starts]
        for each, start in zip(sockets, starts, strict=True):
            each.sendall(start.encode())
        for each in sockets:
            with contextlib.suppress(ConnectionResetError):
                assert each.recv(1) == b""


def test_a_caller_who_stops_reading_an_export_gives_up_its_place(local, monkeypatch):
    local.create("t", 2)
    monkeypatch.setattr(ma.Experiment, "export_chunks", lambda _: itertools.repeat("x" * 99_999))
    monkeypatch.setattr(limits, "REQUEST_SECONDS", 0.5)
    monkeypatch.setattr(limits, "MAX_RUNNING", 1)
    with calling(local) as http, http.stream("GET", "/v1/experiments/t/export"):
        assert http.get("/v1/experiments/t").status_code == 200


def test_a_locked_row_keeps_no_other_experiment_from_catching_up(cluster, clock):
    address = cluster.new_address()
    with ma.connect(address, clock=clock) as store, ma.connect(address, clock=clock) as rival:
        for name in "t", "other":
            store.create(name, 2, window=1).decide()
        clock.now += 1
        with rival["t"]._ledger.locked(), store.tended():
            wait_for(lambda: store["other"]._ledger.head.learned, 20)


def test_sigterm_ends_the_process_while_postgres_is_stopped(cluster):
    faults.prepare(address := cluster.new_address())
    with faults.Server(address) as server, cluster.stopped():
        with pytest.raises(ConnectionError):
            ma.Client(server.url, TOKEN, timeout=0.3).decide(faults.NAME)
        assert httpx.get(f"{server.url}/healthz", timeout=20).status_code == 503
        server.process.terminate()
        server.process.join(3 * serving.STOP_SECONDS)
        assert server.process.exitcode is not None
