from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from asv_bench.benchmarks.workloads.datasets import blobs, labelled_blobs
from fastunsup import HDBSCAN, load, pairwise_distances, save

from ..strategies import RANDOM


@given(
    st.sampled_from([0, 1, 8]),
    st.integers(2, 12),
    st.integers(1, 9),
    st.sampled_from([3, 30]),
    st.sampled_from(["eom", "leaf"]),
    st.booleans(),
    RANDOM,
)
def test_whole_weights_act_as_copies(
    digits, least, min_samples, most, method, as_distances, random
):
    X = blobs(70, 2, 3, spread=3, seed=random.integers(99)).round(digits)
    weights = np.maximum(random.integers(-most, most, 70), random.random(70) > 0.1)
    copies = np.repeat(np.arange(70), weights)
    metric = "precomputed" if as_distances else "euclidean"
    make = partial(HDBSCAN, least, min_samples, metric=metric, cluster_selection_method=method)
    rows, repeated = X, X[copies]
    new = new_repeated = X + 0.37
    if as_distances:
        rows, new = pairwise_distances(X), pairwise_distances(new, X)
        repeated, new_repeated = rows[np.ix_(copies, copies)], new[:, copies]
    model, expected = make().fit(rows, sample_weight=weights), make().fit(repeated)
    for name in "labels_", "probabilities_", "outlier_scores_":
        assert_allclose(
            getattr(model, name)[copies], getattr(expected, name), atol=1e-9, err_msg=name
        )
    assert_array_equal(model.predict(new), expected.predict(new_repeated))
    assert_allclose(model.predict_proba(new), expected.predict_proba(new_repeated), atol=1e-9)
    assert_array_equal(
        model.dbscan_clustering(0.71, 4)[copies], expected.dbscan_clustering(0.71, 4)
    )
    idle = weights == 0
    assert np.isnan(model.outlier_scores_[idle]).all()
    assert_array_equal(model.labels_[idle], model.predict(rows)[idle])


def test_weights_of_millions_take_no_more_room():
    X, truth = labelled_blobs(3000, 2, 3, spread=20)
    weights = np.random.default_rng(0).uniform(0.5e6, 2e6, 3000)
    model = HDBSCAN(10**8, 10**7, store_centers="centroid").fit(X, sample_weight=weights)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    shares = (weights * model.probabilities_)[model.labels_ == 0]
    assert_allclose(model.centroids_[0], np.average(X[model.labels_ == 0], 0, shares))


def test_a_saved_model_keeps_its_weights(tmp_path):
    X = blobs(200, 2, 3, spread=4)
    model = HDBSCAN(20).fit(X, sample_weight=np.arange(200) % 9)
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(X + 1), model.predict_proba(X + 1))


def test_too_little_weight_is_refused():
    with pytest.raises(ValueError, match=r"add up to 3, which is less than min_samples=5"):
        HDBSCAN().fit(blobs(30, 2, 2), sample_weight=np.full(30, 0.1))


@pytest.mark.parametrize("d", [2, 24])
def test_memberships_agree_with_predict_and_place_noise_too(d):
    X = blobs(900, d, 3, spread=15)
    model = HDBSCAN(30).fit(X)
    centers = np.array([X[model.labels_ == label].mean(axis=0) for label in range(3)])
    outside = centers + 3 * (centers - centers.mean(axis=0))
    new = np.vstack([X, outside, np.full((1, d), np.nan)])
    shares, labels = model.predict_proba(new), model.predict(new)
    assert labels[-4:].tolist() == [-1, -1, -1, -3]
    assert shares[-4:-1].argmax(axis=1).tolist() == [0, 1, 2]
    assert np.isnan(shares[-1]).all()
    assert_allclose(shares[:-1].sum(axis=1), 1)
    assert_array_equal(shares.argmax(axis=1)[labels >= 0], labels[labels >= 0])
    assert np.median(shares[:900].max(axis=1)) > 0.99
    assert_allclose(model.predict_proba(new[:9]), shares[:9])  # few rows take no trees
    distances = pairwise_distances(X)
    for given_as in distances, sparse.csr_array(distances + 1e-300):
        found = HDBSCAN(30, metric="precomputed").fit(given_as).predict_proba(given_as)
        assert_allclose(found, shares[:900], atol=1e-9)


def test_without_clusters_there_are_no_memberships():
    assert HDBSCAN(40).fit(blobs(50, 2, 1)).predict_proba([[0, 0]]).shape == (1, 0)
