import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import pairwise

import fastunsup as fu

from ..strategies import fit_for, pairs, tolerance


@given(pairs(), st.sampled_from([np.asarray, sparse.csr_array]), st.booleans(), st.booleans())
def test_cosines_are_scikit_learns(pair, form, alone, dense_output):
    tables = pair[:1] if alone else pair
    expected = pairwise.cosine_similarity(*(X.astype(float) for X in tables))
    found = fu.cosine_similarity(*map(form, tables), dense_output=dense_output)
    assert sparse.issparse(found) == (form is sparse.csr_array and not dense_output)
    assert found.dtype == pair[0].dtype
    found = found.toarray() if sparse.issparse(found) else found
    np.testing.assert_allclose(found, expected, atol=tolerance(found.dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("unit", [0, 1e-30, 1e-14, 1e13, 1e30])
@pytest.mark.parametrize("few", [9, 520])
def test_a_few_long_rows_meet_many_of_any_length(dtype, unit, few):
    X = np.random.default_rng(0).normal(size=(700, 530))
    X[600] *= unit
    X = X.astype(dtype)
    lengths = np.linalg.norm(X.astype(float), axis=1, keepdims=True)
    units = X / np.where(lengths, lengths, 1)
    for found in fu.cosine_similarity(X[:few], X), fu.cosine_similarity(X, X[:few]).T:
        np.testing.assert_allclose(found, units[:few] @ units.T, atol=tolerance(dtype))


def test_blocks_that_are_narrower_than_the_table_cover_every_pair():
    X = np.random.default_rng(0).normal(size=(403, 4200))
    expected = pairwise.euclidean_distances(X)
    np.testing.assert_allclose(fu.euclidean_distances(X), expected, rtol=1e-11)
    np.testing.assert_allclose(fu.pdist(X), expected[np.triu_indices(403, 1)], rtol=1e-11)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "haversine"])
def test_distances_are_scikit_learns(metric):
    X = fit_for(metric, np.random.default_rng(0).normal(size=(40, 5)))
    for tables in (X,), (X[:9], X[9:]):
        found, expected = (getattr(m, f"{metric}_distances")(*tables) for m in (fu, pairwise))
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_tables_of_different_widths_are_refused():
    with pytest.raises(ValueError, match="Incompatible dimension"):
        fu.cosine_similarity(np.ones((2, 3)), np.ones((2, 4)))
