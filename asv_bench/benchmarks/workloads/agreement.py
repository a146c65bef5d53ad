"""Scores of two labellings, and the distance functions that have names of their own."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from .datasets import blobs, documents
from .workload import Workload, beside_scikit_learn, calling


def labellings(n: int, k: int, kind: Any = int) -> tuple[Any, Any]:
    random = np.random.default_rng(0)
    first, other = random.integers(k, size=(2, n))
    return first.astype(kind), np.where(random.random(n) < 0.7, first, other).astype(kind)


def workloads() -> Iterator[Workload]:
    for name, score, title, data, target in [
        ("rand", "adjusted_rand_score", "200 clusters", (500_000, 200), 10),
        ("rand-text", "adjusted_rand_score", "200 names", (500_000, 200, str), 2),
        ("rand-many", "adjusted_rand_score", "50k clusters", (500_000, 50_000), 2),
        ("information", "adjusted_mutual_info_score", "200 clusters", (500_000, 200), 20),
        ("v", "v_measure_score", "200 clusters", (500_000, 200), 2),
    ]:
        yield beside_scikit_learn(
            f"agreement-{name}",
            f"`{score}`, 500k labels, {title}",
            partial(labellings, *data),
            calling,
            f"metrics.{score}",
            lambda _, value: value,
            target=target,
        )
    for name, function, title, data in [
        ("narrow", "cosine_similarity", "6k x 48", lambda: (blobs(6000, 48, 9),)),
        (
            "wide",
            "cosine_similarity",
            "6k x 384, float32",
            lambda: (blobs(6000, 384, 9).astype("f4"),),
        ),
        (
            "queries",
            "cosine_similarity",
            "1k by 9k x 768",
            lambda: np.split(blobs(10_000, 768, 9), [1000]),
        ),
        (
            "search",
            "cosine_similarity",
            "100 by 50k x 384, float32",
            lambda: np.split(blobs(50_100, 384, 9).astype("f4"), [100]),
        ),
        ("sparse", "cosine_similarity", "sparse terms", lambda: (documents(),)),
        (
            "euclidean",
            "euclidean_distances",
            "1k by 9k x 768",
            lambda: np.split(blobs(10_000, 768, 9), [1000]),
        ),
        ("places", "haversine_distances", "4k places", lambda: (np.sin(blobs(4000, 2, 9)),)),
    ]:
        yield beside_scikit_learn(
            f"named-{name}",
            f"`{function}`, {title}",
            data,
            calling,
            f"metrics.pairwise.{function}",
            lambda _, D: float(np.abs(D).sum(dtype=float)),
        )
