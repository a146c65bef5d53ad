import numpy as np
import pytest
from sklearn import discriminant_analysis
from sklearn.covariance import OAS

from asv_bench.benchmarks.workloads.datasets import labelled_blobs, real
from fastunsup import LinearDiscriminantAnalysis

from .cases import MAGNITUDES, ONE_ROW, Case

OPTIONS = [
    {},
    {"store_covariance": True, "n_components": 1},
    {"solver": "lsqr"},
    {"solver": "lsqr", "shrinkage": "auto"},
    {"solver": "eigen"},
    {"solver": "eigen", "shrinkage": 0.3},
    {"solver": "eigen", "shrinkage": "auto"},
    {"solver": "eigen", "covariance_estimator": OAS()},
]


class WithClasses(LinearDiscriminantAnalysis):
    def fit(self, X, y=None):
        return super().fit(X, np.arange(X.shape[0] if hasattr(X, "shape") else len(X)) % 3)


CASES = [
    Case(
        LinearDiscriminantAnalysis,
        out_of_range=({"n_components": 3}, {"priors": [1]}),
        adapter=WithClasses,
        refuses=MAGNITUDES | ONE_ROW | dict.fromkeys(["constant", "zero"], "do not vary within"),
    )
]


def assert_like_scikit_learn(X, y, **options):
    if options.get("solver", "svd") == "svd":
        pytest.importorskip("sklearn", "1.9")  # 1.6 divides the scatter by n - k, not n
    model = LinearDiscriminantAnalysis(**options).fit(X, y)
    peer = discriminant_analysis.LinearDiscriminantAnalysis(**options).fit(X, y)
    names = {name for name in vars(peer) if name.endswith("_")}
    assert names == {name for name in vars(model) if name.endswith("_")}
    for name in names - {"classes_", "scalings_"}:
        np.testing.assert_allclose(
            getattr(model, name), getattr(peer, name), rtol=1e-5, atol=1e-7, err_msg=name
        )
    np.testing.assert_array_equal(model.predict(X), peer.predict(X))
    for name in "decision_function", "predict_proba":
        np.testing.assert_allclose(
            getattr(model, name)(X), getattr(peer, name)(X), rtol=1e-5, atol=1e-7
        )
    np.testing.assert_allclose(
        np.exp(model.predict_log_proba(X)), model.predict_proba(X), atol=1e-12
    )
    if model.solver != "lsqr":
        ours, theirs = model.transform(X), peer.transform(X)
        np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(axis=0)), theirs, atol=1e-6)


@pytest.mark.parametrize("k", [2, 5])
@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_the_model_is_scikit_learns(options, even, k):
    X, y = labelled_blobs(400, 9, k)
    X = X @ (np.eye(9) + np.tri(9))
    assert_like_scikit_learn(
        X, np.array(list("edcba"))[y], priors=np.full(k, 1 / k) if even else None, **options
    )


@pytest.mark.parametrize("name", ["mnist_5k", "khan_genes", "letter"])
def test_real_data_with_constant_columns_or_more_columns_than_rows(name):
    assert_like_scikit_learn(real(name).astype(float), real(name, "y"))


@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
def test_shifting_and_scaling_the_columns_changes_no_probability(solver):
    X, y = labelled_blobs(300, 4, 3)
    moved = (X + 1e7) * [1e-9, 1, 1e9, 1]
    near, far = (LinearDiscriminantAnalysis(solver).fit(Z, y).predict_proba(Z) for Z in (X, moved))
    np.testing.assert_allclose(far, near, atol=1e-7)


def test_a_singular_covariance_is_solved_or_named():
    X, y = labelled_blobs(90, 3, 3)
    X = np.column_stack([X, 2 * X[:, 0]])
    models = (LinearDiscriminantAnalysis(solver).fit(X, y) for solver in ("svd", "lsqr"))
    np.testing.assert_allclose(*(model.predict_proba(X) for model in models), atol=1e-9)
    with pytest.raises(ValueError, match="singular"):
        LinearDiscriminantAnalysis("eigen").fit(X, y)


