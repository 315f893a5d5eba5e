"""Arrays whose rows form series, such as each arm's days."""

from typing import Any

import numpy as np

from multiarm.inference.statistics import Floats, ratio
from multiarm.tables import coded


def numbered(*keys: Any) -> np.ndarray:
    """For each row, the place of its keys among all that occur, in sorted order."""
    places = coded(keys[0])[1]
    for key in keys[1:]:
        values, codes = coded(key)
        places = coded(places * len(values) + codes)[1]
    return places


def ranks(series: np.ndarray) -> np.ndarray:
    """How many earlier rows each row's series has."""
    order, found = np.argsort(series, kind="stable"), np.empty(len(series), np.intp)
    found[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
    return found


def rows_per_unit(unit: np.ndarray) -> float:
    """How many rows the unit of a typical row has."""
    rows = np.bincount(unit)
    return float(rows @ rows / rows.sum())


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


def subtotals(series: np.ndarray, column: Floats) -> np.ndarray:
    """The rows that are the sum of the others of their series."""
    return (column > 0) & (2 * column == np.bincount(series, column)[series])


def repeats_itself(rewards: Floats) -> bool:
    """Whether a sequence is one irregular run, over again. Luck never does that."""
    for copies in (2, 3):
        if len(rewards) % copies == 0 and len(rewards) >= 100 * copies:
            runs = rewards.reshape(copies, -1)
            if (runs == runs[0]).all():
                # Gaps of many lengths between changes tell data from a pattern that was typed.
                gaps = np.diff(np.flatnonzero(np.diff(runs[0])))
                return max(len(np.unique(gaps)), len(np.unique(runs[0]))) >= 12
    return False
