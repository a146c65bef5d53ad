"""Compiling, caching and running kernels. See "Runtime" in docs/architecture.md."""

from .compiler import Array, aligned_array, by_type, inline, jit, read_only
from .kernel import SERIAL_NANOSECONDS, block_range, count_blocks, kernel, round_up
from .reduction import sum_over_rows
from .threads import limit_threads, thread_count

__all__ = [
    "SERIAL_NANOSECONDS",
    "Array",
    "aligned_array",
    "block_range",
    "by_type",
    "count_blocks",
    "inline",
    "jit",
    "kernel",
    "limit_threads",
    "read_only",
    "round_up",
    "sum_over_rows",
    "thread_count",
]
