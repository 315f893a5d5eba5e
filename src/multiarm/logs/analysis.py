"""Who won, and may I stop?"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from multiarm.checks import Arm
from multiarm.display.results import SHOWN, Result, Tables
from multiarm.display.spreadsheets import columns_of
from multiarm.display.text import TextTable, rounded
from multiarm.inference.evidence import Question
from multiarm.inference.report import Analysis, ByName, figure
from multiarm.inference.verdict import reports
from multiarm.logs.catalogues import exported_report
from multiarm.logs.columns import OPTIONS
from multiarm.logs.evidence import evidence_by_group, units_in_several_arms
from multiarm.logs.log import Log
from multiarm.tables import TableSource


class Analyses(Result, ByName[Analysis]):
    """A report for each test in a table of many, by the test's name."""

    title = "Which tests were won?"
    terms = {
        "count": "The test's observations.",
        "winner": "The arm that is better than all others, by more than luck explains.",
        "leader": "The arm that is ahead, perhaps by luck.",
        "estimate": "The leader's mean reward.",
        "lift": "The leader's mean less the runner-up's.",
        "more needed": "Roughly the further observations that a verdict takes, if the gaps hold.",
    }

    @property
    def verdict(self) -> str:
        won = sum(report.winner is not None for report in self.values())
        return f"{won:,} of {len(self):,} tests have a winner."

    def _panels(self) -> dict[str, Any]:
        from multiarm.logs.plots import analyses_panels

        return analyses_panels(self.values())

    def _tables(self) -> Tables:
        found = "winner", "leader", "good_enough", "more_rows", "verdict"
        return {
            "arms": lambda: columns_of(
                {"test": name, **arm} for name, report in self.items() for arm in report.records()
            ),
            "tests": lambda: columns_of(
                {"test": name} | {key: getattr(report, key) for key in found}
                for name, report in self.items()
            ),
        }

    def summary(self, most: int = SHOWN) -> TextTable:
        rows = []
        for name, report in sorted(self.items(), key=lambda each: each[1].winner is None)[:most]:
            best = report.ranked()[0][1] if report.leader is None else report.arms[report.leader]
            more = "-" if report.more_rows is None else f"{report.more_rows:,}"
            count = sum(arm.count for arm in report.arms.values())
            names = ["-" if arm is None else str(arm) for arm in (report.winner, report.leader)]
            if report.winner is None and report.good_enough is not None:
                names[1] += " (good enough)"
            numbers = [figure(best), rounded(best.lift, (best.lift_high - best.lift_low) / 2), more]
            rows.append([str(name), str(len(report.arms)), f"{count:,}", *names, *numbers])
        header = ["test", "arms", "count", "winner", "leader", "estimate", "lift", "more needed"]
        said = Counter(note for report in self.values() for note in report.notes)
        shared = [note for note, tests in said.items() if tests == len(self)]
        failed = [(name, report.problems[0]) for name, report in self.items() if report.problems]
        lead = [self.verdict, *(f"{name}: {problem.detail}" for name, problem in failed[:3])]
        if len(failed) > 3:
            lead.append(f"In all, {len(failed):,} tests fail a check.")
        notes = ["The confidence holds for each test, not for all at once.", *shared]
        if len(self) > most:
            notes.append(f"{len(self) - most:,} more tests are in the JSON.")
        return TextTable(header, rows, notes, lead)

    def to_dict(self) -> dict[str, Any]:
        tests = {str(name): report.to_dict() for name, report in self.items()}
        return {"verdict": self.verdict, "tests": tests}


def analyze(
    table: TableSource,
    arm: str = "arm",
    reward: str = "reward",
    *,
    goal: str | None = None,
    control: Arm | None = None,
    margin: float | None = None,
    among: Iterable[Arm] | None = None,
    confidence: float = 0.95,
    bounds: tuple[float, float] | None = None,
    cap: float | None = None,
    probability: Mapping[Any, float] | str | bool | None = None,
    unit: str | bool | None = None,
    period: str | bool | None = None,
    by: str | Sequence[str] | None = None,
    trials: str | bool | None = None,
    frequency: bool | None = None,
    cumulative: bool | None = None,
    mean: str | None = None,
    variance: str | None = None,
    arm_columns: Sequence[str] | None = None,
    blank: str | None = None,
    **reading: Any,
) -> Any:
    """Each arm's mean and interval, and a verdict that is safe to look at as often as you like.

    The columns of `unit`, `probability`, `period` and `trials` are found under their usual names
    unless you name one or say False.

    Args:
        table: A file, a list of files, a data frame or a dict of columns.
        arm: The column of arms. Where there is none, each file or sheet is an arm.
        reward: The column of rewards, or of successes out of `trials`.
        goal: "max", or "min" where lower is better.
        control: The arm that relative lifts are given over.
        margin: A difference too small to matter, in the reward's units. It lets a tie end.
        among: The arms that may win and must be beaten.
        confidence: The chance that no look ever names a wrong winner.
        bounds: The least and greatest possible reward. Others are refused.
        cap: A larger reward counts as this.
        probability: The intended split, as "uniform" or a share for each arm; the column of each
            row's propensity; or False for unknown.
        unit: The column of who was randomised. False says that rows are independent.
        period: The column of periods within which arms are compared.
        by: One or more columns, or a key of the column "context", that tell tests apart.
        trials: The column that says how many decisions a row stands for.
        frequency: Whether each row is one outcome, with `trials` saying how often it came.
        cumulative: Whether rows are running totals.
        mean: The column of means, where rows are summaries.
        variance: The column of their sample variances.
        arm_columns: The columns of rewards, where each arm has its own.
        blank: "zero" or "skip". By default a blank reward is refused.
        **reading: The options of `Table`, such as `encoding`.

    Returns:
        An `Analysis` or, with `by`, a dict of them by the name of the test.

    >>> counts = {"arm": ["a", "b"], "reward": [1000, 1200], "users": [10_000, 10_000]}
    >>> analyze(counts, trials="users").winner
    'b'
    """
    options = {name: value for name, value in locals().items() if name in OPTIONS}
    log = Log(table, arm, reward, probability, bounds, reading | options)
    asked: dict[str, Any] = {"goal": goal, "control": control, "margin": margin, "among": among}
    asked |= {"cap": cap, "confidence": confidence, "bounds": log.bounds, "split": log.split}
    given = {name: value for name, value in asked.items() if value is not None}
    question = Question(**log.settings.question | given)
    if log.settings.catalogue and (log.settings.slots > 1 or not log.by):
        return exported_report(log, question)
    found = evidence_by_group(log)
    done = reports([*found.values()], question)
    is_off = any(problem.kind == "split" for report in done for problem in report.problems)
    # Where rows were randomised, the numbers of units say nothing of the split.
    if is_off and log.unit and units_in_several_arms(log, log.table) > 0.1:
        done = reports([*found.values()], replace(question, split=False))
    return Analyses(zip(found, done, strict=True)) if log.by else done[0]
