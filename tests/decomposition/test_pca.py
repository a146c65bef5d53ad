from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import decomposition
from sklearn.preprocessing import StandardScaler

from asv_bench.benchmarks.workloads.datasets import blobs, documents, real
from fastunsup import PCA, KernelPCA, TruncatedSVD
from fastunsup._linalg import axes as axes_module

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..saving import samples
from ..strategies import RANDOM, tables

ARRAYS = (
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
)

CASES = [
    Case(
        PCA,
        {"n_components": 2},
        out_of_range=({"n_components": 5}, {"n_components": 1.5}),
        refuses=MAGNITUDES
        | ONE_ROW
        | dict.fromkeys(["constant", "zero"], "do not vary")
        | {"one column": "n_components=2"},
    ),
    Case(
        TruncatedSVD,
        out_of_range=({"n_components": 5},),
        shift_invariant=False,
        refuses=MAGNITUDES | {"one column": "n_components"},
    ),
]
SAVED = {
    "PCA-standardize": (
        partial(PCA, 2, standardize=True, whiten=True),
        pd.DataFrame(samples.X, columns=list("abcd")),
        None,
    )
}


def full_svd(k, X, **options):
    return decomposition.PCA(k, svd_solver="full", **options).fit(X)


def assert_same_model(model, peer, atol=1e-7):
    assert model.n_components_ == peer.n_components_
    for name in ARRAYS:
        np.testing.assert_allclose(
            getattr(model, name), getattr(peer, name), rtol=atol, atol=atol, err_msg=name
        )


@pytest.mark.parametrize("name", ["mnist_5k", "khan_genes"])
def test_fifty_components_of_real_data_with_their_signs(name):
    X = real(name).astype(float)
    assert_same_model(PCA(50).fit(X), full_svd(50, X))


def test_digits_need_148_components_for_95_percent():
    assert PCA(0.95).fit(real("mnist_5k")).n_components_ == 148


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(2000, 30), (900, 500), (500, 900), (40, 300)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_pure_noise_gives_its_true_leading_components(shape, convert, dtype):
    X = np.random.default_rng(0).normal(size=shape).astype(dtype)
    model = PCA(6).fit(convert(X))
    assert model.components_.dtype == model.transform(convert(X)).dtype == dtype
    assert_same_model(model, full_svd(6, X.astype(float)), 1e-7 if dtype == np.float64 else 2e-4)


@pytest.mark.parametrize("shape", [(300, 400), (400, 300)])
def test_dense_rows_that_are_large_both_ways_are_iterated_on(shape, monkeypatch):
    monkeypatch.setattr(axes_module, "_ITERATION_MARGIN", 1)
    X = blobs(*shape, 4)
    assert_same_model(PCA(5).fit(X), full_svd(5, X))


@given(tables(rows=(2, 70)), RANDOM)
def test_any_table_gives_orthonormal_axes_with_the_singular_values(X, random):
    k, wide = random.integers(min(X.shape) + 1), X.astype(float)
    values = np.linalg.svd(wide - wide.mean(axis=0), compute_uv=False)
    close = 1e-9 if X.dtype == float else 1e-4
    for table in X, sparse.csr_array(X):
        model, error = PCA(k).fit(table), close * values[0] + 1e-13 * np.abs(wide).max()
        np.testing.assert_allclose(model.singular_values_, values[:k], atol=error)
        np.testing.assert_allclose(
            model.components_ @ model.components_.T, np.eye(k), atol=10 * close
        )
        lengths = np.linalg.norm((wide - wide.mean(axis=0)) @ model.components_.T, axis=0)
        np.testing.assert_allclose(lengths, values[:k], atol=10 * error)


def test_float32_far_from_the_origin():
    model = PCA(1).fit(np.float32([[50000, 70000], [50003, 70004]]))
    np.testing.assert_allclose(model.components_, [[0.6, 0.8]], rtol=1e-6)
    assert model.explained_variance_[0] == pytest.approx(12.5)


def graded_variances(Z, scales):
    """With scales this far apart, each variance is what the larger columns leave of its own."""
    order = np.argsort(-scales)
    return (
        np.linalg.qr(Z[:, order] - Z[:, order].mean(axis=0))[1].diagonal() * scales[order]
    ) ** 2 / (len(Z) - 1)


