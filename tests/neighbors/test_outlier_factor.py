import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import neighbors

from fastunsup import LocalOutlierFactor

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import tables

CASES = [
    Case(
        LocalOutlierFactor,
        {"n_neighbors": 8, "novelty": True},
        out_of_range=({"n_neighbors": 0}, {"contamination": 0.6}),
        refuses=MAGNITUDES | ONE_ROW,
        most_rows=2000,
    )
]
X = np.random.default_rng(0).standard_t(4, (400, 3))


@given(tables(rows=(6, 50), dtypes=st.just(float)), st.integers(1, 5))
def test_factors_are_the_papers(X, k):
    X = np.unique(X, axis=0)
    if len(X) <= k:
        return
    model = LocalOutlierFactor(k).fit(X)
    D, near = cdist(X, X), model.kneighbors()[1]
    k_distances = np.sort(D, axis=1)[:, k]
    reach = np.array(
        [np.maximum(D[i, near[i]], k_distances[near[i]]).mean() for i in range(len(X))]
    )
    expected = [np.mean(reach[i] / reach[near[i]]) for i in range(len(X))]
    np.testing.assert_allclose(-model.negative_outlier_factor_, expected, rtol=1e-5)


@pytest.mark.parametrize("metric", ["minkowski", "manhattan", "cosine"])
def test_scores_and_flags_are_scikit_learns(metric):
    options = {"metric": metric, "contamination": 0.07}
    ours, theirs = (kind(**options) for kind in (LocalOutlierFactor, neighbors.LocalOutlierFactor))
    np.testing.assert_array_equal(ours.fit_predict(X), theirs.fit_predict(X))
    for model in ours, theirs:
        model.set_params(novelty=True).fit(X)
    np.testing.assert_allclose(ours.decision_function(X + 0.1), theirs.decision_function(X + 0.1))


def test_tiny_units_change_nothing():
    scores = [LocalOutlierFactor().fit(X * unit).negative_outlier_factor_ for unit in (1, 1e-14)]
    np.testing.assert_allclose(*scores, rtol=1e-6)


def test_a_row_just_outside_a_dense_cluster_is_found_and_even_rows_are_left():
    random = np.random.default_rng(0)
    rows = np.vstack([[[0.2, 0.2]], random.random((300, 2)) / 10, 5 + 9 * random.random((300, 2))])
    assert LocalOutlierFactor().fit(rows).negative_outlier_factor_.argmin() == 0
    assert (LocalOutlierFactor().fit_predict(random.random((2000, 2))) == 1).mean() > 0.995


def test_the_methods_for_new_rows_need_novelty():
    assert not hasattr(LocalOutlierFactor(), "predict")
    assert not hasattr(LocalOutlierFactor(novelty=True), "fit_predict")
