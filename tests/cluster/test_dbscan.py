from functools import partial

import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from asv_bench.benchmarks.workloads.datasets import real
from asv_bench.benchmarks.workloads.density import EARTH_KM, cities, noisy
from fastunsup import DBSCAN, k_distances, pairwise_distances, radius_neighbors_graph

from .. import naive
from ..cases import Case
from ..saving import samples
from ..strategies import RANDOM, fit_for, tables

CASES = [
    Case(
        DBSCAN,
        {"eps": 4.5},
        out_of_range=({"eps": np.nan}, {"eps": 0}, {"min_samples": 0}, {"metric": "unknown"}),
        for_checks={"eps": 0.5},
        for_saving={"min_samples": 2},
        predicts_labels=False,
    ),
    Case(
        DBSCAN,
        {"eps": 0.01, "metric": "cosine"},
        shift_invariant=False,
        refuses={},
        for_saving={"min_samples": 2},
        predicts_labels=False,
    ),
]
SAVED = {
    "DBSCAN-gaps": (
        partial(DBSCAN, 9, metric="nan_euclidean"),
        np.where(samples.X[3, 1] == samples.X, np.nan, samples.X),
        None,
    ),
    "DBSCAN-noise": (partial(DBSCAN, 1e-09), samples.X, None),
    "DBSCAN-sparse": (partial(DBSCAN, 9), sparse.csr_array(samples.X), None),
}
LONG_JOBS = [lambda X: DBSCAN(0.6, min_samples=1000).fit(X)]


def assert_as_scikit_learn(X, sample_weight=None, **parameters):
    ours, peer = (
        c(**parameters).fit(X, sample_weight=sample_weight)
        for c in (DBSCAN, sklearn.cluster.DBSCAN)
    )
    assert_array_equal(ours.labels_, peer.labels_)
    assert_array_equal(ours.core_sample_indices_, peer.core_sample_indices_)
    assert abs(ours.components_ - peer.components_).sum() == 0
    assert ours.labels_.max() > 0


@pytest.mark.any_width
@given(
    tables(rows=(2, 400)),
    st.sampled_from(list(naive.METRICS)),
    st.integers(1, 12),
    st.sampled_from([None, 0, -1]),
    RANDOM,
)
def test_labels_match_the_definition(X, metric, min_samples, least_weight, random):
    X = fit_for(metric, X).astype(float)
    D = pairwise_distances(X, metric=metric)
    eps = np.quantile(D, random.uniform(0, 0.1), method="lower") * (1 + 1e-9) + 1e-12
    weights = (
        None if least_weight is None else np.r_[1, random.integers(least_weight, 4, len(X) - 1)]
    )
    expected = naive.dbscan(D, eps, min_samples, np.ones(len(X)) if weights is None else weights)
    for data, name in (X, metric), (D, "precomputed"):
        model = DBSCAN(eps, min_samples=min_samples, metric=name)
        assert_array_equal(model.fit_predict(data, sample_weight=weights), expected)


@pytest.mark.parametrize(("d", "eps"), [(2, 0.08), (5, 1.1), (12, 3.0), (40, 7.2)])
def test_large_inputs_get_scikit_learns_labels(d, eps):
    (X,) = noisy(40_000 if d == 2 else 8000, d)
    assert_as_scikit_learn(X, eps=eps, min_samples=8)
    assert_as_scikit_learn(X[:4000], np.arange(4000) % 4, eps=eps * 1.1, min_samples=8)


def test_chameleon_gets_scikit_learns_labels():
    assert_as_scikit_learn(real("chameleon_t4_8k"), eps=8, min_samples=15)


@pytest.mark.parametrize(
    ("metric", "eps"),
    [("euclidean", 1), ("euclidean", 2), ("euclidean", 2**0.5), ("manhattan", 2), ("chebyshev", 1)],
)
@pytest.mark.parametrize("d", [2, 3])
def test_lattices_with_many_pairs_exactly_at_eps(metric, eps, d):
    X = np.random.default_rng(0).integers(140 if d == 2 else 38, size=(4000, d))
    assert_as_scikit_learn(X, eps=eps, min_samples=3, metric=metric)


