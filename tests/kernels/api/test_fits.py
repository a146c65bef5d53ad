"""Whole fits in `prange`, against those of the estimators."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastunsup as fu
from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup_kernels import (
    Status,
    dbscan,
    grow_forest,
    isolation_score,
    kmeans,
    lloyd_step,
    nearest_center,
    replace_tree,
)
from fastunsup_kernels.blocks.twister import draw_integer, draw_uniforms, seeded_twister
from fastunsup_kernels.runtime import jit

from ... import naive
from ...cases import quiet_about_duplicates
from ...strategies import pairs, tables

DOUBLES = st.just(np.float64)


@jit(entry=True, allocates=True)
def _draws(seed, stop):
    twister = seeded_twister(seed)
    return draw_integer(twister, stop), draw_uniforms(twister, 700), draw_integer(twister, stop)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 3, 65, 2**32, 2**32 + 1, 2**62]))
def test_the_twister_draws_what_numpy_does(seed, stop):
    random = np.random.RandomState(seed)
    first, uniforms, last = _draws(seed, stop)
    assert first == random.randint(stop)
    assert_array_equal(uniforms, random.random_sample(700))
    assert last == random.randint(stop)


@numba.njit(parallel=True)
def cluster_each(groups, centers, labels, n_init, tol, warm_start):
    inertias = np.empty(len(groups))
    for g in numba.prange(len(groups)):
        inertias[g] = kmeans(groups[g], centers[g], labels[g], g, n_init, 300, tol, warm_start)
    return inertias


def fit_each(groups, k, n_init=1, tol=1e-4, start=None):
    """The rows are strided, as a frame's are."""
    count, n, d = groups.shape
    centers = np.zeros((count, k, d), groups.dtype) + (0 if start is None else start)
    labels = np.empty((count, n), np.int64)
    strided = groups.repeat(2, axis=2)[..., ::2]
    return cluster_each(strided, centers, labels, n_init, tol, start is not None), centers, labels


def assert_fits_alike(groups, k, start=None, **options):
    inertias, centers, labels = fit_each(groups, k, start=start, **options)
    for g, X in enumerate(groups):
        init = "k-means++" if start is None else start
        model = fu.KMeans(k, init=init, random_state=g, **options).fit(X)
        assert_array_equal(labels[g], model.labels_)
        assert_array_equal(centers[g], model.cluster_centers_)
        assert inertias[g] == pytest.approx(model.inertia_, rel=1e-12)


@pytest.mark.parametrize(("n", "d", "k"), [(100, 2, 3), (3000, 9, 40), (300, 70, 70), (5, 1, 5)])
def test_kmeans_is_the_estimators_fit(n, d, k):
    assert_fits_alike(blobs(6 * n, d, 5, spread=3).reshape(6, n, d), k, n_init=2)


@quiet_about_duplicates
@given(tables(rows=(8, 70), dtypes=DOUBLES), st.integers(1, 8), st.sampled_from([0.0, 0.1]))
def test_kmeans_settles_ties_and_copies_as_the_estimator_does(X, k, tol):
    assert_fits_alike(np.stack([X, X[::-1]]), k, n_init=3, tol=tol)


def test_kmeans_goes_on_from_given_centres_and_fills_empty_clusters():
    groups = blobs(600, 3, 4).reshape(3, 200, 3)
    assert_fits_alike(groups, 4, start=np.array([[0.0] * 3] * 2 + [[1e3] * 3] * 2))


@pytest.mark.parametrize("scale", [1, 1e-20, 1e20])
def test_kmeans_takes_float32_of_any_size(scale):
    X = np.float32(blobs(200, 3, 4) * scale)
    centers, labels = np.empty((4, 3), np.float32), np.empty(200, np.int32)
    kmeans(X, centers, labels)
    assert_array_equal(labels, fu.KMeans(4, random_state=0).fit_predict(X))


