"""Public kernels inside `@njit`, beside plain Numba loops: ``python -m asv_bench.compiled``.

Each call is made for every item of an array, in one compiled loop on one thread. Both sides must
give the same total. ``--write`` updates docs/results; other arguments pick calls by a word.
"""

import re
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
from .results import format_seconds, replace_rows, show

WIDTHS = 2, 4, 16, 128
# Ours, the plain loop, and the number of items. Each returns a total.
Pair = tuple[Callable[[], float], Callable[[], float], int]


def _pair(items: Any, ours: tuple[Any, ...], peer: tuple[Any, ...]) -> Pair:
    """Each side is a call, and its other arguments."""
    return (
        partial(_loop(ours[0]), items, *ours[1:]),
        partial(_loop(peer[0]), items, *peer[1:]),
        len(items),
    )


@cache
def _loop(call: str) -> Any:
    """A function that sums the call over the items. Each ``$name`` is another argument.

    It is made from text so that the call stands in the loop itself, as users would write it.
    """
    names = ", ".join(dict.fromkeys(re.findall(r"\$(\w+)", call)))
    scope = {"kernels": kernels, "plain": plain}
    exec(
        f"def loop(items, {names}):\n total = 0.0\n for i in range(len(items)):\n"
        f"  total += {call.replace('$', '')}\n return total",
        scope,
    )
    return njit(scope["loop"])


def _rows(d: int) -> list[Any]:
    return np.split(blobs(4000, d, 8, spread=3), 2)


def _groups(d: int) -> Any:
    return np.stack([blobs(100, d, 3, spread=2, seed=seed) for seed in range(100)])


def predict_centers(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.KMeans(8, random_state=0).fit(X)
    return _pair(
        new,
        ("kernels.predict_row($state, items[i])", model.compiled()),
        ("plain.nearest($centers, items[i])[0]", model.cluster_centers_),
    )


def transform_axes(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.PCA(min(d, 8)).fit(X)
    out = np.empty(model.n_components_)
    peer = (
        "plain.project($mean, $axes, items[i], $out) + out[0]",
        model.mean_,
        model.components_,
        out,
    )
    return _pair(
        new, ("kernels.transform_row($state, items[i], $out) + out[0]", model.compiled(), out), peer
    )


def score_mixture(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.GaussianMixture(4, random_state=0).fit(X)
    factors = model.precisions_cholesky_.transpose(0, 2, 1).copy()
    peaks = np.log(model.weights_) + np.log(factors.diagonal(0, 1, 2) / (2 * np.pi) ** 0.5).sum(1)
    peer = (
        "plain.log_likelihood($peaks, $means, $factors, items[i], $joint)",
        peaks,
        model.means_,
        factors,
        np.empty(4),
    )
    return _pair(new, ("kernels.score_row($state, items[i])", model.compiled()), peer)


def score_forest(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.IsolationForest(random_state=0).fit(X)
    trees = model.forest_
    keys = trees.thresholds
    thresholds = np.where(keys >> 63, keys ^ np.uint64(2**63), ~keys).view(np.float64)
    features, children, roots = (
        part.astype(np.intp) for part in (trees.tests // FEATURE_STEP, trees.children, trees.roots)
    )
    peer = (
        "plain.isolation($tests, $cuts, $children, $lengths, $roots, items[i])",
        features,
        thresholds,
        children,
        trees.lengths,
        roots,
    )
    return _pair(new, ("kernels.score_row($state, items[i])", model.compiled()), peer)


def predict_cores(d: int) -> Pair:
    X, new = _rows(d)
    model = fastunsup.DBSCAN(fastunsup.k_distances(X)[1000]).fit(X)
    peer = (
        "plain.nearest_core($cores, $labels, $eps, items[i])",
        model.components_,
        model.labels_[model.core_sample_indices_],
        model.eps,
    )
    return _pair(new, ("kernels.predict_row($state, items[i])", model.compiled()), peer)


def assign(d: int) -> Pair:
    arguments = blobs(3, d, 3), np.empty(100, np.int64)
    return _pair(
        _groups(d),
        ("kernels.nearest_center(items[i], $centers, $labels)", *arguments),
        ("plain.assign(items[i], $centers, $labels)", *arguments),
    )


def step(d: int) -> Pair:
    labels = np.empty(100, np.int64)
    return _pair(
        _groups(d),
        ("kernels.lloyd_step(items[i], items[i, :3].copy(), $labels)", labels),
        ("plain.step(items[i], items[i, :3].copy(), $labels)", labels),
    )


def fit_kmeans(d: int) -> Pair:
    arguments = np.empty((3, d)), np.empty(100, np.int64)
    return _pair(
        _groups(d),
        ("kernels.kmeans(items[i], $centers, $labels, 0)", *arguments),
        ("plain.kmeans(items[i], $centers, $labels, 0)", *arguments),
    )


def fit_dbscan(d: int) -> Pair:
    groups = _groups(d)
    arguments = fastunsup.k_distances(groups[0])[70] * 1.001, 5, np.empty(100, np.int64)
    return _pair(
        groups,
        ("kernels.dbscan(items[i], $eps, $count, $labels)", *arguments),
        ("plain.dbscan(items[i], $eps, $count, $labels)", *arguments),
    )


CALLS = {
    "predict_row: KMeans, k=8": predict_centers,
    "transform_row: PCA, up to 8 components": transform_axes,
    "score_row: GaussianMixture, k=4, full": score_mixture,
    "score_row: IsolationForest": score_forest,
    "predict_row: DBSCAN, 1,000 cores": predict_cores,
    "nearest_center: 100 rows, k=3": assign,
    "lloyd_step: 100 rows, k=3": step,
    "kmeans: 100 rows, k=3": fit_kmeans,
    "dbscan: 100 rows": fit_dbscan,
}


def _cell(ours: Any, peer: Any, count: int, tolerance: float) -> str:
    np.testing.assert_allclose(ours(), peer(), rtol=tolerance, atol=1e-6)
    mine, theirs = np.min(
        [[min(repeat(c, number=1, repeat=3)) for c in (ours, peer)] for _ in range(5)], 0
    )
    return f"{format_seconds(mine / count)}, {theirs / mine:.1f}×"


def main() -> None:
    words = [word for word in sys.argv[1:] if word != "--write"] or [""]
    rows = []
    for title, make in CALLS.items():
        if any(word in title for word in words):
            tolerance = 0.1 if make is fit_kmeans else 1e-9  # the two draw other starts
            rows.append(show([title, *(_cell(*make(d), tolerance) for d in WIDTHS)]))
    if "--write" in sys.argv:
        replace_rows("compiled", ["call", *(f"{d} features" for d in WIDTHS)], rows, CALLS)


if __name__ == "__main__":
    main()
