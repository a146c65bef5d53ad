"""Compiling, caching and running kernels. See "Runtime" in docs/architecture.md."""

from .attributes import cached_attribute
from .compiler import Array, by_class, by_type, driver, inline, jit, read_only, stands_in_for
from .kernel import SERIAL_NANOSECONDS, block_range, count_blocks, kernel, round_up
from .limits import limit_threads, thread_count
from .memory import aligned_array, allocate, has_room, require_memory
from .numba_internals import borrowed
from .reduction import sum_over_rows

__all__ = [
    "SERIAL_NANOSECONDS",
    "Array",
    "aligned_array",
    "allocate",
    "block_range",
    "borrowed",
    "by_class",
    "by_type",
    "cached_attribute",
    "count_blocks",
    "driver",
    "has_room",
    "inline",
    "jit",
    "kernel",
    "limit_threads",
    "read_only",
    "require_memory",
    "round_up",
    "stands_in_for",
    "sum_over_rows",
    "thread_count",
]
