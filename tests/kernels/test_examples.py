import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastunsup_kernels.methods.examples import least_of_groups

from ..strategies import RANDOM


@given(st.integers(1, 90), st.integers(1, 9), st.sampled_from([0, 1, 3, 20, 10**30]), RANDOM)
def test_each_group_gets_its_least_rows_in_stable_order(n, k, count, random):
    values = random.choice([0, 0.5, 1, 7, np.inf], n)
    _, groups, sizes = np.unique(random.integers(k, size=n), False, True, True)
    order = values.argsort(kind="stable")
    expected = [order[groups[order] == group].tolist()[:count] for group in range(len(sizes))]
    assert least_of_groups(values, groups.astype(np.int32), sizes, count) == expected
