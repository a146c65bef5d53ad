"""A balanced kd-tree with tight boxes. Friedman, Bentley and Finkel, 1977.

Nodes are in preorder, so a left child follows its parent. Every leaf but the last is full. Splits
are by rank and stable, so repeated rows keep the tree shallow and stay in their original order.
"""

import math
from typing import NamedTuple

import numpy as np

from ..blocks.distance.metrics import MINKOWSKI, TileMetric
from ..blocks.distance.quantized import Frame, QuantizedFilter, fill_filter, make_filter
from ..blocks.magnitude import largest_magnitude
from ..blocks.select import select
from ..runtime import (
    Array,
    block_range,
    count_blocks,
    driver,
    inline,
    jit,
    kernel,
    read_only,
    require_memory,
)
from ..vector import VECTOR_BYTES, element, empty, maximum, minimum

# The columns of `Tree.nodes`. RIGHT is 0 in a leaf; FIRST is the least original row number.
START, STOP, RIGHT, AXIS, FIRST = range(5)

# Positions are int32, with room left for sentinels.
MAX_ROWS = 2**30
# Queries are searched this many at a time: two float64 panels, or one of the filter's codes.
PACKET = VECTOR_BYTES // 4
# From this many features on, boxes rule out little: leaves are long, and are filtered first.
MIN_FILTERED_FEATURES = 20
# Leaves are this long whatever the CPU, so that every machine builds the same tree.
_SHORT_LEAF = 16
_MEDIUM_LEAF = 32
_LONG_LEAF = 128
_MAX_SHORT_LEAF_FEATURES = 4
# The axis of a split is the one that varies most in about this many of the node's rows.
_SAMPLED_ROWS = 16
# From this many rows on, a median is sought only between two values of a sample. That holds this
# many rows for each root of the node's, and they lie this many roots of its size either side.
_MIN_BRACKETED_ROWS = 256
_BRACKET_ROWS = 2
_BRACKET_MARGIN = 1.1
# Nodes are split level by level until they are this small; a thread then finishes each alone.
_SUBTREE_ROWS = 2**14


class InverseSizes(NamedTuple):
    """For Ward's distance, which divides by the sum of ``0.5 / size`` over the two clusters."""

    of_row: Array  # (n,) by position
    of_node: Array  # (nodes,) the greatest among its rows


class Tree(NamedTuple):
    rows: Array  # (n, d) float64, leaf by leaf; a *position* is an index into this
    order: Array  # (n,) int32: the original row number at each position
    nodes: Array  # (nodes, 5) int32
    cuts: Array  # (nodes,)
    boxes: Array  # (nodes, 2, d): least and greatest coordinates
    metric: TileMetric | None  # None is squared Euclidean, for which far less has to be compiled
    slack: float  # shrinks a box's distance where it is not rounded as the rows' distances are
    prefilter: QuantizedFilter  # of the rows; it has no slots unless they are to be filtered
    inverse_sizes: InverseSizes | None = None


@inline
def _widest_axis(
    X: Array, order: Array, start: int, stop: int, step: int, moments: Array
) -> tuple[int, float]:
    d = X.shape[1]
    base = element(order, start)
    count = 1
    for j in range(2 * d):
        moments[j] = 0.0
    for position in range(start + step, stop, step):
        count += 1
        for j in range(d):
            offset = element(X, element(order, position) * d + j) - element(X, base * d + j)
            moments[j] += offset
            moments[d + j] += offset * offset
    axis = 0
    widest = 0.0
    for j in range(d):
        spread = moments[d + j] - moments[j] * moments[j] / count
        axis, widest = (j, spread) if spread > widest else (axis, widest)
    return axis, widest


@inline
def _bracket(
    X: Array, order: Array, start: int, count: int, rank: int, axis: int, keys: Array
) -> tuple[float, float]:
    """Two values that nearly always enclose the one of this `rank`. Floyd and Rivest, 1975."""
    size = int(_BRACKET_ROWS * math.sqrt(count))
    step = count // size
    for i in range(size):
        keys[i] = element(X, element(order, start + i * step) * X.shape[1] + axis)
    place = rank * size // count
    margin = int(_BRACKET_MARGIN * math.sqrt(size))
    first = max(place - margin, 0)
    low = select(keys, 0, size, first)
    return low, select(keys, first, size, min(place + margin, size - 1))


@inline
def _partition(
    X: Array, order: Array, start: int, middle: int, stop: int, axis: int, keys: Array, spare: Array
) -> float:
    """Put the rows that are least along `axis` before `middle`, and return the last of them."""
    count = stop - start
    rank = middle - start - 1
    low, high = -np.inf, np.inf
    if count >= _MIN_BRACKETED_ROWS:
        low, high = _bracket(X, order, start, count, rank, axis, keys)
    below = end = 0
    for _ in range(2):
        below = 0
        end = count
        for i in range(count):
            key = element(X, element(order, start + i) * X.shape[1] + axis)
            keys[i] = keys[np.uintp(end)] = key
            below += key < low
            end += (key >= low) & (key <= high)
        if below <= rank < below + end - count:
            break
        low, high = -np.inf, np.inf
    cut = select(keys, count, end, count + rank - below)
    for i in range(np.uintp(count), np.uintp(end)):
        below += keys[i] < cut
    ties = rank + 1 - below
    left = start
    right = 0
    for i in range(count):
        row = element(order, start + i)
        tied = (keys[i] == cut) & (ties > 0)
        order[np.uintp(left)] = spare[np.uintp(right)] = row
        goes_left = (keys[i] < cut) | tied
        ties = ties - tied
        left = left + goes_left
        right = right + 1 - goes_left
    for i in range(right):
        order[np.uintp(middle + i)] = spare[i]
    return cut


