import pytest
import sklearn.neighbors
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import fastunsup
from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup import DBSCAN, KNeighborsTransformer, RadiusNeighborsTransformer

from ..cases import MAGNITUDES, ONE_ROW, Case

CASES = [
    Case(
        KNeighborsTransformer,
        out_of_range=({"n_neighbors": 0}, {"recall": 0}, {"mode": "graph"}),
        refuses=MAGNITUDES | ONE_ROW,
        most_rows=1500,
        graph=True,
    ),
    Case(
        RadiusNeighborsTransformer,
        {"radius": 4.5},
        out_of_range=({"radius": -1},),
        most_rows=1500,
        graph=True,
    ),
]


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
def test_graphs_and_names_are_scikit_learns(name, mode):
    X = blobs(300, 3, 4)
    ours, theirs = (getattr(module, name)(mode=mode) for module in (fastunsup, sklearn.neighbors))
    for call in lambda m: m.fit_transform(X[:200]), lambda m: m.transform(X[200:]):
        found, expected = call(ours), call(theirs)
        assert type(found) is type(expected)
        if mode == "connectivity":  # scikit-learn then leaves a radius's rows in no order
            found, expected = found.sorted_indices(), expected.sorted_indices()
        assert_array_equal(found.indptr, expected.indptr)
        assert_array_equal(found.indices, expected.indices)
        assert_allclose(found.data, expected.data)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_a_pipeline_clusters_by_the_graph():
    X = blobs(300, 2, 4, spread=6)
    pipeline = make_pipeline(RadiusNeighborsTransformer(), DBSCAN(1, metric="precomputed"))
    assert_array_equal(pipeline.fit_predict(X), DBSCAN(1).fit_predict(X))
