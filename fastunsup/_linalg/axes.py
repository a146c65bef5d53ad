"""The principal axes of rows, by the quickest route that resolves those asked for.

| rows | route | if the axes are too small for it |
| --- | --- | --- |
| tall | the scatter matrix, in one pass | a root of it |
| wide | the Gram matrix | the SVD of the centred rows |
| sparse, or large both ways | products with the rows | products again, without the axes found |

The last two first take out the axes of any columns that dwarf the rest: see `_dominant`.
Rows in blocks take the first route or the last, which need no array over all the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastunsup_kernels.blocks.linear.moments import CHUNK
from fastunsup_kernels.blocks.magnitude import LARGEST_SINGLE, SMALLEST_SINGLE
from fastunsup_kernels.runtime import Array, require_memory

from .._base.blas import blas_threads
from .._data.blocks import Blocks, Rows
from .._data.constant import column_scales, is_constant
from .._data.points import Points
from .._data.validation import check_magnitude
from .centering import Centering
from .chebyshev import Product
from .dominant import Dominant, heavy_columns
from .eigen import (
    Pairs,
    leading_of_matrix,
    leading_of_product,
    orthonormalized,
    with_signs_fixed,
    worth_iterating,
)
from .moments import total_moments
from .products import dense_chunks
from .rounding import NOISE, is_real
from .summary import (
    RESOLVED,
    Summary,
    full_moments,
    pairs_of_root,
    root_of,
    summarize,
)

# Sparse rows with up to this many features are quicker made dense, a chunk at a time.
_MAX_DENSIFIED_FEATURES = 128
# Dense rows are iterated on if their shorter side is this many times the vectors that it would
# take.
_ITERATION_MARGIN = 10


class Scales(NamedTuple):
    """What each column is divided by."""

    model: Array
    fit: Array  # infinite for a constant column, so that its rounding makes no axis


@dataclass(frozen=True)
class Request:
    """`count` is a number of axes, or a function that chooses one from all the eigenvalues."""

    count: int | Callable[[Array], int]
    center: bool = True
    standardize: bool = False
    all_resolved: bool = False  # whether `count` depends on the smallest eigenvalues too
    dtype: Any = np.float64  # of the user's data

    def needed(self, most: int) -> int:
        return most if callable(self.count) else self.count

    def chosen(self, squares: Array) -> int:
        return self.count(squares) if callable(self.count) else self.count

    def scales(self, squares: Array, weight: float, mean: Array) -> Scales:
        """From each column's centred sum of squares."""
        if not self.standardize:
            return Scales(np.ones(len(squares)), np.ones(len(squares)))
        variances = np.maximum(squares, 0) / weight
        scale = column_scales(variances, mean, self.dtype)
        constant = is_constant(np.sqrt(variances), mean, self.dtype)
        return Scales(scale, np.where(constant, np.inf, scale))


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
    n, weight, mean, _, scatter = summary
    d = len(summary.mean)
    if scatter is None or request.all_resolved:
        return None
    scale, divisors = request.scales(scatter.diagonal(), weight, mean)
    matrix = scatter if request.center else scatter + weight * np.outer(mean, mean)
    matrix = matrix / divisors / divisors[:, None] if request.standardize else matrix
    squares, vectors = leading_of_matrix(matrix, request.needed(d))
    k = request.chosen(np.maximum(squares, 0))
    rest = matrix.trace() - squares[:k].sum() if k < d else 0.0
    if not _resolved(np.append(squares[:k], [rest] * (k < d)), dtype, n / CHUNK):
        return None
    return Axes(squares[:k], vectors[:k], rest, scale, summary)


def axes_of_summary(summary: Summary, request: Request) -> Axes:
    if axes := _of_scatter(summary, request, np.float64):
        return axes
    root = root_of(summary)
    most = min(summary.n_rows, len(summary.mean))
    scale, divisors = request.scales(
        np.einsum("ij,ij->j", root, root), summary.weight, summary.mean
    )
    if not request.center:
        root = np.vstack([root, np.sqrt(summary.weight) * summary.mean])
    squares, vectors = pairs_of_root(root / divisors, most)
    counted = squares
    if request.all_resolved:
        real = is_real(squares / summary.weight, vectors, summary, divisors, request.dtype)
        counted = np.sort(squares * real)[::-1]
    k = request.chosen(counted)
    return Axes(squares[:k], vectors[:k], squares[k:].sum(), scale, summary)


