"""One model for each of many small groups."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs
from .workload import Contender, Workload, resolve


def shuffled_groups(count: int, size: int, d: int) -> tuple[Any, Any]:
    X = np.vstack([blobs(size, d, 3, seed=seed) for seed in range(count)])
    order = np.random.default_rng(0).permutation(len(X))
    return X[order], order // size


def in_one_call(name: str, parameters: dict[str, Any]) -> Contender:
    return lambda data: partial(
        resolve("fastunsup.fit_predict_groups"), resolve(f"fastunsup.{name}")(**parameters), *data
    )


def by_a_loop(path: str, parameters: dict[str, Any]) -> Contender:
    def fit_each(X: Any, groups: Any) -> Any:
        model, labels = resolve(path)(**parameters), np.empty(len(X), int)
        for rows in np.split(groups.argsort(kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
            labels[rows] = model.fit_predict(X[rows])
        return labels

    return lambda data: partial(fit_each, *data)


def inertia(data: Any, labels: Any) -> float:
    X, groups = data
    cells = np.unique(groups * (labels.max() + 2) + labels, return_inverse=True)[1]
    means = np.column_stack([np.bincount(cells, column) / np.bincount(cells) for column in X.T])
    return float(np.square(X - means[cells]).sum())


def workloads() -> Iterator[Workload]:
    for module, name, parameters, count, tolerance, target in [
        ("cluster", "KMeans", {"n_clusters": 3, "random_state": 0}, 1000, 0.02, 50),
        ("cluster", "DBSCAN", {"eps": 0.7}, 1000, 1e-9, 50),
        ("ensemble", "IsolationForest", {"contamination": 0.1, "random_state": 0}, 50, 0.02, 2),
    ]:
        yield Workload(
            f"groups-{name.lower()}",
            f"`fit_predict_groups`, `{name}`, {count:,} groups of 100 x 2",
            partial(shuffled_groups, count, 100, 2),
            in_one_call(name, parameters),
            {"a loop over scikit-learn": by_a_loop(f"sklearn.{module}.{name}", parameters)},
            inertia,
            tolerance,
            target=target,
        )
