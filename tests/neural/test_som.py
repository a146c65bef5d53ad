import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asv_bench.benchmarks.workloads.datasets import blobs, real_path
from fastunsup import SelfOrganizingMap

from .. import naive
from ..cases import Case
from ..strategies import RANDOM, tables

TOPOLOGIES = "rectangular", "hexagonal"

CASES = [
    Case(
        SelfOrganizingMap,
        {"shape": (3, 4), "max_iter": 5},
        out_of_range=({"shape": (0, 2)}, {"shape": (2,)}, {"init": [[0]]}),
        drawing=({"init": "random"},),
    )
]
LONG_JOBS = [lambda X: SelfOrganizingMap(max_iter=len(X) // 500).fit(X)]


@given(
    tables(dtypes=st.just(np.float64)),
    st.tuples(st.integers(1, 5), st.integers(1, 5)),
    st.sampled_from(TOPOLOGIES),
    RANDOM,
)
def test_an_epoch_and_the_measures_are_the_textbooks(X, shape, topology, random):
    start, weights = random.normal(size=(*shape, X.shape[1])), random.integers(1, 4, len(X))
    model = SelfOrganizingMap(
        shape, max_iter=1, topology=topology, final_sigma=1.3, init=start
    ).fit(X, sample_weight=weights)
    gaps = naive.squares(model.positions_, model.positions_)
    pulls = (
        np.exp(-gaps / (2 * 1.3**2))[
            naive.squares(X, start.reshape(len(gaps), -1)).argmin(axis=1)
        ].T
        * weights
    )
    nodes = model.weights_.reshape(len(gaps), -1)
    np.testing.assert_allclose(
        nodes, pulls @ X / pulls.sum(axis=1, keepdims=True), rtol=1e-9, atol=1e-9
    )
    distances, touching = np.sqrt(naive.squares(X, nodes)), (gaps > 0) & (gaps < 2.01)
    np.testing.assert_allclose(model.transform(X), distances, atol=1e-9)
    assert model.quantization_error(X) == pytest.approx(distances.min(axis=1).mean())
    ridges = (np.sqrt(naive.squares(nodes, nodes)) * touching).sum(axis=1) / touching.sum(
        axis=1
    ).clip(1)
    np.testing.assert_allclose(model.u_matrix().ravel(), ridges, atol=1e-9)


@pytest.mark.parametrize(("topology", "count"), [("rectangular", 8), ("hexagonal", 6)])
def test_the_topographic_error_counts_second_nodes_that_do_not_touch(topology, count):
    model, errors = SelfOrganizingMap((5, 5), topology=topology).fit(blobs(50, 1, 1)), []
    for other in np.delete(np.arange(25), 12):
        model.weights_ = np.select(
            [np.arange(25) == 12, np.arange(25) == other], [0.0, 1], 9
        ).reshape(5, 5, 1)
        errors.append(model.topographic_error([[0]]))
    assert errors.count(0) == count


def test_defaults_keep_the_topology_of_songs():
    table = pd.read_csv(real_path("spotify_top2000.csv"), sep=";", thousands=",").iloc[:, 4:13]
    X = (table - table.mean()) / table.std(ddof=0)
    model = SelfOrganizingMap((10, 10)).fit(X)
    assert model.topographic_error(X) <= 0.10
    assert model.quantization_error(X) <= 1.65


@pytest.mark.parametrize("topology", TOPOLOGIES)
@pytest.mark.parametrize("init", ["pca", "random"])
def test_a_map_unfolds_over_a_rectangle(init, topology):
    X = np.random.default_rng(0).random((3000, 2)) * [1, 2]
    model = SelfOrganizingMap((12, 6), init=init, topology=topology, random_state=0).fit(X)
    assert abs(np.corrcoef(model.positions_[model.labels_, 1], X[:, 1])[0, 1]) > 0.98


def test_later_batches_improve_on_the_first_and_keep_it():
    X, model = blobs(6000, 3, 5, spread=2), SelfOrganizingMap()
    first = model.partial_fit(X[:150]).quantization_error(X)
    for batch in np.array_split(X[150:], 30):
        model.partial_fit(batch)
    assert model.quantization_error(X) < 0.97 * first
    assert model.partial_fit(X[:1]).quantization_error(X) < 0.97 * first
    with pytest.raises(ValueError, match="cannot change"):
        model.set_params(shape=(20, 5)).partial_fit(X)
