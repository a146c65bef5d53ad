"""DBSCAN, and the curve that helps to choose its radius."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.methods.density.dbscan import (
    ALONE,
    CORE,
    find_cores,
    label_borders,
    label_cores,
)
from fastunsup_kernels.methods.fitted.cores import cores_state
from fastunsup_kernels.methods.fitted.stages import Stages
from fastunsup_kernels.methods.grouped import dbscan_by_group
from fastunsup_kernels.neighbors.units import search_radius
from fastunsup_kernels.runtime import Array, limit_threads, read_only

from .._base.estimator import fit_method
from .._base.fields import LABELS, POSITIVE, Ints
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import warmed_up
from .._data.blocks import row_wise
from .._data.fields import Matrix
from .._data.groups import GroupedRows
from .._data.validation import ValidatedArray, check_weights, densified
from .._distance.coordinates import coordinates
from .._distance.gower import OrMixedRows, rows_as_given
from .._distance.metric import resolve_metric
from .._distance.precomputed import check_distances
from .._mixins.clusterer import WeightedClusterMixin
from .._mixins.compiled import Compilable, tile_of
from .._mixins.indexed import SEARCH_CONSTRAINTS, IndexedModel
from .._search.field import SavedIndex
from .._search.index import NOT_FOUND, Index, symmetric_index


class DBSCAN(WeightedClusterMixin, IndexedModel, Compilable):
    """Find clusters of any shape as the dense regions of the data, and call the rest noise.

    A *core* row has `min_samples` rows within `eps`, itself included. Cores within `eps` of each
    other share a cluster. Any other row joins the lowest-numbered cluster with a core within `eps`,
    or else is noise. Memory is linear in the rows, whatever `eps` is.

    Parameters
    ----------
    eps : float, default=0.5
        See `k_distances` for choosing it. Rows exactly this far apart are neighbours.
    min_samples : int, default=5
    metric, metric_params, p, algorithm, leaf_size, n_jobs
        As for `NearestNeighbors`, but Euclidean by default.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        -1 for noise. Clusters are numbered in the order of their first cores.
    core_sample_indices_ : ndarray of shape (n_cores,)
    components_ : ndarray or sparse matrix of shape (n_cores, n_features)
        A copy of the core rows. With "gower" they keep the type of `X`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    HDBSCAN : Needs no radius, and allows clusters of differing densities.
    k_distances : Helps to choose `eps`.

    References
    ----------
    Ester, Kriegel, Sander and Xu, "A density-based algorithm for discovering clusters in large
    spatial databases with noise", 1996.

    Examples
    --------
    >>> model = DBSCAN(eps=1, min_samples=2).fit([[0], [1], [5], [9], [10]])
    >>> model.labels_, model.predict([[10.5], [3]])
    (array([ 0,  0, -1,  1,  1]), array([ 1, -1]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SEARCH_CONSTRAINTS,
        "eps": [Interval(Real, 0.0, None, closed="neither")],
        "min_samples": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 0.0, None, closed="right"), None],
    }
    _saved = Schema(
        labels_=LABELS,
        core_sample_indices_=Ints("c?", least=0, below="l"),
        components_=OrMixedRows(Matrix("c? d"), "c? d"),
        _cores=SavedIndex("c?").held_as("_index"),
        _core_labels=Ints("c?"),
        _eps=POSITIVE,
    )

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`.

        A row counts towards `min_samples` by its `sample_weight`, which may be negative.

        Returns
        -------
        self
        """
        rows, metric = self._check_fit_rows(X)
        weights = check_weights(sample_weight, rows.X.shape[0], signed=True)
        task = Task.of_fit(self, 4, X, sample_weight)
        with task.step("index"):
            index = symmetric_index(rows, metric)
            source = index.source()
        with task.step("cores"):
            counts = None if len(weights) else index.few_counts(self.min_samples, self.eps)
            found = find_cores(source, self.eps, weights, float(self.min_samples), counts)
            if metric.gower:  # missing values can keep a row from finding even itself
                own = weights[source.tree.order] if len(weights) else 1
                found.kinds[(found.kinds == ALONE) & (own >= self.min_samples)] = CORE
        with task.step("clusters"):
            self.labels_ = label_cores(found)
            self.core_sample_indices_ = cores = np.flatnonzero(self.labels_ >= 0)
        with task.step("borders"):
            label_borders(found, self.labels_)
        dense = isinstance(rows.X, np.ndarray)
        components = rows.X.take(cores, axis=0) if dense else rows.X[cores]
        components = components.astype(rows.dtype, copy=False)
        self.components_ = rows_as_given(X, cores) if metric.gower else components
        self._index = Index(rows._replace(X=components), metric)
        self._core_labels = self.labels_[cores]
        self._eps = self.eps
        task.end(model=dict)
        return self

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the cluster of each row's nearest core within `eps`, or -1 if there is none.

        With ``metric="precomputed"``, `X` holds the distances to all fitted rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        rows = self._check_rows(X)
        labels = np.full(rows.X.shape[0], -1)
        if not self._index.size:
            return labels
        if self._index.metric.precomputed:
            rows = self._read_rows(check_distances(rows).X[:, self.core_sample_indices_])
        with limit_threads(self.n_jobs):
            cores = self._index.nearest(rows, 1, self._eps)[0][:, 0]
        found = cores != NOT_FOUND
        labels[found] = self._core_labels[cores[found]]
        return labels

    def _compiled_state(self, stages: Stages) -> Any:
        metric = self._index.metric
        tile = tile_of(metric)
        stages.expect(self.n_features_in_)
        index = self._index
        if not index.size:  # any tree will do, as no labels go with it
            index = Index(ValidatedArray(read_only(np.ones((1, stages.width))), 1.0), metric)
        elif not isinstance(index.rows.X, np.ndarray):
            index = Index(index.rows._replace(X=densified(index.rows.X, np.float64)), metric)
        source = index.source()
        zero_norms = source.zero_norms.of_row
        if metric.angular and not len(zero_norms):  # a query may have zero norm
            zero_norms = np.zeros(index.size)
        radius = source.search_radius(self._eps)
        return cores_state(stages, source.tree, zero_norms, self._core_labels, radius, tile.kind)

    def _fit_predict_groups(self, groups: GroupedRows) -> None:
        metric = self._resolve_metric()
        if metric.from_square:
            # A group with a row of zero norm, which becomes NaN, is left undone.
            X = coordinates(metric, metric.check_rows(groups.X).X, np.float64)
            costs = groups.sizes * (500 + 0.05 * X.shape[1] * groups.sizes)
            radius = search_radius(metric.tile.kind, float(self.eps))
            groups.fit(dbscan_by_group, costs, X, radius, float(self.min_samples))


@warmed_up(uses=("DBSCAN",))
def dbscan(
    X: ArrayLike, eps: float = 0.5, *, sample_weight: ArrayLike | None = None, **parameters: Any
) -> tuple[Array, Array]:
    """Fit `DBSCAN` with the given parameters, and return the core rows' indices and the labels.

    Returns
    -------
    core_samples : ndarray of shape (n_core_samples,)
    labels : ndarray of shape (n_samples,)

    Examples
    --------
    >>> dbscan([[0], [1], [5]], eps=1, min_samples=2)
    (array([0, 1]), array([ 0,  0, -1]))
    """
    model = DBSCAN(eps, **{"metric": "minkowski", **parameters}).fit(X, sample_weight=sample_weight)
    return model.core_sample_indices_, model.labels_


@warmed_up(uses=("NearestNeighbors",))
@validate_params(
    {"min_samples": [Interval(Integral, 1, None, closed="left")]},
    prefer_skip_nested_validation=True,
)
def k_distances(
    X: ArrayLike,
    min_samples: int = 5,
    *,
    metric: Any = "euclidean",
    n_jobs: int | None = None,
    **metric_params: Any,
) -> Array:
    """Compute the k-distance curve: the least `eps` that makes each row a core, sorted.

    Its knee is the usual choice of `eps`; its 95th percentile makes 95% of the rows cores.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n, n_features)
    min_samples : int, default=5
        As for `DBSCAN`: the row itself counts.
    metric, n_jobs, **metric_params
        As for `pairwise_distances`.

    Returns
    -------
    ndarray of shape (n,), float64
        Infinite for a row that has too few entries in a sparse precomputed matrix.

    Examples
    --------
    >>> k_distances([[0], [1], [5]], min_samples=2)
    array([1., 1., 4.])
    """
    metric = resolve_metric(metric, metric_params)
    with limit_threads(n_jobs):
        rows = metric.check_rows(X)
        if min_samples > rows.X.shape[0]:
            raise ValueError(f"min_samples ({min_samples}) exceeds the {rows.X.shape[0]} rows.")
        return np.sort(symmetric_index(rows, metric).kth_distances(min_samples))
