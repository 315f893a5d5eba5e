from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from multiarm.checks import number
from multiarm.engine.policy import Policy, Shape
from multiarm.numerics.records import Record


@dataclass(frozen=True)
class Softmax(Policy):
    """Play each arm with a probability in proportion to exp(Q / temperature).

    The temperature is in the units of the rewards, and the default suits rewards in [0, 1].
    Q starts at `initial`: an arm that starts many temperatures below the rest is never tried.
    Source: Sutton and Barto, Reinforcement Learning, first edition, section 2.3.

    >>> bandit = ma.Bandit(["a", "b"], ma.Softmax(temperature=1))
    >>> bandit.update_many(["a", "b"], [1000, 1001])
    >>> round(bandit.probabilities()["b"], 6)
    0.731059
    """

    temperature: float = 0.2
    initial: float = 0.0

    name = "softmax"
    use = "Shares traffic smoothly by estimate; the temperature must suit the rewards."
    shape = Shape.LOTTERY

    def __post_init__(self) -> None:
        self.store(temperature=number("temperature", self.temperature, 1e-100))
        self.store(initial=number("initial", self.initial))

    def new_arm(self, others: Mapping[str, np.ndarray]) -> dict[str, float]:
        return {"mean": self.initial}

    def score(self, run: Record, arm: Record, step: float) -> float:
        return arm.mean * (1 / self.temperature)
