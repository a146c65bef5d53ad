"""Reading a table of numbers, categories, dates and missing values, a column at a time."""

from collections.abc import Iterator
from datetime import UTC, date, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from .frames import as_narwhals, frame_columns, is_frame
from .validation import refuse_dask, refuse_mapping


class Column(NamedTuple):
    name: Any
    known: Array  # a mask of the rows that have a value
    values: Array  # of those rows
    nominal: bool | None  # None for Python objects, whose own types decide


def is_missing(value: Any) -> bool:
    same = value == value  # pandas.NA answers with itself
    return value is None or not (isinstance(same, bool | np.bool_) and same)


def _as_array(values: Array) -> Array:
    """Decimals, dates, periods and durations that came as Python objects, as NumPy's own types."""
    kinds = set(map(type, values))
    if Decimal in kinds and kinds <= {Decimal, int, float}:
        return values.astype(float)
    if kinds and all(hasattr(kind, "start_time") for kind in kinds):  # pandas' periods
        return np.array([period.start_time for period in values], "M8[us]")
    if kinds and all(issubclass(kind, date) for kind in kinds):
        naive = (
            v.astimezone(UTC).replace(tzinfo=None) if getattr(v, "tzinfo", None) else v
            for v in values
        )
        return np.array(list(naive), "M8[us]")
    if kinds == {np.datetime64}:
        return values.astype("M8[us]")
    if kinds and all(issubclass(kind, timedelta | np.timedelta64) for kind in kinds):
        return values.astype("m8[us]")
    return values


def in_seconds(times: Array) -> Array:
    """Durations, or dates since 1970, as floats."""
    return (times - np.zeros((), times.dtype)) / np.timedelta64(1, "s")


def _column(name: Any, values: Array, nominal: bool | None) -> Column:
    if values.dtype.kind == "O":
        known = ~np.fromiter(map(is_missing, values), bool, len(values))
        values = values[known] if nominal else _as_array(values[known])
    else:
        known = values == values
        values = values[known]
    if values.dtype.kind != "O":
        nominal = nominal or values.dtype.kind in "bSUT"
    return Column(name, known, values, nominal)


def read_columns(X: Any) -> Iterator[Column]:
    refuse_dask(X)
    refuse_mapping(X)
    if is_frame(X):
        for series in as_narwhals(X).iter_columns():
            known = ~series.is_null().to_numpy()
            kind = series.dtype
            if kind == nw.Datetime and kind.time_zone:
                series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            nominal = True if kind in (nw.Categorical, nw.Enum, nw.Boolean) else None
            column = _column(series.name, series.drop_nulls().to_numpy(), nominal)
            known[known] = column.known
            yield column._replace(known=known)
        return
    if sparse.issparse(X):
        raise TypeError(
            "Sparse data was passed, but dense data is required for a table of mixed types."
        )
    if np.ma.is_masked(X):
        X = np.where(np.ma.getmaskarray(X), None, X)
    table = np.asarray(X, None if isinstance(X, np.ndarray) else object)
    if table.ndim != 2 or not table.size:
        raise ValueError(f"Expected a table with rows of equal length, got shape {table.shape}.")
    for position, values in enumerate(table.T):
        yield _column(position, values, None)


def declared_levels(X: Any) -> dict[int, tuple[list[Any], bool]]:
    """By position, the categories of a frame's columns that list theirs, and whether they rank.

    A polars Enum is how any fixed set of categories is held, so its order need not mean anything.
    """
    found = {}
    for position, series in enumerate(as_narwhals(X).iter_columns() if is_frame(X) else ()):
        if series.implementation.is_polars():
            if series.dtype == nw.Enum:
                found[position] = list(series.dtype.categories), False
        elif series.dtype in (nw.Categorical, nw.Enum):
            native = series.to_native()
            if hasattr(getattr(native, "dtype", None), "pyarrow_dtype"):  # it has no `cat`
                series = nw.from_native(native.array.__arrow_array__(), series_only=True)
            if nw.is_ordered_categorical(series):
                found[position] = series.cat.get_categories().to_numpy().tolist(), True
    return found


def is_nominal(column: Column) -> bool:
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


def column_names(X: Any, d: int, given: Any = None) -> list[str]:
    """`given`, or else a frame's own, or else x0, x1 and so on."""
    names = frame_columns(X) if given is None else given
    names = [f"x{j}" for j in range(d)] if names is None else list(map(str, names))
    if len(names) != d:
        raise ValueError(f"feature_names has {len(names)} names, but there are {d} features.")
    return names


def column_position(key: Any, names: list[Any], option: str) -> int:
    """Of the column that `option` gives by its name, or else by its position."""
    if not isinstance(key, bool | np.bool_):
        if key in names:
            return names.index(key)
        if isinstance(key, Integral) and 0 <= int(key) < len(names):
            return int(key)
    raise ValueError(f"`{option}` lists {key!r}, which is no column's name or position.")


def listed_keys(keys: Any) -> list[Any]:
    """An option may give no column, one, or several."""
    return [] if keys is None else [keys] if np.isscalar(keys) else list(keys)


def categorical_positions(categorical: Any, names: list[Any]) -> set[int]:
    return {column_position(key, names, "categorical") for key in listed_keys(categorical)}
