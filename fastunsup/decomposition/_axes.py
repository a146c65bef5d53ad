"""The principal axes of rows, by the quickest route that resolves those asked for.

| rows | route | if the axes are too small for it |
| --- | --- | --- |
| tall | the scatter matrix, in one pass | a root of it |
| wide | the Gram matrix | the SVD of the centred rows |
| sparse, or large both ways | products with the rows | products again, without the axes found |

Rows in blocks take the first route or the last, which need no array over all the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastunsup_kernels.linear.moments import CHUNK
from fastunsup_kernels.linear.project import sparse_product
from fastunsup_kernels.magnitude import LARGEST_SINGLE, SMALLEST_SINGLE
from fastunsup_kernels.runtime import Array

from .._blas import one_blas_thread
from .._blocks import Blocks, Rows
from .._linear import dense_chunks, spreads_of, total_moments
from .._memory import allocate, require_memory
from .._points import Points
from .._validation import check_magnitude
from ._eigen import (
    Pairs,
    Product,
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
        return spreads_of(squares / weight) if self.standardize else np.ones(len(squares))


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


def _of_scatter(summary: Summary, request: Request, dtype: type) -> Axes | None:
    """None if it cannot resolve the axes asked for."""
    (n, weight, mean, _, scatter), d = summary, len(summary.mean)
    if scatter is None or request.all_resolved:
        return None
    scale = request.scale(scatter.diagonal(), weight)
    matrix = scatter if request.center else scatter + weight * np.outer(mean, mean)
    matrix = matrix / scale / scale[:, None] if request.standardize else matrix
    squares, vectors = leading_of_matrix(matrix, request.needed(d))
    k = request.chosen(np.maximum(squares, 0))
    rest = matrix.trace() - squares[:k].sum() if k < d else 0.0
    if not _resolved(np.append(squares[:k], [rest] * (k < d)), dtype, n / CHUNK):
        return None
    return Axes(squares[:k], vectors[:k], rest, scale, summary)


def axes_of_summary(summary: Summary, request: Request) -> Axes:
    if axes := _of_scatter(summary, request, np.float64):
        return axes
    root, most = root_of(summary), min(summary.n_rows, len(summary.mean))
    scale = request.scale(np.einsum("ij,ij->j", root, root), summary.weight)
    if not request.center:
        root = np.vstack([root, np.sqrt(summary.weight) * summary.mean])
    squares, vectors = pairs_of_root(root / scale, most)
    k = request.chosen(squares)
    return Axes(squares[:k], vectors[:k], squares[k:].sum(), scale, summary)


def _by_scatter(points: Rows, request: Request, dtypes: tuple[type, ...]) -> Axes:
    for dtype in dtypes:
        found = weight, mean, scatter = full_moments(points, dtype)
        if axes := _of_scatter(
            Summary(len(points), float(weight), mean, None, scatter), request, dtype
        ):
            return axes
    return axes_of_summary(summarize(points, found), request)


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


def _centered(points: Points, origin: Array, scale: Array, dtype: type) -> Any:
    if not points.dense:
        return _Centered.of(points.X, origin, scale, points.weights)
    A = centered_copy(points.X, origin, points.weights, dtype)
    return A if (scale == 1).all() else np.divide(A, scale, out=A)


def _scatter_times(A: Any, V: Array) -> Array:
    return A.T @ (A @ V)


def _missed(A: Any, vectors: Array) -> float:
    return np.linalg.norm(A - A @ vectors.T @ vectors) ** 2


def _block_product(points: Points, origin: Array, scale: Array, V: Array) -> Array:
    return _scatter_times(_centered(points, origin, scale, np.float64), V)


def _block_missed(points: Points, origin: Array, scale: Array, vectors: Array) -> float:
    return sum(
        _missed(centered_copy(chunk, origin, points.weights[rows], np.float64) / scale, vectors)
        for rows, chunk in dense_chunks(points.X)
    )


def _in_rounds(times: Product, size: int, k: int, nanoseconds: float) -> Pairs:
    """A matrix's eigenpairs. Each round keeps those that it resolves; the next avoids them."""
    values, vectors = np.empty(0), np.empty((0, size))

    def product(V: Array) -> Array:
        images = times(V - vectors.T @ (vectors @ V))
        return images - vectors.T @ (vectors @ images)

    if not worth_iterating(size, k):
        require_memory(32 * size**2, f"Finding {k:,} components")
    while len(values) < k:
        more, others = leading_of_product(product, size, k - len(values), nanoseconds)
        exhausted = more[0] <= NOISE * values[:1].sum()
        count = len(more) if exhausted else np.count_nonzero(more >= RESOLVED[np.float64] * more[0])
        others = orthonormalized(others[:count], vectors)[0] if len(values) else others[:count]
        values = np.append(values, more[:count] * (not exhausted))
        vectors = np.vstack([vectors, others])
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


