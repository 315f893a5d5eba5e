"""The rows of a file, as DuckDB scans them."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from multiarm.checks import InputError
from multiarm.tables import database
from multiarm.tables.cells import PADDING, as_texts, literal
from multiarm.tables.distinct import distinct
from multiarm.tables.formula import Column, Formula, sql
from multiarm.tables.memory import Memory
from multiarm.tables.names import MARKERS, MISSING
from multiarm.tables.source import SAMPLE_ROWS, BadNumber, Key, Measure, Regrouping
from multiarm.tables.spelling import Style
from multiarm.tables.times import DATE, DAY_LETTERS, seconds_sql, time_formats

_BAD_NUMBER = "multiarm found a bad number "
POSITION = "row_position"
# Cells that agree in all these tell the same of their column's style.
_SPELLING = ["strlen({})", "ascii({})", "instr({}, '.')", "instr({}, ',')", "suffix({}, '0')"]
_SPELLING += ["contains({}, '.000')", "try_cast({} AS DOUBLE) IS NULL"]


class File:
    """What differs between formats. `scan` is SQL for the rows, with columns c0, c1 and so on."""

    label: str
    names: dict[int, str]
    scan: Any
    decimal: str | None
    usual_mark: str | None = "."
    types: dict[int, str] = {}  # "number" or "time", for each column that is not text
    is_small = False  # whether it is better read into memory

    def cell(self, place: int) -> str:
        """SQL for a cell as it is fetched: a number, or else text."""
        return f"c{place}" if self.types.get(place) == "number" else f"(c{place}::VARCHAR)"

    def readings(self, place: int, style: Style) -> list[str]:
        """Ways to read the column as a DOUBLE, the cheapest first."""
        is_number = self.types.get(place) == "number"
        return [f"c{place}::DOUBLE"] if is_number else style.readings(self.cell(place))

    def numbered(self) -> str:
        """`scan`, with a column that counts the rows. This way holds it to one thread."""
        return f"(SELECT *, row_number() OVER () AS {POSITION} FROM {self.scan})"

    def loaded(self, rows: int | None = None) -> Memory:
        """The first rows in memory, or all."""
        cells = ", ".join(map(self.cell, self.names))
        return self.in_memory(self.fetch(f"SELECT {cells} FROM file LIMIT {rows or 'NULL'}"))

    def in_memory(self, cells: list[Any]) -> Memory:
        columns = dict(zip(self.names, cells, strict=True))
        return Memory(self.names, columns, self.locate, self.decimal, self.label, self.usual_mark)

    def fetch(self, query: str) -> list[np.ndarray]:
        """Run a query in which `file` stands for the rows."""
        import duckdb

        scan = self.scan
        try:
            rows = self.numbered() if POSITION in query else scan
            return database.fetch(f"WITH file AS NOT MATERIALIZED (FROM {rows}) {query}")
        except (duckdb.BinderException, duckdb.ParserException):
            raise  # no fault of the table
        except duckdb.Error as error:
            if bad := re.match(rf"Invalid Input Error: {_BAD_NUMBER}(.*)", str(error)):
                raise BadNumber(*json.loads(bad[1])) from None
            self.mend()
            if self.scan != scan:
                return self.fetch(query)
            raise InputError(
                f"Cannot read {self.label}. {str(error).splitlines()[0][:300]} Check or export it "
                "again."
            ) from error

    def mend(self) -> None:
        """After `scan` has failed, change it or name the fault, if the format allows."""

    def locate(self, index: int) -> str:
        """The row at this index, as the user knows it."""
        return f"Row {index + 1:,} of {self.label}"


@dataclass(frozen=True)
class Scan:
    """Those of a file's first rows that are `kept`. It has `Memory`'s methods, on formulas."""

    file: File
    sample: Memory
    names: dict[int, str]
    label: str
    kept: str = "true"
    limit: int | None = None
    _days: dict[int, list[str]] = field(default_factory=dict)
    _styles: dict[int, Style] = field(default_factory=dict)

    def is_text(self, place: int) -> bool:
        return place not in self.file.types

    def style(self, place: int, cells: list[Any] | None = None) -> Style:
        """The whole column's. Without its cells, that takes a pass for one of each spelling."""
        if cells is None and place not in self._styles:
            cell = self.file.cell(place)
            signs = ", ".join(sign.format(cell) for sign in _SPELLING)
            each = f"SELECT min({cell}) AS cell FROM file GROUP BY {signs}"
            (found,) = self.file.fetch(f"{each} ORDER BY count(*) DESC, cell LIMIT {SAMPLE_ROWS}")
            self._styles[place] = self.sample.style(place, found.tolist())
        return self._styles[place] if cells is None else self.sample.style(place, cells)

    def _first_style(self, place: int) -> Style:
        """What the first rows prove. It fails on a cell whose value later rows could change."""
        return replace(self.sample, usual_mark=None).style(place)

    def number(self, place: int, low: float, high: float, blank: float | None) -> Column:
        style = self._styles.get(place) or self._first_style(place)
        return Formula(self._number(style, place, low, high, blank))

    def _number(
        self, style: Style, place: int, low: float, high: float, blank: float | None
    ) -> str:
        within = f"BETWEEN {sql(low)} AND {sql(high)}"
        tries = [f"WHEN {each} {within} THEN {each}" for each in self.file.readings(place, style)]
        if blank is not None:
            tries.insert(-1, f"WHEN {sql(self.matches(place, MISSING))} THEN {sql(blank)}")
        stop = f"error('{_BAD_NUMBER}{json.dumps([place, low, high, blank])}')"
        return f"CASE {' '.join(tries)} ELSE {stop} END"

    def _fetch(self, query: str) -> list[np.ndarray]:
        """A number that fails in the style of the first rows is tried in that of all."""
        try:
            return self.file.fetch(query)
        except BadNumber as bad:
            if len(bad.args) == 1 or not self.is_text(place := bad.args[0]):
                raise
            styles = self._first_style(place), self.style(place)
            first, whole = (self._number(each, *bad.args) for each in styles)
            if (settled := query.replace(first, whole)) == query:
                raise
        return self._fetch(settled)

    def reading(self, place: int, thorough: bool = True) -> Column:
        style = self.style(place) if thorough and self.is_text(place) else self._first_style(place)
        readings = self.file.readings(place, style)
        # With `coalesce` alone, DuckDB would compute parts of all.
        tries = "".join(f"WHEN {each} IS NOT NULL THEN {each} " for each in readings)
        first = f"CASE {tries}END" if thorough else readings[0]
        return Formula(f"coalesce({first}, {sql(np.nan)})")

    def key(self, place: int, field: str | None = None, trimmed: bool = False) -> Key:
        cell = self.file.cell(place)
        if trimmed and self.is_text(place):
            # To compare a cell with a few usual names is quicker than to trim it.
            known = ", ".join(map(literal, self.sample.written(place)[:5])) or "NULL"
            cell = f"CASE WHEN {cell} IN ({known}) THEN {cell} ELSE {self._text(place)} END"
        if field is not None:
            path = literal("/" + field.replace("~", "~0").replace("/", "~1"))
            cell = f"CASE WHEN json_valid({cell}) THEN json_extract_string({cell}, {path}) END"
        return Formula(cell), distinct

    def identity(self, place: int, anonymous: bool) -> Column:
        cell, text = f"c{place}", self._text(place)
        if kind := self.file.types.get(place):
            plain = f"isfinite({cell}::DOUBLE)" if kind == "number" else f"{cell} IS NOT NULL"
        else:
            cell = self.file.cell(place)
            # The last character is slow to reach, and only a short word can be a marker.
            plain = (
                f"{cell} >= '0' AND {cell} < '~' AND NOT suffix({cell}, ' ') AND NOT "
                f"suffix({cell}, '\xa0') AND ({cell} < ':' OR strlen({cell}) > 9 "
                f"OR {cell}[-1] BETWEEN '0' AND '9')"
            )
        return Formula(
            f"CASE WHEN {plain} THEN hash({cell}) "
            f"WHEN lower({text}) NOT IN ({', '.join(map(literal, MARKERS))}) THEN hash({text}) "
            f"ELSE {f'hash({POSITION}, 0)' if anonymous else 0} END"
        )

    def time(self, place: int, strict: bool) -> Column | None:
        if self.file.types.get(place) == "time":
            return Formula(f"coalesce(epoch(c{place}), 0)")
        if not (formats := time_formats(self.sample.written(place), lambda: self.days(place))):
            return None
        odd = sql(self.matches(place, DATE)) if strict else "false"
        other = f"CASE WHEN {odd} THEN error('{_BAD_NUMBER}[{place}]') ELSE 0 END"
        return Formula(f"coalesce({seconds_sql(self.file.cell(place), formats)}, {other})")

    def days(self, place: int) -> list[str]:
        if place not in self._days:
            cell = self.file.cell(place)
            days = f"SELECT min({cell}) FROM file GROUP BY left({cell}, {DAY_LETTERS})"
            (found,) = self.file.fetch(f"{days} ORDER BY count(*) DESC LIMIT {SAMPLE_ROWS}")
            self._days[place] = as_texts(found.tolist())
        return self._days[place]

    def matches(self, place: int, pattern: str) -> Column:
        return Formula(f"regexp_full_match({self._text(place)}, {literal(pattern)})")

    def position(self) -> Column:
        return Formula(POSITION)

    def where(self, condition: Column) -> Self:
        return replace(self, kept=f"{self.kept} AND {sql(condition)}")

    def head(self, rows: int) -> Self:
        return replace(self, limit=min(rows, self.limit or rows))

    def loaded(self, rows: int | None = None) -> Memory:
        rows = self.head(rows).limit if rows else self.limit
        memory = (self.sample if rows and rows <= SAMPLE_ROWS else self.file).loaded(rows)
        memory = replace(memory, whole=self) if rows else memory
        if self.kept == "true":
            return memory
        return memory.where(self._fetch(f"SELECT {self.kept} FROM file LIMIT {memory.size}")[0])

    def select(self, columns: Sequence[Column]) -> list[np.ndarray]:
        listed = ", ".join(f"{sql(column)} AS s{i}" for i, column in enumerate(columns))
        return self._fetch(f"SELECT {listed} FROM {self._rows}") if columns else []

    def aggregate(
        self, keys: dict[str, Column], measures: Iterable[Measure], then: Sequence[Regrouping]
    ) -> dict[str, Any]:
        names, query = _grouped(keys, measures, self._rows)
        for regrouping in then:
            groups = {name: Formula(f"g{i}") for i, name in enumerate(names)}
            names, query = _grouped(*regrouping(groups), f"({query})")
        return dict(zip(names, self._fetch(query), strict=True))

    def first(self, condition: Column, columns: Sequence[Column]) -> tuple[str, list[Any]]:
        index, *values = self._fetch(
            f"SELECT place, {', '.join(map(sql, columns))} "
            f"FROM (SELECT row_number() OVER () - 1 AS place, * FROM {self._first_rows}) "
            f"WHERE CASE WHEN {self.kept} THEN {sql(condition)} END LIMIT 1"
        )
        return self.file.locate(int(index[0])), values

    @property
    def _first_rows(self) -> str:
        return "file" if self.limit is None else f"(FROM file LIMIT {self.limit})"

    @property
    def _rows(self) -> str:
        return f"(FROM {self._first_rows} WHERE {self.kept})"

    def _text(self, place: int) -> str:
        """SQL for what `as_text` makes of a cell."""
        cell = f"(c{place}::VARCHAR)"
        if not self.is_text(place):
            return rf"coalesce(regexp_replace({cell}, '\.0$|^-?nan$', ''), '')"
        # Trimming is slow, so cells with plain characters at both ends skip it.
        plain = f"{cell} >= '!' AND {cell} < '~' AND {cell}[-1] BETWEEN '!' AND '~'"
        return f"CASE WHEN {plain} THEN {cell} ELSE coalesce(trim({cell}, '{PADDING}'), '') END"


def _grouped(
    keys: dict[str, Column], measures: Iterable[Measure], rows: str
) -> tuple[list[str], str]:
    """The names of the keys and measures, and a query that gives them as g0, g1 and so on."""
    reads: dict[str, str] = {}
    wanted = {name: sql(key, reads) for name, key in keys.items()} | {
        name: "count(*)::DOUBLE" if isinstance(column, int) else f"{how}({sql(column, reads)})"
        for name, how, column in measures
    }
    read = ", ".join(f"{each} AS {name}" for each, name in reads.items())
    listed = ", ".join(f"{each} AS g{i}" for i, each in enumerate(wanted.values()))
    return [*wanted], f"SELECT {listed} FROM (SELECT {read} FROM {rows}) GROUP BY ALL"
