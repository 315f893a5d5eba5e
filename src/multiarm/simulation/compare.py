"""`simulate` and `sweep`: checks, the split into tasks, and the gathering of results."""

import itertools
import numbers
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

from multiarm.agents import Factory, as_policy_or_agent
from multiarm.checks import InputError, is_many, show
from multiarm.engine.policy import Policy
from multiarm.environments.catalogue import Catalogue
from multiarm.environments.plain import Environment, as_problem
from multiarm.environments.problems import Problem
from multiarm.policies.registry import named_policies
from multiarm.simulation.catalogue import CatalogueTask
from multiarm.simulation.outcome import gathered
from multiarm.simulation.plan import checked_plan
from multiarm.simulation.results import Simulation, Sweep
from multiarm.simulation.tasks import Task
from multiarm.workers import checked_workers, play_all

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
    kind = CatalogueTask if isinstance(problem, Catalogue) else Task
    centre = float(problem.means[0, 0].max()) if problem.knows_means else 0.0
    groups = [kind(each, problem, plan, 0, plan.runs, centre).split() for each in named.values()]
    for group in groups if executor is None else []:
        group[0].compile()  # here, where Ctrl-C reaches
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
