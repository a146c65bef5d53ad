"""Growing isolation trees, each from a random stream of its own."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...blocks.distance.sparse import Csr, by_layout, kernel_rows
from ...blocks.magnitude import rounding_of
from ...blocks.streams import draw_rows, integer_below, new_stream, uniform
from ...blocks.twister import draw_integer
from ...runtime import Array, driver, inline, jit, kernel, read_only
from ...vector import element, empty, maximum, minimum
from .layout import (
    FEATURE_STEP,
    HIGHEST_KEY,
    INTERLEAVED,
    MAX_NODES,
    NODE_FIELDS,
    Forest,
    frozen,
    key_of,
)

_TOO_LARGE = f"A forest may have {MAX_NODES:,} nodes: lower n_estimators or max_samples."
_DRAWN = np.empty((0, 0), np.intp)


class ForestPlan(NamedTuple):
    seed: int
    n_rows: int
    n_features: int
    rows_per_tree: int
    features_per_tree: int
    bootstrap: bool
    weights: Array  # empty for equal ones
    weight_ends: Array  # their running sums
    rounding: float  # values that lie within this share of their middle are taken as equal


class _Sample(NamedTuple):
    """One tree's working space."""

    rows: Array  # each node's rows are adjacent
    values: Array  # of the feature in hand
    features: Array  # the tree's own come first
    spans: Array  # (nodes, 3): each node's first row, the one after its last, and its depth
    stream: Array


