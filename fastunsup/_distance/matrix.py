"""A distance matrix that is described but not yet computed, for any kind of input and metric."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.metrics import (
    CORRELATION,
    COSINE,
    EUCLIDEAN,
    GOWER,
    GOWER_MISSING,
    SQEUCLIDEAN,
    Measure,
)
from fastunsup_kernels.blocks.distance.pairs import edge_distances
from fastunsup_kernels.blocks.distance.pairwise import (
    CONDENSED,
    FULL,
    condensed_row,
    store_distances,
    store_symmetric,
)
from fastunsup_kernels.blocks.distance.sparse import Indexed, index_targets, store_sparse_distances
from fastunsup_kernels.blocks.distance.sparse_to_dense import store_distances_to_dense
from fastunsup_kernels.blocks.magnitude import LARGEST_SINGLE, largest_magnitude
from fastunsup_kernels.runtime import Array, read_only

from .._base.memory import allocate
from .._data.validation import (
    Checked,
    as_floats,
    check_magnitude,
    check_rows,
    dense_if_needed,
    refuse_dask,
)
from .coordinates import coordinates, resolve_metric, working_dtype
from .formulas import BOOLEAN, allows_nan, is_formula, resolve_formula
from .gower import Coded, GowerCoding, is_gower

# Values in a strip of the matrix: it should stay in the last-level cache.
_STRIP_VALUES = 2**20
# A given distance may lie below zero by this share of the largest, or by so many last places of 1.
_ROUNDING = {"float32": 1e-5, "float64": 1e-10}
_MAX_LAST_PLACES = 64


class DistanceMatrix:
    """The distances from the rows of `X` to those of `Y`, or among them if `Y` is None."""

    def __init__(self, X: Checked, Y: Checked | None) -> None:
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
        out, rows = np.empty((len(numbers), self.shape[1]), self.dtype), self.X[numbers]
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

    def fill_condensed(self, out: Array) -> None:
        raise NotImplementedError

    def along(self, graph: Any) -> Array:
        """The distance for each entry of a CSR matrix that links rows of `X`."""
        raise NotImplementedError


def _is_rounding(negative: float, distances: Checked) -> bool:
    if -negative <= _ROUNDING[distances.X.dtype.name] * distances.largest:
        return True
    # 1 - cosine errs by whole last places of 1, however small the distances are, and by those of
    # float32 if it was widened afterwards.
    places = [-negative / float(np.finfo(dtype).eps) for dtype in _ROUNDING]
    return any(count <= _MAX_LAST_PLACES and count.is_integer() for count in places)


def check_distances(distances: Checked) -> Checked:
    """Refuse negative distances. Those that are only rounding become zeros, in a copy."""
    table = distances.X
    lowest = float((table.data if sparse.issparse(table) else table).min(initial=0))
    if lowest == 0:
        return distances
    if not _is_rounding(lowest, distances):
        raise ValueError(
            f"Negative values in data: precomputed distances must be zero or more, got {lowest:g}."
        )
    if sparse.issparse(table):
        table = table.copy()
        np.maximum(table.data, 0, out=table.data)
        return distances._replace(X=table)
    return distances._replace(
        X=read_only(np.maximum(table, 0, out=allocate(table.shape, table.dtype)))
    )


class Precomputed(DistanceMatrix):
    def __init__(self, X: Checked, Y: Checked | None) -> None:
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

    def __init__(
        self, X: Checked, Y: Checked | None, function: Any, options: dict[str, Any]
    ) -> None:
        super().__init__(X, Y)
        self._function, self._options = function, options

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
        rows, pairs = self._each(self.X), zip(*graph.tocoo().coords, strict=True)
        return np.array([self._distance(rows[i], rows[j]) for i, j in pairs], self.dtype)


class ByFormula(DistanceMatrix):
    """A metric that some pairs may lack, so that each distance is checked before it is used."""

    def __init__(self, X: Checked, Y: Checked | None, metric: str, options: dict[str, Any]) -> None:
        super().__init__(X, Y)
        if not (isinstance(self.X, np.ndarray) and isinstance(self.Y, np.ndarray)):
            raise TypeError(f"Metric {metric!r} with these options does not support sparse input.")
        if metric not in (*BOOLEAN, "hamming", "canberra"):
            check_magnitude(max(X.largest, (Y or X).largest))
        self._formula, self._columns = resolve_formula(metric, options, self.Y, self.symmetric)
        self._metric, self.Y = metric, as_floats(self.Y, np.float64)
        self.Y = self._coordinates(self.Y)
        self.X = self.Y if self.symmetric else self._coordinates(self.X)

    def _coordinates(self, X: Array) -> Array:
        X = X if self._columns is None else X[:, self._columns]
        return as_floats(X != 0 if self._metric in BOOLEAN else X, np.float64)

    def _checked(self, out: Array) -> Array:
        if not math.isnan(largest_magnitude(read_only(out.reshape(1, -1)))):
            return out
        if allows_nan(self._metric) and np.isnan(out).any():
            raise ValueError("Some pair of rows has no column without NaN, and so no distance.")
        raise ValueError(
            f"The {self._metric} distance is not finite, in {out.dtype}, for some pair of rows."
        )

    def _fill_rows(self, rows: Any, out: Array) -> None:
        store_distances(self._formula, rows, self.Y, FULL, out)
        self._checked(out)

    def fill(self, out: Array) -> None:
        if not self.symmetric:
            return super().fill(out)
        store_symmetric(self._formula, self.X, out)
        out.reshape(-1)[:: len(out) + 1] = (
            0  # by "russellrao", a row is otherwise apart from itself
        )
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


class Measured(DistanceMatrix):
    """A built-in metric. `X` and `Y` hold the rows in its coordinates."""

    def __init__(self, X: Checked, Y: Checked | None, measure: Measure) -> None:
        super().__init__(X, Y)
        self.measure, self._largest = measure, max(X.largest, (Y or X).largest)
        dtype = working_dtype(measure, self.dtype, self._largest)
        self.dense = isinstance(self.X, np.ndarray) and isinstance(self.Y, np.ndarray)
        if not self.dense:
            self.X = sparse.csr_array(self.X)
            if measure.kind not in (EUCLIDEAN, SQEUCLIDEAN):
                self.Y = sparse.csr_array(self.Y)
        self.X = coordinates(measure, self.X, dtype)
        self.Y = self.X if self.symmetric else coordinates(measure, self.Y, dtype)

    @property
    def has_blank_rows(self) -> bool:
        """Whether the metric is angular, and some row has no direction."""
        if self.measure.kind not in (COSINE, CORRELATION):
            return False
        blank = (
            np.isnan(X[:, 0]) if self.dense else np.diff(X.indptr) == 0 for X in (self.X, self.Y)
        )
        return any(mask.any() for mask in blank)

    @property
    def has_missing_costs(self) -> bool:
        """Whether Gower's distance charges some row for a missing value."""
        return self.measure.kind == GOWER and bool((self.X < GOWER_MISSING).any())

    def check_range(self, distances: Array) -> None:
        """Refuse results that overflowed the dtype in which they are returned."""
        at_risk = self._largest > LARGEST_SINGLE or self.measure.p < 1
        if at_risk and not np.isfinite(distances.max(initial=0)):
            raise ValueError(
                f"Some distances are too large for {distances.dtype}: rescale the data."
            )

    @cached_property
    def _indexed(self) -> Indexed:
        return index_targets(self.measure.kind, self.Y)

    def _store(self, rows: Any, layout: int, out: Array) -> None:
        if self.dense:
            store_distances(self.measure, rows, self.Y, layout, out)
        elif sparse.issparse(self.Y):
            store_sparse_distances(self.measure.kind, rows, self._indexed, layout, out)
        else:
            store_distances_to_dense(rows, self.Y, self.measure.kind == SQEUCLIDEAN, out)
        self.check_range(out)

    def _fill_rows(self, rows: Any, out: Array) -> None:
        self._store(rows, FULL, out)

    def fill(self, out: Array) -> None:
        if self.symmetric and self.dense:
            store_symmetric(self.measure, self.X, out)
        else:
            super().fill(out)
        if self.symmetric:  # a row without a direction is otherwise at distance 1 from itself
            out.reshape(-1)[:: len(out) + 1] = 0
            self.check_range(out)

    def fill_condensed(self, out: Array) -> None:
        self._store(self.X, CONDENSED, out)

    def along(self, graph: Any) -> Array:
        distances = edge_distances(self.measure, self.X, graph)
        self.check_range(distances)
        return distances


