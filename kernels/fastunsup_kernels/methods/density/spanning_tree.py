"""The exact minimum spanning tree under mutual reachability, by Borůvka's rounds.

An edge weighs the most of its length and its two ends' core distances; with those all zero, this is
the tree of single linkage. In each round every component takes its lightest edge to another. Most
come from the rows' lists of nearest neighbours; the index is searched only from rows whose lower
bound could still beat their component's best. Arrays here are by position in the tree.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...blocks.union_find import flatten, union
from ...neighbors.groups import Groups, make_groups, review_nodes
from ...neighbors.queries import Neighbors
from ...neighbors.search import (
    ANY_ROW,
    Batch,
    hits,
    load_packet,
    new_packet,
    next_hits,
    packet_starts,
    per_lane,
    read_hit,
)
from ...neighbors.source import Source
from ...runtime import Array, block_range, count_blocks, jit, kernel
from ...vector import (
    bits,
    element,
    extract,
    gather,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
    store,
    trailing_zeros,
    where,
)
from ..linkage.dendrogram import Edges, empty_edges


class _State(NamedTuple):
    cores: Array
    floor: Array  # no edge that leaves the component from this row is lighter, bar the listed ones
    partner: Array  # int32: the far end of the row's lightest known edge out, or -1
    weight: Array  # of that edge
    # By root: the component's lightest known edge, and the row that it leaves from.
    best: Array
    best_row: Array


_ROWS_PER_BLOCK = 4096
_PROBE_STEP = 64


@kernel
def _consult_lists(block: int, listed: Neighbors, roots: Array, state: _State) -> None:
    """Drop each edge that has come to lie inside its component, and look for another.

    Reads `listed` and `roots` (n,). Updates the partners and weights in `state`.
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(roots))
    for i in range(np.uintp(first), np.uintp(stop)):
        partner = state.partner[i]
        if partner < 0 or element(roots, partner) != roots[i]:
            continue
        partner = -1
        lightest = np.inf
        for rank in range(listed.indices.shape[1]):
            j = listed.indices[i, rank]
            if j != ANY_ROW:
                weight = maximum(
                    maximum(listed.distances[i, rank], state.cores[i]), element(state.cores, j)
                )
                if (element(roots, j) != roots[i]) & (weight < lightest):
                    partner = j
                    lightest = weight
        state.partner[i] = partner
        state.weight[i] = lightest


@jit(entry=True)
def _gather_best(roots: Array, state: _State) -> None:
    """Reads `roots` (n,). Writes each component's lightest known edge to `state`."""
    for i in range(len(roots)):
        root = np.uintp(roots[i])
        if roots[i] == i or state.weight[i] < state.best[root]:  # a root is its set's first row
            state.best[root] = state.weight[i]
            state.best_row[root] = i


@jit(entry=True)
def _list_candidates(roots: Array, skipped: int, state: _State, rows: Array) -> int:
    """List the rows that could still beat their component's best edge, and return how many.

    Reads `roots` (n,) and `state`. Writes `rows` (n,).
    """
    count = 0
    for i in range(len(roots)):
        rows[np.uintp(count)] = i
        count += (state.floor[i] < element(state.best, roots[i])) & (roots[i] != skipped)
    return count


@kernel
def _search(block: int, batch: Batch, groups: Groups, state: _State) -> None:
    """Look for a lighter edge from each query to another component.

    Lanes of one component share their best, and hand it on to the block's next packet.

    Reads `batch` and `groups`. Updates the partners, weights and floors in `state`.
    """
    packet = new_packet(batch)
    last_root = -1
    last_best = np.inf
    for first in packet_starts(block, batch):
        count = load_packet(batch, packet, first, 0.0)
        rows = load(packet.queries, 0)
        roots = gather(groups.parents, rows, 0)
        cores = gather(state.cores, rows, 0)
        floor = gather(state.floor, rows, 0)
        best = minimum(
            gather(state.best, roots, 0), where(roots == last_root, splat(cores, last_best), np.inf)
        )
        store(packet.group, 0, roots)
        store(packet.last, 0, splat(rows, -1))
        floor = where(lane_numbers(rows) < count, floor, np.inf)
        store(packet.radius, 0, where(floor < best, best, -1))
        while next_hits(batch, packet, groups):
            for hit in hits(packet):
                position, mask, at = read_hit(packet, hit)
                weights = maximum(
                    maximum(per_lane(packet.distances, at), cores), element(state.cores, position)
                )
                mask &= bits(weights < best)
                while mask:
                    lane = trailing_zeros(mask)
                    i = packet.queries[lane]
                    weight = extract(weights, lane)
                    state.partner[i] = position
                    state.weight[i] = weight
                    best = where(roots == packet.group[lane], splat(best, weight), best)
                    mask &= bits(weights < best)
            store(packet.radius, 0, where(floor < best, best, -1))
        for lane in range(count):
            state.floor[packet.queries[lane]] = maximum(extract(floor, lane), extract(best, lane))
        last_root = packet.group[count - 1]
        last_best = extract(best, count - 1)


@jit(entry=True)
def _take_edges(
    roots: Array, skipped: int, state: _State, parents: Array, edges: Edges, count: int
) -> int:
    """Add each component's best edge after the first `count`, and return the new count.

    Ties could close a cycle, but only among equal weights, so any of its edges may go.

    Reads `roots` (n,) and `state`. Updates `parents` (n,) and `edges`.
    """
    for root in range(len(roots)):
        if roots[root] == root and root != skipped and state.best[root] < np.inf:
            i = state.best_row[root]
            if union(parents, i, state.partner[i]):
                edges.ends[count, 0], edges.ends[count, 1] = i, state.partner[i]
                edges.weights[count] = state.best[root]
                count = count + 1
    return count


def grow_spanning_tree(source: Source, listed: Neighbors, cores: Array) -> Iterator[Edges]:
    """Yield the edges so far after each round. A graph in several parts ends with under n - 1.

    `listed` holds each row's few nearest neighbours, as positions.
    """
    n = len(cores)
    nodes = source.tree.nodes
    parents = np.arange(n, dtype=np.int32)
    rows = np.empty(n, np.int32)
    floor = np.maximum(cores, listed.distances[:, -1])
    state = _State(cores, floor, parents.copy(), np.empty(n), np.empty(n), np.empty(n, np.int32))
    edges = empty_edges(n)
    count = 0
    groups = make_groups(parents, nodes)
    while count < n - 1:
        roots = parents.copy()
        _consult_lists(count_blocks(n, _ROWS_PER_BLOCK), 5 * n, listed, roots, state)
        _gather_best(roots, state)
        # The others all join something, so the largest component need not search.
        skipped = int(np.bincount(roots).argmax())
        candidates = rows[: _list_candidates(roots, skipped, state, rows)]
        # A few probes from components with no known edge set a bound for all their other rows.
        probes = candidates[::_PROBE_STEP]
        probes = probes[np.isinf(state.best[roots[probes]])]
        if len(probes):
            source.run(_search, probes, groups, state)
            _gather_best(roots, state)
            candidates = rows[: _list_candidates(roots, skipped, state, rows)]
        source.run(_search, candidates, groups, state)
        _gather_best(roots, state)
        before = count
        count = _take_edges(roots, skipped, state, parents, edges, count)
        if count == before:
            return
        flatten(parents)
        review_nodes(groups, nodes)
        yield Edges(edges.ends[:count], edges.weights[:count])
