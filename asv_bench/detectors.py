"""Print the manual's table of detectors: ``python -m asv_bench.detectors``. It needs PyOD.

Each detector has its defaults. PyOD's get standardised columns, as its manual advises.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

import fastunsup

from .benchmarks.workloads.datasets import real_path
from .benchmarks.workloads.workload import resolve

# From a seed, the rows to fit and any others to score, to scores that are higher for stranger rows.
Scorer = Callable[[int, Any, Any], Any]

OURS = (
    "DetectorEnsemble",
    "NeighborsDetector",
    "IsolationForest",
    "LocalOutlierFactor",
    "EllipticEnvelope",
    "DensityDetector",
    "ReconstructionDetector",
)
PEERS = "KNN", "LOF", "ECOD", "HBOS"
SEEDS = range(5)


def ours(name: str, seed: int, fitted: Any, new: Any) -> Any:
    if name == "LocalOutlierFactor":  # it neither scales columns nor scores fitted rows again
        scale = StandardScaler().fit(fitted).transform
        model = getattr(fastunsup, name)(novelty=True).fit(scale(fitted))
        return -(model.negative_outlier_factor_ if new is None else model.score_samples(scale(new)))
    model = getattr(fastunsup, name)(random_state=seed).fit(fitted)
    return -model.score_samples(fitted if new is None else new)


def pyod(name: str, seed: int, fitted: Any, new: Any) -> Any:
    scale = StandardScaler().fit(fitted).transform
    model = resolve(f"pyod.models.{name.lower()}.{name}")().fit(scale(fitted))
    return model.decision_scores_ if new is None else model.decision_function(scale(new))


def labelled_sets() -> Iterator[tuple[Any, Any]]:
    for path in sorted(real_path("anomaly").glob("*.npz")):
        with np.load(path) as arrays:
            yield arrays["X"].astype(float), arrays["y"].astype(bool)


def measure(score: Scorer, X: Any, y: Any, seed: int) -> tuple[float, float, float]:
    """ROC AUC when fitted to all rows, and to half of the normal ones; the seconds for both."""
    clean = np.zeros(len(X), bool)
    clean[np.random.default_rng(seed).choice(np.flatnonzero(~y), (~y).sum() // 2, False)] = True
    fitted, new = X[clean], X[~clean]
    start = time.perf_counter()
    of_all, of_new = score(seed, X, None), score(seed, fitted, new)
    seconds = time.perf_counter() - start
    return roc_auc_score(y, of_all), roc_auc_score(y[~clean], of_new), seconds


def main() -> None:
    if not find_spec("pyod"):
        raise SystemExit("This table needs PyOD: pip install pyod")
    sets = list(labelled_sets())
    scorers = {f"`{name}`": partial(ours, name) for name in OURS if name in fastunsup.__all__}
    scorers |= {f"PyOD's `{name}`": partial(pyod, name) for name in PEERS}
    print("| detector | all rows | clean rows | seconds |\n| --- | ---: | ---: | ---: |")
    for title, score in scorers.items():
        with warnings.catch_warnings(action="ignore"):
            for X, y in sets:  # no import or compilation is timed
                measure(score, X, y, 0)
            results = np.array([[measure(score, X, y, seed) for seed in SEEDS] for X, y in sets])
        of_all, of_new, seconds = results.mean(axis=(0, 1))
        print(f"| {title} | {of_all:.3f} | {of_new:.3f} | {seconds * len(sets):.2f} |", flush=True)


if __name__ == "__main__":
    main()