def _by_scatter(points: Rows, request: Request, dtypes: tuple[type, ...]) -> Axes:
    for dtype in dtypes:
        found = weight, mean, scatter = full_moments(points, dtype)
        if axes := _of_scatter(
            Summary(len(points), float(weight), mean, None, scatter), request, dtype
        ):
            return axes
    return axes_of_summary(summarize(points, found), request)


def _scatter_times(A: Any, V: Array) -> Array:
    return A.T @ (A @ V)


def _missed(A: Any, vectors: Array) -> float:
    return np.linalg.norm(A - A @ vectors.T @ vectors) ** 2


def _block_product(points: Points, view: Centering | Dominant, V: Array) -> Array:
    return _scatter_times(view.rows_of(points, np.float64), V)


def _block_missed(points: Points, view: Centering | Dominant, vectors: Array) -> float:
    chunks = (
        Points(chunk, points.weights[rows], points.largest, False)
        for rows, chunk in dense_chunks(points.X)
    )
    return sum(_missed(view.rows_of(chunk, np.float64), vectors) for chunk in chunks)


def _in_rounds(times: Product, size: int, k: int, nanoseconds: float, deflated: float) -> Pairs:
    """A matrix's eigenpairs. Each round keeps those that it resolves; the next avoids them.

    `deflated` is a sum of squares that `times` takes out already, and whose rounding stays in.
    """
    values = np.empty(0)
    vectors = np.empty((0, size))

    def product(V: Array) -> Array:
        images = times(V - vectors.T @ (vectors @ V))
        return images - vectors.T @ (vectors @ images)

    if not worth_iterating(size, k):
        require_memory(32 * size**2, f"Finding {k:,} components")
    for _ in range(k):  # each keeps at least one
        if len(values) == k:
            break
        deflated = values.max(initial=deflated)
        more, others = leading_of_product(
            product if len(values) else times,
            size,
            k - len(values),
            nanoseconds,
            deflated=deflated,
            semidefinite=True,
        )
        exhausted = more[0] <= NOISE * deflated
        count = len(more) if exhausted else np.count_nonzero(more >= RESOLVED[np.float64] * more[0])
        others = orthonormalized(others[:count], vectors)[0] if len(values) else others[:count]
        values = np.append(values, more[:count] * (not exhausted))
        vectors = np.vstack([vectors, others])
    return values, vectors


def _across(A: Any, squares: Array, vectors: Array) -> Array:
    """From vectors over the rows to axes. Those past the rank are any that are orthogonal."""
    if not len(squares):
        return np.empty((0, A.shape[1]))
    axes = np.array((A.T @ vectors.T.astype(A.dtype)).T, float, order="C")
    clear = np.count_nonzero(squares > RESOLVED[np.float64] * squares[:1])
    axes[:clear] /= np.linalg.norm(axes[:clear], axis=1, keepdims=True)
    if clear < len(axes):
        axes[clear:] = orthonormalized(axes[clear:], axes[:clear])[0]
    return axes


def _padded(squares: Array, vectors: Array, k: int) -> Pairs:
    """Axes past the rank are any that are orthogonal."""
    if len(vectors) == k:
        return squares, vectors
    extra = orthonormalized(np.zeros((k - len(vectors), vectors.shape[1])), vectors)[0]
    return np.append(squares, np.zeros(len(extra))), np.vstack([vectors, extra])


class _ColumnScan(NamedTuple):
    """What a look at the columns tells the routes that work by products.

    They see the rows through `view`, and so without any dominant axes.
    """

    view: Centering | Dominant
    dominant: Pairs
    deflated: float  # for `_in_rounds`
    scale: Array
    total: float  # the sum of squares along all other axes
    rank: int
    needed: int  # other axes
    summary: Summary

    @classmethod
    def of(cls, points: Rows, request: Request) -> "_ColumnScan":
        found = weight, mean, squares = total_moments(points)
        d = len(mean)
        scale, divisors = request.scales(squares, float(weight), mean)
        sizes = (squares if request.center else squares + weight * mean**2) / divisors**2
        rank = min(points.n_counted - request.center, d)
        needed = min(request.needed(rank), rank)
        summary = Summary(len(points), float(weight), mean, None)
        heavy = heavy_columns(sizes, needed)
        view: Centering | Dominant
        if len(heavy):
            with blas_threads():
                view = Dominant.of(points, found, divisors, heavy, request.center)
            pairs = view.squares[:rank], view.axes[:rank]
            needed = max(needed - len(pairs[0]), 0)
            return cls(view, pairs, view.light_total, scale, view.rest, rank, needed, summary)
        if request.center:
            view = Centering.about_mean(points, mean, squares / weight, divisors)
        else:
            view = Centering.about_zero(divisors)
        pairs = np.empty(0), np.empty((0, d))
        return cls(view, pairs, 0.0, scale, sizes.sum(), rank, needed, summary)

    def chosen(self, request: Request, squares: Array) -> tuple[int, int]:
        """How many axes to keep, and how many of them are among the others, with `squares`."""
        k = request.chosen(np.append(self.dominant[0], np.maximum(squares, 0)))
        return k, max(k - len(self.dominant[0]), 0)

    def axes(
        self, others: Pairs, k: int, dtype: type, measured: Callable[[], float] | None
    ) -> Axes:
        """The `k` leading axes. The rest is by subtraction, unless that cancels."""
        squares, vectors = others
        rest = 0.0
        if k < self.rank:
            rest = max(self.total - squares.sum(), 0)
            if measured and rest < RESOLVED[dtype] * self.total:
                rest = measured()
            rest += self.dominant[0][k:].sum()
        if isinstance(self.view, Dominant):
            real = np.count_nonzero(squares > 0)
            squares = np.append(self.dominant[0][:k], squares[:real])
            vectors = np.vstack([self.dominant[1][:k], self.view.cleared(vectors[:real])])
        return Axes(*_padded(squares, vectors, k), rest, self.scale, self.summary)


