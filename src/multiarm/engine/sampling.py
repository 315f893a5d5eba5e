"""Choices that come with the probability really used, as a live experiment records them."""

import numpy as np

from multiarm.engine.drivers import FRAME, note_one
from multiarm.engine.propensities import BROKEN, WEIGHED, shape_code, weigh, weigh_beliefs
from multiarm.engine.state import State, nan_score
from multiarm.jit.compiler import inlined, quick_kernel
from multiarm.jit.records import Record, block_at
from multiarm.numerics.streams import PICKS, step_key, uniform


class Drawer:
    """Draws from what `current_probabilities` would give, without a round through NumPy."""

    def __init__(self, state: State, eligible: np.ndarray) -> None:
        self.state, self.eligible = state, eligible
        self.address, self.shape = state.frame.address, shape_code(state)
        self.work = np.full((3, len(eligible)), np.nan)
        self._found, self._probabilities = np.empty((2, 0), np.int64), np.empty(0)

    def draw(self, count: int) -> tuple[list[int], list[float], list[int]]:
        """Arms' indices, their probabilities, and a code for the favourites before each draw.

        Each choice is counted as awaiting its reward before the next is drawn.
        """
        state, done = self.state, 0
        if len(self._probabilities) != count:
            self._found, self._probabilities = np.empty((2, count), np.int64), np.empty(count)
        found, probabilities = self._found, self._probabilities
        given = self.address, self.shape, self.eligible, self.work, state.run_state, state.arm_state
        while (done := _draw(*given, found, probabilities, done)) < count:
            if done == BROKEN:
                raise nan_score(state.policy)
            weigh_beliefs(state, self.eligible, self.work)
        chosen, favourites = found.tolist()
        return chosen, probabilities.tolist(), favourites


@inlined
def _pick(frame: Record, count: int) -> tuple[int, float]:
    left, chosen, found = uniform(step_key(frame.seed, frame.picks, PICKS)), 0, 1.0
    for place in range(count):
        probability = frame.probabilities[place]
        if probability > 0 and left >= 0:
            chosen, found = place, probability
        left -= probability
    return chosen, min(found, 1.0) if count > 1 else 1.0


@quick_kernel
def _draw(
    address: int,
    shape: int,
    eligible: np.ndarray,
    work: np.ndarray,
    run_state: np.ndarray,
    arm_state: np.ndarray,
    found: np.ndarray,
    probabilities: np.ndarray,
    start: int,
) -> int:
    """How far it got before it needed new weights, or else BROKEN."""
    frame = block_at(FRAME, address)
    for turn in range(start, len(probabilities)):
        outcome = weigh(address, shape, eligible, work, run_state, arm_state)
        if outcome != WEIGHED:
            return BROKEN if outcome == BROKEN else turn
        place, probabilities[turn] = _pick(frame, len(eligible))
        found[0, turn], found[1, turn] = eligible[place], frame.favourites
        note_one(address, eligible[place])
    return len(probabilities)
