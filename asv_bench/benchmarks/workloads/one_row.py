"""One new row, for the models whose answer takes a search or an iteration."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs
from .workload import Contender, Workload, beside_scikit_learn, resolve


def rows(n: int, missing: bool) -> tuple[Any, Any]:
    X = np.abs(blobs(n + 1, 16, 8))
    X[-1, 3] *= np.nan if missing else 1
    return X[:-1], X[-1:]


def answering(method: str, options: dict[str, Any], path: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        return partial(getattr(resolve(path)(**options).fit(data[0]), method), data[1])

    return prepare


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
            partial(answering, method, options),
            path,
            lambda _, answer: float(np.linalg.norm(answer)),
            tolerance=0.02 if options is factors else 1e-5,  # local optima
            target=10,
        )
