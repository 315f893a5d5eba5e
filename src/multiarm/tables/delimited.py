"""CSV and other delimited text."""

import codecs
import csv
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

from multiarm.checks import InputError, show
from multiarm.tables import cells, layout
from multiarm.tables.cells import PADDING, literal
from multiarm.tables.database import Database
from multiarm.tables.files import SAMPLE_ROWS, File, decoded, path_sql

HEAD_BYTES = 1 << 20
_UTF8 = "utf-8-sig"
# A few names are too little text to tell all code pages apart, so the guess is among these,
# and the commonest, cp1252, wins wherever it fits.
_USUAL_ENCODINGS = "utf_16 utf_16_le utf_16_be utf_32 cp1252 cp1250 cp1251 cp932 gb18030 cp949"


def find_encoding(head: bytes, encoding: str | None) -> str:
    """The codec of a text that starts so: the one asked for, UTF-8, or charset-normalizer's."""
    if len(head) == HEAD_BYTES:  # end between characters
        head = head[: head.rfind(b"\n") // 2 * 2] if b"\0" in head else head.rpartition(b"\n")[0]
    if encoding is None:
        if b"\0" not in head[:100] and head.decode(errors="ignore").encode() == head:
            return _UTF8
        from charset_normalizer import from_bytes

        fits = from_bytes(head, cp_isolation=_USUAL_ENCODINGS.split())
        best = min(fits, key=lambda fit: "cp1252" not in fit.could_be_from_charset, default=None)
        encoding = best.encoding if best else _UTF8
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise InputError(
            f'encoding is {show(encoding)}, which is unknown. Use a name such as "cp1252".'
        ) from None
    return _UTF8 if codecs.lookup(encoding).name.startswith("utf-8") else encoding


class Delimited(File):
    """Tidy UTF-8 is scanned where it lies. Anything else is first copied into that form."""

    def __init__(
        self,
        path: Path,
        database: Database,
        decimal: str | None,
        encoding: str,
        header: bool | int | None,
        delimiter: str | None,
    ) -> None:
        super().__init__(path, database, decimal)
        self.encoding = encoding
        with self._lines() as stream:
            lines = stream.readlines(HEAD_BYTES // 4) + list(islice(stream, 30))
            head = "".join(lines)
            if "\0" in head:
                raise InputError(
                    f"{self.label} holds NUL characters, so it is not plain text. Save it as CSV, "
                    'xlsx or Parquet, or name its encoding: encoding="utf-16-le" (--encoding).'
                )
            hint = re.match(r"sep=([,;\t|])[\r\n]", head)
            self.delimiter = delimiter or (hint[1] if hint else layout.find_delimiter(lines))
            rows = list(islice(layout.split(lines, self.delimiter), SAMPLE_ROWS))
        top = rows[: layout.SAMPLE_ROWS]
        self.layout = layout.find_layout(top, header, self.label)
        self.names, self._body = self.layout.names, rows[self.layout.skip :]
        commas = (cells.marks(cell) == {","} for row in top for cell in row if "," in cell)
        if self.delimiter == ";" or (self.delimiter != "," and any(commas)):
            self.usual_mark = None  # where decimal commas are at home, 1.234 may be a thousand
        self._copied = False
        starts_at_once = self.layout.skip <= 1 and layout.reach(rows[0])
        padded_quotes = f'{self.delimiter} "' in head or '  "' in head
        if encoding == _UTF8 and self.delimiter != " " and starts_at_once and not padded_quotes:
            self._scan(path, self.delimiter, f"header={self.layout.skip == 1}")
        else:
            self._copy()

    def sample(self, column: int) -> list[str]:
        return [row[column] for row in self._body if len(row) > column]

    def recover(self, error: Exception) -> None:
        if self._copied:
            super().recover(error)
        self._copy()

    def row_number(self, index: int) -> int:
        return next(islice(self._rows(), index, None))[0]

    def _scan(self, path: Path, delimiter: str, options: str) -> None:
        names = [f"c{i}" for i in range(self.layout.width)]
        columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        first = f"c{min(self.names)}"
        self.scan = (
            f"(FROM read_csv({path_sql(path)}, auto_detect=false, {options}, "
            f"delim={literal(delimiter)}, quote='\"', escape='\"', columns={{{columns}}}, "
            f"buffer_size=8388608) WHERE CASE WHEN {first} >= '!' AND {first} < '~' THEN true "
            f"ELSE trim(concat({', '.join(names)}), '{PADDING}') <> '' END)"
        )

    @contextmanager
    def _lines(self) -> Iterator[IO[str]]:
        try:
            with decoded(self.path, self.encoding) as text:
                yield text
        except csv.Error as error:
            raise InputError(f"Cannot read {self.label}: {error}. Check its quotes.") from error

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of data, numbered as a spreadsheet would show them."""
        # Blanks after a closing quote are padding, which the strict reader would refuse.
        after_quote = re.compile(rf'(?<!")("(?:"")*) +(?=[{self.delimiter}\r\n]|$)')
        number = 0
        with self._lines() as stream:
            lines = (after_quote.sub(r"\1", line) if '" ' in line else line for line in stream)
            try:
                # Strictly, because a stray quote would swallow the rows after it.
                for number, row in enumerate(layout.split(lines, self.delimiter, strict=True), 1):
                    if number > self.layout.skip and "".join(row).strip(PADDING):
                        yield number, row
            except csv.Error as error:
                raise InputError(
                    f"Row {number + 1:,} of {self.label} has a stray quote ({error}). Remove it, "
                    'or double it and put the cell in quotes: "a ""big"" sale".'
                ) from error

    def _copy(self) -> None:
        copy, width = self.database.folder / "tidy.csv", self.layout.width
        with copy.open("w", encoding="utf-8", newline="") as stream:
            write = csv.writer(stream).writerow
            for number, row in self._rows():
                if len(row) > width and layout.reach(row) > width:
                    raise InputError(
                        f"Row {number:,} of {self.label} has {layout.reach(row)} cells, "
                        f"{show(row)}, but the table has {width}. Put quotes around a cell that "
                        f"holds {show(self.delimiter)}, or delete what is not part of the table."
                    )
                write(row if len(row) == width else (row + [""] * width)[:width])
        self._copied = True
        self._scan(copy, ",", r"header=false, new_line='\r\n'")
