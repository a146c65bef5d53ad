"""DBSCAN in three searches, none of which stores a neighbourhood. Ester et al., 1996.

Counting stops once a row is known to be a core. Joining looks only at earlier rows, and passes over
nodes whose cores are already in the query's cluster. A node that is smaller than eps needs no
counting and no joining within it. So nothing slows down as eps grows.
Arrays are by position in the tree, unless they are said to be by original row.
"""

from typing import Any, NamedTuple

import numpy as np

from ...blocks.union_find import find, flatten, union
from ...neighbors.groups import ABSENT, Groups, make_groups, no_groups
from ...neighbors.search import (
    ANY_ROW,
    LIMIT,
    Batch,
    hits,
    in_mask,
    load_packet,
    new_packet,
    next_hits,
    packet_starts,
    per_lane,
    read_hit,
)
from ...neighbors.source import Source, own_rows, run_search
from ...neighbors.tree import PACKET, START, STOP, build_tree
from ...runtime import Array, driver, jit, kernel, read_only
from ...vector import (
    bits,
    cast,
    element,
    extract,
    load,
    minimum,
    splat,
    store,
    trailing_zeros,
    where,
)

CORE, SPARSE, ALONE, _UNDECIDED = range(4)
# With long searches, one sparse row would hold up its whole packet. So a first pass gives up after
# this many steps, and the rows that it leaves undecided make full packets of their own.
_FIRST_PASS_STEPS = 24
# Lifts a box's diagonal above any rounding of the distances within it.
_SLACK = 1 + 2.0**-30


class Cores(NamedTuple):
    """What the count found, for the two searches that follow it."""

    source: Any  # a `Source`, or in compiled code `OwnRows`
    radius: float  # in search units
    kinds: Array  # (n,) int8: CORE, SPARSE if it has other neighbours, or ALONE
    cliques: Array  # (n,) int32: in a node whose rows are all neighbours, the first; else ABSENT


@jit(entry=True, keeps_gil=True)
def _list_kind(kinds: Array, kind: int, positions: Array) -> int:
    """Reads `kinds` (n,). Lists those of one kind in `positions` (n,), and returns their number."""
    count = 0
    for position in range(len(kinds)):
        positions[np.uintp(count)] = position
        count += kinds[position] == kind
    return count


@driver
def _of_kind(kinds: Array, kind: int) -> Array:
    positions = np.empty(len(kinds), np.int32)
    return positions[: _list_kind(kinds, kind, positions)]


@jit(entry=True, keeps_gil=True)
def _start_sets(kinds: Array, cliques: Array, parents: Array) -> None:
    """Reads `kinds` and `cliques` (n,). Writes a union-find forest of the cores to `parents`."""
    for position in range(len(kinds)):
        own = position if cliques[position] == ABSENT else cliques[position]
        parents[position] = own if kinds[position] == CORE else ABSENT


@driver
def _core_groups(cores: Cores) -> Groups:
    parents = np.empty(len(cores.kinds), np.int32)
    _start_sets(cores.kinds, cores.cliques, parents)
    return make_groups(parents, cores.source.tree.nodes)


@kernel
def _count(
    block: int,
    batch: Batch,
    groups: Groups,
    radius: float,
    weights: Array,
    needed: float,
    enough: float,
    steps: int,
    kinds: Array,
) -> None:
    """Weigh each query's neighbours, until they are `enough` or the search has taken `steps`.

    Reads `weights` (n,), or empty for ones. Writes `kinds` (n,), where a core has the `needed`
    weight.
    """
    packet = new_packet(batch)
    for first in packet_starts(block, batch):
        count = load_packet(batch, packet, first, radius)
        total = cast(splat(np.float32, 0), np.float64)
        once = 0
        twice = 0
        step = 0
        undecided = 2**count - 1
        while undecided and step < steps and next_hits(batch, packet, groups):
            for hit in hits(packet):
                position, mask, _ = read_hit(packet, hit)
                weight = element(weights, position) if len(weights) else 1.0
                total += where(in_mask(mask), splat(total, weight), 0)
                once, twice = once | mask, twice | (once & mask)
            store(packet.radius, 0, where(total >= enough, -1, per_lane(packet.radius, 0)))
            undecided = undecided & ~bits(total >= enough)
            step = step + 1
        cores = bits(total >= needed)
        unfinished = undecided if step == steps else 0
        for lane in range(count):
            kind = CORE if cores >> lane & 1 else SPARSE if twice >> lane & 1 else ALONE
            kinds[packet.queries[lane]] = _UNDECIDED if unfinished >> lane & 1 else kind


