"""The one way to search for neighbours, in the caller's row order and the metric's own units."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.byte_codes import MAX_FEATURES
from fastunsup_kernels.blocks.distance.metrics import (
    CHEAP_FROM_SQUARE,
    GOWER_MISSING,
    zero_norm_rows,
)
from fastunsup_kernels.blocks.distance.shortlists import Refined
from fastunsup_kernels.neighbors.queries import list_within, nearest, sort_rows
from fastunsup_kernels.neighbors.search import ANY_ROW
from fastunsup_kernels.neighbors.source import PrecomputedSource, Source, TreeSource
from fastunsup_kernels.neighbors.sparse import nearest_sparse
from fastunsup_kernels.neighbors.tree import MAX_ROWS, Tree, build_tree
from fastunsup_kernels.neighbors.units import from_search_units, search_radius
from fastunsup_kernels.runtime import Array, cached_attribute, read_only, require_memory

from .._base.progress import SILENT, Task
from .._data.validation import ValidatedArray, check_rows
from .._distance.coordinates import coordinates, working_dtype
from .._distance.matrix import ByTile, DistanceMatrix, check_widths, distance_matrix
from .._distance.metric import EUCLIDEAN_DISTANCE, ResolvedMetric
from .._distance.precomputed import check_symmetric, with_zero_diagonal
from .approximation import Approximation, Plan
from .scanner import Coded, Report, Scanner

# In place of a neighbour that does not exist.
NOT_FOUND = ANY_ROW

# With fewer features, rows, or rows for each neighbour than these, the tree is quicker.
_MIN_SCANNED_FEATURES = 32
_MIN_SCANNED_ROWS = 2048
_ROWS_PER_NEIGHBOR = 80
# Up to this many features a tree prunes so well that approximating gains nothing. Under this many
# distinct rows, checking the recall would take much of the time that exact search does.
_MAX_PRUNED_FEATURES = 12
_MIN_APPROXIMATED_ROWS = 10_000
# Shortlists are kept sorted, which costs too much for more neighbours than this.
_MAX_SCANNED_NEIGHBORS = 256
_TRIAL_ROWS = 32
_DERIVED = "_tree", "_sparse_matrix", "_scanner", "_approximation"


def _other_rows(indices: Array, own: Array) -> Array:
    """A mask that drops each row from its own list; or the last entry, if ties crowded it out."""
    others = indices != own[:, None]
    others[:, -1] &= ~others.all(axis=1)
    return others


def _put_own_first(indices: Array, distances: Array) -> None:
    """For rows that were charged against themselves. No other row can cost them less."""
    rows = np.flatnonzero((distances[:, 0] > 0) | (indices[:, 0] == NOT_FOUND))
    others = _other_rows(indices[rows], rows)
    for table, first in (indices, rows), (distances, 0):
        table[rows, 1:] = table[rows][others].reshape(len(rows), table.shape[1] - 1)
        table[rows, 0] = first


class Index:
    """Rows to search among. It keeps `rows`, so a model that outlives a call passes a copy.

    Distances are float64. Of equally near rows, the lower-numbered comes first. Where `queries` is
    None, the indexed rows are the queries. What it builds is built on first use, and not pickled.

    `nearest` and `neighbors` find at least the share `recall` of the true neighbours. Wide rows are
    scanned, through cells where that is quicker; the tree serves everything else.

    Queries are read by `metric.check_rows`, which codes a mixed table as the indexed rows were.
    Under Gower's distance, a `source` charges a row's missing values even against itself.
    """

    def __init__(
        self,
        rows: ValidatedArray,
        metric: ResolvedMetric = EUCLIDEAN_DISTANCE,
        recall: float = 1.0,
        seed: int = 0,
        min_approximated: int | None = None,
    ) -> None:
        self.rows = rows
        self.metric = metric = metric.fitted_to(rows)
        self.recall = recall
        self.seed = seed
        # A saved index keeps its own, and so its answers.
        self.min_approximated = min_approximated or _MIN_APPROXIMATED_ROWS
        self.size = rows.X.shape[0]
        if self.size > MAX_ROWS:
            raise ValueError(f"At most {MAX_ROWS:,} rows can be indexed, got {self.size:,}.")
        self._tile = metric.tile if metric.by_tile else None
        if self._tile is not None:
            working_dtype(metric, np.float64, rows.largest)
        elif metric.by_formula:
            # Checked as for new rows, so that no variances are learned from a part of the data.
            distance_matrix(rows, rows, metric)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _DERIVED}

    @property
    def scannable(self) -> bool:
        """Whether the rows can be coded as bytes, which approximate search needs too."""
        X = self.rows.X
        metric = self.metric
        dense = isinstance(X, np.ndarray) and X.shape[1] <= MAX_FEATURES
        return dense and metric.from_square and metric.kind in CHEAP_FROM_SQUARE

    def prepare(self, k: int, task: Task = SILENT) -> float | None:
        """Build what finding `k` neighbours takes. Returns the measured recall; None if exact."""
        subtask = task.begin("index", None)
        plan = self._plan(k, subtask.advance)
        if not (plan or self._exact_width(k)):
            self.source()
        subtask.end()
        return plan and plan.recall

    def nearest(
        self,
        queries: ValidatedArray | None,
        k: int,
        radius: float | None = None,
        report: Report = SILENT.advance,
    ) -> tuple[Array, Array]:
        """The indices of up to `k` rows within `radius`, padded with `NOT_FOUND`, and distances.

        An indexed row is its own nearest, unless it has earlier copies.
        """
        if found := self.scan(queries, k, radius, report):
            return found.indices, from_search_units(self.metric.kind, found.squares)
        if self._sparse_matrix:
            return self._nearest_sparse(queries, k, np.inf if radius is None else radius)
        source = self.source(queries)
        limit = np.inf if radius is None else source.search_radius(radius)
        indices, values, _ = nearest(source, k, k, limit)
        if queries is None:
            indices = source.by_row(indices)
            values = source.by_row(values)
            if self.metric.gower:
                _put_own_first(indices, values)
        return indices, source.to_distances(values)

    def _nearest_sparse(
        self, queries: ValidatedArray | None, k: int, radius: float
    ) -> tuple[Array, Array]:
        matrix = self._matrix(queries)
        assert isinstance(matrix, ByTile)
        indices, distances = nearest_sparse(matrix.pairing, queries is None, k, radius)
        matrix.check_range(distances[indices != NOT_FOUND])
        return indices, distances

    def neighbors(
        self, queries: ValidatedArray | None, k: int, task: Task = SILENT
    ) -> tuple[Array, Array]:
        """As `nearest`, but `k` must be found, and an indexed row is not its own neighbour."""
        own = queries is None
        if k < 1:
            raise ValueError(f"Expected n_neighbors to be an integer > 0. Got {k!r}.")
        if k + own > self.size:
            raise ValueError(
                f"Expected n_neighbors {'<' if own else '<='} n_samples_fit, but "
                f"n_neighbors = {k}, n_samples_fit = {self.size}."
            )
        n = (queries or self.rows).X.shape[0]
        require_memory(36 * n * k, "Finding {:,} neighbours for each of {:,} rows", k, n)
        subtask = task.begin("neighbors", None)
        indices, distances = self.nearest(queries, k + own, None, subtask.advance)
        subtask.end()
        if np.count_nonzero(indices[:, -1] == NOT_FOUND):
            raise ValueError(
                f"{k} neighbours per row are required, but some have fewer known distances."
            )
        if not own:
            return indices, distances
        others = _other_rows(indices, np.arange(n))
        return indices[others].reshape(-1, k), distances[others].reshape(-1, k)

    def nearest_outside(
        self, rows: Array, parts: Array, k: int, planned: int
    ) -> tuple[Array, Array]:
        """As `nearest`, for some indexed rows, among those with another int32 label in `parts`.

        Only for an index that approximates its search for `planned` neighbours.
        """
        plan = self._plan(planned, SILENT.advance)
        assert plan
        indices, squares, _ = self._approximation.nearest_outside(rows, parts, k, plan)
        return indices, from_search_units(self.metric.kind, squares)

    def kth_distances(self, k: int) -> Array:
        """From each indexed row to its `k`-th nearest, itself being the first."""
        if k == 1 and self.metric.gower:
            return np.zeros(self.size)
        if found := self.scan(None, k):
            return from_search_units(self.metric.kind, found.squares[:, -1].copy())
        source = self.source()
        return source.to_distances(source.by_row(nearest(source, k, 0).kth))

    def few_counts(self, k: int, radius: float) -> Array | None:
        """How many rows, up to `k`, lie within `radius` of each indexed one, itself included.

        None unless a scan is the quicker way: the tree stops as soon as a row has `k`.
        """
        if not self._exact_width(k - 1):
            return None
        some = self.rows.take(np.arange(0, self.size, self.size // _TRIAL_ROWS + 1))
        if np.mean(self.nearest(some, k, radius)[0][:, -1] != NOT_FOUND) > 0.5:
            return None
        return np.count_nonzero(self.nearest(None, k, radius)[0] != NOT_FOUND, axis=1)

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
            starts = starts - np.flatnonzero(~others).searchsorted(starts)
            indices = indices[others]
            values = values[others]
        return starts, indices, source.to_distances(values)

    def scan(
        self,
        queries: ValidatedArray | None,
        k: int,
        radius: float | None = None,
        report: Report = SILENT.advance,
    ) -> Refined | None:
        """`nearest`, in the tree's units; None where the tree is quicker."""
        others = k - (queries is None)
        plan = self._plan(others, report)
        width = None if plan else self._exact_width(others)
        if not (plan or width):
            return None
        scanner = self._scanner
        coded = scanner.own if queries is None else scanner.coded(self._dense(queries))
        limit = np.inf if radius is None else search_radius(self.metric.kind, float(radius))
        if plan:
            found = self._approximation.search(coded, k, limit, plan, report)
            # The check says nothing of a row that is more remote than any in the sample.
            rows = scanner.askers(coded)
            remote = rows[found.squares[rows, -1] > (plan.farthest if radius is None else limit)]
            if len(remote):
                found.indices[remote], found.squares[remote], _ = self._scan_exactly(
                    coded.take(remote), k, limit, None, report
                )
        else:
            found = self._scan_exactly(coded, k, limit, width, report)
        scanner.complete(coded, found, limit, queries is None)
        return found

    def _scan_exactly(
        self, coded: Coded, k: int, limit: float, width: int | None, report: Report
    ) -> Refined:
        found, unsure = self._scanner.exact(coded, k, limit, width, report)
        if len(unsure):
            source = self.source(check_rows(coded.rows.X[unsure]))
            found.indices[unsure], found.squares[unsure], _ = nearest(source, k, k, limit)
        return found

    def _exact_width(self, k: int) -> int | None:
        wide = self.rows.X.shape[1] >= _MIN_SCANNED_FEATURES
        if wide and self._can_scan(k, max(_MIN_SCANNED_ROWS, _ROWS_PER_NEIGHBOR * k)):
            return self._scanner.exact_width(k)
        return None

    def _plan(self, k: int, report: Report) -> Plan | None:
        wide = self.rows.X.shape[1] > _MAX_PRUNED_FEATURES
        if self.recall < 1 and wide and k > 0 and self._can_scan(k, self.min_approximated):
            exact = partial(self._scan_exactly, limit=np.inf, width=None, report=report)
            return self._approximation.plan(k, exact, report)
        return None

    def _can_scan(self, k: int, min_rows: int) -> bool:
        suits = self.size >= min_rows and k <= _MAX_SCANNED_NEIGHBORS and self.scannable
        return suits and len(self._scanner.distinct) >= min_rows

    @cached_attribute
    def _scanner(self) -> Scanner:
        return Scanner(self.rows, self.metric)

    @cached_attribute
    def _approximation(self) -> Approximation:
        return Approximation(self._scanner, self.recall, self.seed)

    def _dense(self, queries: ValidatedArray) -> Array:
        working_dtype(self.metric, np.float64, max(queries.largest, self.rows.largest))
        return queries.X.toarray() if sparse.issparse(queries.X) else queries.X

    def source(self, queries: ValidatedArray | None = None) -> Source:
        """For a kernel that uses each neighbour as it is found, so that no list is stored."""
        if self._tree is not None:
            tree, zero_norm = self._tree
            points, of_query = self._points(self._dense(queries)) if queries else (None, None)
            source = TreeSource(tree, points, self.metric.kind)
            if zero_norm is not None or of_query is not None:
                if points is not None and of_query is None:
                    of_query = np.zeros(len(points), bool)
                source.mark_zero_norms(
                    np.zeros(self.size, bool) if zero_norm is None else zero_norm, of_query
                )
            return source
        if self.metric.precomputed:
            return self._look_up(queries)
        matrix = self._matrix(queries)
        return PrecomputedSource(matrix.take, matrix.shape, self.size)

    def _matrix(self, queries: ValidatedArray | None) -> DistanceMatrix:
        if own := self._sparse_matrix:
            check_widths(queries or self.rows, self.rows)
            return own.from_rows(queries) if queries else own
        rows = self.rows.astype(np.float64)
        return distance_matrix(queries or rows, queries and rows, self.metric)

    @cached_attribute
    def _sparse_matrix(self) -> ByTile | None:
        """Among the indexed rows, if they are sparse. It keeps them by column for later queries."""
        if self._tile is None or not sparse.issparse(self.rows.X):
            return None
        return ByTile(self.rows.astype(np.float64), None, self.metric)

    def _points(self, X: Array) -> tuple[Array, Array | None]:
        """Rows in the tree's coordinates, and a mask of any that have zero norm."""
        points = coordinates(self.metric, X, np.float64)
        if self.metric.angular and (zero_norm := zero_norm_rows(points)).any():
            return read_only(np.where(zero_norm[:, None], 0, points)), zero_norm
        return points, None

    @cached_attribute
    def _tree(self) -> tuple[Tree, Array | None] | None:
        """With the mask of `_points`, by position."""
        if self._tile is None or sparse.issparse(self.rows.X):
            return None
        points, zero_norm = self._points(self.rows.X)
        if self.metric.gower and np.isnan(points).any():
            # As a missing value that costs nothing, one that is skipped can be sorted and bounded.
            tree = build_tree(read_only(np.nan_to_num(points, nan=GOWER_MISSING)), self._tile)
            return tree._replace(rows=read_only(points[tree.order])), None
        tree = build_tree(points, None if self.metric.from_square else self._tile)
        return tree, None if zero_norm is None else zero_norm[tree.order]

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


def symmetric_index(rows: ValidatedArray, metric: ResolvedMetric, recall: float = 1.0) -> Index:
    """For clustering, in which two rows are as far apart either way round."""
    return Index(check_symmetric(rows) if metric.precomputed else rows, metric, recall)
