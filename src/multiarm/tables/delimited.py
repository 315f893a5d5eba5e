"""CSV and other delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, show
from multiarm.tables.cells import PADDING, literal
from multiarm.tables.database import temporary
from multiarm.tables.files import HEAD_BYTES, UTF8, LocalFile, path_sql
from multiarm.tables.header import TOP_ROWS, find_header, reach
from multiarm.tables.memory import Memory
from multiarm.tables.pieces import pieces
from multiarm.tables.scans import POSITION, File
from multiarm.tables.source import MAX_LOADED_CELLS
from multiarm.tables.spelling import marks

SMALL_BYTES = 1 << 20  # Python has read so much before DuckDB has started
MAX_ROW_BYTES = 1 << 23
MAX_SCANNED_COLUMNS = 1000  # DuckDB keeps buffers for each, however few the rows


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """The rows of a text. A space as the delimiter stands for any run of blanks."""
    if delimiter == " ":
        lines = (" ".join(line.split()) for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _agreement(lines: list[str], delimiter: str) -> float:
    """The share of rows that a delimiter cuts into the same number of cells."""
    with suppress(csv.Error, ValueError):
        rows = [row for row in islice(_split(lines, delimiter), TOP_ROWS) if reach(row)]
        share = max(Counter(len(row) for row in rows if len(row) > 1).values()) / len(rows)
        if delimiter == " ":  # only for columns of numbers, since names and titles hold spaces
            return share - 0.3 if any(map(marks, rows[-1])) else 0
        decimals = all(len(row) <= 2 and marks(delimiter.join(row)) for row in rows[1:])
        return 0 if len(rows[0]) == 1 and decimals else share
    return 0


class Delimited(File):
    """DuckDB scans the text. Where it cannot, the csv module tidies it or finds the fault."""

    def __init__(self, local: LocalFile) -> None:
        self.local, self.label, self.decimal = local, local.label, local.options.decimal
        self._pieces: dict[Path, list[tuple[Path, int]]] = {}
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        with local.text() as text:
            self._lines = lines = text.readlines(HEAD_BYTES // 4) + list(islice(text, 30))
        if "\0" in "".join(lines):
            raise InputError(
                f"{self.label} holds NUL characters, so it is not plain text. Save it as CSV, "
                'xlsx or Parquet, or name its encoding: encoding="utf-16-le" (--encoding).'
            )
        # Commas come late, because they also occur inside numbers and lose a tie.
        self.delimiter = local.options.delimiter or max(
            "\t;|, ", key=lambda each: _agreement(lines, each)
        )
        rows = [row for _, row in islice(self._numbered_rows(lines, strict=False), TOP_ROWS)]
        self.skip, self.width, self.names = find_header(rows, local.options, self.label)
        commas = (marks(cell) == {","} for row in rows for cell in row if "," in cell)
        if self.delimiter == ";" or (self.delimiter != "," and any(commas)):
            self.usual_mark = None  # where decimal commas are at home, 1.234 may be a thousand
        self.is_small = local.path.stat().st_size < SMALL_BYTES or self.width > MAX_SCANNED_COLUMNS

    @property
    def scan(self) -> str:
        return self._scan(*self._plain)

    def numbered(self) -> str:
        path, dialect, header = self._plain
        if path not in self._pieces:
            self._pieces[path] = [*pieces(path, self)]
        selects = (
            f"SELECT *, {max(lines - header, 0)} + row_number() OVER () AS {POSITION} "
            f"FROM {self._scan(piece, dialect, header and not lines)}"
            for piece, lines in self._pieces[path]
        )
        return f"({' UNION ALL '.join(selects)})"

    def mend(self) -> None:
        self._plain = self._tidied

    def locate(self, index: int) -> str:
        return f"Row {next(islice(self._data(), index, None))[0]:,} of {self.label}"

    def loaded(self, rows: int | None = None) -> Memory:
        if rows is None and not self.is_small:
            return super().loaded()
        most = MAX_LOADED_CELLS // self.width
        found = [row for _, row in islice(self._data(), min(rows or most + 1, most + 1))]
        if len(found) > most and rows is None:
            raise InputError(
                f"{self.label} has over {MAX_SCANNED_COLUMNS:,} columns and over "
                f"{MAX_LOADED_CELLS:,} cells, the limit for so wide a text. Keep fewer columns, "
                "or save it as Parquet."
            )
        return self.in_memory([[row[place] for row in found] for place in self.names])

    @cached_property
    def _plain(self) -> tuple[Path, str, bool]:
        """A file that DuckDB can scan, its dialect, and whether it starts with a header."""
        # DuckDB would take a padded quote for text. A doubled one is inside a cell.
        if self.delimiter == " " or re.search(f'[{self.delimiter} ] "(?!")', "".join(self._lines)):
            return self._tidied
        dialect, reader = f"delim={literal(self.delimiter)}", _split(self._lines, self.delimiter)
        above = list(islice(reader, self.skip))  # a cell of theirs may have several lines
        if self.local.encoding == UTF8 and len(above) <= 1:
            return self.local.path, dialect, bool(above)
        return self.local.as_utf8(skip=reader.line_num), dialect, False

    @cached_property
    def _tidied(self) -> tuple[Path, str, bool]:
        with (copy := temporary(self)).open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(row for _, row in self._data())
        return copy, r"delim=',', new_line='\r\n'", False

    def _scan(self, path: Path, dialect: str, header: bool) -> str:
        names, first = [f"c{i}" for i in range(self.width)], f"c{min(self.names)}"
        columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        return (
            f"(FROM read_csv({path_sql(path)}, auto_detect=false, header={header}, {dialect}, "
            f"quote='\"', escape='\"', columns={{{columns}}}, "
            f"compression='none', max_line_size={MAX_ROW_BYTES}, buffer_size={MAX_ROW_BYTES}) "
            f"WHERE CASE WHEN {first} >= '!' AND {first} < '~' THEN true "
            f"ELSE trim(concat({', '.join(names)}), '{PADDING}') <> '' END)"
        )

    def _numbered_rows(self, lines: Iterable[str], strict: bool) -> Iterator[tuple[int, list[str]]]:
        """Numbered as a spreadsheet would show them."""
        number = 0
        try:
            for number, row in enumerate(_split(lines, self.delimiter, strict), 1):
                yield number, row
        except csv.Error as error:
            raise InputError(
                f"Row {number + 1:,} of {self.label} has a stray quote, or is too long ({error}). "
                'Remove the quote, or double it and put the cell in quotes: "a ""big"" sale".'
            ) from error

    def _data(self) -> Iterator[tuple[int, list[str]]]:
        """The filled rows below the header, each with a cell for every column."""
        # Blanks after a closing quote are padding, which the strict reader would refuse.
        after_quote = re.compile(rf'(?<!")("(?:"")*) +(?=[{self.delimiter.strip()}\r\n]|$)')
        with self.local.text() as text:
            lines = (after_quote.sub(r"\1", line) if '" ' in line else line for line in text)
            # Strictly, because a stray quote would swallow the rows after it.
            for number, row in islice(self._numbered_rows(lines, strict=True), self.skip, None):
                if len(row) > self.width and reach(row) > self.width:
                    raise InputError(
                        f"Row {number:,} of {self.label} has {reach(row)} cells, {show(row)}, but "
                        f"the table has {self.width}. Put quotes around a cell that holds "
                        f"{show(self.delimiter)}, or delete what is not part of the table."
                    )
                if "".join(row).strip(PADDING):
                    yield number, row[: self.width] + [""] * (self.width - len(row))
