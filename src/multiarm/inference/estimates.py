"""Arms' means and differences, freed of drift.

Arms are compared only within a stratum: a stretch of traffic in which the same arms were
eligible. Inside it, rows are weighted by 1/probability, which cancels drift. Across strata, each
pair of arms is weighted by what the stratum can say about that pair, so a stretch in which one
was rarely shown adds little noise. With nothing to adjust for there is one stratum.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from multiarm.inference.ranges import Mask, Range
from multiarm.inference.sequences import BOUNDLESS, Average, Difference
from multiarm.inference.statistics import Floats, Statistics, ratio

Index = NDArray[np.intp]

FEW_ROWS = 10
ROUNDED = 0.95  # weights may fall this short because 0.17 stands for 1/6


def at(values: NDArray, arm: Index) -> NDArray:
    """Values by [..., arm], for one arm of each experiment. The last axis stays."""
    if arm.size == 1:  # a slice is several times quicker
        return values[..., arm.item(), None]
    return np.take_along_axis(values, arm.reshape(arm.shape + (1,) * (values.ndim - arm.ndim)), -1)


def is_weighted(sums: Statistics) -> Mask:
    """By [..., 1, 1]: whether the rows came with probabilities."""
    return np.asarray((sums.weight > sums.count).any((-2, -1), keepdims=True))


def unseen_weight(sums: Statistics) -> Floats:
    """The rows of each stratum that an arm's weights fail to stand for, beyond chance.

    An arm's weights should add up to its stratum's rows. They fall short where the arm had next
    to no chance for part of the time, and then its mean says nothing of that part.
    """
    if not (weighted := is_weighted(sums)).any():
        return np.zeros(sums.shape)
    count, weight, luck = sums.count, sums.weight, np.sqrt(sums.weight2)
    rows = count.sum(-1, keepdims=True)
    rows = np.clip(weight.max(-1, keepdims=True), ROUNDED * rows, rows)
    # Another arm's weights may prove more traffic than the rows at hand.
    rows = np.maximum(rows, ROUNDED * (weight - 4 * luck).max(-1, keepdims=True))
    return np.where(weighted & (count > 0), np.maximum(rows - weight - 2 * luck, 0), 0)


def shortfall(rows: Floats, sums: Statistics) -> Floats:
    """How many of these rows a baseline's weights fail to stand for, beyond chance."""
    return np.maximum(ROUNDED * rows - sums.weight - 2 * np.sqrt(sums.weight2), 0)


def effective_rows(sums: Statistics, unseen: Floats | None = None) -> Floats:
    """How many unweighted rows each cell is worth. Unseen weight counts as one heavy row."""
    unseen = unseen_weight(sums) if unseen is None else unseen
    return ratio((sums.weight + unseen) ** 2, sums.weight2 + unseen**2)


class Cells(NamedTuple):
    """Arrays by [..., stratum, arm]. The last three are alike in all strata."""

    rows: Floats  # effective ones
    mean: Floats
    variance: Floats  # of the mean
    cubes: Floats  # the sum of the cubes of the rows' shares
    least: Floats
    most: Floats
    tail: Floats  # how far a reward can be from the mean, where the range does not say

    def of(self, arm: Index) -> "Cells":
        return Cells(*(at(each, arm) for each in self))

    def blend(self, shares: Floats) -> Average:
        """The strata combined."""
        squares = shares * shares
        mean, size = (shares * self.mean).sum(-2), ratio(squares, self.rows).sum(-2)
        least, most, tail = (each[..., 0, :] for each in self[-3:])
        return Average(
            mean,
            (squares * self.variance).sum(-2),
            size,
            ratio((squares * abs(shares) * self.cubes).sum(-2), size),
            np.minimum(np.maximum(mean - least, 0), tail),
            np.minimum(np.maximum(most - mean, 0), tail),
        )

    def pair_rows(self, other: "Cells") -> Floats:
        """What each stratum can say about a difference, in rows."""
        return ratio(self.rows * other.rows, self.rows + other.rows)

    def less(self, other: "Cells") -> Difference:
        """Each arm less the other. Its `size` is 0 where the two never shared a stratum."""
        shares = as_shares(self.pair_rows(other))
        return Difference(self.blend(shares), other.blend(shares))


def as_shares(weights: Floats) -> Floats:
    return ratio(weights, weights.sum(-2, keepdims=True))


def _caution(units: Floats) -> Floats:
    """The factor on a variance that rests on so few units: about (Student's t / z)² at z = 3.3."""
    freedom = np.maximum(units - 1, 0.7)
    return freedom * np.expm1(3.3**2 / (freedom - 0.5)) / 3.3**2


