"""From scores to a choice, for every lane at once."""

import math

from numpy import uint32

from multiarm.numerics.beta import exact_odds, quick_odds
from multiarm.numerics.compiler import inlined
from multiarm.numerics.records import Pointer, Record
from multiarm.numerics.streams import BELIEFS, GOLDEN, PICKS, below, mix, normal, step_key, uniform
from multiarm.numerics.vector import PADDING, exp_negative, find_leaders


@inlined
def _key_each_draw(frame: Record) -> None:
    lanes, run_keys, bases, keys = frame.lanes, frame.run_keys, frame.pick_keys, frame.draw_keys
    shared = step_key(frame.seed, frame.picks, BELIEFS)
    for lane in range(lanes):
        bases[lane] = mix(run_keys[lane] ^ shared)
    for arm in range(frame.arms):
        for lane in range(lanes):
            keys[arm * lanes + lane] = mix(bases[lane] + arm * GOLDEN)


@inlined
def draw_betas(frame: Record) -> Pointer:
    _key_each_draw(frame)
    a, b, keys, draws = frame.scores, frame.spreads, frame.draw_keys, frame.draws
    cells = frame.arms * frame.lanes
    for cell in range(cells):
        draws[cell] = quick_odds(a[cell], b[cell], keys[cell])
    for cell in range(cells):
        if math.isnan(draws[cell]):
            draws[cell] = exact_odds(a[cell], b[cell], keys[cell])
    return draws


@inlined
def draw_normals(frame: Record) -> Pointer:
    _key_each_draw(frame)
    means, sds, keys, draws = frame.scores, frame.spreads, frame.draw_keys, frame.draws
    for cell in range(frame.arms * frame.lanes):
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
    for place in range(count, count + PADDING):
        kept[place] = math.nan
    return kept


@inlined
def pick_highest(frame: Record, scores: Pointer, count: int) -> None:
    """Choose the highest of `count` scores, with ties broken evenly, or else explore."""
    lanes, run_keys, keys = frame.lanes, frame.run_keys, frame.pick_keys
    bars, tallies, chosen = frame.bars, frame.tallies, frame.chosen
    find_leaders(frame, scores, count, bars, tallies)
    shared, cut = step_key(frame.seed, frame.picks, PICKS), int(frame.share * 2.0**32)
    tied = 0
    for lane in range(lanes):
        key = mix(run_keys[lane] ^ shared)
        keys[lane] = spread = uint32(key * GOLDEN)  # even, whichever side of the cut `key` fell
        leader = tallies[lane] >> 32 if uint32(tallies[lane]) == 1 else -1
        chosen[lane] = choice = below(spread, count) if key < cut else leader
        tied |= choice
    if tied < 0:
        for lane in range(lanes):
            if chosen[lane] < 0:
                passes, bar, place = below(keys[lane], tallies[lane]), bars[lane], 0
                for arm in range(count - 1):
                    passes -= scores[arm * lanes + lane] >= bar
                    place += passes >= 0
                chosen[lane] = place


@inlined
def pick_by_weight(frame: Record, scores: Pointer, count: int) -> None:
    """Choose in proportion to exp(score), or else explore."""
    lanes, run_keys, sums = frame.lanes, frame.run_keys, frame.draws
    bars, chosen = frame.bars, frame.chosen
    find_leaders(frame, scores, count, bars, frame.tallies)
    for arm in range(count):
        for lane in range(lanes):
            score, bar = scores[arm * lanes + lane], bars[lane]
            sums[arm * lanes + lane] = exp_negative(0.0 if score >= bar else score - bar)
    for arm in range(1, count):
        for lane in range(lanes):
            sums[arm * lanes + lane] += sums[(arm - 1) * lanes + lane]
    shared, cut = step_key(frame.seed, frame.picks, PICKS), int(frame.share * 2.0**32)
    for lane in range(lanes):
        key = mix(run_keys[lane] ^ shared)
        spread = uint32(key * GOLDEN)
        chosen[lane] = below(spread, count) if key < cut else 0
        bars[lane] = 0.0 if key < cut else uniform(spread) * sums[(count - 1) * lanes + lane]
    for arm in range(count - 1):
        for lane in range(lanes):
            chosen[lane] += sums[arm * lanes + lane] < bars[lane]
