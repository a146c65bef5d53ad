"""Fit and score a file under a limit on the data segment that is below the file's size."""

import resource
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import fastunsup as fu

D, ROWS_PER_WRITE, HEADROOM = 64, 2**15, 250 * 2**20


def fit_and_score(X):
    for model in (
        fu.KMeans(2, random_state=0),
        fu.GaussianMixture(2, covariance_type="diag", random_state=0),
        fu.PCA(2),
        fu.IsolationForest(n_estimators=10, contamination=0.1, random_state=0),
    ):
        model.fit(X)
        yield model, model.score_samples(X) if hasattr(model, "score_samples") else model.score(X)


def main(path, order):
    piece = np.random.default_rng(0).normal(size=(ROWS_PER_WRITE, D)).astype(np.float32)
    piece[::2] += 10
    np.save(path, np.tile(piece, (3, 1)))
    list(fit_and_score(np.load(path, "r")))  # compiling needs memory of its own
    limit = psutil.Process().memory_info().data + HEADROOM
    n = (int(1.1 * limit) // piece.nbytes + 1) * ROWS_PER_WRITE
    X = np.lib.format.open_memmap(path, "w+", np.float32, (n, D), order == "F")
    for top in range(0, n, ROWS_PER_WRITE):
        X[top : top + ROWS_PER_WRITE] = piece
    X = np.load(path, "r")
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    with pytest.raises(MemoryError):
        np.array(X[: n // 2])
    for model, scores in fit_and_score(X):
        if isinstance(model, fu.KMeans):
            np.testing.assert_allclose(
                np.sort(model.cluster_centers_.mean(axis=1)), [0, 10], atol=0.01
            )
            assert scores == pytest.approx(-n * D, rel=0.01)
        else:
            np.testing.assert_array_equal(scores[-len(piece) :], model.score_samples(piece))
        print(type(model).__name__)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    finally:
        Path(sys.argv[1]).unlink()
