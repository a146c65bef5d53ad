"""What t-SNE and UMAP share: the neighbour graph, the starting layout, and placing new rows."""

import math
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from fastunsup_kernels.runtime import Array, limit_threads, require_memory

from .._base.estimator import fit_method
from .._base.fields import TEXT, Floats
from .._base.progress import Task
from .._base.sklearn_internals import Interval, StrOptions
from .._base.warm_up import NARROW, exercise, sample_rows
from .._data.blocks import row_wise
from .._data.points import Points
from .._data.validation import ValidatedArray, check_rows
from .._distance.metric import ResolvedMetric
from .._linalg.axes import Request, find_axes
from .._linalg.laplacian import renumbered
from .._linalg.products import project
from .._mixins.indexed import IndexedModel
from .._mixins.transformer import FloatTransformer
from .._search.field import SavedIndex
from .._search.fuzzy import related_neighbors
from .._search.index import Index

# Rows related to no other are drawn this share of the picture's width beyond its corner.
_MARGIN = 0.1
# What "approximate" means. Under this many rows, exact search is a small part of a fit.
_RECALL = 0.95
_MIN_ROWS_FOR_AUTO = 65_000
_BYTES_PER_EDGE = 70
# From this many rows the points outgrow the cache, and are renumbered so that neighbours share it.
MIN_RENUMBERED = 50_000

EMBEDDING_FIELDS: dict[str, Any] = {
    "_index": SavedIndex("n"),
    "_points": Floats("n k", "f4"),
    "embedding_": Floats("e k"),
    "neighbors_": TEXT,
}


def among(graph: Any, linked: Array) -> tuple[Any, Array]:
    """The graph of the linked rows, and those rows in its order."""
    graph = graph if len(linked) == graph.shape[0] else graph[linked][:, linked]
    if len(linked) < MIN_RENUMBERED:
        return graph, linked
    graph, order = renumbered(graph)
    return graph, linked[order]


def with_isolated_rows(Y: Array, linked: Array, n: int) -> Array:
    """Points for all `n` rows, from those of the linked ones. The rest share the upper corner."""
    points = np.tile(Y.max(axis=0) + _MARGIN * np.ptp(Y, axis=0).max(), (n, 1))
    points[linked] = Y
    return points


def _without_nan(rows: ValidatedArray) -> ValidatedArray:
    """Each missing value as its column's mean, which is good enough for a start."""
    if not math.isnan(rows.largest):
        return rows
    known = ~np.isnan(rows.X)
    means = rows.X.sum(axis=0, dtype=np.float64, where=known) / known.sum(axis=0).clip(1)
    return check_rows(np.where(known, rows.X, means.astype(rows.X.dtype)))


