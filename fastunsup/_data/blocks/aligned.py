"""Lazy answers for a shuffled Dask frame, which stay with their rows.

An ordinary Dask array has a graph of its own, and so would run the frame's shuffle again, in
another order. This one also holds its values as a step in the frame's plan, and hands Dask that
step whenever the two are computed together.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.dataframe.dask_expr._expr import are_co_aligned

from fastunsup_kernels.runtime import Array

from ..._base.lazy import is_dask

_OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
# Given no other Dask collection, each of these either keeps every row in place or ends the rows.
_ROW_METHODS = (
    *(f"__{side}{name}__" for name in _OPERATORS for side in ("", "r")),
    *(
        f"__{name}__"
        for name in [
            "eq",
            "ne",
            "lt",
            "le",
            "gt",
            "ge",
            "neg",
            "abs",
            "invert",
            "getitem",
            "array_ufunc",
        ]
    ),
    *[
        "astype",
        "round",
        "clip",
        "copy",
        "argmax",
        "argmin",
        "max",
        "min",
        "sum",
        "mean",
        "any",
        "all",
    ],
)
# `dask.persist` gives each collection a shuffle of its own, even two selections of one frame.
_PERSIST_ADVICE = (
    "After a merge, shuffle or sort, Dask would persist these values in another order than their "
    "rows. Persist the frame before the call that made them, or call their own persist() method."
)


def as_table(values: Array, index: Any = None) -> Any:
    return (pd.Series if values.ndim == 1 else pd.DataFrame)(values, index)


def _as_array(dtype: Any, table: Any) -> Array:
    return np.asarray(table, dtype)


def _concatenated(results: list[list[Any]], dtype: Any) -> Array:
    return np.concatenate([_as_array(dtype, table) for table in results[0]])


def _apply(name: str, args: Any, kwargs: Any, dtype: Any, table: Any) -> Any:
    values = _as_array(dtype, table)
    args = [values if arg is AlignedArray else arg for arg in args]
    return as_table(getattr(values, name)(*args, **kwargs), table.index)


class AlignedArray(da.Array):
    """`table` is a Dask series or frame of the same values, with the index of their rows."""

    table: Any
    _table_name: str

    @classmethod
    def of(cls, table: Any, like: Array) -> "AlignedArray":
        plain = table.map_partitions(partial(_as_array, like.dtype), meta=like)
        array = cls(plain.dask, plain.name, plain.chunks, meta=like)
        array.table = table
        array._table_name = array.name
        return array

    @property
    def is_aligned(self) -> bool:
        """Writing to a Dask array renames it, and leaves the table behind."""
        return self.name == self._table_name

    def __dask_exprs__(self) -> Any:
        return [self.table.expr] if self.is_aligned else None

    def __reduce__(self) -> Any:
        """A cluster's scheduler is sent the array, and asks it how to join the results."""
        return AlignedArray, super().__reduce__()[1], vars(self)

    def __dask_rebuild_from_exprs__(self, exprs: Any) -> Any:
        raise ValueError(_PERSIST_ADVICE)

    def __dask_postpersist__(self) -> Any:
        if self.is_aligned:
            raise ValueError(_PERSIST_ADVICE)
        return super().__dask_postpersist__()

    def persist(self, **kwargs: Any) -> Any:
        if not self.is_aligned:
            return super().persist(**kwargs)
        return self.of(self.table.persist(**kwargs), self._like)

    def to_dask_dataframe(self, columns: Any = None, index: Any = None, meta: Any = None) -> Any:
        """With the index of the rows' own frame, the result is a step in that frame's plan."""
        if not (self.is_aligned and is_dask(index) and are_co_aligned(index.expr, self.table.expr)):
            return super().to_dask_dataframe(columns, index, meta)
        if columns is None:
            return self.table
        if self.ndim == 2:
            return self.table.rename(columns=dict(enumerate(columns)))
        return self.table.rename(columns) if np.isscalar(columns) else self.table.to_frame(*columns)

    def __dask_postcompute__(self) -> Any:
        return (_concatenated, (self.dtype,)) if self.is_aligned else super().__dask_postcompute__()

    def __call__(self, frame: Any) -> Any:
        """`frame.assign` calls a value that can be called, and takes the column that it returns."""
        if not (is_dask(frame) and self.is_aligned and self.ndim == 1):
            plain = da.Array(self.dask, self.name, self.chunks, meta=self._meta)
            return frame.assign(column=plain)["column"] if is_dask(frame) else plain
        if not are_co_aligned(frame.expr, self.table.expr):
            raise ValueError(
                "These values belong to the rows of another Dask frame, whose order is not fixed: "
                "assign them to that frame, or persist() it before the call that made them."
            )
        return self.table

    @property
    def _like(self) -> Array:
        return np.empty((0, *self.shape[1:]), self.dtype)


def _keeping_rows(name: str) -> Callable[..., Any]:
    def method(self: AlignedArray, *args: Any, **kwargs: Any) -> Any:
        result = getattr(da.Array, name)(self, *args, **kwargs)
        # The class stands for the array itself, which a ufunc is given as an argument.
        others = [AlignedArray if arg is self else arg for arg in args]
        given = [*others, *kwargs.values()]
        given += [part for arg in given if isinstance(arg, tuple) for part in arg]
        if not (
            self.is_aligned
            and isinstance(result, da.Array)
            and result.ndim in (1, 2)
            and math.isnan(result.shape[0])
            and not any(map(is_dask, given))
        ):
            return result
        like = np.empty((0, *result.shape[1:]), result.dtype)
        step = partial(_apply, name, others, kwargs, self.dtype)
        table = self.table.map_partitions(step, meta=as_table(like), enforce_metadata=False)
        return AlignedArray.of(table, like)

    return method


for _name in _ROW_METHODS:
    setattr(AlignedArray, _name, _keeping_rows(_name))