def test_a_pair_exactly_eps_apart_are_neighbors_where_squaring_eps_would_round_down():
    assert (3**0.5) ** 2 < 3
    assert DBSCAN(3**0.5, min_samples=2).fit_predict([[0, 0, 0], [1, 1, 1]]).tolist() == [0, 0]


def test_a_border_row_joins_the_lower_cluster_but_is_predicted_by_the_nearer_core():
    X = np.array([20, 21, 22, 19, 14, 7, 8, 9, 10.0])[:, None]
    model = DBSCAN(5, min_samples=5).fit(
        np.vstack([X, [[23], [6]]]), sample_weight=[1, 1, 1, 1, -1, 1, 1, 1, 1, 2, 2]
    )
    assert 4 not in model.core_sample_indices_
    assert (model.labels_[4], *model.predict([[14], [99]])) == (0, 1, -1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.EfficiencyWarning")  # the peer's, in 1.6
def test_sparse_rows_and_sparse_precomputed_graphs():
    (X,) = noisy(1500, 3)
    X[1::50] = X[2::50]  # stored zeros are distances
    assert_as_scikit_learn(sparse.csr_array(X), eps=0.01, metric="cosine")
    graph = radius_neighbors_graph(X, 1.2, mode="distance")
    assert_as_scikit_learn(graph, eps=0.9, min_samples=2, metric="precomputed")
    from_graph, from_rows = DBSCAN(0.9, metric="precomputed").fit(graph), DBSCAN(0.9).fit(X)
    assert_array_equal(
        from_graph.predict(pairwise_distances(X + 0.3, X)), from_rows.predict(X + 0.3)
    )


def test_lopsided_precomputed_distances_are_refused():
    with pytest.raises(ValueError, match="symmetric"):
        DBSCAN(metric="precomputed").fit(np.triu(np.ones((4, 4)), 1))


def test_world_cities():
    model = DBSCAN(25 / EARTH_KM, min_samples=10, metric="haversine").fit(*cities())
    counts = model.labels_.max() + 1, len(model.core_sample_indices_), (model.labels_ < 0).sum()
    assert counts == (958, 177_055, 43_593)
    with pytest.raises(ValueError, match="radians"):
        model.fit(real("world_cities"))


@pytest.mark.parametrize("n", [60_000, 1_000_000])
def test_a_radius_that_spans_everything_gives_one_cluster(n):
    assert not DBSCAN(2).fit_predict(np.random.default_rng(0).random((n, 2))).any()


def test_one_long_chain_is_one_cluster():
    chain = np.random.default_rng(0).permutation(300_000)[:, None]
    assert not DBSCAN(1, min_samples=2).fit_predict(chain).any()


def test_without_cores_everything_is_noise():
    assert DBSCAN(0.1).fit(np.eye(3)).predict(np.eye(3)).tolist() == [-1] * 3


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "haversine", "manhattan"])
def test_each_k_distance_is_the_least_eps_that_makes_its_row_a_core(metric):
    X = np.random.default_rng(0).random((300, 2))
    curve = k_distances(X, 6, metric=metric)
    for eps in *curve[::37], *np.nextafter(curve[::37], 0):
        cores = DBSCAN(eps, min_samples=6, metric=metric).fit(X).core_sample_indices_
        assert len(cores) == (curve <= eps).sum()


@given(st.integers(40, 900), st.integers(1, 3), st.integers(1, 70), RANDOM)
def test_nodes_about_as_wide_as_eps_on_a_lattice_match_the_definition(n, d, min_samples, random):
    X = 9.0 * random.integers(3, size=(n, d)) + random.integers(random.integers(2, 9), size=(n, d))
    D = np.sqrt(naive.squares(X, X))
    eps = random.choice(np.unique(np.r_[1, D[D > 0]])[:9])
    expected = naive.dbscan(D, eps, min_samples, np.ones(n))
    assert_array_equal(DBSCAN(eps, min_samples=min_samples).fit_predict(X), expected)