@pytest.mark.parametrize("way", ["dense", "sparse", "batches", "wide"])
def test_columns_whose_scales_differ_by_many_orders(way):
    Z, scales = blobs(500, 6, 3), 10.0 ** np.array([0, -15, 10, -5, 5, -10])
    X, model = Z * scales, PCA(6)
    if way == "batches":
        model.partial_fit(X[:7]).partial_fit(X[7:10]).partial_fit(X[10:])
    else:
        model.fit(
            {"dense": X, "sparse": sparse.csr_array(X), "wide": np.pad(X, [(0, 0), (0, 500)])}[way]
        )
    np.testing.assert_allclose(model.explained_variance_, graded_variances(Z, scales), rtol=1e-7)


def test_columns_that_almost_cancel():
    Z = blobs(900, 3, 1)
    X = np.column_stack([Z[:, 0], Z[:, 0] + 1e-9 * Z[:, 1], Z[:, 2], np.full(900, 0.1)])
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)
    np.testing.assert_allclose(PCA().fit(X).singular_values_, expected, rtol=1e-5, atol=1e-13)
    assert PCA(2).fit(X).noise_variance_ == pytest.approx(expected[2] ** 2 / 899 / 2, rel=1e-5)


@pytest.mark.parametrize("shape", [(400, 900), (900, 400)])
def test_one_huge_column_among_sparse_ones(shape):
    X = np.maximum(np.random.default_rng(0).random(shape) - 0.98, 0) * 50
    X[:, 5] = 1e9 * blobs(shape[0], 1, 1)[:, 0]
    model, peer = PCA(5).fit(sparse.csr_array(X)), full_svd(5, X)
    np.testing.assert_allclose(model.singular_values_, peer.singular_values_, rtol=1e-6)
    np.testing.assert_allclose(model.components_, peer.components_, atol=1e-4)


