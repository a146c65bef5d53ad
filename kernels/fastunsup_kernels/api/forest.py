"""Isolation forests: scoring, growing, and renewing one tree at a time."""

import math
from typing import Any, NamedTuple

from ..blocks.magnitude import largest_number
from ..blocks.status import NOT_FINITE, OUT_OF_RANGE, TOO_FEW_ROWS, WRONG_SHAPE
from ..blocks.twister import MAX_SEED, seeded_twister
from ..methods.forest.grow import draw_forest_seed, empty_forest, grow_unweighted
from ..methods.forest.layout import MAX_FEATURES, MAX_NODES, Forest
from ..methods.forest.score import score_row
from ..runtime import Array, borrowed, by_type, inline, jit
from ..runtime.sealed import Sealed, SealedType, seal
from .argument_types import WHOLE, floats, one_of, public, whole
from .arrays import contiguous


class LiveForest(NamedTuple):
    """A `Forest` in which each tree has room to be grown again."""

    trees: Forest
    max_samples: int
    status: int


@inline
def _inside(forest: Sealed) -> Forest:
    return forest.contents.trees


@inline
def _itself(forest: Forest) -> Forest:
    return forest


_trees_of = by_type(lambda kind: isinstance(kind, SealedType), _inside, _itself)


@public(
    inline=True,
    forest=one_of({Forest, LiveForest}, "a model's forest_, or the result of grow_forest"),
    row=floats(1),
)
def isolation_score(forest: Any, row: Array) -> float:
    """Return what `IsolationForest.score_samples` would for one row. Allocates nothing.

    Parameters
    ----------
    forest : from `grow_forest`, or the `forest_` of a fitted `fastunsup.IsolationForest`
    row : array of shape (n_features,), read
        NaN is a missing value.

    Returns
    -------
    score : float
        NaN for a row of the wrong length or with infinity, and for a forest that failed to grow.
    """
    trees = _trees_of(forest)
    refused = len(row) != trees.n_features
    for j in range(len(row)):
        refused |= math.isinf(row[j])
    return math.nan if refused else score_row(trees, row)


@inline
def _check_rows(rows: Array, seed: int) -> int:
    if not rows.size:
        return WRONG_SHAPE if len(rows) else TOO_FEW_ROWS
    if not (0 <= seed <= MAX_SEED and rows.shape[1] <= MAX_FEATURES):
        return OUT_OF_RANGE
    return NOT_FINITE if largest_number(rows, 0, rows.size) == math.inf else 0


@jit(allocates=True)
def _grow(rows: Array, seed: int, max_samples: int, first: int, trees: Forest) -> None:
    n, d = rows.shape
    drawn = draw_forest_seed(seeded_twister(seed))
    grow_unweighted(rows, drawn, min(max_samples, n), d, False, first, trees)


@public(allocates=True, X=floats(2), n_estimators=WHOLE, max_samples=WHOLE, seed=WHOLE)
def grow_forest(X: Array, n_estimators: int = 100, max_samples: int = 256, seed: int = 0) -> Sealed:
    """Grow the trees that `IsolationForest` does with these parameters and ``random_state=seed``.

    Parameters
    ----------
    X : array of shape (n, d), read
        NaN is a missing value.
    n_estimators : int, default=100
    max_samples : int, default=256
        The most rows that a tree draws. Room is kept for this many: 80 bytes each, in each tree.
    seed : int, default=0
        From 0 to ``2**32 - 1``.

    Returns
    -------
    forest : opaque
        For `isolation_score` and `replace_tree`. Its `status` is zero, or a `Status`.
        It can be pickled.

    Examples
    --------
    >>> import numpy as np
    >>> forest = grow_forest(np.random.default_rng(0).normal(size=(500, 2)))
    >>> isolation_score(forest, np.array([9.0, 9.0])) < isolation_score(forest, np.zeros(2))
    True
    """
    rows = contiguous(X)
    count = whole(n_estimators)
    most = whole(max_samples)
    fits = count >= 1 and most >= 1 and 2.0 * count * most <= MAX_NODES
    status = _check_rows(rows, seed) if fits else OUT_OF_RANGE
    trees = empty_forest(0 if status else count, 1 if status else most, X.shape[1])
    if not status:
        _grow(rows, whole(seed), most, 0, trees)
    return seal(LiveForest(trees, most, status))


@jit(allocates=True)
def _replace(forest: LiveForest, tree: int, window: Array, seed: int) -> int:
    rows = contiguous(window)
    status = _check_rows(rows, seed)
    if not status:
        tests, thresholds, children, lengths, lows, highs, roots, depths, steps, d = forest.trees
        one = slice(tree, tree + 1)
        trees = Forest(
            tests,
            thresholds,
            children,
            lengths,
            lows,
            highs,
            roots[one],
            depths[one],
            steps[one],
            d,
        )
        _grow(rows, seed, forest.max_samples, tree, trees)
    return status


@public(
    forest=one_of({LiveForest}, "the result of grow_forest"),
    tree=WHOLE,
    window=floats(2),
    seed=WHOLE,
)
def replace_tree(forest: Sealed, tree: int, window: Array, seed: int) -> int:
    """Replace one tree, in place, by the one that `grow_forest` would grow there from `window`.

    Threads may replace different trees at once. A score that is read meanwhile is not reliable.

    Parameters
    ----------
    forest : from `grow_forest`, written
    tree : int
        From 0 to ``n_estimators - 1``.
    window : array of shape (n, n_features), read
    seed : int

    Returns
    -------
    status : int
        Zero, or a `Status`, and then the forest is as it was.
    """
    live = forest.contents
    if live.status or not 0 <= tree < len(live.trees.roots):
        return live.status or OUT_OF_RANGE
    if window.shape[1] != live.trees.n_features:
        return WRONG_SHAPE
    return _replace(borrowed(live), whole(tree), borrowed(window), whole(seed))
