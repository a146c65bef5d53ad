"""OPTICS: clusters at every density, from one ordering of the rows."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClusterMixin

from fastunsup_kernels.methods.density import optics
from fastunsup_kernels.methods.density.valleys import Plot, valleys
from fastunsup_kernels.neighbors.queries import nearest
from fastunsup_kernels.runtime import Array, aligned_array

from .._base.estimator import fit_method
from .._base.fields import Floats, Ints
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import HasMethods, Interval, RealNotInt, StrOptions
from .._base.warm_up import METRICS, forms, sample_distances, sample_rows
from .._base.warn import warn
from .._distance.matrix import distance_matrix
from .._mixins.indexed import SEARCH_CONSTRAINTS, IndexedModel
from .._search.index import Index

# Rows that Python visits between reports of progress.
_STEPS_PER_REPORT = 1024


def _count(size: Any, n: int, name: str) -> int:
    """From a number of rows, or a share of them."""
    count = max(int(size * n), 2) if size <= 1 else int(size)
    if count > n:
        raise ValueError(f"{name} must be at most n_samples={n}, got {count}.")
    return count


def _walk_matrix(walk: optics.Walk, index: Index) -> Iterator[None]:
    """For any metric: each visit reads a row of the distance matrix."""
    rows = index.rows if index.metric.precomputed else index.rows.astype(np.float64)
    matrix = distance_matrix(rows, None, index.metric)
    graph = matrix.X if index.metric.precomputed and sparse.issparse(matrix.X) else None
    read = matrix.row_reader()
    distances = aligned_array(walk.rows.shape, np.float64, np.zeros)
    for step in range(index.size):
        row = optics.visit_next(walk, step)
        if walk.core_distances[row] < np.inf:
            if graph is None:
                distances[: index.size] = read(row)
            else:
                known = slice(graph.indptr[row], graph.indptr[row + 1])
                distances.fill(np.inf)
                distances[graph.indices[known]] = graph.data[known]
            optics.offer(walk, row, distances)
        if not step % _STEPS_PER_REPORT:
            yield


class OPTICS(ClusterMixin, IndexedModel):
    """Order the rows so that clusters of any density are valleys in a plot, and label those.

    Memory is linear in the rows. Time is quadratic at worst, and far less with few features or a
    small `max_eps`.

    Parameters
    ----------
    min_samples : int or float, default=5
        The rows, itself included, that make a row's neighbourhood dense; or a share of all rows.
    max_eps : float, default=inf
        Rows further apart are never neighbours.
    metric, p, metric_params, algorithm, leaf_size, n_jobs
        As for `NearestNeighbors`.
    cluster_method : {"xi", "dbscan"}, default="xi"
        Find valleys by the steepness of their walls, or cut the plot at `eps`.
    eps : float, optional
        By default `max_eps`.
    xi : float, default=0.05
        The least relative change in reachability that makes a wall.
    predecessor_correction : bool, default=True
        Leave out of a valley its last rows if they were reached from outside it.
    min_cluster_size : int or float, optional
        By default `min_samples`.
    memory
        Has no effect.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Of the innermost valleys; -1 for noise.
    ordering_ : ndarray of shape (n_samples,)
    reachability_, core_distances_ : ndarray of shape (n_samples,)
        By row, so the plot is ``reachability_[ordering_]``. Infinite beyond `max_eps`.
    predecessor_ : ndarray of shape (n_samples,)
        The row from which each was reached, or -1.
    cluster_hierarchy_ : ndarray of shape (n_valleys, 2)
        With "xi": each valley's first and last place in `ordering_`, inner ones first.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    HDBSCAN : Quicker on many rows, and picks the most stable clusters.
    DBSCAN : One density.

    References
    ----------
    Ankerst, Breunig, Kriegel and Sander, "OPTICS: ordering points to identify the clustering
    structure", 1999.

    Examples
    --------
    >>> OPTICS(min_samples=2).fit([[0], [1], [2], [50], [55], [60]]).labels_
    array([0, 0, 0, 1, 1, 1])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SEARCH_CONSTRAINTS,
        "min_samples": [
            Interval(Integral, 2, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="both"),
        ],
        "max_eps": [Interval(Real, 0, None, closed="both")],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "cluster_method": [StrOptions({"dbscan", "xi"})],
        "eps": [Interval(Real, 0, None, closed="both"), None],
        "xi": [Interval(Real, 0, 1, closed="both")],
        "predecessor_correction": ["boolean"],
        "min_cluster_size": [
            Interval(Integral, 2, None, closed="left"),
            Interval(RealNotInt, 0, 1, closed="right"),
            None,
        ],
        "memory": [str, HasMethods("cache"), None],
    }
    _saved = Schema(
        optional="cluster_hierarchy_",
        labels_=Ints("n", least=-1),
        ordering_=Ints("n", least=0, below="n"),
        predecessor_=Ints("n", least=-1, below="n"),
        reachability_=Floats("n", finite=False),
        core_distances_=Floats("n", finite=False),
        cluster_hierarchy_=Ints("c? 2", least=0, below="n"),
    )
    _uses = ("NearestNeighbors", "pairwise_distances")

    def __init__(
        self,
        *,
        min_samples: Any = 5,
        max_eps: float = np.inf,
        metric: Any = "minkowski",
        p: float | None = 2,
        metric_params: dict[str, Any] | None = None,
        cluster_method: str = "xi",
        eps: float | None = None,
        xi: float = 0.05,
        predecessor_correction: bool = True,
        min_cluster_size: Any = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.min_samples = min_samples
        self.max_eps = max_eps
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.cluster_method = cluster_method
        self.eps = eps
        self.xi = xi
        self.predecessor_correction = predecessor_correction
        self.min_cluster_size = min_cluster_size
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory
        self.n_jobs = n_jobs

    def _order(self, index: Index, k: int, task: Task) -> None:
        source = index.source()
        tree = source.tree
        radius = source.search_radius(self.max_eps)
        with task.step("core distances"):
            cores = nearest(source, k, 0).kth
            cores = source.by_row(np.where(cores <= radius, cores, np.inf))
        self.core_distances_ = np.where(cores < np.inf, source.to_distances(cores), np.inf)
        if len(tree.nodes) and tree.metric is None and not len(source.zero_norms.of_row):
            walk = optics.start_walk(tree.order, cores, radius)
            task.follow("order", optics.walk_points(walk, tree.rows))
            found = walk.reachability
            self.reachability_ = np.where(found < np.inf, source.to_distances(found), np.inf)
        else:
            order = np.arange(index.size)
            walk = optics.start_walk(order, self.core_distances_, float(self.max_eps))
            task.follow("order", _walk_matrix(walk, index))
            self.reachability_ = walk.reachability
        self.ordering_ = walk.ordering
        self.predecessor_ = optics.predecessors(walk)

    def _label_valleys(self, min_samples: int, min_size: int) -> Array:
        n = len(self.ordering_)
        steps = np.full(n + 1, -1)
        steps[self.ordering_] = np.arange(n)
        sources = steps[self.predecessor_[self.ordering_]]
        plot = Plot(
            np.append(self.reachability_[self.ordering_], np.inf),
            sources if self.predecessor_correction else np.full(n, n),
            1.0 - float(self.xi),
            min_samples,
            min_size,
        )
        self.cluster_hierarchy_ = valleys(plot)
        labels = np.full(n, -1)
        count = taken = 0
        for first, last in self.cluster_hierarchy_.tolist():
            if first >= taken:
                labels[first : last + 1] = count
                count += 1
                taken = last + 1
        return labels

    def _label_below(self, eps: float) -> Array:
        """An infinite distance lies beyond even an infinite `eps`."""
        eps = min(eps, np.finfo(float).max)
        far = self.reachability_[self.ordering_] > eps
        dense = self.core_distances_[self.ordering_] <= eps
        return np.where(far & ~dense, -1, np.cumsum(far & dense) - 1)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Order and label the rows of `X`.

        Returns
        -------
        self
        """
        rows, metric = self._check_fit_rows(X)
        n = rows.X.shape[0]
        min_samples = _count(self.min_samples, n, "min_samples")
        min_size = _count(self.min_cluster_size or min_samples, n, "min_cluster_size")
        eps = self.max_eps if self.eps is None else self.eps
        if self.cluster_method == "dbscan" and eps > self.max_eps:
            raise ValueError(f"eps must be at most max_eps={self.max_eps}, got {eps}.")
        task = Task.of_fit(self, 2, X)
        self._order(Index(rows, metric), min_samples, task)
        if self.reachability_.min() == np.inf:
            warn("All reachability values are inf, so every row is noise: raise max_eps.")
        self.__dict__.pop("cluster_hierarchy_", None)
        self.labels_ = np.empty(n, np.intp)
        self.labels_[self.ordering_] = (
            self._label_valleys(min_samples, min_size)
            if self.cluster_method == "xi"
            else self._label_below(eps)
        )
        task.end(model=dict)
        return self

    @classmethod
    def _warm_up(cls) -> None:
        for X in forms(sample_rows()):
            for metric in METRICS:
                cls(metric=metric).fit(X)
        for distances in sample_distances():
            cls(metric="precomputed").fit(distances)
