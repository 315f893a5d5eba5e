"""`floor="auto"`: a kernel around the policy's, which explores where a verdict needs it.

Each arm has a floor that follows from its standing. What the floors leave over goes half to the
policy's choice and half to the leader, so that a rival is never shown without the leader beside it.
"""

from typing import Any

from multiarm.engine.frame import FAVOURITE_BITS, LEARN, PICK, SCORE, TRY, WEIGH, Frame
from multiarm.engine.standings import (
    ARM_STANDING,
    BEATEN,
    LEADER,
    NEW,
    OPEN,
    POLICY_ARM,
    RIVALS,
    RUN_STANDING,
    note_reward,
    review,
)
from multiarm.jit.compiler import callback, inlined, once
from multiarm.jit.records import Record, RecordType, block_at, call, shifted, view
from multiarm.numerics.streams import PICKS, following, mix, step_key, uniform

PACE = 0.75  # of an even share: enough for an open arm to keep up with an even split
ARM_ROWS = len(ARM_STANDING)

# `exploring_kernel` fills these in.
FRAME: Any = None
RUN = ARM = LANES = FRAME


@once
def exploring_kernel(lanes: int) -> int:
    kinds = {"RUN": RecordType(RUN_STANDING, lanes), "ARM": RecordType(ARM_STANDING, lanes)}
    return callback(_explore, Frame, FRAME=Frame.layout(lanes), LANES=lanes, **kinds)


def _explore(address: int, orders: int) -> int:
    """Takes the orders of a policy's kernel, and passes them on."""
    frame = block_at(FRAME, address)
    cells, stride, count = frame.standings, frame.stride, frame.arms
    runs = shifted(cells, ARM_ROWS * stride)
    if orders & LEARN:
        for lane in range(LANES):
            run, arms = view(RUN, runs, lane, LANES, 1), view(ARM, cells, lane, stride, count)
            if note_reward(run, arms[frame.rewarded[lane]], frame.sign * frame.rewards[lane]):
                tried = view(POLICY_ARM, frame.arm_state, lane, stride, count * LANES)
                review(frame, run, arms, tried)
    if not orders & (PICK | WEIGH):
        return call(frame.hooks, address, orders)

    shared = step_key(frame.seed, frame.picks, PICKS)
    if orders & PICK and not call(frame.hooks, address, orders & (LEARN | SCORE | PICK)):
        return 0
    for lane in range(LANES if frame.share < 1 else 0):  # an even split needs no floor
        run, arms = view(RUN, runs, lane, LANES, 1), view(ARM, cells, lane, stride, count)
        if frame.among or not run.current:
            _set_floors(frame, run, arms)
        if orders & PICK:
            luck = uniform(following(mix(frame.run_keys[lane] ^ shared)))
            frame.chosen[lane] = _chosen(frame, run, arms, frame.chosen[lane], luck)
        elif LANES == 1:
            _weigh(frame, run, arms)
    return call(frame.hooks, address, TRY) if orders & TRY else 1


@inlined
def _eligible(frame: Record, place: int) -> int:
    return frame.eligible[place] if frame.among else place


@inlined
def _set_floors(frame: Record, run: Record, arms: Record) -> None:
    count, new, unbeaten, partner, best = frame.among or frame.arms, 0, 1e-300, -1, -1
    hardest = 0.0
    for place in range(count):
        arm = arms[_eligible(frame, place)]
        share = arm.share if arm.standing == OPEN else 0.0
        hardest = max(hardest, share)
        new, unbeaten = new + (arm.standing == NEW), unbeaten + share
        partner = arm.index if arm.standing == LEADER and not frame.contextual else partner
        if arm.standing != NEW and (best < 0 or arm.gap < arms[best].gap):
            best = arm.index
    scale = min(RIVALS / unbeaten, PACE / (count * hardest + 1e-300))
    rest = known = 1 - new / count
    # Without the leader, or where the best arm depends on a context, a little is spread evenly.
    even = min(0.1, (run.reviewed + 1) ** (-1 / 3)) / count
    for place in range(count):
        arm, floor = arms[_eligible(frame, place)], even
        if partner >= 0:
            floor = scale * arm.share if arm.standing == OPEN else 0.0
            floor = min(arm.share, 0.1 / count) if arm.standing == BEATEN else floor
            floor *= known
        arm.floor = 1 / count if arm.standing == NEW else floor
        rest -= 0.0 if arm.standing == NEW else floor
    run.rest, run.partner, run.stand_in = rest, partner, partner if partner >= 0 else best
    run.current = frame.among == 0


@inlined
def _chosen(frame: Record, run: Record, arms: Record, wanted: int, luck: float) -> int:
    if luck < run.rest:
        paired = run.partner >= 0 and luck < run.rest / 2
        return int(run.stand_in) if paired or arms[wanted].standing == NEW else int(wanted)
    chosen, luck = int(wanted), luck - run.rest
    for place in range(frame.among or frame.arms):
        arm = arms[_eligible(frame, place)]
        chosen = arm.index if luck >= 0 and arm.floor > 0 else chosen
        luck -= arm.floor
    return chosen


@inlined
def _weigh(frame: Record, run: Record, arms: Record) -> None:
    """Turn the policy's probabilities into those of `_chosen`, and name what they depend on."""
    probabilities, own = frame.probabilities, run.rest / 2 if run.partner >= 0 else run.rest
    spare, stand_in, favourite, most = run.rest - own, 0, 0, 0.25
    for place in range(frame.among or frame.arms):
        arm, wanted = arms[_eligible(frame, place)], probabilities[place]
        stand_in = place if arm.index == run.stand_in else stand_in
        if arm.standing == NEW:
            spare, wanted = spare + own * wanted, 0.0
        elif wanted > most and arm.index != run.partner:
            favourite, most = place + 1, wanted
        probabilities[place] = arm.floor + own * wanted
    probabilities[stand_in] += spare
    frame.favourites = ((int(run.changes) + 1) << FAVOURITE_BITS) + favourite
