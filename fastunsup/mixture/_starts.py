"""The rows with which each component of a mixture starts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.k_means.lloyd import MAX_ITER, TOLERANCE
from fastunsup_kernels.runtime import Array, read_only

from .._base.progress import SILENT
from .._data.blocks import Rows
from .._data.draws import new_seed, random_rows, uniforms, weighted_rows
from .._data.labels import members_of
from .._data.points import Points
from .._data.validation import UNWEIGHTED
from .._kmeans.lloyd import (
    Solution,
    lloyd,
    mean_variance,
    warn_of_empty_clusters,
)
from .._kmeans.seeding import spread_centers

# For a block: each component's row numbers, and the weights of all the block's rows in it.
Members = Callable[[Points], Iterator[tuple[Array, Array]]]
# The steps of k-means that part a random partition. More find groups more surely, but make the
# starts more alike.
_PARTING_STEPS = 3


def _by_cluster(solution: Solution, points: Points) -> Iterator[tuple[Array, Array]]:
    if solution.labels is None:
        labels = points.nearest(solution.centers)
    else:
        labels = solution.labels[points.first : points.first + len(points)]
    for rows in members_of(labels, np.bincount(labels, minlength=len(solution.centers))):
        yield rows, points.weights


def _at_random(seeds: list[int], points: Points) -> Iterator[tuple[Array, Array]]:
    totals = sum(uniforms(points, seed) for seed in seeds)  # drawn twice: no n x k array is held
    for seed in seeds:
        yield np.arange(len(points)), uniforms(points, seed) / totals * points.row_weights


def _one_each(points: Points) -> Iterator[tuple[Array, Array]]:
    for row in range(len(points)):
        yield np.array([row]), UNWEIGHTED


def _is_new(seeds: Array, points: Points) -> Array:
    return points.costs(seeds) > 0


def _distinct_rows(points: Rows, k: int, random: Any) -> Array:
    """Random rows that differ, if enough do: components that start equal stay equal."""
    seeds = np.array(points.take(random_rows(points, k, random)))
    for _ in range(k):  # each round replaces at least one copy
        copies = np.delete(np.arange(k), np.unique(seeds, axis=0, return_index=True)[1])
        if not len(copies):
            break
        drawn = weighted_rows(points, [new_seed(random)], len(copies), partial(_is_new, seeds))[0]
        if not len(drawn):
            break
        seeds[copies[: len(drawn)]] = points.take(drawn)
    return seeds


def parted_members(points: Rows, means: Array) -> Members:
    """Clusters that grow from the slight differences between `means`."""
    centers = means.astype(points.dtype)
    return partial(_by_cluster, lloyd(points, centers, _PARTING_STEPS, 0, SILENT))


def first_members(points: Rows, k: int, method: str, random: Any) -> tuple[Rows, Members]:
    """The rows to start from, and how they are shared out."""
    if method == "random":
        return points, partial(_at_random, random.randint(2**31, size=k).tolist())
    if method == "random_from_data":
        seeds = _distinct_rows(points, k, random)
    else:
        seeds = spread_centers(points, k, random)
    if method != "kmeans":
        return Points(read_only(seeds), UNWEIGHTED, points.largest, False), _one_each
    solution = lloyd(points, seeds, MAX_ITER, TOLERANCE * mean_variance(points), SILENT)
    warn_of_empty_clusters(solution.n_filled, k)
    return points, partial(_by_cluster, solution)
