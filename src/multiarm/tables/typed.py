"""Files that name their own columns: Parquet and JSON Lines."""

import re
from pathlib import Path

from multiarm.checks import InputError, show
from multiarm.tables import database
from multiarm.tables.cells import literal
from multiarm.tables.files import UTF8, LocalFile, path_sql
from multiarm.tables.scans import POSITION, File
from multiarm.tables.spelling import Style

SMALL_ROWS = 5_000
KEYED_RECORDS = 20_000  # whose keys are the columns
_TYPES = {
    r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)": "number",
    r"DATE|TIMESTAMP[\w ]*": "time",
}


def _renamed(scan: str, columns: int) -> str:
    return f"{scan} AS renamed({', '.join(f'c{i}' for i in range(columns))})"


class Parquet(File):
    def __init__(self, local: LocalFile) -> None:
        self.local, self.label, self.decimal = local, local.label, local.options.decimal
        self.scan = f"read_parquet({path_sql(local.path)})"
        names, types, *_ = self.fetch(f"FROM (DESCRIBE FROM {self.scan})")
        self.names, self.scan = dict(enumerate(names)), _renamed(self.scan, len(names))
        self.is_small = self.fetch("SELECT count(*) FROM file")[0][0] < SMALL_ROWS
        self.types = {
            place: kind
            for place, each in enumerate(types)
            for form, kind in _TYPES.items()
            if re.fullmatch(form, each)
        }

    def numbered(self) -> str:
        if "file_row_number" in map(str.lower, self.names.values()):
            return super().numbered()
        return f"(SELECT *, file_row_number + 1 AS {POSITION} FROM {self.scan})"


class JsonLines(File):
    """It is always scanned, since in memory its numbers could not be told from its strings."""

    def __init__(self, local: LocalFile) -> None:
        self.local, self.label, self.decimal = local, local.label, local.options.decimal
        path = local.path if local.encoding == UTF8 and local.head[0] < 128 else local.as_utf8()
        file = f"{path_sql(path)}, compression='none', format='auto'"
        self.scan = f"read_json_objects({file})"
        records = f"SELECT json_keys(json) AS keys, row_number() OVER () AS place FROM {self.scan}"
        (keys,) = self.fetch(
            f"SELECT unnest(keys) FROM (SELECT keys FROM ({records} LIMIT {KEYED_RECORDS}) "
            "GROUP BY keys ORDER BY min(place))"
        )
        if not (names := list(dict.fromkeys(filter(None, keys)))):
            raise InputError(f"{self.label} has no records. Write one JSON object on each line.")
        if len({name.lower() for name in names}) < len(names):
            raise InputError(
                f"Keys of {self.label} differ only in case: {show(names)}. Spell each key one way."
            )
        # As text, because a type guessed from the first rows would round a later 0.5.
        columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
        scan = f"read_json({file}, records=true, columns={{{columns}}})"
        self.names, self.scan = dict(enumerate(names)), _renamed(scan, len(names))

    def readings(self, place: int, style: Style) -> list[str]:
        # JSON's own numbers have a decimal point, whatever its strings have.
        return [f"try_cast(c{place} AS DOUBLE)", *super().readings(place, style)]


def csv_to_parquet(source: Path, target: Path, types: dict[str, str]) -> None:
    """Copy a CSV as the csv module writes it, given each column's SQL type."""
    dialect = "header=true, auto_detect=false, delim=',', quote='\"', escape='\"'"
    rows = f"FROM read_csv({path_sql(source)}, {dialect}, columns={types})"
    database.fetch(f"COPY ({rows}) TO {literal(str(target))} (FORMAT parquet)")
