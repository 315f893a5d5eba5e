"""The figures behind a report, worked out for many experiments at once."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from multiarm.inference.comparison import Comparison, Interval
from multiarm.inference.estimates import Cells
from multiarm.inference.evidence import Question
from multiarm.inference.prior import Belief, probabilities_of_best
from multiarm.inference.ranges import Mask, Range
from multiarm.inference.statistics import Floats, Statistics


class Contest(NamedTuple):
    sums: Statistics  # by [stratum, arm]
    contenders: Mask
    control: int | None


class Findings(NamedTuple):
    """One experiment's part of a `Comparison`, which explains the names."""

    contenders: Mask
    seen: Mask
    thin: Mask
    range: Range
    cells: Cells
    belief: Belief
    leader: int
    others: Mask
    lead: Floats
    threat: Floats
    decided: bool
    good_enough: bool
    beaten: Mask
    growth: float
    means: Interval
    rival: np.ndarray
    lifts: Interval
    over_control: Interval
    relative: Interval

    def slack(self, margin: float | None) -> Floats:
        """How much each arm could gain on the leader before what is claimed of it falls."""
        allowed = np.where(self.beaten, 0, margin or 0)
        claimed = self.others & (self.beaten | self.good_enough) & (self.threat < allowed)
        return np.where(claimed, allowed - self.threat, np.inf)

    def over_control_by(self, sign: int) -> Floats:
        """The least by which each arm is above (1) or below (-1) the control."""
        return self.over_control.low if sign > 0 else -self.over_control.high

    def probability_best(self, sign: int) -> Floats:
        found = np.where(self.contenders, np.nan, 0.0)
        if (able := self.contenders & self.seen).any():
            binary = self.range.binary[0] and not (self.range.outlying & able).any()
            found[able] = probabilities_of_best(self.belief, able, binary, sign)
        return found


def findings(contests: Sequence[Contest], question: Question) -> list[Findings]:
    """Those of one shape are compared together, which is far quicker."""
    batches = defaultdict(list)
    done: dict[int, Findings] = {}
    for place, contest in enumerate(contests):
        batches[contest.sums.shape].append(place)
    for places in batches.values():
        sums, contenders, controls = zip(*(contests[place] for place in places), strict=True)
        it = Comparison(Statistics.stack(sums), question, np.array(contenders))
        given = np.array([control is not None for control in controls])[:, None]
        over = [Interval(*np.full((3, *it.seen.shape), np.nan))] * 2
        if given.any():
            found = it.over(np.array([control or 0 for control in controls]))
            over = [Interval(*np.where(given, each, np.nan)) for each in found]
        rival, lifts = it.lifts()
        worked_out = {
            "leader": it.leader.tolist(),
            "decided": it.decided.tolist(),
            "good_enough": it.good_enough().tolist(),
            "beaten": it.beaten(),
            "growth": it.growth(),
            "means": it.means(),
            "rival": rival,
            "lifts": lifts,
            "over_control": over[0],
            "relative": over[1],
        }
        figures = vars(it) | worked_out
        fields = (_by_experiment(figures[name]) for name in Findings._fields)
        done |= zip(places, map(Findings, *fields), strict=True)
    return [done[place] for place in range(len(contests))]


def _by_experiment(values: Any) -> Any:
    return map(type(values), *values) if isinstance(values, tuple) else values
