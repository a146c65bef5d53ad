"""Nearest neighbours and density clustering."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, documents, embeddings, real, scattered
from .workload import Contender, Workload, fitting, resolve

EARTH_KM = 6371.0088


def noisy(n: int, d: int, k: int = 20, spread: float = 5.0) -> tuple[Any]:
    """Gaussian clusters, with a tenth of the rows spread evenly over their box."""
    X = blobs(n, d, k, spread)
    X[::10] = np.random.default_rng(2).uniform(X.min(axis=0), X.max(axis=0), X[::10].shape)
    return (X,)


def cities() -> tuple[Any]:
    return (np.radians(real("world_cities")),)


def clustered_share(data: Any, result: Any) -> float:
    labels = result[0] if type(result) is tuple else result.labels_
    return float((labels >= 0).mean())


def clusters_and_share(data: Any, result: Any) -> float:
    labels = result[0] if type(result) is tuple else result.labels_
    return len(np.unique(labels)) * clustered_share(data, result)


def wang_dbscan(eps: float, on_sphere: bool) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        X, radius = data[0], eps
        if on_sphere:
            X = np.column_stack(
                [
                    np.cos(X[:, 0]) * np.cos(X[:, 1]),
                    np.cos(X[:, 0]) * np.sin(X[:, 1]),
                    np.sin(X[:, 0]),
                ]
            )
            radius = 2 * np.sin(eps / 2)
        return partial(resolve("dbscan.DBSCAN"), X, eps=radius, min_samples=10)

    return prepare


def dbscans() -> Iterator[Workload]:
    wang, intelex, plain = "Wang et al.", "intelex", "scikit-learn"
    for name, title, data, eps, metric, rivals, target in [
        ("2d", "1M x 2", partial(noisy, 1_000_000, 2), 0.03, "euclidean", [wang, plain], 3),
        ("3d", "500k x 3", partial(noisy, 500_000, 3), 0.25, "euclidean", [wang], 3),
        ("5d", "200k x 5", partial(noisy, 200_000, 5), 0.8, "euclidean", [wang], 3),
        ("8d", "100k x 8", partial(noisy, 100_000, 8), 1.8, "euclidean", [wang], 3),
        ("10m", "10M x 2", partial(noisy, 10_000_000, 2), 0.01, "euclidean", [wang], 3),
        ("http", "`http`", lambda: (real("http"),), 0.3, "euclidean", [wang], 3),
        *(
            (f"cities-{km}km", "`world_cities`", cities, km / EARTH_KM, "haversine", [wang], 3)
            for km in (25, 200, 2000)
        ),
        (
            "64d",
            "40k x 64",
            partial(noisy, 40_000, 64, spread=1),
            9,
            "euclidean",
            [intelex, plain],
            2,
        ),
        ("sparse", "TF-IDF 1,993 x 4,862", lambda: (documents(),), 0.7, "cosine", [plain], 2),
        ("tiny", "1,000 x 2", partial(noisy, 1000, 2), 0.8, "euclidean", [wang, plain], 2),
    ]:
        options = {"eps": eps, "min_samples": 10, "metric": metric, "n_jobs": -1}
        peers = {
            wang: wang_dbscan(eps, metric == "haversine"),
            intelex: fitting("sklearnex.cluster.DBSCAN", **options),
            plain: fitting("sklearn.cluster.DBSCAN", **options),
        }
        ours = fitting("fastunsup.DBSCAN", **options)
        chosen = {rival: peers[rival] for rival in rivals}
        yield Workload(
            f"dbscan-{name}",
            f"`DBSCAN`, {title}, eps={eps:.2g}",
            data,
            ours,
            chosen,
            clusters_and_share,
            0.01,  # Wang et al. leave some border rows as noise
            target=target,
        )


def hdbscans() -> Iterator[Workload]:
    # fast_hdbscan does not count a row among its own `min_samples`.
    fast = {"fast_hdbscan": fitting("fast_hdbscan.HDBSCAN", min_cluster_size=50, min_samples=9)}
    options = {"min_cluster_size": 50, "min_samples": 10, "copy": False, "n_jobs": -1}
    plain = {"scikit-learn": fitting("sklearn.cluster.HDBSCAN", algorithm="brute", **options)}
    by_tree = {"scikit-learn": fitting("sklearn.cluster.HDBSCAN", **options)}
    for name, title, data, peers, target in [
        ("2d", "300k x 2", partial(noisy, 300_000, 2, spread=20), fast | by_tree, 8),
        ("10d", "50k x 10", partial(noisy, 50_000, 10), fast, 4),
        ("wide", "10k x 384", partial(noisy, 10_000, 384, spread=0.5), plain, 2),
        ("tiny", "1,000 x 2", partial(noisy, 1000, 2, 5), fast | plain, 2),
    ]:
        ours = fitting("fastunsup.HDBSCAN", **options)
        yield Workload(
            f"hdbscan-{name}",
            f"`HDBSCAN`, {title}",
            data,
            ours,
            peers,
            clustered_share,
            0.02,
            target=target,
        )


def querying(module: str, method: str, rows: int | None, **options: Any) -> Contender:
    """Fit and query all rows, or only query so many new ones."""

    def prepare(data: Any) -> Callable[[], Any]:
        X = data[0]
        model = resolve(f"{module}.NearestNeighbors")(n_jobs=None if rows else -1, **options)
        if rows is None:
            return lambda: getattr(model.fit(X), method)(X)
        return partial(getattr(model.fit(X[rows:]), method), X[:rows])

    return prepare


def neighbor_queries() -> Iterator[Workload]:
    for name, title, data, method, rows, options in [
        (
            "knn-3d",
            "fit and query 200k x 3, k=10",
            partial(noisy, 200_000, 3),
            "kneighbors",
            None,
            {"n_neighbors": 10},
        ),
        (
            "knn-12d",
            "fit and query 50k x 12, k=10",
            partial(noisy, 50_000, 12),
            "kneighbors",
            None,
            {"n_neighbors": 10},
        ),
        (
            "knn-wide",
            "fit and query 20k x 384, k=10",
            lambda: (embeddings(20_000, 384),),
            "kneighbors",
            None,
            {"n_neighbors": 10},
        ),
        (
            "knn-sparse",
            "fit and query 20k x 3k sparse, cosine, k=10",
            lambda: (scattered(20_000, 3000),),
            "kneighbors",
            None,
            {"n_neighbors": 10, "metric": "cosine"},
        ),
        (
            "knn-row",
            "one row among 200k x 3, k=10",
            partial(noisy, 200_000, 3),
            "kneighbors",
            1,
            {"n_neighbors": 10},
        ),
        (
            "radius-3d",
            "fit and query 200k x 3",
            partial(noisy, 200_000, 3),
            "radius_neighbors",
            None,
            {"radius": 0.3},
        ),
    ]:
        yield Workload(
            name,
            f"`{method}`, {title}",
            data,
            querying("fastunsup", method, rows, **options),
            {"scikit-learn": querying("sklearn.neighbors", method, rows, **options)},
            lambda _, result: float(np.concatenate(result[0]).sum()),
            target=10 if name == "knn-sparse" else 2,
        )


def workloads() -> Iterator[Workload]:
    yield from neighbor_queries()
    yield from dbscans()
    yield from hdbscans()
    yield Workload(
        "mean-shift",
        "`MeanShift`, defaults, 8k x 3",
        lambda: (blobs(8000, 3, 5, spread=5),),
        fitting("fastunsup.MeanShift"),
        {"scikit-learn": fitting("sklearn.cluster.MeanShift", n_jobs=-1)},
        lambda _, model: float(np.abs(model.cluster_centers_).sum()),
        target=100,
    )


FIRST_CALLS = {
    "DBSCAN": "fastunsup.DBSCAN(0.1).fit(X)",
    "HDBSCAN": "fastunsup.HDBSCAN().fit(X[:5000])",
    "NearestNeighbors": "fastunsup.NearestNeighbors().fit(X).kneighbors(X[:9])",
}
