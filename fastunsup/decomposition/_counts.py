"""What NMF and topic models share: rows without negative values."""

from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.runtime import read_only, require_memory

from .._data.validation import ValidatedArray, check_rows
from .._mixins.transformer import Reducer


def check_non_negative(X: Any, name: str = "X") -> ValidatedArray:
    rows = check_rows(X, accept_sparse=name == "X", name=name)
    if (lowest := (rows.X if isinstance(rows.X, np.ndarray) else rows.X.data).min(initial=0)) < 0:
        raise ValueError(f"Negative values in data: {name} must hold none, but has {lowest:g}.")
    return rows


def stored_entries(X: Any) -> Csr:
    """Dense or sparse rows in float64, as kernels take them, without SciPy's slow wrapper."""
    if not isinstance(X, np.ndarray):
        return Csr.of(X.astype(np.float64, copy=False))
    n, d = X.shape
    stored = (X != 0).ravel()
    require_memory(32 * int(np.count_nonzero(stored)), "A sparse copy of the rows")
    (cells,) = stored.nonzero()
    values = X.take(cells).astype(np.float64, copy=False)
    starts = cells.searchsorted(np.arange(0, (n + 1) * d, d))
    return Csr(read_only(values), read_only((cells % d).astype(np.uint32)), read_only(starts))


def compressed(X: Any) -> Any:
    """Dense or sparse rows as a CSR array of float64."""
    if sparse.issparse(X):
        return sparse.csr_array(X).astype(np.float64, copy=False)
    values, columns, starts = stored_entries(X)
    return sparse.csr_array((values, columns.view(np.int32), starts), X.shape)


class NonNegativeReducer(Reducer):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _read_rows(self, X: Any) -> ValidatedArray:
        return check_non_negative(X)

    def _checked_components(self, components: Any) -> Any:
        """Users assign their own, and kernels do not check."""
        components = np.asarray(components)
        if components.shape[1:] != (self.n_features_in_,) or not len(components):
            raise ValueError(
                f"The model's components have shape {components.shape}, which does not suit "
                f"{self.n_features_in_} features."
            )
        return components
