import math
from dataclasses import dataclass

from multiarm.engine.policy import parameter
from multiarm.jit.instructions import either
from multiarm.jit.records import Record
from multiarm.policies.common import average
from multiarm.policies.scales import BoundedOrNormal


@dataclass(frozen=True)
class SuccessiveElimination(BoundedOrNormal):
    """Play the arms in rounds, and after each drop those that are shown to be worse than another.

    An arm is dropped when its Q + α is at most another's Q − α, where α = 2σ·√(ln(4KN² / δ) / N)
    among K arms, and σ is `noise` or half the width of `bounds`. A dropped arm is played only
    where no other can be. Source: Even-Dar, Mannor and Mansour (2006).

    Args:
        delta: δ, the greatest probability of ever dropping the best of arms that stay steady.
        bounds: The least and the greatest reward.
        noise: The standard deviation of a reward of any size, in place of `bounds`.

    >>> bandit = ma.Bandit(["a", "b"], ma.SuccessiveElimination())
    >>> bandit.update_many(["a", "b"] * 60, [0, 1] * 60)
    >>> bandit.choose_many(3)
    ['b', 'b', 'b']
    """

    delta: float = parameter(0.05, 0, 1, above=True)

    name = "successive-elimination"
    use = "Finds the best arm with a proven error rate: an even split that drops its losers."
    arm_state = {"behind": 0.0, "radius": 1e300}  # how far behind the best it was when dropped

    def score(self, run: Record, arm: Record, step: float) -> float:
        return either(arm.behind > 0, -arm.behind, 1 / (1 + arm.tries))

    def learn(self: Record, run: Record, arms: Record, arm: Record, reward: float) -> None:
        average(arm, reward)
        odds = math.log(4 * len(arms) * arm.count**2) - math.log(self.delta)
        arm.radius = 2 * self.sd * math.sqrt(odds / arm.count)
        bar = -math.inf
        for index in range(len(arms)):
            other = arms[index]
            if not other.behind:
                if other.count == arm.count - 1:  # the round is not over
                    return
                bar = max(bar, other.mean - other.radius)
        for index in range(len(arms)):
            other = arms[index]
            if bar == -math.inf:  # every arm that was left has been removed
                other.behind = 0.0
            elif not other.behind and other.mean + other.radius <= bar:
                other.behind = bar - other.mean
