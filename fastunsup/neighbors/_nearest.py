"""Exact k-nearest and radius queries."""

from itertools import product
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config

from fastunsup_kernels.runtime import Array, limit_threads

from .._base.estimator import fit_method
from .._base.fields import TEXT, Of, Whole
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval
from .._base.warm_up import METRICS, forms, sample_distances, sample_rows, warmed_up
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray, as_result
from .._mixins.indexed import SEARCH_CONSTRAINTS, IndexedModel
from .._search.field import SavedIndex
from .._search.index import Index


def _graph(starts: Array, indices: Array, distances: Array, n_columns: int, mode: str) -> Any:
    kind = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
    values = distances if mode == "distance" else np.ones(len(indices))
    return kind((values, indices, starts), shape=(len(starts) - 1, n_columns))


def _check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'Unsupported mode {mode!r}: it must be "connectivity" or "distance".')


def _ragged(values: Array, starts: Array) -> Array:
    bounds = starts.tolist()
    pieces = map(values.__getitem__, map(slice, bounds, bounds[1:]))
    return np.fromiter(pieces, object, len(bounds) - 1)


class NearestNeighbors(IndexedModel):
    """Find the exact nearest rows to any point, or all rows within a radius.

    Parameters
    ----------
    n_neighbors : int, default=5
    radius : float, default=1.0
        The defaults for queries.
    algorithm, leaf_size
        Have no effect: the index is chosen by the data.
    metric : str or callable, default="minkowski"
        Any metric of `pairwise_distances`. With "precomputed", a sparse matrix lists the known
        distances only.
    p : float, default=2
        The exponent of "minkowski".
    metric_params : dict, optional
    n_jobs : int, optional
        The most threads to use. By default, all.

    Attributes
    ----------
    n_samples_fit_, n_features_in_ : int
    feature_names_in_ : ndarray of str
    effective_metric_ : str or callable
    effective_metric_params_ : dict

    See Also
    --------
    kneighbors_graph, radius_neighbors_graph : The graphs in one call.
    pairwise_distances : Every distance.

    References
    ----------
    Friedman, Bentley and Finkel, "An algorithm for finding best matches in logarithmic expected
    time", 1977.

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]])
    >>> model.kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SEARCH_CONSTRAINTS,
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "radius": [Interval(Real, 0, None, closed="both"), None],
        "p": [Interval(Real, 0, None, closed="right"), None],
    }
    _saved = Schema(
        _index=SavedIndex("n"),
        n_samples_fit_=Whole("n"),
        effective_metric_=TEXT,
        effective_metric_params_=Of(dict),
    )

    def __init__(
        self,
        *,
        n_neighbors: int | None = 5,
        radius: float | None = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Index a copy of the rows of `X`.

        Returns
        -------
        self
        """
        rows, metric = self._check_fit_rows(X)
        task = Task.of_fit(self, 0, X)
        self._index = Index(rows.copy(), metric)
        self._index.source()  # builds the tree now, so that the first query is as quick as any
        self.effective_metric_ = metric.effective
        renamed = self.effective_metric_ != self.metric
        self.effective_metric_params_ = {} if renamed else dict(metric.options)
        self.n_samples_fit_ = self._index.size
        task.end(model=dict)
        return self

    def _queries(self, X: Any) -> tuple[ValidatedArray | None, Any]:
        """The rows of `X`, and the dtype of their distances."""
        self._require_fitted("n_samples_fit_")
        queries = None if X is None else self._check_rows(X)
        dtype = np.promote_types(self._index.rows.X.dtype, (queries or self._index.rows).X.dtype)
        return queries, dtype

    @row_wise
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Return the distances to each row's nearest fitted rows, and their indices.

        The nearest comes first; of equally near ones, the lower-numbered. Without `X`, the fitted
        rows are the queries, and none is its own neighbour.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"Expected n_neighbors to be an integer > 0. Got {k!r}.")
        with limit_threads(self.n_jobs):
            queries, dtype = self._queries(X)
            indices, distances = self._index.neighbors(queries, int(k))
        if not return_distance:
            return indices.astype(np.intp)
        return as_result(distances, dtype), indices.astype(np.intp)

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a CSR matrix of ones, or of distances for that `mode`.

        Returns
        -------
        graph : sparse matrix of shape (n_queries, n_samples_fit)
        """
        _check_mode(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        return _graph(starts, indices.ravel(), distances.ravel(), self.n_samples_fit_, mode)

    def _within(self, X: Any, radius: Any, sort: bool) -> tuple[Array, Array, Array]:
        radius = self.radius if radius is None else radius
        with limit_threads(self.n_jobs):
            queries, dtype = self._queries(X)
            starts, indices, distances = self._index.within(queries, radius, sort)
        return starts, indices, as_result(distances, dtype)

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Return the distances to the fitted rows at most `radius` away, and their indices.

        Each is an array with one array for each query, nearest first only with `sort_results`.
        Without `X`, the fitted rows are the queries, and none is its own neighbour.

        Returns
        -------
        distances : ndarray of shape (n_queries,), of arrays
            Only with `return_distance`.
        indices : ndarray of shape (n_queries,), of arrays
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        starts, indices, distances = self._within(X, radius, sort_results)
        lists = _ragged(indices, starts)
        return (_ragged(distances, starts), lists) if return_distance else lists

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return `radius_neighbors` as a CSR matrix of ones or of distances.

        Returns
        -------
        graph : sparse matrix of shape (n_queries, n_samples_fit)
        """
        _check_mode(mode)
        return _graph(*self._within(X, radius, sort_results), self.n_samples_fit_, mode)

    @classmethod
    def _warm_up(cls) -> None:
        super()._warm_up()
        for X, metric in product(forms(sample_rows()), METRICS):
            cls(metric=metric).fit(X).radius_neighbors(sort_results=True)
        for distances in sample_distances():
            model = cls(metric="precomputed").fit(distances)
            model.kneighbors(distances[:9], 1)
            model.radius_neighbors(distances)


