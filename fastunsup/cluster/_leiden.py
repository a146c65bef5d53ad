"""Leiden: communities in a graph of neighbours, or in any graph."""

from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from fastunsup_kernels.blocks.copies import are_first, first_copies
from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.methods.leiden.graph import graph_of
from fastunsup_kernels.methods.leiden.levels import improving_communities, modularity
from fastunsup_kernels.methods.leiden.voting import heaviest_labels
from fastunsup_kernels.runtime import Array, limit_threads, require_memory

from .._base.estimator import fit_method
from .._base.fields import COUNT, REAL, SHARE, Ints, OrNone, Sizes, require
from .._base.progress import SILENT, Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import exercise, sample_distances, sample_rows
from .._data.blocks import row_wise
from .._data.fields import Matrix
from .._data.validation import ValidatedArray, check_rows
from .._distance.affinity import check_affinities, check_not_negative, is_symmetric, tag_affinities
from .._mixins.indexed import RECALL_CONSTRAINT, IndexedModel
from .._search.field import SavedIndex
from .._search.fuzzy import (
    as_graph,
    fuzzy_union,
    graph_of_lists,
    memberships,
    related_neighbors,
)
from .._search.index import Index
from ._selection import number_by_first_row

# For each entry of the graph: its copy, and the next level.
_BYTES_PER_ENTRY = 28
_BYTES_PER_NEIGHBOR = 100
# Where distances tie, the tied neighbours would take all of a row's weight and cut its other links.
_MIN_WEIGHT = 0.05
# Joins a copy to its first row, and weighs nothing beside that row's own links.
_COPY_WEIGHT = 1e-9


def _read_weights(X: Any) -> ValidatedArray:
    return check_rows(X, accept_sparse=True)


def _first_copies(rows: ValidatedArray) -> Array:
    X = rows.X
    if not sparse.issparse(X):
        return first_copies(X)
    # Equal rows agree in any projection, and hardly any others do.
    firsts = first_copies(X @ np.random.default_rng(0).random((X.shape[1], 2)))
    differs = np.diff((X[firsts] != X).indptr) > 0
    return np.where(differs, np.arange(len(firsts), dtype=np.int32), firsts)


def _with_copies(graph: Any, firsts: Array) -> Any:
    """From the graph of the distinct rows to that of all."""
    own = np.arange(len(firsts), dtype=np.int32)
    is_first = are_first(firsts)
    distinct, copies = own[is_first], own[~is_first]
    links = graph.tocoo()
    ends = np.hstack(
        [distinct[[links.row, links.col]], [copies, firsts[copies]], [firsts[copies], copies]]
    )
    weights = np.append(links.data, np.full(2 * len(copies), _COPY_WEIGHT, links.dtype))
    return sparse.csr_array((weights, tuple(ends)), (len(own), len(own)))


def _by_size(keys: Array) -> Array:
    """Labels from the largest community down; of equal ones, by their first nodes."""
    labels = number_by_first_row(keys, len(keys))[0]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


