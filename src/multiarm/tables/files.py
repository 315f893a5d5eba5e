"""Files that DuckDB scans: delimited text, Parquet and JSON Lines."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from multiarm.checks import InputError, show
from multiarm.tables import cells, layout
from multiarm.tables.cells import PADDING, Style, literal
from multiarm.tables.database import Database

HEAD_BYTES = 1 << 20
STYLE_ROWS = 20_000
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The bytes of a file, unpacked if it is gzip."""
    try:
        with (gzip.open if _is_gzip(path) else open)(path, "rb") as stream:
            yield stream
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {show(str(path))}: {cause}. Check the file.") from error


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def _arguments(path: Path, packed: bool = True) -> str:
    """How DuckDB is told of this one file: no pattern, and no columns made of folder names."""
    exact = re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute()))
    compression = f", compression='{'gzip' if _is_gzip(path) else 'none'}'" if packed else ""
    return f"{literal(exact)}, hive_partitioning=false{compression}"


class File:
    """A file as SQL, whose columns are c0, c1 and so on."""

    names: dict[int, str]
    scan: str
    usual_mark: str | None = "."

    def __init__(self, path: Path, database: Database, decimal: str | None) -> None:
        self.path, self.database, self.decimal = path, database, decimal
        self.label = show(path.name)
        self._styles: dict[int, Style] = {}

    def text_sql(self, column: int) -> str:
        return cells.text_sql(f"c{column}")

    def number_sql(self, column: int) -> str:
        if column not in self._styles:
            sample = self.fetch(
                f"SELECT DISTINCT c FROM (SELECT c{column} AS c FROM rows LIMIT {STYLE_ROWS}) "
                f"WHERE regexp_matches(c, '[.,{cells.CURRENCIES}]') ORDER BY hash(c) LIMIT 1000"
            )
            self._styles[column] = Style.of(sample["c"], self.decimal, self.usual_mark)
        return self._styles[column].sql(f"c{column}")

    def fetch(self, sql: str, where: str = "true", into: str = "") -> dict[str, Any]:
        """Run a query over `rows`."""
        import duckdb

        rows = f"WITH rows AS NOT MATERIALIZED (FROM {self.scan} WHERE {where})"
        try:
            return self.database.connection.execute(f"{into} {rows} FROM ({sql})").fetchnumpy()
        except duckdb.Error as error:
            if (
                FAULT in str(error)
                or isinstance(error, duckdb.ProgrammingError)
                and not isinstance(error, duckdb.InvalidInputException)
            ):
                raise
            self.recover(error)
            return self.fetch(sql, where, into)

    def recover(self, error: Exception) -> None:
        cause = str(error).splitlines()[0][:300]
        raise InputError(f"Cannot read {self.label}. {cause} Check or export it again.") from error

    def row_number(self, index: int) -> int:
        """The number by which the user knows the row at this index."""
        return index + 1


FAULT = "multiarm fault "


class Parquet(File):
    def __init__(self, path: Path, database: Database, decimal: str | None) -> None:
        super().__init__(path, database, decimal)
        self.scan = f"read_parquet({_arguments(path, packed=False)})"
        found = self.fetch(f"DESCRIBE FROM {self.scan}")
        self.names = dict(enumerate(found["column_name"]))
        self.types = list(found["column_type"])
        self.scan += f" AS file({', '.join(f'c{i}' for i in self.names)})"

    def text_sql(self, column: int) -> str:
        text = f"c{column}::VARCHAR"
        if self.types[column] in ("FLOAT", "DOUBLE"):
            return rf"nullif(regexp_replace({text}, '\.0$|^-(nan)', '\1'), 'nan')"
        return super().text_sql(column) if self.types[column] == "VARCHAR" else text

    def number_sql(self, column: int) -> str:
        if _NUMERIC.fullmatch(self.types[column]):
            return f"c{column}::DOUBLE"
        return super().number_sql(column) if self.types[column] == "VARCHAR" else "NULL::DOUBLE"


