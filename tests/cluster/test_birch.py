import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import Birch, KMeans
from fastunsup_kernels.methods.feature_tree import leaf_means

from ..cases import Case
from ..strategies import tables

CASES = [
    Case(
        Birch,
        {"threshold": 2.1},
        out_of_range=({"threshold": 0}, {"branching_factor": 1}),
        for_checks={"threshold": 0.5},
        for_saving={"branching_factor": 3},
    )
]
LONG_JOBS = [lambda X: Birch(threshold=0.01).fit(X)]


@pytest.mark.any_width
@pytest.mark.parametrize(
    ("d", "threshold", "branching_factor"),
    [(1, 0.01, 2), (2, 0.1, 3), (4, 0.4, 50), (5, 0.9, 16), (33, 4.5, 7)],
)
def test_subclusters_and_labels_are_scikit_learns(d, threshold, branching_factor):
    X = blobs(3000, d, 8, spread=3)
    options = {"threshold": threshold, "branching_factor": branching_factor, "n_clusters": 6}
    model, peer = Birch(**options).fit(X), cluster.Birch(**options).fit(X)
    # In scikit-learn, rounding decides which half of a split node is listed first.
    ours, theirs = (m.subcluster_centers_[:, 0].argsort() for m in (model, peer))
    np.testing.assert_allclose(
        model.subcluster_centers_[ours], peer.subcluster_centers_[theirs], atol=1e-11
    )
    np.testing.assert_array_equal(model.subcluster_labels_[ours], peer.subcluster_labels_[theirs])
    np.testing.assert_array_equal(model.labels_, peer.labels_)
    np.testing.assert_allclose(
        model.transform(X[:9])[:, ours], peer.transform(X[:9])[:, theirs], atol=1e-5
    )


@given(tables(rows=(1, 120)), st.integers(2, 9), st.sampled_from([1e-3, 0.5, 2.0]))
def test_the_leaves_account_for_every_row_within_the_threshold(X, branching_factor, threshold):
    model = Birch(threshold=threshold, branching_factor=branching_factor, n_clusters=None).fit(X)
    tree, leaves, X = model._tree, [0], X.astype(float)
    while tree.following[leaves[-1]] >= 0:
        leaves.append(tree.following[leaves[-1]])
    used = np.arange(tree.counts.shape[1]) < tree.filled[leaves, None]
    counts, spreads, means = tree.counts[leaves][used], tree.spreads[leaves][used], leaf_means(tree)
    assert counts.sum() == len(X)
    assert (spreads <= counts * threshold**2).all()
    np.testing.assert_allclose(counts @ means / len(X), X.mean(axis=0), atol=1e-9)
    between = counts @ ((means - X.mean(axis=0)) ** 2).sum(axis=1)
    assert spreads.sum() + between == pytest.approx(
        len(X) * X.var(axis=0).sum(), rel=1e-9, abs=1e-9
    )


def test_pieces_give_the_same_bits_as_the_whole_even_from_another_cpu():
    X = blobs(4000, 3, 5)
    whole, pieces = Birch(threshold=0.2).fit(X), Birch(threshold=0.2).partial_fit(X[:1500])
    nodes, _, d, width = (means := pieces._tree.means).shape
    halved = (
        means.reshape(nodes, -1, d, 2, width // 2).swapaxes(2, 3).reshape(nodes, -1, d, width // 2)
    )
    pieces._tree = pieces._tree._replace(means=halved)
    pieces.partial_fit(X[1500:])
    np.testing.assert_array_equal(pieces.subcluster_centers_, whole.subcluster_centers_)
    np.testing.assert_array_equal(pieces.labels_, whole.labels_[1500:])


def test_a_failed_partial_fit_leaves_the_tree_alone():
    X = blobs(900, 2, 4)
    model = Birch().fit(X[:400])
    with pytest.raises(ValueError, match="n_clusters"):
        model.set_params(n_clusters=KMeans(10**6)).partial_fit(X[::-1])
    with pytest.raises(ValueError, match="branching_factor"):
        model.set_params(n_clusters=3, branching_factor=9).partial_fit(X)
    model.set_params(branching_factor=50).partial_fit(X[400:])
    np.testing.assert_array_equal(model.subcluster_centers_, Birch().fit(X).subcluster_centers_)


def test_subclusters_can_be_grouped_again_by_any_clusterer():
    model = Birch(n_clusters=None).fit(blobs(500, 2, 4))
    kmeans = KMeans(4, random_state=0)
    model.set_params(n_clusters=kmeans).partial_fit()
    np.testing.assert_array_equal(
        model.subcluster_labels_, kmeans.fit_predict(model.subcluster_centers_)
    )


def test_radii_do_not_cancel_far_from_the_origin():
    X = np.array([[0], [0.5], [3], [3.5]]) + 1e12
    assert (Birch(n_clusters=None).fit(X).subcluster_centers_ - 1e12).tolist() == [[0.25], [3.25]]


def test_too_few_subclusters_warn():
    with pytest.warns(ConvergenceWarning, match="Decrease the threshold"):
        Birch(threshold=99).fit(blobs(50, 2, 2))


@pytest.mark.parametrize("branching_factor", [2, 3])
@pytest.mark.parametrize("kind", ["noise", "ever closer"])
def test_the_tree_stays_shallow_and_linear_in_the_rows(kind, branching_factor):
    n = 3000
    X = np.random.default_rng(0).normal(size=(n, 60))
    X = X if kind == "noise" else 0.99 ** np.arange(n)[:, None]
    model = Birch(threshold=1e-30, branching_factor=branching_factor, n_clusters=None).fit(X)
    nodes, _, height = model._tree.state
    assert len(model.subcluster_centers_) == n
    assert height < 45
    assert nodes < 10 * n
