from functools import partial

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score

from asv_bench.benchmarks.workloads.datasets import blobs, labelled_blobs
from fastunsup import GaussianMixture
from fastunsup_kernels.blocks.linear.moments import centered_moments
from fastunsup_kernels.methods.mixture.gaussian import Gaussians, expected_sums, first_origins
from fastunsup_kernels.runtime import read_only

from ..cases import BAD_MIXTURE, MAGNITUDES, ONE_ROW, WEIGHT_CHECKS, Case
from ..strategies import tables

KINDS = "full", "tied", "diag", "spherical"
every_kind = pytest.mark.parametrize("kind", KINDS)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ARRAYS = "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"

CASES = [
    Case(
        GaussianMixture,
        {"n_components": 3},
        out_of_range=(
            *BAD_MIXTURE,
            {"means_init": [[0]]},
            {"precisions_init": np.zeros((3, 4, 4))},
        ),
        expected_failed_checks=WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
        drawing=({"init_params": "random", "max_iter": 2},),
    ),
    Case(
        GaussianMixture,
        {"n_components": 3, "covariance_type": "diag"},
        expected_failed_checks=WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
        drawing=({"init_params": "random", "max_iter": 2},),
    ),
]
LONG_JOBS = [
    lambda X: GaussianMixture(len(X) // 500, init_params="random_from_data", tol=0.1).fit(X)
]


def start(X, k, kind, **options):
    d = X.shape[1]
    unit = {
        "full": [np.eye(d)] * k,
        "tied": np.eye(d),
        "diag": np.ones((k, d)),
        "spherical": np.ones(k),
    }
    given = {
        "weights_init": np.full(k, 1 / k),
        "means_init": X[:k],
        "precisions_init": np.array(unit[kind]) / 2,
    }
    return {
        "n_components": k,
        "covariance_type": kind,
        "tol": 0,
        "max_iter": 12,
        **given,
        **options,
    }


def matrices(model):
    (k, d), values = model.means_.shape, model.covariances_.astype(float)
    if model.covariance_type in ("full", "tied"):
        return np.broadcast_to(values, (k, d, d))
    return values.reshape(k, 1, -1) * np.eye(d)


@pytest.mark.any_width
@every_kind
@pytest.mark.parametrize(("n", "d", "k"), [(301, 1, 2), (1003, 6, 5), (2500, 19, 3), (4001, 3, 17)])
def test_every_iteration_is_scikit_learns(kind, n, d, k):
    pytest.importorskip("sklearn", "1.7")  # for `lower_bounds_`
    X = blobs(n, d, k)
    model, peer = (
        cls(**start(X, k, kind)).fit(X) for cls in (GaussianMixture, mixture.GaussianMixture)
    )
    np.testing.assert_allclose(model.lower_bounds_, peer.lower_bounds_, rtol=1e-10)
    assert np.diff(model.lower_bounds_).min() > -1e-12
    for name in ARRAYS:
        np.testing.assert_allclose(
            getattr(model, name), getattr(peer, name), atol=1e-8, err_msg=name
        )
    for name in "predict", "predict_proba", "score_samples", "score", "bic", "aic":
        np.testing.assert_allclose(
            getattr(model, name)(3 * X), getattr(peer, name)(3 * X), rtol=1e-6, atol=1e-300
        )


@pytest.mark.any_width
@given(tables(rows=(4, 150)), st.sampled_from(KINDS), st.integers(1, 4))
def test_scores_are_the_densities_of_the_fitted_gaussians(X, kind, k):
    model = GaussianMixture(
        k, covariance_type=kind, reg_covar=0.1 + 1e-4 * X.var(), random_state=0
    ).fit(X)
    parts = zip(model.weights_, model.means_.astype(float), matrices(model), strict=True)
    joint = [
        np.log(w) + stats.multivariate_normal(m, c).logpdf(X.astype(float)) for w, m, c in parts
    ]
    close = 1e-9 if X.dtype == float else 1e-2
    np.testing.assert_allclose(
        model.score_samples(X), special.logsumexp(joint, axis=0), rtol=close, atol=close
    )


@every_kind
def test_variance_far_from_the_origin(kind):
    X = np.float32([[20001], [20002], [20003]])
    for options in (
        {},
        {
            "means_init": [[0]],
            "precisions_init": start(X, 1, kind)["precisions_init"],
            "max_iter": 1,
        },
    ):
        model = GaussianMixture(covariance_type=kind, **options).fit(X)
        assert model.covariances_.dtype == np.float32
        assert model.covariances_.item() == pytest.approx(2 / 3 + 1e-6, rel=2e-7)


@every_kind
def test_tight_groups_that_lie_far_apart(kind):
    X = np.array([[-1e9 - 1], [-1e9 + 1], [1e9 - 1], [1e9 + 1]])
    model = GaussianMixture(**start(X, 2, kind, means_init=[[-5.0], [5.0]], max_iter=1)).fit(X)
    np.testing.assert_allclose(model.covariances_, 1 + 1e-6, rtol=1e-12)


@every_kind
def test_whole_weights_are_repeated_rows(kind):
    X, counts = blobs(400, 3, 3), np.random.default_rng(0).integers(0, 4, 400)
    weighted = GaussianMixture(**start(X, 3, kind)).fit(X, sample_weight=counts)
    repeated = GaussianMixture(**start(X, 3, kind)).fit(X.repeat(counts, axis=0))
    for name in (*ARRAYS, "lower_bounds_"):
        np.testing.assert_allclose(getattr(weighted, name), getattr(repeated, name), atol=1e-9)
    assert weighted.bic(X, counts) == pytest.approx(repeated.bic(X.repeat(counts, axis=0)))


@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_finds_planted_groups(init):
    X, y = labelled_blobs(600, 2, 2, spread=9, seed=3)
    model = GaussianMixture(2, init_params=init, n_init=4, tol=1e-9, max_iter=3000, random_state=0)
    assert adjusted_rand_score(y, model.fit_predict(X)) == 1
    assert model.converged_


def test_a_warm_start_goes_on_where_the_last_fit_stopped():
    X = blobs(500, 3, 3)
    model = GaussianMixture(**start(X, 3, "full", max_iter=6), warm_start=True).fit(X).fit(X)
    np.testing.assert_array_equal(
        model.means_, GaussianMixture(**start(X, 3, "full")).fit(X).means_
    )
    for changes, cause in (
        ({"covariance_type": "diag"}, "covariance_type"),
        ({"n_components": 2}, "n_components"),
    ):
        with pytest.raises(ValueError, match=cause):
            model.set_params(
                **changes, means_init=None, weights_init=None, precisions_init=None
            ).fit(X)


@every_kind
def test_samples_have_the_fitted_moments(kind):
    X = blobs(900, 3, 2, spread=9) @ [[1, 1, 0], [0, 2, 0], [0, 0, 3]]
    model = GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    rows, labels = model.sample(100_000)
    for c in range(2):
        assert (labels == c).mean() == pytest.approx(model.weights_[c], abs=0.01)
        np.testing.assert_allclose(rows[labels == c].mean(axis=0), model.means_[c], atol=0.06)
        np.testing.assert_allclose(np.cov(rows[labels == c].T), matrices(model)[c], atol=0.2)


def test_a_model_assembled_by_hand_may_have_lower_triangular_factors():
    X, model, covariance = blobs(20, 6, 1), GaussianMixture(), np.cov(blobs(50, 6, 3).T)
    model.weights_, model.means_ = np.ones(1), X[:1]
    model.precisions_cholesky_ = np.linalg.cholesky(np.linalg.inv(covariance))[None]
    np.testing.assert_allclose(
        model.score_samples(X), stats.multivariate_normal(X[0], covariance).logpdf(X)
    )
    with pytest.raises(ValueError, match="do not suit 5 features"):
        model.predict(X[:, :5])


def test_a_component_without_rows_stays_where_it_was():
    X = blobs(99, 2, 1)
    model = GaussianMixture(**start(X, 2, "full", means_init=[[0, 0], [1e3, 1e3]])).fit(X)
    np.testing.assert_array_equal(model.means_[1], 1e3)
    assert model.weights_[1] < 1e-15


def test_a_collapsed_component_is_an_error_without_regularisation():
    with pytest.raises(ValueError, match="raise reg_covar"):
        GaussianMixture(2, reg_covar=0).fit([[0], [0], [5], [6]])


def test_verbose_prints_at_its_interval(capsys):
    X = blobs(99, 2, 2)
    GaussianMixture(**start(X, 2, "diag"), verbose=1, verbose_interval=5).fit(X)
    assert capsys.readouterr().out.count("Iteration") == 2


@pytest.mark.any_width
@given(tables(rows=(21, 300)), st.integers(16, 21))
def test_one_origin_for_all_components_gives_the_moments_of_their_own(X, k):
    X, random = read_only(X), np.random.default_rng(k)
    means, weights = X[:k].astype(float), read_only(random.integers(3, size=len(X)) / 2)
    factors = np.full((k, 1, X.shape[1]), 1 / (1 + X.std(dtype=float)))
    model = Gaussians(*map(read_only, (np.full(k, 1 / k), means, factors)))
    origins = first_origins(model, False)
    assume(len(origins) == 1)
    sum_about = partial(expected_sums, X, weights, model, full=False)
    found = centered_moments(sum_about, origins, False)[0]
    squares = np.square((X[:, None] - means) * factors[:, 0]).sum(axis=2)
    shares = special.softmax(-squares / 2, axis=1) * weights[:, None]
    for c in np.flatnonzero(shares.sum(axis=0) > 1e-3):
        mean = np.average(X, 0, shares[:, c])
        np.testing.assert_allclose(found.mean[c], mean, rtol=1e-9, atol=1e-9)
        scatter = shares[:, c] @ np.square(X - mean)
        np.testing.assert_allclose(found.scatter[c], scatter, rtol=1e-8, atol=1e-5)


def test_a_component_without_rows_stays_where_it_is_among_close_ones():
    X, weights = np.random.default_rng(0).normal(size=(200, 2)), (np.arange(17) != 2) / 16
    model = GaussianMixture(**start(X, 17, "diag", weights_init=weights, max_iter=1)).fit(X)
    np.testing.assert_array_equal(model.means_[2], X[2])
