import numpy as np
import pytest
from hypothesis import given
from scipy import sparse
from sklearn import manifold
from sklearn.manifold._t_sne import _joint_probabilities_nn
from sklearn.neighbors import KNeighborsClassifier

import fastunsup
from asv_bench.benchmarks.workloads.datasets import blobs, labelled_blobs, real
from fastunsup import PCA, TSNE, UMAP, NearestNeighbors, trustworthiness
from fastunsup._search import index
from fastunsup.manifold import _embedding, _tsne
from fastunsup.manifold._tsne import joint_probabilities

from .. import naive
from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import RANDOM, tables

both = pytest.mark.parametrize("estimator", [TSNE, UMAP])
# umap-learn 0.6.1 on the same rows, which the race measures again.
UMAP_LEARN_TRUST = 0.9713

_NEW_ROW_CHECKS = dict.fromkeys(
    ["check_transformer_general", "check_transformer_data_not_an_array"],
    "transform places every row as a new one.",
)
CASES = [
    Case(
        TSNE,
        {"perplexity": 3, "max_iter": 250},
        out_of_range=({"perplexity": 150}, {"n_components": 4}, {"init": [[0, 0]]}),
        expected_failed_checks=_NEW_ROW_CHECKS,
        most_rows=800,
        chaotic=True,
        refuses=MAGNITUDES | ONE_ROW,
        brief={"init": "random", "learning_rate": 1e-3},
        places_without_draws=True,
        large_parameters=("max_iter",),
    ),
    Case(
        UMAP,
        {"n_epochs": 30},
        out_of_range=({"n_neighbors": 1}, {"min_dist": 2}, {"init": [[0, 0]]}),
        expected_failed_checks=_NEW_ROW_CHECKS,
        most_rows=1500,
        chaotic=True,
        refuses=MAGNITUDES | ONE_ROW,
        brief={"init": "random", "n_epochs": 2},
    ),
]
LONG_JOBS = [lambda X: TSNE(max_iter=250).fit(X), lambda X: UMAP(n_epochs=len(X) // 500).fit(X)]


@pytest.mark.parametrize(("estimator", "least"), [(TSNE, 0.98), (UMAP, UMAP_LEARN_TRUST - 0.005)])
def test_pictures_of_digits_are_trustworthy_and_place_new_rows(estimator, least):
    X, y = PCA(50).fit_transform(real("mnist_5k")), real("mnist_5k", "y")
    assert trustworthiness(X, estimator(random_state=0).fit_transform(X), n_neighbors=10) >= least
    model = estimator(random_state=0).fit(X[::2])
    judge = KNeighborsClassifier().fit(model.embedding_, y[::2])
    assert judge.score(model.transform(X[1::2]), y[1::2]) > 0.83


def test_renumbering_the_points_for_the_cache_keeps_each_with_its_row(monkeypatch):
    X = blobs(300, 5, 3, spread=3)
    expected = TSNE(max_iter=253, angle=0, random_state=0).fit_transform(X)
    monkeypatch.setattr(_tsne, "MIN_RENUMBERED", 0)
    np.testing.assert_allclose(
        TSNE(max_iter=253, angle=0, random_state=0).fit_transform(X), expected, atol=1e-3
    )


@both
@pytest.mark.parametrize("n", [2, 3, 5])
def test_a_handful_of_rows_gets_a_finite_picture(estimator, n):
    model = TSNE(perplexity=1) if estimator is TSNE else UMAP()
    assert np.isfinite(
        model.set_params(random_state=0).fit(blobs(n, 4, 2)).transform(blobs(9, 4, 2))
    ).all()


def test_tsnes_probabilities_are_scikit_learns():
    model = NearestNeighbors(n_neighbors=31).fit(blobs(300, 5, 3))
    distances, indices = model.kneighbors()
    expected = _joint_probabilities_nn(model.kneighbors_graph(mode="distance").power(2), 10, 0)
    np.testing.assert_allclose(
        joint_probabilities(indices, distances, 10).toarray(), expected.toarray(), atol=1e-7
    )


@pytest.mark.parametrize(
    "options", [{}, {"n_components": 3, "init": "random"}, {"method": "exact"}], ids=str
)
def test_tsne_reaches_scikit_learns_divergence(options):
    X = blobs(150, 6, 4, spread=2)
    model, peer = (
        cls(perplexity=10, random_state=0, **options).fit(X) for cls in (TSNE, manifold.TSNE)
    )
    assert model.kl_divergence_ < 1.1 * peer.kl_divergence_
    assert (model.learning_rate_, model.embedding_.shape) == (
        peer.learning_rate_,
        peer.embedding_.shape,
    )


@both
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"init": "random"},
        {"init": "pca", "n_components": 3},
        {"metric": "cosine", "neighbors": "approximate"},
        {"metric": "manhattan"},
    ],
    ids=str,
)
def test_planted_groups_come_apart(estimator, options):
    X, y = labelled_blobs(700, 20, 5, spread=1.5)
    model = estimator(random_state=0, **options).fit(X[:600])
    assert (
        KNeighborsClassifier()
        .fit(model.embedding_, y[:600])
        .score(model.transform(X[600:]), y[600:])
        == 1
    )
    assert model.neighbors_ == options.get("neighbors", "exact")


