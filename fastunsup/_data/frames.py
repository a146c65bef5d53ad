"""Reading the frames of pandas, polars and pyarrow: their names, their rows and their numbers.

Numbers are read with each library's own calls, because narwhals' cost for each column would
exceed the whole of a prediction for one row. No library is imported here: a frame's own is loaded.
"""

import datetime as dt
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.intake import write_columns
from fastunsup_kernels.runtime import Array, allocate

from .._base.sklearn_internals import safe_indexing

# With fewer rows, one call that converts the whole frame is quicker than a call for each column.
_MIN_ROWS_BY_COLUMN = 2**13
# Columns that need converting are held this many at a time. Each group is a pass over the result.
_GROUP_SIZE = 32

_FLOAT64 = np.dtype(np.float64)
_TIMES = dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64
_INTEGERS = [f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
# The types that NumPy has too, by each library's names for them.
_POLARS_NAMES = {
    "Boolean": np.dtype(bool),
    **{name: np.dtype(name.lower()) for name in (*_INTEGERS, "Float32", "Float64")},
}
_ARROW_NAMES = {
    "halffloat": np.dtype(np.float16),
    "float": np.dtype(np.float32),
    "double": _FLOAT64,
    **{name.lower(): np.dtype(name.lower()) for name in (*_INTEGERS, "bool")},
}
_FRAME_TYPES = (
    ("pandas", "DataFrame"),
    ("polars", "DataFrame"),
    ("pyarrow", "Table"),
    ("pyarrow", "RecordBatch"),
)


def library_of(X: Any) -> str | None:
    """The name of the library whose frame this is, if it is one."""
    for library, kind in _FRAME_TYPES:
        if isinstance(X, getattr(sys.modules.get(library), kind, ())):
            return library
    return None


def frame_columns(X: Any) -> Any:
    """The column names, or None. A pyarrow table's `columns` are its values."""
    if hasattr(type(X), "column_names") and library_of(X) == "pyarrow":
        return X.column_names
    return getattr(X, "columns", None)


def is_frame(X: Any) -> bool:
    return library_of(X) is not None or nw.dependencies.is_into_dataframe(X)


def unbatched(X: Any) -> Any:
    """A pyarrow RecordBatch, which narwhals and scikit-learn do not know, as a table."""
    return sys.modules["pyarrow"].table(X) if library_of(X) == "pyarrow" else X


def as_narwhals(X: Any) -> Any:
    """For columns of any type, such as text and dates."""
    return nw.from_native(unbatched(X), eager_only=True)


def take_rows(X: Any, rows: Array) -> Any:
    """The rows at these positions, in a container of the same library."""
    if library_of(X) == "pyarrow":
        return unbatched(X).take(rows)
    return safe_indexing(X.tocsr() if sparse.issparse(X) else X, rows)


def is_arrow(kind: type) -> bool:
    return kind.__module__.startswith("pyarrow")


def python_values(values: Any) -> Any:
    """A pyarrow array or list as Python's own values; all else as it is.

    Iterating over one gives pyarrow's scalars, which equal no string or number.
    """
    if not is_arrow(type(values)) or library_of(values):
        return values
    return values.to_pylist() if hasattr(values, "to_pylist") else values.as_py()


def float_type(dtype: Any) -> Any:
    return np.float32 if dtype.kind == "f" and dtype.itemsize == 4 else np.float64


def _common_float(dtypes: Iterable[Any]) -> Any:
    """float32 only if that holds every column's values. None stands for any other type."""
    kinds = set(dtypes)
    return np.float64 if None in kinds or _FLOAT64 in kinds else float_type(np.result_type(*kinds))


def _time_error(place: str) -> ValueError:
    return ValueError(f"{place} holds dates or durations: convert them to numbers first.")


def _parse_objects(values: Array, place: str) -> Array:
    """A column of Python objects, in which None or NaN is a missing value."""
    kinds = set(map(type, values))
    if any(issubclass(kind, _TIMES) or hasattr(kind, "start_time") for kind in kinds):
        raise _time_error(place)
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        raise ValueError(f"Complex data not supported: {place} must hold real numbers.")
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place} must hold numbers: {error}") from None


def _parse_list(values: list[Any], place: str) -> Array:
    return _parse_objects(np.fromiter(values, object, len(values)), place)


def _stack(shape: tuple[int, int], dtype: Any, columns: Iterator[Array]) -> Array:
    out = allocate(shape, dtype)
    for left in range(0, shape[1], _GROUP_SIZE):
        write_columns(list(islice(columns, _GROUP_SIZE)), out, left)
    return out


def _read_each(read: Callable[[Any, str], Any], names: Any, columns: Any, name: str) -> Any:
    for label, column in zip(names, columns, strict=True):
        yield read(column, f"Column {label!r} of {name}")


def _pandas_dtypes(X: Any) -> set[Any]:
    """`X.dtypes` builds a Series, which alone would take as long as a prediction for one row."""
    return {block.dtype for block in X._mgr.blocks}


def _pandas_number_type(dtype: Any) -> Any:
    """NumPy's type for a column's values, or None if they are not plain numbers."""
    if getattr(dtype, "categories", None) is not None:
        dtype = dtype.categories.dtype
    elif hasattr(dtype, "pyarrow_dtype"):
        return _arrow_number_type(dtype.pyarrow_dtype)
    if dtype.kind not in "biuf":
        return None
    return getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))


