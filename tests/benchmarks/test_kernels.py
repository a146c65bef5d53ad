"""Single kernels on the workloads' data, without validation: ``pytest tests/benchmarks/*.py``."""

import numpy as np
import pytest

from asv_bench.benchmarks.workloads import WORKLOADS
from fastunsup._data.validation import check_weights
from fastunsup_kernels.blocks.distance.metrics import Metric, TileMetric
from fastunsup_kernels.blocks.distance.nearest import nearest_centers
from fastunsup_kernels.blocks.distance.pairwise import FULL, store_distances
from fastunsup_kernels.blocks.distance.silhouette import cluster_means
from fastunsup_kernels.k_means.sums import cluster_weights, sum_by_label
from fastunsup_kernels.runtime import read_only

from .. import naive

lloyd = pytest.mark.parametrize(
    "name", ["lloyd-photo-float32", "lloyd-200k-float64", "lloyd-wide-float32"]
)


def data_of(name):
    return map(read_only, WORKLOADS[name].data())


@lloyd
def test_nearest_centers(benchmark, name):
    X, centers = data_of(name)
    labels = benchmark(nearest_centers, X, centers)
    assert (labels[:99] == naive.squares(X[:99], centers).argmin(axis=1)).all()


@lloyd
def test_sum_by_label(benchmark, name):
    X, centers = data_of(name)
    labels, weights = nearest_centers(X, centers), check_weights(None, len(X))
    assert cluster_weights(benchmark(sum_by_label, X, weights, labels, len(centers))).sum() == len(
        X
    )


@pytest.mark.parametrize("name", ["euclidean-float32", "euclidean-float64", "manhattan-float32"])
def test_distance_tiles(benchmark, name):
    (X, Y), metric = data_of(name), name.split("-")[0]
    out = np.empty((len(X), len(Y)), X.dtype)
    benchmark(store_distances, TileMetric(int(Metric[metric.upper()])), X, Y, FULL, out)
    np.testing.assert_allclose(out[:3, :3], naive.distances(X[:3], Y[:3], metric), rtol=1e-5)


def test_silhouette_means(benchmark):
    X, labels = data_of("silhouette")
    own, other = benchmark(
        cluster_means, TileMetric(0), read_only(X[labels.argsort()]), np.bincount(labels)
    )
    assert own.mean() < other.mean()
