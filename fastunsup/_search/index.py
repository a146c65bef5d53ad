"""The one way to search for neighbours, in the caller's row order and the metric's own units."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.metrics import zero_norm_rows
from fastunsup_kernels.neighbors.descent import descend
from fastunsup_kernels.neighbors.queries import list_within, nearest, sort_rows
from fastunsup_kernels.neighbors.search import ANY_ROW
from fastunsup_kernels.neighbors.source import PrecomputedSource, Source, TreeSource
from fastunsup_kernels.neighbors.tree import MAX_ROWS, Tree, build_tree
from fastunsup_kernels.neighbors.units import from_search_units
from fastunsup_kernels.runtime import Array

from .._base.memory import require_memory
from .._base.progress import SILENT, Task
from .._data.validation import ValidatedArray
from .._distance.coordinates import coordinates, working_dtype
from .._distance.matrix import distance_matrix
from .._distance.metric import EUCLIDEAN_DISTANCE, ResolvedMetric
from .._distance.precomputed import check_symmetric, with_zero_diagonal

# In place of a neighbour that does not exist.
NOT_FOUND = ANY_ROW

# With more features than this a tree prunes little, and exact search measures most pairs.
_MAX_PRUNED_FEATURES = 12
# NN-descent is then quicker from about this many rows, and this many more for each neighbour.
_MIN_DESCENT_ROWS = 65_000
_ROWS_PER_NEIGHBOR = 100
_BYTES_PER_EDGE = 70


class NeighborGraph(NamedTuple):
    indices: Array  # (n, k): each row's nearest others, nearest first
    distances: Array  # (n, k) float64
    method: str  # "exact" or "approximate"


class Index:
    """Rows to search among. It keeps `rows`, so a model that outlives a call passes a copy.

    Distances are float64. Of equally near rows, the lower-numbered comes first. Where `queries` is
    None, the indexed rows are the queries. The tree is built on first use, and is not pickled.
    """

    def __init__(self, rows: ValidatedArray, metric: ResolvedMetric = EUCLIDEAN_DISTANCE) -> None:
        self.rows = rows
        self.metric = metric
        self.size = rows.X.shape[0]
        if self.size > MAX_ROWS:
            raise ValueError(f"At most {MAX_ROWS:,} rows can be indexed, got {self.size:,}.")
        if metric.gower:
            raise metric.unsupported()
        self._tile = metric.tile if metric.fits_tree else None
        if self._tile is not None:
            working_dtype(metric, np.float64, rows.largest)
        elif metric.by_formula:
            # Checked as for new rows, so that no variances are learned from a part of the data.
            distance_matrix(rows, rows, metric)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tree"}

    def nearest(
        self, queries: ValidatedArray, k: int, radius: float | None = None
    ) -> tuple[Array, Array]:
        """The indices of up to `k` rows within `radius`, padded with `NOT_FOUND`, and distances."""
        source = self.source(queries)
        found = nearest(source, k, k, np.inf if radius is None else source.search_radius(radius))
        return found.indices, source.to_distances(found.distances)

    def neighbors(self, queries: ValidatedArray | None, k: int) -> tuple[Array, Array]:
        """As `nearest`, but `k` must be found, and an indexed row is not its own neighbour."""
        own = queries is None
        if k + own > self.size:
            raise ValueError(
                f"Expected n_neighbors {'<' if own else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {self.size}."
            )
        source = self.source(queries)
        require_memory(28 * source.n_queries * k, f"Finding {k} neighbours a row")
        indices, values, _ = nearest(source, k + own, k + own)
        if indices[:, -1].max() == NOT_FOUND:
            raise ValueError(
                f"{k} neighbours per row are required, but some have fewer known distances."
            )
        if own:
            indices = source.by_row(indices)
            values = source.by_row(values)
            others = indices != np.arange(len(indices))[:, None]
            others[:, -1] &= ~others.all(axis=1)  # lower-numbered copies crowded the row out
            indices = indices[others].reshape(-1, k)
            values = values[others].reshape(-1, k)
        return indices, source.to_distances(values)

    def kth_distances(self, k: int) -> Array:
        """From each indexed row to its `k`-th nearest, itself being the first."""
        source = self.source()
        return source.to_distances(source.by_row(nearest(source, k, 0).kth))

    def within(
        self, queries: ValidatedArray | None, radius: Any, sort: bool = False
    ) -> tuple[Array, Array, Array]:
        """The rows at most `radius` away, as the row starts, indices and distances of a CSR matrix.

        `radius` is one number, or one for each query. An indexed row is not its own neighbour.
        """
        source = self.source(queries)
        n = source.n_queries
        radii = np.asarray(radius, np.float64)
        if radii.shape not in ((), (n,)) or not (radii >= 0).all():
            raise ValueError("radius must be a number of zero or more, or one for each query.")
        starts, indices, values = list_within(
            source if queries else source.renumbered(),
            np.full(n, source.search_radius(radii if radii.ndim else float(radii))),
            lambda total: require_memory(32 * total, f"Listing {total:,} neighbours"),
        )
        if sort:
            sort_rows(starts, indices, values)
        if queries is None:
            others = indices != np.repeat(np.arange(n), np.diff(starts))
            starts = starts - np.arange(n + 1)
            indices = indices[others]
            values = values[others]
        return starts, indices, source.to_distances(values)

    def graph(
        self, k: int, method: str = "exact", seed: int = 0, task: Task = SILENT
    ) -> NeighborGraph:
        """Each indexed row's `k` nearest others.

        `method` is "exact", "approximate" for NN-descent, or "auto" for the quicker of them.
        """
        n, d = self.rows.X.shape
        require_memory(
            _BYTES_PER_EDGE * n * k, f"A graph of {k:,} neighbours for each of {n:,} rows"
        )
        quicker = d > _MAX_PRUNED_FEATURES and n > _MIN_DESCENT_ROWS + _ROWS_PER_NEIGHBOR * k
        if method == "approximate" or (method == "auto" and quicker):
            X = self._coordinates(self.rows.X.dtype) if self.metric.from_square else None
            if X is not None:
                indices, squares = task.follow("neighbors", descend(X, k, seed))
                distances = from_search_units(self.metric.kind, squares)
                return NeighborGraph(indices, distances, "approximate")
            if method == "approximate":
                raise ValueError(
                    "neighbors='approximate' needs dense rows, and a Euclidean or angular metric "
                    "under which every row has a direction."
                )
        with task.step("neighbors"):
            return NeighborGraph(*self.neighbors(None, k), "exact")

    def source(self, queries: ValidatedArray | None = None) -> Source:
        """For a kernel that uses each neighbour as it is found, so that no list is stored."""
        if self._tree is not None:
            if queries is None:
                return TreeSource(self._tree, None, self.metric.kind)
            working_dtype(self.metric, np.float64, max(queries.largest, self.rows.largest))
            dense = queries.X.toarray() if sparse.issparse(queries.X) else queries.X
            points = coordinates(self.metric, dense, np.float64)
            if not (self.metric.angular and zero_norm_rows(points).any()):
                return TreeSource(self._tree, points, self.metric.kind)
        if self.metric.precomputed:
            return self._look_up(queries)
        rows = self.rows.astype(np.float64)
        matrix = distance_matrix(queries or rows, queries and rows, self.metric)
        return PrecomputedSource(matrix.take, matrix.shape, self.size)

    def _coordinates(self, dtype: Any) -> Array | None:
        """The rows as points in space, unless they are sparse or one has no place there."""
        if self._tile is None or sparse.issparse(self.rows.X):
            return None
        dtype = working_dtype(self.metric, dtype, self.rows.largest)
        X = coordinates(self.metric, self.rows.X, dtype)
        return None if self.metric.angular and zero_norm_rows(X).any() else X

    @cached_property
    def _tree(self) -> Tree | None:
        X = self._coordinates(np.float64)
        return None if X is None else build_tree(X, None if self.metric.from_square else self._tile)

    def _look_up(self, queries: ValidatedArray | None) -> Source:
        table = (queries or self.rows).X
        if table.shape[1] != self.size:
            raise ValueError(
                f"Precomputed distances must have {self.size} columns, one for each fitted "
                f"row; got shape {table.shape}."
            )
        matrix = distance_matrix(queries or self.rows, queries and self.rows, self.metric)
        if not sparse.issparse(table):
            return PrecomputedSource(matrix.take, table.shape, self.size)
        graph = matrix.X if queries else with_zero_diagonal(matrix.X)
        return PrecomputedSource(graph.__getitem__, graph.shape, graph.nnz // graph.shape[0])


def symmetric_index(rows: ValidatedArray, metric: ResolvedMetric) -> Index:
    """For clustering, in which two rows are as far apart either way round."""
    return Index(check_symmetric(rows) if metric.precomputed else rows, metric)
