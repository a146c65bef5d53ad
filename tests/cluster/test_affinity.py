import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning

from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import AffinityPropagation, affinity_propagation
from fastunsup_kernels.methods.exemplars.affinity import pass_messages, zero_messages
from fastunsup_kernels.runtime import read_only

from .. import naive
from ..cases import Case
from ..strategies import DTYPES, RANDOM

CASES = [
    Case(
        AffinityPropagation,
        {"damping": 0.7},
        out_of_range=({"damping": 1}, {"preference": [0, 1]}, {"preference": np.nan}),
        most_rows=400,
    )
]
LONG_JOBS = [
    lambda X: AffinityPropagation(max_iter=len(X) // 99, convergence_iter=10**6).fit(X[:1500])
]


@pytest.mark.any_width
@given(st.sampled_from([2, 3, 7, 9, 17, 35]), RANDOM, DTYPES)
def test_messages_follow_the_paper(n, random, dtype):
    S, messages = read_only(random.integers(-5, 2, (n, n)).astype(dtype)), zero_messages(n)
    for _ in range(3):
        pass_messages(S, 0.6, messages)
    A, R = naive.affinity_messages(S, 0.6, 3)
    np.testing.assert_allclose(messages.responsibilities[:, :n], R, atol=1e-12)
    np.testing.assert_allclose(messages.own_availabilities, A.diagonal(), atol=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"damping": 0.8, "preference": -300},
        {"preference": -50 - np.arange(400) % 7, "convergence_iter": 4},
    ],
)
def test_exemplars_labels_and_iterations_are_scikit_learns(options):
    X, new = np.split(blobs(450, 3, 6, spread=4), [400])
    model, peer = (
        kind(random_state=0, **options).fit(X)
        for kind in (AffinityPropagation, cluster.AffinityPropagation)
    )
    for name in "cluster_centers_indices_", "cluster_centers_", "labels_", "n_iter_":
        np.testing.assert_array_equal(getattr(model, name), getattr(peer, name))
    np.testing.assert_allclose(model.affinity_matrix_, peer.affinity_matrix_, atol=1e-11)
    np.testing.assert_array_equal(model.predict(new), peer.predict(new))


def test_similarities_need_not_be_symmetric_and_are_not_written_to():
    S = np.random.default_rng(0).normal(size=(90, 90))
    before, options = S.copy(), {"damping": 0.8, "preference": -4, "return_n_iter": True}
    for ours, theirs in zip(
        affinity_propagation(S, **options), cluster.affinity_propagation(S, **options), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(S, before)
    with pytest.raises(ValueError, match="precomputed"):
        AffinityPropagation(affinity="precomputed", damping=0.8).fit(S).predict(S)


@pytest.mark.parametrize(("preference", "labels"), [(-9, [0, 0]), (0, [0, 1])])
def test_with_equal_similarities_the_preference_decides(preference, labels):
    with pytest.warns(UserWarning, match="mutually equal"):
        assert AffinityPropagation(preference=preference).fit_predict([[0], [1]]).tolist() == labels


def test_without_exemplars_every_label_is_minus_one():
    X = [[0, 0], [1, 1], [-2, -2]]
    with pytest.warns(ConvergenceWarning, match="not have any"):
        model = AffinityPropagation(preference=-100, max_iter=1).fit(X)
    with pytest.warns(ConvergenceWarning, match="not have any"):
        assert model.predict(X).tolist() == model.labels_.tolist() == [-1] * 3


def test_too_many_rows_are_refused_with_the_size_needed():
    with pytest.raises(MemoryError, match="GiB"):
        AffinityPropagation().fit(np.zeros((1_000_000, 1)))


@pytest.mark.parametrize("seed", range(4))
def test_copies_share_a_cluster(seed):
    y = np.repeat([0, 1, 2], [10, 12, 8])
    X = np.array([[0.0, 0], [5, 5], [9, 0]])[y]
    model = AffinityPropagation(random_state=seed).fit(X)
    np.testing.assert_array_equal(model.labels_, y)
    np.testing.assert_array_equal(model.predict(X), y)
