"""Which threads run a call's blocks.

Numba's pool is the quickest to wake, but GNU OpenMP kills a forked child that uses it, the
workqueue layer aborts when two threads do, and on busy cores it stalls. In those cases Python
threads run the same compiled worker instead. They sleep while idle, and nobody waits for one that
has not started.
"""

import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import numba
import numpy as np

from .compiler import Array, jit
from .crowding import ACCOUNT, STALL_SECONDS
from .numba_internals import (
    KEEP_GIL,
    RELEASE_GIL,
    c_address,
    call_worker,
    mask_numba_threads,
    numba_thread_count,
)

# A call that stays on its thread keeps the GIL for this long. Other Python threads are held up by
# as much, but getting it back from a busy one takes 5 ms.
_BRIEF_SECONDS = 2.5e-4
# Less work than this does not repay waking Python threads: on idle cores, and on busy ones.
_PYTHON_THREADS_SECONDS = 2.5e-4
_CROWDED_THREADS_SECONDS = 2e-3

_PF_FORKNOEXEC = 0x40
_THREAD_NAME = "fastunsup"


@jit(parallel=True)
def _spread(worker: int, frame: int, threads: int) -> None:
    for _ in numba.prange(threads):
        call_worker(worker, frame)


@contextmanager
def start_method_left_open() -> Iterator[None]:
    """For a step that would fix multiprocessing's start method, which is the user's to choose."""
    undecided = multiprocessing.get_start_method(allow_none=True) is None
    yield
    if undecided:
        multiprocessing.set_start_method(None, force=True)


@cache
def threading_layer() -> str:
    """Start Numba's pool, and name its kind."""
    with start_method_left_open():
        numba.get_num_threads()
    return numba.threading_layer()


@cache
def spread_address() -> int:
    threading_layer()
    return c_address(_spread, numba.intp, numba.intp, numba.intp)


def _forked_before_import() -> bool:
    with suppress(OSError):
        flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
        return bool(int(flags) & _PF_FORKNOEXEC)
    return False


class _Pools:
    def __init__(self, forked: bool) -> None:
        self.forked = forked
        self.in_use = threading.Lock()
        self.python = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, _THREAD_NAME)

    def numba_is_safe(self) -> bool:
        if self.forked:
            return False
        if threading_layer() != "workqueue":
            return True
        # Our lock cannot stop another thread from entering a `prange` of its own.
        return sum(not t.name.startswith(_THREAD_NAME) for t in threading.enumerate()) == 1


_pools = _Pools(_forked_before_import())


def _renew_in_child() -> None:
    global _pools
    _pools = _Pools(forked=True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_in_child)


def _on_numba_threads(entry: Any, cursor: Array, cost: float, threads: int, args: Any) -> float:
    spread = spread_address()
    n_compiled = len(entry.overloads)
    began = perf_counter()
    if threads == numba.config.NUMBA_NUM_THREADS:
        entry(cursor, spread, threads, args)
    else:
        # Threads that are not masked wake and spin, even if the loop has nothing for them.
        unmasked = numba_thread_count()
        try:
            mask_numba_threads(threads)
            entry(cursor, spread, threads, args)
        finally:
            mask_numba_threads(unmasked)
    seconds = perf_counter() - began
    if seconds < STALL_SECONDS:
        ACCOUNT.unrecorded += seconds
    elif len(entry.overloads) == n_compiled:  # else the time went into compiling or loading
        _, _, worked, elapsed = cursor.tolist()
        working = seconds * worked / max(elapsed, 1)
        # A thread that was paused inside a block seems to have worked for longer than it did.
        ACCOUNT.record(min(working, cost), seconds - working)
    return seconds


def _on_python_threads(entry: Any, cursor: Array, threads: int, args: Any) -> None:
    helpers = []
    try:
        # During interpreter shutdown the pool refuses work, and this thread does it all.
        with suppress(RuntimeError):
            for _ in range(threads - 1):
                helpers.append(_pools.python.submit(entry, cursor, RELEASE_GIL, 1, args))
        entry(cursor, RELEASE_GIL, 1, args)
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()


def run_on_threads(
    entry: Any, first: int, stop: int, cost: float, threads: int, args: Any
) -> float:
    """Run blocks that would take one thread about `cost` seconds, and return the seconds taken.

    While another thread is using the pools, this one works alone.
    """
    cursor = np.array((first, stop, 0, 0))
    crowded = ACCOUNT.crowded
    shared = threads > 1 and not _pools.in_use.locked()
    if shared and not crowded and _pools.numba_is_safe():
        with _pools.in_use:  # `with`, unlike a non-blocking acquire, cannot leak it on Ctrl-C
            return _on_numba_threads(entry, cursor, cost, threads, args)
    began = perf_counter()
    if shared and cost > (_CROWDED_THREADS_SECONDS if crowded else _PYTHON_THREADS_SECONDS):
        with _pools.in_use:
            _on_python_threads(entry, cursor, min(threads, stop - first), args)
    else:
        entry(cursor, KEEP_GIL if cost < _BRIEF_SECONDS else RELEASE_GIL, 1, args)
    seconds = perf_counter() - began
    if crowded:
        ACCOUNT.record(seconds)
    return seconds
