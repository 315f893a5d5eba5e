"""Files that DuckDB scans where they lie, and the typed ones among them: Parquet and JSON Lines."""

import gzip
import io
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from multiarm.checks import InputError, show
from multiarm.tables import cells
from multiarm.tables.cells import Style, literal
from multiarm.tables.database import FAULT, Database

SAMPLE_ROWS = 20_000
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


@contextmanager
def decoded(path: Path, encoding: str) -> Iterator[IO[str]]:
    """The text of a file, with its line ends as they are."""
    try:
        with opened(path) as raw, io.TextIOWrapper(raw, encoding, newline="") as text:
            yield text
    except UnicodeError as error:
        raise InputError(
            f"{show(path.name)} is not all {encoding.removesuffix('-sig')} text. "
            'Name its encoding, such as encoding="cp1252" (--encoding).'
        ) from error


def _is_gzip(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(2) == b"\x1f\x8b"


def path_sql(path: Path, packable: bool = True) -> str:
    """How DuckDB is told of this one file: no pattern, and no columns made of folder names."""
    exact = re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute()))
    compression = f", compression='{'gzip' if _is_gzip(path) else 'none'}'" if packable else ""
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

    def readings(self, column: int) -> list[str]:
        """Ways to read the column as a DOUBLE, the cheapest first."""
        if column not in self._styles:
            self._styles[column] = Style.of(self.sample(column), self.decimal, self.usual_mark)
        return self._styles[column].readings(f"c{column}")

    def sample(self, column: int) -> Iterable[str]:
        first = f"SELECT c{column} AS cell FROM rows LIMIT {SAMPLE_ROWS}"
        return self.fetch(f"FROM ({first}) WHERE cell IS NOT NULL")["cell"]

    def fetch(self, sql: str, where: str = "true") -> dict[str, Any]:
        """Run a query over `rows`."""
        import duckdb

        try:
            return self.database.fetch(self.scan, sql, where)
        except (duckdb.BinderException, duckdb.ParserException, duckdb.OutOfMemoryException):
            raise  # no fault of the file
        except duckdb.Error as error:
            if FAULT in str(error):
                raise
            self.recover(error)
            return self.fetch(sql, where)

    def recover(self, error: Exception) -> None:
        cause = str(error).splitlines()[0][:300]
        raise InputError(f"Cannot read {self.label}. {cause} Check or export it again.") from error

    def row_number(self, index: int) -> int:
        """The number by which the user knows the row at this index."""
        return index + 1

    def _alias(self) -> str:
        return f" AS file({', '.join(f'c{i}' for i in self.names)})"


class Parquet(File):
    def __init__(self, path: Path, database: Database, decimal: str | None) -> None:
        super().__init__(path, database, decimal)
        self.scan = f"read_parquet({path_sql(path, packable=False)})"
        found = self.fetch(f"DESCRIBE FROM {self.scan}")
        self.names = dict(enumerate(found["column_name"]))
        self.types = list(found["column_type"])
        self.scan += self._alias()

    def text_sql(self, column: int) -> str:
        text = f"c{column}::VARCHAR"
        if self.types[column] in ("FLOAT", "DOUBLE"):
            return rf"CASE WHEN NOT isnan(c{column}) THEN regexp_replace({text}, '\.0$', '') END"
        return super().text_sql(column) if self.types[column] == "VARCHAR" else text

    def readings(self, column: int) -> list[str]:
        if _NUMERIC.fullmatch(self.types[column]):
            return [f"c{column}::DOUBLE"]
        return super().readings(column) if self.types[column] == "VARCHAR" else ["NULL::DOUBLE"]


class JsonLines(File):
    def __init__(
        self, path: Path, database: Database, decimal: str | None, encoding: str | None
    ) -> None:
        """`encoding` is None for plain UTF-8, which alone DuckDB reads."""
        super().__init__(path, database, decimal)
        if encoding:
            path = database.folder / "plain.json"
            with decoded(self.path, encoding) as text, path.open("w", encoding="utf-8") as plain:
                shutil.copyfileobj(text, plain)
        self.scan = f"read_json_objects({path_sql(path)}, format='auto')"
        keys = self.fetch(f"SELECT unnest(json_keys(json)) k FROM (FROM rows LIMIT {SAMPLE_ROWS})")
        self.names = dict(enumerate(dict.fromkeys(filter(None, keys["k"]))))
        if not self.names:
            raise InputError(f"{self.label} has no records. Write one JSON object on each line.")
        if len({name.lower() for name in self.names.values()}) < len(self.names):
            raise InputError(
                f"Keys of {self.label} differ only in case: {show(list(self.names.values()))}. "
                "Spell each key one way."
            )
        # As text, because a type guessed from the first rows would round a later 0.5.
        columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in self.names.values())
        self.scan = (
            f"read_json({path_sql(path)}, format='auto', records=true, columns={{{columns}}})"
        )
        self.scan += self._alias()

    def readings(self, column: int) -> list[str]:
        # JSON's own numbers have a decimal point, whatever its strings have.
        return [f"try_cast(c{column} AS DOUBLE)", *super().readings(column)]
