"""The compile decorator. Compile options are decided here and nowhere else."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from .numba_internals import njit

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """Kernels are compiled for each kind of array: read-only views keep that to one a dtype."""
    view = array.view()
    view.setflags(write=False)
    return view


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
