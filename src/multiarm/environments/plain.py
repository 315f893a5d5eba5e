"""Environments in plain Python, and Gymnasium's."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from multiarm.checks import (
    Arm,
    InputError,
    extra,
    show,
)
from multiarm.environments.hosting import PlainProblem
from multiarm.environments.problems import Problem


class Environment:
    """The base class of a problem in plain Python. Set `arms`, and write `pull`.

    Each run plays a deep copy of the instance, so nothing carries over from one to the next.

    Attributes:
        arms: How many arms there are, or their names.
        steps: The length of a run, where `simulate` is given none.
        bounds: The least and the greatest reward, if they are known.
        rng: A NumPy Generator, seeded for this run. It is set just before `reset`.

    >>> class Coins(ma.Environment):
    ...     arms = 2
    ...     def pull(self, arm):
    ...         return self.rng.random() < [0, 1][arm]
    >>> Coins().start(seed=0).pull(1)
    1.0
    """

    arms: int | Iterable[Arm]
    steps: int = 1000
    bounds: tuple[float, float] | None = None
    rng: np.random.Generator

    def reset(self) -> None:
        """Prepare a run."""

    def pull(self, arm: int) -> float:
        """Play one step, and return its reward.

        Args:
            arm: The index of the arm, from 0.
        """
        raise InputError(f"{type(self).__name__} has no method pull(self, arm). Write one.")

    def means(self) -> Any:
        """Each arm's true mean at the coming step. Without them, results leave regret out."""

    def context(self) -> Any:
        """The numbers that a policy sees before the coming step, if there are any."""

    def close(self) -> None:
        """Release what a run has opened."""

    def start(self, seed: int = 0, steps: int | None = None) -> Any:
        """Play by hand: the visit's `pull(arm)` pays what run 0 of `simulate` would.

        Args:
            seed: As for `simulate`.
            steps: The length of the run. By default it has no end.
        """
        return PlainProblem(self).start(seed, steps)

    def plot(self, *panels: str, **options: Any) -> Any:
        """A figure of each arm's rewards, with the `panels` and `options` of `Bernoulli.plot`."""
        return PlainProblem(self).plot(*panels, **options)

    def __str__(self) -> str:
        return type(self).__name__


class Gym(Environment):
    """A Gymnasium environment whose discrete actions are the arms. It needs the `gym` extra.

    Each run makes one, and seeds it. Whenever an episode ends, it is reset and the run goes on.

    Args:
        make: A function of no arguments that returns the environment, or its registered id.
        context: Whether policies see the observation, flattened. By default they see a Box.
    """

    def __init__(self, make: Callable[[], Any] | str, *, context: bool | None = None) -> None:
        spaces = extra("gymnasium", "gym").spaces
        if not (isinstance(make, str) or callable(make)):
            raise InputError(
                f"make is {show(make)}, but each run needs a new environment. Give its id, its "
                "class, or lambda: gymnasium.make(...)."
            )
        # A worker that has not imported the package that registers an id can still use its spec.
        self._make = extra("gymnasium", "gym").spec(make) if isinstance(make, str) else make
        with self._made() as sample:
            if not isinstance(actions := sample.action_space, spaces.Discrete):
                raise InputError(f"The actions are {actions}, but arms need a Discrete space.")
            self.arms, self._first = int(actions.n), int(actions.start)
            is_box = isinstance(sample.observation_space, spaces.Box)
            self._flatten = spaces.flatten if (is_box if context is None else context) else None
            episode = getattr(sample.spec, "max_episode_steps", None) or 1
            self.steps = episode if episode > 1 else self.steps
            self._name = type(sample.unwrapped).__name__

    def _made(self) -> Any:
        made = self._make() if callable(self._make) else self._make.make()
        if not isinstance(made, extra("gymnasium", "gym").Env):
            raise InputError(f"make returned {show(made)}. Return a gymnasium.Env.")
        return made

    def reset(self) -> None:
        self._played = self._made()
        self._observation = self._played.reset(seed=int(self.rng.integers(2**32)))[0]

    def pull(self, arm: int) -> float:
        self._observation, reward, terminated, truncated, _ = self._played.step(self._first + arm)
        if terminated or truncated:
            self._observation = self._played.reset()[0]
        return reward

    def context(self) -> Any:
        return self._flatten and self._flatten(self._played.observation_space, self._observation)

    def close(self) -> None:
        self._played.close()

    def __str__(self) -> str:
        return self._name


def as_problem(given: Any) -> Problem:
    if isinstance(given, Environment):
        return PlainProblem(given)
    if isinstance(given, type) and issubclass(given, Environment):
        raise InputError(f"{given.__name__} is a class. Pass an instance: {given.__name__}().")
    if hasattr(given, "action_space"):
        raise InputError(
            f"{show(given)} is one Gymnasium environment, but each run needs a new one. Pass "
            "ma.Gym(make), where make is its id or a function that makes it."
        )
    if not isinstance(given, Problem):
        raise InputError(
            f"{show(given)} is not a problem. Describe the arms, as in ma.Bernoulli([0.3, 0.5])."
        )
    return given
