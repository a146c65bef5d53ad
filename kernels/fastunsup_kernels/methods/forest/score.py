"""Scoring and explaining rows. Every way of walking adds the trees in order, for the same bits."""

from typing import Any

import numpy as np

from ...blocks.distance.sparse import Csr, by_layout, kernel_rows
from ...runtime import Array, block_range, count_blocks, driver, inline, jit, kernel
from ...vector import element, empty, maximum
from .layout import FEATURE_STEP, INTERLEAVED, Forest, descend, key_of, step_row

# A panel holds the keys of some rows, for every tree to use. Beside small trees it should fit the
# first-level cache; trees of more nodes than this do not fit there anyway, and want more rows.
_SMALL_TREE_NODES = 512
_FEW_ROWS = 32
_MANY_ROWS = 256
# With more features than this, making keys of them all costs more than the walks save.
_MAX_PANEL_FEATURES = 200
_ROWS_PER_BLOCK = 256


@inline
def _score(total: float, forest: Forest) -> float:
    return -(2.0 ** (-total / len(forest.roots)))


@inline
def _root(forest: Forest, tree: int) -> np.uint64:
    return np.uint64(forest.roots[min(tree, len(forest.roots) - 1)])


@jit(entry=True, keeps_gil=True)
def score_row(forest: Forest, row: Array) -> float:
    """The score of `row` (d,), which it reads. Walks eight trees at a time; allocates nothing."""
    total = 0.0
    n_trees = len(forest.roots)
    for tree in range(0, n_trees, INTERLEAVED):
        a = _root(forest, tree)
        b = _root(forest, tree + 1)
        c = _root(forest, tree + 2)
        d = _root(forest, tree + 3)
        e = _root(forest, tree + 4)
        f = _root(forest, tree + 5)
        g = _root(forest, tree + 6)
        h = _root(forest, tree + 7)
        depth = 0
        count = min(INTERLEAVED, n_trees - tree)
        for lane in range(count):
            depth = max(depth, forest.depths[tree + lane])
        for _ in range(depth):
            a, b = step_row(forest, a, row), step_row(forest, b, row)
            c, d = step_row(forest, c, row), step_row(forest, d, row)
            e, f = step_row(forest, e, row), step_row(forest, f, row)
            g, h = step_row(forest, g, row), step_row(forest, h, row)
        for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
            total += forest.lengths[leaf] if lane < count else 0.0
    return _score(total, forest)


@inline
def _step_lane(forest: Forest, node: np.uint64, keys: Array, lane: int) -> np.uint64:
    return descend(forest, node, element(keys, forest.tests[node] + lane))


@jit
def _walk_panel(forest: Forest, keys: Array, totals: Array) -> None:
    """Walk eight rows at a time. `keys` has a row of keys for each eight."""
    for tree in range(len(forest.roots)):
        root = _root(forest, tree)
        depth = forest.depths[tree]
        for group in range(len(keys)):
            own = keys[group]
            a = b = c = d = e = f = g = h = root
            for _ in range(depth):
                a, b = _step_lane(forest, a, own, 0), _step_lane(forest, b, own, 1)
                c, d = _step_lane(forest, c, own, 2), _step_lane(forest, d, own, 3)
                e, f = _step_lane(forest, e, own, 4), _step_lane(forest, f, own, 5)
                g, h = _step_lane(forest, g, own, 6), _step_lane(forest, h, own, 7)
            for lane, leaf in enumerate((a, b, c, d, e, f, g, h)):
                totals[group * INTERLEAVED + lane] += forest.lengths[leaf]


