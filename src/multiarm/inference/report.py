"""The report on an experiment, as users get it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from multiarm.checks import Arm, integer_named
from multiarm.display.results import SHOWN, Result, Tables
from multiarm.display.spreadsheets import columns_of
from multiarm.display.text import TextTable, rounded
from multiarm.inference.evidence import Problem
from multiarm.inference.gain import Gain
from multiarm.inference.wording import between, percent, signed

Value = TypeVar("Value")

TERMS = {
    "count": "The arm's observations.",
    "units": "The users, or other things that were randomised, that they came from.",
    "late": "Rewards that came after the window had closed, and do not count.",
    "missing": "Decisions with no reward on record.",
    "duplicates": "Rewards that were dropped because the decision already had one.",
    "mean": "Its average reward, such as a conversion rate. The interval holds the true mean.",
    "estimate": "The mean, corrected for changes in the split over time. Compare arms by this.",
    "chance best": "How likely the arm is to be the best. Stop on the verdict, and not on this.",
    "over control": "Its lift, as a share of the control's mean.",
    "lift": "Its mean less that of the arm under “over”, which is the best of the others.",
}


class ByName(dict[Arm, Value]):
    """A dict in which 1 and "1" are the same key, as they are in a table."""

    def _key(self, name: object) -> Arm:
        whole = integer_named(str(name))
        return whole if whole is not None and super().__contains__(whole) else str(name)

    def __getitem__(self, name: Arm) -> Value:
        return super().__getitem__(self._key(name))

    def get(self, name: Any, default: Any = None) -> Any:
        return super().get(self._key(name), default)

    def __contains__(self, name: object) -> bool:
        return super().__contains__(self._key(name))


def strict(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The same fields, with None for the numbers that JSON lacks."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
    }


def figure(arm: "ArmResult | LevelResult", name: str = "estimate") -> str:
    return rounded(getattr(arm, name), (arm.high - arm.low) / 2)


def _relative(arm: "ArmResult", share: float) -> str:
    return percent(share, arm.relative_low, arm.relative_high)


@dataclass(frozen=True)
class ArmResult:
    """One arm in an `Analysis`. What cannot be told is NaN, and an unknown bound is infinite.

    Attributes:
        count: Its observations.
        mean: Their raw mean.
        estimate: Its mean reward, adjusted for drift where that is possible.
        low: The lower end of the estimate's interval, which is for this arm alone.
        high: The upper end.
        probability_best: The probability that it is best. Never stop a test on this.
        versus: The arm that `lift` is against: the leader, or for the leader the runner-up.
        lift: This arm's mean less that one's.
        lift_low: The lower end of the lift's interval, which allows for the number of arms.
        lift_high: The upper end.
        relative_lift: The lift over the control, where 0.05 is 5%.
        relative_low: The lower end of its interval.
        relative_high: The upper end.
        units: How many units, such as users, gave the observations.
        late: Rewards that did not count because their window had closed.
        missing: Decisions whose reward never came, where silence is left out.
        duplicates: Rewards that did not count because their decision had one.
    """

    count: int
    mean: float
    estimate: float
    low: float
    high: float
    probability_best: float
    versus: Arm | None
    lift: float
    lift_low: float
    lift_high: float
    relative_lift: float
    relative_low: float
    relative_high: float
    units: int
    late: int
    missing: int
    duplicates: int


@dataclass(frozen=True)
class LevelResult:
    """The arms that share one value of a feature. The figures are as for one arm."""

    arms: int
    count: int
    mean: float
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """Who won, or how much more data it takes to say. Safe to look at as often as you like.

    Attributes:
        verdict: The answer in words.
        problems: The failed checks, each with a `kind` and a `detail`. While there is one,
            `winner`, `good_enough`, `beaten` and `beat_control` are empty.
        winner: The arm that is shown to beat every other, or None.
        leader: The arm that is ahead, perhaps by luck.
        good_enough: The leader, once no arm can be better by more than the margin, or None.
        beaten: The arms that are shown to be worse than another.
        beat_control: The arms that are shown to be better than the control.
        more_rows: Roughly how many more observations a verdict takes, if the gaps and the split
            stay as they are. It is None where the gaps are too small to tell.
        arms: An `ArmResult` for each arm, by name.
        gain: The policy's `Gain` over the control, or else over an even split.
        gain_over_best: Where choices depend on a context, its gain over the best single arm.
        metrics: A report for each further metric.
        control: The arm that others are compared with, if one was named.
        margin: The difference that is too small to matter, if one was given.
        goal: "max" or "min".
        confidence: That of the verdict and of the intervals.
        bounds: The range of rewards that was allowed for.
        left_out: How many decisions did not count, by the reason.
        delays: The seconds within which each share of the rewards came.
        notes: Remarks on these data.
        features: In a catalogue, `features[key][level]` has the `count`, `mean`, `estimate`, `low`
            and `high` of the arms with one value of a feature.
        barred: The arms that are shown to be worse than the control on a further metric.
    """

    title = "Which arm is best?"
    terms = TERMS

    verdict: str
    problems: list[Problem]
    winner: Arm | None
    leader: Arm | None
    good_enough: Arm | None
    beaten: list[Arm]
    beat_control: list[Arm]
    more_rows: int | None
    arms: ByName[ArmResult]
    gain: Gain
    gain_over_best: Gain | None
    metrics: dict[str, "Analysis"]
    control: Arm | None
    margin: float | None
    goal: str
    confidence: float
    bounds: tuple[float, float]
    left_out: dict[str, int]
    delays: dict[float, float]
    notes: list[str]
    features: dict[str, dict[str, LevelResult]] = field(default_factory=dict)
    barred: list[Arm] = field(default_factory=list)

    def ranked(self) -> list[tuple[Arm, ArmResult]]:
        """The leader, then the other arms from the best estimate on, then those with no data."""
        sign, by = (-1, "low") if self.goal == "max" else (1, "high")
        if self._compares_arms:  # or else they are a catalogue's many, and flukes would come first
            by = "estimate"

        def place(item: tuple[Arm, ArmResult]) -> tuple[bool, float, float]:
            name, arm = item
            if math.isnan(arm.estimate):
                return name != self.leader, math.inf, math.inf
            return name != self.leader, sign * getattr(arm, by), sign * arm.estimate

        return sorted(self.arms.items(), key=place)

    @property
    def _compares_arms(self) -> bool:
        return any(it.versus is not None or it.probability_best >= 0 for it in self.arms.values())

    @property
    def _warning(self) -> str:
        """The intervals alone would look like a win."""
        return self.verdict.partition(". ")[0] * bool(self.problems)

    def _panels(self) -> dict[str, Any]:
        from multiarm.inference.plots import analysis_panels

        return analysis_panels(self, self._compares_arms)

    def _tables(self) -> Tables:
        tables = {"arms": lambda: columns_of(self.records())}
        if self.metrics:
            tables["metrics"] = lambda: columns_of(
                {"metric": name, **arm} for name, it in self.metrics.items() for arm in it.records()
            )
        if self.features:
            tables["features"] = lambda: columns_of(
                {"feature": name, "level": level, **vars(each)}
                for name, levels in self.features.items()
                for level, each in levels.items()
            )
        return tables

    def records(self) -> list[dict[str, Any]]:
        """A dict for each arm, the leader first."""
        beaten = set(self.beaten)
        return [
            {"arm": name, **vars(arm)}
            | {
                "leader": name == self.leader,
                "winner": name == self.winner,
                "beaten": name in beaten,
            }
            for name, arm in self.ranked()
        ]

    def summary(self, most: int = SHOWN) -> TextTable:
        shown = self.ranked()[:most]
        arms = [arm for _, arm in shown]
        columns = {"arm": [str(name) for name, _ in shown]}
        columns["count"] = [f"{arm.count:,}" for arm in arms]
        if any(arm.units != arm.count for arm in arms):
            columns["units"] = [f"{arm.units:,}" for arm in arms]
        for name in ("late", "missing", "duplicates"):
            if any(getattr(arm, name) for arm in arms):
                columns[name] = [f"{getattr(arm, name):,}" for arm in arms]
        for name in ("mean", "estimate"):
            cells = [figure(arm, name) for arm in arms]
            if cells != columns.get("mean"):
                columns[name] = cells
        columns[f"{100 * self.confidence:g}% interval"] = [between(a.low, a.high) for a in arms]
        columns["chance best"] = [
            "-" if math.isnan(arm.probability_best) else f"{arm.probability_best:.1%}"
            for arm in arms
        ]
        if any(math.isfinite(arm.relative_lift) for arm in arms):
            columns["over control"] = [_relative(arm, arm.relative_lift) for arm in arms]
            columns["its interval"] = [
                "-"
                if name == self.control or math.isnan(arm.relative_lift)
                else f"{_relative(arm, arm.relative_low)} to {_relative(arm, arm.relative_high)}"
                for name, arm in shown
            ]
        else:
            columns["lift"] = [signed(arm.lift, arm.lift_low, arm.lift_high) for arm in arms]
            columns["over"] = ["-" if arm.versus is None else str(arm.versus) for arm in arms]
            columns["lift's interval"] = [between(arm.lift_low, arm.lift_high) for arm in arms]
        if not self._compares_arms:
            columns = dict([*columns.items()][: [*columns].index("chance best")])
        notes = [*self.notes, *(it._in_brief(name) for name, it in self.metrics.items())]
        notes += [self._by_level(name) for name in [*self.features][:most]]
        if (hidden := len(self.arms) - most) > 0:
            notes.append(f"{hidden:,} more arms are in .arms and in the JSON.")
        lead = [self.verdict, *(problem.detail for problem in self.problems)]
        return TextTable([*columns], [*zip(*columns.values(), strict=True)], notes, lead)

    def _in_brief(self, name: str) -> str:
        """One line on a further metric."""
        arms = ", ".join(f"{arm} {figure(it)}" for arm, it in self.ranked()[:5])
        return f"{name}, from the best: {arms}{', ..' * (len(self.arms) > 5)}."

    def _by_level(self, name: str) -> str:
        """One line on a feature."""
        levels = [*self.features[name].items()]
        levels.sort(key=lambda each: each[1].estimate, reverse=self.goal == "max")
        said = [f"{k} {figure(it)} ({between(it.low, it.high)})" for k, it in levels]
        return f"By {name}, from the best: {', '.join(said[:4])}{', ..' * (len(said) > 4)}."

    def to_dict(self) -> dict[str, Any]:
        """Arms are named by their text throughout, as the keys of JSON must be."""

        def named(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
            return strict(fields) | {k: str(fields[k]) for k in keys if fields[k] is not None}

        gains = {"gain": self.gain, "gain_over_best": self.gain_over_best}
        return named(vars(self), "winner", "leader", "good_enough", "control") | {
            "problems": [dict(vars(problem)) for problem in self.problems],
            "beaten": [*map(str, self.beaten)],
            "beat_control": [*map(str, self.beat_control)],
            "barred": [*map(str, self.barred)],
            "arms": {str(name): named(vars(arm), "versus") for name, arm in self.arms.items()},
            **{name: it and named(vars(it), "versus") for name, it in gains.items()},
            "metrics": {name: report.to_dict() for name, report in self.metrics.items()},
            "features": {
                name: {level: strict(vars(each)) for level, each in levels.items()}
                for name, levels in self.features.items()
            },
            "delays": {str(share): seconds for share, seconds in self.delays.items()},
            "bounds": [end if math.isfinite(end) else None for end in self.bounds],
        }
