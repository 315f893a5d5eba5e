"""Which arm is best, from `Statistics` by [..., stratum, arm]. Leading axes are independent.

A false winner has to beat the truly best arm, or be that arm and beat its equal. That is one
comparison for each arm, so each gets that share of the error.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from multiarm.inference import estimates
from multiarm.inference.estimates import FEW_ROWS, Index, at
from multiarm.inference.evidence import Question
from multiarm.inference.prior import beliefs
from multiarm.inference.ranges import Mask, reward_range, unseen_reach
from multiarm.inference.sequences import Difference
from multiarm.inference.statistics import Floats, Statistics, ratio


class Interval(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


class Comparison:
    """The verdict, in time linear in the size of the statistics. Details come on demand.

    `contenders`, by [..., arm], marks the arms that may win and must be beaten. Arrays are by
    [..., arm], or by [...] where they describe the whole, and are in the rewards' own sign.
    """

    def __init__(
        self, sums: Statistics, question: Question | None = None, contenders: ArrayLike = True
    ) -> None:
        self.question = question = question or Question()
        sign = question.sign
        arms = sums.sum(-2)
        self.units = arms.units
        self.seen = self.units > 0
        self.contenders = np.broadcast_to(np.asarray(contenders, bool), self.seen.shape)
        self.rivals = np.maximum(self.contenders.sum(-1, keepdims=True) - 1, 1)
        self.alpha = question.alpha / (self.rivals + 1)
        self.range = limits = reward_range(arms, self.contenders, question.bounds, question.cap)
        # A thin arm's mean may be far higher than it looks or, where there are losses, far lower.
        thin = limits.thinness > 1
        self.unsure = np.array([thin & (limits.least < 0), thin])  # by [down or up, ..., arm]
        self.cells = cells = estimates.cells_of(sums, arms, limits)

        able = self.contenders & self.seen
        rows = cells.rows.sum(-2)
        # The best-measured arm. An outlying one comes after all others, and before those not able.
        self.hub = np.where(able & ~limits.outlying, rows, -ratio(1, rows) - 9 * ~able).argmax(-1)
        self.level, self.linked = estimates.levels(cells, sums.count.sum(-1)[..., None], self.hub)
        self.estimate = estimates.steadiest(sums, arms, limits, self.level, self.hub)
        self.belief = beliefs(self.estimate, able, limits)
        self.leader = np.where(able, question.sign * self.belief.rank, -np.inf).argmax(-1)
        self.leads = np.arange(able.shape[-1]) == self.leader[..., None]
        self.others = self.contenders & ~self.leads

        self.gap = cells.less(cells.of(self.leader))
        self.met = (self.gap.first.size > 0) & ~self.leads
        self.lead = np.where(self.met, -question.sign * self.gap.mean, np.nan)
        self._closed_ends = self._ends(self.gap, self.alpha)
        self.ends = self._opened(self._closed_ends, self.gap, self.leader)
        self.threat = (sign * self.ends).max(0)  # the most by which each arm may beat the leader
        may_be_worse, may_be_better = self.unsure[::sign]
        self.thin = self.contenders & np.where(self.leads, may_be_worse, may_be_better)
        self.decided = self.others.any(-1) & ((self.threat < 0) | ~self.others).all(-1)

    def _ends(self, gap: Difference, alpha: ArrayLike) -> Floats:
        if self.range.stated.all():
            return gap.ends(alpha)
        least = unseen_reach(gap) * ~self.range.stated
        return gap.mean + gap.sides * np.maximum(abs(gap.ends(alpha) - gap.mean), least)

    def _opened(self, ends: Floats, gap: Difference, other: Index) -> Floats:
        """Bounds on each arm's difference from another, made infinite where there can be none."""
        open_ended = self.unsure | at(self.unsure[::-1], other[None]) | (gap.first.size == 0)
        return np.where(open_ended, gap.sides * np.inf, ends)

    @cached_property
    def good_enough(self) -> Mask:
        """Whether no arm can be better than the leader by more than the margin."""
        if self.question.margin is None:
            return np.zeros_like(self.decided)
        # A handful of rows can show a range that is itself within the margin.
        shown = (self.range.stated | (self.units >= 3 * FEW_ROWS) | ~self.contenders).all(-1)
        close = ((self.threat <= self.question.margin) | ~self.others).all(-1)
        return self.decided | (self.others.any(-1) & shown & close)

    @cached_property
    def beaten(self) -> Mask:
        """Worse than the leader or the best-measured arm. Every ordered pair shares the error."""
        sign, beaten = self.question.sign, self.others & self.decided[..., None]
        if (self.rivals == 1).all() or self.decided.all():
            return beaten
        for other in [self.leader] if (self.leader == self.hub).all() else [self.leader, self.hub]:
            gap = self.cells.less(self.cells.of(other))
            ends = self._opened(self._ends(gap, self.alpha / self.rivals), gap, other)
            beaten = beaten | ((sign * ends < 0).all(0) & self.others)
        return beaten

    @cached_property
    def means(self) -> Interval:
        least, most = self.cells.least[..., 0, :], self.cells.most[..., 0, :]
        value = np.clip(self.estimate.mean, least, most)
        low, high = self.level.ends(self.question.alpha / 2)
        low = np.where(self.linked, np.clip(low, least, value), least)
        high = np.where(self.linked & ~self.unsure[1], np.clip(high, value, most), most)
        return Interval(np.where(self.seen, value, np.nan), low, high)

    @cached_property
    def runner_up(self) -> Index:
        return np.where(self.others, np.fmin(self.lead, 1e300), np.inf).argmin(-1)

    @cached_property
    def lifts(self) -> Interval:
        """Each arm's lift over the leader, and the leader's over the runner-up."""
        low, high = self.ends
        least, most = self.cells.least[..., 0, :], self.cells.most[..., 0, :]
        low = np.maximum(low, least - at(most, self.leader))
        high = np.minimum(high, most - at(least, self.leader))
        value, low, high = np.where(self.met, [self.gap.mean, low, high], np.nan)
        mirrored = [-at(each, self.runner_up) for each in (value, high, low)]
        return Interval(*np.where(self.leads, mirrored, [value, low, high]) + 0.0)  # no -0

    def over(self, control: Index) -> tuple[Interval, Interval]:
        """Each arm's lift over the control, and the same as a share of the control's mean.

        Where the control is -1 there is none, and they are NaN.
        """
        if (control < 0).all():
            return (Interval(*np.full((3, *self.seen.shape), np.nan)),) * 2
        gap = self.cells.less(self.cells.of(control))
        alpha = self.question.alpha / 2 / max(self.seen.shape[-1] - 1, 1)
        ends = self._opened(self._ends(gap, alpha), gap, control)
        shares = np.where(np.isinf(ends), ends, gap.ratio_ends(alpha) - 1)
        shares[0] = np.where(self.cells.least[..., 0, :] >= 0, np.maximum(shares[0], -1), shares[0])
        met = (gap.first.size > 0) & (control >= 0)[..., None]
        itself = np.arange(self.seen.shape[-1]) == control[..., None]
        relative = np.where(itself, 0, [ratio(gap.mean, gap.second.mean), *shares])
        return (
            Interval(*np.where(met, np.where(itself, 0, [gap.mean, *ends]), np.nan)),
            Interval(*np.where(met & (gap.second.mean > 0), relative, np.nan)),
        )

    @cached_property
    def growth(self) -> Floats:
        """How many times the data a verdict needs if the gaps hold; infinite if that is moot."""
        if self.decided.all():
            return np.ones(self.decided.shape)
        lead, sign = np.where(self.met, self.lead, 0), self.question.sign
        reach = (sign * (self._closed_ends - self.gap.mean)).max(0)
        aim = lead + (self.question.margin or 0)
        growth = self.gap.growth(aim, reach, self.alpha)
        # A lead that is a fraction of its noise says nothing of the true one.
        clear = (aim > 0.5 * np.sqrt(self.gap.variance)) | bool(self.question.margin)
        enough = np.maximum(self.gap.first.step, self.gap.second.step) < 1 / FEW_ROWS
        growth = np.where(self.met & clear & enough & (self.gap.precision > 2), growth, np.inf)
        thinnest = np.where(self.thin, self.range.thinness, 0).max(-1)
        return np.maximum(np.where(self.others, growth, 1).max(-1), thinnest)


