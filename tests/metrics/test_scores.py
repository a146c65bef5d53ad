from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import sklearn.metrics
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import fastunsup
from asv_bench.benchmarks.workloads.datasets import labelled_blobs
from fastunsup import silhouette_samples, silhouette_score

from .. import naive
from ..strategies import RANDOM, fit_for, tables, tolerance

SCORES = "silhouette_score", "calinski_harabasz_score", "davies_bouldin_score"

LONG_JOBS = [lambda X: silhouette_score(X, X[:, 0] > 0.5)]


@pytest.mark.any_width
@given(tables(rows=(3, 80)), st.sampled_from(list(naive.METRICS)), st.integers(2, 40), RANDOM)
def test_silhouettes_match_the_definition(X, metric, k, random):
    X, labels = fit_for(metric, X), random.integers(k, size=len(X))
    assume(1 < len(set(labels)) < len(X))
    D = fastunsup.pairwise_distances(X, metric=metric)
    expected, close = naive.silhouettes(D.astype(float), labels), {"atol": tolerance(X.dtype)}
    for size in 0, np.inf:  # both routes, whatever the clusters' sizes
        with patch("fastunsup.metrics._silhouette._MIN_MEAN_SIZE", size):
            assert_allclose(silhouette_samples(X, labels, metric=metric), expected, **close)
    assert_allclose(silhouette_samples(D, labels, metric="precomputed"), expected, **close)
    if metric in ("euclidean", "manhattan"):
        assert_allclose(
            silhouette_samples(sparse.csr_array(X), labels, metric=metric), expected, **close
        )


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("k", [3, 700])
def test_scores_match_scikit_learn_wherever_the_data_lie(name, k):
    X, labels = labelled_blobs(2500, 6, k, spread=3)
    expected, score = getattr(sklearn.metrics, name)(X, labels), getattr(fastunsup, name)
    assert score(X, labels) == pytest.approx(expected, rel=1e-8)
    assert score(X + 1e8, labels * 1000 - 1) == pytest.approx(expected, rel=1e-6)
    assert score(X * 1e-20, pd.Series(labels).map("group {}".format)) == pytest.approx(
        expected, rel=1e-8
    )


def test_a_sample_is_the_one_scikit_learn_takes():
    X, labels = labelled_blobs(300, 3, 4)
    for data, metric in (X, "euclidean"), (naive.distances(X), "precomputed"):
        options = {"metric": metric, "sample_size": 50, "random_state": 1}
        assert silhouette_score(data, labels, **options) == pytest.approx(
            sklearn.metrics.silhouette_score(data, labels, **options)
        )


def test_equal_rows_score_as_in_scikit_learn():
    assert [getattr(fastunsup, name)(np.full((6, 2), 0.1), [0, 1] * 3) for name in SCORES] == [
        0,
        1,
        0,
    ]


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 0, 0, 0], "Number of labels is 1"),
        ([0, 1, 2, 3], "Number of labels is 4"),
        ([0, 1], "inconsistent"),
        ([0, 1, np.nan, 1], "NaN"),
        (["a", "b", None, "a"], "missing"),
    ],
)
def test_bad_labels_are_refused(name, labels, cause):
    with pytest.raises(ValueError, match=cause):
        getattr(fastunsup, name)(np.eye(4), labels)
