"""The report on an experiment, built from sums alone so that a live one never rereads its rows.

Keep `numerics.evidence.row_sums` added up by stratum and arm, and the least and greatest reward
counted so far. `report_from_sums` then gives what `analyze` gives for the same rows.
"""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from multiarm.checks import Arm, number, show, unknown
from multiarm.logs.log import WHY_LEFT_OUT, left_out_notes
from multiarm.numerics.evidence import Comparison, assumed_range, compare, unseen_weight
from multiarm.numerics.quadrature import chance_of_best
from multiarm.numerics.sequences import Floats
from multiarm.text import TextTable, digits

if TYPE_CHECKING:
    from multiarm.reports.pages import Picture

SHOWN = 40  # rows of a printed table
Value = TypeVar("Value")


class ByName(dict[Arm, Value]):
    """A dict in which 1 and "1" are the same key, as they are in a table."""

    def __missing__(self, name: Arm) -> Value:
        for key, value in self.items():
            if str(key) == str(name):
                return value
        raise KeyError(name)

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or any(str(key) == str(name) for key in self)


@dataclass(frozen=True)
class ArmResult:
    """`count` and `mean` are raw; the rest is adjusted for drift. What cannot be told is NaN."""

    count: int
    mean: float
    estimate: float
    low: float
    high: float
    probability_best: float
    versus: Arm | None  # the leader; for the leader itself, the runner-up
    lift: float  # this arm's mean less that one's
    lift_low: float
    lift_high: float


def strict(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The same fields, with None for the numbers that JSON lacks."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in fields.items()
    }


