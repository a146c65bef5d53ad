"""Gower's distance in every estimator that searches an index."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import fastunsup as fu
from fastunsup._data.validation import check_rows
from fastunsup._distance.metric import resolve_metric
from fastunsup._search.index import NOT_FOUND, Index

from ..metrics.test_gower import FORMS, customers
from ..saving import samples
from ..strategies import RANDOM

OPTIONS = {"categorical": [4], "weights": [1, 2, 0.5, 1, 3]}
SIZES = ["S", "M", "L"]


def segments(n, seed=0):
    """Three groups, told apart by a number, a category and a rank, with values missing."""
    random, y = np.random.default_rng(seed), np.arange(n) % 3
    frame = pd.DataFrame(
        {
            "spend": random.normal(1000 * y, 60),
            "age": random.normal(40, 5, n),
            "shop": np.array(["north", "south", "web"])[y],
            "size": pd.Categorical.from_codes(y, SIZES, ordered=True),
        }
    )
    frame.loc[random.random(n) < 0.05, "age"] = np.nan
    return frame, y


MODELS = {
    "NearestNeighbors": (fu.NearestNeighbors, lambda m, X: m.kneighbors(X)[0]),
    "KNeighborsTransformer": (fu.KNeighborsTransformer, lambda m, X: m.transform(X).toarray()),
    "RadiusNeighborsTransformer": (
        partial(fu.RadiusNeighborsTransformer, radius=0.1),
        lambda m, X: m.transform(X).toarray(),
    ),
    "DBSCAN": (partial(fu.DBSCAN, 0.1), fu.DBSCAN.predict),
    "HDBSCAN": (partial(fu.HDBSCAN, 20, store_centers="medoid"), fu.HDBSCAN.predict_proba),
    "Leiden": (partial(fu.Leiden, 0.1, random_state=0), fu.Leiden.predict),
    "KMedoids": (partial(fu.KMedoids, 3, random_state=0), fu.KMedoids.transform),
    "UMAP": (partial(fu.UMAP, n_epochs=50, random_state=0), fu.UMAP.transform),
    "TSNE": (partial(fu.TSNE, max_iter=300, perplexity=10, random_state=0), fu.TSNE.transform),
}


SAVED = {
    "DBSCAN-gower": (
        partial(fu.DBSCAN, 0.3, min_samples=2, metric="gower", metric_params={"weights": {0: 2}}),
        samples.MIXED,
        None,
    )
}


def made(name, **options):
    key = "metric_kwds" if name == "UMAP" else "metric_params"
    return MODELS[name][0](metric="gower", **{key: options})


@pytest.mark.any_width
@settings(max_examples=25)
@given(st.integers(5, 200), RANDOM, st.sampled_from(["expected", "skip"]), st.booleans())
def test_searches_find_what_the_matrix_holds(n, random, missing, weighted):
    options = {"missing": missing} | (OPTIONS if weighted else {})
    rows, new = customers(n, random), [*customers(9, random), [99, -1e9, "hut", None, 7]]
    model = fu.NearestNeighbors(n_neighbors=4, metric="gower", metric_params=options).fit(rows)
    own = fu.pairwise_distances(rows, metric="gower", **options) + np.diag([np.inf] * n)
    for queries, D in (None, own), (new, fu.pairwise_distances(new, rows, "gower", **options)):
        distances, indices = model.kneighbors(queries)
        np.testing.assert_array_equal(indices, D.argsort(kind="stable")[:, :4])
        np.testing.assert_array_equal(distances, np.sort(D)[:, :4])
        for radius in 0.01, distances.max():
            graph = model.radius_neighbors_graph(queries, radius)
            np.testing.assert_array_equal(graph.toarray(), radius >= D)


@pytest.mark.parametrize("form", ["list", "pandas", "polars"])
@pytest.mark.parametrize("missing", ["expected", "skip"])
@pytest.mark.parametrize("min_samples", [1, 4])
def test_density_clusters_are_those_of_the_matrix(form, missing, min_samples):
    random, options = np.random.default_rng(0), OPTIONS | {"missing": missing}
    table = FORMS[form]([[age + random.random(), *rest] for age, *rest in customers(300, random)])
    D = fu.pairwise_distances(table, metric="gower", **options)
    for make in partial(fu.DBSCAN, 0.004 if missing == "skip" else 0.08), partial(fu.HDBSCAN, 8):
        direct = make(min_samples=min_samples, metric="gower", metric_params=options).fit(table)
        given = make(min_samples=min_samples, metric="precomputed").fit(D)
        np.testing.assert_array_equal(direct.labels_, given.labels_)
        assert direct.labels_.max() > 0
    curve = fu.k_distances(table, min_samples, metric="gower", **options)
    np.testing.assert_array_equal(curve, np.sort(np.sort(D)[:, min_samples - 1]))


def test_graphs_take_a_table_or_a_fitted_model():
    frame = segments(60)[0].dropna()
    D = fu.pairwise_distances(frame, metric="gower")
    model = fu.NearestNeighbors(metric="gower").fit(frame)
    for X, options in (frame, {"metric": "gower"}), (model, {}):
        graph = fu.radius_neighbors_graph(X, 0.1, include_self=True, **options)
        np.testing.assert_array_equal(graph.toarray(), D <= 0.1)
        graph = fu.kneighbors_graph(X, 3, mode="distance", **options)
        np.testing.assert_array_equal(graph.data, np.sort(D)[:, 1:4].ravel())


@pytest.mark.parametrize("name", ["DBSCAN", "HDBSCAN", "Leiden"])
def test_planted_segments_are_found_and_new_rows_join_them(name):
    (frame, y), new = segments(240), segments(30, 1)[0]
    model = made(name).fit(frame)
    assert adjusted_rand_score(y, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(new), model.labels_[:30])


@pytest.mark.parametrize("name", ["UMAP", "TSNE"])
def test_maps_keep_planted_segments_apart(name):
    (frame, y), new = segments(150), segments(30, 1)[0]
    model = made(name).fit(frame.assign(empty=None))
    points = np.vstack([model.embedding_, model.transform(new.assign(empty=None))])
    nearest = fu.NearestNeighbors().fit(model.embedding_).kneighbors(points)[1]
    assert (y[nearest] == np.arange(180)[:, None] % 3).all()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_keeps_its_coding_whatever_the_batch_and_wherever_it_goes(name, tmp_path):
    frame, new = segments(90)[0], segments(6, 1)[0].assign(shop=["north", "moon"] * 3)
    model, answer = made(name, weights={"age": 0.5}).fit(frame), MODELS[name][1]
    expected = answer(model, new)
    np.testing.assert_array_equal(answer(model, new[4:5].astype({"size": str})), expected[4:5])
    fu.save(model, tmp_path / "model.npz")
    for twin in fu.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(answer(twin, new), expected)
    refitted = made(name, weights={1: 0.5}).fit(frame[:60])
    np.testing.assert_array_equal(answer(model.fit(frame[:60]), new), answer(refitted, new))
    with pytest.raises(ValueError, match="feature names"):
        answer(model, new[new.columns[::-1]])


def test_rows_that_a_model_shows_are_the_users_own(tmp_path):
    frame = segments(90)[0]
    for eps in 0.1, 1e-9:
        fu.save(fu.DBSCAN(eps, metric="gower").fit(frame), tmp_path / "model.npz")
        model = fu.load(tmp_path / "model.npz")
        pd.testing.assert_frame_equal(model.components_, frame.iloc[model.core_sample_indices_])
        assert (model.predict(frame) >= 0).any() == (eps == 0.1)
    masked = np.ma.masked_equal([[1.0, 2], [1, 0]], 0)
    model = fu.DBSCAN(min_samples=1, metric="gower").fit(masked)
    assert model.components_.tolist() == [[1, 2], [1, None]]
    assert sorted(made("HDBSCAN").fit(frame).medoids_["shop"]) == ["north", "south", "web"]


def test_what_needs_a_mean_of_categories_is_refused():
    frame = segments(30)[0]
    with pytest.raises(ValueError, match="store_centers='medoid'"):
        fu.HDBSCAN(metric="gower", store_centers="both").fit(frame)
    with pytest.raises(ValueError, match="no inverse"):
        made("UMAP").fit(frame).inverse_transform([[0, 0]])


def test_an_indexed_row_with_missing_values_is_its_own_nearest():
    metric = resolve_metric("gower")
    index = Index(metric.check_rows([[0, 0], [0, None], [1, 1]]), metric)
    indices, distances = index.nearest(None, 2)
    assert (indices[1].tolist(), distances[1].tolist()) == ([1, 0], [0, 0.25])
    assert index.nearest(None, 2, 0.1)[0].tolist() == [[row, NOT_FOUND] for row in range(3)]
    with pytest.raises(ValueError, match="as precomputed"):
        Index(check_rows([[0, 0]]), metric)
