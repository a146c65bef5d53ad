"""Gaussian and binomial mixtures."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.special import logsumexp

from .datasets import blobs, real
from .workload import Contender, Workload, on_one_row, resolve


def from_fixed_start(module: str, k: int, kind: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        warnings.simplefilter("ignore")  # twenty iterations are not meant to converge
        X, d = data[0], data[0].shape[1]
        unit = {
            "full": [np.eye(d)] * k,
            "tied": np.eye(d),
            "diag": np.ones((k, d)),
            "spherical": np.ones(k),
        }
        model = resolve(f"{module}.GaussianMixture")(
            k,
            covariance_type=kind,
            max_iter=20,
            tol=0,
            weights_init=np.full(k, 1 / k),
            means_init=X[:k],
            precisions_init=np.array(unit[kind], X.dtype),
        )
        return partial(model.fit, X)

    return prepare


def first_probabilities(X: Any, k: int) -> Any:
    return 0.25 + 0.5 * X[:: len(X) // k][:k]


def bernoulli_by_blas(X: Any, k: int) -> float:
    """No library offers this mixture at speed, so the peer is the textbook's, on BLAS."""
    weights, p = np.full(k, 1 / k), first_probabilities(X, k)
    for _ in range(20):
        joint = X @ (np.log(p) - np.log1p(-p)).T + np.log1p(-p).sum(axis=1) + np.log(weights)
        scores = logsumexp(joint, axis=1, keepdims=True)
        shares = np.exp(joint - scores)
        weights = shares.mean(axis=0)
        p = np.clip(shares.T @ X / shares.sum(axis=0)[:, None], 1e-10, 1 - 1e-10)
    return float(scores.mean())


def bernoulli(X: Any, k: int) -> float:
    warnings.simplefilter("ignore")
    start = {"weights_init": np.full(k, 1 / k), "probabilities_init": first_probabilities(X, k)}
    return resolve("fastunsup.BinomialMixture")(k, max_iter=20, tol=0, **start).fit(X).lower_bound_


def workloads() -> Iterator[Workload]:
    for name, kind, n, d, k, dtype, target in [
        ("full", "full", 200_000, 16, 8, "float64", 15),
        ("diag", "diag", 200_000, 32, 32, "float64", 15),
        ("float32", "full", 100_000, 7, 12, "float32", 2),
        ("tied", "tied", 50_000, 30, 10, "float64", 2),
        ("wide", "full", 10_000, 200, 4, "float64", 2),
        ("tiny", "full", 300, 2, 3, "float64", 2),
    ]:
        yield Workload(
            f"gaussian-{name}",
            f"`GaussianMixture`, {kind}, 20 iterations, {n:,} x {d} {dtype}, k={k}",
            partial(lambda n, d, k, dtype: (blobs(n, d, k).astype(dtype),), n, d, k, dtype),
            from_fixed_start("fastunsup", k, kind),
            {"scikit-learn": from_fixed_start("sklearn.mixture", k, kind)},
            lambda _, model: float(model.lower_bound_),
            target=target,
        )
    yield Workload(
        "gaussian-diag-apart",
        "`GaussianMixture`, diag, 20 iterations, 200,000 x 32 in separate clusters, k=32",
        lambda: (blobs(200_000, 32, 32, spread=3),),
        from_fixed_start("fastunsup", 32, "diag"),
        {"scikit-learn": from_fixed_start("sklearn.mixture", 32, "diag")},
        lambda _, model: float(model.lower_bound_),
        target=15,
    )
    yield Workload(
        "gaussian-row",
        "`GaussianMixture.score_samples`, one row of 16, k=8",
        lambda: (blobs(2000, 16, 8, spread=3),),
        on_one_row(
            "fastunsup.GaussianMixture", "score_samples", n_components=8, random_state=0, n_init=5
        ),
        {
            "scikit-learn": on_one_row(
                "sklearn.mixture.GaussianMixture",
                "score_samples",
                n_components=8,
                random_state=0,
                n_init=5,
            )
        },
        lambda _, scores: float(scores[0]),
        target=10,
    )
    yield Workload(
        "bernoulli",
        "`BinomialMixture`, 20 iterations, `mnist_5k` as black and white, k=10",
        lambda: ((real("mnist_5k") > 127) * 1.0, 10),
        lambda data: partial(bernoulli, *data),
        {"NumPy": lambda data: partial(bernoulli_by_blas, *data)},
        lambda _, likelihood: likelihood,
    )


FIRST_CALLS = {
    "GaussianMixture": "fastunsup.GaussianMixture(3).fit(X[:999]).predict(X)",
    "BinomialMixture": "fastunsup.BinomialMixture(3).fit(X[:999] > 0.5)",
}
