"""Ward's method in rounds, each of which merges all the mutual nearest neighbours.

de Rham, "La classification hiérarchique ascendante selon la méthode des voisins réciproques", 1980.
A merge never brings a cluster nearer to a third than the nearer of its parts was. So mutual
neighbours can merge in any order, and a cluster searches again only if it or its neighbour merged.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...blocks.union_find import find
from ...neighbors.groups import UNGROUPED
from ...neighbors.queries import Neighbors, nearest_block
from ...neighbors.source import TreeSource, query_nanoseconds
from ...neighbors.tree import MIN_FILTERED_FEATURES, build_tree, with_inverse_sizes
from ...runtime import Array, jit, read_only
from ...vector import flat_view, maximum
from .closest_pair import merge_by_centers, step_nanoseconds
from .dendrogram import Edges
from .methods import WARD, inverse_size, move_center, second_share

_UNKNOWN = -1
# What a round costs in Python, however few clusters are left.
_ROUND_NANOSECONDS = 2e5


class _Clusters(NamedTuple):
    centers: Array
    rows: Array  # intp: a row of each
    sizes: Array
    nearest: Array  # intp
    best: Array  # the squared distance to `nearest`


def _find_nearest(clusters: _Clusters) -> None:
    tree = build_tree(read_only(clusters.centers))
    tree = with_inverse_sizes(tree, inverse_size.py_func(clusters.sizes[tree.order]))
    count = len(tree.order)
    positions = np.flatnonzero(clusters.nearest[tree.order] == _UNKNOWN)
    found = Neighbors(np.empty((count, 2), np.int32), np.empty((count, 2)), np.empty(count))
    TreeSource(tree).run(nearest_block, positions, UNGROUPED, 2, np.inf, found)
    _keep_other(tree.order, positions, found, clusters)


@jit(entry=True)
def _keep_other(order: Array, positions: Array, found: Neighbors, clusters: _Clusters) -> None:
    """Note each cluster's nearest other one. It finds itself first, but for an earlier copy.

    Reads `order` (n,), `positions` (m,) and `found`. Updates `clusters`.
    """
    for position in positions:
        i = order[position]
        rank = np.intp(found.indices[position, 0] == i)
        clusters.nearest[i] = found.indices[position, rank]
        clusters.best[i] = found.distances[position, rank]


@jit(entry=True)
def _merge_mutual(clusters: _Clusters, merged: Array, edges: Edges, done: int) -> None:
    """Merge each pair in which either is as near as the other's nearest.

    A merged-in cluster's size becomes 0. Copies of one centre do not move it, so they can all join
    it in one round.

    Updates `clusters` and `merged` (n,), and writes `edges` from entry `done` on.
    """
    centers, rows, sizes, nearest, best = clusters
    d = centers.shape[1]
    flat = flat_view(centers)
    for i in range(len(rows)):
        j = nearest[i]
        free = not merged[j] or (best[i] == 0 and sizes[j] > 0)
        if best[i] <= best[j] and free and not merged[i]:
            kept = min(i, j)
            gone = max(i, j)
            move_center(
                flat, kept * d, gone * d, second_share(WARD, sizes[kept], sizes[gone]), 1, d
            )
            sizes[kept] = sizes[kept] + sizes[gone]
            sizes[gone] = 0.0
            edges.ends[done, 0] = rows[i]
            edges.ends[done, 1] = rows[j]
            edges.weights[done] = best[i]
            merged[i] = merged[j] = True
            done += 1


@jit(entry=True)
def _keep_levels_rising(edges: Edges, sets: Array, levels: Array) -> None:
    """Rounding can leave a merge just below one that it builds on, which sorting would undo.

    Raises such weights in `edges`. `sets` (n,), from `arange`, and `levels` (n,), zeros, are
    working space.
    """
    for step in range(len(edges.weights)):
        a, b = find(sets, edges.ends[step, 0]), find(sets, edges.ends[step, 1])
        level = maximum(edges.weights[step], maximum(levels[a], levels[b]))
        sets[max(a, b)] = min(a, b)
        edges.weights[step] = levels[min(a, b)] = level


def _merge_round(clusters: _Clusters, edges: Edges) -> _Clusters:
    _find_nearest(clusters)
    merged = np.zeros(len(clusters.rows), bool)
    _merge_mutual(clusters, merged, edges, len(edges.weights) + 1 - len(merged))
    left = clusters.sizes > 0
    kept = np.flatnonzero(left)
    clusters = _Clusters(*(part.take(kept, axis=0) for part in clusters))
    stale = merged[kept] | merged[clusters.nearest]
    return clusters._replace(
        nearest=np.where(stale, _UNKNOWN, np.cumsum(left)[clusters.nearest] - 1)
    )


def merge_by_ward(X: Array, edges: Edges) -> Iterator[int]:
    """Fill `edges` with squared distances, in no order of weight, and yield after each round.

    Rounds end when they have cost more than merging one pair at a time would have: near the end,
    and on data such as a geometric series, where each merge waits for the one before.
    """
    n, d = X.shape
    wasted = 0.0
    clusters = _Clusters(X.copy(), np.arange(n), np.ones(n), np.full(n, _UNKNOWN), np.empty(n))
    while (count := len(clusters.rows)) > 1:
        searches = np.count_nonzero(clusters.nearest == _UNKNOWN)
        searching = (
            searches * query_nanoseconds(count, d) / (8 if d >= MIN_FILTERED_FEATURES else 2)
        )
        cost = _ROUND_NANOSECONDS + count * (60 + 4 * d) + searching
        if wasted + cost > count * step_nanoseconds(count, d) / 8:
            yield from merge_by_centers(WARD, *clusters[:3], edges)
            break
        clusters = _merge_round(clusters, edges)
        wasted = max(wasted + cost - (count - len(clusters.rows)) * step_nanoseconds(count, d), 0)
        yield n - len(clusters.rows)
    _keep_levels_rising(edges, np.arange(n), np.zeros(n))
