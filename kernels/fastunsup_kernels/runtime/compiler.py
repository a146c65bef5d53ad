"""The compile decorator. Compile options are decided here and nowhere else."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .numba_internals import inline_overload, njit

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view for a kernel's input: code that writes to it does not compile."""
    view = array.view()
    view.setflags(False)  # type: ignore[call-arg]  # by keyword, it takes twice as long
    return view


def aligned_array(shape: tuple[int, ...], dtype: Any, make: Any = np.empty) -> Array:
    """An array that starts on a cache line, so that no vector in it straddles two."""
    size = math.prod(shape)
    itemsize = np.dtype(dtype).itemsize
    flat = make(size + 64 // itemsize, dtype)
    start = -flat.__array_interface__["data"][0] % 64 // itemsize
    return flat[start : start + size].reshape(shape)


def jit(
    function: Callable[..., Any] | None = None,
    *,
    entry: bool = False,
    allocates: bool = False,
    inline: bool = False,
    parallel: bool = False,
) -> Any:
    """Compile a function on first use, without the GIL and with IEEE arithmetic.

    Parameters
    ----------
    entry : bool
        Python calls it. Other functions get machine code only as part of their callers.
    allocates : bool
        It creates or returns arrays. Other functions skip reference counting, whose atomic
        operations would dominate a hot loop.
    inline : bool
        LLVM copies it into each caller, so that vectors stay in registers and constants fold.
    parallel : bool
        It holds a `prange`.
    """
    if function is None:
        return partial(jit, entry=entry, allocates=allocates, inline=inline, parallel=parallel)
    return njit(
        function,
        allocates=allocates or parallel,
        runnable=entry or parallel,
        parallel=parallel,
        forceinline=inline,
        no_cpython_wrapper=not entry,
        no_cfunc_wrapper=not parallel,
        nogil=True,
        error_model="numpy",
        fastmath=False,
    )


inline = partial(jit, inline=True)


def by_type(test: Callable[[Any], bool], then: Any, otherwise: Any) -> Any:
    """One function for compiled code: `then` if its first argument's Numba type passes `test`."""

    def either(*args: Any) -> Any:
        raise TypeError("Only compiled code can call this.")

    @inline_overload(either)
    def choose(*args: Any) -> Any:
        return (then if test(args[0]) else otherwise).py_func

    return either