def cells_of(
    sums: Statistics, arms: Statistics, limits: Range, unseen: Floats | None = None
) -> Cells:
    """`arms` is `sums` with its strata merged."""
    unseen = unseen_weight(sums) if unseen is None else unseen
    rows, arms = effective_rows(sums, unseen), arms[..., None, :]
    least = np.minimum(
        limits.least[..., None], np.where(np.isinf(arms.lowest), np.inf, arms.lowest)
    )
    most = np.maximum(
        limits.most[..., None], np.where(np.isinf(arms.highest), -np.inf, arms.highest)
    )
    plain, within = arms.variance(), sums.variance(2)
    overall, worth, tail = plain, np.ones(()), np.full(arms.shape, BOUNDLESS)
    if (grouped := arms.units < arms.count).any():
        # A unit is worth from one independent row to all of its own, by how much units differ.
        units, between = effective_rows(arms, 0 * plain), arms.variance(2)
        wary = np.maximum(between, ratio(plain * units, arms.count)) * _caution(units)
        overall = np.where(grouped, np.minimum(wary, np.maximum(plain, between)), plain)
        within = np.where(grouped, within + np.maximum(overall - between, 0), within)
        worth = np.maximum(ratio(plain, overall), 1)
    elif (summarised := np.isinf(most - least) & (arms.count > 1)).any():
        # A summary has no range, so ten standard deviations stand in for it.
        tail = np.where(summarised, 10 * np.sqrt(plain * _caution(arms.count)), tail)
    # A cell's own mean uses up one row's worth of spread. The arm's overall spread replaces it or,
    # for a lone row, its distance from the arm's mean: it may be the one huge order.
    mean = sums.origin + ratio(sums.weight_total, sums.weight)
    apart, lone = mean - arms.origin - ratio(arms.weight_total, arms.weight), ratio(1, rows * rows)
    lone = lone * (arms.units > sums.units) * ~grouped
    variance = ratio(within + (1 - lone) * ratio(overall, rows) + lone * apart * apart, rows)
    weight = sums.weight + unseen
    cubes = ratio(sums.weight3 + unseen * unseen * unseen, weight * weight * weight)
    return Cells(rows * worth, mean, variance, cubes / worth**2, least, most, tail)


def levels(cells: Cells, traffic: Floats, hub_arm: Index) -> tuple[Difference, Mask]:
    """Each arm's mean had it seen the same traffic as the rest, and whether that can be told.

    The hub is the best-measured arm. A level is the hub's mean over all traffic, plus the arm's
    difference from it. An arm that has barely run beside the hub keeps its own mean, as a guess.
    """
    hub = cells.of(hub_arm)
    shared = cells.pair_rows(hub)
    linked = shared.sum(-2) > np.minimum(FEW_ROWS, cells.rows.sum(-2) / 4)
    linked |= (cells.rows.sum(-2) > 0) & (cells.rows.shape[-2] == 1)
    overall = as_shares(np.minimum(traffic, 50 * hub.rows))  # a thin cell cannot speak for a crowd
    is_hub = np.arange(shared.shape[-1]) == hub_arm[..., None, None]
    shares = as_shares(np.where(linked[..., None, :], shared, cells.rows))
    shares = np.where(is_hub, overall, shares)
    shift = hub.blend((shares - overall) * linked[..., None, :])
    span = np.minimum(hub.most - hub.least, hub.tail)[..., 0, :]
    return Difference(cells.blend(shares), shift._replace(below=span, above=span)), linked


class PointEstimate(NamedTuple):
    mean: Floats
    variance: Floats
    size: Floats  # as in an `Average`

    @classmethod
    def of(cls, level: Difference) -> "PointEstimate":
        return cls(level.mean, level.variance, level.first.size + level.second.size)


def steadiest(
    sums: Statistics, arms: Statistics, limits: Range, level: Difference, hub: Index
) -> PointEstimate:
    """Each arm's level, or a plainer mean that is far more precise and does not contradict it.

    Under a bandit's traffic, a few heavy rows can be nearly all of an arm's weighted mean, and a
    few rows of the hub all that links it to the rest. The verdict never rests on these estimates.
    """
    found, plainer = PointEstimate.of(level), []
    if sums.shape[-2] == 1 and not is_weighted(sums).any():
        return found  # which is the plain mean
    if is_weighted(sums).any():
        plain = cells_of(sums.unweighted(), arms.unweighted(), limits)
        plainer.append(PointEstimate.of(levels(plain, sums.count.sum(-1, keepdims=True), hub)[0]))
    size = ratio(1, arms.count)
    plainer.append(PointEstimate(np.nan_to_num(arms.mean), arms.variance() * size, size))
    usual = arms.count * ~limits.outlying
    pooled = (arms.variance() * ratio(usual, usual.sum(-1, keepdims=True))).sum(-1, keepdims=True)
    for other in plainer:
        noise = np.maximum(found.variance, pooled * found.size)
        discord = (other.mean - found.mean) ** 2
        better = (found.size > 4 * other.size) & (discord <= 6 * noise) & (arms.units == arms.count)
        other = other._replace(variance=other.variance + np.maximum(discord - noise, 0))
        found = PointEstimate(*np.where(better, other, found))
    beside = at(level.mean, hub) + level.second.mean
    # Adding the hub's rise to an arm that hardly ever pays would credit it with the hub's rewards.
    own, shift = level.first.mean, level.second.mean
    ceiling = (own + 3 * np.sqrt(level.first.variance)) * (1 + ratio(-shift, beside))
    capped = (limits.least >= 0) & (shift < 0) & (beside > 0) & (ceiling < found.mean)
    return found._replace(mean=np.where(capped, ceiling, found.mean))
