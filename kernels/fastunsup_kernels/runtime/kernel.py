"""A kernel is a function of one block of work; the runtime runs its blocks on the threads."""

from collections.abc import Callable
from functools import update_wrapper
from typing import Any

import numpy as np

from .compiler import Array, driver, inline, jit
from .limits import thread_count
from .numba_internals import KEEP_GIL, borrowed, compile_as, run_blocks
from .threads import run_on_threads

# Work that is cheaper than this, in nanoseconds, is done before other threads would wake.
SERIAL_NANOSECONDS = 40_000
# Python sees Ctrl-C between slices. Shorter ones answer sooner but idle more threads at their end.
SLICE_SECONDS = 0.1


class Kernel:
    """``body(block, *args)`` as ``kernel(n_blocks, nanoseconds, *args)``.

    `nanoseconds` is a rough cost of all the blocks on one thread. Blocks run in any order, so
    each must write only its own part of the output. Called from compiled code, it runs the
    blocks in turn.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        update_wrapper(self, function)
        body = jit(function, allocates=True)

        def entry(cursor: Array, spread: int, threads: int, args: Any) -> None:
            run_blocks(body, cursor, spread, threads, args)

        def in_turn(n_blocks: int, nanoseconds: float, *args: Any) -> None:
            for block in range(n_blocks):
                body(block, *borrowed(args))

        entry.__module__ = function.__module__
        entry.__qualname__ = f"{function.__name__}_blocks"
        self._entry = jit(entry, entry=True, keeps_gil=True)  # `run_blocks` releases it
        compile_as(self, jit(in_turn))

    def __call__(self, n_blocks: int, nanoseconds: float, *args: Any) -> None:
        if nanoseconds < SERIAL_NANOSECONDS:
            self._entry(np.array((0, n_blocks)), KEEP_GIL, 1, args)
            return
        threads = thread_count() if n_blocks > 1 else 1
        cost = 1e-9 * nanoseconds
        if cost < SLICE_SECONDS:
            run_on_threads(self._entry, 0, n_blocks, cost, threads, args)
            return
        first = 0
        size = threads * SLICE_SECONDS * n_blocks / cost
        while first < n_blocks:
            stop = min(first + max(int(size), threads), n_blocks)
            part = cost * (stop - first) / n_blocks
            seconds = run_on_threads(self._entry, first, stop, part, threads, args)
            size = (stop - first) * SLICE_SECONDS / max(seconds, SLICE_SECONDS / 4)
            first = stop


kernel = Kernel


@driver
def count_blocks(n: int, size: int) -> int:
    return -(-n // size)


@inline
def round_up(n: int, width: int) -> int:
    """To a multiple of `width`, which is a power of two."""
    return (n + width - 1) & -width


@inline
def block_range(block: int, size: int, n: int) -> tuple[int, int]:
    return block * size, min((block + 1) * size, n)
