"""Named columns of checked cells, whatever they were read from."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from multiarm import checks
from multiarm.checks import MAX_REWARD, InputError, show
from multiarm.tables import cells, delimited, files, names
from multiarm.tables.database import Database
from multiarm.tables.distinct import distinct
from multiarm.tables.memory import Memory, columns_of, read_sheet
from multiarm.tables.rows import Rows

# Any stands for data frames, whose libraries are not dependencies.
TableSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Table | Any"

_MISSING = ("na", "n/a", "#n/a", "null", "?")


class Table(Rows):
    """A file, a data frame or a dict of columns. A bad cell raises an InputError with its row.

    The options settle what a file leaves open; docs/files.md describes them.

    >>> table = Table({"Arm": ["a", "b", "a"], "Click": ["yes", "no", "50%"]})
    >>> table.numbers("click")
    array([1. , 0. , 0.5])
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
        super().__init__(_open(source, encoding, decimal, sheet, header, delimiter), case, totals)

    def __repr__(self) -> str:
        return f"<Table: {self._source.label}, with columns {show(self.columns)}>"

    def numbers(self, column: str, low: float = -math.inf, high: float = math.inf) -> np.ndarray:
        """The column as float64. It may be the caller's own array, so do not write to it."""
        if memory := self._memory():
            values = memory.numbers(self._place(column))
            least, most = max(low, -MAX_REWARD), min(high, MAX_REWARD)
            if not values.size or least <= values.min() <= values.max() <= most:
                return values
        return self._select([self.number_sql(column, low, high)])[0]

    def check_counts(self, column: str) -> None:
        """Refuse 10.000 in a column of whole numbers, where it is more likely thousands than 10."""
        source = self._source
        if isinstance(source, delimited.Delimited) and source.decimal is None:
            sample = source.sample(self._place(column))
            commas = any("," in text for text in sample)  # which settle the mark, or are refused
            if not commas and (text := cells.doubtful_count(sample)):
                fault = cells.number_fault(text, None, 0, math.inf)
                self.refuse(column, f"{self.text_sql(column)} = {cells.literal(text)}", fault)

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
            texts = list(map(names.merged(texts).__getitem__, texts))
        ordered = self.check_labels(column, texts)
        if ordered == texts:
            return ordered, codes
        places = {name: i for i, name in enumerate(ordered)}
        return ordered, np.array([places[text] for text in texts], np.intp).take(codes)

    def matrix(self) -> tuple[list[str], np.ndarray]:
        """The names and the numbers [row, column] of every column but a data frame's index."""
        chosen = [name for name in self.columns if name != "__index_level_0__"]
        written = list(self._source.names.values())
        if len(chosen) > 1 and written[0] in ("", "Unnamed: 0") and written[1]:
            chosen = chosen[1:]
        found = self._clean(chosen)
        rest = [name for name in chosen if name not in found]
        found.update(zip(rest, self._select([self.number_sql(name) for name in rest]), strict=True))
        columns = [found[name] for name in chosen]
        if not columns or not len(columns[0]):
            raise InputError(f"There are no rows in {self._source.label}. Add at least one.")
        values = np.column_stack(columns)
        above, last = values[:-1], values[-1]
        summed = len(above) > 2 and np.allclose(above.sum(axis=0), last, atol=0)
        if summed and self._totals != "keep" and (last > above.max(axis=0)).any():
            if self._totals == "skip":
                return chosen, above
            raise InputError(
                f"The last row of {self._source.label}, {show(last.tolist())}, is the sum of the "
                f"others, so it looks like a totals row. {names.TOTALS_REMEDY}"
            )
        return chosen, values

    def features(self, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """Each column as float64 with NaN for empty cells, or else as objects: str or None."""
        found = self._clean(columns)
        rest = [column for column in columns if column not in found]
        numbers = [cells.first_reading(self._source.readings(self._place(each))) for each in rest]
        unread = [
            f"CASE WHEN {number} IS NULL THEN lower({self.text_sql(each)}) NOT IN {_MISSING} END"
            for each, number in zip(rest, numbers, strict=True)
        ]
        wordy = self._select([f"count(*) FILTER ({each}) > 0" for each in unread])
        read = self._select(
            [self.text_sql(rest[i]) if wordy[i][0] else numbers[i] for i in range(len(rest))]
        )
        for column, fault, masked in zip(rest, unread, read, strict=True):
            empty, values = np.ma.getmaskarray(masked), np.ma.getdata(masked)
            values[empty] = None  # which is NaN among numbers
            # Numbers that are ambiguous must not pass for categories.
            if values.dtype == object and all(map(cells.is_number, set(values[~empty]))):
                self.refuse(column, fault, (-math.inf, math.inf))
            found[column] = values
        return {self.find(column): found[column] for column in columns}

    def _clean(self, columns: Sequence[str]) -> dict[str, np.ndarray]:
        """Those columns that are plain numbers throughout. The full rules are slow to plan."""
        places = [self._place(column) for column in columns]
        if memory := self._memory():
            read = [memory.numbers(place) for place in places]
        else:
            plain = [self._source.readings(place)[0] for place in places]
            read = [np.ma.filled(values, np.nan) for values in self._select(plain)]
        pairs = zip(columns, read, strict=True)
        return {column: values for column, values in pairs if (abs(values) <= MAX_REWARD).all()}

    def _memory(self) -> Memory | None:
        """The source, where its arrays can be used as they are."""
        return self._source if isinstance(self._source, Memory) and self._where == "true" else None

    def _texts(self, column: str) -> tuple[list[str | None], np.ndarray]:
        if memory := self._memory():
            return memory.texts(self._place(column))
        return distinct(self._select([self.text_sql(column)])[0])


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
        head = stream.read(delimited.HEAD_BYTES)
    if head.startswith(b"PAR1\x15"):
        return files.Parquet(path, database, decimal)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_sheet(path, database, decimal, sheet, header)
    encoding = delimited.find_encoding(head, encoding)
    if re.match(r'\s*(\[\s*)?\{\s*"', head[:1000].decode(encoding, errors="ignore")):
        plain = encoding == "utf-8-sig" and head[0] < 128
        return files.JsonLines(path, database, decimal, None if plain else encoding)
    return delimited.Delimited(path, database, decimal, encoding, header, delimiter)