class Embedding(FloatTransformer, IndexedModel):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "metric": [str, callable],
        "neighbors": [StrOptions({"auto", "exact", "approximate"})],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }
    _uses = ("PCA", "NearestNeighbors")

    n_components: int
    init: Any
    neighbors: str
    random_state: Any
    n_jobs: int | None

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def _lay_out(self, rows: ValidatedArray, y: Any, random: Any, task: Task) -> Array:
        """The float32 points for the fitted rows."""
        raise NotImplementedError

    @property
    def _new_row_neighbors(self) -> int:
        raise NotImplementedError

    def _place(self, indices: Array, distances: Array, related: Array | None) -> Array:
        """The points for new rows, from their lists of fitted neighbours."""
        raise NotImplementedError

    def _neighbor_lists(self, k: int, random: Any, task: Task) -> tuple[Array, Array]:
        """Each row's `k` nearest others and their float64 distances. Sets `neighbors_`."""
        self._index.seed = int(random.randint(2**31))
        n = self._index.size
        require_memory(
            _BYTES_PER_EDGE * n * k, f"A graph of {k:,} neighbours for each of {n:,} rows"
        )
        if self._index.prepare(k, task) is None and self.neighbors == "auto":
            self._index.recall = 1.0  # so that new rows are searched exactly too
        self.neighbors_ = "approximate" if self._index.recall < 1 else "exact"
        return self._index.neighbors(None, k, task)

    def _links(
        self, queries: ValidatedArray | None, distances: Array
    ) -> tuple[Array, Array | None]:
        """From the index's distances to those that make the graph, and `related_neighbors`."""
        return distances, related_neighbors(self._index, queries, distances)

    def _make_index(self, rows: ValidatedArray, metric: ResolvedMetric) -> Index:
        large = self.neighbors == "auto" and rows.X.shape[0] >= _MIN_ROWS_FOR_AUTO
        asked = self.neighbors == "approximate"
        index = Index(rows, metric, _RECALL if asked or large else 1.0)
        if asked and not (metric.from_square and isinstance(rows.X, np.ndarray)):
            raise ValueError(
                "neighbors='approximate' needs dense rows, and a Euclidean or angular metric."
            )
        return index

    def _first_layout(self, rows: ValidatedArray, random: Any, init: Any) -> Array:
        """From "pca", "random" or an array. The first two give a first column of unit variance."""
        n = rows.X.shape[0]
        k = self.n_components
        if not isinstance(init, str):
            given, largest = check_rows(init, name="init")
            if given.shape != (n, k) or largest > 1e6:
                raise ValueError(
                    f"init must have shape {(n, k)} and values within ±1e6; "
                    f"got shape {given.shape}."
                )
            return given.astype(np.float64)
        layout = random.standard_normal((n, k))
        if init == "pca":
            if self._index.metric.precomputed:
                raise ValueError(
                    'The parameter init="pca" cannot be used with metric="precomputed".'
                )
            coding = self._index.metric.coding
            rows = coding.as_numbers(rows.X) if coding else _without_nan(rows.astype(rows.dtype))
            axes = find_axes(Points.of(rows), Request(min(k, *rows.X.shape)))
            codes = project(rows, axes.summary.mean, axes.components)
            layout *= 1e-4  # parts equal rows, and fills any axes that the data lacks
            layout[:, : codes.shape[1]] += codes / (codes[:, 0].std() or 1)
        return layout

    @fit_method
    def _fit(self, X: Any, y: Any) -> None:
        rows, metric = self._check_fit_rows(X)
        if rows.X.shape[0] < 2:
            raise ValueError(f"{type(self).__name__} needs at least 2 rows, got 1 sample.")
        self._index = self._make_index(rows.copy(X), metric)
        task = Task.of_fit(self, None, X)
        self._points: Array = self._lay_out(rows, y, check_random_state(self.random_state), task)
        if not np.isfinite(self._points).all():
            raise ValueError("The layout diverged: lower learning_rate.")
        self.embedding_: Array = self._points.astype(rows.dtype)
        task.end(model=dict)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Lay out the rows of `X`. Only `UMAP` uses `y`.

        Returns
        -------
        self
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return `embedding_`.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        self._fit(X, y)
        return self.embedding_.copy()

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Place each row among the fitted ones, which stay where they are.

        Every row is taken as new, so a fitted row lands near its place in `embedding_`, not on it.
        One that has nothing in common with any fitted row goes to the picture's upper corner.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_components)
        """
        rows = self._check_rows(X)
        with limit_threads(self.n_jobs):
            k = min(self._new_row_neighbors, self._index.size)
            indices, distances = self._index.neighbors(rows, k)
            distances, related = self._links(rows, distances)
            if related is None:
                return self._place(indices, distances, None).astype(rows.dtype)
            points = np.tile(self._points.max(axis=0), (len(indices), 1))
            linked = related[:, 0]
            if linked.any():
                points[linked] = self._place(indices[linked], distances[linked], related[linked])
            return points.astype(rows.dtype)

    @classmethod
    def _warm_up_layouts(cls, many_components: dict[str, Any], **brief: Any) -> None:
        for n_components in 1, 2, 3:
            exercise(cls(n_components=n_components, **brief), sample_rows())
        exercise(cls(n_components=4, **many_components, **brief), sample_rows())
        cls(**brief).fit(np.random.default_rng(0).random((4000, NARROW)))
