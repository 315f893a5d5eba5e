"""A column as its few values and each row's place among them, without sorting the rows."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from multiarm.checks import InputError
from multiarm.tables.arrays import coded
from multiarm.tables.source import Coded


def distinct(column: Any) -> Coded:
    """Values and codes such that values[codes[i]] is cell i. A value may be listed twice."""
    try:
        if hasattr(column, "to_pylist"):  # Arrow
            column = column.to_pandas(integer_object_nulls=True)
        if hasattr(column, "factorize"):  # pandas
            codes, found = column.factorize()
            is_gapless = codes.min(initial=0) >= 0
            return (found.tolist(), codes) if is_gapless else ([None, *found.tolist()], codes + 1)
        if hasattr(column, "gather"):  # Polars
            rows, codes = _of_keys(column.hash().to_numpy())
            return column.gather(rows).to_list(), codes
        if not isinstance(column, np.ndarray):
            return _of_objects(column)
        if np.ma.is_masked(column) or column.dtype.kind not in "biufU" or not len(column):
            return _of_objects(
                (column.astype(str) if column.dtype.kind in "SM" else column).tolist()
            )
        return _of_array(np.asarray(column))
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"A cell is neither a number nor text ({error}). Flatten it.") from error


def _of_array(column: np.ndarray) -> Coded:
    if column.dtype.kind in "bi":
        values, codes = coded(column)
        return values.astype(column.dtype).tolist(), codes
    keys = column
    if column.dtype.kind == "U":  # a 64-bit fingerprint is far quicker to compare than text
        letters = np.ascontiguousarray(column).view(np.uint32).reshape(len(column), -1)
        weights = np.random.default_rng(0).integers(2**64, size=letters.shape[1], dtype=np.uint64)
        keys = np.einsum("ij,j->i", letters, weights)
    rows, codes = _of_keys(keys)
    return column[rows].tolist(), codes


def _of_keys(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each key, and the codes. A sample places nearly all rows; the rest are sorted."""
    step = 1 + len(keys) // 10_000
    known, rows = np.unique(keys[::step], return_index=True)
    codes = known[:-1].searchsorted(keys)
    missed = np.flatnonzero(known.take(codes) != keys)
    _, more, places = np.unique(keys[missed], return_index=True, return_inverse=True)
    codes[missed] = len(known) + places
    return np.concatenate([rows * step, missed[more]]), codes


def _of_objects(cells: Any) -> Coded:
    places: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.frombuffer(bytearray(map(places.__getitem__, cells)), np.uint8).astype(np.intp)
    except ValueError:  # more than 256 values
        codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return list(places), codes
