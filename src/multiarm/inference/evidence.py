"""What a verdict is made from: what the user asks, and what the data hold."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from multiarm.checks import (
    Arm,
    InputError,
    goal_sign,
    is_many,
    number,
    reward_bounds,
    show,
    unknown,
)
from multiarm.inference import HELD, HOLDOUT
from multiarm.inference.statistics import Statistics

FIRST_EPOCH = 100
_EPOCH = re.compile(rf"s(\d{{1,3}})\b|{HELD}|")


def confidence_level(confidence: object) -> float:
    return number("confidence", confidence, 0.5, 0.999999)


def epoch(number: Any) -> np.ndarray:
    """The stretch that a live decision falls in, by its number from 0. Two to each doubling."""
    return np.floor(np.log2(np.maximum((np.asarray(number) / FIRST_EPOCH) ** 2 * 2, 1))).astype(int)


@dataclass(frozen=True)
class Problem:
    """A failed check. Its detail gives the cause and the remedy."""

    kind: str
    detail: str


@dataclass(frozen=True)
class Losses:
    """Rewards that did not count, by arm. A total is what they would have added to the arm's."""

    late: Sequence[float] | None = None
    missing: Sequence[float] | None = None
    duplicates: Sequence[float] | None = None
    late_total: Sequence[float] | None = None
    duplicate_total: Sequence[float] | None = None
    window: float | None = None  # the seconds that would have caught the late ones
    delays: Mapping[float, float] | None = None  # the seconds within which each share of all came
    metrics: Mapping[str, Mapping[str, Any]] | None = None  # these same fields, for each metric
    # In a catalogue: by kind, the totals for the policy, an even split and the holdout
    by_traffic: Mapping[str, Sequence[float]] | None = None

    def of(self, name: str, arms: int) -> np.ndarray:
        """A field by arm, with 0 where it was not given."""
        given = getattr(self, name)
        return np.zeros(arms) if given is None else np.array(given, float)

    def of_metric(self, name: str) -> "Losses":
        return Losses(**(self.metrics or {}).get(name, {}))

    def delay_by_share(self) -> dict[float, float]:
        """JSON has made text of the shares."""
        return {float(share): seconds for share, seconds in (self.delays or {}).items()}


@dataclass(frozen=True)
class Question:
    confidence: float = 0.95
    goal: str = "max"
    bounds: tuple[float, float] | None = None
    cap: float | None = None  # already applied to the rewards
    control: Arm | None = None
    margin: float | None = None
    among: Iterable[Arm] | None = None  # the arms that may win
    # The intended shares, or "uniform". False says that it is unknown, and None says nothing.
    split: Mapping[Arm, float] | str | bool | None = None
    metrics: Mapping[str, str] = field(default_factory=dict)  # each one's goal
    analyses: int | None = None  # how many caps or windows a live experiment has had

    def __post_init__(self) -> None:
        for goal in (self.goal, *self.metrics.values()):
            goal_sign(goal)
        checked: dict[str, Any] = {"confidence": confidence_level(self.confidence)}
        if self.bounds is not None:
            checked["bounds"] = reward_bounds(self.bounds)
        if self.cap is not None:
            checked["cap"] = number(
                "cap", self.cap, checked.get("bounds", [-np.inf])[0], above=True
            )
        if self.margin is not None:
            checked["margin"] = number("margin", self.margin, 0)
        if self.among is not None:
            checked["among"] = list(self.among) if is_many(self.among) else [self.among]
        if isinstance(self.split, Mapping):
            checked["split"] = {
                str(arm): number(f"The share of {show(arm)}", share, 0, above=True)
                for arm, share in self.split.items()
            }
        elif self.split not in (None, False, "uniform"):
            raise InputError(
                f"The split is {show(self.split)}. Give each arm's share, 'uniform' or False."
            )
        vars(self).update(checked)

    def check_names(self, arms: Iterable[Arm]) -> None:
        """Refuse a name that is none of these arms, and a split that leaves one out."""
        known = {str(arm): arm for arm in arms}
        shares = self.split if isinstance(self.split, Mapping) else {}
        for name in (*(self.among or ()), *shares, self.control):
            if name is not None and str(name) not in known:
                raise unknown("arm", name, known.values())
        if shares and (lacking := [arm for name, arm in known.items() if name not in shares]):
            raise InputError(
                f"The split has no share for {show(lacking[0])}. Give one for every arm."
            )

    def entered(self, arms: Sequence[Arm]) -> np.ndarray:
        """Which of these arms may win."""
        among = {*map(str, arms if self.among is None else self.among)}
        return np.array([str(arm) in among for arm in arms], bool)

    @property
    def alpha(self) -> float:
        """The error allowed. All ways of counting the same rewards share it."""
        if (k := self.analyses) is None:
            return 1 - self.confidence
        return (1 - self.confidence) * (0.9 if k == 1 else 0.1 / (k * (k - 1)))

    @property
    def sign(self) -> int:
        return goal_sign(self.goal)


class Periods(NamedTuple):
    """The rows of an experiment, for the check that its gaps are steady."""

    sums: Statistics  # by [stratum, arm]
    period: np.ndarray  # each stratum's


@dataclass(frozen=True)
class Evidence:
    """One experiment. Arms and strata may be empty.

    A live experiment labels its strata "s<epoch>-...", with "-holdout" at the end for the holdout,
    or "held..." while everyone got one arm.
    """

    arms: Sequence[Arm]
    statistics: Statistics  # by [stratum, arm]
    labels: Sequence[str] = ()
    ordered: bool = False  # whether strata without labels are in the order of time
    left_out: Mapping[str, int] = field(default_factory=dict)  # decisions, by status
    problems: Sequence[Problem] = ()  # what the reader of the data has found
    notes: Sequence[str] = ()
    losses: Losses = field(default_factory=Losses)
    metrics: Mapping[str, Statistics] = field(default_factory=dict)
    contextual: bool = False
    # The same rows by [stretch of time, arm], where the strata are not in the order of time
    timeline: Statistics | None = None
    periods: Periods | None = None  # where they are not the timeline's, or the strata

    @cached_property
    def epochs(self) -> np.ndarray:
        """Each stratum's place in time: all 0 where that is unknown, and -1 for held traffic."""
        if not len(self.labels):
            return np.arange(self.statistics.shape[0]) * self.ordered
        found = [_EPOCH.match(str(label)) for label in self.labels]
        return np.array([-1 if it[0] == HELD else int(it[1] or 0) for it in found if it])

    @cached_property
    def holdout(self) -> np.ndarray:
        marked = [str(label).endswith(HOLDOUT) for label in self.labels]
        return np.array(marked or [False] * self.statistics.shape[0], bool)
