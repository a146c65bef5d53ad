"""Checks on the arrays that users pass to public kernels, made when compiling."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _expect(array: Any, dtypes: tuple[Any, ...]) -> Any:
    if not (isinstance(array, types.Array) and array.layout == "C" and array.dtype in dtypes):
        wanted = " or ".join(map(str, dtypes))
        # After a TypingError, Numba would go on to compile the callees for this array.
        raise TypeError(f"Expected a C-contiguous array of {wanted}, got {array}.")
    return types.void(array), lambda context, *_: context.get_dummy_value()


@intrinsic
def expect_floats(typing: Any, array: Any) -> Any:
    return _expect(array, (types.float32, types.float64))


@intrinsic
def expect_integers(typing: Any, array: Any) -> Any:
    return _expect(array, (types.int32, types.int64))
