"""Tables held in memory: dicts of columns, data frames and spreadsheets."""

import numbers
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from multiarm.checks import InputError, show, unknown
from multiarm.tables import layout
from multiarm.tables.cells import Style, as_text, first_reading
from multiarm.tables.database import Database
from multiarm.tables.distinct import distinct
from multiarm.tables.names import key


class Memory:
    """Columns are converted when they are asked for, and text once for each distinct value."""

    def __init__(
        self,
        columns: list[tuple[str, Any]],
        database: Database,
        decimal: str | None,
        label: str = "the table",
        row_numbers: Sequence[int] | None = None,
    ) -> None:
        self.names = {i: name for i, (name, _) in enumerate(columns)}
        self.columns = [column for _, column in columns]
        self.database, self.decimal, self.label = database, decimal, label
        self.length = len(self.columns[0]) if columns else 0
        self._row_numbers = row_numbers or range(1, self.length + 1)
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
            number = first_reading(Style.of(texts[:2000], self.decimal, ".").readings("cell"))
            self.database.connection.register("cells", {"cell": texts})
            found = self.database.connection.execute(f"SELECT {number} AS n FROM cells")
            known[written] = np.ma.filled(found.fetchnumpy()["n"], np.nan)
        return known[codes]

    def texts(self, column: int) -> tuple[list[str | None], np.ndarray]:
        """Texts, not always distinct, and each row's place among them."""
        values, codes = distinct(self.columns[column])
        return [as_text(value) for value in values], codes

    def text_sql(self, column: int) -> str:
        if f"t{column}" not in self._for_sql:
            texts, codes = self.texts(column)
            self._for_sql[f"t{column}"] = np.array(texts, object)[codes]
        return f"t{column}::VARCHAR"

    def readings(self, column: int) -> list[str]:
        if f"n{column}" not in self._for_sql:
            self._for_sql[f"n{column}"] = np.ascontiguousarray(self.numbers(column))
        return [f"n{column}"]

    def fetch(self, sql: str, where: str = "true") -> dict[str, Any]:
        """Run a query over `rows`, which holds the columns that expressions were built for."""
        columns = self._for_sql or {"nothing": np.zeros(self.length, np.int8)}
        self.database.connection.register("in_memory", dict(columns))
        return self.database.fetch("in_memory", sql, where)

    def row_number(self, index: int) -> int:
        return self._row_numbers[index]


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


def with_index(source: Any) -> Any:
    """A pandas frame with its named index as columns, since `groupby` leaves its keys there."""
    levels = source.index.names if hasattr(source, "iloc") and hasattr(source, "columns") else []
    named = [name for name in levels if name is not None and name not in source.columns]
    return source.reset_index(named) if named else source


def columns_of(source: Any) -> list[tuple[str, Any]]:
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
        pairs = list(source.items())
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
    return [(str(name), column) for name, column in pairs]


def read_sheet(
    path: Path,
    database: Database,
    decimal: str | None,
    sheet: str | int | None,
    header: bool | int | None,
) -> Memory:
    """One sheet of a workbook: the one asked for, or the only one that holds a table."""
    import python_calamine as calamine

    label = show(path.name)
    try:
        with path.open("rb") as stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            load = partial(book.get_sheet_by_name, load_merged_cells=False)
            names = book.sheet_names
            if sheet is None:
                widths = {name: load(name).width for name in names} if len(names) > 1 else {}
                # Beside a wider sheet, one with a single column holds notes.
                least = 2 if max(widths.values(), default=0) > 1 else 1
                filled = [name for name, width in widths.items() if width >= least]
                if len(filled) > 1:
                    raise InputError(
                        f"{label} has several sheets, {show(filled)}. "
                        "Name one with sheet= (--sheet)."
                    )
                sheet = (filled or names)[0]
            known = {str(i): name for i, name in enumerate(names, 1)}
            known |= {key(name): name for name in names}
            if key(str(sheet)) not in known:
                raise unknown("sheet", sheet, names)
            rows = load(known[key(str(sheet))]).to_python(skip_empty_area=False)
    except calamine.CalamineError as error:
        raise InputError(f"Cannot read {label}: {error}. Save it again as xlsx or CSV.") from error
    sample = [[as_text(cell) or "" for cell in row] for row in rows[: layout.SAMPLE_ROWS]]
    found = layout.find_layout(sample, header, label)
    kept = [i for i in range(found.skip, len(rows)) if any(map(as_text, rows[i]))]
    columns = [(name, [rows[i][at] for i in kept]) for at, name in found.names.items()]
    return Memory(columns, database, decimal, label, [i + 1 for i in kept])
