"""Operations that LLVM would not vectorise by itself. Calls into libm never vectorise."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32, float64, int32

from multiarm.numerics.compiler import inlined

PADDING = 4  # one lane's scores are padded with NaN to a multiple of this
TIE = 1e-14  # scores this close, relative to their size, differ only by rounding


@intrinsic
def _same_bits(typing: Any, value: Any, kind: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return kind.instance_type(value, kind), code


@inlined
def log32(x: Any) -> Any:
    """The logarithm of a positive, normal float32, to about seven digits."""
    bits = _same_bits(float32(x), int32)
    exponent = int32(bits - 0x3F3504F3) >> 23  # leaves a mantissa between √½ and √2
    mantissa = _same_bits(int32(bits - (exponent << 23)), float32)
    z = (mantissa - float32(1)) / (mantissa + float32(1))
    w = z * z
    series = float32(2) + w * (float32(2 / 3) + w * (float32(2 / 5) + w * float32(0.296)))
    return float32(int32(exponent)) * float32(math.log(2)) + z * series


@inlined
def exp_negative(x: float) -> float:
    """exp(x) for x ≤ 0, to about seven digits. Below -80 it is 0."""
    y = float32(max(x, -80.0))
    exponent = np.floor(y * float32(1 / math.log(2)) + float32(0.5))
    r = y - exponent * float32(0.693359375) + exponent * float32(0.693359375 - math.log(2))
    tail = float32(1 / 6) + r * (float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720)))
    series = float32(1) + r * (float32(1) + r * (float32(0.5) + r * tail))
    scale = _same_bits(int32((int32(exponent) + 127) << 23), float32)
    return float64(series * scale) if x > -80 else 0.0


@intrinsic
def find_leaders(typing: Any, block: Any, scores: Any, size: Any, bars: Any, tallies: Any) -> Any:
    """For each of `block.lanes` lanes, find the greatest of `size` scores, laid [item, lane].

    `bars` gets the least score that ties with it. `tallies` gets the number of tying items in
    its low half and the sum of their indices in its high half: the leader, where it is alone.
    """
    lanes = block.lanes
    width = 16 if lanes > 1 else PADDING
    floats, integers = (ir.VectorType(each, width) for each in (ir.DoubleType(), cgutils.intp_t))

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, scores, rows, bars, tallies = arguments
        if lanes == 1:  # the vector runs across items instead
            rows = builder.udiv(builder.add(rows, rows.type(width - 1)), rows.type(width))

        def vector_at(pointer: Any, offset: Any, kind: Any) -> Any:
            return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())

        def larger(a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", a, b), a, b)

        def across(value: Any, join: Any) -> Any:
            for distance in (2, 1) if lanes == 1 else ():
                order = ir.VectorType(cgutils.int32_t, width)([i ^ distance for i in range(width)])
                value = join(value, builder.shuffle_vector(value, value, order))
            return value

        with cgutils.for_range(builder, cgutils.intp_t(max(lanes // width, 1))) as group:
            first = builder.mul(group.index, cgutils.intp_t(width))

            def row(index: Any) -> Any:
                offset = builder.add(builder.mul(index, index.type(max(lanes, width))), first)
                return builder.load(vector_at(scores, offset, floats), align=8)

            top = cgutils.alloca_once_value(builder, floats([-math.inf] * width))
            with cgutils.for_range(builder, rows) as loop:
                builder.store(larger(row(loop.index), builder.load(top)), top)
            best = across(builder.load(top), larger)
            down, up = (builder.fmul(best, floats([1 + each] * width)) for each in (-TIE, TIE))
            bar = builder.select(builder.fcmp_ordered("<", down, up), down, up)

            marks = [(i << 32 if lanes == 1 else 0) + 1 for i in range(width)]
            advance = integers([(width if lanes == 1 else 1) << 32] * width)
            mark = cgutils.alloca_once_value(builder, integers(marks))
            tally = cgutils.alloca_once_value(builder, integers(None))
            with cgutils.for_range(builder, rows) as loop:
                ties = builder.fcmp_ordered(">=", row(loop.index), bar)
                marked = builder.select(ties, builder.load(mark), integers(None))
                builder.store(builder.add(builder.load(tally), marked), tally)
                builder.store(builder.add(builder.load(mark), advance), mark)
            total = across(builder.load(tally), builder.add)
            builder.store(bar, vector_at(bars, first, floats), align=8)
            builder.store(total, vector_at(tallies, first, integers), align=8)

    return types.void(block, scores, types.int64, bars, tallies), code
