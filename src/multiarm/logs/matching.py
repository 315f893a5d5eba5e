"""The compiled loop of a replay."""

import numpy as np

from multiarm.engine.drivers import choose_one, learn_one
from multiarm.numerics.compiler import kernel


@kernel
def match_rows(address: int, arms: np.ndarray, rewards: np.ndarray, matches: np.ndarray) -> int:
    """Each choice waits for the next row of its arm. Returns how many found one, or -1 for NaN."""
    matched, choice = 0, -1
    for row in range(len(arms)):
        if choice < 0:
            choice = choose_one(address)
            if choice < 0:
                return -1
        if arms[row] == choice:
            learn_one(address, choice, rewards[row])
            matches[matched] = row
            matched, choice = matched + 1, -1
    return matched
