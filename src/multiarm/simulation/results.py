"""Policies compared: the numbers, and what may be said of them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from multiarm.checks import InputError, show, unknown
from multiarm.display.archives import Described
from multiarm.display.results import SHOWN, Result, Tables
from multiarm.display.text import TextTable, digits
from multiarm.environments.problems import Problem
from multiarm.simulation.frames import simulation_tables
from multiarm.simulation.intervals import Interval, interval
from multiarm.simulation.outcome import Outcome
from multiarm.simulation.plan import FEWEST_RUNS, Plan

MOST_LISTED = 10  # arms whose true means a summary gives
TERMS = {
    "behind leader": "is the gap to the first row, on the same random rewards.",
    "optimal": "is the share of choices that took the best arm.",
    "ends on best": "is the share of runs whose best estimate at the end is of the best arm.",
    "stops": "is the share of runs that reach a verdict, and median stop is when half have.",
    "wrong": "is the share of runs whose verdict names an arm that is not the best.",
}


class UnknownPolicy(InputError, KeyError):
    __str__ = InputError.__str__


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Result, Mapping[str, Outcome]):
    """Each policy's outcome by name, on one problem. `result["ucb"]` is an `Outcome`.

    Attributes:
        problem: The problem that was played.
        plan: The options, such as `plan.steps`, `plan.runs` and `plan.seed`.
        outcomes: The outcomes as a plain dict.
        story: A text that is printed before the verdict, as in `multiarm demo`.
    """

    title = "Policies compared"

    problem: Problem
    plan: Plan
    outcomes: dict[str, Outcome]
    story: str = field(default="", kw_only=True)

    def __getitem__(self, name: str) -> Outcome:
        if name not in self.outcomes:
            raise UnknownPolicy(str(unknown("policy", name, self.outcomes)))
        return self.outcomes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.outcomes)

    def __len__(self) -> int:
        return len(self.outcomes)

    @property
    def has_regret(self) -> bool:
        """False where the true means are unknown. Policies are then compared by total reward."""
        return not np.isnan(next(iter(self.values())).regret[0])

    @property
    def ranking(self) -> list[str]:
        """The names, from the best to the worst."""
        return sorted(self, key=lambda name: self._loss(name).mean())

    def difference(self, name: str, other: str) -> Interval:
        """How far one policy is behind another, paired by run. All pairs hold at once, at 95%.

        Args:
            name: The policy whose regret is taken.
            other: The one whose regret is taken off. Without regret, total rewards are compared,
                and a positive gap still says that `name` did worse.
        """
        return interval(self._loss(name) - self._loss(other), max(math.comb(len(self), 2), 1))

    def lower_bound(self) -> np.ndarray | None:
        """Lai and Robbins's rate of regret at each point of the curves, where it applies.

        It binds only in the long run: good policies can stay below it for a long time.
        """
        rate, step = self._facts.rate, next(iter(self.values())).curves.step
        return None if rate is None else rate * np.log(step)

    def _loss(self, name: str) -> np.ndarray:
        return self[name].regret if self._by_regret else -self.plan.sign * self[name].total_reward

    @cached_property
    def _by_regret(self) -> bool:
        """Where choices change the means, spoiling the best arm lowers regret too."""
        first, *others = (outcome.means for outcome in self.values())
        return self.has_regret and all(np.array_equal(first, each) for each in others)

    @cached_property
    def _facts(self) -> Described:
        """All that is said of the problem, which is also all that is saved of it."""
        problem: Any = self.problem
        if isinstance(problem, Described):
            return problem
        kept = "arms", "features", "moves", "caveat", "regret_note"
        facts = {name: getattr(problem, name) for name in kept}
        means, rate = next(iter(self.values())).means, None
        if fixed := self.has_regret and not problem.moves and bool((means == means[0]).all()):
            best = means.max() if self.plan.sign > 0 else means.min()
            gaps, divergences = abs(best - means[:1]), problem.divergences(means[:1], best)
            if divergences is not None:
                rate = float((gaps[gaps > 0] / divergences[gaps > 0]).sum())
        return Described(text=str(problem), **facts, fixed=fixed, rate=rate)

    def _stored(self) -> dict[str, Any]:
        return {"problem": self._facts}

    @property
    def setting(self) -> str:
        plan = self.plan
        details = [f"{plan.runs:,} runs of {plan.steps:,} steps on {self.problem}"]
        details += ["lower is better"] * (plan.sign < 0)
        details += [f"batch {plan.batch:,}"] * (plan.batch > 1)
        details += [f"delay {plan.delay:,}"] * (plan.delay > 0)
        details += [f"floor {plan.floor if plan.floor > 0 else 'auto'}"] * (plan.floor != 0)
        return ", ".join([*details, f"seed {plan.seed}."])

    @property
    def verdict(self) -> str:
        """Which policy did best, and whether that is more than luck, in words."""
        return f"{self._finding} {self._facts.caveat}".strip()

    @property
    def _finding(self) -> str:
        leader, *others = self.ranking
        if not others and self.has_regret:
            return f"{leader} has a mean regret of {interval(self[leader].regret)}."
        if not others:
            return f"{leader} has a mean total reward of {interval(self[leader].total_reward)}."
        if self.plan.runs < FEWEST_RUNS:
            return f"{leader} leads, but it takes at least {FEWEST_RUNS} runs to rule out luck."
        close = [name for name in others if not self.difference(name, leader).low > 0]
        close[3:] = [f"{len(close) - 3:,} others"] if len(close) > 4 else close[3:]
        if close:
            return f"{leader} leads, but these runs cannot tell it from {' or '.join(close)}."
        best = "the least regret" if self._by_regret else "the best total reward"
        return f"{leader} has {best}, by more than luck explains."

    def summary(self, most: int = SHOWN) -> TextTable:
        """A row for each policy, best first, with 95% intervals."""
        rows, ranking = [], self.ranking
        for name in ranking:
            outcome, row = self[name], dict[str, object](policy=name)
            behind = "-" if name == ranking[0] else self.difference(name, ranking[0])
            if self.has_regret:
                row |= {"regret": interval(outcome.regret), "behind leader": behind}
            row |= {"total reward": interval(outcome.total_reward), "behind leader": behind}
            if self.has_regret:
                row["optimal"] = f"{outcome.optimal:.1%}"
            if self._has_one_best:
                row["ends on best"] = f"{outcome.ends_on_best:.1%}"
            if stops := self._stops(outcome):
                row["stops"] = f"{stops['share']:.1%}"
                row["median stop"] = f"{stops['median_step']:,.0f}" if stops["median_step"] else "-"
                row |= {"wrong": f"{stops['wrong']:.1%}"} if self.has_regret else {}
            rows.append([str(cell) for cell in row.values()])
        return TextTable([*row], rows, self._notes(row), [self.verdict], self.story)

    def _notes(self, columns: Mapping[str, object]) -> list[str]:
        notes, arms = [f"{self.setting} ± gives 95% intervals."], self.problem.arms
        if self._facts.fixed and len(arms) <= MOST_LISTED and not self.story:
            means = zip(arms, next(iter(self.values())).means[0], strict=True)
            names = (f"{digits(q)} for {'arm ' * isinstance(a, int)}{show(a)}" for a, q in means)
            notes.append(f"The true means are {', '.join(names)}.")
        unknown = "The true means are unknown, so policies are compared by their rewards."
        notes.append(self._facts.regret_note if self.has_regret else unknown)
        if self.has_regret and not self._by_regret:
            notes.append("Choices change the true means, so policies are ranked by their rewards.")
        notes += [f'"{term.capitalize()}" {TERMS[term]}' for term in columns if term in TERMS]
        if self.plan.steps < 3 * len(arms):
            notes.append("There are under 3 steps for each arm, so most go to trying new arms.")
        return notes

    @property
    def _has_one_best(self) -> bool:
        return self.has_regret and not self.problem.features

    def _stops(self, outcome: Outcome) -> dict[str, Any] | None:
        if not self.plan.looks:
            return None
        stopped = outcome.stopped_at > 0
        median = float(np.median(np.where(stopped, outcome.stopped_at, np.inf)))
        return {
            "share": float(stopped.mean()),
            "median_step": median if math.isfinite(median) else None,
            "wrong": float(outcome.wrong.mean()) if self.has_regret else None,
        }

    def to_dict(self) -> dict[str, Any]:
        ranking, known, one_best = self.ranking, self.has_regret, self._has_one_best
        policies = {
            name: {
                "policy": str(outcome.policy),
                "regret": interval(outcome.regret).to_dict() if known else None,
                "behind_leader": self.difference(name, ranking[0]).to_dict(),
                "total_reward": interval(outcome.total_reward).to_dict(),
                "simple_regret": interval(outcome.simple_regret).to_dict() if one_best else None,
                "optimal": outcome.optimal if known else None,
                "ends_on_best": outcome.ends_on_best if one_best else None,
                "pulls": outcome.pulls.mean(axis=0).tolist(),
                "stops": self._stops(outcome),
            }
            for name, outcome in self.items()
        }
        plan = {key: getattr(self.plan, key) for key in ("steps", "runs", "seed", "goal")}
        about = {"problem": str(self.problem), "arms": self.problem.arms, **plan}
        return {**about, "ranking": ranking, "verdict": self.verdict, "policies": policies}

    def _tables(self) -> Tables:
        return simulation_tables(self)

    def _banded(self, band: Any) -> Mapping[str, Any]:
        from multiarm.simulation.plots import simulation_panels

        return simulation_panels(self, band)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Simulation):
    """A `Simulation` of one policy at each value of a parameter.

    Attributes:
        parameter: The parameter's name.
        tried: Its values, in the order of the outcomes.
    """

    parameter: str
    tried: list[float]

    @property
    def best(self) -> float:
        """The value of the policy that ranks first."""
        return self.tried[list(self).index(self.ranking[0])]

    def to_dict(self) -> dict[str, Any]:
        sweep = {"parameter": self.parameter, "values": self.tried, "best": self.best}
        return {**sweep, **super().to_dict()}
