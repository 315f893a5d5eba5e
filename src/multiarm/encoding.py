"""Checked features, laid out in a bounded number of columns."""

import functools
import hashlib
import math
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from multiarm.checks import MAX_REWARD, InputError, show
from multiarm.features import LISTED, MAX_FEATURES, MAX_NUMBERS, PLAIN, Columns, Entries

# A column is a key's number, (key, category), (key, bucket), (None, bucket) for whatever came
# late, or (key, length, place) for part of an embedding.
Name: TypeAlias = "str | tuple[Any, ...]"

MAX_COLUMNS = 512  # that dicts can open; the last eighth is shared by whatever comes late
MAX_MATRIX_SIZE = 2**26  # in a matrix of dicts, which shares columns sooner to stay within 512 MiB
CATEGORIES, BUCKETS = 64, 32  # a key's first categories get a column each; later ones share
FOLDED, ARM_FOLDED = 256, 64  # columns for a long embedding, in a context and for an arm

_SIGNS = np.where(np.frombuffer(hashlib.shake_128().digest(MAX_NUMBERS), np.uint8) & 1, 1.0, -1.0)


def folded(vectors: np.ndarray, width: int = FOLDED) -> np.ndarray:
    """A count sketch of the last axis: sums with fixed signs, which keep distances about right."""
    *rows, length = vectors.shape
    if length <= width:
        return vectors
    signed = np.zeros((*rows, -(-length // width) * width))
    np.multiply(vectors, _SIGNS[:length], signed[..., :length])
    return signed.reshape(*rows, -1, width).sum(axis=-2)


class Column(NamedTuple):
    name: Name
    key: int  # in order of arrival
    meaning: Any  # that contexts and arms can share: a category, a tag or a place in an embedding


class Encoder:
    """Gives a column to each number, category and tag that dicts bring, and some to an embedding.

    One dict opens at most `burst` columns, so that junk which comes once cannot use them up.
    """

    def __init__(self, burst: float = math.inf, width: int = FOLDED) -> None:
        self.burst, self.width = burst, width
        self.columns: dict[Name, int] = {}
        self.described: list[Column] = []
        self.blank = np.zeros(MAX_FEATURES)  # the row of an empty dict, whose numbers are missing
        self.embeddings: dict[str, tuple[int, int]] = {}  # each one's length and first column
        self.aliases: dict[Name, int] = {}  # of recent names that share a column
        self.room = 0  # for which those hold
        self._categories: Counter[str] = Counter()
        self._keys: dict[str | None, int] = {}

    def check_lengths(self, kind: str, rows: Iterable[tuple[Any, Entries]]) -> None:
        """Each row comes with its name or its number, or with None where it is the only one."""
        lengths = {key: length for key, (length, _) in self.embeddings.items()}
        for label, entries in rows:
            for key, given in entries.items():
                if type(given) is np.ndarray and lengths.setdefault(key, len(given)) != len(given):
                    whose = "Its list of features" if key == LISTED else f"The feature {show(key)}"
                    raise InputError(
                        f"{kind} {show(label)}: "
                        * (label is not None)
                        + f"{whose} has {len(given):,} numbers, but it had {lengths[key]:,} "
                        "before. Keep one length, or give the new embedding another key."
                    )

    def encode(self, entries: Entries, row: Any, room: int, *, learn: bool = False) -> float:
        """Write into a blank row. Returns the sum of the squares of the values with no column.

        Only `learn` opens columns, up to `room` in all.
        """
        unseen, burst = 0.0, self.burst if learn else 0
        if room != self.room or len(self.aliases) > 4 * MAX_FEATURES:
            self.room, self.aliases = room, {}
        for key, given in entries.items():
            if isinstance(given, np.ndarray):
                vector = folded(given, self.width)
                if learn and key not in self.embeddings and len(self.columns) + len(vector) <= room:
                    for place in range(len(vector)):
                        self._open((key, len(given), place))
                length, first = self.embeddings.get(key, (0, 0))
                if length == len(given):
                    row[first : first + len(vector)] = vector
                else:
                    unseen += float(vector @ vector)
                continue
            for own, value in _named(key, given):
                name = own if own in self.columns else self._shared(own, room)
                if name not in self.columns and burst and len(self.columns) < room:
                    self._open(name)
                    burst -= 1
                if (column := self.columns.get(name)) is None:
                    unseen += value * value
                elif name is own:
                    row[column] = value
                else:
                    row[column] += value
                    self.aliases[own] = column
        return unseen

    def fill(self, context: dict[str, Any], row: Any) -> bool:
        """A quick `encode`, for an unchecked dict. Anything unusual spoils the row: False."""
        columns, aliases = self.columns, self.aliases
        for key, value in context.items():
            kind = type(value)
            if kind is str and (column := columns.get((key, value))) is not None:
                row[column] = 1.0
            elif kind is str and (key, value) in aliases:
                row[aliases[key, value]] += 1.0
            elif not (kind in PLAIN and type(key) is str and abs(value) <= MAX_REWARD):
                return False
            elif key in columns:
                row[columns[key]] = value
            elif key in aliases:
                row[aliases[key]] += float(value)
            else:
                return False
        return True

    def fill_rows(self, frame: Columns, start: int, matrix: np.ndarray) -> np.ndarray:
        """`fill` for many blank rows. Returns which of them are unusual."""
        unusual = np.zeros(len(matrix), bool)
        for key, column in frame.columns.items():
            values = column[start : start + len(matrix)]
            if values.dtype != float:
                names = values.tolist()
                known = {each: self.columns.get((key, each), -1) for each in set(names) - {None}}
                places = np.fromiter(map({**known, None: -2}.__getitem__, names), np.int64)
                unusual |= places == -1
                matrix[places >= 0, places[places >= 0]] = 1.0
            elif key in self.columns:
                matrix[:, self.columns[key]] = values
            else:
                unusual |= ~np.isnan(values)
        return unusual

    def restore(self, names: Iterable[Any], room: int) -> None:
        for count, name in enumerate(names, 1):
            self._open(name if isinstance(name, str) else (name[0], name[1], *name[2:3]))
            if len(self.columns) != count or count > room:
                raise ValueError("its columns are impossible")
        ends = (first + min(length, self.width) for length, first in self.embeddings.values())
        if max(ends, default=0) > len(self.columns):
            raise ValueError("an embedding lacks columns")

    def _shared(self, name: Name, room: int) -> Name:
        """The name of the column that takes a newcomer."""
        shared = max(room // 8, 1)
        if not isinstance(name, str) and self._categories[name[0]] >= CATEGORIES:
            name = name[0], _hashed(name) % BUCKETS
        if name not in self.columns and len(self.columns) >= room - shared:
            name = None, _hashed(name) % shared
        return name

    def _open(self, name: Name) -> None:
        column = self.columns[name] = len(self.columns)
        key = name if isinstance(name, str) else name[0]
        meaning: Any = None
        if not isinstance(name, str) and len(name) == 3:
            self.embeddings.setdefault(name[0], (name[1], column))
            meaning = name[1], name[2] % ARM_FOLDED
        elif not isinstance(name, str) and isinstance(name[1], str):
            self._categories[name[0]] += 1
            meaning = name[1]
        self.blank[column] = math.nan if isinstance(name, str) or len(name) == 3 else 0.0
        number = self._keys.setdefault(key, len(self._keys))
        self.described.append(Column(name, number, meaning))


def _named(key: str, given: Any) -> list[tuple[Name, float]]:
    if isinstance(given, tuple):
        return [((key, tag), 1.0) for tag in given]
    return [((key, given), 1.0) if isinstance(given, str) else (key, given)]


@functools.lru_cache(4096)
def _hashed(name: Name) -> int:
    """The same in every process and release, as Python's own hash is not."""
    parts = [name] if isinstance(name, str) else name
    return zlib.crc32("\0".join(map(str, parts)).encode(errors="replace"))


def as_matrix(rows: list[Entries] | np.ndarray) -> np.ndarray:
    """Checked contexts as finite numbers. A missing one is its column's mean, and has a mark."""
    if isinstance(rows, np.ndarray):
        return rows
    encoder, room = Encoder(), min(MAX_COLUMNS, max(MAX_MATRIX_SIZE // len(rows), 64))
    spare = np.zeros(room).data
    for row in rows:
        if not encoder.fill(row, spare):
            encoder.encode(row, spare, room, learn=True)
    matrix = np.tile(encoder.blank[: max(len(encoder.columns), 1)], (len(rows), 1))
    for row, cells in zip(rows, matrix, strict=True):
        if not encoder.fill(row, cells):
            cells[:] = encoder.blank[: len(cells)]
            encoder.encode(row, cells, room)
    if not (missing := np.isnan(matrix)).any():
        return matrix
    marks = np.unique(missing[:, missing.any(axis=0)], axis=1)
    return np.hstack([np.where(missing, np.nanmean(matrix, axis=0), matrix), marks])
