"""Run 0 of a problem, played by hand."""

from typing import Any

import numpy as np

from multiarm.checks import Arm, InputError, unknown, whole
from multiarm.environments.job import PAY, Job
from multiarm.environments.world import Problem, job_for, move_to, reward_error
from multiarm.jit.compiler import entry_point
from multiarm.jit.records import block_at, call
from multiarm.numerics.streams import MAX_SEED

JOB = Job.layout()


class Visit:
    """One run of a problem, a step at a time. `problem.start(seed)` makes it.

    Attributes:
        arms: The arms' names.
        step: How many steps have been played.
    """

    def __init__(self, problem: Problem, run: Any, steps: int | None) -> None:
        self.arms: list[Arm] = list(problem.arms)
        self.step, self._problem, self._run = 0, problem, run
        self._last = problem.steps if steps is None else problem.checked_steps(steps)
        # An index stands for an arm, unless it could be taken for another's name.
        named = all(isinstance(arm, str) for arm in self.arms)
        self._indices: dict[Any, int] = {index: index for index in range(len(self.arms) * named)}
        self._indices |= {arm: index for index, arm in enumerate(self.arms)}
        self._asked: dict[str, Any] = {}

    @property
    def context(self) -> np.ndarray | None:
        """The context of the coming step, where the problem has any."""
        return None if (context := self._ask("context")) is None else np.array(context, float)

    @property
    def means(self) -> dict[Arm, float] | None:
        """Each arm's true mean at the coming step, where that is known."""
        return (
            None
            if (means := self._ask("means")) is None
            else dict(zip(self.arms, means, strict=True))
        )

    def pull(self, arm: Arm) -> float:
        """Play one step, and return its reward.

        Args:
            arm: The arm's name, or its index where all names are text.
        """
        try:
            index = self._indices[arm]
        except (KeyError, TypeError):
            raise unknown("arm", arm, self.arms) from None
        self._ask("means")
        reward = self._run.pull(index)
        self.step, self._asked = self.step + 1, {}
        return reward

    def _ask(self, question: str) -> Any:
        """As in a simulation, an environment is asked once a step, and in one order."""
        if not self._asked:
            check_end(self.step, self._last)
            self._asked = {"context": self._run.context(), "means": self._run.means()}
        return self._asked[question]

    def __repr__(self) -> str:
        return f"<a visit to {self._problem}, after {self.step:,} steps>"


def check_end(step: int, last: int | None) -> None:
    if step == last:
        raise InputError(f"All {step:,} steps have been played. Start again.")


def _move(address: int, step: int) -> None:
    move_to(block_at(JOB, address), address, step)


def _pay(address: int) -> int:
    return call(block_at(JOB, address).world, address, PAY)


class CompiledRun:
    """Gives a problem's kernel the orders that the simulation loop would. `context` comes first."""

    def __init__(self, problem: Problem, seed: int, steps: int | None) -> None:
        self._seed = whole("seed", seed, 0, MAX_SEED)
        self._steps = problem.checked_steps(steps)
        self._problem = problem.for_runs(self._seed, 0, 1)
        written = self._problem.for_steps(self._steps, range(1))
        self._job = job = job_for(written, self._seed, 0, 1, self._steps, 1)
        job.point(keys=job.arrays["run_keys"], chosen=np.zeros(1, np.int32), paid=np.zeros(1))
        self._move, self._pay = entry_point(_move, int, int), entry_point(_pay, int)

    def context(self) -> np.ndarray | None:
        """Move on to the coming step."""
        job, problem, step = self._job, self._problem, self._job.step
        if problem.features and step == len(job.arrays["contexts"]):
            contexts, schedule = problem.episode(self._seed, 0, 2 * step)
            job.point(contexts=contexts, schedule=schedule)
        if callable(problem.schedule):  # for this step alone, since it may not hold for later ones
            job.point(schedule=problem.for_steps(self._steps, range(step, step + 1)).schedule)
            job.schedule -= step * job.arrays["schedule"].nbytes
        self._move(job.address, step)
        return job.arrays["contexts"][step] if problem.features else None

    def means(self) -> list[float] | None:
        job, schedule = self._job, self._job.arrays["schedule"]
        means = schedule[job.step % len(schedule)] if len(schedule) else job.arrays["means"][:, 0]
        return None if np.isnan(means[0]) else (job.level * means).tolist()

    def pull(self, arm: int) -> float:
        job = self._job
        job.arrays["chosen"][0] = arm
        if not self._pay(job.address):
            raise reward_error(self._problem, job)
        job.step += 1
        return job.arrays["paid"].item()
