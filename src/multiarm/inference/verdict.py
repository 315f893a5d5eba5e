"""From evidence to a report: the one way by which files and live experiments get a verdict."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from multiarm.inference import checks, gain, notes, wording
from multiarm.inference.evidence import Evidence, Losses, Problem, Question
from multiarm.inference.findings import Contest, Findings, findings
from multiarm.inference.ranges import without_disasters
from multiarm.inference.report import Analysis, ArmResult, ByName
from multiarm.inference.statistics import Statistics


def report(evidence: Evidence, question: Question | None = None) -> Analysis:
    return reports([evidence], question or Question())[0]


def reports(evidence: Sequence[Evidence], question: Question) -> list[Analysis]:
    question.check_names(arm for each in evidence for arm in each.arms)
    drafts = [_Draft(each, question) for each in evidence]
    found = findings([draft.contest for draft in drafts], question)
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
        among = {*map(str, names if question.among is None else question.among)}
        self.entered = np.array([name in among for name in names], bool)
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
        goal = asked.metrics.get(name, "max")
        question = Question(
            asked.confidence, goal, control=asked.control, among=asked.among, split=False
        )
        lost = ((evidence.losses and evidence.losses.metrics) or {}).get(name)
        own = Evidence(
            self.arms,
            evidence.metrics[name],
            evidence.labels,
            losses=Losses(**lost) if lost else None,
        )
        draft = _Draft(own, question)
        found = findings([draft.contest], question)[0]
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
        return findings([self.contest._replace(sums=sums)], self.question)[0]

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
        self.notes.append(notes.disaster(self.arms, sums, struck, sign))
        return kinder

    def _since_change(self, found: Findings) -> Findings:
        epochs, sign = self.evidence.epochs, self.question.sign
        change = checks.change(found.cells, epochs, found.leader, found.others, sign)
        if change is None:
            rivals = found.others & found.decided
            rival = checks.unopposed(found.cells, epochs, found.leader, rivals, sign)
            if rival is not None:
                self.caveat = wording.unopposed(self.arms[found.leader], self.arms[rival])
            return found
        said = wording.reversal(self.arms[change.before], self.arms[change.after])
        if found.decided and found.leader == change.after:
            self.asides.append(said)
            return found
        recent = self.contest.sums[epochs >= change.epoch]
        self.problems.append(Problem("change", f"{said} {wording.since(recent.count.sum())}"))
        return self._again(recent)

    def _check(self, found: Findings) -> None:
        evidence, question = self.evidence, self.question
        if evidence.losses:
            slack, span = found.slack(question.margin), found.range.most[0] - found.range.least[0]
            self.problems += checks.overturning(evidence, slack, found.leader, question.sign)
            self.problems += checks.missing(evidence, slack, found.leader, self.entered, span)
        if not any(problem.kind in ("missing", "split") for problem in self.problems):
            self.problems += checks.split(evidence, question, self.entered)
        if found.leader in self.doubted.keys() - self.harmed:
            said = wording.doubt(self.arms[found.leader], self.doubted[found.leader])
            self.problems.append(Problem("late", said))
        for arm, name in self.harmed.items():
            said = wording.barred(self.arms[arm], name, self.question.control)
            if arm == found.leader:
                self.problems.insert(0, Problem("metric", f"{said} {wording.BARRED}"))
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
            contest = found.range, self.entered, found.leader
            over_best, replaceable = gain.over_best(evidence, question, *contest)
        sound = replaceable and not self.problems
        leader = arms[found.leader] if (found.contenders & found.seen).any() else None
        ahead = found.over_control_by(question.sign) > 0
        totals = evidence.statistics.sum(0)
        more = _more_rows(found, totals.count.sum()) if sound else None
        earned = gain.gain(evidence, self.control, found.range, question.alpha)
        if steady:
            earned = gain.narrowed(earned, evidence, found, self.control)
        delays = (evidence.losses and evidence.losses.delays) or {}
        delays = {float(share): seconds for share, seconds in delays.items()}
        if self.problems:
            verdict = wording.withheld(self.problems[0])
        elif over_best and not replaceable:
            verdict = wording.policy(over_best, question.sign)
        else:
            verdict = wording.verdict(arms, found, question, totals, more)
        if self.caveat:
            verdict = f"{verdict.removesuffix(wording.STOP)} {self.caveat}"
        lost = any(problem.kind in ("split", "missing") for problem in self.problems)
        beat_control = wording.named(arms, ahead & (not self.problems))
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
    arms, lost = evidence.arms, evidence.losses or Losses()
    counts = [lost.of(name, len(arms)) for name in ("late", "missing", "duplicates")]
    count, *counts = np.rint([totals.count, totals.units, *counts]).astype(int).tolist()
    rivals = [
        None if math.isnan(lift) else arms[k]
        for k, lift in zip(found.rival, found.lifts.value, strict=True)
    ]
    means = np.array([totals.mean, *found.means, found.probability_best(sign)]).tolist()
    lifts = np.array([*found.lifts, *found.relative]).tolist()
    return ByName(zip(arms, map(ArmResult, count, *means, rivals, *lifts, *counts), strict=True))


def _more_rows(found: Findings, rows: float) -> int | None:
    if found.decided or found.good_enough:
        return 0
    if not (found.growth < 300 and found.others.any()):
        return None
    return math.ceil(float(f"{max((found.growth - 1) * rows, 1):.2g}"))
