"""Approximate search, mostly on the fewest rows at which every size of cell is tried."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import fastunsup
from asv_bench.benchmarks.workloads.datasets import blobs, embeddings, labelled_blobs
from fastunsup import HDBSCAN, NearestNeighbors, kneighbors_graph
from fastunsup.saving._archive import write_archive
from fastunsup_kernels.neighbors import cells

from ..cases import Recorder
from ..saving.damage import opened

N = 34_000


@cache
def table(name="plain"):
    """Rows to index, and 1,500 more like them."""
    random = np.random.default_rng(3)
    X = embeddings(N + 1500, 40).astype(np.float32)
    if name == "noise":
        X = random.normal(size=X.shape).astype(np.float32)
    if name == "many copies":
        X = np.vstack([X, X[random.integers(50, size=N)]])[random.permutation(2 * N + 1500)]
    if name == "outlying coordinates":
        X[:, 0] *= 30
        X[random.integers(len(X), size=300), random.integers(40, size=300)] = 1e4
    if name == "zero rows":
        X = np.vstack([X, 0 * X[:3000]])[random.permutation(N + 4500)]
    return X[1500:], X[:1500]


@cache
def fitted(recall=0.9):
    return NearestNeighbors(n_neighbors=10, recall=recall).fit(table()[0])


def share_found(distances, true):
    return (distances <= true[:, -1:]).mean()


@pytest.mark.parametrize(
    ("name", "metric", "recall", "approximated"),
    [
        ("plain", "euclidean", 0.5, True),
        ("plain", "cosine", 0.95, True),
        ("plain", "correlation", 0.99, True),
        ("plain", "euclidean", 0.9999, False),
        ("noise", "euclidean", 0.6, True),
        ("noise", "cosine", 0.95, None),
        ("many copies", "euclidean", 0.95, True),
        ("outlying coordinates", "euclidean", 0.95, None),
        ("zero rows", "cosine", 0.95, True),
    ],
)
def test_the_recall_is_reached_and_distances_are_true(name, metric, recall, approximated):
    X, Q = table(name)
    model = NearestNeighbors(n_neighbors=10, metric=metric, recall=recall).fit(X)
    exact = NearestNeighbors(n_neighbors=10, metric=metric).fit(X)
    assert recall <= model.recall_ <= exact.recall_ == 1
    assert approximated in (None, model.recall_ < 1)
    own = share_found(model.kneighbors()[0][::9], exact.kneighbors(X[::9], 11)[0])
    distances, indices = model.kneighbors(Q)
    assert min(own, share_found(distances, exact.kneighbors(Q)[0])) >= recall
    assert own == pytest.approx(model.recall_, abs=0.03)
    assert (np.diff(np.sort(indices)) > 0).all()
    assert (np.diff(distances) >= 0).all()
    for q in range(0, 1500, 50):
        true = fastunsup.pairwise_distances(Q[[q]].astype(float), X[indices[q]], metric)
        assert_allclose(distances[q], true[0], rtol=1e-6)


def test_centers_with_cells_of_their_own_reach_it_too(monkeypatch):
    monkeypatch.setattr(cells, "_MAX_FLAT_CENTERS", 9)
    X, Q = table()
    model = NearestNeighbors(n_neighbors=10, recall=0.9).fit(X)
    assert model._index._approximation._cells[64]._upper._upper
    assert 0.9 <= share_found(model.kneighbors(Q)[0], fitted(1).kneighbors(Q)[0]) < 1


@pytest.mark.parametrize("k", [1, 91])
def test_it_holds_for_another_number_of_neighbours(k):
    Q = table()[1]
    assert 0.9 <= share_found(fitted().kneighbors(Q, k)[0], fitted(1).kneighbors(Q, k)[0]) < 1


def test_it_holds_for_new_rows_unlike_the_fitted_ones():
    Q = 4 * np.random.default_rng(0).normal(size=(300, 40))
    assert share_found(fitted().kneighbors(Q)[0], fitted(1).kneighbors(Q)[0]) >= 0.9


def test_a_rows_neighbours_do_not_depend_on_its_batch():
    X, Q = table()
    whole = fitted().kneighbors(X)
    mixed = np.vstack([X[:700], Q[:1] * 1e15])
    assert_array_equal(fitted().kneighbors(mixed)[1][:700], whole[1][:700])
    assert_array_equal(fitted().kneighbors(X[9:10])[1], whole[1][9:10])


def test_saved_and_pickled_models_give_the_same_answers(tmp_path):
    Q = table()[1]
    fastunsup.save(fitted(), tmp_path / "model.npz")
    for twin in fastunsup.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(fitted())):
        assert twin.recall_ == fitted().recall_ < 1
        assert_array_equal(twin.kneighbors(Q), fitted().kneighbors(Q))


def test_the_function_gives_the_estimators_graph():
    graph = kneighbors_graph(table()[0], 10, recall=0.9)
    assert_array_equal(graph.indices, fitted().kneighbors(return_distance=False).ravel())


@pytest.mark.parametrize("recall", [0, -0.1, 1.01, np.nan, "high", None])
def test_a_recall_out_of_range_is_refused(recall):
    X = blobs(30, 2, 2)
    for call in (
        NearestNeighbors(recall=recall).fit,
        HDBSCAN(recall=recall).fit,
        lambda X: kneighbors_graph(X, 2, recall=recall),
        lambda X: fastunsup.find_duplicates(X, 1, recall=recall),
    ):
        with pytest.raises(ValueError, match="recall"):
            call(X)


def test_what_cannot_be_approximated_is_exact():
    X, Q = table()
    for rows, metric in (X, "manhattan"), (sparse.csr_array(X), "cosine"), (X[:5000], "cosine"):
        model, exact = (NearestNeighbors(metric=metric, recall=r).fit(rows) for r in (0.5, 1))
        assert model.recall_ == 1
        assert_array_equal(model.kneighbors(Q[:20]), exact.kneighbors(Q[:20]))
    within = (model.radius_neighbors_graph(Q[:50], 9) for model in (fitted(), fitted(1)))
    assert_array_equal(*(graph.toarray() for graph in within))


def test_a_build_reports_its_steps_and_an_interrupted_one_leaves_the_model_as_it_was():
    X, Q = table()
    model = NearestNeighbors(recall=0.9).set_callbacks(recorder := Recorder()).fit(X)
    assert recorder.events.count("end") > 5
    expected = model.kneighbors(Q)
    with pytest.raises(KeyboardInterrupt):
        model.set_callbacks(Recorder(fail_at=2)).fit(-X)
    assert_array_equal(model.kneighbors(Q), expected)


def test_hdbscan_finds_planted_clusters_and_leaves_the_noise():
    X, y = labelled_blobs(N, 24, 12, spread=2.5)
    X[::20] = np.random.default_rng(1).uniform(-9, 9, X[::20].shape)
    y[::20] = -1
    X[1:30:2] = X[1]
    y[1:30:2] = y[1]
    model = HDBSCAN(100, 10, recall=0.9).fit(X)
    assert 0.9 <= model.recall_ < 1
    assert adjusted_rand_score(y, model.labels_) > 0.99
    assert np.mean(model.labels_[::20] == -1) > 0.95
    assert np.mean(model.predict(X[:999] + 0.01) == model.labels_[:999]) > 0.98


def test_hdbscan_finds_nothing_in_noise():
    model = HDBSCAN(100, 10, recall=0.6).fit(table("noise")[0])
    assert model.recall_ < 1
    assert (model.labels_ == -1).all()


def test_hdbscan_finds_the_links_of_groups_that_no_row_lists():
    random = np.random.default_rng(0)
    X = embeddings(N, 40)
    places = 1.6 * X[:8]
    X[:240] = places.repeat(30, axis=0) + 0.01 * random.normal(size=(240, 40))
    groups = np.minimum(np.arange(N) // 30, 8)

    def links(model):
        ends, weights = model._edges
        leaving = groups[ends[:, 0]] != groups[ends[:, 1]]
        return [weights[leaving & (groups[ends] == g).any(axis=1)].min() for g in range(8)]

    found, exact = (HDBSCAN(10, recall=recall).fit(X) for recall in (0.95, 1))
    assert found.recall_ < 1
    assert_allclose(links(found), links(exact), rtol=0.01)
    assert adjusted_rand_score(found.labels_, exact.labels_) > 0.95


def test_a_pile_of_copies_does_not_hide_the_other_rows_misses():
    X, Q = table()
    model = NearestNeighbors(n_neighbors=10, recall=0.9).fit(np.vstack([X, X[[0] * 3 * N] + 99]))
    assert 0.9 <= share_found(model.kneighbors(Q)[0], fitted(1).kneighbors(Q)[0]) < 1


@pytest.mark.parametrize(
    ("name", "n", "approximated"),
    [("plain", 9_999, False), ("plain", 10_000, True), ("noise", 12_000, False)],
)
def test_few_rows_are_approximated_only_if_they_have_structure(name, n, approximated):
    X, Q = table(name)
    model, exact = (NearestNeighbors(n_neighbors=10, recall=r).fit(X[:n]) for r in (0.95, 1))
    assert (model.recall_ < 1) == approximated
    for queries in None, Q:
        assert share_found(model.kneighbors(queries)[0], exact.kneighbors(queries)[0]) >= 0.95


def test_a_saved_index_of_few_rows_searches_as_it_did_when_it_was_saved(tmp_path):
    (X, Q), path = table(), tmp_path / "model.npz"
    model, exact = (NearestNeighbors(recall=r).fit(X[:12_000]) for r in (0.8, 1))
    assert not np.array_equal(model.kneighbors(Q)[1], exact.kneighbors(Q)[1])
    fastunsup.save(model, path)
    assert_array_equal(fastunsup.load(path).kneighbors(Q)[1], model.kneighbors(Q)[1])
    # A file without the key is from when so few rows were always searched exactly.
    document, arrays = opened(path)
    document["model"]["estimator"][2]["_index"]["dict"].remove(["min_approximated", 10_000])
    write_archive(path, document, arrays)
    assert_array_equal(fastunsup.load(path).kneighbors(Q)[1], exact.kneighbors(Q)[1])
