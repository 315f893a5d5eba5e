"""Running totals, which must not be added up as they stand."""

import re
from typing import Any

import numpy as np

from multiarm.checks import InputError, show
from multiarm.inference.evidence import Problem
from multiarm.inference.statistics import Floats, ratio
from multiarm.logs.arrays import numbered
from multiarm.logs.columns import Columns
from multiarm.logs.copies import without_doubles
from multiarm.tables import Table

MOST_ROWS = 50_000  # of counts, that are searched
_RUNNING = re.compile(r"(?i)(\b|_)cum|running|to.?date|so.?far")


def tidy(log: Columns) -> bool:
    """Give the log rows that add up. Returns whether all of them are then in memory."""
    cumulative = log.asked.cumulative
    named = bool(_RUNNING.search(f"{log.reward} {log.trials}"))
    whole = cumulative or log.summaries or (named and not log.unit)
    if not whole and (log.unit or log.is_export or not (log.trials or log.time)):
        return False
    head = log.table.loaded(None if whole else MOST_ROWS) if whole or log.trials else log.sample
    if not len(rows := head.position()):
        return False
    if whole := whole or bool(log.trials and rows[-1] < MOST_ROWS):
        head = log.table = without_doubles(log, head) if log.trials else head
    if cumulative is None and _look_running(log, head):
        if not named:
            raise InputError(
                f"{show(log.trials or log.reward)} only grows from row to row, as a running total "
                "does. Say cumulative=True (--cumulative) if each row includes the earlier ones, "
                "or cumulative=False (--no-cumulative) if the rows are to be added up."
            )
        log.notes.append("Rows are read as running totals. If they are not, say cumulative=False.")
        cumulative = True
    if cumulative:
        _take_increments(log)
    return whole


class Steps:
    """The rows of each series in the order of time. Those of one time are one step."""

    def __init__(self, series: np.ndarray, time: np.ndarray) -> None:
        self.step = numbered(series, time)
        self.row = np.unique(self.step, return_index=True)[1]  # one for each step
        self.series = series[self.row]
        self.first = np.diff(self.series, prepend=-1) > 0
        self.last = np.roll(self.first, -1)

    def sums(self, column: Floats) -> np.ndarray:
        return np.bincount(self.step, column)

    def rises(self, column: Floats) -> Floats:
        """What each step adds to a running total."""
        sums = self.sums(column)
        return sums - np.where(self.first, 0, np.roll(sums, 1))

    def increments(self, column: Floats) -> Floats:
        """`rises`, on the rows."""
        found = np.zeros(len(column))
        found[self.row] = self.rises(column)
        return found

    def look_running(self, columns: list[Floats], least: int) -> bool:
        """Whether nearly all series only grow, for at least so many steps.

        Under four steps, that may be luck, so they must also grow about as a sum would.
        """

        def each(marks: Any) -> np.ndarray:
            return np.bincount(self.series, marks & ~self.first)

        steps, sums, rises = each(True), self.sums(columns[0]), each(self.rises(columns[0]) > 0)
        growth = ratio(sums[self.last], sums[self.first])
        summing = (
            (growth >= 1 + steps / 2) & ((steps > 1) | (growth <= 4)) & ((steps > 0).sum() > 1)
        )
        running = (rises >= least) & ((rises >= 4) | summing)
        for column in columns:  # a long series may have been corrected now and then
            running &= each(self.rises(column) < 0) <= steps // 10
        return bool(running.sum() > 0.75 * (steps > 0).sum())

    def split_moved(self, trials: Floats, group: np.ndarray) -> bool:
        """Whether some series' share of its group's running total halfway is far from its last."""
        sums, group = self.sums(trials), group[self.row[self.last]]
        middle = (np.flatnonzero(self.first) + np.flatnonzero(self.last)) // 2
        shares = [
            sums[at] / np.maximum(np.bincount(group, sums[at])[group], 1)
            for at in (middle, self.last)
        ]
        return bool((abs(shares[0] - shares[1]) > 0.02 + 2 / np.sqrt(1 + sums[middle])).any())


def _steps(log: Columns, table: Table, untimed: np.ndarray) -> Steps:
    time = log.times(log.time_keys(table)) if log.time else untimed
    apart = log.trials and log.time  # counts of one time, as for several countries, are one step
    return Steps(log.series(table), time if apart else numbered(time, table.position()))


def _look_running(log: Columns, table: Table) -> bool:
    rewards = np.nan_to_num(table.readings(log.reward))
    if not log.trials and rewards.max() <= 1:
        return False
    if log.series(table).max() + 1 == len(rewards):  # a row for each arm
        return False
    growing = [log.counts(table)] if log.trials else []
    growing += [] if log.summaries or log.frequency else [rewards]
    least, rows = 1 if log.trials else 8, table.position()
    if _steps(log, table, rows).look_running(growing, least):
        return True
    return not log.time and _steps(log, table, -rows).look_running(growing, least + 1)


def _take_increments(log: Columns) -> None:
    table, rewards, trials = log.table, log.rewards(), log.counts()
    steps = _steps(log, table, trials if log.trials else table.position())
    if not log.trials:
        log.increments = {log.reward: steps.increments(rewards)}
        return
    if (fallen := (steps.rises(trials) < -0.1 * steps.sums(trials))[steps.step]).any():
        fault = (
            "less than before, which a running total cannot be. If the table holds several tests "
            "or metrics, name their columns with by= (--by)."
        )
        table.refuse(log.trials, fallen, fault)
    more, won = steps.increments(trials), steps.increments(rewards)
    low, high = log.bounds or (0, 1)
    are_possible = ((won >= more * low) & (won <= more * high)).all()
    if log.frequency and (more >= 0).all():
        log.increments = {log.trials: more}
    elif log.holds_totals and not log.summaries and are_possible:
        log.increments = {log.trials: more, log.reward: won}
    else:  # earlier users have gone on earning, so only the latest rows can be compared
        groups = numbered(0 * trials, *map(table.identity, log.by))
        if log.asked.period is not False and steps.split_moved(trials, groups):
            detail = (
                "The split moved, and these running totals cannot be taken apart by period, so a "
                "change over time could pass for a lift. Give a row for each period or each unit, "
                "or say period=False if the rates were steady."
            )
            log.problems.append(Problem("drift", detail))
        log.table = table.where(steps.last[steps.step])
        log.time, log.period, log.is_dated = "", "", False
