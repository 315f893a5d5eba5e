"""Batches, such as a day's campaign: how to split the next, and how to learn from the last."""

import numpy as np

from multiarm.decider import Decider
from multiarm.engine.state import State
from multiarm.policies.auto import Auto
from multiarm.policies.contextual import Contextual

MAX_SIZE = 10**12
WORK = 200_000_000  # choices × (arms + 64) that are really made, which takes about a second
CHALLENGER = 0.02  # of a batch, until it is very unlikely to be best
PIECE = 100_000
LONG = 32  # rewards of one arm in a row, which a policy that alternates its arms does not choose


def split(decider: Decider, size: int) -> np.ndarray:
    """How many of `size` choices each arm gets if no reward comes. It uses the bandit up."""
    state, arms = decider.state, decider.state.frame.arms
    state.frame.patience, least = 10**15, _least_shares(state)
    most = max(WORK // (arms + 64), 10 * arms)
    if decider.contexts:  # whose choices cost more
        most = max(WORK // (arms + 64) // (16 + 2 * state.given.arm_features), 100)
    made, counts = min(size, most), np.zeros(arms, np.int64)
    for start in range(0, made, PIECE):
        chosen = decider.choose_many(decider.rows(None, min(PIECE, made - start)))
        counts += np.bincount(chosen, minlength=arms)
    if made == size and (counts >= np.floor(least * size)).all():
        return counts
    above = np.maximum(counts / made - least, 0)
    total = (least + above * (1 - least.sum()) / above.sum()).cumsum()
    return np.diff((total / total[-1] * size).round(), prepend=0).astype(np.int64)  # keeps the sum


def _least_shares(state: State) -> np.ndarray:
    """A bound would stake a whole batch on a narrow lead, so arms that may be best get a share."""
    frame, policy = state.frame, state.policy
    shares = np.zeros(frame.arms)
    if isinstance(policy, Auto):
        eligible = state.eligible[: frame.among] if frame.among else np.arange(frame.arms)
        run = dict(zip(policy.run_state, state.run_state.tolist(), strict=True))
        mean, sd = policy.beliefs(run, {field: state[field][eligible] for field in state.fields})
        draws = min(max(4_000_000 // len(mean), 10), 10_000)
        best = np.random.default_rng(0).normal(mean, sd, (draws, len(mean))).argmax(axis=1)
        probability = np.bincount(best, minlength=len(mean)) / draws
        # It fades with the square, so that it costs little once an arm is unlikely.
        least = probability * np.minimum(2 * probability * len(mean), 1) * 2 / 3
        # A batch of one arm cannot tell that arm from the day, so a challenger stays in.
        first, second = np.argsort(-probability)[:2] if len(mean) > 1 else (0, 0)
        least[second] = max(least[second], min(probability[second] ** 0.5 / 4, CHALLENGER))
        least[first] = max(least[first], min(probability[first], 0.5))
        shares[eligible] = least
        shares = np.where(state["count"] > 0, shares, 0.0)
    return shares


def side_by_side(state: State, arms: np.ndarray, rewards: np.ndarray) -> np.ndarray | None:
    """A shuffled order for a sorted batch, whose own order says nothing of time."""
    if not isinstance(state.policy, Auto | Contextual) or len(arms) <= 2 * LONG:
        return None
    by_reward = state.policy.contextual and np.ptp(rewards) and _is_monotone(rewards)
    if by_reward or _is_sorted(state, arms, rewards):
        return np.random.default_rng(state.frame.step).permutation(len(arms))
    return None


def _is_monotone(rewards: np.ndarray) -> bool:
    steps = np.diff(rewards)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _is_sorted(state: State, arms: np.ndarray, rewards: np.ndarray) -> bool:
    runs = np.count_nonzero(arms[1:] != arms[:-1]) + 1
    if runs == 1:
        return _is_monotone(rewards)
    if runs > state.frame.arms:
        return False
    counts, awaited = np.bincount(arms + 1), (state["tries"] > state["count"]).any()  # -1: removed
    return runs == np.count_nonzero(counts) and not (awaited and (counts > LONG).sum() < 2)
