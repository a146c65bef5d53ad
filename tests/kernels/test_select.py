import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastunsup_kernels.blocks.select import percentiles, select
from fastunsup_kernels.runtime import jit

from ..strategies import tables


@jit(entry=True)
def _select(values, rank):
    return select(values, 0, len(values), rank)


@given(tables(rows=(1, 300)))
def test_percentiles_are_numpys(X):
    percents = 0, 25, 25.1, 50, 90, 100
    expected = np.percentile(X.astype(float), percents, axis=0)
    np.testing.assert_array_equal(percentiles(X, *percents), expected)
    np.testing.assert_array_equal(percentiles(X[:, 0].copy(), *percents), expected[:, 0])


@given(st.lists(st.sampled_from([-np.inf, -1.0, 0.0, 2.0, np.inf, np.nan]), min_size=1), st.data())
def test_selection_ends_among_infinities_and_nan(values, data):
    rank = data.draw(st.integers(0, len(values) - 1))
    np.testing.assert_equal(_select(np.array(values), rank), np.sort(values)[rank])
