import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from fastunsup_kernels.methods.rank_sums import rank_groups

from ..strategies import RANDOM, tables


@given(tables(), st.integers(1, 6), RANDOM)
def test_ranks_and_medians_are_those_of_each_group_alone(X, k, random):
    values, codes = np.array(X.T, float, order="C"), random.integers(k, size=len(X), dtype=np.int32)
    found = rank_groups(values, values.argsort(), codes, np.bincount(codes, minlength=k))
    ranks = (stats.rankdata(values, axis=1) - 0.5) / len(X)
    for c in np.unique(codes):
        own, own_ranks = values[:, codes == c], ranks[:, codes == c]
        assert_allclose(found.rank_sums[:, c], own_ranks.sum(axis=1))
        assert_allclose(found.value_sums[:, c], own.sum(axis=1), atol=1e-8)
        middles = np.take_along_axis(values, found.middles[..., c].T, 1)
        assert_allclose(middles.mean(axis=1), np.median(own, axis=1))
        gaps = abs(own_ranks - np.median(own_ranks, axis=1, keepdims=True))
        assert_allclose(found.gaps[:, codes == c], gaps, atol=1e-15)
