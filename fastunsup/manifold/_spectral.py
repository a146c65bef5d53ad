"""Laplacian eigenmaps."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.runtime import Array

from .._base.estimator import fit_method
from .._base.fields import REAL, Floats, Whole
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, StrOptions
from .._data.fields import Matrix
from .._data.validation import ValidatedArray
from .._distance.kernel_matrix import KernelFunction
from .._mixins.spectral import GIVEN, SpectralModel


class SpectralEmbedding(SpectralModel):
    """Give each row coordinates that change as little as they can along the edges of a graph.

    Parameters
    ----------
    n_components : int, default=2
    affinity : str or callable, default="nearest_neighbors"
        "nearest_neighbors", "rbf", "precomputed" for a matrix of weights,
        "precomputed_nearest_neighbors" for one of distances, or a function from `X` to weights.
    gamma : float, optional
        For "rbf"; by default ``1 / n_features``.
    n_neighbors : int, optional
        Counting the row itself. By default a tenth of the rows, which is too many for large data.
    random_state, eigen_solver, eigen_tol
        Have no effect: the eigenvectors are always the converged ones.
    n_jobs : int, optional
        The most threads; by default all.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        For a graph in several parts, the first columns only tell the parts apart, largest first.
    affinity_matrix_ : array or sparse matrix of shape (n_samples, n_samples)
    n_neighbors_ : int
    gamma_ : float
        Each only with its affinity.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    UMAP : Starts from this embedding, and places new rows.
    SpectralClustering : Clusters it.

    References
    ----------
    Belkin and Niyogi, "Laplacian eigenmaps for dimensionality reduction and data representation",
    2003.

    Examples
    --------
    >>> chain = SpectralEmbedding(1, n_neighbors=2).fit_transform([[0], [1], [3], [7], [15]])
    >>> bool(np.all(np.diff(chain[:, 0]) > 0))
    True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SpectralModel._parameter_constraints,
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "affinity": [StrOptions({"nearest_neighbors", "rbf", *GIVEN}), callable],
        "gamma": [Interval(Real, 0, None, closed="left"), None],
        "n_neighbors": [Interval(Integral, 1, None, closed="left"), None],
    }
    _saved = Schema(
        optional="n_neighbors_ gamma_",
        embedding_=Floats("n k"),
        affinity_matrix_=Matrix("n n"),
        n_neighbors_=Whole(least=1),
        gamma_=REAL,
    )

    def __init__(
        self,
        n_components: int = 2,
        *,
        affinity: Any = "nearest_neighbors",
        gamma: float | None = None,
        random_state: Any = None,
        eigen_solver: str | None = None,
        eigen_tol: Any = "auto",
        n_neighbors: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.affinity = affinity
        self.gamma = gamma
        self.random_state = random_state
        self.eigen_solver = eigen_solver
        self.eigen_tol = eigen_tol
        self.n_neighbors = n_neighbors
        self.n_jobs = n_jobs

    def _affinities(self, rows: ValidatedArray, X: Any) -> Any:
        n, d = rows.X.shape
        for stale in {"n_neighbors_", "gamma_"} & set(vars(self)):
            delattr(self, stale)
        if callable(self.affinity):
            return self.affinity(rows.X)
        if self.affinity == "precomputed":
            return rows.copy(X).X
        if self.affinity == "rbf":
            self.gamma_ = 1 / d if self.gamma is None else float(self.gamma)
            return self._kernel_matrix(rows, KernelFunction("rbf", self.gamma_, 0.0, 0.0, {}))
        self.n_neighbors_ = self.n_neighbors or max(n // 10, 1)
        return self._neighbor_graph(rows, self.n_neighbors_)

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Embed the rows of `X`.

        Returns
        -------
        self
        """
        rows = self._fit_rows(X)
        if self.n_components >= rows.X.shape[0]:
            raise ValueError(
                f"n_components={self.n_components} must be less than n_samples={rows.X.shape[0]}."
            )
        task = Task.of_fit(self, 2, X)
        vectors, n_parts = self._eigenmap(rows, X, self.n_components + 1, task)
        if n_parts > 1:
            count = min(n_parts - 1, self.n_components)
            self._warn_of_parts(f"the first {count} columns only tell its {n_parts} parts apart")
        self.embedding_ = np.ascontiguousarray(vectors[:, 1:], rows.dtype)
        task.end(model=dict)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return `embedding_`.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        return self.fit(X).embedding_.copy()
