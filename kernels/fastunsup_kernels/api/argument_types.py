"""Checks on the arrays that users pass to public kernels, made when compiling."""

from typing import Any

from numba import types
from numba.extending import intrinsic

READ = False
WRITTEN = True


def _expect(array: Any, ndim: Any, written: Any, dtypes: tuple[Any, ...]) -> Any:
    if not isinstance(ndim, types.Literal):
        return None  # Numba tries again with the constants' values
    if not (
        isinstance(array, types.Array)
        and (array.layout, array.ndim) == ("C", ndim.literal_value)
        and array.dtype in dtypes
        and (array.mutable or not written.literal_value)
    ):
        kind = f"{'writable, ' * written.literal_value}{ndim.literal_value}-dimensional"
        # After a TypingError, Numba would go on to compile the callees for this array.
        raise TypeError(
            f"Expected a {kind}, C-contiguous array of {' or '.join(map(str, dtypes))}, "
            f"got {array}."
        )
    return types.void(array, ndim, written), lambda context, *_: context.get_dummy_value()


@intrinsic(prefer_literal=True)
def expect_floats(typing: Any, array: Any, ndim: Any, written: Any) -> Any:
    return _expect(array, ndim, written, (types.float32, types.float64))


@intrinsic(prefer_literal=True)
def expect_integers(typing: Any, array: Any, ndim: Any, written: Any) -> Any:
    return _expect(array, ndim, written, (types.int32, types.int64))


@intrinsic
def expect_same_dtype(typing: Any, first: Any, second: Any) -> Any:
    if first.dtype != second.dtype:
        raise TypeError(f"Expected arrays of one dtype, got {first.dtype} and {second.dtype}.")
    return types.void(first, second), lambda context, *_: context.get_dummy_value()
