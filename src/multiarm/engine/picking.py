"""From scores to a choice, for every lane at once."""

from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import uint32

from multiarm.numerics.beta import fill_odds
from multiarm.numerics.compiler import inlined
from multiarm.numerics.records import Pointer, Record
from multiarm.numerics.streams import (
    BELIEFS,
    GOLDEN,
    PICKS,
    Key,
    below,
    for_arm,
    mix,
    normal,
    step_key,
    times,
    uniform,
)
from multiarm.numerics.vector import exp_negative, find_leaders


@inlined
def _key_each_draw(frame: Record) -> None:
    lanes, run_keys, bases, keys = frame.lanes, frame.run_keys, frame.pick_keys, frame.draw_keys
    shared = step_key(frame.seed, frame.picks, BELIEFS)
    for lane in range(lanes):
        bases[lane] = mix(run_keys[lane] ^ shared)
    for arm in range(frame.arms):
        for lane in range(lanes):
            keys[arm * lanes + lane] = for_arm(bases[lane], arm)


@inlined
def draw_betas(frame: Record) -> Pointer:
    _key_each_draw(frame)
    fill_odds(frame.scores, frame.spreads, frame.draw_keys, frame.stride, frame.work, frame.draws)
    return frame.draws


@inlined
def draw_normals(frame: Record) -> Pointer:
    _key_each_draw(frame)
    means, sds, keys, draws = frame.scores, frame.spreads, frame.draw_keys, frame.draws
    for cell in range(frame.stride):
        draws[cell] = means[cell] + sds[cell] * normal(keys[cell])
    return draws


@inlined
def as_scored(frame: Record) -> Pointer:
    return frame.scores


@inlined
def keep_eligible(frame: Record, scores: Pointer) -> Pointer:
    """One lane's scores, for the eligible arms alone."""
    kept, eligible, count = frame.spreads, frame.eligible, frame.among
    for place in range(count):
        kept[place] = scores[eligible[place]]
    return kept


@inlined
def _cut(share: float) -> Key:
    """Keys below this one explore."""
    return uint32(min(share * 2.0**32, 2.0**32 - 1))


@inlined
def _spread(key: Key) -> Key:
    """A key that is even, whichever side of the cut the first one fell."""
    return times(key, GOLDEN)


@inlined
def pick_highest(frame: Record, scores: Pointer, count: int) -> None:
    """Choose the highest of `count` scores, with ties broken evenly, or else explore."""
    lanes, run_keys, bars, chosen = frame.lanes, frame.run_keys, frame.bars, frame.chosen
    shared, cut = step_key(frame.seed, frame.picks, PICKS), _cut(frame.share)
    leaders = frame.leaders if cut else chosen
    tied = find_leaders(frame, scores, count, bars, leaders)
    while tied:
        lane, tied = trailing_zeros(tied), tied & (tied - 1)
        passes = below(_spread(mix(run_keys[lane] ^ shared)), -leaders[lane])
        bar, place = bars[lane], 0
        for arm in range(count - 1):
            passes -= scores[arm * lanes + lane] >= bar
            place += passes >= 0
        leaders[lane] = place
    if cut:
        for lane in range(lanes):
            key = mix(run_keys[lane] ^ shared)
            chosen[lane] = below(_spread(key), count) if key < cut else leaders[lane]


@inlined
def pick_by_weight(frame: Record, scores: Pointer, count: int) -> None:
    """Choose in proportion to exp(score), or else explore."""
    lanes, run_keys, sums = frame.lanes, frame.run_keys, frame.draws
    bars, chosen = frame.bars, frame.chosen
    find_leaders(frame, scores, count, bars, chosen)
    for arm in range(count):
        for lane in range(lanes):
            score, bar = scores[arm * lanes + lane], bars[lane]
            sums[arm * lanes + lane] = exp_negative(0.0 if score >= bar else score - bar)
    for arm in range(1, count):
        for lane in range(lanes):
            sums[arm * lanes + lane] += sums[(arm - 1) * lanes + lane]
    shared, cut = step_key(frame.seed, frame.picks, PICKS), _cut(frame.share)
    for lane in range(lanes):
        key = mix(run_keys[lane] ^ shared)
        spread = _spread(key)
        chosen[lane] = below(spread, count) if key < cut else 0
        bars[lane] = 0.0 if key < cut else uniform(spread) * sums[(count - 1) * lanes + lane]
    for arm in range(count - 1):
        for lane in range(lanes):
            chosen[lane] += sums[arm * lanes + lane] < bars[lane]