@jit(entry=True)
def _mark_cliques(
    nodes: Array, boxes: Array, radius: float, needed: float, leaders: Array, kinds: Array
) -> None:
    """Find the largest nodes whose rows are all neighbours, and enough to be cores.

    Reads `nodes` (nodes, 5) and `boxes` (nodes, 2, d). For their rows, writes the node's first
    position to `leaders` (n,), and CORE to `kinds` (n,).
    """
    done = 0
    for node in range(len(nodes)):
        start = nodes[node, START]
        stop = nodes[node, STOP]
        if start < done or stop - start < needed:
            continue
        diagonal = 0.0
        for j in range(boxes.shape[2]):
            side = boxes[node, 1, j] - boxes[node, 0, j]
            diagonal += side * side
        if diagonal * _SLACK <= radius:
            for position in range(np.uintp(start), np.uintp(stop)):
                leaders[position] = start
                kinds[position] = CORE
            done = stop


@driver
def count_cores(source: Any, radius: float, weights: Array, needed: float, enough: float) -> Cores:
    """`find_cores`, in search units and by position. A count stops once it is `enough`."""
    tree = source.tree
    cliques = np.full(len(tree.order), ABSENT, np.int32)
    kinds = np.full(len(tree.order), _UNDECIDED, np.int8)
    if tree.metric is None and not (len(weights) or len(source.zero_norms.of_row)):
        _mark_cliques(tree.nodes, tree.boxes, radius, needed, cliques, kinds)
    groups = no_groups()
    for steps in _FIRST_PASS_STEPS if len(tree.nodes) else ANY_ROW, ANY_ROW:
        queries = _of_kind(kinds, _UNDECIDED)
        run_search(source, _count, queries, groups, radius, weights, needed, enough, steps, kinds)
    return Cores(source, radius, kinds, cliques)


def find_cores(
    source: Source, eps: float, weights: Array, min_samples: float, counts: Array | None = None
) -> Cores:
    """`source` searches its own rows. `weights` are by original row, or empty for ones.

    `counts` are the rows' numbers of neighbours, up to `min_samples`, if those are known.
    """
    order = source.tree.order
    radius = source.search_radius(eps)
    if counts is not None:
        kinds = np.select([counts >= min_samples, counts > 1], [CORE, SPARSE], ALONE)
        cliques = np.full(len(order), ABSENT, np.int32)
        return Cores(source, radius, kinds.astype(np.int8)[order], cliques)
    if len(weights):
        weights = read_only(weights[order])
    # A negative weight could bring a total back down, so then no count can stop early.
    enough = np.inf if len(weights) and weights.min() < 0 else min_samples
    return count_cores(source, radius, weights, min_samples, enough)


