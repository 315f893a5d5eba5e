"""A simulation's numbers as tables, each in long form with a column for the policy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from multiarm.display.results import Tables
from multiarm.display.spreadsheets import Columns
from multiarm.simulation.intervals import interval
from multiarm.simulation.outcome import Outcome

Simulation = Any  # the result that asks for the tables
SHARES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
NEED_MEANS = ("regret", "simple_regret", "optimal", "ends_on_best", "wrong")
NEED_ONE_BEST = ("simple_regret", "ends_on_best")


def _runs(result: Simulation, outcome: Outcome) -> dict[str, Any]:
    names = ["regret", "total_reward", "simple_regret"]
    names += ["stopped_at", "declared", "wrong"] * bool(result.plan.looks)
    return {"run": np.arange(result.plan.runs), **{name: getattr(outcome, name) for name in names}}


def _policies(result: Simulation, outcome: Outcome) -> dict[str, Any]:
    row: dict[str, float] = {}
    for name in ("regret", "total_reward", "simple_regret"):
        ends = interval(getattr(outcome, name))
        row |= dict(zip([name, f"{name}_low", f"{name}_high"], ends, strict=True))
    row |= {"optimal": outcome.optimal, "ends_on_best": outcome.ends_on_best}
    return {name: [each if np.isfinite(each) else np.nan] for name, each in row.items()}


def _quantiles(result: Simulation, outcome: Outcome) -> dict[str, Any]:
    step = outcome.paths.step
    curves = ["regret"] * result.has_regret + ["total_reward", "reward"]
    found = {name: outcome.quantiles(SHARES, name).ravel() for name in curves}
    return {"quantile": np.repeat(SHARES, len(step)), "step": np.tile(step, len(SHARES)), **found}


def _stacked(result: Simulation, table: Callable[[Any, Outcome], dict[str, Any]]) -> Columns:
    parts = [table(result, outcome) for outcome in result.values()]
    size = len(next(iter(parts[0].values())))
    columns = {"policy": np.repeat(np.array([*result], object), size)}
    if hasattr(result, "tried"):
        columns["value"] = np.repeat(result.tried, size)
    absent = NEED_MEANS * (not result.has_regret) + NEED_ONE_BEST * bool(result.problem.features)
    kept = [name for name in parts[0] if not name.startswith(absent)]
    return columns | {name: np.concatenate([part[name] for part in parts]) for name in kept}


def simulation_tables(result: Simulation) -> Tables:
    tables: dict[str, Any] = {
        "runs": _runs,
        "policies": _policies,
        "curves": lambda result, outcome: vars(outcome.curves),
        "quantiles": _quantiles,
    }
    return {rows: partial(_stacked, result, table) for rows, table in tables.items()}
