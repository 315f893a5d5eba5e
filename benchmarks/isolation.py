"""How long one experiment's decisions take while another is busy. Part of `benchmarks.live`."""

import contextlib
import functools
import json
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

import multiarm as ma
from benchmarks.faults import TOKEN, Postgres, Server, processes, serve_quietly
from multiarm.display.text import TextTable
from multiarm.live.learner import warm_up

PAUSE = 0.004  # seconds between one visitor's answer and the next one's request
START = 1.7e9  # the clock's first reading


def _serve(ahead, folder, address, listener):
    warm_up("auto")
    numba.config.CACHE_DIR = tempfile.mkdtemp(dir=folder)  # so that other policies compile
    serve_quietly(address, listener, lambda: time.time() + ahead.value)


def waits(client, steps):
    """Milliseconds for each decision that was made during these steps."""
    found = []
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(lambda: [step() for step in steps])
        while not running.done():
            start = time.perf_counter()
            client.decide("quiet")
            found.append(1000 * (time.perf_counter() - start))
            time.sleep(PAUSE)
        running.result()
    return found


def scattered(number):
    return f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"


def fill(address, decisions):
    """A tenth of the busy experiment's decisions are for units, and a twentieth are rewarded.

    As many units are in a third experiment, for its retention to erase.
    """
    with ma.connect(address, clock=lambda: START) as store:
        store.create("quiet", 5)
        busy, old = store.create("busy", 5), store.create("old", 5, window=1)
        for start in range(0, decisions // 10, 5000):
            units = [*map(scattered, range(start, start + 5000))]
            made = busy.decide_many(units=units, ids=units) + busy.decide_many(45_000)
            busy.reward_many([each.id for each in made[::20]], [1] * 2500)
            old.decide_many(units=units)


def send(command, tolerated):
    """Runs curl, and fails on any error but the tolerated status."""
    done = subprocess.run([*command, "-w", "%{http_code}"], stdout=subprocess.PIPE, text=True)
    if done.stdout != tolerated:
        done.check_returncode()


def jobs(url, address, folder, ahead):
    def call(path, body=None, method=None, tolerated=None):
        """By another process, so as not to slow the visitor's."""
        command = ["curl", "-sSf", "-o", os.devnull, "-H", f"Authorization: Bearer {TOKEN}"]
        if not tolerated:
            command += ["--retry", "30"]  # a rebuild can outlast the experiment's own deadline
        command += ["-X", method] if method else []
        if body is not None:
            (file := folder / f"{len(made)}.json").write_text(json.dumps(body))
            command += ["-d", f"@{file}"]
        made.append(command := [*command, f"{url}/v1/experiments{path}"])
        return functools.partial(send, command, tolerated)

    def close_windows():
        ahead.value += 601

    def locked():
        with ma.connect(address) as store, contextlib.closing(ma.Client(url, TOKEN)) as client:
            visitor = threading.Thread(target=lambda: client.decide("busy", fallback=0))
            with store["busy"]._ledger.locked():
                visitor.start()
                time.sleep(1.5)

    made, pause = [], functools.partial(time.sleep, 3)  # some jobs go on after their answer
    postgres = "://" in address
    events = [{"unit": scattered(number)} for number in range(10_000)]
    return {
        "nothing": [pause],
        "compiles": [call("", {"name": "new", "arms": 2, "policy": "ucb1"})],
        "closes every window": [close_windows, call("/busy")],
        "rebuilds": [call("/busy", {"floor": 0.05}, "PATCH")],
        "exports": [call("/busy/export")],
        "takes bulk decisions": [call("/busy/decisions/bulk", {"decisions": [{}] * 10_000})] * 4,
        "takes bulk events": [call("/busy/track/bulk", {"events": events})] * 3,
        "gets a window of a week": [call("/busy", {"window": 7 * 86_400}, "PATCH"), pause],
        "voids a reward": [call("/busy/void", {"id": scattered(0)}), call("/busy/decisions", {})],
        # PostgreSQL's rewrite of a large table gives way to the visitor, so the answer is 503.
        "forgets a unit": [
            call("/busy/forget", {"unit": scattered(1)}, tolerated="503" if postgres else None)
        ],
        "erases for retention": [call("/old", {"retention": 1}, "PATCH")],
        # SQLite has one lock for the whole file, and no way to lock one experiment.
        **({"is locked": [locked]} if postgres else {}),
        "is deleted": [call("/busy", method="DELETE")],
    }


def table(engine, address, folder, only=None):
    ahead, rows = processes.RawValue("d", START - time.time()), []
    with Server(address, functools.partial(_serve, ahead, folder)) as server:
        client = ma.Client(server.url, TOKEN, timeout=60)
        waits(client, [functools.partial(time.sleep, 0.5)])
        for name, steps in jobs(server.url, address, folder, ahead).items():
            if not rows or not only or any(word in name for word in only):
                start, found = time.monotonic(), waits(client, steps)
                rows.append([name, time.monotonic() - start, *np.percentile(found, [50, 99, 100])])
    header = [f"{engine}: the other one", "for seconds", "median ms", "99%", "longest", "ratio"]
    shown = [[row[0], *(f"{it:.1f}" for it in (*row[1:], row[3] / rows[0][3]))] for row in rows]
    print(TextTable(header, shown), end="\n\n", flush=True)


def on_sqlite(folder, decisions):
    fill(address := str(folder / "isolation.db"), decisions)
    table("SQLite", address, folder)


def on_postgres(folder, decisions):
    with Postgres() as cluster:
        fill(address := cluster.new_address(), decisions)
        table("PostgreSQL", address, folder)
