"""Filling missing values from the nearest rows that have them."""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from fastunsup_kernels.blocks.magnitude import largest_not_nan
from fastunsup_kernels.methods.donors import Gapped, nearest_donors
from fastunsup_kernels.runtime import Array, read_only, require_memory

from .._base.estimator import fit_method
from .._base.fields import Floats, Sizes
from .._base.progress import Task
from .._base.schema import Schema
from .._base.sklearn_internals import Interval, MissingValues, StrOptions
from .._base.warm_up import exercise, sample_rows
from .._data.blocks import row_wise
from .._data.validation import ValidatedArray, check_magnitude, check_rows
from .._mixins.rows import RowEstimator

# Rows are filled in strips that have about this many donors, at most.
_STRIP_DONORS = 2**22


class KNNImputer(TransformerMixin, RowEstimator):
    """Fill each missing value with the mean of its column over the nearest rows that have it.

    Two rows are compared on the columns that both have, so put the columns on one scale first. A
    row that shares none with any donor gets the column's mean. Donors that tie for the last places
    share them.

    Parameters
    ----------
    missing_values : number, default=nan
        What marks a missing value. None and `pandas.NA` are the same as NaN.
    n_neighbors : int, default=5
    weights : "uniform", "distance" or callable, default="uniform"
        "distance" weighs each donor by 1 over its distance. A function maps an array of distances
        to one of weights.
    metric : "nan_euclidean" or callable, default="nan_euclidean"
        A function takes two rows and the keyword `missing_values`.
    copy
        Has no effect.
    add_indicator : bool, default=False
        Append, for each column that had missing values in the fit, one that marks them with 1.
    keep_empty_features : bool, default=False
        Fill with zeros a column that had no value in the fit. By default it is dropped.

    Attributes
    ----------
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    See Also
    --------
    NearestNeighbors : Takes ``metric="nan_euclidean"``.

    References
    ----------
    Troyanskaya and others, "Missing value estimation methods for DNA microarrays", 2001.

    Examples
    --------
    >>> KNNImputer(n_neighbors=2).fit_transform([[0, 1], [1, np.nan], [2, 5], [9, 40]])[1]
    array([1., 3.])
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "missing_values": [MissingValues(numeric_only=True), None],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
        "metric": [StrOptions({"nan_euclidean"}), callable],
        "copy": ["boolean"],
        "add_indicator": ["boolean"],
        "keep_empty_features": ["boolean"],
    }
    _saved = Schema(
        derived="_known _counts _means _largest",
        rows=Floats("n d", "f8", finite=False).held_as("_rows"),
    )
    _accepts_sparse = False

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        n_neighbors: int = 5,
        weights: Any = "uniform",
        metric: Any = "nan_euclidean",
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
    ) -> None:
        self.missing_values = missing_values
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._marked_by_nan
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _marked_by_nan(self) -> bool:
        marker = self.missing_values
        return not (isinstance(marker, Real) and marker == marker)

    def _read_rows(self, X: Any) -> ValidatedArray:
        """With NaN for what is missing, and the largest of the other values."""
        rows = check_rows(X, allow="nan" if self._marked_by_nan else None).X
        if not self._marked_by_nan:
            require_memory(rows.nbytes + rows.size, "Marking the missing values")
            rows = read_only(np.where(rows == rows.dtype.type(self.missing_values), np.nan, rows))
        return ValidatedArray(rows, largest_not_nan(rows))

    def _keep(self, rows: Array, largest: float) -> None:
        check_magnitude(largest)
        require_memory(2 * rows.size, "Finding the missing values")
        self._rows, self._known = Gapped.of(rows)
        known = rows == rows
        self._counts = np.count_nonzero(known, axis=0)
        self._means = rows.sum(axis=0, where=known) / np.maximum(self._counts, 1)
        self._largest = largest

    @fit_method
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Keep a copy of the rows, as the donors.

        Returns
        -------
        self
        """
        rows = self._check_rows(X, reset=True)
        task = Task.of_fit(self, 0, X)
        self._keep(rows.astype(np.float64).copy(X).X, rows.largest)
        task.end(model=dict)
        return self

    def _by_function(self, X: Array) -> Array:
        marker = np.nan if self._marked_by_nan else self.missing_values
        rows, donors = (np.where(table == table, table, marker) for table in (X, self._rows))
        found = [self.metric(x, y, missing_values=marker) for x in rows for y in donors]
        return read_only(np.array(found, float).reshape(len(rows), len(donors)))

    def _weigh(self, distances: Array) -> Array:
        """Where there is no donor, the distance is infinite and the weight 0."""
        found = distances < np.inf
        if callable(self.weights):
            weights = self.weights(np.where(found, distances, np.nan))
            weights = np.asarray(1 if weights is None else weights, float)
            return np.where(found & (weights == weights), weights, 0)
        if self.weights != "distance":
            return found.astype(float)
        exact = distances == 0
        return np.where(exact[:, :1], exact, 1 / np.where(exact, 1, distances))

    def _estimates(self, X: Array, wanted: Array, k: int) -> Array:
        given = self._by_function(X) if callable(self.metric) else None
        donors = Gapped(read_only(self._rows), read_only(self._known))
        rows, columns = wanted.nonzero()
        distances, values = nearest_donors(X, rows, columns, donors, k, given)
        weights = self._weigh(distances)
        totals = weights.sum(axis=1)
        sums = (values * weights).sum(axis=1)
        return np.divide(sums, totals, out=self._means[columns], where=totals != 0)

    @row_wise
    def transform(self, X: ArrayLike) -> Array:
        """Return a copy of the rows with every missing value filled.

        Returns
        -------
        X_new : ndarray of shape (n_samples, n_features_out)
        """
        rows = self._check_rows(X)
        check_magnitude(max(rows.largest, self._largest))
        require_memory(2 * rows.X.nbytes, "Filling these rows")
        out = rows.X.copy()
        missing = np.isnan(out)
        seen = self._counts > 0
        wanted = missing & seen
        (receivers,) = wanted.any(axis=1).nonzero()
        if (k := min(int(self.n_neighbors), len(self._rows))) < 1:
            raise ValueError(f"n_neighbors must be at least 1, got {self.n_neighbors}.")
        held = k * out.shape[1] + len(self._rows) * callable(self.metric)
        step = max(_STRIP_DONORS // held, 64)
        for first in range(0, len(receivers), step):
            some = receivers[first : first + step]
            strip = out.take(some, axis=0)
            cells = wanted.take(some, axis=0)
            strip[cells] = self._estimates(strip.astype(float, copy=False), cells, k)
            out[some] = strip
        if np.count_nonzero(seen) < len(seen):
            out[:, ~seen] = 0
            out = out if self.keep_empty_features else out[:, seen]
        if self.add_indicator:
            return np.hstack([out, missing[:, self._counts < len(self._rows)]])
        return out

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the columns that `transform` gives.

        Returns
        -------
        names : ndarray of str
        """
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        kept = names if self.keep_empty_features else names[self._counts > 0]
        marked = names[(self._counts < len(self._rows)) & self.add_indicator]
        return np.concatenate([kept, "missingindicator_" + marked])

    def _restore(self, sizes: Sizes) -> None:
        self._keep(self._rows, largest_not_nan(read_only(self._rows)))

    @classmethod
    def _warm_up(cls) -> None:
        X = sample_rows()
        X[::3, 0] = np.nan
        exercise(cls(), X)