def _padded(squares: Array, vectors: Array, k: int) -> Pairs:
    """Axes past the rank are any that are orthogonal."""
    if len(vectors) == k:
        return squares, vectors
    extra = orthonormalized(np.zeros((k - len(vectors), vectors.shape[1])), vectors)[0]
    return np.append(squares, np.zeros(len(extra))), np.vstack([vectors, extra])


class _Frame(NamedTuple):
    """What one pass over the columns tells the routes that work by products."""

    origin: Array
    scale: Array
    total: float  # the sum of squares along all axes
    rank: int
    needed: int
    summary: Summary

    @classmethod
    def of(cls, points: Rows, request: Request) -> "_Frame":
        weight, mean, squares = total_moments(points)
        scale, origin = request.scale(squares, float(weight)), mean * request.center
        total = ((squares + weight * (mean - origin) ** 2) / scale**2).sum()
        rank = min(points.n_counted - request.center, points.shape[1])
        summary = Summary(len(points), float(weight), mean, None)
        return cls(origin, scale, total, rank, min(request.needed(rank), rank), summary)

    def rest(
        self, squares: Array, k: int, dtype: type, measured: Callable[[], float] | None
    ) -> float:
        """By subtraction, unless that cancels and it can be `measured`."""
        rest = max(self.total - squares.sum(), 0) if k < self.rank else 0.0
        return (
            measured()
            if measured and k < self.rank and rest < RESOLVED[dtype] * self.total
            else rest
        )


def _by_products(points: Points, request: Request, dtypes: tuple[type, ...], iterate: bool) -> Axes:
    (n, d), dense, frame = points.shape, points.dense, _Frame.of(points, request)
    for dtype in dtypes:
        A = _centered(points, frame.origin, frame.scale, dtype)
        with one_blas_thread(points.X.size * min(n, d) if dense else 0):
            if iterate:
                times = partial(_scatter_times, A.T if n < d else A)
                cost = points.X.size * (0.2 if dense else 0.5)
                squares, vectors = _in_rounds(times, min(n, d), frame.needed, cost)
            else:
                require_memory(32 * n**2, f"The Gram matrix of {n:,} rows")
                squares, vectors = leading_of_matrix(np.asarray(A @ A.T, float), frame.needed)
            k = request.chosen(np.maximum(squares, 0))
            squares, vectors = squares[:k], vectors[:k]
            if not (iterate or _resolved(squares, dtype)):
                continue
            squares, vectors = (
                _across(A, squares, vectors, k) if n < d else _padded(squares, vectors, k)
            )
            rest = frame.rest(squares, k, dtype, partial(_missed, A, vectors) if dense else None)
        return Axes(squares, vectors, rest, frame.scale, frame.summary)
    return axes_of_summary(summarize(points), request)


def _by_passes(blocks: Blocks, request: Request, k: int) -> Axes:
    frame, (n, d) = _Frame.of(blocks, request), blocks.shape
    product = partial(blocks.total, _block_product, frame.origin, frame.scale)
    squares, vectors = _padded(*_in_rounds(product, d, frame.needed, 0.5 * n * d), k)
    missed = partial(blocks.total, _block_missed, frame.origin, frame.scale, vectors)
    rest = frame.rest(squares, k, np.float64, missed)
    return Axes(squares, vectors, rest, frame.scale, frame.summary)


def _dtypes(points: Rows, request: Request) -> tuple[type, ...]:
    """Those in which to try the products, the quickest first."""
    size = points.largest * np.sqrt(points.heaviest)
    narrow = points.dtype == np.float32 and SMALLEST_SINGLE <= size <= LARGEST_SINGLE
    quick = narrow and not (request.all_resolved or request.standardize)
    return (np.float32, np.float64) if quick else (np.float64,)


def _find(points: Rows, request: Request) -> Axes:
    (n, d), k = points.shape, request.needed(min(points.shape))
    if isinstance(points, Blocks):
        if not callable(request.count) and worth_iterating(
            d if n < d else d // _ITERATION_MARGIN, k
        ):
            return _by_passes(points, request, k)
        return _by_scatter(points, request, _dtypes(points, request))
    if points.dense:
        iterate = worth_iterating(min(n, d) // _ITERATION_MARGIN, k)
    else:
        iterate = n < d or (d > _MOST_DENSIFIED_FEATURES and worth_iterating(d, k))
    dtypes = _dtypes(points, request) if points.dense and not iterate else (np.float64,)
    if iterate or n < d:
        return _by_products(points, request, dtypes, iterate)
    return _by_scatter(points, request, dtypes)


def find_axes(points: Rows, request: Request) -> Axes:
    check_magnitude(points.largest)
    axes = _find(points, request)
    return axes._replace(components=with_signs_fixed(axes.components))
