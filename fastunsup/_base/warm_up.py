"""Small inputs for the calls that compile an estimator's kernels.

Kernels are compiled by the types of their arguments. So a call is repeated for each dtype and
layout, and at whatever sizes change the route that it takes.
"""

from collections.abc import Callable
from inspect import signature
from itertools import product
from typing import Any, TypeVar

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from fastunsup_kernels.runtime import Array

_Function = TypeVar("_Function", bound=Callable[..., Any])

DTYPES = np.float64, np.float32
# Searches take other routes from 20 features.
NARROW = 3
WIDE = 24
# One of each kind that the kernels tell apart.
METRICS = "euclidean", "cosine", "manhattan"

_ROW_METHODS = (
    "predict predict_proba transform score_samples score explain reconstruction_error kneighbors "
    "radius_neighbors topographic_error"
)


def warmed_up(
    job: Callable[[], None] | None = None, *, uses: tuple[str, ...] = ()
) -> Callable[[_Function], _Function]:
    """For a public function: what `Estimator._warm_up` and `Estimator._uses` are for a class."""

    def declare(function: _Function) -> _Function:
        vars(function).update(_warm_up=job, _uses=uses)
        return function

    return declare


def sample_rows(n: int = 80, d: int = NARROW) -> Array:
    return np.random.default_rng(0).random((n, d)) + np.arange(n)[:, None] % 3


def forms(X: Array, with_sparse: bool = True) -> list[Any]:
    """`X` in each dtype, dense and then sparse."""
    dense = [X.astype(dtype) for dtype in DTYPES]
    return dense + [sparse.csr_array(part) for part in dense if with_sparse]


def sample_distances(with_sparse: bool = True) -> list[Any]:
    X = sample_rows()
    return forms(np.linalg.norm(X[:, None] - X, axis=2), with_sparse)


def sample_places() -> list[Array]:
    return forms(sample_rows(d=2) / 2, False)


def takes_rows(model: Any, method: str) -> bool:
    """Isomap's `reconstruction_error` is that of its fit, and takes none."""
    return hasattr(model, method) and bool(signature(getattr(model, method)).parameters)


def exercise(model: Any, X: Array, y: Any = None) -> None:
    """Fit to each form of the rows that the model takes, and apply it to each."""
    tables = forms(X, get_tags(model).input_tags.sparse)
    for fitted in tables:
        model.fit(fitted, y)
        for name, rows in product(_ROW_METHODS.split(), tables):
            if takes_rows(model, name) and (name != "score" or y is None):
                for count in 1, 2, 20:
                    getattr(model, name)(rows[:count])
        if hasattr(model, "inverse_transform"):
            for codes in forms(model.transform(X[:20]), False):
                model.inverse_transform(codes)
