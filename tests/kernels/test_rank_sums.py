import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastunsup_kernels.methods.rank_sums import TAIL, rank_groups

from ..strategies import RANDOM, tables


def check(values, codes, k):
    found = rank_groups(values, codes, np.bincount(codes, minlength=k))
    n = len(codes)
    ranks = (stats.rankdata(values, axis=1) - 0.5) / n
    moments = [((ranks - 0.5) ** power).sum(axis=1) for power in (2, 3)]
    assert_allclose(found.moments.T, moments, atol=1e-12)
    middles = np.take_along_axis(values, found.middles, 1)
    assert_array_equal(middles, np.sort(values)[:, [(n - 1) // 2, n // 2]])
    for c in np.unique(codes):
        own, own_ranks = np.sort(values[:, codes == c]), ranks[:, codes == c]
        m = own.shape[1]
        marks = own[:, [m // TAIL, (m - 1) // 2, m // 2, m - 1 - m // TAIL]]
        low, high = marks[:, :1], marks[:, 3:]
        assert_allclose(found.rank_sums[:, c], own_ranks.sum(axis=1))
        assert_array_equal(np.take_along_axis(values, found.marks[:, c], 1), marks)
        assert_array_equal(found.beyond[:, c].T, [(values < low).sum(1), (values > high).sum(1)])
        assert_array_equal(found.held[:, c], ((low <= own) & (own <= high)).sum(1))
        gaps = abs(own_ranks - np.median(own_ranks, axis=1, keepdims=True))
        assert_allclose(found.gaps[:, codes == c], gaps, atol=1e-15)


@given(tables(), st.integers(1, 6), RANDOM)
def test_ranks_and_quantiles_are_those_of_each_group_alone(X, k, random):
    check(np.array(X.T, float, order="C"), random.integers(k, size=len(X), dtype=np.int32), k)


@pytest.mark.parametrize("n_close", [2, 9, 300])
@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_values_that_differ_only_in_their_last_bits_are_told_apart(n_close, dtype):
    random = np.random.default_rng(0)
    values = (random.normal(size=(3, 400)) * 1e18).astype(dtype)
    values[:, :n_close] = 2**52 + random.integers(n_close, size=(3, n_close))
    values[:, -4:] = -0.0, 0.0, -9e18, 9e18
    check(values, random.integers(3, size=400, dtype=np.int32), 3)
