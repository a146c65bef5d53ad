from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special, stats

from fastunsup import BinomialMixture

from ..cases import BAD_MIXTURE, CLASSIFIER_CHECKS, MAGNITUDES, ONE_ROW, WEIGHT_CHECKS, Case
from ..strategies import FEATURES, RANDOM

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
TRIALS = np.array([1, 1, 2, 3, 5, 8])

CASES = [
    Case(
        BinomialMixture,
        {"n_components": 3, "n_trials": 200},
        out_of_range=(*BAD_MIXTURE, {"n_trials": 9}, {"n_trials": [200]}),
        shift_invariant=False,
        expected_failed_checks=WEIGHT_CHECKS | CLASSIFIER_CHECKS,
        counts=True,
        refuses=MAGNITUDES | ONE_ROW,
    )
]
LONG_JOBS = [lambda X: BinomialMixture(len(X) // 500, init_params="random", tol=0).fit(X > 0.5)]


def planted(n):
    random = np.random.default_rng(0)
    probabilities = np.array(
        [
            [0.1, 0.8, 0.2, 0.9, 0.1, 0.5],
            [0.9, 0.3, 0.7, 0.2, 0.5, 0.1],
            [0.5, 0.5, 0.1, 0.1, 0.9, 0.9],
        ]
    )
    return random.binomial(
        TRIALS, probabilities[random.choice(3, n, p=[0.2, 0.3, 0.5])]
    ), probabilities


@pytest.mark.any_width
@given(st.integers(2, 150), FEATURES, st.sampled_from([1, 2, 3, 9, 17]), st.booleans(), RANDOM)
def test_an_iteration_is_the_textbooks(n, d, k, as_sparse, random):
    n, trials = max(n, k), random.integers(1, 4, d)
    X = random.binomial(trials, 0.3, (n, d))
    weights = random.integers(0, 3, n) + (np.arange(n) == 0)
    start, shares = random.uniform(0.1, 0.9, (k, d)), random.dirichlet(np.full(k, 5))
    joint = stats.binom.logpmf(X[:, None], trials, start).sum(axis=2) + np.log(shares)
    posterior, table = special.softmax(joint, axis=1), sparse.csr_array(X) if as_sparse else X
    model = BinomialMixture(
        k, trials, max_iter=0, weights_init=shares, probabilities_init=start
    ).fit(table)
    np.testing.assert_allclose(model.score_samples(table), special.logsumexp(joint, axis=1))
    np.testing.assert_allclose(model.predict_proba(table), posterior)
    model.set_params(max_iter=1).fit(table, sample_weight=weights)
    sizes = weights @ posterior
    assert model.lower_bound_ == pytest.approx(
        np.average(special.logsumexp(joint, axis=1), weights=weights)
    )
    np.testing.assert_allclose(model.weights_, sizes / sizes.sum(), atol=1e-15)
    np.testing.assert_allclose(model.means_ * sizes[:, None], posterior.T * weights @ X, atol=1e-7)


@pytest.mark.parametrize("init", ["kmeans", "k-means++", "random", "random_from_data"])
def test_planted_parameters_are_recovered_and_the_likelihood_never_falls(init):
    X, probabilities = planted(20_000)
    model = BinomialMixture(
        3, TRIALS, tol=1e-8, max_iter=500, n_init=3, init_params=init, random_state=0
    ).fit(X)
    order = model.weights_.argsort()
    np.testing.assert_allclose(model.weights_[order], [0.2, 0.3, 0.5], atol=0.015)
    np.testing.assert_allclose(model.probabilities_[order], probabilities, atol=0.025)
    assert np.diff(model.lower_bounds_).min() > -1e-12


def test_the_probabilities_of_all_possible_rows_sum_to_one():
    model = BinomialMixture(3, TRIALS, random_state=0).fit(planted(500)[0])
    rows = list(product(*map(range, TRIALS + 1)))
    assert np.exp(model.score_samples(rows)).sum() == pytest.approx(1, abs=1e-12)


def test_bic_picks_the_planted_count_and_samples_follow_the_model():
    X = planted(5000)[0]
    models = [BinomialMixture(k, TRIALS, tol=1e-6, random_state=0).fit(X) for k in range(1, 6)]
    assert np.argmin([model.bic(X) for model in models]) == 2
    rows, labels = models[2].sample(50_000)
    np.testing.assert_allclose(rows[labels == 1].mean(axis=0), models[2].means_[1], atol=0.05)


def test_an_answer_never_seen_is_unlikely_but_possible():
    model = BinomialMixture().fit(np.float32([[0, 1], [0, 1]]))
    assert model.score_samples([[1, 0]])[0] == pytest.approx(2 * np.log(1e-10))


@pytest.mark.parametrize("value", [-1, 0.5, 3])
@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
def test_a_value_that_is_no_count_is_named(value, convert):
    model, bad = BinomialMixture(n_trials=2).fit([[0, 1], [2, 1]]), convert([[0, 1], [2, value]])
    for method in model.fit, model.predict:
        with pytest.raises(ValueError, match=f"Row 1, column 1 is {value}, .* n_trials=2"):
            method(bad)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_the_cell_that_an_error_calls_negative_is_the_negative_one(form):
    with pytest.raises(ValueError, match=r"Negative values in data. Row 2, column 1 is -1,"):
        BinomialMixture().fit(form([[0.5, 1], [0, 1], [0.5, -1]]))
