import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster, metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastunsup
from asv_bench.benchmarks.workloads.datasets import documents, real
from fastunsup import KMeans, choose_k
from fastunsup.selection import _fits, _sweep

from ..cases import groups

X = groups() + np.random.default_rng(0).random((150, 4))


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_the_fifteen_blobs(seed):
    choice = choose_k(KMeans(random_state=seed), real("s1"), range(2, 26))
    assert (choice.best_k, choice.criterion, choice.model.n_clusters) == (15, "silhouette", 15)


@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(random_state=0),
        KMeans(metric="cosine", random_state=0),
        fastunsup.KMedoids(metric="manhattan", random_state=0),
        fastunsup.AgglomerativeClustering(None, distance_threshold=1),
        fastunsup.Birch(),
        fastunsup.GaussianMixture(random_state=0),
        cluster.KMeans(random_state=0),
    ],
    ids=str,
)
def test_the_table_describes_the_model_that_is_returned(estimator):
    choice = choose_k(estimator, X, [5, 1, 2, 3, 4])
    line = choice.to_frame().set_index("k").loc[3]
    metric = getattr(estimator, "metric", "euclidean")
    assert (choice.best_k, choice.criterion) == (
        3,
        "bic" if hasattr(estimator, "bic") else "silhouette",
    )
    assert line["silhouette"] == pytest.approx(
        metrics.silhouette_score(X, choice.labels, metric=metric)
    )
    assert line.get("inertia") == getattr(choice.model, "inertia_", None)
    assert ("calinski_harabasz" in line) == (metric == "euclidean")
    assert line["stability"] > 0.9
    assert line["smallest"] == np.bincount(choice.labels).min()
    assert choice.clustered
    assert not hasattr(estimator, "n_features_in_")


def test_a_pipeline_is_judged_on_what_its_last_step_sees():
    frame = pd.DataFrame(X * [1, 1e6, 1, 1e-6])[[0, 1, 2]]
    choice = choose_k(make_pipeline(StandardScaler(), KMeans(random_state=0)), frame, range(2, 6))
    assert choice.best_k == 3
    np.testing.assert_array_equal(choice.model.predict(frame), choice.labels)


def test_it_says_when_criteria_disagree_or_the_range_ends():
    assert choose_k(KMeans(random_state=0), X, range(2, 7)).notes == []
    assert "try larger" in repr(choose_k(KMeans(random_state=0), X, [2, 3]))
    assert "try smaller" in repr(choose_k(KMeans(random_state=0), X, [3, 4]))
    noise = choose_k(
        fastunsup.GaussianMixture(random_state=0),
        np.random.default_rng(0).normal(size=(300, 2)),
        range(1, 5),
    )
    assert noise.best_k == 1
    assert "disagree: silhouette prefers" in repr(noise)
    assert noise.to_frame("polars").shape[0] == 4


def test_the_silhouette_of_many_rows_has_to_be_asked_for(monkeypatch):
    monkeypatch.setattr(_sweep, "_MAX_SILHOUETTE_ROWS", 100)
    choice = choose_k(KMeans(random_state=0), X)
    assert (choice.criterion, "left out" in choice.notes[-1]) == ("calinski_harabasz", True)
    assert choose_k(KMeans(random_state=0), sparse.csr_array(X)).criterion == "elbow"
    assert choose_k(KMeans(random_state=0), X, criterion="silhouette").best_k == 3


@pytest.mark.parametrize(
    ("estimator", "options", "cause"),
    [
        (fastunsup.DBSCAN(), {}, "count"),
        (fastunsup.PCA(), {}, "count"),
        (KMeans(), {"candidates": [2, 151]}, "n_samples=150"),
        (KMeans(), {"candidates": [2.5, 3]}, "whole"),
        (KMeans(), {"criterion": "bic"}, "does not apply"),
    ],
)
def test_errors_name_their_cause(estimator, options, cause):
    with pytest.raises(ValueError, match=cause):
        choose_k(estimator, X, **options)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


@pytest.mark.parametrize(
    "estimator",
    [
        KMeans(random_state=0),
        fastunsup.AgglomerativeClustering(linkage="average"),
        fastunsup.GaussianMixture(random_state=0),
    ],
    ids=str,
)
def test_cutting_off_a_stray_row_is_no_choice(estimator):
    rows = np.r_[normal(150, 2) + np.repeat([[0], [8], [16]], 50, axis=0), [[300, -300]]]
    choice = choose_k(estimator, rows, range(2, 6))
    assert sorted(np.bincount(choice.labels)) == [1, 50, 50, 50]
    assert choice.clustered
    assert ("2 scores better, but only cuts off" in repr(choice)) != hasattr(estimator, "bic")


