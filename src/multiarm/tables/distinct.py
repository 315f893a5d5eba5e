"""A column as its few values and each row's place among them, without sorting the rows."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from multiarm.checks import InputError

_SAMPLE = 10_000
_MIX = np.uint64(0x9E3779B97F4A7C15)


def distinct(column: Any) -> tuple[list[Any], np.ndarray]:
    """Values and codes such that values[codes[i]] is cell i. A value may be listed twice."""
    try:
        if hasattr(column, "factorize"):  # pandas
            codes, found = column.factorize()
            missing = codes < 0
            if missing.any():
                return [*found.tolist(), None], np.where(missing, len(found), codes)
            return found.tolist(), codes
        if hasattr(column, "to_pylist"):
            return _of_arrow(column)
        if hasattr(column, "gather"):  # Polars
            rows, codes = _grouped(column.hash().to_numpy())
            return column.gather(rows).to_list(), codes
        return _of_array(column)
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"A cell is neither a number nor text ({error}). Flatten it.") from error


def _of_arrow(column: Any) -> tuple[list[Any], np.ndarray]:
    if hasattr(column.type, "value_type"):  # its dictionary may hold values that no row has
        column = column.cast(column.type.value_type)
    coded = column.dictionary_encode(null_encoding="encode")
    coded = coded.combine_chunks() if hasattr(coded, "chunks") else coded
    return coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.intp)


def _of_array(column: Any) -> tuple[list[Any], np.ndarray]:
    if not isinstance(column, np.ndarray) or column.dtype == object:
        column = column if isinstance(column, np.ndarray | list) else list(column)
        sample = column[:: 1 + len(column) // 2000]
        if np.ma.is_masked(column) or 2 * len(set(map(id, sample))) >= len(sample):
            # Equal cells are separate objects, so their addresses tell nothing.
            return _by_value(column if isinstance(column, list) else column.tolist())
        if isinstance(column, list):
            column = np.fromiter(column, object, len(column))
    elif np.ma.is_masked(column) or column.dtype.kind not in "biufU" or not len(column):
        return _by_value((column.astype(str) if column.dtype.kind in "SM" else column).tolist())
    rows, codes = _grouped(_keys(np.ascontiguousarray(column)))
    return column[rows].tolist(), codes


def _grouped(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each key, and each row's place among those."""
    step = max(1, len(keys) // _SAMPLE)
    known, rows = np.unique(keys[::step], return_index=True)
    # A hash table of the sample's keys places nearly every row; only the rest are sorted.
    bits = min(20, 8 + 2 * len(known).bit_length())
    slots = np.zeros(1 << bits, np.int32)
    slots[(known * _MIX) >> np.uint64(64 - bits)] = np.arange(len(known))
    codes, missed = np.empty(len(keys), np.intp), np.empty(len(keys), bool)
    for start in range(0, len(keys), 1 << 15):  # in pieces that stay in the cache
        part = slice(start, start + (1 << 15))
        codes[part] = slots.take(((keys[part] * _MIX) >> np.uint64(64 - bits)).view(np.int64))
        missed[part] = known.take(codes[part]) != keys[part]
    rest = np.flatnonzero(missed)
    _, more, places = np.unique(keys[rest], return_index=True, return_inverse=True)
    codes[rest] = places + len(known)
    return np.concatenate([rows * step, rest[more]]), codes


def _keys(column: np.ndarray) -> np.ndarray:
    """64 bits for each cell: a number's own, an object's address, or a hash of a text."""
    if column.dtype.kind == "U":
        letters = column.view(np.uint32).reshape(len(column), -1)
        weights = np.random.default_rng(0).integers(2**64, size=letters.shape[1], dtype=np.uint64)
        return np.einsum("ij,j->i", letters, weights)
    if column.dtype.kind == "f":
        column = column.astype(np.float64, copy=False)
    return np.frombuffer(column.data, f"u{column.itemsize}").astype(np.uint64, copy=False)


def _by_value(cells: Any) -> tuple[list[Any], np.ndarray]:
    places: dict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        codes = np.frombuffer(bytearray(map(places.__getitem__, cells)), np.uint8).astype(np.intp)
    except ValueError:  # more than 256 values
        codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return list(places), codes
