"""The one way in for data: whatever users bring becomes what the kernels expect.

That is a finite, read-only, C-contiguous array of float32 or float64, or a CSR matrix with sorted,
distinct indices and no stored zeros. It may share memory with the caller's data.
"""

import copy
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array

from fastunsup_kernels.blocks.intake import by_rows, is_canonical
from fastunsup_kernels.blocks.magnitude import LARGEST, SMALLEST, largest_magnitude, largest_not_nan
from fastunsup_kernels.runtime import Array, allocate, read_only, require_memory

from .._base.lazy import is_dask
from .._base.sklearn_internals import check_feature_names
from .frames import float_type, frame_columns, library_of, read_numbers, unbatched

# Weights further than this from 1 could overflow or underflow a sum of weighted squares.
_WEIGHT_RANGE = 1e30
# From this many values, a kernel turns columns into rows sooner than NumPy does.
_MIN_TRANSPOSED = 2**16


_FLOATS = np.dtype(np.float64), np.dtype(np.float32)

# Kernels read empty weights as all ones.
UNWEIGHTED = read_only(np.empty(0))


def stored_bytes(X: Any) -> int:
    return X.nbytes if isinstance(X, np.ndarray) else X.data.nbytes + X.indices.nbytes


class ValidatedArray(NamedTuple):
    X: Any
    largest: float  # the largest absolute value

    @property
    def dtype(self) -> Any:
        """That of results."""
        return self.X.dtype

    def astype(self, dtype: Any) -> "ValidatedArray":
        return ValidatedArray(as_floats(self.X, dtype), self.largest)

    def take(self, indices: Array) -> "ValidatedArray":
        X = self.X[indices]
        return ValidatedArray(X if sparse.issparse(X) else read_only(X), self.largest)

    def copy(self, given: Any = None) -> "ValidatedArray":
        """Rows that no write to the caller's array, `given`, can change. These may be so."""
        if isinstance(given, np.ndarray) and not np.may_share_memory(given, self.X):
            return self
        require_memory(stored_bytes(self.X), "The model's copy of the rows")
        return self._replace(X=self.X.copy())


class Halves(ValidatedArray):
    """float16 rows held as float32, for a search, which measures in float64 whatever it holds."""

    @property
    def dtype(self) -> Any:
        return np.dtype(np.float64)


def keeping_halves(read: Callable[[Any], ValidatedArray], X: Any) -> ValidatedArray:
    """`read`, without the float64 copy of float16 rows."""
    if isinstance(X, np.ndarray) and X.dtype == np.float16:
        return Halves(*read(X.astype(np.float32)))
    return read(X)


def as_floats(X: Any, dtype: Any) -> Any:
    """Validated rows as `dtype`, copied only if they have to be."""
    if isinstance(X, np.ndarray):
        if (flags := X.flags).c_contiguous and not flags.writeable and X.dtype == dtype:
            return np.asarray(X)
        if not flags.c_contiguous or X.dtype != dtype:
            require_memory(X.size * np.dtype(dtype).itemsize, "A converted copy of the rows")
        if X.size > _MIN_TRANSPOSED and flags.fnc and X.ndim == 2 and X.dtype == dtype:
            X = by_rows(X)
        return read_only(np.ascontiguousarray(X, dtype))
    return X.astype(dtype, copy=False)


def densified(X: Any, dtype: Any) -> Array:
    """As `as_floats`, for kernels that take only dense rows."""
    if sparse.issparse(X):
        X = X.astype(dtype, copy=False).toarray(out=allocate(X.shape, dtype))
    return as_floats(X, dtype)


def dense_rows(X: Any, indices: Any) -> Array:
    """A copy of some rows."""
    return X[indices] if isinstance(X, np.ndarray) else X[indices].toarray()


def refuse_dask(X: Any, reader: str = "This call") -> None:
    if is_dask(X):
        raise TypeError(
            f"{reader} cannot be distributed, and will not gather a Dask collection unasked: "
            "pass its compute() if it fits in memory, or a sample of it."
        )


def refuse_unordered(values: Any, name: str) -> None:
    """For one value a row, given beside rows that are in memory."""
    if not is_dask(values):
        return
    from .shuffles import has_fixed_order

    if not has_fixed_order(values):
        raise ValueError(
            f"After a merge, shuffle or sort, Dask's rows have no fixed order, so {name} cannot be "
            f"matched to X. Compute them together: dask.compute(X, {name})."
        )