@pytest.mark.parametrize(
    ("value", "status"), [(np.nan, Status.NOT_FINITE), (1e200, Status.OUT_OF_RANGE)]
)
def test_a_bad_value_costs_only_its_own_group(value, status):
    groups = np.random.default_rng(0).random((200, 30, 2))
    groups[101, 7, 0] = value
    others = np.arange(200) != 101
    inertias, centers, labels = fit_each(groups, 3)
    assert_array_equal(inertias > 0, others)
    assert (labels[101] == status).all()
    assert not centers[101].any()
    counts, labels = scan_each(groups, 0.3, 3)
    assert_array_equal(counts > 0, others)
    assert counts[101] == status == labels[101].max()


def test_kmeans_reports_what_it_cannot_do():
    groups = np.random.default_rng(0).random((2, 9, 2))
    for k, options, status in (
        (10, {}, Status.TOO_FEW_ROWS),
        (0, {}, Status.WRONG_SHAPE),
        (2, {"n_init": 0}, Status.OUT_OF_RANGE),
        (2, {"tol": np.nan}, Status.OUT_OF_RANGE),
        (2, {"start": np.nan}, Status.NOT_FINITE),
    ):
        inertias, _, labels = fit_each(groups, k, **options)
        assert np.isnan(inertias).all()
        assert (labels == status).all()


@numba.njit(parallel=True)
def step_each(X, starts, labels):
    inertias = np.empty((len(starts), 2))
    for run in numba.prange(len(starts)):
        for _ in range(3):
            inertias[run, 0] = lloyd_step(X, starts[run], labels[run])
        inertias[run, 1] = nearest_center(X, starts[run], labels[run])
    return inertias


@given(tables(rows=(12, 200), dtypes=DOUBLES))
def test_steps_are_lloyds(X):
    X = X + np.random.default_rng(0).normal(size=X.shape)
    starts = X[:12].reshape(4, 3, -1).copy()
    labels = np.empty((4, len(X)), np.int64)
    inertias = step_each(X, starts, labels)
    for run in range(4):
        centers = X[3 * run : 3 * run + 3].copy()
        for _ in range(3):  # unlike in a whole fit, a centre without rows stays
            homes = naive.squares(X, centers).argmin(axis=1)
            for cluster in np.unique(homes):
                centers[cluster] = X[homes == cluster].mean(axis=0)
        expected = naive.squares(X, centers).argmin(axis=1)
        assert_array_equal(labels[run], expected)
        assert_allclose(starts[run], centers, atol=1e-9)
        assert inertias[run, 1] == pytest.approx(((X - centers[expected]) ** 2).sum())


@pytest.mark.any_width
@given(pairs(dtypes=DOUBLES))
def test_ties_go_to_the_centre_that_predict_picks(pair):
    X, centers = (part / 10 for part in pair)
    model, labels = fu.KMeans(), np.empty(len(X), np.int64)
    model.cluster_centers_ = centers
    assert nearest_center(X, centers, labels) == pytest.approx(-model.score(X))
    assert_array_equal(labels, model.predict(X))


@pytest.mark.parametrize(
    ("centers", "count", "status"),
    [
        (np.ones((1, 2, 4)), 61, Status.WRONG_SHAPE),
        (np.ones((1, 0, 5)), 61, Status.WRONG_SHAPE),
        (np.ones((1, 2, 5)), 60, Status.WRONG_SHAPE),
        (np.full((1, 2, 5), np.nan), 61, Status.NOT_FINITE),
        (np.full((1, 2, 5), 1e200), 61, Status.OUT_OF_RANGE),
    ],
)
def test_steps_report_bad_arguments(centers, count, status):
    labels = np.zeros((1, count), np.int64)
    assert np.isnan(step_each(blobs(61, 5, 2), centers, labels)).all()
    assert (labels == status).all()


def test_outputs_that_overlap_the_rows_leave_them_as_they_were():
    X = blobs(60, 5, 2)
    before, labels = X.copy(), np.zeros(60, np.int64)
    assert np.isnan(lloyd_step(X, X[:2], labels))
    assert (labels == Status.OVERLAP).all()
    inside = X.view(np.int64).ravel()[-60:]
    assert np.isnan(lloyd_step(X, X[:2].copy(), inside))
    assert dbscan(X, 1.0, 2, inside) == Status.OVERLAP
    assert_array_equal(X, before)


