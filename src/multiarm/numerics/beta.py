"""Beta variates as a ratio of two gammas, by the method of Marsaglia and Tsang (2000).

Each gives the odds x / (1 - x), which rank as x does and keep their precision near 1.
`quick_odds` has no branches and settles about 98 draws in 100; `exact_odds` settles the rest.
"""

import math
from typing import Any

import numpy as np
from numpy import float32, float64, int32, uint32

from multiarm.numerics.compiler import inlined
from multiarm.numerics.streams import GOLDEN, Key, mix, normal_pair, uniform


@inlined
def _propose(a: float, b: float, key: Key) -> tuple[Any, ...]:
    """Each gamma is d(1 + y)³. One uniform, u, accepts or rejects the pair."""
    other = mix(key + GOLDEN)
    x_a, x_b = normal_pair(key, other)
    d_a, d_b = float32(a) - float32(1 / 3), float32(b) - float32(1 / 3)
    y_a, y_b = x_a / np.sqrt(float32(9) * d_a), x_b / np.sqrt(float32(9) * d_b)
    v_a, v_b = float32(1) + y_a, float32(1) + y_b
    odds = (d_a * v_a * (v_a * v_a)) / (d_b * v_b * (v_b * v_b))
    u = float32(int32(uint32(other * GOLDEN) >> 8)) * float32(2.0**-24)
    return odds, d_a, y_a, d_b, y_b, u


@inlined
def quick_odds(a: float, b: float, key: Key) -> float:
    """The odds of a Beta(a, b) draw, or NaN where a simple bound cannot accept it."""
    odds, d_a, y_a, d_b, y_b, u = _propose(a, b, key)
    # A gamma is rejected with a chance of at most ¾·d·y⁴ / min(1, 1 + y).
    room_a, room_b = min(float32(1) + y_a, float32(1)), min(float32(1) + y_b, float32(1))
    risk = d_a * (y_a * y_a) * (y_a * y_a) * room_b + d_b * (y_b * y_b) * (y_b * y_b) * room_a
    accepted = (float32(0.75) * risk < u * room_a * room_b) & (min(room_a, room_b) > float32(0))
    usable = min(float32(a), float32(b)) >= float32(1)
    return float64(odds if accepted & usable else float32(np.nan))


@inlined
def _log_acceptance(d: float, y: float) -> float:
    return 3 * d * (math.log1p(y) - y * (1 - y * (0.5 - y / 3))) if y > -1 else -math.inf


@inlined
def exact_odds(a: float, b: float, key: Key) -> float:
    """The odds of a Beta(a, b) draw. It equals `quick_odds` wherever that gives a number."""
    boost = 0.0  # a gamma of shape a < 1 is one of shape a + 1 times U^(1/a)
    if float32(a) < 1:
        a, boost = a + 1, math.log(uniform(mix(key + 1))) / a
    if float32(b) < 1:
        b, boost = b + 1, boost - math.log(uniform(mix(key + 2))) / b
    for attempt in range(100):
        odds, d_a, y_a, d_b, y_b, u = _propose(a, b, key)
        chance = _log_acceptance(d_a, float64(y_a)) + _log_acceptance(d_b, float64(y_b))
        if 1 - u <= math.exp(chance):
            return odds * math.exp(boost) if boost else float64(odds)  # type: ignore[no-any-return]
        key = mix(key + 3 + attempt)
    return math.nan
