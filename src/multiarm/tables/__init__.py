"""The one table reader: files as people save them, data frames and dicts of columns."""

from multiarm.tables.cells import escape_cell, unescape_cell
from multiarm.tables.table import Table, TableSource

__all__ = ["Table", "TableSource", "escape_cell", "unescape_cell"]
