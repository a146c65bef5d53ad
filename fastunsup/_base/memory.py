"""Refusing a result that cannot fit, before the system kills the process for filling it."""

import math
from typing import Any

import numpy as np
import psutil

from fastunsup_kernels.runtime import Array

# Smaller arrays are not worth the 100 microseconds that asking the system takes.
_CHECKED_BYTES = 2**27


def has_room(needed: int) -> bool:
    return needed <= _CHECKED_BYTES or needed <= psutil.virtual_memory().available


def require_memory(needed: int, purpose: str) -> None:
    if not has_room(needed):
        available = psutil.virtual_memory().available
        raise MemoryError(
            f"{purpose} needs {needed / 2**30:,.1f} GiB, "
            f"but {available / 2**30:,.1f} GiB of memory is available."
        )


def allocate(shape: tuple[int, ...], dtype: Any) -> Array:
    needed = math.prod(shape) * np.dtype(dtype).itemsize
    if needed > _CHECKED_BYTES:
        require_memory(needed, f"A result of shape {shape}")
    return np.empty(shape, dtype)
