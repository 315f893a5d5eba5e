"""What a log's other columns give away about how its arms were assigned.

Arms that went to whole cities have as many units as there are cities. Arms that had unequal shares
of phones and desktops can be compared only within each.
"""

from dataclasses import dataclass

import numpy as np

from multiarm.checks import show
from multiarm.inference.homogeneity import ChiSquare, same_rate, same_split
from multiarm.inference.statistics import Floats, ratio
from multiarm.logs import detection
from multiarm.logs.arrays import by_part, numbered, rows_per_unit
from multiarm.logs.columns import Columns
from multiarm.tables import Table, grouped

SEARCHED_ROWS = 100_000
MOST_COLUMNS = 12  # of each kind, that are tried
MOST_VALUES = 300  # of a segment
FEWEST_REPEATS = 10  # in the first rows, which hold few of a long log's returning users
CLUSTERED = 2  # the z past which rates differ. It is low, since a cluster that is missed misleads.


@dataclass(frozen=True)
class _Searched:
    """Some rows of the log. Each test in it has arms and values of its own, numbered in turn."""

    test: np.ndarray
    arm: np.ndarray
    values: dict[str, np.ndarray]  # by the name of their column
    count: Floats
    total: Floats
    squares: Floats


def allow_for_design(log: Columns) -> None:
    """Set the log's unit and its segments, where the user has not said otherwise."""
    if log.is_export or log.increments or not all(name in log.table for name in log.by):
        return
    used = [log.arm, log.reward, log.probability, log.unit, log.period, log.trials, log.variance]
    others = detection.other_columns(log.sample, [*used, *log.by])
    clusters = _possible_clusters(log, others)[:MOST_COLUMNS]
    segments = _possible_segments(log, others)[:MOST_COLUMNS]
    if not (clusters or segments):
        return
    rows = _searched(log, table := log.table.head(SEARCHED_ROWS), clusters + segments)
    if len(rows.arm) and not rows.arm.any():  # the log may be sorted by arm
        step = log.table.size() // SEARCHED_ROWS + 1
        table = log.table.where(log.table.position() % step == 0)
        rows = _searched(log, table, clusters + segments)
    if not len(rows.arm):
        return
    if name := next((name for name in clusters if _are_clusters(rows, name)), ""):
        log.unit, log.rows_are_units = name, False
        log.notes.append(
            f"Each {show(name)} had one arm only, and a rate of its own. If it was settled after "
            "the arm was, leave that column out."
        )
    uneven = [name for name in segments if _split_differs(rows, name, 1)]
    if uneven and log.unit:  # rows of one unit share its arm, so they are less proof of that
        repeats = rows_per_unit(numbered(rows.test, *table.arrays([table.identity(log.unit)])))
        uneven = [name for name in uneven if _split_differs(rows, name, repeats)]
    log.segments = [name for name in uneven if not _is_outcome(rows, name)]


def _possible_clusters(log: Columns, others: list[str]) -> list[str]:
    """In the first rows, nearly each of their values has one arm and is coarser than the unit."""
    sample = log.sample
    if log.asked.unit is not None or not others:
        return []
    units = len(np.unique(sample.identity(log.unit) if log.unit else sample.position()))
    test, arm = _tests(log, sample), numbered(sample.identity(log.arm, anonymous=False))
    # A row of counts may be one store's, but not where the arms have a row for each day.
    is_daily = bool(log.time) and _is_shared(numbered(test, sample.identity(log.time)), arm)
    least = 0 if log.trials and not (log.unit or is_daily) else min(units / 10, FEWEST_REPEATS)
    found = []
    for name in others:
        if detection.is_measure(name) or (log.trials and (sample.readings(name) % 1 > 0).any()):
            continue
        value = numbered(test, sample.identity(name))
        # Where the first rows are all of one arm, they may also be all of one cluster.
        if arm.any() < value.max(initial=0) + 1 <= units - least and not _is_shared(value, arm):
            found.append(name)
    return found


