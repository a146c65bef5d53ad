import numpy as np
import pytest
import sklearn.cluster
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import MeanShift, estimate_bandwidth

from .. import naive
from ..cases import Case
from ..strategies import tables

CASES = [Case(MeanShift, out_of_range=({"bandwidth": -1}, {"seeds": [[0]]}))]
LONG_JOBS = [lambda X: MeanShift().fit(X)]


@pytest.mark.parametrize("d", [2, 25])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"max_iter": 2},
        {"bandwidth": 0.4, "cluster_all": False},
        {"bin_seeding": True, "min_bin_freq": 2},
    ],
    ids=str,
)
def test_the_result_is_scikit_learns(d, parameters):
    X = blobs(300, 2, 4, spread=4) @ np.eye(2, d)
    ours, peer = (kind(**parameters).fit(X) for kind in (MeanShift, sklearn.cluster.MeanShift))
    assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-9)
    assert_array_equal(ours.labels_, peer.labels_)
    assert_array_equal(ours.predict(X + 1), peer.predict(X + 1))
    assert ours.n_iter_ == peer.n_iter_


def test_seeds_with_no_row_in_reach_are_dropped():
    X = blobs(100, 2, 1)
    assert len(MeanShift(bandwidth=2, seeds=[[0, 0], [99, 99]]).fit(X).cluster_centers_) == 1
    with pytest.raises(ValueError, match="No point was within"):
        MeanShift(bandwidth=2, seeds=[[99, 99]]).fit(X)


@pytest.mark.any_width
@given(
    tables(rows=(1, 900), features=st.sampled_from([1, 3])),
    st.sampled_from([0, 0.004, 0.01, 0.3, 0.97, 1]),
)
def test_the_bandwidth_is_the_mean_distance_to_a_quantile(X, quantile):
    kth = np.sort(naive.squares(X, X), axis=1)[:, max(int(len(X) * quantile), 1) - 1]
    assert estimate_bandwidth(X, quantile=quantile) == pytest.approx(np.sqrt(kth).mean(), rel=1e-12)


def test_a_sampled_bandwidth_is_scikit_learns():
    X, options = blobs(500, 3, 3), {"n_samples": 100, "quantile": 0.2}
    assert estimate_bandwidth(X, **options) == pytest.approx(
        sklearn.cluster.estimate_bandwidth(X, **options)
    )


def test_the_bandwidth_is_a_numpy_scalar():
    assert estimate_bandwidth([[0], [1], [3]], quantile=1).round(2) == 2.67


@pytest.mark.parametrize("bandwidth", [None, 1e-300, 0.01])
def test_each_pile_of_copies_is_a_peak(bandwidth):
    piles = np.array([[0.1, 0.3], [0.7, 0.9], [1.3, 0.2]])
    centers = MeanShift(bandwidth=bandwidth).fit(np.repeat(piles, 30, axis=0)).cluster_centers_
    assert_array_equal(centers[centers[:, 0].argsort()], piles)
