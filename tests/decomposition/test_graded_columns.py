"""Ids and timestamps beside small columns, against arithmetic of 120 digits."""

from decimal import Decimal, localcontext
from functools import cache

import numpy as np
import pytest
from scipy import sparse

from fastunsup import PCA, KernelPCA, TruncatedSVD
from fastunsup._linalg import axes as axes_module
from fastunsup._linalg import eigen

K = 6


def heavy_columns(name, n):
    random = np.random.default_rng(1)
    stamps = 1.7e18 + 3e16 * random.random(n)
    return {
        "id": [1e15 + np.arange(n)],
        "constant": [np.full(n, 1.7e12)],
        "nanoseconds": [stamps],
        "with zeros": [stamps * (random.random(n) < 0.7)],
        "start and end": [stamps, stamps + 1e11 * random.random(n)],
        "copies": [stamps, stamps, 1e15 + np.arange(n), np.arange(n)],
        "graded": [1e40 * random.random(n), stamps, 1e9 * random.random(n), 3e3 * random.random(n)],
    }[name]


NAMES = ["id", "constant", "nanoseconds", "with zeros", "start and end", "copies", "graded"]


def table(name, n, d):
    random = np.random.default_rng(0)
    X = (random.random((n, d)) < 0.02) * random.integers(1, 4, (n, d)).astype(float)
    columns = heavy_columns(name, n)
    X[:, 3 : 3 + 2 * len(columns) : 2] = np.transpose(columns)
    return X


def exact_codes(X, center=True, weights=None):
    """The rows' coordinates on every axis, longest first, times the roots of their weights.

    Jacobi rotations in decimals part the large columns from each other and from the small ones.
    LAPACK can then be trusted with the small ones.
    """
    weights = np.ones(len(X)) if weights is None else weights
    decimals = np.vectorize(Decimal, otypes=[object])
    with localcontext(prec=120):
        A, w = decimals(X), decimals(weights.astype(float))
        A = list(((A - center * (w @ A) / w.sum()) * np.sqrt(w)[:, None]).T)
        large = np.flatnonzero(np.abs(X).max(axis=0) > 1e6)
        for i in [*large, *large]:
            for j in [*large, *np.delete(np.arange(len(A)), large)]:
                if j != i and (product := A[i] @ A[j]):
                    z = (A[j] @ A[j] - A[i] @ A[i]) / (2 * product)
                    t = (1 / (abs(z) + (1 + z * z).sqrt())).copy_sign(z)
                    c = 1 / (1 + t * t).sqrt()
                    A[i], A[j] = c * (A[i] - t * A[j]), c * (t * A[i] + A[j])
    A = np.array(A, float).T
    long = np.linalg.norm(A, axis=0) > 1e6
    U, values, _ = np.linalg.svd(A[:, ~long], full_matrices=False)
    codes = np.hstack([A[:, long], U * values])
    return codes[:, np.argsort(-np.linalg.norm(codes, axis=0))]


@cache
def case(name, n, d, center=True):
    X = table(name, n, d)
    return X, exact_codes(X, center)


def assert_same_codes(codes, expected, close=1e-6, center=True):
    """But for signs, and the shift that comes of rounding a mean to float64."""
    expected = expected[:, : codes.shape[1]]
    codes = codes - center * codes.mean(axis=0)
    codes = codes * np.sign((codes * expected).sum(axis=0))
    lengths = np.linalg.norm(expected, axis=0)
    np.testing.assert_allclose(codes / lengths, expected / lengths, atol=close)


def assert_exact(model, rows, expected):
    n, d = rows.shape
    k = model.n_components_
    squares = np.square(expected).sum(axis=0)
    np.testing.assert_allclose(model.singular_values_**2, squares[:k], rtol=1e-6)
    np.testing.assert_allclose(model.explained_variance_ratio_, squares[:k] / squares.sum(), 1e-6)
    noise = squares[k:].sum() / (n - 1) / (min(n, d) - k)
    assert model.noise_variance_ == pytest.approx(noise, rel=1e-6)
    np.testing.assert_allclose(model.components_ @ model.components_.T, np.eye(k), atol=1e-9)
    assert_same_codes(model.transform(rows), expected)
    whitened = model.set_params(whiten=True).transform(rows)
    np.testing.assert_allclose(whitened.std(axis=0, ddof=1), 1, rtol=1e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(320, 280), (280, 320)])
@pytest.mark.parametrize("way", ["sparse", "dense", "iterated", "batches", "mapped"])
def test_every_route_gives_the_exact_axes(way, shape, name, monkeypatch, tmp_path):
    X, expected = case(name, *shape)
    rows = sparse.csr_array(X) if way in ("sparse", "batches") else X
    model = PCA(K)
    if way in ("iterated", "mapped"):
        monkeypatch.setattr(axes_module, "_ITERATION_MARGIN", 1)
    if way == "mapped":
        np.save(tmp_path / "X.npy", X)
        rows = np.load(tmp_path / "X.npy", mmap_mode="r")
    if way == "batches":
        model.partial_fit(rows[:100]).partial_fit(rows[100:])
    else:
        model.fit(rows)
    assert_exact(model, rows, expected)


