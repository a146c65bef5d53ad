import numba
import numpy as np
import pytest

import fastunsup as fu
import fastunsup_kernels as kernels

X = np.random.default_rng(0).normal(size=(9, 5))
LABELS = np.empty(9, np.int32)


def test_wrong_types_are_refused_in_one_line():
    forest = fu.IsolationForest(n_estimators=1).fit(X)
    for function, arguments, message in (
        (kernels.lloyd_step, (X[0], X, LABELS), "X must be a 2-dimensional .* got a 1-dimensional"),
        (
            kernels.lloyd_step,
            (X, np.broadcast_to(X, X.shape), LABELS),
            "centers .* got a read-only",
        ),
        (kernels.kmeans, (X, X.astype("f4"), LABELS), "centers must be of float64, as X is"),
        (kernels.dbscan, (X.astype(int), 1.0, 2, LABELS), "X .* float32 or float64; got .* int64"),
        (kernels.dbscan, (X, 1.0, 2.5, LABELS), "min_samples must be a whole number"),
        (kernels.distances, (X, X, X, 2), "metric must be a Metric"),
        (kernels.predict_row, (fu.PCA().fit(X).compiled(), X[0]), "state .* that can predict"),
        (
            kernels.replace_tree,
            (forest.forest_, 0, X, 0),
            "forest must be the result of grow_forest",
        ),
        (kernels.rows_within, (X, X[0], 1.0, LABELS), "index must be the result of build_index"),
    ):
        for call in function, compiled(function):
            with pytest.raises(TypeError, match=rf"\A{function.__name__}: {message}.*\Z"):
                call(*arguments)
    with pytest.raises(TypeError, match=r"must be the compiled\(\) state .* got a Python object"):
        kernels.score_row(forest, X[0])


def compiled(function):
    return numba.njit(lambda *args: function(*args))


def test_an_index_has_its_status_in_python_and_in_compiled_code():
    status_of = numba.njit(lambda index: (index.status, index.status == kernels.Status.OK))
    assert status_of(kernels.build_index(X)) == (0, True)
    failed = kernels.grow_forest(X[:0])
    assert status_of(failed) == (failed.status, False) == (kernels.Status.TOO_FEW_ROWS, False)


def test_an_unknown_metric_is_refused_as_the_caller_compiles():
    with pytest.raises(TypeError, match=r"one of the names euclidean, .*; got 'cosin'"):
        numba.njit(lambda X: kernels.distances(X, X, X, metric="cosin"))(X)


def test_every_public_name_is_listed_and_documented():
    assert dir(kernels) == kernels.__all__
    for name in set(kernels.__all__) - {"Metric", "Status"}:
        assert "Returns\n" in getattr(kernels, name).__doc__, name