def test_a_covariance_estimator_needs_only_a_fit_method():
    class Variances:
        def fit(self, X):
            self.covariance_ = np.diag(X.var(axis=0))

    X, y = labelled_blobs(200, 4, 3)
    assert_like_scikit_learn(X, y, solver="lsqr", covariance_estimator=Variances())


SOLVERS = [
    {},
    {"solver": "lsqr"},
    {"solver": "eigen"},
    {"solver": "lsqr", "shrinkage": "auto"},
    {"solver": "eigen", "shrinkage": "auto"},
]


def last_bits(level, n, dtype):
    steps = np.random.default_rng(5).integers(-1, 2, n)
    return (level * (1 + steps * np.finfo(dtype).eps)).astype(dtype)


@pytest.mark.parametrize("options", SOLVERS, ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("units", [1e-6, 1, 1e9])
@pytest.mark.parametrize("rounded", [False, True])
def test_a_column_that_gives_the_class_is_used(rounded, units, dtype, options):
    y = np.arange(300) % 3
    column = units * (0.1 + 0.2 * y) * (last_bits(1, 300, dtype) if rounded else 1)
    X = np.column_stack([np.random.default_rng(0).normal(size=(300, 2)), column]).astype(dtype)
    assert LinearDiscriminantAnalysis(**options).fit(X, y).score(X, y) == 1
    assert LinearDiscriminantAnalysis(**options).fit(X[:, 2:], y).score(X[:, 2:], y) == 1


def test_a_column_that_gives_the_class_is_used_among_more_columns_than_rows():
    y = np.arange(80) % 2
    X = np.column_stack([np.random.default_rng(0).normal(size=(80, 100)), y])
    assert LinearDiscriminantAnalysis().fit(X[:40], y[:40]).score(X[40:], y[40:]) == 1


@pytest.mark.parametrize("options", SOLVERS[:3], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_difference_of_columns_that_gives_the_class_is_used(dtype, options):
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 3))
    X = np.column_stack([X, X[:, 0] + 0.05 * y]).astype(dtype)
    assert LinearDiscriminantAnalysis(**options).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("options", SOLVERS[:3], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_other_columns_decide_between_classes_that_a_flag_does_not(dtype, options):
    y = np.arange(600) % 3
    X = np.random.default_rng(0).normal(np.outer(y == 1, [0.7, 0.4])).astype(dtype)
    flagged = np.column_stack([X, y == 2])
    found = LinearDiscriminantAnalysis(**options).fit(flagged, y).predict_proba(flagged)
    odds = LinearDiscriminantAnalysis(**options).fit(X, y).predict_proba(X)[y < 2, :2]
    np.testing.assert_allclose(found[y == 2, 2], 1)
    np.testing.assert_allclose(found[y < 2, :2], odds / odds.sum(axis=1)[:, None], atol=2e-3)


@pytest.mark.parametrize("options", [*SOLVERS[:2], *SOLVERS[3:]], ids=str)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("level", [1e-9, 1, 1e12])
def test_a_column_that_varies_in_its_last_bits_is_constant(level, dtype, options):
    X, y = labelled_blobs(200, 3, 3, spread=1)
    tables = (
        np.column_stack([X, column]).astype(dtype)
        for column in (last_bits(level, 200, dtype), np.full(200, level))
    )
    found = (LinearDiscriminantAnalysis(**options).fit(Z, y).predict_proba(Z) for Z in tables)
    np.testing.assert_allclose(*found, atol=1e-4)


@pytest.mark.parametrize("solver", ["svd", "lsqr"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("units", [1, 3e5, 1e9])
def test_a_column_that_totals_others_changes_no_probability(units, dtype, solver):
    X, y = labelled_blobs(300, 3, 3, spread=1)
    X = ((X + 50) * [units, units, 1]).astype(dtype)
    tables = X, np.column_stack([X, X[:, 0] + X[:, 1]])
    found = (LinearDiscriminantAnalysis(solver).fit(Z, y).predict_proba(Z) for Z in tables)
    np.testing.assert_allclose(*found, atol=1e-4)
