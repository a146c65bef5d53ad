"""HDBSCAN: density clustering at all radii at once."""

from collections.abc import Iterator
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from fastunsup_kernels.methods.density.hierarchy import Condensed, condense
from fastunsup_kernels.methods.density.placing import attached_labels
from fastunsup_kernels.methods.linkage.dendrogram import Edges, dendrogram
from fastunsup_kernels.runtime import Array, allocate, limit_threads, read_only

from .._base.estimator import fit_method
from .._base.fields import (
    LABELS,
    POSITIVE,
    SHARE,
    Floats,
    Ints,
    Record,
    Sizes,
    Table,
    Whole,
    require,
)
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import METRICS, exercise, sample_rows
from .._data.blocks import row_wise
from .._data.points import drop_unit_weights
from .._data.validation import (
    UNWEIGHTED,
    ValidatedArray,
    check_weights,
    dense_rows,
)
from .._distance.gower import OrMixedRows, rows_as_given
from .._distance.metric import ResolvedMetric
from .._distance.precomputed import read_with_unknown
from .._mixins.clusterer import WeightedClusterMixin
from .._mixins.indexed import RECALL_CONSTRAINT, SEARCH_CONSTRAINTS, IndexedModel
from .._search.field import SavedIndex
from .._search.index import NOT_FOUND, Index, symmetric_index
from .._search.sketch import sketch_distances
from .._search.spanning_tree import reachability_tree
from .._search.weighted import NEIGHBORS_PER_STEP, nearest_by_weight, weighted_core_distances
from ._finite import MISSING, finite_rows
from ._membership import cluster_distances, shares_by_distance
from ._representatives import centroids, medoids
from ._selection import FlatClustering, number_by_first_row, outlier_scores, select_clusters
from ._ties import Hierarchy, leveled

# An approximate tree is found among at least this many neighbours of each row.
_MIN_NEIGHBORS = 15


def _max_listed(graph: Any) -> int:
    """The most other rows that any one row lists."""
    entries = graph.tocoo()
    return int(np.bincount(entries.row[entries.row != entries.col], minlength=1).max())


