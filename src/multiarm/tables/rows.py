"""A table as SQL: expressions that check their cells, and the search for the row at fault."""

import copy
import math
import re
from collections.abc import Iterable, Sequence
from typing import NoReturn, Self

import numpy as np

from multiarm import checks
from multiarm.checks import MAX_REWARD, InputError, show
from multiarm.tables import cells, names
from multiarm.tables.cells import PADDING, literal
from multiarm.tables.database import FAULT
from multiarm.tables.files import File
from multiarm.tables.memory import Memory
from multiarm.tables.names import TOTALS, TOTALS_REMEDY

# Why a cell is refused: in words, or the limits of the number that it should have been.
Fault = str | tuple[float, float]
_NO_NAME = "but every row needs a name there. Fill it in, or delete the row."


class Rows:
    """The streaming half of `Table`.

    Build expressions with `number_sql`, `text_sql` and `label_sql`, and run them with `query`.
    A bad cell stops the query, and only then is its row looked for.
    """

    def __init__(self, source: File | Memory, case: str | None, totals: str | None) -> None:
        self._source, self._case, self._totals = source, case, totals
        self._places = list(source.names)
        self.columns = [name.strip(PADDING) or f"column{i + 1}" for i, name in source.names.items()]
        self._alike: dict[str, list[int]] = {}
        for i, name in enumerate(self.columns):
            self._alike.setdefault(names.key(name), []).append(i)
        self._faults: list[tuple[str, str, Fault]] = []
        self._where = f"NOT {self._is_total()}" if totals == "skip" else "true"

    def __contains__(self, column: object) -> bool:
        return names.key(str(column)) in self._alike

    def find(self, column: str) -> str:
        """The column's name as it is written, whatever its case and padding."""
        return self.columns[self._index(column)]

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
        bad = f"({when}) AND ({cells.first_reading(readings)} {within}) IS NOT TRUE"
        tries = " ".join(f"WHEN {each} {within} THEN {each}" for each in readings)
        stop = self._stop(column, bad, (low, high))
        return f"(CASE WHEN {when} THEN CASE {tries} ELSE {stop} END END)"

    def text_sql(self, column: str) -> str:
        """SQL for the column as trimmed text, NULL where it is empty."""
        return f"({self._source.text_sql(self._place(column))})"

    def label_sql(self, column: str, *, when: str = "true") -> str:
        """As `text_sql`, but an empty cell stops the query. Then call `check_labels`."""
        text = self.text_sql(column)
        stop = self._stop(column, f"({when}) AND {text} IS NULL", _NO_NAME)
        if self._case == "merge":
            found = self.query(f"SELECT DISTINCT {text} AS t FROM rows WHERE t IS NOT NULL")["t"]
            changes = [
                f"WHEN {literal(old)} THEN {literal(new)}"
                for old, new in names.merged(found).items()
                if old != new
            ]
            text = f"CASE {text} {' '.join(changes)} ELSE {text} END" if changes else text
        return f"(CASE WHEN {when} THEN CASE WHEN {text} IS NULL THEN {stop} ELSE {text} END END)"

    def among_sql(self, column: str, values: Iterable[str]) -> str:
        """An SQL condition: the cell is one of these texts, in any case."""
        listed = ", ".join(literal(value.lower()) for value in values) or "NULL"
        return f"coalesce(lower({self.text_sql(column)}) IN ({listed}), false)"

    def check_labels(self, column: str, found: Iterable[str]) -> list[str]:
        """The distinct names in natural order, unless one is a total or two differ only in case."""
        ordered = names.natural_order(found)
        seen: dict[str, str] = {}
        for name in ordered:
            twin = seen.setdefault(names.key(name), name)
            if self._totals != "keep" and re.fullmatch(TOTALS, name):
                remedy = "Delete it." if self._totals else TOTALS_REMEDY
                fault = f"which looks like a totals row. {remedy}"
            elif self._case is None and twin != name:
                fault = (
                    f"which differs from {show(twin)} only in case or in how it was typed. Spell "
                    'them alike, or say case="merge" for one name or case="keep" for two (--case).'
                )
            else:
                continue
            self.refuse(column, f"{self.text_sql(column)} = {literal(name)}", fault)
        return ordered

    def refuse(self, column: str, condition: str, fault: Fault) -> NoReturn:
        """Raise "Row 7 of 'f.csv': 'clicks' is '9', <fault>" for the first row that meets SQL."""
        source, name = self._source, show(self.find(column))
        numeric = isinstance(fault, tuple)
        number = cells.first_reading(source.readings(self._place(column))) if numeric else "NULL"
        found = source.fetch(
            f"SELECT place, {self.text_sql(column)} AS t, {number} AS n, {self._is_total()} AS s "
            "FROM (SELECT row_number() OVER () - 1 AS place, * FROM rows) "
            f"WHERE CASE WHEN {self._where} THEN {condition} END LIMIT 1"
        )
        if not len(found["place"]):
            raise InputError(f"A cell of {name} in {source.label} is refused, {fault}")
        index, text, value, is_total = (each.tolist()[0] for each in found.values())
        if is_total and self._totals is None and (numeric or text is None):
            fault = f"in what looks like a totals row. {TOTALS_REMEDY}"
        elif isinstance(fault, tuple):
            fault = cells.number_fault(text, value, *fault)
        raise InputError(
            f"Row {source.row_number(index):,} of {source.label}: {name} is "
            f"{'empty' if text is None else show(text)}, {fault}"
        ) from None

    def _is_total(self) -> str:
        """An SQL condition: the first filled cell of the row calls it a total."""
        first = ", ".join(map(self._source.text_sql, self._places[:5]))
        return f"regexp_full_match(coalesce({first}, ''), '{TOTALS}')"

    def _stop(self, column: str, condition: str, fault: Fault) -> str:
        """SQL that ends the query, and tells `query` what to look for."""
        self._faults.append((column, condition, fault))
        return f"error('{FAULT}{len(self._faults) - 1}')"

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
        return list(self.query(_selection(expressions)).values()) if expressions else []

    def _index(self, column: str) -> int:
        alike = self._alike.get(names.key(str(column)))
        if not alike:
            raise checks.unknown("column", column, self.columns)
        found = [i for i in alike if self.columns[i] == column] or alike
        if len(found) > 1:
            raise InputError(
                f"Columns {found[0] + 1} and {found[1] + 1} of {self._source.label} are both "
                f"named {show(column)}. Rename one."
            )
        return found[0]

    def _place(self, column: str) -> int:
        return self._places[self._index(column)]


def _selection(expressions: Sequence[str]) -> str:
    return f"SELECT {', '.join(f'{each} AS v{i}' for i, each in enumerate(expressions))} FROM rows"