class Leiden(ClusterMixin, IndexedModel):
    """Cluster the rows as communities in their graph of neighbours, or find those of any graph.

    It needs no number of clusters, and suits embeddings. Every community is connected, and a seed
    gives the same labels on any number of threads. It divides even rows that have no clusters, so
    judge a result by what its communities hold.

    Parameters
    ----------
    resolution : float, default=1
        Higher values give more, smaller communities. See `labels_at`.
    n_neighbors : int, default=15
        How many other rows each is linked to, or all if there are fewer. Links are weighted much as
        in `UMAP`. Equal rows count as one, and share their label.
    affinity : {"nearest_neighbors", "precomputed"}, default="nearest_neighbors"
        With "precomputed", `X` is a symmetric matrix, usually sparse, of weights of zero or more.
    metric, metric_params, recall, n_jobs
        As for `NearestNeighbors`, but Euclidean by default.
    n_iterations : int, default=2
        Each runs the whole algorithm from the last one's communities, and loses no modularity.
    random_state : int or RandomState, optional
    verbose : int, default=0

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Numbered from the largest community down. A node without edges is a community of its own.
    modularity_ : float
        The share of the weight that lies within communities, less `resolution` times the share
        that chance would put there. 0 for a graph without edges.
    graph_ : sparse array of shape (n_samples, n_samples)
    recall_ : float
        As for `NearestNeighbors`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    HDBSCAN : Leaves sparse rows out, as noise.
    SpectralClustering : Cuts a graph into a given number of parts.

    References
    ----------
    Traag, Waltman and van Eck, "From Louvain to Leiden: guaranteeing well-connected communities",
    2019.

    Examples
    --------
    >>> model = Leiden(n_neighbors=2).fit([[0], [1], [2], [20], [21], [22]])
    >>> model.labels_, round(model.modularity_, 2), model.predict([[23]])
    (array([0, 0, 0, 1, 1, 1]), 0.5, array([1]))
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "resolution": [Interval(Real, 0, None, closed="left")],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "affinity": [StrOptions({"nearest_neighbors", "precomputed"})],
        "metric": [str, callable],
        "metric_params": [dict, None],
        "recall": RECALL_CONSTRAINT,
        "n_iterations": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
        "verbose": ["verbose"],
    }
    _saved = Schema(
        derived="_indexed_labels",
        graph_=Matrix("n n"),
        labels_=Ints("n", "i8", least=0, below="n"),
        _firsts=Ints("n", "i4", least=0, below="n"),
        _index=OrNone(SavedIndex("u")),
        modularity_=REAL,
        recall_=SHARE,
        _seed=COUNT,
    )
    _uses = ("NearestNeighbors",)

    _index: Any  # of the distinct rows; None for a graph that was given

    def __init__(
        self,
        resolution: float = 1.0,
        *,
        n_neighbors: int = 15,
        affinity: str = "nearest_neighbors",
        metric: Any = "euclidean",
        metric_params: dict[str, Any] | None = None,
        recall: float = 1.0,
        n_iterations: int = 2,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.resolution = resolution
        self.n_neighbors = n_neighbors
        self.affinity = affinity
        self.metric = metric
        self.metric_params = metric_params
        self.recall = recall
        self.n_iterations = n_iterations
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        return tag_affinities(super().__sklearn_tags__(), self.affinity == "precomputed")

    def _given_graph(self, X: Any) -> Any:
        weights = self._check_rows(X, reset=True, read=_read_weights)
        check_affinities(weights)
        if not is_symmetric(weights):
            raise ValueError(
                "The graph must be symmetric. For a directed one, pass graph + graph.T."
            )
        return sparse.csr_array(weights.X, copy=True)

    def _neighbor_graph(self, task: Task) -> Any:
        index = self._index
        k = min(self.n_neighbors, index.size - 1)
        if not k:
            return sparse.csr_array((1, 1), dtype=np.float32)
        require_memory(_BYTES_PER_NEIGHBOR * index.size * k, "A graph of {:,} rows", index.size)
        self.recall_ = index.prepare(k, task) or 1.0
        indices, distances = index.neighbors(None, k, task)
        listed = graph_of_lists(indices, self._link_weights(None, distances))
        listed.sort_indices()
        return fuzzy_union(listed)

    def _link_weights(self, queries: ValidatedArray | None, distances: Array) -> Array:
        weights = memberships(distances, distances.shape[1] + 1, 1).clip(_MIN_WEIGHT)
        related = related_neighbors(self._index, queries, distances)
        return weights if related is None else weights * related

    def _communities(self, resolution: float, task: Task) -> tuple[Array, float]:
        if not self.graph_.data.any():
            return np.arange(self.graph_.shape[0]), 0.0
        require_memory(_BYTES_PER_ENTRY * self.graph_.nnz, "Finding communities")
        graph = graph_of(self.graph_)
        steps = task.begin("communities", self.n_iterations)
        iterations = improving_communities(graph, resolution, self._seed)
        for number, keys in enumerate(islice(iterations, self.n_iterations), 1):
            if steps.begin("iteration").end(
                f"Iteration {number}: {keys.max() + 1} communities.".format
            ):
                break
        steps.end()
        keys = keys[self._firsts]
        return _by_size(keys), modularity(graph, keys, resolution)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Find the communities of the rows, or with ``affinity="precomputed"`` of the graph.

        Returns
        -------
        self
        """
        self.recall_ = 1.0
        self._seed = int(check_random_state(self.random_state).randint(2**31))
        if self.affinity == "precomputed":
            self._index = None
            self.graph_ = self._given_graph(X)
            self._firsts = np.arange(self.graph_.shape[0], dtype=np.int32)
            task = Task.of_fit(self, None, X)
        else:
            rows, metric = self._check_fit_rows(X)
            own = np.arange(rows.X.shape[0], dtype=np.int32)
            self._firsts = own if metric.precomputed else _first_copies(rows)
            distinct = own[are_first(self._firsts)]
            repeats = len(distinct) < len(own)
            rows = rows._replace(X=rows.take(distinct).X) if repeats else rows.copy(X)
            self._index = Index(rows, metric, self.recall, self._seed)
            task = Task.of_fit(self, None, X)
            graph = self._neighbor_graph(task)
            self.graph_ = _with_copies(graph, self._firsts) if repeats else graph
        self.labels_, self.modularity_ = self._communities(float(self.resolution), task)
        self._label_index()
        task.end(model=dict)
        return self

    def _label_index(self) -> None:
        self._indexed_labels = self.labels_[are_first(self._firsts)]

    def labels_at(self, resolution: float) -> Array:
        """Return the labels that a fit at another resolution would give, without searching again.

        The model is not changed. Finer communities need not lie wholly within coarser ones.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("labels_")
        if not (isinstance(resolution, Real) and 0 <= resolution < np.inf):
            raise ValueError(f"resolution must be a number from 0, got {resolution!r}.")
        with limit_threads(self.n_jobs):
            return self._communities(float(resolution), SILENT)[0]

    @row_wise
    def predict(self, X: ArrayLike) -> Array:
        """Return the community that each new row is most strongly linked to; -1 if to none.

        With ``affinity="precomputed"``, `X` holds the weights of the links to all fitted nodes.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
        """
        self._require_fitted("labels_")
        with limit_threads(self.n_jobs):
            if self._index is None:
                given = self._check_rows(X, read=_read_weights)
                check_not_negative(given)
                return heaviest_labels(Csr.of(sparse.csr_array(given.X)), self.labels_)
            rows = self._check_rows(X)
            k = min(int(self.n_neighbors), self._index.size)
            indices, distances = self._index.neighbors(rows, k)
            links = as_graph(indices, self._link_weights(rows, distances))
            return heaviest_labels(links, self._indexed_labels)

    def _restore(self, sizes: Sizes) -> None:
        require(sparse.issparse(self.graph_), "has a graph that is not sparse.")
        self._label_index()
        known = sizes["d"] if self._index is None else sizes["u"]
        require(known == len(self._indexed_labels), "has other nodes.")
        check_not_negative(_read_weights(self.graph_))

    @classmethod
    def _warm_up(cls) -> None:
        exercise(cls(), sample_rows())
        cls().fit(sample_rows(12_000))  # enough edges to colour
        for weights in sample_distances():
            cls(affinity="precomputed").fit(weights).predict(weights)
