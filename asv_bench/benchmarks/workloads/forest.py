"""The isolation forest."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, documents, real
from .workload import Contender, Workload, resolve

LIBRARIES = {
    "fastunsup": "fastunsup",
    "scikit-learn": "sklearn.ensemble",
    "coniferest": "coniferest.isoforest",
}


def make(library: str, max_samples: int) -> Any:
    kind = resolve(f"{LIBRARIES[library]}.IsolationForest")
    if library == "coniferest":
        return kind(n_subsamples=max_samples, random_seed=0)
    return kind(max_samples=max_samples, random_state=0, n_jobs=-1)


def with_anomalies(n: int, d: int) -> tuple[Any, Any]:
    X, anomalous = blobs(n, d, 5), np.arange(n) % 100 == 0
    X[anomalous] *= 1.7
    return X, anomalous


def auc(data: Any, scores: Any) -> float:
    return float(resolve("sklearn.metrics.roc_auc_score")(data[1], -scores))


def mean_score(data: Any, result: Any) -> float:
    scores = result if isinstance(result, np.ndarray) else result.score_samples(data[0][:1000])
    return float(scores.mean())


def fit_and_score(library: str, max_samples: int = 256) -> Contender:
    return lambda data: lambda: make(library, max_samples).fit(data[0]).score_samples(data[0])


def fit_only(library: str) -> Contender:
    return lambda data: partial(make(library, 256).fit, data[0])


def check_and_fit(library: str) -> Contender:
    """Ours refuses infinity anywhere in the rows, so here the peer's rows are checked too."""

    def run(X: Any) -> Any:
        if library != "fastunsup":
            resolve("sklearn.utils.assert_all_finite")(X, allow_nan=True)
        return make(library, 256).fit(X)

    return lambda data: partial(run, data[0])


def score_one_row(library: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        return partial(make(library, 256).fit(data[0]).score_samples, data[0][1:2])

    return prepare


def workloads() -> Iterator[Workload]:
    both, deep = ("coniferest", "scikit-learn"), partial(fit_and_score, max_samples=16384)
    shuttle = lambda: (real("shuttle").astype(float), real("shuttle", "y"))  # noqa: E731
    for name, title, data, job, peers, quality, target in [
        (
            "forest",
            "fit and score 500k x 30",
            partial(with_anomalies, 500_000, 30),
            fit_and_score,
            both,
            auc,
            5,
        ),
        (
            "forest-deep",
            "the same, 100k x 10, `max_samples=16384`",
            partial(with_anomalies, 100_000, 10),
            deep,
            both,
            auc,
            2,
        ),
        ("forest-shuttle", "fit and score `shuttle`", shuttle, fit_and_score, both, auc, 2),
        (
            "forest-wide",
            "fit and score 20k x 1,000",
            partial(with_anomalies, 20_000, 1000),
            fit_and_score,
            both,
            auc,
            2,
        ),
        (
            "forest-tiny",
            "fit and score 1,000 x 8",
            partial(with_anomalies, 1000, 8),
            fit_and_score,
            both,
            mean_score,
            2,
        ),
        (
            "forest-sparse",
            "fit and score TF-IDF 1,993 x 4,862",
            lambda: (documents(),),
            fit_and_score,
            both[1:],
            mean_score,
            2,
        ),
        (
            "forest-fit-10k",
            "fit 10k x 8",
            partial(with_anomalies, 10_000, 8),
            fit_only,
            both,
            mean_score,
            2,
        ),
        (
            "forest-fit-1m",
            "fit 1M x 8",
            partial(with_anomalies, 1_000_000, 8),
            fit_only,
            both,
            mean_score,
            2,
        ),
        (
            "forest-fit-1m-checked",
            "check for infinity and fit 1M x 8",
            partial(with_anomalies, 1_000_000, 8),
            check_and_fit,
            both[:1],
            mean_score,
            2,
        ),
        (
            "forest-row",
            "score one row of 16",
            partial(with_anomalies, 5000, 16),
            score_one_row,
            both[1:],
            mean_score,
            200,
        ),
        (
            "forest-row-coniferest",
            "score one row of 16",
            partial(with_anomalies, 5000, 16),
            score_one_row,
            both[:1],
            mean_score,
            2,
        ),
    ]:
        rivals, tolerance = {peer: job(peer) for peer in peers}, 0.02 if quality is auc else 0.06
        title, better = f"`IsolationForest`, {title}", int(quality is auc)
        yield Workload(
            name, title, data, job("fastunsup"), rivals, quality, tolerance, better, target
        )


FIRST_CALLS = {"IsolationForest": "fastunsup.IsolationForest().fit_predict(X)"}
