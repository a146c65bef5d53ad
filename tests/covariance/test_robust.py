from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import covariance

from fastunsup import EllipticEnvelope, MinCovDet
from fastunsup_kernels.methods.concentration import concentrate, from_starts

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import RANDOM

_REFUSED = MAGNITUDES | ONE_ROW | dict.fromkeys(["constant", "zero"], "all alike")
CASES = [
    Case(kind, out_of_range=({"support_fraction": 0},), refuses=_REFUSED, most_rows=200)
    for kind in (MinCovDet, EllipticEnvelope)
]


def contaminated(n, d, share, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    X[: int(share * n)] += 12 / np.sqrt(d)
    return X @ random.normal(size=(d, d))


def log_determinant(rows):
    return np.linalg.slogdet(np.atleast_2d(np.cov(rows.T, bias=True)))[1]


@pytest.mark.any_width
@given(st.sampled_from([1, 2, 5, 9, 19]), st.integers(45, 170), RANDOM)
def test_a_step_fits_the_rows_nearest_to_the_last_fit(d, n, random):
    X, h = random.normal(size=(n, d)), n // 2 + 9
    X[n - 9 :] = X[:9]
    starts = np.array([np.arange(h - 9), np.arange(h - 9) + 3])
    found = from_starts(X, np.ones(d), starts, h, 0)
    supports = concentrate(X, np.ones(d), found, h, 1)
    for s, start in enumerate(starts):
        gaps = X - X[start].mean(axis=0)
        distances = (gaps @ np.linalg.inv(np.atleast_2d(np.cov(X[start].T))) * gaps).sum(axis=1)
        nearest = np.sort(np.argsort(distances.round(9), kind="stable")[:h])
        np.testing.assert_array_equal(np.flatnonzero(supports[s]), nearest)
        assert found.log_determinants[s] == pytest.approx(log_determinant(X[nearest]))
        white = (X[nearest] - found.means[s]) @ found.factors[s].T
        np.testing.assert_allclose(white.T @ white / h, np.eye(d), atol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_the_best_of_all_subsets_is_found(d):
    X = contaminated(12, d, 0.2)
    support = MinCovDet(random_state=0).fit(X).raw_support_
    least = min(log_determinant(X[list(rows)]) for rows in combinations(range(12), support.sum()))
    assert log_determinant(X[support]) == pytest.approx(least)


@pytest.mark.parametrize("n", [150, 700])
def test_the_estimate_is_at_least_as_tight_as_scikit_learns_and_agrees(n):
    pytest.importorskip("sklearn", "1.8")  # before which it is not consistent for Gaussian rows
    X = contaminated(n, 3, 0.15)
    ours, theirs = (kind(random_state=0).fit(X) for kind in (MinCovDet, covariance.MinCovDet))
    assert log_determinant(X[ours.raw_support_]) <= log_determinant(X[theirs.raw_support_]) + 1e-3
    raw = covariance.EmpiricalCovariance().fit(X[ours.raw_support_])
    np.testing.assert_allclose(ours.raw_covariance_, raw.covariance_)
    theirs.support_, theirs.dist_ = ours.raw_support_, raw.mahalanobis(X)
    theirs.correct_covariance(X)
    theirs.reweight_covariance(X)
    for name in "support_", "location_", "covariance_", "precision_":
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_allclose(ours.dist_, theirs.mahalanobis(X))
    assert ours.score(X) == pytest.approx(theirs.score(X))
    for norm in "frobenius", "spectral":
        assert ours.error_norm(np.eye(3), norm) == pytest.approx(theirs.error_norm(np.eye(3), norm))


@pytest.mark.parametrize(("n", "d"), [(200, 4), (4000, 6)])
def test_two_fifths_of_outliers_in_one_lump_are_all_flagged(n, d):
    labels = EllipticEnvelope(contamination=0.4, random_state=0).fit_predict(
        contaminated(n, d, 0.4)
    )
    np.testing.assert_array_equal(labels == -1, np.arange(n) < 0.4 * n)


def test_gaussian_rows_keep_their_covariance():
    model = MinCovDet(random_state=0).fit(np.random.default_rng(0).normal(size=(8000, 3)))
    np.testing.assert_allclose(model.covariance_, np.eye(3), atol=0.05)
    assert model.support_.mean() == pytest.approx(0.975, abs=0.01)


def test_units_and_a_sentinel_change_nothing():
    X = contaminated(300, 3, 0.1)
    X[0, 1] = 1e12
    plain, scaled = (MinCovDet(random_state=0).fit(X * unit) for unit in (1, [1e-9, 1, 1e9]))
    np.testing.assert_allclose(scaled.dist_, plain.dist_, rtol=1e-6)
    assert not plain.support_[:30].any()


def test_a_summed_column_adds_nothing_and_a_mostly_zero_one_still_counts():
    X = contaminated(300, 2, 0.1)
    with pytest.warns(UserWarning, match="not full rank"):
        model = MinCovDet(random_state=0).fit(np.c_[X, X.sum(axis=1)])
    assert not model.support_[:30].any()
    rare = (np.arange(300) % 5 == 0) * 1.0
    rare[-1] = 50
    assert MinCovDet(random_state=0).fit(np.c_[X, rare]).dist_.argmax() == 299


def test_outliers_cannot_hide_in_a_column_that_is_mostly_zero():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 3))
    X[:, 2] *= random.random(500) < 0.3
    X[:60, 2] = 1000
    model = EllipticEnvelope(contamination=0.12, random_state=0).fit(X)
    assert not model.support_[:60].any()
    assert (model.predict(X[:60]) == -1).all()
