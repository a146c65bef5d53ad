"""Singular values that lie so close together that the iteration turns to a polynomial."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from fastunsup import PCA, TruncatedSVD
from fastunsup._linalg import eigen
from fastunsup._linalg.chebyshev import Chebyshev, amplifying_degree, recur_by_product


@pytest.fixture
def polynomials(monkeypatch):
    used, real = [], eigen._by_polynomial
    monkeypatch.setattr(eigen, "_by_polynomial", lambda *args: used.append(args) or real(*args))
    return used


def lattice(*sides):
    """A grid's adjacency matrix, and its singular values from the greatest down."""
    graph, values = sparse.csr_array((1, 1)), np.zeros(1)
    for side in sides:
        graph = sparse.kronsum(graph, sparse.eye_array(side, k=1) + sparse.eye_array(side, k=-1))
        values = np.add.outer(values, 2 * np.cos(np.arange(1, side + 1) * np.pi / (side + 1)))
    return sparse.csr_array(graph), np.sort(abs(values), None)[::-1]


@pytest.mark.parametrize("unit", [1, 1e-40, 1e40])
@pytest.mark.parametrize(("sides", "k"), [((40, 40), 10), ((1500,), 3), ((31, 47), 25)])
def test_a_grid_gets_its_known_singular_values(sides, k, unit, polynomials):
    graph, values = lattice(*sides)
    model = TruncatedSVD(k).fit(graph * unit)
    V = model.components_.T
    assert polynomials
    assert_allclose(model.singular_values_ / unit, values[:k], rtol=1e-12)
    assert_allclose(graph @ (graph @ V), V * values[:k] ** 2, atol=1e-9)
    assert_allclose(V.T @ V, np.eye(k), atol=1e-12)


def test_a_value_that_repeats_more_often_than_a_block_is_wide_is_found_each_time(polynomials):
    graph, values = lattice(150)
    found = TruncatedSVD(14).fit(sparse.block_diag([graph] * 6, "csr")).singular_values_
    assert polynomials
    assert_allclose(found, values.repeat(6)[:14], rtol=1e-12)


def test_centred_components_are_those_of_the_dense_table(polynomials):
    graph = lattice(23, 27)[0]
    values = np.linalg.svd(graph.toarray() - graph.mean(axis=0), compute_uv=False)
    assert_allclose(PCA(5).fit(graph).singular_values_, values[:5], rtol=1e-12)
    assert polynomials


def test_the_polynomial_is_chebyshevs():
    degree = amplifying_degree(0.1 / 1.95)
    values, polynomial = np.linspace(-1, 3, 11)[:, None], Chebyshev(-1.0, 2.9, degree)
    found = polynomial.times(
        lambda *args: recur_by_product(values.__mul__, *args), np.ones((11, 3))
    )
    expected = np.polynomial.Chebyshev.basis(polynomial.degree, (-1, 2.9))(values)
    assert_allclose(found, expected.repeat(3, axis=1), atol=1e-11)
    assert 40 <= found[-1, 0] < 60
