"""Finds the highest score in each lane. Scores are laid out as [arm, lane].

A search counts the arms that tie for the lead in the low half of one number, and adds up their
indices in its high half. A NaN counts as a tie, so that it comes to light when the tie is broken;
to that end, an only arm ties with itself.
"""

import math

from multiarm.jit.compiler import inlined
from multiarm.jit.instructions import GROUP, either, larger, search_group
from multiarm.jit.records import Pointer, Record
from multiarm.numerics.vector import tie_bar


@inlined
def search_lanes(frame: Record, scores: Pointer, count: int) -> int:
    """Fill in `bars` and `leaders`, and return a bit for each lane that has a tie.

    A leader is -n where n arms tie.
    """
    tied = 0
    for first in range(0, frame.lanes, GROUP):
        tied |= search_group(frame, scores, count, first, frame.bars, frame.leaders) << first
    return tied


@inlined
def search_one(frame: Record, scores: Pointer, count: int) -> int:
    """The same for a single lane, where the loops over arms vectorise."""
    frame.bars[0] = bar = tie_bar(highest(scores, count))
    leader = leader_at(scores, count, bar)
    if leader != frame.leaders[0]:  # so the processor guesses that it stays, and runs ahead
        frame.leaders[0] = leader
    return int(leader < 0)


@inlined
def leader_at(scores: Pointer, count: int, bar: float) -> int:
    """The one arm that reaches the bar, or -n where n do."""
    ties = 0
    for arm in range(count):
        ties += either(scores[arm] < bar, 0, (arm << 32) + 1)
    tying = ties & 0xFFFFFFFF
    leader: int = either(tying > (count > 1), -tying, ties >> 32)
    return leader


@inlined
def find_tie(stride: int, scores: Pointer, count: int, bar: float, skip: int) -> tuple[int, int]:
    """The arm that reaches the bar after `skip` others have, and how many reach it in all."""
    start, end, met, later = 0, count, 0, 0
    while stride == 1 and end - start > 64:  # counting vectorises, but finding does not
        half = (end - start) >> 1
        front, back = 0, (end - start) & 1 & (scores[end - 1] >= bar)
        for arm in range(start, start + half):
            front, back = front + (scores[arm] >= bar), back + (scores[arm + half] >= bar)
        if met + front > skip:
            end, later = start + half, later + back
        else:
            start, met = start + half, met + front
    place = start
    for arm in range(start, end):
        met += scores[arm * stride] >= bar
        place += met <= skip
    return place, met + later


@inlined
def highest(scores: Pointer, count: int) -> float:
    best = -math.inf
    for arm in range(count):
        best = larger(best, scores[arm])
    return best
