"""A distance matrix that is described but not yet computed, for any kind of input and metric."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.metrics import (
    CHEAP_FROM_SQUARE,
    EUCLIDEAN,
    GOWER_MISSING,
    SQEUCLIDEAN,
    zero_norm_rows,
)
from fastunsup_kernels.blocks.distance.nearest import (
    nearest_centers,
    nearest_targets,
    paired_squares,
)
from fastunsup_kernels.blocks.distance.packed import PackedTargets
from fastunsup_kernels.blocks.distance.pairs import edge_distances
from fastunsup_kernels.blocks.distance.pairwise import (
    CONDENSED,
    FULL,
    condensed_row,
    store_distances,
    store_symmetric,
)
from fastunsup_kernels.blocks.distance.sparse import (
    Indexed,
    Pairing,
    index_targets,
    store_sparse_distances,
)
from fastunsup_kernels.blocks.distance.sparse_to_dense import store_distances_to_dense
from fastunsup_kernels.blocks.magnitude import LARGEST_SINGLE, largest_magnitude
from fastunsup_kernels.neighbors.units import from_search_units
from fastunsup_kernels.runtime import Array, allocate, cached_attribute, read_only

from .._base.warm_up import forms, sample_rows
from .._data.validation import (
    ValidatedArray,
    as_floats,
    as_result,
    check_magnitude,
    check_rows,
)
from .coordinates import coordinates, working_dtype
from .formulas import resolve_formula
from .metric import EUCLIDEAN_DISTANCE, ResolvedMetric, resolve_metric
from .precomputed import check_distances, check_symmetric

# Values in a strip of the matrix: it should stay in the last-level cache.
_STRIP_VALUES = 2**20


class DistanceMatrix:
    """The distances from the rows of `X` to those of `Y`, or among them if `Y` is None."""

    def __init__(self, X: ValidatedArray, Y: ValidatedArray | None) -> None:
        self.symmetric = Y is None
        self.X, self.Y = X.X, (Y or X).X
        self.shape = self.X.shape[0], self.Y.shape[0]
        single = self.X.dtype == self.Y.dtype == np.float32
        self.dtype: Any = np.dtype(np.float32 if single else np.float64)

    def _fill_rows(self, rows: Any, out: Array) -> None:
        """Fill `out` for `rows`, which are some of `X`."""
        raise NotImplementedError

    def fill(self, out: Array) -> None:
        self._fill_rows(self.X, out)

    def computed(self, dtype: Any = None) -> Array:
        out = allocate(self.shape, dtype or self.dtype)
        self.fill(out)
        return out

    def take(self, numbers: Array) -> Array:
        """The distances from the rows of `X` with these numbers."""
        out = np.empty((len(numbers), self.shape[1]), self.dtype)
        rows = self.X[numbers]
        self._fill_rows(rows if sparse.issparse(rows) else read_only(rows), out)
        if self.symmetric:
            out[np.arange(len(numbers)), numbers] = 0
        return out

    def strips(self) -> Iterator[tuple[int, Array]]:
        """Yield the first row's number and the rows of each strip, in one reused buffer."""
        n, m = self.shape
        buffer = np.empty((min(max(_STRIP_VALUES // m, 16), n), m), self.dtype)
        for top in range(0, n, len(buffer)):
            self._fill_rows(self.X[top : top + len(buffer)], buffer[: n - top])
            yield top, read_only(buffer[: n - top])

    def strips_of(self, numbers: Array) -> Iterator[tuple[Array, Array]]:
        """Yield some of these row numbers at a time, with their distances."""
        step = max(_STRIP_VALUES // self.shape[1], 16)
        for first in range(0, len(numbers), step):
            yield numbers[first : first + step], self.take(numbers[first : first + step])

    def row_reader(self) -> Callable[[int], Array]:
        """For rows that are needed one at a time. Each is valid until the next is read."""
        return lambda row: self.take(np.array([row]))[0]

    def fill_condensed(self, out: Array) -> None:
        raise NotImplementedError

    def along(self, graph: Any) -> Array:
        """The distance for each entry of a CSR matrix that links rows of `X`."""
        raise NotImplementedError

    def nearest(self) -> tuple[Array, Array]:
        """The position and value of the least distance in each row."""
        indices = np.empty(self.shape[0], np.intp)
        distances = np.empty(self.shape[0], self.dtype)
        for top, strip in self.strips():
            nearest = strip.argmin(axis=1, out=indices[top : top + len(strip)])
            distances[top : top + len(strip)] = strip[np.arange(len(strip)), nearest]
        return indices, distances


class Precomputed(DistanceMatrix):
    def __init__(self, X: ValidatedArray, Y: ValidatedArray | None) -> None:
        super().__init__(check_distances(X), Y)
        if self.X.shape != self.shape:
            raise ValueError(
                f"Precomputed distances must have shape {self.shape}, got {self.X.shape}."
            )

    def _fill_rows(self, rows: Any, out: Array) -> None:
        out[:] = rows.toarray() if sparse.issparse(rows) else rows

    def strips(self) -> Iterator[tuple[int, Array]]:
        return super().strips() if sparse.issparse(self.X) else iter([(0, self.X)])

    def fill_condensed(self, out: Array) -> None:
        raise ValueError("To condense a distance matrix, use scipy.spatial.distance.squareform.")

    def along(self, graph: Any) -> Array:
        return self.X[graph.tocoo().coords]


class ByFunction(DistanceMatrix):
    """A Python function of two rows, called for each pair."""

    def __init__(self, X: ValidatedArray, Y: ValidatedArray | None, metric: ResolvedMetric) -> None:
        super().__init__(X, Y)
        self._function = metric.given
        self._options = metric.options

    def _distance(self, x: Any, y: Any) -> Any:
        distance = self._function(x, y, **self._options)
        if not np.isfinite(distance):
            raise ValueError(f"The metric returned {distance} for a pair of rows.")
        return distance

    def _each(self, X: Any) -> list[Any]:
        return [X[[i]] for i in range(X.shape[0])] if sparse.issparse(X) else list(X)

    def _fill_rows(self, rows: Any, out: Array) -> None:
        targets = self._each(self.Y)
        for row, x in zip(out, self._each(rows), strict=True):
            row[:] = [self._distance(x, y) for y in targets]

    def fill(self, out: Array) -> None:
        if not self.symmetric:
            return super().fill(out)
        rows = self._each(self.X)
        for i, x in enumerate(rows):
            out[i, i:] = out[i:, i] = [self._distance(x, y) for y in rows[i:]]

    def fill_condensed(self, out: Array) -> None:
        rows = self._each(self.X)
        for i, x in enumerate(rows):
            out[condensed_row(i, len(rows))] = [self._distance(x, y) for y in rows[i + 1 :]]

    def along(self, graph: Any) -> Array:
        rows = self._each(self.X)
        pairs = zip(*graph.tocoo().coords, strict=True)
        return np.array([self._distance(rows[i], rows[j]) for i, j in pairs], self.dtype)


class ByFormula(DistanceMatrix):
    """A metric that some pairs may lack, so that each distance is checked before it is used."""

    def __init__(self, X: ValidatedArray, Y: ValidatedArray | None, metric: ResolvedMetric) -> None:
        super().__init__(X, Y)
        if not (isinstance(self.X, np.ndarray) and isinstance(self.Y, np.ndarray)):
            raise TypeError(
                f"Metric {metric.given!r} with these options does not support sparse input."
            )
        if not metric.scale_free:
            check_magnitude(max(X.largest, (Y or X).largest))
        self._formula, self._columns = resolve_formula(metric, self.Y, self.symmetric)
        self._metric, self.Y = metric, as_floats(self.Y, np.float64)
        self.Y = self._coordinates(self.Y)
        self.X = self.Y if self.symmetric else self._coordinates(self.X)

    def _coordinates(self, X: Array) -> Array:
        X = X if self._columns is None else X[:, self._columns]
        return as_floats(X != 0 if self._metric.binary else X, np.float64)

    def _checked(self, out: Array) -> Array:
        if not math.isnan(largest_magnitude(read_only(out.reshape(1, -1)))):
            return out
        if self._metric.allows_nan and np.isnan(out).any():
            raise ValueError("Some pair of rows has no column without NaN, and so no distance.")
        raise ValueError(
            f"The {self._metric.given} distance is not finite, in {out.dtype}, "
            "for some pair of rows."
        )

    def _fill_rows(self, rows: Any, out: Array) -> None:
        store_distances(self._formula, rows, self.Y, FULL, out)
        self._checked(out)

    def fill(self, out: Array) -> None:
        if not self.symmetric:
            return super().fill(out)
        store_symmetric(self._formula, self.X, out)
        # By "russellrao", a row is otherwise apart from itself.
        out.reshape(-1)[:: len(out) + 1] = 0
        self._checked(out)

    def strips(self) -> Iterator[tuple[int, Array]]:
        for numbers, strip in self.strips_of(np.arange(self.shape[0])):
            yield int(numbers[0]), read_only(strip)

    def fill_condensed(self, out: Array) -> None:
        store_distances(self._formula, self.X, self.Y, CONDENSED, out)
        self._checked(out)

    def along(self, graph: Any) -> Array:
        out = np.empty(graph.nnz, self.dtype)
        for i in np.flatnonzero(np.diff(graph.indptr)):
            some = slice(graph.indptr[i], graph.indptr[i + 1])
            targets = read_only(self.Y[graph.indices[some]])
            store_distances(self._formula, self.X[i : i + 1], targets, FULL, out[some])
        return self._checked(out)


class ByTile(DistanceMatrix):
    """A metric of the distance tile. `X` and `Y` hold the rows in its coordinates."""

    def __init__(self, X: ValidatedArray, Y: ValidatedArray | None, metric: ResolvedMetric) -> None:
        super().__init__(X, Y)
        self.metric = metric = metric.fitted_to(Y, X)
        self.tile = metric.tile
        self._largest = max(X.largest, (Y or X).largest)
        dtype = working_dtype(metric, self.dtype, self._largest)
        self.dense = isinstance(self.X, np.ndarray) and isinstance(self.Y, np.ndarray)
        if not self.dense:
            self.X = sparse.csr_array(self.X)
            if metric.kind not in (EUCLIDEAN, SQEUCLIDEAN):
                self.Y = sparse.csr_array(self.Y)
        self.X = coordinates(metric, self.X, dtype)
        self.Y = self.X if self.symmetric else coordinates(metric, self.Y, dtype)

    @property
    def has_zero_norm_rows(self) -> bool:
        """Whether the metric is angular, and some row has no direction."""
        return self.metric.angular and any(zero_norm_rows(X).any() for X in (self.X, self.Y))

    @property
    def has_missing_costs(self) -> bool:
        """Whether Gower's distance charges some row for a missing value."""
        return self.metric.gower and bool((self.X < GOWER_MISSING).any())

    def check_range(self, distances: Array) -> None:
        """Refuse results that overflowed the dtype in which they are returned."""
        at_risk = self._largest > LARGEST_SINGLE or self.tile.p < 1
        if at_risk and not np.isfinite(distances.max(initial=0)):
            raise ValueError(
                f"Some distances are too large for {distances.dtype}: rescale the data."
            )

    @cached_attribute
    def _indexed(self) -> Indexed:
        return index_targets(self.tile.kind, self.Y)

    def from_rows(self, X: ValidatedArray) -> "ByTile":
        """The distances from other rows to a sparse `Y`, which is prepared only once."""
        assert sparse.issparse(self.Y)
        other = object.__new__(ByTile)
        vars(other).update(vars(self), _indexed=self._indexed, symmetric=False)
        other._largest = max(X.largest, self._largest)
        dtype = working_dtype(self.metric, self.dtype, other._largest)
        rows = X.X if sparse.issparse(X.X) else sparse.csr_array(X.X)
        other.X = coordinates(self.metric, rows, dtype)
        other.shape = rows.shape[0], self.shape[1]
        return other

    @property
    def pairing(self) -> Pairing:
        """Where `Y` is sparse."""
        return Pairing.of(self.tile.kind, self.X, self._indexed)

    def _store(self, rows: Any, layout: int, out: Array) -> None:
        if self.dense:
            store_distances(self.tile, rows, self.Y, layout, out)
        elif sparse.issparse(self.Y):
            store_sparse_distances(self.tile.kind, rows, self._indexed, layout, out)
        else:
            store_distances_to_dense(rows, self.Y, self.tile.kind == SQEUCLIDEAN, out)
        self.check_range(out)

    def _fill_rows(self, rows: Any, out: Array) -> None:
        self._store(rows, FULL, out)

    def fill(self, out: Array) -> None:
        if self.symmetric and self.dense:
            store_symmetric(self.tile, self.X, out)
        else:
            super().fill(out)
        if self.symmetric:  # a row of zero norm is otherwise at distance 1 from itself
            out.reshape(-1)[:: len(out) + 1] = 0
            self.check_range(out)

    def row_reader(self) -> Callable[[int], Array]:
        if not self.dense:
            return super().row_reader()
        return PackedTargets(self.tile, self.X, self.Y).distances_from

    def fill_condensed(self, out: Array) -> None:
        self._store(self.X, CONDENSED, out)

    def along(self, graph: Any) -> Array:
        distances = edge_distances(self.tile, self.X, graph)
        self.check_range(distances)
        return distances

    def nearest(self) -> tuple[Array, Array]:
        if not self.dense:
            return super().nearest()
        if self.tile.kind in CHEAP_FROM_SQUARE and not self.has_zero_norm_rows:
            indices = nearest_centers(self.X, self.Y)
            distances = from_search_units(self.tile.kind, paired_squares(self.X, self.Y, indices))
        else:
            indices, distances = nearest_targets(self.tile, self.X, self.Y)
        self.check_range(distances)
        return indices.astype(np.intp, copy=False), as_result(distances, self.dtype)


def check_widths(X: ValidatedArray, Y: ValidatedArray | None) -> None:
    if Y is not None and X.X.ndim == Y.X.ndim == 2 and X.X.shape[1] != Y.X.shape[1]:
        raise ValueError(
            "Incompatible dimension for X and Y matrices: "
            f"X.shape[1] == {X.X.shape[1]} while Y.shape[1] == {Y.X.shape[1]}"
        )


def distance_matrix(
    X: ValidatedArray, Y: ValidatedArray | None, metric: ResolvedMetric = EUCLIDEAN_DISTANCE
) -> DistanceMatrix:
    """Under Gower's distance, the rows are those of a `GowerCoding`."""
    if metric.precomputed:
        if metric.options:
            raise ValueError(
                f"Precomputed distances take no options, got {sorted(metric.options)}."
            )
        return Precomputed(X, Y)
    check_widths(X, Y)
    if metric.by_function:
        return ByFunction(X, Y, metric)
    return ByFormula(X, Y, metric) if metric.by_formula else ByTile(X, Y, metric)


def check_square(rows: ValidatedArray, metric: ResolvedMetric) -> ValidatedArray:
    """A dense symmetric matrix of distances, none of them below zero."""
    if sparse.issparse(rows.X):
        raise TypeError("Precomputed distances must be dense here: an absent entry has none.")
    matrix = distance_matrix(check_symmetric(rows), None, metric)
    check_magnitude(rows.largest)
    return rows._replace(X=matrix.X)


def matrix_among(rows: ValidatedArray, indices: Array, metric: ResolvedMetric) -> DistanceMatrix:
    if metric.precomputed:
        return distance_matrix(
            rows._replace(X=read_only(rows.X[np.ix_(indices, indices)])), None, metric
        )
    return distance_matrix(rows.take(indices), None, metric)


def warm_up_formulas() -> None:
    for X in forms(sample_rows(), False):
        distance_matrix(check_rows(X), None, resolve_metric("canberra")).computed()
