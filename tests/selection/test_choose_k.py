import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import cluster, metrics
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastunsup
from asv_bench.benchmarks.workloads.datasets import real
from fastunsup import KMeans, choose_k
from fastunsup.selection import _sweep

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
    assert ("stability" in line) == hasattr(estimator, "random_state")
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
    assert "disagree: silhouette prefers" in noise.notes[0]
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
