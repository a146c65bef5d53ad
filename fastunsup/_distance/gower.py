"""Mixed tables with missing values, as coordinates for Gower's distance. Gower, 1971.

Numbers, and the ranks of ordered categories, are divided by their range. Other categories become
whole numbers. The distance in any column is then the difference, capped at 1. A missing value
carries its cost, or is NaN if it is skipped.
"""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.metrics import GOWER_MISSING
from fastunsup_kernels.runtime import Array, read_only

from .._base.fields import (
    REAL,
    Field,
    Floats,
    ListOf,
    Of,
    OrNone,
    Record,
    Sizes,
    bare,
    match_shape,
    require,
)
from .._data.columns import Column, declared_levels, in_seconds, is_nominal, read_columns
from .._data.constant import has_only_rounding
from .._data.false_categories import name_false_categories
from .._data.frames import is_frame, take_rows
from .._data.validation import ValidatedArray, as_floats, check_rows
from .gower_options import read_options

_UNSEEN = -1
# The most categories of a column that `as_numbers` tells apart.
_MAX_AXES = 12
# Each category's code, a float if they are ordered; or half the least number and half the range.
Scale = dict[Any, float] | tuple[float, float]


def _halves(column: Column) -> Array:
    """A column's numbers, halved so that no difference overflows."""
    values = column.values
    if values.dtype.kind in "mM":
        values = in_seconds(values)
    elif values.dtype.kind == "c" or (
        len(values) and column.nominal is None and is_nominal(column)
    ):
        raise ValueError(f"Column {column.name!r} must hold real numbers.")
    numbers = values.astype(np.float64)
    if np.isinf(numbers).any():
        raise ValueError(f"Column {column.name!r} contains infinity.")
    return numbers / 2


def _mean_distance(codes: Array, nominal: bool) -> float:
    """Between two of a column's known values, drawn independently. NaN if it has none."""
    n = len(codes)
    if not n:
        return np.nan
    if nominal:
        return 1 - np.square(np.bincount(codes.astype(np.intp)) / n).sum()
    ranks = np.arange(1, n)
    return (np.diff(np.sort(codes)) * ranks * (n - ranks)).sum() * 2 / n**2


def _codes(column: Column, scale: Scale) -> Array:
    if isinstance(scale, dict):
        values = column.values.tolist()
        return np.fromiter(map(scale.get, values, repeat(_UNSEEN)), float, len(values))
    halves = _halves(column)
    low, span = scale
    if not span:
        same = has_only_rounding(column.values, np.minimum(halves, low), np.maximum(halves, low))
        return np.where(same, 0, np.sign(halves - low))
    with np.errstate(over="ignore"):  # past one range either side, all is as far
        return np.clip((halves - low) / span, -1, 2)


def _rank_scale(column: Column, levels: list[Any]) -> Scale:
    """Ranks are spread as numbers are: over the range of those that occur."""
    ranks = {level: rank for rank, level in enumerate(levels)}
    if len(ranks) < len(levels):
        raise ValueError(f"`ordered` repeats a category of column {column.name!r}.")
    seen = dict.fromkeys(column.values.tolist())
    if unlisted := [value for value in seen if value not in ranks]:
        raise ValueError(
            f"Column {column.name!r} holds {unlisted[0]!r}, which `ordered` does not list."
        )
    low = min(map(ranks.__getitem__, seen))
    span = max(map(ranks.__getitem__, seen)) - low or 1
    return {level: min(max((rank - low) / span, -1.0), 2.0) for level, rank in ranks.items()}


def _learn_scale(column: Column, nominal: bool, levels: list[Any] | None) -> Scale:
    if not len(column.values):
        return {}
    if levels is not None:
        return _rank_scale(column, levels)
    if nominal or is_nominal(column):
        return {value: code for code, value in enumerate(dict.fromkeys(column.values.tolist()))}
    halves = _halves(column)
    low = halves.min()
    high = halves.max()
    return low, 0.0 if has_only_rounding(column.values, low, high) else high - low


def _is_unordered(scale: Scale) -> bool:
    return isinstance(scale, dict) and isinstance(next(iter(scale.values()), 0), int)


