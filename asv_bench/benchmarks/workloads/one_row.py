"""One new row, for the models whose answer takes a search or an iteration."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs
from .workload import Workload, beside_scikit_learn, on_one_row


def rows(n: int, missing: bool) -> tuple[Any]:
    """The first is the new one."""
    X = np.roll(np.abs(blobs(n + 1, 16, 8)), 1, axis=0)
    X[0, 3] *= np.nan if missing else 1
    return (X,)


def workloads() -> Iterator[Workload]:
    factors = {"n_components": 4, "random_state": 0}
    for name, path, method, options in [
        ("lof", "neighbors.LocalOutlierFactor", "score_samples", {"novelty": True}),
        ("density", "neighbors.KernelDensity", "score_samples", {}),
        ("imputer", "impute.KNNImputer", "transform", {}),
        ("isomap", "manifold.Isomap", "transform", {"n_neighbors": 20}),
        ("nmf", "decomposition.NMF", "transform", factors),
        ("topics", "decomposition.LatentDirichletAllocation", "transform", factors),
    ]:
        yield beside_scikit_learn(
            f"{name}-row",
            f"`{path.partition('.')[2]}.{method}`, one row of 16, fitted to 2,000",
            partial(rows, 2000, name == "imputer"),
            partial(on_one_row, method=method, new=True, **options),
            path,
            lambda _, answer: float(np.linalg.norm(answer)),
            tolerance=0.02 if options is factors else 1e-5,  # local optima
            target=10,
        )