@numba.njit(parallel=True)
def scan_each(groups, eps, min_samples):
    counts = np.empty(len(groups), np.int64)
    labels = np.empty(groups.shape[:2], np.int64)
    for g in numba.prange(len(groups)):
        counts[g] = dbscan(groups[g], eps, min_samples, labels[g])
    return counts, labels


def assert_scans_alike(groups, eps, min_samples):
    for X, count, labels in zip(groups, *scan_each(groups, eps, min_samples), strict=True):
        assert_array_equal(labels, fu.DBSCAN(eps, min_samples=min_samples).fit_predict(X))
        assert count == labels.max() + 1


@given(tables(rows=(1, 150), dtypes=DOUBLES), st.integers(1, 6), st.floats(0, 1))
def test_dbscan_is_the_estimators_fit(X, min_samples, share):
    distances = np.sort(fu.pairwise_distances(X), axis=None)
    eps = distances[int(share**3 * (len(distances) - 1))] or 1.0
    assert_scans_alike(np.stack([X, X[::-1]]), eps, min_samples)


@pytest.mark.parametrize("d", [2, 40])
def test_dbscan_fits_many_rows(d):
    groups = blobs(10_000, d, 9).reshape(2, 5000, d)
    assert_scans_alike(groups, fu.k_distances(groups[0])[2500], 5)


def test_dbscan_takes_no_rows_but_no_bad_parameters():
    assert not scan_each(np.empty((2, 0, 2)), 1.0, 2)[0].any()
    for eps, min_samples in (0.0, 2), (np.nan, 2), (1.0, 0):
        assert (scan_each(np.ones((2, 9, 2)), eps, min_samples)[1] == Status.OUT_OF_RANGE).all()


@numba.njit(parallel=True)
def renew_and_score(first, window, new):
    """Scores by a forest of `first`, and by that forest once all its trees are from `window`."""
    scores = np.empty((2, 2, len(new)))
    statuses = np.zeros((2, 21), np.int64)
    for seed in numba.prange(2):
        forest = grow_forest(first, 20, 64, seed)
        statuses[seed, 20] = forest.status
        for i in range(len(new)):
            scores[seed, 0, i] = isolation_score(forest, new[i])
        for tree in range(20):
            statuses[seed, tree] = replace_tree(forest, tree, window, seed + 5)
        for i in range(len(new)):
            scores[seed, 1, i] = isolation_score(forest, new[i])
    return scores, statuses


@pytest.mark.filterwarnings("ignore:max_samples")
@pytest.mark.parametrize(("n_first", "n_window"), [(30, 300), (300, 30), (1, 1)])
def test_grown_and_replaced_trees_are_the_estimators(n_first, n_window):
    X = blobs(400, 4, 3)
    X[5::7, 2] = np.nan
    first, window, new = map(np.asfortranarray, (X[:n_first], X[-n_window:] + 3, X))
    scores, statuses = renew_and_score(first, window, new)
    assert not statuses.any()
    for seed in 0, 1:
        for found, rows, state in (
            (scores[seed, 0], first, seed),
            (scores[seed, 1], window, seed + 5),
        ):
            model = fu.IsolationForest(n_estimators=20, max_samples=64, random_state=state)
            assert_array_equal(found, model.fit(rows).score_samples(new))


def test_a_refused_window_leaves_the_forest_as_it_was():
    X = np.asfortranarray(blobs(90, 4, 3))
    bad = X.copy("F")
    bad[80, 1] = np.inf
    for window, status in (bad, Status.NOT_FINITE), (X[:, :3], Status.WRONG_SHAPE):
        scores, statuses = renew_and_score(X, window, X)
        assert (statuses[:, :20] == status).all()
        assert_array_equal(scores[:, 0], scores[:, 1])
    scores, statuses = renew_and_score(bad, X, X)
    assert np.isnan(scores).all()
    assert (statuses == Status.NOT_FINITE).all()


def test_a_caller_holds_no_copy_of_a_fit():
    """Optimising one takes many seconds, in every process."""
    caller = numba.njit(lambda X, labels: dbscan(X, 1.0, 2, labels))
    assert caller(np.zeros((3, 2)), np.empty(3, np.int64)) == 1
    (code,) = caller.inspect_llvm().values()
    assert "fit_dbscan" not in code
