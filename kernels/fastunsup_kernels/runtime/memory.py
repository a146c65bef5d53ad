"""Refusing work that cannot fit, before the system kills the process for filling its memory."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .compiler import Array, inline, stands_in_for

# Each gives the bytes that it still allows, or None. The front-ends add them, as finding them takes
# other libraries.
ALLOWANCES: dict[str, Callable[[], int | None]] = {}

# Less than this is not worth the 200 microseconds that asking the system takes.
_CHECKED_BYTES = 2**25


def least_allowance() -> tuple[float, str]:
    """The bytes that this process can still take, and the limit that says so."""
    found = ((allowance(), name) for name, allowance in ALLOWANCES.items())
    known = [(max(size, 0), name) for size, name in found if size is not None]
    return min(known, default=(math.inf, "no limit"))


def has_room(needed: float) -> bool:
    return needed <= _CHECKED_BYTES or needed <= least_allowance()[0]


def in_units(size: float) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{size / 2**20:,.0f} MiB"


def require_memory(needed: float, purpose: str, *values: Any) -> None:
    """Ask once for all the arrays of a step: the system counts none until it is written to.

    Any `values` fill the braces in `purpose`.
    """
    if not has_room(needed):
        available, limit = least_allowance()
        raise MemoryError(
            f"{purpose.format(*values) if values else purpose} needs {in_units(needed)}, "
            f"but {in_units(available)} of memory is available, by {limit}."
        )


@stands_in_for(require_memory)
@inline
def _unchecked(needed: float, purpose: str, value: int) -> None:
    """Compiled code cannot ask the system."""


def allocate(shape: tuple[int, ...], dtype: Any, make: Any = np.empty) -> Array:
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, "An array of shape {}", shape)
    return make(shape, dtype)


def aligned_array(shape: tuple[int, ...], dtype: Any, make: Any = np.empty) -> Array:
    """An array that starts on a cache line, so that no vector in it straddles two."""
    size = math.prod(shape)
    itemsize = np.dtype(dtype).itemsize
    require_memory(size * itemsize, "An array of shape {}", shape)
    flat = make(size + 64 // itemsize, dtype)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(flat)) % 64 // itemsize
    return flat[start : start + size].reshape(shape)
