"""Tables of numbers, categories and gaps, as coordinates for Gower's distance. Gower, 1971.

Numbers are divided by their range, categories become whole numbers, and gaps NaN. The distance in
any column is then the difference, capped at 1.
"""

from numbers import Integral
from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array, read_only

from .._columns import Column, is_nominal, read_columns
from .._validation import Checked, check_rows, dense_if_needed
from ._formulas import allows_nan

_UNSEEN = -1


class Coded(Checked):
    """Rows from `GowerCoding.encode`."""


def is_gower(metric: Any) -> bool:
    return isinstance(metric, str) and metric == "gower"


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


class GowerCoding:
    """Each column's range or categories, learned from one table."""

    def __init__(self, X: Any, options: dict[str, Any]) -> None:
        if set(options) - {"categorical"}:
            raise ValueError(
                f"Metric 'gower' has one option, `categorical`; got {sorted(options)}."
            )
        columns, listed = list(read_columns(X)), options.get("categorical")
        listed = [] if listed is None else [listed] if np.isscalar(listed) else list(listed)
        names, declared = [column.name for column in columns], set()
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

    @staticmethod
    def _learn(column: Column, nominal: bool) -> dict[Any, int] | tuple[float, float]:
        if nominal or not len(column.values):
            return {value: code for code, value in enumerate(dict.fromkeys(column.values.tolist()))}
        halves = _halves(column)
        return halves.min(), halves.max() - halves.min()

    def encode(self, X: Any) -> Coded:
        columns = list(read_columns(X))
        if len(columns) != len(self._scales):
            raise ValueError(f"Expected {len(self._scales)} features, got {len(columns)}.")
        if self._names and hasattr(X, "columns") and [c.name for c in columns] != self._names:
            raise ValueError("Both frames must have the same column names, in the same order.")
        if not (columns and len(columns[0].known)):
            raise ValueError("The table is empty: at least 1 sample and 1 feature are required.")
        out = np.full((len(columns[0].known), len(columns)), np.nan)
        for codes, column, scale in zip(out.T, columns, self._scales, strict=True):
            if isinstance(scale, dict):
                codes[column.known] = [
                    scale.get(value, _UNSEEN) for value in column.values.tolist()
                ]
            else:
                offsets, span = _halves(column) - scale[0], scale[1]
                with np.errstate(over="ignore"):  # past one range either side, all is as far
                    codes[column.known] = (
                        np.clip(offsets / span, -1, 2) if span else np.sign(offsets)
                    )
        if (blank := np.isnan(out).all(axis=1)).any():
            raise ValueError(f"Row {blank.argmax()} has no values at all: drop it.")
        return Coded(read_only(out), 1.0)


def rows_for(metric: Any, options: dict[str, Any], X: Any) -> Checked:
    """`check_rows`, for any metric."""
    if is_gower(metric):
        return GowerCoding(X, options).encode(X)
    X = dense_if_needed(X, metric, options)
    return check_rows(X, accept_sparse=True, allow="nan" if allows_nan(metric) else None)
