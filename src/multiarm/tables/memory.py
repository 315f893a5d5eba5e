"""Rows that are held in memory."""

import json
import re
import struct
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from multiarm.tables import database
from multiarm.tables.arrays import coded, grouped
from multiarm.tables.cells import PADDING, as_texts
from multiarm.tables.distinct import distinct
from multiarm.tables.names import MARKERS, MISSING
from multiarm.tables.source import SAMPLE_ROWS, BadNumber, Coded, Key, Measure, Regrouping
from multiarm.tables.spelling import Style, marks
from multiarm.tables.times import DATE, DAY_LETTERS, seconds, seconds_sql, time_formats

_UNTIDY = re.compile(
    rf"\n(?:[{PADDING}]|(?<=[{PADDING}]\n)|(?i:{'|'.join(map(re.escape, MARKERS))})\n)"
)
MOST_PARSED = 20_000  # dates, which Python has read before DuckDB has started


@dataclass
class Memory:
    """Columns are known by their places. Text is converted once for each distinct value."""

    names: dict[int, str]
    columns: dict[int, Any]
    locate: Callable[[int], str]  # from a row's index to "Row 7 of 'f.csv'"
    decimal: str | None
    label: str = "the table"
    usual_mark: str | None = "."
    kept: np.ndarray | None = None  # the indices of the rows that count, unless all do
    whole: Any = None  # the source of which these are the first rows
    _ids: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, init=False)
    _times: dict[int, np.ndarray | None] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return max(map(len, self.columns.values()), default=0)

    def is_text(self, place: int) -> bool:
        """Whether any cell may be."""
        return self._typed(place) is None

    def number(self, place: int, low: float, high: float, blank: float | None) -> np.ndarray:
        values = self.reading(place)
        if self.whole is not None and self._is_unsettled(place, values):
            cells, codes = self._coded(place)
            values = self.whole.style(place).read(cells)[codes]
        if not values.size or low <= values.min() <= values.max() <= high:
            return values
        good = (values >= low) & (values <= high)
        if blank is None or not self.where(~good).matches(place, MISSING).all():
            raise BadNumber(place, low, high, blank)
        return np.where(good, values, blank)

    def _is_unsettled(self, place: int, values: np.ndarray) -> bool:
        """Whether a cell is unread that later rows may show to be a number."""
        unread = np.isnan(values)
        return bool(unread.any()) and any(map(marks, self.where(unread).written(place)))

    def reading(self, place: int, thorough: bool = True) -> np.ndarray:
        """The numbers unchecked, with NaN for any other cell."""
        if (array := self._typed(place)) is not None and array.dtype.kind != "M":
            return array.astype(float, copy=False)
        values, codes = self._coded(place)
        return self.style(place, values).read(values, thorough)[codes]

    def style(self, place: int, cells: list[Any] | None = None) -> Style:
        """A column's, from its distinct cells if they are at hand."""
        return Style.of(cells or self._coded(place)[0], self.decimal, self.usual_mark)

    def written(self, place: int) -> list[str]:
        """The first distinct cells that are filled, as text."""
        return [*filter(None, as_texts(self._coded(place)[0][:SAMPLE_ROWS]))]

    def key(self, place: int, field: str | None = None, trimmed: bool = False) -> Key:
        """With `field`, the cells are JSON objects, and the key is that field of theirs."""
        values, codes = self._coded(place)
        values = values if field is None else [_json_field(value, field) for value in values]
        if trimmed:
            values, places = distinct(as_texts(values))
            codes = places.take(codes)
        return codes, lambda found: (values, found)

    def identity(self, place: int, anonymous: bool) -> np.ndarray:
        ids, missing = self._ids[place] = self._ids.get(place) or self._identified(place)
        if not missing.any():
            return ids
        return np.where(missing, -self.position() if anonymous else -1, ids)

    def _identified(self, place: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's id, which is not negative if any is missing, and whether it is missing."""
        array = self._typed(place)
        # A float of that size may be a rounded id.
        if array is not None and not (array.dtype.kind == "f" and (abs(array) >= 2**53).any()):
            missing = np.isnan(array)
            return coded(array)[1] if missing.any() or array.dtype.kind == "M" else array, missing
        values, codes = self._coded(place)
        with suppress(TypeError):  # unless all are text, which one search then checks
            if not _UNTIDY.search("\n".join(["", *values, ""])):
                return codes, np.zeros(len(codes), bool)
        texts, places = distinct(as_texts(values))
        return places[codes], np.array([text.lower() in MARKERS for text in texts])[places][codes]

    def time(self, place: int, strict: bool) -> np.ndarray | None:
        if place not in self._times:
            self._times[place] = self._seconds(place)
        if (times := self._times[place]) is None or not (unread := np.isnan(times)).any():
            return times
        if strict and self.where(unread).matches(place, DATE).any():
            raise BadNumber(place)
        return np.nan_to_num(times)

    def days(self, place: int) -> list[str]:
        """A cell for each day in a column of dates."""
        if self.whole is not None:
            return self.whole.days(place)
        texts = as_texts(distinct(self.columns[place])[0])
        return [*{text[:DAY_LETTERS]: text for text in texts}.values()][:SAMPLE_ROWS]

    def _seconds(self, place: int) -> np.ndarray | None:
        if (moments := self._typed(place)) is not None and moments.dtype.kind == "M":
            return np.where(np.isnat(moments), 0, moments.view(np.int64) / 1e6)
        first = self.loaded(SAMPLE_ROWS).written(place) or self.written(place)
        if not (formats := time_formats(first, lambda: self.days(place))):
            return None
        values, codes = self._coded(place)
        if len(texts := as_texts(values)) <= MOST_PARSED:
            return np.array([seconds(text, *formats) for text in texts])[codes]
        query = f"SELECT coalesce({seconds_sql('cell', formats)}, 'nan') FROM cells"
        return database.fetch(query, cells={"cell": np.array(texts, object)})[0][codes]

    def cells(self, place: int | None) -> np.ndarray:
        """A column as one array of numbers, or else of objects. One that is not there is empty."""
        if place is None:
            return np.full(len(self.position()), None)
        array = None if isinstance(self.columns[place], list) else self._typed(place)
        if array is not None and array.dtype.kind != "M":
            return array
        values, codes = self._coded(place)
        return np.fromiter(values, object, len(values))[codes]

    def matches(self, place: int, pattern: str) -> np.ndarray:
        (values, codes), fits = self._coded(place), re.compile(pattern).fullmatch
        return np.array([bool(fits(text)) for text in as_texts(values)], bool)[codes]

    def position(self) -> np.ndarray:
        return np.arange(1, 1 + self.size) if self.kept is None else self.kept + 1

    def where(self, condition: np.ndarray) -> Self:
        kept = np.flatnonzero(condition)
        return replace(self, kept=kept if self.kept is None else self.kept[kept])

    def loaded(self, rows: int | None = None) -> Self:
        if rows is None or rows >= self.size:
            return self
        columns = {place: column[:rows] for place, column in self.columns.items()}
        kept = None if self.kept is None else self.kept[self.kept < rows]
        return replace(self, columns=columns, kept=kept, whole=self)

    head = loaded

    def select(self, columns: Sequence[np.ndarray]) -> list[np.ndarray]:
        return list(columns)

    def aggregate(
        self, keys: dict[str, np.ndarray], measures: Iterable[Measure], then: Sequence[Regrouping]
    ) -> dict[str, Any]:
        found = grouped(keys, measures)
        for regrouping in then:
            found = grouped(*regrouping(found))
        return found

    def first(self, condition: np.ndarray, columns: Sequence[np.ndarray]) -> tuple[str, list[Any]]:
        """The first row that meets a condition, as "Row 7 of 'f.csv'", and its values."""
        index = int(condition.argmax())
        return self.locate_kept(index), [column[index : index + 1] for column in columns]

    def locate_kept(self, index: int) -> str:
        return self.locate(self.position()[index] - 1)

    def _typed(self, place: int) -> np.ndarray | None:
        array = _as_array(self.columns[place])
        return array if array is None or self.kept is None else array[self.kept]

    def _coded(self, place: int) -> Coded:
        values, codes = distinct(self.columns[place])
        if self.kept is None:
            return values, codes
        used, codes = distinct(codes[self.kept])
        return [values[code] for code in used], codes


def _json_field(cell: Any, name: str) -> object:
    with suppress(ValueError, AttributeError, RecursionError):
        value = (json.loads(cell) if isinstance(cell, str) else cell).get(name)
        return value if isinstance(value, str | None) else json.dumps(value, separators=(",", ":"))
    return None


def _as_array(cells: Any) -> np.ndarray | None:
    """The column as an array, if all of it is numbers or moments."""
    if isinstance(cells, list | tuple):
        # Both are quicker than NumPy, and neither takes text for a number.
        with suppress(TypeError, ValueError):
            return np.frombuffer(bytearray(cells), np.uint8)
        with suppress(struct.error, OverflowError):
            return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))
        return None
    kind = getattr(cells, "dtype", getattr(cells, "type", ""))
    if str(kind).lower().startswith(("datetime", "timestamp")):
        return np.asarray(cells, "M8[us]")
    if np.ma.is_masked(cells) or np.asarray(cells[:1]).dtype.kind not in "biuf":
        return None
    return array if (array := np.asarray(cells)).dtype.kind in "biuf" else None
