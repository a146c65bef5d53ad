"""A column that totals others adds nothing, whatever the units."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from fastunsup import GaussianMixture


def amounts(gap, units, n=600):
    """Two groups, of which one is wider, and a last column that totals the others."""
    y = np.arange(n) % 2
    parts = np.random.default_rng(0).normal(5 + gap * y[:, None], 1 + y[:, None], (n, 2)) * units
    return np.column_stack([parts, parts.sum(axis=1)]), y


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("units", [1, 1e2, 1e4, 3e5, 1e9, 1e14])
@pytest.mark.parametrize("whole", [False, True])
def test_plain_groups_are_found(whole, units, dtype, kind):
    X, y = amounts(20, units)
    if whole:
        X = X.round()
        X[:, 2] = X[:, 0] + X[:, 1]
    model = GaussianMixture(2, covariance_type=kind, random_state=0)
    assert adjusted_rand_score(y, model.fit_predict(X.astype(dtype))) == 1
    assert model.converged_


@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("units", [1, 1e2, 1e3, 1e4, 3e5, 1e9, [1e9, 1e7]])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_overlapping_groups_get_the_probabilities_of_the_parts_alone(order, units, dtype, kind):
    X, y = amounts(3, np.array(units))
    X = X.astype(dtype)

    def fitted(rows):
        rows64 = rows.astype(float)
        spherical = np.diag(1 / rows64.var(axis=0))
        return GaussianMixture(
            2,
            covariance_type=kind,
            means_init=[rows64[y == c].mean(axis=0) for c in range(2)],
            weights_init=[0.5, 0.5],
            precisions_init=spherical if kind == "tied" else [spherical] * 2,
            tol=1e-7,
            max_iter=500,
        ).fit(rows)

    model, peer = fitted(X[:, order]), fitted(X[:, :2])
    np.testing.assert_allclose(
        model.predict_proba(X[:, order]), peer.predict_proba(X[:, :2]), atol=0.02
    )
    assert model.score(X[:, order]) == pytest.approx(model.lower_bound_, abs=0.01)


@pytest.mark.parametrize("units", [1e2, 1e3, 3e5, 1e12])
def test_the_criterion_counts_the_groups(units):
    X, _ = amounts(20, units)
    assert np.argmin([GaussianMixture(k, random_state=0).fit(X).bic(X) for k in range(1, 5)]) == 1


def test_a_row_that_does_not_add_up_is_the_least_likely():
    X, _ = amounts(20, 3e5)
    model = GaussianMixture(2, random_state=0).fit(X)
    X[7, 2] += 1000
    assert model.score_samples(X).argmin() == 7


def test_a_component_of_few_rows_in_large_units():
    X = np.random.default_rng(0).normal(size=(303, 6)) * 1e7
    X[:3] += 1e9
    labels = GaussianMixture(2, random_state=0).fit_predict(X)
    assert adjusted_rand_score(np.arange(303) < 3, labels) == 1


def test_a_small_but_real_difference_of_columns_is_kept():
    random = np.random.default_rng(0)
    starts = random.normal(1.7e9, 1e7, 1000)
    durations = random.normal(100, 30, 1000)
    factor = GaussianMixture().fit(np.c_[starts, starts + durations]).precisions_cholesky_[0]
    assert 1 / factor[1, 1] == pytest.approx(durations.std(), rel=0.01)
