"""The compile decorator. Compile options are decided here and nowhere else."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from .numba_internals import njit

Array = NDArray[Any]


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
        Python calls it. Other functions are spared the wrapper, and its compile time.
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
        # The cache is stamped with this package's source, so it cannot vouch for other code.
        cache=function.__module__.startswith("fastunsup_kernels."),
        parallel=parallel,
        forceinline=inline,
        no_cpython_wrapper=not entry,
        no_cfunc_wrapper=not parallel,
        nogil=True,
        error_model="numpy",
        fastmath=False,
    )


inline = partial(jit, inline=True)
