"""The scores and the choice probabilities of one lane, read without changing it."""

import functools
import math
from typing import Any

import numpy as np

from multiarm.engine.drivers import FRAME, among_eligible, score
from multiarm.engine.frame import PICK, SCORE, WEIGH
from multiarm.engine.policy import Shape
from multiarm.engine.state import State, nan_score
from multiarm.jit.compiler import inlined, quick_kernel
from multiarm.jit.records import block_at, call
from multiarm.numerics.quadrature import probability_of_best
from multiarm.numerics.vector import tie_bar

_INDEX, _LOTTERY = int(Shape.INDEX), int(Shape.LOTTERY)
_SAMPLED = -1  # in place of the shape, where hooks draw random numbers of their own
BROKEN, MOVED, WEIGHED = -1, 0, 1  # a score is NaN; beliefs need new weights; all is done
SAMPLES = 10_000  # of such a policy's choice; fewer past 100 arms


def current_scores(state: State) -> np.ndarray:
    scored(state, _eligible(state))
    return state.scores[: state.frame.arms]


def current_probabilities(state: State) -> np.ndarray:
    """Each arm's probability of being the next choice."""
    frame, eligible = state.frame, _eligible(state)
    work, probabilities = np.full((3, len(eligible)), np.nan), np.zeros(frame.arms)
    given = frame.address, shape_code(state), eligible, work, state.run_state, state.arm_state
    while (outcome := _weigh(*given)) != WEIGHED:
        if outcome == BROKEN:
            raise nan_score(state.policy)
        weigh_beliefs(state, eligible, work)
    probabilities[eligible] = state.probabilities[: len(eligible)]
    return probabilities


def _eligible(state: State) -> np.ndarray:
    frame = state.frame
    return state.eligible[: frame.among] if frame.among else np.arange(frame.arms)


def scored(state: State, eligible: np.ndarray) -> None:
    if not _score(state.frame.address, eligible, state.run_state, state.arm_state):
        raise nan_score(state.policy)


def shape_code(state: State) -> int:
    return _SAMPLED if state.habits.draws_to_choose else int(state.policy.shape)


def weigh_beliefs(state: State, eligible: np.ndarray, work: np.ndarray) -> None:
    if shape_code(state) != _SAMPLED:
        work[0] = _probabilities_of_best(state.policy.shape.name.lower(), work[1:].tobytes())
        return
    frame, counts = state.frame, np.zeros(state.frame.arms)
    before = frame.seed, frame.picks, frame.share, frame.kernel
    frame.kernel, frame.among = frame.hooks or frame.kernel, len(eligible)
    state.eligible[: len(eligible)] = eligible
    samples = min(SAMPLES, max(100 * SAMPLES // frame.arms, 100))
    sound = _count_choices(frame.address, samples, counts, state.run_state, state.arm_state.ravel())
    (frame.seed, frame.picks, frame.share, frame.kernel), frame.among = before, 0
    if not sound:
        raise nan_score(state.policy)
    work[0], work[1, 0] = counts[eligible], frame.picks


@quick_kernel
def _count_choices(
    address: int, samples: int, counts: np.ndarray, runs: np.ndarray, arms: np.ndarray
) -> bool:
    """Make the next choice under other seeds, with no floor."""
    frame, runs_before, arms_before = block_at(FRAME, address), runs.copy(), arms.copy()
    seed, picks = frame.seed, frame.picks
    for sample in range(samples):
        frame.seed, frame.picks = seed ^ ((sample + 1) << 40), picks
        sound = among_eligible(frame, address, SCORE)
        frame.share = 0.0
        sound = sound and call(frame.kernel, address, PICK)
        _put_back(runs, runs_before)
        _put_back(arms, arms_before)
        if not sound:
            return False
        counts[frame.chosen[0]] += 1
    return True


@inlined
def _put_back(values: np.ndarray, before: np.ndarray) -> None:
    for cell in range(len(values)):
        values[cell] = before[cell]


@functools.lru_cache(16)
def _probabilities_of_best(family: Any, beliefs: bytes) -> np.ndarray:
    return probability_of_best(family, *np.frombuffer(beliefs).reshape(2, -1))


@inlined
def score_without_trace(
    address: int, eligible: np.ndarray, run_state: np.ndarray, arm_state: np.ndarray
) -> bool:
    """Whatever `prepare` writes is undone, so that reading cannot change a later choice."""
    frame, runs, arms = block_at(FRAME, address), run_state.ravel(), arm_state.ravel()
    runs_before, arms_before = runs.copy(), arms.copy()
    frame.among = len(eligible) if len(eligible) < frame.arms else 0
    for place in range(frame.among):
        frame.eligible[place] = eligible[place]
    sound = score(address)
    frame.among = 0
    _put_back(runs, runs_before)
    _put_back(arms, arms_before)
    return sound


@inlined
def weigh(
    address: int,
    shape: int,
    eligible: np.ndarray,
    work: np.ndarray,
    run_state: np.ndarray,
    arm_state: np.ndarray,
) -> int:
    """Score the eligible arms, and set the frame's `probabilities` and `favourites`.

    `work` has three rows by eligible arm: the weights, then the two numbers of each belief.
    """
    if not score_without_trace(address, eligible, run_state, arm_state):
        return BROKEN
    frame, ready = block_at(FRAME, address), True
    if shape == _SAMPLED:
        ready = work[1, 0] == frame.picks
    elif shape in (_INDEX, _LOTTERY):
        top = -math.inf
        for index in eligible:
            top = max(top, frame.scores[index])
        for place, index in enumerate(eligible):
            trailing = math.exp(frame.scores[index] - top) if shape == _LOTTERY else 0.0
            work[0, place] = 1.0 if frame.scores[index] >= tie_bar(top) else trailing
    else:
        for place, index in enumerate(eligible):
            first, second = frame.scores[index], frame.spreads[index]
            if math.isnan(second):  # which would never equal its copy
                return BROKEN
            ready &= first == work[1, place] and second == work[2, place]
            work[1, place], work[2, place] = first, second
    if not ready:
        return MOVED
    weights, count = work[0], len(eligible)
    scale = (1 - frame.share) / weights.sum()
    for place in range(count):
        frame.probabilities[place] = weights[place] * scale + frame.share / count
    frame.favourites = _favourites(weights)
    if frame.hooks:
        frame.among = count if count < frame.arms else 0
        call(frame.kernel, address, WEIGH)
        frame.among = 0
    return WEIGHED


@inlined
def _favourites(weights: np.ndarray) -> int:
    """A code for the one or two arms with at least a quarter of an even share; 0 for more."""
    bar, code, count = weights.sum() / (4 * len(weights)), 0, 0
    for place in range(len(weights)):
        if weights[place] >= bar:
            code, count = (code << 12) + place + 1, count + 1
    return code if count <= 2 else 0


_score, _weigh = quick_kernel(score_without_trace), quick_kernel(weigh)
