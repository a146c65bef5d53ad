"""Setting aside the rows that HDBSCAN cannot measure, under scikit-learn's labels for them."""

import math

import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from .._data.validation import ValidatedArray, check_rows

_INFINITE = -2
MISSING = -3


def finite_rows(
    rows: ValidatedArray, allow_nan: bool = False
) -> tuple[ValidatedArray | None, Array]:
    """The finite rows, if any, and a label for every row: -1 for these, less for the others."""
    X = rows.X
    labels = np.full(rows.X.shape[0], -1)
    if not math.isnan(rows.largest):
        return rows, labels
    for test, label in (np.isinf, _INFINITE), (np.isnan, MISSING):
        if sparse.issparse(X):
            labels[X.tocoo().row[test(X.data)]] = label
        elif allow_nan and label == MISSING:
            labels[test(X).all(axis=1)] = label
        else:
            labels[test(X).any(axis=1)] = label
    kept = np.flatnonzero(labels == -1)
    if not len(kept):
        return None, labels
    return type(rows)(*check_rows(X[kept], accept_sparse=True, allow="nan")), labels
