"""When each simulated run would have reached the verdict of a live experiment."""

from typing import Any

import numpy as np

from multiarm.inference.comparison import Comparison
from multiarm.inference.evidence import Question
from multiarm.inference.sequences import least_boundary
from multiarm.inference.statistics import Statistics, ratio

ENTRIES = "count", "total", "squares", "lowest", "highest"
STRATA = 6  # to each doubling of the steps
AT_ONCE = 400  # arms that are compared in one call, by taking several looks together


def first_verdicts(ledger: np.ndarray, plan: Any, bounds: tuple[float, float]) -> np.ndarray:
    """Two rows by run: the step of the first verdict and the arm declared, or -1 for neither."""
    runs, looks = ledger.shape[:2]
    question = Question(goal=plan.goal, bounds=bounds if 0 < np.ptp(bounds) < np.inf else None)
    starts = np.unique((STRATA * np.log2(np.arange(looks) + 1)).astype(int), return_index=True)[1]
    ends = np.append(starts[1:], looks)
    ledger[..., 3:] = np.where(ledger[..., :1] > 0, ledger[..., 3:], [np.inf, -np.inf])
    for part in np.split(ledger, starts[1:], axis=1):  # running totals within each stratum
        for place, add in enumerate([np.add, np.add, np.add, np.minimum, np.maximum]):
            add.accumulate(part[..., place], axis=1, out=part[..., place])

    def compared(run: np.ndarray, look: np.ndarray) -> Comparison:
        begun = starts[starts <= look.max()] <= look[:, None]
        cells = ledger[run[:, None], np.minimum(ends[: begun.shape[1]] - 1, look[:, None])]
        cells[~begun] = 0
        cells = np.asfortranarray(cells)  # NumPy is quickest with the long axis innermost
        columns = dict(zip(ENTRIES, np.moveaxis(cells, -1, 0), strict=True))
        return Comparison(Statistics.from_columns(columns), question)

    found, waiting = np.full((2, runs), -1), _worth_testing(ledger, starts, question)
    while going := np.count_nonzero(waiting.any(1)):
        width = max(AT_ONCE // (going * ledger.shape[2]), 1)
        run, look = np.nonzero(waiting & (waiting.cumsum(1) <= width))
        verdict = compared(run, look)
        won = np.flatnonzero(verdict.decided)
        won = won[np.unique(run[won], return_index=True)[1]]  # each run's first
        step = np.minimum((look[won] + 1) * plan.look_every, plan.steps)
        found[:, run[won]] = step, verdict.leader[won]
        waiting[run, look] = waiting[run[won]] = False
    return found


def _worth_testing(ledger: np.ndarray, starts: np.ndarray, question: Question) -> np.ndarray:
    """By [run, look]: whether one chosen arm is far ahead of all others, or far behind one.

    That is quick to tell, and there is no verdict without it. A likelihood ratio's z lies between
    those that the arms' own variances and their pooled variance give.
    """
    runs, looks, arms = ledger.shape[:3]
    last = np.append(starts[1:], looks) - 1
    whole = ledger[:, last, :, :2].sum(1)
    means = np.where(
        whole[..., 0] > 0, question.sign * ratio(whole[..., 1], whole[..., 0]), -np.inf
    )
    chosen = means.argmax(-1)
    cells = np.moveaxis(ledger[..., :3], -1, 0).copy()
    count, total, squares = cells
    its_count, its_total, its_squares = cells[:, np.arange(runs), :, chosen].swapaxes(0, 1)[
        ..., None
    ]
    mean, its_mean, both = ratio(total, count), ratio(its_total, its_count), count + its_count
    rows = ratio(count * its_count, both)
    own = ratio(squares - total * mean, count**2)
    own += ratio(its_squares - its_total * its_mean, its_count**2)
    pooled = ratio(squares + its_squares - ratio((total + its_total) ** 2, both), both)
    terms = np.array([question.sign * rows * (its_mean - mean), rows**2 * own, rows * pooled])
    earlier = terms[:, :, last].cumsum(2) - terms[:, :, last]
    lead, own, pooled = terms + earlier.repeat(last + 1 - starts, 2)
    needed = 0.95 * least_boundary(question.alpha / arms)
    needed = needed * np.sqrt(np.maximum(np.minimum(own, pooled), 0))
    ahead = (lead > needed) | (np.arange(arms) == chosen[:, None, None])
    return ahead.all(-1) | (lead < -needed).any(-1)
