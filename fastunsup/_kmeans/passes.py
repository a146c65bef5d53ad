"""The nearest centres of a block's rows, through the bounds that its last pass left on a worker."""

from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

import numpy as np

from fastunsup_kernels.k_means.bounds import BoundedAssignment, bounded_assignment
from fastunsup_kernels.runtime import Array, read_only

from .._data.points import Points

# Codes and bounds take at most the rows' size again, and this much for each row.
_BYTES_PER_ROW = 48


class Run(NamedTuple):
    """One start of k-means, from its first pass to its last."""

    name: UUID
    largest: float  # of the magnitudes in all the blocks, and in the first centres


def _first_bounds(
    points: Points, centers: Array, run: Run
) -> tuple[Array, BoundedAssignment] | None:
    points.memo.clear()
    if points.memo.has_room(points.X.nbytes + _BYTES_PER_ROW * len(points) + 2 * centers.nbytes):
        with suppress(MemoryError):
            followed = centers.copy()
            return followed, bounded_assignment(points.X, read_only(followed), run.largest)
    return None


def nearest_in_pass(points: Points, centers: Array, run: Run) -> Array:
    """What ``points.nearest(centers)`` returns, whichever passes this worker has seen."""
    if points.memo is None or not points.dense:
        return points.nearest(centers)
    # Taken out while in use, so that a repeated task never meets them half updated.
    kept = points.memo.pop(run, None) or _first_bounds(points, centers, run)
    if kept is None:
        return points.nearest(centers)
    followed, assignment = kept
    shifts = np.square(np.subtract(centers, followed, dtype=np.float64)).sum(axis=1)
    followed[:] = centers
    assignment.update(shifts)
    labels = assignment.labels.copy()
    points.memo[run] = kept
    return points.label_zero_norm(labels)
