"""Numbering and adding up rows that are in memory."""

from typing import Any

import numpy as np

from multiarm.inference.statistics import Floats
from multiarm.tables import coded


def numbered(*keys: Any) -> np.ndarray:
    """For each row, the place of its keys among all that occur, in sorted order."""
    places = coded(keys[0])[1]
    for key in keys[1:]:
        values, codes = coded(key)
        places = coded(places * len(values) + codes)[1]
    return places


def merged(places: np.ndarray, most: int) -> np.ndarray:
    """Places from 0 on, with neighbours merged so that there are at most so many."""
    size = int(places.max()) + 1
    return places.astype(np.int64) * min(most, size) // size


def ranks(series: np.ndarray) -> np.ndarray:
    """How many earlier rows each row's series has."""
    order, found = np.argsort(series, kind="stable"), np.empty(len(series), np.intp)
    found[order] = np.arange(len(series)) - np.searchsorted(series[order], series[order])
    return found


def rows_per_unit(unit: np.ndarray) -> float:
    """How many rows the unit of a typical row has."""
    rows = np.bincount(unit)
    return float(rows @ rows / rows.sum())


def by_part(part: np.ndarray, arm: np.ndarray, *terms: Floats | None) -> list[np.ndarray]:
    """The sum of each term by [part, arm]. None counts the rows."""
    parts, arms = int(part.max(initial=0)) + 1, int(arm.max(initial=0)) + 1
    cell = part * arms + arm
    return [np.bincount(cell, each, parts * arms).reshape(parts, arms) for each in terms]
