"""The one test of whether a column is constant, for every method that scales columns."""

from typing import Any

import numpy as np

from fastunsup_kernels.blocks.magnitude import rounding_of
from fastunsup_kernels.runtime import Array

# What is left of that rounding after scaling is at most this.
_MAX_RESIDUE = 1e-6


def relative_rounding(dtype: Any) -> float:
    return rounding_of(np.dtype(dtype).itemsize)


def is_constant(spreads: Any, levels: Any, dtype: Any) -> Array:
    """Whether columns of `dtype` vary only in their last bits.

    `spreads` are standard deviations or half ranges, and `levels` the values that they are about.
    """
    return spreads <= relative_rounding(dtype) * np.abs(levels)


def has_only_rounding(values: Array, least: Any, greatest: Any) -> Any:
    """`is_constant` for one column of any dtype. Whole numbers and dates have no rounding."""
    rounded = values.dtype.kind == "f" and values.itemsize in (4, 8)
    return rounded and is_constant(greatest / 8 - least / 8, least, values.dtype)


def column_scales(variances: Array, means: Array, dtype: Any) -> Array:
    """What standardising divides each column by.

    For a constant column that is 1, or more if its level is so high that its rounding would show.
    """
    spreads = np.sqrt(np.maximum(variances, 0))
    return np.where(
        is_constant(spreads, means, dtype), np.maximum(spreads / _MAX_RESIDUE, 1), spreads
    )
