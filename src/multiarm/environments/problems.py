"""What every problem has: arms, true means, and the ways in which those move."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from multiarm.checks import MAX_REWARD, Arm, InputError, arm_names, number, show, whole
from multiarm.environments.schedules import written_out
from multiarm.environments.visit import CompiledRun, Visit
from multiarm.numerics.streams import Key

Means = Any  # one row, a dict by name, a runs-by-arms array, or a function of the step
Level = Sequence[float] | None
MAX_STEPS = 10**12


class Problem:
    """Arms with true means, which may drift or jump. A subclass says how a reward is drawn."""

    bounds = (-math.inf, math.inf)  # of a reward
    steps: int | None = None  # how many there can be, where that is limited
    usual_steps = 1000
    features = 0  # in each step's context, where there is one
    data = np.empty((1, 0))  # [1, arm]: a further number that a reward depends on
    settings: Mapping[str, float] = {}  # what `reward` reads from `self`
    level: Any = None  # the factors that all means share, each for `every` steps
    every: int | None = None
    schedule: Any = None  # means as a function of the step; after `for_steps`, [step, arm]
    pay: Any = None  # compiled, in place of `reward`: looks one up in `data`, laid out as it likes
    plain = False  # whether plain Python pays
    caveat = ""  # what limits a comparison on it
    regret_note = "Regret is the expected reward lost against always playing the best arm."

    def __init__(
        self,
        means: Means,
        *,
        drift: float = 0.0,
        changes: Mapping[int, Means] | None = None,
        level: Level = None,
        every: int | None = None,
    ) -> None:
        if callable(means):
            self.schedule, means = means, means(0)
            if drift or changes or np.ndim(means) > 1:
                raise InputError(
                    "Means that are a function of the step are one row, and take neither drift "
                    "nor changes. Put all that moves in the function."
                )
        first = self._checked(means)
        names = list(means.keys()) if hasattr(means, "keys") else first.shape[1]
        self.arms: list[Arm] = arm_names(names)
        self.drift = number("drift", drift, 0)
        if not isinstance(changes, Mapping | None):
            raise InputError(f"changes is {show(changes)}. Write {{step: new means}}.")
        later = {
            whole("A step of changes", at, 1, 10**15): to for at, to in (changes or {}).items()
        }
        self.changes = sorted(later)  # each is the number of steps played before it
        phases = [first, *(self._checked(self._in_order(later[at])) for at in self.changes)]
        if len({phase.shape for phase in phases}) > 1:
            raise InputError(
                f"The means have the shapes {show([phase.shape for phase in phases])}, but each "
                "change must give a mean for every arm. Give them all one shape."
            )
        self.means = np.stack(phases)  # [phase, run or 1, arm]
        self.runs = len(first) if np.ndim(means) == 2 else None
        if every is not None:
            self.every = whole("every", every, 1, 10**15)
            if level is None:
                raise InputError("every is how long a level lasts, but there is none. Give level.")
        self.level = None if level is None else self._checked_level(level)

    def reward(self, mean: float, datum: float, key: Key) -> float:
        """Compiled: one reward, from the arm's mean, its entry in `data` and 32 random bits."""
        raise NotImplementedError

    @property
    def knows_means(self) -> bool:
        """Without true means, results compare rewards and leave regret out."""
        return not math.isnan(self.means.item(0))

    @property
    def moves(self) -> bool:
        """Whether the true means differ from step to step."""
        by_step = self.level is not None or self.schedule is not None
        return bool(by_step or self.drift or self.changes or self.features)

    def start(self, seed: int = 0, steps: int | None = None) -> Any:
        """Play by hand: the visit's `pull(arm)` pays what run 0 of `simulate` would.

        Args:
            seed: As for `simulate`.
            steps: The length of the run, which matters only where `level` has no `every`.

        >>> ma.Bernoulli({"a": 0, "b": 1}).start(seed=0).pull("b")
        1.0
        """
        return Visit(self, CompiledRun(self, seed, steps), steps)

    def plot(self, *panels: str, ax: Any = None, seed: int = 0, steps: int | None = None) -> Any:
        """A Matplotlib figure of each arm's rewards, and of the true means where they move.

        Args:
            *panels: "rewards" or "means".
            ax: Your own axes to draw in, or a list with one for each panel.
            seed: The figure shows run 0 of this seed.
            steps: How many steps it is drawn from.
        """
        from multiarm.environments.plots import plot_problem

        return plot_problem(self, panels, ax, seed, steps)

    def checked_steps(self, steps: int | None, most: int = MAX_STEPS) -> int:
        """The length of a run: the usual one, unless another is given."""
        steps = (self.steps or self.usual_steps) if steps is None else steps
        return _within_rows("steps", whole("steps", steps, 1, most), self.steps)

    def checked_runs(self, runs: int, most: int) -> int:
        return _within_rows("runs", whole("runs", runs, 1, most), self.runs)

    def for_steps(self, steps: int, span: range | None = None) -> Self:
        """The problem with a function's means written out, for a whole run or for a `span`."""
        written, span = copy.copy(self), span or range(steps)
        if callable(self.schedule):
            rows = written_out(self.schedule, span, len(self.arms), self._in_order)
            written.schedule = self._checked(rows, span.start)
            if self.level is not None:
                written._checked_level(self.level)
        return written

    def _checked_level(self, level: Any) -> np.ndarray:
        try:
            factors = np.array(level, float)
        except (TypeError, ValueError):
            factors = np.empty(0)
        if factors.ndim != 1 or not factors.size:
            raise InputError(
                f"level is {show(level)}, but it must be factors that all means share. Give a "
                "list such as [1, 1, 2], or make the means a function of the step."
            )
        number("A level", factors.min(), 0)
        means = self.schedule if isinstance(self.schedule, np.ndarray) else self.means
        highest, limit = float(abs(means).max() * factors.max()), min(self.bounds[1], MAX_REWARD)
        if not highest <= limit:
            raise InputError(
                f"A level of {factors.max():g} takes a mean to {highest:g}, but it can be at most "
                f"{limit:g}. Lower the level or the means."
            )
        return factors

    def for_runs(self, seed: int, first: int, count: int) -> Self:
        """The problem that some of the runs play."""
        part = copy.copy(self)
        if self.runs is not None:
            part.means = np.ascontiguousarray(self.means[:, first : first + count])
        return part

    def divergences(self, means: np.ndarray, best: np.ndarray) -> np.ndarray | None:
        """The Kullback-Leibler divergence of each arm from the best, where it has a formula."""
        return None

    def _in_order(self, means: Means) -> Means:
        named = isinstance(means, Mapping) or (hasattr(means, "keys") and np.ndim(means) == 1)
        if named and set(means.keys()) == set(self.arms):
            return [means[arm] for arm in self.arms]
        if isinstance(means, Mapping):
            raise InputError(f"The arms given are {show(list(means))}. Name {show(self.arms)}.")
        return means

    def _checked(self, means: Means, first_step: int | None = None) -> np.ndarray:
        try:
            listed = list(means.values()) if isinstance(means, Mapping) else means
            values = np.array(listed, float) if first_step is None else means
        except (TypeError, ValueError):
            values = np.array(math.nan)
        if values.ndim not in (1, 2) or not values.size:
            raise InputError(
                f"The means are {show(means)}, but there must be a number for each of one or more "
                "arms. Give a list, a dict by name, or an array with a row for each run."
            )
        low, high = self.bounds
        least, most = max(low, -MAX_REWARD), min(high, MAX_REWARD)
        if not least <= values.min() <= values.max() <= most:
            sound = (values >= least) & (values <= most)
            name = "A probability" if high == 1 else "A mean"
            if first_step is not None:
                name += f" of step {first_step + sound.all(axis=1).argmin():,}"
            number(name, values[~sound][0], low, high)
        return np.atleast_2d(values)

    def _for_each_arm(self, name: str, values: Any, *, above: bool = False) -> np.ndarray:
        listed = self._in_order(values)
        listed = [listed] * len(self.arms) if np.ndim(listed) == 0 else listed
        if len(listed) != len(self.arms):
            raise InputError(f"{name} is {show(values)}. Give one number, or one for each arm.")
        return np.array([[number(name, each, 0, above=above) for each in listed]])

    def __str__(self) -> str:
        moving = " that drift" * (self.drift > 0) + " with jumps" * bool(self.changes)
        moving += " whose means move" * (self.schedule is not None)
        moving += " under a moving level" * (self.level is not None)
        return f"{len(self.arms):,} {type(self).__name__} arms{moving}"

    def __repr__(self) -> str:
        return f"<{self}>"


def _within_rows(name: str, asked: int, rows: int | None) -> int:
    if rows is not None and asked > rows:
        raise InputError(
            f"{name} is {asked:,}, but each needs a row of its own and there are {rows:,}. "
            f"Ask for at most {rows:,} {name}."
        )
    return asked
