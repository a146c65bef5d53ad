from functools import partial

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

from asv_bench.benchmarks.workloads.datasets import blobs, real
from asv_bench.benchmarks.workloads.density import noisy
from fastunsup import DBSCAN, HDBSCAN, kneighbors_graph, pairwise_distances

from .. import naive
from ..cases import CLASSIFIER_CHECKS, MAGNITUDES, ONE_ROW, WEIGHT_CHECKS, Case
from ..saving import samples
from ..strategies import RANDOM, fit_for, tables

CASES = [
    Case(
        HDBSCAN,
        out_of_range=({"min_cluster_size": 1}, {"min_samples": 151}, {"alpha": 0}),
        refuses=MAGNITUDES | ONE_ROW,
        expected_failed_checks=CLASSIFIER_CHECKS
        | dict.fromkeys(WEIGHT_CHECKS, "The check shuffles the rows, which number the clusters."),
        predicts_labels=False,
        takes_infinity=True,
    )
]
SAVED = {
    "HDBSCAN-precomputed": (partial(HDBSCAN, metric="precomputed"), samples.DISTANCES, None),
    "HDBSCAN-centers": (partial(HDBSCAN, store_centers="both"), samples.X, None),
}
LONG_JOBS = [lambda X: HDBSCAN().fit(X)]


def both(X, **parameters):
    return (kind(copy=True, **parameters).fit(X) for kind in (HDBSCAN, sklearn.cluster.HDBSCAN))


@pytest.mark.any_width
@given(
    tables(rows=(25, 350)),
    st.sampled_from(list(naive.METRICS)),
    st.sampled_from([1, 2, 5, 20]),
    st.sampled_from([1, 1, 0.7, 1.5]),
)
def test_the_spanning_tree_is_minimal(X, metric, min_samples, alpha):
    X = fit_for(metric, X).astype(float)
    M = naive.reachability(pairwise_distances(X, metric=metric), min_samples, alpha)
    ends, weights = HDBSCAN(min_samples=min_samples, metric=metric, alpha=alpha).fit(X)._edges
    assert_allclose(np.sort(weights), naive.spanning_weights(M), rtol=1e-11)
    assert_allclose(weights, M[tuple(ends.T)], rtol=1e-11)


@given(
    tables(rows=(8, 70), features=st.sampled_from([1, 2, 3])), st.integers(2, 6), st.integers(1, 4)
)
def test_clusters_are_the_papers_with_the_rows_that_leave_as_they_part(
    X, min_cluster_size, min_samples
):
    X = X / (np.abs(X).max() or 1) + np.random.default_rng(0).normal(size=X.shape) / 100
    labels = HDBSCAN(min_cluster_size, min_samples).fit_predict(X)
    M = naive.reachability(pairwise_distances(X), min_samples)
    papers = [sorted(rows) for rows in naive.hdbscan(M, min_cluster_size)]
    assert sorted(labels[rows[0]] for rows in papers) == list(range(labels.max() + 1))
    for rows in papers:
        assert (labels[rows] == labels[rows[0]]).all()
        gaps = np.delete(M[rows].min(axis=0), rows)
        adopted = np.delete(labels == labels[rows[0]], rows)
        assert_allclose(gaps[adopted], gaps.min(), rtol=1e-11)
        assert min_samples > 1 or adopted.sum() <= 1


@given(
    tables(rows=(8, 120), features=st.sampled_from([1, 2, 3])),
    st.integers(2, 6),
    st.integers(1, 4),
    RANDOM,
)
def test_ties_are_settled_by_the_data_alone(X, min_cluster_size, min_samples, random):
    order = random.permutation(len(X))
    model, shuffled = (HDBSCAN(min_cluster_size, min_samples).fit(rows) for rows in (X, X[order]))
    labels = model.labels_
    assert adjusted_rand_score(labels[order], shuffled.labels_) == 1
    assert_array_equal(labels[order] < 0, shuffled.labels_ < 0)
    assert_allclose(model.probabilities_[order], shuffled.probabilities_, atol=1e-9)
    assert_allclose(model.outlier_scores_[order], shuffled.outlier_scores_, atol=1e-9)
    assert (np.bincount(labels[labels >= 0]) >= min_cluster_size).all()
    _, firsts, copies = np.unique(X + 0.0, axis=0, return_index=True, return_inverse=True)
    assert_array_equal(labels, labels[firsts][copies.ravel()])


