"""Spectral clustering."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.base import ClusterMixin
from sklearn.metrics.pairwise import KERNEL_PARAMS
from sklearn.utils import check_random_state

from fastunsup_kernels.runtime import Array

from .._base.blas import blas_threads
from .._base.estimator import fit_method
from .._base.fields import Ints
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._data.fields import Matrix
from .._data.validation import ValidatedArray
from .._distance.kernel_matrix import KernelFunction
from .._kmeans.seeding import check_enough_rows
from .._mixins.spectral import GIVEN, SpectralModel
from ._kmeans import KMeans

_MAX_ROTATIONS = 100


def _nearest_rotation(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _by_pivots(vectors: Array) -> Array:
    """Damle, Minden and Ying, "Simple, direct and efficient multi-way spectral clustering"."""
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    return np.abs(vectors @ _nearest_rotation(vectors[pivots].T)).argmax(axis=1)


def _by_rotation(vectors: Array, random: Any) -> Array:
    """Yu and Shi, "Multiclass spectral clustering", 2003: turn the rows towards the axes."""
    n, k = vectors.shape
    rows = vectors / np.linalg.norm(vectors, axis=0)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    axes = [rows[random.randint(n)]]
    likeness = np.zeros(n)
    for _ in range(k - 1):
        likeness += np.abs(rows @ axes[-1])
        axes.append(rows[likeness.argmin()])
    labels = (rows @ np.transpose(axes)).argmax(axis=1)
    for _ in range(_MAX_ROTATIONS):
        sums = np.array([np.bincount(labels, column, k) for column in rows.T])
        labels, before = (rows @ _nearest_rotation(sums)).argmax(axis=1), labels
        if np.array_equal(labels, before):
            break
    return labels


class SpectralClustering(ClusterMixin, SpectralModel):
    """Cut a graph of the rows into clusters with few links between them, whatever their shapes.

    A graph in several parts is cut between them first. With more parts than clusters, the largest
    each get a cluster, and the others share the last.

    Parameters
    ----------
    n_clusters : int, default=8
    n_components : int, optional
        The eigenvectors to use; by default `n_clusters`.
    random_state : int or RandomState, optional
    n_init : int, default=10
        The starts of k-means.
    gamma, degree, coef0, kernel_params
        For a kernel: by default 1, 3, 1, and no options for a function.
    affinity : str or callable, default="rbf"
        "nearest_neighbors", which takes linear memory; "precomputed" for a matrix of weights;
        "precomputed_nearest_neighbors" for one of distances; a kernel that scikit-learn names; or a
        function of two rows. Weights must be zero or more.
    n_neighbors : int, default=10
        Counting the row itself.
    assign_labels : {"kmeans", "discretize", "cluster_qr"}, default="kmeans"
    eigen_solver, eigen_tol
        Have no effect: the eigenvectors are always the converged ones.
    n_jobs : int, optional
        The most threads; by default all.
    verbose : int, default=0

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    affinity_matrix_ : array or sparse matrix of shape (n_samples, n_samples)
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    Leiden : Needs no number of clusters, and suits many.
    SpectralEmbedding : The coordinates that this clusters.

    References
    ----------
    Shi and Malik, "Normalized cuts and image segmentation", 2000.

    Examples
    --------
    >>> labels = SpectralClustering(2, random_state=0).fit_predict([[0], [1], [2], [6], [7]])
    >>> sorted(np.bincount(labels).tolist())
    [2, 3]
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SpectralModel._parameter_constraints,
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "n_components": [Interval(Integral, 1, None, closed="left"), None],
        "n_init": [Interval(Integral, 1, None, closed="left")],
        "gamma": [Interval(Real, 0, None, closed="left")],
        "affinity": [StrOptions({"nearest_neighbors", *GIVEN, *KERNEL_PARAMS}), callable],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "assign_labels": [StrOptions({"kmeans", "discretize", "cluster_qr"})],
        "degree": [Interval(Real, 0, None, closed="left")],
        "coef0": [Interval(Real, None, None, closed="neither")],
        "kernel_params": [dict, None],
        "verbose": ["verbose"],
    }
    _saved = Schema(labels_=Ints("n", least=0), affinity_matrix_=Matrix("n n"))

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        eigen_solver: str | None = None,
        n_components: int | None = None,
        random_state: Any = None,
        n_init: int = 10,
        gamma: float = 1.0,
        affinity: Any = "rbf",
        n_neighbors: int = 10,
        eigen_tol: Any = "auto",
        assign_labels: str = "kmeans",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.eigen_solver = eigen_solver
        self.n_components = n_components
        self.random_state = random_state
        self.n_init = n_init
        self.gamma = gamma
        self.affinity = affinity
        self.n_neighbors = n_neighbors
        self.eigen_tol = eigen_tol
        self.assign_labels = assign_labels
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _affinities(self, rows: ValidatedArray, X: Any) -> Any:
        if self.affinity == "precomputed":
            return rows.copy(X).X
        if self.affinity in ("nearest_neighbors", *GIVEN):
            return self._neighbor_graph(rows, self.n_neighbors)
        kernel = "poly" if self.affinity == "polynomial" else self.affinity
        numbers = float(self.gamma), float(self.coef0), float(self.degree)
        return self._kernel_matrix(rows, KernelFunction(kernel, *numbers, self.kernel_params or {}))

    def _assign(self, vectors: Array) -> Array:
        random = check_random_state(self.random_state)
        vectors = vectors / np.abs(vectors).max()
        if self.assign_labels == "kmeans":
            options: Any = {"n_init": self.n_init, "random_state": random, "verbose": self.verbose}
            return KMeans(self.n_clusters, **options).fit(vectors).labels_
        with blas_threads():
            by_pivots = self.assign_labels == "cluster_qr"
            return _by_pivots(vectors) if by_pivots else _by_rotation(vectors, random)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Cluster the rows of `X`.

        Returns
        -------
        self
        """
        rows = self._fit_rows(X)
        n = rows.X.shape[0]
        check_enough_rows(n, self.n_clusters)
        if (k := self.n_components or self.n_clusters) > n:
            raise ValueError(f"n_components={k} must be at most n_samples={n}.")
        task = Task.of_fit(self, 3, X)
        vectors, n_parts = self._eigenmap(rows, X, k, task)
        if n_parts > self.n_clusters:
            self._warn_of_parts(f"it has {n_parts} parts, so the smallest share a cluster")
        with task.step("labels"):
            self.labels_ = self._assign(vectors)
        task.end(model=dict)
        return self