def distance_matrix(
    X: Checked, Y: Checked | None, metric: Any, options: dict[str, Any]
) -> DistanceMatrix:
    if isinstance(metric, str) and metric == "precomputed":
        if options:
            raise ValueError(f"Precomputed distances take no options, got {sorted(options)}.")
        return Precomputed(X, Y)
    if Y is not None and X.X.ndim == Y.X.ndim == 2 and X.X.shape[1] != Y.X.shape[1]:
        raise ValueError(
            "Incompatible dimension for X and Y matrices: "
            f"X.shape[1] == {X.X.shape[1]} while Y.shape[1] == {Y.X.shape[1]}"
        )
    if callable(metric):
        return ByFunction(X, Y, metric, options)
    if is_formula(metric, options):
        return ByFormula(X, Y, metric, options)
    return Measured(
        X, Y, Measure(GOWER) if isinstance(X, Coded) else resolve_metric(metric, options)
    )


def _as_given(X: Any, name: str = "X") -> Checked:
    """For the caller's own function, booleans, whole numbers, text and objects stay as they are."""
    refuse_dask(X)
    items = np.asarray(X)
    if items.dtype.kind in "biuSUO" and items.ndim and items.size and not np.ma.is_masked(X):
        return Checked(read_only(items), 0)
    return check_rows(X, accept_sparse=True, name=name)


def check_pair(
    X: Any, Y: Any, metric: Any, options: dict[str, Any]
) -> tuple[Checked, Checked | None]:
    """Check both arguments; the second stays None if it is."""
    if is_gower(metric):
        coding = GowerCoding(X if Y is None else Y, options)
        return coding.encode(X), None if Y is None else coding.encode(Y)
    X = dense_if_needed(X, metric, options)
    Y = dense_if_needed(Y, metric, options)
    if callable(metric):
        return _as_given(X), None if Y is None else _as_given(Y, "Y")
    allow: Any = "nan" if allows_nan(metric) else None
    rows = check_rows(X, accept_sparse=True, allow=allow)
    return rows, None if Y is None else check_rows(Y, accept_sparse=True, allow=allow, name="Y")
