"""Scoring a fitted isolation forest from users' own ``@njit`` code."""

import math

from ..methods.forest.layout import Forest
from ..methods.forest.score import score_row
from ..runtime import Array, jit
from .argument_types import READ, expect_floats


@jit(entry=True)
def isolation_score(forest: Forest, row: Array) -> float:
    """Return what `IsolationForest.score_samples` would for one row. Allocates nothing.

    Parameters
    ----------
    forest : the `forest_` attribute of a fitted `fastunsup.IsolationForest`
    row : C-contiguous array of shape (n_features,), read
        NaN is a missing value.

    Returns
    -------
    score : float
    """
    expect_floats(row, 1, READ)
    if len(row) != forest.n_features:
        raise ValueError("row must have one value for each of the forest's features.")
    for j in range(len(row)):
        if math.isinf(row[j]):
            raise ValueError("row contains infinity.")
    return score_row(forest, row)
