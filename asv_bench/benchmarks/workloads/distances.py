"""Distance matrices, nearest rows, and scores of a clustering."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, documents, labelled_blobs
from .workload import Contender, Workload, calling, resolve


def mean(data: Any, result: Any) -> float:
    values = result[1] if type(result) is tuple else result
    return float(np.mean(np.asarray(values), dtype=np.float64))


def torch_distances(metric: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        torch = __import__("torch")
        X, Y = torch.from_numpy(data[0]), torch.from_numpy(data[-1])
        if metric != "cosine":
            return partial(torch.cdist, X, Y, p=2 if metric == "euclidean" else 1)
        unit = torch.nn.functional.normalize
        return lambda: torch.addmm(torch.ones(1, dtype=X.dtype), unit(X), unit(Y).T, alpha=-1)

    return prepare


def scipy_distances(metric: str, **options: Any) -> Contender:
    cdist, name = "scipy.spatial.distance.cdist", {"manhattan": "cityblock"}.get(metric, metric)
    return lambda data: partial(resolve(cdist), data[0], data[-1], name, **options)


def against_sklearn(
    name: str,
    title: str,
    data: Any,
    function: str,
    *,
    target: float = 2,
    others: Any = (),
    **options: Any,
) -> Workload:
    peers = {"scikit-learn": calling(f"sklearn.metrics.{function}", **options), **dict(others)}
    ours = calling(f"fastunsup.{function}", **options)
    return Workload(name, f"`{function}`, {title}", data, ours, peers, mean, target=target)


def two_sets(n: int, m: int, d: int, dtype: str = "float64") -> tuple[Any, Any]:
    X = blobs(n + m, d, 10).astype(dtype)
    return X[:n], X[n:]


def matrices() -> Iterator[Workload]:
    matrix = partial(against_sklearn, function="pairwise_distances")
    for metric in "euclidean", "manhattan", "cosine":
        for dtype in "float32", "float64":
            others = {"torch": torch_distances(metric), "SciPy": scipy_distances(metric)}
            data = partial(two_sets, 8000, 8000, 48, dtype)
            yield matrix(
                f"{metric}-{dtype}", f"{metric}, 8,000² x 48", data, others=others, metric=metric
            )
        yield matrix(
            f"{metric}-sparse",
            f"{metric}, TF-IDF 1,993² x 4,862",
            lambda: (documents(),),
            metric=metric,
        )
    for dtype in "float32", "float64":
        data = partial(two_sets, 3000, 3000, 784, dtype)
        others = {"torch": torch_distances("euclidean")}
        yield matrix(f"euclidean-wide-{dtype}", "euclidean, 3,000² x 784", data, others=others)
    yield matrix("euclidean-self", "euclidean among 3,000 x 784", lambda: (blobs(3000, 784, 10),))
    yield matrix(
        "euclidean-tiny",
        "euclidean, 100² x 8",
        partial(two_sets, 100, 100, 8),
        others={"SciPy": scipy_distances("euclidean")},
    )
    for metric in "chebyshev", "correlation", "hamming":
        yield matrix(
            metric, f"{metric}, 3,000² x 48", partial(two_sets, 3000, 3000, 48), metric=metric
        )
    yield matrix(
        "minkowski",
        "p=2.5, 1,000² x 48",
        partial(two_sets, 1000, 1000, 48),
        metric="minkowski",
        p=2.5,
    )
    yield matrix(
        "jaccard",
        "jaccard, 3,000² x 48",
        lambda: [X > 0 for X in two_sets(3000, 3000, 48)],
        metric="jaccard",
    )
    yield matrix(
        "haversine",
        "haversine, 3,000²",
        lambda: [np.sin(X) for X in two_sets(3000, 3000, 2)],
        metric="haversine",
    )
    scipy_pdist = {"SciPy": calling("scipy.spatial.distance.pdist")}
    yield Workload(
        "pdist",
        "`pdist`, 8,000 x 48",
        lambda: (blobs(8000, 48, 10),),
        calling("fastunsup.pdist"),
        scipy_pdist,
        mean,
    )


def workloads() -> Iterator[Workload]:
    yield from matrices()
    for metric in "euclidean", "manhattan":
        data, title = partial(two_sets, 50_000, 2000, 32), f"{metric}, 50k to 2k x 32"
        yield against_sklearn(
            f"argmin-{metric}", title, data, "pairwise_distances_argmin_min", metric=metric
        )
    data = partial(labelled_blobs, 30_000, 24, 10)
    yield against_sklearn("silhouette", "30k x 24", data, "silhouette_score", target=8)
    yield against_sklearn(
        "silhouette-sparse",
        "TF-IDF 1,993 x 4,862",
        lambda: (documents(), np.arange(1993) % 5),
        "silhouette_score",
        metric="cosine",
    )
    data = partial(labelled_blobs, 500_000, 24, 20)
    yield against_sklearn("calinski-harabasz", "500k x 24", data, "calinski_harabasz_score")
    yield against_sklearn("davies-bouldin", "500k x 24", data, "davies_bouldin_score")


FIRST_CALLS = {"silhouette_score": "fastunsup.silhouette_score(X[:999], Y[:999])"}
