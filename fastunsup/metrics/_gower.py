"""Tables of numbers, categories and gaps, as coordinates for Gower's distance. Gower, 1971.

Numbers are divided by their range, categories become whole numbers, and gaps NaN. The distance in
any column is then the difference, capped at 1.
"""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array, read_only

from .._validation import Checked, check_rows

_UNSEEN = -1


class Coded(Checked):
    """Rows from `GowerCoding.encode`."""


class _Column(NamedTuple):
    name: Any
    known: Array  # a mask of the rows without a gap
    values: Array  # of those rows
    nominal: bool | None  # None for Python objects, whose own types decide


def is_gower(metric: Any) -> bool:
    return isinstance(metric, str) and metric == "gower"


def _is_gap(value: Any) -> bool:
    same = value == value  # pandas.NA answers with itself
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _column(name: Any, values: Array, nominal: bool | None) -> _Column:
    if values.dtype.kind == "O":
        known = ~np.fromiter(map(_is_gap, values), bool, len(values))
    else:
        known = values == values
        nominal = nominal or values.dtype.kind in "bSUT"
    return _Column(name, known, values[known], nominal)


def _columns(X: Any) -> Iterator[_Column]:
    if nw.dependencies.is_into_dataframe(X):
        for series in nw.from_native(X, eager_only=True).iter_columns():
            known, kind = ~series.is_null().to_numpy(), series.dtype
            if kind == nw.Datetime and kind.time_zone:
                series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            nominal = True if kind in (nw.Categorical, nw.Enum, nw.Boolean) else None
            column = _column(series.name, series.drop_nulls().to_numpy(), nominal)
            known[known] = column.known
            yield column._replace(known=known)
        return
    if sparse.issparse(X):
        raise TypeError("Sparse data was passed, but dense data is required for metric='gower'.")
    if np.ma.is_masked(X):
        X = np.where(np.ma.getmaskarray(X), None, X)
    table = np.asarray(X, None if isinstance(X, np.ndarray) else object)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"Expected a table with rows of equal length, got shape {table.shape}.")
    for position, values in enumerate(table.T):
        yield _column(position, values, None)


def _is_nominal(column: _Column) -> bool:
    if column.nominal is not None:
        return column.nominal
    numeric = {
        issubclass(kind, Real) and kind is not bool for kind in set(map(type, column.values))
    }
    if len(numeric) > 1:
        raise ValueError(
            f"Column {column.name!r} mixes numbers with other values: convert it to numbers, or "
            "list it in `categorical`."
        )
    return numeric == {False}


def _halves(column: _Column) -> Array:
    """A column's numbers, halved so that no difference overflows."""
    values = column.values
    if values.dtype.kind in "mM":
        values = (values - np.zeros((), values.dtype)) / np.timedelta64(1, "s")
    elif values.dtype.kind == "c" or (
        len(values) and column.nominal is None and _is_nominal(column)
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
        columns, listed = list(_columns(X)), options.get("categorical")
        listed = [] if listed is None else [listed] if np.isscalar(listed) else list(listed)
        names, declared = [column.name for column in columns], set()
        for key in listed:
            position = isinstance(key, Integral) and 0 <= int(key) < len(names)
            if isinstance(key, bool | np.bool_) or not (key in names or position):
                raise ValueError(
                    f"`categorical` lists {key!r}, which is no column's name or position."
                )
            declared.add(names.index(key) if key in names else key)
        self._scales = [
            self._learn(c, i in declared or _is_nominal(c)) for i, c in enumerate(columns)
        ]

    @staticmethod
    def _learn(column: _Column, nominal: bool) -> dict[Any, int] | tuple[float, float]:
        if nominal or not len(column.values):
            return {value: code for code, value in enumerate(dict.fromkeys(column.values.tolist()))}
        halves = _halves(column)
        return halves.min(), halves.max() - halves.min()

    def encode(self, X: Any) -> Coded:
        columns = list(_columns(X))
        if len(columns) != len(self._scales):
            raise ValueError(f"Expected {len(self._scales)} features, got {len(columns)}.")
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
    return check_rows(X, accept_sparse=True)
