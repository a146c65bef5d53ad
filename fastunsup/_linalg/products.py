"""Projections of validated rows, dense or sparse, and what a projection misses."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastunsup_kernels.blocks.linear.project import project_rows, recenter_rows, sparse_product
from fastunsup_kernels.blocks.magnitude import LARGEST_SINGLE
from fastunsup_kernels.runtime import Array, allocate, read_only

from .._data.validation import UNWEIGHTED, ValidatedArray, as_floats, check_result, densified

_NO_ERRORS = np.empty(0)
# Sparse rows are made dense this many values at a time.
_CHUNK_VALUES = 2**21


def dense_chunks(X: Any, min_rows: int = 1) -> Iterator[tuple[slice, Array]]:
    """Consecutive rows as float64."""
    step = max(_CHUNK_VALUES // X.shape[1], min_rows)
    for top in range(0, X.shape[0], step):
        yield slice(top, top + step), densified(X[top : top + step], np.float64)


def _operands(rows: ValidatedArray, origin: Array, encoder: Array) -> tuple[Any, Any]:
    """The dtype to work in, and that of the result. Users can assign a model's arrays."""
    d = rows.X.shape[1]
    if origin.shape != (d,) or encoder.shape[1:] != (d,):
        raise ValueError(
            f"X has {d} features, but the model's arrays have shapes {origin.shape} and "
            f"{encoder.shape}."
        )
    result = np.float32 if rows.X.dtype.itemsize == 4 == encoder.itemsize else np.float64
    return result if rows.largest <= LARGEST_SINGLE else np.float64, result


def project(rows: ValidatedArray, origin: Array, encoder: Array) -> Array:
    """``(X - origin) @ encoder.T``."""
    X = rows.X
    dtype, result = _operands(rows, origin, encoder)
    out = allocate((X.shape[0], len(encoder)), dtype)
    if isinstance(X, np.ndarray):
        X = as_floats(X, dtype)
        origin = as_floats(origin, dtype)
        encoder = as_floats(encoder, dtype)
        project_rows(X, origin, encoder, encoder, UNWEIGHTED, out, _NO_ERRORS)
    else:
        centered = origin.any()
        offsets = np.zeros(len(encoder))
        if centered:
            offsets = np.einsum("kd,d->k", encoder, origin, dtype=float)
        matrix = as_floats(encoder.T, dtype)
        sparse_product(X, matrix, np.ones(len(out)), offsets, out)
        if centered:
            recenter_rows(X, as_floats(origin, np.float64), matrix, out)
    return out if rows.largest <= LARGEST_SINGLE else check_result(out, result)


def squared_errors(
    rows: ValidatedArray, origin: Array, encoder: Array, decoder: Array, units: Array
) -> Array:
    """What `decoder` misses of each row, and its projection, times `units`, squared and summed."""
    n = rows.X.shape[0]
    dense = isinstance(rows.X, np.ndarray)
    dtype = _operands(rows, origin, encoder)[0]
    if decoder.shape != encoder.shape or len(units) != sum(encoder.shape):
        raise ValueError("The model's arrays no longer have the shapes that were fitted.")
    dtype = dtype if dense else np.float64
    errors = np.empty(n)
    no_codes = np.empty((0, 0), dtype)
    model = (
        as_floats(origin, dtype),
        as_floats(encoder, dtype),
        as_floats(decoder, dtype),
        read_only(units),
    )
    for part, X in [(slice(n), as_floats(rows.X, dtype))] if dense else dense_chunks(rows.X):
        project_rows(X, *model, no_codes, errors[part])
    if not math.isfinite(errors[0] if n == 1 else errors.max()):
        raise ValueError("A result is too large for float64: rescale the data.")
    return errors
