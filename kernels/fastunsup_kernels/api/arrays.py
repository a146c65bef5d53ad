"""Users' arrays, which may have any layout and may share memory."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from ..runtime import Array, inline, jit, read_only
from ..runtime.numba_internals import array_span
from ..vector import empty


@intrinsic
def overlap(typing: Any, first: Any, second: Any) -> Any:
    """Whether their ranges of addresses meet, as `numpy.may_share_memory` says."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        low, high = array_span(context, builder, first, values[0])
        start, stop = array_span(context, builder, second, values[1])
        return builder.and_(
            builder.icmp_unsigned("<", low, stop), builder.icmp_unsigned("<", start, high)
        )

    return types.boolean(first, second), emit


@jit(allocates=True)
def contiguous(array: Array) -> Array:
    """Read-only, and copied only if it has to be."""
    return read_only(np.ascontiguousarray(array))


@inline
def fill(out: Array, value: Any) -> None:
    for at in range(np.uintp(len(out))):
        out[at] = value


@inline
def copy_into(out: Array, values: Array) -> None:
    for at in range(np.uintp(len(out))):
        out[at] = values[at]


@inline
def copy_rows_into(out: Array, values: Array) -> None:
    for i in range(len(out)):
        copy_into(out[i], values[i])


@jit(allocates=True)
def as_doubles(X: Array) -> Array:
    """A contiguous, read-only copy of a table in float64."""
    copy = empty(X.shape, np.float64)
    copy_rows_into(copy, X)
    return read_only(copy)
