"""Named access to raw memory inside kernels.

State is laid out as [field, item, lane], which vectorises. A record gives `arms[3].mean` for
that layout: it compiles to one load, with no reference counts and no wrapping of indices.
"""

import ctypes
import functools
import hashlib
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, overload_method, register_model, type_callable

from multiarm.jit import interpreted
from multiarm.jit.compiler import callbacks, instruction

Record = Any  # a view of one item, or of the first of several, inside a kernel
Pointer = Any
START, STRIDE, SIZE, INDEX = range(4)  # the members of a compiled record

# The types of a block's fields that point at arrays.
Doubles = Annotated[Any, types.CPointer(types.float64)]
Blocks = Annotated[Any, types.CPointer(types.CPointer(types.float64))]
Singles = Annotated[Any, types.CPointer(types.float32)]
Integers = Annotated[Any, types.CPointer(types.int64)]
Indices = Annotated[Any, types.CPointer(types.int32)]
Keys = Annotated[Any, types.CPointer(types.uint32)]


class RecordType(types.Type):
    """The Numba type of a record: fields of eight bytes, floats unless a type is given.

    Besides its fields a record has `index`, its item's number, and the constant `lanes`.
    The fields of a `fixed` record do not change while a kernel runs, so reads leave loops.
    `same` maps a name to a field that is known to equal it, and is used in its place.
    `nans` says of some fields whether they are NaN, so that tests for that compile away.
    `buffers` are arrays of floats. Each takes two more rows, for its address and its length.
    The items of a `checked` record are indexed as a list's are, for code that is not ours.
    """

    def __init__(
        self,
        fields: Iterable[str],
        lanes: int = 1,
        *,
        fixed: bool = False,
        checked: bool = False,
        same: Mapping[str, str] = {},
        buffers: Iterable[str] = (),
        nans: Mapping[str, bool | None] = {},
    ) -> None:
        typed = fields if isinstance(fields, Mapping) else dict.fromkeys(fields, types.float64)
        typed = dict(typed)
        for name in buffers:
            typed |= {name: types.float64[::1], f"{name}_length_": types.float64}
        typed |= dict.fromkeys(same, types.float64)
        self.fields, self.lanes, self.fixed, self.checked = typed, lanes, fixed, checked
        self.rows = {name: list(typed).index(same.get(name, name)) for name in typed}
        self.nans = nans
        described = repr((typed, self.rows, lanes, fixed, checked, nans))
        # A short name, since it is part of the name of every function that takes the record.
        super().__init__(f"Record_{hashlib.sha256(described.encode()).hexdigest()[:16]}")


