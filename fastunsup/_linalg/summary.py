"""Rows summarised by a *root*: any matrix `F` for which ``F.T @ F`` is their scatter.

A scatter matrix loses whatever is under 1e-8 of the largest spread. A root does not, and two roots
merge by stacking, so this serves both badly scaled data and `partial_fit`.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from fastunsup_kernels.blocks.linear.moments import Moments, merge, moments
from fastunsup_kernels.runtime import Array, allocate, require_memory

from .._base.blas import blas_threads, lapack_threads
from .._data.blocks import Rows
from .._data.points import Points
from .._data.validation import ValidatedArray, densified
from .eigen import Pairs, leading_of_matrix
from .moments import column_moments
from .products import dense_chunks, project

# Eigenvalues above this share of the greatest keep about nine digits, or four from float32
# products.
RESOLVED: dict[Any, float] = {np.float64: 1e-7, np.float32: 1e-3}
# Where columns differ in scale by more than this, only Jacobi's method keeps the small ones'
# digits.
GRADED = 1e5
# About this many d x d arrays exist at once.
_COPIES = 6
# A root grows to this many rows a feature before it is factorised: more memory, for less time.
_STACKED = 4
# A column repeats others if they leave under this share of its length: that much is rounding.
_REPEATED = 3e-14
# Looking for repeats takes a pass over the root for each huge column. Where there are more than
# this, it is the small columns that are the exception.
_MAX_HUGE_COLUMNS = 64


class Summary(NamedTuple):
    """It has a root, or a scatter from which to take one, or both."""

    n_rows: int
    weight: float
    mean: Array
    root: Array | None
    scatter: Array | None = None


def _block_scatter(points: Points, dtype: type) -> Moments:
    X = points.X
    weights = points.weights
    if points.dense:
        return moments(X, weights, True, dtype=dtype)
    chunks = dense_chunks(X, X.shape[1])
    return reduce(merge, (moments(chunk, weights[part], True) for part, chunk in chunks))


def full_moments(points: Rows, dtype: type) -> Moments:
    d = points.shape[1]
    require_memory(8 * _COPIES * d**2, f"The covariance of {d:,} features")
    return points.total(_block_scatter, dtype, merge=merge)


def triangle(rows: Array) -> Array:
    """A root with no more rows than columns."""
    if len(rows) <= rows.shape[1]:
        return rows
    with lapack_threads(rows.size * rows.shape[1]):
        return np.asarray(np.linalg.qr(rows, mode="r"))


def joined_roots(a: Array, b: Array) -> Array:
    return triangle(np.vstack([a, b]))


def _root_along(points: Points, mean: Array, directions: Array) -> Array:
    root = np.zeros((len(directions), len(directions)))
    for rows, chunk in dense_chunks(points.X):
        along = project(ValidatedArray(chunk, 0), mean, directions)
        root = joined_roots(
            root, along * np.sqrt(points.weights[rows, None]) if points.weighted else along
        )
    return root


def root_of_scatter(scatter: Array, mean: Array, points: Rows | None = None) -> Array:
    """Directions in which the columns almost cancel are measured again on the rows, if given."""
    spreads = np.sqrt(np.maximum(scatter.diagonal(), 0))
    varying = np.flatnonzero(spreads)
    root = np.zeros((len(varying), len(mean)))
    if not len(varying):
        return root
    spreads = spreads[varying]
    values, vectors = leading_of_matrix(
        scatter[np.ix_(varying, varying)] / spreads / spreads[:, None], len(varying)
    )
    root[:, varying] = np.sqrt(np.maximum(values, 0))[:, None] * vectors * spreads
    thin = values < 10 * RESOLVED[np.float64] * values[0]
    if points is not None and thin.any():
        directions = np.zeros((thin.sum(), len(mean)))
        directions[:, varying] = vectors[thin] / spreads
        part = points.total(_root_along, mean, directions, merge=joined_roots)
        root[np.ix_(thin, varying)] = part @ vectors[thin] * spreads
    return root


def centered_copy(X: Any, origin: Array, weights: Array, dtype: type) -> Array:
    """The rows less `origin`, times the roots of their weights."""
    out = np.subtract(
        densified(X, X.dtype), origin, out=allocate(X.shape, dtype), casting="same_kind"
    )
    if len(weights):
        out *= np.sqrt(weights)[:, None]
    return out


def summarize(points: Rows, found: Moments | None = None) -> Summary:
    """`found` are the rows' full moments in float64, if they are known."""
    n, d = points.shape
    if n < d and isinstance(points, Points):
        weight, mean, _ = column_moments(points.X, points.weights)
        root = centered_copy(points.X, mean, points.weights, float)
        # The rounding of a large mean would pass for variance.
        roots = np.sqrt(points.row_weights)
        root -= np.outer(roots, np.einsum("i,ij->j", roots, root) / weight)
        return Summary(n, float(weight), mean, root)
    weight, mean, scatter = found or full_moments(points, np.float64)
    return Summary(n, float(weight), mean, root_of_scatter(scatter, mean, points))


