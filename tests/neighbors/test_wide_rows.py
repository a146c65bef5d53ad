"""Exact search of wide rows, and rows of zero norm."""

import tracemalloc
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastunsup
from asv_bench.benchmarks.workloads.datasets import blobs, embeddings, real
from fastunsup import DBSCAN, HDBSCAN, NearestNeighbors, pairwise_distances
from fastunsup._search import index, scanner

from ..strategies import RANDOM, pairs, tables

SCANNED = st.sampled_from(["euclidean", "sqeuclidean", "cosine", "correlation"])
# With fewer features the tree adds them up in another order.
WIDE = st.sampled_from([20, 33, 70])
NARROW = st.sampled_from([1, 2, 3, 9])
ANGULAR = st.sampled_from(["cosine", "correlation"])


@contextmanager
def always_scanning(max_work=np.inf):
    with (
        patch.multiple(index, _MIN_SCANNED_FEATURES=1, _MIN_SCANNED_ROWS=1, _ROWS_PER_NEIGHBOR=0),
        patch.object(scanner.Scanner, "_try_out", lambda _, k: scanner.whole_width(k)),
        patch.object(scanner, "_MAX_WORK_PER_VALUE", max_work),
    ):
        yield


def never_scanning():
    return patch.object(index, "_MIN_SCANNED_ROWS", np.inf)


def scans(model):
    return "_scanner" in vars(model._index) and "_tree" not in vars(model._index)


@pytest.mark.any_width
@given(
    pairs(rows=(3, 200), features=WIDE, dtypes=st.just(np.float64)), SCANNED, RANDOM, st.booleans()
)
def test_a_scan_gives_the_trees_bits(pair, metric, random, gives_up):
    Q, X = pair
    k = int(random.integers(1, min(len(X), 40) + 1))

    def answers():
        model = NearestNeighbors(n_neighbors=k, metric=metric).fit(X)
        own = model.kneighbors(None, k - 1) if k > 1 else ()
        near = [model._index.nearest(None, k, radius)[0] for radius in (0, 0.9, 1, 7)]
        return *model.kneighbors(Q), *model.kneighbors(X), *own, *near

    with always_scanning(0 if gives_up else np.inf):
        found = answers()
    for actual, expected in zip(found, answers(), strict=True):
        assert_array_equal(actual, expected)


