"""Classical scaling: the coordinates whose dot products best match some distances.

Torgerson, "Multidimensional scaling: I. Theory and method", 1952.
"""

from typing import NamedTuple

import numpy as np

from fastunsup_kernels.blocks.linear.symmetric import symmetric_product
from fastunsup_kernels.runtime import Array, allocate

from .._linalg.eigen import leading_of_matrix, with_signs_fixed

# Rows of the matrix that are squared at a time, in the cache: whole strips of `symmetric_product`.
_STRIP_ROWS = 32


class Scaling(NamedTuple):
    """A row's coordinates are ``(-distances**2 / 2 - origin) @ encoder.T``."""

    eigenvalues: Array  # (k,) zero along axes that the distances do not need
    origin: Array  # (n,)
    encoder: Array  # (k, n)


def classical_scaling(distances: Array, k: int) -> tuple[Array, Scaling]:
    """The coordinates of the rows of a symmetric matrix of distances, and how to find others'."""
    n = len(distances)
    products = allocate((n, n), np.float64, np.zeros)
    for top in range(0, n, _STRIP_ROWS):
        part = np.s_[top : top + _STRIP_ROWS, top:]
        np.square(distances[part], out=products[part], dtype=float)
        products[part] *= -0.5
    origin = symmetric_product(products, np.ones((n, 1)))[:, 0] / n
    values, vectors = leading_of_matrix(products, k, origin)
    vectors = with_signs_fixed(vectors)
    rounding = 4 * np.finfo(distances.dtype).eps * abs(origin.sum())
    values = np.where(values > rounding, values, 0.0)
    roots = np.sqrt(values)[:, None]
    # Rounding leaves a little of the constant vector in each, which a row's own mean would meet.
    encoder = (vectors - vectors.mean(axis=1, keepdims=True)) / np.where(roots > 0, roots, np.inf)
    return np.ascontiguousarray((vectors * roots).T), Scaling(values, origin, encoder)