@pytest.mark.parametrize("name", NAMES)
def test_dask_blocks_give_the_exact_axes(name):
    array = pytest.importorskip("dask.array")
    X, expected = case(name, 280, 320)
    assert_exact(PCA(K).fit(array.from_array(X, (150, -1))), X, expected)


@pytest.mark.parametrize("count", [1, 0.5, 200])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_any_number_of_axes_of_wide_rows(convert, count):
    X, expected = case("start and end", 280, 320)
    assert_exact(PCA(count).fit(convert(X)), convert(X), expected)


@pytest.mark.parametrize("name", ["id", "nanoseconds", "copies"])
@pytest.mark.parametrize("shape", [(320, 280), (280, 320)])
def test_weights(shape, name):
    X = table(name, *shape)
    weights = np.arange(len(X)) % 4
    model = PCA(K).fit(sparse.csr_array(X), sample_weight=weights)
    lengths = np.linalg.norm(exact_codes(X, True, weights), axis=0)
    np.testing.assert_allclose(model.singular_values_, lengths[:K], rtol=1e-6)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(320, 280), (280, 320)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_truncated_svd_and_linear_kernel_pca(convert, shape, name):
    X, expected = case(name, *shape)
    assert_same_codes(KernelPCA(K).fit(convert(X)).transform(convert(X)), expected)
    lengths = np.linalg.norm(case(name, *shape, False)[1], axis=0)
    model = TruncatedSVD(K).fit(convert(X))
    np.testing.assert_allclose(model.singular_values_, lengths[:K], rtol=1e-6)


@pytest.mark.parametrize("name", ["id", "constant", "nanoseconds"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_rows_give_the_dense_results(dtype, standardize, name):
    X = table(name, 320, 280).astype(dtype)
    rows = sparse.csr_array(X)
    model = PCA(K, standardize=standardize).fit(rows)
    peer = PCA(K, standardize=standardize).fit(X)
    close = 1e-6 if dtype == np.float64 else 2e-3
    lengths = peer.singular_values_
    np.testing.assert_allclose(model.singular_values_, lengths, rtol=close)
    np.testing.assert_allclose(model.components_, peer.components_, atol=close)
    np.testing.assert_allclose(
        model.transform(rows) / lengths, peer.transform(X) / lengths, atol=close
    )
    np.testing.assert_array_equal(model.transform(rows[7:8]), model.transform(rows)[7:8])


def test_the_likeliest_count_sees_past_a_timestamp():
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 3)) @ random.normal(size=(3, 9)) + random.normal(0, 0.1, (500, 9))
    assert (
        PCA("mle").fit(np.column_stack([X, *heavy_columns("nanoseconds", 500)])).n_components_ == 4
    )


@pytest.mark.parametrize("level", [1e-9, 1, 1.7e18])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(320, 9), (320, 280), (40, 320)])
@pytest.mark.parametrize("way", ["dense", "sparse", "batches"])
def test_standardising_makes_no_axis_of_a_columns_last_bits(way, shape, dtype, level):
    random = np.random.default_rng(0)
    X = random.normal(size=shape).astype(dtype)
    X[:, 2] = level * (1 + np.finfo(dtype).eps * random.integers(-1, 2, len(X)))
    rows = sparse.csr_array(X) if way == "sparse" else X
    model = PCA(K, standardize=True)
    if way == "batches":
        model.partial_fit(rows[:20]).partial_fit(rows[20:])
    else:
        model.fit(rows)
    peer = PCA(K, standardize=True).fit(np.delete(X, 2, axis=1))
    np.testing.assert_allclose(
        model.explained_variance_ratio_, peer.explained_variance_ratio_, 1e-4
    )
    np.testing.assert_allclose(
        model.transform(rows), peer.transform(np.delete(X, 2, axis=1)), atol=1e-3
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("units", [1, 3e5])
def test_a_column_that_totals_others_shifts_every_score_alike(units, dtype):
    parts = (np.random.default_rng(0).normal(5, 1, (300, 2)) * units).astype(dtype)
    X = np.column_stack([parts, parts.sum(axis=1)])
    shifts = PCA().fit(X).score_samples(X) - PCA().fit(parts).score_samples(parts)
    assert np.ptp(shifts) < 0.05


def test_an_iteration_that_cannot_converge_gives_way_to_the_whole_matrix(monkeypatch):
    X, expected = case("id", 320, 280)
    monkeypatch.setattr(eigen, "_MAX_PRODUCTS_PER_ROW", 0)
    rows = sparse.csr_array(X)
    assert_exact(PCA(K).fit(rows), rows, expected)
