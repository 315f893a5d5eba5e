"""CSV and other delimited text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from multiarm.checks import InputError, show
from multiarm.tables.cells import PADDING, literal
from multiarm.tables.files import HEAD_BYTES, UTF8, decoded, path_sql, recoded
from multiarm.tables.header import TOP_ROWS, find_header, reach
from multiarm.tables.memory import MAX_LOADED_CELLS, Memory
from multiarm.tables.pieces import pieces
from multiarm.tables.scans import POSITION, File
from multiarm.tables.source import SAMPLE_ROWS, Options
from multiarm.tables.spelling import marks
from multiarm.tables.workspace import Workspace

SMALL_BYTES = 1 << 16  # Python has read so much before DuckDB has started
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

    def __init__(
        self, path: Path, label: str, options: Options, workspace: Workspace, encoding: str
    ) -> None:
        super().__init__(label, options, workspace)
        csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
        self.path, self.encoding, self._tidied = path, encoding, False
        self._numbered: dict[str, str] = {}
        with decoded(path, encoding, label) as stream:
            lines = stream.readlines(HEAD_BYTES // 4) + list(islice(stream, 30))
        if "\0" in (head := "".join(lines)):
            raise InputError(
                f"{self.label} holds NUL characters, so it is not plain text. Save it as CSV, "
                'xlsx or Parquet, or name its encoding: encoding="utf-16-le" (--encoding).'
            )
        # Commas come late, because they also occur inside numbers and lose a tie.
        self.delimiter = options.delimiter or max("\t;|, ", key=lambda d: _agreement(lines, d))
        try:
            rows = list(islice(_split(lines, self.delimiter), SAMPLE_ROWS))
        except csv.Error as error:
            raise InputError(
                f"Cannot read {label}: {error}. Shorten that cell, or check its quotes."
            ) from error
        self.header = find_header(rows[:TOP_ROWS], options, self.label)
        skip = self.header.skip
        self.names, self._body = self.header.names, rows[skip:]
        commas = (marks(cell) == {","} for row in rows[:TOP_ROWS] for cell in row if "," in cell)
        if self.delimiter == ";" or (self.delimiter != "," and any(commas)):
            self.usual_mark = None  # where decimal commas are at home, 1.234 may be a thousand
        size, width = path.stat().st_size, self.header.width
        self.is_small = (
            size < SMALL_BYTES * (16 if width > 100 else 1) or width > MAX_SCANNED_COLUMNS
        )
        # DuckDB would take a padded quote for text. A doubled one is inside a cell.
        if self.delimiter == " " or re.search(f'[{self.delimiter} ] "(?!")', head):
            self._tidy()
        elif encoding == UTF8 and skip <= 1 and reach(rows[0]):
            self._scan(path, f"delim={literal(self.delimiter)}", header=skip == 1)
        else:
            above = _split(lines, self.delimiter)
            list(islice(above, skip))  # to count their lines, since a cell may have several
            with decoded(path, encoding, label) as text:
                plain = recoded(text, workspace, above.line_num)
            self._scan(plain, f"delim={literal(self.delimiter)}")

    def sample(self, place: int) -> list[str]:
        return [row[place] for row in self._body if len(row) > place]

    def recover(self, error: Exception) -> None:
        if self._tidied:
            super().recover(error)
        self._tidy()

    def locate(self, index: int) -> str:
        return f"Row {next(islice(self._rows(), index, None))[0]:,} of {self.label}"

    def loaded(self, rows: int | None = None) -> Memory:
        most = MAX_LOADED_CELLS // self.header.width
        if rows is None and not self.is_small:
            return super().loaded()
        found = [row for _, row in islice(self._full_rows(), min(rows or most + 1, most + 1))]
        if len(found) > most and rows is None:
            raise InputError(
                f"{self.label} has over {MAX_SCANNED_COLUMNS:,} columns and over "
                f"{MAX_LOADED_CELLS:,} cells, the limit for so wide a text. Keep fewer columns, "
                "or save it as Parquet."
            )
        return self._in_memory({place: [row[place] for row in found] for place in self.names})

    def numbered(self) -> str:
        path, dialect, header = self._plain
        scan = self.scan
        if scan not in self._numbered:
            selects = [
                f"SELECT *, {max(lines - header, 0)} + row_number() OVER () AS {POSITION} "
                f"FROM {self._scan_sql(piece, dialect, header and not lines)}"
                for piece, lines in pieces(path, self.workspace)
            ]
            self._numbered[scan] = f"({' UNION ALL '.join(selects)})"
        return self._numbered[scan]

    def _scan(self, path: Path, dialect: str, header: bool = False) -> None:
        self._plain = path, dialect, header
        self.scan = self._scan_sql(*self._plain)

    def _scan_sql(self, path: Path, dialect: str, header: bool) -> str:
        names = [f"c{i}" for i in range(self.header.width)]
        columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        first = f"c{min(self.names)}"
        return (
            f"(FROM read_csv({path_sql(path)}, auto_detect=false, header={header}, {dialect}, "
            f"quote='\"', escape='\"', columns={{{columns}}}, "
            f"compression='none', max_line_size={MAX_ROW_BYTES}, buffer_size={MAX_ROW_BYTES}) "
            f"WHERE CASE WHEN {first} >= '!' AND {first} < '~' THEN true "
            f"ELSE trim(concat({', '.join(names)}), '{PADDING}') <> '' END)"
        )

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of data, numbered as a spreadsheet would show them."""
        # Blanks after a closing quote are padding, which the strict reader would refuse.
        after_quote = re.compile(rf'(?<!")("(?:"")*) +(?=[{self.delimiter.strip()}\r\n]|$)')
        number = 0
        with decoded(self.path, self.encoding, self.label) as stream:
            lines = (after_quote.sub(r"\1", line) if '" ' in line else line for line in stream)
            try:
                # Strictly, because a stray quote would swallow the rows after it.
                for number, row in enumerate(_split(lines, self.delimiter, strict=True), 1):
                    if number > self.header.skip and "".join(row).strip(PADDING):
                        yield number, row
            except csv.Error as error:
                raise InputError(
                    f"Row {number + 1:,} of {self.label} has a stray quote ({error}). Remove it, "
                    'or double it and put the cell in quotes: "a ""big"" sale".'
                ) from error

    def _full_rows(self) -> Iterator[tuple[int, list[str]]]:
        width = self.header.width
        for number, row in self._rows():
            if len(row) > width and reach(row) > width:
                raise InputError(
                    f"Row {number:,} of {self.label} has {reach(row)} cells, {show(row)}, but "
                    f"the table has {width}. Put quotes around a cell that holds "
                    f"{show(self.delimiter)}, or delete what is not part of the table."
                )
            yield number, row if len(row) == width else (row + [""] * width)[:width]

    def _tidy(self) -> None:
        with (copy := self.workspace.new_file()).open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows(row for _, row in self._full_rows())
        self._tidied = True
        self._scan(copy, r"delim=',', new_line='\r\n'")
