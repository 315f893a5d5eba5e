"""Pieces that several rules share."""

import math
from dataclasses import dataclass, field, replace

from multiarm.checks import reward_bounds
from multiarm.engine.policy import Policy
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Record
from multiarm.numerics.vector import ROOTS_KEPT, inverse_root


@dataclass(frozen=True)
class Bounded(Policy):
    """A rule for rewards in a known range. Its hooks see them on [0, 1] through `rate`."""

    bounds: tuple[float, float] = field(default=(0, 1), kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.store(bounds=reward_bounds(self.bounds))

    def reward_range(self) -> tuple[float, float]:
        return self.bounds

    def negated(self) -> Policy:
        low, high = self.reward_range()
        return replace(self, bounds=(-high, -low)) if high < math.inf else self

    def settings(self) -> dict[str, float]:
        low, high = self.bounds
        return {**super().settings(), "low": low, "per_span": 1 / (high - low)}


@inlined
def rate(policy: Record, reward: float) -> float:
    """A reward or a mean of a Bounded policy, moved onto [0, 1]."""
    return min(max((reward - policy.low) * policy.per_span, 0.0), 1.0)


@inlined
def rarity(arm: Record) -> float:
    """1 / √tries. A stretch shows hooks one arm, and there a root vectorises but no table does."""
    return inverse_root(arm.tries, ROOTS_KEPT * (len(arm) > 1))


@inlined
def average(arm: Record, reward: float) -> float:
    """Move the arm's mean, and return what the reward adds to its sum of squared deviations."""
    surprise = reward - arm.mean
    arm.mean += surprise / arm.count
    return surprise * (reward - arm.mean)
