"""Queries for the rows near one point."""

import math
from typing import NamedTuple

import numpy as np

from ..blocks.atomic import compare_and_set, publish
from ..blocks.magnitude import LARGEST, SMALLEST, largest_magnitude, magnitude_status
from ..blocks.status import NOT_FINITE, OUT_OF_RANGE, OVERLAP, TOO_FEW_ROWS, WRONG_SHAPE
from ..neighbors.point import (
    arena_words,
    list_near,
    nearest_to,
    one_query,
)
from ..neighbors.search import Batch
from ..neighbors.tree import MAX_ROWS, Tree, build_tree
from ..neighbors.units import squared_radius
from ..runtime import Array, borrowed, inline, jit, read_only, stands_in_for
from ..runtime.sealed import Sealed, seal
from ..vector import empty, on_stack
from .argument_types import NUMBER, WHOLE, floats, integers, one_of, public, whole
from .arrays import as_doubles, fill, overlap

# The entry of a workspace's arena that says whether a query is using it.
_IN_USE = 1


class Index(NamedTuple):
    tree: Tree
    status: int


class Workspace(NamedTuple):
    arena: Array


_INDEX = one_of({Index}, "the result of build_index")
_WORKSPACE = one_of({Workspace}, "the result of query_workspace")


def build_index(X: Array) -> Sealed:
    """Index a copy of the rows of `X` for Euclidean queries.

    Called from Python, it uses all threads, and raises `ValueError` for rows that it cannot index.
    In compiled code such rows give an index whose `status` is a `Status`, which every query
    of it returns.

    Returns
    -------
    index : opaque
        To pass to compiled functions. It can be pickled.

    Examples
    --------
    >>> index, found = build_index(np.array([[0.0], [1.0], [5.0]])), np.empty(3, np.int64)
    >>> found[: rows_within(index, np.array([0.5]), 1.0, found)]
    array([0, 1])
    >>> distances = np.empty(2)
    >>> nearest_rows(index, np.array([4.0]), found[:2], distances), found[:2], distances
    (0, array([2, 1]), array([1., 3.]))
    """
    rows = read_only(np.require(X, np.float64, ["C", "A"]))
    if rows.ndim != 2 or not rows.size or len(rows) > MAX_ROWS:
        raise ValueError(f"X must be a table of 1 to {MAX_ROWS:,} rows, got shape {rows.shape}.")
    largest = largest_magnitude(rows)
    if not (largest == 0 or SMALLEST <= largest <= LARGEST):
        raise ValueError("X must be finite, with its largest magnitude between 1e-130 and 1e130.")
    return Sealed(Index(build_tree(rows), 0))


@stands_in_for(build_index)
@public(allocates=True, X=floats(2))
def _build_index(X: Array) -> Sealed:
    rows = as_doubles(X)
    status = OUT_OF_RANGE if len(X) > MAX_ROWS else magnitude_status(largest_magnitude(rows))
    if not rows.size:
        status = WRONG_SHAPE if len(rows) else TOO_FEW_ROWS
    if status:
        rows = read_only(np.zeros((1, 1)))
    return seal(Index(build_tree(rows, None), status))


@public(allocates=True, index=_INDEX, k=WHOLE)
def query_workspace(index: Sealed, k: int = 0) -> Sealed:
    """Return working space with which queries of this index allocate nothing.

    It serves one query at a time. One that finds it busy or too small allocates its own, so give
    each thread one.

    Parameters
    ----------
    index : from `build_index`
    k : int, default=0
        The most rows that `nearest_rows` will be asked for.

    Returns
    -------
    workspace : opaque
    """
    n, d = index.contents.tree.rows.shape
    arena = empty((arena_words(d, min(max(whole(k), 0), n)),), np.int64)
    arena[_IN_USE] = 0
    return seal(Workspace(arena))


@inline
def _check_point(index: Index, point: Array) -> int:
    if index.status or len(point) != index.tree.rows.shape[1]:
        return index.status or WRONG_SHAPE
    for j in range(len(point)):
        if not abs(point[j]) <= LARGEST:
            return OUT_OF_RANGE if abs(point[j]) < math.inf else NOT_FINITE
    return 0


