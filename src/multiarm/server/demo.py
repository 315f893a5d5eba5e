"""Simulated visitors, to show the dashboard alive."""

import contextlib
import random
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from multiarm.live.errors import NotFound
from multiarm.live.store import Store, connect

CLICK_RATES = {
    "headline": {"Try it free": 0.10, "Start in a minute": 0.18, "See the prices": 0.07},
    "button-colour": {"blue": 0.050, "green": 0.052},
}


@contextlib.contextmanager
def visited_store() -> Iterator[Store]:
    """A throwaway store whose experiments get traffic for as long as it is open."""
    with tempfile.TemporaryDirectory() as folder, connect(Path(folder, "demo.db")) as store:
        for name, rates in CLICK_RATES.items():
            store.create(name, list(rates), window=1, floor=0.05)  # for a verdict within minutes
        stop = threading.Event()
        visitors = threading.Thread(target=_visit, args=(store, stop), daemon=True)
        visitors.start()
        try:
            yield store
        finally:
            stop.set()
            visitors.join()


def _visit(store: Store, stop: threading.Event) -> None:
    chance = random.Random()
    while not stop.wait(0.1):
        for name, rates in CLICK_RATES.items():
            with contextlib.suppress(NotFound):  # deleted meanwhile
                shown = store[name].decide_many(chance.randint(20, 40))
                clicks = [d.id for d in shown if chance.random() < rates.get(str(d.arm), 0.1)]
                store[name].reward_many(clicks, [1] * len(clicks))
