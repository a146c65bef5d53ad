import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from asv_bench.benchmarks.workloads.datasets import blobs, real
from fastunsup import linkage
from fastunsup.cluster import _linkage
from fastunsup_kernels.methods.linkage import closest_pair, ward
from fastunsup_kernels.methods.linkage.methods import METHODS

from .. import naive
from ..strategies import tables

LONG_JOBS = [lambda X: linkage(X, "ward"), lambda X: linkage(X, "centroid")]


def assert_same_tree(actual, expected):
    np.testing.assert_array_equal(actual[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    np.testing.assert_allclose(actual[:, 2], expected[:, 2], rtol=1e-9, atol=1e-14)


@pytest.mark.any_width
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(2, 1), (90, 3), (257, 13), (2100, 2), (1300, 9), (1500, 40)])
def test_rows_and_their_distances_give_scipys_matrix(method, shape):
    X = blobs(*shape, k=5, spread=3)
    expected, condensed = hierarchy.linkage(X, method), pdist(X)
    assert_same_tree(linkage(X, method), expected)
    assert_same_tree(linkage(condensed, method), expected)
    assert_same_tree(linkage(squareform(condensed), method, "precomputed"), expected)
    np.testing.assert_array_equal(condensed, pdist(X))


@pytest.mark.parametrize("method", METHODS)
@given(X=tables(rows=(2, 26)), route=st.sampled_from(["one call", "matrix", "centres", "rounds"]))
@settings(max_examples=40)
def test_every_merge_joins_a_closest_pair_even_with_ties(method, X, route):
    X = X[:, : max(len(X) // 2 - 1, 1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_linkage, "_FEW_ROWS", 99 if route == "matrix" else 0)
        patch.setattr(_linkage, "are_few", lambda *_: route == "one call")
        patch.setattr(closest_pair, "_MIN_STEPS", 2)
        if route == "rounds":
            patch.setattr(ward, "step_nanoseconds", lambda *_: 1e12)
        Z = linkage(X, method)
    naive.assert_greedy_tree(Z, method, X, naive.distances(X))
    assert hierarchy.is_valid_linkage(Z)


@pytest.mark.parametrize("method", METHODS[:4])
def test_genes_by_correlation_give_scipys_matrix(method):
    for X in real("khan_genes"), real("khan_genes").T:
        assert_same_tree(
            linkage(X, method, "correlation"), hierarchy.linkage(X, method, "correlation")
        )


@pytest.mark.parametrize("method", ["single", "average"])
@pytest.mark.parametrize(
    ("metric", "options"),
    [("cityblock", {}), ("cosine", {}), ("minkowski", {"p": 3}), ("chebyshev", {})],
)
def test_other_metrics(method, metric, options):
    X = blobs(700, 5, 3)
    assert_same_tree(
        linkage(X, method, metric, **options),
        hierarchy.linkage(pdist(X, metric, **options), method),
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("d", [30, 900])
def test_sparse_rows_give_the_dense_tree(method, d):
    X = sparse.random_array((600, d), density=0.5, rng=0)
    assert_same_tree(linkage(X, method), hierarchy.linkage(X.toarray(), method))


def test_a_callable_metric_and_optimal_ordering_follow_scipy():
    X = blobs(40, 3, 3)
    expected = hierarchy.linkage(X, "complete", "cityblock", optimal_ordering=True)
    assert_same_tree(linkage(X, "complete", lambda x, y: np.abs(x - y).sum(), True), expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_tree_that_is_one_long_chain(method):
    X = 1.01 ** np.arange(3000)[:, None]
    assert_same_tree(linkage(X, method), hierarchy.linkage(X, method))


@pytest.mark.parametrize("method", ["single", "ward"])
@pytest.mark.parametrize("distinct", [1, 7, 300**2])
def test_many_copies_or_a_lattice_give_a_valid_rising_tree(method, distinct):
    X = np.column_stack(np.divmod(np.arange(90_000) % distinct, 300))
    Z = linkage(X, method)
    assert hierarchy.is_valid_linkage(Z)
    assert hierarchy.is_monotonic(Z)
    assert np.count_nonzero(Z[:, 2]) == distinct - 1
    if method == "ward":  # half of each squared level is what that merge adds to the inertia
        assert (Z[:, 2] ** 2).sum() / 2 == pytest.approx(len(X) * X.var(axis=0).sum())


def test_a_matrix_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(MemoryError, match="GiB"):
        linkage(np.zeros((3_000_000, 1)), "average")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([1, 2],), "condensed"),
        (([],), "condensed"),
        (([1, -2, 3],), "Negative"),
        (([1, np.nan, 3],), "NaN"),
        (([[1, 2]],), "at least 2 rows"),
        (([[1], [2]], "nearest"), "method"),
        (([[1], [2]], "ward", "cityblock"), "euclidean"),
        (([[0, 1], [2, 0]], "average", "precomputed"), "symmetric"),
        (([[1e200], [0]], "ward"), "rescale"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        linkage(*arguments)


def test_a_square_distance_matrix_given_as_rows_is_pointed_out():
    with pytest.warns(UserWarning, match="precomputed"):
        linkage(squareform([1, 2, 3]))
