"""FasterPAM: swap medoids for other rows until no swap lowers the cost."""

from copy import copy
from typing import Any

import numpy as np

from fastunsup_kernels.methods.exemplars.medoids import (
    Problem,
    Ranking,
    pair_nanoseconds,
    price_candidates,
    rank_medoids,
    try_swaps,
)
from fastunsup_kernels.runtime import Array, has_room, read_only

from .._base.progress import Task
from .._distance.matrix import ByTile, DistanceMatrix, Precomputed

# Larger batches of candidates share out better among threads, but are priced on older medoids.
_BATCH = 256
# Up to this many features, measuring a pair in each pass is quicker than storing and fetching it.
_MAX_REMEASURED_FEATURES = 24
_NANOSECONDS_PER_CALL = 1e8


class SwapSearch:
    """Distances are measured in the kernel, read from the whole matrix, or taken for each batch.

    They have the same bits each way, so the memory at hand changes only the time.
    """

    def __init__(self, matrix: DistanceMatrix, weights: Array) -> None:
        self._matrix = matrix
        self._weights = weights
        self._tile = None
        self._data = None
        roomy = has_room(2 * len(weights) ** 2 * matrix.dtype.itemsize)
        if isinstance(matrix, ByTile):
            self._matrix = matrix = copy(matrix)
            matrix.dtype = matrix.X.dtype  # float32 may have been widened
            matrix.symmetric = (
                not matrix.has_zero_norm_rows
            )  # as in `predict`, far even from itself
            # The kernel would charge a row for its missing values against itself.
            in_kernel = matrix.dense and not matrix.has_missing_costs
            if in_kernel and (matrix.X.shape[1] <= _MAX_REMEASURED_FEATURES or not roomy):
                self._tile = matrix.tile
                self._data = matrix.X
        if isinstance(matrix, Precomputed):
            self._data = matrix.X
        elif self._data is None and roomy:
            self._data = read_only(matrix.computed())

    def _pose(self, medoids: Array, candidates: Array) -> tuple[Problem, Array, Array | None]:
        """The problem, the candidates as its targets, and each target's row if they differ."""
        if self._data is not None:
            return Problem(self._tile, self._data, self._weights, medoids), candidates, None
        rows = np.append(medoids, candidates)
        k = len(medoids)
        problem = Problem(None, read_only(self._matrix.take(rows)), self._weights, np.arange(k))
        return problem, np.arange(k, len(rows)), rows

    def _improve(self, medoids: Array, ranking: Ranking, candidates: Array) -> bool:
        problem, targets, rows = self._pose(medoids, candidates)
        changes = price_candidates(problem, ranking, targets)
        promising = changes.argsort(kind="stable")[: np.count_nonzero(changes < 0)]
        if not len(promising):
            return False
        # A swap takes most of what its region had to gain, so each cluster's best goes first.
        leaders = np.unique(ranking.labels[candidates[promising], 0], return_index=True)[1]
        step = int(_NANOSECONDS_PER_CALL / 8 / len(self._weights) / pair_nanoseconds(problem)) + 1
        for chosen in targets[promising[np.sort(leaders)]], targets[promising]:
            if sum(
                try_swaps(problem, ranking, chosen[i : i + step])
                for i in range(0, len(chosen), step)
            ):
                medoids[:] = problem.medoids if rows is None else rows[problem.medoids]
                return True
        return False

    def run(self, start: Array, max_iter: int, random: Any, task: Task) -> tuple[Array, int, bool]:
        """The medoids, the number of passes, and whether the passes sufficed."""
        medoids = start.astype(np.intp)
        candidates = random.permutation(np.flatnonzero(self._weights))
        ranking = rank_medoids(self._pose(medoids, candidates[:0])[0])
        batches = [candidates[i : i + _BATCH] for i in range(0, len(candidates), _BATCH)]
        idle = 0
        for n_iter in range(1, max_iter + 1):
            step = task.begin("pass")
            for batch in batches:
                idle = 0 if self._improve(medoids, ranking, batch) else idle + 1
                if idle == len(batches):
                    break
            stop = step.end(
                lambda: f"Pass {n_iter}, inertia {(ranking.distances[:, 0] * self._weights).sum()}."  # noqa: B023
            )
            if stop or idle == len(batches):
                return medoids, n_iter, True
        return medoids, max_iter, False
