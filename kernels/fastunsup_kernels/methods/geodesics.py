"""The shortest paths between all pairs of a graph's nodes, from a vector of sources at a time.

Bellman and Ford's relaxation, with one source a lane: Yanagisawa, "A multi-source label-correcting
algorithm for the all-pairs shortest paths problem", 2010. Sources that lie close together reach
the nodes in nearly the same order, so a few sweeps in that order settle them all.
"""

import numpy as np

from ..blocks.distance.sparse import Csr
from ..runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only
from ..vector import (
    VECTOR_BYTES,
    bits,
    cast,
    element,
    empty,
    gather,
    lane_numbers,
    lanes,
    load_as,
    load_doubles,
    minimum,
    splat,
    store,
    store_first,
)

_SOURCES = VECTOR_BYTES // 4
_QUERIES_PER_BLOCK = 16


@inline
def _breadth_first(graph: Csr, root: int, order: Array, seen: Array) -> None:
    """Writes `order` (n + 1,), and sets all of `seen` (n,), which is clear."""
    order[0] = root
    seen[root] = 1
    count = 1
    for at in range(len(seen)):
        node = element(order, at)
        for edge in range(graph.indptr[node], graph.indptr[node + 1]):
            other = element(graph.indices, edge)
            order[np.uintp(count)] = other
            count += 1 - seen[other]
            seen[other] = 1


@jit
def _sweep(graph: Csr, order: Array, changed: Array, lengths: Array) -> bool:
    """Relax the edges of each node whose `lengths` (n, sources) have `changed`, if any have."""
    found = False
    for at in range(len(changed)):
        node = np.uintp(element(order, at))
        if not changed[node]:
            continue
        found = True
        changed[node] = 0
        own = load_as(np.int32, lengths, np.intp(node) * _SOURCES)
        for edge in range(graph.indptr[node], graph.indptr[node + np.uintp(1)]):
            other = element(graph.indices, edge)
            before = load_as(own, lengths, np.intp(other) * _SOURCES)
            through = own + element(graph.data, edge)
            changed[other] |= bits(through < before) != 0
            store(lengths, np.intp(other) * _SOURCES, minimum(through, before))
    return found


@inline
def _order_by_length(lengths: Array, counts: Array, order: Array) -> None:
    """Roughly: by as many even bins of the first source's lengths as there are nodes."""
    n = len(lengths)
    longest = 0.0
    for node in range(n):
        longest = max(longest, lengths[node, 0])
        counts[node] = 0
    scale = (n - 1) / longest if longest > 1e-290 else 0.0
    for node in range(n):
        counts[int(lengths[node, 0] * scale)] += 1
    for bin in range(1, n):
        counts[bin] += counts[bin - 1]
    for node in range(n):
        bin = int(lengths[node, 0] * scale)
        counts[bin] -= 1
        order[counts[bin]] = node


@kernel
def _from_sources(block: int, graph: Csr, sources: Array, out: Array) -> None:
    """Reads a connected `graph` and `sources` (n,). Writes some sources' rows of `out` (n, n)."""
    n = len(sources)
    first, stop = block_range(block, _SOURCES, n)
    lengths = empty((n, _SOURCES), np.float64)
    order = empty((n + 1,), np.int32)
    counts = empty((n,), np.int32)
    changed = empty((n,), np.uint8)
    for node in range(n):
        store(lengths, node * _SOURCES, cast(splat(np.float32, np.inf), np.float64))
        changed[node] = 0
    for lane in range(stop - first):
        lengths[sources[first + lane], lane] = 0.0
    _breadth_first(graph, sources[first], order, changed)
    _sweep(graph, order, changed, lengths)
    _order_by_length(lengths, counts, order)
    while _sweep(graph, order, changed, lengths):
        pass
    for node in range(0, n, lanes(np.float64)):
        nodes = minimum(lane_numbers(np.float64) + node, n - 1)
        for lane in range(stop - first):
            found = cast(gather(lengths, nodes, lane), out)
            store_first(out, sources[first + lane] * n + node, found, n - node)


def all_shortest_paths(graph: Csr, sources: Array, out: Array) -> None:
    """Of a connected, symmetric graph. `sources` lists all nodes, near ones together."""
    cost = 2.0 * len(out) * len(graph.data)
    _from_sources(count_blocks(len(out), _SOURCES), cost, graph, read_only(sources), out)


@kernel
def _extend(block: int, links: Csr, paths: Array, out: Array) -> None:
    """Reads `links` (m, n) and `paths` (n, n). Writes a block of `out` (m, n)."""
    n = len(paths)
    first, stop = block_range(block, _QUERIES_PER_BLOCK, len(out))
    for i in range(first, stop):
        for j in range(0, n, lanes(out)):
            least = splat(out, np.inf)
            for at in range(links.indptr[i], links.indptr[i + 1]):
                onward = load_doubles(paths, np.intp(element(links.indices, at)) * n + j, n - j)
                least = minimum(onward + element(links.data, at), least)
            store_first(out, i * n + j, least * least * -0.5, n - j)


def halved_squares_through(links: Csr, paths: Array) -> Array:
    """Minus half the squared length of the shortest path from each new node, by its `links`."""
    out = np.empty((len(links.indptr) - 1, len(paths)))
    cost = 0.3 * len(paths) * (links.indptr[-1] - links.indptr[0])
    _extend(count_blocks(len(out), _QUERIES_PER_BLOCK), cost, links, read_only(paths), out)
    return out
