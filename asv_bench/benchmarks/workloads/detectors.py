"""The neighbours detector and the ensemble, beside the scikit-learn code that they replace."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .forest import auc, with_anomalies
from .workload import Contender, Workload, resolve


def ours(name: str, **parameters: Any) -> Contender:
    def score(X: Any) -> Any:
        return resolve(f"fastunsup.{name}")(random_state=0, **parameters).fit(X).score_samples(X)

    return lambda data: partial(score, data[0])


def by_neighbors(X: Any, k: int = 10, size: int | None = None, metric: str = "euclidean") -> Any:
    X = resolve("sklearn.preprocessing.scale")(X)
    search = resolve("sklearn.neighbors.NearestNeighbors")(n_neighbors=k, metric=metric, n_jobs=-1)
    if size is None:
        return -search.fit(X).kneighbors()[0].mean(axis=1)
    sample = X[np.random.default_rng(0).permutation(len(X))[:size]]
    return -search.fit(sample).kneighbors(X)[0].mean(axis=1)


def by_ensemble(X: Any) -> Any:
    forest = resolve("sklearn.ensemble.IsolationForest")(n_jobs=-1, random_state=0).fit(X)
    members = [
        forest.score_samples(X),
        by_neighbors(X, 5, 10_000),
        by_neighbors(X, 32, 256, "manhattan"),
    ]
    return np.log(resolve("scipy.stats.rankdata")(members, axis=1)).mean(axis=0)


def by_hand(score: Any) -> dict[str, Contender]:
    return {"scikit-learn": lambda data: partial(score, data[0])}


def workloads() -> Iterator[Workload]:
    for name, kind, n, d, peer in [
        ("neighbors-detector", "NeighborsDetector", 100_000, 8, by_neighbors),
        ("neighbors-detector-wide", "NeighborsDetector", 20_000, 100, by_neighbors),
        ("detector-ensemble", "DetectorEnsemble", 20_000, 16, by_ensemble),
        ("detector-ensemble-1m", "DetectorEnsemble", 1_000_000, 8, by_ensemble),
    ]:
        title = f"`{kind}`, fit and score {n:,} x {d}"
        data = partial(with_anomalies, n, d)
        yield Workload(name, title, data, ours(kind), by_hand(peer), auc, 0.02, better=1)


FIRST_CALLS = {"NeighborsDetector": "fastunsup.NeighborsDetector().fit_predict(X)"}
