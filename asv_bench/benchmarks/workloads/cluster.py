"""Fits on a Dask cluster of one single-threaded worker process for each core."""

import atexit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .datasets import blobs
from .kmeans import ITERATIONS, inertia, with_start
from .workload import Contender, Workload, resolve


def on_cluster(X: Any, chunks: int) -> Any:
    """`X` as a Dask array that the workers already hold."""
    import dask.array as da
    from distributed import Client, wait

    client = Client(threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    atexit.register(client.shutdown)
    pieces = [X[len(X) * i // chunks : len(X) * (i + 1) // chunks] for i in range(chunks)]
    held = client.scatter(pieces)
    parts = [da.from_delayed(f, p.shape, p.dtype) for f, p in zip(held, pieces, strict=True)]
    rows = da.concatenate(parts).persist()
    wait(rows)
    return rows


def fitting(path: str, chunks: int, from_start: bool) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        X, start = data
        options = {"init": start, "tol": 0} if from_start else {"random_state": 0}
        model = resolve(path)(len(start), max_iter=ITERATIONS, **options)
        return partial(model.fit, on_cluster(X, chunks))

    return prepare


def workloads() -> Iterator[Workload]:
    for name, n, d, k, chunks, from_start in [
        ("lloyd", 4_000_000, 16, 32, 8, True),
        ("lloyd-many", 1_000_000, 64, 256, 8, True),
        ("lloyd-overhead", 64_000, 16, 32, 64, True),
        ("seeded", 1_000_000, 16, 32, 8, False),
    ]:
        begin = (
            f"{ITERATIONS} iterations"
            if from_start
            else f"k-means‖ and up to {ITERATIONS} iterations"
        )
        yield Workload(
            f"dask-{name}",
            f"`KMeans`, {begin}, {n:,} x {d} in {chunks} chunks, k={k}",
            partial(with_start, partial(blobs, n, d, k), k, "float64"),
            fitting("fastunsup.KMeans", chunks, from_start),
            {"dask-ml": fitting("dask_ml.cluster.KMeans", chunks, from_start)},
            inertia,
            tolerance=1e-2 if from_start else 0.05,
            better=-1,
            target=4,
        )