@kernel
def _split(
    block: int,
    roots: Array,
    whole: bool,
    leaf: int,
    X: Array,
    order: Array,
    nodes: Array,
    cuts: Array,
) -> None:
    """Split one node or, if `whole`, all below it too.

    Reads `roots` (blocks,) and `X` (n, d). Reorders `order` (n,), and writes `nodes` (nodes, 5) and
    `cuts` (nodes,).
    """
    root = roots[block]
    size = np.intp(nodes[root, STOP] - nodes[root, START])
    keys = empty((2 * size,), np.float64)
    spare = empty((size,), np.int32)
    moments = empty((2 * X.shape[1],), np.float64)
    for node in range(root, root + (2 * ((size - 1) // leaf) + 1 if whole else 1)):
        start = np.intp(nodes[node, START])
        stop = np.intp(nodes[node, STOP])
        if stop - start <= leaf:
            continue
        # Large nodes can afford a larger sample. An odd step does not fall in with paired rows.
        step = (stop - start) // (_SAMPLED_ROWS + (stop - start) // 64) | 1
        axis, spread = _widest_axis(X, order, start, stop, step, moments)
        if spread == 0:
            axis, spread = _widest_axis(X, order, start, stop, 1, moments)
        left_leaves = ((stop - start - 1) // leaf + 2) // 2
        middle = start + left_leaves * leaf
        right = node + 2 * left_leaves
        cuts[node] = _partition(X, order, start, middle, stop, axis, keys, spare)
        nodes[node, RIGHT] = right
        nodes[node, AXIS] = axis
        nodes[node + 1, START] = start
        nodes[node + 1, STOP] = middle
        nodes[right, START] = middle
        nodes[right, STOP] = stop


_NODES_PER_BLOCK = 256


@kernel
def _fill_leaves(
    block: int, X: Array, order: Array, nodes: Array, rows: Array, boxes: Array
) -> None:
    """Copy in the rows of the leaves among a block of nodes, and bound them.

    Reads `X` (n, d) and `order` (n,). Writes `rows` (n, d), `boxes` (nodes, 2, d) and the FIRST
    column of `nodes` (nodes, 5).
    """
    first, last = block_range(block, _NODES_PER_BLOCK, len(nodes))
    for node in range(first, last):
        if nodes[node, RIGHT]:
            continue
        low = boxes[node, 0]
        high = boxes[node, 1]
        for j in range(len(low)):
            low[j] = np.inf
            high[j] = -np.inf
        for position in range(np.uintp(nodes[node, START]), np.uintp(nodes[node, STOP])):
            for j in range(len(low)):
                x = rows[position, j] = element(X, order[position] * len(low) + j)
                low[j], high[j] = minimum(low[j], x), maximum(high[j], x)
        nodes[node, FIRST] = order[nodes[node, START]]


@jit(entry=True)
def _fill_branches(nodes: Array, boxes: Array) -> None:
    """Bottom up, write `boxes` (nodes, 2, d) and the FIRST column of `nodes` (nodes, 5)."""
    for node in range(len(nodes) - 1, -1, -1):
        right = nodes[node, RIGHT]
        if right:
            nodes[node, FIRST] = minimum(nodes[node + 1, FIRST], nodes[right, FIRST])
            for j in range(boxes.shape[2]):
                boxes[node, 0, j] = minimum(boxes[node + 1, 0, j], boxes[right, 0, j])
                boxes[node, 1, j] = maximum(boxes[node + 1, 1, j], boxes[right, 1, j])


@driver
def _frozen(prefilter: QuantizedFilter) -> QuantizedFilter:
    rows, order, frame, codes, lengths, norms = prefilter
    fixed = Frame(read_only(frame.origin), frame.scale)
    return QuantizedFilter(
        rows, order, fixed, read_only(codes), read_only(lengths), read_only(norms)
    )


@driver
def _no_filter(rows: Array, order: Array) -> QuantizedFilter:
    floats = read_only(np.empty(0, np.float32))
    frame = Frame(read_only(np.empty(0)), 1.0)
    return QuantizedFilter(
        rows, order, frame, read_only(np.empty((0, 0), np.int32)), floats, floats
    )


@driver
def _filter_of(rows: Array) -> QuantizedFilter:
    positions = read_only(np.arange(len(rows), dtype=np.int32))
    prefilter = make_filter(rows, positions, largest_magnitude(rows))
    fill_filter(prefilter)
    return _frozen(prefilter)


@driver
def _split_all(X: Array, leaf: int, order: Array, nodes: Array, cuts: Array) -> None:
    n = len(X)
    roots = np.zeros(1, np.intp)
    nodes[0, STOP] = n
    while n > len(roots) * min(_SUBTREE_ROWS, max(n // 4, 1024)):
        _split(len(roots), 10 * n, roots, False, leaf, X, order, nodes, cuts)
        children = np.empty(2 * len(roots), np.intp)
        for i in range(len(roots)):
            children[2 * i] = roots[i] + 1
            children[2 * i + 1] = nodes[roots[i], RIGHT]
        roots = children
    _split(len(roots), 50 * n, roots, True, leaf, X, order, nodes, cuts)


@driver
def build_tree(X: Array, metric: TileMetric | None = None) -> Tree:
    """Index a copy of finite float64 rows, by default for squared Euclidean distance."""
    n, d = X.shape
    filtered = metric is None and d >= MIN_FILTERED_FEATURES
    leaf = _SHORT_LEAF if d <= _MAX_SHORT_LEAF_FEATURES else _MEDIUM_LEAF
    leaf = _LONG_LEAF if d >= MIN_FILTERED_FEATURES else leaf
    count = 2 * count_blocks(n, leaf) - 1
    require_memory((8 + 2 * filtered) * X.size + count * (28 + 16 * d), "Indexing {:,} rows", n)
    order = np.arange(n, dtype=np.int32)
    nodes = np.zeros((count, 5), np.int32)
    cuts = np.zeros(count)
    _split_all(X, leaf, order, nodes, cuts)
    rows = np.empty((n, d))
    boxes = np.empty((count, 2, d))
    _fill_leaves(count_blocks(count, _NODES_PER_BLOCK), 3 * X.size, X, order, nodes, rows, boxes)
    _fill_branches(nodes, boxes)
    rounded_alike = d < MIN_FILTERED_FEATURES
    if metric is not None:
        rounded_alike &= metric.kind != MINKOWSKI
    kept, numbers = read_only(rows), read_only(order)
    return Tree(
        kept,
        numbers,
        read_only(nodes),
        read_only(cuts),
        read_only(boxes),
        metric,
        1.0 if rounded_alike else 1 - 2.0**-30,
        _filter_of(kept) if filtered else _no_filter(kept, numbers),
        None,
    )


@jit(entry=True)
def _fill_inverse_sizes(nodes: Array, inverse_sizes: InverseSizes) -> None:
    """Reads `nodes` (nodes, 5) and `of_row` (n,). Raises `of_node` to its rows' greatest."""
    of_row, of_node = inverse_sizes
    for node in range(len(nodes) - 1, -1, -1):
        right = nodes[node, RIGHT]
        if right:
            of_node[node] = maximum(of_node[node + 1], of_node[right])
        for position in range(nodes[node, START], 0 if right else nodes[node, STOP]):
            of_node[node] = maximum(of_node[node], of_row[position])


def with_inverse_sizes(tree: Tree, of_row: Array) -> Tree:
    inverse_sizes = InverseSizes(of_row, np.zeros(len(tree.nodes)))
    _fill_inverse_sizes(tree.nodes, inverse_sizes)
    return tree._replace(inverse_sizes=inverse_sizes)


def empty_tree(n: int) -> Tree:
    """Stands in where the distances to `n` rows are given, and there is nothing to search."""
    rows = read_only(np.empty((n, 0)))
    order = read_only(np.arange(n, dtype=np.int32))
    nodes = read_only(np.empty((0, 5), np.int32))
    cuts = read_only(np.empty(0))
    boxes = read_only(np.empty((0, 2, 0)))
    return Tree(rows, order, nodes, cuts, boxes, None, 1.0, _no_filter(rows, order))


_ROWS_PER_BLOCK = 2048


@kernel
def _descend(block: int, nodes: Array, cuts: Array, points: Array, homes: Array) -> None:
    """Find the leaf that each of a block of points falls in.

    Reads `nodes` (nodes, 5), `cuts` (nodes,) and `points` (m, d). Writes `homes` (m,).
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(points))
    for i in range(first, stop):
        homes[i] = 0
    # Level by level and without a branch, so that the points' cache misses overlap.
    moved = True
    while moved:
        moved = False
        for i in range(np.uintp(first), np.uintp(stop)):
            node = np.uintp(homes[i])
            right = nodes[node, RIGHT]
            beyond = points[i, np.uintp(nodes[node, AXIS])] > cuts[node]
            homes[i] += (right != 0) * (1 + beyond * (right - homes[i] - 1))
            moved |= right != 0


def locality_order(tree: Tree, points: Array) -> Array:
    """An order of new points in which those that follow each other tend to lie close."""
    if len(points) <= PACKET:
        return np.arange(len(points), dtype=np.int32)
    homes = np.empty(len(points), np.int32)
    _descend(
        count_blocks(len(points), _ROWS_PER_BLOCK),
        50 * len(points),
        tree.nodes,
        tree.cuts,
        points,
        homes,
    )
    return (np.sort(homes.astype(np.int64) << 32 | np.arange(len(homes))) & 0xFFFFFFFF).astype(
        np.int32
    )
