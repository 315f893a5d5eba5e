"""Dicts of columns and data frames, whose libraries need not be imported."""

from collections import deque
from collections.abc import Mapping, ValuesView
from typing import Any

from multiarm.checks import InputError, show
from multiarm.tables.memory import Memory
from multiarm.tables.source import Options


def in_memory(source: Any, options: Options) -> Memory:
    pairs = _named_columns(source, keyed=bool(options.expected))
    for name, column in pairs:
        flat = hasattr(column, "__len__") and getattr(column, "ndim", 1) == 1
        if not flat or isinstance(column, str | bytes | Mapping | set):
            raise InputError(f"Column {show(name)} is {show(column)}. Give a list of its cells.")
        if len(column) != len(pairs[0][1]):
            raise InputError(
                f"Column {show(name)} has {len(column):,} cells, but {show(pairs[0][0])} has "
                f"{len(pairs[0][1]):,}. Give every column one cell for each row."
            )
    names = {place: str(name) for place, (name, _) in enumerate(pairs)}
    # A deque or a dict's values cannot be sliced.
    columns = dict(enumerate(list(c) if isinstance(c, deque | ValuesView) else c for _, c in pairs))
    return Memory(names, columns, lambda i: f"Row {i + 1:,} of the table", options.decimal)


def _named_columns(source: Any, keyed: bool) -> list[tuple[Any, Any]]:
    if isinstance(source, Mapping):
        return list(source.items())
    if hasattr(source, "iloc") and hasattr(source, "columns"):  # pandas
        # `groupby` leaves its keys in a named index.
        keys = [name for name in source.index.names if name is not None and name not in source]
        return list((source.reset_index(keys) if keyed and keys else source).items())
    if hasattr(source, "column_names"):  # Arrow
        return list(zip(source.column_names, source.columns, strict=True))
    if hasattr(source, "collect_schema") and hasattr(source, "lazy"):  # Polars
        return list(source.lazy().collect().to_dict().items())
    raise InputError(
        f"The table is {show(source)}, but it must be a path, a pandas, Polars or Arrow "
        'table, or a dict of columns such as {"arm": ["a", "b"], "reward": [0, 1]}.'
    )