@jit(allocates=True)
def _claim_arena(workspace: Sealed | None, words: int) -> Array:
    if workspace is not None:
        arena = workspace.contents.arena
        if len(arena) >= words and compare_and_set(arena, _IN_USE, 0, 1):
            return arena
    return empty((words,), np.int64)


@inline
def _query(tree: Tree, point: Array, arena: Array) -> Batch:
    return one_query(tree, point, on_stack(0, np.uint8), True, arena)


@jit(allocates=True)
def _list_within(
    tree: Tree, point: Array, radius: float, out: Array, workspace: Sealed | None
) -> int:
    arena = _claim_arena(workspace, arena_words(len(point), 0))
    lent = borrowed(arena)
    count = list_near(_query(tree, point, lent), squared_radius(radius), lent, out)
    publish(arena, _IN_USE, 0)
    return count


@public(index=_INDEX, point=floats(1), radius=NUMBER, out=integers(True), workspace=_WORKSPACE)
def rows_within(
    index: Sealed, point: Array, radius: float, out: Array, workspace: Sealed | None = None
) -> int:
    """Count the indexed rows at most `radius` from `point`, and list as many as fit in `out`.

    Parameters
    ----------
    index : from `build_index`
    point : array of shape (d,), read
    radius : float
    out : integer array of any length, written
        The rows' numbers, in no stated order. An empty array only counts.
    workspace : from `query_workspace`, optional

    Returns
    -------
    count : int
        It can exceed the length of `out`. Or a `Status`, which `out` then holds too.
    """
    if overlap(out, point):
        return OVERLAP
    status = _check_point(index.contents, point) if radius >= 0 else OUT_OF_RANGE
    if status:
        fill(out, status)
        return status
    return _list_within(
        borrowed(index.contents.tree),
        borrowed(point),
        np.float64(radius),
        borrowed(out),
        borrowed(workspace),
    )


@jit(allocates=True)
def _list_nearest(
    tree: Tree, point: Array, indices: Array, distances: Array, workspace: Sealed | None
) -> None:
    arena = _claim_arena(workspace, arena_words(len(point), len(indices)))
    lent = borrowed(arena)
    rows, squares = nearest_to(_query(tree, point, lent), len(indices), math.inf, lent)
    for rank in range(len(indices)):
        indices[rank] = rows[rank]
        distances[rank] = math.sqrt(squares[rank])
    publish(arena, _IN_USE, 0)


@public(
    index=_INDEX,
    point=floats(1),
    indices=integers(True),
    distances=floats(1, True),
    workspace=_WORKSPACE,
)
def nearest_rows(
    index: Sealed,
    point: Array,
    indices: Array,
    distances: Array,
    workspace: Sealed | None = None,
) -> int:
    """Find the indexed rows nearest to `point`: nearest first, then lower-numbered first.

    Parameters
    ----------
    index : from `build_index`
    point : array of shape (d,), read
    indices : integer array of shape (k,), written
    distances : array of shape (k,), written
    workspace : from `query_workspace`, optional

    Returns
    -------
    status : int
        Zero, or a `Status`, which `indices` then holds too, with NaN in `distances`.
    """
    if overlap(indices, distances) or overlap(indices, point) or overlap(distances, point):
        return OVERLAP
    k = len(indices)
    status = _check_point(index.contents, point) if k == len(distances) and k else WRONG_SHAPE
    if not status and k <= len(index.contents.tree.rows):
        outputs = borrowed((indices, distances))
        _list_nearest(
            borrowed(index.contents.tree),
            borrowed(point),
            outputs[0],
            outputs[1],
            borrowed(workspace),
        )
        if distances[k - 1] < math.inf:
            return 0
        status = OUT_OF_RANGE
    fill(indices, status or TOO_FEW_ROWS)
    fill(distances, math.nan)
    return status or TOO_FEW_ROWS
