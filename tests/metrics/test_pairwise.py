import numpy as np
import pytest
import sklearn.metrics
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import distance
from sklearn.exceptions import DataConversionWarning

from fastunsup import (
    pairwise_distances,
    pairwise_distances_argmin,
    pairwise_distances_argmin_min,
    pdist,
)
from fastunsup._distance.metric import METRIC_NAMES
from fastunsup_kernels.blocks.distance.pairwise import CONDENSED, row_start
from fastunsup_kernels.runtime import jit

from .. import naive
from ..strategies import fit_for, pairs, tables, tolerance

METRIC_OPTIONS = [(name, {}) for name in naive.METRICS] + [
    ("minkowski", {"p": p}) for p in (0.5, 3, 2.5)
]
any_metric = st.sampled_from(METRIC_OPTIONS)
SPARSE = "euclidean", "sqeuclidean", "manhattan", "cosine"

LONG_JOBS = [lambda X: pairwise_distances_argmin(X, X, metric="manhattan")]


def assert_distances(actual, expected, metric, dtype):
    absolute = tolerance(dtype) if metric in ("cosine", "correlation", "haversine") else 0
    assert actual.dtype == dtype
    assert_allclose(actual, expected, rtol=tolerance(dtype), atol=absolute)


@pytest.mark.any_width
@pytest.mark.parametrize(("metric", "options"), METRIC_OPTIONS)
@given(pair=pairs(rows=(2, 50)))
def test_distances_match_their_definitions(pair, metric, options):
    X, Y = (fit_for(metric, A) for A in pair)
    expected = naive.distances(X, Y, metric, **options)
    assert_distances(pairwise_distances(X, Y, metric, **options), expected, metric, X.dtype)


@pytest.mark.any_width
@given(tables(rows=(1, 200), features=st.sampled_from([2, 5, 70, 300])), any_metric)
def test_a_matrix_with_itself_is_symmetric_and_condenses_to_pdist(X, case):
    metric, options = case
    X = fit_for(metric, X)
    D, plain = (pairwise_distances(X, Y, metric, **options) for Y in (None, X.copy()))
    np.fill_diagonal(plain, 0)
    assert_array_equal(D, plain)
    assert_array_equal(D, D.T)
    assert_array_equal(pdist(X, metric, **options), D[np.triu_indices(len(X), 1)])


@given(pairs(), any_metric)
def test_argmin_finds_the_least_of_each_row(pair, case):
    metric, options = case
    X, Y = (fit_for(metric, A) for A in pair)
    D = pairwise_distances(X, Y, metric, **options)
    indices, least = pairwise_distances_argmin_min(
        Y, X, axis=0, metric=metric, metric_kwargs=options
    )
    assert_distances(least, D.min(axis=1), metric, X.dtype)
    assert_distances(D[np.arange(len(X)), indices], D.min(axis=1), metric, X.dtype)
    if metric in ("euclidean", "manhattan", "hamming") and (np.vstack([X, Y]) % 1 == 0).all():
        assert_array_equal(indices, D.argmin(axis=1))


@pytest.mark.parametrize("metric", SPARSE)
@given(pair=pairs(rows=(2, 40)))
def test_sparse_rows_give_the_dense_distances(pair, metric):
    (X, Y), (S, T) = pair, map(sparse.csr_array, pair)
    expected, square = naive.distances(X, Y, metric), pairwise_distances(S, metric=metric)
    for left, right in (S, T), (S, Y), (X, T):
        assert_distances(pairwise_distances(left, right, metric), expected, metric, X.dtype)
    least = pairwise_distances_argmin_min(S, T, metric=metric)[1]
    assert_distances(least, expected.min(axis=1), metric, X.dtype)
    assert_distances(square, naive.distances(X, None, metric), metric, X.dtype)
    assert_array_equal(square, square.T)
    assert_array_equal(pdist(S, metric), square[np.triu_indices(len(X), 1)])


@pytest.mark.parametrize("name", sorted(set(METRIC_NAMES) - {"haversine"}))
def test_every_spelling_means_what_it_does_to_its_library(name):
    X = np.random.default_rng(0).integers(3, size=(9, 12)).astype(float)
    scipys = {
        "l1": "cityblock",
        "l2": "euclidean",
        "manhattan": "cityblock",
        "infinity": "chebyshev",
        "p": "minkowski",
    }
    assert_allclose(pdist(X, name), distance.pdist(X, scipys.get(name, name)), atol=1e-14)


def test_many_blocks_agree_with_the_peers():
    X = np.random.default_rng(0).uniform(-1.5, 1.5, (8500, 2))
    assert_allclose(
        pairwise_distances(X[:300], X, "haversine"),
        sklearn.metrics.pairwise_distances(X[:300], X, "haversine"),
        atol=1e-14,
    )
    assert_allclose(pdist(X)[::97], distance.pdist(X)[::97], rtol=1e-14)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_far_from_the_origin_nothing_cancels(convert):
    assert pdist(convert(np.float32([[30000], [30002]]))) == 2
    assert pdist(convert(np.array([[1.0], [1 + 2.0**-40]]))) == 2.0**-40
    assert_allclose(pdist(convert(np.array([[1, 0], [1, 1e-9]])), "cosine"), 0.5e-18)


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.float32, 1e-30), (np.float32, 1e30), (float, 1e-120), (float, 1e120)]
)
def test_very_large_and_very_small_data_is_measured_right(dtype, scale):
    X = (np.array([[3, 0], [0, 4]]) * scale).astype(dtype)
    assert_distances(pdist(X), [5 * scale], "euclidean", dtype)
    assert_distances(pdist(X, "minkowski", p=500), [4 * scale], "minkowski", dtype)
    assert_distances(pdist(X, "correlation"), [2], "correlation", dtype)


