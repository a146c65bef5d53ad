"""Leiden, the spectral methods, and DBCV."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .datasets import labelled_blobs, real, sentences
from .workload import Contender, Workload, calling, resolve, transforming


def planted_graph(n: int, k: int, inside: float) -> tuple[Any, Any]:
    """Ten edges a node, of uneven degrees. This share of them is drawn within one of `k` groups."""
    random = np.random.default_rng(0)
    a = (n * random.random(10 * n) ** 2).astype(int)
    near = (a + k * random.integers(1, n // k, len(a))) % n
    b = np.where(random.random(len(a)) < inside, near, random.integers(n, size=len(a)))
    half = sparse.csr_array((np.ones((a != b).sum()), (a[a != b], b[a != b])), (n, n))
    return half + half.T, np.arange(n) % k


def neighbor_graph() -> tuple[Any]:
    X = labelled_blobs(100_000, 8, 30, spread=1.5)[0]
    listed = sparse.csr_array(resolve("sklearn.neighbors.kneighbors_graph")(X, 15, n_jobs=-1))
    return (listed.maximum(listed.T),)


def modularity(graph: Any, labels: Any, resolution: float = 1) -> float:
    entries = graph.tocoo()
    total = entries.data.sum()
    inside = entries.data[labels[entries.row] == labels[entries.col]].sum()
    return (
        inside / total
        - resolution * np.square(np.bincount(labels, graph.sum(axis=1)) / total).sum()
    )


def labelling(path: str, *args: Any, **parameters: Any) -> Contender:
    return lambda data: partial(resolve(path)(*args, **parameters).fit_predict, data[0])


def by_networkit(data: Any) -> Callable[[], Any]:
    import networkit

    upper = sparse.triu(data[0]).tocoo()
    graph = networkit.Graph(upper.shape[0], weighted=True)
    graph.addEdges((upper.data, (upper.row.astype(np.uint64), upper.col.astype(np.uint64))))
    return lambda: networkit.community.ParallelLeiden(graph).run().getPartition()


def modularity_of(data: Any, result: Any) -> float:
    return modularity(
        data[0], np.array(result.getVector()) if hasattr(result, "getVector") else result
    )


def by_layout_and_density(umap: str, hdbscan: str) -> Contender:
    """As BERTopic does by default."""

    def prepare(data: Any) -> Callable[[], Any]:
        layout = resolve(umap)(n_components=5, min_dist=0.0, metric="cosine")
        return lambda: resolve(hdbscan)(min_cluster_size=10).fit_predict(
            layout.fit_transform(data[0])
        )

    return prepare


def information(data: Any, labels: Any) -> float:
    """Noise counts as one cluster."""
    return resolve("sklearn.metrics.adjusted_mutual_info_score")(data[1], labels)


def roughness(data: Any, points: Any) -> float:
    """The squared steps between near rows, for columns of unit variance."""
    near = resolve("scipy.spatial.KDTree")(data[0]).query(data[0], 5)[1]
    return float(np.square((points[near] - points[:, None]) / points.std(axis=0)).mean())


def questions() -> tuple[Any, Any]:
    return sentences(), real("banking77_minilm", "y")


def workloads() -> Iterator[Workload]:
    for name, title, data in (
        ("leiden-neighbors", "a graph of neighbours", neighbor_graph),
        ("leiden-planted", "planted communities", partial(planted_graph, 100_000, 200, 0.6)),
    ):
        yield Workload(
            name,
            f"`Leiden`, 1M edges: {title}",
            data,
            labelling("fastunsup.Leiden", affinity="precomputed", random_state=0),
            {"networkit": by_networkit},
            modularity_of,
            0.005,
            1,
        )
    usual = {"umap-learn with hdbscan": by_layout_and_density("umap.UMAP", "hdbscan.HDBSCAN")}
    for name, title, ours, peers, tolerance, target in (
        (
            "leiden-sentences",
            "`Leiden`, `recall=0.95`",
            labelling("fastunsup.Leiden", recall=0.95, random_state=0),
            {"evoc": labelling("evoc.EVoC")},
            0,
            4,
        ),
        (
            "topics-sentences",
            "`UMAP` and `HDBSCAN`",
            by_layout_and_density("fastunsup.UMAP", "fastunsup.HDBSCAN"),
            usual,
            0.03,
            2,
        ),
    ):
        title = f"{title}, 13k sentence embeddings"
        yield Workload(name, title, questions, ours, peers, information, tolerance, 1, target)
    for name, title, data, options, target in (
        (
            "spectral",
            "20k x 6, k=12, neighbours",
            (20_000, 6, 12, 2),
            {"affinity": "nearest_neighbors"},
            10,
        ),
        ("spectral-rbf", "4k x 6, k=12, RBF", (4000, 6, 12, 2), {"gamma": 0.2}, 2),
    ):
        ours, peer = (
            labelling(f"{package}.SpectralClustering", 12, random_state=0, n_jobs=-1, **options)
            for package in ("fastunsup", "sklearn.cluster")
        )
        title = f"`SpectralClustering`, {title}"
        rows = partial(labelled_blobs, *data)
        yield Workload(
            name, title, rows, ours, {"scikit-learn": peer}, information, 0.01, 1, target
        )
    yield Workload(
        "spectral-embedding",
        "`SpectralEmbedding`, 50k rows of a Swiss roll",
        lambda: resolve("sklearn.datasets.make_swiss_roll")(50_000, random_state=0)[:1],
        transforming("fastunsup.SpectralEmbedding", n_neighbors=12),
        {
            "scikit-learn": transforming(
                "sklearn.manifold.SpectralEmbedding", n_neighbors=12, n_jobs=-1
            )
        },
        roughness,
        0.01,
    )
    yield Workload(
        "dbcv",
        "`dbcv_score`, 10k x 5, 5 clusters",
        partial(labelled_blobs, 10_000, 5, 5, 6),
        calling("fastunsup.dbcv_score"),
        {"hdbscan": calling("hdbscan.validity.validity_index")},
        lambda _, score: score,
        0.01,
    )


FIRST_CALLS = {
    "Leiden": "fastunsup.Leiden().fit(X)",
    "SpectralClustering": "fastunsup.SpectralClustering(affinity='nearest_neighbors').fit(X[:999])",
    "SpectralEmbedding": "fastunsup.SpectralEmbedding(n_neighbors=10).fit(X[:3000])",
}
