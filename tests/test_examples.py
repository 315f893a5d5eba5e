"""Users' jobs, from start to end."""

import csv
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"


def test_the_student(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "student.py"))
    assert len(list(tmp_path.glob("figure-*.png"))) == 6


def test_the_paper_on_changing_rewards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(EXAMPLES / "changing_rewards.py"))
    assert (tmp_path / "changing-rewards.png").exists()
    replicated = {"UCB-1": 837.2, "D-UCB": 381.4, "SW-UCB": 338.7}  # see docs/methods/policies.md
    for name, outcome in found["result"].items():
        error = outcome.regret.std() / np.sqrt(len(outcome.regret))
        assert outcome.regret.mean() == pytest.approx(replicated[name], abs=4 * error)
        assert 0.02 < np.mean(outcome.regret < found["published"][name][-1]) < 0.98


def test_the_widget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = runpy.run_path(str(EXAMPLES / "widget.py"))
    assert found["report"].gain.low > 0
    topics = found["report"].features["topic"]
    assert max(topics, key=lambda topic: topics[topic].estimate) == "food"


def test_the_engineer_and_then_the_analyst(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("PORT", str(free.getsockname()[1]))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    script = ["bash", EXAMPLES / "engineer.sh"]
    printed = subprocess.run(script, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "'bold' wins" in printed
    with open("headline.csv", newline="") as file:
        assert [row["unit"] for row in csv.DictReader(file)] == [str(n) for n in range(1, 121)]

    assert runpy.run_path(str(EXAMPLES / "analyst.py"))["report"].winner == "Free refill"
