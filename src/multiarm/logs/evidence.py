"""A log's cells, sorted into the evidence for each of its tests."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from multiarm.checks import Arm, InputError, show
from multiarm.inference.evidence import Evidence, Losses
from multiarm.inference.statistics import Statistics
from multiarm.inference.wording import WHY_LEFT_OUT
from multiarm.logs import exports, strata
from multiarm.logs.aggregation import Axis, CellSums, add_up
from multiarm.logs.arrays import numbered
from multiarm.logs.copies import check_pasting
from multiarm.logs.log import Log
from multiarm.logs.strata import Strata, Stretches
from multiarm.tables import Names, Table

MAX_PERIOD_ARMS = 5_000_000  # periods times arms
NO_VALUE = "(none)"  # the group of the rows whose context lacks the key


def evidence_by_group(log: Log) -> dict[Arm, Evidence]:
    """The evidence for each value of the columns `by`, or else under the name ""."""
    keys, axes = _keys(log), {}
    if log.period and log.unit:  # a unit belongs to its first period
        axes["period"] = Axis(log.time_keys(log.table), lambda time: time)
    elif log.period:
        keys["period"] = Names(log.period, markers=True)
    elif "label" not in keys and len(log.sample.position()):
        axes = strata.axes(log)
    names, cells = add_up(log, keys, axes)
    _check(log, names, cells)
    arms = log.typed(log.arm, log.names(names["arm"]))
    if log.settings.arms:  # an arm may have no rows yet
        known = {str(arm): arm for arm in [*log.settings.arms, *arms][::-1]}
        listed = [known[name] for name in dict.fromkeys(map(str, [*log.settings.arms, *arms]))]
        places = {str(arm): place for place, arm in enumerate(listed)}
        cells.columns["arm"] = np.array([places[str(arm)] for arm in arms])[cells.columns["arm"]]
        arms = listed
    periodic, groups = _has_periods(log), _groups(log, names, cells)
    return {group: _evidence(log, names, arms, part, periodic) for group, part in groups}


def _keys(log: Log) -> dict[str, Any]:
    keys: dict[str, Any] = {"arm": log.arm}
    for i, name in enumerate(log.by):
        in_context = Names("context", empty=NO_VALUE, field=name)
        keys[f"by{i}"] = Names(name, markers=True) if name in log.table else in_context
    for i, name in enumerate(log.segments):
        keys[f"segment{i}"] = log.table.identity(name, anonymous=False)
    if log.is_export:
        keys |= exports.left_out(log.table, log.reward)
        if log.probability and "stratum" in log.table:
            keys["label"] = Names("stratum", markers=True)
        if "late_reward" in log.table and (log.by or not log.settings.losses):
            keys["late"] = log.table.matches("status", "(?i)late")
    return keys


def _check(log: Log, names: dict[str, list[str]], cells: CellSums) -> None:
    for i, name in enumerate(log.by):
        if name not in log.table and names[f"by{i}"] == [NO_VALUE]:
            raise InputError(
                f"by is {show(name)}, which is neither a column nor a key of any context. Use one "
                f"of {show(log.table.columns)}, or a key."
            )
    for name in log.segments:
        log.notes.append(
            f"The split differs by {show(name)}, so arms are compared within each. If an arm can "
            "change that column, leave it out, or say period=False."
        )
    if log.unit and (cells.statistics.units < cells.statistics.count).any():
        _note_units(log)
    elif log.rows_are_units:
        log.notes.append("Each row's counts are taken as one unit's; if not, say unit=False.")
    if not (log.unit or log.trials or log.is_export or log.asked.unit is False):
        check_pasting(log, cells.columns["arm"], cells.statistics)


def _note_units(log: Log) -> None:
    if log.asked.unit is None:
        said = f"Rows with the same {show(log.unit)} are one unit; if they are not, say unit=False."
        log.notes.append(said)
    if (share := units_in_several_arms(log, log.sample)) >= 0.001:
        log.notes.append(f"In the first rows, {share:.1%} of the units have more than one arm.")


def _groups(
    log: Log, names: dict[str, list[str]], cells: CellSums
) -> Iterator[tuple[Arm, CellSums]]:
    if not log.by:
        yield "", cells
        return
    keys = [cells.columns[f"by{i}"] for i in range(len(log.by))]
    values = [log.typed(name, log.names(names[f"by{i}"])) for i, name in enumerate(log.by)]
    group = numbered(*keys)
    order = np.argsort(group, kind="stable")
    for start, end in pairwise(np.searchsorted(group[order], np.arange(group.max() + 2))):
        parts = [each[key[order[start]]] for each, key in zip(values, keys, strict=True)]
        yield parts[0] if len(parts) == 1 else ", ".join(map(str, parts)), cells[order[start:end]]


def _evidence(
    log: Log, names: dict[str, list[str]], arms: list[Arm], cells: CellSums, periodic: bool
) -> Evidence:
    found, settings = cells.columns, log.settings
    if not settings.arms:
        present, found["arm"] = np.unique(found["arm"], return_inverse=True)
        arms = [arms[place] for place in present]
    left_out, losses = dict.fromkeys(WHY_LEFT_OUT, 0), settings.losses
    if log.is_export:
        left_out = {why: int(found["rows"] @ found[why]) for why in WHY_LEFT_OUT}
        losses = _losses(found, len(arms)) if log.by or not losses else losses
        cells = cells[found["pending"] + found["missing"] * (not settings.metrics) == 0]
        if (missing := cells.columns["missing"] > 0).any():  # their further metrics still count
            kept = np.where(missing, len(missing), np.arange(len(missing)))
            padded = Statistics.stack([cells.statistics, Statistics.empty(1)], np.concatenate)
            cells = replace(cells, statistics=padded[kept])

    stretches, found, labels = Stretches(cells, len(arms), log), cells.columns, []
    if given := [found[key] for key in ("period", "label") if key in found]:
        dated = all(re.fullmatch(r"\d+|\d{4}-\d\d.*", name) for name in names.get("period", []))
        chosen = Strata(numbered(*given), ordered=dated)
        first = np.unique(chosen.place, return_index=True)[1]
        labels = (
            [names["label"][code] for code in found["label"][first]] if "label" in found else []
        )
        if len(first) * len(arms) > MAX_PERIOD_ARMS:
            raise InputError(
                f"There are {len(first):,} periods and {len(arms):,} arms, but their product may "
                f"be at most {MAX_PERIOD_ARMS:,}. Use longer periods, such as days."
            )
    else:
        chosen = stretches.strata(weighted=bool(log.probability))
    if log.segments:
        segments = (found[f"segment{i}"] for i in range(len(log.segments)))
        chosen = chosen._replace(place=numbered(chosen.place, *segments), ordered=False)
    # A note says that the times cannot be trusted, and a new mix of segments may look like change.
    needs_timeline = log.is_dated and not (chosen.ordered or chosen.note or log.segments)
    has_periods = periodic and not (chosen.note or labels)
    return Evidence(
        arms,
        stretches.by_stratum(chosen.place, cells.statistics),
        labels,
        chosen.ordered,
        left_out,
        problems=[*log.problems, *filter(None, [chosen.problem])],
        notes=[*settings.notes, *log.notes, *filter(None, [chosen.note])],
        losses=losses or Losses(),
        metrics={k: stretches.by_stratum(chosen.place, v) for k, v in cells.metrics.items()},
        contextual=settings.contextual and not log.by,
        timeline=stretches.timeline() if needs_timeline else None,
        periods=stretches.periods(chosen.place) if has_periods else None,
    )


def _has_periods(log: Log) -> bool:
    if log.period:  # which may name segments instead
        return log.is_dated
    if log.time or not log.trials:
        return bool(log.time)
    # Undated counts have a row for each period, unless a label says what else the rows are.
    others = {*log.table.columns} - {log.arm, *log.by}
    return not any(np.isnan(log.sample.readings(name)).all() for name in others)


def _losses(found: dict[str, np.ndarray], arms: int) -> Losses:
    """From an export's own rows."""

    def by_arm(rows: Any, amounts: Any) -> Any:
        return np.bincount(found["arm"], rows * amounts, arms)

    late, total = found.get("late", 0), found.get("late_total", found["rows"])
    return Losses(
        by_arm(late, found["rows"]),
        by_arm(found["missing"], found["rows"]),
        late_total=by_arm(late, total),
    )


def units_in_several_arms(log: Log, table: Table) -> float:
    """Their share of all units."""
    unit = {name: table.identity(name) for name in (log.unit, *log.by) if name in table}
    found = table.aggregate(
        unit | {"": table.identity(log.arm, anonymous=False)},
        [],
        lambda pairs: ({name: pairs[name] for name in unit}, [("arms", "sum", 1)]),
        lambda units: ({"several": units["arms"] > 1}, [("units", "sum", 1)]),
    ).columns
    return float(found["units"] @ found["several"] / found["units"].sum())
