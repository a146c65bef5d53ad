"""k-means: iterations from a fixed start, whole fits, and the use of a fitted model."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from .datasets import blobs, documents, embeddings, photo, real
from .workload import Contender, Workload, calling, fitting, resolve

ITERATIONS = 25
OURS, SKLEARN, INTELEX = "fastunsup.", "sklearn.cluster.", "sklearnex.cluster."


def inertia(data: Any, result: Any) -> float:
    from sklearn.metrics import pairwise_distances_argmin_min

    centers = getattr(result, "cluster_centers_", result[0] if type(result) is tuple else result)
    _, distances = pairwise_distances_argmin_min(data[0].astype(float), centers.astype(float))
    return float(distances @ distances)


def with_start(make: Callable[[], Any], k: int, dtype: str) -> tuple[Any, Any]:
    """The data, and k distinct rows of it."""
    X = make().astype(dtype)
    some = X[np.random.default_rng(1).choice(X.shape[0], min(4 * k, X.shape[0]), replace=False)]
    some = some.toarray() if sparse.issparse(some) else some
    return X, some[np.sort(np.unique(some, axis=0, return_index=True)[1])[:k]]


def from_start(module: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        X, start = data
        model = resolve(module + "KMeans")(
            len(start), init=start, n_init=1, max_iter=ITERATIONS, tol=0
        )
        return partial(model.fit, X)

    return prepare


def faiss(data: Any) -> Callable[[], Any]:
    X, start = data

    def run() -> Any:
        model = resolve("faiss.Kmeans")(
            X.shape[1], len(start), niter=ITERATIONS, max_points_per_centroid=len(X)
        )
        model.train(X, init_centroids=start)
        return model.centroids

    return run


def superkmeans(data: Any) -> Callable[[], Any]:
    """It takes no start, so it draws its own."""
    X, start = data
    options = {"iters": ITERATIONS, "sampling_fraction": 1.0, "early_termination": False}
    make = partial(resolve("superkmeans.SuperKMeans"), len(start), X.shape[1], hierarchical=False)
    return lambda: make(max_points_per_cluster=len(X), **options).train(X)


def iterations() -> Iterator[Workload]:
    for name, title, make, k, target in [
        ("photo", "photo pixels", photo, 64, 4),
        ("1m", "1M x 12", partial(blobs, 1_000_000, 12, 10), 10, 4),
        ("200k", "200k x 32", partial(blobs, 200_000, 32, 100), 100, 4),
        ("noise", "200k x 32 without clusters", partial(blobs, 200_000, 32, 1, 0), 100, 2),
        ("wide", "100k x 384 embeddings", partial(embeddings, 100_000, 384), 256, 2),
        ("faint", "100k x 384 faint clusters", partial(blobs, 100_000, 384, 256, 0.25), 256, 2),
        ("mnist", "5,000 MNIST images", lambda: real("mnist_5k") / 255, 10, 2),
        ("tiny", "1,000 x 8", partial(blobs, 1000, 8, 8), 8, 2),
    ]:
        for dtype in "float32", "float64":
            peers = {"scikit-learn": from_start(SKLEARN), "intelex": from_start(INTELEX)}
            if dtype == "float32":
                peers["faiss"] = faiss
                if name in ("wide", "faint", "mnist"):
                    peers["superkmeans"] = superkmeans
            yield Workload(
                f"lloyd-{name}-{dtype}",
                f"`KMeans`, {ITERATIONS} iterations, {title}, k={k}",
                partial(with_start, make, k, dtype),
                from_start(OURS),
                peers,
                inertia,
                tolerance=1e-2,
                better=-1,
                target=target,
            )
    yield Workload(
        "lloyd-sparse",
        f"`KMeans`, {ITERATIONS} iterations, TF-IDF 1,993 x 4,862, k=20",
        partial(with_start, documents, 20, "float64"),
        from_start(OURS),
        {"scikit-learn": from_start(SKLEARN)},
        inertia,
        tolerance=1e-2,
        better=-1,
    )


def whole_fits() -> Iterator[Workload]:
    large, small = partial(blobs, 200_000, 32, 100), partial(blobs, 1000, 8, 8)
    for name, title, kind, method, make, k, target in [
        ("kmeans-defaults", "200k x 32", fitting, "KMeans", large, 100, 4),
        ("kmeans-defaults-tiny", "1,000 x 8", fitting, "KMeans", small, 8, 2),
        ("kmeans-defaults-sparse", "TF-IDF 1,993 x 4,862", fitting, "KMeans", documents, 20, 2),
        ("minibatch", "200k x 32", fitting, "MiniBatchKMeans", large, 100, 2),
        ("minibatch-tiny", "1,000 x 8", fitting, "MiniBatchKMeans", small, 8, 2),
        ("minibatch-sparse", "TF-IDF 1,993 x 4,862", fitting, "MiniBatchKMeans", documents, 20, 2),
        ("plusplus", "200k x 32", calling, "kmeans_plusplus", large, 100, 2),
    ]:
        yield Workload(
            name,
            f"`{method}`, defaults, {title}, k={k}",
            lambda make=make: (make(),),
            kind(OURS + method, n_clusters=k, random_state=0),
            {"scikit-learn": kind(SKLEARN + method, n_clusters=k, random_state=0)},
            inertia,
            tolerance=0.05,  # the random streams differ
            better=-1,
            target=target,
        )


def applying(module: str, method: str, rows: int, frame: bool) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        X, start = data
        if frame:
            X = resolve("pandas.DataFrame")(X).add_prefix("x")
        model = resolve(module + "KMeans")(len(start), init=start, max_iter=1).fit(X[:5000])
        return partial(getattr(model, method), X[:rows])

    return prepare


def fitted_models() -> Iterator[Workload]:
    for name, method, rows, frame, k, target in [
        ("row", "predict", 1, False, 8, 10),
        ("row", "transform", 1, False, 8, 10),
        ("frame-row", "predict", 1, True, 8, 10),
        ("many", "predict", 500_000, False, 64, 2),
        ("many", "transform", 500_000, False, 64, 2),
    ]:
        yield Workload(
            f"kmeans-{method}-{name}",
            f"`KMeans.{method}`, {rows:,} x 16{' in pandas' * frame}, k={k}",
            partial(with_start, partial(blobs, max(rows, 5000), 16, k), k, "float64"),
            applying(OURS, method, rows, frame),
            {"scikit-learn": applying(SKLEARN, method, rows, frame)},
            lambda _, result: float(np.sum(result + 1)),
            target=target,
        )


def typed_frame(columns: str) -> Any:
    """Ten measurements and ten flags, in the column types of that name."""
    X = blobs(300_000, 20, 8).astype(float)
    frame = resolve("pandas.DataFrame")(
        {f"x{j}": X[:, j] if j < 10 else X[:, j] > 0 for j in range(20)}
    )
    return frame if columns == "bool" else frame.convert_dtypes(dtype_backend=columns)


def predicting(module: str) -> Contender:
    def prepare(frame: Any) -> Callable[[], Any]:
        start = frame[:8].to_numpy(float)
        model = resolve(module + "KMeans")(len(start), init=start, max_iter=1).fit(frame[:5000])
        return partial(model.predict, frame)

    return prepare


def typed_frames() -> Iterator[Workload]:
    for name, columns in ("bool", "bool"), ("nullable", "numpy_nullable"), ("Arrow", "pyarrow"):
        yield Workload(
            f"kmeans-predict-frame-{name.lower()}",
            f"`KMeans.predict`, 300,000 x 20 in pandas with {name} columns, k=8",
            partial(typed_frame, columns),
            predicting(OURS),
            {"scikit-learn": predicting(SKLEARN)},
            lambda _, result: float(np.sum(result + 1)),
            target=1.5,
        )


def workloads() -> Iterator[Workload]:
    yield from iterations()
    yield from whole_fits()
    yield from fitted_models()
    yield from typed_frames()


FIRST_CALLS = {
    "KMeans": "fastunsup.KMeans().fit(X).predict(X)",
    "MiniBatchKMeans": "fastunsup.MiniBatchKMeans().fit(X)",
    "nearest_center": "fastunsup_kernels.nearest_center(X, X[:8], np.empty(len(X), np.int32))",
}
