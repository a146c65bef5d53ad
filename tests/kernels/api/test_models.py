"""One row's answers in `prange`, against those of the estimator."""

import pickle

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import cluster, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import fastunsup as fu
from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup_kernels import Status, predict_row, score_row, transform_row

from ...cases import quiet_about_duplicates
from ...process import python
from ...strategies import pairs


@numba.njit(parallel=True)
def predict_all(state, X):
    labels = np.empty(len(X), np.int64)
    for i in numba.prange(len(X)):
        labels[i] = predict_row(state, X[i])
    return labels


@numba.njit(parallel=True)
def score_all(state, X):
    scores = np.empty(len(X))
    for i in numba.prange(len(X)):
        scores[i] = score_row(state, X[i])
    return scores


@numba.njit(parallel=True)
def transform_all(state, X, out):
    statuses = np.empty(len(X), np.int64)
    for i in numba.prange(len(X)):
        statuses[i] = transform_row(state, X[i], out[i])
    return statuses


def rows(d=5):
    """To fit, and new ones as a frame gives them: strided. The second of those is zero."""
    X = blobs(400, d, 4, spread=3)
    X[301] = 0
    return X[:300], np.asfortranarray(X[300:])


def assert_answers_alike(model, new, methods):
    state = pickle.loads(pickle.dumps(fu.compiled(model), 5))
    if "predict" in methods:
        assert_array_equal(predict_all(state, new), model.predict(new))
    if "score" in methods:
        if hasattr(model, "score_samples"):
            expected = model.score_samples(new)
        else:
            expected = [model.score(row[None]) for row in new]
        assert_allclose(score_all(state, new), expected, rtol=1e-9, atol=1e-12)
    if "transform" in methods:
        expected = getattr(model, "predict_proba", None) or model.transform
        out = np.empty_like(expected(new), order="C")
        assert not transform_all(state, new, out).any()
        assert_allclose(out, expected(new), rtol=1e-9, atol=1e-12)


ALL = "predict score transform"
MODELS = [
    (fu.KMeans(19), ALL),
    (fu.KMeans(3, metric="cosine"), ALL),
    (fu.MiniBatchKMeans(4), ALL),
    (fu.SelfOrganizingMap((5, 7)), ALL),
    *((fu.KMedoids(6, metric=metric), ALL) for metric in ("l2", "sqeuclidean", "correlation")),
    *((fu.KMedoids(6, metric=metric), ALL) for metric in ("l1", "chebyshev", "hamming")),
    (fu.KMedoids(6, metric="minkowski", metric_params={"p": 3}), ALL),
    *((fu.GaussianMixture(3, covariance_type=form), ALL) for form in ("full", "tied", "spherical")),
    (fu.GaussianMixture(17, covariance_type="diag"), ALL),
    (fu.PCA(0.9), "score transform"),
    (fu.PCA(whiten=True, standardize=True), "score transform"),
    (fu.TruncatedSVD(1), "transform"),
    (fu.Autoencoder(1, max_iter=3), "score transform"),
    (fu.Autoencoder(1, max_iter=3, activation="tanh", variational=True), "score transform"),
    (fu.IsolationForest(n_estimators=21, contamination=0.2), "predict score"),
]


@quiet_about_duplicates
@pytest.mark.parametrize("d", [2, 19])
@pytest.mark.parametrize(("model", "methods"), MODELS, ids=str)
def test_a_state_answers_as_its_model_does(model, methods, d):
    X, new = rows(d)
    new[0] = 1e4  # a stray row
    assert_answers_alike(model.set_params(random_state=0).fit(X), new, methods)


@pytest.mark.parametrize("d", [2, 24])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_dbscan_places_rows_as_predict_does(metric, d):
    X, new = np.split(np.random.default_rng(0).integers(-2, 7, (500, d)).astype(float), [90])
    X[:4] = new[:2] = 0
    eps = fu.k_distances(X, 3, metric=metric)[50] or 0.5  # many pairs are exactly this far apart
    for fitted in X, sparse.csr_array(X):
        model = fu.DBSCAN(eps, min_samples=3, metric=metric).fit(fitted)
        expected = fu.DBSCAN(eps, min_samples=3, metric=metric).fit(X).predict(new)
        assert -1 in expected
        assert expected.max() >= 0
        assert_array_equal(predict_all(model.compiled(), np.asfortranarray(new)), expected)


def test_dbscan_without_cores_calls_everything_noise():
    X, new = rows()
    assert (predict_all(fu.DBSCAN(1e-9).fit(X).compiled(), new) == -1).all()


def test_places_on_the_earth_must_be_in_radians():
    X, new = (part / 30 for part in rows(2))
    far = np.asfortranarray([[45.0, 9.0]] * 2)
    for model, methods in (
        (fu.DBSCAN(0.02, metric="haversine"), "predict"),
        (fu.KMedoids(3, metric="haversine"), ALL),
    ):
        assert_answers_alike(model.fit(X), new, methods)
        assert (predict_all(model.compiled(), far) == Status.OUT_OF_RANGE).all()