@both
def test_precomputed_distances_give_the_rows_picture(estimator):
    X, start = blobs(200, 4, 3), blobs(200, 2, 1)
    expected = estimator(init=start, random_state=0).fit(X)
    model = estimator(init=start, random_state=0, metric="precomputed").fit(
        fastunsup.pairwise_distances(X)
    )
    np.testing.assert_array_equal(model.embedding_, expected.embedding_)
    np.testing.assert_array_equal(
        model.transform(fastunsup.pairwise_distances(X + 0.1, X)), expected.transform(X + 0.1)
    )


@both
def test_auto_approximates_only_where_it_can(estimator, monkeypatch):
    monkeypatch.setattr(_embedding, "_MIN_ROWS_FOR_AUTO", 0)
    monkeypatch.setattr(index, "_MIN_APPROXIMATED_ROWS", 2000)
    X = blobs(4000, 20, 40, spread=3)
    brief = {"max_iter": 250, "perplexity": 5} if estimator is TSNE else {"n_epochs": 2}
    tables = X, X[:, :3], sparse.csr_array(X[:2000]), X[:500]
    models = [estimator(random_state=0, **brief).fit(rows) for rows in tables]
    assert [model.neighbors_ for model in models] == ["approximate", "exact", "exact", "exact"]
    assert [model._index.recall for model in models] == [0.95, 1, 1, 1]
    with pytest.raises(ValueError, match="needs dense rows"):
        estimator(neighbors="approximate").fit(sparse.csr_array(X))


def test_umaps_graph_is_a_fuzzy_union_or_intersection():
    X = blobs(120, 3, 2)
    union, meet = (UMAP(n_epochs=0, set_op_mix_ratio=r).fit(X).graph_.toarray() for r in (1, 0))
    listed = fastunsup.kneighbors_graph(X, 14).toarray() > 0
    np.testing.assert_array_equal(union > 0, listed | listed.T)
    np.testing.assert_array_equal(meet > 0, listed & listed.T)
    np.testing.assert_allclose(union.max(axis=1), 1, rtol=1e-6)


def test_a_larger_min_dist_packs_less_tightly():
    pictures = (
        UMAP(min_dist=gap, random_state=0).fit_transform(blobs(300, 5, 3)) for gap in (0, 0.8)
    )
    tight, loose = (np.median(fastunsup.k_distances(points, min_samples=2)) for points in pictures)
    assert loose > 2 * tight


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_trustworthiness_is_scikit_learns(metric):
    X = blobs(1203, 6, 4)
    assert trustworthiness(X, X[:, :2], n_neighbors=7, metric=metric) == pytest.approx(
        manifold.trustworthiness(X, X[:, :2], n_neighbors=7, metric=metric)
    )


@pytest.mark.any_width
@given(tables(rows=(3, 90)), RANDOM)
def test_trustworthiness_ranks_equally_near_rows_by_number(X, random):
    X, n = X.round().clip(-3, 3), len(X)
    k, own = int(random.integers(1, (n + 1) // 2)), np.diag(np.full(n, np.inf))
    ranks = (naive.squares(X, X) + own).argsort(kind="stable").argsort() + 1
    chosen = (naive.squares(X[:, :1], X[:, :1]) + own).argsort(kind="stable")[:, :k]
    excess = np.maximum(np.take_along_axis(ranks, chosen, axis=1) - k, 0).sum()
    assert trustworthiness(X, X[:, :1], n_neighbors=k) == pytest.approx(
        1 - 2 * excess / (n * k * (2 * n - 3 * k - 1))
    )


def test_tsne_refuses_a_metric_that_goes_negative():
    with pytest.raises(ValueError, match="negative distances"):
        TSNE(perplexity=2, metric=lambda a, b: -a @ b).fit(blobs(20, 3, 2))


@pytest.mark.parametrize("kind", [UMAP, TSNE])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_empty_documents_move_no_other_out_of_its_topic(kind, convert):
    random, y = np.random.default_rng(0), np.arange(600) % 6
    X = np.zeros((630, 180))
    for row, topic in enumerate(y):
        X[row, 30 * topic + random.choice(30, 8, replace=False)] = 1
    model = kind(metric="cosine", random_state=0)
    points = model.fit_transform(convert(X))
    centers = [np.median(points[:600][y == topic], axis=0) for topic in range(6)]
    np.testing.assert_array_equal(fastunsup.pairwise_distances_argmin(points[:600], centers), y)
    assert (points[600:] > points[:600].max(axis=0)).all()
    np.testing.assert_array_equal(model.transform(convert(X[-1:])), points[-1:])


@pytest.mark.parametrize("kind", [UMAP, TSNE])
def test_missing_values_are_taken_under_nan_euclidean(kind):
    y = np.arange(300) % 3
    X = np.random.default_rng(0).normal(size=(300, 6)) + 9 * y[:, None]
    X[np.arange(300), np.arange(300) // 50] = np.nan
    model = kind(metric="nan_euclidean", random_state=0)
    points = model.fit_transform(X)
    assert KNeighborsClassifier().fit(points, y).score(model.transform(X), y) == 1


@both
def test_renumbering_a_large_graph_keeps_each_point_with_its_row(estimator, monkeypatch):
    X, labels = labelled_blobs(600, 8, 6, spread=9)
    X[:5] = 0  # linked to nothing
    monkeypatch.setattr(_embedding, "MIN_RENUMBERED", 0)
    points = estimator(metric="cosine", random_state=0).fit_transform(X)
    assert KNeighborsClassifier().fit(points[5:], labels[5:]).score(points[5:], labels[5:]) > 0.98
    assert (points[:5] == points.max(axis=0)).all()
