"""The textbook's problems, whose rewards are drawn by a formula."""

import copy
import math
from typing import Any, Self

import numpy as np

from multiarm.checks import InputError, arm_names, number, show
from multiarm.environments.problems import Level, Means, Problem
from multiarm.jit.records import Record
from multiarm.numerics.streams import MEANS, Key, for_arm, mix, normal, run_keys, step_key, uniform


class Bernoulli(Problem):
    """Each arm pays 1 with its probability, else 0.

    Args:
        means: A list, a dict by name, an array with a row for each run, or a function that returns
            a list or a dict for the number of steps played.
        drift: The standard deviation of each step of a random walk in every mean.
        changes: `{500: means}` puts new means in place once 500 steps have been played.
        level: Factors, such as `[1, 1, 2]`, that multiply all means in turn and then over again.
        every: How many steps each factor lasts. By default a list shares the run evenly.
    """

    bounds = (0.0, 1.0)

    def reward(self, mean: float, datum: float, key: Key) -> float:
        return 1.0 if uniform(key) < mean else 0.0

    def divergences(self, means: np.ndarray, best: np.ndarray) -> np.ndarray:
        from scipy.special import rel_entr

        return rel_entr(means, best) + rel_entr(1 - means, 1 - best)

    @classmethod
    def from_counts(
        cls, table: Any, arm: str = "arm", trials: str = "trials", reward: str = "reward"
    ) -> Self:
        """An arm for each name in a table, with its successes over its trials as the true rate.

        Args:
            table: A file, a data frame or a dict of columns.
            arm: The column of names.
            trials: The column of trials.
            reward: The column of successes.
        """
        from multiarm.tables import Table

        table = Table(table)
        names, codes = table.labels(arm)
        tried, won = table.numbers(trials, 0), table.numbers(reward, 0)
        if not names:
            raise InputError("The table has no rows, but each arm needs one. Add them.")
        for column, counts in ((trials, tried), (reward, won)):
            if (counts % 1).any():
                partial = table.number(column) % 1 > 0
                table.refuse(column, partial, "but counts are whole. Give a count, not a rate.")
        if (won > tried).any():
            excess = table.number(reward) > table.number(trials)
            table.refuse(reward, excess, f"but it cannot exceed {show(trials)}. Correct the row.")
        tried, won = (np.bincount(codes, each, len(names)) for each in (tried, won))
        if not tried.all():
            raise InputError(
                f"The arm {show(names[tried.argmin()])} has no trials, so no rate. Remove its row."
            )
        problem = cls(dict(zip(names, won / tried, strict=True)))
        problem.usual_steps = int(np.clip(tried.sum(), 1000, 20_000))
        return problem


class Gaussian(Problem):
    """Each arm pays its mean plus normal noise.

    Args:
        means: As for `Bernoulli`.
        sd: The noise's standard deviation: one number, or one for each arm.
        **moves: `drift`, `changes`, `level` and `every`, as for `Bernoulli`.
    """

    def __init__(self, means: Means, sd: Any = 1.0, **moves: Any) -> None:
        super().__init__(means, **moves)
        self.data = self._for_each_arm("sd", sd)

    def reward(self, mean: float, datum: float, key: Key) -> float:
        return mean + datum * normal(key)

    def divergences(self, means: np.ndarray, best: np.ndarray) -> np.ndarray | None:
        return (best - means) ** 2 / (2 * self.data**2) if self.data.all() else None


class Testbed(Gaussian):
    """Gaussian arms whose means are drawn from Normal(offset, 1) afresh for each run."""

    def __init__(self, arms: int, offset: float, drift: float) -> None:
        super().__init__(dict.fromkeys(arm_names(arms), number("offset", offset)), drift=drift)

    def for_runs(self, seed: int, first: int, count: int) -> Self:
        from scipy.special import ndtri

        part = copy.copy(self)
        with np.errstate(over="ignore"):
            keys = mix(run_keys(seed, first, count) ^ step_key(seed, 0, MEANS))
        by_arm = for_arm(keys[:, None], np.arange(len(self.arms)))
        part.means = self.means + ndtri(uniform(by_arm))
        return part

    def __str__(self) -> str:
        return f"the {len(self.arms):,}-armed testbed" + ", drifting" * (self.drift > 0)


def testbed(arms: int = 10, offset: float = 0.0, *, drift: float = 0.0) -> Testbed:
    """Sutton and Barto's testbed: in each run, means from Normal(offset, 1), and noise of 1.

    Args:
        arms: How many there are.
        offset: The mean of the means.
        drift: As for `Bernoulli`.
    """
    return Testbed(arms, offset, drift)


testbed.__test__ = False  # type: ignore[attr-defined]  # so that users' pytest skips it


class Revenue(Problem):
    """Mostly 0: each arm sells with its rate, and an order's size is log-normal.

    Args:
        rates: The conversion rates, as `Bernoulli` takes its means.
        order: The mean size of an order: one number, or one for each arm.
        spread: The standard deviation of its logarithm.
        level: Multiplies the rates, as for `Bernoulli`.
        every: How many steps each level lasts.
    """

    bounds = (0.0, math.inf)

    def __init__(
        self,
        rates: Means,
        order: Any = 50.0,
        spread: float = 1.0,
        *,
        level: Level = None,
        every: int | None = None,
    ) -> None:
        self._sales = Bernoulli(rates, level=level, every=every)
        self.__dict__.update(vars(self._sales))
        self.data = self._for_each_arm("order", order, above=True)
        self.means = self.means * self.data
        self.settings = {"spread": number("spread", spread, 0, 5)}

    def for_steps(self, steps: int, span: range | None = None) -> Self:
        written = copy.copy(self)
        written._sales = sales = self._sales.for_steps(steps, span)
        written.schedule = None if sales.schedule is None else sales.schedule * self.data
        return written

    def reward(self: Record, mean: float, datum: float, key: Key) -> float:
        if uniform(key) * datum >= mean:
            return 0.0
        return datum * math.exp(self.spread * (normal(mix(key)) - self.spread / 2))
