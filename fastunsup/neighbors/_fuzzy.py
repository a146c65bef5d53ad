"""UMAP's graph of neighbours, whose weights adapt to each row's own density."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.layout.affinities import calibrated_weights
from fastunsup_kernels.runtime import Array


def memberships(distances: Array, n_neighbors: int, connectivity: float) -> Array:
    """1 for the nearest `connectivity` rows that are not copies, and then falling with distance."""
    copies, last = np.count_nonzero(distances == 0, axis=1), distances.shape[1] - 1
    whole, part = int(connectivity), connectivity % 1
    low, high = (
        distances[np.arange(len(copies)), np.clip(copies + rank, 0, last)]
        for rank in (whole - 1, whole)
    )
    reach = low + part * (high - low) if whole else part * high
    return calibrated_weights(
        np.maximum(distances - reach[:, None], 0), math.log2(n_neighbors), False
    )


def graph_of_lists(indices: Array, weights: Array) -> Any:
    n, k = indices.shape
    return sparse.csr_array((weights.ravel(), indices.flatten(), np.arange(n + 1) * k), (n, n))


def fuzzy_graph(indices: Array, distances: Array, connectivity: float = 1, mix: float = 1) -> Any:
    """A symmetric float32 matrix: the union of both directions at `mix` 1, their product at 0."""
    weights, share = memberships(distances, indices.shape[1] + 1, connectivity), np.float32(mix)
    listed = graph_of_lists(indices, weights)
    listed.sort_indices()
    reverse = listed.T.tocsr()
    return (listed + reverse) * share + listed * reverse * (1 - 2 * share)
