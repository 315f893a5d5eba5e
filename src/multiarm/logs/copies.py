"""Rows that would count the same decisions twice: copies and subtotals."""

import numpy as np

from multiarm.checks import show
from multiarm.inference.evidence import Problem
from multiarm.inference.statistics import Floats, Statistics
from multiarm.logs import detection
from multiarm.logs.arrays import numbered
from multiarm.logs.columns import Columns
from multiarm.tables import MISSING, Table

MOST_SEARCHED = 300_000  # rows that are searched for a pasted copy
MOST_ARMS = 100
COPIES = (2, 3, 5, 7)  # and so their multiples


def without_doubles(log: Columns, table: Table) -> Table:
    """A table of counts, less its copies and its subtotals."""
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
    series, counts = log.series(table), log.counts(table)
    summed = undated & (counts > 0) & (2 * counts == np.bincount(series, counts)[series])
    if summed.any() and table.totals is None:
        remedy = 'Delete it, or say totals="skip" or totals="keep" (--totals).'
        table.refuse(log.trials, summed, f"the sum of its arm's other rows. {remedy}")
    return table.where(~summed)


def check_pasting(log: Columns, arm: np.ndarray, sums: Statistics) -> None:
    """Without ids, a copy shows only as the same rewards in the same order."""
    rows, paid = np.bincount(arm, sums.count), np.bincount(arm, sums.total)
    is_binary = (sums.total == sums.squares).all()
    divisible = [
        (rows % k == 0) & (rows >= 100 * k) & ((paid % k == 0) | ~is_binary) for k in COPIES
    ]
    if rows.sum() > MOST_SEARCHED or len(rows) > MOST_ARMS or not np.any(divisible):
        return
    (names, arm), found = log.table.read(log.arm, {"reward": log.rewards()})
    if said := pasted(names, arm, found["reward"]):
        log.problems.append(Problem("copies", f"T{said[1:]}."))


def pasted(names: list[str], arm: np.ndarray, reward: Floats) -> str:
    """A clause on the first arm whose rows come more than once, if any does."""
    searched = names if len(arm) <= MOST_SEARCHED and len(names) <= MOST_ARMS else []
    for place, name in enumerate(searched):
        if _repeats_itself(reward[arm == place]):
            return (
                f"the rewards of {show(name)} repeat in the very same order, as pasted rows do, so "
                "delete the copies, or say unit=False if they are none"
            )
    return ""


def _repeats_itself(rewards: Floats) -> bool:
    """Whether a sequence is one irregular run, over again. Luck never does that."""
    for copies in COPIES:
        if len(rewards) % copies == 0 and len(rewards) >= 100 * copies:
            runs = rewards.reshape(copies, -1)
            if (runs == runs[0]).all():
                # Gaps of many lengths between changes tell data from a pattern that was typed.
                gaps = np.diff(np.flatnonzero(np.diff(runs[0])))
                return max(len(np.unique(gaps)), len(np.unique(runs[0]))) >= 12
    return False
