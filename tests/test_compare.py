import math
import os
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import cluster, decomposition, linear_model

import fastunsup
from fastunsup._base.timing import Failed, run_apart
from fastunsup.comparison import _compare, _jobs, _peers

from .cases import groups

X = groups() + np.random.default_rng(0).random((150, 4))


@pytest.fixture
def in_this_process(monkeypatch):
    def run_here(job, *limits):
        try:
            return job()
        except ModuleNotFoundError:
            raise Failed("not installed") from None

    monkeypatch.setattr(_compare, "run_apart", run_here)
    monkeypatch.setattr(_compare, "median_seconds", lambda run, first: first)


def test_a_frame_and_a_function_reach_both_processes():
    model = fastunsup.DBSCAN(9, metric=lambda a, b: abs(a - b).max())
    result = fastunsup.compare(model, pd.DataFrame(X[:30]))
    assert (result.peer, result.agreement, result.problem) == ("sklearn.cluster.DBSCAN", 1, None)
    assert result.speedup == result.peer_seconds / result.seconds
    assert result.to_frame()["speedup"].tolist() == [result.speedup]
    assert not hasattr(model, "labels_")
    assert "is 4.0 times slower" in repr(replace(result, speedup=0.25))
    assert "is 4.0 times faster" in repr(replace(result, speedup=4))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        cluster.KMeans(3, random_state=0),
        fastunsup.GaussianMixture(3, random_state=0),
        fastunsup.PCA(2),
        fastunsup.NMF(3),
        fastunsup.TSNE(max_iter=300, random_state=0),
        fastunsup.LocalOutlierFactor(),
        fastunsup.NearestNeighbors(recall=0.9),
        fastunsup.KNeighborsTransformer(),
        fastunsup.KernelDensity(),
        fastunsup.KNNImputer(missing_values=X[0, 0]),
        fastunsup.MinCovDet(support_fraction=1),
    ],
    ids=repr,
)
def test_like_answers_agree_and_shuffled_ones_do_not(model, in_this_process):
    assert fastunsup.compare(model, X).agreement == pytest.approx(1, abs=0.03)
    ours = _peers.recipes(model)[0].make()
    job = _jobs.job_for(ours)
    answer = job.answer(ours, X, None)
    assert job.agreement(np.random.default_rng(0).permutation(answer), answer, X, ours) < 0.7


@pytest.mark.parametrize(
    ("model", "problem"),
    [
        (fastunsup.KMedoids(3), "has this class"),
        (fastunsup.KMeans(3, metric="cosine"), "no parameter metric"),
    ],
)
def test_without_a_peer_our_time_is_still_given(model, problem, in_this_process):
    result = fastunsup.compare(model, X)
    assert problem in result.problem
    assert result.problem in repr(result)
    assert result.seconds > 0
    assert math.isnan(result.speedup)


def test_answers_that_cannot_be_compared_keep_their_times(in_this_process, monkeypatch):
    monkeypatch.setattr(decomposition.PCA, "fit_transform", lambda self, X, y: X * np.nan)
    result = fastunsup.compare(fastunsup.PCA(2), X)
    assert math.isnan(result.agreement)
    assert result.speedup > 0


def test_pictures_of_a_sparse_graph_are_not_judged():
    model = fastunsup.TSNE(metric="precomputed")
    graph = fastunsup.kneighbors_graph(X, 20, mode="distance")
    assert math.isnan(_jobs.job_for(model).agreement(X, X, graph, model))


def test_an_estimator_that_we_lack_is_refused():
    with pytest.raises(TypeError, match="Ridge"):
        fastunsup.compare(linear_model.Ridge(), X)


@pytest.mark.parametrize(
    ("job", "limits", "reason"),
    [
        (lambda: time.sleep(99), (0.1, 2**40), "out of time"),
        (lambda: time.sleep(99), (99, 2**23), "out of memory"),
        (lambda: os._exit(1), (99, 2**40), "died"),
        (lambda: __import__("no_such_peer"), (99, 2**40), "not installed"),
    ],
    ids=range(4),
)
def test_a_contender_that_fails_takes_nothing_down(job, limits, reason):
    with pytest.raises(Failed, match=reason):
        run_apart(job, *limits)
