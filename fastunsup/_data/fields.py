"""Saved fields that hold rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._base.fields import Field, Sizes, match_shape, require
from .validation import ValidatedArray, check_rows, keeping_halves


@dataclass
class Matrix(Field):
    """Dense or sparse rows, as validation leaves them. They may hold NaN."""

    shape: str

    def _checked(self, value: Any, sizes: Sizes) -> ValidatedArray:
        require(isinstance(value, np.ndarray) or sparse.issparse(value), "is not a matrix.")
        require(value.dtype in (np.float32, np.float64), f"cannot have the type {value.dtype}.")
        match_shape(self.shape, value.shape, sizes)
        if 0 in value.shape:
            return ValidatedArray(value, 0.0)
        return check_rows(value, accept_sparse=True, keep_zeros=True, allow="nan", name="it")

    def load(self, value: Any, sizes: Sizes) -> Any:
        rows = self._checked(value, sizes).X
        return rows if sparse.issparse(rows) else np.ascontiguousarray(value)


class ValidatedRows(Matrix):
    def dump(self, value: Any) -> Any:
        return value.X

    def load(self, value: Any, sizes: Sizes) -> Any:
        return keeping_halves(lambda rows: self._checked(rows, sizes), value)
