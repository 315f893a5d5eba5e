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

_INDEX, _LOTTERY = int(Shape.INDEX), int(Shape.LOTTERY)


class Drawer:
    """Draws from what `current_chances` would give, without a round through NumPy."""

    def __init__(self, state: State, eligible: Sequence[int]) -> None:
        self.state, self.eligible = state, np.array(eligible, np.int64)
        self.address, self.shape = state.frame.address, int(state.policy.shape)
        # Each eligible arm's weight, then the two numbers of the belief that it came from.
        self.work = np.full((3, len(eligible)), np.nan)
        self._found, self._chances = np.empty((2, 0), np.int64), np.empty(0)

    def draw(self, count: int) -> tuple[list[int], list[float], list[int]]:
        """Arms' indices, their probabilities, and a code for the favourites before each draw.

        Each choice is counted as awaiting its reward before the next is drawn.
        """
        state, done = self.state, 0
        if len(self._chances) != count:
            self._found, self._chances = np.empty((2, count), np.int64), np.empty(count)
        found, chances = self._found, self._chances
        given = self.address, self.shape, self.eligible, self.work, state.run_state, state.arm_state
        while (done := _draw(*given, found, chances, done)) < count:
            if done < 0:
                raise nan_score(state.policy)
            self.work[0] = _belief_weights(state.policy.shape.name.lower(), self.work[1:].tobytes())
        chosen, favourites = found.tolist()
        return chosen, chances.tolist(), favourites

    def pick(self, chances: Sequence[float]) -> tuple[int, float]:
        """One draw from every arm's probability as worked out elsewhere. It is not yet counted."""
        place, chance = _pick(self.address, np.array(chances)[self.eligible], 0.0)
        return int(self.eligible[place]), chance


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


@inlined
def _score_without_trace(
    address: int, eligible: np.ndarray, run_state: np.ndarray, arm_state: np.ndarray
) -> bool:
    """A trace would set this process apart from one that only replays the choices."""
    frame, runs, arms = block_at(FRAME, address), run_state.ravel(), arm_state.ravel()
    runs_before, arms_before = runs.copy(), arms.copy()
    frame.among = len(eligible) if len(eligible) < frame.arms else 0
    for place in range(frame.among):
        frame.eligible[place] = eligible[place]
    sound = score(address)
    frame.among = 0
    for cell in range(len(runs)):
        runs[cell] = runs_before[cell]
    for cell in range(len(arms)):
        arms[cell] = arms_before[cell]
    return sound


@inlined
def _weigh(address: int, shape: int, eligible: np.ndarray, work: np.ndarray) -> bool:
    """Turn scores into weights. False where beliefs have moved, which takes quadrature."""
    frame, ready = block_at(FRAME, address), True
    if shape in (_INDEX, _LOTTERY):
        top = -math.inf
        for index in eligible:
            top = max(top, frame.scores[index])
        for place, index in enumerate(eligible):
            trailing = math.exp(frame.scores[index] - top) if shape == _LOTTERY else 0.0
            work[0, place] = 1.0 if frame.scores[index] >= tie_bar(top) else trailing
    else:
        for place, index in enumerate(eligible):
            first, second = frame.scores[index], frame.spreads[index]
            ready &= first == work[1, place] and second == work[2, place]
            work[1, place], work[2, place] = first, second
    return ready


@inlined
def _favourites(weights: np.ndarray) -> int:
    """A code for the one or two arms with at least a quarter of an even share; 0 for more."""
    bar, code, count = weights.sum() / (4 * len(weights)), 0, 0
    for place in range(len(weights)):
        if weights[place] >= bar:
            code, count = (code << 12) + place + 1, count + 1
    return code if count <= 2 else 0


@quick_kernel
def _draw(
    address: int,
    shape: int,
    eligible: np.ndarray,
    work: np.ndarray,
    run_state: np.ndarray,
    arm_state: np.ndarray,
    found: np.ndarray,
    chances: np.ndarray,
    start: int,
) -> int:
    """How far it got before it needed new weights, or -1 where a score is NaN."""
    for turn in range(start, len(chances)):
        if not _score_without_trace(address, eligible, run_state, arm_state):
            return -1
        if not _weigh(address, shape, eligible, work):
            return turn
        place, chances[turn] = _pick_one(address, work[0], block_at(FRAME, address).share)
        found[0, turn], found[1, turn] = eligible[place], _favourites(work[0])
        note_choice(address, eligible[place])
    return len(chances)
