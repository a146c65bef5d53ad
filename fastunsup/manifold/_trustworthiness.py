"""How far a picture's neighbours are true ones. Venna and Kaski, 2001."""

from itertools import product
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.blocks.distance.ranks import fill_ranks

from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import WIDE, forms, sample_rows, warmed_up
from .._data.validation import check_rows
from .._distance.matrix import distance_matrix, warm_up_formulas
from .._distance.metric import resolve_metric
from .._distance.reading import read_pair
from .._search.index import Index


def _warm_up() -> None:
    warm_up_formulas()
    for X, Y in product(forms(sample_rows()), [*forms(sample_rows()), sample_rows(d=WIDE)]):
        trustworthiness(X, Y)


@warmed_up(_warm_up)
@validate_params(
    {"n_neighbors": [Interval(Integral, 1, None, closed="left")]},
    prefer_skip_nested_validation=True,
)
def trustworthiness(
    X: ArrayLike, X_embedded: ArrayLike, *, n_neighbors: int = 5, metric: Any = "euclidean"
) -> float:
    """Return 1 if each point's neighbours in the embedding are its nearest rows; 0.5 by chance.

    Time is quadratic in the rows, and memory linear.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
    X_embedded : array-like of shape (n, n_components)
    n_neighbors : int, default=5
        Less than ``n / 2``.
    metric : str or callable, default="euclidean"
        For `X`, as in `pairwise_distances`.

    Returns
    -------
    score : float

    Examples
    --------
    >>> trustworthiness([[0, 0], [1, 1], [5, 5]], [[0], [1], [3]], n_neighbors=1)
    1.0
    """
    metric = resolve_metric(metric)
    matrix = distance_matrix(*read_pair(X, None, metric), metric)
    points = check_rows(X_embedded, accept_sparse=True, name="X_embedded")
    n = matrix.shape[0]
    k = int(n_neighbors)
    if points.X.shape[0] != n:
        raise ValueError(f"X has {n} rows, but X_embedded has {points.X.shape[0]}.")
    if k >= n / 2:
        raise ValueError(f"n_neighbors ({k}) should be less than n_samples / 2 ({n / 2})")
    targets = Index(points).neighbors(None, k)[0]
    ranks = np.empty((n, k), np.int64)
    for top, strip in matrix.strips():
        fill_ranks(strip, top, targets, ranks)
    return 1 - 2 * int(np.maximum(ranks - k, 0).sum()) / (n * k * (2 * n - 3 * k - 1))
