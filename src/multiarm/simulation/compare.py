"""`simulate` and `sweep`: checks, the split into tasks, and the gathering of results."""

import itertools
import math
import numbers
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

from multiarm.agents import AgentPolicy, Factory, as_policy_or_agent
from multiarm.checks import InputError, goal_sign, is_many, show, whole
from multiarm.engine.drivers import MAX_LAG
from multiarm.engine.frame import checked_floor
from multiarm.engine.kernel import kernel_addresses
from multiarm.engine.policy import Policy
from multiarm.engine.tables import check_size
from multiarm.environments.catalogue import Catalogue
from multiarm.environments.contexts import check_cells
from multiarm.environments.plain import Environment, as_problem
from multiarm.environments.problems import Problem
from multiarm.environments.world import world_address
from multiarm.numerics.streams import MAX_SEED
from multiarm.policies.registry import named_policies
from multiarm.rewards import check_range
from multiarm.simulation.catalogue import CatalogueTask
from multiarm.simulation.outcome import gathered
from multiarm.simulation.results import FEWEST_RUNS, Simulation, Sweep
from multiarm.simulation.tasks import Plan, Task, is_plain
from multiarm.workers import checked_workers, play_all

MAX_RUN_ARMS = 100_000_000  # policies × runs × arms: results keep three numbers for each
MAX_LEDGER = 100_000  # looks × arms
USUAL_WORK = 200_000_000  # runs × steps × arms, which takes a few seconds
USUAL_PLAIN_STEPS = 100_000  # runs × steps, where they are plain Python

Given = Policy | Factory | str
Policies = Given | Iterable[Given] | Mapping[str, Given] | None


def simulate(
    problem: Problem | Environment,
    policies: Policies = None,
    steps: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    *,
    workers: int | None = None,
    batch: int = 1,
    delay: int = 0,
    floor: float | str = 0.0,
    looks: int = 0,
    goal: str = "max",
    executor: Executor | None = None,
    progress: bool = True,
) -> Simulation:
    """Play many runs of each policy on the same random rewards.

    Args:
        problem: What the arms pay, such as `Bernoulli([0.3, 0.5])` or an `Environment`.
        policies: One, a list, or a dict by name. Each is a policy, text such as "ucb1:c=2", or an
            `Agent` class or a function that makes one.
        steps: In each run. By default 1,000, or what the problem's rows give.
        runs: Of each policy. By default 1,000, or fewer where they are long or plain Python, and
            10 with contexts.
        seed: Fixes every random number.
        workers: How many cores to use. By default all.
        batch: Rewards are handed over after every so many steps.
        delay: A reward is ready this many steps after its choice.
        floor: Each arm's least probability, or "auto", as for a `Bandit`.
        looks: How often each run is checked for the verdict of `analyze`.
        goal: "max", or "min" where lower is better.
        executor: A `concurrent.futures.Executor` to play the runs on, such as Dask's.
        progress: Whether a terminal or a notebook may show a progress bar.

    Returns:
        Each policy's outcome, by name.
    """
    problem, named = as_problem(problem), named_policies(policies, as_policy_or_agent)
    plan = checked_plan(
        problem, named.values(), steps, runs, seed, batch, delay, floor, looks, goal
    )
    workers = checked_workers(workers, executor)
    problem = problem.for_steps(plan.steps)
    centre, groups = float(problem.means[0, 0].max()) if problem.knows_means else 0.0, []
    kind = CatalogueTask if isinstance(problem, Catalogue) else Task
    for policy in named.values():
        lanes, size = plan.lanes(policy, problem), plan.task_size(policy, problem)
        if executor is None:  # compile here, where Ctrl-C reaches
            fused = kind is Task and not isinstance(policy, AgentPolicy)
            kernel_addresses(policy, lanes, plan.immediate(policy) and fused)
            if kind is Task:
                problem.plain or world_address(problem, lanes), plan.delivery_address(policy)
                plan.stretch_address(policy, problem)
        spans = [(first, min(size, plan.runs - first)) for first in range(0, plan.runs, size)]
        groups.append(
            [
                kind(policy, problem.for_runs(plan.seed, *each), plan, *each, centre)
                for each in spans
            ]
        )
    tasks = list(itertools.chain(*groups))
    with closing(play_all(tasks, workers, executor, progress)) as played:  # type: ignore[type-var]
        outcomes = [gathered(group[0], itertools.islice(played, len(group))) for group in groups]
    return Simulation(problem, plan, dict(zip(named, outcomes, strict=True)))


def sweep(
    problem: Problem | Environment,
    policy: Given | type[Policy],
    parameter: str,
    values: Iterable[float],
    **options: Any,
) -> Sweep:
    """Simulate one policy at each value of a parameter.

    Args:
        problem: As for `simulate`.
        policy: A policy, its class or its name, or an `Agent` class.
        parameter: The name of the parameter. An agent gets it as a keyword.
        values: The numbers to try.
        **options: Those of `simulate`.
    """
    given: Any = values if is_many(values) else [values]
    listed = [each.item() if hasattr(each, "item") else each for each in given]
    if not all(isinstance(each, numbers.Real) for each in listed):
        raise InputError(
            f"values is {show(listed)}, but a sweep is over numbers. To compare other settings, "
            "give simulate a dict of policies."
        )
    if isinstance(policy, type) and issubclass(policy, Policy):
        variants = [policy(**{parameter: value}) for value in listed]
    else:
        variants = [as_policy_or_agent(policy, **{parameter: value}) for value in listed]
    labels = [f"{parameter}={float(value):g}" for value in listed]
    if not listed or len(set(labels)) < len(labels):
        raise InputError(f"values is {show(listed)}. Give one or more numbers, each once.")
    result = simulate(problem, dict(zip(labels, variants, strict=True)), **options)
    return Sweep(result.problem, result.plan, result.outcomes, parameter, listed)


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
        check_size(policy, arms, problem.features)
        if policy.contextual and not problem.features:
            raise InputError(
                f"{policy.name} chooses by context, but there is none in {problem}. Use a problem "
                "that has one, Labelled, Linear or Catalogue, or another policy."
            )
    steps = problem.checked_steps(steps)
    usual_runs = problem.runs or min(max(USUAL_WORK // (steps * arms), FEWEST_RUNS), 1000)
    if any(is_plain(policy, problem) for policy in policies) and not problem.runs:
        usual_runs = min(usual_runs, max(USUAL_PLAIN_STEPS // steps, FEWEST_RUNS))
    usual_runs = 10 if problem.features else usual_runs
    runs = problem.checked_runs(usual_runs if runs is None else runs, MAX_RUN_ARMS)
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
        problem.features > 0,
    )
