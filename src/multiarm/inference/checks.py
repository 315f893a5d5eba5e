"""Checks on the data. Each may be run at every look, and seldom ever fails on sound data."""

import math
from collections.abc import Mapping

import numpy as np

from multiarm.checks import show
from multiarm.inference import wording
from multiarm.inference.comparison import Findings
from multiarm.inference.estimates import Cells, as_shares
from multiarm.inference.evidence import Evidence, Problem, Question
from multiarm.inference.ranges import Mask
from multiarm.inference.sequences import boundary
from multiarm.inference.statistics import Floats, Statistics, ratio
from multiarm.inference.wording import named

FALSE_ALARMS = 0.003  # the most for each check, over all looks
USUAL_FAULT = 0.15  # a faulty split is off by this share of a usual lift
NEARLY_EVEN = 0.8  # the smallest arm's share of the largest
WEEK = 7  # periods. In fewer, luck often keeps one arm ahead throughout.
LOOKS = 16  # about how many chances a swinging gap gets, on either side, to pass for a lead
STEADY = 0.25  # a gap that is this likely not to swing is believed, so that clean logs seldom wait
# How many times as widely as by luck a gap may swing. Half of the prior says that it does not.
_WIDTHS = np.sqrt(2 ** np.arange(15))[:, None]
_LOG_PRIOR = np.log(np.where(_WIDTHS == 1, len(_WIDTHS) - 1, 1))


def _log_ratio(hits: Floats, trials: Floats | float, rate: Floats | float) -> Floats:
    """The binomial log likelihood ratio against a rate."""
    sides = (hits, trials * rate), (trials - hits, trials * (1 - rate))
    return sum(seen * np.log(ratio(seen, due) + 1e-300) for seen, due in sides)  # type: ignore[return-value]


def _odd_arm(counts: Floats, shares: Floats) -> int | None:
    """The arm that is furthest short of its share, if the counts are too far off for luck."""
    total, shares = counts.sum() * (len(counts) > 1), shares / shares.sum()
    if total == 0 or ((counts - total * shares) ** 2 < 4 * total * shares * (1 - shares)).all():
        return None
    squares = 2 * _log_ratio(counts, total, shares)
    precision = USUAL_FAULT * np.sqrt(total * shares / np.maximum(1 - shares, shares))
    sides = 2 if len(counts) == 2 else 2 * len(counts)
    limit = boundary(precision, FALSE_ALARMS / sides)
    if (squares < limit**2).all():
        return None
    return int(((counts - total * shares) / np.sqrt(shares)).argmin())


def _short_of_weight(arms: Statistics) -> int | None:
    """An arm's weights can add up to less than all rows, if it came late. They can add up to more
    only if rows are gone, and that does no harm if every arm's do alike."""
    noise, rows = np.sqrt(np.maximum(arms.weight2 - arms.weight, 1)), arms.count.sum()
    limit = boundary(USUAL_FAULT * rows / noise, FALSE_ALARMS / len(noise))
    sure = np.where(arms.weight - rows > limit * noise, arms.weight - limit * noise / 2, 0).max()
    short = (sure - arms.weight) / noise - limit / 2
    return int(short.argmax()) if sure and short.max() > 0 else None


def split(evidence: Evidence, question: Question, contenders: Mask) -> list[Problem]:
    """Does each arm have the share of the traffic that it should?"""
    if question.split is False:
        return []
    sums, arms = evidence.statistics, evidence.arms
    if len(evidence.labels):
        sums = sums[(evidence.epochs >= 0) & ~evidence.holdout]
    sums = sums.sum(0)
    logged = question.split is None and (sums.weight > sums.count).any()
    if question.split is None and not (tested := (contenders | logged) & (sums.count > 0)).all():
        sums, arms = sums[tested], named(arms, tested)
    shares, counted = np.ones(len(arms)), "units" if (sums.units < sums.count).any() else "rows"
    if isinstance(question.split, Mapping):
        shares = np.array([question.split[str(arm)] for arm in arms])
    elif logged:
        shares = sums.count / sums.weight
        constant = np.allclose(sums.weight_total * shares, sums.total, 1e-9, 0) and (
            counted == "units" or np.allclose(sums.weight2 * shares, sums.weight, 1e-9, 0)
        )
        if not constant or shares.sum() > 1.03:
            odd = _short_of_weight(sums) if counted == "rows" else None
            return [] if odd is None else [_lost(f"{show(arms[odd])} has too few rows", True)]
    elif question.split is None and (
        len(evidence.labels) or not arms or sums.units.min() < NEARLY_EVEN * sums.units.max()
    ):
        return []
    if (odd := _odd_arm(sums.units, shares)) is None:
        return []
    due = sums.units.sum() * shares[odd] / shares.sum()
    found = f"{show(arms[odd])} has {sums.units[odd]:,.0f} {counted} instead of about {due:,.0f}"
    if logged or question.split:
        return [_lost(found, bool(logged))]
    detail = (
        f"The split is nearly even, but too far off for luck: {found}. If it was meant to be even, "
        "rows were lost or added, and the cause must be found first. If not, give the intended "
        "shares as probability, or probability=False if they are unknown."
    )
    return [Problem("split", detail)]


