from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import rbf_kernel

from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import KernelPCA

from ..cases import Case
from ..saving import samples

KERNELS = [
    {"kernel": "linear"},
    {"kernel": "cosine"},
    {"kernel": "rbf"},
    {"kernel": "rbf", "gamma": 0.4},
    {"kernel": "poly"},
    {"kernel": "poly", "degree": 1.5, "coef0": 30},
    {"kernel": "sigmoid", "gamma": 0.01, "coef0": 0.1},
]

CASES = [
    Case(
        KernelPCA,
        {"n_components": 2},
        out_of_range=({"n_components": 0}, {"gamma": -1}),
        rounding=1e-9,
        drawing=({"n_landmarks": 20},),
    ),
    Case(
        KernelPCA,
        {"n_components": 2, "kernel": "rbf", "gamma": 0.01},
        most_rows=1500,
        rounding=1e-9,
        drawing=({"n_landmarks": 20},),
    ),
]
SAVED = {
    "KernelPCA-inverse": (
        partial(
            KernelPCA,
            2,
            kernel="rbf",
            gamma=0.01,
            fit_inverse_transform=True,
            n_landmarks=9,
            random_state=0,
        ),
        samples.X,
        None,
    )
}
LONG_JOBS = [lambda X: KernelPCA(2, kernel="rbf", n_landmarks=len(X) // 500).fit(X)]


@pytest.mark.any_width
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n", [37, 613])
@pytest.mark.parametrize("options", KERNELS, ids=str)
def test_components_are_scikit_learns(options, n, convert):
    X, new = blobs(n, 7, 4), blobs(21, 7, 4, seed=1)
    model = KernelPCA(4, **options)
    peer = decomposition.KernelPCA(4, eigen_solver="dense", **options)
    np.testing.assert_allclose(model.fit_transform(convert(X)), peer.fit_transform(X), atol=1e-7)
    np.testing.assert_allclose(model.eigenvalues_, peer.eigenvalues_)
    for rows in new, convert(new):
        np.testing.assert_allclose(model.transform(rows), peer.transform(new), atol=1e-7)


@pytest.mark.parametrize("options", KERNELS[:5], ids=str)
def test_pre_images_and_the_default_count_are_scikit_learns(options):
    X = blobs(60, 3, 4)
    model, peer = (
        cls(3, fit_inverse_transform=True, alpha=0.1, **options).fit(X)
        for cls in (KernelPCA, decomposition.KernelPCA)
    )
    codes = peer.transform(X[:9] + 0.1)
    np.testing.assert_allclose(
        model.inverse_transform(codes), peer.inverse_transform(codes), atol=1e-7
    )
    np.testing.assert_allclose(
        KernelPCA(**options).fit(X).eigenvalues_,
        decomposition.KernelPCA(**options).fit(X).eigenvalues_,
        atol=1e-9,
    )
    with pytest.raises(NotFittedError, match="fit_inverse_transform"):
        model.set_params(fit_inverse_transform=False).fit(X).inverse_transform(codes)


def test_a_precomputed_or_callable_kernel_is_the_named_one():
    X, new = blobs(250, 3, 4), blobs(5, 3, 1)
    expected = KernelPCA(2, kernel="rbf", gamma=0.2).fit(X).transform(new)
    K = rbf_kernel(X, gamma=0.2)
    given = KernelPCA(2, kernel="precomputed").fit(K)
    np.testing.assert_allclose(given.transform(rbf_kernel(new, X, gamma=0.2)), expected, atol=1e-8)
    np.testing.assert_array_equal(K, rbf_kernel(X, gamma=0.2))
    called = KernelPCA(
        2, kernel=lambda x, y, g: np.exp(-g * (x - y) @ (x - y)), kernel_params={"g": 0.2}
    )
    np.testing.assert_allclose(called.fit(X).transform(new), expected, atol=1e-8)
    with pytest.raises(ValueError, match="symmetric"):
        given.fit(np.triu(K))


@pytest.mark.parametrize("kernel", ["linear", "cosine"])
def test_components_past_the_rank_are_zero_or_removed(kernel):
    X = blobs(300, 2, 3)
    codes = KernelPCA(5, kernel=kernel).fit(X).transform(X)
    assert codes[:, :2].all()
    np.testing.assert_array_equal(codes[:, 2:], np.zeros((300, 3)))
    assert KernelPCA(5, kernel=kernel, remove_zero_eig=True).fit_transform(X).shape == (300, 2)


def test_more_landmarks_come_nearer_to_the_exact_components():
    X = blobs(1500, 3, 4, spread=2)
    exact, errors = KernelPCA(3, kernel="rbf", gamma=0.1).fit_transform(X), []
    for m in 10, 40, 400:
        model = KernelPCA(
            3, kernel="rbf", gamma=0.1, n_landmarks=m, random_state=0, fit_inverse_transform=True
        )
        codes = model.fit_transform(X)
        np.testing.assert_allclose(model.transform(X), codes, atol=1e-9)
        errors.append(np.abs(np.abs(codes) - np.abs(exact)).max())
    assert errors[0] > errors[1] > 1e-4 > errors[2]
    assert np.square(model.inverse_transform(codes) - X).mean() < X.var(axis=0).mean() / 2


def test_errors_name_their_cause():
    X = blobs(50, 3, 4)
    with pytest.raises(ValueError, match="not positive semi-definite"):
        KernelPCA(kernel="sigmoid").fit(X)
    with pytest.raises(ValueError, match="not finite"):
        KernelPCA(2, kernel="poly", degree=2.5, coef0=0).fit(X)
    with pytest.raises(MemoryError, match="n_landmarks"):
        KernelPCA(2, kernel="rbf").fit(np.zeros((10**6, 1)))
