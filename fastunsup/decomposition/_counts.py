"""What NMF and topic models share: rows without negative values."""

from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import require_memory

from .._data.validation import ValidatedArray, check_rows
from .._mixins.transformer import Reducer


def check_non_negative(X: Any, name: str = "X") -> ValidatedArray:
    rows = check_rows(X, accept_sparse=name == "X", name=name)
    if (lowest := (rows.X.data if sparse.issparse(rows.X) else rows.X).min(initial=0)) < 0:
        raise ValueError(f"Negative values in data: {name} must hold none, but has {lowest:g}.")
    return rows


def compressed(X: Any) -> Any:
    """Dense or sparse rows as a CSR array of float64."""
    if sparse.issparse(X):
        return sparse.csr_array(X).astype(np.float64, copy=False)
    stored = X != 0
    starts = np.append(0, np.count_nonzero(stored, axis=1).cumsum())
    require_memory(32 * int(starts[-1]), "A sparse copy of the rows")
    cells = np.flatnonzero(stored)
    values = X.take(cells).astype(np.float64, copy=False)
    return sparse.csr_array((values, cells % X.shape[1], starts), X.shape)


class NonNegativeReducer(Reducer):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _read_rows(self, X: Any) -> ValidatedArray:
        return check_non_negative(X)

    def _checked_components(self, components: Any) -> Any:
        """Users assign their own, and kernels do not check."""
        if np.shape(components)[1:] != (self.n_features_in_,) or not len(components):
            raise ValueError(
                f"The model's components have shape {np.shape(components)}, which does not suit "
                f"{self.n_features_in_} features."
            )
        return np.asarray(components)
