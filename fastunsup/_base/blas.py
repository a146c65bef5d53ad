"""Temporary limits on BLAS's threads.

On one thread, small steps have the same bits on any machine's thread count, and BLAS's idle threads
do not spin against the kernels' own between the steps of a loop.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401 (loads SciPy's own BLAS, for the controller to find)
from threadpoolctl import OpenBLASController, ThreadpoolController

from fastunsup_kernels.runtime.crowding import ACCOUNT
from fastunsup_kernels.runtime.limits import SERIAL

from .cpus import process_thread_count
from .load import free_cpus

# Below this many multiplications, a step is over before other threads could help.
SMALL = 1e8
# Below this many, BLAS uses one thread by itself, and asking it to would take longer than the step.
_TINY = 4096
_MACHINE_CPUS = os.cpu_count() or 1


@cache
def _libraries(per_thread: bool) -> list[Any]:
    """Those whose limit is each thread's own, or else those whose limit is the process's."""
    return [
        library
        for library in ThreadpoolController().select(user_api="blas").lib_controllers
        if per_thread == (library.internal_api == "mkl" or _is_on_openmp(library))
    ]


def _is_on_openmp(library: Any) -> bool:
    return library.internal_api == "openblas" and library.threading_layer == "openmp"


def _set_counts(libraries: list[Any], counts: list[int]) -> None:
    for library, count in zip(libraries, counts, strict=True):
        # threadpoolctl would let only the thread that set a limit lift it.
        OpenBLASController.clear_controlling_thread(force=True)
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


class _SharedLimit:
    """The least that any holder asks for. The last to leave restores the user's counts."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # for this bookkeeping, never for a step
        self._holders: dict[object, int] = {}
        self._found: list[int] = []
        self._counts: list[int] = []

    def _apply(self) -> None:
        libraries = _libraries(False)
        now = [library.num_threads for library in libraries]
        if now != self._counts:  # the user's own setting
            self._found = now
        self._counts = [min([found, *self._holders.values()]) for found in self._found]
        if self._counts != now:
            _set_counts(libraries, self._counts)

    def hold(self, holder: object, count: int) -> None:
        with self._lock:
            self._holders[holder] = count
            self._apply()

    def release(self, holder: object) -> None:
        with self._lock:
            if self._holders.pop(holder, None):
                self._apply()

    def renew_in_child(self) -> None:
        """The threads that held it are gone, and would never leave."""
        self._lock = threading.RLock()
        if self._holders:
            self._holders.clear()
            self._apply()


_shared = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.renew_in_child)
if SERIAL:
    for _each in *_libraries(False), *_libraries(True):
        _set_counts([_each], [1])


@contextmanager
def _at_most(count: int) -> Iterator[None]:
    own = _libraries(True)
    found = [library.num_threads for library in own]
    holder = object()
    try:
        _shared.hold(holder, count)
        for library, before in zip(own, found, strict=True):
            library.set_num_threads(min(before, count))
        yield
    finally:
        for library, before in zip(own, found, strict=True):
            library.set_num_threads(before)
        _shared.release(holder)


def blas_threads(multiplications: float = 0) -> AbstractContextManager[None]:
    """One thread for a small step, which must call no user's code; for others, those allowed."""
    if 0 < multiplications < _TINY:
        return nullcontext()
    count = 1 if multiplications <= SMALL else process_thread_count()
    return _at_most(count) if count < _MACHINE_CPUS else nullcontext()


def lapack_threads(multiplications: float) -> AbstractContextManager[None]:
    """As `blas_threads`, but a large step gets only the cores that other work leaves free.

    LAPACK's threads meet once a column, and on a shared core each meeting can take a time slice.
    """
    if multiplications <= SMALL:
        return blas_threads(multiplications)
    return _at_most(1 if ACCOUNT.crowded else min(free_cpus(), process_thread_count()))
