"""The neighbour index for any input and metric: a tree if it can be, else strips of distances."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.metrics import HAVERSINE, SQEUCLIDEAN
from fastunsup_kernels.neighbors.source import GivenSource, Source, TreeSource
from fastunsup_kernels.neighbors.tree import MOST_ROWS, Tree, build_tree
from fastunsup_kernels.neighbors.units import from_search_units, reach_of, to_search_units
from fastunsup_kernels.runtime import Array

from .._data.validation import Checked, as_floats
from .._distance.coordinates import coordinates, resolve_metric, working_dtype
from .._distance.formulas import is_formula
from .._distance.matrix import distance_matrix
from .._distance.precomputed import is_precomputed, with_zero_diagonal


class Search:
    """A source of distances, with the conversions between its units and the metric's."""

    def __init__(self, source: Source, kind: int = SQEUCLIDEAN) -> None:
        self.source, self._kind = source, kind

    def reach(self, radius: float) -> float:
        """The largest value in the source's units whose distance is at most `radius`."""
        return _cached_reach(self._kind, float(radius))

    def reaches(self, radii: Array) -> Array:
        return reach_of(self._kind, radii)

    def distances(self, values: Array) -> Array:
        return from_search_units(self._kind, values)

    def units(self, distances: Array) -> Array:
        return to_search_units(self._kind, distances)

    def by_row(self, values: Array) -> Array:
        """Results for the indexed rows themselves come by position: undo that."""
        result = np.empty_like(values)
        result[self.source.tree.order] = values
        return result


@lru_cache(maxsize=64)
def _cached_reach(kind: int, radius: float) -> float:
    return float(reach_of(kind, np.array([radius]))[0])


def _without_direction(X: Array) -> bool:
    return bool(np.isnan(X[:, 0]).any())


class Index:
    """Rows to search among. It keeps `rows`, so a model that outlives a call passes a copy.

    The tree is built on first use, and is not pickled.
    """

    def __init__(self, rows: Checked, metric: Any, options: dict[str, Any]) -> None:
        self.rows, self.metric, self.options, self.size = rows, metric, options, rows.X.shape[0]
        if self.size > MOST_ROWS:
            raise ValueError(f"At most {MOST_ROWS:,} rows can be indexed, got {self.size:,}.")
        self._measure = None
        if is_formula(metric, options):
            # Checked as for new rows, so that no variances are learned from a part of the data.
            distance_matrix(rows, rows, metric, options)
        elif not (callable(metric) or is_precomputed(metric)):
            self._measure = resolve_metric(metric, options)
            working_dtype(self._measure, np.float64, rows.largest)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_tree"}

    @cached_property
    def _tree(self) -> Tree | None:
        """None where boxes cannot describe the metric: a row without direction fits in none."""
        if self._measure is None or sparse.issparse(self.rows.X):
            return None
        X = coordinates(self._measure, self.rows.X, np.float64)
        if _without_direction(X):
            return None
        return build_tree(X, None if self._measure.kind <= HAVERSINE else self._measure)

    def search(self, queries: Checked | None = None) -> Search:
        """Prepare to search from `queries`, or from the indexed rows themselves."""
        if self._measure is not None and self._tree is not None:
            kind = self._measure.kind
            if queries is None:
                return Search(TreeSource(self._tree), kind)
            working_dtype(self._measure, np.float64, max(queries.largest, self.rows.largest))
            dense = queries.X.toarray() if sparse.issparse(queries.X) else queries.X
            points = coordinates(self._measure, dense, np.float64)
            if kind <= SQEUCLIDEAN or not _without_direction(points):
                return Search(TreeSource(self._tree, points), kind)
        if is_precomputed(self.metric):
            return self._look_up(queries)
        rows = self.rows._replace(X=as_floats(self.rows.X, np.float64))
        matrix = distance_matrix(queries or rows, queries and rows, self.metric, self.options)
        return Search(GivenSource(matrix.take, matrix.shape, self.size))

    def _look_up(self, queries: Checked | None) -> Search:
        table = (queries or self.rows).X
        if table.shape[1] != self.size:
            raise ValueError(
                f"Precomputed distances must have {self.size} columns, one for each fitted "
                f"row; got shape {table.shape}."
            )
        matrix = distance_matrix(
            queries or self.rows, queries and self.rows, "precomputed", self.options
        )
        if not sparse.issparse(table):
            return Search(GivenSource(matrix.take, table.shape, self.size))
        graph = matrix.X if queries else with_zero_diagonal(matrix.X)
        return Search(GivenSource(graph.__getitem__, graph.shape, graph.nnz // graph.shape[0]))
