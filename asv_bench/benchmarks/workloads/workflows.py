"""Whole jobs, beside the loops that they replace."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from .datasets import labelled_blobs, real
from .workload import Workload, resolve

COUNTS = range(10, 21)


def sweep(X: Any) -> int:
    return resolve("fastunsup.choose_k")(
        resolve("fastunsup.KMeans")(random_state=0), X, COUNTS
    ).best_k


def sweep_by_hand(X: Any) -> int:
    from sklearn import cluster, metrics

    table = {}
    for k in COUNTS:
        models = [cluster.KMeans(k, random_state=seed).fit(X) for seed in range(3)]
        labels = min(models, key=lambda model: model.inertia_).labels_
        table[k] = [
            metrics.silhouette_score(X, labels),
            metrics.calinski_harabasz_score(X, labels),
            metrics.davies_bouldin_score(X, labels),
            [metrics.adjusted_rand_score(a.labels_, b.labels_) for a, b in combinations(models, 2)],
        ]
    return max(table, key=lambda k: table[k][0])


def profile_by_hand(table: Any, labels: Any) -> Any:
    groups = table.groupby(labels)
    return groups.size(), groups.median(), (groups.mean() - table.mean()) / table.std()


def segmented_frame() -> tuple[Any, Any]:
    X, y = labelled_blobs(200_000, 20, 8)
    return resolve("pandas.DataFrame")(X).add_prefix("x"), y


def sum_of_medians(_: Any, profile: Any) -> float:
    by_hand = isinstance(profile, tuple)
    return float(
        np.sum(profile[1].to_numpy() if by_hand else [list(c.typical.values()) for c in profile])
    )


def few_labels() -> tuple[Any, Any, Any]:
    X, y = labelled_blobs(20_000, 20, 10)
    return X, np.where(np.arange(len(y)) < 100, y, -1), y


def spread_by_hand(X: Any, given: Any, _: Any) -> Any:
    spreading = resolve("sklearn.semi_supervised.LabelSpreading")(
        "knn", n_neighbors=10, alpha=0.9, max_iter=1000
    )
    return resolve("sklearn.linear_model.LogisticRegression")(max_iter=1000).fit(
        X, spreading.fit(X, given).transduction_
    )


def workloads() -> Iterator[Workload]:
    yield Workload(
        "choose-k",
        "`choose_k`, k-means on `s1`, k from 10 to 20, three seeds",
        lambda: real("s1").astype(float),
        lambda X: partial(sweep, X),
        {"scikit-learn": lambda X: partial(sweep_by_hand, X)},
        lambda _, k: k,
        target=4,
    )
    yield Workload(
        "describe-clusters",
        "`describe_clusters`, a frame of 200k x 20, 8 clusters",
        segmented_frame,
        lambda data: partial(resolve("fastunsup.describe_clusters"), *data),
        {"pandas": lambda data: partial(profile_by_hand, *data)},
        sum_of_medians,
        target=1,
    )
    yield Workload(
        "pseudo-label",
        "`PseudoLabelClassifier`, spreading, 20k x 20, 100 labels",
        few_labels,
        lambda data: partial(
            resolve("fastunsup.PseudoLabelClassifier")(method="spreading").fit, *data[:2]
        ),
        {"scikit-learn": lambda data: partial(spread_by_hand, *data)},
        lambda data, model: float(np.mean(model.predict(data[0]) == data[2])),
        0.01,
        better=1,
    )


FIRST_CALLS = {
    "PseudoLabelClassifier": "fastunsup.PseudoLabelClassifier()"
    ".fit(X[:999], np.arange(999) % 3 - 1)"
}
