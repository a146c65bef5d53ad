import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastunsup_kernels.neighbors.tree import build_tree
from fastunsup_kernels.runtime import read_only

from ..strategies import RANDOM


def slow_order(X, rows, nodes, node):
    start, _, right, axis, _ = nodes[node]
    if not right:
        return rows.tolist()
    left = np.zeros(len(rows), bool)
    left[X[rows, axis].argsort(kind="stable")[: nodes[right, 0] - start]] = True
    return slow_order(X, rows[left], nodes, node + 1) + slow_order(X, rows[~left], nodes, right)


@given(st.integers(1, 3000), st.sampled_from([2, 9, 10**9]), st.integers(1, 30), RANDOM)
def test_each_node_is_split_by_rank_and_stably(n, levels, period, random):
    X = random.integers(levels, size=(n, 2)) * 1.0
    X[::period] += levels  # a sample can fall in with these rows, and miss the median
    tree = build_tree(read_only(X))
    assert tree.order.tolist() == slow_order(X, np.arange(n), tree.nodes, 0)
