"""Files that name their own columns: Parquet and JSON Lines."""

import re
from pathlib import Path

from multiarm.checks import InputError, show
from multiarm.tables.cells import literal
from multiarm.tables.files import path_sql, recoded
from multiarm.tables.source import SAMPLE_ROWS, Options, Source

_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|BOOLEAN|DECIMAL\(.*\)")


def _numbered(scan: str, columns: int) -> str:
    return f"{scan} AS file({', '.join(f'c{i}' for i in range(columns))})"


class Parquet(Source):
    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(show(path.name), options)
        self.scan = f"read_parquet({path_sql(path, packable=False)})"
        found = self.fetch(f"DESCRIBE FROM {self.scan}")
        self.names = dict(enumerate(found["column_name"]))
        self.types = list(found["column_type"])
        self.scan = _numbered(self.scan, len(self.names))
        if "file_row_number" not in map(str.lower, self.names.values()):
            self.scan = f"(SELECT *, file_row_number FROM {self.scan})"
            self.position = "(file_row_number + 1)"

    def cell_sql(self, column: int) -> str:
        return f"c{column}" if _NUMERIC.fullmatch(self.types[column]) else f"(c{column}::VARCHAR)"

    def text_sql(self, column: int) -> str:
        text = f"c{column}::VARCHAR"
        if self.types[column] in ("FLOAT", "DOUBLE"):
            return rf"CASE WHEN NOT isnan(c{column}) THEN regexp_replace({text}, '\.0$', '') END"
        return super().text_sql(column) if self.types[column] == "VARCHAR" else text

    def readings(self, column: int) -> list[str]:
        if _NUMERIC.fullmatch(self.types[column]):
            return [f"c{column}::DOUBLE"]
        return super().readings(column) if self.types[column] == "VARCHAR" else ["NULL::DOUBLE"]


class JsonLines(Source):
    def __init__(self, path: Path, options: Options, encoding: str | None) -> None:
        """`encoding` is None for plain UTF-8."""
        super().__init__(show(path.name), options)
        file = path_sql(recoded(path, encoding, self.folder) if encoding else path)
        self.scan = f"read_json_objects({file}, format='auto')"
        keys = self.fetch(f"SELECT unnest(json_keys(json)) k FROM (FROM rows LIMIT {SAMPLE_ROWS})")
        names = list(dict.fromkeys(filter(None, keys["k"])))
        if not names:
            raise InputError(f"{self.label} has no records. Write one JSON object on each line.")
        if len({name.lower() for name in names}) < len(names):
            raise InputError(
                f"Keys of {self.label} differ only in case: {show(names)}. Spell each key one way."
            )
        # As text, because a type guessed from the first rows would round a later 0.5.
        columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
        scan = f"read_json({file}, format='auto', records=true, columns={{{columns}}})"
        self.names, self.scan = dict(enumerate(names)), _numbered(scan, len(names))

    def readings(self, column: int) -> list[str]:
        # JSON's own numbers have a decimal point, whatever its strings have.
        return [f"try_cast(c{column} AS DOUBLE)", *super().readings(column)]
