"""Moving vectors between registers and C-contiguous arrays, at offsets into the flattened array.

Under ``NUMBA_BOUNDSCHECK=1`` every access here is checked, like Numba's own indexing.
"""

import sys
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..runtime import Array, inline
from ..runtime.numba_internals import (
    array_parts,
    bounds_checked,
    check_indices,
    new_array,
    unpack_tuple,
)
from .arithmetic import cast, lanes
from .type import (
    REGISTER_BYTES,
    Vector,
    VectorType,
    call_lanewise,
    call_llvm,
    coerce,
    concatenate,
    shuffle,
    type_suffix,
    vector_like,
)

_INT32 = ir.IntType(32)
# Shuffles are cheapest within 16 bytes on every CPU, so transposes work on pieces of that size.
_PIECE_BYTES = 16


class _Memory:
    """An array argument, while code is emitted."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        if kind.layout != "C":
            raise TypeError("Vector loads and stores need a C-contiguous array.")
        self.context = context
        self.builder = builder
        self.data, self.shape, self.size = array_parts(context, builder, kind, value)
        self.element = context.get_data_type(kind.dtype)

    def check(self, offset: Any, first: Any, stop: Any) -> None:
        """Check the elements from ``offset + first`` up to ``offset + stop``, if there are any."""
        if bounds_checked(self.context):
            builder = self.builder
            with builder.if_then(builder.icmp_signed("<", first, stop)):
                ends = first, builder.sub(stop, stop.type(1))
                check_indices(
                    self.context, builder, [builder.add(offset, e) for e in ends], self.size
                )

    def pointer(self, offset: Any, count: int) -> Any:
        kind = ir.VectorType(self.element, count).as_pointer()
        return self.builder.bitcast(self.builder.gep(self.data, [offset]), kind)

    def pointers(self, offsets: list[Any], count: int) -> list[Any]:
        """To `count` elements at each offset, checked."""
        if bounds_checked(self.context):
            lasts = [self.builder.add(at, at.type(count - 1)) for at in offsets if count > 1]
            check_indices(self.context, self.builder, offsets + lasts, self.size)
        return [self.pointer(at, count) for at in offsets]

    def load_each(self, offsets: list[Any], count: int) -> list[Any]:
        return [self.builder.load(pointer, align=1) for pointer in self.pointers(offsets, count)]

    def load(self, offset: Any, count: int) -> Any:
        return self.load_each([offset], count)[0]

    def store(self, offset: Any, vector: Any) -> None:
        self.builder.store(vector, self.pointers([offset], vector.type.count)[0], align=1)

    def lane_offsets(self, rows: Any, column: Any) -> list[Any]:
        """Where ``array[row, column]`` lies for each lane's row; a flat array is one column."""
        builder = self.builder
        shape = self.shape
        stride = shape[1] if len(shape) == 2 else shape[0].type(1)
        lanes = (builder.extract_element(rows, _INT32(i)) for i in range(rows.type.count))
        return [
            builder.add(builder.mul(builder.sext(row, stride.type), stride), column)
            for row in lanes
        ]

    def masked_pointer(self, offset: Any, count: int, first: Any, stop: Any) -> tuple[Any, Any]:
        """A pointer, and the mask of the lanes from `first` up to `stop`."""
        context = self.context
        builder = self.builder
        ends = [call_lanewise(builder, "smax", end.type(0), end) for end in (first, stop)]
        ends = [call_lanewise(builder, "smin", end.type(count), end) for end in ends]
        self.check(offset, *ends)
        width = 8 * context.get_abi_sizeof(self.element)
        kind = VectorType(types.Integer.from_bitwidth(width), count)
        numbers = context.get_value_type(kind)(list(range(count)))
        low, high = (coerce(context, builder, end, types.intp, kind) for end in ends)
        mask = builder.and_(
            builder.icmp_signed(">=", numbers, low), builder.icmp_signed("<", numbers, high)
        )
        return self.pointer(offset, count), mask


