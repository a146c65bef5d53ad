"""What the neighbour estimators share: fitting an index, and the two kinds of query."""

from itertools import product
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.runtime import Array, limit_threads

from .._base.estimator import fit_method
from .._base.fields import SHARE, TEXT, Of, Sizes, Whole
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, csr_class
from .._base.warm_up import METRICS, forms, sample_distances, sample_rows
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray, as_result
from .._mixins.indexed import SEARCH_CONSTRAINTS, IndexedModel
from .._search.field import SavedIndex
from .._search.index import Index


def neighbor_schema(**more: Any) -> Schema:
    return Schema(
        optional="recall_",
        _index=SavedIndex("n"),
        n_samples_fit_=Whole("n"),
        effective_metric_=TEXT,
        effective_metric_params_=Of(dict),
        recall_=SHARE,
        **more,
    )


def _graph(starts: Array, indices: Array, distances: Array, n_columns: int, mode: str) -> Any:
    values = distances if mode == "distance" else np.ones(len(indices))
    return csr_class()((values, indices, starts), shape=(len(starts) - 1, n_columns))


def _check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f'Unsupported mode {mode!r}: it must be "connectivity" or "distance".')


def _ragged(values: Array, starts: Array) -> Array:
    bounds = starts.tolist()
    pieces = map(values.__getitem__, map(slice, bounds, bounds[1:]))
    return np.fromiter(pieces, object, len(bounds) - 1)


class NeighborModel(IndexedModel):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SEARCH_CONSTRAINTS,
        "p": [Interval(Real, 0, None, closed="right"), None],
    }
    # Those that `_prepare` begins.
    _n_subtasks: ClassVar[int] = 1

    n_jobs: int | None

    @fit_method
    def _fit(self, X: Any, copy: bool = True) -> Self:
        rows, metric = self._check_fit_rows(X)
        task = Task.of_fit(self, self._n_subtasks, X)
        self._index = Index(rows.copy(X) if copy else rows, metric, getattr(self, "recall", 1.0))
        self._prepare(task)
        self.effective_metric_ = metric.effective
        renamed = self.effective_metric_ != self.metric
        self.effective_metric_params_ = {} if renamed else dict(metric.options)
        self.n_samples_fit_ = self._index.size
        task.end(model=dict)
        return self

    def _prepare(self, task: Task) -> None:
        """Build the index now, so that the first query is as quick as any."""
        with task.step("index"):
            self._index.source()

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Index a copy of the rows of `X`.

        Returns
        -------
        self
        """
        return self._fit(X)

    def _queries(self, X: Any) -> tuple[ValidatedArray | None, Any]:
        """The rows of `X`, and the dtype of their distances."""
        self._require_fitted("n_samples_fit_")
        queries = X if X is None or X is self._index.rows else self._check_rows(X)
        dtype = np.promote_types(self._index.rows.dtype, (queries or self._index.rows).dtype)
        return queries, dtype


class NearestQueries(NeighborModel):
    n_neighbors: Any

    @property
    def _usual_count(self) -> int | None:
        return self.n_neighbors

    def _prepare(self, task: Task) -> None:
        self.recall_ = self._index.prepare(self._usual_count or 1, task) or 1.0

    def _restore(self, sizes: Sizes) -> None:
        self.recall_ = getattr(self, "recall_", 1.0)

    @row_wise
    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> Any:
        """Return the distances to each row's nearest fitted rows, and their indices.

        The nearest comes first; of equally near ones, the lower-numbered. Without `X`, the fitted
        rows are the queries, and none is its own neighbour.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
        """
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(k, Integral) or k < 1:
            raise ValueError(f"Expected n_neighbors to be an integer > 0. Got {k!r}.")
        with limit_threads(self.n_jobs):
            queries, dtype = self._queries(X)
            indices, distances = self._index.neighbors(queries, int(k))
        if not return_distance:
            return indices.astype(np.intp)
        return as_result(distances, dtype), indices.astype(np.intp)

    def kneighbors_graph(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Return `kneighbors` as a CSR matrix of ones, or of distances for that `mode`.

        Returns
        -------
        graph : sparse matrix of shape (n_queries, n_samples_fit)
        """
        _check_mode(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        return _graph(starts, indices.ravel(), distances.ravel(), self.n_samples_fit_, mode)


class RadiusQueries(NeighborModel):
    radius: Any

    def _within(self, X: Any, radius: Any, sort: bool) -> tuple[Array, Array, Array]:
        radius = self.radius if radius is None else radius
        with limit_threads(self.n_jobs):
            queries, dtype = self._queries(X)
            starts, indices, distances = self._index.within(queries, radius, sort)
        return starts, indices, as_result(distances, dtype)

    def radius_neighbors(
        self,
        X: ArrayLike | None = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Return the distances to the fitted rows at most `radius` away, and their indices.

        Each is an array with one array for each query, nearest first only with `sort_results`.
        Without `X`, the fitted rows are the queries, and none is its own neighbour.

        Returns
        -------
        distances : ndarray of shape (n_queries,), of arrays
            Only with `return_distance`.
        indices : ndarray of shape (n_queries,), of arrays
        """
        if sort_results and not return_distance:
            raise ValueError("return_distance must be True if sort_results is True.")
        starts, indices, distances = self._within(X, radius, sort_results)
        lists = _ragged(indices, starts)
        return (_ragged(distances, starts), lists) if return_distance else lists

    def radius_neighbors_graph(
        self,
        X: ArrayLike | None = None,
        radius: Any = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Any:
        """Return `radius_neighbors` as a CSR matrix of ones or of distances.

        Returns
        -------
        graph : sparse matrix of shape (n_queries, n_samples_fit)
        """
        _check_mode(mode)
        return _graph(*self._within(X, radius, sort_results), self.n_samples_fit_, mode)

    @classmethod
    def _warm_up(cls) -> None:
        super()._warm_up()
        for X, metric in product(forms(sample_rows()), METRICS):
            cls(metric=metric).fit(X).radius_neighbors(sort_results=True)
        for distances in sample_distances():
            model = cls(metric="precomputed").fit(distances)
            model._index.nearest(model._check_rows(distances[:9]), 1)
            model.radius_neighbors(distances)
