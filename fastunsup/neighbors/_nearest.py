"""k-nearest and radius queries, and their graphs."""

from numbers import Integral, Real
from typing import Any, ClassVar

from .._base.sklearn_internals import Interval
from .._base.warm_up import warmed_up
from .._mixins.indexed import RECALL_CONSTRAINT
from ._queries import NearestQueries, RadiusQueries, neighbor_schema


class NearestNeighbors(NearestQueries, RadiusQueries):
    """Find the nearest rows to any point, or all rows within a radius.

    Rows and queries may be dense or sparse.

    Parameters
    ----------
    n_neighbors : int, default=5
        The default for `kneighbors`.
    radius : float, default=1.0
        The default for `radius_neighbors`.
    algorithm, leaf_size
        Have no effect: the index is chosen by the data.
    metric : str or callable, default="minkowski"
        Any metric of `pairwise_distances`. With "precomputed", a sparse matrix lists the known
        distances only. "gower" takes a table of numbers, categories and missing values, and
        measures new rows by the fitted ranges and categories.
    p : float, default=2
        The exponent of "minkowski".
    metric_params : dict, optional
    n_jobs : int, optional
        The most threads to use. By default, all.
    recall : float, default=1
        The least share of the true nearest neighbours to find. Below 1, many wide, dense rows under
        a Euclidean or angular metric are searched approximately, where that is quicker. Distances
        are always true ones, and radius queries are exact.

    Attributes
    ----------
    recall_ : float
        The share of `n_neighbors` neighbours found for a sample of the rows; 1 if search is exact.
    n_samples_fit_, n_features_in_ : int
    feature_names_in_ : ndarray of str
    effective_metric_ : str or callable
    effective_metric_params_ : dict

    See Also
    --------
    kneighbors_graph, radius_neighbors_graph : The graphs in one call.
    KNeighborsTransformer : The graph as a step of a pipeline.
    find_duplicates : Groups rows that are nearly equal.

    References
    ----------
    Friedman, Bentley and Finkel, "An algorithm for finding best matches in logarithmic expected
    time", 1977.

    Jégou, Douze and Schmid, "Product quantization for nearest neighbor search", 2011.

    Examples
    --------
    >>> model = NearestNeighbors(n_neighbors=2).fit([[0], [1], [5]])
    >>> model.kneighbors([[4]])
    (array([[1., 3.]]), array([[2, 1]]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NearestQueries._parameter_constraints,
        "recall": RECALL_CONSTRAINT,
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
        "radius": [Interval(Real, 0, None, closed="both"), None],
    }
    _saved = neighbor_schema()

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
        recall: float = 1.0,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall


def _model_and_queries(
    X: Any, mode: str, include_self: Any, parameters: dict[str, Any], k: Any = 5
) -> tuple[NearestNeighbors, Any]:
    model = X
    if not isinstance(X, NearestNeighbors):
        model = NearestNeighbors(**{"n_neighbors": k} | parameters)._fit(X, copy=False)
    for name, value in parameters.items():
        if name != "n_jobs" and getattr(model, name) != value:
            raise ValueError(
                f"Got {value} for {name}, while the estimator has {getattr(model, name)}."
            )
    own = mode == "connectivity" if include_self == "auto" else include_self
    return model, model._index.rows if own else None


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
    Other parameters, such as `metric` and `recall`, are those of `NearestNeighbors`.

    Returns
    -------
    graph : sparse matrix of shape (n_samples, n_samples)

    Examples
    --------
    >>> kneighbors_graph([[0], [1], [5]], 1).indices.tolist()
    [1, 0, 1]
    """
    model, queries = _model_and_queries(X, mode, include_self, parameters, n_neighbors)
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
