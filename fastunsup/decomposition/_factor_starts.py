"""The factors from which NMF starts.

Boutsidis and Gallopoulos, "SVD based initialization: a head start for nonnegative matrix
factorization", 2008.
"""

import math
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array, require_memory

from .._data.points import Points
from .._data.validation import ValidatedArray
from .._linalg.axes import Request, find_axes
from .._linalg.products import project

# Entries of a start under this count as zero, or under this share of the largest if that is less.
_NEGLIGIBLE = 1e-6
# Zeros are filled with the data's mean, though factors grow only as its root. Past this mean they
# get the root, or the first step's gain would be so large that later ones passed for convergence.
_MAX_FILL = 100


def _positive_parts(rows: ValidatedArray, k: int) -> tuple[Array, Array]:
    """Of each pair of singular vectors, the positive parts or the negative, whichever is larger."""
    V = find_axes(Points.of(rows), Request(k, center=False)).components.T
    U = project(rows, np.zeros(len(V)), V.T)
    sizes = [
        [np.linalg.norm(np.maximum(sign * vectors, 0), axis=0) for vectors in (U, V)]
        for sign in (1, -1)
    ]
    positive = sizes[0][0] * sizes[0][1] > sizes[1][0] * sizes[1][1]
    left, right = np.where(positive, *sizes)
    signs = np.where(positive, 1, -1)
    balance = np.sqrt(np.divide(right, left, out=np.zeros(k), where=left * right > 0))
    inverse = np.divide(1, balance, out=np.zeros(k), where=balance > 0)
    return np.maximum(U * signs, 0) * balance, np.maximum(V * signs, 0) * inverse


def first_factors(
    rows: ValidatedArray, k: int, method: str | None, random: Any
) -> tuple[Array, Array]:
    """Of shapes (n, k) and (d, k)."""
    n, d = rows.X.shape
    require_memory(40 * (n + d) * k, f"Factors of {k:,} components")
    mean = float(rows.X.sum(dtype=float)) / n / d
    if method == "random" or (method is None and k > min(n, d)):
        H, W = (np.abs(random.standard_normal(shape)) for shape in ((k, d), (n, k)))
        return W * math.sqrt(mean / k), H.T * math.sqrt(mean / k)
    if k > min(n, d):
        raise ValueError(
            f"init = {method!r} can only be used when n_components <= min(n_samples, n_features)."
        )
    W, F = _positive_parts(rows, k)
    fill = 0.0 if method == "nndsvd" else mean if mean <= _MAX_FILL else math.sqrt(mean)
    for factor in W, F.T:
        zeros = factor < _NEGLIGIBLE * min(factor.max(), 1)
        noisy = method == "nndsvdar"
        factor[zeros] = fill * (np.abs(random.standard_normal(zeros.sum())) / 100 if noisy else 1)
    return W, F