def test_a_degenerate_component_is_no_choice():
    model = fastunsup.GaussianMixture(random_state=0)
    tied = normal(200, 2)
    tied[:30, 0] = 0
    for rows in normal(30, 4), normal(200, 1).round(), tied:
        assert choose_k(model, rows).best_k == 1


def test_clusters_without_spread_are_the_best_there_are():
    rows = np.repeat([[0.0, 0], [5, 5], [9, 0], [3, 8]], 30, axis=0)
    choice = choose_k(KMeans(random_state=0), rows, criterion="calinski_harabasz")
    assert (choice.best_k, choice.clustered, choice.table["k"].tolist()) == (4, True, [2, 3, 4])
    assert choose_k(fastunsup.GaussianMixture(random_state=0), rows).best_k == 4


def test_default_candidates_fit_a_small_table():
    choice = choose_k(KMeans(random_state=0), [[0], [1], [2], [3], [50], [51], [52], [53]])
    assert (choice.best_k, choice.table["k"].tolist()) == (2, [2, 3, 4])
    for rows, cause in ([[0], [1]], "at least 3"), (np.ones((9, 2)), "all the same"):
        with pytest.raises(ValueError, match=cause):
            choose_k(KMeans(), rows)


@pytest.mark.parametrize(
    "estimator", [KMeans(n_init=30, random_state=0), fastunsup.AgglomerativeClustering()], ids=str
)
def test_a_fit_that_every_seed_finds_is_unstable_if_other_rows_would_move_it(estimator):
    assert choose_k(estimator, normal(300, 6), [2, 3]).table["stability"].max() < 0.6


def test_the_rand_index_is_scikit_learns():
    random = np.random.default_rng(0)
    for n, k in (1, 1), (5, 1), (4, 40), (50, 3), (500, 30):
        first, second = random.integers(k, size=(2, n))
        for other in second, first, np.minimum(first, second):
            expected = metrics.adjusted_rand_score(first, other)
            assert _fits.adjusted_rand(first, other) == pytest.approx(expected)


def test_the_verdict_and_stability_at_most_double_the_fits(monkeypatch):
    sizes = []
    fit = KMeans.fit
    monkeypatch.setattr(
        KMeans, "fit", lambda self, X, *a, **k: sizes.append(len(X)) or fit(self, X, *a, **k)
    )
    for rows in X, normal(60, 2), normal(40, 2) + np.arange(40)[:, None] % 2 * 6:
        sizes.clear()
        choose_k(KMeans(random_state=0), rows)
        assert 28 * len(rows) < sum(sizes) <= 2 * 28 * len(rows)


@pytest.mark.parametrize(
    ("sizes", "counts"),
    [({"size_min": 50}, [2, 3]), ({"size_min": 10, "size_max": 12}, [13, 14, 15])],
)
def test_default_counts_keep_to_the_sizes(sizes, counts):
    choice = choose_k(fastunsup.ConstrainedKMeans(n_init=1, random_state=0, **sizes), X, n_seeds=1)
    assert choice.table["k"].tolist() == counts
    assert not any("end of the range" in note for note in choice.notes)
    with pytest.raises(ValueError, match="leave no count"):
        choose_k(fastunsup.ConstrainedKMeans(size_min=80), X)


def test_a_best_count_with_a_cluster_of_strays_says_so():
    choice = choose_k(KMeans(random_state=0), np.vstack([X, np.full(4, 1e3)]), range(2, 7))
    assert choice.best_k == 4
    assert any("Only 3 of the 4 clusters" in note for note in choice.notes)


def test_the_verdict_leaves_out_a_column_of_no_weight():
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
    frame["c"] = np.where(frame.a > 0.5, "high", "low")
    for weight in 0, 1:
        options = {"weights": {"c": weight}}
        model = fastunsup.KMedoids(metric="gower", metric_params=options, random_state=0)
        assert choose_k(model, frame, [2, 3], n_seeds=1).clustered is bool(weight)


def test_silhouettes_near_zero_are_said_to_decide_little():
    choice = choose_k(KMeans(metric="cosine", random_state=0), documents(), [2, 3])
    assert choice.table["silhouette"].max() < 0.05
    assert any("near zero" in note for note in choice.notes)
