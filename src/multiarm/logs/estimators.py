"""What a target policy would have earned, from each row's weight: its probability under the
target over that in the log."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from multiarm.display.text import rounded
from multiarm.inference.statistics import Floats, ratio
from multiarm.inference.wording import between
from multiarm.logs.log import Rows

FOLDS = 5
PRIOR_ROWS = 20  # how many rows it takes to pull an arm's prediction halfway from the overall mean


@dataclass(frozen=True)
class Estimate:
    """A mean reward for each decision, with its interval.

    Attributes:
        value: The estimate.
        low: The lower end of its interval.
        high: The upper end.
    """

    value: float
    low: float
    high: float

    def span(self) -> str:
        return between(self.low, self.high)

    def figure(self) -> str:
        return rounded(self.value, (self.high - self.low) / 2)


def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Not by `@`, whose threads spin on for longer than the product takes."""
    return float(np.einsum("i,i", first, second))


def predict_rewards(rows: Rows, shares: Floats | None) -> tuple[Floats, Floats]:
    """The reward model: each row's predicted reward for its own arm, and under the target.

    `shares` is the target by [arm] or [row, arm], or None where that is not known. No row's
    prediction may depend on its own reward, so this model is each arm's mean in the other folds.
    """
    size, arms = len(rows.arm), len(rows.names)
    fold = np.tile(np.arange(FOLDS), size // FOLDS + 1)[:size]
    cell = rows.arm * FOLDS + fold
    count, total = (
        np.bincount(cell, each, arms * FOLDS).reshape(arms, FOLDS) for each in (None, rows.reward)
    )
    count, total = count.sum(1, keepdims=True) - count, total.sum(1, keepdims=True) - total
    overall = total.sum(0) / np.maximum(count.sum(0), 1)
    if shares is None:
        return overall.take(fold), overall.take(fold)
    means = (total + PRIOR_ROWS * overall) / (count + PRIOR_ROWS)
    expected = shares @ means
    by_row = expected.take(fold) if shares.ndim == 1 else expected[range(size), fold]
    return means.take(cell), by_row


def estimate_each_way(
    weight: Floats, reward: Floats, predictions: tuple[Floats, Floats]
) -> Iterator[tuple[str, float, Floats]]:
    """IPS, self-normalised IPS and the doubly robust estimate, with each row's part in the error.

    Here the weights are divided by the number of rows, so they should add up to 1.
    """
    size, total, paid, (own, expected) = len(weight), weight.sum(), dot(weight, reward), predictions
    yield "ips", paid, weight * reward - paid / size
    yield "snips", paid / total, (reward - paid / total) * weight / total
    robust = (reward - own) * weight + expected / size
    yield "dr", robust.sum(), robust - robust.mean()


class Intervals:
    """Normal intervals for sums over a log's rows, in which a unit's rows vary together.

    A normal interval is too short when the rows that matter are rare, since a log that happens to
    lack them looks calm. So each end allows for a few more heavy rows with a reward at that limit,
    as Wilson's interval does for a proportion.
    """

    def __init__(self, rows: Rows, confidence: float) -> None:
        self.confidence, bounds = confidence, rows.log.bounds
        self._unit, self._z = rows.unit, NormalDist().inv_cdf((1 + confidence) / 2)
        least, most = float(rows.reward.min()), float(rows.reward.max())
        binary = {least, most} <= {0, 1}
        self.bounded = bool(bounds) or binary
        self.limits = bounds or ((0.0, 1.0) if binary else (least, most))

    def by_unit(self, terms: Floats) -> np.ndarray:
        return terms if self._unit is None else np.bincount(self._unit, terms)

    def heaviness(self, weight: Floats) -> float:
        """The weight of a typical unit among those that carry the estimate."""
        weight = self.by_unit(weight)
        return float(ratio(dot(weight, weight), weight.sum()))

    def variance(self, errors: Floats) -> float:
        errors = self.by_unit(errors)
        return dot(errors, errors) * len(errors) / max(len(errors) - 1, 1)

    def mean(self, value: float, variance: float, heavy: float, unseen: float = 0) -> Estimate:
        """`unseen` is the share of the target's choices that have no counterpart in the log."""
        least, most = self.limits
        inside = min(max(value, least), most)
        down, up = inside - least, most - inside
        low = max(inside - self._reach(variance, heavy * down) - unseen * down, least)
        high = min(inside + self._reach(variance, heavy * up) + unseen * up, most)
        return Estimate(float(value), float(min(low, value)), float(max(high, value)))

    def difference(
        self, values: tuple[float, float], variance: float, weight: Floats, unseen: float = 0
    ) -> Estimate:
        """The first value less the second. `weight` is each row's, likewise."""
        (least, most), value = self.limits, float(values[0] - values[1])
        middle = min(max(sum(values) / 2, least), most)
        down, up = middle - least, most - middle
        more, less = (self.heaviness(np.maximum(each, 0)) for each in (weight, -weight))
        below = self._reach(variance, max(more * down, less * up)) + unseen * (most - least)
        above = self._reach(variance, max(more * up, less * down)) + unseen * (most - least)
        return Estimate(value, float(value - below), float(value + above))

    def _reach(self, variance: float, jump: float) -> float:
        """From a value to one end, where one more unit could move it by `jump`."""
        shift = self._z * jump / 2
        return self._z * (shift + math.sqrt(variance + shift**2))
