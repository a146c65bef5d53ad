"""Public kernels inside `@njit`, beside plain Numba loops: ``python -m asv_bench.compiled``.

Each call is made for every item of an array, in one compiled loop on one thread. Both sides must
give the same total. ``--write`` updates docs/benchmarks.md; other arguments pick calls by a word.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from timeit import repeat
from typing import Any

import numpy as np
from numba import njit

import fastunsup
import fastunsup_kernels as kernels
from fastunsup_kernels.methods.forest.layout import FEATURE_STEP

from . import plain_loops as plain
from .benchmarks.workloads.datasets import blobs
from .report import format_seconds, replace_table

WIDTHS = 2, 4, 16, 128
# Ours, the plain loop, and the number of items. Each returns a total.
Pair = tuple[Callable[[], float], Callable[[], float], int]


@cache
def _loop(call: Any) -> Any:
    @njit
    def loop(items: Any, args: Any) -> float:
        total = 0.0
        for i in range(len(items)):
            total += call(items[i], *args)
        return total

    return loop


def _pair(items: Any, ours: tuple[Any, ...], peer: tuple[Any, ...]) -> Pair:
    calls = (partial(_loop(side[0]), items, side[1:]) for side in (ours, peer))
    return next(calls), next(calls), len(items)


def _rows(d: int) -> list[Any]:
    return np.split(blobs(4000, d, 8, spread=3), 2)


def _groups(d: int) -> Any:
    return np.stack([blobs(100, d, 3, spread=2, seed=seed) for seed in range(100)])


_predict = njit(lambda row, state: kernels.predict_row(state, row))
_score = njit(lambda row, state: kernels.score_row(state, row))
_transform = njit(lambda row, state, out: kernels.transform_row(state, row, out) + out[0])
_nearest = njit(lambda row, centers: plain.nearest(centers, row)[0])
_likelihood = njit(lambda row, p, m, f, joint: plain.log_likelihood(p, m, f, row, joint))
_isolation = njit(lambda row, f, t, c, lengths, r: plain.isolation(f, t, c, lengths, r, row))


@njit
def _project(row: Any, mean: Any, components: Any, out: Any) -> float:
    plain.project(mean, components, row, out)
    return out[0]


@njit
def _nearest_core(row: Any, cores: Any, labels: Any, eps: float) -> int:
    core, square = plain.nearest(cores, row)
    return labels[core] if square <= eps * eps else -1


def predict_centers(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.KMeans(8, random_state=0).fit(X)
    return _pair(new, (_predict, model.compiled()), (_nearest, model.cluster_centers_))


def transform_axes(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.PCA(min(d, 8)).fit(X)
    out = np.empty(model.n_components_)
    peer = _project, model.mean_, model.components_, out
    return _pair(new, (_transform, model.compiled(), out), peer)


def score_mixture(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.GaussianMixture(4, random_state=0).fit(X)
    factors = model.precisions_cholesky_.transpose(0, 2, 1).copy()
    peaks = np.log(model.weights_) + np.log(factors.diagonal(0, 1, 2) / (2 * np.pi) ** 0.5).sum(1)
    peer = _likelihood, peaks, model.means_, factors, np.empty(4)
    return _pair(new, (_score, model.compiled()), peer)


def score_forest(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.IsolationForest(random_state=0).fit(X)
    trees = model.forest_
    keys = trees.thresholds
    thresholds = np.where(keys >> 63, keys ^ np.uint64(2**63), ~keys).view(np.float64)
    features, children, roots = (
        part.astype(np.intp) for part in (trees.tests // FEATURE_STEP, trees.children, trees.roots)
    )
    peer = _isolation, features, thresholds, children, trees.lengths, roots
    return _pair(new, (_score, model.compiled()), peer)


def predict_cores(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.DBSCAN(fastunsup.k_distances(X)[1000]).fit(X)
    peer = _nearest_core, model.components_, model.labels_[model.core_sample_indices_], model.eps
    return _pair(new, (_predict, model.compiled()), peer)


_assign = njit(lambda X, centers, labels: kernels.nearest_center(X, centers, labels))
_step = njit(lambda X, labels: kernels.lloyd_step(X, X[:3].copy(), labels))
_kmeans = njit(lambda X, centers, labels: kernels.kmeans(X, centers, labels, 0))
_plain_kmeans = njit(lambda X, centers, labels: plain.kmeans(X, centers, labels, 0))
_dbscan = njit(lambda X, eps, count, labels: kernels.dbscan(X, eps, count, labels))


@njit
def _plain_step(X: Any, labels: Any) -> float:
    centers = X[:3].copy()
    inertia = plain.assign(X, centers, labels)
    plain.move_centers(X, centers, labels)
    return inertia


def assign(d: int) -> Pair:
    arguments = blobs(3, d, 3), np.empty(100, np.int64)
    return _pair(_groups(d), (_assign, *arguments), (plain.assign, *arguments))


def step(d: int) -> Pair:
    labels = np.empty(100, np.int64)
    return _pair(_groups(d), (_step, labels), (_plain_step, labels))


def fit_kmeans(d: int) -> Pair:
    arguments = np.empty((3, d)), np.empty(100, np.int64)
    return _pair(_groups(d), (_kmeans, *arguments), (_plain_kmeans, *arguments))


def fit_dbscan(d: int) -> Pair:
    groups = _groups(d)
    arguments = fastunsup.k_distances(groups[0])[70] * 1.001, 5, np.empty(100, np.int64)
    return _pair(groups, (_dbscan, *arguments), (plain.dbscan, *arguments))


CALLS = {
    "`predict_row`: `KMeans`, k=8": predict_centers,
    "`transform_row`: `PCA`, up to 8 components": transform_axes,
    "`score_row`: `GaussianMixture`, k=4, full": score_mixture,
    "`score_row`: `IsolationForest`": score_forest,
    "`predict_row`: `DBSCAN`, 1,000 cores": predict_cores,
    "`nearest_center`: 100 rows, k=3": assign,
    "`lloyd_step`: 100 rows, k=3": step,
    "`kmeans`: 100 rows, k=3": fit_kmeans,
    "`dbscan`: 100 rows": fit_dbscan,
}


def _cell(ours: Any, peer: Any, count: int, tolerance: float) -> str:
    np.testing.assert_allclose(ours(), peer(), rtol=tolerance, atol=1e-6)
    mine, theirs = np.min(
        [[min(repeat(c, number=1, repeat=3)) for c in (ours, peer)] for _ in range(5)], 0
    )
    return f"{format_seconds(mine / count)}, {theirs / mine:.1f}×"


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--write"] or [""]
    header = [f"| call | {' | '.join(f'{d} features' for d in WIDTHS)} |", "| --- " * 5 + "|"]
    lines = []
    for title, make in CALLS.items():
        if any(word in title for word in words):
            tolerance = 0.1 if make is fit_kmeans else 1e-9  # the two draw other starts
            lines.append(f"| {title} | {' | '.join(_cell(*make(d), tolerance) for d in WIDTHS)} |")
            print(lines[-1], flush=True)
    if "--write" in sys.argv:
        replace_table("compiled", header, lines, CALLS)


if __name__ == "__main__":
    main()
