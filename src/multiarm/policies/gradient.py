import math
from dataclasses import dataclass

from multiarm.checks import truth
from multiarm.engine.policy import Fields, Policy, Shape, parameter
from multiarm.jit.records import Record
from multiarm.numerics.vector import exp_negative
from multiarm.policies.common import average
from multiarm.policies.scales import SPREAD, note_spread, spread_of


@dataclass(frozen=True)
class Gradient(Policy):
    """Play arm a with a probability π(a) in proportion to exp(H(a)), and climb the gradient.

    After a reward R for arm A, every H(a) grows by step_size·(R − B)·(1[a = A] − π(a)), with π
    taken over all arms as the reward arrives. The baseline B is the mean of the earlier rewards
    (R itself at first), or 0 without `baseline`. An added arm starts level with the leader.
    Left out, `step_size` is 0.1, divided by half the rewards' standard deviation where that is
    above 1, so that one large reward cannot decide.
    Source: Sutton and Barto (2018), section 2.8.

    Args:
        step_size: How far one reward moves the preferences H.
        baseline: Whether a reward is measured against the mean of the earlier ones.

    >>> bandit = ma.Bandit(["a", "b"], ma.Gradient(step_size=1))
    >>> bandit.update_many(["a", "b"], [4, 5])
    >>> round(bandit.probabilities()["b"], 3)
    0.731
    """

    step_size: float | None = parameter(None, 0, above=True)
    baseline: bool = parameter(True, check=truth)

    name = "gradient"
    use = "The simplest policy gradient, for teaching: it learns preferences, not values."
    shape = Shape.LOTTERY
    arm_state = {"preference": 0.0, "weight": 0.0}
    run_state = SPREAD
    derived = ("weight",)

    def new_arm(self, others: Fields) -> dict[str, float]:
        return {"preference": max(others["preference"], default=0.0)}

    def score(self, run: Record, arm: Record, step: float) -> float:
        return arm.preference

    def learn(self: Record, run: Record, arms: Record, arm: Record, reward: float) -> None:
        average(arm, reward)
        baseline = (run.overall if run.seen else reward) * self.baseline
        note_spread(run, reward)
        top, total = -math.inf, 0.0
        for index in range(len(arms)):
            top = max(top, arms[index].preference)
        for index in range(len(arms)):
            arms[index].weight = weight = exp_negative(arms[index].preference - top)
            total += weight
        size = 0.1 / max(1.0, spread_of(run) / 2) if math.isnan(self.step_size) else self.step_size
        push = size * (reward - baseline)
        for index in range(len(arms)):
            arms[index].preference -= arms[index].weight * (push / total)
        arm.preference += push
