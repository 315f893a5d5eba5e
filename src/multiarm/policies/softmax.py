import math
from dataclasses import dataclass, replace

from multiarm.engine.policy import Fields, Policy, Shape, parameter
from multiarm.jit.instructions import either
from multiarm.jit.records import Record
from multiarm.policies.common import average
from multiarm.policies.scales import SPREAD, note_spread, spread_of


@dataclass(frozen=True)
class Softmax(Policy):
    """Play each arm with a probability in proportion to exp(Q / temperature).

    The temperature is in the units of the rewards, and Q starts at `initial`. Left out, the
    temperature is 0.2 times the larger of 1 and two standard deviations of all rewards, and an arm
    with no reward yet is rated at least at their mean, so that large rewards end no exploration.
    Source: Sutton and Barto, Reinforcement Learning, first edition, section 2.3.

    Args:
        temperature: The higher it is, the more evenly the arms are played.
        initial: Each arm's first estimate.

    >>> bandit = ma.Bandit(["a", "b"], ma.Softmax(temperature=1))
    >>> bandit.update_many(["a", "b"], [1000, 1001])
    >>> round(bandit.probabilities()["b"], 6)
    0.731059
    """

    temperature: float | None = parameter(None, 1e-100)
    initial: float = parameter(0.0)

    name = "softmax"
    use = "Shares traffic smoothly by estimate: the better an arm looks, the more it gets."
    shape = Shape.LOTTERY
    run_state = {**SPREAD, "coolness": 0.0, "untried": 0.0}
    derived = ("coolness", "untried")

    def negated(self) -> Policy:
        return replace(self, initial=-self.initial)

    def new_arm(self, others: Fields) -> dict[str, float]:
        return {"mean": self.initial}

    def prepare(self: Record, run: Record, arms: Record, step: float) -> None:
        adapts = math.isnan(self.temperature)
        run.coolness = 1 / (0.2 * max(1.0, 2 * spread_of(run)) if adapts else self.temperature)
        run.untried = max(self.initial, run.overall) if adapts else self.initial

    def score(self, run: Record, arm: Record, step: float) -> float:
        return either(arm.count > 0, arm.mean, run.untried) * run.coolness

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        average(arm, reward)
        note_spread(run, reward)
