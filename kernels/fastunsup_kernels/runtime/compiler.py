"""The compile decorator. Compile options are decided here and nowhere else."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from numpy.typing import NDArray

from .numba_internals import as_read_only, compile_as, inline_overload, njit

Array = NDArray[Any]
_Function = TypeVar("_Function", bound=Callable[..., Any])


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


def driver(function: _Function) -> _Function:
    """A step of a method, written once for Python and for compiled code.

    Python runs it as it stands, so its kernels use threads and Ctrl-C is seen. Compiled callers get
    it compiled, and its kernels run on their thread.
    """
    compile_as(function, jit(function, allocates=True))
    return function


def stands_in_for(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Give a Python function that a driver calls another body in compiled code."""

    def register(compiled: Any) -> Any:
        compile_as(function, compiled)
        return compiled

    return register


@stands_in_for(read_only)
@jit(allocates=True)
def _read_only(array: Array) -> Array:
    return as_read_only(array)


def by_first_type(pick: Callable[[Any], Callable[..., Any]]) -> Any:
    """One function for compiled code, whose body `pick` gives from its first argument's type."""

    def either(*args: Any) -> Any:
        raise TypeError("Only compiled code can call this.")

    inline_overload(either)(lambda *args: pick(args[0]))
    return either


def by_type(test: Callable[[Any], bool], then: Any, otherwise: Any) -> Any:
    """`then` if the first argument's Numba type passes `test`. Both must count no references."""
    return by_first_type(lambda kind: (then if test(kind) else otherwise).py_func)


def by_class(functions: dict[type, Any]) -> Any:
    """The compiled function for the class of the first argument, which is a named tuple."""

    def pick(kind: Any) -> Callable[..., Any]:
        chosen = functions[kind.instance_class]
        return lambda *args: chosen(*args)

    chosen_call = by_first_type(pick)
    return inline(lambda *args: chosen_call(*args))
