import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_wine, make_moons
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from asv_bench.benchmarks.workloads.datasets import blobs, real
from fastunsup import PCA, LinearDiscriminantAnalysis, PseudoLabelClassifier, suggest_labels
from fastunsup._data.targets import read_labels
from fastunsup._data.validation import check_rows
from fastunsup._distance.metric import EUCLIDEAN_DISTANCE
from fastunsup.semi_supervised._spreading import LabelGraph

from ..cases import groups
from ..optional import pl
from ..saving import samples

SAVED = {
    "PseudoLabelClassifier": (PseudoLabelClassifier, samples.X, samples.PARTIAL_Y),
    "PseudoLabelClassifier-nested": (
        lambda: PseudoLabelClassifier(LinearDiscriminantAnalysis()),
        samples.X,
        samples.PARTIAL_Y,
    ),
}
LONG_JOBS = [
    lambda X: PseudoLabelClassifier().fit(
        X, np.minimum(np.arange(len(X)) % 99, 2) - 3 * (np.arange(len(X)) % 99 > 1)
    )
]


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [PseudoLabelClassifier()],
    expected_failed_checks=lambda _: {
        "check_classifiers_classes": "-1 marks a row without a label."
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def only(y, rows):
    return np.where(np.isin(np.arange(len(y)), rows), y.astype(int), -1)


def test_fifty_suggested_digits_reach_eighty_percent():
    order = np.random.default_rng(0).permutation(5000)
    X, y = PCA(50).fit_transform(real("mnist_5k") / 255)[order], real("mnist_5k", "y")[order]
    given = only(y[:4000], suggest_labels(X[:4000], 50, random_state=0))
    assert PseudoLabelClassifier().fit(X[:4000], given).score(X[4000:], y[4000:]) >= 0.80


@pytest.mark.parametrize("method", ["auto", "self_training"])
@pytest.mark.parametrize(
    ("load", "n"), [(load_digits, 30), (load_wine, 9), (load_breast_cancer, 12)]
)
def test_pseudo_labels_beat_the_labelled_rows_alone(load, n, method):
    (X, y), gains = load(return_X_y=True), []
    X = X / 16 if load is load_digits else scale(X)
    for rows in (np.random.default_rng(seed).permutation(len(y))[:n] for seed in range(6)):
        alone = LogisticRegression().fit(X[rows], y[rows]).score(X, y)
        gains.append(PseudoLabelClassifier(method=method).fit(X, only(y, rows)).score(X, y) - alone)
    assert np.mean(gains) > 0


def test_no_labels_are_added_where_neighbours_mislead():
    X = blobs(900, 10, 1) * np.r_[1, [100] * 9]
    model = PseudoLabelClassifier().fit(X, only(X[:, 0] > 0, range(80)))
    assert (model.method_, model.pseudo_labelled_.any()) == ("none", False)
    assert (model.transduction_ == (X[:, 0] > 0)).mean() > 0.85


def test_the_spread_amounts_solve_the_papers_system():
    graph, B = (
        LabelGraph(check_rows(blobs(90, 3, 2)), 5, EUCLIDEAN_DISTANCE),
        np.eye(90, 3) * [1, 0, 2],
    )
    np.testing.assert_allclose(
        graph._solve(B), np.linalg.solve(np.eye(90) - graph._graph.toarray(), B), atol=1e-8
    )


GAPS = {
    "none": list,
    "minus one": lambda y: [-1 if label is None else label for label in y],
    "strings": lambda y: np.array([-1 if label is None else label for label in y]),
    "pandas": lambda y: pd.Series(y, dtype="string"),
    "category": lambda y: pd.Series(y, dtype="category"),
    "polars": pl.Series,
}


@pytest.mark.parametrize("form", GAPS)
def test_text_labels_follow_the_shapes(form):
    X, y = make_moons(400, noise=0.05, shuffle=False, random_state=0)
    names = np.array(["upper", "lower"])[y]
    given = GAPS[form]([str(name) if i % 100 == 50 else None for i, name in enumerate(names)])
    model = pickle.loads(pickle.dumps(PseudoLabelClassifier(SVC(C=10)).fit(X, given)))
    np.testing.assert_array_equal(model.predict(X), names)
    assert (model.score(X, given), hasattr(model, "predict_proba")) == (1, False)


def test_a_pipeline_takes_text():
    texts = ["ice puck", "puck rink", "rink skate", "bat ball", "ball glove", "glove pitch"] * 3
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = PseudoLabelClassifier(pipeline, n_neighbors=5).fit(texts, [0, -1, -1, 1] + [-1] * 14)
    assert model.predict(["skate", "pitch"]).tolist() == [0, 1]


def test_masked_and_nullable_whole_labels_keep_their_gaps_and_type():
    X, y = groups(), np.arange(150) % 3
    hidden = np.arange(150) >= 9
    for given in np.ma.masked_array(y * ~hidden, hidden), pd.Series(y, dtype="Int64").mask(hidden):
        np.testing.assert_array_equal(
            PseudoLabelClassifier().fit(X, given).predict(X), y, strict=True
        )


def test_a_supervised_step_at_any_depth_sees_only_the_labelled_rows():
    X, y = groups(), np.arange(150) % 3
    pipeline = make_pipeline(make_union(SelectKBest(k=3)), LogisticRegression())
    assert PseudoLabelClassifier(pipeline).fit(X, only(y, range(9))).score(X, y) == 1


def test_classes_minus_one_and_one_are_refused():
    with pytest.raises(ValueError, match="renumbered"):
        PseudoLabelClassifier().fit([[0], [1], [2]], [-1, 1, 1])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_suggestions_are_distinct_and_go_where_labels_are_missing():
    X, y = groups(), np.arange(150) % 3
    assert set(y[suggest_labels(X, 3, random_state=0)]) == {0, 1, 2}
    assert y[suggest_labels(X, 1, only(y, [0, 1]), random_state=0)] == 2
    assert sorted(suggest_labels(np.ones((5, 2)), 4, [-1, 7, -1, -1, -1])) == [0, 2, 3, 4]
    with pytest.raises(ValueError, match="more than the 150"):
        suggest_labels(X, 151)


def test_the_last_bits_of_a_constant_column_change_no_label():
    X, y = load_wine(return_X_y=True)
    y = np.where(np.arange(len(y)) % 12, -1, y)
    bits = np.random.default_rng(0).integers(-1, 2, (len(y), 20)) * np.finfo(float).eps
    graphs = (
        PseudoLabelClassifier()._graphs(np.column_stack([X, ones]), y)
        for ones in (1 + bits, 1 + 0 * bits)
    )
    for found, expected in zip(*graphs, strict=True):
        np.testing.assert_array_equal(found.spread(y, 3), expected.spread(y, 3))


@pytest.mark.parametrize(
    "y",
    [
        ["a", "", " ", "b"],
        np.array(["a", np.nan, -1.0, "b"]),
        np.array([b"a", b"", b"-1", b"b"]),
        pd.Series(["a", "", None, "b"], dtype="category"),
        pa.array(["a", "", None, "b"]).dictionary_encode(),
        pa.array([3, None, -1, 4]),
    ],
    ids=lambda y: type(y).__name__,
)
def test_blank_text_and_every_kind_of_missing_value_are_no_class(y):
    classes, codes = read_labels(y, 4)
    assert codes.tolist() == [0, -1, -1, 1]
    assert classes.dtype.kind in "USi"
