"""Named columns of checked cells, as arrays or as SQL, whatever they were read from."""

import copy
import math
import os
import re
import unicodedata
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import numpy as np

from multiarm import checks
from multiarm.checks import MAX_REWARD, InputError, show
from multiarm.tables import cells, files
from multiarm.tables.cells import PADDING, TOTALS, literal
from multiarm.tables.database import Database
from multiarm.tables.distinct import distinct
from multiarm.tables.memory import Memory, columns_of, read_sheet

# Any stands for data frames, whose libraries are not dependencies.
TableSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Table | Any"

_TOTALS_REMEDY = (
    'Delete it, or say totals="skip" to leave it out or totals="keep" if it is data (--totals).'
)


class Table:
    """A file, a data frame or a dict of columns. See docs/files.md for the rules and options.

    Read whole columns with `numbers`, `texts`, `labels`, `matrix` and `features`. To stream,
    build expressions with `number_sql`, `text_sql` and `label_sql`, and run them with `query`
    or `chunks`. Either way, a bad cell raises an InputError that names its row.

    >>> table = Table({"Arm": ["a", "b", "a"], "Click": ["yes", "no", "50%"]})
    >>> arm, click = table.label_sql("arm"), table.number_sql("click", 0, 1)
    >>> table.query(f"SELECT {arm} AS arm, sum({click}) AS n FROM rows GROUP BY 1 ORDER BY 1")
    {'arm': array(['a', 'b'], dtype=object), 'n': array([1.5, 0. ])}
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
    ) -> None:
        if isinstance(source, Table):
            self.__dict__.update(source.__dict__)
            return
        for name, value, allowed in [
            ("decimal mark", decimal, (".", ",")),
            ("delimiter", delimiter, (",", ";", "\t", "|", ":", " ")),
            ("case option", case, ("merge", "keep")),
            ("totals option", totals, ("skip", "keep")),
        ]:
            if value is not None and value not in allowed:
                raise checks.unknown(name, value, allowed)
        if not isinstance(header, bool | None):
            header = checks.whole("header", header, 1, 100)
        self._source = _open(source, encoding, decimal, sheet, header, delimiter)
        self._case, self._totals = case, totals
        written = {at: name.strip(PADDING) for at, name in self._source.names.items()}
        self._places = list(written)
        self.columns: list[str] = [name or f"column{at + 1}" for at, name in written.items()]
        self._unnamed = [not name for name in written.values()]
        self._by_key: dict[str, list[int]] = {}
        for i, name in enumerate(self.columns):
            self._by_key.setdefault(_key(name), []).append(i)
        self._faults: list[tuple[str, str, str, float, float]] = []
        self._where = "true"
        if totals == "skip":
            first = f"coalesce({', '.join(map(self._source.text_sql, self._places))}, '')"
            self._where = f"NOT regexp_full_match({first}, '{TOTALS}')"

    def __repr__(self) -> str:
        return f"<Table: {self._source.label}, with columns {show(self.columns)}>"

    def __contains__(self, column: object) -> bool:
        return _key(str(column)) in self._by_key

    def find(self, column: str) -> str:
        """The column's name as it is written, whatever its case and padding."""
        return self.columns[self._index(column)]

    def without(self, column: str, values: Iterable[str]) -> "Table":
        """This table less the rows that hold one of these texts, in any case, in the column."""
        return self.where(f"NOT {self.among_sql(column, values)}")

    def where(self, condition: str) -> "Table":
        """The rows that meet an SQL condition. The cells of the others are never checked."""
        table = copy.copy(self)
        table._where = f"({self._where}) AND ({condition})"
        return table

    def numbers(self, column: str, low: float = -math.inf, high: float = math.inf) -> np.ndarray:
        """The column as float64. It may be the caller's own array, so do not write to it."""
        if memory := self._memory():
            values = memory.numbers(self._place(column))
            least, most = max(low, -MAX_REWARD), min(high, MAX_REWARD)
            if not values.size or least <= values.min() <= values.max() <= most:
                return values
        return self._select([self.number_sql(column, low, high)])[0]

    def texts(self, column: str) -> list[str]:
        """The column as trimmed text; an empty cell is ""."""
        texts, codes = self._texts(column)
        return np.array([text or "" for text in texts], object)[codes].tolist()

    def labels(self, column: str) -> tuple[list[str], np.ndarray]:
        """Arm names in natural order (2 before 10), and each row's place among them."""
        found, codes = self._texts(column)
        texts = [text for text in found if text is not None]
        if len(texts) < len(found):
            self._select([self.label_sql(column)])  # raises, with the row
        if self._case == "merge":
            spellings = _spellings(texts)
            texts = [spellings[_key(text)] for text in texts]
        names = self.check_labels(column, texts)
        if names == texts:
            return names, codes
        places = {name: i for i, name in enumerate(names)}
        return names, np.array([places[text] for text in texts], np.intp)[codes]

    def matrix(self) -> tuple[list[str], np.ndarray]:
        """The names and the numbers [row, column] of every column but a data frame's index."""
        names = self.columns
        if len(names) > 1 and (names[0] == "Unnamed: 0" or self._unnamed[:2] == [True, False]):
            names = names[1:]
        names = [name for name in names if name != "__index_level_0__"]
        if self._memory():
            columns = [self.numbers(name) for name in names]
        else:
            columns = self._select([self.number_sql(name) for name in names])
        if not columns or not len(columns[0]):
            raise InputError(f"There are no rows in {self._source.label}. Add at least one.")
        values = np.column_stack(columns)
        above, last = values[:-1], values[-1]
        summed = len(above) > 2 and np.allclose(above.sum(axis=0), last, atol=0)
        if summed and self._totals != "keep" and (last > above.max(axis=0)).any():
            if self._totals == "skip":
                return names, above
            raise InputError(
                f"The last row of {self._source.label}, {show(last.tolist())}, is the sum of the "
                f"others, so it looks like a totals row. {_TOTALS_REMEDY}"
            )
        return names, values

    def features(self, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """Each column as float64 with NaN for empty cells, or else as objects: str or None."""
        numbers = [self._source.number_sql(self._place(column)) for column in columns]
        texts = [self.text_sql(column) for column in columns]
        # A word that is also a truth value, such as the category "n", counts only in company.
        bad = [
            f"{n} IS NULL AND lower({t}) NOT IN {_MISSING}"
            for n, t in zip(numbers, texts, strict=True)
        ]
        wordy = (
            self._select([f"coalesce(bool_or({each}), false)" for each in bad]) if columns else []
        )
        chosen = [t if w[0] else n for n, t, w in zip(numbers, texts, wordy, strict=True)]
        found = {}
        for column, values, fault in zip(columns, self._select(chosen), bad, strict=True):
            empty = np.ma.getmaskarray(values)
            values = np.where(
                empty, None if values.dtype == object else np.nan, np.ma.getdata(values)
            )
            if values.dtype == object and all(map(cells.is_number, set(values[~empty]))):
                self._refuse(column, fault, "number")
            found[self.find(column)] = values
        return found

    def number_sql(
        self, column: str, low: float = -math.inf, high: float = math.inf, *, when: str = "true"
    ) -> str:
        """SQL for the column as a DOUBLE; a bad cell stops the query with an InputError.

        Rows that fail the SQL condition `when` give NULL and are not checked. To use the value
        several times, name it in a subquery, so that it is read once.
        """
        number = self._source.number_sql(self._place(column))
        least, most = float(max(low, -MAX_REWARD)), float(min(high, MAX_REWARD))
        good = f"{{}} BETWEEN '{least!r}'::DOUBLE AND '{most!r}'::DOUBLE"
        return self._guarded(column, number, good, when, "number", low, high)

    def text_sql(self, column: str) -> str:
        """SQL for the column as trimmed text, NULL where it is empty."""
        return f"({self._source.text_sql(self._place(column))})"

    def label_sql(self, column: str, *, when: str = "true") -> str:
        """As `text_sql`, but an empty cell stops the query. Then call `check_labels`."""
        text = self.text_sql(column)
        if self._case == "merge":
            found = self.query(f"SELECT DISTINCT {text} AS t FROM rows WHERE t IS NOT NULL")["t"]
            spellings = _spellings(found)
            cases = [
                f"WHEN {literal(t)} THEN {literal(spellings[_key(t)])}"
                for t in found
                if spellings[_key(t)] != t
            ]
            text = f"CASE {text} {' '.join(cases)} ELSE {text} END" if cases else text
        return self._guarded(column, text, "{} IS NOT NULL", when, "label")

    def among_sql(self, column: str, values: Iterable[str]) -> str:
        """An SQL condition: the cell is one of these texts, in any case."""
        listed = ", ".join(literal(value.lower()) for value in values) or "NULL"
        return f"coalesce(lower({self.text_sql(column)}) IN ({listed}), false)"

    def check_labels(self, column: str, names: Iterable[str]) -> list[str]:
        """The distinct names in natural order, unless one is a total or two differ only in case."""
        ordered = sorted(set(names), key=_natural)
        seen: dict[str, str] = {}
        for name in ordered:
            twin = seen.setdefault(_key(name), name)
            if self._totals != "keep" and re.fullmatch(TOTALS, name):
                fault = f"which looks like a totals row. {_TOTALS_REMEDY}"
            elif self._case is None and twin != name:
                fault = (
                    f"which differs from {show(twin)} only in case or spacing. Spell them alike, "
                    'or say case="merge" if they are one or case="keep" if they are two (--case).'
                )
            else:
                continue
            self.refuse(column, f"{self.text_sql(column)} = {literal(name)}", fault)
        return ordered

    def query(self, sql: str) -> dict[str, np.ndarray]:
        """Run a SELECT over `rows`, in one pass. A result column with NULLs is a masked array."""
        return self._fetch(sql)

    def chunks(self, expressions: Sequence[str], size: int = 1 << 20) -> Iterator[list[np.ndarray]]:
        """One array for each expression, `size` rows at a time in file order, in bounded memory."""
        name, database = f"chunks_{uuid.uuid4().hex}", self._source.database
        self._fetch(_selection(expressions), into=f"CREATE TABLE {name} AS")
        try:
            for start in range(0, database.rows(f"SELECT count(*) FROM {name}")[0][0], size):
                part = f"FROM {name} WHERE rowid >= {start} AND rowid < {start + size}"
                yield list(database.connection.execute(part).fetchnumpy().values())
        finally:
            database.rows(f"DROP TABLE {name}")

    def refuse(self, column: str, condition: str, fault: str) -> NoReturn:
        """Raise "Row 7 of 'f.csv': 'clicks' is '9', <fault>" for the first row that meets the SQL."""
        self._refuse(column, condition, fault)

    def _refuse(
        self,
        column: str,
        condition: str,
        fault: str,
        low: float = -math.inf,
        high: float = math.inf,
    ) -> NoReturn:
        source = self._source
        number = source.number_sql(self._place(column)) if fault == "number" else "NULL"
        first = f"coalesce({', '.join(map(source.text_sql, self._places[:3]))}, '')"
        found = source.fetch(
            f"SELECT at_row, {self.text_sql(column)}, {number} AS n, {first} AS leftmost "
            "FROM (SELECT row_number() OVER () - 1 AS at_row, * FROM rows) "
            f"WHERE CASE WHEN {self._where} THEN {condition} END LIMIT 1"
        )
        if not len(found["at_row"]):
            raise InputError(
                f"In {source.label}, a cell of {show(self.find(column))} is refused, {fault}"
            )
        index, text, value, leftmost = (each.tolist()[0] for each in found.values())
        if fault in ("number", "label") and self._totals is None and re.fullmatch(TOTALS, leftmost):
            fault = f"in what looks like a totals row. {_TOTALS_REMEDY}"
        elif fault == "number":
            fault = cells.number_fault(text, value, low, high)
        elif fault == "label":
            fault = "but every row needs a name there. Fill it in, or delete the row."
        raise InputError(
            f"Row {source.row_number(index):,} of {source.label}: {show(self.find(column))} is "
            f"{'empty' if text is None else show(text)}, {fault}"
        ) from None

    def _guarded(
        self,
        column: str,
        value: str,
        good: str,
        when: str,
        kind: str,
        low: float = -math.inf,
        high: float = math.inf,
    ) -> str:
        """SQL that stops at a bad cell, naming the fault that `_fetch` then looks for."""
        test = good.format(f"({value})")
        self._faults.append((column, f"({when}) AND ({test}) IS NOT TRUE", kind, low, high))
        stop = f"error('{files.FAULT}{len(self._faults) - 1}')"
        return f"(CASE WHEN {when} THEN CASE WHEN {test} THEN {value} ELSE {stop} END END)"

    def _fetch(self, sql: str, into: str = "") -> dict[str, np.ndarray]:
        import duckdb

        try:
            return self._source.fetch(sql, self._where, into)
        except duckdb.InvalidInputException as error:
            if fault := re.search(rf"{files.FAULT}(\d+)", str(error)):
                self._refuse(*self._faults[int(fault[1])])
            raise

    def _select(self, expressions: Sequence[str]) -> list[np.ndarray]:
        return list(self.query(_selection(expressions)).values()) if expressions else []

    def _memory(self) -> Memory | None:
        """The source, where its arrays can be used as they are."""
        return self._source if isinstance(self._source, Memory) and self._where == "true" else None

    def _texts(self, column: str) -> tuple[list[str | None], np.ndarray]:
        if memory := self._memory():
            return memory.texts(self._place(column))
        return distinct(self._select([self.text_sql(column)])[0])

    def _index(self, column: str) -> int:
        alike = self._by_key.get(_key(str(column)))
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


_MISSING = ("na", "n/a", "null", "?")


def _selection(expressions: Sequence[str]) -> str:
    return f"SELECT {', '.join(f'{each} AS v{i}' for i, each in enumerate(expressions))} FROM rows"


def _key(name: str) -> str:
    """What is left of a name without its case and spacing."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().strip(PADDING).split())


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """One spelling for each name, whatever the order of the rows."""
    return {_key(name): name for name in sorted(names, reverse=True)}


def _natural(name: str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _open(
    source: Any,
    encoding: str | None,
    decimal: str | None,
    sheet: str | int | None,
    header: bool | int | None,
    delimiter: str | None,
) -> files.File | Memory:
    """A file's first bytes tell its format, since its name may not."""
    database = Database()
    if not isinstance(source, str | os.PathLike):
        return Memory(columns_of(source), database, decimal)
    path = Path(os.path.expanduser(source))
    if not os.path.isfile(path):
        raise InputError(f"There is no file {show(str(source))}. Give the path of a local file.")
    with files.opened(path) as stream:
        head = stream.read(files.HEAD_BYTES)
    if head.startswith(b"PAR1\x15"):
        return files.Parquet(path, database, decimal)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_sheet(path, database, decimal, sheet, header)
    if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', head):
        return files.JsonLines(path, database)
    encoding = files.find_encoding(head, encoding)
    return files.Delimited(path, database, decimal, encoding, header, delimiter)
