"""Several distinct arms for one visit, best first."""

import functools

import numpy as np

from multiarm.checks import MAX_ARMS, InputError, whole
from multiarm.engine.drivers import FRAME, choose_one, expire
from multiarm.engine.frame import AUTO_FLOOR, PICK, TRY
from multiarm.engine.policy import Shape
from multiarm.engine.propensities import scored
from multiarm.engine.state import State
from multiarm.jit.records import block_at, call
from multiarm.numerics.vector import tie_bar

MAX_SLOTS = 1_000  # whose share of the views is learned
SAMPLED_CELLS = 2**14  # in the rankings that stand for a randomised policy


def checked_slots(slots: object, arms: int) -> int:
    if (count := whole("The number of slots", slots, 1, MAX_ARMS)) > arms:
        raise InputError(
            f"There are {count:,} slots and {arms:,} arm{'s' * (arms != 1)} to fill them, but no "
            "arm is shown twice. Ask for fewer slots, or offer more arms."
        )
    return count


def rank_arms(address: int, slots: int, rescore: bool) -> bool:
    """Choose again and again among the arms that are left. False where a score is NaN.

    The first choice ends up last among the eligible arms, the second before it, and so on.
    """
    frame = block_at(FRAME, address)
    eligible = frame.eligible
    if not frame.among:
        frame.among = frame.arms
        for index in range(frame.arms):
            eligible[index] = index
    for slot in range(slots):
        if rescore or not slot:
            chosen = choose_one(address)
        else:
            chosen = frame.chosen[0] if call(frame.kernel, address, PICK | TRY) else -1
            expire(frame, address)
        if chosen < 0:
            return False
        frame.among -= 1
        for place in range(frame.among):  # they are in order
            eligible[place] = eligible[place + (eligible[place] >= chosen)]
        eligible[frame.among] = chosen
    return True


def draw_ranking(state: State, eligible: np.ndarray, slots: int) -> tuple[np.ndarray, np.ndarray]:
    """A ranking, and each arm's probability of being at its position, whatever the others are.

    The policy's ranking gives way to an even one as often as its choice would.
    """
    count, random = len(eligible), np.random.default_rng([state.frame.seed, state.frame.picks])
    places, own, share = _own_ranking(state, eligible, slots, random)
    if random.random() < share:
        places = random.choice(count, slots, replace=False)
    return eligible[places], np.minimum((1 - share) * own[range(slots), places] + share / count, 1)


def position_probabilities(state: State, slots: int) -> np.ndarray:
    """By [position, arm], as `draw_ranking` would give them."""
    count = state.frame.arms
    _, own, share = _own_ranking(state, np.arange(count), slots, np.random.default_rng(0))
    return (1 - share) * own + share / count


def _own_ranking(
    state: State, eligible: np.ndarray, slots: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, float]:
    """The policy's ranking, its probabilities by [position, arm], and how often it gives way."""
    scored(state, eligible)
    frame, scores, count = state.frame, state.scores[eligible], len(eligible)
    share = max(frame.share, min(0.1, frame.step ** (-1 / 3)) * (frame.floor == AUTO_FLOOR))
    if state.policy.shape != Shape.INDEX:
        beliefs = np.append(scores, state.spreads[eligible]).tobytes()
        seed = frame.seed, int(state["count"].sum()), slots
        rankings, own = _sampled(state.policy.shape, beliefs, slots, seed)
        return rankings[random.integers(len(rankings))], own, share
    places, own, left = list[int](), np.zeros((slots, count)), np.ones(count, bool)
    while (slot := len(places)) < slots:  # arms that tie share their positions evenly
        tied = np.flatnonzero(left & (scores >= tie_bar(scores[left].max())))
        own[slot : slot + len(tied), tied], left[tied] = 1 / len(tied), False
        places += random.permutation(tied)[: slots - slot].tolist()
    return np.array(places), own, share


@functools.lru_cache(4)
def _sampled(
    shape: Shape, beliefs: bytes, slots: int, seed: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Rankings that change only as rewards come, and their shares by [position, arm].

    A draw is among them, so the shares are its exact probabilities.
    """
    random, (first, second) = np.random.default_rng(seed), np.frombuffer(beliefs).reshape(2, -1)
    size = min(max(SAMPLED_CELLS // len(first), 16), 512), len(first)
    if shape == Shape.LOTTERY:
        draws = first.clip(-1e12, 1e12) + random.gumbel(size=size)
    elif shape == Shape.BETA:
        draws = random.beta(first, second, size)
    else:
        draws = first + second * random.standard_normal(size)
    order = random.permuted(np.indices(size)[1], axis=1)  # so that ties fall evenly
    best = np.argsort(-np.take_along_axis(draws, order, 1), axis=1)[:, :slots]
    rankings = np.take_along_axis(order, best, 1)
    return rankings, np.array([np.bincount(each, None, len(first)) for each in rankings.T]) / size[
        0
    ]
