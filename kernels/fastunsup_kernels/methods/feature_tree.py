"""Birch's tree of cluster features. Zhang, Ramakrishnan and Livny, 1996.

A feature is a count, a mean and a sum of squared deviations from it, which do not cancel far from
the origin. Lang and Schubert, "BETULA: numerically stable CF-trees for BIRCH clustering", 2020.
Each row's place depends on all the rows before it, so this runs on one thread.
"""

from typing import NamedTuple

import numpy as np

from ..blocks.distance.tiles import SQUARE, squared_distance, sweep
from ..runtime import Array, count_blocks, inline, jit
from ..vector import (
    VECTOR_BYTES,
    element,
    empty,
    flat_view,
    lane_min,
    lane_numbers,
    minimum,
    splat,
    where,
)

_LANES = VECTOR_BYTES // 8
# The fields of `FeatureTree.state`.
_NODES, _ROOT, _HEIGHT = range(3)
_LAST = -1
# A node of two entries splits into one and two, which is full again: a tree of such nodes can gain
# a level, and a node on every level, with each row. So from this height on, its nodes hold three.
_MAX_BINARY_HEIGHT = 32
MIN_BRANCHING = 3
# A tree is too tall once it has this many levels more than a binary tree of as many nodes.
_SPARE_LEVELS = 2


class FeatureTree(NamedTuple):
    """A node has a *slot* for each entry, and one more that it fills just before it splits."""

    means: Array  # (nodes, panels, d, lanes)
    counts: Array  # (nodes, slots)
    spreads: Array  # (nodes, slots): in leaves, the sums of squared deviations
    children: Array  # (nodes, slots) intp: in other nodes
    filled: Array  # (nodes,) intp
    following: Array  # (nodes,) intp: the next leaf. Node 0 is the first.
    state: Array


def new_tree(d: int, branching_factor: int) -> FeatureTree:
    slots = branching_factor + 1
    means = np.zeros((1, count_blocks(slots, _LANES), d, _LANES))
    entries = np.zeros((1, slots)), np.zeros((1, slots)), np.zeros((1, slots), np.intp)
    return FeatureTree(
        means, *entries, np.zeros(1, np.intp), np.full(1, _LAST), np.array([1, 0, 1])
    )


def nodes_needed(tree: FeatureTree) -> int:
    """Room for one more row to split every node on its way."""
    return int(tree.state[_NODES] + tree.state[_HEIGHT] + 1)


def resized(tree: FeatureTree, nodes: int = 0) -> FeatureTree:
    """A copy with room for at least `nodes`, in panels of this CPU's width."""
    used = tree.state[_NODES]
    _, _, d, width = tree.means.shape
    slots = tree.counts.shape[1]
    nodes = max(nodes, used)
    means = np.zeros((nodes, count_blocks(slots, _LANES), d, _LANES))
    if width == _LANES:
        means[:used] = tree.means[:used]
    else:
        slot = np.arange(slots)
        means[:used, slot // _LANES, :, slot % _LANES] = tree.means[
            :used, slot // width, :, slot % width
        ]
    parts = [np.zeros((nodes, *part.shape[1:]), part.dtype) for part in tree[1:-1]]
    for new, old in zip(parts, tree[1:-1], strict=True):
        new[:used] = old[:used]
    return FeatureTree._make([means, *parts, tree.state.copy()])