def hard_tables():
    random = np.random.default_rng(0)
    noise = random.normal(size=(2500, 70))
    yield "noise", noise
    yield "far from the origin", noise + 1e9
    yield "a remote row", np.vstack([noise, noise[:1] * 1e15])
    yield "an outlying coordinate", noise * np.r_[12, np.ones(69)]
    yield "many copies", noise[random.integers(2500, size=9000) ** 2 // 2500]
    yield "near copies", np.vstack([noise, noise[0] + 1e-9 * noise[:300]])
    yield "zero rows", noise * (np.arange(2500) % 7 > 0)[:, None]
    yield "ties", (noise > 0.5).astype(np.float32)
    yield "huge", noise * 1e120
    yield "tiny", noise * 1e-120


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("X", [pytest.param(X, id=name) for name, X in hard_tables()])
def test_hard_tables_get_the_definitions_neighbours(X, metric):
    Q = np.vstack([X[:40] * 1.01, X[:1] * 1e8, 0 * X[:1]]).astype(float)
    D = pairwise_distances(Q, X.astype(float), metric)
    model = NearestNeighbors(n_neighbors=9, metric=metric).fit(X)
    assert_allclose(model.kneighbors(Q)[0], np.sort(D)[:, :9], rtol=1e-12)
    with never_scanning():
        tree = NearestNeighbors(n_neighbors=9, metric=metric).fit(X)
        expected = *tree.kneighbors(), *tree.kneighbors(Q)
    for actual, wanted in zip((*model.kneighbors(), *model.kneighbors(Q)), expected, strict=True):
        assert_array_equal(actual, wanted)


def test_embeddings_are_scanned_and_far_clusters_go_to_the_tree():
    assert scans(NearestNeighbors().fit(real("banking77_minilm")))
    assert not scans(NearestNeighbors().fit(blobs(3000, 64, 30, spread=9)))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_density_clusters_are_those_of_the_tree(metric):
    X = blobs(2600, 40, 6, spread=1.3)
    X[5::400] = 0
    eps = np.quantile(fastunsup.k_distances(X, 6, metric=metric), 0.3)
    models = DBSCAN(eps, min_samples=6, metric=metric), HDBSCAN(20, metric=metric)
    with patch.object(
        scanner.Scanner, "exact", autospec=True, side_effect=scanner.Scanner.exact
    ) as spy:
        found = []
        for model in models:
            spy.reset_mock()
            found.append(model.fit_predict(X))
            assert any(call.args[1] is call.args[0].own for call in spy.call_args_list)
    with never_scanning():
        for labels, model in zip(found, models, strict=True):
            assert labels.max() > 1
            assert_array_equal(labels, model.fit_predict(X))


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_mapped_file_is_read_without_a_float64_copy(dtype, metric, tmp_path):
    np.save(tmp_path / "X.npy", blobs(6000, 512, 9, spread=0.3).astype(dtype))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = fastunsup.kneighbors_graph(X.astype(float), 5, metric=metric)
    fastunsup.kneighbors_graph(X[:3000], 5, metric=metric)
    tracemalloc.start()
    graph = fastunsup.kneighbors_graph(X, 5, metric=metric)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(graph.indices, expected.indices)
    assert peak < X.size * (7 if dtype == np.float16 else 3)


def test_a_fitted_model_keeps_no_view_of_the_rows():
    X = embeddings(2100, 40)
    model = NearestNeighbors().fit(X)
    expected = model.kneighbors()
    X[:] = 0
    assert_array_equal(model.kneighbors(), expected)


@pytest.mark.any_width
@given(tables(rows=(9, 200), features=NARROW, dtypes=st.just(np.float64)), ANGULAR, RANDOM)
def test_rows_of_zero_norm_are_at_distance_one_in_every_search(X, metric, random):
    X[random.random(len(X)) < random.choice([0.03, 0.5, 1])] = 0
    D = pairwise_distances(X, metric=metric)
    new = pairwise_distances(X[::2], X, metric=metric)
    model = NearestNeighbors(metric=metric).fit(X)
    assert_array_equal(model.kneighbors(X[::2], 7)[0], np.sort(new)[:, :7])
    assert_array_equal(model.kneighbors(None, 7)[0], np.sort(D)[:, 1:8])
    for radius in 0.6, 1, 1.3:
        within = model.radius_neighbors_graph(None, radius).toarray()
        assert_array_equal(within, (radius >= D) & ~np.eye(len(X), dtype=bool))
        labels = DBSCAN(radius, min_samples=3, metric=metric).fit_predict(X)
        assert_array_equal(
            labels, DBSCAN(radius, min_samples=3, metric="precomputed").fit_predict(D)
        )
    cores = HDBSCAN(4, metric=metric).fit(X)._core_distances
    assert_array_equal(cores, np.sort(D)[:, 3])


def test_wide_rows_of_zero_norm_are_at_distance_one_through_the_filter():
    X = blobs(300, 24, 3)
    X[::9] = 0
    D = pairwise_distances(X, metric="cosine")
    model = NearestNeighbors(metric="cosine").fit(X)
    assert_allclose(model.kneighbors(None, 200)[0], np.sort(D)[:, 1:201], rtol=1e-12)
    within = model.radius_neighbors_graph(None, 1).toarray()
    assert_array_equal(within, (D <= 1) & ~np.eye(300, dtype=bool))


def test_a_zero_row_leaves_the_search_to_the_tree():
    X = blobs(500, 3, 2)
    X[7] = 0
    with patch.object(index, "distance_matrix", side_effect=AssertionError):
        NearestNeighbors(metric="cosine").fit(X).kneighbors(X[:9])


def test_rows_that_are_all_zero_are_each_others_neighbours():
    distances, indices = NearestNeighbors(metric="cosine").fit(np.zeros((3000, 40))).kneighbors()
    assert (distances == 1).all()
    assert_array_equal(indices[[0, 9]], [[1, 2, 3, 4, 5], [0, 1, 2, 3, 4]])


def test_float16_rows_give_float64s_distances_after_saving_too(tmp_path):
    X = embeddings(2100, 40).astype(np.float16)
    expected = NearestNeighbors().fit(X.astype(float)).kneighbors()
    fastunsup.save(NearestNeighbors().fit(X), tmp_path / "model.npz")
    assert_array_equal(fastunsup.load(tmp_path / "model.npz").kneighbors(), expected, strict=True)
    assert (tmp_path / "model.npz").stat().st_size < 1.1 * X.nbytes


def test_lists_are_long_enough_where_copies_make_up_most_neighbours():
    X = blobs(2500, 40, 1).repeat(8, axis=0)
    distances, indices = NearestNeighbors(n_neighbors=30).fit(X).kneighbors(X[::99])
    D = pairwise_distances(X[::99], X)
    assert_array_equal(indices, D.argsort(kind="stable")[:, :30])
    assert_allclose(distances, np.sort(D)[:, :30])
