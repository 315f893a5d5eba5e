import math
from dataclasses import dataclass

from multiarm.engine.policy import Shape
from multiarm.jit.compiler import inlined
from multiarm.jit.records import Record
from multiarm.numerics.contest import SCRATCH, weigh_beliefs
from multiarm.policies.common import Bounded, average, rate


@dataclass(frozen=True)
class IDS(Bounded):
    """Information-directed sampling: play the lottery with the least regret² / information.

    Beliefs are Beta(1 + successes, 1 + failures). An arm's regret is the expected best rate less
    its own. Its information is the variance of its expected rate, given whether it is the best
    arm. The best lottery needs two arms at most; arms with the same record share a place in it.
    Source: Russo and Van Roy (2014), simplified from the variance-based form of their 2018 paper.

    Args:
        bounds: The least and the greatest reward.

    >>> bandit = ma.Bandit(["a", "b", "c"], ma.IDS())
    >>> bandit.update_many(["a", "a", "b", "c", "c"], [1, 1, 1, 0, 0])
    >>> bandit.probabilities()["c"]
    0.0
    """

    name = "ids"
    use = "Weighs what a choice teaches against what it costs: little regret, but slow to compute."
    shape = Shape.LOTTERY
    arm_state = {
        "a": 1.0,
        "b": 1.0,
        "log_beta": 0.0,
        "regret": 0.0,
        "gain": 0.0,
        "probability": 0.0,
    }
    derived = ("log_beta", "regret", "gain", "probability")

    def memory_sizes(self) -> tuple[int, int]:
        return SCRATCH, 0

    def prepare(self: Record, run: Record, arms: Record, step: float) -> None:
        first = second = weigh_beliefs(arms, self.memory)
        # The ratio is convex, so a pair that neither arm can better with a new partner is best.
        least, share = math.inf, 0.0
        for _ in range(len(arms)):
            ratio, partner, its_share = _best_partner(arms, arms[second])
            if ratio >= least * (1 - 1e-9):
                break
            least, first, second, share = ratio, second, partner, its_share
        for index in range(len(arms)):
            arms[index].probability = 0.0
        _spread(arms, arms[first], 1 - share)
        _spread(arms, arms[second], share)

    def score(self, run: Record, arm: Record, step: float) -> float:
        return math.log(arm.probability) if arm.probability else -math.inf

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        average(arm, reward)
        success = rate(self, reward)
        arm.a, arm.b = arm.a + success, arm.b + (1 - success)

    def derive(self, run: Record, arm: Record) -> None:
        arm.log_beta = math.lgamma(arm.a) + math.lgamma(arm.b) - math.lgamma(arm.a + arm.b)


@inlined
def _best_partner(arms: Record, arm: Record) -> tuple[float, int, float]:
    """The least ratio of a lottery with this arm, the other arm in it, and that one's share."""
    best = (arm.regret**2 / arm.gain, arm.index, 0.0)
    for index in range(len(arms)):
        other = arms[index]
        cost, gain = other.regret - arm.regret, other.gain - arm.gain
        if not other.closed:
            share = 1.0 if cost < 0 or gain > 0 else 0.0
            if cost * gain > 0:
                share = min(max(arm.regret / cost - 2 * arm.gain / gain, 0.0), 1.0)
            regret = (1 - share) * arm.regret + share * other.regret
            ratio = regret**2 / ((1 - share) * arm.gain + share * other.gain)
            if ratio < best[0]:
                best = (ratio, index, share)
    return best


@inlined
def _spread(arms: Record, arm: Record, probability: float) -> None:
    """Share a probability between an arm and those with the same belief."""
    twins = 0
    for index in range(len(arms)):
        twins += _are_twins(arms[index], arm)
    for index in range(len(arms)):
        arms[index].probability += _are_twins(arms[index], arm) * (probability / twins)


@inlined
def _are_twins(other: Record, arm: Record) -> bool:
    return (other.a == arm.a) & (other.b == arm.b) & (other.closed == 0)
