"""What the spectral methods share: from rows, or a given matrix, to a graph of affinities."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels

from fastunsup_kernels.runtime import Array

from .._base.progress import Task
from .._base.sklearn_internals import Interval, StrOptions, csr_class
from .._base.warm_up import sample_rows
from .._base.warn import warn
from .._data.validation import ValidatedArray, check_magnitude, check_rows
from .._distance.affinity import check_affinities, is_symmetric, tag_affinities
from .._distance.kernel_matrix import KINDS, KernelFunction
from .._distance.metric import EUCLIDEAN_DISTANCE, PRECOMPUTED_DISTANCE
from .._linalg.laplacian import eigenmap
from .._search.fuzzy import graph_of_lists
from .._search.index import Index
from .rows import RowEstimator

GIVEN = "precomputed", "precomputed_nearest_neighbors"


class SpectralModel(RowEstimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "eigen_solver": [StrOptions({"arpack", "lobpcg", "amg"}), None],
        "eigen_tol": [Interval(Real, 0, None, closed="left"), StrOptions({"auto"})],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }
    _uses = ("NearestNeighbors", "KernelPCA", "KMeans")

    affinity: Any

    def __sklearn_tags__(self) -> Any:
        return tag_affinities(super().__sklearn_tags__(), self.affinity in GIVEN)

    def _warn_of_parts(self, outcome: str) -> None:
        remedy = " Scale the columns, or lower gamma." if self.affinity == "rbf" else ""
        if "neighbors" in str(self.affinity):
            remedy = " Raise n_neighbors."
        warn(f"Graph is not fully connected: {outcome}.{remedy}")

    def _fit_rows(self, X: Any) -> ValidatedArray:
        distances = self.affinity == "precomputed_nearest_neighbors"
        rows = self._check_rows(
            X, reset=True, read=PRECOMPUTED_DISTANCE.check_rows if distances else None
        )
        if rows.X.shape[0] < 2:
            raise ValueError(f"{type(self).__name__} needs at least 2 rows, got 1 sample.")
        return rows

    def _neighbor_graph(self, rows: ValidatedArray, k: int) -> Any:
        """Each row counts among its own `k`. A link is 1 if both its ends list it, else a half."""
        n = rows.X.shape[0]
        if k > n:
            raise ValueError(
                f"Expected n_neighbors <= n_samples, but n_neighbors = {k}, n_samples = {n}."
            )
        indices = np.arange(n, dtype=np.int32)[:, None]
        if k > 1:
            index = Index(
                rows, PRECOMPUTED_DISTANCE if self.affinity in GIVEN else EUCLIDEAN_DISTANCE
            )
            indices = np.hstack([indices, index.neighbors(None, k - 1)[0]])
        listed = graph_of_lists(np.sort(indices), np.full(indices.shape, 0.5))
        return csr_class()(listed + listed.T)

    def _kernel_matrix(self, rows: ValidatedArray, function: KernelFunction) -> Any:
        if not (callable(function.kernel) or function.kernel in KINDS):
            options = function.options | {"gamma": function.gamma}
            return pairwise_kernels(rows.X, metric=function.kernel, filter_params=True, **options)
        check_magnitude(rows.largest)
        return function.whole(function.coordinates(rows))

    def _affinities(self, rows: ValidatedArray, X: Any) -> Any:
        raise NotImplementedError

    def _eigenmap(self, rows: ValidatedArray, X: Any, k: int, task: Task) -> tuple[Array, int]:
        """The first `k` eigenvectors of the rows' graph, and the number of its parts."""
        with task.step("affinities"):
            graph = self._keep_affinities(self._affinities(rows, X), rows.dtype)
        with task.step("eigenvectors"):
            return eigenmap(graph, k)

    def _keep_affinities(self, matrix: Any, dtype: Any) -> Any:
        """Set `affinity_matrix_`, and return the graph, which is not rounded to `dtype`."""
        weights = check_rows(matrix, accept_sparse=True, name="The affinity matrix")
        check_affinities(weights)
        kept = matrix if sparse.issparse(matrix) else np.asarray(matrix)
        self.affinity_matrix_ = kept.astype(dtype, copy=False)
        if is_symmetric(weights):
            return weights.X
        warn("The affinity matrix is not symmetric: it is averaged with its transpose.")
        return weights.X / 2 + weights.X.T / 2

    @classmethod
    def _warm_up(cls) -> None:
        dense = np.exp(-sample_rows(300, 300))
        for dtype in np.float64, np.float32:
            for matrix in dense, sparse.csr_array(dense):
                cls(2, affinity="precomputed").fit((matrix + matrix.T).astype(dtype))
