"""Choosing the first centres of k-means."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.byte_codes import MAX_FEATURES
from fastunsup_kernels.blocks.distance.metrics import SQEUCLIDEAN
from fastunsup_kernels.blocks.distance.pairwise import FULL, store_distances
from fastunsup_kernels.blocks.distance.sparse import index_targets, store_sparse_distances
from fastunsup_kernels.kmeans.candidates import CandidateFilter
from fastunsup_kernels.kmeans.seeding import draw_candidates, score_candidates
from fastunsup_kernels.runtime import Array, read_only

from .._base.progress import SILENT, Task
from .._data.blocks import Rows
from .._data.draws import new_seed, random_rows, weighted_rows
from .._data.points import Points
from .._data.validation import as_floats
from .._distance.coordinates import working_dtype
from .._distance.metric import SQUARED_DISTANCE
from .lloyd import lloyd

# k-means‖ draws this many rows a cluster in each of its rounds, as its paper advises, and then runs
# up to this many iterations on those alone.
_OVERSAMPLING = 2
_ROUNDS = 5
_POLISH = 30
# From this many features and centres, coding the rows as bytes repays its cost.
_MIN_FILTERED_FEATURES = 64
_MIN_FILTERED_CENTERS = 16


def check_enough_rows(n: int, n_clusters: int) -> None:
    if n < n_clusters:
        raise ValueError(f"n_samples={n} should be >= n_clusters={n_clusters}.")


class _Part:
    """A block of rows, and its part of the squared distances to the nearest centre so far."""

    def __init__(self, points: Points, closest: Array, most: int) -> None:
        self._X = as_floats(points.X, closest.dtype)
        self._weights = points.weights
        self._closest = closest[points.first : points.first + len(points)]
        self._targets = None if points.dense else index_targets(SQEUCLIDEAN, self._X)
        self._buffer = np.empty((most, len(points)), closest.dtype)

    def measure(self, candidates: Any) -> Array:
        out = self._buffer[: candidates.shape[0]]
        rows = as_floats(candidates, self._buffer.dtype)
        if self._targets is None:
            store_distances(None, rows, self._X, FULL, out)
        else:
            store_sparse_distances(SQEUCLIDEAN, rows, self._targets, FULL, out)
        return out

    def potentials(self, candidates: Any) -> Array:
        return score_candidates(self.measure(candidates), self._closest, self._weights)

    def adopt(self, measured: int) -> None:
        np.minimum(self._closest, self._buffer[measured], out=self._closest)


class _Whole(_Part):
    """All the rows, in memory, so that a candidate is known by its number."""

    def __init__(self, points: Points, closest: Array, most: int, count: int) -> None:
        super().__init__(points, closest, most)
        wide = points.dense and _MIN_FILTERED_FEATURES <= points.shape[1] <= MAX_FEATURES
        repaid = wide and count >= _MIN_FILTERED_CENTERS
        self._filter = CandidateFilter(self._X, points.largest) if repaid else None

    def measure(self, candidates: Any) -> Array:
        if self._filter is None:
            return super().measure(self._X[candidates])
        out = self._buffer[: len(candidates)]
        self._filter.measure(candidates, self._closest, out)
        return out


def greedy_plusplus(
    points: Any, count: int, random: Any, n_trials: int | None = None, task: Task = SILENT
) -> Array:
    """The rows that greedy k-means++ picks: each is the best of `n_trials` draws.

    `points` are in memory or memory-mapped. The latter are read twice for each centre.
    """
    n_trials = n_trials or 2 + int(math.log(count))
    chosen = np.empty(count, np.intp)
    closest = np.full(
        len(points), np.inf, working_dtype(SQUARED_DISTANCE, points.dtype, points.largest)
    )
    whole = _Whole(points, closest, n_trials, count) if isinstance(points, Points) else None
    weights = points.weights
    if points.weighted and not whole:  # under cosine, rows of zeros have lost theirs
        weights = np.concatenate([block.row_weights for block in points])
    if points.weighted:
        candidates = random_rows(points, 1, random)
    else:
        candidates = random.randint(len(points), size=1)
    for c in range(count):
        step = task.begin("center")
        if whole:
            potentials = whole.potentials(candidates)
        else:
            rows = points.take(candidates)
            potentials = np.hstack([_Part(b, closest, n_trials).potentials(rows) for b in points])
        costs = potentials.sum(axis=1)
        best = costs.argmin()
        chosen[c] = candidates[best]
        step.end()
        if costs[best] == 0:  # every row that counts is on a centre: any others will do
            unused = np.flatnonzero(weights)[: 2 * count] if len(weights) else np.arange(count)
            unused = np.append(np.setdiff1d(unused, chosen[: c + 1]), chosen[: c + 1])
            chosen[c + 1 :] = np.resize(unused, count - c - 1)
            break
        if whole:
            whole.adopt(best)
        else:
            for part in (_Part(block, closest, 1) for block in points):
                part.measure(rows[[best]])
                part.adopt(0)
        candidates = np.empty(n_trials, np.intp)
        draw_candidates(
            closest, weights, potentials[best], random.random_sample(n_trials), candidates
        )
    return chosen


def _weights_near(points: Points, candidates: Array) -> Array:
    weights = points.weights if points.weighted else None
    return np.bincount(points.nearest(candidates), weights, len(candidates)).astype(float)


def _scalable_plusplus(blocks: Rows, count: int, random: Any) -> Array:
    """k-means‖: Bahmani, Moseley, Vattani, Kumar and Vassilvitskii, "Scalable k-means++", 2012."""
    candidates = blocks.take(random_rows(blocks, 1, random))
    for done in range(_ROUNDS + count):  # each round adds at least one candidate
        if done >= _ROUNDS and len(candidates) >= count:
            break
        costs = partial(Points.costs, centers=candidates)
        drawn = weighted_rows(blocks, [new_seed(random)], _OVERSAMPLING * count, costs)[0]
        if not len(drawn):
            break
        candidates = np.unique(np.vstack([candidates, blocks.take(drawn)]), axis=0)
    weights = read_only(blocks.total(_weights_near, candidates))
    few = Points(read_only(candidates), weights, blocks.largest, blocks.spherical)
    return lloyd(few, few.take(greedy_plusplus(few, count, random)), _POLISH, 0, SILENT).centers


def spread_centers(points: Rows, count: int, random: Any, task: Task = SILENT) -> Array:
    if points.remote:
        return _scalable_plusplus(points, count, random)
    return points.take(greedy_plusplus(points, count, random, task=task))