def test_a_binomial_mixture_takes_only_counts():
    X = np.asfortranarray(np.random.default_rng(0).binomial(9, 0.3, (200, 7)), float)
    model = fu.BinomialMixture(3, n_trials=9, tol=1, random_state=0).fit(X)
    assert_answers_alike(model, X, ALL)
    X[:3, 0] = -1, 0.5, 10
    assert (predict_all(model.compiled(), X)[:3] == Status.OUT_OF_RANGE).all()
    assert np.isnan(score_all(model.compiled(), X)).sum() == 3


def test_assigned_factors_need_not_be_triangular():
    X, new = rows(19)
    model = fu.GaussianMixture(2, random_state=0).fit(X)
    model.precisions_cholesky_ = model.precisions_cholesky_.transpose(0, 2, 1)
    assert_answers_alike(model, new, ALL)


@pytest.mark.any_width
@given(pairs(), st.booleans())
def test_ties_go_to_the_centre_that_predict_picks(pair, whole):
    new, centers = (np.asarray(part, float) / (1 if whole else 10) for part in pair)
    model = fu.KMeans()
    model.cluster_centers_ = centers
    state = model.compiled()
    assert [predict_row(state, row) for row in new] == model.predict(new).tolist()


STEPS = [
    [preprocessing.StandardScaler()],
    [preprocessing.StandardScaler(with_mean=False), "passthrough"],
    [preprocessing.RobustScaler()],
    [preprocessing.MinMaxScaler((-1, 3), clip=True)],
    [preprocessing.MaxAbsScaler()],
    *([preprocessing.Normalizer(norm)] for norm in ("l1", "l2", "max")),
    [make_pipeline(preprocessing.StandardScaler(), fu.PCA(3, whiten=True))],
    [fu.Autoencoder(3, max_iter=2), preprocessing.MinMaxScaler()],
]


@quiet_about_duplicates
@pytest.mark.parametrize("steps", STEPS, ids=str)
def test_a_pipeline_is_compiled_whole(steps):
    X, new = rows()
    new[0] = 50
    for model, methods in (
        (fu.KMeans(3), ALL),
        (fu.PCA(2), "score transform"),
        (fu.DBSCAN(0.3), "predict"),
        (fu.IsolationForest(), "predict score"),
    ):
        assert_answers_alike(make_pipeline(*steps, model).fit(X), new, methods)


def test_float32_is_scaled_in_float32():
    X, new = (np.float32(part + 1e5) for part in rows())
    model = make_pipeline(preprocessing.MinMaxScaler(), fu.IsolationForest()).fit(X)
    state = fu.compiled(model)
    assert [score_row(state, row) for row in new] == model.score_samples(new).tolist()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_bad_value_costs_only_its_own_row(value):
    X, new = rows()
    bad = new.copy("F")
    bad[50, 2] = value
    status = Status.OUT_OF_RANGE if np.isfinite(value) else Status.NOT_FINITE
    others = np.arange(100) != 50
    for model in fu.KMeans(3), fu.GaussianMixture(3), fu.DBSCAN(3):
        state = model.fit(X).compiled()
        assert_array_equal(predict_all(state, bad), np.where(others, model.predict(new), status))
    for model in fu.KMeans(3), fu.GaussianMixture(3), fu.PCA(3):
        state = model.fit(X).compiled()
        assert_array_equal(np.isfinite(score_all(state, bad)), others)
        if not (np.isfinite(value) and isinstance(model, fu.PCA)):
            out = np.zeros((100, 3))
            assert_array_equal(transform_all(state, bad, out), np.where(others, 0, status))
            assert_array_equal(np.isnan(out).all(axis=1), ~others)


@pytest.mark.parametrize("d", [1, 2, 3, 4])
@pytest.mark.parametrize("k", [1, 4, 8, 9])
def test_short_rows_are_answered_and_refused_as_long_ones_are(d, k):
    X, new = rows(d)
    centers, axes = fu.KMeans(k, random_state=0).fit(X), fu.PCA(min(d, k)).fit(X)
    assert_answers_alike(centers, new, "predict")
    assert_answers_alike(axes, new, "transform")
    bad = new.copy("F")
    bad[:3, -1] = np.nan, -np.inf, 1e200
    statuses = [Status.NOT_FINITE, Status.NOT_FINITE, Status.OUT_OF_RANGE]
    assert predict_all(centers.compiled(), bad)[:3].tolist() == statuses
    out = np.zeros((100, min(d, k)))
    assert transform_all(axes.compiled(), bad, out)[:2].tolist() == statuses[:2]
    assert np.isnan(out[:2]).all()
    assert (predict_all(centers.compiled(), rows(d + 1)[1]) == Status.WRONG_SHAPE).all()
    assert (transform_all(axes.compiled(), new, np.zeros((100, 5))) == Status.WRONG_SHAPE).all()