def leaf_means(tree: FeatureTree) -> Array:
    """The means of the leaves' entries, from the first leaf to the last."""
    following = tree.following.tolist()
    leaves = [0]
    width = tree.means.shape[3]
    while following[leaves[-1]] != _LAST:
        leaves.append(following[leaves[-1]])
    leaf, slot = np.nonzero(np.arange(tree.counts.shape[1]) < tree.filled[leaves, None])
    return np.ascontiguousarray(tree.means[np.array(leaves)[leaf], slot // width, :, slot % width])


@inline
def _start(tree: FeatureTree, node: int, slot: int) -> int:
    """Where an entry's mean starts in the flat array; its features are a vector apart."""
    _, panels, d, _ = tree.means.shape
    return (node * panels * _LANES + (slot & -_LANES)) * d + (slot & (_LANES - 1))


@inline
def _nearest_entry(tree: FeatureTree, node: int, X: Array, i: int) -> tuple[int, float]:
    d = X.shape[1]
    count = element(tree.filled, node)
    best = splat(X, np.inf)
    slots = winner = lane_numbers(best)
    for first in range(0, count, _LANES):
        row = i * d
        squares = sweep(
            SQUARE, tree.means, _start(tree, node, first), X, (row, row, row, row), 0, d
        )[0]
        squares = where(slots < count, squares, np.inf)
        winner = where(squares < best, slots, winner)
        best = minimum(squares, best)
        slots = slots + _LANES
    least = lane_min(best)
    return lane_min(where(best == least, winner, count)), least


@inline
def _absorb(tree: FeatureTree, node: int, slot: int, X: Array, i: int, count: float) -> None:
    """Add `count` rows whose mean is ``X[i]`` to an entry's count and mean."""
    means = flat_view(tree.means)
    d = X.shape[1]
    at = _start(tree, node, slot)
    before = tree.counts[node, slot]
    tree.counts[node, slot] = before + count
    share = count / (before + count)
    for j in range(d):
        mean = element(means, at + j * _LANES) if before else 0.0
        means[np.uintp(at + j * _LANES)] = mean + share * (element(X, i * d + j) - mean)


@inline
def _append(tree: FeatureTree, node: int, child: int, spread: float) -> int:
    slot = tree.filled[node]
    tree.filled[node] += 1
    tree.counts[node, slot] = 0.0
    tree.spreads[node, slot] = spread
    tree.children[node, slot] = child
    return slot


@inline
def _new_node(tree: FeatureTree) -> int:
    tree.state[_NODES] += 1
    return tree.state[_NODES] - 1


@inline
def _farthest_pair(means: Array) -> tuple[int, int]:
    pair = 0, 0
    farthest = 0.0
    for a in range(len(means)):
        for b in range(a + 1, len(means)):
            square = squared_distance(means, a, means, b)
            if square > farthest:
                pair = a, b
                farthest = square
    return pair


@inline
def _is_too_tall(tree: FeatureTree) -> bool:
    return np.log2(tree.state[_NODES] + 1) + _SPARE_LEVELS <= tree.state[_HEIGHT]


@inline
def _sides_with(means: Array, entry: int, a: int, b: int) -> bool:
    to_a = squared_distance(means, entry, means, a)
    return entry == a or to_a < squared_distance(means, entry, means, b)


@inline
def _companion(means: Array, a: int, b: int) -> int:
    """If `a` or `b` would be left alone, the nearest entry that the other can spare; else -1."""
    with_a = 0
    for entry in range(len(means)):
        with_a += _sides_with(means, entry, a, b)
    if len(means) <= MIN_BRANCHING or 1 < with_a < len(means) - 1:
        return -1
    alone = a if with_a == 1 else b
    nearest = -1
    least = np.inf
    for entry in range(len(means)):
        square = squared_distance(means, entry, means, alone)
        if entry != a and entry != b and square < least:
            nearest = entry
            least = square
    return nearest


@jit
def _split(tree: FeatureTree, parent: int, slot: int, leaf: bool, means: Array) -> None:
    """Share a full node's entries between it and a new one, by its two that lie farthest apart.

    Splitting off one entry leaves the node full, to split again at once. In a tree that has grown
    too tall that way, each half gets at least two, which keeps the height logarithmic.
    """
    node = tree.children[parent, slot]
    sibling = _new_node(tree)
    for entry in range(len(means)):
        for j in range(means.shape[1]):
            means[entry, j] = element(tree.means, _start(tree, node, entry) + j * _LANES)
    a, b = _farthest_pair(means)
    companion = _companion(means, a, b) if _is_too_tall(tree) else -1
    other_slot = _append(tree, parent, sibling, 0.0)
    tree.filled[node] = 0
    tree.counts[parent, slot] = 0.0
    for entry in range(len(means)):
        stays = _sides_with(means, entry, a, b) != (entry == companion)
        home = node if stays else sibling
        count = tree.counts[node, entry]
        place = _append(tree, home, tree.children[node, entry], tree.spreads[node, entry])
        _absorb(tree, home, place, means, entry, count)
        _absorb(tree, parent, slot if stays else other_slot, means, entry, count)
    if leaf:
        tree.following[node], tree.following[sibling] = sibling, tree.following[node]


@jit(entry=True, allocates=True)
def insert_rows(
    tree: FeatureTree, X: Array, first: int, threshold: float, branching_factor: int
) -> int:
    """Insert float64 rows from `first` on, while there is room. Returns the first left out.

    Reads `X` (n, d). Updates `tree`.
    """
    state = tree.state
    slots = tree.counts.shape[1]
    path = empty((len(tree.filled), 2), np.int64)
    means = empty((slots, X.shape[1]), np.float64)
    for i in range(first, len(X)):
        if state[_NODES] + state[_HEIGHT] >= len(tree.filled):
            return i
        node = state[_ROOT]
        depth = state[_HEIGHT] - 1
        for level in range(depth):
            slot = _nearest_entry(tree, node, X, i)[0]
            _absorb(tree, node, slot, X, i, 1.0)
            path[level, 0], path[level, 1], node = node, slot, tree.children[node, slot]
        slot, square = _nearest_entry(tree, node, X, i)
        count = tree.counts[node, slot]
        spread = tree.spreads[node, slot] + square * (count / (count + 1))
        if square < np.inf and spread <= threshold * threshold * (count + 1):
            tree.spreads[node, slot] = spread
        else:
            slot = _append(tree, node, 0, 0.0)
        _absorb(tree, node, slot, X, i, 1.0)
        leaf = True
        full = slots if state[_HEIGHT] >= _MAX_BINARY_HEIGHT else min(branching_factor + 1, slots)
        while tree.filled[node] >= full:
            size = tree.filled[node]
            if depth:
                depth -= 1
                node = path[depth, 0]
                slot = path[depth, 1]
            else:
                child = node
                node = _new_node(tree)
                slot, state[_ROOT], state[_HEIGHT] = (
                    _append(tree, node, child, 0.0),
                    node,
                    state[_HEIGHT] + 1,
                )
            _split(tree, node, slot, leaf, means[:size])
            leaf = False
    return len(X)