@pytest.mark.parametrize("unit", [1, 0.1])
def test_ratings_cluster_as_well_as_with_a_little_jitter(unit):
    tied, jittered = [], []
    for random in map(np.random.default_rng, range(6)):
        y = random.integers(0, 4, 1500)
        X = (random.uniform(1, 5, (4, 6))[y] + 0.6 * random.normal(size=(1500, 6))).round()
        X = X.clip(1, 5) * unit
        tied.append(adjusted_rand_score(y, HDBSCAN(30).fit_predict(X)))
        X += 1e-6 * random.normal(size=X.shape)
        jittered.append(adjusted_rand_score(y, HDBSCAN(30).fit_predict(X)))
    assert np.mean(tied) > np.mean(jittered) - 0.05


def test_a_far_row_is_the_strangest_beside_piles_of_copies():
    X = np.vstack([np.random.default_rng(0).integers(1, 6, (1000, 2)), [[60, 60]]])
    scores = HDBSCAN(10).fit(X).outlier_scores_
    assert scores[-1] > 0.9 > scores[:-1].max()


@pytest.mark.parametrize("dense", [False, True])
def test_each_part_of_a_graph_is_clustered(dense):
    y = np.arange(150) % 3
    X = np.random.default_rng(0).normal(size=(150, 2)) + 50 * y[:, None]
    graph = kneighbors_graph(X, 15, mode="distance")
    if dense:
        graph = np.where(y[:, None] == y, pairwise_distances(X), np.inf)
    assert_array_equal(HDBSCAN(20, 8, metric="precomputed").fit_predict(graph), y)


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 150},
        {"metric": "cosine"},
        {"metric": "haversine"},
        {"metric": "minkowski", "metric_params": {"p": 3}},
        {"allow_single_cluster": True},
    ],
    ids=str,
)
def test_without_ties_the_result_is_scikit_learns(parameters):
    X = noisy(1500, 2, 6)[0] / 20
    ours, peer = both(X, min_cluster_size=12, min_samples=1, store_centers="both", **parameters)
    assert adjusted_rand_score(ours.labels_, peer.labels_) == 1
    assert_allclose(ours.probabilities_, peer.probabilities_, rtol=1e-4)
    theirs = [peer.labels_[ours.labels_ == label][0] for label in range(ours.labels_.max() + 1)]
    assert_allclose(ours.centroids_, peer.centroids_[theirs], rtol=1e-4)
    assert_array_equal(ours.medoids_, peer.medoids_[theirs])
    cut = np.median(ours._edges.weights) * 1.001
    assert adjusted_rand_score(ours.dbscan_clustering(cut), peer.dbscan_clustering(cut)) == 1


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize(
    ("epsilon", "single", "count"), [(0.5, False, 4), (3, False, 2), (99, False, 2), (99, True, 1)]
)
def test_clusters_that_part_below_epsilon_stay_together(method, epsilon, single, count):
    X = (np.linspace(0, 0.1, 20) + np.array([[0], [2], [10], [12]])).reshape(-1, 1)
    model = HDBSCAN(10, 2, epsilon, cluster_selection_method=method, allow_single_cluster=single)
    assert_array_equal(model.fit_predict(X), np.arange(80) * count // 80)


def test_a_single_cluster_keeps_scikit_learns_rows():
    ours, peer = both(
        blobs(200, 2, 1), min_cluster_size=80, min_samples=1, allow_single_cluster=True
    )
    assert_array_equal(ours.labels_, peer.labels_)


def test_chameleon_is_close_to_scikit_learn_and_the_same_in_any_order():
    X = real("chameleon_t4_8k")
    ours, peer = both(X, min_cluster_size=40, min_samples=15)
    assert adjusted_rand_score(ours.labels_, peer.labels_) > 0.99
    order = np.random.default_rng(0).permutation(len(X))
    assert adjusted_rand_score(HDBSCAN(40, 15).fit_predict(X[order]), ours.labels_[order]) == 1


@pytest.mark.parametrize("d", [2, 10, 100])
def test_a_large_tree_cuts_into_dbscans_cores(d):
    (X,) = noisy(30_000 if d == 2 else 5000, d)
    model = HDBSCAN(min_samples=6).fit(X)
    for eps in np.quantile(model._edges.weights, [0.5, 0.97]) * (1 + 1e-9):
        flat = DBSCAN(eps, min_samples=6).fit(X)
        cores = flat.core_sample_indices_
        assert adjusted_rand_score(model.dbscan_clustering(eps, 1)[cores], flat.labels_[cores]) == 1


def test_precomputed_distances_dense_and_sparse():
    X = blobs(300, 2, 4, spread=3)
    D, expected = pairwise_distances(X), HDBSCAN(10).fit(X)
    for given_distances in D, kneighbors_graph(X, 200, mode="distance"):
        model = HDBSCAN(10, metric="precomputed").fit(given_distances)
        assert_array_equal(model.labels_, expected.labels_)
        assert_array_equal(model.predict(D), expected.predict(X))
    twice = model.fit_predict(sparse.block_diag([sparse.coo_array(D)] * 2))
    assert adjusted_rand_score(twice[:300], twice[300:]) == 1
    assert set(twice[:300]) & set(twice[300:]) <= {-1}
    with pytest.raises(ValueError, match="fewer than min_samples"):
        model.fit(sparse.eye_array(300, k=1))


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_rows_that_are_not_finite_are_labelled_as_in_scikit_learn(convert):
    X = blobs(100, 2, 2, spread=9)
    X[3, 0], X[7, 1] = np.inf, np.nan
    model, (_, peer) = HDBSCAN(10, 1).fit(convert(X)), both(X, min_cluster_size=10, min_samples=1)
    assert adjusted_rand_score(model.labels_, peer.labels_) == 1
    assert_allclose(model.probabilities_, peer.probabilities_)
    assert model.labels_[[3, 7]].tolist() == model.predict(convert(X[[3, 7]])).tolist() == [-2, -3]


def test_predict_places_new_rows_like_their_neighbors():
    (X,) = noisy(4000, 3, 5, spread=10)
    model, everything = HDBSCAN(40, 8).fit(X[::2]), HDBSCAN(80, 16).fit(X)
    assert adjusted_rand_score(model.predict(X[1::2]), everything.labels_[1::2]) > 0.98
    assert (model.predict(X[::2]) == model.labels_).mean() > 0.97
    assert model.predict([[1e3] * 3]) == -1


def test_outlier_scores_are_glosh_and_survive_repeated_rows():
    X = np.array([0, 1, 2, 4, 8, 100, 102, 104, 110.0])[:, None]
    expected = [0, 0, 0, 1 - 1 / 2, 1 - 1 / 4, 0, 0, 0, 1 - 2 / 6]
    assert_allclose(HDBSCAN(3, 1).fit(X).outlier_scores_, expected)
    assert_allclose(
        HDBSCAN(3, 1).fit(np.vstack([X, [[1], [1]]])).outlier_scores_, [*expected, 0, 0]
    )


def test_a_dendrogram_that_is_one_long_chain_needs_no_recursion():
    X = np.cumsum(np.linspace(1, 2, 100_000))[:, None]
    assert (HDBSCAN(allow_single_cluster=True).fit_predict(X) == 0).sum() >= 5


def test_a_million_copies_of_three_rows_are_three_clusters():
    X = np.arange(10**6)[:, None] % 3 * np.ones(2)
    assert_array_equal(HDBSCAN().fit_predict(X), X[:, 0])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinity_marks_an_unknown_precomputed_distance(dtype):
    X = np.r_[0:8, 20:28, 90].astype(dtype)[:, None]
    D = pairwise_distances(X)
    D[D > 6] = np.inf
    model = HDBSCAN(metric="precomputed").fit(D)
    assert_array_equal(model.labels_, np.repeat([0, 1, -1], [8, 8, 1]))
    assert_array_equal(model.predict(D), model.labels_)
    assert_allclose(model.probabilities_[:16], HDBSCAN().fit(X).probabilities_[:16])
    assert np.isfinite(model.outlier_scores_).all()
    for value, cause in (1, "symmetric"), (np.nan, "NaN"), (-np.inf, "infinity"):
        D[0, -1] = value
        with pytest.raises(ValueError, match=cause):
            model.fit(D)
