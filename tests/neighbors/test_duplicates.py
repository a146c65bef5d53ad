from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from asv_bench.benchmarks.workloads.datasets import embeddings
from fastunsup import find_duplicates, pairwise_distances
from fastunsup._search.approximation import Approximation
from fastunsup.neighbors import _duplicates

from ..strategies import RANDOM, tables


def by_definition(D, radius):
    keepers = np.arange(len(D))
    for i in range(len(D)):
        kept = np.flatnonzero((D[i, :i] <= radius) & (keepers[:i] == np.arange(i)))
        keepers[i] = kept[0] if len(kept) else i
    return keepers


@given(
    tables(rows=(1, 150), dtypes=st.just(np.float64)),
    st.sampled_from(["euclidean", "cosine", "manhattan", "hamming"]),
    st.sampled_from([2, 9, 512]),
    RANDOM,
)
def test_keepers_are_those_of_the_definition(X, metric, listed, random):
    D = pairwise_distances(X, metric=metric)
    radius = np.quantile(D, random.random() ** 2, method="lower")
    with patch.multiple(
        _duplicates, _MAX_LISTED_ROWS=listed, _FIRST_ASKED=1, _NEIGHBORS_PER_STEP=9
    ):
        assert_array_equal(find_duplicates(X, radius, metric), by_definition(D, radius))


def with_duplicates(n):
    random = np.random.default_rng(0)
    X = embeddings(n, 40)
    return np.vstack([X, X[random.integers(n, size=n // 4)] + random.normal(0, 0.2, (n // 4, 40))])


def test_wide_and_sparse_rows_get_the_definitions_keepers():
    X = with_duplicates(5000)
    X[::500] = 0
    expected = by_definition(pairwise_distances(X, metric="cosine"), 0.02)
    assert 1000 < np.count_nonzero(expected != np.arange(len(X))) < 3000
    for rows in X, sparse.csr_array(X):
        assert_array_equal(find_duplicates(rows, 0.02, "cosine"), expected)


def test_groups_do_not_chain():
    assert_array_equal(find_duplicates(np.arange(3000)[:, None], 2), np.arange(3000) // 3 * 3)


def test_a_million_equal_rows_have_one_keeper():
    assert not find_duplicates(np.ones((1_000_000, 2)), 0).any()


def test_a_lower_recall_misses_few_and_matches_none_wrongly():
    X = with_duplicates(60_000)
    exact = find_duplicates(X, 2.4)
    with patch.object(
        Approximation, "search", autospec=True, side_effect=Approximation.search
    ) as spy:
        found = find_duplicates(X, 2.4, recall=0.8)
    assert any(call.args[3] < np.inf for call in spy.call_args_list)
    rows = np.arange(len(X))
    assert np.mean((found != rows)[exact != rows]) >= 0.8
    assert (np.linalg.norm(X - X[found], axis=1) <= 2.4).all()
    assert (found <= rows).all()
    assert_array_equal(found[found], found)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0], [np.nan]], 1), "NaN"),
        (([[0]], -1), "radius"),
        (([[0]], np.nan), "radius"),
        (([[0]], 1, "nonsense"), "Unsupported metric"),
        (([[0]], 1, "precomputed"), "precomputed"),
    ],
)
def test_bad_input_is_refused_by_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        find_duplicates(*arguments)