def refuse_mapping(X: Any, name: str = "X") -> None:
    if isinstance(X, Mapping) and not sparse.issparse(X):  # a DOK matrix is a dict
        raise TypeError(
            f"{name} is a {type(X).__name__}, but must be a table with a row for each sample: "
            "pass pandas.DataFrame(mapping) for columns, or pandas.DataFrame([mapping]) for a row."
        )


def _dense(X: Any, name: str) -> Array:
    array = X
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype in _FLOATS:
        flags = X.flags
        if flags.c_contiguous and flags.aligned:
            return read_only(X)
    if type(X) is not np.ndarray:
        refuse_dask(X)
        refuse_mapping(X, name)
        if np.ma.is_masked(X):
            raise ValueError(f"{name} has masked entries: fill or drop them first.")
        array = np.empty(0)
        with suppress(TypeError, ValueError):  # check_array explains these below
            array = X.to_numpy() if hasattr(X, "to_numpy") else np.asarray(X)
    if array.dtype.kind in "mM":
        raise ValueError(f"{name} holds dates or durations: convert them to numbers first.")
    if array.ndim != 2 or array.dtype.kind not in "fiub" or not array.size:
        dtypes = [np.float64, np.float32]
        array = check_array(X, dtype=dtypes, ensure_all_finite=False, input_name=name)
    if not array.flags.aligned:
        array = array.copy()
    return as_floats(array, float_type(array.dtype))


def check_structure(matrix: Any) -> None:
    """Of a CSR or CSC matrix. SciPy skips the row starts if the last says that it is empty."""
    matrix.check_format(full_check=True)
    if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
        raise ValueError("A sparse matrix's indptr must be a non-decreasing sequence.")


def _is_ready(X: Any) -> bool:
    parts = X.data, X.indices, X.indptr
    typed = X.dtype == float_type(X.dtype) and X.indices.dtype == X.indptr.dtype == np.int32
    return (
        typed and all(p.ndim == 1 and p.flags.forc for p in parts) and is_canonical(*parts, X.shape)
    )


def _sparse(X: Any, name: str, keep_zeros: bool) -> Any:
    if X.ndim != 2 or X.dtype.kind == "c" or 0 in X.shape:
        check_array(X, accept_sparse=True, input_name=name)  # raises the usual message
    if X.shape[1] >= 2**31:
        raise ValueError(f"Sparse {name} may have at most 2**31 - 1 columns, got {X.shape[1]}.")
    if X.format == "csr" and _is_ready(X):
        return copy.copy(X)  # SciPy notes on a matrix what it learns of it
    if X.format in ("csr", "csc"):
        # A new wrapper, as checking may rewrite a matrix's attributes.
        X = type(X)((X.data, X.indices, X.indptr), X.shape)
        check_structure(X)
    if X.format != "csr" or X.dtype not in _FLOATS:
        entry = 4 + np.dtype(float_type(X.dtype)).itemsize
        require_memory(X.nnz * entry, "A CSR copy of the rows")
    # Floats first: summing duplicates could overflow a small integer type.
    matrix = X.astype(float_type(X.dtype), copy=False).tocsr()
    parts = matrix.data, matrix.indices
    if not (
        matrix.has_canonical_format
        and (keep_zeros or parts[0].all())
        and all(p.flags.forc for p in parts)
    ):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        if not keep_zeros:
            matrix.eliminate_zeros()
    return matrix


def _refuse(X: Any, name: str, allow: str | None) -> None:
    values = X if isinstance(X, np.ndarray) else X.data
    at = int(np.isinf(values).argmax() if allow else np.isfinite(values).argmin())
    if isinstance(X, np.ndarray):
        row, column = divmod(at, X.shape[1])
    else:
        row = int(np.searchsorted(X.indptr, at, "right")) - 1
        column = X.indices[at]
    kind = "NaN" if np.isnan(values.flat[at]) else "infinity"
    raise ValueError(f"Input {name} contains {kind}, first at row {row}, column {column}.")


