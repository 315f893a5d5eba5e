"""Tables held in memory: dicts of columns and data frames."""

import json
import numbers
import re
import struct
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence, ValuesView
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np

from multiarm.checks import InputError, show
from multiarm.tables.arrays import coded, grouped
from multiarm.tables.cells import as_text, as_texts
from multiarm.tables.distinct import distinct
from multiarm.tables.names import MARKERS, MISSING
from multiarm.tables.source import SAMPLE_ROWS, BadNumber, Coded, Key, Measure, Regrouping
from multiarm.tables.spelling import Style, first_reading, may_be_value
from multiarm.tables.times import seconds, seconds_sql, time_formats
from multiarm.tables.workspace import Workspace

MAX_LOADED_CELLS = 20_000_000  # of a file that is read into memory
_MARKERS = frozenset(MARKERS)


@dataclass
class Memory:
    """A `Scan`'s methods, on arrays. Text is converted once for each distinct value."""

    names: dict[int, str]
    columns: dict[int, Any]
    size: int
    locate: Callable[[int], str]  # from a row's index to "Row 7 of 'f.csv'"
    decimal: str | None
    label: str = "the table"
    usual_mark: str | None = "."
    kept: np.ndarray | None = None
    workspace: Workspace = field(default_factory=Workspace)
    _times: dict[int, np.ndarray | None] = field(default_factory=dict, init=False)
    _ids: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False)

    def number(self, place: int, low: float, high: float, blank: float | None) -> np.ndarray:
        values = self.reading(place)
        if not values.size or low <= values.min() <= values.max() <= high:
            return values
        good = (values >= low) & (values <= high)
        if blank is None or not self.where(~good).matches(place, MISSING).all():
            raise BadNumber(place, low, high, blank)
        return np.where(good, values, blank)

    def reading(self, place: int, thorough: bool = True) -> np.ndarray:
        if (array := _numeric(self.columns[place])) is not None:
            return self._kept(array).astype(float, copy=False)
        values, codes = self._coded(place)
        texts = [value for value in values if isinstance(value, str)]
        style = Style.of(texts[:2000], self.decimal, self.usual_mark)
        known = np.array(
            [style.plain(v) if isinstance(v, str) else _as_float(v) for v in values], float
        )
        unread = np.flatnonzero(np.isnan(known)).tolist()
        rest = [i for i in unread if isinstance(values[i], str) and may_be_value(values[i])]
        if rest and thorough:
            query = f"SELECT {first_reading(style.readings('cell'))} FROM cells"
            cells = {"cell": np.array([str(values[i]) for i in rest], object)}
            known[rest] = np.ma.filled(self.workspace.fetch(query, cells=cells)[0], np.nan)
        return known[codes]

    def key(self, place: int, field: str | None = None, trimmed: bool = False) -> Key:
        values, codes = self._coded(place)
        values = values if field is None else [_json_field(value, field) for value in values]
        if trimmed:
            values, places = distinct([*map(as_text, values)])
            codes = places.take(codes)
        return Key(codes, lambda found: (values, found))

    def identity(self, place: int, anonymous: bool) -> np.ndarray:
        if place not in self._ids:
            self._ids[place] = self._identified(place)
        ids, missing = self._ids[place]
        return (
            np.where(missing, -self.position() if anonymous else -1, ids) if missing.any() else ids
        )

    def _identified(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's id, which is not negative if any is missing, and whether it is missing."""
        cells = self.columns[place]
        if _is_datetime(cells):
            moments = self._kept(np.asarray(cells, "M8[us]"))
            return coded(moments.view(np.int64))[1], np.isnat(moments)
        if (array := _numeric(cells)) is not None:
            array = self._kept(array)
            if array.dtype.kind != "f" or not (abs(array) >= 2**53).any():  # or else it is rounded
                missing = np.isnan(array)
                return coded(array)[1] if missing.any() else array, missing
        values, codes = self._coded(place)
        texts = as_texts(values)
        are_clean = all(type(value) is str for value in values) and texts == values
        ids = codes if are_clean else distinct(texts)[1].take(codes)
        if _MARKERS.isdisjoint(map(str.lower, texts)):
            return ids, np.zeros(len(ids), bool)
        return ids, np.array([text.lower() in _MARKERS for text in texts]).take(codes)

    def time(self, place: int) -> np.ndarray | None:
        if place not in self._times:
            self._times[place] = self._seconds(place)
        return self._times[place]

    def _seconds(self, place: int) -> np.ndarray | None:
        cells = self.columns[place]
        if _is_datetime(cells):
            moments = self._kept(np.asarray(cells, "M8[us]"))
            return np.where(np.isnat(moments), 0, moments.view(np.int64) / 1e6)
        values, codes = self._coded(place)
        if not (formats := time_formats(as_texts(values[:SAMPLE_ROWS]))):
            return None
        if len(values) <= SAMPLE_ROWS:  # Python has read so many before DuckDB has started
            return np.nan_to_num([seconds(text, formats[0]) for text in as_texts(values)])[codes]
        query = f"SELECT coalesce({seconds_sql('cell', formats)}, 0) FROM cells"
        texts = np.array(as_texts(values), object)
        return self.workspace.fetch(query, cells={"cell": texts})[0][codes]

    def cells(self, place: int | None) -> np.ndarray:
        """A column as one array of numbers, or else of objects. One that is not there is empty."""
        if place is None:
            return np.full(len(self.position()), None)
        array = None if isinstance(self.columns[place], list) else _numeric(self.columns[place])
        if array is not None:
            return self._kept(array)
        values, codes = self._coded(place)
        return np.fromiter(values, object, len(values))[codes]

    def loaded(self, rows: int | None = None) -> Self:
        if rows is None or rows >= self.size:
            return self
        columns = {place: column[:rows] for place, column in self.columns.items()}
        kept = None if self.kept is None else self.kept[self.kept < rows]
        return replace(self, columns=columns, size=rows, kept=kept)

    head = loaded

    def matches(self, place: int, pattern: str) -> np.ndarray:
        (values, codes), fits = self._coded(place), re.compile(pattern).fullmatch
        return np.array([bool(fits(text)) for text in as_texts(values)], bool)[codes]

    def position(self) -> np.ndarray:
        return np.arange(1, 1 + self.size) if self.kept is None else self.kept + 1

    def where(self, condition: np.ndarray) -> Self:
        kept = np.flatnonzero(condition)
        return replace(self, kept=kept if self.kept is None else self.kept[kept])

    def select(self, columns: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(columns)

    def aggregate(
        self,
        keys: dict[str, np.ndarray],
        measures: Iterable[Measure],
        then: Sequence[Regrouping] = (),
    ) -> dict[str, Any]:
        found = grouped(keys, measures)
        for regrouping in then:
            found = grouped(*regrouping(found))
        return found

    def first(self, condition: np.ndarray, columns: Sequence[np.ndarray]) -> tuple[str, list[Any]]:
        index = int(condition.argmax())
        row = self.locate(index if self.kept is None else self.kept[index])
        return row, [column[index : index + 1] for column in columns]

    def _kept(self, column: np.ndarray) -> np.ndarray:
        return column if self.kept is None else column[self.kept]

    def _coded(self, place: int) -> Coded:
        values, codes = distinct(self.columns[place])
        if self.kept is None:
            return values, codes
        used, codes = distinct(codes[self.kept])
        return [values[code] for code in used], codes


def _is_datetime(cells: Any) -> bool:
    kind = getattr(cells, "dtype", getattr(cells, "type", ""))
    return str(kind).lower().startswith(("datetime", "timestamp"))


def _json_field(cell: Any, name: str) -> object:
    with suppress(ValueError, AttributeError, RecursionError):
        value = (json.loads(cell) if isinstance(cell, str) else cell).get(name)
        return value if isinstance(value, str | None) else json.dumps(value, separators=(",", ":"))
    return None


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


def in_memory(source: Any, decimal: str | None, keyed: bool) -> Memory:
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
    columns = [list(c) if isinstance(c, deque | ValuesView) else c for _, c in pairs]
    names = {place: str(name) for place, (name, _) in enumerate(pairs)}
    size, locate = max(map(len, columns), default=0), lambda i: f"Row {i + 1:,} of the table"
    return Memory(names, dict(enumerate(columns)), size, locate, decimal)
