"""The smoothest vectors on a graph: the eigenvectors of its normalised Laplacian.

They are the leading ones of ``S = D^-1/2 A D^-1/2``. Each part of the graph has one of value 1,
which is written down and not searched for. The next eigenvalues can lie very near 1, so Lanczos
iterates on a Chebyshev polynomial of `S`, which draws them apart: Zhou and Saad, "A Chebyshev-
Davidson algorithm for large symmetric eigenproblems", 2007.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fastunsup_kernels.blocks.linear.project import sparse_product
from fastunsup_kernels.blocks.linear.symmetric import symmetric_product
from fastunsup_kernels.runtime import Array, allocate

from .._base.blas import blas_threads
from .eigen import Product, leading_of_product, with_signs_fixed, worth_iterating

# A first run only bounds the last eigenvalue that is wanted.
_ROUGH = 0.03
_TOLERANCE = 1e-8
# Eigenvalues further from 1 than this converge well without a polynomial.
_MAX_FILTERED_GAP = 0.1
# The polynomial lifts 1 this far above the unwanted eigenvalues. More would cost accuracy.
_AMPLIFICATION = 300
_MAX_DEGREE = 200


def _without_loops(affinity: Any) -> Any:
    """A float64 copy."""
    if sparse.issparse(affinity):
        graph = sparse.csr_array(affinity, dtype=np.float64)
        return graph - sparse.diags_array(graph.diagonal())
    graph = allocate(affinity.shape, np.float64)
    graph[:] = affinity
    np.fill_diagonal(graph, 0)
    return graph


def _parts(graph: Any) -> Array:
    """Each node's part, from the one with the most nodes down."""
    n = graph.shape[0]
    if not sparse.issparse(graph):
        if np.count_nonzero(graph[0]) == n - 1:
            return np.zeros(n, np.intp)
        graph = sparse.csr_array(graph > 0)
    parts = connected_components(graph, connection="strong")[1]
    _, firsts, sizes = np.unique(parts, return_index=True, return_counts=True)
    return np.argsort(np.lexsort([firsts, -sizes]))[parts]


def _normalized_product(graph: Any, scales: Array) -> Product:
    """It overwrites the graph."""
    if not sparse.issparse(graph):
        graph *= scales
        graph *= scales[:, None]
        return lambda V: symmetric_product(graph, V)
    graph.data *= scales[graph.indices]
    graph.data *= scales.repeat(np.diff(graph.indptr))
    return lambda V: sparse_product(graph, V, scales, np.zeros(V.shape[1]), np.empty(V.shape))


def _filtered(product: Product, cut: float) -> tuple[Product, int]:
    """A polynomial that stays within ±1 for eigenvalues from -1 to `cut`, and its degree."""
    slope, shift = 2 / (1 + cut), (1 - cut) / (1 + cut)
    degree = min(math.ceil(math.acosh(_AMPLIFICATION) / math.acosh(slope + shift)), _MAX_DEGREE)

    def apply(V: Array) -> Array:
        before, now = V, slope * product(V) + shift * V
        for _ in range(degree - 1):
            after = product(now)
            after *= 2 * slope
            after += 2 * shift * now
            after -= before
            before, now = now, after
        return now

    return apply, degree


def _next_vectors(product: Product, known: Array, k: int, cost: float) -> Array:
    """As columns, the `k` leading eigenvectors that are orthogonal to the `known` columns."""
    n = len(known)

    def outside(V: Array) -> Array:
        return V - known @ (known.T @ V)

    def shifted(V: Array) -> Array:  # so that the known ones, at zero, come last
        return outside(product(V) + 2 * V)

    if worth_iterating(n, k):
        gap = max(3 - leading_of_product(shifted, n, k, cost, _ROUGH)[0][-1], 1e-9)
        if gap < _MAX_FILTERED_GAP:
            polynomial, degree = _filtered(product, 1 - 2 * gap)
            return leading_of_product(
                lambda V: outside(polynomial(outside(V))), n, k, degree * cost, _TOLERANCE
            )[1].T
    return leading_of_product(shifted, n, k, cost)[1].T


def eigenmap(affinity: Any, k: int) -> tuple[Array, int]:
    """The first `k` solutions of ``L v = λ D v`` as columns, and the number of the graph's parts.

    The first is constant. The next ones set the largest parts apart from the rest, one by one. A
    node without edges is a part, and counts as having the mean degree. Loops are ignored.
    """
    graph = _without_loops(affinity)
    degrees = graph.sum(axis=1)
    if not np.isfinite(degrees.sum()):
        raise ValueError("The affinities are too large to add up: rescale the data.")
    parts = _parts(graph)
    n_parts = int(parts.max()) + 1
    roots = np.sqrt(np.where(degrees > 0, degrees, degrees.mean() or 1))
    members = parts[:, None] == np.arange(-1, min(n_parts, k) - 1)
    members[:, 0] = True
    with blas_threads():
        vectors = np.linalg.qr(members * roots[:, None])[0]
        if k > n_parts:
            cost = 0.3 * graph.nnz if sparse.issparse(graph) else 0.04 * graph.size
            product = _normalized_product(graph, 1 / roots)
            vectors = np.hstack([vectors, _next_vectors(product, vectors, k - n_parts, cost)])
    return with_signs_fixed((vectors / roots[:, None]).T).T, n_parts
