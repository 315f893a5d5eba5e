import math
from dataclasses import dataclass

from multiarm.checks import whole
from multiarm.engine.policy import Policy, parameter
from multiarm.jit.records import Record
from multiarm.policies.common import average


@dataclass(frozen=True)
class ExploreThenCommit(Policy):
    """Play every arm `pulls` times, in random order, then always the one that did best in those.

    Later rewards move the estimates but not the choice, so a wrong commitment lasts.
    Source: Lattimore and Szepesvári (2020), chapter 6.

    Args:
        pulls: How often each arm is tried before the commitment.

    >>> bandit = ma.Bandit(["a", "b"], ma.ExploreThenCommit(pulls=1))
    >>> bandit.update_many(["a", "b", "b"], [1, 2, -50])
    >>> bandit.choose()
    'b'
    """

    pulls: int = parameter(100, 1, 10**15, check=whole)

    name = "explore-then-commit"
    use = "A baseline: an A/B/n test of fixed size, after which the winner gets everything."
    arm_state = {"trial": -math.inf}  # the mean of the first `pulls` rewards

    def score(self, run: Record, arm: Record, step: float) -> float:
        trial: float = arm.trial
        return math.inf if arm.tries < self.pulls else trial

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        average(arm, reward)
        if arm.count <= self.pulls:
            arm.trial = arm.mean
