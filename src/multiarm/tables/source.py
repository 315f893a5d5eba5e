"""What every kind of table offers as SQL."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from multiarm.checks import InputError
from multiarm.tables.cells import text_sql
from multiarm.tables.database import Database
from multiarm.tables.spelling import Style

SAMPLE_ROWS = 20_000
# Starts the message of the SQL error by which a bad cell stops a query.
FAULT = "multiarm fault "


@dataclass(frozen=True)
class Options:
    """As `Table` takes them."""

    encoding: str | None
    decimal: str | None
    sheet: str | int | None
    header: bool | int | None
    delimiter: str | None
    expected: Iterable[str]


class Source(Database):
    """`scan` is SQL for the rows, whose columns are c0, c1 and so on. `names` are as written."""

    names: dict[int, str]
    scan: str
    position = "row_number() OVER ()"  # which holds a scan to one thread
    usual_mark: str | None = "."

    def __init__(self, label: str, options: Options) -> None:
        self.label, self.options = label, options
        self._styles: dict[int, Style] = {}

    def cell_sql(self, column: int) -> str:
        return f"c{column}"

    def text_sql(self, column: int) -> str:
        return text_sql(self.cell_sql(column))

    def readings(self, column: int) -> list[str]:
        """Ways to read the column as a DOUBLE, the cheapest first."""
        if column not in self._styles:
            sample = self.sample(column)
            self._styles[column] = Style.of(sample, self.options.decimal, self.usual_mark)
        return self._styles[column].readings(f"c{column}")

    def sample(self, column: int) -> Iterable[str]:
        first = f"SELECT c{column} AS cell FROM rows LIMIT {SAMPLE_ROWS}"
        return self.fetch(f"FROM ({first}) WHERE cell IS NOT NULL")["cell"]

    def fetch(self, sql: str, where: str = "true") -> dict[str, Any]:
        """Run a query in which `rows` stands for the rows that meet a condition."""
        import duckdb

        rows = f"WITH rows AS NOT MATERIALIZED (FROM {self.scan} WHERE {where})"
        try:
            return self.connection.execute(f"{rows} FROM ({sql})").fetchnumpy()
        except (duckdb.BinderException, duckdb.ParserException, duckdb.OutOfMemoryException):
            raise  # no fault of the table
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
