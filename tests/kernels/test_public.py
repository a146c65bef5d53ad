import numba
import numpy as np
import pytest

from fastunsup_kernels import Metric, distances, lloyd_step, nearest_center

from .. import naive
from ..strategies import fit_for

X = np.random.default_rng(0).normal(size=(61, 5))


@pytest.mark.parametrize("metric", Metric)
def test_distances_match_the_definitions(metric):
    name, out = metric.name.lower(), np.empty((40, 21))
    rows = np.ascontiguousarray(fit_for(name, X.round(1)))
    options = {"p": 3} if name == "minkowski" else {}
    distances(rows[:40], rows[40:], out, metric, 3.0)
    np.testing.assert_allclose(
        out, naive.distances(rows[:40], rows[40:], name, **options), atol=1e-12
    )


def test_a_users_parallel_function_can_call_all_three():
    @numba.njit(parallel=True)
    def restarts(X, starts, labels, out):
        for run in numba.prange(len(starts)):
            for _ in range(3):
                lloyd_step(X, starts[run], labels[run])
            nearest_center(X, starts[run], labels[run])
            distances(X, starts[run], out[run], Metric.MANHATTAN)

    starts = X[:12].reshape(4, 3, 5).copy()
    labels = np.empty((4, 61), np.int64)
    out = np.empty((4, 61, 3))
    restarts(X, starts, labels, out)
    for run in range(4):
        centers, expected = naive.lloyd(X, X[3 * run : 3 * run + 3], 3)
        np.testing.assert_array_equal(labels[run], expected)
        np.testing.assert_allclose(out[run], naive.distances(X, centers, "manhattan"))


def test_arrays_of_the_wrong_kind_are_refused_when_compiling():
    for rows, out in (
        (X.astype(int), np.empty((61, 61))),
        (X, np.empty((61, 61), int)),
        (np.asfortranarray(X), np.empty((61, 61))),
    ):
        with pytest.raises(TypeError, match="C-contiguous array of float32 or float64"):
            distances(rows, rows, out)


def test_arrays_of_the_wrong_rank_or_that_cannot_be_written_are_refused():
    labels, frozen = np.empty(61, np.int32), np.broadcast_to(X[:2], (2, 5))
    for arguments, cause in (
        ((X[0], X[:2], labels), "2-dimensional"),
        ((X, X[:2].copy(), labels[:, None]), "1-dimensional"),
        ((X, frozen, labels), "writable"),
        ((X, X[:2].astype(np.float32), labels), "one dtype"),
    ):
        with pytest.raises(TypeError, match=cause):
            lloyd_step(*arguments)


@pytest.mark.parametrize(
    ("centers", "count", "cause"),
    [
        (np.ones((2, 4)), 61, "same number of columns"),
        (np.ones((0, 5)), 61, "at least one row"),
        (np.ones((2, 5)), 60, "labels|out"),
        (np.full((2, 5), np.nan), 61, "NaN"),
        (np.full((2, 5), 1e200), 61, "rescale"),
    ],
)
def test_bad_arguments_are_refused(centers, count, cause):
    with pytest.raises(ValueError, match=cause):
        lloyd_step(X, centers, np.empty(count, np.int32))
    with pytest.raises(ValueError, match=cause):
        distances(X, centers, np.empty((count, len(centers))), Metric.EUCLIDEAN, 2.0)
