import math
from dataclasses import dataclass

from multiarm.engine.policy import Fields, Shape, parameter
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Record
from multiarm.policies.common import Bounded, average, rate


@dataclass(frozen=True)
class Exp3(Bounded):
    """Play arm a with probability p = (1 − γ)·w(a) / Σw + γ / K, among K arms.

    A reward R, moved from `bounds` onto [0, 1], multiplies its arm's w by exp(γ·R / (K·p)), with
    p taken over all arms as the reward arrives. It assumes nothing else about the rewards.
    An added arm starts level with the leader.
    Source: Auer, Cesa-Bianchi, Freund and Schapire (2002).

    Args:
        gamma: γ, the share of choices that are spread evenly.
        bounds: The least and the greatest reward.

    >>> bandit = ma.Bandit(["a", "b"], ma.Exp3(gamma=0.5))
    >>> bandit.update("a", 1)
    >>> round(bandit.probabilities()["a"], 4)
    0.5612
    """

    gamma: float = parameter(0.1, 0, 1, above=True)

    name = "exp3"
    use = "For rewards that an opponent may set; it pays for that on ordinary ones."
    shape = Shape.LOTTERY
    arm_state = {"log_weight": 0.0, "weight": 1.0}
    derived = ("weight",)

    def new_arm(self, others: Fields) -> dict[str, float]:
        top = max(others["log_weight"], default=0.0)
        return {"log_weight": top, "weight": math.exp(top)}

    def score(self, run: Record, arm: Record, step: float) -> float:
        return arm.log_weight

    def explore(self, arms: float, step: float) -> float:
        return self.gamma

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        average(arm, reward)
        total = 0.0
        for index in range(len(arms)):
            total += arms[index].weight
        if not 1e-20 < total < 1e20:  # small where the leader was removed
            total = _rescale(arms)
        times_arms = (1 - self.gamma) * arm.weight * len(arms) + self.gamma * total
        arm.log_weight += self.gamma * rate(self, reward) * total / times_arms

    def derive(self, run: Record, arm: Record) -> None:
        arm.weight = math.exp(max(arm.log_weight, -300.0))


@inlined
def _rescale(arms: Record) -> float:
    """Make the greatest weight 1, and return the new sum."""
    top, total = -math.inf, 0.0
    for index in range(len(arms)):
        top = max(top, arms[index].log_weight)
    for index in range(len(arms)):
        arm = arms[index]
        arm.log_weight -= top
        arm.weight = math.exp(max(arm.log_weight, -300.0))
        total += arm.weight
    return total
