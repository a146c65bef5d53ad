import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn import decomposition

from fastunsup import LatentDirichletAllocation
from fastunsup_kernels.methods.factors.rows import padded
from fastunsup_kernels.methods.factors.topics import word_weights

from ..cases import Case
from ..strategies import RANDOM

CASES = [
    Case(
        LatentDirichletAllocation,
        {"n_components": 3, "max_iter": 2, "max_doc_update_iter": 9},
        out_of_range=({"n_components": 0}, {"doc_topic_prior": 0}),
        shift_invariant=False,
        counts=True,
        refuses={"huge": "largest magnitude.* rescale"},
        most_rows=1000,
    )
]
KINDS = LatentDirichletAllocation, decomposition.LatentDirichletAllocation


@pytest.mark.any_width
@given(st.integers(1, 19), RANDOM)
def test_weights_are_the_exponentials_of_expected_logs(k, random):
    counts = 10.0 ** random.uniform(-2, 9, (23, k))
    expected = np.exp(special.digamma(counts) - special.digamma(counts.sum(axis=0)))
    found = word_weights(padded(counts), k)
    np.testing.assert_allclose(found, padded(expected), rtol=1e-12)


@pytest.mark.any_width
@pytest.mark.parametrize("k", [1, 3, 17])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"learning_method": "online", "batch_size": 16},
        {"doc_topic_prior": 1e-3, "topic_word_prior": 1e-3, "evaluate_every": 1, "perp_tol": 3},
    ],
)
def test_a_seed_gives_scikit_learns_model(k, options):
    counts = np.random.default_rng(0).poisson(0.3, (45, 37)) * (np.arange(37) < 35)
    counts[7] = 0
    X = sparse.csr_array(counts * 1.0)
    ours, theirs = (kind(k, max_iter=3, random_state=0, **options).fit(X) for kind in KINDS)
    np.testing.assert_allclose(ours.components_, theirs.components_, rtol=1e-4)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-4)
    assert (ours.n_iter_, ours.n_batch_iter_) == (theirs.n_iter_, theirs.n_batch_iter_)
    assert ours.bound_ == pytest.approx(theirs.bound_, 1e-5)
    assert ours.score(counts[:, ::-1]) == pytest.approx(theirs.score(counts[:, ::-1]), 1e-5)
    assert ours.perplexity(X, True) == pytest.approx(theirs.perplexity(X, True), 1e-5)
    found, expected = (model.partial_fit(X[:20]).components_ for model in (ours, theirs))
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_planted_topics_are_found_and_noise_has_none_that_predict():
    random = np.random.default_rng(0)
    topics = np.kron(np.eye(4), np.ones(25)) / 25
    X = random.poisson(40 * random.dirichlet([0.1] * 4, 600) @ topics)
    model = LatentDirichletAllocation(4, max_iter=30, random_state=0).fit(X)
    assert np.corrcoef(topics, model.components_)[:4, 4:].max(axis=1).min() > 0.98
    assert model.perplexity(X) < 50
    assert model.fit(random.poisson(0.4, X.shape)).bound_ > 100


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_documents_with_few_of_the_words_get_the_shares_that_they_get_among_many(form):
    X = np.random.default_rng(0).poisson(0.05, (200, 300))
    X[0] = 0
    model = LatentDirichletAllocation(5, max_iter=2, random_state=0).fit(X)
    for n in 1, 2, 5:
        np.testing.assert_array_equal(model.transform(form(X[:n])), model.transform(X)[:n])
