"""k-medoids, Gower's distance and affinity propagation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, real
from .workload import Contender, Workload, calling, fitting, resolve


def faster_pam(k: int) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        distances = resolve("sklearn.metrics.pairwise_distances")
        fit = resolve("kmedoids.fasterpam")
        return lambda: fit(distances(*data), k, random_state=0, n_cpu=-1)

    return prepare


def medoid_cost(data: Any, result: Any) -> float:
    medoids = result.medoids if hasattr(result, "medoids") else result.medoid_indices_
    return float(
        resolve("scipy.spatial.distance.cdist")(data[0], data[0][medoids]).min(axis=1).sum()
    )


def customers() -> tuple[Any]:
    random, n = np.random.default_rng(0), 3000
    columns = {f"x{j}": random.random(n) for j in range(6)}
    columns |= {f"c{j}": random.choice(list("abcde"), n) for j in range(4)}
    return (resolve("pandas.DataFrame")(columns).astype({f"c{j}": object for j in range(4)}),)


def workloads() -> Iterator[Workload]:
    for name, title, data, k, target in [
        ("16d", "12k x 16", lambda: (blobs(12_000, 16, 20),), 20, 4),
        ("many", "6k x 4", lambda: (blobs(6000, 4, 20),), 200, 2),
        ("mnist", "`mnist_5k`", lambda: (real("mnist_5k") / 255,), 10, 2),
        ("tiny", "500 x 8", lambda: (blobs(500, 8, 5),), 5, 2),
    ]:
        yield Workload(
            f"kmedoids-{name}",
            f"`KMedoids`, {title}, k={k}",
            data,
            fitting("fastunsup.KMedoids", k, random_state=0),
            {"kmedoids": faster_pam(k)},
            medoid_cost,
            0.005,  # each finds its own local optimum
            better=-1,
            target=target,
        )
    yield Workload(
        "gower",
        "Gower distances, 3k rows of 6 numbers and 4 categories",
        customers,
        calling("fastunsup.pairwise_distances", metric="gower"),
        {"gower": calling("gower.gower_matrix")},
        lambda _, D: float(D.sum(dtype=float)),
    )
    for name, n, target in ("3k", 3000, 5), ("tiny", 200, 2):
        options = {"damping": 0.7, "random_state": 0}
        yield Workload(
            f"affinity-{name}",
            f"`AffinityPropagation`, {n:,} x 8",
            partial(lambda n: (blobs(n, 8, 20, spread=3),), n),
            fitting("fastunsup.AffinityPropagation", **options),
            {"scikit-learn": fitting("sklearn.cluster.AffinityPropagation", **options)},
            lambda data, model: float(
                ((data[0] - model.cluster_centers_[model.labels_]) ** 2).sum()
            ),
            target=target,
        )


FIRST_CALLS = {"AffinityPropagation": "fastunsup.AffinityPropagation().fit(X[:300])"}
