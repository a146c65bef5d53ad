"""Mixed tables with missing values, as coordinates for Gower's distance. Gower, 1971.

Numbers are divided by their range, and categories become whole numbers. The distance in any column
is then the difference, capped at 1. A missing value carries its cost, or is NaN if it is skipped.
"""

from numbers import Integral
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.metrics import GOWER_MISSING
from fastunsup_kernels.runtime import Array, read_only

from .._base.fields import REAL, Floats, ListOf, Of, OrNone, Record, bare, require
from .._data.columns import Column, is_nominal, read_columns
from .._data.constant import has_only_rounding
from .._data.validation import ValidatedArray

_UNSEEN = -1
# The code of each category, or half the least number and half the range.
Scale = dict[Any, int] | tuple[float, float]


def _halves(column: Column) -> Array:
    """A column's numbers, halved so that no difference overflows."""
    values = column.values
    if values.dtype.kind in "mM":
        values = (values - np.zeros((), values.dtype)) / np.timedelta64(1, "s")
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
        return np.array([scale.get(value, _UNSEEN) for value in column.values.tolist()], float)
    halves = _halves(column)
    low, span = scale
    if not span:
        same = has_only_rounding(column.values, np.minimum(halves, low), np.maximum(halves, low))
        return np.where(same, 0, np.sign(halves - low))
    with np.errstate(over="ignore"):  # past one range either side, all is as far
        return np.clip((halves - low) / span, -1, 2)


class GowerCoding:
    """Each column's range or categories, and the cost of a missing value, from one table."""

    def __init__(self, X: Any, options: dict[str, Any]) -> None:
        if set(options) - {"categorical", "missing"}:
            raise ValueError(
                f"Metric 'gower' takes `categorical` and `missing`; got {sorted(options)}."
            )
        missing = options.get("missing", "expected")
        if not (isinstance(missing, str) and missing in ("expected", "skip")):
            raise ValueError(f"`missing` must be 'expected' or 'skip', got {missing!r}.")
        columns = list(read_columns(X))
        listed = options.get("categorical")
        listed = [] if listed is None else [listed] if np.isscalar(listed) else list(listed)
        names = [column.name for column in columns]
        declared = set()
        for key in listed:
            position = isinstance(key, Integral) and 0 <= int(key) < len(names)
            if isinstance(key, bool | np.bool_) or not (key in names or position):
                raise ValueError(
                    f"`categorical` lists {key!r}, which is no column's name or position."
                )
            declared.add(names.index(key) if key in names else key)
        self._names = names if hasattr(X, "columns") else None
        self._scales = [
            self._learn(c, i in declared or is_nominal(c)) for i, c in enumerate(columns)
        ]
        self._expected = np.full(len(columns), np.nan)
        if missing == "expected":
            self._expected[:] = [
                _mean_distance(_codes(column, scale), isinstance(scale, dict))
                for column, scale in zip(columns, self._scales, strict=True)
            ]

    @staticmethod
    def _learn(column: Column, nominal: bool) -> Scale:
        if nominal or not len(column.values):
            return {value: code for code, value in enumerate(dict.fromkeys(column.values.tolist()))}
        halves = _halves(column)
        low = halves.min()
        high = halves.max()
        return low, 0.0 if has_only_rounding(column.values, low, high) else high - low

    def encode(self, X: Any) -> ValidatedArray:
        columns = list(read_columns(X))
        if len(columns) != len(self._scales):
            raise ValueError(f"Expected {len(self._scales)} features, got {len(columns)}.")
        if self._names and hasattr(X, "columns") and [c.name for c in columns] != self._names:
            raise ValueError("Both frames must have the same column names, in the same order.")
        if not (columns and len(columns[0].known)):
            raise ValueError("The table is empty: at least 1 sample and 1 feature are required.")
        out = np.empty((len(columns[0].known), len(columns)))
        out[:] = GOWER_MISSING - self._expected
        for codes, column, scale in zip(out.T, columns, self._scales, strict=True):
            codes[column.known] = _codes(column, scale)
        if (all_missing := ~(out > GOWER_MISSING).any(axis=1)).any():
            raise ValueError(f"Row {all_missing.argmax()} has no values at all: drop it.")
        return ValidatedArray(read_only(out), 1.0)


def _validate_coding(**parts: Any) -> GowerCoding:
    for scale in parts["_scales"]:
        require(isinstance(scale, dict) or len(scale) == 2, "has a column without a range.")
        ListOf(REAL).load(list(scale.values() if isinstance(scale, dict) else scale), {})
    return bare(GowerCoding)(**parts)


SAVED_CODING = Record(
    _validate_coding,
    _names=OrNone(Of(list)),
    _scales=ListOf(Of(dict | tuple), "d"),
    _expected=Floats("d", "f8", finite=False),
)
