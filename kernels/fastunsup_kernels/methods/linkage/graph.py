"""Agglomeration in which only clusters that a graph connects may merge.

Each cluster has a linked list of *half-edges*: ``2e`` and ``2e + 1`` are the ends of edge ``e``. A
tournament over the edges names the lightest. Where both parts of a merge had an edge to a third
cluster, the two become one by the method's formula; Ward's distances come from the centres.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...blocks.distance.tiles import squared_distance
from ...blocks.select import precedes
from ...runtime import Array, inline, jit
from ...vector import flat_view
from .dendrogram import Edges
from .methods import WARD, inverse_size, merged_distance, move_center, second_share

_END = -1
# Python sees Ctrl-C after about this many features of edges have been visited.
_WORK_PER_CALL = 2**23


class _Graph(NamedTuple):
    owners: Array  # (2 * edges,) the cluster at each half-edge
    following: Array  # (2 * edges,) the next half-edge of that cluster
    heads: Array  # (n,)
    weights: Array  # (edges,) infinite once an edge is gone
    winners: Array  # (2 * edges,) node i plays 2i against 2i + 1; the edges are the leaves
    sizes: Array  # (n,)
    centers: Array  # (n, d), without columns unless the method is Ward's
    met: Array  # (n,) during a merge, the edge from the merged cluster to each other


@inline
def _play(graph: _Graph, node: int) -> int:
    a, b = graph.winners[2 * node], graph.winners[2 * node + 1]
    return a if precedes(graph.weights[a], a, graph.weights[b], b) else b


@jit
def _reweigh(graph: _Graph, edge: int, weight: float) -> None:
    graph.weights[edge], node = weight, (edge + len(graph.weights)) // 2
    while node:
        winner = _play(graph, node)
        if winner == graph.winners[node] and winner != edge:
            return
        graph.winners[node] = winner
        node = node // 2


@jit(entry=True)
def _link(graph: _Graph) -> None:
    """From the owners and weights in `graph`, write its lists of half-edges and its tournament."""
    for half in range(len(graph.owners)):
        graph.following[half] = graph.heads[graph.owners[half]]
        graph.heads[graph.owners[half]] = half
    for node in range(len(graph.weights) - 1, 0, -1):
        graph.winners[node] = _play(graph, node)


@inline
def _join_lists(method: int, graph: _Graph, a: int, b: int) -> int:
    """Give `a` one edge to each neighbour of either cluster. Returns the edges visited."""
    head = _END
    visited = 0
    weights = graph.weights
    for part in a, b:
        half = graph.heads[part]
        while half != _END:
            edge = half // 2
            other = graph.owners[half ^ 1]
            after = graph.following[half]
            if weights[edge] < np.inf:
                twin = graph.met[other]
                if twin == _END:
                    graph.owners[half] = a
                    graph.met[other] = edge
                    graph.following[half] = head
                    head = half
                else:
                    if method != WARD:
                        sizes = graph.sizes[a], graph.sizes[b], 0.0
                        _reweigh(
                            graph,
                            twin,
                            merged_distance(method, weights[twin], weights[edge], 0.0, sizes),
                        )
                    _reweigh(graph, edge, np.inf)
            half = after
            visited = visited + 1
    graph.heads[a] = head
    return visited


@jit(entry=True)
def _merge_edges(method: int, graph: _Graph, edges: Edges, done: int) -> int:
    """Merge for a while, and return the merges so far.

    Updates `graph`, and writes `edges` from entry `done` on.
    """
    sizes = graph.sizes
    centers = graph.centers
    work = 0
    d = centers.shape[1]
    flat = flat_view(centers)
    while done < len(edges.weights) and work < _WORK_PER_CALL:
        edge = graph.winners[1]
        a, b = graph.owners[2 * edge], graph.owners[2 * edge + 1]
        edges.ends[done, 0], edges.ends[done, 1], edges.weights[done] = a, b, graph.weights[edge]
        _reweigh(graph, edge, np.inf)
        work += _join_lists(method, graph, a, b) * (8 + d)
        move_center(flat, a * d, b * d, second_share(method, sizes[a], sizes[b]), 1, d)
        sizes[a] += sizes[b]
        half = graph.heads[a]
        done = done + 1
        while half != _END:
            other = graph.owners[half ^ 1]
            graph.met[other] = _END
            if method == WARD:
                square = squared_distance(centers, a, centers, other)
                _reweigh(
                    graph, half // 2, square / (inverse_size(sizes[a]) + inverse_size(sizes[other]))
                )
            half = graph.following[half]
    return done


def merge_in_graph(method: int, links: Edges, centers: Array, edges: Edges) -> Iterator[int]:
    """Fill `edges` in the order of the merges, yielding their number now and then.

    `links` are the distinct edges of a connected graph, without loops; for Ward's method their
    weights are squares. They and `centers` are overwritten.
    """
    n = len(centers)
    count = len(links.weights)
    owners = links.ends.reshape(-1)
    winners = np.arange(-count, count)
    heads, met = np.full((2, n), _END)
    graph = _Graph(
        owners,
        np.empty(2 * count, np.intp),
        heads,
        links.weights,
        winners,
        np.ones(n),
        centers,
        met,
    )
    _link(graph)
    done = 0
    while done < n - 1:
        done = _merge_edges(method, graph, edges, done)
        yield done
