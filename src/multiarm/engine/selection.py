"""From scores to a choice, for every lane at once. Policies of one shape share this kernel."""

import math
from typing import Any

from numpy import int64, uint32

from multiarm.engine.frame import WIDE, Frame, every_lane
from multiarm.engine.leaders import find_tie, search_lanes, search_one
from multiarm.engine.policy import Shape
from multiarm.jit.compiler import callback, inlined, once
from multiarm.jit.instructions import either, trailing_zeros
from multiarm.jit.records import Pointer, Record, block_at, local, shifted
from multiarm.numerics import streams
from multiarm.numerics.beta import fill_odds
from multiarm.numerics.streams import BELIEFS, PICKS, step_key
from multiarm.numerics.vector import exp_negative

# `picker` fills these in.
FRAME: Any = None
NARROW = draw = search = pick = FRAME


def _select(address: int, _: int) -> int:
    """Returns 0 where a score is NaN."""
    frame = block_at(FRAME, address)
    contest, count = draw(frame), frame.arms
    if NARROW and frame.among:
        contest, count = _keep_eligible(frame, contest), frame.among
    if not pick(frame, contest, count, search(frame, contest, count)):
        return 0
    if NARROW and frame.among:
        frame.chosen[0] = frame.eligible[frame.chosen[0]]
    frame.picks += 1
    return 1


@once
def picker(shape: Shape, lanes: int) -> int:
    return callback(
        _select,
        Frame,
        FRAME=Frame.layout(lanes),
        NARROW=lanes == 1,
        draw={Shape.BETA: _draw_betas, Shape.NORMAL: _draw_normals}.get(shape, _as_scored),
        search=search_lanes if lanes > 1 else search_one,
        pick=_pick_by_weight if shape == Shape.LOTTERY else _pick_highest,
    )


@inlined
def _key_each_draw(frame: Record) -> None:
    lanes, run_keys, bases, keys = frame.lanes, frame.run_keys, frame.pick_keys, frame.draw_keys
    shared = step_key(frame.seed, frame.picks, BELIEFS)
    for lane in range(lanes):
        bases[lane] = streams.mix(run_keys[lane] ^ shared)
    for arm in range(frame.arms):
        for lane in range(lanes):
            keys[arm * lanes + lane] = streams.for_arm(bases[lane], arm)


@inlined
def _draw_betas(frame: Record) -> Pointer:
    _key_each_draw(frame)
    cells = frame.arms * frame.lanes
    fill_odds(frame.scores, frame.spreads, frame.draw_keys, cells, frame.work, frame.draws)
    return frame.draws


@inlined
def _draw_normals(frame: Record) -> Pointer:
    _key_each_draw(frame)
    means, sds, keys, draws = frame.scores, frame.spreads, frame.draw_keys, frame.draws
    for cell in range(frame.arms * frame.lanes):
        draws[cell] = means[cell] + sds[cell] * streams.normal(keys[cell])
    return draws


@inlined
def _as_scored(frame: Record) -> Pointer:
    return frame.scores


@inlined
def _keep_eligible(frame: Record, scores: Pointer) -> Pointer:
    """One lane's scores, for the eligible arms alone."""
    kept, eligible, count = frame.spreads, frame.eligible, frame.among
    for place in range(count):
        kept[place] = scores[eligible[place]]
    return kept


@inlined
def share_explored(floor: float, arms: float, own: float) -> float:
    """The probability of an even choice, from the floor and the policy's `own` exploring."""
    floor = min(1.0, max(floor, 0.0) * arms)
    return floor + (1 - floor) * own


@inlined
def exploring_keys(share: float) -> streams.Key:
    """Keys below this one explore."""
    return uint32(min(share * 2.0**32, 2.0**32 - 1))


@inlined
def _spread(key: streams.Key) -> streams.Key:
    """A key that is even, whichever side of the cut the first one fell."""
    return streams.times(key, streams.GOLDEN)