class GowerCoding:
    """Each column's range or categories, its weight and a missing value's cost, from one table."""

    # The greatest is 1. None if all are equal.
    weights: Array | None = None

    def __init__(self, X: Any, options: dict[str, Any]) -> None:
        columns = list(read_columns(X))
        names = [column.name for column in columns]
        asked = read_options(options, names, declared_levels(X))
        self._names = names if hasattr(X, "columns") else None
        self.weights = asked.weights
        self._scales: list[Scale] = [{} for _ in columns]
        self._expected = np.full(len(columns), np.nan)
        for j in self._counted():
            column = columns[j]
            scale = _learn_scale(column, j in asked.categorical, asked.levels.get(j))
            self._scales[j] = scale
            if asked.expected:
                self._expected[j] = _mean_distance(_codes(column, scale), _is_unordered(scale))
            if j not in asked.categorical and _is_unordered(scale):
                typed = bool(column.nominal) and column.values.dtype.kind == "O"
                sizes = len(column.values), len(column.known)
                name_false_categories(column.name, scale, *sizes, typed=typed)

    def _counted(self) -> list[int]:
        """The columns whose weight is not zero."""
        every = range(len(self._scales))
        return list(every) if self.weights is None else np.flatnonzero(self.weights).tolist()

    def encode(self, X: Any) -> "CodedRows":
        columns = list(read_columns(X))
        if len(columns) != len(self._scales):
            raise ValueError(f"Expected {len(self._scales)} features, got {len(columns)}.")
        if self._names and hasattr(X, "columns") and [c.name for c in columns] != self._names:
            raise ValueError("Both frames must have the same column names, in the same order.")
        if not (columns and len(columns[0].known)):
            raise ValueError("The table is empty: at least 1 sample and 1 feature are required.")
        out = np.zeros((len(columns[0].known), len(columns)))
        filled = np.zeros(len(out), bool)
        for j in self._counted():
            column = columns[j]
            out[~column.known, j] = GOWER_MISSING - self._expected[j]
            out[column.known, j] = _codes(column, self._scales[j])
            filled |= column.known
        if not filled.all():
            raise ValueError(f"Row {filled.argmin()} has no values at all: drop it.")
        return self.holding(out)

    def holding(self, codes: Array) -> "CodedRows":
        rows = CodedRows(read_only(codes), 1.0)
        rows.coding = self
        return rows

    def with_weights(self, codes: Array) -> Array:
        """Rows as the tile takes them: followed by the weights, if there are any."""
        if self.weights is None:
            return codes
        return read_only(np.hstack([codes, np.broadcast_to(self.weights, codes.shape)]))

    def as_numbers(self, codes: Array, standardize: bool = False) -> ValidatedArray:
        """Rows whose Euclidean distances are roughly like Gower's, as a start for a layout.

        A column's commonest categories each get an axis, and a missing value is the mean.
        `standardize` measures numbers in their deviations, of which a mismatch is then one.
        """
        axes = []
        for j in self._counted():
            known = codes[:, j] > GOWER_MISSING
            values = codes[known, j, None]
            if _is_unordered(self._scales[j]):
                counts = np.bincount(values[:, 0].astype(np.intp), minlength=1)
                values = (values == np.argsort(-counts, kind="stable")[:_MAX_AXES]) * 0.5**0.5
            elif standardize and len(values):
                values = values / (values.std() or 1)
            part = np.zeros((len(codes), values.shape[1]))
            part[known] = values - values.sum(axis=0) / max(len(values), 1)
            axes.append(part if self.weights is None else part * self.weights[j])
        return check_rows(np.hstack(axes))


class CodedRows(ValidatedArray):
    """They and any rows taken from them know their coding, and so their columns' weights."""

    coding: GowerCoding

    def _replace(self, *, X: Array) -> "CodedRows":  # type: ignore[override]
        return self.coding.holding(X)

    def astype(self, dtype: Any) -> "CodedRows":
        return self._replace(X=as_floats(self.X, dtype))

    def take(self, indices: Array) -> "CodedRows":
        return self._replace(X=self.X[indices])


def rows_as_given(X: Any, numbers: Array) -> Any:
    """A copy of some rows of a mixed table: a frame's as a frame, and any other's as an array."""
    if is_frame(X):
        return take_rows(X, numbers)
    if np.ma.is_masked(X):
        return np.where(np.ma.getmaskarray(X)[numbers], None, np.asarray(X)[numbers])  # type: ignore[call-overload]
    return np.asarray(X, None if isinstance(X, np.ndarray) else object)[numbers]


@dataclass
class OrMixedRows(Field):
    """What `field` holds, or else `rows_as_given` of this shape."""

    field: Field
    shape: str

    def load(self, value: Any, sizes: Sizes) -> Any:
        if is_frame(value) or (isinstance(value, np.ndarray) and value.dtype.char not in "fd"):
            match_shape(self.shape, value.shape, sizes)
            return value
        return self.field.load(value, sizes)


def _validate_coding(**parts: Any) -> GowerCoding:
    for scale in parts["_scales"]:
        require(isinstance(scale, dict) or len(scale) == 2, "has a column without a range.")
        ListOf(REAL).load(list(scale.values() if isinstance(scale, dict) else scale), {})
    weights = parts["weights"]
    require(weights is None or weights.max() == 1, "has weights whose greatest is not 1.")
    return bare(GowerCoding)(**parts)


class _SavedCoding(Record):
    """The key of the weights is optional."""

    def dump(self, value: Any) -> Any:
        parts = super().dump(value)
        return {key: part for key, part in parts.items() if key != "weights" or part is not None}

    def load(self, value: Any, sizes: Sizes) -> Any:
        return super().load({"weights": None} | Of(dict).load(value, sizes), sizes)


SAVED_CODING = _SavedCoding(
    _validate_coding,
    _names=OrNone(Of(list)),
    _scales=ListOf(Of(dict | tuple), "d"),
    _expected=Floats("d", "f8", finite=False),
    weights=OrNone(Floats("d", "f8", least=0)),
)