def _possible_segments(log: Columns, others: list[str]) -> list[str]:
    """An arm can change many a column, such as "clicked", and those must not be adjusted for."""
    if log.asked.period is False or not others or log.probability_varies():
        return []
    sample = log.sample
    names = detection.segments(sample, [name for name in sample.columns if name not in others])
    if log.holds_totals:  # a row of counts is labelled by who was shown the arm
        words = [name for name in others if np.isnan(sample.readings(name)).all()]
        names += [name for name in words if sample.time(name) is None]
    return [name for name in dict.fromkeys(names) if name != log.time]


def _tests(log: Columns, table: Table) -> np.ndarray:
    return numbered(0 * table.position(), *(table.identity(name, False) for name in log.by))


def _is_shared(value: np.ndarray, arm: np.ndarray) -> bool:
    """Whether more than a few values, or more than a few of their repeats, have another arm."""
    values, pairs = (each.max(initial=0) for each in (value, numbered(value, arm)))
    return bool(pairs - values > min(values / 20, (len(value) - values) / 4))


def _searched(log: Columns, table: Table, names: list[str]) -> _Searched:
    names = [*dict.fromkeys([log.arm, *log.by, *names])]
    keys = [table.identity(name, anonymous=False) for name in names]
    count, total, squares, *_ = log.amounts(table=table)
    total, squares, *read = table.arrays([total, squares, *keys, *[count] * bool(log.trials)])
    count = read.pop() if log.trials else np.ones(len(total))
    cells = dict(zip(names, read, strict=True))
    test = numbered(np.zeros(len(total), int), *(cells.pop(name) for name in log.by))
    values = {name: numbered(test, column) for name, column in cells.items()}
    return _Searched(test, values.pop(log.arm), values, count, total, squares)


def _are_clusters(rows: _Searched, name: str) -> bool:
    """Whether each value has one arm, and the values of an arm differ by more than luck."""
    cells = grouped(
        {"value": rows.values[name], "arm": rows.arm},
        [(each, "sum", getattr(rows, each)) for each in ("count", "total", "squares")],
    )
    value, arm, count, total, squares = (each[cells["count"] > 0] for each in cells.values())
    each_arm = np.bincount(arm)
    shared = count[np.bincount(value)[value] > 1].sum()
    if len(each_arm) < 2 or np.median(each_arm) < 2 or shared > 0.05 * count.sum():
        return False
    test = same_rate(arm, count, total, squares)
    if each_arm.max() <= 12 and test.statistic > 0.9 * count.sum():
        return False  # a few labels that all but tell the reward name outcomes
    return test.z > CLUSTERED


def _split_differs(rows: _Searched, name: str, repeats: float) -> bool:
    cells = grouped(
        {"test": rows.test, "value": rows.values[name], "arm": rows.arm},
        [("count", "sum", rows.count / repeats)],
    )
    value, arm, count = cells["value"], cells["arm"], cells["count"]
    # A column with one value for each arm describes the arms, and not who was shown them.
    if len(count) in (value.max() + 1, arm.max() + 1):
        return False
    statistic = freedom = 0.0
    for test in np.split(np.arange(len(count)), np.flatnonzero(np.diff(cells["test"])) + 1):
        values, arms = value[test] - value[test].min(), arm[test] - arm[test].min()
        if values.max() < MOST_VALUES and len(test) > max(values.max(), arms.max()) + 1:
            found = same_split(*by_part(values, arms, count[test]))
            statistic, freedom = statistic + found.statistic, freedom + found.freedom
    return ChiSquare(statistic, freedom).is_large


def _is_outcome(rows: _Searched, name: str) -> bool:
    """Whether a column all but tells which rows paid, as the "store" of a purchase does."""
    if (rows.count > 1).any():
        return False
    value = rows.values[name]
    count, paid = np.bincount(value), np.bincount(value, rows.total != 0)
    unexplained = ratio(paid * (count - paid), count).sum()
    return bool(unexplained < 0.2 * paid.sum() * (1 - paid.sum() / count.sum()))
