import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import distance
from sklearn.base import clone

import fastunsup
from fastunsup import pairwise_distances, pdist
from fastunsup._distance.metric import FORMULAS, WEIGHTED_FORMULAS

from ..strategies import RANDOM, pairs, tolerance

BOOLEAN = "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"


@pytest.mark.any_width
@pytest.mark.parametrize(
    "metric",
    sorted({*FORMULAS, *WEIGHTED_FORMULAS} - {"nan_euclidean", "mahalanobis", "seuclidean"}),
)
@given(pair=pairs(), random=RANDOM, p=st.sampled_from([0.5, 1, 2, 3, np.inf]))
@settings(max_examples=15)
def test_weighted_metrics_match_scipy(metric, pair, random, p):
    if metric == "yule":
        pytest.importorskip("scipy", "1.17")  # 1.15 gives 0 for some fractional weights
    X, Y = (A > 0 if metric in BOOLEAN else abs(A) if metric == "braycurtis" else A for A in pair)
    options = {"w": np.r_[1.5, random.integers(4, size=X.shape[1] - 1) / 4]}
    options |= {"p": p} if metric == "minkowski" else {}
    wide = (A if metric in BOOLEAN else A.astype(float) for A in (X, Y))
    expected = np.nan_to_num(distance.cdist(*wide, metric, **options))  # SciPy leaves 0 / 0
    D = pairwise_distances(X, Y, metric, **options)
    assert D.dtype == (np.float32 if X.dtype == np.float32 else np.float64)
    assert_allclose(D, expected, rtol=tolerance(D.dtype))
    among = pairwise_distances(X, metric=metric, **options)
    assert_array_equal(among, distance.squareform(pdist(X, metric, **options)))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_rows_far_from_the_others_keep_their_own_distance(metric):
    options = {"V": [9.0]} if metric == "seuclidean" else {"VI": [[1 / 9]]}
    assert pdist([[1e15], [1e15 + 2], [0]], metric, **options)[0] == pytest.approx(2 / 3, rel=1e-15)


@pytest.mark.parametrize(
    ("metric", "options", "cause"),
    [
        ("cityblock", {"w": [1, -1]}, "not negative"),
        ("cityblock", {"w": [1, np.nan]}, "finite"),
        ("hamming", {"w": [0, 0]}, "not all zero"),
        ("canberra", {"w": [1]}, "shape"),
        ("minkowski", {"w": [1, 1], "p": 0}, "p must"),
        ("seuclidean", {"V": [1, 0]}, "Column 1 has no variance"),
        ("mahalanobis", {"VI": -np.eye(2)}, "not finite"),
        ("braycurtis", {}, "not finite"),
    ],
)
def test_bad_options_and_pairs_without_a_distance_name_their_cause(metric, options, cause):
    for function in pdist, pairwise_distances:
        with pytest.raises(ValueError, match=cause):
            function([[1, 2], [-1, -2]], metric=metric, **options)


@pytest.mark.parametrize(
    ("metric", "options"),
    [
        *((name, {}) for name in (*BOOLEAN, "braycurtis", "canberra", "seuclidean", "mahalanobis")),
        ("seuclidean", {"V": np.arange(1.0, 7)}),
        ("mahalanobis", {"VI": np.eye(6) + 1}),
        ("minkowski", {"p": 3, "w": np.arange(6.0)}),
    ],
)
def test_formulas_match_scipy_across_strips(metric, options):
    X = np.random.default_rng(0).random((1100, 6))
    X = (X > 0.5) | (np.arange(6) == 0) if metric in BOOLEAN else X
    expected = distance.pdist(X, metric, **options)
    D, labels = distance.squareform(expected), np.arange(len(X)) % 3
    assert_allclose(pdist(X, metric, **options), expected)
    assert_allclose(pairwise_distances(X, metric=metric, **options), D)
    assert_allclose(
        fastunsup.silhouette_samples(X, labels, metric=metric, **options),
        sklearn.metrics.silhouette_samples(D, labels, metric="precomputed"),
        atol=1e-12,
    )


@pytest.mark.parametrize("metric", ["braycurtis", "dice", "sokalsneath"])
def test_two_rows_of_zeros_are_at_distance_zero(metric):
    assert_array_equal(pdist(np.array([[0, 0], [0, 0], [1, 0]], bool), metric), [0, 1, 1])


@pytest.mark.parametrize(
    "model",
    [
        fastunsup.DBSCAN(0.3),
        fastunsup.HDBSCAN(),
        fastunsup.KMedoids(3, random_state=0),
        fastunsup.AgglomerativeClustering(3, linkage="single"),
        fastunsup.AgglomerativeClustering(3, linkage="average", connectivity=np.eye(600, k=1)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimators_take_a_formula(model):
    X = np.random.default_rng(0).normal(size=(600, 3))
    D, V = distance.squareform(distance.pdist(X, "mahalanobis")), np.cov(X.T)
    expected = clone(model).set_params(metric="precomputed").fit_predict(D)
    options = {"metric_params": {"V": V}} if hasattr(model, "metric_params") else {}
    labels = clone(model).set_params(metric="mahalanobis", **options).fit_predict(X)
    assert_array_equal(labels, expected)


def test_nan_euclidean_skips_gaps_as_scikit_learn_does():
    random = np.random.default_rng(0)
    X = random.random((40, 5))
    X[:, 1:][random.random((40, 4)) < 0.3] = np.nan
    D = sklearn.metrics.pairwise_distances(X, metric="nan_euclidean")
    assert_allclose(pairwise_distances(X, metric="nan_euclidean"), D, atol=1e-7)
    assert_allclose(pdist(X, "nan_euclidean"), D[np.triu_indices(40, 1)])
    model = fastunsup.NearestNeighbors(metric="nan_euclidean").fit(X)
    assert_array_equal(model.kneighbors(X)[1], D.argsort(axis=1)[:, :5])
    with pytest.raises(ValueError, match="no column without NaN"):
        pdist([[1, np.nan], [np.nan, 1]], "nan_euclidean")


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("bits", [0, 1])
def test_a_column_that_is_constant_up_to_rounding_is_named(bits, dtype, metric):
    X = np.random.default_rng(0).normal(size=(900, 3)).astype(dtype)
    X[:, 1] = 0.1 * (1 + bits * np.finfo(dtype).eps * (np.arange(900) % 2))
    with pytest.raises(ValueError, match="Column 1 has no variance"):
        pdist(X, metric=metric)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("units", [1, 3e5])
def test_a_column_that_totals_others_changes_no_mahalanobis_distance(units, dtype):
    X = (np.random.default_rng(0).normal(20, 1, (60, 3)) * [units, units, 1]).astype(dtype)
    found = pdist(np.column_stack([X, X[:, 0] + X[:, 1]]), metric="mahalanobis")
    assert_allclose(found, distance.pdist(X.astype(float), "mahalanobis"), atol=1e-4)
