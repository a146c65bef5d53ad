import numpy as np
import pytest
import sklearn.cluster
import sklearn.manifold
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, sparse
from sklearn.datasets import make_circles, make_swiss_roll
from sklearn.metrics import adjusted_rand_score

from asv_bench.benchmarks.workloads.datasets import labelled_blobs
from fastunsup import SpectralClustering, SpectralEmbedding, kneighbors_graph
from fastunsup._linalg.laplacian import eigenmap

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import RANDOM

CASES = [
    Case(
        SpectralClustering,
        {"n_clusters": 3, "affinity": "nearest_neighbors", "n_neighbors": 8},
        out_of_range=({"n_clusters": 151}, {"n_neighbors": 151}, {"gamma": -1}),
        refuses=MAGNITUDES | ONE_ROW,
        most_rows=1500,
    ),
    Case(
        SpectralEmbedding,
        {"affinity": "rbf", "gamma": 1e-3},
        out_of_range=({"n_components": 150}, {"gamma": -1}),
        refuses=MAGNITUDES | ONE_ROW,
        most_rows=600,
    ),
]
LONG_JOBS = [
    lambda X: SpectralClustering(affinity="nearest_neighbors").fit(X),
    lambda X: SpectralEmbedding(n_neighbors=10).fit(X),
]


def assert_least_eigenvectors(graph, k):
    A = graph.toarray() if sparse.issparse(graph) else graph.copy()
    np.fill_diagonal(A, 0)
    degrees = A.sum(axis=1)
    D = np.diag(np.where(degrees > 0, degrees, degrees.mean() or 1))
    L = np.diag(degrees) - A
    V = eigenmap(graph, k)[0]
    assert_allclose(V.T @ D @ V, np.eye(k), atol=1e-7)
    assert_allclose(L @ V, D @ V * linalg.eigvalsh(L, D)[:k], atol=1e-7)


@given(st.integers(2, 40), st.floats(0, 1), st.booleans(), RANDOM)
def test_the_eigenmap_of_any_graph(n, density, dense, random):
    half = (random.random((n, n)) < density**3) * 1.0
    graph = half + half.T
    assert_least_eigenvectors(
        graph if dense else sparse.csr_array(graph), random.integers(1, n + 1)
    )


@pytest.mark.parametrize("copies", [1, 2, 12])
def test_close_and_repeated_eigenvalues_are_all_found(copies):
    n = 720 // copies
    ring = sparse.eye_array(n, k=1) + sparse.eye_array(n, k=1 - n)
    assert_least_eigenvectors(sparse.block_diag([ring + ring.T] * copies, "csr"), 3 * copies + 2)


@pytest.mark.parametrize(
    "options", [{"n_neighbors": 12}, {"affinity": "rbf", "gamma": 0.2}, {}], ids=str
)
def test_the_embedding_is_scikit_learns(options):
    X = make_swiss_roll(700, random_state=0)[0]
    ours, peer = (
        kind(3, **options).fit(X)
        for kind in (SpectralEmbedding, sklearn.manifold.SpectralEmbedding)
    )
    assert abs(ours.affinity_matrix_ - peer.affinity_matrix_).max() < 1e-12
    assert_allclose(ours.embedding_, peer.embedding_, atol=1e-7)


@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.parametrize(
    "options",
    [{"affinity": "nearest_neighbors"}, {"gamma": 0.3}, {"affinity": "laplacian", "gamma": 0.5}],
    ids=str,
)
def test_the_clusters_are_scikit_learns(options, assign_labels):
    X = labelled_blobs(500, 4, 4, spread=1.8)[0]
    ours, peer = (
        kind(4, assign_labels=assign_labels, random_state=0, **options).fit_predict(X)
        for kind in (SpectralClustering, sklearn.cluster.SpectralClustering)
    )
    assert adjusted_rand_score(ours, peer) > 0.98


def test_rings_are_told_apart_from_rows_or_from_their_distances():
    X, truth = make_circles(2000, noise=0.07, factor=0.5, random_state=0)
    for affinity, given_as in (
        ("nearest_neighbors", X),
        ("precomputed_nearest_neighbors", kneighbors_graph(X, 10, mode="distance")),
    ):
        labels = SpectralClustering(2, affinity=affinity, random_state=0).fit_predict(given_as)
        assert adjusted_rand_score(truth, labels) > 0.99


@pytest.mark.parametrize("assign_labels", ["kmeans", "discretize", "cluster_qr"])
@pytest.mark.filterwarnings("ignore:.*it has 5 parts")
@pytest.mark.parametrize("k", [2, 3, 5])
def test_a_graph_in_parts_is_cut_between_them(k, assign_labels):
    sizes = [40, 300, 1, 90, 7]
    graph = sparse.block_diag([np.ones((size, size)) for size in sizes], "csr")
    model = SpectralClustering(
        k, affinity="precomputed", assign_labels=assign_labels, random_state=0
    )
    by_size = np.repeat([2, 0, 4, 1, 3], sizes)
    assert adjusted_rand_score(np.minimum(by_size, k - 1), model.fit_predict(graph)) == 1
    with pytest.warns(UserWarning, match="only tell its 5 parts apart"):
        SpectralEmbedding(affinity="precomputed").fit(graph)


def test_given_affinities_are_checked():
    model = SpectralClustering(2, affinity="precomputed")
    with pytest.raises(ValueError, match="Negative"):
        model.fit([[0, -1], [-1, 0]])
    with pytest.warns(UserWarning, match="not symmetric"):
        model.fit([[0, 1, 0], [0, 0, 1], [1, 0, 0]])
