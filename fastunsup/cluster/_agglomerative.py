"""Flat clusters from a tree of merges."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_memory

from fastunsup_kernels.methods.linkage.dendrogram import linkage_matrix, top_clusters
from fastunsup_kernels.methods.linkage.methods import METHODS, WARD
from fastunsup_kernels.runtime import Array

from .._base.estimator import fit_method
from .._base.fields import COUNT, LABELS, Floats, Ints, Sizes, Whole, require
from .._base.progress import SILENT, Task
from .._base.schema import Schema
from .._base.sklearn_internals import HasMethods, Interval, StrOptions, validate_params
from .._base.warm_up import exercise, sample_rows
from .._data.validation import ValidatedArray, check_rows
from .._distance.matrix import check_square
from .._distance.metric import PRECOMPUTED_DISTANCE, ResolvedMetric, resolve_metric
from .._mixins.rows import RowEstimator
from ._connectivity import agglomerate_in_graph
from ._linkage import agglomerate, check_euclidean

_CUT = {
    "n_clusters": [Interval(Integral, 1, None, closed="left"), None],
    "distance_threshold": [Interval(Real, 0, None, closed="left"), None],
}


def _check_cut(n: int, n_clusters: int | None, distance_threshold: float | None) -> None:
    if (n_clusters is None) == (distance_threshold is None):
        raise ValueError(
            "Exactly one of n_clusters and distance_threshold has to be set, and the other needs "
            "to be None."
        )
    if (n_clusters or 0) > n:
        raise ValueError(f"Cannot extract n_clusters={n_clusters} from n_samples={n}.")


def _grow(
    method: int,
    rows: ValidatedArray,
    metric: ResolvedMetric,
    connectivity: Any,
    task: Task = SILENT,
) -> tuple[Array, int]:
    if connectivity is not None:
        edges, parts = agglomerate_in_graph(method, rows, metric, connectivity, task)
        return linkage_matrix(edges), parts
    if metric.by_function:
        distances = check_rows(metric.given(rows.X), name="the metric's result")
        metric = PRECOMPUTED_DISTANCE
        rows = check_square(distances, metric)
    return agglomerate(method, rows, metric, task), 1


class AgglomerativeClustering(ClusterMixin, RowEstimator):
    """Merge the closest clusters until few enough are left.

    The whole tree is kept, so `cut` gives the labels at any other level without a new fit. See
    `linkage` for the memory that each method takes.

    Parameters
    ----------
    n_clusters : int or None, default=2
        None if `distance_threshold` is given.
    metric : str or callable, default="euclidean"
        As for `pairwise_distances`; "ward" needs "euclidean". As in scikit-learn, a callable is
        given all of `X` and returns the square matrix, but two rows if there is a `connectivity`.
    memory : str or joblib.Memory, optional
        Where to cache the tree.
    connectivity : array-like, sparse matrix or callable, optional
        A graph of the rows, or a function from `X` to one. Only clusters that it links may merge.
    compute_full_tree, compute_distances
        Have no effect: the whole tree and its distances are always kept.
    linkage : {"ward", "complete", "average", "single"}, default="ward"
    distance_threshold : float, optional
        Clusters at this distance or more are not merged.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    linkage_matrix_ : ndarray of shape (n_samples - 1, 4)
        As `linkage` returns it.
    children_ : ndarray of shape (n_samples - 1, 2)
    distances_ : ndarray of shape (n_samples - 1,)
    n_leaves_, n_connected_components_, n_features_in_ : int
    feature_names_in_ : ndarray of str
        Only if `X` had column names.

    See Also
    --------
    linkage : The same tree, as SciPy's matrix.
    HDBSCAN : A hierarchy of densities, which leaves noise out.

    References
    ----------
    Müllner, "Modern hierarchical, agglomerative clustering algorithms", 2011.

    Examples
    --------
    >>> model = AgglomerativeClustering(2).fit([[0], [1], [5], [20]])
    >>> model.labels_, model.cut(3)
    (array([0, 0, 0, 1]), array([0, 0, 2, 1]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_CUT,
        "metric": [str, callable],
        "memory": [str, HasMethods("cache"), None],
        "connectivity": ["array-like", "sparse matrix", callable, None],
        "compute_full_tree": [StrOptions({"auto"}), "boolean"],
        "linkage": [StrOptions({"ward", "complete", "average", "single"})],
        "compute_distances": ["boolean"],
    }
    _saved = Schema(
        n_leaves_=Whole("n", 2),
        linkage_matrix_=Floats("n-1 4", finite=False),
        distances_=Floats("n-1", finite=False),
        children_=Ints("n-1 2"),
        _children=Ints("n-1 2", "i8"),
        labels_=LABELS,
        n_clusters_=COUNT,
        n_connected_components_=COUNT,
    )
    _uses = ("linkage",)

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: Any = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances

    def __sklearn_tags__(self) -> Any:
        tags = resolve_metric(self.metric).set_tags(super().__sklearn_tags__())
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Build the tree of the rows of `X`, and cut it.

        Returns
        -------
        self
        """
        method = METHODS.index(self.linkage)
        metric = resolve_metric(self.metric)
        if method == WARD:
            check_euclidean(method, metric)
        rows = self._check_rows(X, reset=True, read=metric.check_rows)
        if (n := rows.X.shape[0]) < 2:
            raise ValueError("AgglomerativeClustering needs at least 2 rows, got 1 sample.")
        _check_cut(n, self.n_clusters, self.distance_threshold)
        if metric.precomputed:
            rows = check_square(rows, metric)
        graph = self.connectivity(rows.X) if callable(self.connectivity) else self.connectivity
        task = Task.of_fit(self, None, X)
        if self.memory is None:
            grown = _grow(method, rows, metric, graph, task)
        else:
            grown = check_memory(self.memory).cache(_grow)(method, rows, metric, graph)
        self.linkage_matrix_, self.n_connected_components_ = grown
        self.children_ = self.linkage_matrix_[:, :2].astype(np.intp)
        self.distances_ = self.linkage_matrix_[:, 2].copy()
        self.n_leaves_ = n
        self._children = self.children_.copy()  # a kernel reads these, so users must not reach them
        self.labels_ = self._cut(self.n_clusters, self.distance_threshold)
        self.n_clusters_ = int(self.labels_.max()) + 1
        task.end(model=dict)
        return self

    def _cut(self, n_clusters: int | None, distance_threshold: float | None) -> Array:
        levels = self.distances_[: len(self._children)]
        count = n_clusters or 1 + np.count_nonzero(levels >= distance_threshold)
        return top_clusters(self._children, int(count))

    @validate_params(_CUT, prefer_skip_nested_validation=True)
    def cut(
        self, n_clusters: int | None = None, *, distance_threshold: float | None = None
    ) -> Array:
        """Return the labels that a fit with this parameter would give. The model is unchanged.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("labels_")
        _check_cut(len(self._children) + 1, n_clusters, distance_threshold)
        return self._cut(n_clusters, distance_threshold)

    def _restore(self, sizes: Sizes) -> None:
        n = sizes["n"]
        once = np.array_equal(np.sort(self._children, axis=None), np.arange(2 * n - 2))
        ordered = (self._children.max(axis=1) < np.arange(n, 2 * n - 1)).all()
        require(once and ordered, "_children is no tree.")

    @classmethod
    def _warm_up(cls) -> None:
        for method, metric in ("ward", "euclidean"), ("average", "cosine"), ("single", "euclidean"):
            for parts in 1, 2:
                chains = sparse.eye_array(80, k=parts)
                exercise(cls(connectivity=chains, linkage=method, metric=metric), sample_rows())