def _model_and_queries(
    X: Any, mode: str, include_self: Any, parameters: dict[str, Any]
) -> tuple[NearestNeighbors, Any]:
    model = X if isinstance(X, NearestNeighbors) else NearestNeighbors(**parameters).fit(X)
    for name, value in parameters.items():
        if name != "n_jobs" and getattr(model, name) != value:
            raise ValueError(
                f"Got {value} for {name}, while the estimator has {getattr(model, name)}."
            )
    own = mode == "connectivity" if include_self == "auto" else include_self
    return model, (model._index.rows.X if model is X else X) if own else None


@warmed_up(uses=("NearestNeighbors",))
def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    include_self: Any = False,
    **parameters: Any,
) -> Any:
    """Return the graph from each row of `X`, or of a fitted `NearestNeighbors`, to its nearest.

    `include_self` counts each row as its own neighbour; "auto" does so for "connectivity" only.
    Other parameters are those of `NearestNeighbors`.

    Returns
    -------
    graph : sparse matrix of shape (n_samples, n_samples)

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [5]], 1).indices.tolist()
    [1, 0, 1]
    """
    model, queries = _model_and_queries(X, mode, include_self, parameters)
    return model.kneighbors_graph(queries, n_neighbors, mode)


@warmed_up(uses=("NearestNeighbors",))
def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    include_self: Any = False,
    **parameters: Any,
) -> Any:
    """Return the graph of the pairs at most `radius` apart. Otherwise as `kneighbors_graph`.

    Returns
    -------
    graph : sparse matrix of shape (n_samples, n_samples)

    Examples
    --------
    >>> radius_neighbors_graph([[0], [1], [5]], 1).nnz
    2
    """
    model, queries = _model_and_queries(X, mode, include_self, parameters)
    return model.radius_neighbors_graph(queries, radius, mode)
