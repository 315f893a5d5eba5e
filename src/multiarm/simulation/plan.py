"""The checked options of a simulation, and the steps at which it takes notes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from multiarm.agents import AgentPolicy
from multiarm.checks import InputError, goal_sign, show, whole
from multiarm.engine.drivers import MAX_LAG
from multiarm.engine.frame import checked_floor
from multiarm.engine.policy import Policy
from multiarm.engine.tables import check_size
from multiarm.environments.catalogue import Catalogue
from multiarm.environments.contexts import check_cells
from multiarm.environments.problems import Problem
from multiarm.numerics.streams import MAX_SEED
from multiarm.rewards import check_range

MAX_POINTS = 2_000  # longer curves are thinned to this
MARKS = np.union1d(np.arange(1, 26) / 25, np.geomspace(0.0005, 0.1, 14))  # for either kind of axis
FEWEST_RUNS = 10  # regret is skewed, so fewer runs than this settle nothing
MAX_RUN_ARMS = 100_000_000  # policies × runs × arms: results keep three numbers for each
MAX_LEDGER = 100_000  # looks × arms
USUAL_WORK = 200_000_000  # runs × steps × arms, which takes a few seconds
USUAL_PLAIN_STEPS = 100_000  # runs × steps, where they are plain Python


@dataclass(frozen=True)
class Plan:
    """The checked arguments of `simulate` that results depend on."""

    steps: int
    runs: int
    seed: int
    batch: int
    delay: int
    floor: float
    looks: int
    goal: str

    @property
    def sign(self) -> int:
        return goal_sign(self.goal)

    @cached_property
    def points(self) -> np.ndarray:
        count = min(self.steps, MAX_POINTS)
        return np.arange(1, count + 1) * self.steps // count

    @cached_property
    def marks(self) -> np.ndarray:
        """The points at which the runs that are followed are noted one by one."""
        points = self.points
        return points[np.unique(np.ceil(MARKS * len(points) - 1e-9).astype(int)) - 1]

    @property
    def look_every(self) -> int:
        return -(-self.steps // max(self.looks, 1))


def is_plain(policy: Policy, problem: Problem) -> bool:
    return isinstance(policy, AgentPolicy) or problem.plain


def _usual_runs(problem: Problem, policies: list[Policy], steps: int) -> int:
    if problem.features:
        return FEWEST_RUNS
    runs = min(USUAL_WORK // (steps * len(problem.arms)), 1000)
    if any(is_plain(policy, problem) for policy in policies):
        runs = min(runs, USUAL_PLAIN_STEPS // steps)
    return problem.runs or max(runs, FEWEST_RUNS)


def checked_plan(
    problem: Problem,
    policies: Iterable[Policy],
    steps: int | None,
    runs: int | None,
    seed: int,
    batch: int = 1,
    delay: int = 0,
    floor: float | str = 0.0,
    looks: int = 0,
    goal: str = "max",
) -> Plan:
    arms, policies = len(problem.arms), list(policies)
    goal_sign(goal)
    for policy in policies:
        if not problem.plain or math.isfinite(problem.bounds[0]):  # else as each reward comes
            check_range(policy, *problem.bounds)
        if isinstance(policy, AgentPolicy) and floor != 0:
            raise InputError(
                f"floor is {show(floor)}, but {policy} is an agent, which makes all its own "
                "choices. Leave floor out, and explore in its choose."
            )
        if isinstance(policy, AgentPolicy) and isinstance(problem, Catalogue):
            raise InputError(
                f"{policy} is an agent, which chooses among fixed arms, but a catalogue needs "
                "rankings of items that come and go. Play it by hand, with problem.start()."
            )
        check_size(policy, arms, problem.features)
        if policy.contextual and not problem.features:
            raise InputError(
                f"{policy.name} chooses by context, but there is none in {problem}. Use a problem "
                "that has one, Labelled, Linear or Catalogue, or another policy."
            )
    steps = problem.checked_steps(steps)
    runs = _usual_runs(problem, policies, steps) if runs is None else runs
    runs = problem.checked_runs(runs, MAX_RUN_ARMS)
    if len(policies) * runs * arms > MAX_RUN_ARMS:
        raise InputError(
            f"{len(policies)} policies × {runs:,} runs × {arms:,} arms is past the limit of "
            f"{MAX_RUN_ARMS:,}. Ask for fewer runs."
        )
    if problem.features:
        check_cells(problem, steps)
    if looks and isinstance(problem, Catalogue):
        raise InputError("A catalogue has no one best arm for a verdict to name. Leave out looks.")
    return Plan(
        steps,
        runs,
        whole("seed", seed, 0, MAX_SEED),
        whole("batch", batch, 1, MAX_LAG),
        whole("delay", delay, 0, MAX_LAG),
        checked_floor(floor, arms),
        min(whole("looks", looks, 0, MAX_LEDGER // arms), steps),
        goal,
    )