@inlined
def any_of(key: streams.Key, count: int) -> int:
    return streams.below(_spread(key), count)


@inlined
def _pick_highest(frame: Record, scores: Pointer, count: int, tied: int) -> bool:
    """Choose each lane's leader, with ties broken evenly, or else explore. False for a NaN."""
    lanes, run_keys, leaders, chosen = frame.lanes, frame.run_keys, frame.leaders, frame.chosen
    shared, cut = step_key(frame.seed, frame.picks, PICKS), exploring_keys(frame.share)
    if tied and _are_many(frame):
        if not _break_all_ties(frame, scores, count, shared):
            return False
        tied = 0
    while tied:
        lane, tied = trailing_zeros(tied), tied & (tied - 1)
        skip = any_of(streams.mix(run_keys[lane] ^ shared), -leaders[lane])
        place, met = find_tie(lanes, shifted(scores, lane), count, frame.bars[lane], skip)
        if met != -leaders[lane]:
            return False
        leaders[lane] = place
    if cut:
        for lane in every_lane(frame):
            key = streams.mix(run_keys[lane] ^ shared)
            chosen[lane] = either(key < cut, any_of(key, count), leaders[lane])
    else:
        for lane in every_lane(frame):
            chosen[lane] = leaders[lane]
    return True


@inlined
def _are_many(frame: Record) -> bool:
    """Whether so many lanes have a tie that one pass over them all is quicker than one for each."""
    leaders, tied = frame.leaders, 0
    for lane in every_lane(frame):
        tied += leaders[lane] < 0
    return tied > WIDE // 4


@inlined
def _break_all_ties(frame: Record, scores: Pointer, count: int, shared: streams.Key) -> bool:
    """`find_tie` in every lane at once, with its two counts in the halves of one number."""
    run_keys, leaders, bars, lanes = frame.run_keys, frame.leaders, frame.bars, every_lane(frame)
    found, limits, broken = local(int64, WIDE), local(int64, WIDE), 0
    for lane in lanes:
        skip = any_of(streams.mix(run_keys[lane] ^ shared), max(-leaders[lane], 1))
        found[lane], limits[lane] = 0, (skip + 1) << 32
    for arm in range(count):
        for lane in lanes:
            met = found[lane] + ((scores[arm * WIDE + lane] >= bars[lane]) << 32)
            found[lane] = met + (met < limits[lane])
    for lane in lanes:
        broken |= (found[lane] >> 32) ^ max(-leaders[lane], 1)
        leaders[lane] = found[lane] & 0xFFFFFFFF
    return not broken


@inlined
def _pick_by_weight(frame: Record, scores: Pointer, count: int, tied: int) -> bool:
    """Choose in proportion to exp(score), or else explore. False for a NaN."""
    lanes, run_keys, sums = frame.lanes, frame.run_keys, frame.draws
    bars, chosen, broken = frame.bars, frame.chosen, 0
    for arm in range(count):
        for lane in range(lanes):
            score, bar = scores[arm * lanes + lane], bars[lane]
            sums[arm * lanes + lane] = exp_negative(0.0 if score >= bar else score - bar)
            broken += math.isnan(score)
    for arm in range(1, count):
        for lane in range(lanes):
            sums[arm * lanes + lane] += sums[(arm - 1) * lanes + lane]
    shared, cut = step_key(frame.seed, frame.picks, PICKS), exploring_keys(frame.share)
    for lane in range(lanes):
        key = streams.mix(run_keys[lane] ^ shared)
        spread = _spread(key)
        chosen[lane] = streams.below(spread, count) if key < cut else 0
        bars[lane] = (
            0.0 if key < cut else streams.uniform(spread) * sums[(count - 1) * lanes + lane]
        )
    for arm in range(count - 1):
        for lane in range(lanes):
            chosen[lane] += sums[arm * lanes + lane] < bars[lane]
    return not broken
