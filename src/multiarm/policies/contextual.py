import math
from dataclasses import dataclass

from numpy import int64

from multiarm.engine.policy import Shapes
from multiarm.numerics.compiler import inlined
from multiarm.numerics.neighbours import NEAR, work_floats
from multiarm.numerics.records import Record
from multiarm.numerics.vector import _same_bits
from multiarm.policies.blend.memory import shapes
from multiarm.policies.blend.regression import FIT_ARM, FIT_RUN, predict, take_in, upper_bound
from multiarm.policies.blend.rivals import (
    RIVAL_ARM,
    RIVAL_RUN,
    follow_scales,
    hope,
    is_open,
    is_trusted,
    settle,
    weigh,
)
from multiarm.policies.linear import Regression


@dataclass(frozen=True)
class Contextual(Regression):
    """Play each arm once, then the highest upper bound on the reward in this context.

    The prediction is a ridge fit, corrected by a Gaussian process on the nearest past contexts.
    Scales, noise and the worth of each feature are learned, so there is nothing to tune. While the
    rewards bear out that one arm is right and the rest are wrong, a classifier chooses instead.

    >>> bandit = ma.Bandit(["tea", "soup"], ma.Contextual(), seed=0)
    >>> for hour in [8, 12, 16] * 30:
    ...     arm = bandit.choose({"hour": hour})
    ...     bandit.update(arm, (arm == "soup") == (hour == 12), {"hour": hour})
    >>> [bandit.choose({"hour": hour}) for hour in (8, 12, 16)]
    ['tea', 'soup', 'tea']
    """

    name = "contextual"
    use = "Contexts as they come: no scaling, no tuning, and effects need not be linear."
    marks_missing = True
    arm_state = {**FIT_ARM, **RIVAL_ARM}
    # `rivals` is the number of arms while that model steers. `weighed` marks its last question.
    run_state = {**FIT_RUN, **RIVAL_RUN, "rivals": 0.0, "weighed": -1.0}

    def context_shapes(self, features: int) -> tuple[Shapes, Shapes]:
        return shapes(features)

    def scratch_size(self, features: int) -> int:
        return 2 * (features + 1) + NEAR + work_floats(features)

    def prepare(self, run: Record, arms: Record, step: float) -> None:
        _predict_all(self, run, arms, -1)
        run.fair = (run.rows + 1) / len(arms)
        run.rivals = len(arms) * (is_open(self, run, arms) and is_trusted(run, step))

    def score(self, run: Record, arm: Record, step: float) -> float:
        if not arm.tries:
            return math.inf
        if run.rivals:
            return run.least + (run.most - run.least) * hope(run, arm, run.rivals)
        return upper_bound(run, arm)

    def learn(self, run: Record, arms: Record, arm: Record, reward: float) -> None:
        were_alike = run.most <= run.least
        if not were_alike and reward != run.least and reward != run.most:
            run.over_fits = -math.inf  # a third value refutes right and wrong
        run.least, run.most = min(run.least, reward), max(run.most, reward)
        if is_open(self, run, arms):
            if run.weighed != _question(self, run, arms):  # or else the choice did this work
                _predict_all(self, run, arms, arm.index)
            settle(self, run, arms, arm, reward)
        take_in(self, run, arms, arm, reward, were_alike and run.most > run.least)
        if not run.since and is_open(self, run, arms):
            follow_scales(self, run)


@inlined
def _predict_all(policy: Record, run: Record, arms: Record, paid: int) -> None:
    """The arm at `paid` already counts a reward that it has not learned."""
    rivals = is_open(policy, run, arms)
    for index in range(len(arms)):
        if rivals or not arms[index].closed:
            predict(policy, run, arms[index], arms[index].count - (index == paid))
    if rivals:
        weigh(policy, run, arms)
        run.weighed = _question(policy, run, arms)


@inlined
def _question(policy: Record, run: Record, arms: Record) -> float:
    """A hash of the context, the number of arms and the number of rewards learned."""
    mark = int(run.seen) * 2**20 + len(arms)
    for feature in range(policy.features + 1):
        mark = (mark ^ (mark >> 29)) * 0x2545F4914F6CDD1D
        mark += _same_bits(policy.context[feature], int64) if feature < policy.features else 0
    return float(mark >> 11)