@pytest.mark.parametrize("k", [0, 3, 7, None, 0.8, "mle"])
def test_every_method_is_scikit_learns(k):
    X, new = blobs(400, 7, 4, spread=3), blobs(9, 7, 2)
    model, peer = PCA(k).fit(X), full_svd(k, X)
    assert_same_model(model, peer)
    np.testing.assert_allclose(model.get_covariance(), peer.get_covariance(), atol=1e-9)
    np.testing.assert_allclose(model.get_precision(), peer.get_precision(), atol=1e-9)
    np.testing.assert_allclose(model.score_samples(new), peer.score_samples(new))
    for whiten in (False, True) if k != 0 else ():
        model, peer = PCA(k, whiten=whiten).fit(X), full_svd(k, X, whiten=whiten)
        codes = peer.transform(new)
        np.testing.assert_allclose(model.transform(new), codes, atol=1e-9)
        np.testing.assert_allclose(
            model.inverse_transform(codes), peer.inverse_transform(codes), atol=1e-9
        )
        errors = ((new - peer.inverse_transform(codes)) ** 2).sum(axis=1)
        np.testing.assert_allclose(model.reconstruction_error(new), errors, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_the_likeliest_count_is_scikit_learns(seed):
    X = blobs(60, 12, seed + 2, spread=0.8, seed=seed)
    assert PCA("mle").fit(X).n_components_ == full_svd("mle", X).n_components_


@pytest.mark.parametrize("shape", [(300, 6), (30, 60)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_standardizing_is_a_scaler_first_with_results_in_the_datas_units(shape, convert):
    X = blobs(*shape, 4) * np.geomspace(1e-2, 1e2, shape[1])
    X[:, 1] = 0.3
    scaler = StandardScaler().fit(X)
    model = PCA(3, standardize=True, whiten=True).fit(convert(X))
    peer = full_svd(3, scaler.transform(X), whiten=True)
    codes = peer.transform(scaler.transform(X))
    rows = scaler.inverse_transform(peer.inverse_transform(codes))
    np.testing.assert_allclose(model.transform(convert(X)), codes, atol=1e-9)
    np.testing.assert_allclose(model.inverse_transform(codes), rows, atol=1e-9)
    np.testing.assert_allclose(
        model.reconstruction_error(convert(X)), ((X - rows) ** 2).sum(axis=1)
    )
    density = stats.multivariate_normal(
        model.mean_, stats.Covariance.from_cholesky(np.linalg.cholesky(model.get_covariance()))
    )
    np.testing.assert_allclose(model.score_samples(convert(X)), density.logpdf(X))
    np.testing.assert_allclose(
        model.get_precision() @ model.get_covariance(), np.eye(shape[1]), atol=1e-8
    )


@pytest.mark.parametrize("shape", [(200, 5), (20, 90)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_weights_and_batches_give_the_model_of_the_repeated_rows(shape, convert):
    X, counts = blobs(*shape, 4) + 1e3, np.arange(shape[0]) % 4
    peer, batched = full_svd(3, X.repeat(counts, axis=0)), PCA(3)
    for rows in np.array_split(np.arange(len(X)), 3):
        batched.partial_fit(convert(X[rows]), sample_weight=counts[rows])
    for model in PCA(3).fit(convert(X), sample_weight=counts), batched:
        model.noise_variance_ *= (min(shape) - 3) / (min(counts.sum(), shape[1]) - 3)
        assert_same_model(model, peer)


@pytest.mark.parametrize("k", [2, 12])
def test_many_small_batches_keep_a_direction_that_almost_cancels(k):
    X = blobs(400, 12, 3)
    X[:, 1] = X[:, 0] + 1e-9 * X[:, 1]
    model = PCA(k).partial_fit(X[:20])
    for top in range(20, 400, 5):
        model.partial_fit(X[top : top + 5])
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:k]
    np.testing.assert_allclose(model.singular_values_, expected, rtol=1e-5)


def test_partial_fit_goes_on_from_a_fit_or_says_why_it_cannot():
    X = blobs(300, 40, 4)
    assert_same_model(PCA(3).fit(X[:200]).partial_fit(X[200:]), full_svd(3, X))
    with pytest.raises(ValueError, match="from the first batch"):
        PCA(3).fit(X[:20]).partial_fit(X[20:])


def test_whitening_does_not_blow_up_a_component_without_variance():
    codes = PCA(whiten=True).fit_transform(blobs(5, 9, 2))
    np.testing.assert_allclose(codes.std(axis=0, ddof=1), [1, 1, 1, 1, 0], atol=1e-9)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
@pytest.mark.parametrize("estimator", [PCA, TruncatedSVD, KernelPCA])
def test_variances_that_float32_cannot_hold_are_refused(estimator, scale):
    with pytest.raises(ValueError, match="rescale"):
        estimator(2).fit((blobs(50, 4, 2) * scale).astype(np.float32))


def test_errors_name_their_cause():
    X = blobs(5, 9, 2)
    with pytest.raises(ValueError, match="no density"):
        PCA().fit(X).score_samples(X)
    with pytest.raises(ValueError, match="sum to more than 1"):
        PCA().fit(X, sample_weight=np.full(5, 0.2, np.float32))
    with pytest.raises(ValueError, match="2 components"):
        PCA(2).fit(X).inverse_transform(X)
    with pytest.raises(MemoryError, match="GiB"):
        PCA(0.9).fit(sparse.eye_array(10**6))


def test_truncated_svd_of_text_is_arpacks():
    X = documents()
    model = TruncatedSVD(40)
    peer = decomposition.TruncatedSVD(40, algorithm="arpack", random_state=0)
    np.testing.assert_allclose(model.fit_transform(X), peer.fit_transform(X), atol=1e-7)
    for name in ARRAYS[:4]:
        np.testing.assert_allclose(getattr(model, name), getattr(peer, name), atol=1e-7)
    np.testing.assert_allclose(model.inverse_transform(np.eye(40)), model.components_)


@given(tables(dtypes=st.just(np.float64)), RANDOM)
def test_truncated_svd_has_the_singular_values_of_any_table(X, random):
    k, values = random.integers(1, X.shape[1] + 1), np.linalg.svd(X, compute_uv=False)
    for table in X, sparse.csr_array(X):
        lengths = np.linalg.norm(TruncatedSVD(k).fit_transform(table), axis=0)
        np.testing.assert_allclose(lengths, values[:k], rtol=1e-7, atol=1e-11 * values[0])


@pytest.mark.parametrize("seed", range(5))
def test_a_share_read_from_the_ratios_is_exceeded(seed):
    X = np.random.default_rng(seed).normal(size=(60, 6))
    shares = PCA().fit(X).explained_variance_ratio_.cumsum()[:-1]
    assert [PCA(share).fit(X).n_components_ for share in shares] == [2, 3, 4, 5, 6]
