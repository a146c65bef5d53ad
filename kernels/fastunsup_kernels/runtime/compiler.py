"""The compile decorator. Compile options are decided here and nowhere else."""

from collections.abc import Callable
from functools import partial
from typing import Any

from numpy.typing import NDArray

from .numba_internals import inline_overload, njit

Array = NDArray[Any]


def read_only(array: Array) -> Array:
    """A view for a kernel's input: code that writes to it does not compile."""
    view = array.view()
    view.setflags(False)  # type: ignore[call-arg]  # by keyword, it takes twice as long
    return view


def jit(
    function: Callable[..., Any] | None = None,
    *,
    entry: bool = False,
    keeps_gil: bool = False,
    allocates: bool = False,
    inline: bool = False,
    parallel: bool = False,
) -> Any:
    """Compile a function on first use, without the GIL and with IEEE arithmetic.

    Parameters
    ----------
    entry : bool
        Python calls it. Other functions get machine code only as part of their callers.
    keeps_gil : bool
        An entry that is always brief. Getting the GIL back from a busy thread takes 5 ms.
    allocates : bool
        It creates or returns arrays. Other functions skip reference counting, whose atomic
        operations would dominate a hot loop.
    inline : bool
        LLVM copies it into each caller, so that vectors stay in registers and constants fold.
    parallel : bool
        It holds a `prange`.
    """
    if function is None:
        options: Any = {"allocates": allocates, "inline": inline, "parallel": parallel}
        return partial(jit, entry=entry, keeps_gil=keeps_gil, **options)
    return njit(
        function,
        allocates=allocates or parallel,
        runnable=entry or parallel,
        parallel=parallel,
        forceinline=inline,
        no_cpython_wrapper=not entry,
        no_cfunc_wrapper=not parallel,
        nogil=not keeps_gil,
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
