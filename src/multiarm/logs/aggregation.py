"""One pass over a log that adds up its rows into cells."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from multiarm.checks import show
from multiarm.inference.statistics import FIELDS, Statistics, nearest_zero, summands, unit_summands
from multiarm.logs import exports
from multiarm.logs.columns import Amounts
from multiarm.logs.log import Log, no_rows
from multiarm.tables import Column, Measure

COPIES = 5  # units with a repeated reward, to tell copies from luck
_ADDITIVE = ("count", "total", "squares", "weight", "weight_total", "weight_squares")


class Axis(NamedTuple):
    """A way to order rows. A unit takes the least value of its rows."""

    column: Column
    stretch: Callable[[Column], Column]


@dataclass(frozen=True)
class CellSums:
    """An entry for each cell. Keys may repeat."""

    columns: dict[str, np.ndarray]  # the keys, and the table's "rows" in the cell
    statistics: Statistics
    metrics: dict[str, Statistics]

    def __getitem__(self, index: np.ndarray) -> Self:
        columns = {name: column[index] for name, column in self.columns.items()}
        metrics = {name: each[index] for name, each in self.metrics.items()}
        return type(self)(columns, self.statistics[index], metrics)


def add_up(
    log: Log, keys: dict[str, Any], axes: Mapping[str, Axis]
) -> tuple[dict[str, list[str]], CellSums]:
    """The cells, and what the numbers of each key stand for where it is a column of names."""
    with log.explaining():
        amounts = log.amounts(origin := _origin(log))
        names, found = _scan(log, keys, axes, amounts)
        if "varied" in found and not found["varied"].any() and found["repeated"].sum() >= COPIES:
            log.notes.append(
                f"Rows with the same {show(log.unit)} always have the same reward, as copies do, "
                f"so the {found['rows'].sum():,.0f} rows count as {found['units'].sum():,.0f}."
            )
            names, found = _scan(log, keys, axes, amounts, once=True)
    if not len(found["arm"]):
        raise no_rows({})
    lowest, highest = amounts.ends
    sums = Statistics.from_columns({"origin": origin, "lowest": lowest, "highest": highest} | found)
    log.check(names["arm"], found | {"total": sums.about(0).total}, sums.highest.max())
    metrics = {
        name: Statistics.from_columns(
            {k: found[f"{name}/{k}"] for k in FIELDS if f"{name}/{k}" in found}
        )
        for name in log.settings.metrics
    }
    return names, CellSums(found, sums, metrics)


def _origin(log: Log) -> float:
    """Where the first rewards lie so far from 0 that their spread would be rounded away."""
    if log.holds_totals and not log.summaries:
        return 0.0
    rewards = log.increments.get(log.reward, log.sample.readings(log.reward))
    rewards = np.minimum(rewards[np.isfinite(rewards)], np.inf if log.cap is None else log.cap)
    low, high = rewards.min(initial=np.inf), rewards.max(initial=-np.inf)
    origin = float(nearest_zero(low, high))
    return origin if origin != 1 and abs(origin) > 100 * (high - low) else 0.0  # 1 may be a click


def _scan(
    log: Log, keys: dict[str, Any], axes: Mapping[str, Axis], amounts: Amounts, once: bool = False
) -> tuple[dict[str, list[str]], dict[str, np.ndarray]]:
    """With `once`, a unit's rows count as one."""
    table, of_rows = log.table, _of_rows(log, amounts, "late" in keys)
    if not log.has_units:
        stretches = {name: axis.stretch(axis.column) for name, axis in axes.items()}
        return table.aggregate(keys | stretches, of_rows)
    measures = [*of_rows]

    def merge_units(units: dict[str, Column]) -> tuple[dict[str, Column], list[Measure]]:
        """From the sums of each unit to those of each cell."""
        cell = {name: units[name] for name in keys}
        cell |= {name: axis.stretch(units[name]) for name, axis in axes.items()}
        if once:
            units = units | {
                name: units[name] / units["rows"] for name in _ADDITIVE if name in units
            }
        weights = ("weight", "weight_total") if "weight" in units else ("count", "total")
        sums = unit_summands(units["count"], units[weights[0]], units[weights[1]])
        if not log.trials:
            sums["varied"] = units["highest"] - units["lowest"]
            sums["repeated"] = ((units["rows"] > 1) & (abs(units["highest"]) > 0)) * 1
        merged: list[Measure] = [(name, how, units[name]) for name, how, _ in measures]
        return cell, merged + [(name, "sum", term) for name, term in sums.items()]

    unit = table.identity(log.unit) if log.unit else table.position()
    firsts: list[Measure] = [(name, "min", axis.column) for name, axis in axes.items()]
    return table.aggregate(keys | {"unit": unit}, measures + firsts, merge_units)


def _of_rows(log: Log, amounts: Amounts, late: bool) -> Iterator[Measure]:
    probability = log.probabilities()
    yield from _measures(amounts, probability, only=_ADDITIVE if log.has_units else None)
    yield "rows", "sum", 1
    yield from ((name, "sum", rows * 1) for name, rows in log.faults().items())
    if late:
        yield "late_total", "sum", log.table.number("late_reward", blank=0) - amounts.reward
    for name in log.settings.metrics:
        value = log.table.number(exports.METRIC + name, blank=0)
        for sum_name, how, term in _measures(Amounts(1, value, value * value, value), probability):
            yield f"{name}/{sum_name}", how, term


def _measures(amounts: Amounts, probability: Column, only: Any = None) -> Iterator[Measure]:
    for name, term in summands(amounts.trials, amounts.total, amounts.squares, probability):
        if only and name not in only:
            break
        yield name, "sum", term
    if amounts.reward is not None:
        yield "lowest", "min", amounts.reward
        yield "highest", "max", amounts.reward
