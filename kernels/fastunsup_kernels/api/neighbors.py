"""Queries for the rows near one point."""

import math

import numpy as np

from ..blocks.distance.sparse import Csr
from ..blocks.magnitude import LARGEST, SMALLEST, largest_in_range, largest_magnitude
from ..neighbors.groups import Groups
from ..neighbors.queries import Neighbors, nearest_block, within_block
from ..neighbors.search import Batch, ZeroNorms
from ..neighbors.tree import MAX_ROWS, PACKET, Tree, build_tree
from ..runtime import Array, jit, read_only
from ..vector import empty
from .argument_types import READ, WRITTEN, expect_floats, expect_integers


def build_index(X: Array) -> Tree:
    """Index a copy of the rows of `X` for Euclidean queries. Call this from Python.

    Returns
    -------
    index : named tuple of arrays
        To pass to compiled functions.

    Examples
    --------
    >>> import numpy as np
    >>> index, found = build_index(np.array([[0.0], [1.0], [5.0]])), np.empty(3, np.int64)
    >>> found[: rows_within(index, np.array([0.5]), 1.0, found)]
    array([0, 1])
    >>> distances = np.empty(2)
    >>> nearest_rows(index, np.array([4.0]), found[:2], distances)
    >>> found[:2], distances
    (array([2, 1]), array([1., 3.]))
    """
    rows = read_only(np.require(X, np.float64, ["C", "A"]))
    if rows.ndim != 2 or not rows.size or len(rows) > MAX_ROWS:
        raise ValueError(f"X must be a table of 1 to {MAX_ROWS:,} rows, got shape {rows.shape}.")
    largest = largest_magnitude(rows)
    if not (largest == 0 or SMALLEST <= largest <= LARGEST):
        raise ValueError("X must be finite, with its largest magnitude between 1e-130 and 1e130.")
    return build_tree(rows)


@jit
def _check_point(index: Tree, point: Array) -> None:
    expect_floats(point, 1, READ)
    if len(point) != index.rows.shape[1]:
        raise ValueError("point must have one value for each of the index's columns.")
    if not largest_in_range(point, 0, len(point)) <= LARGEST:
        raise ValueError("point must be finite, with a magnitude of at most 1e130.")


@jit(allocates=True)
def _one_query(index: Tree, point: Array) -> tuple[Batch, Groups]:
    points = empty((1, len(point)), np.float64)
    queries = empty((1,), np.int32)
    none = empty((0,), np.int32)
    for j in range(len(point)):
        points[0, j] = point[j]
    queries[0] = 0
    given = Csr(empty((0,), np.float64), empty((0,), np.uint32), empty((0,), np.int64))
    zero_norms = ZeroNorms(empty((0,), np.uint8), none)
    return Batch(index, points, queries, given, PACKET, zero_norms), Groups(none, none)


@jit(allocates=True)
def _list_within(index: Tree, point: Array, radius: float, out: Array) -> int:
    batch, groups = _one_query(index, point)
    search_radius = empty((1,), np.float64)
    # The largest square whose root is at most the radius.
    search_radius[0] = np.nextafter(np.nextafter(np.float64(radius) ** 2, np.inf), np.inf)
    while math.sqrt(search_radius[0]) > radius:
        search_radius[0] = np.nextafter(search_radius[0], 0.0)
    starts = empty((2,), np.intp)
    total = empty((1,), np.intp)
    starts[0], starts[1] = 0, len(out)
    within_block(
        0, batch, groups, search_radius, starts, total, out, empty((len(out),), np.float64)
    )
    return total[0]


@jit(allocates=True)
def _list_nearest(index: Tree, point: Array, indices: Array, distances: Array) -> None:
    k = len(indices)
    batch, groups = _one_query(index, point)
    found = Neighbors(empty((1, k), np.int32), empty((1, k), np.float64), empty((1,), np.float64))
    nearest_block(0, batch, groups, k, np.inf, found)
    for rank in range(k):
        indices[rank], distances[rank] = found.indices[0, rank], math.sqrt(found.distances[0, rank])


@jit(entry=True)
def rows_within(index: Tree, point: Array, radius: float, out: Array) -> int:
    """Count the indexed rows at most `radius` from `point`, and list as many as fit in `out`.

    Parameters
    ----------
    index : from `build_index`
    point : array of shape (d,), read
    radius : float
    out : integer array of any length, written
        The rows' numbers, in no stated order. An empty array only counts.

    Returns
    -------
    count : int
        It can exceed the length of `out`.
    """
    expect_integers(out, 1, WRITTEN)
    if not radius >= 0:
        raise ValueError("radius must be zero or more.")
    _check_point(index, point)
    return _list_within(index, point, radius, out)


@jit(entry=True)
def nearest_rows(index: Tree, point: Array, indices: Array, distances: Array) -> None:
    """Find the indexed rows nearest to `point`: nearest first, then lower-numbered first.

    Parameters
    ----------
    index : from `build_index`
    point : array of shape (d,), read
    indices : integer array of shape (k,), written
    distances : array of shape (k,), written
    """
    expect_integers(indices, 1, WRITTEN)
    expect_floats(distances, 1, WRITTEN)
    k = len(indices)
    if len(distances) != k or not 0 < k <= len(index.rows):
        raise ValueError("indices and distances must have one length, from 1 to the indexed rows'.")
    _check_point(index, point)
    _list_nearest(index, point, indices, distances)
