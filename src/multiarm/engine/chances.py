"""The scores and the choice probabilities of one lane, read without changing it."""

from typing import Any

import numpy as np

from multiarm.engine.drivers import score
from multiarm.engine.policy import Shape
from multiarm.engine.state import State, nan_score
from multiarm.numerics.vector import tie_bar


def current_scores(state: State) -> np.ndarray:
    run_state, arm_state = state.run_state.copy(), state.arm_state.copy()
    sound = score(state.frame.address)
    state.run_state[:], state.arm_state[:] = run_state, arm_state
    if not sound:
        raise nan_score(state.policy)
    return state.scores[: state.frame.arms]


def current_chances(state: State) -> np.ndarray:
    """Each arm's chance of being the next choice."""
    frame, shape = state.frame, state.policy.shape
    eligible: Any = state.eligible[: frame.among] if frame.among else slice(frame.arms)
    scores = current_scores(state)[eligible]
    if shape in (Shape.BETA, Shape.NORMAL):
        from multiarm.numerics.quadrature import chance_of_best  # SciPy is slow to load

        family: Any = shape.name.lower()
        weights = chance_of_best(family, scores, state.spreads[eligible])
    else:
        top = float(scores.max())
        leads = scores >= tie_bar(top)
        weights = leads.astype(float)
        if shape == Shape.LOTTERY:
            weights[~leads] = np.exp(scores[~leads] - top)
    chances = np.zeros(frame.arms)
    chances[eligible] = weights * ((1 - frame.share) / weights.sum()) + frame.share / len(weights)
    return chances
