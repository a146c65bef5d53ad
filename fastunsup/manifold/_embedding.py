"""What t-SNE and UMAP share: the neighbour graph, the starting layout, and placing new rows."""

import math
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions

from fastunsup_kernels.blocks.distance.metrics import HAVERSINE
from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.neighbors.descent import descend
from fastunsup_kernels.neighbors.units import from_search_units
from fastunsup_kernels.runtime import Array, limit_threads, read_only

from .._base.estimator import Estimator, fit_method
from .._base.memory import require_memory
from .._base.progress import Task
from .._data.blocks import row_wise
from .._data.points import Points
from .._data.validation import Checked, check_features, check_rows
from .._distance.formulas import allows_nan
from .._distance.matrix import Measured, distance_matrix
from .._distance.precomputed import is_precomputed
from .._linalg.axes import Request, find_axes
from .._linalg.products import project
from .._mixins.indexed import own_copy
from .._mixins.transformer import FloatTransformer
from .._search.fuzzy import related_neighbors
from .._search.index import Index
from ..neighbors._nearest import k_nearest

# With more features than this a tree prunes little, and exact search measures most pairs.
# NN-descent is then quicker from about this many rows, and this many more for each
# neighbour wanted.
_MOST_PRUNED_FEATURES, _LEAST_ROWS, _ROWS_PER_NEIGHBOR = 12, 65_000, 100
_BYTES_PER_EDGE = 70
# Rows related to no other are drawn this share of the picture's width beyond its corner.
_MARGIN = 0.1


def as_graph(indices: Array, weights: Array) -> Csr:
    """Equally many edges for each row, left in their order."""
    starts = np.arange(len(indices) + 1, dtype=np.int64) * indices.shape[1]
    return Csr(*map(read_only, (weights.ravel(), indices.astype(np.uint32).ravel(), starts)))


def among(graph: Any, linked: Array) -> Any:
    return graph if len(linked) == graph.shape[0] else graph[linked][:, linked]


def with_isolated_rows(Y: Array, linked: Array, n: int) -> Array:
    """Points for all `n` rows, from those of the linked ones. The rest share the upper corner."""
    if len(linked) == n:
        return Y
    points = np.tile(Y.max(axis=0) + _MARGIN * np.ptp(Y, axis=0).max(), (n, 1))
    points[linked] = Y
    return points


def _without_nan(rows: Checked) -> Checked:
    """Each missing value as its column's mean, which is good enough for a start."""
    if not math.isnan(rows.largest):
        return rows
    known = ~np.isnan(rows.X)
    means = rows.X.sum(axis=0, dtype=np.float64, where=known) / known.sum(axis=0).clip(1)
    return check_rows(np.where(known, rows.X, means.astype(rows.X.dtype)))


