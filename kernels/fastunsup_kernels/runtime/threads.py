"""How many threads a call gets, and which pool can safely provide them.

Numba's pool is the quickest to wake, but GNU OpenMP kills a forked child that uses it and the
workqueue layer aborts when two threads do. In those cases Python threads run the same compiled
worker instead, so that neither a notebook nor a forked child gives up its cores.
"""

import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba

from .compiler import Array, jit
from .numba_internals import c_address, call_worker, numba_thread_count

# For servers that fork workers: no pool is ever started.
SERIAL = os.environ.get("FASTUNSUP_SERIAL", "").lower() not in ("", "0", "false", "no", "off")

_PF_FORKNOEXEC = 0x40
_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)


class limit_threads:
    """Cap this thread's kernels: None and -1 mean all of Numba's threads, -2 all but one.

    A class, because a generator would add two microseconds to every call for one row.
    """

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs == 0:
            raise ValueError("n_jobs must not be 0: give a count, or None for all threads.")
        self._n_jobs = n_jobs

    def __enter__(self) -> None:
        if self._n_jobs is not None:
            self._token = _n_jobs.set(int(self._n_jobs))

    def __exit__(self, *_: object) -> None:
        if self._n_jobs is not None:
            _n_jobs.reset(self._token)


def thread_count() -> int:
    available = 1 if SERIAL else numba_thread_count()
    n_jobs = _n_jobs.get()
    if n_jobs is None:
        return available
    return min(n_jobs, available) if n_jobs > 0 else max(available + 1 + n_jobs, 1)


@jit(parallel=True)
def _spread(worker: int, frame: int, threads: int) -> None:
    for _ in numba.prange(threads):
        call_worker(worker, frame)


@cache
def threading_layer() -> str:
    """Start Numba's pool, and name its kind."""
    # Starting it fixes multiprocessing's start method, which is the user's to choose.
    undecided = multiprocessing.get_start_method(allow_none=True) is None
    numba.get_num_threads()
    if undecided:
        multiprocessing.set_start_method(None, force=True)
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
        self.python = ThreadPoolExecutor(numba.config.NUMBA_NUM_THREADS, "fastunsup")

    def numba_is_safe(self) -> bool:
        if self.forked:
            return False
        # Our lock cannot stop another thread from entering a `prange` of its own.
        return threading_layer() != "workqueue" or threading.active_count() == 1

    def run(self, entry: Callable[..., None], cursor: Array, threads: int, args: Any) -> None:
        if self.numba_is_safe():
            entry(cursor, spread_address(), threads, args)
            return
        helpers = []
        try:
            # During interpreter shutdown the pool refuses work, and this thread does it all.
            with suppress(RuntimeError):
                for _ in range(threads - 1):
                    helpers.append(self.python.submit(entry, cursor, 0, 1, args))
            entry(cursor, 0, 1, args)
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        for helper in started:
            helper.result()


_pools = _Pools(_forked_before_import())


def _renew_in_child() -> None:
    global _pools
    _pools = _Pools(forked=True)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_in_child)


def run_on_threads(entry: Callable[..., None], cursor: Array, threads: int, args: Any) -> None:
    """Run the blocks in `cursor` on up to `threads` threads; alone while the pool is in use."""
    if threads == 1 or _pools.in_use.locked():
        entry(cursor, 0, 1, args)
        return
    with _pools.in_use:  # `with`, unlike a non-blocking acquire, cannot leak the lock on Ctrl-C
        _pools.run(entry, cursor, threads, args)
