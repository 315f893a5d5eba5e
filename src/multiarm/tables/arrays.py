"""A grouped aggregation of arrays."""

from collections.abc import Iterable

import numpy as np

from multiarm.tables.source import Measure

_EXTREMES = {"min": np.minimum, "max": np.maximum}


def coded(key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and each row's place among them."""
    key = np.asarray(key)
    if len(key) and key.dtype.kind in "biuf":
        low, high = key.min().item(), key.max().item()
        # Whole numbers that lie close together need no sort.
        if high - low < max(4 * len(key), 1000) and abs(low) < 2**53:
            whole = key.astype(np.intp, copy=False)
            if key.dtype.kind != "f" or (whole == key).all():
                codes = whole - int(low) if low else whole
                used = np.bincount(codes) > 0
                values = np.flatnonzero(used) + int(low)
                return values, codes if used.all() else (used.cumsum() - 1).take(codes)
    return np.unique(key, return_inverse=True)


def grouped(keys: dict[str, np.ndarray], measures: Iterable[Measure]) -> dict[str, np.ndarray]:
    """The keys and measures of each group, in the order of the keys.

    Only one measure's column need exist at a time.
    """
    columns = {name: coded(key) for name, key in keys.items()}
    (groups, group), *others = columns.values()
    for values, codes in others:
        groups, group = coded(group * len(values) + codes)
    example = np.empty(len(groups), np.intp)
    example[group] = np.arange(len(group))
    found = {name: values[codes[example]] for name, (values, codes) in columns.items()}
    for name, how, column in measures:
        if how == "sum":
            found[name] = np.bincount(group, None if isinstance(column, int) else column) * 1.0
        else:
            found[name] = column[example].astype(float)
            _EXTREMES[how].at(found[name], group, column.astype(float, copy=False))
    return found