class Embedding(FloatTransformer, Estimator):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "metric": [str, callable],
        "neighbors": [StrOptions({"auto", "exact", "approximate"})],
        "verbose": ["verbose"],
        "random_state": ["random_state"],
        "n_jobs": [Integral, None],
    }

    n_components: int
    metric: Any
    init: Any
    neighbors: str
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self.metric)
        tags.input_tags.allow_nan = allows_nan(self.metric)
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def _metric_options(self) -> dict[str, Any]:
        raise NotImplementedError

    def _lay_out(self, rows: Checked, random: Any, task: Task) -> Array:
        """The float32 points for the fitted rows."""
        raise NotImplementedError

    @property
    def _new_row_neighbors(self) -> int:
        raise NotImplementedError

    def _place(self, indices: Array, distances: Array, related: Array | None) -> Array:
        """The points for new rows, from their lists of fitted neighbours."""
        raise NotImplementedError

    def _neighbor_lists(
        self, rows: Checked, k: int, random: Any, task: Task
    ) -> tuple[Array, Array]:
        """Each row's `k` nearest others and their float64 distances. Sets `neighbors_`."""
        (n, d), seed = rows.X.shape, int(random.randint(2**31))
        require_memory(
            _BYTES_PER_EDGE * n * k, f"A graph of {k:,} neighbours for each of {n:,} rows"
        )
        quicker = d > _MOST_PRUNED_FEATURES and n > _LEAST_ROWS + _ROWS_PER_NEIGHBOR * k
        if self.neighbors == "approximate" or (self.neighbors == "auto" and quicker):
            matrix = distance_matrix(rows, None, self.metric, self._metric_options())
            suited = isinstance(matrix, Measured) and matrix.dense and not matrix.has_blank_rows
            if isinstance(matrix, Measured) and suited and matrix.measure.kind <= HAVERSINE:
                indices, squares = task.follow("neighbors", descend(matrix.X, k, seed))
                self.neighbors_ = "approximate"
                return indices, from_search_units(matrix.measure.kind, squares)
            if self.neighbors == "approximate":
                raise ValueError(
                    "neighbors='approximate' needs dense rows, and a Euclidean or angular metric "
                    "under which every row has a direction."
                )
        with task.step("neighbors"):
            self.neighbors_ = "exact"
            return k_nearest(self._index, None, k)

    def _first_layout(self, rows: Checked, random: Any, init: Any) -> Array:
        """From "pca", "random" or an array. The first two give a first column of unit variance."""
        (n, d), k = rows.X.shape, self.n_components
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
            if is_precomputed(self.metric):
                raise ValueError(
                    'The parameter init="pca" cannot be used with metric="precomputed".'
                )
            rows = _without_nan(rows)
            axes = find_axes(Points.of(rows), Request(min(k, n, d)))
            codes = project(rows, axes.summary.mean, axes.components)
            layout *= 1e-4  # parts equal rows, and fills any axes that the data lacks
            layout[:, : codes.shape[1]] += codes / (codes[:, 0].std() or 1)
        return layout

    def _check_rows(self, X: Any, *, reset: bool) -> Checked:
        return check_features(
            self,
            X,
            reset=reset,
            accept_sparse=True,
            keep_zeros=is_precomputed(self.metric),
            allow="nan" if allows_nan(self.metric) else None,
        )

    @fit_method
    def _fit(self, X: Any) -> None:
        rows = self._check_rows(X, reset=True)
        if rows.X.shape[0] < 2:
            raise ValueError(f"{type(self).__name__} needs at least 2 rows, got 1 sample.")
        self._index: Index = Index(own_copy(rows), self.metric, self._metric_options())
        task = Task.of_fit(self, None, X)
        self._points: Array = self._lay_out(rows, check_random_state(self.random_state), task)
        if not np.isfinite(self._points).all():
            raise ValueError("The layout diverged: lower learning_rate.")
        self.embedding_: Array = self._points.astype(rows.X.dtype)
        task.end(model=dict)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Lay out the rows of `X`. `y` is not used."""
        self._fit(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> Array:
        """Fit, and return `embedding_`."""
        self._fit(X)
        return self.embedding_.copy()

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Place each row among the fitted ones, which stay where they are.

        Every row is taken as new, so a fitted row lands near its place in `embedding_`, not on it.
        One that has nothing in common with any fitted row goes to the picture's upper corner.
        """
        self._require_fitted("embedding_")
        rows = self._check_rows(X, reset=False)
        with limit_threads(self.n_jobs):
            k = min(self._new_row_neighbors, self._index.size)
            indices, distances = k_nearest(self._index, rows, k)
            related = related_neighbors(self._index, rows, distances)
            if related is None:
                return self._place(indices, distances, None).astype(rows.X.dtype)
            points = np.tile(self._points.max(axis=0), (len(indices), 1))
            linked = related[:, 0]
            if linked.any():
                points[linked] = self._place(indices[linked], distances[linked], related[linked])
            return points.astype(rows.X.dtype)
