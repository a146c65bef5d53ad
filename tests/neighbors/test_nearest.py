import numpy as np
import pytest
import sklearn.neighbors
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import distance

import fastunsup
from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import NearestNeighbors, pairwise_distances
from fastunsup_kernels.blocks.select import select
from fastunsup_kernels.runtime import jit

from .. import naive
from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import RANDOM, fit_for, pairs, tables

any_metric = st.sampled_from(list(naive.METRICS))

CASES = [
    Case(
        NearestNeighbors,
        out_of_range=({"n_neighbors": 0}, {"radius": np.nan}, {"n_jobs": 0}),
        refuses=MAGNITUDES | ONE_ROW,
    )
]
LONG_JOBS = [lambda X: NearestNeighbors().fit(X).kneighbors()]


def model_and_distances(metric, Q, X):
    Q, X = fit_for(metric, Q).astype(float), fit_for(metric, X).astype(float)
    D = pairwise_distances(Q, X, metric, **({"p": 3} if metric == "minkowski" else {}))
    return NearestNeighbors(metric=metric, p=3).fit(X), Q, D


@pytest.mark.any_width
@given(pairs(rows=(2, 500)), any_metric, RANDOM)
def test_kneighbors_are_the_least_entries_of_the_distance_matrix(pair, metric, random):
    model, Q, D = model_and_distances(metric, *pair)
    k = int(random.integers(min(D.shape[1], 40))) + 1
    distances, indices = model.kneighbors(Q, k)
    assert_allclose(distances, np.sort(D, axis=1)[:, :k], rtol=1e-12)
    assert_allclose(distances, np.take_along_axis(D, indices, axis=1), rtol=1e-12)
    assert (np.diff(np.sort(indices, axis=1)) > 0).all()


@pytest.mark.any_width
@given(
    pairs(rows=(3, 120)),
    st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "cosine", "jaccard"]),
    RANDOM,
)
def test_sparse_neighbours_are_the_matrix_in_stable_order(pair, metric, random):
    Q, X = (sparse.csr_array(part * (random.random(part.shape) < 0.4)) for part in pair)
    D = pairwise_distances(Q.astype(float), X.astype(float), metric)
    k = int(random.integers(X.shape[0])) + 1
    model = NearestNeighbors(metric=metric).fit(X)
    for queries in Q, Q[:1], Q.toarray():  # the later ones meet the targets as they were kept
        distances, indices = model.kneighbors(queries, k)
        assert_array_equal(indices, D.argsort(kind="stable")[: len(indices), :k])
        assert_allclose(distances, np.sort(D)[: len(indices), :k], rtol=1e-6)
    radius = random.choice(D.ravel())
    for found, row in zip(model.radius_neighbors(Q, radius)[1], D, strict=True):
        assert_array_equal(np.sort(found), np.flatnonzero(row <= radius))


@pytest.mark.parametrize("d", [1, 3, 8, 25])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "hamming"])
def test_on_a_lattice_ties_go_to_the_lower_index_and_the_radius_is_included(metric, d):
    X = np.random.default_rng(d).integers(3, size=(700, d)).astype(float)
    model = NearestNeighbors(n_neighbors=9, metric=metric).fit(X)
    D = pairwise_distances(X, metric=metric)
    assert_array_equal(model.kneighbors(X)[1], D.argsort(axis=1, kind="stable")[:, :9])
    for radius in np.unique(D)[:6]:
        assert_array_equal(model.radius_neighbors_graph(X, radius).toarray(), radius >= D)
    np.fill_diagonal(D, np.inf)
    assert_array_equal(model.kneighbors()[1], D.argsort(axis=1, kind="stable")[:, :9])


@pytest.mark.any_width
@given(pairs(rows=(2, 300)), any_metric, RANDOM)
def test_radius_neighbors_are_the_entries_within_each_radius(pair, metric, random):
    model, Q, D = model_and_distances(metric, *pair)
    radii = random.choice(D.ravel(), len(Q)) * (1 + 1e-9)
    for row, radius, distances, indices in zip(
        D, radii, *model.radius_neighbors(Q, radii, sort_results=True), strict=True
    ):
        assert_array_equal(np.sort(indices), np.flatnonzero(row <= radius))
        assert_allclose(distances, np.sort(row[indices]), rtol=1e-12)


@pytest.mark.parametrize("d", [2, 30])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("include_self", [False, "auto"])
def test_graphs_match_scikit_learn(d, mode, include_self):
    X = blobs(40_000 if d == 2 else 1500, d, 5)
    options = {"mode": mode, "include_self": include_self}
    for name, size in ("kneighbors_graph", 4), ("radius_neighbors_graph", 0.02 if d == 2 else 6):
        ours, peer = (
            getattr(module, name)(X, size, **options) for module in (fastunsup, sklearn.neighbors)
        )
        assert (type(ours), ours.nnz) == (type(peer), peer.nnz)
        assert abs(ours - peer).max() < 1e-9


def test_precomputed_and_callable_distances_give_the_same_neighbors():
    X, Q = blobs(90, 3, 2), blobs(20, 3, 2, seed=1)
    tree = NearestNeighbors().fit(X)
    graphs = [tree.kneighbors_graph(rows, 7, "distance") for rows in (None, Q)]
    for metric, fitted, queries in [
        ("precomputed", distance.cdist(X, X), distance.cdist(Q, X)),
        ("precomputed", *graphs),
        (distance.euclidean, X, Q),
    ]:
        model = NearestNeighbors(metric=metric).fit(fitted)
        assert_allclose(model.kneighbors(), tree.kneighbors())
        assert_allclose(model.kneighbors(queries), tree.kneighbors(Q))


def test_impossible_queries_are_refused():
    model = NearestNeighbors().fit(np.eye(5))
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        model.kneighbors()
    with pytest.raises(ValueError, match="radius must"):
        model.radius_neighbors(radius=np.nan)
    with pytest.raises(ValueError, match="fewer known distances"):
        NearestNeighbors(n_neighbors=2, metric="precomputed").fit(
            sparse.csr_array(np.eye(5, k=1))
        ).kneighbors()
    with pytest.raises(ValueError, match="too large for float32"):
        NearestNeighbors(n_neighbors=1).fit(np.float32([[-3e38], [3e38]])).kneighbors()
    with pytest.raises(MemoryError, match="GiB"):
        NearestNeighbors(n_neighbors=999_999).fit(np.zeros((10**6, 1))).kneighbors()


def test_a_million_copies_of_a_few_rows_make_a_shallow_tree():
    X = np.arange(10**6)[:, None] % 3 * np.ones(2)
    assert_array_equal(
        NearestNeighbors(n_neighbors=2).fit(X).kneighbors(X)[1], X.astype(int) + np.array([0, 3])
    )


_select = jit(lambda values, rank: select(values, 0, len(values), rank), entry=True)


@given(tables(dtypes=st.just(np.float64)), RANDOM)
def test_select_finds_the_value_of_a_rank(X, random):
    rank = random.integers(X.size)
    assert _select(X.flatten(), rank) == np.sort(X, axis=None)[rank]


def test_an_exponent_in_metric_params_wins_with_a_warning():
    with pytest.warns(SyntaxWarning, match="overrides p=3"):
        model = NearestNeighbors(n_neighbors=1, p=3, metric_params={"p": 1}).fit([[0, 0]])
    assert model.kneighbors([[3, 4]])[0] == 7