@inline
def expected_length(n: int) -> float:
    """The mean depth of a row in a fully grown random tree of `n` rows."""
    return n - 1.0 if n <= 2 else 2 * (math.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n


@inline
def _dense_value(X: Array, row: int, feature: int) -> float:
    return element(X, row * X.shape[1] + feature)


@inline
def _sparse_value(X: Csr, row: int, feature: int) -> float:
    low = X.indptr[row]
    high = X.indptr[row + 1]
    while low < high:
        middle = (low + high) // 2
        if X.indices[middle] == feature:
            return X.data[middle]
        low, high = (middle + 1, high) if X.indices[middle] < feature else (low, middle)
    return 0.0


_value = by_layout(_dense_value, _sparse_value)


@inline
def _fetch(
    X: Array | Csr, sample: _Sample, start: int, stop: int, feature: int
) -> tuple[float, float, int]:
    """Load a feature of a node's rows. Returns its range, and how many rows lack it."""
    low = np.inf
    high = -np.inf
    missing = 0
    for i in range(np.uintp(start), np.uintp(stop)):
        x = sample.values[i] = np.float64(_value(X, sample.rows[i], feature))
        low = minimum(x, low)
        high = maximum(x, high)
        missing = missing + (x != x)
    return low, high, missing


@inline
def _choose_feature(
    X: Array | Csr, plan: ForestPlan, sample: _Sample, start: int, stop: int, rounding: float
) -> tuple[int, float, float, int]:
    """A random feature that parts the rows, or -1, and what `_fetch` says of it."""
    features = sample.features
    stream = sample.stream
    for tried in range(plan.features_per_tree):
        pick = tried + integer_below(stream, plan.features_per_tree - tried)
        features[tried], features[pick] = features[pick], features[tried]
        low, high, missing = _fetch(X, sample, start, stop, features[tried])
        if 0 < high - low < 2 * rounding * abs(high):
            low = high
        if low < high or (low == high and missing):
            return features[tried], low, high, missing
    return -1, 0.0, 0.0, 0


@inline
def _partition(
    sample: _Sample, start: int, stop: int, threshold: float, missing_goes_left: bool
) -> int:
    rows = sample.rows
    front = np.uintp(start)
    for i in range(np.uintp(start), np.uintp(stop)):
        x = sample.values[i]
        rows[i], rows[front] = rows[front], rows[i]
        front += np.uintp((x <= threshold) | ((x != x) & missing_goes_left))
    return int(np.intp(front))


@jit
def _grow_tree(X: Array | Csr, plan: ForestPlan, sample: _Sample, tree: int, out: Forest) -> int:
    """Write the tree from its root on, breadth first, and return its number of nodes."""
    spans = sample.spans
    root = np.intp(out.roots[tree])
    limit = 1
    while 2**limit < plan.rows_per_tree:
        limit += 1
    spans[0, 0] = 0
    spans[0, 1] = plan.rows_per_tree
    spans[0, 2] = 0
    node = 0
    count = 1
    whole = expected_length(plan.rows_per_tree)
    out.steps[tree] = 1 / whole if whole else 0.0
    rounding = plan.rounding
    while node < count:
        start = spans[node, 0]
        stop = spans[node, 1]
        depth = spans[node, 2]
        at = root + node
        out.lengths[at] = (depth + expected_length(stop - start)) / whole if whole else 1.0
        out.tests[at] = 0
        out.thresholds[at] = HIGHEST_KEY
        out.children[at] = at
        out.lows[at] = -np.inf
        out.highs[at] = np.inf
        out.depths[tree] = depth
        node = node + 1
        if depth == limit or stop - start < 2:
            continue
        feature, low, high, missing = _choose_feature(X, plan, sample, start, stop, rounding)
        if feature < 0:
            if rounding and not depth and plan.features_per_tree == len(sample.features):
                rounding = 0.0  # nothing but last bits tells the rows apart, so begin again
                node = 0
            continue
        half = uniform(sample.stream) * (high / 2 - low / 2)  # in halves, which cannot overflow
        threshold = low + half + half if low + half + half < high else low
        side = 1 if low == high else integer_below(sample.stream, 2)
        middle = _partition(sample, start, stop, threshold, side == 0)
        # With no missing value to learn from, one goes with the majority.
        side = side if missing else int(stop - middle >= middle - start)
        out.tests[at] = feature * FEATURE_STEP + side * INTERLEAVED
        out.lows[at] = low
        out.highs[at] = high
        out.thresholds[at] = key_of(threshold, False)
        out.children[at] = root + count
        spans[count, 0] = start
        spans[count, 1] = middle
        spans[count, 2] = depth + 1
        spans[count + 1, 0] = middle
        spans[count + 1, 1] = stop
        spans[count + 1, 2] = depth + 1
        count += 2
    return count


@kernel
def _draw(block: int, plan: ForestPlan, first: int, out: Array) -> None:
    """Writes the draws of tree ``first + block`` to a row of `out` (trees, rows_per_tree)."""
    stream = new_stream(plan.seed, first + block)
    draw_rows(stream, plan.n_rows, plan.weights, plan.weight_ends, plan.bootstrap, out[block])


def sampled_rows(plan: ForestPlan, first: int, count: int) -> Array:
    """For each of these trees, the rows that `grow_trees` would draw."""
    out = np.empty((count, plan.rows_per_tree), np.intp)
    _draw(count, 20 * out.size, plan, first, out)
    return out


@kernel
def _grow(
    block: int,
    X: Array | Csr,
    plan: ForestPlan,
    first: int,
    given: Array,
    out: Forest,
    counts: Array,
) -> None:
    """Grow tree ``first + block``.

    Reads `X` (n, d) and `given` (trees, rows_per_tree), or empty to draw the rows. Writes the tree
    to `out`, and its number of nodes to `counts` (trees,).
    """
    n = plan.rows_per_tree
    features = empty((plan.n_features,), np.intp)
    stream = new_stream(plan.seed, first + block)
    sample = _Sample(
        empty((n,), np.intp), empty((n,), np.float64), features, empty((2 * n, 3), np.intp), stream
    )
    draw_rows(stream, plan.n_rows, plan.weights, plan.weight_ends, plan.bootstrap, sample.rows)
    for i in range(given.shape[1]):  # after the draw, so that the stream goes on alike
        sample.rows[i] = given[block, i]
    for j in range(len(features)):
        features[j] = j
    for j in range(plan.features_per_tree if plan.features_per_tree < len(features) else 0):
        pick = j + integer_below(stream, len(features) - j)
        features[j], features[pick] = features[pick], features[j]
    counts[block] = _grow_tree(X, plan, sample, block, out)


@jit(entry=True)
def _compact(trees: Forest, counts: Array) -> int:
    """Move the trees together, and return the number of nodes in use.

    Reads `counts` (trees,). Updates `trees`.
    """
    used = 0
    for tree in range(len(counts)):
        for node in range(counts[tree]):
            source = np.uintp(trees.roots[tree] + node)
            target = np.uintp(used + node)
            trees.tests[target], trees.lengths[target] = trees.tests[source], trees.lengths[source]
            trees.lows[target], trees.highs[target] = trees.lows[source], trees.highs[source]
            trees.thresholds[target] = trees.thresholds[source]
            trees.children[target] = trees.children[source] - (source - target)
        trees.roots[tree], used = used, used + counts[tree]
    return used


@driver
def empty_forest(n_trees: int, rows_per_tree: int, n_features: int) -> Forest:
    """With room for any tree of so many rows at each root."""
    room = 2 * rows_per_tree
    size = n_trees * room
    return Forest(
        np.zeros(size, np.uint32),
        np.zeros(size, np.uint64),
        np.zeros(size, np.uint32),
        np.empty(size),
        np.empty(size),
        np.empty(size),
        np.arange(0, size, room, dtype=np.uint32),
        np.zeros(n_trees, np.int64),
        np.empty(n_trees),
        n_features,
    )


@driver
def grow_in_place(X: Any, plan: ForestPlan, first: int, given: Array, trees: Forest) -> Array:
    """Grow the trees numbered from `first` on, one at each root. Returns their numbers of nodes."""
    counts = np.empty(len(trees.roots), np.intp)
    cost = 100 * len(counts) * plan.rows_per_tree
    _grow(len(counts), cost, kernel_rows(X), plan, first, given, trees, counts)
    return counts


def grow_trees(X: Any, plan: ForestPlan, first: int, count: int, given: Array = _DRAWN) -> Forest:
    """The `count` trees numbered from `first` on. `given` says where in `X` their rows are."""
    if 2 * count * plan.rows_per_tree > MAX_NODES:
        raise ValueError(_TOO_LARGE)
    trees = empty_forest(count, plan.rows_per_tree, plan.n_features)
    used = _compact(trees, grow_in_place(X, plan, first, given, trees))
    nodes = [np.array(part[:used]) for part in trees[:-1][:NODE_FIELDS]]
    return Forest._make([*nodes, *trees[NODE_FIELDS:]])


@driver
def draw_forest_seed(random: Any) -> int:
    return draw_integer(random, 2**62)


@jit(allocates=True)
def grow_unweighted(
    X: Array,
    seed: int,
    rows_per_tree: int,
    features_per_tree: int,
    bootstrap: bool,
    first: int,
    trees: Forest,
) -> None:
    """`grow_in_place`, for compiled code."""
    n, d = X.shape
    none = read_only(np.empty(0))
    rounding = rounding_of(X.itemsize)
    plan = ForestPlan(seed, n, d, rows_per_tree, features_per_tree, bootstrap, none, none, rounding)
    grow_in_place(X, plan, first, np.empty((0, 0), np.intp), trees)


def join_forests(forests: list[Forest]) -> Forest:
    if len(forests) == 1:
        return frozen(forests[0])
    arrays = [
        np.concatenate(parts) for parts in zip(*(forest[:-1] for forest in forests), strict=True)
    ]
    joined = Forest._make([*arrays, forests[0].n_features])
    sizes = [len(forest.tests) for forest in forests]
    if sum(sizes) > MAX_NODES:
        raise ValueError(_TOO_LARGE)
    starts = (np.cumsum(sizes) - sizes).astype(np.uint32)
    joined.children[:] += np.repeat(starts, sizes)
    joined.roots[:] += np.repeat(starts, [len(forest.roots) for forest in forests])
    return frozen(joined)
