"""Reading a saved result."""

import importlib
import os
from pathlib import Path
from typing import Any

from multiarm.display.archives import read

# All that a file can hold. Their names and fields are the format: see docs/results.md.
KINDS = {
    "simulation.results": ["Simulation", "Sweep"],
    "simulation.outcome": ["Outcome", "Curves", "Paths"],
    "simulation.plan": ["Plan"],
    "simulation.trace": ["Trace", "Step"],
    "inference.report": ["Analysis", "ArmResult", "LevelResult", "ByName", "Gain", "Problem"],
    "logs.analysis": ["Analyses"],
    "logs.evaluation": ["Evaluation", "Estimate"],
    "logs.replay_results": ["Replay", "Replays"],
}
_MODULES = {name: f"multiarm.{module}" for module, names in KINDS.items() for name in names}


def load(path: str | os.PathLike[str]) -> Any:
    """Read any result that `save` wrote to an .npz file. No code in the file is run.

    Args:
        path: The file.

    Returns:
        The result, with the same numbers, tables and figures. Its problem, policies and bandit
        are only described, so they cannot be played again.
    """
    return read(Path(path).expanduser(), _kind)


def _kind(name: str) -> Any:
    return getattr(importlib.import_module(_MODULES[name]), name)
