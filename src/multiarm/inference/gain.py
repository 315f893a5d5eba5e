"""What the policy earned for each decision, over what something simpler would have."""

from dataclasses import dataclass, replace

import numpy as np

from multiarm.checks import Arm
from multiarm.inference.comparison import Findings, Interval
from multiarm.inference.estimates import as_shares, cells_of, is_weighted, shortfall
from multiarm.inference.evidence import Evidence, Question
from multiarm.inference.ranges import Mask, Range
from multiarm.inference.sequences import Difference
from multiarm.inference.statistics import Floats, Statistics, ratio

SETTLED = 0.8  # an arm's share of recent traffic, once a contextual policy has settled on it


@dataclass(frozen=True)
class Gain:
    """The policy's mean reward less the baseline's. What cannot be told is NaN.

    Attributes:
        value: The gain for each decision.
        low: The lower end of its interval.
        high: The upper end.
        versus: The baseline's arm, or None for an even split.
    """

    value: float
    low: float
    high: float
    versus: Arm | None


def by_epoch(evidence: Evidence, holdout: bool) -> Statistics:
    """The policy's traffic or the holdout's, by [epoch, arm]."""
    epochs, arms = evidence.epochs, len(evidence.arms)
    kept = (epochs >= 0) & (evidence.holdout == holdout)
    epochs = epochs * bool(len(evidence.labels))
    cell = epochs[kept, None] * arms + np.arange(arms)
    return evidence.statistics[kept].grouped(cell, epochs.max(initial=0) + 1, arms)


def gain(evidence: Evidence, control: int | None, limits: Range, alpha: float) -> Gain:
    """From the holdout if there is one, or else from the logged probabilities."""
    versus = None if control is None else evidence.arms[control]
    if not (evidence.holdout.any() or is_weighted(evidence.statistics).any()):
        return Gain(np.nan, np.nan, np.nan, versus)
    policy = by_epoch(evidence, False)
    if held_out := evidence.statistics.count[evidence.holdout].any():
        baseline = by_epoch(evidence, True).sum(1, keepdims=True).unweighted()
    else:  # weighted, the rows of all arms together stand for an even split
        baseline = policy.sum(1, keepdims=True) if control is None else policy[:, [control]]
    value, low, high = np.ravel(over(policy, baseline, limits, alpha / 2, not held_out)).tolist()
    return Gain(value, low, high, versus)


def by_gaps(earned: Gain, evidence: Evidence, found: Findings, control: int | None) -> Gain:
    """Take the value from each arm's gap to the leader, which was measured while both ran.

    A beaten arm hardly runs, so its weighted mean rests on a few rows. The interval keeps to the
    weights all the same, since that arm may have changed by itself.
    """
    sums, kept = evidence.statistics, evidence.epochs >= 0
    # Probabilities that vary within a stratum may suit each visitor, which gaps cannot show.
    varied = sums.count * (sums.count * sums.weight2 > 1.01 * sums.weight**2)
    if (
        np.isnan(earned.value)
        or evidence.contextual
        or evidence.holdout.any()
        or not len(evidence.labels)
        or varied[kept].sum() > 0.2 * sums.count[kept].sum()
    ):
        return earned
    excess = _excess_shares(sums.count[kept], np.array(evidence.labels)[kept], control)
    used = (excess != 0) & (np.arange(len(excess)) != found.leader)
    value = float(excess[used] @ found.lifts.value[used])
    return replace(earned, value=value) if earned.low < value < earned.high else earned


def _excess_shares(counts: Floats, labels: np.ndarray, control: int | None) -> Floats:
    """Each arm's share of the decisions, less what the baseline would have given it."""
    shares = counts.sum(0) / counts.sum()
    if control is not None:
        return shares - (np.arange(len(shares)) == control)
    # The second part of a label stands for the arms that were eligible.
    sets, place = np.unique([f"{each}-".split("-")[1] for each in labels], return_inverse=True)
    np.add.at(by_set := np.zeros((len(sets), len(shares))), place, counts)
    even = ratio(by_set > 0, (by_set > 0).sum(1, keepdims=True))
    return shares - by_set.sum(1) @ even / counts.sum()


def over_best(
    evidence: Evidence, question: Question, found: Findings, entered: Mask
) -> tuple[Gain, bool]:
    """The policy against the best single arm, and whether the leader could take its place."""
    policy, sign, leader = by_epoch(evidence, False), question.sign, found.leader
    entered = entered | (not entered.any())
    gains = over(policy, policy, found.range, question.alpha / (entered.sum() + 1))
    # The gain over the best arm is the least of the gains over each.
    value, low, high = (float(sign * (sign * each[entered]).min()) for each in gains)
    best = int(np.where(entered, np.nan_to_num(sign * gains.value, nan=np.inf), np.inf).argmin())
    # A policy that is still learning may yet earn more than it has so far.
    recent = policy.count[policy.count.sum(1).cumsum() > policy.count.sum() / 2].sum(0)
    settled = recent[leader] >= SETTLED * recent.sum()
    forgone = (gains.high if sign > 0 else -gains.low)[leader]
    replaceable = bool(settled and forgone < (question.margin or 0))
    return Gain(value, low, high, evidence.arms[best]), replaceable


def over(
    policy: Statistics,
    baselines: Statistics,
    limits: Range,
    alpha: float,
    within: bool = True,
    paired: bool = True,
) -> Interval:
    """The policy less each baseline, from sums by [epoch, arm].

    `within` says that the baselines are made of the policy's own rows, and `paired` that a row has
    the same reward in both.
    """
    earned = policy.sum(1, keepdims=True).unweighted()
    unseen = shortfall(earned.count, baselines) * (baselines.count > 0) * within
    own = cells_of(earned, earned.sum(0), limits)
    other = cells_of(baselines, baselines.sum(0), limits, unseen)
    shares = as_shares(earned.count * (baselines.count > 0))
    first, second = own.blend(shares), other.blend(shares)
    if within and paired and (policy.units == policy.count).all():
        both = (shares**2 * ratio(baselines.variance(1), earned.count)).sum(0)
        # Rows that are in both means move them together.
        kept = np.maximum(1 - 2 * ratio(both, first.variance + second.variance), 0.05)
        first, second = (it._replace(variance=it.variance * kept) for it in (first, second))
    gap = Difference(first, second)
    found = gap.mean + 0.0, *gap.ends(alpha)
    return Interval(*np.where(shares.any(0), found, np.nan))
