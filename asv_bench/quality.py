"""Print the manual's table of accuracies from few labels: ``python -m asv_bench.quality``."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

import fastunsup

from .benchmarks.workloads.datasets import documents, real

Lines = Iterator[list[Any]]


def _accuracies(X: Any, y: Any, n: int, seed: int) -> list[float]:
    X, X_test, y, y_test = train_test_split(X, y.astype(int), test_size=0.2, random_state=seed)
    rows, suggested = np.arange(len(y)), fastunsup.suggest_labels(X, n, random_state=seed)
    at_random, chosen = np.where(rows < n, y, -1), np.where(np.isin(rows, suggested), y, -1)
    jobs = (
        ("self_training", at_random),
        ("spreading", at_random),
        ("auto", at_random),
        ("auto", chosen),
    )
    models = [
        fastunsup.PseudoLabelClassifier(method=method).fit(X, given) for method, given in jobs
    ]
    return [
        model.score(X_test, y_test)
        for model in (LogisticRegression(max_iter=1000).fit(X[:n], y[:n]), *models)
    ]


def labels() -> Lines:
    digits = datasets.load_digits()
    wine = datasets.load_wine()
    cancer = datasets.load_breast_cancer()
    yield [
        "data",
        "labels",
        "alone",
        "self-training",
        "spreading",
        "default",
        "default, suggested rows",
    ]
    for name, X, y, n in [
        (
            "`mnist_5k`, PCA to 50",
            fastunsup.PCA(50).fit_transform(real("mnist_5k") / 255),
            real("mnist_5k", "y"),
            50,
        ),
        ("digits", digits.data / 16, digits.target, 30),
        ("`letter`, first 4,000", scale(real("letter")[:4000]), real("letter", "y")[:4000], 130),
        ("`basehock_terms`, TF-IDF", documents(), real("basehock_terms", "y"), 20),
        ("breast cancer, scaled", scale(cancer.data), cancer.target, 12),
        ("wine, scaled", scale(wine.data), wine.target, 12),
        ("wine, not scaled", wine.data, wine.target, 12),
    ]:
        yield [name, n, *np.mean([_accuracies(X, y, n, seed) for seed in range(10)], axis=0)]


if __name__ == "__main__":
    for number, cells in enumerate(labels()):
        print(
            "|",
            " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
            "|",
        )
        if not number:
            print("| --- |" + " ---: |" * (len(cells) - 1))
