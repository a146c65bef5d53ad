"""EM must leave a start whose components are alike, or say that it did not."""

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score

from fastunsup import BinomialMixture, GaussianMixture

KINDS = "full", "tied", "diag", "spherical"


def answers(n, d, contrast=0.25):
    y = np.arange(n) % 2
    chances = 0.5 + np.where(y, contrast, -contrast)[:, None]
    return (np.random.default_rng(0).random((n, d)) < chances).astype(int)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("n", "d", "contrast"), [(3000, 8, 0.25), (50_000, 20, 0.12)])
def test_random_responsibilities_lead_to_the_classes(n, d, contrast, seed):
    model = BinomialMixture(2, init_params="random", random_state=seed)
    found = np.sort(model.fit(answers(n, d, contrast)).probabilities_.mean(axis=1))
    np.testing.assert_allclose(found, [0.5 - contrast, 0.5 + contrast], atol=0.03)
    assert model.converged_


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("offset", [[6], [6, 0, 0], [3] * 8])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_random_partition_leads_to_the_groups(dtype, offset, kind):
    y = np.arange(4000) % 2
    X = np.random.default_rng(0).normal(1000 + np.outer(y, offset)).astype(dtype)
    for seed in range(5):
        model = GaussianMixture(2, covariance_type=kind, init_params="random", random_state=seed)
        assert adjusted_rand_score(y, model.fit_predict(X)) > 0.98
        assert model.converged_


@pytest.mark.parametrize("kind", [GaussianMixture, BinomialMixture])
def test_random_rows_differ_where_most_are_copies(kind):
    X = np.repeat(np.eye(3), [900, 50, 50], axis=0).repeat(4, axis=1)
    for seed in range(5):
        model = kind(3, init_params="random_from_data", random_state=seed).fit(X)
        np.testing.assert_allclose(np.sort(model.weights_), [0.05, 0.05, 0.9], atol=1e-3)


def test_a_given_start_near_the_saddle_is_left():
    start = 0.5 + np.outer([-1e-4, 1e-4], np.ones(8))
    model = BinomialMixture(2, probabilities_init=start, weights_init=[0.5, 0.5])
    found = model.fit(answers(3000, 8)).probabilities_.mean(axis=1)
    np.testing.assert_allclose(found, [0.25, 0.75], atol=0.03)


@pytest.mark.parametrize(
    "model",
    [
        BinomialMixture(2, probabilities_init=np.full((2, 8), 0.4)),
        GaussianMixture(2, means_init=np.zeros((2, 8)), precisions_init=[np.eye(8)] * 2),
    ],
)
def test_a_start_on_the_saddle_is_not_called_converged(model):
    with pytest.warns(ConvergenceWarning, match="have not parted"):
        model.set_params(weights_init=[0.5, 0.5]).fit(answers(300, 8))
    assert not model.converged_


def test_components_with_one_mean_but_other_shapes_converge():
    X = np.random.default_rng(0).normal(size=(2000, 2)) @ [[1, 0.9], [0, 0.4]]
    X[::2, 1] *= -1
    precisions = [[[1, -0.8], [-0.8, 1]], [[1, 0.8], [0.8, 1]]]
    model = GaussianMixture(2, means_init=np.zeros((2, 2)), precisions_init=precisions).fit(X)
    assert model.converged_
