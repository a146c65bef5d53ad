"""Exact k-nearest and radius queries."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.utils._param_validation import Interval

from fastunsup_kernels.neighbors.queries import list_within, nearest, sort_rows
from fastunsup_kernels.neighbors.search import ANY_ROW
from fastunsup_kernels.runtime import Array, limit_threads

from .._base.estimator import fit_method
from .._base.memory import require_memory
from .._base.progress import Task
from .._data.blocks import row_wise
from .._data.validation import Checked, as_result
from .._mixins.indexed import IndexedModel, own_copy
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


def k_nearest(index: Index, queries: Checked | None, k: int) -> tuple[Array, Array]:
    """Indices and float64 distances, nearest first. Without `queries`, of the indexed rows."""
    own = queries is None
    if k + own > index.size:
        raise ValueError(
            f"Expected n_neighbors {'<' if own else '<='} n_samples_fit, but "
            f"n_neighbors = {k}, n_samples_fit = {index.size}."
        )
    search = index.search(queries)
    require_memory(28 * search.source.n_queries * k, f"Finding {k} neighbours a row")
    indices, values, _ = nearest(search.source, k + own, k + own)
    if indices[:, -1].max() == ANY_ROW:
        raise ValueError(
            f"{k} neighbours per row are required, but some have fewer known distances."
        )
    if own:
        indices, values = search.by_row(indices), search.by_row(values)
        others = indices != np.arange(len(indices))[:, None]
        others[:, -1] &= ~others.all(axis=1)  # lower-numbered copies crowded the row out
        indices, values = indices[others].reshape(-1, k), values[others].reshape(-1, k)
    return indices, search.distances(values)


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

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]])
    >>> model.kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **IndexedModel._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "radius": [Interval(Real, 0, None, closed="both"), None],
        "p": [Interval(Real, 0, None, closed="right"), None],
    }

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
        """Index a copy of the rows of `X`."""
        rows, options = self._check_rows(X, reset=True), self._metric_options()
        task = Task.of_fit(self, 0, X)
        self._index = Index(own_copy(rows), self.metric, options)
        self._index.search()  # builds the tree now, so that the first query is as quick as any
        named = (
            {1: "manhattan", 2: "euclidean", np.inf: "chebyshev"}
            if self.metric == "minkowski" and options.get("w") is None
            else {}
        )
        self.effective_metric_ = named.get(options.get("p", 2), self.metric)
        self.effective_metric_params_ = options if self.effective_metric_ == self.metric else {}
        self.n_samples_fit_ = self._index.size
        task.end(model=dict)
        return self

    def _queries(self, X: Any) -> tuple[Checked | None, Any]:
        """The rows of `X`, and the dtype of their distances."""
        self._require_fitted("n_samples_fit_")
        queries = None if X is None else self._check_rows(X, reset=False)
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
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"Expected n_neighbors to be an integer > 0. Got {k!r}.")
        with limit_threads(self.n_jobs):
            queries, dtype = self._queries(X)
            indices, distances = k_nearest(self._index, queries, int(k))
        if not return_distance:
            return indices.astype(np.intp)
        return as_result(distances, dtype), indices.astype(np.intp)

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a CSR matrix of ones, or of distances for that `mode`."""
        _check_mode(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        return _graph(starts, indices.ravel(), distances.ravel(), self.n_samples_fit_, mode)

    def _within(self, X: Any, radius: Any, ordered: bool) -> tuple[Array, Array, Array]:
        radii = np.asarray(self.radius if radius is None else radius, np.float64)
        with limit_threads(self.n_jobs):
            queries, dtype = self._queries(X)
            search = self._index.search(queries)
            source, n = search.source, search.source.n_queries
            if radii.shape not in ((), (n,)) or not (radii >= 0).all():
                raise ValueError("radius must be a number of zero or more, or one for each query.")
            reaches = (
                search.reaches(radii) if radii.ndim else np.full(n, search.reach(float(radii)))
            )
            if X is None:  # search from the rows in their own order
                source = source.renumbered()
            starts, indices, values = list_within(
                source,
                reaches,
                lambda total: require_memory(32 * total, f"Listing {total:,} neighbours"),
            )
            if ordered:
                sort_rows(starts, indices, values)
        if X is None:
            others = indices != np.repeat(np.arange(n), np.diff(starts))
            starts, indices, values = starts - np.arange(n + 1), indices[others], values[others]
        return starts, indices, as_result(search.distances(values), dtype)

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
        """Return `radius_neighbors` as a CSR matrix of ones or of distances."""
        _check_mode(mode)
        return _graph(*self._within(X, radius, sort_results), self.n_samples_fit_, mode)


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

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [5]], 1).indices.tolist()
    [1, 0, 1]
    """
    model, queries = _model_and_queries(X, mode, include_self, parameters)
    return model.kneighbors_graph(queries, n_neighbors, mode)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    include_self: Any = False,
    **parameters: Any,
) -> Any:
    """Return the graph of the pairs at most `radius` apart. Otherwise as `kneighbors_graph`.

    Examples
    --------
    >>> radius_neighbors_graph([[0], [1], [5]], 1).nnz
    2
    """
    model, queries = _model_and_queries(X, mode, include_self, parameters)
    return model.radius_neighbors_graph(queries, radius, mode)