def test_the_forest_takes_nan_where_its_pipeline_does():
    X, new = rows()
    new[::3, 1] = np.nan
    model = make_pipeline(preprocessing.StandardScaler(), fu.IsolationForest()).fit(X)
    assert_answers_alike(model, new, "predict score")
    model = make_pipeline(fu.PCA(2), fu.IsolationForest()).fit(X)
    assert (predict_all(fu.compiled(model), new)[::3] == Status.NOT_FINITE).all()


def test_wrong_shapes_are_reported():
    X, new = rows()
    state = fu.KMeans(3).fit(X).compiled()
    assert (predict_all(state, new[:, :4]) == Status.WRONG_SHAPE).all()
    assert np.isnan(score_all(state, new[:, :4])).all()
    for width in 2, 4:
        out = np.zeros((100, width))
        assert (transform_all(state, new, out) == Status.WRONG_SHAPE).all()
        assert np.isnan(out).all()


def test_a_row_can_be_transformed_in_place():
    X, new = rows()
    model = fu.KMeans(5).fit(X)
    row = new[0].copy()
    assert transform_row(model.compiled(), row, row) == 0
    assert_allclose(row, model.transform(new[:1])[0])


def arrays_in(value):
    if isinstance(value, tuple):
        return [array for part in value for array in arrays_in(part)]
    return [value] if isinstance(value, np.ndarray) else []


def test_a_state_can_be_a_global_or_come_from_a_tuple():
    X, new = rows()
    model = fu.KMeans(3).fit(X)
    frozen = model.compiled()

    @numba.njit(parallel=True)
    def twice(states, X, labels):
        state = states[1]
        for i in numba.prange(len(X)):
            labels[i] = predict_row(state, X[i]) + predict_row(frozen, X[i])

    twice((frozen, frozen), new, labels := np.empty(100, int))
    assert_array_equal(labels, 2 * model.predict(new))


def test_a_state_is_read_only_and_outlives_changes_to_its_model():
    X, new = rows()
    model = fu.KMeans(3).fit(X)
    state, labels = model.compiled(), model.predict(new)
    model.cluster_centers_[:] = 0
    assert_array_equal(predict_all(state, new), labels)
    for model, _ in [*MODELS[4:-3], (fu.DBSCAN(3), ""), MODELS[-1]]:
        assert {array.flags.writeable for array in arrays_in(model.fit(X).compiled())} == {False}


def test_what_cannot_be_compiled_is_refused_by_name():
    X, _ = rows()
    for model, error, cause in (
        (fu.KMeans(), NotFittedError, "KMeans"),
        (cluster.KMeans(2).fit(X), TypeError, "sklearn's KMeans"),
        (fu.KMedoids(2, metric="canberra").fit(X), ValueError, "canberra"),
        (fu.DBSCAN(metric="precomputed").fit(np.zeros((9, 9))), ValueError, "precomputed"),
        (fu.KMeans(2).fit(np.eye(2, 40_000)), ValueError, "at most 32,768"),
        (make_pipeline(preprocessing.Binarizer(), fu.KMeans(2)).fit(X), TypeError, "Binarizer"),
    ):
        with pytest.raises(error, match=cause):
            fu.compiled(model)


def test_the_widest_models_fit_on_a_threads_stack():
    X = np.asfortranarray(np.random.default_rng(0).random((9, 2**15)))
    assert_answers_alike(fu.PCA(2).fit(X), X, "score")
    narrower = X[:, : 2**12]
    assert_answers_alike(fu.DBSCAN(99, min_samples=2).fit(narrower), narrower, "predict")


_COUNT_ALLOCATIONS = """
import numpy as np, fastunsup as fu, fastunsup_kernels as kernels, numba
from numba.core.runtime import rtsys

@numba.njit
def answer(centers, cores, coder, mixture, index, workspace, X, out, found):
    total = 0.0
    for row in X:
        total += kernels.predict_row(centers, row) + kernels.predict_row(cores, row)
        total += kernels.transform_row(coder, row, out) + kernels.score_row(mixture, row)
        total += kernels.nearest_rows(index, row, found, out, workspace)
    return total

X = np.random.default_rng(0).random((500, 4))
states = [m.fit(X).compiled() for m in (fu.KMeans(), fu.DBSCAN(), fu.PCA(2), fu.GaussianMixture())]
index = kernels.build_index(X)
workspace = kernels.query_workspace(index, 2)
for rows in X, X[:1], X:
    before = rtsys.get_allocation_stats().alloc
    answer(*states, index, workspace, rows, np.empty(2), np.empty(2, int))
    print(rtsys.get_allocation_stats().alloc - before)
"""


def test_nothing_is_allocated_for_a_row():
    _, one_row, many_rows = python("-c", _COUNT_ALLOCATIONS, NUMBA_NRT_STATS="1").split()
    assert one_row == many_rows