def test_a_long_float32_sum_stays_accurate():
    X = np.float32([[0.0], [0.1]]).repeat(100_000, axis=1)
    assert_allclose(pdist(X, "manhattan"), 10_000, rtol=1e-5)


def test_callables_and_precomputed_distances():
    X = np.random.default_rng(0).random((7, 3))
    D = distance.cdist(X, X, "canberra")
    assert_allclose(pairwise_distances(X, metric=distance.canberra), D)
    assert_allclose(pairwise_distances(X[:2], X, distance.canberra), D[:2])
    assert_allclose(pdist(X, distance.canberra), distance.squareform(D))
    assert_array_equal(pairwise_distances(D, metric="precomputed"), D)


def test_a_callable_gets_the_callers_kind_of_sparse_row_and_must_return_a_number():
    X = np.random.default_rng(0).random((4, 3))
    assert_allclose(
        pairwise_distances(sparse.csr_matrix(X), metric=lambda a, b: (a * b.T).sum()), X @ X.T
    )
    with pytest.raises(ValueError, match="metric returned nan"):
        pdist(X, lambda a, b: np.nan)


def test_out_receives_the_result_or_is_left_alone():
    X, out = np.eye(3), np.empty((3, 3))
    assert pairwise_distances(X, metric="l1", out=out) is out
    assert_array_equal(out, 2 - 2 * X)
    for bad in np.empty((3, 2)), np.empty((3, 3), np.float32), np.empty((3, 3), order="F"), X:
        with pytest.raises(ValueError, match="out must"):
            pairwise_distances(X, out=bad)
    assert_array_equal(X, np.eye(3))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"X": [[48.9, 2.3]], "metric": "haversine"}, "degrees must be converted to radians"),
        ({"X": [[1, 1, 1]], "metric": "haversine"}, "latitude and longitude"),
        ({"X": [[1.0]], "metric": "unknown"}, "Unsupported metric"),
        ({"X": [[1.0]], "metric": "canberra", "p": 2}, r"options \['p'\]"),
        ({"X": [[1.0]], "Y": [[2.0]], "metric": "seuclidean"}, "'V' is required"),
        ({"X": [[1.0]], "metric": "mahalanobis"}, "too few"),
        ({"X": [[1.0]], "metric": "mahalanobis", "VI": np.eye(2)}, "must have shape"),
        ({"X": [[1.0], [1.0]], "metric": "seuclidean"}, "not finite"),
        ({"X": [[1.0]], "metric": "cosine", "w": [2]}, r"options \['w'\]"),
        ({"X": [[1.0]], "metric": "minkowski", "p": np.nan}, "greater than 0"),
        ({"X": [[1.0]], "Y": [[1.0, 2.0]]}, "Incompatible dimension"),
        ({"X": [[1.0]], "Y": [[np.nan]]}, "Y contains NaN"),
        ({"X": [[1e150]]}, "rescale"),
        ({"X": [[1e-150]]}, "rescale"),
        ({"X": np.float32([[0], [1e30]]), "metric": "sqeuclidean"}, "too large for float32"),
        ({"X": [[-1.0]], "metric": "precomputed"}, "Negative"),
        ({"X": sparse.csr_array(([1.0], [7], [0, 1]), (1, 3))}, "ind.* must be <"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        pairwise_distances(**arguments)


@pytest.mark.parametrize("function", [pairwise_distances, pdist])
def test_a_result_too_large_for_memory_is_refused_with_its_size(function):
    with pytest.raises(MemoryError, match=r"needs [\d,.]+ GiB"):
        function(np.zeros((3_000_000, 1)))


def test_condensed_positions_are_64_bit():
    position = jit(lambda i, j, n: row_start(CONDENSED, i, n) + j, entry=True)
    for n in 70_000, 3_000_000:
        assert position(n - 2, n - 1, n) == n * (n - 1) // 2 - 1


def test_what_out_held_before_does_not_matter():
    X = np.random.default_rng(0).random((9, 5))
    D = pairwise_distances(X, metric="minkowski", p=0.5, out=np.full((9, 9), np.nan))
    np.testing.assert_allclose(D, pairwise_distances(X, X.copy(), "minkowski", p=0.5))


def test_a_callable_gets_text_and_booleans_as_they_are():
    D = pairwise_distances(["a", "abc"], ["abcd"], lambda a, b: abs(len(a) - len(b)) / 2)
    assert_array_equal(D, [[1.5], [0.5]])
    D = pairwise_distances(np.eye(2, dtype=bool), metric=lambda a, b: (a ^ b).sum() / 4)
    assert_array_equal(D, [[0, 0.5], [0.5, 0]])


def test_precomputed_norms_are_accepted():
    assert pairwise_distances([[0, 0]], [[3, 4]], X_norm_squared=[0], Y_norm_squared=[25]) == 5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("metric", ["jaccard", "dice"])
def test_a_boolean_metric_warns_only_where_it_loses_something(metric):
    expected = pairwise_distances([[0, 1], [1, 1]], metric=metric)
    with pytest.warns(DataConversionWarning, match="count as true"):
        assert_array_equal(pairwise_distances([[0, 2], [3, 4]], metric=metric), expected)
