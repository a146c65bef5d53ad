"""Compiling, caching and running kernels. See "Runtime" in docs/architecture.md."""

from .compiler import Array, inline, jit, read_only
from .kernel import SERIAL_NANOSECONDS, block_range, count_blocks, kernel
from .threads import limit_threads, thread_count

__all__ = [
    "SERIAL_NANOSECONDS",
    "Array",
    "block_range",
    "count_blocks",
    "inline",
    "jit",
    "kernel",
    "limit_threads",
    "read_only",
    "thread_count",
]
