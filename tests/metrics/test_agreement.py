from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics

import fastunsup as fu
from fastunsup_kernels.methods.chance import expected_information

from ..optional import pl
from ..strategies import RANDOM

SCORES = [
    "adjusted_rand_score",
    "adjusted_mutual_info_score",
    "normalized_mutual_info_score",
    "mutual_info_score",
    "homogeneity_score",
    "completeness_score",
    "v_measure_score",
]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@given(st.integers(1, 300), st.integers(1, 70), st.integers(1, 70), st.floats(0, 1), RANDOM)
def test_scores_are_scikit_learns(n, rows, columns, alike, random):
    first = random.integers(-1, rows - 1, n)
    second = np.where(random.random(n) < alike, first, random.integers(columns, size=n)) * 10**7
    for name in SCORES:
        expected = getattr(metrics, name)(first, second)
        if name == "adjusted_mutual_info_score" and len(set(first)) == len(set(second)) == n:
            expected = 1.0  # the labellings are alike, though scikit-learn 1.6 gives 0
        assert getattr(fu, name)(first, second) == pytest.approx(expected, abs=1e-9), name


@pytest.mark.parametrize("method", ["min", "geometric", "max"])
@pytest.mark.parametrize("name", SCORES[1:3])
def test_averages_are_scikit_learns(name, method):
    labels = np.arange(500) % 7, np.arange(500) % 21 // 2
    found, expected = (getattr(m, name)(*labels, average_method=method) for m in (fu, metrics))
    assert found == pytest.approx(expected)


def test_the_expected_information_is_the_mean_over_all_shuffles():
    first, second = [0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 2]
    mean = np.mean([fu.mutual_info_score(first, order) for order in set(permutations(second))])
    assert expected_information(np.array([4, 2]), np.array([3, 2, 1])) == pytest.approx(mean)


def test_chance_scores_zero_and_renaming_one():
    first, second = np.random.default_rng(0).integers(900, size=(2, 200_000))
    for score in fu.adjusted_rand_score, fu.adjusted_mutual_info_score:
        assert abs(score(first, second)) < 1e-3
    for name in set(SCORES) - {"mutual_info_score"}:
        assert getattr(fu, name)(first, 7 - first) == getattr(fu, name)([], []) == 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda y: y.astype(np.uint8) * 50,
        lambda y: y.astype(np.int8) - 128 // 2,
        lambda y: y.astype(np.uint64) + 2**63,
        lambda y: y * 1e300,
        lambda y: y.astype(">f4"),
        lambda y: y.astype(str),
        lambda y: y.astype("M8[D]"),
        lambda y: pd.Series(y.astype(str), dtype="category"),
        lambda y: pd.Series(y, dtype="Int64"),
        lambda y: pl.Series(y.astype(str)),
    ],
)
def test_labels_of_any_kind_score_alike(convert):
    first, second = np.random.default_rng(0).integers(5, size=(2, 400))
    assert fu.v_measure_score(convert(first), convert(second)) == fu.v_measure_score(first, second)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1], "inconsistent"),
        ([[0], [1], [2]], "1D"),
        ([0, 1, np.nan], "NaN"),
        (["a", None, "b"], "missing"),
        (pd.Series(["a", None, "b"], dtype="string"), "missing"),
    ],
)
def test_bad_labels_are_refused_by_cause(labels, cause):
    with pytest.raises(ValueError, match=cause):
        fu.adjusted_rand_score([0, 1, 1], labels)


@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_a_table_can_stand_for_the_labels(form):
    found = fu.mutual_info_score(None, None, contingency=form([[2, 0, 0], [1, 0, 1]]))
    assert found == pytest.approx(metrics.mutual_info_score([0, 0, 1, 1], [0, 0, 0, 2]))


@pytest.mark.parametrize(
    "labels",
    [["a", np.nan], np.array(["2020", "NaT"], "M8[Y]"), np.ma.array([1, 2], mask=[False, True])],
)
def test_missing_labels_of_any_kind_are_refused(labels):
    with pytest.raises(ValueError, match="labels_true has missing values"):
        fu.adjusted_rand_score(labels, [0, 1])


@pytest.mark.parametrize("labels", [[2**63, 2**63 + 1, -1], [1, "1", 2]])
def test_labels_in_a_list_stay_distinct(labels):
    assert fu.adjusted_rand_score(labels, [0, 1, 2]) == 1
