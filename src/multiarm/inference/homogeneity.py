"""Chi-square tests of whether the split, or the rate, is the same in all parts of a log."""

import math
from typing import NamedTuple

import numpy as np

from multiarm.inference.statistics import Floats, ratio

BEYOND_LUCK = 3.3  # the z that luck exceeds about once in 2,000 tests


class ChiSquare(NamedTuple):
    statistic: float
    freedom: float

    @property
    def z(self) -> float:
        """The normal deviate with the same tail: the signed root of the deviance, centred."""
        if self.freedom <= 0:
            return 0.0
        share = max(self.statistic / self.freedom, 1e-300)
        root = math.sqrt(self.freedom * max(share - 1 - math.log(share), 0))
        return math.copysign(root, share - 1) + math.sqrt(2 / self.freedom) / 3

    @property
    def is_large(self) -> bool:
        return self.z > BEYOND_LUCK


def same_split(count: Floats) -> ChiSquare:
    """Pearson's test, on counts by [part, arm]."""
    due = ratio(count.sum(1, keepdims=True) * count.sum(0), count.sum())
    freedom = (count.any(1).sum() - 1) * (count.any(0).sum() - 1)
    return ChiSquare(ratio((count - due) ** 2, due).sum(), freedom)


def same_rate(group: np.ndarray, count: Floats, total: Floats, squares: Floats) -> ChiSquare:
    """An analysis of variance: whether the cells of each group have one mean."""
    rows, cells, squared = (np.bincount(group, each) for each in (count, count > 0, squares))
    level = ratio(np.bincount(group, total) ** 2, rows)
    between, whole = np.bincount(group, ratio(total**2, count)) - level, squared - level
    varied = whole > 1e-12 * squared  # or else it is rounding
    return ChiSquare(ratio(between * (rows - 1), whole)[varied].sum(), (cells - 1)[varied].sum())


def rates_move(count: Floats, total: Floats, squares: Floats) -> bool:
    """Whether means differ between stretches, all together or arm by arm.

    The sums are by [stretch, arm].
    """
    excess = total - count * ratio(total.sum(0), count.sum(0))
    noise = (count * arm_variance(count, total, squares)).sum(1)
    together = ChiSquare(ratio(excess.sum(1) ** 2, noise).sum(), len(noise) - 1)
    large = count >= 30
    by_arm = same_rate(large.nonzero()[1], count[large], total[large], squares[large])
    return together.is_large or by_arm.is_large


def arm_variance(count: Floats, total: Floats, squares: Floats) -> Floats:
    """Of one reward, from sums by [stretch, arm]."""
    mean, square = ratio(total.sum(0), count.sum(0)), ratio(squares.sum(0), count.sum(0))
    return np.where(square - mean**2 > 1e-12 * square, square - mean**2, 0)
