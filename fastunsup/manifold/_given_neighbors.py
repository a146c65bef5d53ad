"""Lists of neighbours that the user has found already."""

from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array


def read_neighbors(given: Any, n: int, k: int) -> tuple[Array, Array]:
    """Each row's `k` nearest others. One that is absent has an infinite distance."""
    if len(given) not in (2, 3):
        raise ValueError("precomputed_knn must be (indices, distances).")
    indices, distances = np.asarray(given[0]), np.asarray(given[1])
    shaped = indices.ndim == 2 and indices.shape == distances.shape and len(indices) == n
    if not (shaped and indices.dtype.kind in "iu" and distances.dtype.kind in "fiu"):
        raise ValueError(
            f"precomputed_knn must be whole-number indices and then distances, each with {n} rows; "
            f"got {indices.dtype} {indices.shape} and {distances.dtype} {distances.shape}."
        )
    indices = indices.astype(np.int64)
    own = indices == np.arange(n)[:, None]
    if indices.shape[1] < k + own.any():
        raise ValueError(
            f"precomputed_knn lists {indices.shape[1]} neighbours, too few for n_neighbors={k + 1}."
        )
    absent = own | (indices == -1)
    ordered = np.sort(indices)
    repeated = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
    if not -1 <= indices.min() <= indices.max() < n:
        raise ValueError(f"precomputed_knn must list row numbers from 0 to {n - 1}, or -1.")
    if repeated.any():
        raise ValueError("precomputed_knn must list distinct rows, but a row repeats one.")
    if not (distances[~absent] >= -1e-6).all():  # 1 - cosine can round to below zero
        raise ValueError("precomputed_knn holds a distance that is negative or NaN.")
    distances = np.where(absent, np.inf, np.maximum(distances, 0, dtype=np.float64))
    order = distances.argsort(axis=1, kind="stable")[:, :k]
    indices = np.take_along_axis(indices, order, 1).clip(0).astype(np.int32)
    return indices, np.take_along_axis(distances, order, 1)
