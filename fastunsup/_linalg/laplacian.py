"""The smoothest vectors on a graph: the eigenvectors of its normalised Laplacian.

They are the leading ones of ``S = D^-1/2 A D^-1/2``. Each part of the graph has one of value 1,
which is written down and not searched for. The next eigenvalues can lie very near 1, so Lanczos
iterates on a Chebyshev polynomial of `S`, which draws them apart.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.blocks.linear.recurrence import recur
from fastunsup_kernels.blocks.linear.symmetric import symmetric_product
from fastunsup_kernels.runtime import Array, aligned_array, allocate, count_blocks

from .._base.blas import blas_threads
from .chebyshev import Chebyshev, Product, amplifying_degree, recur_by_product
from .eigen import leading_of_product, with_signs_fixed, worth_iterating

_TOLERANCE = 1e-8
# Eigenvalues further from 1 than this converge well without a polynomial.
_MAX_FILTERED_GAP = 0.2
# The narrowest gaps that a polynomial is made for. Its degree grows as their inverse root.
_MIN_GAP = 4e-5
_ROUGH_GAP = 2e-3
# Vectors beyond those wanted, which sharpen the bound on the last eigenvalue.
_SPARE = 4


def _without_loops(affinity: Any) -> Any:
    """A float64 copy."""
    if sparse.issparse(affinity):
        graph = sparse.csr_array(affinity, dtype=np.float64)
        return graph - sparse.diags_array(graph.diagonal())
    graph = allocate(affinity.shape, np.float64)
    graph[:] = affinity
    np.fill_diagonal(graph, 0)
    return graph


def renumbered(graph: Any) -> tuple[Any, Array]:
    """A symmetric CSR graph with linked nodes near each other in memory, and their old numbers."""
    order = reverse_cuthill_mckee(graph, symmetric_mode=True)
    graph = graph[order]
    graph.indices = order.argsort().astype(graph.indices.dtype)[graph.indices]
    graph.has_sorted_indices = False
    return graph, order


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


class _Normalized:
    """``S``, made in place of the graph."""

    def __init__(self, graph: Any, scales: Array) -> None:
        if sparse.issparse(graph):
            graph.data *= scales[graph.indices]
            graph.data *= scales.repeat(np.diff(graph.indptr))
            self._matrix: Any = Csr.of(graph)
            self.cost = 0.2 * graph.nnz
        else:
            graph *= scales
            graph *= scales[:, None]
            self._matrix = graph
            self.cost = 0.04 * graph.size

    def _recur(self, now: Array, slope: float, shift: float, before: Array) -> Array:
        if isinstance(self._matrix, Csr):
            recur(self._matrix, now, slope, shift, before)
            return before
        product = partial(symmetric_product, self._matrix)
        return recur_by_product(product, now, slope, shift, before)

    def times(self, V: Array, slope: float = 1.0, shift: float = 0.0) -> Array:
        zeros = aligned_array(V.shape, np.float64, np.zeros)
        return self._recur(np.ascontiguousarray(V), slope, shift, zeros)

    def filtered(self, V: Array, gap: float) -> Array:
        return _polynomial(gap).times(self._recur, V)


def _polynomial(gap: float) -> Chebyshev:
    """The degree is as for a range of width 2: a lower one would stop `_smoothed` at a wide gap."""
    return Chebyshev(-1.0, 1 - gap, amplifying_degree(gap))


def _smoothed(
    S: _Normalized, outside: Product, n: int, k: int, least: float
) -> tuple[Array, float]:
    """Rough eigenvectors, and a gap from 1 that holds their eigenvalues, which Ritz values bound.

    It goes on while the gap narrows, down to the `least`.
    """
    V = np.random.default_rng(0).normal(size=(n, 8 * count_blocks(k + _SPARE, 8)))
    gap = 1.0
    while True:
        V = linalg.qr(outside(S.filtered(outside(V), gap)), mode="economic", check_finite=False)[0]
        values, turns = np.linalg.eigh(V.T @ S.times(V))
        gap, before = max(1 - values[0], 2 * (1 - values[-k]), least), gap
        if gap > before / 1.5:
            return V @ turns[:, : -k - 1 : -1], gap


def _next_vectors(S: _Normalized, known: Array, k: int, rough: bool) -> Array:
    """As columns, the `k` leading eigenvectors that are orthogonal to the `known` columns."""
    n = len(known)

    def outside(V: Array) -> Array:
        return V - known @ (known.T @ V)

    if worth_iterating(n, k):
        vectors, gap = _smoothed(S, outside, n, k, _ROUGH_GAP if rough else _MIN_GAP)
        if rough:
            return vectors
        if gap < _MAX_FILTERED_GAP:
            cost = _polynomial(gap).degree * S.cost
            return leading_of_product(
                lambda V: outside(S.filtered(outside(V), gap)), n, k, cost, _TOLERANCE
            )[1].T
    # Shifted, so that the known ones, at zero, come last.
    return leading_of_product(lambda V: outside(S.times(V, 1.0, 2.0)), n, k, S.cost)[1].T


def eigenmap(affinity: Any, k: int, rough: bool = False) -> tuple[Array, int]:
    """The first `k` solutions of ``L v = λ D v`` as columns, and the number of the graph's parts.

    The first is constant. The next ones set the largest parts apart from the rest, one by one. A
    node without edges is a part, and counts as having the mean degree. Loops are ignored.
    `rough` vectors are smooth, but not converged.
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
            order: Any = slice(None)
            if sparse.issparse(graph):
                graph, order = renumbered(graph)
            found = np.empty((len(roots), k - n_parts))
            S = _Normalized(graph, 1 / roots[order])
            found[order] = _next_vectors(S, vectors[order], k - n_parts, rough)
            vectors = np.hstack([vectors, found])
    return with_signs_fixed((vectors / roots[:, None]).T).T, n_parts
