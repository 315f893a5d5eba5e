"""Rates that move: a level that all arms share, and an arm that suddenly does worse.

The level is followed from the start, but the model uses it only once Shiryaev's test finds that it
foretells rewards, so steady rates cost next to nothing. Until then each arm keeps its `par`, the
mean level at which its rewards came, which is then taken off what the arm has learned. Time is
counted in information, of which a rare click brings about one unit.
"""

import math

from multiarm.jit.compiler import inlined
from multiarm.jit.records import Record
from multiarm.policies.contextual import joint
from multiarm.policies.contextual.layout import own_at
from multiarm.policies.contextual.terms import clipped

MEMORY = 20.0  # of the running means, in information and at least as many rewards
HASTE = 2.0  # the level is this much quicker
MOVED = 10.0  # times ln t: the odds at which rates are taken to move
FALL = 5.0  # standard deviations that the running mean of one arm's errors must reach
SLACK = 0.3  # how far the level may fall below its lowest while one arm runs alone
CHANCE = 0.04  # about the square of a difference between two pars, if nothing moves

DRIFT_ARM = {"error": 0.0, "par": 0.0, "spread": 1.0}  # its squared errors, over those expected
DRIFT_RUN = {
    "level": 0.0,  # times `moving`, it adds to every output
    "lowest": 0.0,
    "par": 0.0,  # that of the arms which were played of late
    "odds": 0.0,
    "moving": 0.0,
    "last": 0.0,  # the serial of the arm that had the last reward
    "repeats": 0.0,  # the share of recent rewards that followed one for the same arm
}


@inlined
def handicap(run: Record, arm: Record) -> float:
    """What the arm has lost by being tried at a low level, in case the test has missed a move."""
    gap = (1 - run.moving) * (run.par - arm.par)
    return gap * gap * gap / (gap * gap + CHANCE * run.scale)


@inlined
def follow(
    policy: Record, run: Record, arms: Record, arm: Record, pull: float, sharpness: float
) -> float:
    """Take in one error. Returns 0, or the square of how far the arm has fallen."""
    pull = clipped(pull, 4 * math.sqrt(run.scale * (1 + 2 * sharpness)))  # one outlier is no move
    gain, upwards = 1 / (MEMORY * (1 + sharpness)), math.copysign(1.0, run.second - run.first)
    if run.values > 2:  # a noisier arm than most, such as a high price, strays further by chance
        arm.spread += (pull * pull / (sharpness * run.scale) - arm.spread) / (arm.count + 3)
    if arm.count == 1:
        arm.par = run.par
    noise, unseen = run.scale * max(arm.spread, 1.0), (1 - run.moving) * (run.level - arm.par)
    run.repeats += gain * sharpness * ((arm.serial == run.last) - run.repeats)
    run.last, step = arm.serial, HASTE * gain * (pull - sharpness * unseen)
    if not run.moving:
        run.odds += 1 / (run.seen + 10)  # the bet is on half of `unseen`, as the rest is noise
        run.odds *= math.exp(min(unseen / 2 * (pull - sharpness * unseen / 4) / noise, 20.0))
        arm.par += sharpness * unseen / (own_at(policy, arm.index, 0).precision + 1)
        run.par += gain * sharpness * (arm.par - run.par)
        if run.odds > MOVED * math.log(run.seen + 10):
            # A fall that only the leader shows may be its own, and then the others must get a turn.
            run.level -= run.repeats * unseen * (unseen * upwards < 0)
            run.moving, run.lowest = 1.0, run.level
            for index in range(len(arms)):
                own = own_at(policy, index, 0)
                own.shift -= own.precision * arms[index].par
                joint.lower(policy, run, index, arms[index].par)
    elif max(step * upwards, (run.level - run.lowest) * upwards + SLACK * math.sqrt(run.scale)) < 0:
        step *= 1 - run.repeats  # and so may a new low
        run.lowest += step
    run.level += step
    arm.error += gain * (pull - sharpness * arm.error)
    if arm.error * upwards > -FALL * math.sqrt(noise / (2 * MEMORY)):
        return 0.0
    fall, arm.error = arm.error, 0.0
    return fall * fall / run.scale
