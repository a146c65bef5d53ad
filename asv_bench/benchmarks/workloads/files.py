"""Fits on a memory-mapped file, and models written to disk and read back."""

import atexit
import os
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


def dump_durably(model: Any, path: Path) -> None:
    """As `save` does, replace the file only once the new one is on the disk."""
    draft = path.with_suffix(".part")
    with draft.open("wb") as file:
        resolve("joblib.dump")(model, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def round_trip(estimator: str, write: str, read: str) -> Contender:
    def prepare(data: Any) -> Callable[[], Any]:
        model, path = resolve(f"fastunsup.{estimator}")().fit(*data), _new_path("m")
        save, load = resolve(write), resolve(read)

        def run() -> Any:
            save(model, path)
            return model, load(path)

        return run

    return prepare


def answers_kept(data: Any, models: Any) -> float:
    method = "score_samples" if hasattr(models[0], "score_samples") else "kneighbors"
    return float(np.array_equal(*(getattr(model, method)(data[0][:99]) for model in models)))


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
    writers = {"joblib": "joblib.dump", "joblib, flushed": f"{__name__}.dump_durably"}
    for name, estimator, n in [
        ("save-load", "IsolationForest", 10_000),
        ("save-load-large", "NearestNeighbors", 1_000_000),
    ]:
        yield Workload(
            name,
            f"`save` and `load` of `{estimator}`, fitted to {n:,} x 8",
            lambda n=n: (blobs(n, 8, 5),),
            round_trip(estimator, "fastunsup.save", "fastunsup.load"),
            {peer: round_trip(estimator, write, "joblib.load") for peer, write in writers.items()},
            answers_kept,
        )
