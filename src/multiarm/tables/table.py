"""Named columns of checked cells, whatever they were read from."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np

from multiarm.checks import MAX_REWARD, InputError, show, unknown, whole
from multiarm.tables.cells import as_texts
from multiarm.tables.formula import Column
from multiarm.tables.names import ERRORS, MARKERS, TOTALS, key, totals_remedy
from multiarm.tables.opening import are_files, opened
from multiarm.tables.rows import Labels, Names, Rows
from multiarm.tables.source import Coded, Options
from multiarm.tables.spelling import marks
from multiarm.tables.stacks import stacked

# Any stands for data frames, whose libraries are not dependencies.
TableSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Table | Any"

# Beside numbers, "none" and "-" may be categories.
_NO_NUMBER = set(MARKERS) - {"none", "-"}


class Table(Rows):
    """Files, a data frame or a dict of columns. A bad cell raises an InputError with its row.

    The options settle what a file leaves open.

    Args:
        source: A path, a list of paths, a pandas, Polars or Arrow table, or a dict of columns.
        encoding: That of a text file, such as "cp1250".
        decimal: The decimal mark, "." or ",".
        sheet: A workbook's sheet, by its name or its number from 1.
        header: Whether the first row names the columns, or the number of the row that does.
        delimiter: What separates cells.
        case: "merge" or "keep" names that differ only in case or typing.
        totals: "skip" or "keep" rows of totals.
        expected: Columns that the caller needs, which tell the header from any rows above it.
        part: Where several files or sheets lack this column, it holds their names.

    >>> table = Table({"Arm": ["a", "b", "a"], "Click": ["yes", "no", "50%"]})
    >>> table.numbers("click")
    array([1. , 0. , 0.5])
    >>> table.aggregate({"arm": "arm"}, [("twice", "sum", 2 * table.number("click"))]).columns
    {'arm': array([0, 1]), 'twice': array([3., 0.])}
    """

    def __init__(
        self,
        source: TableSource,
        encoding: str | None = None,
        decimal: str | None = None,
        sheet: str | int | None = None,
        header: bool | int | None = None,
        *,
        delimiter: str | None = None,
        case: str | None = None,
        totals: str | None = None,
        expected: Iterable[str] = (),
        part: str | None = None,
    ) -> None:
        if isinstance(source, Table):
            if {encoding, decimal, sheet, header, delimiter, case, totals} != {None}:
                raise InputError("This table is already read. Give its options to Table itself.")
            self.__dict__.update(source.__dict__)
            return
        for name, value, allowed in [
            ("decimal mark", decimal, (".", ",")),
            ("delimiter", delimiter, (",", ";", "\t", "|", ":", " ")),
            ("case option", case, ("merge", "keep")),
            ("totals option", totals, ("skip", "keep")),
        ]:
            if value is not None and value not in allowed:
                raise unknown(name, value, allowed)
        if not isinstance(header, bool | None):
            header = whole("header", header, 1, 100)
        wanted = {key(str(name)) for name in expected}
        options = Options(encoding, decimal, sheet, header, delimiter, wanted, part)
        super().__init__(opened(source, options), case, totals, are_files(source))
        if totals == "skip":
            self._source = self._source.where(~self._is_total())

    def __repr__(self) -> str:
        return f"<Table: {self._source.label}, with columns {show(self.columns)}>"

    @property
    def columns(self) -> list[str]:
        """The names of all columns but a data frame's index, which can still be asked for."""
        first, second, *_ = [*self._source.names.values(), "", ""]
        has_index = first in ("", "Unnamed: 0") and second != ""
        names = list(self._names.values())[1 if has_index else 0 :]
        return [name for name in names if name != "__index_level_0__"]

    def given_as_text(self, column: str) -> bool:
        """Whether Python gave strings. Few files can tell 1 from "1"."""
        return not self._is_file and any(
            isinstance(cell, str) for cell in self.loaded(1)._coded(column)[0]
        )

    def having(self, column: str, text: str) -> Self:
        """The rows with this text in a column, in any case."""
        return self.where(self.matches(column, f"(?i){re.escape(text.strip())}"))

    def numbers(self, column: str, low: float = -math.inf, high: float = math.inf) -> np.ndarray:
        """A column as float64. It may be the caller's own array, so do not write to it.

        Args:
            column: Its name, in any case.
            low: A smaller number is refused.
            high: So is a larger one.
        """
        return self.arrays([self.number(column, low, high)])[0]

    def readings(self, column: str) -> np.ndarray:
        """As `numbers`, but with NaN for a cell that is no number."""
        return self.arrays([self._source.reading(self._place(column))])[0]

    def texts(self, column: str) -> list[str]:
        """A column as trimmed text, where an empty cell is "".

        Args:
            column: Its name, in any case.
        """
        values, codes = self._coded(column)
        return np.array(self._spelled(values), object)[codes].tolist()

    def labels(self, column: str) -> Labels:
        """Arm names in natural order (2 before 10), and each row's place among them."""
        return self.read(column, {})[0]

    def read(self, label: str, columns: Mapping[str, Column]) -> tuple[Labels, dict[str, Any]]:
        """`labels` of one column, and other columns as arrays, in one pass over a file."""
        cell, decode = self._source.key(self._place(label))
        cells, *found = self.arrays([cell, *columns.values()])
        return self._named(Names(label), decode(cells)), dict(zip(columns, found, strict=True))

    def seconds(self, column: str) -> np.ndarray | None:
        time = self.time(column)
        return None if time is None else self.arrays([time])[0]

    def unpivoted(self, naming: str, parts: Mapping[str, Mapping[str, str]]) -> "Table":
        """A set of rows for each part, whose name the new column `naming` holds.

        A part says, for each new column, which old one fills it. It ends where its first does.
        """
        whole, stack = self._source.loaded(), dict[str, Any]()
        new = {key(str(name)) for name in (naming, *next(iter(parts.values())))}
        old = {self._place(name) for part in parts.values() for name in part.values()}
        shared = {
            i: name for i, name in self._names.items() if i not in old and key(name) not in new
        }
        for name, part in parts.items():
            own = {self._place(column): str(new_name) for new_name, column in part.items()}
            filled = whole.position()[~whole.matches(next(iter(own)), "")]
            rows = whole.where(whole.position() <= filled.max(initial=0))
            where = lambda index, name=name: f"{whole.locate(index)}, for {show(name)}"  # noqa: E731
            stack[name] = replace(rows, names=shared | own, locate=where)
        table = self._with()
        Rows.__init__(
            table, stacked(stack, str(naming)).loaded(), self.case, self.totals, self._is_file
        )
        return table

    def check_totals(self, column: str) -> None:
        """Refuse a row that says Total to the left of this column, as a pivot table's rows do."""
        left = [place for place in list(self._names)[:5] if place < self._place(column)]
        for place in filter(self._source.is_text, left if self.totals != "keep" else []):
            try:
                is_total = self._source.matches(place, TOTALS.pattern)
            except InputError:  # it holds lists or the like
                continue
            if len(self.aggregate({"total": is_total}, []).columns["total"]) > 1:
                fault = f"which looks like a totals row. {totals_remedy(self.totals)}"
                self.refuse(self._names[place], is_total, fault)

    def matrix(self) -> tuple[list[str], np.ndarray]:
        """The names and the numbers [row, column] of all columns."""
        names = self.columns
        found = [
            self.numbers(name) if cells and not _are_usable(values) else values
            for name, values, cells in self._read_many(names)
        ]
        if not names or not len(found[0]):
            raise InputError(f"There are no rows in {self._source.label}. Add at least one.")
        values = np.column_stack(found)
        above, last = values[:-1], values[-1]
        summed = len(above) > 2 and np.allclose(above.sum(axis=0), last, atol=0)
        if summed and self.totals != "keep" and (last > above.max(axis=0)).any():
            if self.totals == "skip":
                return names, above
            raise InputError(
                f"The last row of {self._source.label}, {show(last.tolist())}, is the sum of the "
                f"others, so it looks like a totals row. {totals_remedy(None)}"
            )
        return names, values

    def features(self, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """Each column as float64 with NaN for empty cells, or else as objects: str or None."""
        found = {}
        for column, values, cells in self._read_many(columns):
            found[self.find(column)] = self._feature(column, values, *cells) if cells else values
        return found

    def _feature(
        self, column: str, values: np.ndarray, written: list[Any], codes: np.ndarray
    ) -> np.ndarray:
        texts = as_texts(written)
        unread = np.bincount(codes[np.isnan(values)], minlength=len(texts)).tolist()
        odd = {
            t: rows
            for t, rows in zip(texts, unread, strict=True)
            if rows and t.lower() not in _NO_NUMBER
        }
        if odd and _are_strays(odd, len(texts), int((~np.isnan(values)).sum())):
            self._refuse_cell(column, next(iter(odd)), (-MAX_REWARD, MAX_REWARD))
        categories = [text or None for text in self._spelled(written)]
        return np.array(categories, object)[codes] if odd else values

    def _read_many(self, columns: Sequence[str]) -> Iterator[tuple[str, np.ndarray, Coded | None]]:
        """Each column's `readings`, with its cells unless all are plain numbers.

        The full rules for numbers are slow to plan, so they meet only those cells, each once.
        """
        source, places = self._source, [*map(self._place, columns)]
        plain = self.arrays([source.reading(place, thorough=False) for place in places])
        keys = {i: source.key(place) for i, place in enumerate(places) if not _are_usable(plain[i])}
        cells = dict(zip(keys, self.arrays([cell for cell, _ in keys.values()]), strict=True))
        for i, values in enumerate(plain):
            if coded := keys[i][1](cells.pop(i)) if i in keys else None:
                spelled = source.style(places[i], coded[0]).read(coded[0])[coded[1]]
                values = np.where(np.isnan(values), spelled, values)
            yield columns[i], values, coded

    def _coded(self, column: str) -> Coded:
        cell, decode = self._source.key(self._place(column))
        return decode(self.arrays([cell])[0])


def _are_usable(numbers: np.ndarray) -> bool:
    return bool((abs(numbers) <= MAX_REWARD).all())


def _are_strays(odd: Mapping[str, int], values: int, numbers: int) -> bool:
    """Whether these texts, each with its rows, are faults among numbers and not categories."""
    if all(marks(text) or text in ERRORS for text in odd):
        return True
    return values > 10 * len(odd) + 2 or (sum(odd.values()) == 1 and numbers >= 20)
