import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from asv_bench.benchmarks.workloads.datasets import blobs, labelled_blobs
from fastunsup import DBSCAN, IsolationForest, KMeans, fit_predict_groups, pairwise_distances

from ..cases import quiet_about_duplicates
from ..optional import pl
from ..strategies import RANDOM, tables

X = blobs(900, 3, 5, spread=2)
KEYS = np.random.default_rng(0).choice(5, 900, p=[0.02, 0.08, 0.1, 0.3, 0.5])


def one_by_one(estimator, X, keys):
    labels = np.empty(len(keys), int)
    for key in set(keys):
        rows = np.flatnonzero(keys == key)
        labels[rows] = clone(estimator).fit_predict(X[rows])
    return labels


COMPILED = [
    KMeans(4, random_state=3),
    KMeans(4, random_state=np.random.RandomState(1), n_init=3, tol=0, max_iter=4),
    KMeans(3, metric="cosine", random_state=0),
    KMeans(3, init=X[:3]),
    DBSCAN(2, min_samples=4),
    DBSCAN(0.01, metric="cosine"),
    IsolationForest(n_estimators=20, random_state=0),
    IsolationForest(
        n_estimators=9,
        max_samples=0.5,
        max_features=2,
        contamination=0.1,
        bootstrap=True,
        random_state=1,
    ),
]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("estimator", COMPILED, ids=lambda model: type(model).__name__)
def test_one_call_gives_each_group_its_own_labels(estimator, dtype, monkeypatch):
    expected = one_by_one(estimator, X.astype(dtype), KEYS)
    monkeypatch.setattr(type(estimator), "fit", None)
    assert_array_equal(fit_predict_groups(estimator, X.astype(dtype), KEYS), expected)
    assert not hasattr(estimator, "n_features_in_")


@quiet_about_duplicates
@given(tables(rows=(9, 120)), RANDOM, st.sampled_from([0, 2, 4, 5, 6]))
def test_ties_copies_and_zero_rows_change_nothing(X, random, which):
    keys = random.permutation(np.arange(len(X)) % 2)
    X = X + (np.arange(len(X)) < 2 + len(X) // 2)[:, None]  # so that no group is all zeros
    try:
        expected = one_by_one(COMPILED[which], X, keys)
    except ValueError:
        with pytest.raises(ValueError, match="Group"):
            fit_predict_groups(COMPILED[which], X, keys)
    else:
        assert_array_equal(fit_predict_groups(COMPILED[which], X, keys), expected)


@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(3, init="random", random_state=0),
        DBSCAN(3, metric="manhattan"),
        sklearn.cluster.AgglomerativeClustering(3),
        make_pipeline(StandardScaler(), KMeans(3, random_state=0)),
    ],
    ids=str,
)
def test_other_estimators_are_fitted_in_turn(estimator):
    assert_array_equal(fit_predict_groups(estimator, X, KEYS), one_by_one(estimator, X, KEYS))


def test_a_large_group_beside_small_ones():
    rows, keys = blobs(30_000, 2, 9), np.minimum(np.arange(30_000) // 50, 3)
    assert_array_equal(fit_predict_groups(DBSCAN(), rows, keys), one_by_one(DBSCAN(), rows, keys))


def test_planted_clusters_are_found_without_a_seed():
    rows, truth = labelled_blobs(900, 3, 3, spread=100)
    labels = fit_predict_groups(KMeans(3), rows, KEYS)
    assert [adjusted_rand_score(truth[key == KEYS], labels[key == KEYS]) for key in range(5)] == [
        1
    ] * 5


def test_rows_may_come_in_any_form():
    expected = one_by_one(DBSCAN(2), X, KEYS)
    shuffled_index = np.random.default_rng(0).permutation(900)
    for rows in (
        X.tolist(),
        np.asfortranarray(X),
        pd.DataFrame(X, shuffled_index),
        sparse.coo_array(X),
    ):
        assert_array_equal(fit_predict_groups(DBSCAN(2), rows, KEYS), expected)
    precomputed = DBSCAN(2, metric="precomputed")
    assert_array_equal(fit_predict_groups(precomputed, pairwise_distances(X), KEYS), expected)


def test_keys_may_be_anything_hashable():
    expected = one_by_one(DBSCAN(2), X, KEYS)
    mixed = [1, "1", None, (1, "a"), frozenset()]
    for keys in (
        [mixed[key] for key in KEYS],
        KEYS.astype(str),
        np.where(KEYS, KEYS / 2, np.nan),
        [key or (None, float("nan"), pd.NA)[i % 3] for i, key in enumerate(KEYS.tolist())],
        KEYS.astype("M8[D]"),
        pd.Series(KEYS).astype(str).astype("category"),
        pd.DataFrame({"a": KEYS // 2, "b": (KEYS % 2).astype(str)}),
        np.column_stack([KEYS // 2, KEYS % 2]),
        pl.Series(KEYS.astype(str)),
    ):
        assert_array_equal(fit_predict_groups(DBSCAN(2), X, keys), expected)


def test_errors_name_their_cause():
    names = np.where(np.arange(900) < 2, "tiny", KEYS.astype(str))
    holed = np.where(np.arange(900)[:, None] == 1, np.nan, X)
    for estimator, rows, keys, error, cause in (
        (KMeans(3), X, names, ValueError, "Group 'tiny', of 2 rows: .*n_clusters=3"),
        (DBSCAN(), X * 1e-140, names, ValueError, "Group 'tiny'.*rescale"),
        (KMeans(2), holed, names, ValueError, "NaN"),
        (KMeans(0), X, KEYS, ValueError, "n_clusters"),
        (KMeans(2), X, KEYS[1:], ValueError, "900 rows, and groups has 899"),
        (KMeans(2), X[:0], [], ValueError, "no rows"),
        (KMeans(2), X, [[0]] * 900, TypeError, "hashable"),
        (KMeans(2), X, "customer", TypeError, "a key for each row"),
        (StandardScaler(), X, KEYS, TypeError, "fit_predict"),
    ):
        with pytest.raises(error, match=cause):
            fit_predict_groups(estimator, rows, keys)


def test_a_group_of_equal_rows_warns_as_its_own_fit_would():
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        fit_predict_groups(KMeans(2), np.where(KEYS[:, None] == 0, 1.0, X), KEYS)
