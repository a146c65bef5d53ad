"""The cosine of the angle between rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fastunsup_kernels.blocks.distance.metrics import DOT, TileMetric
from fastunsup_kernels.blocks.distance.nearest import paired_squares
from fastunsup_kernels.blocks.distance.pairwise import FULL, store_distances, store_symmetric
from fastunsup_kernels.blocks.distance.sparse import directions
from fastunsup_kernels.runtime import Array, allocate, read_only

from .._base.blas import blas_threads
from .._base.sklearn_internals import csr_class
from .._base.warm_up import warmed_up
from .._data.validation import as_floats
from .._distance.matrix import check_widths, distance_matrix
from .._distance.metric import resolve_metric
from .._distance.reading import read_pair

_COSINE = resolve_metric("cosine")
# From this many features and rows, BLAS multiplies two tables sooner than the tiles do.
_MIN_BLAS_FEATURES = 128
_MIN_BLAS_ROWS = 512
# Products of rows whose lengths lie within this factor of 1 neither overflow nor underflow.
_SAFE_LENGTH = 1e15


def _scalable(X: Array, n_others: int) -> tuple[Array, Array | None]:
    """Rows at unit length; or as they are, with scales, where scaling products is less work."""
    if n_others < X.shape[1] and n_others < len(X):
        origin = read_only(np.zeros((1, X.shape[1]), X.dtype))
        lengths = np.sqrt(paired_squares(X, origin, np.zeros(len(X), np.int32)))
        if lengths.min() > 1 / _SAFE_LENGTH and lengths.max() < _SAFE_LENGTH:
            return X, (1 / lengths).astype(X.dtype)
    return directions(X)[0], None


def _between(X: Array, Y: Array) -> Array:
    out = allocate((len(X), len(Y)), X.dtype)
    left, row_scales = _scalable(X, len(Y))
    right, column_scales = _scalable(Y, len(X))
    if X.shape[1] >= _MIN_BLAS_FEATURES and min(out.shape) >= _MIN_BLAS_ROWS:
        with blas_threads(out.size * X.shape[1]):
            np.matmul(left, right.T, out=out)
    else:
        store_distances(TileMetric(DOT), left, right, FULL, out)
    if row_scales is not None:
        out *= row_scales[:, None]
    if column_scales is not None:
        out *= column_scales
    return out


@warmed_up(uses=("pairwise_distances",))
def cosine_similarity(X: ArrayLike, Y: ArrayLike | None = None, dense_output: bool = True) -> Any:
    """Compute the cosine between each row of `X` and each row of `Y`, which is by default `X`.

    A row of zeros has a similarity of 0 to every row, itself included.

    Returns
    -------
    ndarray of shape (n, m)
        Or a sparse matrix, if both inputs are sparse and `dense_output` is False.

    Examples
    --------
    >>> cosine_similarity([[3, 4]], [[1, 0], [0, 0]])
    array([[0.6, 0. ]])
    """
    rows, others = read_pair(X, None if Y is X else Y, _COSINE)
    check_widths(rows, others)
    tables = [table.X for table in (rows, others) if table]
    dtype = np.result_type(*(table.dtype for table in tables))
    n_sparse = sum(map(sparse.issparse, tables))
    if n_sparse and (dense_output or n_sparse < len(tables)):
        out = distance_matrix(rows, others, _COSINE).computed()
        np.subtract(1, out, out=out)
        if others is None:
            np.fill_diagonal(out, np.diff(rows.X.indptr) > 0)
        return out
    tables = [as_floats(table, dtype) for table in tables]
    if others and not n_sparse:
        return _between(*tables)
    units, zero_norms = zip(*map(directions, tables), strict=True)
    if n_sparse:
        return csr_class()(units[0] @ units[-1].T)
    out = allocate((len(units[0]),) * 2, dtype)
    store_symmetric(TileMetric(DOT), units[0], out)
    np.fill_diagonal(out, ~zero_norms[0])
    return out
