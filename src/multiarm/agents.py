"""Policies in plain Python, and what checks their answers."""

import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from multiarm.bandit import Bandit
from multiarm.checks import InputError, show
from multiarm.engine.policy import Policy
from multiarm.numerics.streams import PICKS
from multiarm.policies.registry import as_policy

Factory = Callable[[int, np.random.Generator], Any]


class Agent:
    """The base class of a policy in plain Python, for `simulate`, `sweep`, `trace` and `replay`.

    Pass the class itself, or any function of `(arms, rng)` that returns an instance. Each run
    gets an instance of its own. To see contexts, write `choose(self, context)` and
    `update(self, arm, reward, context)`; a context is a NumPy vector.

    Args:
        arms: How many arms there are.
        rng: A NumPy Generator, seeded for this run.

    >>> class First(ma.Agent):
    ...     def choose(self):
    ...         return 0
    >>> ma.simulate(ma.Bernoulli([0.25, 0.75]), First, steps=10, runs=1)["First"].regret
    array([5.])
    """

    def __init__(self, arms: int, rng: np.random.Generator) -> None:
        self.arms, self.rng = arms, rng

    def choose(self) -> int:
        """The index of the arm to play, from 0."""
        raise InputError(f"{type(self).__name__} has no method choose(self). Write one.")

    def update(self, arm: int, reward: float) -> None:
        """Learn from a reward. Higher is always better: under `goal="min"` it comes negated.

        Args:
            arm: The index of the arm that was played.
            reward: What it paid.
        """


@dataclass(frozen=True)
class AgentPolicy(Policy):
    """An agent among policies. Its compiled hooks only keep each arm's count and mean."""

    factory: Factory

    def __post_init__(self) -> None:
        self.store(name=_name(self.factory))

    def agent(self, arms: int, seed: int, run: int) -> Any:
        return self.factory(arms, np.random.default_rng([seed, run, PICKS]))

    def settings(self) -> dict[str, float]:
        return {}

    def __str__(self) -> str:
        return self.name


def as_policy_or_agent(given: Any, /, **changes: Any) -> Policy:
    """As `as_policy`, but a class or a function is taken to make agents."""
    if isinstance(given, Agent):
        name = type(given).__name__
        raise InputError(
            f"This is an instance of {name}, but each run needs a new one. Pass {name} itself, "
            f"or lambda arms, rng: {name}(arms, rng, ...)."
        )
    if not callable(given) or isinstance(given, Policy) or _is_kind(given, Policy):
        return as_policy(given, **changes)
    factory = functools.partial(given, **changes) if changes else given
    if not _takes(factory, 2):
        raise InputError(
            f"{_name(factory)} cannot be called with (arms, rng), as what makes an agent must. "
            "Take those two first, and give other parameters a default or a value, as in "
            "functools.partial(Mine, epsilon=0.1). An index rule needs @ma.index_policy."
        )
    return AgentPolicy(factory)


class Player:
    """The agent of one run. It is given a context only where its methods take one."""

    def __init__(self, policy: AgentPolicy, arms: int, seed: int, run: int, sign: int) -> None:
        agent = policy.agent(arms, seed, run)
        self._name, self._arms, self._sign = type(agent).__name__, arms, sign
        if not all(callable(getattr(agent, each, None)) for each in ("choose", "update")):
            raise InputError(
                f"{policy} returned {show(agent)}, but an agent has the methods choose and "
                "update. Return an instance of a subclass of ma.Agent."
            )
        self.agent = agent
        self.takes_context, self.needs_context, self._learns_context = _contexts(agent.__class__)

    def check_context(self, problem: Any) -> None:
        if self.needs_context and not problem.features:
            raise InputError(
                f"{self._name} takes a context, but there is none in {problem}. Use a problem that "
                "has one, such as Labelled or Linear."
            )

    def choose(self, context: Any = None) -> int:
        given = () if context is None or not self.takes_context else (context,)
        return self.checked(self.agent.choose(*given))

    def checked(self, arm: Any) -> int:
        try:
            if 0 <= (index := operator.index(arm)) < self._arms and type(arm) is not bool:
                return index
        except TypeError:
            pass
        raise InputError(
            f"{self._name}.choose returned {show(arm)}, but it must return an arm's index: one "
            f"integer from 0 to {self._arms - 1}. Return such as int(np.argmax(scores))."
        )

    def update(self, arm: int, reward: float, context: Any = None) -> None:
        if context is None or not self._learns_context:
            self.agent.update(arm, self._sign * reward)
        else:
            self.agent.update(arm, self._sign * reward, context)


class Tally(Bandit):
    """The counts and mean rewards of an agent's run, which a result shows as its `bandit`."""

    def _refuse(self, *given: Any, **named: Any) -> NoReturn:
        raise InputError(
            f"This holds only the counts and values of a run of {self.policy}, so it cannot "
            "choose or be saved. Make an agent and call its own methods."
        )

    choose = choose_many = rank = allocate = probabilities = to_json = _refuse


@functools.lru_cache(64)
def _contexts(kind: Any) -> tuple[bool, bool, bool]:
    """Whether `choose` takes a context, whether one is needed, and if `update` takes one."""
    choose, update = (getattr(kind, each, lambda *given: None) for each in ("choose", "update"))
    if not (_takes(choose, 1) or _takes(choose, 2)) or not (_takes(update, 3) or _takes(update, 4)):
        raise InputError(
            f"{kind.__name__} has choose{inspect.signature(choose)} and "
            f"update{inspect.signature(update)}. Write choose(self) and update(self, arm, reward), "
            "with a last parameter for the context if it uses one."
        )
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        misnamed = name != "update" and "reward" in inspect.signature(method).parameters
        if misnamed and update is Agent.update:
            raise InputError(
                f"{kind.__name__}.{name} would never be called, since an agent learns in "
                "update(self, arm, reward). Rename it."
            )
    needs = not (_takes(choose, 1) and _takes(update, 3))
    return _names_context(choose, 1), needs, _names_context(update, 3)


def _names_context(method: Any, place: int) -> bool:
    """A further parameter is for the context if it has no default, or has that name."""
    further = list(inspect.signature(method).parameters)[place : place + 1]
    return _takes(method, place + 1) and (further == ["context"] or not _takes(method, place))


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):  # the second is for a partial with a stray keyword
        return False
    return True


def _is_kind(given: Any, base: type) -> bool:
    return isinstance(given, type) and issubclass(given, base)


def _name(factory: Any) -> str:
    if isinstance(factory, functools.partial):
        given = ",".join(f"{name}={show(value)}" for name, value in factory.keywords.items())
        return f"{_name(factory.func)}:{given}".rstrip(":")
    return str(getattr(factory, "__name__", type(factory).__name__)).replace("<lambda>", "agent")
