import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition

from fastunsup import IncrementalPCA, load, save

from ..cases import MAGNITUDES, ONE_ROW, Case

CASES = [
    Case(
        IncrementalPCA,
        {"n_components": 1},
        out_of_range=({"n_components": 5}, {"batch_size": 0}),
        refuses=MAGNITUDES | ONE_ROW | dict.fromkeys(["constant", "zero"], "no density"),
    )
]


@pytest.mark.parametrize("shape", [(300, 12), (40, 300)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_batches_of_noise_give_the_pca_of_all_rows(shape, form):
    X = np.random.default_rng(0).normal(size=shape)
    model = IncrementalPCA(3).fit(X[:9])
    for batch in np.array_split(X[9:], 20):
        model.partial_fit(form(batch))
    expected = decomposition.PCA(3, svd_solver="full").fit(X)
    for fitted in model, IncrementalPCA(3).fit(form(X)):
        np.testing.assert_allclose(fitted.components_, expected.components_, atol=1e-8)
        np.testing.assert_allclose(fitted.explained_variance_, expected.explained_variance_)
        np.testing.assert_allclose(fitted.var_, X.var(axis=0))
        assert fitted.n_samples_seen_ == len(X)


def test_the_first_batch_fixes_the_number_of_components():
    X = np.random.default_rng(0).normal(size=(30, 8))
    model = IncrementalPCA().partial_fit(X[:5]).partial_fit(X[5:])
    assert model.transform(X).shape == (30, 5)
    with pytest.raises(ValueError, match="cannot change"):
        model.set_params(n_components=2).partial_fit(X)
    assert model.n_samples_seen_ == 30


def test_a_stream_can_be_saved_pickled_and_used_between_batches(tmp_path):
    X = np.c_[np.random.default_rng(0).normal(size=(60, 2)), np.ones((60, 2))]
    model = IncrementalPCA(3).partial_fit(X[:20])
    save(model, tmp_path / "model")
    model = load(tmp_path / "model").partial_fit(X[20:40])
    model = pickle.loads(pickle.dumps(model))
    assert model.transform(X).shape == (60, 3)
    model.partial_fit(X[40:])
    expected = decomposition.PCA(3).fit(X)
    np.testing.assert_allclose(model.explained_variance_, expected.explained_variance_, atol=1e-12)
    assert not hasattr(IncrementalPCA(), "components_")
