"""Operations that are written in LLVM's own language, since it would not vectorise Python's."""

import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from multiarm.jit.compiler import instruction

TIE = 1e-14  # scores this close, relative to their size, differ only by rounding
GROUP = 16  # lanes that are searched together, in registers


def _fused_polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    singles = np.array(coefficients[::-1], np.float32)
    return functools.reduce(lambda total, each: np.float32(np.float64(total) * x + each), singles)


@instruction(lambda value, kind: np.asarray(value).view(kind)[()])
def same_bits(typing: Any, value: Any, kind: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return kind.instance_type(value, kind), code


@instruction(lambda test, yes, no: yes if test else no)
def either(typing: Any, test: Any, yes: Any, no: Any) -> Any:
    """`yes if test else no` without a branch, which compiles sooner and always vectorises."""
    return yes(types.boolean, yes, yes), lambda context, builder, _, given: builder.select(*given)


@instruction(_fused_polynomial)
def polynomial(typing: Any, x: Any, coefficients: Any) -> Any:
    """c₀ + c₁x + c₂x² + ... in 32 bits, with each product and sum fused where that is quicker."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = ir.FloatType()
        kind = ir.FunctionType(single, [single] * 3)
        fused = builder.module.declare_intrinsic("llvm.fmuladd", [single], kind)
        *rest, total = cgutils.unpack_tuple(builder, arguments[1])
        for each in reversed(rest):
            total = builder.call(fused, [total, arguments[0], each])
        return total

    return types.float32(types.float32, types.UniTuple(types.float32, len(coefficients))), code


@instruction(lambda values: sum(1 << place for place in range(64) if values[place] < 0))
def signs(typing: Any, values: Any) -> Any:
    """A bit for each of the next 64 values of 32 bits that is negative."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.VectorType(cgutils.int32_t, 64)
        loaded = builder.load(builder.bitcast(arguments[0], kind.as_pointer()), align=4)
        return builder.bitcast(builder.icmp_signed("<", loaded, kind(0)), cgutils.intp_t)

    return types.int64(values), code


@instruction(np.fmax)
def larger(typing: Any, a: Any, b: Any) -> Any:
    """max(a, b), in the form that LLVM can vectorise over a loop."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        maximum = builder.module.declare_intrinsic("llvm.maxnum", [ir.DoubleType()], kind)
        return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))

    return types.float64(types.float64, types.float64), code


@instruction(lambda bits: (bits & -bits).bit_length() - 1)
def trailing_zeros(typing: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, given: builder.cttz(*given, cgutils.false_bit)


@intrinsic
def search_group(
    typing: Any, frame: Any, scores: Any, count: Any, first: Any, bars: Any, leaders: Any
) -> Any:
    """LLVM vectorises only inner loops, so this one over arms is given its vectors by hand."""
    whole = cgutils.intp_t
    floats, counters, indices = (
        ir.VectorType(each, GROUP) for each in (ir.DoubleType(), whole, cgutils.int32_t)
    )

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _, scores, count, first, bars, leaders = arguments
        load = builder.load

        def at(pointer: Any, kind: Any, offset: Any = first) -> Any:
            return builder.bitcast(builder.gep(pointer, [offset]), kind.as_pointer())

        def row(arm: Any) -> Any:
            offset = builder.add(builder.mul(arm, whole(frame.lanes)), first)
            return load(at(scores, floats, offset), align=8)

        def pick(order: str, a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(order, a, b), a, b)

        top = cgutils.alloca_once_value(builder, floats(-math.inf))
        with cgutils.for_range(builder, count) as loop:
            builder.store(pick(">", load(top), row(loop.index)), top)
        bar = pick("<", *(builder.fmul(load(top), floats(1 + each)) for each in (-TIE, TIE)))
        builder.store(bar, at(bars, floats), align=8)

        counter = cgutils.alloca_once_value(builder, counters(0))
        with cgutils.for_range(builder, count) as loop:
            mark = builder.add(builder.shl(loop.index, whole(32)), whole(1))
            mark = builder.insert_element(counters(None), mark, whole(0))
            marks = builder.shuffle_vector(mark, mark, indices(0))
            ties = builder.fcmp_unordered("<=", bar, row(loop.index))
            builder.store(
                builder.add(load(counter), builder.select(ties, marks, counters(0))), counter
            )
        tying = builder.trunc(load(counter), indices)
        leader = builder.trunc(builder.lshr(load(counter), counters(32)), indices)
        most = builder.select(builder.icmp_signed(">", count, whole(1)), indices(1), indices(0))
        tied = builder.icmp_signed(">", tying, most)
        builder.store(
            builder.select(tied, builder.neg(tying), leader), at(leaders, indices), align=4
        )
        return builder.zext(builder.bitcast(tied, ir.IntType(GROUP)), whole)

    return types.int64(frame, scores, types.int64, types.int64, bars, leaders), code
