import numpy as np
import pytest
from sklearn import mixture

from fastunsup import BayesianGaussianMixture, adjusted_rand_score

from ..cases import MAGNITUDES, ONE_ROW, WEIGHT_CHECKS, Case, groups

CASES = [
    Case(
        BayesianGaussianMixture,
        {"n_components": 3},
        out_of_range=(
            {"degrees_of_freedom_prior": 2},
            {"mean_prior": [1]},
            {"covariance_prior": 2},
        ),
        expected_failed_checks=WEIGHT_CHECKS,
        refuses=MAGNITUDES | ONE_ROW,
        most_rows=1500,
    )
]
X = groups(300, 3) * 0.5 + 3 * np.random.default_rng(0).normal(size=(300, 3))
STATE = (
    "weights_ means_ covariances_ precisions_ precisions_cholesky_ weight_concentration_ "
    "mean_precision_ degrees_of_freedom_ covariance_prior_ mean_prior_ lower_bound_"
)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("d", [1, 3])
def test_iterations_are_scikit_learns(kind, prior, d):
    options = {"covariance_type": kind, "weight_concentration_prior_type": prior, "tol": 0}
    options |= {"n_components": 4, "warm_start": True, "random_state": 0, "max_iter": 1}
    ours, theirs = (
        cls(**options).fit(X[:, :d])
        for cls in (BayesianGaussianMixture, mixture.BayesianGaussianMixture)
    )
    for name in STATE.split():
        setattr(theirs, name, getattr(ours, name))
    for model in ours, theirs:
        model.set_params(max_iter=6).fit(X[:, :d])
    for name in STATE.split():
        if name != "lower_bound_":  # if tied, scikit-learn's is an array of one
            assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), 1e-7, 1e-9, name)
    for method in "score_samples", "predict_proba":
        found, expected = (getattr(model, method)(X[:, :d] * 9) for model in (ours, theirs))
        np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("init", ["kmeans", "random_from_data"])
@pytest.mark.parametrize("planted", [1, 3])
def test_spare_components_are_left_empty(planted, init):
    labels = np.arange(900) % planted
    rows = np.random.default_rng(0).normal(size=(900, 3)) + 20 * np.eye(3)[labels]
    model = BayesianGaussianMixture(n_components=8, init_params=init, max_iter=2000, random_state=0)
    model.set_params(n_init=3)  # a third of the starts end in a local optimum
    assert adjusted_rand_score(labels, model.fit_predict(rows)) == 1
    assert (model.weights_ > 0.01).sum() == planted
    assert np.diff(model.lower_bounds_).min() > -1e-6


def test_constant_and_summed_columns_are_fitted():
    rows = np.c_[groups(), np.full(150, 7), groups().sum(axis=1)] * 1e6
    model = BayesianGaussianMixture(n_components=3, max_iter=500, random_state=0)
    assert adjusted_rand_score(np.arange(150) % 3, model.fit_predict(rows)) == 1


def test_weights_are_repeated_rows():
    rows, weights = groups(), np.arange(150) % 4
    model = BayesianGaussianMixture(
        n_components=3, weight_concentration_prior_type="dirichlet_distribution", random_state=0
    )
    assert model.fit(rows, sample_weight=weights).lower_bound_ == pytest.approx(
        model.fit(rows.repeat(weights, axis=0)).lower_bound_
    )
