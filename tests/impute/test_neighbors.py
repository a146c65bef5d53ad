import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import impute

from fastunsup import KNNImputer

from ..cases import Case
from ..strategies import RANDOM

# The shared tests' rows have no NaN, but many threes.
CASES = [
    Case(
        KNNImputer,
        {"missing_values": 3},
        out_of_range=({"n_neighbors": 0}, {"weights": "flat"}),
        shift_invariant=False,
        for_checks={"missing_values": np.nan},
        most_rows=500,
    )
]


def with_gaps(X, share, random):
    return np.where(random.random(X.shape) < share, np.nan, X)


def fill_one(row, column, donors, k):
    known = donors[~np.isnan(donors[:, column])]
    shared = (~np.isnan(known - row)).sum(axis=1)
    if not shared.any():
        return known[:, column].mean() if len(known) else 0
    distances = np.nansum((known - row) ** 2, axis=1)[shared > 0] / shared[shared > 0]
    last = np.sort(distances)[:k][-1]
    places = min(k, len(distances)) - (distances < last).sum()
    weights = np.where(distances == last, places / (distances == last).sum(), distances < last)
    return np.average(known[shared > 0, column], weights=weights)


@pytest.mark.any_width
@given(
    st.integers(1, 40),
    st.sampled_from([1, 3, 9, 66]),
    st.integers(1, 7),
    st.sampled_from([0.05, 0.6]),
    RANDOM,
)
def test_each_value_is_the_mean_of_its_nearest_donors(n, d, k, share, random):
    donors, X = (with_gaps(random.integers(4, size=(m, d)) + 1e6, share, random) for m in (n, 19))
    expected = X.copy()
    for i, j in np.argwhere(np.isnan(X)):
        expected[i, j] = fill_one(X[i], j, donors, k)
    model = KNNImputer(n_neighbors=k, keep_empty_features=True).fit(donors)
    expected[:, np.isnan(donors).all(axis=0)] = 0
    np.testing.assert_allclose(model.transform(X), expected, rtol=1e-14)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: np.exp(-distances)])
@pytest.mark.parametrize("marker", [np.nan, -9])
def test_frames_are_filled_as_scikit_learn_fills_them(weights, marker):
    random = np.random.default_rng(0)
    X = with_gaps(random.normal(size=(200, 6)), np.array([0, 0.1, 0.3, 1, 0.2, 0.1]), random)
    frame = pd.DataFrame(X, columns=list("abcdef"), index=range(5, 205)).fillna(marker)
    ours, theirs = (
        kind(missing_values=marker, weights=weights, add_indicator=True)
        .set_output(transform="pandas")
        .fit_transform(frame)
        for kind in (KNNImputer, impute.KNNImputer)
    )
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-9)


def test_related_columns_are_filled_far_better_than_by_their_means():
    random = np.random.default_rng(0)
    truth = random.normal(size=(1000, 2)) @ random.normal(size=(2, 12))
    X = with_gaps(truth, 0.1, random)
    errors = (KNNImputer().fit_transform(X) - truth)[np.isnan(X)]
    assert errors.std() < 0.2 * truth.std()


def test_a_sorted_table_of_ratings_is_not_filled_from_its_first_rows():
    X = np.c_[np.arange(1000) % 2, np.arange(1000.0)]
    assert KNNImputer().fit(X).transform([[1, np.nan]])[0, 1] == 500


def test_a_count_that_is_set_after_the_fit_is_checked():
    X = np.array([[0, 1], [1, np.nan], [2, 5]])
    with pytest.raises(ValueError, match="n_neighbors must be at least 1"):
        KNNImputer().fit(X).set_params(n_neighbors=0).transform(X)