class JsonLines(File):
    def __init__(self, path: Path, database: Database) -> None:
        super().__init__(path, database, None)
        self.scan = f"read_json_objects({_arguments(path)}, format='auto')"
        keys = self.fetch(
            f"SELECT unnest(json_keys(json)) AS k FROM (FROM rows LIMIT {STYLE_ROWS})"
        )
        self.names = dict(enumerate(dict.fromkeys(keys["k"])))
        if not self.names:
            raise InputError(f"{self.label} holds no records. Write one JSON object on each line.")
        # As text, because a type guessed from the first rows would round a later 0.5.
        columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in self.names.values())
        self.scan = (
            f"read_json({_arguments(path)}, format='auto', records=true, columns={{{columns}}}) "
            f"AS file({', '.join(f'c{i}' for i in self.names)})"
        )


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
            if any("\0" in line for line in lines):
                raise InputError(
                    f"{self.label} is not text in {encoding}. Save it as CSV, xlsx or Parquet, "
                    'or name its encoding, such as encoding="utf-16-le" (--encoding).'
                )
            hint = re.fullmatch(r"sep=(.)\s*", lines[0]) if lines else None
            self.delimiter = delimiter or (hint[1] if hint else layout.find_delimiter(lines))
            sample = list(islice(layout.split(lines, self.delimiter), layout.SAMPLE_ROWS))
        self.layout = layout.find_layout(sample, header, self.label)
        self.names = self.layout.names
        commas = (cells.marks(cell) == {","} for row in sample for cell in row if "," in cell)
        if self.delimiter == ";" or (self.delimiter != "," and any(commas)):
            self.usual_mark = None  # where decimal commas are at home, 1.234 may be a thousand
        self.copied = False
        padded_quote = (
            re.search(rf'(^|{re.escape(self.delimiter)}) +"', "".join(lines), re.M)
            if any(' "' in line for line in lines)
            else None
        )
        if (
            encoding == "utf-8-sig"
            and self.delimiter != " "
            and self.layout.skip <= 1
            and not padded_quote
        ):
            self._scan(path, self.delimiter, self.layout.skip)
        else:
            self._copy()

    def _scan(self, path: Path, delimiter: str, skip: int) -> None:
        names = [f"c{i}" for i in range(self.layout.width)]
        columns = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        filled = f"c{min(self.names)} >= '!' AND c{min(self.names)} < '~'"
        self.scan = (
            f"(FROM read_csv({_arguments(path)}, auto_detect=false, header={bool(skip)}, "
            f"delim={literal(delimiter)}, quote='\"', escape='\"', columns={{{columns}}}, "
            f"buffer_size=8388608) WHERE CASE WHEN {filled} THEN true "
            f"ELSE trim(concat({', '.join(names)}), '{PADDING}') <> '' END)"
        )

    @contextmanager
    def _lines(self) -> Iterator[IO[str]]:
        try:
            with opened(self.path) as stream:
                yield io.TextIOWrapper(stream, self.encoding, newline="")
        except UnicodeError as error:
            raise InputError(
                f"{self.label} is not all {self.encoding.removesuffix('-sig')} text. "
                'Name its encoding, such as encoding="cp1252" (--encoding).'
            ) from error
        except csv.Error as error:
            raise InputError(f"Cannot read {self.label}: {error}. Check its quotes.") from error

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows of data, numbered as a spreadsheet would show them."""
        with self._lines() as stream:
            rows = enumerate(layout.split(stream, self.delimiter), 1)
            for number, row in islice(rows, self.layout.skip, None):
                if "".join(row).strip(PADDING):
                    yield number, row

    def _copy(self) -> None:
        copy, width = self.database.folder / "tidy.csv", self.layout.width
        with copy.open("w", encoding="utf-8", newline="") as stream:
            write = csv.writer(stream).writerow
            for number, row in self._rows():
                if len(row) > width and layout.reach(row) > width:
                    raise InputError(
                        f"Row {number:,} of {self.label} has {layout.reach(row)} cells, {show(row)}, "
                        f"but the table has {width} columns. Put quotes around a cell that holds "
                        f"{show(self.delimiter)}, or give the header's row as header= (--header-row)."
                    )
                write(row if len(row) == width else (row + [""] * width)[:width])
        self.copied = True
        self._scan(copy, ",", 0)

    def recover(self, error: Exception) -> None:
        if self.copied:
            super().recover(error)
        self._copy()

    def row_number(self, index: int) -> int:
        return next(islice(self._rows(), index, None))[0]


def find_encoding(head: bytes, encoding: str | None) -> str:
    """The codec for a text file: the one asked for, UTF-8, or charset-normalizer's answer."""
    import codecs

    if encoding is None:
        whole_lines = head if len(head) < HEAD_BYTES else head[: head.rfind(b"\n") // 4 * 4]
        try:
            codecs.getincrementaldecoder("utf-8")().decode(
                head.replace(b"\0", b"\xff"), len(head) < HEAD_BYTES
            )
            return "utf-8-sig"
        except UnicodeDecodeError:
            from charset_normalizer import from_bytes

            best = from_bytes(whole_lines).best()
            encoding = best.encoding if best else "utf-8"
    try:
        "".encode(encoding)
    except (LookupError, TypeError):
        raise InputError(
            f'encoding is {show(encoding)}, which is unknown. Use a name such as "cp1252".'
        ) from None
    return "utf-8-sig" if codecs.lookup(encoding).name.startswith("utf-8") else encoding