def check_rows(
    X: Any,
    *,
    accept_sparse: bool = False,
    dense_frames: bool = False,
    keep_zeros: bool = False,
    allow: Literal["nan", "all"] | None = None,
    name: str = "X",
) -> ValidatedArray:
    """Turn any table of numbers into clean rows, or raise an error that says what is wrong.

    `dense_frames` reads even a sparse frame as an array. `keep_zeros` is for sparse distances,
    where a stored zero is not a missing entry. `allow` lets NaN, or all values, pass; `largest` is
    NaN if any is not finite.
    """
    if type(X) is not np.ndarray and (library := library_of(X)):
        # Among sparse distances a zero that is left out is unknown, but in a frame it is a value.
        X = read_numbers(X, library, name, accept_sparse and not (dense_frames or keep_zeros))
    if type(X) is np.ndarray or not sparse.issparse(X):
        X = values = _dense(X, name)
    elif accept_sparse:
        X = _sparse(X, name, keep_zeros)
        values = read_only(X.data.reshape(1, -1))
    else:
        raise TypeError(f"Sparse data was passed for {name}, but dense data is required here.")
    largest = largest_magnitude(values)
    if math.isnan(largest) and (
        not allow or (allow == "nan" and math.isinf(largest_not_nan(values)))
    ):
        _refuse(X, name, allow)
    return ValidatedArray(X, largest)


def check_features(
    estimator: Any, X: Any, *, reset: bool, read: Callable[[Any], ValidatedArray]
) -> ValidatedArray:
    """`read` the rows, and record (`reset`) or verify the number and names of the features."""
    columns = None
    if type(X) is not np.ndarray:
        refuse_dask(X, type(estimator).__name__)
        columns = frame_columns(X)
        if columns is None:
            refuse_mapping(X)
    state = vars(estimator)
    names = state.get("feature_names_in_")
    if columns is None or names is None:
        names_match = columns is None and names is None
    else:
        listed = columns if type(columns) is list else np.asarray(columns).tolist()
        names_match = listed == names.tolist()
    if not names_match:
        check_feature_names(estimator, unbatched(X), reset)
    checked = read(X)
    if reset:
        estimator.n_features_in_ = checked.X.shape[1]
    elif checked.X.shape[1] != state.get("n_features_in_", checked.X.shape[1]):
        raise ValueError(
            f"X has {checked.X.shape[1]} features, but {type(estimator).__name__} "
            f"is expecting {estimator.n_features_in_} features as input."
        )
    return checked


def largest_known(X: Array, axis: int | None = None) -> Any:
    """The largest absolute value that is not NaN, or 0, without a copy of `X`."""
    return np.maximum(np.fmax.reduce(X, axis, initial=0), -np.fmin.reduce(X, axis, initial=0))


def check_magnitude(largest: float) -> None:
    """Refuse data whose squared distances would leave the range of float64."""
    if largest > LARGEST or 0 < largest < SMALLEST:
        raise ValueError(
            f"The data's largest magnitude is {largest:.3g}, but squared distances need it "
            f"between {SMALLEST:g} and {LARGEST:g}: rescale the data."
        )


def check_result(values: Array, dtype: Any = None) -> Array:
    """`values`, as `dtype` if one is given, unless any has overflowed."""
    dtype = np.dtype(dtype or values.dtype)
    if not largest_magnitude(read_only(values.reshape(1, -1))) <= float(np.finfo(dtype).max):
        raise ValueError(f"A result is too large for {dtype}: rescale the data.")
    return values.astype(dtype, copy=False)


def as_result(distances: Array, dtype: Any) -> Array:
    """As `check_result`, for values that are known to be finite."""
    return distances if distances.dtype == dtype else check_result(distances, dtype)


def check_weight_range(largest: float) -> None:
    if not largest:
        raise ValueError("Sample weights must contain at least one non-zero number.")
    if not 1 / _WEIGHT_RANGE <= largest <= _WEIGHT_RANGE:
        raise ValueError(
            f"The largest sample_weight is {largest:.3g}, but must lie between "
            f"{1 / _WEIGHT_RANGE:.0e} and {_WEIGHT_RANGE:.0e}: rescale the weights."
        )


def check_weights(sample_weight: Any, n: int, *, signed: bool = False, whole: bool = True) -> Array:
    """float64 weights, not negative unless `signed`, or an empty array that stands for `n` ones.

    Unless they are the `whole` data's, all may be zero.
    """
    if sample_weight is None:
        return UNWEIGHTED
    if np.isscalar(sample_weight):
        sample_weight = np.full(n, sample_weight)
    refuse_unordered(sample_weight, "sample_weight")
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise ValueError(f"sample_weight.shape == {weights.shape}, expected {(n,)}.")
    if weights.min() < 0 and not signed:
        raise ValueError("Negative values in sample_weight: weights must be zero or more.")
    if whole:
        check_weight_range(np.abs(weights).max())
    return as_floats(weights, np.float64)
