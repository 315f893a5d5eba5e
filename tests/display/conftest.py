import numpy as np
import pytest

import multiarm as ma
from tests.inference.test_catalogue_report import report as catalogue_report

NAME = "=SUM(1;2) 青 $\\bad$ <script>"
KINDS = [
    "simulation",
    "one-step",
    "sweep",
    "trace",
    "analysis",
    "grouped",
    "catalogue",
    "live",
    "evaluation",
    "replay",
    "replays",
]


def made(kind, folder):
    random = np.random.default_rng(0)
    arm = random.integers(2, size=300)
    log = {"arm": [[NAME, "b"][each] for each in arm], "reward": random.random(300) < 0.3 + arm / 5}
    log |= {"probability": [0.5] * 300, "test": random.integers(2, size=300)}
    coins = ma.Bernoulli({NAME: 0.3, 7: 0.6})
    if kind == "live":
        with ma.connect(folder / "live.db") as store:
            test = store.create("t", [NAME, "b"], "uniform", metrics={"refunds": "min"})
            return test.report()
    return {
        "simulation": lambda: ma.simulate(coins, {NAME: "ucb1", "b": "greedy"}, 12, 3, looks=2),
        "one-step": lambda: ma.simulate(ma.Bernoulli([0.5]), "ucb1", 1, 1, goal="min"),
        "sweep": lambda: ma.sweep(coins, "ucb1", "c", [0.5, 2], steps=12, runs=3),
        "trace": lambda: ma.trace(coins, "ucb1", 6),
        "analysis": lambda: ma.analyze(log, control="b"),
        "grouped": lambda: ma.analyze(log, by="test"),
        "catalogue": lambda: catalogue_report(0, 300, 0.5)[0],
        "evaluation": lambda: ma.evaluate(log, {NAME: 1, "b": 0}, versus="uniform"),
        "replay": lambda: ma.replay(log, "ucb1"),
        "replays": lambda: ma.replay(log, {NAME: "ucb1", "b": "greedy"}, runs=2),
    }[kind]()


@pytest.fixture(scope="session", params=KINDS)
def result(request, tmp_path_factory):
    """A result of each kind, with an awkward name in it."""
    return made(request.param, tmp_path_factory.mktemp("results"))
