import math
from dataclasses import dataclass

from multiarm.engine.policy import Shapes
from multiarm.numerics.neighbours import work_floats
from multiarm.numerics.records import Record
from multiarm.policies.blend import (
    ARM_STATE,
    RUN_STATE,
    noise_of,
    predict,
    shapes,
    span_of,
    take_in,
)
from multiarm.policies.linear import Regression, waiting


@dataclass(frozen=True)
class Contextual(Regression):
    """Play each arm once, then the highest upper bound on the reward in this context.

    The prediction is a ridge fit, corrected by a Gaussian process on the nearest past contexts.
    Scales, noise and the worth of each feature are learned, so there is nothing to tune. The bound
    is Wilson's, over the range of rewards seen, and is wider for an arm that has been played less.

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
    arm_state = ARM_STATE
    run_state = {**RUN_STATE, "fair": 0.0}  # an even share of the rows

    def context_shapes(self, features: int) -> tuple[Shapes, Shapes]:
        return shapes(features)

    def scratch_size(self, features: int) -> int:
        return 2 * (features + 1) + work_floats(features)

    def prepare(self, run: Record, arms: Record, step: float) -> None:
        run.fair = (run.rows + 1) / len(arms)
        for index in range(len(arms)):
            if not arms[index].closed:
                predict(self, run, arms[index])

    def score(self, run: Record, arm: Record, step: float) -> float:
        span, lag = span_of(run), math.log(1 + 3 * run.fair / (arm.rows + 1))
        zeal, noise = lag * (0.6 + 0.04 * lag), noise_of(run)
        variance = zeal * (noise * arm.doubt + 0.25 * arm.gap) * waiting(arm)
        # The bound u solves (u − rate)² = width · u · (1 − u). No noise within the range can
        # exceed its room, so any that seems to is a misfit.
        width = min(variance / max(span**2 * run.room, noise), 1e6)
        rate = min(max((arm.guess - run.least) / span, 0.0), 1.0) if arm.count else 0.0
        reach = math.sqrt(width * (rate * (1 - rate) + width / 4))
        bonus = (width * (0.5 - rate) + reach) / (1 + width)
        # The range itself may be wider than it looks, above all while no reward has surprised.
        bonus += (0.2 - 0.16 * run.misses / noise) * (lag / (arm.rows + 1)) ** 3 * waiting(arm)
        return arm.guess + span * bonus if arm.tries else math.inf

    learn = take_in  # with no call between, as each level is compiled over again