def _lost(found: str, logged: bool) -> Problem:
    basis = "the logged probabilities" if logged else "the intended split"
    other = "check that each is the chance of its row's own arm" if logged else "correct the split"
    return Problem(
        "split",
        f"The split is off by more than luck: going by {basis}, {found}. So rows were lost or "
        "added, and they may differ from the rest. Look for a filter, redirect or logging fault "
        f"that treats the arms differently, or {other}.",
    )


def gaps_by_epoch(cells: Cells, epochs: np.ndarray, found: Findings) -> Floats:
    """By [epoch, term, arm]: the rows that compare it with the leader, what they add up to for the
    leader less that arm, and the variance of that sum."""
    best = cells.of(np.array(found.leader))
    rows = cells.pair_rows(best) * found.others * (epochs >= 0)[:, None]
    # The larger of the two's own variance and the pooled one, since either can be low by luck.
    pooled = ratio(
        cells.variance * cells.rows**2 + best.variance * best.rows**2, cells.rows + best.rows
    )
    noise = np.maximum(rows**2 * (cells.variance + best.variance), rows * pooled)
    terms = np.zeros((epochs.max() + 1, 3, len(found.others)))
    np.add.at(terms, epochs, np.stack([rows, rows * (best.mean - cells.mean), noise], 1))
    return terms


def unsteady(terms: Floats, found: Findings, question: Question) -> Mask:
    """The rivals whose gaps probably swing between periods, by enough to explain their size.

    Each width of swing is weighed by how well it explains the spread of the periods. So a few
    periods leave the tails of Student's t, and many that agree leave those of luck alone.
    """
    rows, total, noise = np.moveaxis(terms, 1, 0)
    # A steady gap may be a fixed amount, or a fixed share of a rate that moves, as the noise does.
    steady = [size * ratio(total.sum(0), size.sum(0)) for size in (rows, noise)]
    squares = ratio((total - steady) ** 2, noise).sum(1).min(0)
    periods = (noise > 0).sum(0)
    fit = _LOG_PRIOR - (periods - 1) * np.log(_WIDTHS) - squares / 2 / _WIDTHS**2
    widest = np.maximum(ratio(found.gap.precision, np.sqrt(periods)), 2)  # a lift of 100%
    fit[widest < _WIDTHS] = -np.inf
    belief = np.exp(fit - np.logaddexp.reduce(fit))
    allowed = np.where(found.threat < 0, 0, (question.margin or 0) * found.good_enough)
    z = ratio(found.lead + allowed, np.sqrt(found.gap.variance))
    risk = (belief * np.vectorize(math.erfc)(z / _WIDTHS / math.sqrt(2))).sum(0) / 2
    # A lead may come from weekends alone. Most periods are then ties, and the leader falls behind
    # by no more than it would in a tie, where these squares are a half for each period.
    leads = ratio(question.sign * total, np.sqrt(noise))
    behind = (np.minimum(leads, 0) ** 2).sum(0) > periods / 2
    occasional = (periods >= WEEK) & ((leads > 1).sum(0) <= periods / 2) & ~behind
    claimed = found.others & (found.threat < allowed) & (periods > 1)
    return claimed & (belief[0] < STEADY) & (risk > question.alpha / LOOKS) & ~occasional


def change(terms: Floats, found: Findings, sign: int) -> tuple[int, int, int] | None:
    """A time at which the leader's gap to a rival reversed, by more than luck.

    Returns the first epoch since then, the arm that was the better before, and the one after.
    """
    if len(times := np.flatnonzero(terms[:, 0].any(1))) < 2:
        return None
    terms, leader = terms[times], found.leader
    sides = np.stack([terms.cumsum(0)[:-1], terms[::-1].cumsum(0)[::-1][1:]])
    rows, total, noise = np.moveaxis(sides, 2, 0)  # each by [before or after, time, rival]
    gap, variance = ratio(sign * total, rows), ratio(noise, rows**2)
    z = ratio(gap, np.sqrt(variance))
    reversal = (z[0] * z[1] < 0) & (abs(z).min(0) > 2) & (rows.min(0) > 20)
    jump = ratio(abs(gap[1] - gap[0]), np.sqrt(variance.sum(0))) * reversal
    tests = 2 * found.others.sum() * np.ceil(np.log2(len(times)))  # nearby times share their luck
    time, rival = map(int, np.unravel_index(jump.argmax(), jump.shape))
    if jump[time, rival] <= boundary(20, FALSE_ALARMS / tests):
        return None
    before, after = (rival, leader) if z[1, time, rival] > 0 else (leader, rival)
    return int(times[time + 1]), before, after


