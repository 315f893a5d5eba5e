"""Sufficient statistics: all that a verdict needs to know of any number of decisions.

They are kept for each cell, which is usually one arm in one stratum. Rewards are measured from the
cell's `origin`, so that a large offset does not round their spread away.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

VERSION = 2  # of the stored form, FIELDS. Version 1 had no units, origin or weight_squares.
LEAST_PROBABILITY = 1e-30  # so that every sum stays finite
# Row i, column j names the sum of weight**i * (reward - origin)**j. A weight is 1/probability.
_POWERS = (
    ("count", "total", "squares"),
    ("weight", "weight_total", "weight_squares"),
    ("weight2", "weight2_total", "weight2_squares"),
    ("weight3",),
)
_SUMS = {name: (i, j) for i, row in enumerate(_POWERS) for j, name in enumerate(row)}


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """top / bottom, and 0 where there is nothing to divide by."""
    return np.asarray(top, float) / np.where(np.greater(bottom, 0), bottom, np.inf)


@dataclass(frozen=True, eq=False)
class Statistics:
    """Arrays of one shape, with an entry for each cell. Index it as an array; `+` merges two."""

    count: Floats
    total: Floats
    squares: Floats
    weight: Floats
    weight_total: Floats
    weight_squares: Floats
    weight2: Floats
    weight2_total: Floats
    weight2_squares: Floats
    weight3: Floats
    units: Floats  # how many were randomised: the count, unless rows share a unit
    origin: Floats
    lowest: Floats  # the least reward: inf in an empty cell, and -inf where it is unknown
    highest: Floats

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], probability: ArrayLike | None = None) -> Self:
        """Cells from a query, a store or summaries, which need only a count, total and squares.

        Where the weighted sums are absent, all rows of a cell had the one `probability`.
        """
        count = np.asarray(columns["count"], float)
        made = {"units": count, "origin": 0.0, "lowest": -np.inf, "highest": np.inf, **columns}
        weight = ratio(made["weight"], count) if "weight" in made else _weight(probability)
        for name in _SUMS.keys() - made:
            i, j = _SUMS[name]
            made[name] = made[_POWERS[0][j]] if weight is None else made[_POWERS[0][j]] * weight**i
        made["lowest"] = np.where(count > 0, made["lowest"], np.inf)
        made["highest"] = np.where(count > 0, made["highest"], -np.inf)
        arrays = [np.asarray(made[name], float) for name in FIELDS]
        shape = np.broadcast(*arrays).shape
        return cls(*(it if it.shape == shape else np.broadcast_to(it, shape) for it in arrays))

    @classmethod
    def empty(cls, *shape: int) -> Self:
        return cls.from_columns(dict.fromkeys(_POWERS[0], np.zeros(shape)))

    @classmethod
    def from_rows(
        cls, reward: Floats, probability: ArrayLike | None, cell: np.ndarray, *shape: int
    ) -> Self:
        """Decisions added up. `cell` is each one's flat place in an array of this shape."""
        size = math.prod(shape)
        lowest, highest = _extremes(cell, size, reward, reward)
        origin = nearest_zero(lowest, highest)
        excess = reward - origin[cell] if origin.any() else reward
        made: dict[str, Any] = {"origin": origin, "lowest": lowest, "highest": highest}
        for name, terms in summands(np.ones(len(cell)), excess, excess * excess, probability):
            made[name] = np.bincount(cell, terms, size)
        return cls.from_columns(made).map(lambda field: field.reshape(shape))

    @classmethod
    def stack(cls, parts: Sequence[Self], join: Callable[..., Floats] = np.array) -> Self:
        return cls(*(join([getattr(part, name) for part in parts]) for name in FIELDS))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.count.shape

    @property
    def mean(self) -> Floats:
        """The plain mean reward, or NaN in an empty cell."""
        return self.origin + self.total / np.where(self.count > 0, self.count, np.nan)

    def variance(self, power: int = 0) -> Floats:
        """Of the rewards: plainly, or about their weighted mean with weights to a power."""
        size, total, squares = (getattr(self, name) for name in _POWERS[power])
        mean = ratio(self.weight_total, self.weight) if power else ratio(total, size)
        return ratio(np.maximum(squares - 2 * mean * total + mean**2 * size, 0), size)

    def columns(self) -> dict[str, Floats]:
        """The stored form, in the order of FIELDS."""
        return dict(vars(self))

    def map(self, change: Callable[[Floats], Floats]) -> Self:
        """The same cells, rearranged."""
        return type(self)(*map(change, vars(self).values()))

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda field: field[index])

    def __add__(self, other: Self) -> Self:
        return self.stack([self, other]).sum(0)

    def sum(self, axis: int | tuple[int, ...], keepdims: bool = False) -> Self:
        """The cells along an axis, merged."""
        if isinstance(axis, int) and self.shape[axis] == 1:
            return self if keepdims else self.map(lambda field: field.squeeze(axis))
        options: dict[str, Any] = {"axis": axis, "keepdims": True}
        merged = self._merged(
            lambda field: field.sum(**options),
            lambda low, high: (
                low.min(**options, initial=np.inf),
                high.max(**options, initial=-np.inf),
            ),
            lambda origin: origin,
        )
        return merged if keepdims else merged.map(lambda field: field.squeeze(axis))

    def grouped(self, cell: np.ndarray, *shape: int) -> Self:
        """Each cell merged into its flat place in an array of this shape."""
        size, cell = math.prod(shape), (cell + np.zeros(self.shape, np.intp)).ravel()
        if len(cell) == size and (cell == np.arange(size)).all():  # there is nothing to merge
            return self.map(lambda field: field.reshape(shape))
        merged = self.map(np.ravel)._merged(
            lambda field: np.bincount(cell, field, size).astype(float),
            lambda low, high: _extremes(cell, size, low, high),
            lambda origin: origin[cell],
        )
        return merged.map(lambda field: field.reshape(shape))

    def _merged(self, add: Callable, extremes: Callable, spread: Callable) -> Self:
        origin = np.zeros(())
        if self.origin.any():
            origins = (np.where(self.count > 0, self.origin, end) for end in (np.inf, -np.inf))
            origin = nearest_zero(*extremes(*origins))
            self = self.about(spread(origin))
        sums = {name: add(getattr(self, name)) for name in [*_SUMS, "units"]}
        lowest, highest = extremes(self.lowest, self.highest)
        return type(self)(**sums, origin=origin + 0 * sums["count"], lowest=lowest, highest=highest)

    def about(self, origin: Floats | float) -> Self:
        """The same statistics, measured from another origin."""
        shift, moved = self.origin - origin, {"origin": np.broadcast_to(origin, self.shape)}
        for names in _POWERS[:3]:
            size, total, squares = (getattr(self, name) for name in names)
            moved[names[1]] = total + shift * size
            moved[names[2]] = squares + shift * (total + moved[names[1]])
        return replace(self, **moved)

    def reweighted(self, factor: Floats) -> Self:
        """With each weight multiplied."""
        return replace(self, **{it: getattr(self, it) * factor**i for it, (i, _) in _SUMS.items()})

    def unweighted(self) -> Self:
        """As if there had been no probabilities, and each row were a unit."""
        kept = (*_POWERS[0], "origin", "lowest", "highest")
        return self.from_columns({name: getattr(self, name) for name in kept})

    def as_units(self) -> Self:
        """Each cell as one unit, whose rows vary together. Merge these to get an arm's."""
        return replace(self, **unit_summands(self.count, self.weight, self.weight_total))


