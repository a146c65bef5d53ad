"""Fits on a memory-mapped file, and models written to disk and read back."""

import atexit
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .datasets import blobs
from .kmeans import OURS, SKLEARN, from_start, inertia, with_start
from .projections import captured
from .workload import Contender, Workload, resolve, transforming


def _new_path(name: str) -> Path:
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder, name)


def mapped() -> tuple[Any, Any]:
    (X, start), path = (
        with_start(lambda: blobs(1_000_000, 32, 50), 50, "float64"),
        _new_path("X.npy"),
    )
    np.save(path, X)
    return np.load(path, mmap_mode="r"), start


def round_trip(write: str, read: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        model, path = (
            resolve("fastunsup.IsolationForest")(random_state=0).fit(*data),
            _new_path("m"),
        )
        save, load = resolve(write), resolve(read)

        def run() -> Any:
            save(model, path)
            return load(path)

        return run

    return prepare


def workloads() -> Iterator[Workload]:
    yield Workload(
        "mapped-lloyd",
        "`KMeans`, 25 iterations, a mapped file of 1M x 32, k=50",
        mapped,
        from_start(OURS),
        {"scikit-learn": from_start(SKLEARN)},
        inertia,
    )
    yield Workload(
        "mapped-pca",
        "`PCA(5).fit_transform`, a mapped file of 1M x 32",
        lambda: mapped()[:1],
        transforming("fastunsup.PCA", 5),
        {"scikit-learn": transforming("sklearn.decomposition.PCA", 5)},
        captured,
    )
    yield Workload(
        "save-load",
        "`save` and `load` of a default `IsolationForest`",
        lambda: (blobs(10_000, 8, 5),),
        round_trip("fastunsup.save", "fastunsup.load"),
        {"joblib": round_trip("joblib.dump", "joblib.load")},
        lambda data, model: float(model.score_samples(*data).sum()),
    )
