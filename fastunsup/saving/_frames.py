"""The values of pandas and polars that models can hold: as parameters, categories and medoids."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# From a value to its parts, and back.
Tag = tuple[Callable[[Any], Any], Callable[..., Any]]

_POLARS_PLAIN = {
    "Boolean", "Binary", "Categorical", "Date", "Float32", "Float64", "Null", "Object", "String",
    "Time", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)),
}  # fmt: skip
_POLARS_OPTIONS = {
    "Datetime": ("time_unit", "time_zone"),
    "Decimal": ("precision", "scale"),
    "Duration": ("time_unit",),
    "Enum": ("categories",),
}


def _pandas() -> Any:
    return import_module("pandas")


def _polars() -> Any:
    return import_module("polars")


def _pandas_values(column: Any) -> tuple[Any, ...]:
    dtype = column.dtype
    kind = (dtype.categories, dtype.ordered) if dtype.name == "category" else dtype.name
    return column.tolist(), kind, column.name


def _pandas_index(values: list[Any], kind: Any, name: Any) -> Any:
    dtype = kind if isinstance(kind, str) else _pandas().CategoricalDtype(*kind)
    return _pandas().Index(values, dtype=dtype, name=name, tupleize_cols=False)


def _pandas_series(index: Any, *parts: Any) -> Any:
    values = _pandas_index(*parts)
    return _pandas().Series(values, index, values.dtype)


def _pandas_frame(index: Any, names: Any, *columns: Any) -> Any:
    table = _pandas().concat([column.reset_index(drop=True) for column in columns], axis=1)
    return table.set_axis(index).set_axis(names, axis=1)


def _polars_values(series: Any) -> tuple[Any, ...]:
    kind = series.dtype.base_type().__name__
    if kind not in _POLARS_PLAIN and kind not in _POLARS_OPTIONS:
        raise TypeError(f"Cannot save the column {series.name!r}, of type {series.dtype}.")
    options = [getattr(series.dtype, name) for name in _POLARS_OPTIONS.get(kind, ())]
    # Python's own times would drop the nanoseconds.
    values = series.to_physical() if series.dtype.is_temporal() else series
    return series.name, values.to_list(), kind, *options


def _polars_series(name: str, values: list[Any], kind: str, *options: Any) -> Any:
    if kind not in _POLARS_PLAIN and kind not in _POLARS_OPTIONS:
        raise ValueError(f"a column has the unknown type {kind!r}.")
    dtype = getattr(_polars(), kind)(*options)
    if dtype.is_temporal():
        return _polars().Series(name, values, _polars().Int64).cast(dtype)
    return _polars().Series(name, values, dtype)


def _timestamp(moment: Any, zone: Any) -> Any:
    stamp = _pandas().Timestamp(moment)
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)


FRAME_TAGS: dict[str, Tag] = {
    "pandas.NAType": (lambda _: (), lambda: _pandas().NA),
    "pandas.NaTType": (lambda _: (), lambda: _pandas().NaT),
    "pandas.Timestamp": (lambda t: (t.to_datetime64(), t.tzinfo), _timestamp),
    "pandas.Timedelta": (lambda t: [t.to_timedelta64()], lambda t: _pandas().Timedelta(t)),
    "pandas.Period": (
        lambda p: (p.ordinal, p.freqstr),
        lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    ),
    "pandas.Interval": (lambda i: (i.left, i.right, i.closed), lambda *i: _pandas().Interval(*i)),
    "pandas.MultiIndex": (
        lambda index: [index.get_level_values(level) for level in range(index.nlevels)],
        lambda *levels: _pandas().MultiIndex.from_arrays(levels),
    ),
    "pandas.Index": (_pandas_values, _pandas_index),
    "pandas.Series": (lambda series: (series.index, *_pandas_values(series)), _pandas_series),
    "pandas.DataFrame": (
        lambda frame: (frame.index, frame.columns, *(column for _, column in frame.items())),
        _pandas_frame,
    ),
    "polars.Series": (_polars_values, _polars_series),
    "polars.DataFrame": (lambda frame: frame.get_columns(), lambda *c: _polars().DataFrame(c)),
}


def frame_tag(value: Any) -> str | None:
    names = (f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(value).__mro__)
    return next((name for name in names if name in FRAME_TAGS), None)