FIELDS = tuple(field.name for field in fields(Statistics))


def summands(count: Any, total: Any, squares: Any, probability: Any) -> Iterator[tuple[str, Any]]:
    """What each row of a table adds to each sum of `from_columns`. Any kind of column will do."""
    weight, terms = _weight(probability), [count, total, squares]
    for i, names in enumerate(_POWERS[: 1 if weight is None else None]):
        for j, name in enumerate(names):
            terms[j] = terms[j] * weight if i else terms[j]
            yield name, terms[j]


def unit_summands(count: Any, weight: Any, weight_total: Any) -> dict[str, Any]:
    """What a unit with these sums adds to those that allow for its rows varying together."""
    return {
        "units": (count > 0) * 1.0,
        "weight2": weight * weight,
        "weight2_total": weight * weight_total,
        "weight2_squares": weight_total * weight_total,
        "weight3": weight * weight * weight,
    }


def _weight(probability: ArrayLike | None) -> Floats | None:
    return None if probability is None else 1 / np.maximum(probability, LEAST_PROBABILITY)


def nearest_zero(low: Floats, high: Floats) -> Floats:
    """The origin for rewards from low to high."""
    return np.where(low <= high, np.clip(0, low, high), 0.0)


def _extremes(cell: np.ndarray, size: int, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
    lowest, highest = np.full(size, np.inf), np.full(size, -np.inf)
    np.minimum.at(lowest, cell, lows)
    np.maximum.at(highest, cell, highs)
    return lowest, highest
