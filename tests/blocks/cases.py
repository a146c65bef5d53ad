"""Fits that must come out alike wherever the rows are."""

from functools import partial

import numpy as np

import fastunsup as fu

from ..cases import groups

N = 3000
# Sorted, so that no block is like the whole.
X = (
    np.sort(groups(N, 6) + np.random.default_rng(0).normal(size=(N, 6)), axis=0)
    + groups(N, 6, 1) / 9
)
WEIGHTS = np.where(np.arange(N) < 700, 0, np.random.default_rng(1).integers(0, 4, N)) / 2
REPEATS = X[np.arange(N) % 7 * 400]
FLAT = np.column_stack([X, X[:, 0] - X[:, 1] + 1e-6 * np.cos(np.arange(N))])
WIDE = np.random.default_rng(2).normal(size=(600, 700)) * np.geomspace(30, 0.1, 700)


def _mixture(**options):
    return partial(fu.GaussianMixture, 3, **{"init_params": "random", "random_state": 0, **options})


CASES = {
    "k-means": (partial(fu.KMeans, 9, init=X[::340]), X),
    "k-means, far off": (partial(fu.KMeans, 9, init=X[::340] + 1e9), X + 1e9),
    "k-means, float32": (partial(fu.KMeans, 9, init=X[::340]), X.astype(np.float32)),
    "k-means, random": (partial(fu.KMeans, 4, init="random", n_init=2, random_state=0), X),
    "k-means, empty clusters": (partial(fu.KMeans, 5, init=X[[0] * 5]), REPEATS),
    "k-means, cosine": (partial(fu.KMeans, 3, init=X[::1000], metric="cosine"), X * (X[:, :1] > 3)),
    "full": (_mixture(), X),
    "tied": (_mixture(covariance_type="tied", init_params="random_from_data"), X),
    "diag": (_mixture(covariance_type="diag", init_params="random_from_data"), X + 1e6),
    "Bayesian": (
        partial(
            fu.BayesianGaussianMixture,
            n_components=3,
            tol=10,
            init_params="random_from_data",
            random_state=0,
        ),
        X,
    ),
    "binomial": (
        partial(fu.BinomialMixture, 3, 60, init_params="random", random_state=0),
        np.abs(X).round(),
    ),
    "PCA": (partial(fu.PCA, 3), X + 1e6),
    "PCA, by share": (partial(fu.PCA, 0.999, standardize=True), X),
    "PCA, almost flat": (fu.PCA, FLAT),
    "PCA, wide": (partial(fu.PCA, 2), WIDE),
    "PCA, wide and almost flat": (partial(fu.PCA, 2), WIDE * np.where(np.arange(700) < 2, 1, 1e-6)),
    "PCA, incremental": (partial(fu.IncrementalPCA, 3), X + 1e6),
    "map": (partial(fu.SelfOrganizingMap, (3, 4), max_iter=4), X),
    "forest": (
        partial(fu.IsolationForest, contamination=0.0317, random_state=0),
        np.where(X > 39, np.nan, X),
    ),
}


def assert_same_fit(model, expected):
    fitted = [name for name in vars(expected) if name.endswith("_")]
    assert len(fitted) > 2
    for name in fitted:
        ours, theirs = getattr(model, name), getattr(expected, name)
        for a, b in zip(ours, theirs, strict=True) if name == "forest_" else [(ours, theirs)]:
            if b is not None:
                assert np.asarray(a).dtype == np.asarray(b).dtype, name
                rounding = 1e-5 if np.asarray(b).dtype == np.float32 else 1e-7
                np.testing.assert_allclose(np.asarray(a), b, rounding, rounding / 100, err_msg=name)
