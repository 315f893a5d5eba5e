"""Named columns of checked cells, whatever they were read from."""

import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self, TypeAlias

import numpy as np

from multiarm.checks import MAX_REWARD, InputError, show, unknown, whole
from multiarm.tables.cells import as_text, literal
from multiarm.tables.delimited import Delimited
from multiarm.tables.distinct import distinct
from multiarm.tables.files import HEAD_BYTES, UTF8, find_encoding, opened
from multiarm.tables.memory import Memory, columns_of
from multiarm.tables.names import TOTALS, TOTALS_REMEDY, first_fault, merged, natural_order
from multiarm.tables.rows import Rows
from multiarm.tables.sheets import read_sheet
from multiarm.tables.source import Options, Source
from multiarm.tables.spelling import first_reading, marks
from multiarm.tables.typed import JsonLines, Parquet

# Any stands for data frames, whose libraries are not dependencies.
TableSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Table | Any"
Labels: TypeAlias = tuple[list[str], np.ndarray]

_MISSING = ("na", "n/a", "#n/a", "nan", "null", "?")


class Table(Rows):
    """A file, a data frame or a dict of columns. A bad cell raises an InputError with its row.

    The options settle what a file leaves open; docs/files.md describes them. `expected` lists
    columns that the caller needs, which tell the header from any rows above it.

    >>> table = Table({"Arm": ["a", "b", "a"], "Click": ["yes", "no", "50%"]})
    >>> table.numbers("click")
    array([1. , 0. , 0.5])
    >>> table.query(f"SELECT sum({table.number_sql('click', 0, 1)}) AS clicks FROM rows")
    {'clicks': array([1.5])}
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
        options = Options(encoding, decimal, sheet, header, delimiter, expected)
        super().__init__(_open(source, options), totals)
        self.case, self._is_file = case, isinstance(source, str | os.PathLike)

    def __repr__(self) -> str:
        return f"<Table: {self._source.label}, with columns {show(self.columns)}>"

    @property
    def columns(self) -> list[str]:
        """The names of all columns but a data frame's index, which can still be asked for."""
        first, second, *_ = [*self._source.names.values(), "", ""]
        names = list(self._names.values())[first in ("", "Unnamed: 0") and second != "" :]
        return [name for name in names if name != "__index_level_0__"]

    @property
    def in_memory(self) -> bool:
        """Whether columns come from arrays, which is quicker than any query."""
        return isinstance(self._source, Memory) and self._where == "true"

    def given_as_text(self, column: str) -> bool:
        """Whether Python gave strings. Few files can tell 1 from "1"."""
        source: Any = self._source
        first = [] if self._is_file else distinct(source.columns[self._place(column)][:1])[0]
        return any(isinstance(cell, str) for cell in first)

    def having(self, column: str, text: str) -> Self:
        """The rows with this text in a column, in any case."""
        return self.where(f"lower({self.text_sql(column)}) = lower({literal(text.strip())})")

    def numbers(self, column: str, low: float = -math.inf, high: float = math.inf) -> np.ndarray:
        """The column as float64. It may be the caller's own array, so do not write to it."""
        if self.in_memory:
            values = self._unchecked([column])[0]
            least, most = max(low, -MAX_REWARD), min(high, MAX_REWARD)
            if not values.size or least <= values.min() <= values.max() <= most:
                return values
        return self._select([self.number_sql(column, low, high)])[0]

    def texts(self, column: str) -> list[str]:
        """The column as trimmed text; an empty cell is ""."""
        values, codes = distinct(self._cells(self._place(column)))
        return np.array([as_text(value) or "" for value in values], object)[codes].tolist()

    def labels(self, column: str) -> Labels:
        """Arm names in natural order (2 before 10), and each row's place among them."""
        return self.named(column, self._cells(self._place(column)))

    def read(self, label: str, numbers: Sequence[tuple[str, float, float]]) -> tuple[Labels, Any]:
        """`labels` of one column and `numbers` of others, in one pass over a file."""
        if self.in_memory:
            return self.labels(label), [self.numbers(*each) for each in numbers]
        cells, *found = self._select(
            [self.cell_sql(label), *(self.number_sql(*n) for n in numbers)]
        )
        return self.named(label, cells), found

    def named(self, column: str, cells: Any) -> Labels:
        """As `labels`, for some cells of the column."""
        values, codes = distinct(cells)
        written = [as_text(value) or "" for value in values]
        if "" in written:
            fault = "but every row needs a name there. Fill it in, or delete the row."
            self.refuse(column, f"{self.text_sql(column)} IS NULL", fault)
        texts = written
        if self.case == "merge":
            texts = list(map(merged(written).__getitem__, written))
        elif self.case is None and self._is_file:  # macOS stores an accent apart from its letter
            texts = [unicodedata.normalize("NFC", text) for text in written]
        ordered = natural_order(texts)
        if found := first_fault(ordered, self.case, self.totals):
            self._refuse_text(column, written[texts.index(found[0])], found[1])
        if ordered == texts:
            return ordered, codes
        places = {name: i for i, name in enumerate(ordered)}
        return ordered, np.array([places[text] for text in texts], np.intp).take(codes)

    def check_totals(self, column: str) -> None:
        """Refuse a row that says Total to the left of this column, as a pivot table's rows do."""
        left = [place for place in list(self._names)[:5] if place < self._place(column)]
        for place in left if self.totals != "keep" else []:
            cells = self._cells(place)
            try:
                values = distinct(cells)[0]
            except InputError:  # it holds lists or the like
                continue
            texts = [as_text(value) or "" for value in values if isinstance(value, str)]
            totals = list(filter(TOTALS.fullmatch, texts))
            if len(totals) < len(values) and (found := first_fault(totals, None, self.totals)):
                self._refuse_text(self._names[place], *found)

    def matrix(self) -> tuple[list[str], np.ndarray]:
        """The names and the numbers [row, column] of all columns."""
        names = self.columns
        found = self._clean(names)
        rest = [name for name in names if name not in found]
        found.update(zip(rest, self._select([self.number_sql(name) for name in rest]), strict=True))
        if not names or not len(found[names[0]]):
            raise InputError(f"There are no rows in {self._source.label}. Add at least one.")
        values = np.column_stack([found[name] for name in names])
        above, last = values[:-1], values[-1]
        summed = len(above) > 2 and np.allclose(above.sum(axis=0), last, atol=0)
        if summed and self.totals != "keep" and (last > above.max(axis=0)).any():
            if self.totals == "skip":
                return names, above
            raise InputError(
                f"The last row of {self._source.label}, {show(last.tolist())}, is the sum of the "
                f"others, so it looks like a totals row. {TOTALS_REMEDY}"
            )
        return names, values

    def features(self, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """Each column as float64 with NaN for empty cells, or else as objects: str or None."""
        found = self._clean(columns)
        rest = [column for column in columns if column not in found]
        numbers = [first_reading(self._source.readings(self._place(each))) for each in rest]
        read = self._select([*numbers, *map(self.text_sql, rest)])
        for column, values, cells in zip(rest, read, read[len(rest) :], strict=False):
            values, (texts, codes) = np.ma.filled(values, np.nan), distinct(cells)
            unread = [texts[code] for code in np.unique(codes[np.isnan(values)])]
            odd = [text for text in unread if text and text.lower() not in _MISSING]
            # A stray or ambiguous cell must not turn a column of numbers into categories.
            if odd and (all(map(marks, odd)) or len(texts) > 10 * len(odd) + 2):
                self._refuse_text(column, odd[0], (-math.inf, math.inf))
            found[column] = np.array(texts, object)[codes] if odd else values
        return {self.find(column): found[column] for column in columns}

    def _clean(self, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """Those columns that are plain numbers throughout. The full rules are slow to plan."""
        pairs = zip(columns, self._unchecked(columns), strict=True)
        return {column: values for column, values in pairs if (abs(values) <= MAX_REWARD).all()}

    def _unchecked(self, columns: Sequence[str]) -> list[np.ndarray]:
        source: Any = self._source
        if self.in_memory:
            return [source.numbers(self._place(column)) for column in columns]
        plain = [source.readings(self._place(column))[0] for column in columns]
        return [np.ma.filled(values, np.nan) for values in self._select(plain)]

    def _cells(self, place: int) -> Any:
        source: Any = self._source
        return (
            source.columns[place] if self.in_memory else self._select([source.cell_sql(place)])[0]
        )

    def _refuse_text(self, column: str, text: str, fault: Any) -> NoReturn:
        self.refuse(column, f"{self.text_sql(column)} = {literal(text)}", fault)


def _open(source: Any, options: Options) -> Source:
    """A file's first bytes tell its format, since its name may not."""
    if not isinstance(source, str | os.PathLike):
        return Memory(columns_of(source, keyed=bool(options.expected)), options)
    path = Path(os.path.expanduser(source))
    if not os.path.isfile(path):
        raise InputError(f"There is no file {show(str(source))}. Give the path of a local file.")
    with opened(path) as stream:
        head = stream.read(HEAD_BYTES)
    if head.startswith(b"PAR1\x15"):
        return Parquet(path, options)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_sheet(path, options)
    encoding = find_encoding(head, options.encoding, show(path.name))
    if re.match(r'\s*(\[\s*)?\{\s*"', head[:1000].decode(encoding, errors="ignore")):
        return JsonLines(path, options, None if encoding == UTF8 and head[0] < 128 else encoding)
    return Delimited(path, options, encoding)
