"""An `Environment` among problems: copied for each run, checked, and called by the loop."""

import copy
import math
import random
from typing import Any

import numpy as np

from multiarm.checks import (
    MAX_REWARD,
    InputError,
    arm_names,
    is_many,
    reward_bounds,
    show,
    whole,
)
from multiarm.environments.job import Job
from multiarm.environments.problems import MAX_STEPS, Problem
from multiarm.environments.visit import Visit
from multiarm.features import MAX_FEATURES
from multiarm.jit.callbacks import Callback
from multiarm.numerics.streams import MAX_SEED, REWARDS
from multiarm.processes import seed_globals
from multiarm.rewards import check_range

Environment = Any  # which starts a visit, and so imports this
_NUMBERS = {float, int, bool, np.float64, np.int64, np.bool_}


class PlainProblem(Problem):
    """An environment among problems. A first look tells whether it has means and contexts."""

    plain = moves = True

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        sample = self._begin(0, 0)
        if not hasattr(sample, "arms"):
            raise InputError(f"{environment} has no arms. Set arms to their number or their names.")
        super().__init__(dict.fromkeys(arm_names(sample.arms), 0.0))
        self.usual_steps = whole(
            f"{self}.steps, the length of a run,", environment.steps, 1, MAX_STEPS
        )
        self.bounds = self.bounds if sample.bounds is None else reward_bounds(sample.bounds)
        if (context := _asked(sample.context)) is not None:
            length = len(context) if is_many(context) else 1
            self.features = whole("A context's length", length, 1, MAX_FEATURES)
        means = _asked(sample.means)
        self.means[:] = math.nan if means is None else self._numbers("means", means)
        sample.close()

    def start(self, seed: int = 0, steps: int | None = None) -> Visit:
        return Visit(self, Run(self, whole("seed", seed, 0, MAX_SEED), 0), steps)

    def _begin(self, seed: int, run: int) -> Environment:
        copied: dict[int, Any] = {}
        try:
            played = copy.deepcopy(self.environment, copied)
        except TypeError as error:
            raise InputError(
                f"Each run plays a copy of {self}, but it cannot be copied ({error}). Open such "
                "things in reset."
            ) from error
        played.rng = rng = np.random.default_rng([seed, run, REWARDS])
        # A generator that it holds, as a SciPy distribution does, would repeat in every run.
        for each in copied.values():
            if isinstance(each, np.random.RandomState | random.Random):
                each.seed(int(rng.integers(2**32)))
            elif isinstance(each, np.random.Generator):
                each.bit_generator.state = type(each.bit_generator)(rng.integers(2**63)).state
        played.reset()
        return played

    def _numbers(self, method: str, given: Any) -> list[float]:
        count = len(self.arms) if method == "means" else self.features
        try:
            listed = given
            if type(given) is not list:
                listed = self._in_order(given) if method == "means" else given
                listed = listed.tolist() if hasattr(listed, "tolist") else listed
            if (
                len(listed) == count
                and not isinstance(listed, dict)
                and math.hypot(*listed) <= MAX_REWARD
            ):
                return listed if type(listed) is list else list(listed)
        except TypeError:
            pass
        raise InputError(
            f"{self}.{method} returned {show(given)}, but it must be a list of {count} finite "
            "numbers at every step. Return such a list."
        )

    def __str__(self) -> str:
        return str(self.environment)


class Run:
    """One run of an environment, with its answers checked."""

    def __init__(self, problem: PlainProblem, seed: int, run: int, policy: Any = None) -> None:
        self._problem, self._policy, self._played = problem, policy, problem._begin(seed, run)
        self._pull, self.close = self._played.pull, self._played.close
        self._knows_means = problem.knows_means
        low, high = problem.bounds if policy is None else policy.reward_range()
        self._low = max(low, problem.bounds[0], -MAX_REWARD)
        self._high = min(high, problem.bounds[1], MAX_REWARD)

    def means(self) -> Any:
        if self._knows_means:
            return self._problem._numbers("means", _asked(self._played.means))

    def context(self) -> Any:
        if self._problem.features:
            return self._problem._numbers("context", _asked(self._played.context))

    def pull(self, arm: int) -> float:
        reward = self._pull(arm)
        # The second test is for such as a tensor.
        if type(reward) in _NUMBERS or (hasattr(reward, "__float__") and np.ndim(reward) == 0):
            if self._low <= (reward := float(reward)) <= self._high:
                return reward
            if self._policy is not None and abs(reward) <= MAX_REWARD:
                check_range(self._policy, reward, reward)
        low, high = self._problem.bounds
        within = f" within its bounds, {low:g} to {high:g}" * math.isfinite(low)
        raise InputError(
            f"{self._problem}.pull returned {show(reward)}, but a reward must be one finite "
            f"number{within}. Return such a number."
        )


def _asked(answer: Any) -> Any:
    """A method's answer, or an attribute that stands in its place."""
    return answer() if callable(answer) else answer


def host(problem: PlainProblem, job: Job, first: int, policy: Any) -> tuple[Callback, Any]:
    """Let a new copy of the environment pay each of a job's runs, in the place of a kernel.

    The second result begins the current run, unless it has begun.
    """
    chosen, paid, expected, best = (
        job.arrays[name].data for name in ("chosen", "paid", "expected", "best")
    )
    contexts, kept, last = job.arrays["contexts"], job.arrays["means"][:, 0], job.steps - 1
    sign, features, every = job.sign, problem.features, job.look_every
    top = max if sign > 0 else min
    expected[0] = math.nan  # for good, where the means are unknown

    run: Any = None

    def begin() -> None:
        nonlocal run
        if run is None:
            seed_globals(job.seed, first + job.run, REWARDS)
            run = Run(problem, job.seed, first + job.run, policy)
            if features:  # then the job has this run alone
                contexts[0] = run.context()

    def pay(address: int, order: int) -> int:
        nonlocal run
        if not (step := job.step):
            begin()
        if means := run.means():
            expected[0], best[0] = means[chosen[0]], sign * top(means)
            if features:  # an arm's one true mean is then that over all contexts
                kept[:] += (means - kept) / (step + 1)
            elif step == last or (step + 1) % every == 0:
                kept[:] = means
        paid[0] = run.pull(chosen[0])
        if step == last:
            run.close()
            run = None
        elif features:
            contexts[step + 1] = run.context()
        return 1

    begin()
    hosted = Callback(pay)
    job.world = hosted.address
    return hosted, begin
