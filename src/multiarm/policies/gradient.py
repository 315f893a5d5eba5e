import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from multiarm.checks import InputError, number, show
from multiarm.engine.policy import Policy, Shape
from multiarm.numerics.records import Record
from multiarm.numerics.vector import exp_negative


@dataclass(frozen=True)
class Gradient(Policy):
    """Play arm a with a probability π(a) in proportion to exp(H(a)), and climb the gradient.

    After a reward R for arm A, every H(a) grows by step_size·(R − B)·(1[a = A] − π(a)), with π
    taken over all arms as the reward arrives. The baseline B is the mean of the earlier rewards
    (R itself at first), or 0 without `baseline`. An added arm starts level with the leader.
    Source: Sutton and Barto, Reinforcement Learning, section 2.8.

    >>> bandit = ma.Bandit(["a", "b"], ma.Gradient(step_size=1))
    >>> bandit.update_many(["a", "b"], [4, 5])
    >>> round(bandit.probabilities()["b"], 3)
    0.731
    """

    step_size: float = 0.1
    baseline: bool = True

    name = "gradient"
    use = "The simplest policy gradient, for teaching; the step size must suit the rewards."
    shape = Shape.LOTTERY
    arm_state = {"preference": 0.0, "weight": 0.0}
    run_state = {"seen": 0.0, "overall": 0.0}

    def __post_init__(self) -> None:
        self.store(step_size=number("step_size", self.step_size, 0, above=True))
        if self.baseline not in (True, False):
            raise InputError(f"baseline is {show(self.baseline)}. Give true or false.")
        self.store(baseline=bool(self.baseline))

    def new_arm(self, others: Mapping[str, np.ndarray]) -> dict[str, float]:
        return {"preference": max(others["preference"], default=0.0)}

    def score(self, run: Record, arm: Record, step: float) -> float:
        return arm.preference

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        arm.mean += (reward - arm.mean) / arm.count
        baseline = (run.overall if run.seen else reward) * self.baseline
        run.seen += 1
        run.overall += (reward - run.overall) / run.seen
        top, total = -math.inf, 0.0
        for index in range(len(arms)):
            top = max(top, arms[index].preference)
        for index in range(len(arms)):
            arms[index].weight = weight = exp_negative(arms[index].preference - top)
            total += weight
        push = self.step_size * (reward - baseline)
        for index in range(len(arms)):
            arms[index].preference -= arms[index].weight * (push / total)
        arm.preference += push
