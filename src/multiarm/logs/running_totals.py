"""Rows that must not be added up as they stand: running totals, copies and subtotals."""

import re

import numpy as np

from multiarm.checks import InputError, show
from multiarm.inference.evidence import Problem
from multiarm.logs import detection
from multiarm.logs.arrays import Steps, numbered, subtotals
from multiarm.logs.columns import Columns
from multiarm.tables import MISSING, Table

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
        head = log.table = _without_doubles(log, head) if log.trials else head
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


def series(log: Columns, table: Table) -> np.ndarray:
    """Rows share a number if one running total could run through them."""
    parts = [table.identity(name) for name in (*log.by, log.unit) if name and name in table]
    outcomes = [table.readings(log.reward)] if log.frequency else []
    return numbered(table.labels(log.arm)[1], *parts, *outcomes)


def _steps(log: Columns, table: Table, untimed: np.ndarray) -> Steps:
    time = log.times(table) if log.time else untimed
    apart = log.trials and log.time  # counts of one time, as for several countries, are one step
    return Steps(series(log, table), time if apart else numbered(time, table.position()))


def _look_running(log: Columns, table: Table) -> bool:
    rewards = np.nan_to_num(table.readings(log.reward))
    if not log.trials and rewards.max() <= 1:
        return False
    if series(log, table).max() + 1 == len(rewards):  # a row for each arm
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
        log.table, log.time, log.period = table.where(steps.last[steps.step]), "", ""


def _without_doubles(log: Columns, table: Table) -> Table:
    table.check_totals(log.arm)
    if not log.time:
        return table
    if log.asked.unit is not False:
        cells = numbered(*map(table.texts, detection.other_columns(table, [])))
        is_copy = log.counts(table) >= 20
        is_copy[np.unique(cells, return_index=True)[1]] = False
        if is_copy.any():
            table = table.where(~is_copy)
            log.notes.append(
                f"Left out {is_copy.sum():,} rows that repeat others in every cell. If they are "
                "no copies, say unit=False."
            )
    undated = table.matches(log.time, f"{MISSING}|all|sum|overall|.*total.*")
    if table.totals == "keep" or not undated.any():
        return table
    summed = undated & subtotals(series(log, table), log.counts(table))
    if summed.any() and table.totals is None:
        remedy = 'Delete it, or say totals="skip" or totals="keep" (--totals).'
        table.refuse(log.trials, summed, f"the sum of its arm's other rows. {remedy}")
    return table.where(~summed)