class Contest(NamedTuple):
    sums: Statistics  # by [stratum, arm]
    contenders: Mask
    control: int | None


class Findings:
    """One experiment's part of a `Comparison` of many, under the same names."""

    def __init__(self, batch: Comparison, place: int, over: tuple[Interval, Interval]) -> None:
        self._batch, self._place = batch, place
        self.over_control, self.relative = map(self._own, over)

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, self._own(getattr(self._batch, name)))

    def _own(self, figures: Any) -> Any:
        if isinstance(figures, tuple):
            return type(figures)(*map(self._own, figures))
        return figures[self._place]

    def over_control_by(self, sign: int) -> Floats:
        """The least by which each arm is above (1) or below (-1) the control."""
        return self.over_control.low if sign > 0 else -self.over_control.high


def compare(contests: Sequence[Contest], question: Question) -> list[Findings]:
    """Those of one shape are compared together, which is far quicker."""
    batches, found = defaultdict(list), dict[int, Findings]()
    for place, contest in enumerate(contests):
        batches[contest.sums.shape].append(place)
    for places in batches.values():
        sums, contenders, controls = zip(*(contests[place] for place in places), strict=True)
        batch = Comparison(Statistics.stack(sums), question, np.array(contenders))
        over = batch.over(np.array([-1 if each is None else each for each in controls]))
        found |= {place: Findings(batch, own, over) for own, place in enumerate(places)}
    return [found[place] for place in range(len(contests))]
