"""Columns to compute with, grouped aggregation, and the search for the row at fault."""

import copy
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn, Self, TypeAlias

import numpy as np

from multiarm.checks import MAX_REWARD, InputError, show, unknown
from multiarm.tables.cells import as_text, as_texts
from multiarm.tables.formula import Column
from multiarm.tables.memory import Memory
from multiarm.tables.names import (
    MARKERS,
    MISSING,
    TOTALS,
    column_names,
    first_fault,
    key,
    merged,
    natural_order,
    totals_remedy,
)
from multiarm.tables.scans import Scan
from multiarm.tables.source import BadNumber, Coded, Measure, Regrouping
from multiarm.tables.spelling import marks, number_fault
from multiarm.tables.times import DATE

Source: TypeAlias = Memory | Scan
Labels: TypeAlias = tuple[list[str], np.ndarray]
# Why a cell is refused: in words, or the limits of the number that it should have been.
Fault: TypeAlias = str | tuple[float, float]


class Names(NamedTuple):
    """A column of names to group by."""

    column: str
    markers: bool = False  # whether NA and the like may be names
    empty: str = ""  # the name of an empty cell, which is otherwise refused
    field: str | None = None  # where the cells are JSON objects, the key that holds the name


class Groups(NamedTuple):
    """An entry for each group, in no order. Cells spelled in several ways may repeat a key."""

    names: dict[str, list[str]]  # for a key that is a column of names, what its numbers stand for
    columns: dict[str, np.ndarray]  # the keys and the measures


