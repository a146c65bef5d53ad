"""Putting columns on one scale, where a few would otherwise fill the picture."""

from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

from .._linalg.scaling import RobustScaler

# Columns are taken to be in different units if their spreads differ by this factor.
_UNLIKE = 5
# So few columns with half of the variance hide the rest.
_FEW = 3
# However tight its clusters, a column is stretched by no more than this beside the others.
_MAX_STRETCH = 4


def _spreads_within(rows: Array, codes: Array) -> Array:
    sizes = np.bincount(codes)
    return np.array([np.std(x - (np.bincount(codes, x) / sizes)[codes]) for x in rows.T])


def _are_unlike(spreads: Array) -> bool:
    """Not so pixels or words, whose spreads differ but of which no few outweigh the others."""
    ordered = np.sort(spreads)[::-1] / spreads.max()
    if 2 * _UNLIKE * ordered[len(ordered) // 2] < 1:
        return True
    few = 2 * np.square(ordered[:_FEW]).sum() > np.square(ordered).sum()
    return bool(few and _UNLIKE * ordered[-1] < 1)


def standardized(
    rows: Array, standardize: Any, *, codes: Array | None = None, by_level: bool = False
) -> Array | None:
    """The rows on one scale, or None if they are to stay as they are.

    Spreads are those within the clusters `codes`: a column that is wide because it parts them is
    in no other unit. `by_level` also takes columns far apart in their means to be unlike.
    """
    if standardize not in ("auto", True, False):
        raise ValueError(f"standardize must be 'auto', True or False, got {standardize!r}.")
    if not standardize:
        return None
    scaler = RobustScaler.fit(rows)
    varied = scaler.deviation > 0
    if not varied.any():
        return None
    spreads = scaler.deviation
    rows = scaler.clipped(rows)
    within = spreads if codes is None else _spreads_within(rows, codes)
    if standardize == "auto":
        apart = by_level and np.std(scaler.mean) > _UNLIKE * np.median(spreads[varied])
        if not (apart or (within[varied].any() and _are_unlike(within[varied]))):
            return None
    return (rows - scaler.mean) / np.where(
        varied, np.maximum(within, spreads / _MAX_STRETCH), np.inf
    )
