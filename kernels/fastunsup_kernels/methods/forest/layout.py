"""A forest as flat arrays, and the one step that takes a row down a tree."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from ...runtime import Array, inline, read_only
from ...vector import where

# Rows, or trees, that are walked in step: enough independent loads to hide their latency.
INTERLEAVED = 8
LOWEST_KEY = np.uint64(0)
HIGHEST_KEY = np.uint64(2**64 - 1)
# A node's `tests` entry is ``feature * FEATURE_STEP + missing_goes_right * INTERLEAVED``, which is
# also where the node's values lie in a panel of keys.
FEATURE_STEP = 2 * INTERLEAVED
MAX_FEATURES = 2**32 // FEATURE_STEP
MAX_NODES = 2**32


class Forest(NamedTuple):
    """A node's children are adjacent. A leaf is its own child, and sends every row there."""

    tests: Array  # (nodes,) uint32
    thresholds: Array  # (nodes,) uint64 keys: a greater key goes right
    children: Array  # (nodes,) uint32: the left one
    lengths: Array  # (nodes,) the expected path length through the node, over that of its root
    lows: Array  # (nodes,) the tested feature's range in the node's rows; unbounded in a leaf
    highs: Array  # (nodes,)
    roots: Array  # (trees,) uint32
    depths: Array  # (trees,) int64
    steps: Array  # (trees,) what one split adds to `lengths`
    n_features: int


# The first so many fields have an entry for each node.
NODE_FIELDS = 6


def frozen(forest: Forest) -> Forest:
    return Forest._make([*map(read_only, forest[:-1]), forest.n_features])


@intrinsic
def _float_bits(typing: Any, x: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, _, values: builder.bitcast(
        values[0], context.get_value_type(types.int64)
    )


@inline
def key_of(x: float, missing_goes_right: bool) -> np.uint64:
    """An integer that sorts as `x` does, with NaN at one end: integers compare sooner.

    It is unsigned, so that a comparison's carry can be added to a node's number directly.
    """
    pattern = _float_bits(np.float64(x) + 0.0)  # the addition makes -0.0 equal 0.0
    missing = HIGHEST_KEY if missing_goes_right else LOWEST_KEY
    return where(x == x, np.uint64(pattern ^ ((pattern >> 63) | -(2**63))), missing)


@inline
def descend(forest: Forest, node: np.uint64, key: np.uint64) -> np.uint64:
    return forest.children[node] + np.uint64(key > forest.thresholds[node])


@inline
def step_row(forest: Forest, node: np.uint64, row: Array) -> np.uint64:
    test = forest.tests[node]
    return descend(
        forest, node, key_of(row[np.uintp(test // FEATURE_STEP)], (test & INTERLEAVED) != 0)
    )
