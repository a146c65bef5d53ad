import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph

from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import AgglomerativeClustering

from ..cases import MAGNITUDES, ONE_ROW, Case

LINKAGES = "ward", "complete", "average", "single"
X = blobs(700, 3, 6, spread=2)

CASES = [
    Case(
        AgglomerativeClustering,
        {"n_clusters": 3},
        out_of_range=(
            {"n_clusters": 151},
            {"distance_threshold": 1},
            {"metric": "cosine"},
            {"connectivity": [[1]]},
        ),
        refuses=MAGNITUDES | ONE_ROW,
    ),
    Case(
        AgglomerativeClustering,
        {"n_clusters": 3, "linkage": "average"},
        most_rows=1500,
        refuses=MAGNITUDES | ONE_ROW,
    ),
]
LONG_JOBS = [lambda X: AgglomerativeClustering(linkage="single").fit(X)]


def assert_like_scikit_learn(data, ours=None, **parameters):
    model = AgglomerativeClustering(**parameters).fit(data if ours is None else ours)
    peer = cluster.AgglomerativeClustering(compute_distances=True, **parameters).fit(data)
    np.testing.assert_allclose(model.distances_, peer.distances_, rtol=1e-8)
    np.testing.assert_array_equal(model.children_, np.sort(peer.children_))
    assert adjusted_rand_score(model.labels_, peer.labels_) == 1
    if parameters.get("linkage") != "single":
        np.testing.assert_array_equal(model.labels_, peer.labels_)
    for name in "n_clusters_", "n_leaves_", "n_connected_components_":
        assert getattr(model, name) == getattr(peer, name)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize(
    "cut", [{"n_clusters": 1}, {"n_clusters": 23}, {"n_clusters": None, "distance_threshold": 0.9}]
)
def test_the_tree_and_labels_are_scikit_learns(linkage, cut):
    assert_like_scikit_learn(X, linkage=linkage, **cut)


@pytest.mark.parametrize("linkage", LINKAGES[1:])
def test_precomputed_and_callable_metrics(linkage):
    D = pairwise_distances(X[:200], metric="l1")
    assert_like_scikit_learn(D, linkage=linkage, metric="precomputed")
    assert_like_scikit_learn(X[:200], linkage=linkage, metric=lambda X: D)
    graph = kneighbors_graph(X[:200], 25)
    assert_like_scikit_learn(D, linkage=linkage, metric="precomputed", connectivity=graph)
    assert_like_scikit_learn(
        X[:200], linkage=linkage, metric=lambda x, y: abs(x - y).max(), connectivity=graph
    )


@pytest.mark.any_width
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("linkage", "metric"),
    [
        ("ward", "euclidean"),
        ("complete", "cosine"),
        ("average", "manhattan"),
        ("single", "euclidean"),
    ],
)
def test_only_connected_clusters_merge(linkage, metric, form):
    assert_like_scikit_learn(
        X,
        form(X),
        n_clusters=9,
        linkage=linkage,
        metric=metric,
        connectivity=kneighbors_graph(X, 20),
    )


@pytest.mark.parametrize("linkage", LINKAGES)
def test_the_parts_of_a_broken_graph_are_joined_by_their_closest_pairs(linkage):
    with pytest.warns(UserWarning, match="connected components"):
        assert_like_scikit_learn(
            X[:150], linkage=linkage, connectivity=lambda X: kneighbors_graph(X, 1)
        )


@pytest.mark.parametrize("linkage", LINKAGES)
def test_equal_rows_along_a_path_merge_at_zero(linkage):
    data = np.repeat([[0.0], [5], [0]], 4, axis=0)
    model = AgglomerativeClustering(3, linkage=linkage, connectivity=np.eye(12, k=1)).fit(data)
    assert adjusted_rand_score(model.labels_, np.arange(12) // 4) == 1
    assert not model.distances_[:9].any()


def test_cutting_again_is_refitting_and_agrees_with_scipy():
    model = AgglomerativeClustering().fit(X)
    labels = model.labels_.copy()
    for k in 1, 7, len(X):
        np.testing.assert_array_equal(model.cut(k), AgglomerativeClustering(k).fit_predict(X))
    flat = hierarchy.fcluster(model.linkage_matrix_, 6.0, "distance")
    assert adjusted_rand_score(model.cut(distance_threshold=6.0), flat) == 1
    np.testing.assert_array_equal(model.labels_, labels)
    for bad in (
        {},
        {"n_clusters": 0},
        {"n_clusters": 701},
        {"n_clusters": 2, "distance_threshold": 1},
    ):
        with pytest.raises(ValueError, match="n_clusters"):
            model.cut(**bad)


def test_clusters_exactly_at_the_threshold_stay_apart():
    model = AgglomerativeClustering(None, linkage="single", distance_threshold=2).fit(
        [[0], [1], [3]]
    )
    assert model.n_clusters_ == 2


def test_the_tree_can_be_cached(tmp_path):
    for k in 3, 5:
        cached = AgglomerativeClustering(k, memory=str(tmp_path)).fit_predict(X)
        np.testing.assert_array_equal(cached, AgglomerativeClustering(k).fit_predict(X))
    assert len(list(tmp_path.rglob("output.pkl"))) == 1
