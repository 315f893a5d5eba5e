"""How the items that a catalogue has shown are added up.

A label "s<epoch>-p<position>" has a column for each item, and "total:s<epoch>" has four columns for
whole decisions. Either goes on as its stratum does, such as with "-holdout", and "held" takes the
epoch's place during a pause.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from multiarm.inference import HELD
from multiarm.inference.statistics import Floats, Statistics

TOTAL = "total:"
# A decision's mean reward, and its share of rewards that are missing. Each is followed by a column
# in which it is weighted to stand for an even split.
EARNED, MISSED, COLUMNS = 0, 2, 4


class Entries(NamedTuple):
    """Rows to add up. A reward of NaN is missing."""

    labels: list[str]
    part: np.ndarray  # each row's place among the labels
    column: np.ndarray
    reward: Floats
    probability: Floats


class Sparse(NamedTuple):
    """The cells that have rows, in the order of their labels and then their columns."""

    labels: Sequence[str]
    part: np.ndarray
    column: np.ndarray
    statistics: Statistics

    def gathered(self, parts: Any, groups: int, width: int) -> Statistics:
        """By [group, column], given each label's group, or -1 to leave it out."""
        group = np.array(parts, int)[self.part]
        cell = (group * width + self.column)[group >= 0]
        return self.statistics[group >= 0].grouped(cell, groups, width)


def offered(stratum: str) -> int:
    """A stratum is "s<epoch>-of<arms on offer>", perhaps with more, or else "held..."."""
    return 1 if stratum.startswith(HELD) else int(stratum.split("-")[1][2:])


def entries(
    strata: Sequence[str], row: np.ndarray, slots: int, arm: Any, reward: Floats, probability: Any
) -> Entries:
    """Items shown, and then whole decisions. `row` is decision times `slots`, plus position."""
    codes = {stratum: code for code, stratum in enumerate(dict.fromkeys(strata))}
    code = np.array([*map(codes.__getitem__, strata)], int)
    names = [[words[0], *words[2:]] for words in (stratum.split("-") for stratum in codes)]
    labels = ["-".join([it[0], f"p{slot}", *it[1:]]) for it in names for slot in range(slots)]
    labels += [TOTAL + "-".join(it) for it in names]
    _, first, decision = np.unique(row // slots, return_index=True, return_inverse=True)
    weight = 1 / (np.array([*map(offered, codes)])[code] * probability * slots)
    weights, total = np.bincount(decision, weight), len(names) * slots + code[first]
    complete = np.bincount(decision) == slots
    parts = [(code * slots + row % slots, arm, reward, probability)]
    for column, value in (EARNED, reward), (MISSED, np.isnan(reward)):
        plain, even = np.bincount(decision, value) / slots, np.bincount(decision, weight * value)
        ones = np.ones((kept := complete & ~np.isnan(plain)).sum(), int)
        parts.append((total[kept], column * ones, plain[kept], ones))
        parts.append((total[kept], column + ones, (even / weights)[kept], 1 / weights[kept]))
    part, *rest = map(np.concatenate, zip(*parts, strict=True))
    distinct, place = np.unique(labels, return_inverse=True)
    return Entries(distinct.tolist(), place[part], *rest)


def added_up(rows: Entries, arms: int) -> Sparse:
    known, width = ~np.isnan(rows.reward), max(arms, COLUMNS)
    places, cell = np.unique((rows.part * width + rows.column)[known], return_inverse=True)
    sums = Statistics.from_rows(rows.reward[known], rows.probability[known], cell, len(places))
    return Sparse(rows.labels, places // width, places % width, sums)