class Block(ctypes.Structure):
    """Values that Python shares with kernels by address. A subclass annotates its fields."""

    @classmethod
    def layout(cls, lanes: int = 1, floats: Iterable[str] = (), **options: Any) -> RecordType:
        """The type of the block's record, with some more `floats` after its own fields."""
        scalars = {int: types.int64, float: types.float64}
        fields = {**cls.__annotations__, **dict.fromkeys(floats, float)}.items()
        typed = {name: scalars.get(kind) or kind.__metadata__[0] for name, kind in fields}
        return RecordType(typed, lanes, **options)

    def point(self, **arrays: np.ndarray) -> None:
        """Point fields at contiguous arrays, and keep those alive."""
        self.__dict__.setdefault("arrays", {}).update(arrays)
        for name, array in arrays.items():
            setattr(self, name, address_of(array))

    def allocate(self, **counts: int) -> dict[str, np.ndarray]:
        """Point fields at zeros, each on a cache line. They share one array, made at once."""
        kinds = {name: _item_kind(type(self), name) for name in counts}
        sizes = {name: (counts[name] * kinds[name].itemsize + 63) & -64 for name in counts}
        room, start = aligned(sum(sizes.values()) // 8), 0
        address, arrays = address_of(room), self.__dict__.setdefault("arrays", {})
        for name, count in counts.items():
            arrays[name] = np.ndarray(count, kinds[name], room, start)
            setattr(self, name, address + start)
            start += sizes[name]
        return arrays

    @property
    def address(self) -> int:
        return ctypes.addressof(self)


@functools.cache
def _item_kind(block: Any, field: str) -> np.dtype:
    return np.dtype(str(block.__annotations__[field].__metadata__[0].dtype))


def address_of(array: np.ndarray) -> int:
    try:  # several times quicker, but only for an array that is writable, whole and not empty
        return ctypes.addressof(ctypes.c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return array.ctypes.data


def aligned(shape: int | tuple[int, ...], kind: type = float) -> np.ndarray:
    """Zeros that start on a cache line. NumPy's own make every other vector load straddle two."""
    size = math.prod(shape) if isinstance(shape, tuple) else shape
    if size < 16:
        return np.zeros(shape, kind)
    room: np.ndarray = np.zeros(size + 16, kind)
    return room[-address_of(room) % 64 // room.itemsize :][:size].reshape(shape)


def shared(block: Any) -> Any:
    """Decorate a Block, to lay its annotated fields out in memory."""
    block._fields_ = [
        (name, ctypes.c_double if kind is float else ctypes.c_int64)
        for name, kind in block.__annotations__.items()
    ]
    return block


def method(function: Callable[[Record], Any]) -> Callable[[Record], Any]:
    """Let hooks call a function of a record as its method."""
    overload_method(RecordType, function.__name__, strict=False, jit_options={"forceinline": True})(
        lambda run: None if function.__name__ in run.fields else function
    )
    interpreted.METHODS[function.__name__] = function
    return function


@register_model(RecordType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, layout: RecordType) -> None:
        counts = [(name, types.int64) for name in ("stride", "size", "index")]
        super().__init__(manager, layout, [("start", types.CPointer(types.float64)), *counts])


@infer_getattr
class _Attributes(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, layout: RecordType, name: str) -> Any:
        return types.int64 if name in ("lanes", "index") else layout.fields.get(name)


def _slot(context: Any, builder: Any, layout: RecordType, value: Any, name: str) -> Any:
    offset = builder.mul(builder.extract_value(value, STRIDE), cgutils.intp_t(layout.rows[name]))
    slot = builder.gep(builder.extract_value(value, START), [offset], inbounds=True)
    if isinstance(layout.fields[name], types.Array):
        return slot
    return builder.bitcast(slot, context.get_value_type(layout.fields[name]).as_pointer())


@lower_getattr_generic(RecordType)
def _read(context: Any, builder: Any, layout: RecordType, value: Any, name: str) -> Any:
    if name == "lanes":
        return cgutils.intp_t(layout.lanes)
    if name == "index":
        return builder.extract_value(value, INDEX)
    loaded = builder.load(_slot(context, builder, layout, value, name))
    if isinstance(kind := layout.fields[name], types.Array):
        length = builder.load(_slot(context, builder, layout, value, f"{name}_length_"))
        address, length = (builder.fptosi(each, cgutils.intp_t) for each in (loaded, length))
        array, size = context.make_array(kind)(context, builder), cgutils.intp_t(8)
        start = builder.inttoptr(address, array.data.type)
        context.populate_array(
            array, data=start, shape=[length], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()
    if layout.fixed:
        loaded.set_metadata("invariant.load", builder.module.add_metadata([]))
    if layout.nans.get(name):
        return ir.DoubleType()(math.nan)
    if layout.nans.get(name) is False:
        builder.assume(builder.fcmp_ordered("ord", loaded, loaded))
    return loaded


@lower_setattr_generic(RecordType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    layout, given = signature.args
    if isinstance(layout.fields[name], types.Array):
        raise TypingError(f"'{name}' is a buffer, so assign to its items, as in {name}[:] = 0")
    value = context.cast(builder, arguments[1], given, layout.fields[name])
    builder.store(value, _slot(context, builder, layout, arguments[0], name))


@type_callable(operator.getitem)
def _item_type(context: Any) -> Any:
    return lambda record, index: record if isinstance(record, RecordType) else None


@lower_builtin(operator.getitem, RecordType, types.Integer)
def _item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    layout, kind = signature.args
    record, index = arguments[0], context.cast(builder, arguments[1], kind, types.int64)
    if layout.checked:
        size = builder.extract_value(record, SIZE)
        from_end = builder.icmp_signed("<", index, cgutils.intp_t(0))
        index = builder.select(from_end, builder.add(index, size), index)
        with cgutils.if_unlikely(builder, builder.icmp_unsigned(">=", index, size)):
            context.call_conv.return_user_exc(builder, IndexError, ("There is no such arm.",))
    offset = builder.mul(index, cgutils.intp_t(layout.lanes))
    start = builder.gep(builder.extract_value(record, START), [offset], inbounds=True)
    return builder.insert_value(builder.insert_value(record, start, START), index, INDEX)


@type_callable(len)
def _size_type(context: Any) -> Any:
    return lambda record: types.int64 if isinstance(record, RecordType) else None


@lower_builtin(len, RecordType)
def _size(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], SIZE)


def _view_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    _, start, *rest = arguments
    lane, stride, size = rest or map(cgutils.intp_t, (0, 1, 1))
    if not rest:
        start = builder.inttoptr(start, ir.DoubleType().as_pointer())
    start = builder.gep(start, [lane], inbounds=True)
    return cgutils.make_anonymous_struct(builder, [start, stride, size, cgutils.intp_t(0)])


@instruction(lambda kind, start, lane, *shape: interpreted.Record(kind, start.address, *shape))
def view(typing: Any, layout: Any, start: Any, lane: Any, stride: Any, size: Any) -> Any:
    """One lane of `size` items whose fields lie `stride` floats apart."""
    return layout.instance_type(layout, start, *[types.int64] * 3), _view_code


@instruction(interpreted.Record)
def block_at(typing: Any, layout: Any, address: Any) -> Any:
    """The record whose fields lie side by side at an address."""
    return layout.instance_type(layout, types.int64), _view_code


@instruction(interpreted.Pointer.shifted)
def shifted(typing: Any, pointer: Any, count: Any) -> Any:
    """The pointer `count` elements further on."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]], inbounds=True)

    return pointer(pointer, types.int64), code


@instruction(lambda kind, count: np.zeros(count, kind), literal=True)
def local(typing: Any, kind: Any, count: Any) -> Any:
    """A constant number of values on the stack, where LLVM can see that nothing overlaps them."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        each = context.get_value_type(kind.instance_type)
        start = cgutils.alloca_once(builder, each, count.literal_value)
        start.align = 32
        return start

    return types.CPointer(kind.instance_type)(kind, count), code


@instruction(lambda callback, address, orders: callbacks[callback - 1](address, orders))
def call(typing: Any, callback: Any, address: Any, orders: Any) -> Any:
    """Call what `compiler.callback` compiled, by its address."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(cgutils.intp_t, [cgutils.intp_t] * 2).as_pointer()
        return builder.call(builder.inttoptr(arguments[0], kind), arguments[1:])

    return types.int64(types.int64, types.int64, types.int64), code