@jit
def _fill_panel(X: Array, first: int, stop: int, keys: Array) -> None:
    """Each value's key twice: for nodes that send NaN left, and for those that send it right."""
    for i in range(len(keys) * INTERLEAVED):
        row = X[min(first + i, stop - 1)]
        own = keys[i // INTERLEAVED]
        lane = i % INTERLEAVED
        for j in range(len(row)):
            own[j * FEATURE_STEP + lane] = key_of(row[j], False)
            own[j * FEATURE_STEP + INTERLEAVED + lane] = key_of(row[j], True)


@kernel
def _score_panels(block: int, forest: Forest, X: Array, out: Array) -> None:
    """Reads `X` (n, d). Writes a block of scores to `out` (n,), walking eight rows at a time."""
    start, end = block_range(block, _ROWS_PER_BLOCK, len(X))
    size = _FEW_ROWS if len(forest.tests) <= _SMALL_TREE_NODES * len(forest.roots) else _MANY_ROWS
    keys = empty((size // INTERLEAVED, X.shape[1] * FEATURE_STEP), np.uint64)
    totals = empty((size,), np.float64)
    for first in range(start, end, size):
        count = min(size, end - first)
        used = keys[: (count - 1) // INTERLEAVED + 1]
        _fill_panel(X, first, end, used)
        for i in range(size):
            totals[i] = 0.0
        _walk_panel(forest, used, totals)
        for i in range(count):
            out[first + i] = _score(totals[i], forest)


@jit
def _explain_row(forest: Forest, row: Array, out: Array) -> None:
    """Credit each split's feature with how much it is expected to shorten the path.

    A split cannot tell a value far beyond its range from one at its edge. So this also counts the
    chance that the cut would have fallen between the two, had the row been in the sample.
    """
    for tree in range(len(forest.roots)):
        node = _root(forest, tree)
        on_path = 1.0
        for depth in range(1, forest.depths[tree] + 1):
            feature = np.uintp(forest.tests[node] // FEATURE_STEP)
            child = step_row(forest, node, row)
            x = row[feature] / 2
            low = forest.lows[node] / 2
            high = forest.highs[node] / 2
            beyond = maximum(maximum(low - x, x - high), 0.0)
            cut_off = maximum(beyond / (beyond + (high - low)), 0.0)
            length = forest.lengths[child]
            length += cut_off * (depth * forest.steps[tree] - length)
            out[feature] += on_path * (forest.lengths[node] - length)
            node = child
            on_path = on_path * (1 - cut_off)


@inline
def _copy_dense(X: Array, i: int, first: int, row: Array) -> None:
    for j in range(len(row)):
        row[j] = element(X, i * len(row) + j)


@inline
def _copy_sparse(X: Csr, i: int, first: int, row: Array) -> None:
    """Unless `i` is the `first`, `row` holds the one before it, so only that needs wiping."""
    if i == first:
        for j in range(len(row)):
            row[j] = 0.0
    else:
        for a in range(X.indptr[i - 1], X.indptr[i]):
            row[X.indices[a]] = 0.0
    for a in range(X.indptr[i], X.indptr[i + 1]):
        row[X.indices[a]] = X.data[a]


_copy_row = by_layout(_copy_dense, _copy_sparse)


@kernel
def _score_rows(block: int, forest: Forest, X: Array | Csr, out: Array) -> None:
    """Reads `X` (n, d). Writes a block of scores to `out` (n,), one row at a time."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    row = empty((forest.n_features,), np.float64)
    for i in range(first, stop):
        _copy_row(X, i, first, row)
        out[i] = score_row(forest, row)


@kernel
def _explain_rows(block: int, forest: Forest, X: Array | Csr, out: Array) -> None:
    """Reads `X` (n, d). Writes each feature's share of a block of scores to `out` (n, d)."""
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(out))
    row = empty((forest.n_features,), np.float64)
    credits = empty((forest.n_features,), np.float64)
    for i in range(first, stop):
        _copy_row(X, i, first, row)
        for j in range(len(credits)):
            credits[j] = 0.0
        _explain_row(forest, row, credits)
        for j in range(len(credits)):
            out[i, j] = credits[j] / len(forest.roots)


@driver
def _work(forest: Forest, n: int) -> tuple[int, float]:
    return count_blocks(n, _ROWS_PER_BLOCK), 5.0 * n * len(forest.roots)


@driver
def score_dense(forest: Forest, X: Array) -> Array:
    n, d = X.shape
    out = np.empty(n)
    blocks, cost = _work(forest, n)
    if n == 1:
        out[0] = score_row(forest, X[0])
    elif n >= INTERLEAVED and d <= _MAX_PANEL_FEATURES:
        _score_panels(blocks, cost, forest, X, out)
    else:
        _score_rows(blocks, cost, forest, X, out)
    return out


def score_samples(forest: Forest, X: Any) -> Array:
    if isinstance(X, np.ndarray):
        return score_dense(forest, X)
    out = np.empty(X.shape[0])
    _score_rows(*_work(forest, len(out)), forest, Csr.of(X), out)
    return out


def explain(forest: Forest, X: Any, out: Array) -> Array:
    _explain_rows(*_work(forest, len(out)), forest, kernel_rows(X), out)
    return out
