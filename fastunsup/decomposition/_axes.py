"""The principal axes of rows, by the quickest route that resolves those asked for.

| rows | route | if the axes are too small for it |
| --- | --- | --- |
| tall | the scatter matrix, in one pass | a root of it |
| wide | the Gram matrix | the SVD of the centred rows |
| sparse, or large both ways | products with the rows | products again, without the axes found |
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastunsup_kernels.linear.moments import CHUNK
from fastunsup_kernels.linear.project import sparse_product
from fastunsup_kernels.magnitude import LARGEST_SINGLE, SMALLEST_SINGLE
from fastunsup_kernels.runtime import Array

from .._blas import one_blas_thread
from .._linear import column_moments
from .._memory import allocate, require_memory
from .._validation import Checked, check_magnitude
from ._eigen import (
    Pairs,
    leading_of_matrix,
    leading_of_product,
    orthonormalized,
    with_signs_fixed,
    worth_iterating,
)
from ._summary import (
    RESOLVED,
    Summary,
    centered_copy,
    full_moments,
    pairs_of_root,
    root_of,
    summarize,
)

# Eigenvalues under this share of the greatest are the rounding of products with the rows.
NOISE = 1e-26
# Sparse rows with up to this many features are quicker made dense, a chunk at a time.
_MOST_DENSIFIED_FEATURES = 128
# Dense rows are iterated on if their shorter side is this many times the vectors that it would
# take.
_ITERATION_MARGIN = 10


@dataclass(frozen=True)
class Request:
    """`count` is a number of axes, or a function that chooses one from all the eigenvalues."""

    count: int | Callable[[Array], int]
    center: bool = True
    standardize: bool = False
    all_resolved: bool = False  # whether `count` depends on the smallest eigenvalues too

    def needed(self, most: int) -> int:
        return most if callable(self.count) else self.count

    def chosen(self, squares: Array) -> int:
        return self.count(squares) if callable(self.count) else self.count

    def scale(self, squares: Array, weight: float) -> Array:
        """What each column is divided by, from its centred sum of squares."""
        return (
            np.where(squares > 0, np.sqrt(np.abs(squares) / weight), 1)
            if self.standardize
            else np.ones(len(squares))
        )


class Axes(NamedTuple):
    squares: Array  # (k,) the sum of squares along each axis
    components: Array  # (k, d)
    rest: float  # the sum of squares along all other axes
    scale: Array
    summary: Summary  # without a root or scatter if the route made neither


def _resolved(squares: Array, dtype: type, chunks: float = 1) -> bool:
    """The roundings of float32 `chunks`, which are summed in float64, partly cancel."""
    gain = min(chunks, 1000) ** 0.5 if dtype == np.float32 and chunks > 1 else 1
    return bool((squares >= RESOLVED[dtype] / gain * squares[:1]).all())


def axes_of_summary(summary: Summary, request: Request) -> Axes:
    root, most = root_of(summary), min(summary.n_rows, len(summary.mean))
    scale = request.scale(np.einsum("ij,ij->j", root, root), summary.weight)
    if not request.center:
        root = np.vstack([root, np.sqrt(summary.weight) * summary.mean])
    squares, vectors = pairs_of_root(root / scale, most)
    k = request.chosen(squares)
    return Axes(squares[:k], vectors[:k], squares[k:].sum(), scale, summary)


def _by_scatter(X: Any, weights: Array, request: Request, dtypes: tuple[type, ...]) -> Axes:
    n, d = X.shape
    for dtype in dtypes:
        found = weight, mean, scatter = full_moments(X, weights, dtype)
        if request.all_resolved:
            break
        scale = request.scale(scatter.diagonal(), weight)
        matrix = scatter if request.center else scatter + weight * np.outer(mean, mean)
        matrix = matrix / scale / scale[:, None] if request.standardize else matrix
        squares, vectors = leading_of_matrix(matrix, request.needed(d))
        k = request.chosen(np.maximum(squares, 0))
        rest = matrix.trace() - squares[:k].sum() if k < d else 0.0
        if _resolved(np.append(squares[:k], [rest] * (k < d)), dtype, n / CHUNK):
            return Axes(
                squares[:k],
                vectors[:k],
                rest,
                scale,
                Summary(n, float(weight), mean, None, scatter),
            )
    return axes_of_summary(summarize(X, weights, found), request)


@dataclass(frozen=True)
class _Centered:
    """``rows - outer(left, right)``: centring factors, unlike their product, loses nothing."""

    rows: Any
    columns: Any  # the transpose of `rows`, also as CSR
    left: Array
    right: Array
    dtype = np.float64

    @classmethod
    def of(cls, X: Any, origin: Array, scale: Array, weights: Array) -> "_Centered":
        roots = np.sqrt(weights) if len(weights) else np.ones(X.shape[0])
        data = X.data * np.repeat(roots, np.diff(X.indptr)) / scale[X.indices]
        rows = sparse.csr_array((data, X.indices, X.indptr), X.shape)
        return cls(rows, rows.T.tocsr(), roots, origin / scale)

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows.shape

    @property
    def T(self) -> "_Centered":
        return _Centered(self.columns, self.rows, self.right, self.left)

    def __matmul__(self, V: Array) -> Array:
        out = allocate((len(self.left), V.shape[1]), self.dtype)
        return sparse_product(self.rows, np.ascontiguousarray(V), self.left, self.right @ V, out)


def _in_rounds(B: Any, k: int, nanoseconds: float) -> Pairs:
    """Eigenpairs of ``B @ B.T``. Each round keeps those that it resolves; the next avoids them."""
    size = B.shape[0]
    values, vectors = np.empty(0), np.empty((0, size))

    def product(V: Array) -> Array:
        images = B @ (B.T @ (V - vectors.T @ (vectors @ V)))
        return images - vectors.T @ (vectors @ images)

    if not worth_iterating(size, k):
        require_memory(32 * size**2, f"Finding {k:,} components")
    while len(values) < k:
        more, others = leading_of_product(product, size, k - len(values), nanoseconds)
        exhausted = more[0] <= NOISE * values[:1].sum()
        count = len(more) if exhausted else np.count_nonzero(more >= RESOLVED[np.float64] * more[0])
        others = orthonormalized(others[:count], vectors)[0] if len(values) else others[:count]
        values, vectors = (
            np.append(values, more[:count] * (not exhausted)),
            np.vstack([vectors, others]),
        )
    return values, vectors


def _across(A: Any, squares: Array, vectors: Array, k: int) -> Pairs:
    """From vectors over the rows to `k` axes. Those past the rank are any that are orthogonal."""
    axes = np.zeros((k, A.shape[1]))
    axes[: len(vectors)] = (A.T @ vectors.T.astype(A.dtype)).T
    squares = np.append(squares, np.zeros(k - len(squares)))
    clear = np.count_nonzero(squares > RESOLVED[np.float64] * squares[:1])
    axes[:clear] /= np.linalg.norm(axes[:clear], axis=1, keepdims=True)
    if clear < k:
        axes[clear:] = orthonormalized(axes[clear:], axes[:clear])[0]
    return squares, axes


def _by_products(
    X: Any, weights: Array, request: Request, dtypes: tuple[type, ...], iterate: bool
) -> Axes:
    (n, d), dense = X.shape, isinstance(X, np.ndarray)
    weight, mean, squares = column_moments(X, weights)
    scale, origin = request.scale(squares, float(weight)), mean * request.center
    total = ((squares + weight * (mean - origin) ** 2) / scale**2).sum()
    rank = min((int(np.count_nonzero(weights)) if len(weights) else n) - request.center, d)
    needed = min(request.needed(rank), rank)
    for dtype in dtypes:
        A: Any = (
            centered_copy(X, origin, weights, dtype)
            if dense
            else _Centered.of(X, origin, scale, weights)
        )
        if dense and request.standardize:
            A /= scale
        with one_blas_thread(X.size * min(n, d) if dense else 0):
            if iterate:
                squares, vectors = _in_rounds(
                    A if n < d else A.T, needed, X.size * (0.2 if dense else 0.5)
                )
            else:
                require_memory(32 * n**2, f"The Gram matrix of {n:,} rows")
                squares, vectors = leading_of_matrix(np.asarray(A @ A.T, float), needed)
            k = request.chosen(np.maximum(squares, 0))
            squares, vectors = squares[:k], vectors[:k]
            if not (iterate or _resolved(squares, dtype)):
                continue
            rest = max(total - squares.sum(), 0) if k < rank else 0.0
            if n < d:
                squares, vectors = _across(A, squares, vectors, k)
            elif len(vectors) < k:
                extra = orthonormalized(np.zeros((k - len(vectors), d)), vectors)[0]
                squares, vectors = (
                    np.append(squares, np.zeros(len(extra))),
                    np.vstack([vectors, extra]),
                )
            if dense and k < rank and rest < RESOLVED[dtype] * total:
                rest = np.linalg.norm(A - A @ vectors.T @ vectors) ** 2
        return Axes(squares, vectors, rest, scale, Summary(n, float(weight), mean, None))
    return axes_of_summary(summarize(X, weights), request)


def find_axes(rows: Checked, weights: Array, request: Request) -> Axes:
    X, (n, d), k = rows.X, rows.X.shape, request.needed(min(rows.X.shape))
    check_magnitude(rows.largest)
    if sparse.issparse(X):
        iterate = n < d or (d > _MOST_DENSIFIED_FEATURES and worth_iterating(d, k))
    else:
        iterate = worth_iterating(min(n, d) // _ITERATION_MARGIN, k)
    heaviest = np.sqrt(weights.max()) if len(weights) else 1
    narrow = X.dtype == np.float32 and SMALLEST_SINGLE <= rows.largest * heaviest <= LARGEST_SINGLE
    quick = (
        narrow
        and isinstance(X, np.ndarray)
        and not (iterate or request.all_resolved or request.standardize)
    )
    dtypes = (np.float32, np.float64) if quick else (np.float64,)
    if iterate or n < d:
        axes = _by_products(X, weights, request, dtypes, iterate)
    else:
        axes = _by_scatter(X, weights, request, dtypes)
    return axes._replace(components=with_signs_fixed(axes.components))