class Rows:
    """The half of `Table` that takes a file of any size in one pass.

    `number`, `matches` and `position` give columns that NumPy's operators combine. For a file
    nothing is read until one goes to `aggregate` or `refuse`.
    """

    _order: np.ndarray | None = None

    def __init__(self, source: Source, case: str | None, totals: str | None, is_file: bool) -> None:
        self._source, self.case, self.totals, self._is_file = source, case, totals, is_file
        self._names = column_names(source.names)
        self._alike: dict[str, list[int]] = {}
        for place, name in self._names.items():
            self._alike.setdefault(key(name), []).append(place)

    def __contains__(self, column: object) -> bool:
        return key(str(column)) in self._alike

    def find(self, column: str) -> str:
        """The column's name as it is written, whatever its case and padding."""
        return self._names[self._place(column)]

    def where(self, condition: Column) -> Self:
        """The rows that meet a condition. The cells of the others are never checked."""
        return self._with(_source=self._source.where(condition))

    def loaded(self, rows: int | None = None) -> Self:
        """The first rows, or all, in memory. Its columns are then arrays."""
        return self._with(_source=self._source.loaded(rows))

    def head(self, rows: int) -> Self:
        """The first rows. Unlike `loaded`, it leaves a file where it is."""
        return self._with(_source=self._source.head(rows))

    def reordered(self, order: np.ndarray) -> Self:
        """The same rows, which `arrays` gives in this order. It cannot be filtered again."""
        return self._with(_order=order)

    def number(
        self,
        column: str,
        low: float = -math.inf,
        high: float = math.inf,
        blank: float | None = None,
    ) -> Column:
        """The column as numbers from low to high. An empty cell is refused, or else is `blank`."""
        with self._naming_bad_numbers():
            limits = float(max(low, -MAX_REWARD)), float(min(high, MAX_REWARD))
            return self._source.number(self._place(column), *limits, blank)

    def matches(self, column: str, pattern: str) -> Column:
        """Whether each whole trimmed cell fits a regular expression. "" fits an empty one."""
        return self._source.matches(self._place(column), pattern)

    def position(self) -> Column:
        """A number that counts the rows in order, from 1."""
        return self._source.position()

    def identity(self, column: str, anonymous: bool = True) -> Column:
        """A key that rows share if their cells are alike. An `anonymous` row's is its own."""
        return self._source.identity(self._place(column), anonymous)

    def time(self, column: str, strict: bool = False) -> Column | None:
        """Seconds since 1970, and 0 for any other cell. None for a column that holds no dates.

        If `strict`, a date that is written in another way than the rest is refused.
        """
        with self._naming_bad_numbers():
            return self._source.time(self._place(column), strict)

    def aggregate(
        self, by: Mapping[str, Names | str | Column], measures: Iterable[Measure], *then: Regrouping
    ) -> Groups:
        """A key is a column of names, or numbers. The measure ("n", "sum", 1) counts rows.

        Each function in `then` groups the groups, and must keep the keys that are names.
        """
        keys, decoders = dict[str, Column](by), {}
        for name, each in by.items():
            if isinstance(names := Names(each) if isinstance(each, str) else each, Names):
                place = self._place(names.column)
                keys[name], decode = self._source.key(place, names.field, trimmed=bool(then))
                decoders[name] = names, decode
        with self._naming_bad_numbers():
            groups = Groups({}, self._source.aggregate(keys, measures, then))
        for name, column in groups.columns.items():
            if name in decoders:
                names, decode = decoders[name]
                groups.names[name], groups.columns[name] = self._named(names, decode(column))
            elif column.dtype == bool:  # as arrays give a condition
                groups.columns[name] = column.astype(np.intp)
        return groups

    def arrays(self, columns: Sequence[Column]) -> list[np.ndarray]:
        """Columns, read into memory in one pass."""
        with self._naming_bad_numbers():
            found = self._source.select(columns)
        return found if self._order is None else [column[self._order] for column in found]

    def size(self) -> int:
        """The number of rows, which takes a pass over a file."""
        found = self.aggregate({"all": 0 * self.position()}, [("rows", "sum", 1)])
        return int(found.columns["rows"].sum())

    def refuse(self, column: str, condition: Column, fault: Fault) -> NoReturn:
        """Raise "Row 7 of 'f.csv': 'clicks' is '9', <fault>" for the first row with a condition."""
        source, place = self._source, self._place(column)
        cell, decode = source.key(place)
        row, (cells, value, is_total) = source.first(
            condition, [cell, source.reading(place), self._is_total()]
        )
        values, codes = decode(cells)
        text, name = as_text(values[codes[0]]), self._names[place]
        if is_total[0] and self.totals is None and (isinstance(fault, tuple) or not text):
            fault = f"in what looks like a totals row. {totals_remedy(None)}"
        elif isinstance(fault, tuple):
            fault = number_fault(text, value[0], *fault)
        error = InputError(f"{row}: {show(name)} is {show(text) if text else 'empty'}, {fault}")
        # A caller may know further remedies.
        vars(error).update(column=name, is_empty=text.lower() in MARKERS and not is_total[0])
        try:
            raise error from None
        finally:
            del error  # in a cycle with this frame, it would keep the copies of a file on disk

    def _with(self, **changes: Any) -> Self:
        vars(table := copy.copy(self)).update(changes)
        return table

    def _refuse_cell(self, column: str, cell: object, fault: Fault) -> NoReturn:
        self.refuse(column, self.matches(column, re.escape(as_text(cell))), fault)

    @contextmanager
    def _naming_bad_numbers(self) -> Iterator[None]:
        try:
            yield
        except BadNumber as bad:
            if len(bad.args) == 1:
                name = self._names[bad.args[0]]
                unread = (self.time(name) == 0) & self.matches(name, DATE)
                self.refuse(name, unread, "unlike the other dates. Write them all one way.")
            place, low, high, blank = bad.args
            value = self._source.reading(place)
            good = (value >= low) & (value <= high)
            if blank is not None:
                good = good | self._source.matches(place, MISSING)
            self.refuse(self._names[place], ~good, (low, high))

    def _spelled(self, values: list[Any]) -> list[str]:
        """Cells as text, with one spelling for those that are the same."""
        texts = as_texts(values)
        if self.case == "merge":
            return [*map(merged(texts).__getitem__, texts)]
        if self.case is None and self._is_file:  # macOS stores an accent apart from its letter
            return [unicodedata.normalize("NFC", text) for text in texts]
        return texts

    def _named(self, names: Names, cells: Coded) -> Labels:
        """Checked names in natural order, and each cell's place among them."""
        values, codes = cells
        ordered = natural_order(texts := [text or names.empty for text in self._spelled(values)])
        fault = None if names.empty else first_fault(ordered, self.case, self.totals, names.markers)
        if fault:
            self._refuse_cell(names.column, values[texts.index(fault[0])], fault[1])
        if ordered == texts:
            return ordered, codes
        places = {name: i for i, name in enumerate(ordered)}
        return ordered, np.array([places[text] for text in texts], np.intp).take(codes)

    def _is_total(self) -> Column:
        """Whether the first filled cell of the row calls it a total."""
        *others, last = list(self._names)[:5]
        is_total = self._source.matches(last, TOTALS.pattern)
        for place in reversed(others):
            empty = self._source.matches(place, "")
            is_total = self._source.matches(place, TOTALS.pattern) | (empty & is_total)
        return is_total

    def _place(self, column: str) -> int:
        if not (alike := self._alike.get(key(str(column)))):
            written, remedy = self._source.names.values(), ""
            if self._is_file and not any(written):
                remedy = (
                    f" The first row of {self._source.label} is data, so it has no header. Add one."
                )
            elif self._is_file and any(map(marks, written)):
                remedy = (
                    " If that first row is data, add a header, or say header=False (--header 0)."
                )
            raise InputError(f"{unknown('column', column, self._names.values())}{remedy}")
        found = [place for place in alike if self._names[place] == column] or alike
        if len(found) > 1:
            raise InputError(
                f"Columns {found[0] + 1} and {found[1] + 1} of {self._source.label} are both "
                f"named {show(column)}. Rename one."
            )
        return found[0]
