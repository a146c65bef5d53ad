import warnings

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn import decomposition

from fastunsup import NMF

from ..cases import Case
from ..strategies import DTYPES, RANDOM

CASES = [
    Case(
        NMF,
        {"n_components": 3, "tol": 0, "max_iter": 20},
        out_of_range=({"n_components": 0}, {"beta_loss": 1}, {"init": "custom"}),
        shift_invariant=False,
        counts=True,
        drawing=({"init": "nndsvdar"},),
        most_rows=1500,
    )
]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
_random = np.random.default_rng(0)
PARTS = np.kron(np.eye(4), np.ones(10)) * (0.5 + _random.random(40))
AMOUNTS = _random.exponential(size=(300, 4)) * (_random.random((300, 4)) < 0.5)


@pytest.mark.any_width
@given(
    st.tuples(st.integers(2, 80), st.sampled_from([2, 7, 131]), st.sampled_from([1, 3, 9, 17])),
    st.sampled_from([("cd", 2), ("mu", 2), ("mu", 1), ("mu", 1.5), ("mu", 2.5), ("mu", 0)]),
    st.sampled_from([0.2, 1]),
    st.sampled_from([0.0, 0.01]),
    RANDOM,
)
def test_steps_are_scikit_learns(sizes, method, density, alpha, random):
    (n, d, k), (solver, beta) = sizes, method
    X = (1 + random.integers(3, size=(n, d))) * (random.random((n, d)) < (density if beta else 1))
    X[0, 0] = 1
    W, H = 0.1 + random.random((n, k)), 0.1 + random.random((k, d))
    options = {"solver": solver, "beta_loss": beta, "max_iter": 3, "tol": 0, "init": "custom"}
    options |= {"alpha_W": alpha, "l1_ratio": 0.3, "shuffle": True, "random_state": 0}
    ours = NMF(k, **options).fit(X, W=W, H=H)
    # A spare component's amounts can be zero but for rounding, by which the next sweep divides.
    # Such a fit is no reference: scikit-learn's own changes with the last bits of its start.
    starts = [W.copy(), *(W * (1 + 1e-15 * random.normal(size=(16, n, k))))]
    theirs, *nudged = (
        decomposition.NMF(k, **options).fit(X * 1.0, W=start, H=H.copy()).components_
        for start in starts
    )
    assume(np.allclose(nudged, theirs, rtol=1e-6, atol=1e-7))
    np.testing.assert_allclose(ours.components_, theirs, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(("n", "d", "k", "seed"), [(6, 7, 17, 157), (7, 2, 3, 505)])
def test_rounding_revives_no_component_whose_amounts_fall_to_zero(n, d, k, seed):
    random = np.random.default_rng(seed)
    X = (1.0 + random.integers(3, size=(n, d))) * (random.random((n, d)) < 0.2)
    X[0, 0] = 1
    W, H = 0.1 + random.random((n, k)), 0.1 + random.random((k, d))
    options = {"max_iter": 3, "tol": 0, "init": "custom", "shuffle": True, "random_state": 0}
    ours = NMF(k, **options).fit(X, W=W, H=H)
    theirs = decomposition.NMF(k, **options).fit(X, W=W, H=H)
    np.testing.assert_allclose(ours.components_, theirs.components_, rtol=1e-6, atol=1e-7)


@pytest.mark.any_width
@pytest.mark.parametrize(("n", "d", "k"), [(9001, 3, 2), (2501, 30, 6), (45, 1000, 9)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_many_blocks_of_narrow_rows_and_wide_rows_stop_where_scikit_learn_does(n, d, k, dtype):
    random = np.random.default_rng(0)
    X, W, H = random.integers(9, size=(n, d)), random.random((n, k)), random.random((k, d))
    options = {"init": "custom", "tol": 0.02, "alpha_W": 0.01, "alpha_H": 0.002, "l1_ratio": 0.5}
    ours = NMF(k, **options).fit(X.astype(dtype), W=W, H=H)
    theirs = decomposition.NMF(k, **options).fit(X * 1.0, W=W, H=H)
    assert ours.n_iter_ == theirs.n_iter_ > 1
    tolerance = 1e-3 if dtype == "f4" else 1e-8
    np.testing.assert_allclose(ours.components_, theirs.components_, tolerance, tolerance)


@given(st.integers(1, 30), st.integers(1, 9), DTYPES, RANDOM)
def test_transform_solves_each_rows_least_squares(n, k, dtype, random):
    model = NMF(k, max_iter=9).fit(random.random((40, 21)).astype(dtype))
    X = random.integers(3, size=(n, 21)).astype(dtype)
    expected = [optimize.nnls(model.components_.T, row)[0] for row in X]
    np.testing.assert_allclose(model.transform(X), expected, atol=1e-4 if dtype == "f4" else 1e-5)


@pytest.mark.parametrize("beta", [2, 1, 1.5, 0.5, 0])
@pytest.mark.parametrize("init", ["nndsvda", "nndsvdar", "random"])
def test_the_error_is_that_of_the_result_and_no_worse_than_scikit_learns(beta, init):
    X = np.random.default_rng(0).poisson(9 * AMOUNTS[:60] @ PARTS) + (beta <= 0.0)
    options = {"solver": "cd" if beta == 2 else "mu", "beta_loss": beta, "init": init}
    model = NMF(4, random_state=0, **options)
    W = model.fit_transform(X)
    true = decomposition._nmf._beta_divergence(X, W, model.components_, beta, True)
    assert model.reconstruction_err_ == pytest.approx(true)
    peer = decomposition.NMF(4, random_state=0, **options).fit(X)
    assert model.reconstruction_err_ < 1.005 * peer.reconstruction_err_


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_planted_parts_are_found_in_any_units(unit, form):
    X = AMOUNTS @ PARTS * unit
    model = NMF(4).fit(form(X))
    assert np.corrcoef(PARTS, model.components_)[:4, 4:].max(axis=1).min() > 0.999
    assert model.reconstruction_err_ < 1e-2 * np.linalg.norm(X)


def test_the_callers_factors_are_not_written_to_and_negatives_are_named():
    W, H = AMOUNTS + 1, PARTS + 1
    model = NMF(init="custom").fit(AMOUNTS @ PARTS, W=W, H=H)
    np.testing.assert_array_equal(W, AMOUNTS + 1)
    np.testing.assert_array_equal(H, PARTS + 1)
    with pytest.raises(ValueError, match=r"Negative values .* -2"):
        model.transform(np.full((1, 40), -2))


@pytest.mark.parametrize("unit", [1e3, 1e9])
@pytest.mark.parametrize(("solver", "share"), [("cd", 0.005), ("mu", 0.03)])
def test_large_units_do_not_end_the_fit_early(unit, solver, share):
    random = np.random.default_rng(0)
    X = random.random((200, 3)) @ random.random((3, 12)) * unit
    with warnings.catch_warnings(action="ignore"):
        assert NMF(3, solver=solver).fit(X).reconstruction_err_ < share * np.linalg.norm(X)


def test_an_empty_choice_of_components_is_refused():
    model = NMF(1, solver="mu", beta_loss=1).fit(np.ones((4, 3)))
    model.components_ = model.components_[:0]
    with pytest.raises(ValueError, match="components have shape"):
        model.transform(np.ones((4, 3)))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("d", "k"), [(3, 1), (17, 5), (130, 9)])
def test_a_few_rows_get_the_amounts_that_they_get_among_many(d, k, dtype):
    X = np.random.default_rng(d).random((100, d)).astype(dtype)
    model = NMF(k, alpha_W=1e-3, l1_ratio=0.3, tol=0, max_iter=20, random_state=0).fit(X)
    for n in 1, 5, 16:
        np.testing.assert_array_equal(model.transform(X[:n]), model.transform(X)[:n])
