"""Beta variates as a ratio of two gammas, by the method of Marsaglia and Tsang (2000).

A gamma of shape d + ⅓ is proposed as d(1 + y)³, where y is a standard normal over √(9d).
One uniform accepts or rejects both. A draw is given as its odds x / (1 - x), which rank as x
does and keep their precision near 1.
"""

import math
from typing import Any

import numpy as np
from numpy import float32, float64, int32

from multiarm.numerics.compiler import inlined
from multiarm.numerics.records import Pointer, shifted
from multiarm.numerics.streams import GOLDEN, Key, direction, following, mix, radius, times, uniform

WORK = 6  # float32 values of scratch for each draw
GROUP = 8  # every array has room for a whole number of these


@inlined
def _chance(key: Key) -> Any:
    return float32(int32(times(key, GOLDEN) >> 8)) * float32(2.0**-24)


@inlined
def _propose(d_a: Any, d_b: Any, x_a: Any, x_b: Any, u: Any) -> tuple[Any, Any, Any, Any]:
    """The odds, each y, and whether a simple bound accepts them, as it does about 98 in 100."""
    y_a, y_b = x_a / np.sqrt(float32(9) * d_a), x_b / np.sqrt(float32(9) * d_b)
    v_a, v_b = float32(1) + y_a, float32(1) + y_b
    # A gamma is rejected with a chance of at most ¾·d·y⁴ / min(1, 1 + y).
    room_a, room_b = min(v_a, float32(1)), min(v_b, float32(1))
    risk = d_a * (y_a * y_a) * (y_a * y_a) * room_b + d_b * (y_b * y_b) * (y_b * y_b) * room_a
    sure = (float32(0.75) * risk < u * room_a * room_b) & (min(v_a, v_b) > float32(0))
    return (d_a * v_a * (v_a * v_a)) / (d_b * v_b * (v_b * v_b)), y_a, y_b, sure


@inlined
def _log_acceptance(d: float, y: float) -> float:
    return 3 * d * (math.log(1 + y) - y * (1 - y * (0.5 - y * (1 / 3)))) if y > -1 else -math.inf


@inlined
def _settle(a: float, b: float, x_a: Any, x_b: Any, u: Any, key: Key) -> float:
    """Test a proposal in full, and make new ones until one passes."""
    boost = 0.0  # a gamma of shape a < 1 is one of shape a + 1 times U^(1/a)
    if a < 1:
        a, boost = a + 1, math.log(uniform(mix(key + 1))) / a
    if b < 1:
        b, boost = b + 1, boost - math.log(uniform(mix(key + 2))) / b
    d_a, d_b = float32(a - 1 / 3), float32(b - 1 / 3)
    for _ in range(100):
        odds, y_a, y_b, sure = _propose(d_a, d_b, x_a, x_b, u)
        if sure or math.log(1.0 - u) < (
            _log_acceptance(d_a, float64(y_a)) + _log_acceptance(d_b, float64(y_b))
        ):
            return odds * math.exp(boost) if boost else float64(odds)
        length, key = radius(mix(key + 3)), mix(key + 4)
        (x_a, x_b), u = direction(key), _chance(key)
        x_a, x_b = x_a * length, x_b * length
    return math.nan


@inlined
def fill_odds(
    a: Pointer, b: Pointer, keys: Pointer, count: int, work: Pointer, odds: Pointer
) -> None:
    """The odds of `count` Beta(a, b) draws.

    The loops are short and all in 32 bits, so that the processor overlaps their iterations.
    """
    size = (count + GROUP - 1) & -GROUP
    x_a, x_b, u = work, shifted(work, size), shifted(work, 2 * size)
    d_a, d_b, quick = shifted(work, 3 * size), shifted(work, 4 * size), shifted(work, 5 * size)
    for i in range(size):
        x_a[i] = radius(keys[i])
    for i in range(size):
        keys[i] = key = following(keys[i])
        u[i] = _chance(key)
    for i in range(size):
        across, up = direction(keys[i])
        x_a[i], x_b[i] = across * x_a[i], up * x_a[i]
    for i in range(size):
        d_a[i], d_b[i] = a[i] - 1 / 3 if min(a[i], b[i]) >= 1 else math.nan, b[i] - 1 / 3
    for i in range(size):
        proposed, _, _, sure = _propose(d_a[i], d_b[i], x_a[i], x_b[i], u[i])
        quick[i] = proposed if sure else float32(math.nan)
    for i in range(size):
        odds[i] = quick[i]
    for i in range(count):
        if math.isnan(quick[i]):
            odds[i] = _settle(a[i], b[i], x_a[i], x_b[i], u[i], keys[i])