@dataclass(frozen=True, repr=False)
class Analysis:
    """Who won, or how much more data it takes to say. Safe to look at as often as you like."""

    arms: ByName[ArmResult]
    winner: Arm | None
    leader: Arm | None
    more_rows: int | None  # to reach a verdict, if the gaps and the split stay as they are
    verdict: str
    confidence: float
    bounds: tuple[float, float]
    left_out: dict[str, int]
    notes: list[str]

    def ranked(self) -> list[tuple[Arm, ArmResult]]:
        """The arms from the highest estimate down; those with no data come last."""
        return sorted(self.arms.items(), key=lambda a: -a[1].estimate if a[1].count else math.inf)

    def summary(self, most: int = SHOWN) -> TextTable:
        def between(low: float, high: float) -> str:
            return "-" if math.isnan(low) else f"{digits(low, 3)} to {digits(high, 3)}"

        rows = [
            [
                str(name),
                f"{arm.count:,}",
                digits(arm.mean),
                digits(arm.estimate),
                between(arm.low, arm.high),
                "-" if math.isnan(arm.probability_best) else f"{arm.probability_best:.1%}",
                "+" * (arm.lift > 0) + digits(arm.lift, 3),
                between(arm.lift_low, arm.lift_high),
            ]
            for name, arm in self.ranked()[:most]
        ]
        level = f"{100 * self.confidence:g}% interval"
        header = ["arm", "count", "mean", "estimate", level, "best", "lift", "lift's interval"]
        key = (
            "Best is the chance of being best, and no reason to stop. Lift is over the leader, "
            "or for the leader over the runner-up."
        )
        hidden = len(self.arms) - most
        rest = [f"{hidden:,} more arms are in .arms and in the JSON."] if hidden > 0 else []
        return TextTable(header, rows, [self.verdict, *self.notes, key, *rest])

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def to_dict(self) -> dict[str, Any]:
        arms = {str(name): strict(vars(arm)) for name, arm in self.arms.items()}
        return {**vars(self), "arms": arms, "bounds": list(self.bounds)}

    def plot(self) -> "Picture":
        from multiarm.reports.logs import plot_analysis

        return plot_analysis(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .html report, or its figure as .png or .svg."""
        from multiarm.reports.logs import save

        return save(path, "Which arm is best?", self.summary(1000), self.plot)


def confidence_level(confidence: object) -> float:
    return number("confidence", confidence, 0.5, 0.999999)


def report_from_sums(
    arms: Sequence[Arm],
    sums: Floats,
    seen: tuple[float, float] = (0.0, 1.0),
    *,
    bounds: tuple[float, float] | None = None,
    confidence: float = 0.95,
    among: Iterable[Arm] | None = None,
    left_out: Mapping[str, int] | None = None,
) -> Analysis:
    """The report for sums by [stratum, arm, sum]. Arms and strata may be empty.

    `seen` is the least and greatest reward in the sums. `among` names the arms that may win, such
    as those not retired. `left_out` counts decisions by status: "pending" and "missing".
    """
    if not len(sums):
        sums = np.zeros((1, *sums.shape[1:]))
    count, total, squares = sums[..., :3].sum(0).T
    binary = not count.any() or (seen[0] in (0, 1) and seen[1] in (0, 1) and all(total == squares))
    contenders = _contenders(arms, among)
    limits = bounds or ((0.0, 1.0) if binary else assumed_range(count * contenders, total, *seen))
    found = compare(sums, limits, confidence_level(confidence), contenders)

    weighted, strata = (sums[..., 5] > sums[..., 0]).any(), int(sums[..., 0].any(1).sum())
    chances = np.where(contenders, np.nan, 0.0)
    if (able := contenders & (count > 0)).any():
        plain = binary and not weighted and strata == 1
        chances[able] = _chances(found, able, (total, count - total) if plain else None)
    mean = total / np.where(count > 0, count, np.nan)
    rivals = [
        None if math.isnan(lift) else arms[k]
        for k, lift in zip(found.rival, found.lift, strict=True)
    ]
    numbers = [count.round().astype(int), mean, found.estimate, found.low, found.high, chances]
    lifts = [found.lift, found.lift_low, found.lift_high]
    results = map(ArmResult, *(a.tolist() for a in numbers), rivals, *(a.tolist() for a in lifts))

    leader = arms[int(found.leader)] if able.any() else None
    more = _more_rows(found, count.sum())
    counted = {status: int((left_out or {}).get(status, 0)) for status in WHY_LEFT_OUT}
    said = [*left_out_notes(counted), _assumption(sums, weighted, strata), *_absences(arms, sums)]
    if binary and not bounds:
        said.append("Rewards are taken to be 0 or 1; give bounds if a larger one is possible.")
    elif not bounds:
        said.append(
            f"Rewards are taken to lie between {seen[0]:g} and {seen[1]:g}, the range seen. "
            "A rare reward outside it could overturn the verdict; give bounds to allow for one."
        )
        if limits[1] > seen[1]:
            said.append(f"An arm has never paid, so one reward of {limits[1]:g} is allowed for.")
    return Analysis(
        arms=ByName(zip(arms, results, strict=True)),
        winner=leader if found.decided else None,
        leader=leader,
        more_rows=more,
        verdict=_verdict(arms, found, contenders, count, more, confidence),
        confidence=confidence,
        bounds=(float(limits[0]), float(limits[1])),
        left_out=counted,
        notes=said if count.any() else left_out_notes(counted),
    )


def _contenders(arms: Sequence[Arm], among: Iterable[Arm] | None) -> np.ndarray:
    if among is None:
        return np.ones(len(arms), bool)
    names = [str(arm) for arm in arms]
    wanted = {str(arm) for arm in ([among] if isinstance(among, Arm) else among)}
    if strangers := wanted.difference(names):
        raise unknown("arm", min(strangers), arms)
    return np.array([name in wanted for name in names])


def _chances(found: Comparison, able: np.ndarray, outcomes: tuple[Floats, Floats] | None) -> Floats:
    """From Beta posteriors where there are plain successes and failures; else from normal ones."""
    if outcomes is None:
        return chance_of_best("normal", found.estimate[able], found.error[able])
    return chance_of_best("beta", 1 + outcomes[0][able], 1 + outcomes[1][able])


def _more_rows(found: Comparison, rows: float) -> int | None:
    if found.decided:
        return 0
    if not found.growth < 1e4:
        return None
    return math.ceil(float(f"{max((found.growth - 1) * rows, 1):.2g}"))


def _verdict(
    arms: Sequence[Arm],
    found: Comparison,
    contenders: np.ndarray,
    count: Floats,
    more: int | None,
    confidence: float,
) -> str:
    leader = show(arms[int(found.leader)])
    if found.decided:
        return (
            f"{leader} wins, with {100 * confidence:g}% confidence however often you have "
            "looked. You may stop."
        )
    if contenders.sum() < 2:
        return "No winner: it takes two arms to compare."
    if (empty := contenders & (count == 0)).any():
        return f"No winner yet: {show(arms[empty.argmax()])} has no results."
    if (apart := contenders & np.isnan(found.lift) & (np.arange(len(arms)) != found.leader)).any():
        return (
            f"No winner: {leader} and {show(arms[apart.argmax()])} never ran side by side, so a "
            "gap between them could be a change over time."
        )
    if more is None:
        return "No winner yet. It is too early, or too close, to say how much more data it takes."
    return (
        f"No winner yet. {leader} leads; if the gaps and the traffic split hold, it takes roughly "
        f"{more:,} more observations in all."
    )


def _assumption(sums: Floats, weighted: bool | np.bool_, strata: int) -> str:
    if strata > 1 and (sums[..., 0] > 0).sum(1).max() == 1:
        return "Not adjusted for drift: no two arms had a chance at the same traffic."
    if weighted:
        within = f", comparing arms within {strata:,} stretches of traffic" if strata > 1 else ""
        return f"Adjusted for drift by the logged probabilities{within}. They are taken as true."
    if strata > 1:
        return (
            f"Adjusted for drift by comparing arms within {strata:,} periods. Assumes that inside "
            "a period the base rate and the traffic split did not both shift."
        )
    return (
        "Not adjusted for drift: assumes that the base rate and the traffic split did not both "
        "shift. If they may have, give a probability or period column."
    )


def _absences(arms: Sequence[Arm], sums: Floats) -> list[str]:
    """Name the arms whose evidence is mostly lost to traffic that they had no chance at."""
    absent = (unseen_weight(sums) ** 2).sum(0) > 3 * sums[..., 5].sum(0)
    if not absent.any():
        return []
    return [
        f"By its probabilities, {show(arms[absent.argmax()])} had next to no chance for part of "
        "the traffic, which weakens its evidence. If arms came and went, give a period column "
        "that changes when they did."
    ]
