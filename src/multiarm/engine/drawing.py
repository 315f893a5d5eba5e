"""Choices that come with the probability really used, as a live experiment records them."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from multiarm.engine.drivers import FRAME, note_choice, score
from multiarm.engine.policy import Shape
from multiarm.engine.state import State, nan_score
from multiarm.numerics.compiler import inlined, quick_kernel
from multiarm.numerics.records import block_at
from multiarm.numerics.streams import PICKS, step_key, uniform
from multiarm.numerics.vector import tie_bar

_BROKEN, _STALE = -1, -2
_INDEX, _LOTTERY = int(Shape.INDEX), int(Shape.LOTTERY)


class Drawer:
    """Draws from what `current_chances` would give, without a round through NumPy."""

    def __init__(self, state: State, eligible: Sequence[int]) -> None:
        self.state, self.eligible = state, np.array(eligible, np.int64)
        self.address, self.shape = state.frame.address, int(state.policy.shape)
        # Each eligible arm's weight, then the two numbers of the belief that it came from.
        self.work = np.full((3, len(eligible)), np.nan)

    def draw(self) -> tuple[int, float]:
        """An arm's index and its probability. The choice then awaits its reward."""
        state = self.state
        while True:
            index, chance = _draw(
                self.address, self.shape, self.eligible, self.work, state.run_state, state.arm_state
            )
            if index >= 0:
                note_choice(self.address, index)
                return index, chance
            if index == _BROKEN:
                raise nan_score(state.policy)
            self.work[0] = _belief_weights(state.policy.shape.name.lower(), self.work[1:].tobytes())

    def draw_from(self, chances: np.ndarray) -> tuple[int, float]:
        """The same, from every arm's probability as worked out elsewhere."""
        place, chance = _pick(self.address, chances[self.eligible], 0.0)
        note_choice(self.address, index := int(self.eligible[place]))
        return index, chance


@functools.lru_cache(64)
def _belief_weights(family: Any, beliefs: bytes) -> np.ndarray:
    from multiarm.numerics.quadrature import chance_of_best  # SciPy is slow to load

    return chance_of_best(family, *np.frombuffer(beliefs).reshape(2, -1))


@inlined
def _pick_one(address: int, weights: np.ndarray, share: float) -> tuple[int, float]:
    frame, count = block_at(FRAME, address), len(weights)
    left = uniform(step_key(frame.seed, frame.picks, PICKS))
    scale, chosen, found = (1 - share) / weights.sum(), 0, 1.0
    for place in range(count):
        chance = weights[place] * scale + share / count
        if chance > 0 and left >= 0:
            chosen, found = place, chance
        left -= chance
    return chosen, min(found, 1.0) if count > 1 else 1.0


_pick = quick_kernel(_pick_one)


@quick_kernel
def _draw(
    address: int,
    shape: int,
    eligible: np.ndarray,
    work: np.ndarray,
    run_state: np.ndarray,
    arm_state: np.ndarray,
) -> tuple[int, float]:
    frame, count = block_at(FRAME, address), len(eligible)
    for place in range(count):
        frame.eligible[place] = eligible[place]
    # Scoring must leave no trace, or a process that only replays the choices would differ.
    runs, arms = run_state.ravel(), arm_state.ravel()
    runs_before, arms_before = runs.copy(), arms.copy()
    frame.among = count if count < frame.arms else 0
    sound = score(address)
    frame.among = 0
    for cell in range(len(runs)):
        runs[cell] = runs_before[cell]
    for cell in range(len(arms)):
        arms[cell] = arms_before[cell]
    if not sound:
        return _BROKEN, 0.0

    if shape in (_INDEX, _LOTTERY):
        top = -math.inf
        for index in eligible:
            top = max(top, frame.scores[index])
        bar = tie_bar(top)
        for place in range(count):
            value = frame.scores[eligible[place]]
            trailing = math.exp(value - top) if shape == _LOTTERY else 0.0
            work[0, place] = 1.0 if value >= bar else trailing
    else:
        moved = False
        for place in range(count):
            first, second = frame.scores[eligible[place]], frame.spreads[eligible[place]]
            moved |= first != work[1, place] or second != work[2, place]
            work[1, place], work[2, place] = first, second
        if moved:
            return _STALE, 0.0
    place, chance = _pick_one(address, work[0], frame.share)
    return eligible[place], chance
