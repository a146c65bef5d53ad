"""Choosing the first centres of k-means."""

from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.metrics import SQEUCLIDEAN
from fastunsup_kernels.blocks.distance.pairwise import FULL, store_distances
from fastunsup_kernels.blocks.distance.sparse import index_targets, store_sparse_distances
from fastunsup_kernels.blocks.twister import draw_integer
from fastunsup_kernels.k_means.candidates import CandidateFilter, suits_filter
from fastunsup_kernels.k_means.seeding import (
    Seeding,
    add_center,
    choose_center,
    next_candidates,
    score_candidates,
    usual_trials,
)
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

    def adopt(self, center: Array) -> None:
        np.minimum(self._closest, self.measure(center)[0], out=self._closest)


class _Whole(_Part):
    """All the rows, in memory, so that a candidate is known by its number."""

    def __init__(self, points: Points, closest: Array, most: int, count: int) -> None:
        super().__init__(points, closest, most)
        repaid = points.dense and suits_filter(count, points.shape[1])
        self._filter = CandidateFilter(self._X, points.largest) if repaid else None

    def measure(self, candidates: Any) -> Array:
        if self._filter is None:
            return super().measure(self._X[candidates])
        out = self._buffer[: len(candidates)]
        self._filter.measure(candidates, self._closest, out)
        return out


def _add_mapped_center(
    blocks: Any, seeding: Seeding, c: int, candidates: Array, random: Any
) -> Array:
    """As `add_center`, in two passes, so that only one block's squares are held."""
    rows = blocks.take(candidates)
    parts = (_Part(block, seeding.closest, len(rows)) for block in blocks)
    potentials = np.hstack([part.potentials(rows) for part in parts])
    if (best := choose_center(seeding, c, candidates, potentials)) < 0:
        return candidates[:0]
    for block in blocks:
        _Part(block, seeding.closest, 1).adopt(rows[[best]])
    return next_candidates(seeding, potentials[best], random)


def greedy_plusplus(
    points: Any, count: int, random: Any, n_trials: int | None = None, task: Task = SILENT
) -> Array:
    """The rows that greedy k-means++ picks: each is the best of `n_trials` draws.

    `points` are in memory or memory-mapped. The latter are read twice for each centre.
    """
    n_trials = n_trials or usual_trials(count)
    closest = np.full(
        len(points), np.inf, working_dtype(SQUARED_DISTANCE, points.dtype, points.largest)
    )
    whole = _Whole(points, closest, n_trials, count) if isinstance(points, Points) else None
    weights = points.weights
    if points.weighted and not whole:  # under cosine, rows of zeros have lost theirs
        weights = read_only(np.concatenate([block.row_weights for block in points]))
    seeding = Seeding(weights, closest, np.empty(count, np.intp), int(n_trials))
    if points.weighted:
        candidates = random_rows(points, 1, random)
    else:
        candidates = np.array([draw_integer(random, len(points))])
    for c in range(count):
        with task.step("center"):
            if whole:
                candidates = add_center(seeding, c, candidates, whole.measure(candidates), random)
            else:
                candidates = _add_mapped_center(points, seeding, c, candidates, random)
        if not len(candidates):
            break
    return seeding.chosen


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
