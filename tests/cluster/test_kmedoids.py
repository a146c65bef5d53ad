from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from asv_bench.benchmarks.workloads.datasets import blobs, labelled_blobs
from fastunsup import KMedoids, pairwise_distances
from fastunsup.cluster import _swaps

from .. import naive
from ..cases import MAGNITUDES, ONE_ROW, WEIGHT_CHECKS, Case
from ..saving import samples
from ..strategies import RANDOM, fit_for, tables, tolerance

CASES = [
    Case(
        KMedoids,
        {"n_clusters": 3},
        out_of_range=(
            {"n_clusters": 151},
            {"init": [0, 1, 150]},
            {"sample_size": 2},
            {"metric": "unknown"},
        ),
        expected_failed_checks=WEIGHT_CHECKS,
        most_rows=1500,
        refuses=MAGNITUDES | ONE_ROW,
        drawing=({"sample_size": 40},),
    )
]
SAVED = {
    "KMedoids-gower": (partial(KMedoids, 3, metric="gower", random_state=0), samples.MIXED, None),
    "KMedoids-precomputed": (partial(KMedoids, 3, metric="precomputed"), samples.DISTANCES, None),
}
LONG_JOBS = [lambda X: KMedoids().fit(X)]


@pytest.mark.any_width
@pytest.mark.filterwarnings("ignore:Number of distinct")
@given(tables(rows=(1, 45)), st.sampled_from(list(naive.METRICS)), st.integers(1, 7), RANDOM)
def test_no_single_swap_improves_the_result(X, metric, k, random):
    X, k, weights = fit_for(metric, X), min(k, len(X)), random.integers(0, 4, len(X))
    weights[0] = 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_swaps, "_BATCH", 19)
        model = KMedoids(k, metric=metric, random_state=0).fit(X, sample_weight=weights)
    D, rounding = naive.distances(X, X, metric), tolerance(X.dtype)
    cost = weights @ D[:, model.medoid_indices_].min(axis=1)
    assert model.inertia_ == pytest.approx(cost, rel=rounding, abs=rounding * len(X))
    assert naive.best_swap_cost(D, model.medoid_indices_, weights) >= cost * (
        1 - 10 * rounding
    ) - rounding * len(X)
    assert weights[model.medoid_indices_].all()
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_matrix_need_not_fit(form, monkeypatch):
    X = form(blobs(900, 40, 12))
    stored = KMedoids(12, metric="manhattan", random_state=0).fit(X)
    monkeypatch.setattr(_swaps, "has_room", lambda _: False)
    measured = KMedoids(12, metric="manhattan", random_state=0).fit(X)
    np.testing.assert_array_equal(measured.medoid_indices_, stored.medoid_indices_)
    assert (measured.inertia_, measured.n_iter_) == (stored.inertia_, stored.n_iter_)


@pytest.mark.parametrize("sample_size", [None, 60])
def test_precomputed_and_callable_distances_give_the_same_model(sample_size):
    X, new = np.split(blobs(130, 3, 4), [120])
    options = {"n_clusters": 4, "sample_size": sample_size, "random_state": 0}
    model = KMedoids(**options).fit(X)
    given = KMedoids(metric="precomputed", **options).fit(pairwise_distances(X))
    called = KMedoids(metric=lambda x, y: np.linalg.norm(x - y), **options).fit(X)
    for other, rows in (given, pairwise_distances(new, X)), (called, new):
        np.testing.assert_array_equal(other.medoid_indices_, model.medoid_indices_)
        np.testing.assert_array_equal(other.predict(rows), model.predict(new))
        np.testing.assert_allclose(other.transform(rows), model.transform(new))
    np.testing.assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert model.score(X) == pytest.approx(-model.inertia_)
    with pytest.raises(ValueError, match="120 features"):
        given.predict(new)


def test_sampling_is_judged_on_all_rows_and_comes_close():
    X, truth = labelled_blobs(3000, 4, 5, spread=8)
    exact, sampled = (KMedoids(5, sample_size=size, random_state=0).fit(X) for size in (None, 200))
    assert exact.inertia_ <= sampled.inertia_ < 1.1 * exact.inertia_
    assert sampled.inertia_ == pytest.approx(sampled.transform(X).min(axis=1).sum())
    assert adjusted_rand_score(truth, sampled.labels_) > 0.99


def test_a_settled_start_is_kept_and_too_few_passes_warn():
    X = blobs(2000, 2, 30)
    model = KMedoids(30, random_state=0).fit(X)
    again = KMedoids(30, init=model.medoid_indices_, random_state=1).fit(X)
    np.testing.assert_array_equal(again.medoid_indices_, model.medoid_indices_)
    assert again.n_iter_ == 1
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        KMedoids(30, max_iter=1, random_state=0).fit(X)


def test_more_clusters_than_distinct_rows_cost_nothing_and_warn():
    with pytest.warns(ConvergenceWarning, match="distinct"):
        model = KMedoids(3, random_state=0).fit([[5], [5], [5], [9]])
    assert model.inertia_ == 0
    assert set(model.cluster_centers_.ravel()) == {5, 9}


def test_a_row_without_weight_is_no_medoid():
    model = KMedoids(2, random_state=0).fit([[0], [2], [900]], sample_weight=[1, 1, 0])
    assert model.cluster_centers_.tolist() == [[0], [2]]
