"""From evidence to a report: the one way by which files and live experiments get a verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from multiarm.checks import Arm, show
from multiarm.inference import checks, gain, notes, wording
from multiarm.inference.comparison import Contest, Findings, compare
from multiarm.inference.estimates import cells_of
from multiarm.inference.evidence import Evidence, Losses, Problem, Question
from multiarm.inference.prior import probabilities_of_best
from multiarm.inference.ranges import without_disasters
from multiarm.inference.report import Analysis, ArmResult, ByName
from multiarm.inference.statistics import Floats, Statistics


def report(evidence: Evidence, question: Question | None = None) -> Analysis:
    return reports([evidence], question or Question())[0]


def reports(evidence: Sequence[Evidence], question: Question) -> list[Analysis]:
    question.check_names(arm for each in evidence for arm in each.arms)
    drafts = [_Draft(each, question) for each in evidence]
    found = compare([draft.contest for draft in drafts], question)
    return [draft.finish(each) for draft, each in zip(drafts, found, strict=True)]


class _Draft:
    """One report in the making."""

    def __init__(self, evidence: Evidence, question: Question) -> None:
        if not evidence.statistics.shape[0]:
            nothing = Statistics.empty(1, len(evidence.arms))
            metrics = dict.fromkeys(evidence.metrics, nothing)
            evidence = replace(evidence, statistics=nothing, labels=(), metrics=metrics)
        self.evidence, self.question, self.arms = evidence, question, evidence.arms
        self.problems, self.notes = list(evidence.problems), list(evidence.notes)
        self.asides: list[str] = []  # further sentences of the verdict
        self.caveat = ""  # takes the place of the advice to stop
        names = [*map(str, self.arms)]
        self.entered = question.entered(self.arms)
        named = question.control is not None and str(question.control) in names
        self.control = names.index(str(question.control)) if named else None
        self.metrics: dict[str, Analysis] = {}
        self.harmed: dict[int, str] = {}  # the metric on which an arm is worse than the control
        self.doubted: dict[int, str] = {}  # or would be, had its dropped rewards counted
        for name in evidence.metrics:
            self._add_metric(name)
        fit = self.entered.copy()
        fit[[*self.harmed]] = False
        self.contest = Contest(
            evidence.statistics, fit if fit.sum() > 1 else self.entered, self.control
        )

    def _add_metric(self, name: str) -> None:
        evidence, asked = self.evidence, self.question
        goal, lost = asked.metrics.get(name, "max"), evidence.losses.of_metric(name)
        question = Question(
            asked.confidence, goal, control=asked.control, among=asked.among, split=False
        )
        own = Evidence(self.arms, evidence.metrics[name], evidence.labels, losses=lost)
        draft = _Draft(own, question)
        found = compare([draft.contest], question)[0]
        harm = found.over_control_by(-question.sign)
        added = np.sum([*checks.dropped(own).values()], 0)
        feared = harm - question.sign * (added - added[self.control or 0])
        self.harmed |= dict.fromkeys(np.flatnonzero(harm > 0).tolist(), name)
        self.doubted |= dict.fromkeys(np.flatnonzero(feared > 0).tolist(), name)
        done = draft.finish(found)
        # Advice on stopping is for the reward only.
        said = done.verdict.replace(wording.STOP, "").replace(wording.TIE, "")
        self.metrics[name] = replace(done, verdict=said)

    def _again(self, sums: Statistics) -> Findings:
        return compare([self.contest._replace(sums=sums)], self.question)[0]

    def _past_disasters(self, found: Findings) -> Findings:
        """An arm that loses even without its one ruinous reward need not hold up the rest."""
        struck = found.range.outlying & found.contenders
        if found.decided or not struck.any():
            return found
        sums, sign = self.contest.sums, self.question.sign
        spared = without_disasters(sums, found.range.least[0], found.range.most[0], sign)
        struck = (spared.count < sums.count).any(0) & found.contenders
        if not struck.any() or not (kinder := self._again(spared)).beaten[struck].all():
            return found
        arm = struck.argmax()
        worst = sums.lowest[:, arm].min() if sign > 0 else sums.highest[:, arm].max()
        self.notes.append(
            f"{show(self.arms[arm])} had a reward of {worst:g}, far from all others. It is beaten "
            "even without that one, which its estimate and intervals leave out."
        )
        return kinder

    def _since_change(self, found: Findings) -> Findings:
        """Check how the gaps moved over time. If one reversed, find again for the traffic since."""
        sums, cells, epochs = self.contest.sums, found.cells, self.evidence.epochs
        arms, leader, sign = self.arms, found.leader, self.question.sign
        if (timeline := self.evidence.timeline) is not None:
            sums, epochs = timeline, np.arange(timeline.shape[0])
            cells = cells_of(timeline, timeline.sum(0), found.range)
        if epochs.max() < 1 and not self.evidence.periods:
            return found
        gaps = checks.gaps_by_epoch(cells, epochs, found)
        change = checks.change(gaps, found, sign)
        stands = not change or (found.decided and leader == change[2])
        if stands and not len(self.evidence.labels):  # a live experiment knows its units
            self._allow_for_swings(gaps, found)
        if not change:
            if (rival := checks.unopposed(found, self.evidence.epochs, sign)) is not None:
                self.caveat = (
                    f"But things changed: {show(arms[leader])} does worse than it did, and "
                    f"{show(arms[rival])} has hardly run since. Unless all arms fell alike, test "
                    "again."
                )
            return found
        epoch, before, after = change
        said = (
            f"Things changed: {show(arms[before])} was ahead of {show(arms[after])}, and now is "
            "behind it."
        )
        if stands:
            self.asides.append(said)
            return found
        recent = sums[epochs >= epoch]
        said += (
            f" The estimates are for the {recent.count.sum():,.0f} observations since then. No arm "
            "was best throughout, so let a policy go on choosing, or test again from now."
        )
        self.problems.append(Problem("change", said))
        return self._again(recent)

    def _allow_for_swings(self, gaps: Floats, found: Findings) -> None:
        if periods := self.evidence.periods:
            cells = cells_of(periods.sums, periods.sums.sum(0), found.range)
            gaps = checks.gaps_by_epoch(cells, periods.period, found)
        if change := checks.change(gaps, found, self.question.sign):  # which is no swing
            longer = max(np.split(gaps, [change[0]]), key=len)
            gaps = longer if len(longer) >= checks.WEEK else gaps
        doubted = checks.unsteady(gaps, found, self.question)
        vars(found)["beaten"] = found.beaten & ~doubted
        if not (found.decided or found.good_enough):  # a rival in doubt is then just not beaten
            doubted &= np.arange(len(doubted)) == self.control
        if doubted.any():
            rival = int(doubted.argmax())
            pair = f"{show(self.arms[found.leader])} and {show(self.arms[rival])}"
            said = (
                f"Going by {np.count_nonzero(gaps[:, 0, rival])} periods, the gap "
                f"between {pair} could come from swings between periods, as when users repeat, "
                "bots come in bursts or the effect varies. Collect more periods, or say "
                "period=False if all observations are independent."
            )
            self.problems.append(Problem("unsteady", said))

    def _check(self, found: Findings) -> None:
        evidence, question, arms = self.evidence, self.question, self.arms
        self.problems += checks.overturning(evidence, question, found)
        self.problems += checks.missing(evidence, question, found, self.entered)
        if not any(problem.kind in ("missing", "split") for problem in self.problems):
            self.problems += checks.split(evidence, question, self.entered)
        if found.leader in self.doubted.keys() - self.harmed:
            said = (
                f"With the values of {show(self.doubted[found.leader])} that came late or twice, "
                f"{show(arms[found.leader])} would be worse than the control on it. Lengthen the "
                "window with update(window=...)."
            )
            self.problems.append(Problem("late", said))
        for arm, name in self.harmed.items():
            said = (
                f"{show(arms[arm])} cannot win, since it is worse than {show(question.control)} "
                f"on {show(name)}."
            )
            if arm == found.leader:
                self.problems.insert(0, Problem("metric", said + wording.BARRED))
            elif self.entered[arm] and len(self.asides) < 3:
                self.asides.append(said)

    def finish(self, found: Findings) -> Analysis:
        evidence, question, arms = self.evidence, self.question, self.arms
        plain, asides = found, len(self.asides)
        found = self._since_change(self._past_disasters(found))
        steady = found is plain and len(self.asides) == asides and not self.caveat
        self._check(found)
        over_best, replaceable = None, True
        if evidence.contextual:
            over_best, replaceable = gain.over_best(evidence, question, found, self.entered)
        sound = replaceable and not self.problems
        leader = arms[found.leader] if (found.contenders & found.seen).any() else None
        totals = evidence.statistics.sum(0)
        more = _more_rows(found, totals.count.sum()) if sound else None
        earned = gain.gain(evidence, self.control, found.range, question.alpha)
        if steady:
            earned = gain.by_gaps(earned, evidence, found, self.control)
        delays = evidence.losses.delay_by_share()
        if self.problems:
            verdict = wording.withheld(self.problems[0])
        elif over_best and not replaceable:
            verdict = wording.policy(over_best, question.sign)
        else:
            verdict = wording.verdict(arms, found, question, totals, more)
        if self.caveat:
            verdict = f"{verdict.removesuffix(wording.STOP)} {self.caveat}"
        lost = any(problem.kind in ("split", "missing") for problem in self.problems)
        beat_control = wording.named(
            arms, (found.over_control_by(question.sign) > 0) & (not self.problems)
        )
        return Analysis(
            verdict=" ".join([verdict, *self.asides]),
            problems=self.problems,
            winner=leader if sound and found.decided else None,
            leader=leader,
            good_enough=leader if sound and found.good_enough else None,
            beaten=wording.named(arms, found.beaten & sound),
            beat_control=beat_control,
            barred=[arms[arm] for arm in sorted(self.harmed)],
            more_rows=more,
            arms=_results(evidence, totals, found, question.sign),
            gain=earned,
            gain_over_best=over_best,
            metrics=self.metrics,
            control=None if self.control is None else arms[self.control],
            margin=question.margin,
            goal=question.goal,
            confidence=question.confidence,
            bounds=(float(found.range.least[0]), float(found.range.most[0])),
            left_out=dict.fromkeys(wording.WHY_LEFT_OUT, 0) | dict(evidence.left_out),
            delays=delays,
            notes=[
                *wording.left_out_notes(evidence.left_out),
                *self.notes,
                *notes.on_control(beat_control),
                *notes.on_gain(earned, evidence),
                *notes.on_delays(delays),
                *notes.on_data(evidence, totals, found, lost),
                *(notes.unseen_rewards(arms, totals, found, question) if sound else ()),
            ],
        )


def _results(
    evidence: Evidence, totals: Statistics, found: Findings, sign: int
) -> ByName[ArmResult]:
    arms, leader, best = evidence.arms, found.leader, np.where(found.contenders, np.nan, 0.0)
    if (able := found.contenders & found.seen).any():
        best[able] = probabilities_of_best(found.belief, able, found.range, sign)
    rivals = [
        None if math.isnan(lift) else arms[found.runner_up if arm == leader else leader]
        for arm, lift in enumerate(found.lifts.value)
    ]
    compared = [best.tolist(), rivals, *np.array([*found.lifts, *found.relative]).tolist()]
    return arm_results(arms, totals, found.means, compared, evidence.losses)


def arm_results(
    arms: Sequence[Arm], totals: Statistics, means: Any, compared: list[list[Any]], lost: Losses
) -> ByName[ArmResult]:
    """`compared` has a list for each field from `probability_best` to `relative_high`."""
    counts = [lost.of(name, len(arms)) for name in ("late", "missing", "duplicates")]
    count, *counts = np.rint([totals.count, totals.units, *counts]).astype(int).tolist()
    columns = count, *np.array([totals.mean, *means]).tolist(), *compared, *counts
    return ByName(zip(arms, map(ArmResult, *columns), strict=True))


def _more_rows(found: Findings, rows: float) -> int | None:
    if found.decided or found.good_enough:
        return 0
    if not (found.growth < 300 and found.others.any()):
        return None
    return math.ceil(float(f"{max((found.growth - 1) * rows, 1):.2g}"))
