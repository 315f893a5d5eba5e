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
from multiarm.numerics.records import Pointer, Record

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


_INVERSE_ROOTS = np.append(np.inf, 1 / np.sqrt(np.arange(1, 4096)))


@inlined
def inverse_root(count: float) -> float:
    """1 / √count for a whole number. Small ones are looked up: roots queue for one slow unit."""
    return _INVERSE_ROOTS[np.uint32(count)] if count < 4096 else 1 / math.sqrt(count)


@inlined
def tie_bar(best: float) -> float:
    """The least score that ties with the best."""
    return min(best * (1 - TIE), best * (1 + TIE))


@intrinsic
def _larger(typing: Any, a: Any, b: Any) -> Any:
    """max(a, b), in the form that LLVM can vectorise over a loop."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [ir.DoubleType()], kind)
        return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), code


@inlined
def find_leaders(
    block: Record, scores: Pointer, count: int, bars: Pointer, leaders: Pointer
) -> int:
    """In each of `block.lanes` lanes, find the greatest of `count` scores, laid [item, lane].

    `bars` gets the least score that ties with it. `leaders` gets its index or, where n items
    tie, -n. Returns a mask with a bit for each lane that has a tie.

    A tally's low half counts the items that tie, and its high half adds up their indices.
    """
    if block.lanes > 1:
        return _find_across_lanes(block, scores, count, bars, leaders)
    best, tally = -math.inf, 0
    for item in range(count):
        best = _larger(best, scores[item])
    bars[0] = bar = tie_bar(best)
    for item in range(count):
        tally += (item << 32) + 1 if scores[item] >= bar else 0
    tying = int32(tally)
    leaders[0] = tally >> 32 if tying == 1 else -tying
    return int(tying > 1)


@intrinsic
def _find_across_lanes(
    typing: Any, block: Any, scores: Any, count: Any, bars: Any, leaders: Any
) -> Any:
    """LLVM vectorises only inner loops; this one keeps 16 lanes in registers over all items."""
    width, whole = 16, cgutils.intp_t
    floats, tallies, indices = (
        ir.VectorType(each, width) for each in (ir.DoubleType(), whole, cgutils.int32_t)
    )

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, scores, count, bars, leaders = arguments

        def at(pointer: Any, row: Any, kind: Any) -> Any:
            offset = builder.add(builder.mul(row, whole(block.lanes)), lane)
            return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())

        def pick(order: str, a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(order, a, b), a, b)

        def variable(value: Any) -> Any:
            return cgutils.alloca_once_value(builder, value)

        mask = variable(whole(0))
        with cgutils.for_range(builder, whole(block.lanes // width)) as group:
            lane, top = builder.mul(group.index, whole(width)), variable(floats(-math.inf))
            with cgutils.for_range(builder, count) as loop:
                row = builder.load(at(scores, loop.index, floats), align=8)
                builder.store(pick(">", builder.load(top), row), top)
            bar = pick("<", *(builder.fmul(builder.load(top), floats(1 + e)) for e in (-TIE, TIE)))
            builder.store(bar, at(bars, whole(0), floats), align=8)

            mark, tally = variable(tallies(1)), variable(tallies(0))
            with cgutils.for_range(builder, count) as loop:
                row = builder.load(at(scores, loop.index, floats), align=8)
                ties = builder.fcmp_ordered(">=", row, bar)
                marked = builder.select(ties, builder.load(mark), tallies(0))
                builder.store(builder.add(builder.load(tally), marked), tally)
                builder.store(builder.add(builder.load(mark), tallies(1 << 32)), mark)
            tying = builder.trunc(builder.load(tally), indices)
            leader = builder.trunc(builder.lshr(builder.load(tally), tallies(32)), indices)
            alone = builder.icmp_signed("==", tying, indices(1))
            leader = builder.select(alone, leader, builder.neg(tying))
            builder.store(leader, at(leaders, whole(0), indices), align=4)
            tied = builder.bitcast(builder.icmp_signed("<", leader, indices(0)), ir.IntType(width))
            tied = builder.shl(builder.zext(tied, whole), lane)
            builder.store(builder.or_(builder.load(mask), tied), mask)
        return builder.load(mask)

    return types.int64(block, scores, types.int64, bars, leaders), code
