"""What one policy did over all its runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from multiarm.checks import InputError, as_list, is_many, number, unknown
from multiarm.engine.policy import Policy
from multiarm.simulation.tasks import Played, Task


@dataclass(frozen=True, eq=False)
class Curves:
    """Means over runs, at up to 2,000 points.

    Where a long run is thinned, `reward` and `optimal` average the steps since the last point.

    Attributes:
        step: The step of each point.
        reward: The reward at that step.
        optimal: The share of choices that took the best arm.
        regret: The regret so far.
        reward_error: The standard error of `reward`.
        optimal_error: That of `optimal`.
        regret_error: That of `regret`.
    """

    step: np.ndarray
    reward: np.ndarray
    optimal: np.ndarray
    regret: np.ndarray
    reward_error: np.ndarray
    optimal_error: np.ndarray
    regret_error: np.ndarray


@dataclass(frozen=True, eq=False)
class Paths:
    """The first 1,024 runs one by one, at some 40 steps. Quantiles are taken from these.

    Attributes:
        step: Those steps.
        total_reward: The reward so far, by run and step.
        regret: The regret so far, by run and step.
    """

    step: np.ndarray
    total_reward: np.ndarray
    regret: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """What one policy did. Arrays have a row for each run.

    Attributes:
        policy: The policy that played.
        regret: The expected reward lost against the best arm of each moment.
        total_reward: The rewards really received.
        pulls: How often each arm was chosen.
        values: Each arm's estimate Q at the end.
        means: Each arm's true mean at the end.
        stopped_at: With `looks`, the step of the first verdict, or -1.
        declared: With `looks`, the index of the arm that it named, or -1.
        wrong: With `looks`, whether that arm was not the one best at that step.
        curves: The `Curves` of reward and regret over time, as means over the runs.
        paths: The `Paths` of single runs.
        sign: 1, or -1 where lower is better.
        rewarded: Whether any reward of the arm had arrived by the end, so that it has an estimate.
    """

    policy: Policy
    regret: np.ndarray
    total_reward: np.ndarray
    pulls: np.ndarray
    values: np.ndarray
    means: np.ndarray
    stopped_at: np.ndarray
    declared: np.ndarray
    wrong: np.ndarray
    curves: Curves
    paths: Paths
    sign: int
    rewarded: Any = None

    def __post_init__(self) -> None:
        if self.rewarded is None:  # in a file that was saved without it
            object.__setattr__(self, "rewarded", self.pulls > 0)

    @property
    def optimal(self) -> float:
        """The share of all choices that took the best arm."""
        return float(np.average(self.curves.optimal, weights=np.diff(self.curves.step, prepend=0)))

    @property
    def ends_on_best(self) -> float:
        """The share of runs whose best estimate, at the end, is of a truly best arm."""
        return float(self._of_recommended(np.where(self._gaps > 0, 0, self._gaps + 1)).mean())

    @property
    def simple_regret(self) -> np.ndarray:
        """By run, how far the arm with the best final estimate truly is from the best arm."""
        return self._of_recommended(self._gaps)

    def quantiles(self, shares: Any = (0.1, 0.5, 0.9), curve: str = "regret") -> np.ndarray:
        """Quantiles over runs at each of `paths.step`, with a row for each share.

        They are exact for up to 1,024 runs, and are those of the first 1,024 beyond that.

        Args:
            shares: One number from 0 to 1, or several.
            curve: "regret" or "total_reward" so far, or "reward" for a run's mean reward since
                the step before in `paths.step`.
        """
        paths, known = self.paths, ["regret", "total_reward", "reward"]
        if curve not in known:
            raise unknown("curve", curve, known)
        by_run = paths.regret if curve == "regret" else paths.total_reward
        if np.isnan(by_run).any():
            raise InputError("The true means are unknown, so regret is too. Ask for total_reward.")
        if curve == "reward":
            by_run = np.diff(by_run, prepend=0) / np.diff(paths.step, prepend=0)
        return np.quantile(by_run, checked_shares(shares), axis=0)

    def _of_recommended(self, by_arm: np.ndarray) -> np.ndarray:
        """[run]: the value for the tried arm with the best estimate. Arms that tie share evenly."""
        estimates = np.where(self.rewarded, self.sign * self.values, -np.inf)
        favoured = estimates == estimates.max(axis=1, keepdims=True)
        return (favoured * by_arm).sum(axis=1) / favoured.sum(axis=1)

    @property
    def _gaps(self) -> np.ndarray:
        means = self.sign * self.means
        return means.max(axis=1, keepdims=True) - means

    def __repr__(self) -> str:
        name = "total reward" if np.isnan(self.regret[0]) else "regret"
        mean = getattr(self, name.replace(" ", "_")).mean()
        return f"<{self.policy}: mean {name} {mean:.4g} in {len(self.regret):,} runs>"


def checked_shares(shares: Any) -> np.ndarray:
    if not is_many(shares):
        return np.array(number("A quantile", shares, 0, 1))
    return np.array([number("A quantile", each, 0, 1) for each in as_list("quantiles", shares)])


def gathered(task: Task, parts: Iterable[Played]) -> Outcome:
    """Join the results of a policy's tasks, of which `task` is any one."""
    by_run, sums = [], np.zeros(1)
    for part in parts:
        sums = sums + part.pop("curves")
        by_run.append(part)
    paths = np.concatenate([part.pop("paths") for part in by_run], axis=2).transpose(1, 2, 0)
    runs, step = task.plan.runs, task.plan.points
    means, squares = (sums / runs).T
    variances = np.maximum(squares - means**2, 0)
    errors = np.sqrt(variances / (runs - 1)) if runs > 1 else np.full_like(means, np.nan)
    for each in (means, errors):
        each[:2] /= np.diff(step, prepend=0)
    means[0] += task.centre
    return Outcome(
        task.policy,
        curves=Curves(step, *means, *errors),
        paths=Paths(task.plan.marks, *paths),
        sign=task.plan.sign,
        **{name: np.concatenate([part[name] for part in by_run]) for name in by_run[0]},
    )
