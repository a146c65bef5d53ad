"""Real embeddings, at unit length: their neighbours, duplicates and centres."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .datasets import blobs, sentences, tokens, word_pieces
from .kmeans import OURS, SKLEARN, from_start, inertia, superkmeans, with_start
from .workload import Contender, Workload, calling, fitting, resolve

K = 15
NEW_ROWS = 10_000
SIMILARITY = 0.9


def _target(with_vnni: float) -> float:
    """Without VNNI, products of bytes take several instructions."""
    info = Path("/proc/cpuinfo")
    return with_vnni if info.exists() and "vnni" in info.read_text() else max(with_vnni / 2, 1.5)


def own_rows(make: Callable[[], Any], n: int | None = None) -> tuple[Any, Any]:
    return make()[:n], None


def with_new_rows(make: Callable[[], Any]) -> tuple[Any, Any]:
    X = np.random.default_rng(0).permutation(make())
    return X[NEW_ROWS:], X[:NEW_ROWS]


def recall_of(data: Any, indices: Any) -> float:
    """On 2,000 rows. A row as near as the last true neighbour counts as one."""
    X, queries = data
    own = queries is None
    shares = []
    for rows in np.split(np.random.default_rng(7).choice(len(indices), 2000, replace=False), 40):
        products = (X if own else queries)[rows] @ X.T
        if own:
            products[np.arange(len(rows)), rows] = -np.inf
        last = np.partition(products, -K)[:, [-K]]
        shares.append(np.take_along_axis(products, indices[rows], 1) >= last - 1e-6)
    return float(np.mean(shares))


def our_graph(recall: float) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        graph = partial(resolve("fastunsup.kneighbors_graph"), metric="cosine", recall=recall)
        return lambda: graph(data[0], K).indices.reshape(-1, K)

    return prepare


def pynndescent(n_neighbors: int) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        options = {"metric": "dot", "n_neighbors": n_neighbors, "progressive_build": True}
        build = partial(resolve("pynndescent.NNDescent"), **options)
        return lambda: build(data[0]).neighbor_graph[0][:, 1 : K + 1]

    return prepare


def torch_graph(data: Any) -> Callable[[], Any]:
    import torch

    X = torch.from_numpy(data[0])
    return lambda: np.vstack([(rows @ X.T).topk(K + 1).indices[:, 1:] for rows in X.split(1024)])


def plain_graph(data: Any) -> Callable[[], Any]:
    """At unit length Euclidean distance ranks as cosine does, and is its faster search."""
    graph = resolve("sklearn.neighbors.kneighbors_graph")
    return lambda: graph(data[0], K, n_jobs=-1).indices.reshape(-1, K)


def our_queries(recall: float) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        model = resolve("fastunsup.NearestNeighbors")(n_neighbors=K, metric="cosine", recall=recall)
        return partial(model.fit(data[0]).kneighbors, data[1], return_distance=False)

    return prepare


def rabitq_index(X: Any) -> Callable[[Any, int], Any]:
    index = resolve("rabitqlib.IvfIndex")(X.shape[1], 1024, seed=0)
    index.add(X)
    return lambda queries, probes: index.search(queries, K, probes)[0].astype(np.intp)


def faiss_index(X: Any) -> Callable[[Any, int], Any]:
    import faiss

    index = faiss.index_factory(X.shape[1], "IVF1024,PQ192x4fs,RFlat", faiss.METRIC_INNER_PRODUCT)
    index.train(X)
    index.add(X)
    index.k_factor = 3

    def search(queries: Any, probes: int) -> Any:
        faiss.extract_index_ivf(index).nprobe = probes
        return index.search(queries, K)[1]

    return search


def probing(build: Callable[[Any], Callable[[Any, int], Any]], probes: int) -> Contender:
    return lambda data: partial(build(data[0]), data[1], probes)


def searches() -> Iterator[Workload]:
    exact = {"torch": torch_graph, "scikit-learn": plain_graph}
    for name, title, data, recall, peers, target in [
        ("tokens", "250k x 384 tokens", partial(own_rows, tokens), 0.95, 34, 4),
        ("sentences", "13k x 384 sentences", partial(own_rows, sentences), 0.99, 18, 2),
        ("exact-768", "30k x 768 word pieces", partial(own_rows, word_pieces, 30_000), 1, 0, 6),
        ("exact-384", "60k x 384 tokens", partial(own_rows, tokens, 60_000), 1, 0, 6),
    ]:
        yield Workload(
            f"graph-{name}",
            f"`kneighbors_graph`, {title}, k={K}, recall={recall}",
            data,
            our_graph(recall),
            {"pynndescent": pynndescent(peers)} if peers else exact,
            lambda data, found, recall=recall: min(recall_of(data, found), recall),
            tolerance=1e-3,
            better=1,
            target=_target(target),
        )
    yield Workload(
        "knn-new-tokens",
        f"`kneighbors`, 10k new rows among 240k x 384 tokens, k={K}, recall=0.95",
        partial(with_new_rows, tokens),
        our_queries(0.95),
        {"rabitqlib": probing(rabitq_index, 128), "faiss": probing(faiss_index, 128)},
        lambda data, found: min(recall_of(data, found), 0.95),
        better=1,
        target=_target(2),
    )


def our_duplicates(recall: float) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        find = partial(resolve("fastunsup.find_duplicates"), metric="cosine", recall=recall)
        return lambda: len(np.unique(find(data[0], 1 - SIMILARITY)))

    return prepare


def semhash(data: Any) -> Callable[[], Any]:
    build = partial(resolve("semhash.SemHash").from_embeddings, model=None)
    names = list(map(str, range(len(data[0]))))
    return lambda: len(build(data[0], names).self_deduplicate(SIMILARITY).selected)


def with_zero_row() -> tuple[Any]:
    X = blobs(40_000, 3, 5)
    X[7] = 0
    return (X,)


def workloads() -> Iterator[Workload]:
    yield from searches()
    for name, title, make, recall in [
        ("sentences", "13k x 384 sentences", sentences, 1),
        ("tokens", "250k x 384 tokens", tokens, 0.95),
    ]:
        yield Workload(
            f"duplicates-{name}",
            f"`find_duplicates`, {title}, recall={recall}",
            partial(own_rows, make),
            our_duplicates(recall),
            {"semhash": semhash},
            lambda _, kept: kept,
            tolerance=0.02,
        )
    yield Workload(
        "plusplus-wide",
        "`kmeans_plusplus`, 30k x 768 word pieces, k=1024",
        lambda: (word_pieces()[:30_000],),
        calling(OURS + "kmeans_plusplus", n_clusters=1024, random_state=0),
        {"scikit-learn": calling(SKLEARN + "kmeans_plusplus", n_clusters=1024, random_state=0)},
        inertia,
        tolerance=0.05,
        better=-1,
        target=_target(20),
    )
    for name, title, make in [
        ("768", "120k x 768 word pieces", word_pieces),
        ("384", "250k x 384 tokens", tokens),
    ]:
        yield Workload(
            f"lloyd-1024-{name}",
            f"`KMeans`, 25 iterations, {title}, k=1024",
            partial(with_start, make, 1024, "float32"),
            from_start(OURS),
            {"superkmeans": superkmeans, "scikit-learn": from_start(SKLEARN)},
            inertia,
            tolerance=1e-2,
            better=-1,
            target=_target(4),
        )

    def nearest(module: str) -> Contender:
        fit = fitting(f"{module}.NearestNeighbors", metric="cosine", n_jobs=-1)
        return lambda data: lambda: fit(data)().kneighbors()[0]

    yield Workload(
        "knn-zero-row",
        "`kneighbors`, cosine, 40k x 3 with a zero row",
        with_zero_row,
        nearest("fastunsup"),
        {"scikit-learn": nearest("sklearn.neighbors")},
        lambda _, distances: float(distances.sum()),
        target=200,
    )