@intrinsic
def empty(typing: Any, shape: Any, dtype: Any) -> Any:
    """An array that starts on a cache line. Far quicker to compile than `np.empty`.

    `shape` is a tuple. `dtype` is a scalar type such as `np.int32`, or an array to take it from.
    """
    kind = types.Array(dtype.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return new_array(context, builder, kind, unpack_tuple(builder, values[0]))

    return kind(types.UniTuple(types.intp, len(shape)), dtype), emit


@intrinsic
def view_as(typing: Any, array: Any, dtype: Any) -> Any:
    """The same memory as another dtype of the same size, for a function that does not allocate."""
    kind = array.copy(dtype=dtype.dtype)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source = _Memory(context, builder, array, values[0])
        return new_array(context, builder, kind, source.shape, source.data)

    return kind(array, dtype), emit


@intrinsic
def flat_view(typing: Any, array: Any) -> Any:
    """The same memory as one row, for a function that does not allocate."""
    kind = array.copy(ndim=1)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        source = _Memory(context, builder, array, values[0])
        return new_array(context, builder, kind, [source.size], source.data)

    return kind(array), emit


@intrinsic
def element(typing: Any, array: Any, offset: Any) -> Any:
    """One element, without the cost of allowing for a negative index."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        single = _Memory(context, builder, array, values[0]).load(values[1], 1)
        return builder.extract_element(single, _INT32(0))

    return array.dtype(array, types.intp), emit


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    kind = vector_like(array)
    return kind(array, types.intp), lambda context, builder, _, values: _Memory(
        context, builder, array, values[0]
    ).load(values[1], kind.lanes)


@intrinsic
def load_as(typing: Any, like: Any, array: Any, offset: Any) -> Any:
    """As many elements as `like` has lanes, in the array's own dtype."""
    kind = VectorType(array.dtype, vector_like(like).lanes)
    return kind(like, array, types.intp), lambda context, builder, _, values: _Memory(
        context, builder, array, values[1]
    ).load(values[2], kind.lanes)


@intrinsic
def load_first(typing: Any, like: Any, array: Any, offset: Any, count: Any) -> Any:
    """As `load_as`, but reads at most `count` elements and leaves the other lanes zero."""
    kind = VectorType(array.dtype, vector_like(like).lanes)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = _Memory(context, builder, array, values[1])
        pointer, mask = memory.masked_pointer(values[2], kind.lanes, values[3].type(0), values[3])
        zeros = context.get_value_type(kind)(None)
        operands = pointer, _INT32(1), mask, zeros
        return call_llvm(
            builder, f"masked.load.{type_suffix(zeros.type)}.p0", zeros.type, *operands
        )

    return kind(like, array, types.intp, types.intp), emit


@inline
def load_doubles(array: Array, offset: int, count: int) -> Vector:
    """A float64 vector of at most `count` elements, followed by zeros."""
    if count >= lanes(np.float64):
        return cast(load_as(np.float64, array, offset), np.float64)
    return cast(load_first(np.float64, array, offset, count), np.float64)


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        _Memory(context, builder, array, values[0]).store(*values[1:])

    return types.void(array, types.intp, VectorType(array.dtype, vector.lanes)), emit


@intrinsic
def store_lanes(typing: Any, array: Any, offset: Any, vector: Any, first: Any, stop: Any) -> Any:
    """As `store`, but writes only the lanes from `first` up to `stop`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = _Memory(context, builder, array, values[0])
        pointer, mask = memory.masked_pointer(values[1], vector.lanes, values[3], values[4])
        operands = values[2], pointer, _INT32(1), mask
        call_llvm(
            builder, f"masked.store.{type_suffix(values[2].type)}.p0", ir.VoidType(), *operands
        )

    kind = VectorType(array.dtype, vector.lanes)
    return types.void(array, types.intp, kind, types.intp, types.intp), emit


@inline
def store_first(array: Array, offset: int, vector: Vector, count: int) -> None:
    """Store at most `count` lanes. A whole vector takes no mask, which some CPUs are slow at."""
    if count >= lanes(vector):
        store(array, offset, vector)
    else:
        store_lanes(array, offset, vector, 0, count)


@intrinsic
def gather(typing: Any, array: Any, rows: Any, column: Any) -> Any:
    """``array[row, column]`` for each lane's row, or ``array[row + column]`` if it is flat.

    Scalar loads: gather instructions are slower on many CPUs, and absent on others.
    """
    kind = VectorType(array.dtype, rows.lanes)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = _Memory(context, builder, array, values[0])
        return concatenate(builder, memory.load_each(memory.lane_offsets(*values[1:]), 1))

    return kind(array, rows, types.intp), emit


@intrinsic
def scatter(typing: Any, array: Any, rows: Any, column: Any, vector: Any) -> Any:
    """The reverse of `gather`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = _Memory(context, builder, array, values[0])
        for lane, pointer in enumerate(memory.pointers(memory.lane_offsets(*values[1:3]), 1)):
            builder.store(shuffle(builder, values[3], values[3], [lane]), pointer, align=1)

    return types.void(array, rows, types.intp, VectorType(array.dtype, rows.lanes)), emit


@intrinsic
def append_lanes(typing: Any, array: Any, count: Any, first: Any, mask: Any) -> Any:
    """Append ``first + lane`` to ``array[:count]`` for each lane in `mask`, without a branch.

    Returns the new count. Up to a vector's worth of elements past it are overwritten.
    """
    lanes_of_byte = [
        int.from_bytes(bytes(i for i in range(8) if byte >> i & 1), sys.byteorder)
        for byte in range(256)
    ]

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory, kind = _Memory(context, builder, array, values[0]), VectorType(array.dtype, 8)
        entries = ir.ArrayType(ir.IntType(64), 256)(lanes_of_byte)
        table = context.insert_unique_const(builder.module, "lanes_of_byte", entries)
        count = values[1]
        flags = builder.zext(builder.bitcast(values[3], ir.IntType(mask.lanes)), count.type)
        for shift in map(count.type, range(0, mask.lanes, 8)):
            byte = builder.and_(builder.lshr(flags, shift), count.type(255))
            entry = builder.load(builder.gep(table, [count.type(0), byte]))
            packed = builder.bitcast(entry, ir.VectorType(ir.IntType(8), 8))
            start = coerce(context, builder, builder.add(values[2], shift), types.intp, kind)
            numbers = builder.add(builder.zext(packed, start.type), start)
            memory.store(count, numbers)
            count = builder.add(count, builder.ctpop(byte))
        return count

    return types.intp(array, types.intp, types.intp, mask), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching an element into the cache. Any offset is safe."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = _Memory(context, builder, array, values[0]).pointer(values[1], 1)
        operands = (
            builder.bitcast(pointer, ir.IntType(8).as_pointer()),
            _INT32(0),
            _INT32(3),
            _INT32(1),
        )
        call_llvm(builder, "prefetch.p0", ir.VoidType(), *operands)

    return types.void(array, types.intp), emit


@intrinsic
def load_columns(typing: Any, array: Any, rows: Any, column: Any) -> Any:
    """``gather(array, rows, column + j)`` for ``j`` up to ``16 // itemsize``, by transposing."""
    count = 8 * _PIECE_BYTES // array.dtype.bitwidth
    register = min(8 * REGISTER_BYTES // array.dtype.bitwidth, rows.lanes)
    kind = types.UniTuple(VectorType(array.dtype, rows.lanes), count)

    def interleave(builder: Any, a: Any, b: Any, half: int) -> Any:
        starts = range(half * count // 2, register, count)
        order = [s + i + side for s in starts for i in range(count // 2) for side in (0, register)]
        return shuffle(builder, a, b, order)

    def transpose(builder: Any, pieces: list[Any]) -> list[Any]:
        parts = [concatenate(builder, pieces[row::count]) for row in range(count)]
        for _ in range(count.bit_length() - 1):
            pairs = zip(parts[: count // 2], parts[count // 2 :], strict=True)
            parts = [interleave(builder, a, b, half) for a, b in pairs for half in (0, 1)]
        return parts

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = _Memory(context, builder, array, values[0])
        starts = memory.lane_offsets(*values[1:])
        registers = []
        for first in range(0, len(starts), register):
            pieces = memory.load_each(starts[first : first + register], count)
            registers.append(transpose(builder, pieces))
        columns = [concatenate(builder, list(parts)) for parts in zip(*registers, strict=True)]
        return context.make_tuple(builder, kind, columns)

    return kind(array, rows, types.intp), emit
