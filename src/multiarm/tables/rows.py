"""A table as SQL: expressions that check their cells, and the search for the row at fault."""

import copy
import math
import re
from collections.abc import Sequence
from typing import NoReturn, Self

import numpy as np

from multiarm.checks import MAX_REWARD, InputError, show, unknown
from multiarm.tables.cells import PADDING
from multiarm.tables.names import TOTALS, TOTALS_REMEDY, key
from multiarm.tables.source import FAULT, Source
from multiarm.tables.spelling import first_reading, number_fault

# Why a cell is refused: in words, or the limits of the number that it should have been.
Fault = str | tuple[float, float]


class Rows:
    """The streaming half of `Table`.

    Build expressions with the `_sql` methods, and run them with `query`.
    A bad cell stops the query, and only then is its row looked for.
    """

    def __init__(self, source: Source, totals: str | None) -> None:
        self._source, self.totals = source, totals
        self._names = {
            i: text.strip(PADDING) or f"column{i + 1}" for i, text in source.names.items()
        }
        self._alike: dict[str, list[int]] = {}
        for place, name in self._names.items():
            self._alike.setdefault(key(name), []).append(place)
        self._faults: list[tuple[str, str, Fault]] = []
        self._where = f"NOT {self._is_total()}" if totals == "skip" else "true"

    def __contains__(self, column: object) -> bool:
        return key(str(column)) in self._alike

    def find(self, column: str) -> str:
        """The column's name as it is written, whatever its case and padding."""
        return self._names[self._place(column)]

    def where(self, condition: str) -> Self:
        """The rows that meet an SQL condition. The cells of the others are never checked."""
        table = copy.copy(self)
        table._where = f"({self._where}) AND ({condition})"
        return table

    def number_sql(
        self, column: str, low: float = -math.inf, high: float = math.inf, *, when: str = "true"
    ) -> str:
        """SQL for the column as a DOUBLE; a bad cell stops the query with an InputError.

        Rows that fail the SQL condition `when` give NULL and are not checked. To use the value
        several times, name it in a subquery, so that it is read once.
        """
        readings = self._source.readings(self._place(column))
        least, most = float(max(low, -MAX_REWARD)), float(min(high, MAX_REWARD))
        within = f"BETWEEN '{least!r}'::DOUBLE AND '{most!r}'::DOUBLE"
        bad = f"({when}) AND ({first_reading(readings)} {within}) IS NOT TRUE"
        tries = " ".join(f"WHEN {each} {within} THEN {each}" for each in readings)
        self._faults.append((column, bad, (low, high)))
        stop = f"error('{FAULT}{len(self._faults) - 1}')"  # tells `query` what to look for
        return f"(CASE WHEN {when} THEN CASE {tries} ELSE {stop} END END)"

    def text_sql(self, column: str) -> str:
        """SQL for the column as trimmed text, NULL where it is empty."""
        return f"({self._source.text_sql(self._place(column))})"

    def cell_sql(self, column: str) -> str:
        """SQL for the column as it is written. Group by it, and give the results to `named`."""
        return self._source.cell_sql(self._place(column))

    def position_sql(self) -> str:
        """SQL for a number that counts the rows in order, from 1."""
        return self._source.position

    def refuse(self, column: str, condition: str, fault: Fault) -> NoReturn:
        """Raise "Row 7 of 'f.csv': 'clicks' is '9', <fault>" for the first row that meets SQL."""
        source, name = self._source, show(self.find(column))
        numeric = isinstance(fault, tuple)
        number = first_reading(source.readings(self._place(column))) if numeric else "NULL"
        found = source.fetch(
            f"SELECT place, {self.text_sql(column)} AS t, {number} AS n, {self._is_total()} AS s "
            "FROM (SELECT row_number() OVER () - 1 AS place, * FROM rows) "
            f"WHERE CASE WHEN {self._where} THEN {condition} END LIMIT 1"
        )
        if not len(found["place"]):
            raise InputError(f"A cell of {name} in {source.label} is refused, {fault}")
        index, text, value, is_total = (each.tolist()[0] for each in found.values())
        if is_total and self.totals is None and (numeric or text is None):
            fault = f"in what looks like a totals row. {TOTALS_REMEDY}"
        elif isinstance(fault, tuple):
            fault = number_fault(text, value, *fault)
        raise InputError(
            f"Row {source.row_number(index):,} of {source.label}: {name} is "
            f"{'empty' if text is None else show(text)}, {fault}"
        ) from None

    def _is_total(self) -> str:
        """An SQL condition: the first filled cell of the row calls it a total."""
        first = ", ".join(map(self._source.text_sql, list(self._names)[:5]))
        return f"regexp_full_match(coalesce({first}, ''), '{TOTALS.pattern}')"

    def query(self, sql: str) -> dict[str, np.ndarray]:
        """Run a SELECT over `rows`, in one pass. A result column with NULLs is a masked array."""
        import duckdb

        try:
            return self._source.fetch(sql, self._where)
        except duckdb.InvalidInputException as error:
            if fault := re.search(rf"{FAULT}(\d+)", str(error)):
                self.refuse(*self._faults[int(fault[1])])
            raise

    def _select(self, expressions: Sequence[str]) -> list[np.ndarray]:
        listed = ", ".join(f"{each} AS v{i}" for i, each in enumerate(expressions))
        return list(self.query(f"SELECT {listed} FROM rows").values()) if listed else []

    def _place(self, column: str) -> int:
        alike = self._alike.get(key(str(column)))
        if not alike:
            raise unknown("column", column, self._names.values())
        found = [place for place in alike if self._names[place] == column] or alike
        if len(found) > 1:
            raise InputError(
                f"Columns {found[0] + 1} and {found[1] + 1} of {self._source.label} are both "
                f"named {show(column)}. Rename one."
            )
        return found[0]