def _pandas_column(values: Any, place: str) -> Array:
    dtype = values.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_column(values.__arrow_array__(), place)
    if dtype.kind in "mM":
        raise _time_error(place)
    if hasattr(dtype, "categories"):
        used = values.remove_unused_categories() if _pandas_number_type(dtype) is None else values
        return np.append(_pandas_column(used.categories.array, place), np.nan)[used.codes]
    if (number_type := _pandas_number_type(dtype)) is None:
        missing = sys.modules["pandas"].isna(values)
        return _parse_objects(np.where(missing, np.nan, np.asarray(values, object)), place)
    if isinstance(values, np.ndarray):
        return values
    if values.isna().any():
        return values.to_numpy(float_type(number_type), na_value=np.nan)
    return values.to_numpy(number_type)


def _is_zero_filled(dtype: Any) -> bool:
    """Whether a column is sparse, and what it leaves out is zero. pandas' default is NaN."""
    fill = getattr(dtype, "fill_value", None)
    return isinstance(fill, int | float | np.generic) and dtype.kind in "biuf" and not fill


def is_sparse_frame(X: Any) -> bool:
    """Whether most of a frame's columns store only their non-zeros."""
    if library_of(X) != "pandas":
        return False
    blocks = X._mgr.blocks  # a sparse column has one to itself
    half = len(X.columns) / 2
    return len(blocks) > half and sum(_is_zero_filled(block.dtype) for block in blocks) > half


def _pandas_entries(values: Any, place: str) -> tuple[Array, Array]:
    if _is_zero_filled(values.dtype):
        return values.sp_index.to_int_index().indices, values.sp_values
    numbers = _pandas_column(values, place)
    rows = np.flatnonzero(numbers)
    return rows, numbers[rows]


def _from_pandas(X: Any, name: str, accept_sparse: bool) -> Any:
    dtypes = _pandas_dtypes(X)
    if len(dtypes) == 1 and isinstance(only := min(dtypes), np.dtype) and only.kind in "biuf":
        return X.to_numpy()
    number_types = list(map(_pandas_number_type, dtypes))
    dtype = _common_float(number_types)
    columns = X._iter_column_arrays()  # `items` would wrap each in a Series
    if accept_sparse and is_sparse_frame(X):
        entries = _read_each(_pandas_entries, X.columns.tolist(), columns, name)
        rows, values = zip(*entries, strict=True)
        starts = np.cumsum([0, *map(len, rows)])
        index_type = sparse.get_index_dtype(maxval=max(starts[-1], *X.shape))
        parts = np.concatenate(values, dtype=dtype), np.concatenate(rows, dtype=index_type)
        return sparse.csc_array((*parts, starts.astype(index_type)), X.shape).tocsr()
    if len(X) < _MIN_ROWS_BY_COLUMN and all(kind.kind in "biuf" for kind in dtypes):
        return X.to_numpy(dtype, na_value=np.nan)
    return _stack(X.shape, dtype, _read_each(_pandas_column, X.columns.tolist(), columns, name))


def _arrow_number_type(kind: Any) -> Any:
    if sys.modules["pyarrow"].types.is_dictionary(kind):
        kind = kind.value_type
    return _ARROW_NAMES.get(str(kind))


def _arrow_column(values: Any, place: str) -> Array:
    kind = values.type
    if (type_name := str(kind)) in _ARROW_NAMES:
        if type_name == "bool" and values.null_count:  # these would come as objects
            values = values.cast("float32")
        if getattr(values, "num_chunks", 0) == 1:
            values = values.chunk(0)
        return values.to_numpy(zero_copy_only=False)
    types = sys.modules["pyarrow"].types
    if types.is_dictionary(kind):
        return _arrow_column(values.cast(kind.value_type), place)
    if types.is_temporal(kind):
        raise _time_error(place)
    if types.is_decimal(kind):  # a direct cast is not correctly rounded
        return _arrow_column(values.cast("string").cast("float64"), place)
    return _parse_list(values.to_pylist(), place)


def _from_arrow(X: Any, name: str, accept_sparse: bool) -> Array:
    dtype = _common_float(map(_arrow_number_type, set(X.schema.types)))
    return _stack(X.shape, dtype, _read_each(_arrow_column, X.column_names, X.columns, name))


def _polars_column(values: Any, place: str) -> Array:
    kind = values.dtype
    if kind.is_temporal():
        raise _time_error(place)
    if type(kind).__name__ in _POLARS_NAMES and not values.has_nulls():
        return values.to_numpy()
    if kind.is_numeric() or type(kind).__name__ == "Boolean":
        return values.cast(float).to_numpy()
    return _parse_list(values.to_list(), place)


def _from_polars(X: Any, name: str, accept_sparse: bool) -> Array:
    number_types = [_POLARS_NAMES.get(kind.__name__) for kind in set(map(type, X.dtypes))]
    if len(X) < _MIN_ROWS_BY_COLUMN and all(kind is not None for kind in number_types):
        if len(number_types) > 1:
            return X.to_numpy().astype(_common_float(number_types), copy=False)
        if number_types[0] != np.bool_:
            return X.to_numpy()
        return X.cast(sys.modules["polars"].Float64).to_numpy()  # null booleans would be objects
    columns = _read_each(_polars_column, X.columns, X.get_columns(), name)
    return _stack(X.shape, _common_float(number_types), columns)


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}


def read_numbers(X: Any, library: str, name: str, accept_sparse: bool) -> Any:
    """A frame as a 2D array of numbers with NaN for its nulls, or as CSR if it is mostly sparse."""
    if 0 in (shape := X.shape):
        return np.empty(shape)
    return _READERS[library](X, name, accept_sparse)
