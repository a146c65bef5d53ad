"""The values of pandas, polars and pyarrow that models hold: parameters, categories and medoids."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

# From a value to its parts, and back.
Tag = tuple[Callable[[Any], Any], Callable[..., Any]]

_POLARS_PLAIN = {
    "Boolean", "Binary", "Categorical", "Date", "Float16", "Float32", "Float64", "Null", "Object",
    "String", "Time", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64, 128)),
}  # fmt: skip
_POLARS_OPTIONS = {
    "Datetime": ("time_unit", "time_zone"),
    "Decimal": ("precision", "scale"),
    "Duration": ("time_unit",),
    "Enum": ("categories",),
}
_ARROW_MAKERS = {
    "dictionary", "timestamp", "type_for_alias", *(f"decimal{bits}" for bits in (32, 64, 128, 256)),
}  # fmt: skip


def _pandas() -> Any:
    return import_module("pandas")


def _polars() -> Any:
    return import_module("polars")


def _pyarrow() -> Any:
    return import_module("pyarrow")


def _pandas_values(column: Any) -> tuple[Any, ...]:
    dtype = column.dtype
    if isinstance(dtype, _pandas().ArrowDtype):
        return column.array.__arrow_array__(), dtype, column.name
    if dtype.name == "category":
        return column.tolist(), (dtype.categories, dtype.ordered), column.name
    # A sparse type's name does not give its fill value back.
    kind = dtype if isinstance(dtype, _pandas().SparseDtype) else dtype.name
    return column.tolist(), kind, column.name


def _pandas_dtype(kind: Any) -> Any:
    return _pandas().CategoricalDtype(*kind) if isinstance(kind, tuple) else kind


def _pandas_index(values: list[Any], kind: Any, name: Any) -> Any:
    return _pandas().Index(values, dtype=_pandas_dtype(kind), name=name, tupleize_cols=False)


def _pandas_series(index: Any, values: Any, kind: Any, name: Any) -> Any:
    return _pandas().Series(values, dtype=_pandas_dtype(kind), name=name).set_axis(index)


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


def _arrow_type_parts(kind: Any) -> tuple[Any, ...]:
    types = _pyarrow().types
    if types.is_dictionary(kind):
        return "dictionary", kind.index_type, kind.value_type, kind.ordered
    if types.is_timestamp(kind):
        return "timestamp", kind.unit, kind.tz
    if types.is_decimal(kind):
        return f"decimal{kind.bit_width}", kind.precision, kind.scale
    try:
        _pyarrow().type_for_alias(str(kind))
    except ValueError:
        raise TypeError(f"Cannot save a column of the Arrow type {kind}.") from None
    return "type_for_alias", str(kind)


def _arrow_type(maker: str, *options: Any) -> Any:
    if maker not in _ARROW_MAKERS:
        raise ValueError(f"a column has the unknown type {maker!r}.")
    return getattr(_pyarrow(), maker)(*options)


def _arrow_storage(kind: Any) -> Any:
    """The type in which values are listed. Python's own times would drop the nanoseconds."""
    types = _pyarrow().types
    kind = kind.value_type if types.is_dictionary(kind) else kind
    return _pyarrow().type_for_alias(f"int{kind.bit_width}") if types.is_temporal(kind) else kind


def _arrow_values(column: Any) -> tuple[Any, ...]:
    _arrow_type_parts(column.type)  # refuses nested types
    plain = column.cast(getattr(column.type, "value_type", column.type))
    return column.type, plain.cast(_arrow_storage(column.type)).to_pylist()


def _arrow_column(kind: Any, values: list[Any]) -> Any:
    column = _pyarrow().chunked_array([values], _arrow_storage(kind))
    if _pyarrow().types.is_dictionary(kind):
        column = column.cast(kind.value_type).dictionary_encode()
    return column.cast(kind)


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
    "pandas.SparseDtype": (
        lambda kind: (kind.subtype.name, kind.fill_value),
        lambda *parts: _pandas().SparseDtype(*parts),
    ),
    "pandas.ArrowDtype": (lambda kind: [kind.pyarrow_dtype], lambda t: _pandas().ArrowDtype(t)),
    "pyarrow.DataType": (_arrow_type_parts, _arrow_type),
    "pyarrow.ChunkedArray": (_arrow_values, _arrow_column),
    "pyarrow.Table": (
        lambda table: (table.column_names, *table.columns),
        lambda names, *columns: _pyarrow().table(list(columns), names),
    ),
    "polars.Series": (_polars_values, _polars_series),
    "polars.DataFrame": (lambda frame: frame.get_columns(), lambda *c: _polars().DataFrame(c)),
}


def frame_tag(value: Any) -> str | None:
    names = (f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(value).__mro__)
    return next((name for name in names if name in FRAME_TAGS), None)
