"""Rewards as users give them: checked, and averaged by arm."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np

from multiarm.checks import MAX_REWARD, Arm, InputError, arm_names, number, show, unknown


def checked_rewards(rewards: Any, policy: Any = None) -> np.ndarray:
    """The rewards as floats: finite, and within what the policy assumes."""
    if isinstance(rewards, str) or not isinstance(rewards, Iterable):
        raise InputError(f"{show(rewards)} is not a list of rewards. Write [{show(rewards)}].")
    listed = rewards if hasattr(rewards, "__array__") else list(rewards)
    try:
        values = np.asarray(listed)
    except ValueError:  # ragged, so some reward is no number
        values = np.array(None)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        plain = (float(each) if isinstance(each, Decimal | np.bool_) else each for each in listed)
        values = np.array([number("A reward", each) for each in plain])
    values = np.ascontiguousarray(values, float)
    if len(values):
        least, most = values.min(), values.max()
        if not -MAX_REWARD <= least <= most <= MAX_REWARD:
            place = int(np.argmin(np.abs(values) <= MAX_REWARD))
            number("The reward" if len(values) == 1 else f"Reward {place + 1}", values[place])
        if policy is not None:
            check_range(policy, least, most)
    return values


def check_range(policy: Any, least: float, most: float) -> None:
    low, high = policy.reward_range()
    if least < low or most > high:
        found = least if least < low else most
        given = f"a reward is {found:g}" if np.isfinite(found) else "these rewards have no bounds"
        raise InputError(
            f"{policy.name} assumes rewards from {low:g} to {high:g}, but {given}. Declare the "
            "range with bounds=(low, high), or use auto, gaussian-thompson or ucb1, which take "
            "any reward."
        )


def action_values(
    actions: Iterable[Arm],
    rewards: Iterable[float],
    arms: int | Iterable[Arm] | None = None,
    initial: float = 0.0,
) -> dict[Arm, float]:
    """Each arm's mean reward over a whole history, or `initial` where it has none.

    >>> ma.action_values(["a", "a", "b", "a"], [1, 2, 5, 3], arms=["a", "b", "c"])
    {'a': 2.0, 'b': 5.0, 'c': 0.0}
    """
    values, first = checked_rewards(rewards), number("initial", initial)
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise InputError(f"{show(actions)} is not a list of actions. Write [{show(actions)}].")
    history = actions.tolist() if hasattr(actions, "tolist") else list(actions)
    if len(history) != len(values):
        raise InputError(
            f"There are {len(history):,} actions and {len(values):,} rewards, but each reward "
            "needs its action. Give two lists of one length."
        )
    played = arm_names(dict.fromkeys(history)) if history else []
    names = played if arms is None else arm_names(arms)
    by_text = {str(arm): index for index, arm in enumerate(names)}
    for arm in played:
        if str(arm) not in by_text:
            raise unknown("arm", arm, names)
    places = {arm: by_text[str(arm)] for arm in played}
    indices = np.fromiter(map(places.__getitem__, history), np.int64, len(history))
    counts = np.bincount(indices, minlength=len(names))
    means = np.bincount(indices, values, len(names)) / np.maximum(counts, 1)
    return dict(zip(names, np.where(counts > 0, means, first).tolist(), strict=True))
