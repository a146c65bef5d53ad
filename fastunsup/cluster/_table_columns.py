"""The columns of a mixed table, read with each library's own calls.

Python sees only the distinct values of a column of categories, and never each row of one.
"""

import sys
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.copies import are_first, distinct_numbers
from fastunsup_kernels.runtime import Array

from .._data.frames import as_narwhals, is_frame, library_of, unbatched
from .._data.validation import check_rows

_PLAIN_NUMBERS = {float, int, np.float64, np.int64, type(None)}


class ArrayColumn:
    """A column of an array. Its subclasses hold those of frames."""

    def __init__(self, name: Any, values: Any) -> None:
        self.name = name
        self.values = values

    @staticmethod
    def assemble(names: list[Any], columns: list[Any]) -> Any:
        """A table of this kind, from NumPy arrays and the results of `take`."""
        kinds = {column.dtype.kind for column in columns}
        exact = kinds <= set("fiu") and all(  # a float could not hold a long code
            column.dtype.kind == "f" or np.abs(column).max() < 2**53 for column in columns
        )
        if exact or len(kinds) == 1:
            return np.column_stack(columns)
        return np.column_stack([column.astype(object) for column in columns])

    def numbers(self) -> Array | None:
        """With NaN where missing, if they are plainly numbers."""
        kind = self.values.dtype.kind
        plain = kind in "fiu" or (kind == "O" and set(map(type, self.values)) <= _PLAIN_NUMBERS)
        return np.asarray(self.values, float if kind == "O" else None) if plain else None

    def times(self) -> Any:
        """A table of this column alone, if its type is that of dates or durations."""
        return self.values[:, None] if self.values.dtype.kind in "mM" else None

    def is_categorical(self) -> bool:
        """Whether its type says so, whatever the values."""
        return False

    def factorize(self) -> tuple[Array, list[Any]]:
        """Each row's place among the distinct values, and those in the order of their first rows.

        A missing value is either one of them, or has the place -1.
        """
        if self.values.dtype.kind in "OT":
            return _factorize_objects(self.values.tolist())
        _, firsts, places = np.unique(self.values, return_index=True, return_inverse=True)
        order = firsts.argsort()
        return order.argsort()[places], self.values[firsts[order]].tolist()

    def take(self, rows: Array) -> Any:
        return self.values.take(rows)


def _factorize_objects(values: list[Any]) -> tuple[Array, list[Any]]:
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(places.__getitem__, values), np.intp, len(values)), list(places)


class _PandasColumn(ArrayColumn):
    @staticmethod
    def assemble(names: list[Any], columns: list[Any]) -> Any:
        frame = sys.modules["pandas"].DataFrame(dict(enumerate(columns)))
        frame.columns = names
        return frame

    def numbers(self) -> Array | None:
        if isinstance(self.values, np.ndarray):
            return super().numbers()
        dtype = self.values.dtype
        if dtype.kind not in "fiu":
            return None
        single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
        return self.values.to_numpy(np.float32 if single else np.float64, na_value=np.nan)

    def times(self) -> Any:
        return self.assemble(["times"], [self.values]) if self.values.dtype.kind in "mM" else None

    def is_categorical(self) -> bool:
        arrow_type = str(getattr(self.values.dtype, "pyarrow_dtype", ""))
        return self.values.dtype.name == "category" or arrow_type.startswith("dictionary")

    def factorize(self) -> tuple[Array, list[Any]]:
        if hasattr(self.values.dtype, "pyarrow_dtype"):
            return _ArrowColumn(self.name, self.values.__arrow_array__()).factorize()
        places, distinct = sys.modules["pandas"].factorize(self.values)
        return places, distinct.tolist()


class _PolarsColumn(ArrayColumn):
    @staticmethod
    def assemble(names: list[Any], columns: list[Any]) -> Any:
        return sys.modules["polars"].DataFrame(dict(zip(names, columns, strict=True)))

    def numbers(self) -> Array | None:
        dtype = self.values.dtype
        if not dtype.is_numeric():
            return None
        return (self.values if dtype.is_float() else self.values.cast(float)).to_numpy()

    def times(self) -> Any:
        timed = type(self.values.dtype).__name__ in ("Date", "Datetime", "Duration")
        return self.values.to_frame() if timed else None

    def is_categorical(self) -> bool:
        return type(self.values.dtype).__name__ in ("Categorical", "Enum")

    def factorize(self) -> tuple[Array, list[Any]]:
        pl = sys.modules["polars"]
        if self.values.dtype in (pl.Object, pl.Null):
            return _factorize_objects(self.values.to_list())
        numbered = self.values.to_frame("value").with_row_index("row")
        firsts = numbered.select(pl.col("row").first().over("value")).to_series().to_numpy()
        return distinct_numbers(firsts), self.take(np.flatnonzero(are_first(firsts))).to_list()

    def take(self, rows: Array) -> Any:
        return self.values.gather(rows)


class _ArrowColumn(ArrayColumn):
    @staticmethod
    def assemble(names: list[Any], columns: list[Any]) -> Any:
        return sys.modules["pyarrow"].table(columns, names)

    def numbers(self) -> Array | None:
        types = sys.modules["pyarrow"].types
        plain = types.is_integer(self.values.type) or types.is_floating(self.values.type)
        return self.values.to_numpy() if plain else None

    def times(self) -> Any:
        timed = str(self.values.type).startswith(("date", "timestamp", "duration"))
        return self.assemble(["times"], [self.values]) if timed else None

    def is_categorical(self) -> bool:
        return sys.modules["pyarrow"].types.is_dictionary(self.values.type)

    def factorize(self) -> tuple[Array, list[Any]]:
        values = self.values
        if self.is_categorical():
            values = values.cast(values.type.value_type)
        if values.type.num_fields or values.null_count == len(values):  # Arrow cannot code these
            return _factorize_objects(values.to_pylist())
        coded = values.dictionary_encode().combine_chunks()
        return coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist()


def _as_array(X: Any) -> Array:
    table = X
    if np.ma.is_masked(X):
        table = np.where(np.ma.getmaskarray(X), None, X)
    elif not sparse.issparse(X):
        table = np.asarray(X, object if isinstance(X, list | tuple) else None)
    if sparse.issparse(X) or table.ndim != 2 or not table.size or table.dtype.kind == "c":
        check_rows(X, allow="all")  # raises the usual message, if there is one
        raise ValueError(f"Expected a table with rows of equal length, got shape {table.shape}.")
    return table


def split_columns(X: Any) -> list[ArrayColumn]:
    """There is at least one column, of at least one row."""
    if not is_frame(X):
        return [ArrayColumn(j, values) for j, values in enumerate(_as_array(X).T)]
    X = unbatched(X) if library_of(X) else as_narwhals(X).to_pandas()
    if 0 in X.shape:
        check_rows(X)  # raises the usual message
    if library_of(X) == "pandas":
        return list(map(_PandasColumn, X.columns.tolist(), X._iter_column_arrays()))
    if library_of(X) == "polars":
        return list(map(_PolarsColumn, X.columns, X.get_columns()))
    return list(map(_ArrowColumn, X.column_names, X.columns))
