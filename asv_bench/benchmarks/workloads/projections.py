"""PCA, truncated SVD, kernel PCA and discriminant analysis."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, documents, embeddings, grid_graph, labelled_blobs, real
from .workload import Workload, on_one_row, resolve, transforming


def captured(data: Any, codes: Any) -> float:
    """The sum of squares that the projection keeps, which exact components maximise."""
    return float(np.square(codes, dtype=float).sum())


def reducing(
    name: str,
    estimator: str,
    title: str,
    data: Callable[[], Any],
    k: Any,
    target: float = 2,
    **options: Any,
) -> Workload:
    return Workload(
        name,
        f"`{estimator}({k}).fit_transform`, {title}",
        lambda: (data(),),
        transforming(f"fastunsup.{estimator}", k, **options),
        {
            "scikit-learn": transforming(
                f"sklearn.decomposition.{estimator}", k, random_state=0, **options
            )
        },
        captured,
        better=1,
        target=target,
    )


def nystroem(data: Any) -> Callable[[], Any]:
    steps = (
        resolve("sklearn.kernel_approximation.Nystroem")(n_components=500, random_state=0),
        resolve("sklearn.decomposition.PCA")(5),
    )
    return partial(resolve("sklearn.pipeline.make_pipeline")(*steps).fit_transform, *data)


def workloads() -> Iterator[Workload]:
    for name, title, data, k, target in [
        ("tall", "500k x 64", partial(embeddings, 500_000, 64), 10, 1.5),
        ("wide", "2k x 4k", partial(embeddings, 2000, 4000), 50, 1.5),
        ("768d", "100k x 768", partial(embeddings, 100_000, 768), 50, 1.2),
        (
            "768d-float32",
            "100k x 768 float32",
            lambda: embeddings(100_000, 768).astype("f4"),
            50,
            1.2,
        ),
        ("mnist", "`mnist_5k`", lambda: real("mnist_5k") / 255, 50, 2),
        ("mnist-all", "`mnist_5k`", lambda: real("mnist_5k") / 255, None, 2),
        ("sparse", "TF-IDF of `basehock_terms`", documents, 20, 2),
        ("tiny", "200 x 8", partial(blobs, 200, 8, 3), 2, 2),
    ]:
        yield reducing(f"pca-{name}", "PCA", title, data, k, target)
    for method in "transform", "score_samples":
        yield Workload(
            f"pca-{method.split('_')[0]}-row",
            f"`PCA.{method}`, one row of 16",
            lambda: (blobs(2000, 16, 8),),
            on_one_row("fastunsup.PCA", method, n_components=4),
            {"scikit-learn": on_one_row("sklearn.decomposition.PCA", method, n_components=4)},
            captured,
            target=10,
        )
    yield reducing("svd-text", "TruncatedSVD", "TF-IDF of `basehock_terms`", documents, 100)
    grid = partial(grid_graph, 150)
    yield reducing("svd-grid", "TruncatedSVD", "a 150 x 150 grid", grid, 10, algorithm="arpack")
    rows = partial(blobs, 6000, 16, 10)
    yield reducing("kernel-pca", "KernelPCA", "6k x 16, RBF", rows, 5, 3, kernel="rbf")
    yield reducing(
        "kernel-pca-mnist",
        "KernelPCA",
        "`mnist_5k`, polynomial",
        lambda: real("mnist_5k") / 255,
        8,
        kernel="poly",
    )
    yield Workload(
        "kernel-pca-landmarks",
        "`KernelPCA(5).fit_transform`, 100k x 16, RBF, 500 landmarks",
        lambda: (blobs(100_000, 16, 10),),
        transforming("fastunsup.KernelPCA", 5, kernel="rbf", n_landmarks=500, random_state=0),
        {"scikit-learn": nystroem},
        captured,
        0.01,  # each draws its own landmarks
    )
    ours, peer = (
        f"{module}.discriminant_analysis.LinearDiscriminantAnalysis"
        for module in ("fastunsup", "sklearn")
    )
    yield Workload(
        "lda",
        "`LinearDiscriminantAnalysis.fit_transform`, 200k x 50, 10 classes",
        partial(labelled_blobs, 200_000, 50, 10),
        transforming(ours),
        {"scikit-learn": transforming(peer)},
        captured,
    )
    yield Workload(
        "lda-row",
        "`LinearDiscriminantAnalysis.predict`, one row of 16",
        partial(labelled_blobs, 2000, 16, 8),
        on_one_row(ours, "predict"),
        {"scikit-learn": on_one_row(peer, "predict")},
        lambda _, labels: float(labels[0]),
        target=10,
    )


FIRST_CALLS = {
    "PCA": "fastunsup.PCA(2).fit_transform(X)",
    "KernelPCA": "fastunsup.KernelPCA(2, kernel='rbf').fit(X[:999])",
    "TruncatedSVD": "fastunsup.TruncatedSVD().fit(X)",
    "LinearDiscriminantAnalysis": "fastunsup.LinearDiscriminantAnalysis().fit(X, Y).predict(X)",
}
