"""Telling the clusters of a fit from stray rows and degenerate components."""

from typing import Any

import numpy as np

from fastunsup_kernels.runtime import Array

# Fewer rows than this are strays if they are also 1% of the table or less. One row always is.
_FEW_ROWS = 10


def are_strays(sizes: Array) -> Array:
    return (sizes == 1) | ((sizes < _FEW_ROWS) & (100 * sizes <= sizes.sum()))


def count_clusters(sizes: Array) -> int:
    return int(np.count_nonzero(~are_strays(sizes)))


def has_thin_component(model: Any, sizes: Array) -> bool:
    """Whether a Gaussian has so few rows that its likelihood is high by luck."""
    kind = getattr(model, "covariance_type", "tied")
    return kind != "tied" and sizes.min() < (2 * model.means_.shape[1] + 3 if kind == "full" else 4)


def has_flat_component(model: Any) -> bool:
    """Whether a Gaussian has collapsed onto `reg_covar` in a direction in which the rows vary."""
    kind = getattr(model, "covariance_type", None)
    if kind is None:
        return False
    offsets = model.means_ - model.weights_ @ model.means_
    own = model.covariances_
    if kind in ("full", "tied"):
        own = np.broadcast_to(own, (len(offsets), *own.shape[-2:]))
        overall = np.tensordot(model.weights_, own, 1) + offsets.T * model.weights_ @ offsets
        own, overall = np.linalg.eigvalsh(own), np.linalg.eigvalsh(overall)
    else:
        own = np.broadcast_to(own.reshape(len(offsets), -1), offsets.shape)
        overall = model.weights_ @ (own + offsets**2)
    floor = 1.01 * model.reg_covar
    return bool((own <= floor).sum(axis=1).max() > (overall <= 100 * floor).sum())
