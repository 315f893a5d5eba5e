"""Reasons to doubt an estimate from a log. Each doubt is a clause with the cause and the remedy."""

from typing import Any

import numpy as np

from multiarm.checks import show
from multiarm.inference.estimates import unseen_weight
from multiarm.inference.homogeneity import BEYOND_LUCK, ChiSquare, rates_move, same_split
from multiarm.inference.ranges import thinness
from multiarm.inference.statistics import Floats, Statistics, ratio
from multiarm.logs.arrays import by_part, merged, numbered, rows_per_unit
from multiarm.logs.copies import pasted
from multiarm.logs.estimators import Estimate, Intervals, dot
from multiarm.logs.log import Rows

STRETCHES = 20  # of consecutive rows, between which rates and shares are compared
ENOUGH_ROWS = 100


def stretch_edges(rows: int) -> np.ndarray:
    return np.arange(STRETCHES + 1) * rows // STRETCHES


def varies_by_row(arm: np.ndarray, probability: Floats) -> bool:
    """Whether any arm has more than one logged probability."""
    if probability.min() == probability.max():
        return False
    last = np.empty(int(arm.max()) + 1)
    last[arm] = probability
    return bool((last.take(arm) != probability).any())


def stretches(rows: int) -> np.ndarray:
    """Each row's stretch."""
    return np.repeat(np.arange(STRETCHES), np.diff(stretch_edges(rows)))


def drifts(rows: Rows) -> bool:
    """Whether rates move along the rows."""
    reward = rows.reward - rows.reward[0]
    return rates_move(*by_part(stretches(len(reward)), rows.arm, None, reward, reward**2))


def split_moves(rows: Rows) -> bool:
    """Whether the arms' shares move along rows that may be in the order of time."""
    step = len(rows.arm) // 100_000 + 1
    arm, time = rows.arm[::step], None if rows.time is None else numbered(rows.time[::step])
    # With times, the rows of one day stay together, since they may be sorted by arm.
    count = by_part(stretches(len(arm)) if time is None else merged(time, STRETCHES), arm, None)[0]
    # Rows of one unit share its arm, so they are less proof.
    if not same_split(count / (1 if rows.unit is None else rows_per_unit(rows.unit))).is_large:
        return False
    # Rows that are sorted by their rewards, if only day by day, seldom go from paid to unpaid.
    paid = rows.reward != 0
    is_clumped = np.count_nonzero(np.diff(paid)) < len(paid) * paid.var()  # half of what is due
    sorted_by_arm = np.count_nonzero(np.diff(rows.arm)) < len(rows.names)
    return time is not None or not (is_clumped or sorted_by_arm or sorted_by_reward(rows))


def uneven_segments(rows: Rows) -> list[str]:
    """For estimates that take every row to have had the same split."""
    return [
        f"the split differs by {show(name)}, so give each row's own probability"
        for name in rows.log.segments
    ]


def copied(rows: Rows) -> list[str]:
    """Where no ids allow for that."""
    if rows.log.unit or rows.log.is_export or rows.log.asked.unit is False:
        return []
    return [*filter(None, [pasted(rows.names, rows.arm, rows.reward)])]


def uneven_times(rows: Rows) -> list[str]:
    """Likewise, where the probabilities say that the split never moved."""
    if rows.probability is None or not split_moves(rows):
        return []
    doubt = (
        "the split and the rates both move along the log while the probabilities do not, so "
        "evaluate each period by itself if arms came and went, or else give each row's own "
        "probability"
    )
    return [doubt] * (not varies_by_row(rows.arm, rows.probability) and drifts(rows))


def sorted_by_reward(rows: Rows) -> bool:
    """Whether each arm's rewards only rise or only fall."""
    for step in len(rows.arm) // 5000 + 1, 1:  # a sample clears most logs
        arm, reward = rows.arm[::step], rows.reward[::step]
        order = np.argsort(arm, kind="stable")
        rises = np.diff(reward[order])[np.diff(arm[order]) == 0]
        if (rises > 0).any() and (rises < 0).any():
            return False
    return True


