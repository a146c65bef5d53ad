"""Neighbour graphs as steps of a pipeline."""

from numbers import Integral, Real
from typing import Any, ClassVar

from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from .._base.sklearn_internals import Interval, StrOptions
from .._data.validation import refuse_dask
from .._mixins.indexed import RECALL_CONSTRAINT
from ._queries import NearestQueries, NeighborModel, RadiusQueries, neighbor_schema


class _GraphTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborModel):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **NeighborModel._parameter_constraints,
        "mode": [StrOptions({"distance", "connectivity"})],
    }
    _uses = ("NearestNeighbors",)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_


class KNeighborsTransformer(_GraphTransformer, NearestQueries):
    """Turn rows into the sparse graph of their nearest fitted rows.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    n_neighbors : int, default=5
        With distances, one more is listed, as a fitted row finds itself.
    algorithm, leaf_size, metric, p, metric_params, n_jobs, recall
        As for `NearestNeighbors`.

    Attributes
    ----------
    n_samples_fit_, n_features_in_, feature_names_in_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`, and so is `recall_`.

    See Also
    --------
    kneighbors_graph : The same in one call.
    RadiusNeighborsTransformer : Lists the rows within a radius.

    References
    ----------
    As for `NearestNeighbors`.

    Examples
    --------
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[0], [1], [5]]).indices.tolist()
    [0, 1, 1, 0, 2, 1]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_GraphTransformer._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "recall": RECALL_CONSTRAINT,
    }
    _saved = neighbor_schema()

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float = 1.0,
    ) -> None:
        self.mode = mode
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.recall = recall

    @property
    def _usual_count(self) -> int:
        return int(self.n_neighbors) + (self.mode == "distance")

    def transform(self, X: ArrayLike) -> Any:
        """Return the graph from the rows of `X` to their nearest fitted rows, nearest first.

        Returns
        -------
        graph : sparse matrix of shape (n_samples, n_samples_fit)
        """
        refuse_dask(X, type(self).__name__)
        return self.kneighbors_graph(X, self._usual_count, self.mode)


class RadiusNeighborsTransformer(_GraphTransformer, RadiusQueries):
    """Turn rows into the sparse graph of the fitted rows within a radius.

    Parameters
    ----------
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    radius : float, default=1.0
    algorithm, leaf_size, metric, p, metric_params, n_jobs
        As for `NearestNeighbors`.

    Attributes
    ----------
    n_samples_fit_, n_features_in_, feature_names_in_, effective_metric_, effective_metric_params_
        As for `NearestNeighbors`.

    See Also
    --------
    radius_neighbors_graph : The same in one call.
    KNeighborsTransformer : Lists a fixed number of rows.

    References
    ----------
    As for `NearestNeighbors`.

    Examples
    --------
    >>> RadiusNeighborsTransformer().fit_transform([[0], [1], [5]]).indices.tolist()
    [0, 1, 1, 0, 2]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_GraphTransformer._parameter_constraints,
        "radius": [Interval(Real, 0, None, closed="both")],
    }
    _saved = neighbor_schema()

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.mode = mode
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def transform(self, X: ArrayLike) -> Any:
        """Return the graph from the rows of `X` to the fitted rows within `radius`, nearest first.

        Returns
        -------
        graph : sparse matrix of shape (n_samples, n_samples_fit)
        """
        refuse_dask(X, type(self).__name__)
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