def unopposed(found: Findings, epochs: np.ndarray, sign: int) -> int | None:
    """A rival that has hardly run since the winner fell by half its lead or more."""
    if not found.decided or len(epochs) < 2 or epochs.max() < 1:
        return None
    cells = found.cells
    best, latest = cells.of(np.array(found.leader)), (epochs == epochs.max())[:, None]
    now, rows = best.blend(as_shares(best.rows * latest)), cells.pair_rows(best)
    then = cells.less(best)
    fall = sign * (then.second.mean - now.mean)
    fallen = fall > np.maximum(abs(then.mean) / 2, 4 * np.sqrt(now.variance + then.second.variance))
    stale = found.others & fallen & (now.size > 0) & ((rows * latest).sum(0) < rows.sum(0) / 10)
    return int(stale.argmax()) if stale.any() else None


def dropped(evidence: Evidence) -> dict[str, Floats]:
    """What the late and the duplicate rewards would have added to each arm's mean."""
    lost, count = evidence.losses, evidence.statistics.count.sum(0)
    names = {"late": "late_total", "duplicates": "duplicate_total"}
    return {kind: ratio(lost.of(name, len(count)), count) for kind, name in names.items()}


def _slack(found: Findings, question: Question) -> Floats:
    """How much each arm could gain on the leader before what is claimed of it falls."""
    allowed = np.where(found.beaten, 0, question.margin or 0)
    claimed = found.others & (found.beaten | found.good_enough) & (found.threat < allowed)
    return np.where(claimed, allowed - found.threat, np.inf)


def overturning(evidence: Evidence, question: Question, found: Findings) -> list[Problem]:
    """Would the late and the duplicate rewards undo a claim?"""
    lost, leader, sign = evidence.losses, found.leader, question.sign
    if lost.late_total is None and lost.duplicate_total is None:
        return []
    gains = {kind: sign * (added - added[leader]) for kind, added in dropped(evidence).items()}
    if not (overturned := sum(gains.values()) > _slack(found, question)).any():
        return []
    rival, arms = int(overturned.argmax()), evidence.arms
    kind = max(gains, key=lambda kind: gains[kind][rival])
    counts = lost.of(kind, len(arms))
    told = ", ".join(f"{counts[arm]:,.0f} for {show(arms[arm])}" for arm in (rival, leader))
    said, remedy = wording.dropped(kind, lost.window)
    return [Problem(kind, f"{said} ({told}), and they could overturn the result. {remedy}")]


def missing(evidence: Evidence, question: Question, found: Findings, able: Mask) -> list[Problem]:
    """Are rewards missing more often in one arm, by enough to matter?"""
    arms, leader = evidence.arms, found.leader
    if not (lost := evidence.losses.of("missing", len(arms)) * able).any():
        return []
    decisions = evidence.statistics.count.sum(0) * able + lost
    rate, rates = lost.sum() / decisions.sum(), ratio(lost, decisions)
    rest = decisions.sum() - decisions
    squares = 2 * (_log_ratio(lost, decisions, rate) + _log_ratio(lost.sum() - lost, rest, rate))
    precision = np.sqrt(decisions * rest / decisions.sum() * min(rate, 1 - rate))
    uneven = squares > boundary(precision, FALSE_ALARMS / 2 / able.sum()) ** 2
    slack, span = _slack(found, question), found.range.most[0] - found.range.least[0]
    harmless = np.isfinite(slack) & (abs(rates - rates[leader]) * span < slack)
    if not uneven.any() or (harmless | ~able | (rates == rates[leader])).all():
        return []
    most, least = int(rates.argmax()), int(np.where(decisions > 0, rates, 2).argmin())
    detail = (
        f"Rewards are missing for {rates[most]:.1%} of the decisions for {show(arms[most])} and "
        f"{rates[least]:.1%} of those for {show(arms[least])}, so the rest cannot be compared. "
        "Find why they are lost, or set default_reward if silence has a value."
    )
    return [Problem("missing", detail)]
