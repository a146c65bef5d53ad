"""The real packages that we stand in for, and that use those. `.ci/hosts` installs them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import stats
from sklearn.datasets import make_blobs

import fastunsup

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.compiles]
X, PLANTED = make_blobs(900, 12, centers=4, random_state=0)
_random = np.random.default_rng(0)
NOISY = np.vstack([X[:, :2], _random.uniform(-25, 25, (100, 2))])


@pytest.mark.parametrize(
    "options",
    [{"min_cluster_size": 25}, {"min_cluster_size": 30, "min_samples": 3, "metric": "manhattan"}],
)
def test_hdbscan_keeps_its_own_meanings(options, reasons):
    hdbscan = pytest.importorskip("hdbscan")
    options = options | {"prediction_data": True, "approx_min_span_tree": False}
    theirs = vars(hdbscan)["HDBSCAN"](**options).fit(NOISY)
    ours = pickle.loads(
        pickle.dumps(hdbscan.HDBSCAN(**options).fit(pd.DataFrame(NOISY).add_prefix("x")))
    )
    assert reasons() == {"hdbscan.HDBSCAN.fit": None}
    assert fastunsup.adjusted_rand_score(theirs.labels_, ours.labels_) > 0.99
    assert np.median(np.abs(ours.probabilities_ - theirs.probabilities_)) < 1e-9
    assert stats.spearmanr(ours.outlier_scores_, theirs.outlier_scores_).statistic > 0.95
    new = NOISY + 0.1 * _random.normal(size=NOISY.shape)
    (labels, strengths), expected = (hdbscan.approximate_predict(m, new) for m in (ours, theirs))
    assert fastunsup.adjusted_rand_score(expected[0], labels) > 0.97
    assert np.abs(strengths - expected[1]).mean() < 0.03
    for call, rows in (
        (hdbscan.membership_vector, [new]),
        (hdbscan.all_points_membership_vectors, []),
    ):
        found, expected = (call(model, *rows) for model in (ours, theirs))
        assert found.shape == expected.shape
        assert np.abs(found.sum(axis=1) - expected.sum(axis=1)).mean() < 0.06
        assert fastunsup.adjusted_rand_score(found[:900].argmax(1), expected[:900].argmax(1)) > 0.9
    assert ours.weighted_cluster_centroid(0).shape == (2,)
    with pytest.raises(AttributeError, match="exclude"):
        ours.condensed_tree_.plot()


def test_what_only_hdbscan_has_runs_there(reasons):
    hdbscan = pytest.importorskip("hdbscan")
    assert hdbscan.HDBSCAN(25, gen_min_span_tree=True).fit(NOISY).relative_validity_ > 0
    assert "gen_min_span_tree" in reasons()["hdbscan.HDBSCAN.fit"]
    assert hdbscan.HDBSCAN(25).fit_predict(np.vstack([NOISY, [[np.nan, 0]]]))[-1] == -1


def test_a_refit_of_ours_keeps_nothing_of_hdbscans_last_fit(reasons):
    hdbscan = pytest.importorskip("hdbscan")
    model = hdbscan.HDBSCAN(25, alpha=1.5, gen_min_span_tree=True, prediction_data=True).fit(NOISY)
    assert model.relative_validity_ > 0
    model.set_params(gen_min_span_tree=False).fit(NOISY)
    assert "alpha" in reasons()["hdbscan.HDBSCAN.fit"]
    model.set_params(alpha=1.0).fit(NOISY[:500])
    for name in "condensed_tree_", "prediction_data_", "relative_validity_", "exemplars_":
        assert not hasattr(model, name)
    assert len(model.set_params(alpha=1.5).fit(NOISY[:300]).outlier_scores_) == 300


def test_umap_takes_any_column_names_and_gives_arrays(acceleration):
    frame = pd.DataFrame(X[:99])
    with sklearn.config_context(transform_output="pandas"):
        model = pytest.importorskip("umap").UMAP(n_epochs=11).fit(frame.add_prefix("a"))
        assert type(model.transform(frame[:9].add_prefix("b"))) is np.ndarray


def test_umap_keeps_its_own_meanings(reasons):
    umap = pytest.importorskip("umap")
    model = umap.UMAP(random_state=0).fit(X)
    assert model.embedding_.dtype == model.transform(X[:9]).dtype == np.float32
    np.testing.assert_array_equal(model.transform(X), model.embedding_)
    assert umap.umap_.UMAP(n_epochs=11, densmap=True).fit_transform(X[:99]).shape == (99, 2)
    assert reasons() == {
        "umap.UMAP.fit": None,
        "umap.UMAP.fit_transform": "densmap=True is not supported",
    }


def test_bertopic_finds_topics_with_probabilities(reasons):
    bertopic = pytest.importorskip("bertopic")
    texts = [f"subject{topic} matter{topic} word{i % 50}" for i, topic in enumerate(PLANTED)]
    model = bertopic.BERTopic(calculate_probabilities=True, language=None, min_topic_size=40)
    topics, probabilities = model.fit_transform(texts[:800], X[:800])
    assert fastunsup.adjusted_rand_score(PLANTED[:800], topics) == 1
    assert probabilities.shape == (800, 4)
    np.testing.assert_array_equal(probabilities.argmax(axis=1), topics)
    new, probabilities = model.transform(texts[800:], X[800:])
    assert fastunsup.adjusted_rand_score(PLANTED[800:], new) > 0.9
    assert probabilities.shape == (100, 4)
    assert {name.split(".")[1] for name in reasons()} >= {"UMAP", "HDBSCAN", "membership_vector"}
    assert set(reasons().values()) == {None}


def test_scanpy_takes_our_pca_and_transformer(reasons):
    scanpy = pytest.importorskip("scanpy")
    cells = scanpy.AnnData(X.astype(np.float32))
    scanpy.pp.pca(cells, 5)
    for transformer in None, fastunsup.KNeighborsTransformer(n_neighbors=15):
        scanpy.pp.neighbors(cells, transformer=transformer)
        rows, columns = cells.obsp["connectivities"].nonzero()
        np.testing.assert_array_equal(PLANTED[rows], PLANTED[columns])
    assert {name.split(".")[1] for name in reasons()} >= {"PCA", "KNeighborsTransformer"}
    assert set(reasons().values()) == {None}


@pytest.mark.parametrize("name", ["iforest.IForest", "knn.KNN", "lof.LOF"])
def test_pyods_detectors_run(name, reasons):
    module, kind = name.split(".")
    detector = getattr(pytest.importorskip(f"pyod.models.{module}"), kind)().fit(X)
    assert detector.predict(
        [X.mean(axis=0) + 30, X[detector.decision_scores_.argmin()]]
    ).tolist() == [1, 0]
    assert set(reasons().values()) == {None}