@kernel
def _join(block: int, batch: Batch, groups: Groups, radius: float) -> None:
    """Reads `batch`. In `groups`, unites each query with the earlier cores within `radius`."""
    packet = new_packet(batch)
    parents = groups.parents
    for first in packet_starts(block, batch):
        count = load_packet(batch, packet, first, radius)
        packet.state[LIMIT] = packet.queries[count - 1]
        for lane in range(PACKET):
            packet.group[lane] = find(parents, packet.queries[lane])
        while next_hits(batch, packet, groups):
            roots = load(packet.group, 0)
            for hit in hits(packet):
                position, mask, _ = read_hit(packet, hit)
                root = find(parents, position)
                mask &= bits(roots != root)
                while mask:
                    other = extract(roots, trailing_zeros(mask))
                    union(parents, root, other)
                    joined = (roots == root) | (roots == other)
                    root = minimum(root, other)
                    roots = where(joined, root, roots)
                    mask &= bits(roots != root)
            store(packet.group, 0, roots)


@jit(entry=True)
def _number_clusters(parents: Array, order: Array, labels: Array) -> None:
    """Label the cores, numbering clusters by their first original row.

    Reads `order` (n,). Uses up `parents` (n,), which must be flat. Writes `labels` (n,) by original
    row.
    """
    for position in range(len(order)):
        labels[np.uintp(order[position])] = parents[position]
    for position in range(len(order)):
        if parents[position] == position:
            parents[position] = -2
    count = 0
    for row in range(len(labels)):
        root = labels[row]
        if root >= 0:
            if parents[root] == -2:
                parents[root] = count
                count = count + 1
            labels[row] = parents[root]


@jit(entry=True, keeps_gil=True)
def _list_joining(rows: Array, kinds: Array, cliques: Array, positions: Array) -> int:
    """As `_list_kind` for the cores, less each copy of the row before it in its clique.

    Reads `rows` (n, d), `kinds` and `cliques` (n,).
    """
    count = 0
    d = rows.shape[1]
    for position in range(len(kinds)):
        copy = (cliques[position] != ABSENT) & (cliques[position] != position)
        for at in range(position * d, (position + 1) * d):
            if not copy:
                break
            copy = element(rows, at) == element(rows, at - d)
        positions[np.uintp(count)] = position
        count += (kinds[position] == CORE) & (not copy)
    return count


@driver
def label_cores(cores: Cores) -> Array:
    """The cluster of each core, and -1 for other rows, by original row."""
    source, radius, kinds, cliques = cores
    groups = _core_groups(cores)
    queries = np.empty(len(kinds), np.int32)
    count = _list_joining(source.tree.rows, kinds, cliques, queries)
    run_search(source, _join, queries[:count], groups, radius)
    flatten(groups.parents)
    labels = np.empty(len(kinds), np.intp)
    _number_clusters(groups.parents, source.tree.order, labels)
    return labels


@kernel
def _adopt(block: int, batch: Batch, groups: Groups, radius: float, labels: Array) -> None:
    """In `labels` (n,), by original row, give each query the least label of the cores near it."""
    packet = new_packet(batch)
    order = batch.tree.order
    for first in packet_starts(block, batch):
        count = load_packet(batch, packet, first, radius)
        least = splat(np.int32, ANY_ROW)
        while next_hits(batch, packet, groups):
            for hit in hits(packet):
                position, mask, _ = read_hit(packet, hit)
                least = where(
                    in_mask(mask), minimum(least, element(labels, element(order, position))), least
                )
        for lane in range(count):
            if extract(least, lane) != ANY_ROW:
                labels[order[packet.queries[lane]]] = extract(least, lane)


@driver
def label_borders(cores: Cores, labels: Array) -> None:
    """Give each other row the lowest cluster among the cores within `eps`."""
    source, radius, kinds, _ = cores
    run_search(source, _adopt, _of_kind(kinds, SPARSE), _core_groups(cores), radius, labels)


@jit(allocates=True)
def fit_dbscan(X: Array, radius: float, min_samples: float) -> Array:
    """The labels of finite float64 rows, for compiled code. The radius is squared."""
    source = own_rows(build_tree(X, None))
    cores = count_cores(source, radius, read_only(np.empty(0)), min_samples, min_samples)
    labels = label_cores(cores)
    label_borders(cores, labels)
    return labels
