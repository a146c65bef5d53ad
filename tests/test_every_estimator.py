"""What holds for every estimator in the catalog."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

import fastunsup
from fastunsup._base.warm_up import takes_rows

from .cases import (
    ROW_METHODS,
    Recorder,
    answers,
    assert_same_answers,
    groups,
    quiet_about_duplicates,
    untidy_csr,
)
from .catalog import CATALOG
from .optional import pl

X = groups()
X.flags.writeable = False


@pytest.fixture(params=CATALOG, ids=str)
def case(request):
    return request.param


def fitted_answers(case, data):
    return answers(case.make().fit(data), data)


def skip_if_it_takes_mixed_tables(case):
    if get_tags(case.make()).input_tags.string:
        pytest.skip("it reads categories, dates and missing values as such")


def test_catalog_holds_every_public_estimator():
    public = {name: getattr(fastunsup, name) for name in fastunsup.__all__}
    estimators = {
        n for n, c in public.items() if isinstance(c, type) and issubclass(c, BaseEstimator)
    }
    # These take baskets, or whatever their classifier does. Their own tests cover this ground.
    assert estimators - {"Apriori", "PseudoLabelClassifier"} == {case.name for case in CATALOG}


_EXPECTED = {case.name: case.expected_failed_checks for case in CATALOG}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [case.make(False, **case.for_checks) for case in CATALOG],
    expected_failed_checks=lambda model: _EXPECTED[type(model).__name__],
)
def test_scikit_learn_checks(estimator, check):
    if "positive_only" in repr(check):
        pytest.importorskip("sklearn", "1.6.1")  # before which the check itself fails on integers
    check(estimator)


def _memory_mapped(path):
    np.save(path / "X.npy", X)
    return np.load(path / "X.npy", mmap_mode="r")


def _unaligned(_):
    return np.frombuffer(b"\0" + X.tobytes(), offset=1).reshape(X.shape)


FORMS = {
    "fortran": lambda _: np.asfortranarray(X),
    "strided": lambda _: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
    "big-endian": lambda _: X.astype(">f8"),
    "uint8": lambda _: X.astype(np.uint8),
    "float16": lambda _: X.astype(np.float16),
    "object": lambda _: X.astype(object),
    "memory-mapped": _memory_mapped,
    "unaligned": _unaligned,
    "list": lambda _: X.tolist(),
    "pandas": lambda _: pd.DataFrame(X, columns=list("abcd")).astype({"a": int}),
    "pandas-nullable": lambda _: pd.DataFrame(X).convert_dtypes(),
    "pandas-arrow": lambda _: pd.DataFrame(X).convert_dtypes(dtype_backend="pyarrow"),
    "pandas-mixed": lambda _: pd.DataFrame(X).astype(
        {0: "category", 1: "Int16", 2: pd.SparseDtype(float, 0)}
    ),
    "pyarrow": lambda _: pa.table([X[:, 0].astype(int), *X.T[1:]], list("abcd")),
    "polars": lambda _: pl.DataFrame(X).cast({"column_0": pl.Int32}),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_form_of_the_data_gives_the_same_bits_and_is_not_written_to(case, form, tmp_path):
    if form == "pandas-mixed":
        skip_if_it_takes_mixed_tables(case)
    data = FORMS[form](tmp_path)
    assert_same_answers(fitted_answers(case, data), fitted_answers(case, X))
    np.testing.assert_array_equal(np.asarray(data, float), X)


@quiet_about_duplicates
def test_booleans_are_zeros_and_ones(case):
    skip_if_it_takes_mixed_tables(case)
    assert_same_answers(fitted_answers(case, X > 4), fitted_answers(case, (X > 4) * 1.0))


@pytest.mark.parametrize(
    "convert", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, untidy_csr]
)
def test_sparse_input_gives_the_dense_result_or_is_refused(case, convert):
    matrix = convert(X)
    if not get_tags(case.make()).input_tags.sparse:
        with pytest.raises(TypeError, match="dense data is required"):
            case.make().fit(matrix)
        return
    stored = matrix.data.copy()
    expected = fitted_answers(case, sparse.csr_array(X) if case.chaotic else X)
    assert_same_answers(fitted_answers(case, matrix), expected, rtol=1e-9)
    np.testing.assert_array_equal(matrix.data, stored)


def test_a_sparse_frame_is_a_sparse_matrix_where_that_is_taken(case):
    frame = pd.DataFrame(X).astype(pd.SparseDtype(float, 0))
    same = sparse.csr_array(X) if get_tags(case.make()).input_tags.sparse else X
    assert_same_answers(fitted_answers(case, frame), fitted_answers(case, same))


def test_a_mapping_is_refused_by_every_method(case):
    model = case.make().fit(X)
    for name in ("fit", *ROW_METHODS, "kneighbors"):
        if takes_rows(model, name):
            with pytest.raises(TypeError, match="is a dict"):
                getattr(model, name)(dict(zip("abcd", X[0], strict=True)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_shift_changes_nothing(case, dtype):
    if not case.shift_invariant:
        pytest.skip("directions depend on the origin")
    if case.chaotic:  # a start that the shift does not round
        case = replace(case, parameters=case.parameters | {"init": "random"})
    shift, rounding = (2.0**16, 1e-2) if dtype == np.float32 else (2.0**36, 1e-4)
    near = fitted_answers(case, X.astype(dtype))
    far = fitted_answers(case, (X + shift).astype(dtype))
    assert_same_answers(far, near, rtol=rounding)


EXTREME = {
    "huge": X * 1e150,
    "tiny": X * 1e-150,
    "constant": np.ones((40, 3)),
    "zero": np.zeros((40, 3)),
    "one row": X[:1],
    "one column": X[:, :1],
    "wide": np.tile(X[:12], 9),
}


@quiet_about_duplicates
@pytest.mark.parametrize("kind", EXTREME)
def test_extreme_data_gives_finite_answers_or_the_stated_refusal(case, kind):
    if kind in case.refuses:
        with pytest.raises(ValueError, match=case.refuses[kind]):
            fitted_answers(case, EXTREME[kind])
        return
    results = fitted_answers(case, EXTREME[kind])
    assert results
    assert all(np.isfinite(result).all() for result in results.values())


def test_fit_and_apply_at_once_is_fit_then_apply(case):
    expected, model = fitted_answers(case, X), case.make()
    if hasattr(model, "fit_predict"):
        np.testing.assert_array_equal(
            model.fit_predict(X), expected.get("labels_", expected.get("predict"))
        )
    if hasattr(model, "fit_transform") and not case.chaotic:
        found = model.fit_transform(X)
        found = found.toarray() if case.graph else found
        wanted = expected.get("embedding_", expected.get("transform"))
        np.testing.assert_allclose(found, wanted, rtol=0, atol=case.rounding)
    if {"labels_", "predict"} <= set(expected) and case.predicts_labels:
        np.testing.assert_array_equal(expected["labels_"], expected["predict"])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_does_not_depend_on_its_batch(case, dtype):
    data = case.suited(X + np.random.default_rng(0).random(X.shape)).astype(dtype)
    model = case.make().fit(data)
    batch = np.vstack([data[:50], case.suited(np.full((1, 4), 1e15, dtype))])
    together = answers(model, batch)
    for i in 0, 17, 49, 50:
        for name, alone in answers(model, batch[i : i + 1]).items():
            if name not in ("labels_", "embedding_"):
                np.testing.assert_array_equal(alone[0], together[name][i], err_msg=name)


def test_the_model_keeps_no_view_of_the_data(case):
    data = X.copy()
    model = case.make().fit(data)
    before = answers(model, X)
    data[:] = -5
    assert_same_answers(answers(model, X), before)


def test_small_numpy_integers_are_parameters_like_any_other(case):
    plain = {k: min(v, 127) for k, v in case.make().get_params().items() if type(v) is int}
    for name in case.large_parameters:
        del plain[name]
    model = case.make().set_params(**{name: np.int8(value) for name, value in plain.items()}).fit(X)
    assert_same_answers(answers(model, X), answers(case.make().set_params(**plain).fit(X), X))
    assert all(type(getattr(model, name)) is np.int8 for name in plain)


def test_centers_that_the_user_assigns_are_used_or_refused(case):
    model = case.make().fit(X)
    if not hasattr(model, "cluster_centers_"):
        pytest.skip("it has no centres")
    model.cluster_centers_ = X[[4, 2, 0, 7]] * [[1], [9], [1], [0.1]]
    distances = fastunsup.pairwise_distances(
        X, model.cluster_centers_, getattr(model, "metric", "l2")
    )
    np.testing.assert_array_equal(model.predict(X), distances.argmin(axis=1))
    if hasattr(model, "partial_fit"):
        with pytest.raises(ValueError, match="not those fitted"):
            model.partial_fit(X)
    for centers in X[:3, :2], X[:3] * np.nan:
        model.cluster_centers_ = centers
        with pytest.raises(ValueError, match="cluster_centers_"):
            model.predict(X)


def test_a_pickled_model_gives_the_same_answers(case):
    model = case.make().fit(X)
    assert_same_answers(answers(pickle.loads(pickle.dumps(model)), X), answers(model, X))


BAD = {
    "contains infinity, first at row 2, column 1": np.where(
        np.arange(90).reshape(-1, 3) == 7, np.inf, 1
    ),
    "Expected 2D array": np.arange(30.0),
    "0 sample": np.empty((0, 3)),
    "could not convert string": pd.DataFrame({"a": ["x"] * 30, "b": 1.0}),
    "Complex data": np.ones((30, 3)) * 1j,
    "masked": np.ma.masked_equal(X, 3),
    "dates": np.ones((30, 3), "M8[s]"),
    "dates or durations": pl.DataFrame({"a": np.ones(30, "M8[D]"), "b": np.ones(30)}),
    "Column 'a' of X holds dates": pa.table({"a": np.ones(30, "M8[D]"), "b": np.ones(30)}),
    "Column 'b' of X must hold numbers": pa.table({"a": np.ones(30), "b": [[1.0]] * 30}),
    "inhomogeneous": [[1, 2], [3]] * 15,
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_data_names_its_cause_and_leaves_the_model_as_it_was(case, cause):
    if "infinity" in cause and case.takes_infinity:
        pytest.skip("it labels such rows, as scikit-learn does")
    if any(word in cause for word in ("string", "masked", "dates")):
        skip_if_it_takes_mixed_tables(case)
    if "convert string" in cause and case.takes_text:
        pytest.skip("text is a category")
    frame = pd.DataFrame(X, columns=list("abcd"))
    model, fresh = case.make().fit(frame), case.make()
    before = answers(model, frame)
    for attempt in model, fresh:
        with pytest.raises(ValueError, match=cause):
            attempt.fit(BAD[cause])
    assert_same_answers(answers(model, frame), before)
    with pytest.raises(NotFittedError):
        check_is_fitted(fresh)


def test_reordered_columns_are_refused(case):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = case.make().fit(frame)
    for name in (*ROW_METHODS, "kneighbors"):
        if takes_rows(model, name):
            with pytest.raises(ValueError, match="same order"):
                getattr(model, name)(frame[list("bacd")])


@pytest.mark.parametrize(
    ("case", "changes"), [(e, c) for e in CATALOG for c in e.out_of_range], ids=str
)
def test_parameters_out_of_range_are_refused_by_name(case, changes):
    with pytest.raises(ValueError, match=f"(?i){next(iter(changes))}"):
        case.make(**changes).fit(X)


def test_callbacks_see_every_task_begin_and_end_and_change_nothing(case):
    recorder = Recorder()
    model = case.make().set_callbacks(recorder).fit(X)
    assert (recorder.events[0], recorder.events[-1]) == ("setup", "teardown")
    assert recorder.events.count("begin") == recorder.events.count("end") > 0
    assert_same_answers(answers(model, X), fitted_answers(case, X))


def test_an_interrupted_fit_leaves_the_last_model(case):
    model = case.make().fit(X)
    before = answers(model, X)
    with pytest.raises(KeyboardInterrupt):
        model.set_callbacks(Recorder(fail_at=1)).fit(groups(seed=1)[:, :3])
    assert_same_answers(answers(model, X), before)
