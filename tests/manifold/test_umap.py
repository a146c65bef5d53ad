"""What `UMAP` has that `TSNE` has not."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from asv_bench.benchmarks.workloads.datasets import labelled_blobs
from fastunsup import PCA, UMAP, NearestNeighbors, pairwise_distances

seeded = partial(UMAP, random_state=0, n_epochs=100)
graph_only = partial(UMAP, random_state=0, n_epochs=0, init="random")
X, CLASSES = labelled_blobs(900, 8, 3, spread=0.6)


def accuracy(points, rows=slice(None)):
    return cross_val_score(KNeighborsClassifier(), points[rows], CLASSES[rows]).mean()


def test_labels_draw_their_classes_apart():
    assert (
        accuracy(seeded().fit_transform(X))
        < 0.85
        < 0.99
        < accuracy(seeded().fit_transform(X, CLASSES))
    )


def test_links_are_weakened_as_the_labels_say():
    y = np.where(np.arange(900) % 2, CLASSES, -1)
    plain = graph_only().fit(X).graph_.toarray().astype(float)
    factors = np.where((y[:, None] < 0) | (y < 0), np.exp(-1), np.exp(-5.0 * (y[:, None] != y)))
    weakened = plain * factors / (plain * factors).max(axis=1, keepdims=True)
    expected = weakened + weakened.T - weakened * weakened.T
    names = np.array(["a", "b", "c", None], object)[y]
    for labels in y, names, pd.Series(names, dtype="category"), np.where(y < 0, np.nan, y):
        assert_allclose(graph_only().fit(X, labels).graph_.toarray(), expected, atol=1e-6)


@pytest.mark.parametrize("weight", [0.5, 0.9])
def test_a_numeric_target_orders_the_picture(weight):
    y = X[:, 0] + np.random.default_rng(0).normal(size=900)
    fits = [
        cross_val_score(
            KNeighborsRegressor(), seeded(target_weight=weight).fit_transform(X, given), y
        ).mean()
        for given in (None, y)
    ]
    assert fits[1] > fits[0] + 0.1


def test_amounts_are_numbers_even_if_they_are_whole():
    y = (1e6 * X[:, 0]).astype(int)
    assert (
        graph_only().fit(X, y).graph_ != graph_only(target_metric="l2").fit(X, y).graph_
    ).nnz == 0


@pytest.mark.parametrize("weight", [0, 1])
def test_the_extreme_weights_give_a_picture(weight):
    for y in np.arange(900).astype(str), X[:, :2]:
        assert np.isfinite(seeded(target_weight=weight, n_epochs=5).fit_transform(X, y)).all()


def test_points_go_back_to_rows_like_their_own():
    digits = load_digits().data
    model = seeded().fit(digits[::2])
    new = digits[1::2]
    axes = PCA(2).fit(digits[::2])
    error = np.square(model.inverse_transform(model.transform(new)) - new).mean()
    assert error < 0.5 * np.square(axes.inverse_transform(axes.transform(new)) - new).mean()
    with pytest.raises(ValueError, match="3 columns"):
        model.inverse_transform([[0, 0, 0]])


def test_given_neighbours_give_the_graph_of_the_search():
    search = NearestNeighbors(n_neighbors=20).fit(X)
    expected = graph_only().fit(X)
    for distances, indices in search.kneighbors(X), search.kneighbors():
        model = graph_only(precomputed_knn=(indices[:, ::-1], distances[:, ::-1], None)).fit(X)
        assert abs(model.graph_ - expected.graph_).max() < 1e-6
    assert model.transform(X[:2]).shape == (2, 2)
    indices[:, 5:] = -1
    assert graph_only(precomputed_knn=(indices, distances)).fit(X).graph_.nnz <= 2 * 5 * 900


def test_lists_that_are_not_neighbours_are_refused():
    distances, indices = NearestNeighbors(n_neighbors=15).fit(X).kneighbors(X)
    for given, cause in (
        ((distances, indices), "indices and then distances"),
        ((indices[:, :14], distances[:, :14]), "too few"),
        ((indices + 1, distances), "row numbers"),
        ((indices // 2, distances), "distinct"),
        ((indices, -distances), "negative"),
    ):
        with pytest.raises(ValueError, match=cause):
            graph_only(precomputed_knn=given).fit(X)


COUNTS = np.random.default_rng(0).poisson(np.exp(np.tile(X[:200], 8) - 1)).astype(float)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_hellinger_is_its_definition(form):
    roots = np.sqrt(COUNTS / COUNTS.sum(axis=1, keepdims=True))
    expected = graph_only(metric="precomputed").fit(pairwise_distances(roots) / 2**0.5)
    model = graph_only(metric="hellinger").fit(form(COUNTS))
    assert abs(model.graph_ - expected.graph_).max() < 1e-4
    assert_allclose(
        model.transform(form(COUNTS[:9])), model.transform(form(7 * COUNTS[:9])), atol=1e-2
    )
    assert model.inverse_transform(model.embedding_).mean() == pytest.approx(COUNTS.mean(), rel=0.1)
    with pytest.raises(ValueError, match="Negative"):
        model.fit(form(COUNTS - 1))


def test_sparse_jaccard_is_the_dense_one():
    rows = COUNTS * (np.arange(200) > 3)[:, None]
    matrix = sparse.csr_array(rows)
    assert_array_equal(
        *(pairwise_distances(given > 0, metric="jaccard") for given in (matrix, rows))
    )
    assert_array_equal(
        *(seeded(metric="jaccard", init="random").fit_transform(given) for given in (matrix, rows))
    )


def test_pairs_at_an_infinite_distance_are_never_linked():
    D = pairwise_distances(X[:200])
    D[(D > 2.5) | (CLASSES[:200, None] != CLASSES[:200])] = np.inf
    model = seeded(metric="precomputed").fit(D)
    assert_array_equal(model.graph_.toarray() > 0, model.graph_.toarray() * np.isfinite(D) > 0)
    assert model.graph_.nnz > 200
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.transform(np.vstack([D[:3], np.full(200, np.inf)]))).all()
    with pytest.raises(ValueError, match="finite distance"):
        model.fit(np.where(np.eye(9), 0, np.inf))
