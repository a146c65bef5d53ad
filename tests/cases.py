"""How a test file describes an estimator to the shared tests, and what those tests ask of it."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from scipy import sparse

from fastunsup._base.warm_up import takes_rows

from .optional import FitCallback

ROW_METHODS = (
    "predict",
    "transform",
    "score_samples",
    "decision_function",
    "explain",
    "predict_proba",
    "reconstruction_error",
    "mahalanobis",
)
_DRAWS_ROWS = "Random draws of weighted rows and of repeated rows differ."
WEIGHT_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": _DRAWS_ROWS,
    "check_sample_weight_equivalence_on_sparse_data": _DRAWS_ROWS,
}

CLASSIFIER_CHECKS = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "The check takes whatever has predict_proba for a classifier.",
)

MAGNITUDES = dict.fromkeys(["huge", "tiny"], "largest magnitude.* rescale")
ONE_ROW = {"one row": r"1 sample|n_samples(_fit)? ?= ?1\b"}


@dataclass
class Case:
    kind: type
    parameters: dict = field(default_factory=dict)
    # Each of these, laid over the parameters, must raise ValueError.
    out_of_range: tuple = ()
    shift_invariant: bool = True
    expected_failed_checks: dict = field(default_factory=dict)
    # Laid over the parameters for scikit-learn's checks, whose data has another scale.
    for_checks: dict = field(default_factory=dict)
    # The most rows that the tests of threads and forks give it.
    most_rows: int = 6000
    # A subclass through which an estimator takes the shared tests' plain rows.
    adapter: type | None = None
    # How far `fit_transform` may be from `transform`.
    rounding: float = 0.0
    # Whether `transform` gives a sparse graph, which cannot be lazy.
    graph: bool = False
    # Whether it takes only small whole numbers.
    counts: bool = False
    # Whether it is a picture that rounding can rearrange, whose `transform` takes rows as new.
    chaotic: bool = False
    # The kinds of extreme data that it refuses, each with the cause that its message must name.
    refuses: dict = field(default_factory=lambda: MAGNITUDES)
    # Whether `predict` gives the fitted rows their `labels_`.
    predicts_labels: bool = True
    # Whether it labels rows with infinity rather than refusing them.
    takes_infinity: bool = False
    # Whether it reads a column of text as categories, and all else as numbers.
    takes_text: bool = False
    # Whole-number parameters whose least value does not fit in a byte.
    large_parameters: tuple = ()
    # Laid over the parameters for the saved model that is kept, so that its file is small.
    for_saving: dict = field(default_factory=dict)
    # Options that draw random numbers which the defaults do not.
    drawing: tuple = ()
    # So few steps that rounding, which differs between vector widths, is not magnified.
    brief: dict = field(default_factory=dict)
    # Whether `transform` is a descent of its own, which draws nothing but magnifies rounding.
    places_without_draws: bool = False

    @property
    def name(self):
        return self.kind.__name__

    def make(self, adapted=True, **changes):
        cls = self.adapter if adapted and self.adapter else self.kind
        model = cls(**{**self.parameters, **changes})
        return model.set_params(random_state=0) if "random_state" in model.get_params() else model

    def suited(self, X):
        return np.abs(X).round().clip(max=200) if self.counts else X

    def __str__(self):
        return "-".join([self.name, *(v for v in self.parameters.values() if isinstance(v, str))])


BAD_MIXTURE = (
    {"n_components": 0},
    {"n_components": 151},
    {"tol": np.nan},
    {"weights_init": [1, 1, 1]},
)


def answers(model, X):
    """What a fitted model says of the rows that it was fitted to."""
    results = {name: getattr(model, name)(X) for name in ROW_METHODS if takes_rows(model, name)}
    if sparse.issparse(results.get("transform")):
        results["transform"] = results["transform"].toarray()
    if hasattr(model, "embedding_") and "transform" not in results:
        results["embedding_"] = model.embedding_
    if hasattr(model, "kneighbors"):
        results["kneighbors"] = model.kneighbors(X)[0]
    return results | ({"labels_": model.labels_} if hasattr(model, "labels_") else {})


def assert_same_answers(actual, expected, rtol=0.0):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], rtol=rtol, atol=rtol, err_msg=name)


def groups(n=150, d=4, seed=0):
    """Three groups of whole numbers, which every dtype holds exactly."""
    random = np.random.default_rng(seed)
    return (random.integers(0, 9, (n, d)) + 30 * np.eye(3, d)[np.arange(n) % 3]).astype(float)


def untidy_csr(dense):
    """With unsorted and duplicate indices, explicit zeros and 64-bit indices."""
    n, d = dense.shape
    matrix = sparse.csr_array(dense.shape)
    matrix.data = np.hstack([dense[:, ::-1] - 1, np.ones((n, d))]).ravel()
    matrix.indices = np.tile(np.r_[d - 1 : -1 : -1, :d], n).astype(np.int64)
    matrix.indptr = np.arange(n + 1, dtype=np.int64) * 2 * d
    return matrix


class Recorder(FitCallback):
    def __init__(self, fail_at=None, stop=False):
        self.events, self.fail_at, self.stop = [], fail_at, stop

    def setup(self, estimator, context):
        self.events.append("setup")

    def teardown(self, estimator, context):
        self.events.append("teardown")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context):
        self.events.append("end")
        if self.events.count("end") == self.fail_at:
            raise KeyboardInterrupt
        return self.stop


quiet_about_duplicates = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore:All samples have mutually equal",
    "ignore:Graph is not fully connected",
    "ignore:.* is not full rank",
    "ignore:n_components is too large",
)
