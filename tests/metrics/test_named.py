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


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "haversine"])
def test_distances_are_scikit_learns(metric):
    X = fit_for(metric, np.random.default_rng(0).normal(size=(40, 5)))
    for tables in (X,), (X[:9], X[9:]):
        found, expected = (getattr(m, f"{metric}_distances")(*tables) for m in (fu, pairwise))
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_tables_of_different_widths_are_refused():
    with pytest.raises(ValueError, match="Incompatible dimension"):
        fu.cosine_similarity(np.ones((2, 3)), np.ones((2, 4)))
