"""The rows with which each component of a mixture starts."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array, read_only

from .._blocks import Rows
from .._draws import random_rows, uniforms
from .._points import Points
from .._progress import SILENT
from .._validation import UNWEIGHTED
from ..cluster._centers import warn_of_empty_clusters
from ..cluster._kmeans import KMeans
from ..cluster._lloyd import Solution, lloyd, mean_variance
from ..cluster._seeding import spread_centers
from ..metrics._labels import members_of

# For a block: each component's row numbers, and the weights of all the block's rows in it.
Members = Callable[[Points], Iterator[tuple[Array, Array]]]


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
        yield np.arange(len(points)), uniforms(points, seed) / totals * points.every_weight


def _one_each(points: Points) -> Iterator[tuple[Array, Array]]:
    for row in range(len(points)):
        yield np.array([row]), UNWEIGHTED


def first_members(points: Rows, k: int, method: str, random: Any) -> tuple[Rows, Members]:
    """The rows to start from, and how they are shared out."""
    if method == "random":
        return points, partial(_at_random, random.randint(2**31, size=k).tolist())
    if method == "random_from_data":
        seeds = points.take(random_rows(points, k, random))
    else:
        seeds = spread_centers(points, k, random)
    if method != "kmeans":
        return Points(read_only(seeds), UNWEIGHTED, points.largest, False), _one_each
    defaults = KMeans()
    solution = lloyd(points, seeds, defaults.max_iter, defaults.tol * mean_variance(points), SILENT)
    warn_of_empty_clusters(solution.n_filled, k)
    return points, partial(_by_cluster, solution)
