"""Estimates from rankings: the policy's gain, and what each item and group of items earns.

Few showings are made at random, and only those can tell what would have happened. They suffice for
the gain, for the positions and for groups, but not for one item among many. So an item is judged
on all of its showings.
"""

import math

import numpy as np

from multiarm.inference.catalogue_sums import COLUMNS, EARNED, MISSED, TOTAL, Sparse
from multiarm.inference.estimates import effective_rows, shortfall
from multiarm.inference.evidence import Question
from multiarm.inference.gain import over
from multiarm.inference.ranges import Range, reward_range
from multiarm.inference.sequences import Average, Difference, boundary
from multiarm.inference.statistics import Floats, Statistics, ratio

LARGER_GAPS = 4  # items differ by so many times the lifts that `boundary` is tuned for


class Rankings:
    """`controlled` says that the holdout gets a fixed ranking, and not a random one."""

    def __init__(
        self, cells: Sparse, arms: int, slots: int, controlled: bool, question: Question
    ) -> None:
        self.cells, self.slots, self.alpha = cells, slots, question.alpha
        words = [label.removeprefix(TOTAL).split("-") for label in cells.labels]
        is_total = np.array([label.startswith(TOTAL) for label in cells.labels], bool)
        # Even strata are the policy's, and odd ones the holdout's.
        stratum = np.array(
            [-1 if it[0] == "held" else 2 * int(it[0][1:]) + ("holdout" in it) for it in words], int
        )
        strata = stratum.max(initial=0) // 2 * 2 + 2
        self.totals = cells.gathered(np.where(is_total, stratum, -1), strata, COLUMNS)
        self.held_out = bool(self.totals.count[1::2].any())
        slot = [0 if total else int(it[1][1:]) for it, total in zip(words, is_total, strict=True)]
        part = cells.part[kept := ~is_total[cells.part]]
        rows, self._arm, self._slot = (
            cells.statistics[kept],
            cells.column[kept],
            np.array(slot, int)[part],
        )
        self._count, self.shown = rows.count, rows.grouped(self._arm, arms)
        everything = self.shown.sum(0, keepdims=True)
        self.limits = reward_range(everything, np.ones(1, bool), question.bounds, question.cap)

        # Each stratum is scaled to what it is worth, so that a showing made at random weighs 1.
        even = self.totals[:, MISSED + 1]
        unseen = shortfall(even.count, even)
        scale = ratio(effective_rows(even, unseen), even.weight + unseen)
        scale[1::2] *= not controlled
        weight = np.bincount(stratum[part] + 1, rows.weight, strata + 1)[1:]
        self._at_random = rows.reweighted(
            np.append(ratio(slots * scale * even.weight, weight), 0)[stratum[part]]
        )
        self._whole_at_random = self.totals[:, EARNED + 1].reweighted(scale).sum(0)

    def gap(self, column: int, limits: Range, alpha: float) -> Floats:
        """For one slot, the policy less its baseline: the value and its ends."""
        policy = self.totals[::2, [column]]
        other = self.totals[1::2, [column]] if self.held_out else self.totals[::2, [column + 1]]
        found = np.ravel(over(policy, other, limits, alpha / 2, not self.held_out, paired=False))
        # Too few rewards may have come to show how large they get.
        return found + (np.array([0, -np.inf, np.inf]) if limits.thinness > 1 else 0)

    def items(self) -> Floats:
        """By [estimate or low or high, item]: its reward where it was shown, for a usual position.

        That is its mean, over how well random items do at its positions compared with all.
        """
        seen = np.flatnonzero(self.shown.count)
        found = np.full((3, *self.shown.shape), math.nan)
        (mean, low, high), z = self._means(self.shown[seen].unweighted())
        place = np.searchsorted(seen, self._arm) * self.slots + self._slot
        counts = np.bincount(place, self._count, len(seen) * self.slots + self.slots)
        shares = counts.reshape(-1, self.slots)[:-1] / self.shown.count[seen, None]
        views, variance = self._views()
        exposure = shares @ views
        doubt = np.sqrt((shares / exposure[:, None] - 1 / self.slots) ** 2 @ variance)
        # The views are unsure too, which matters for an item that kept to one position.
        side = np.array([[-1], [1]])
        factors = np.exp(np.minimum(side * np.where(mean < 0, -z, z) * doubt, 50))
        reach = np.hypot([mean - low, high - mean], mean * (factors - 1))
        least, most = np.minimum(self.limits.least, low), np.maximum(self.limits.most, high)
        found[:, seen] = (np.vstack([mean, mean + side * reach]) / exposure).clip(least, most)
        return found

    def _views(self) -> tuple[Floats, Floats]:
        """What random items earn at each position, relative to their mean, and its variance."""
        sums = self._at_random.grouped(self._slot, self.slots).about(0)
        total, squares = sums.weight_total.sum(), sums.weight_squares.sum()
        if not total:
            return np.ones(self.slots), np.full(self.slots, float(self.slots))
        # Each position starts with one usual reward, and with the showings that it takes.
        one = squares / total
        rows = sums.weight + one * sums.weight.sum() / total
        earned = np.maximum(sums.weight_total / one, 0) + 1
        views = earned / rows / (earned / rows).mean()
        noise = np.maximum(sums.weight_squares, sums.weight2_squares) / one**2 + 1
        return views, views**2 * np.maximum(noise / earned**2 - 1 / rows, 0)

    def groups(self, members: list[list[int]]) -> Floats:
        """As `items`, for groups of them, and had they been shown at random."""
        sizes = np.array([*map(len, members)])
        by_item = self._at_random.grouped(self._arm, *self.shown.shape)
        group = np.arange(len(members)).repeat(sizes)
        sums = by_item[np.concatenate(members)].grouped(group, len(members))
        # Rewards of one decision go together: this is how many a reward comes with, on average.
        squares = (it.about(0) for it in (self._whole_at_random, by_item.sum(0)))
        together = self.slots * ratio(*(ratio(it.weight_squares, it.weight) for it in squares))
        means, _ = self._means(sums, np.clip(together, 1, np.minimum(sizes, self.slots)))
        return np.where(sums.weight > 0, means, math.nan)

    def _means(self, sums: Statistics, together: Floats | float = 1.0) -> tuple[Floats, Floats]:
        """Each one's mean and its ends, and the z of those. Light rows never add up to more."""
        weight = sums.weight + 1e-9
        size = together * np.maximum(weight, sums.weight2) / weight**2
        scatter = np.maximum(sums.variance(1) * sums.weight, sums.variance(2) * sums.weight2)
        step = np.maximum(size, together * ratio(sums.weight3, sums.weight2 * weight))
        mean = sums.origin + ratio(sums.weight_total, sums.weight)
        below, above = (mean - self.limits.least).clip(0), (self.limits.most - mean).clip(0)
        own = Average(mean, together * scatter / weight**2, size, step, below, above)
        gap = Difference(own, Average(*np.zeros((6, *sums.shape))))
        z = boundary(LARGER_GAPS * gap.precision, self.alpha / 2)
        low, high = mean + gap.sides * gap.moves(z, gap.sides).sum(0)
        # Too few rewards may have come to show how large they get.
        return np.array([mean, low, np.where(self.limits.thinness > 1, np.inf, high)]), z