class HDBSCAN(WeightedClusterMixin, IndexedModel):
    """Find clusters of any shape and of differing densities, with no radius to choose.

    By default the spanning tree is exact. Memory is linear in the rows. Where distances tie, as on
    ratings and counts, the result does not depend on the order of the rows.

    Parameters
    ----------
    min_cluster_size : int, default=5
    min_samples : int, optional
        A row's density is judged by the distance to this many rows, itself included. By default,
        `min_cluster_size`.
    cluster_selection_epsilon : float, default=0.0
        Clusters that part only below this distance are kept together.
    max_cluster_size : int, optional
        The most rows in a cluster that "eom" may choose.
    alpha : float, default=1.0
        Divides the distances between rows, but not their core distances.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        Choose the most persistent clusters, or the finest.
    allow_single_cluster : bool, default=False
    store_centers : {"centroid", "medoid", "both"}, optional
    copy, prediction_data, gen_min_span_tree, core_dist_n_jobs
        Have no effect. The last three are the hdbscan package's.
    metric, metric_params, algorithm, leaf_size, n_jobs
        As for `NearestNeighbors`, but Euclidean by default. Precomputed distances may leave pairs
        unknown, absent from a sparse matrix or infinite in a dense one: no cluster spans two
        parts of such a graph, and a row with too few known distances is noise.
    recall : float, default=1
        As for `NearestNeighbors`. Where the search is approximate, so is the spanning tree, and
        clusters that only just stand out can differ.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Numbered in the order of their first rows. -1 is noise; a row with infinity gets -2, and
        one with NaN -3; with "nan_euclidean", only one that has nothing but NaN.
    probabilities_ : ndarray of shape (n_samples,)
        How firmly each row belongs to its cluster, from 0 to 1; NaN for a row with NaN.
    outlier_scores_ : ndarray of shape (n_samples,)
        GLOSH, from 0 for the densest rows of their region to 1; NaN for a row with NaN.
    centroids_, medoids_ : ndarray of shape (n_clusters, n_features)
        Weighted by `probabilities_`; only if `store_centers` asks. With "gower" there are only
        medoids, which keep the type of `X`.
    recall_ : float
        As for `NearestNeighbors`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    DBSCAN : The clusters at one density.
    dbcv_score : Scores such clusters.

    References
    ----------
    Campello, Moulavi, Zimek and Sander, "Hierarchical density estimates for data clustering,
    visualization, and outlier detection", 2015.

    Examples
    --------
    >>> model = HDBSCAN(3).fit([[0], [1], [2], [20], [21], [22], [60]])
    >>> model.labels_, model.predict([[23], [90]])
    (array([ 0,  0,  0,  1,  1,  1, -1]), array([ 1, -1]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SEARCH_CONSTRAINTS,
        "min_cluster_size": [Interval(Integral, 2, None, closed="left")],
        "min_samples": [Interval(Integral, 1, None, closed="left"), None],
        "cluster_selection_epsilon": [Interval(Real, 0, None, closed="left")],
        "max_cluster_size": [Interval(Integral, 1, None, closed="left"), None],
        "alpha": [Interval(Real, 0, None, closed="neither")],
        "cluster_selection_method": [StrOptions({"eom", "leaf"})],
        "allow_single_cluster": ["boolean"],
        "store_centers": [StrOptions({"centroid", "medoid", "both"}), None],
        "copy": ["boolean"],
        "recall": RECALL_CONSTRAINT,
        "prediction_data": ["boolean"],
        "gen_min_span_tree": ["boolean"],
        "core_dist_n_jobs": [Integral, None],
    }
    _saved = Schema(
        optional="centroids_ medoids_ recall_ _weights _tree",
        _index=SavedIndex("n"),
        _core_distances=Floats("n", "f8", least=0, finite=False),
        _edges=Record(
            Edges, ends=Ints("n-1 2", least=0, below="n"), weights=Floats("n-1", finite=False)
        ),
        _flat=Record(
            FlatClustering,
            limits=Floats("c?", finite=False),
            labels=Ints("n", least=-1, below="c"),
            probabilities=Floats("n"),
        ).held_as("_clustering"),
        _weights=Floats("u?", "f8", least=0),
        _tree=Record(
            Condensed,
            parents=Ints("t", "i8", least=0, below="t"),
            sizes=Floats("t", "f8", least=0),
            births=Floats("t", "f8", finite=False),
            homes=Ints("n", "i8", least=0, below="t"),
            exits=Floats("n", "f8", finite=False),
            crowded=Table("n", "b1"),
        ),
        _min_samples=Whole(least=1),
        _alpha=POSITIVE,
        _finite=Table("l", "b1"),
        labels_=LABELS,
        recall_=SHARE,
        probabilities_=Floats("l", finite=False),
        outlier_scores_=Floats("l", finite=False),
        centroids_=Floats("c? d"),
        medoids_=OrMixedRows(Floats("c? d", finite=False), "c? d"),
    )

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool = False,
        *,
        recall: float = 1.0,
        prediction_data: bool = False,
        gen_min_span_tree: bool = False,
        core_dist_n_jobs: int | None = None,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.recall = recall
        self.prediction_data = prediction_data
        self.gen_min_span_tree = gen_min_span_tree
        self.core_dist_n_jobs = core_dist_n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags

    def _usable_rows(
        self, X: Any, metric: ResolvedMetric, *, reset: bool
    ) -> tuple[ValidatedArray | None, Array]:
        read: Any = partial(metric.check_searched_rows, allow="all")
        read = read_with_unknown if metric.precomputed else read
        return finite_rows(self._check_rows(X, reset=reset, read=read), metric.allows_nan)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of `X`. Those with values that the metric cannot take are left out.

        A row counts as `sample_weight` copies, in `min_samples` and in the sizes of clusters. One
        of weight zero shapes nothing, not even the clusters' numbers. It gets the label that
        `predict` gives it, and NaN for its probability and outlier score.

        Returns
        -------
        self
        """
        metric = self._resolve_metric()
        if metric.precomputed and self.store_centers:
            raise ValueError("Cannot store centers when using a precomputed distance matrix.")
        if metric.gower and self.store_centers in ("centroid", "both"):
            raise ValueError("Categories have no mean: with 'gower', pass store_centers='medoid'.")
        rows, labels = self._usable_rows(X, metric, reset=True)
        weights = drop_unit_weights(check_weights(sample_weight, len(labels)))
        self._weights = weights = read_only(weights[labels == -1]) if len(weights) else weights
        n = rows.X.shape[0] if rows else 0
        total = weights.sum() if len(weights) else n
        min_samples = self.min_samples or self.min_cluster_size
        if n > 1 and len(weights) and total < min_samples:
            raise ValueError(
                f"Weights count as copies of rows, but they add up to {total:g}, which is less "
                f"than min_samples={min_samples}: scale them up."
            )
        if rows is None or n < 2 or total < min_samples:
            raise ValueError(
                f"HDBSCAN needs at least 2 finite rows, and at least min_samples={min_samples}; "
                f"got n_samples={n}."
            )
        task = Task.of_fit(self, None, X, sample_weight)
        index = symmetric_index(rows if metric.precomputed else rows.copy(X), metric, self.recall)
        cores = weighted_core_distances(index, weights, min_samples) if len(weights) else None
        searched = self._distances(index, min_samples, cores, task)
        self._core_distances, self._edges = reachability_tree(
            searched, min_samples, self.alpha, task, cores
        )
        if metric.precomputed:
            self._mark_unknown(rows, min_samples)
        with task.step("clusters"):
            hierarchy = Hierarchy(
                searched.source(), self._edges, self._core_distances, weights, self.alpha
            )
            self._tree = tree = hierarchy.condensed(min_samples, self.min_cluster_size)
            self._clustering = select_clusters(
                hierarchy,
                tree,
                self.cluster_selection_method,
                self.cluster_selection_epsilon,
                self.max_cluster_size or np.inf,
                self.allow_single_cluster,
            )
        if metric.precomputed:  # to place new rows, only the number of fitted ones is needed
            index = Index(ValidatedArray(np.empty((n, 0)), 0), metric)
        self._index = index
        self._min_samples = min_samples
        self._alpha = self.alpha
        self._finite = labels == -1
        self.probabilities_ = np.where(labels == MISSING, np.nan, 0)
        self.outlier_scores_ = self.probabilities_ + 1
        self.labels_ = labels
        self.labels_[self._finite], self.probabilities_[self._finite], _ = self._clustering
        self.outlier_scores_[self._finite] = outlier_scores(tree, hierarchy.weights)
        if len(idle := np.flatnonzero(weights == 0)):
            numbers = np.flatnonzero(self._finite)[idle]
            self.labels_[numbers] = self._place(rows.take(idle))[0]
            self.probabilities_[numbers] = self.outlier_scores_[numbers] = np.nan
        self._store_centers(X, rows.astype(rows.dtype) if self.store_centers else rows)
        task.end(model=dict)
        return self

    def _distances(self, index: Index, min_samples: int, cores: Array | None, task: Task) -> Index:
        """The index itself, or a sketch where its search is approximate. Sets `recall_`."""
        k = max(min_samples - 1 if cores is None else 0, _MIN_NEIGHBORS)
        measured = index.prepare(k, task)
        self.recall_ = measured or 1.0
        if measured:
            return sketch_distances(index, k, min_samples, task, cores)
        index.recall = 1.0
        return index

    def _mark_unknown(self, rows: ValidatedArray, min_samples: int) -> None:
        """Make infinite the levels that rest on unknown distances, and refuse a graph too thin."""
        cores = self._core_distances
        weights = self._edges.weights
        if not sparse.issparse(rows.X):
            cores[cores > rows.largest] = np.inf
            weights[weights > 2 * rows.largest / min(self.alpha, 1)] = np.inf
        elif np.isinf(cores).all() or (
            not len(self._weights)
            and np.isinf(cores).any()
            and _max_listed(rows.X) + 1 < min_samples
        ):
            raise ValueError(
                f"Every row lists fewer than min_samples={min_samples} distances, its own "
                "included: list more neighbours, or lower min_samples."
            )

    def _store_centers(self, X: Any, rows: ValidatedArray) -> None:
        for stale in {"centroids_", "medoids_"} & set(vars(self)):
            delattr(self, stale)
        labels, strengths, limits = self._clustering
        strengths = strengths * self._weights if len(self._weights) else strengths
        if self.store_centers in ("centroid", "both"):
            self.centroids_ = centroids(rows, strengths, labels, len(limits))
        if self.store_centers in ("medoid", "both"):
            metric = self._index.metric
            numbers = medoids(rows, strengths, labels, metric)
            self.medoids_ = (
                rows_as_given(X, numbers) if metric.gower else dense_rows(rows.X, numbers)
            )

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Place new rows in the fitted hierarchy, without changing it.

        A row attaches to whichever of its ``2 * min_samples`` nearest fitted rows is closest in
        mutual reachability. It takes that row's label if it attaches no higher than the level at
        which the cluster splits off, and is otherwise noise.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("labels_")
        rows, labels = self._usable_rows(X, self._index.metric, reset=False)
        if rows is not None:
            with limit_threads(self.n_jobs):
                labels[labels == -1] = self._place(rows)[0]
        return labels

    @row_wise
    def predict_proba(self, X: ArrayLike) -> Array:
        """Return each row's soft membership in each cluster, for noise too.

        A row's shares add up to 1, and fall with the fourth power of its distance to the nearest
        member of each cluster, which is blurred by its own core distance. If `predict` gives the
        row a cluster, that one has the greatest share. They say which cluster a row belongs to,
        and not whether it belongs to any.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_clusters)
            NaN for a row that `predict` labels -2 or -3. Without clusters, it has no columns.
        """
        self._require_fitted("labels_")
        rows, labels = self._usable_rows(X, self._index.metric, reset=False)
        shares = np.empty((0, len(self._clustering.limits)))
        if rows is not None:
            with limit_threads(self.n_jobs):
                placed, own_cores = self._place(rows)
                distances = cluster_distances(self._index, self._clustering.labels, rows)
            shares = shares_by_distance(distances, own_cores, placed)
        if len(shares) == len(labels):
            return shares
        result = allocate((len(labels), shares.shape[1]), np.float64)
        result[labels < -1] = np.nan
        result[labels == -1] = shares
        return result

    def _neighborhoods(self, rows: ValidatedArray) -> Iterator[tuple[Any, Array, Array, Array]]:
        """Some rows at a time: their ``2 * min_samples`` nearest, and their core distances."""
        most = 2 * self._min_samples
        others = self._min_samples - 1  # a row is the first of its own `min_samples`
        if len(self._weights):
            for lists in nearest_by_weight(self._index, rows, self._weights, most):
                lists.neighbors[:, 1:][lists.totals[:, :-1] >= most] = NOT_FOUND
                yield lists.queries, lists.neighbors, lists.distances, lists.distances_to(others)
            return
        step = NEIGHBORS_PER_STEP // most + 1
        for first in range(0, rows.X.shape[0], step):
            some = slice(first, first + step)
            found, lengths = self._index.nearest(
                rows._replace(X=rows.X[some]), min(most, self._index.size)
            )
            yield (
                some,
                found,
                lengths,
                lengths[:, others - 1].copy() if others else np.zeros(len(found)),
            )

    def _place(self, rows: ValidatedArray) -> tuple[Array, Array]:
        """The label and the core distance of each row."""
        placed = np.empty(rows.X.shape[0], np.intp)
        own_cores = np.empty(len(placed))
        labels, _, limits = self._clustering
        fitted = self._core_distances, labels, limits
        for queries, neighbors, lengths, cores in self._neighborhoods(rows):
            if self._index.metric.precomputed:
                lengths[lengths > rows.largest] = cores[cores > rows.largest] = np.inf
            own_cores[queries] = cores
            placed[queries] = attached_labels(neighbors, lengths, cores, self._alpha, *fitted)
        return placed, own_cores

    def _strengths(self, X: Any, clusters: Array, placed: Array) -> Array:
        """As `probabilities_`, for new rows, each in its one of `clusters`.

        A row that is not `placed` in its cluster is no denser than the level at which that begins.
        """
        rows, kinds = self._usable_rows(X, self._index.metric, reset=False)
        labels, probabilities, limits = self._clustering
        if rows is None or not len(limits):
            return np.zeros(len(kinds))
        found = np.empty(rows.X.shape[0])
        for queries, neighbors, lengths, cores in self._neighborhoods(rows):
            reaches = np.maximum(
                lengths / self._alpha, self._core_distances.take(neighbors, mode="clip")
            )
            found[queries] = np.maximum(reaches.min(axis=1), cores)
        levels = np.full(len(kinds), np.inf)
        levels[kinds == -1] = found
        levels = np.where(placed, levels, np.maximum(levels, limits[clusters]))
        members = labels >= 0
        deaths = np.zeros(len(limits))
        np.maximum.at(deaths, labels[members], probabilities[members] * self._tree.exits[members])
        return np.divide(
            deaths[clusters], levels, out=np.ones(len(levels)), where=levels > deaths[clusters]
        )

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """Return the labels of DBSCAN* (no border rows) for radii just under `cut_distance`.

        Groups of fewer than `min_cluster_size` rows are noise.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("labels_")
        if not cut_distance >= 0:
            raise ValueError(f"cut_distance must be zero or more, got {cut_distance!r}.")
        ends = self._edges.ends[self._edges.weights < cut_distance]
        n = self._index.size
        graph = sparse.coo_array((np.ones(len(ends), bool), ends.T), (n, n))
        count, parts = connected_components(graph, directed=False)
        large = np.bincount(parts)[parts] >= min_cluster_size
        if len(self._weights):  # copies are apart until their core distance
            masses = np.where(
                self._core_distances < cut_distance, self._weights, self._weights.clip(max=1)
            )
            large = np.bincount(parts, masses)[parts] >= min_cluster_size
        labels = self.labels_.copy()
        labels[self._finite] = number_by_first_row(np.where(large, parts, -1), count)[0]
        return labels

    def _restore(self, sizes: Sizes) -> None:
        self._weights = read_only(getattr(self, "_weights", UNWEIGHTED))
        n = sizes["n"]
        require(len(self._weights) in (0, n), "has weights for other rows.")
        total = self._weights.sum() if len(self._weights) else n
        require(self._min_samples <= total and n == self._finite.sum(), "has too few finite rows.")
        if not hasattr(self, "_tree"):  # it can differ from the fit's where distances tie
            self._tree = condense(
                dendrogram(leveled(self._edges)), max(int(self.min_cluster_size), 2)
            )
        parents = self._tree.parents
        require((parents[1:] < np.arange(1, len(parents))).all(), "has clusters out of order.")
        self.recall_ = getattr(self, "recall_", 1.0)

    @classmethod
    def _warm_up(cls) -> None:
        super()._warm_up()
        exercise(cls(store_centers="both", cluster_selection_epsilon=0.01), sample_rows())
        cls().fit(sample_rows(), sample_weight=np.arange(80) % 3)
        for metric in METRICS:  # ties
            exercise(cls(metric=metric), (3 * sample_rows(300)).round())