def thin_evidence(
    estimate: Estimate, weight: Floats, reward: Floats, intervals: Intervals, effective: float
) -> list[str]:
    """Doubts about a weighted mean that rests on too little."""
    if effective < ENOUGH_ROWS:
        return [f"it rests on {effective:,.0f} effective rows and takes {ENOUGH_ROWS}, so log more"]
    share = 1 / weight.sum()
    if not intervals.bounded:
        sums = {
            "count": 1,
            "total": share * dot(weight, reward),
            "squares": share * dot(weight, reward**2),
        }
        sums = {name: effective * each for name, each in sums.items()}
        sums["highest"] = reward.max(initial=-np.inf, where=weight > 0)
        if thinness(Statistics.from_columns(sums), *intervals.limits) > 1:
            return ["it rests on too few rewards to rule out a rare large one, so give bounds"]
    sizes = np.abs(reward) if intervals.limits[0] < 0 else reward
    if estimate.high - estimate.low > share * dot(weight, sizes):
        return ["its interval is wider than the mean reward itself, so log more"]
    return []


def learned_from(bandit: Any, rows: Rows) -> bool:
    """Whether a bandit's estimates are closer to this log's means than other rows could give."""
    counts, values = ({str(k): v for k, v in of.items()} for of in (bandit.counts, bandit.values))
    known, value = (np.array([of.get(name, 0) for name in rows.names]) for of in (counts, values))
    arms, learned = len(rows.names), int(known.sum())
    if not learned:
        return False
    if np.ptp(known) > 1:  # even counts may well be by design
        ends = rows.arm[:learned], rows.arm[-learned:]
        if any(np.array_equal(np.bincount(end, minlength=arms), known) for end in ends):
            return True
    count = np.bincount(rows.arm, minlength=arms)
    excess = rows.reward - value[rows.arm]
    gap = ratio(np.bincount(rows.arm, excess, arms), count)
    variance = ratio(np.bincount(rows.arm, excess**2, arms), count) - gap**2
    noise = variance * (ratio(1, count) + ratio(1, known))
    if not (varied := (known > 0) & (variance > 1e-12 * gap**2) & (noise > 0)).any():
        return False
    gaps = [gap]
    if rows.probability is not None:  # as `warm_start` weighs them
        weight = 1 / rows.probability
        gaps += [ratio(*(np.bincount(rows.arm, each, arms) for each in (weight * excess, weight)))]
    squares = min(ratio(each**2, noise)[varied].sum() for each in gaps)
    return ChiSquare(squares, varied.sum()).z < -BEYOND_LUCK


def unreliable(doubts: list[str], what: str = "This estimate") -> list[str]:
    return [f"{what} is unreliable: {doubt}." for doubt in doubts]


def shut_out(rows: Rows) -> list[str]:
    """The arms whose rows, by their probabilities, stand for too little of the traffic."""
    if rows.probability is None:
        return []
    weight = 1 / rows.probability
    terms = {"count": None, "weight": weight, "weight2": weight * weight}
    sums = {name: np.bincount(rows.arm, each)[None] for name, each in terms.items()}
    unseen = unseen_weight(Statistics.from_columns(sums | {"total": 0, "squares": 0}))
    return [rows.names[k] for k in np.flatnonzero(unseen > sums["weight"] / 5)]


def users_keep_arms(rows: Rows) -> bool:
    """Whether many rows repeat a user, nearly always with the same arm."""
    if rows.unit is None or len(rows.names) < 2:
        return False
    last = np.zeros(rows.unit.max() + 1, rows.arm.dtype)
    last[rows.unit] = rows.arm
    repeats, changes = len(rows.arm) - len(last), (last.take(rows.unit) != rows.arm).sum()
    shares = np.bincount(rows.arm) / len(rows.arm)
    return repeats > len(rows.arm) / 10 and changes < repeats * (1 - shares @ shares) / 2