def _by_products(points: Points, request: Request, dtypes: tuple[type, ...], iterate: bool) -> Axes:
    n, d = points.shape
    dense = points.dense
    scan = _ColumnScan.of(points, request)
    for dtype in (np.float64,) if isinstance(scan.view, Dominant) else dtypes:
        with blas_threads(points.X.size * min(n, d) if dense else 0):
            A = scan.view.rows_of(points, dtype)
            if iterate:
                times = partial(_scatter_times, A.T if n < d else A)
                cost = points.X.size * (0.2 if dense else 0.5)
                squares, vectors = _in_rounds(times, min(n, d), scan.needed, cost, scan.deflated)
            else:
                require_memory(32 * n**2, f"The Gram matrix of {n:,} rows")
                squares, vectors = leading_of_matrix(np.asarray(A @ A.T, float), scan.needed)
            k, others = scan.chosen(request, squares)
            squares = squares[:others]
            vectors = vectors[:others]
            clear = (squares > RESOLVED[np.float64] ** 2 * scan.deflated).all()
            if not (iterate or (_resolved(squares, dtype) and (clear or not scan.deflated))):
                continue
            vectors = _across(A, squares, vectors) if n < d else vectors
            missed = partial(_missed, A, vectors) if dense else None
            return scan.axes((squares, vectors), k, dtype, missed)
    return axes_of_summary(summarize(points), request)


def _by_passes(blocks: Blocks, request: Request, k: int) -> Axes:
    scan = _ColumnScan.of(blocks, request)
    n, d = blocks.shape
    product = partial(blocks.total, _block_product, scan.view)
    others = _in_rounds(product, d, scan.needed, 0.5 * n * d, scan.deflated)
    missed = partial(blocks.total, _block_missed, scan.view, others[1])
    return scan.axes(others, k, np.float64, missed)


def _dtypes(points: Rows, request: Request) -> tuple[type, ...]:
    """Those in which to try the products, the quickest first."""
    size = points.largest * np.sqrt(points.max_weight)
    narrow = points.dtype == np.float32 and SMALLEST_SINGLE <= size <= LARGEST_SINGLE
    quick = narrow and not (request.all_resolved or request.standardize)
    return (np.float32, np.float64) if quick else (np.float64,)


def _find(points: Rows, request: Request) -> Axes:
    n, d = points.shape
    k = request.needed(min(points.shape))
    if isinstance(points, Blocks):
        if not callable(request.count) and worth_iterating(
            d if n < d else d // _ITERATION_MARGIN, k
        ):
            return _by_passes(points, request, k)
        return _by_scatter(points, request, _dtypes(points, request))
    if points.dense:
        iterate = worth_iterating(min(n, d) // _ITERATION_MARGIN, k)
    else:
        iterate = n < d or (d > _MAX_DENSIFIED_FEATURES and worth_iterating(d, k))
    dtypes = _dtypes(points, request) if points.dense and not iterate else (np.float64,)
    if iterate or n < d:
        return _by_products(points, request, dtypes, iterate)
    return _by_scatter(points, request, dtypes)


def find_axes(points: Rows, request: Request) -> Axes:
    check_magnitude(points.largest)
    axes = _find(points, request)
    return axes._replace(components=with_signs_fixed(axes.components))
