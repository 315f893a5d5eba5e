"""Functions that vectorise, as calls into libm never do."""

import math
from typing import Any

import numpy as np
from numpy import float32, float64, int32

from multiarm.jit.compiler import inlined
from multiarm.jit.instructions import TIE, polynomial, same_bits


@inlined
def log32(x: Any) -> Any:
    """The logarithm of a positive, normal float32, to about seven digits."""
    bits = same_bits(float32(x), int32)
    exponent = int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa between √½ and √2
    mantissa = same_bits(int32(bits - (exponent << 23)), float32)
    z = (mantissa - float32(1)) / (mantissa + float32(1))
    series = polynomial(z * z, (2.0, 2 / 3, 2 / 5, 0.296))
    return float32(int32(exponent)) * float32(math.log(2)) + z * series


@inlined
def exp_negative(x: float) -> float:
    """exp(x) for x ≤ 0, to about seven digits. Below -80 it is 0."""
    y = float32(max(x, -80.0))
    exponent = np.floor(y * float32(1 / math.log(2)) + float32(0.5))
    r = y - exponent * float32(0.693359375) + exponent * float32(0.693359375 - math.log(2))
    series = polynomial(r, (1.0, 1.0, 1 / 2, 1 / 6, 1 / 24, 1 / 120, 1 / 720))
    scale = same_bits(int32((int32(exponent) + 127) << 23), float32)
    return float64(series * scale) if x > -80 else 0.0


ROOTS_KEPT = 4096
_INVERSE_ROOTS = np.append(np.inf, 1 / np.sqrt(np.arange(1, ROOTS_KEPT)))


@inlined
def inverse_root(count: float, kept: int = ROOTS_KEPT) -> float:
    """1 / √count for a whole number. Small ones are looked up: roots queue for one slow unit."""
    place = np.uint64(np.int64(count))
    return _INVERSE_ROOTS[place] if place < np.uint64(kept) else 1 / math.sqrt(count)


@inlined
def tie_bar(best: float) -> float:
    """The least score that ties with the best."""
    return min(best * (1 - TIE), best * (1 + TIE))
