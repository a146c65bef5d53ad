import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning

from fastunsup import FastICA
from fastunsup_kernels.methods.independence import CUBE, EXP, LOGCOSH, contrast_means

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import FEATURES, RANDOM

CASES = [
    Case(
        FastICA,
        {"n_components": 2, "tol": 0.5},
        out_of_range=({"n_components": 0}, {"w_init": np.eye(3)}),
        refuses=MAGNITUDES | ONE_ROW | dict.fromkeys(["constant", "zero"], "alike"),
    )
]
_random = np.random.default_rng(0)
SOURCES = np.c_[_random.laplace(size=(3000, 2)), _random.random((3000, 2))]
X = SOURCES @ _random.normal(size=(4, 4)) + 5
DERIVATIVES = {
    LOGCOSH: lambda x: (np.tanh(1.5 * x), 1.5 / np.cosh(np.clip(1.5 * x, -99, 99)) ** 2),
    EXP: lambda x: (x * np.exp(-x * x / 2), (1 - x * x) * np.exp(-x * x / 2)),
    CUBE: lambda x: (x**3, 3 * x * x),
}


@pytest.mark.any_width
@given(st.integers(1, 300), FEATURES, st.integers(1, 9), st.sampled_from([*DERIVATIVES]), RANDOM)
def test_means_are_those_of_the_contrasts_derivatives(n, d, k, contrast, random):
    Z, W = random.standard_t(2, (n, d)), random.normal(size=(k, d))
    first, second = DERIVATIVES[contrast](W @ Z.T)
    slopes, curvatures = contrast_means(Z, W, contrast, 1.5)
    np.testing.assert_allclose(slopes, first @ Z / n, atol=1e-10 * max(np.abs(slopes).max(), 1))
    np.testing.assert_allclose(curvatures, second.mean(axis=1), atol=1e-10)


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
@pytest.mark.parametrize("whiten", ["unit-variance", "arbitrary-variance"])
@pytest.mark.parametrize("fun", ["logcosh", "exp", lambda x: (x**3, (3 * x * x).mean(axis=-1))])
def test_the_fit_is_scikit_learns(algorithm, whiten, fun):
    options = {"algorithm": algorithm, "whiten": whiten, "fun": fun, "random_state": 0}
    ours, theirs = (kind(**options).fit(X) for kind in (FastICA, decomposition.FastICA))
    for name in "components_", "mixing_", "whitening_", "mean_", "n_iter_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-7)
    np.testing.assert_allclose(ours.inverse_transform(ours.transform(X)), X)


def test_sources_are_recovered_beside_repeated_and_constant_columns_in_any_units():
    found = FastICA(random_state=0).fit_transform(
        np.c_[X, X[:, 0], np.ones(3000)] * 10.0 ** np.arange(-6, 6, 2)
    )
    assert found.shape == SOURCES.shape
    assert np.abs(np.corrcoef(SOURCES.T, found.T)[:4, 4:]).max(axis=1).min() > 0.995


def test_gaussian_noise_has_no_sources_to_converge_to():
    with pytest.warns(ConvergenceWarning, match="Gaussian"):
        FastICA(random_state=0).fit(np.random.default_rng(0).normal(size=(2000, 20)))
