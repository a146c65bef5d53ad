"""Linkage, agglomerative clustering and Birch."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, real
from .workload import Workload, calling, fitting, resolve


def rows(n: int, d: int) -> tuple[Any]:
    return (blobs(n, d, 20, spread=3),)


def condensed(n: int, d: int) -> tuple[Any]:
    return (resolve("scipy.spatial.distance.pdist")(*rows(n, d)),)


def total_height(data: Any, result: Any) -> float:
    """In a tuple, the heights are the only floats: quitefastmst's weights, or `ward_tree`'s."""
    parts = result if type(result) is tuple else [result[:, 2]]
    return next(float(part.sum()) for part in map(np.asarray, parts) if part.dtype == float)


def linkages() -> Iterator[Workload]:
    vector, matrix, scipy, tree = "fastcluster (rows)", "fastcluster", "SciPy", "quitefastmst"
    plain = "scikit-learn"
    for method, name, title, data, rivals, target in [
        ("ward", "4d", "40k x 4", partial(rows, 40_000, 4), [vector, plain], 15),
        ("ward", "64d", "15k x 64", partial(rows, 15_000, 64), [matrix], 4),
        ("ward", "mnist", "`mnist_5k`", lambda: (real("mnist_5k") / 255,), [matrix], 2),
        ("ward", "tiny", "300 x 8", partial(rows, 300, 8), [vector, matrix, scipy], 2),
        ("average", "32d", "15k x 32", partial(rows, 15_000, 32), [matrix], 3),
        (
            "complete",
            "condensed",
            "10k rows, condensed",
            partial(condensed, 10_000, 8),
            [matrix, scipy],
            2,
        ),
        ("centroid", "8d", "15k x 8", partial(rows, 15_000, 8), [vector], 2),
        ("single", "4d", "50k x 4", partial(rows, 50_000, 4), [tree], 1.5),
        ("single", "1m", "1M x 3", partial(rows, 1_000_000, 3), [tree], 1.5),
    ]:
        peers = {
            vector: calling("fastcluster.linkage_vector", method=method),
            matrix: calling("fastcluster.linkage", method=method),
            scipy: calling("scipy.cluster.hierarchy.linkage", method=method),
            tree: calling("quitefastmst.mst_euclid"),
            plain: calling("sklearn.cluster.ward_tree", return_distance=True),
        }
        yield Workload(
            f"linkage-{method}-{name}",
            f"`linkage`, {method}, {title}",
            data,
            calling("fastunsup.linkage", method=method),
            {rival: peers[rival] for rival in rivals},
            total_height,
            target=target,
        )


def on_pixel_grid(module: str) -> Callable[[Any], Callable[[], Any]]:
    def prepare(data: Any) -> Callable[[], Any]:
        graph = resolve("sklearn.feature_extraction.image.grid_to_graph")(250, 200)
        model = resolve(f"{module}.AgglomerativeClustering")(
            20, connectivity=graph, compute_distances=True
        )
        return partial(model.fit, *data)

    return prepare


def workloads() -> Iterator[Workload]:
    yield from linkages()
    yield Workload(
        "agglomerative-grid",
        "`AgglomerativeClustering`, Ward, on a 250 x 200 pixel grid",
        partial(rows, 50_000, 3),
        on_pixel_grid("fastunsup"),
        {"scikit-learn": on_pixel_grid("sklearn.cluster")},
        lambda _, model: float(model.distances_.sum()),
    )
    for name, n, d, threshold, target in ("4d", 200_000, 4, 0.8, 20), ("100d", 20_000, 100, 9.0, 2):
        yield Workload(
            f"birch-{name}",
            f"`Birch`, {n // 1000}k x {d}, threshold={threshold}",
            partial(rows, n, d),
            fitting("fastunsup.Birch", threshold=threshold),
            {"scikit-learn": fitting("sklearn.cluster.Birch", threshold=threshold)},
            lambda _, model: float(np.abs(model.subcluster_centers_).sum() + model.labels_.mean()),
            target=target,
        )


FIRST_CALLS = {
    "linkage-ward": "fastunsup.linkage(X[:9999], 'ward')",
    "linkage-average": "fastunsup.linkage(X[:999], 'average')",
    "Birch": "fastunsup.Birch().fit(X)",
}
