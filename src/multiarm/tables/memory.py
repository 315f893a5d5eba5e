"""Tables held in memory: dicts of columns and data frames."""

import numbers
import struct
from collections import deque
from collections.abc import Mapping, Sequence, ValuesView
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np

from multiarm.checks import InputError, show
from multiarm.tables.cells import as_text
from multiarm.tables.distinct import distinct
from multiarm.tables.source import Options, Source
from multiarm.tables.spelling import Style, first_reading


class Memory(Source):
    """Columns are converted when they are asked for, and text once for each distinct value."""

    scan = "in_memory"

    def __init__(
        self,
        columns: list[tuple[str, Any]],
        options: Options,
        label: str = "the table",
        row_numbers: Sequence[int] | None = None,
    ) -> None:
        super().__init__(label, options)
        self.names = {i: name for i, (name, _) in enumerate(columns)}
        self.columns = [column for _, column in columns]
        self._row_numbers = row_numbers
        self._for_sql: dict[str, np.ndarray] = {}

    def numbers(self, column: int) -> np.ndarray:
        """NaN stands for a cell that is empty or no number."""
        cells = self.columns[column]
        array = _numeric(cells)
        if array is not None:
            return array.astype(np.float64, copy=False)
        values, codes = distinct(cells)
        known = np.array([_as_float(value) for value in values], np.float64)
        written = [i for i, value in enumerate(values) if isinstance(value, str)]
        if written:
            texts = np.array([str(values[i]) for i in written], object)
            number = first_reading(
                Style.of(texts[:2000], self.options.decimal, ".").readings("cell")
            )
            self.connection.register("cells", {"cell": texts})
            found = self.connection.execute(f"SELECT {number} AS n FROM cells")
            known[written] = np.ma.filled(found.fetchnumpy()["n"], np.nan)
        return known[codes]

    def cell_sql(self, column: int) -> str:
        if f"t{column}" not in self._for_sql:
            values, codes = distinct(self.columns[column])
            self._for_sql[f"t{column}"] = np.array([*map(as_text, values)], object)[codes]
        return f"t{column}::VARCHAR"

    text_sql = cell_sql

    def readings(self, column: int) -> list[str]:
        if f"n{column}" not in self._for_sql:
            self._for_sql[f"n{column}"] = np.ascontiguousarray(self.numbers(column))
        return [f"n{column}"]

    def fetch(self, sql: str, where: str = "true") -> dict[str, Any]:
        """Run a query over `rows`, which holds the columns that expressions were built for."""
        self.connection.register(self.scan, dict(self._for_sql))
        return super().fetch(sql, where)

    def row_number(self, index: int) -> int:
        return self._row_numbers[index] if self._row_numbers else index + 1


def _as_float(value: object) -> float:
    try:
        return float(value) if isinstance(value, numbers.Real | Decimal | np.bool_) else np.nan
    except OverflowError:
        return np.inf


def _numeric(cells: Any) -> np.ndarray | None:
    """The column as an array, if all of it is numbers."""
    if isinstance(cells, list | tuple):
        # Both are quicker than NumPy, and neither takes text for a number.
        with suppress(TypeError, ValueError):
            return np.frombuffer(bytearray(cells), np.uint8)
        with suppress(struct.error, OverflowError):
            return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
        return None
    if np.ma.is_masked(cells) or np.asarray(cells[:1]).dtype.kind not in "biuf":
        return None
    array = np.asarray(cells)
    return array if array.dtype.kind in "biuf" else None


def columns_of(source: Any, keyed: bool) -> list[tuple[str, Any]]:
    """The named columns of a dict or a data frame, whose library need not be imported."""
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):  # lazy Polars
        source = source.collect()
    if isinstance(source, Mapping):
        pairs = list(source.items())
    elif hasattr(source, "column_names"):  # Arrow
        pairs = list(zip(source.column_names, source.columns, strict=True))
    elif hasattr(source, "get_columns"):  # Polars
        pairs = [(column.name, column) for column in source.get_columns()]
    elif hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas
        # `groupby` leaves its keys in a named index.
        keys = [name for name in source.index.names if name is not None and name not in source]
        pairs = list((source.reset_index(keys) if keyed and keys else source).items())
    else:
        raise InputError(
            f"The table is {show(source)}, but it must be a path, a pandas, Polars or Arrow "
            'table, or a dict of columns such as {"arm": ["a", "b"], "reward": [0, 1]}.'
        )
    for name, column in pairs:
        flat = hasattr(column, "__len__") and getattr(column, "ndim", 1) == 1
        if not flat or isinstance(column, str | bytes | Mapping | set):
            raise InputError(f"Column {show(name)} is {show(column)}. Give a list of its cells.")
        if len(column) != len(pairs[0][1]):
            raise InputError(
                f"Column {show(name)} has {len(column):,} cells, but {show(pairs[0][0])} has "
                f"{len(pairs[0][1]):,}. Give every column one cell for each row."
            )
    # A deque or a dict's values cannot be sliced.
    return [(str(name), list(c) if isinstance(c, deque | ValuesView) else c) for name, c in pairs]
