from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastunsup._data.validation import check_rows, check_weights
from fastunsup._linalg.eigen import leading_of_matrix
from fastunsup._linalg.moments import column_moments
from fastunsup._linalg.products import project, squared_errors
from fastunsup_kernels.blocks.linear.moments import merge, moments
from fastunsup_kernels.blocks.linear.symmetric import STRIP, symmetric_product

from .. import naive
from ..strategies import RANDOM, tables, tolerance

pytestmark = pytest.mark.any_width


def weights_for(X, random):
    given = (
        random.integers(0, 4, len(X)) + (np.arange(len(X)) == 0) if random.random() < 0.6 else None
    )
    return check_weights(given, len(X))


@given(tables(rows=(1, 300)), RANDOM)
def test_moments_are_the_two_pass_ones(X, random):
    weights, rows = weights_for(X, random), check_rows(X).X
    weight, mean, scatter = naive.moments(X, weights)
    close = {"rtol": 1e-9, "atol": 1e-12 * scatter.max()}
    for found in (
        moments(rows, weights, True),
        moments(rows, weights, True, np.arange(len(X))[::-1].copy()),
    ):
        assert found.weight == weight
        np.testing.assert_allclose(found.mean, mean, rtol=1e-12, atol=1e-10)
        np.testing.assert_allclose(found.scatter, scatter, **close)
    for table in rows, check_rows(sparse.csr_array(X), accept_sparse=True).X:
        np.testing.assert_allclose(
            column_moments(table, weights).scatter, scatter.diagonal(), **close
        )


@given(tables(rows=(2, 60)), RANDOM)
def test_merged_moments_are_those_of_all_rows(X, random):
    weights, rows, cut = weights_for(X, random), check_rows(X).X, random.integers(1, len(X))
    found = merge(
        *(moments(rows[part], weights[part], True) for part in (slice(cut), slice(cut, None)))
    )
    scatter = naive.moments(X, weights)[2]
    np.testing.assert_allclose(found.scatter, scatter, rtol=1e-9, atol=1e-11 * scatter.max())


def test_an_origin_among_weightless_rows_is_replaced():
    X, weights = np.full((300, 2), 1e12), np.zeros(300)
    X[1:4], weights[1:4] = [[0.1, 1], [0.1, 2], [0.1, 3]], 1
    found = moments(check_rows(X).X, check_weights(weights, 300), True)
    np.testing.assert_allclose(found.scatter, [[0, 0], [0, 2]], atol=1e-30)


def test_many_features_and_blocks_of_rows():
    X = np.random.default_rng(0).normal(size=(3001, 203)) + 1e4
    for dtype, error in (np.float64, 1e-8), (np.float32, 2e-3):
        rows = check_rows(X.astype(dtype)).X
        found = moments(rows, check_weights(None, 1), True, dtype=dtype)
        np.testing.assert_allclose(found.scatter, np.cov(rows.T.astype(float)) * 3000, atol=error)


@given(tables(), st.integers(0, 37), RANDOM)
def test_projections_and_their_errors(X, k, random):
    d, wide = X.shape[1], X.astype(float)
    encoder, decoder = random.normal(size=(2, k, d)).astype(X.dtype)
    units, codes = random.random(d + k), (wide - wide[0]) @ encoder.T
    errors = ((np.hstack([wide - wide[0] - codes @ decoder, codes]) * units) ** 2).sum(axis=1)
    for table in X, sparse.csr_array(X):
        rows, close = check_rows(table, accept_sparse=True), 10 * tolerance(X.dtype)
        np.testing.assert_allclose(
            project(rows, X[0], encoder), codes, atol=close * np.abs(X).max()
        )
        np.testing.assert_allclose(
            squared_errors(rows, X[0], encoder, decoder, units),
            errors,
            rtol=close,
            atol=close * errors.max(),
        )


@pytest.mark.parametrize(("n", "k"), [(1, 1), (33, 3), (515, 8), (1101, 19)])
def test_a_symmetric_product_reads_nothing_below_its_strips(n, k):
    random = np.random.default_rng(n)
    S = np.cov(random.normal(size=(n, 9))).reshape(n, n)
    V = random.normal(size=(n, k))
    strips = np.arange(n) // STRIP
    np.testing.assert_allclose(
        symmetric_product(np.where(strips[:, None] <= strips, S, np.nan), V), S @ V, atol=1e-11
    )


SPECTRA = {
    "flat": np.linspace(2, 1.9, 600),
    "repeated": np.r_[np.full(20, 5.0), np.full(30, 2.0), np.linspace(1, 0, 550)],
    "all equal": np.ones(600),
    "low rank": np.r_[3.0, 2, 1, np.zeros(597)],
    "zero": np.zeros(600),
    "steep": 0.3 ** np.arange(600),
    "indefinite": np.linspace(1, -9, 600),
}


@pytest.mark.parametrize("k", [1, 25])
@pytest.mark.parametrize("name", SPECTRA)
def test_the_iteration_finds_the_leading_eigenpairs(name, k):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(600, 600)))[0]
    for S in basis * SPECTRA[name] @ basis.T, np.diag(SPECTRA[name]):
        values, vectors = leading_of_matrix(S, k)
        np.testing.assert_allclose(values, SPECTRA[name][:k], atol=1e-12)
        np.testing.assert_allclose(vectors @ vectors.T, np.eye(k), atol=1e-12)
        np.testing.assert_allclose(vectors @ S, values[:, None] * vectors, atol=1e-9)


@pytest.mark.any_width
@given(RANDOM, st.integers(1, 12), st.integers(1, 6), st.integers(1, 5))
def test_sparse_rows_near_a_far_origin_keep_their_digits(random, n, d, k):
    X = random.normal(size=(n, d + 1)) * (random.random((n, d + 1)) < 0.5)
    origin, encoder = random.normal(size=d + 1), random.normal(size=(k, d + 1))
    origin[0] = 1e15
    X[:, 0] = 1e15 + random.integers(100, size=n)
    exact = np.vectorize(Fraction, otypes=[object])
    expected = ((exact(X) - exact(origin)) @ exact(encoder).T).astype(float)
    rows = check_rows(sparse.csr_array(X), accept_sparse=True)
    np.testing.assert_allclose(project(rows, origin, encoder), expected, atol=1e-12)
