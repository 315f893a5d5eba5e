"""What the two sources of rows share: `Memory` for arrays, and `Scan` for a file."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from multiarm.tables.formula import Column

SAMPLE_ROWS = 5_000  # which tell how a column is written
MAX_LOADED_CELLS = 20_000_000  # of a file that can only be read into memory

Coded: TypeAlias = tuple[list[Any], np.ndarray]  # cell i is values[codes[i]]
# What is cheapest to group a column by, and how its values lead back to the cells.
Key: TypeAlias = tuple[Column, Callable[[np.ndarray], Coded]]
Measure: TypeAlias = tuple[str, Literal["sum", "min", "max"], Column]  # first comes its name
# From the keys and measures of groups to those by which the groups are grouped in turn.
Regrouping: TypeAlias = Callable[[dict[str, Column]], tuple[dict[str, Column], Iterable[Measure]]]


class Options(NamedTuple):
    """As `Table` takes them."""

    encoding: str | None
    decimal: str | None
    sheet: str | int | None
    header: bool | int | None
    delimiter: str | None
    expected: set[str]  # each as its `key`
    part: str | None


class BadNumber(Exception):
    """A cell, in a row not yet known, failed `number` with these arguments, or `time` with one."""
