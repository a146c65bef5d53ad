import numpy as np
from hypothesis import given

from fastunsup_kernels.select import percentiles

from ..strategies import tables


@given(tables(rows=(1, 300)))
def test_percentiles_are_numpys(X):
    percents = 0, 25, 25.1, 50, 90, 100
    expected = np.percentile(X.astype(float), percents, axis=0)
    np.testing.assert_allclose(percentiles(X, *percents), expected, atol=1e-9)
    np.testing.assert_allclose(percentiles(X[:, 0].copy(), *percents), expected[:, 0], atol=1e-9)
