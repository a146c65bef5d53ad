import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import cluster

from fastunsup import DBSCAN, OPTICS, adjusted_rand_score, pairwise_distances

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import RANDOM

CASES = [
    Case(
        OPTICS,
        out_of_range=({"min_samples": 151}, {"min_cluster_size": 151}, {"xi": 2}),
        refuses=MAGNITUDES | ONE_ROW,
        most_rows=1000,
    )
]
LONG_JOBS = [lambda X: OPTICS().fit(X[:60_000])]
all_noise = pytest.mark.filterwarnings("ignore:All reachability")


def walk(D, k, max_eps):
    n = len(D)
    cores = np.sort(D, axis=1)[:, k - 1]
    reach, source, order = np.full(n, np.inf), np.full(n, -1), []
    waiting = np.ones(n, bool)
    for _ in range(n):
        row = np.flatnonzero(waiting)[reach[waiting].argmin()]
        order.append(row)
        waiting[row] = False
        offered = np.maximum(D[row], cores[row])
        gains = waiting & (offered < reach) & (offered <= max_eps)
        reach[gains], source[gains] = offered[gains], row
    return order, reach, source


@all_noise
@pytest.mark.any_width
@given(
    st.integers(6, 150),
    st.sampled_from([1, 2, 3, 21]),
    st.integers(2, 6),
    st.sampled_from([np.inf, 3.0, 0.0]),
    st.sampled_from(["euclidean", "sqeuclidean", "precomputed"]),
    RANDOM,
)
def test_rows_are_visited_as_the_paper_visits_them(n, d, k, max_eps, metric, random):
    X = random.integers(random.choice([2, 9, 40]), size=(n, d))
    D = pairwise_distances(X, metric="sqeuclidean" if metric == "sqeuclidean" else "euclidean")
    model = OPTICS(min_samples=k, max_eps=max_eps, metric=metric)
    model.fit(D if metric == "precomputed" else X)
    found = model.ordering_, model.reachability_, model.predecessor_
    for ours, expected in zip(found, walk(D, k, max_eps), strict=True):
        np.testing.assert_array_equal(ours, expected)


@all_noise
@given(st.integers(2, 9), st.sampled_from([0, 0.02, 0.2]), st.booleans(), st.booleans(), RANDOM)
def test_valleys_are_scikit_learns(k, xi, correct, tied, random):
    X = random.normal(size=(200, 2)) * random.choice([0.3, 1, 9], (200, 1))
    options = {"min_samples": k, "xi": xi, "predecessor_correction": correct}
    model = OPTICS(max_eps=random.choice([1, np.inf]), **options).fit(X.round() if tied else X)
    with np.errstate(divide="ignore"):
        labels, hierarchy = cluster.cluster_optics_xi(
            reachability=model.reachability_,
            predecessor=model.predecessor_,
            ordering=model.ordering_,
            **options,
        )
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_array_equal(model.cluster_hierarchy_, hierarchy.reshape(-1, 2))


@pytest.mark.parametrize(("metric", "d"), [("minkowski", 2), ("minkowski", 25), ("chebyshev", 3)])
def test_the_fit_is_scikit_learns(metric, d):
    X = np.random.default_rng(0).standard_t(3, (150, d))
    ours, theirs = (kind(metric=metric).fit(X) for kind in (OPTICS, cluster.OPTICS))
    for name in "ordering_", "predecessor_", "labels_", "reachability_", "core_distances_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-12)


def test_clusters_of_very_different_densities_are_found():
    planted = np.arange(900) % 3
    X = np.random.default_rng(0).random((900, 2)) * 10.0 ** planted[:, None]
    X += np.array([[0, 0], [30, 0], [0, 300]])[planted]
    model = OPTICS(min_samples=20, xi=0.3).fit(X)
    assert adjusted_rand_score(planted, model.labels_) == 1
    assert OPTICS(min_samples=20, xi=0.3).fit(X[::3]).labels_.max() <= 0


def test_a_cut_groups_core_rows_as_dbscan_does_also_from_a_sparse_graph():
    X = np.random.default_rng(0).random((600, 2))
    expected = DBSCAN(0.04).fit(X)
    D = pairwise_distances(X)
    for rows, metric in (X, "euclidean"), (sparse.csr_array(D * (D < 0.05)), "precomputed"):
        labels = OPTICS(cluster_method="dbscan", eps=0.04, metric=metric).fit_predict(rows)
        cores = expected.core_sample_indices_
        assert adjusted_rand_score(labels[cores], expected.labels_[cores]) == 1