def root_of(summary: Summary) -> Array:
    if summary.root is not None:
        return summary.root
    assert summary.scatter is not None
    return root_of_scatter(summary.scatter, summary.mean)


def merge_summaries(a: Summary, b: Summary, with_scatter: bool = True) -> Summary:
    """The scatter can be kept too once it is no larger, as it usually yields axes much sooner."""
    weight = a.weight + b.weight
    gap = b.mean - a.mean
    old = root_of(a)
    new = np.vstack([root_of(b), gap * np.sqrt(a.weight * (b.weight / weight))])
    root = np.vstack([old, new])
    scatter = None
    if with_scatter and _STACKED * len(root) >= len(gap):
        with blas_threads(new.size * len(gap)):
            scatter = (old.T @ old if a.scatter is None else a.scatter) + new.T @ new
    root = triangle(root) if len(root) > _STACKED * len(gap) else root
    return Summary(a.n_rows + b.n_rows, weight, a.mean + b.weight / weight * gap, root, scatter)


def eliminate(root: Array, columns: Array) -> tuple[Array, Array, Array]:
    """Gram-Schmidt with pivoting, on some columns. Returns its rows, their pivots, and the rest.

    Stacked, the rows and the rest are a root again. A column that repeats others is left exactly
    zero, as the rounding of a huge one would pass for an axis among the small ones.
    """
    rest = root.copy()
    rows = []
    pivots = []
    floors = _REPEATED * np.linalg.norm(root[:, columns], axis=0)
    for _ in range(min(len(root), len(columns))):
        lengths = np.linalg.norm(rest[:, columns], axis=0)
        rest[:, columns[lengths <= floors]] = 0
        lengths[lengths <= floors] = 0
        if not lengths.any():
            break
        pivots.append(columns[lengths.argmax()])
        direction = rest[:, pivots[-1]] / lengths.max()
        rows.append(direction @ rest)
        rest -= np.outer(direction, rows[-1])
        rest[:, pivots[-1]] = 0
    rest[:, columns] = 0
    return np.reshape(rows, (-1, root.shape[1])), np.array(pivots, np.intp), rest


def pairs_of_root(root: Array, count: int) -> Pairs:
    """The leading `count` eigenpairs of the scatter, where `count` is at most its size.

    Huge columns that repeat each other are first rotated into fewer, and columns of zeros: the
    rounding of their difference could outweigh the smallest column.
    """
    spreads = np.abs(root).max(axis=0, initial=0)
    huge = np.flatnonzero(spreads > GRADED**2 * spreads.min(initial=np.inf, where=spreads > 0))
    huge = huge[np.argsort(-spreads[huge])]  # in this order, a QR keeps the lesser ones' digits
    if not 2 <= len(huge) <= _MAX_HUGE_COLUMNS:
        return _pairs_by_svd(root, count)
    rows, pivots, rest = eliminate(root, huge)
    if len(pivots) == len(huge):
        return _pairs_by_svd(root, count)
    rotation, factor = np.linalg.qr(rows[:, huge].T, mode="complete")
    rows[:, huge] = factor.T
    values, vectors = _pairs_by_svd(np.vstack([rows, rest]), count)
    vectors[:, huge] = vectors[:, huge] @ rotation.T
    return values, vectors


def _pairs_by_svd(root: Array, count: int) -> Pairs:
    d = root.shape[1]
    spreads = np.abs(root).max(axis=0, initial=0)
    root = triangle(root)
    root = np.vstack([root, np.zeros((max(count - len(root), 0), d))])
    require_memory(_COPIES * root.nbytes, "A stable factorisation of these rows")
    with lapack_threads(root.size * min(root.shape)):
        if spreads.max() <= GRADED * spreads.min(initial=np.inf, where=spreads > 0):
            _, values, vectors = linalg.svd(root, full_matrices=False, check_finite=False)
            return values[:count] ** 2, vectors[:count]
        # Drmač and Veselić, "New fast and accurate Jacobi SVD algorithm", 2008. It needs a tall
        # matrix.
        tall = len(root) >= d
        values, U, V, work, _, failed = linalg.lapack.dgejsv(
            root if tall else root.T, joba=2, jobr=0, jobp=0
        )
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition did not converge.")
    return (values[:count] * work[0] / work[1]) ** 2, (V if tall else U).T[:count]
