import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import pdist, squareform
from sklearn import datasets, manifold

from fastunsup import MDS, Isomap, kneighbors_graph
from fastunsup_kernels.methods.layout.stress import guttman_step

from ..cases import MAGNITUDES, ONE_ROW, Case
from ..strategies import RANDOM, tables

CASES = [
    Case(
        Isomap,
        {"n_neighbors": 55},
        out_of_range=({"n_components": 151}, {"n_neighbors": 150}, {"radius": 1.0}),
        refuses=MAGNITUDES | ONE_ROW | dict.fromkeys(["constant", "zero", "wide"], "n_neighbors <"),
        for_checks={"n_neighbors": 5},
        for_saving={"n_neighbors": 9},
        most_rows=160,
        rounding=1e-9,
    ),
    Case(MDS, {"max_iter": 20}, out_of_range=({"n_init": 0}, {"eps": -1}), most_rows=400),
]
LONG_JOBS = [lambda X: MDS(max_iter=len(X) // 99, eps=0).fit(X[: len(X) // 200])]
ROLL, ALONG = datasets.make_swiss_roll(600, random_state=0)
in_parts = pytest.mark.filterwarnings("ignore:The number of connected components")


@pytest.mark.any_width
@given(tables(rows=(8, 70), dtypes=st.just(float)), st.integers(1, 5))
def test_paths_are_the_shortest(X, k):
    graph = kneighbors_graph(X, k, mode="distance")
    expected = sparse.csgraph.shortest_path(graph, directed=False)
    if np.isfinite(expected).all():
        found = Isomap(n_neighbors=k).fit(X).dist_matrix_
        np.testing.assert_allclose(found, expected, rtol=1e-14)
    else:
        with pytest.warns(UserWarning, match="connected components"):
            found = Isomap(n_neighbors=k).fit(X).dist_matrix_
        assert np.isfinite(found).all()
        assert (found <= expected * (1 + 1e-14)).all()


@in_parts
@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize(
    "options", [{"n_neighbors": 9}, {"n_neighbors": 2}, {"n_neighbors": None, "radius": 4.0}]
)
def test_isomap_is_scikit_learns(options):
    ours, theirs = (kind(**options).fit(ROLL) for kind in (Isomap, manifold.Isomap))
    np.testing.assert_allclose(ours.dist_matrix_, theirs.dist_matrix_, atol=1e-9)
    np.testing.assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-6)
    np.testing.assert_allclose(ours.transform(ROLL + 0.1), theirs.transform(ROLL + 0.1), atol=1e-6)
    np.testing.assert_allclose(ours.kernel_pca_.eigenvalues_, theirs.kernel_pca_.eigenvalues_)
    assert ours.reconstruction_error() == pytest.approx(theirs.reconstruction_error())


def test_a_roll_is_unrolled_and_a_row_out_of_reach_is_named():
    model = Isomap(n_neighbors=None, radius=4.6).fit(ROLL)
    assert abs(stats.spearmanr(model.embedding_[:, 0], ALONG)[0]) > 0.995
    with pytest.raises(ValueError, match="Row 1 has no fitted row"):
        model.transform([ROLL[0], [99, 99, 99]])


@pytest.mark.any_width
@given(tables(rows=(1, 40), dtypes=st.just(float)), st.integers(1, 4), RANDOM)
def test_a_step_is_the_guttman_transform(X, k, random):
    targets = squareform(pdist(X))
    layout = random.integers(3, size=(len(X), k)).astype(float)
    distances = squareform(pdist(layout))
    B = -targets / np.where(distances > 0, distances, np.inf)
    stress, size, moved = guttman_step(targets, layout)
    assert stress == pytest.approx(((distances - targets) ** 2).sum() / 2)
    assert size == pytest.approx((distances**2).sum() / 2)
    np.testing.assert_allclose(moved, (B - np.diag(B.sum(1))) @ layout / len(X), atol=1e-8)


@pytest.mark.parametrize("metric_mds", [True, False])
@pytest.mark.parametrize("init", ["random", "classical_mds"])
def test_mds_is_scikit_learns(metric_mds, init):
    pytest.importorskip("sklearn", "1.8")
    options = {"metric_mds": metric_mds, "init": init, "max_iter": 40, "random_state": 0}
    X = np.random.default_rng(0).integers(9, size=(60, 5)).astype(float)
    ours, theirs = (kind(metric="manhattan", **options).fit(X) for kind in (MDS, manifold.MDS))
    np.testing.assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-6)
    assert (ours.n_iter_, ours.stress_) == (theirs.n_iter_, pytest.approx(theirs.stress_))


def test_a_map_is_recovered_from_the_order_of_its_distances_and_noise_is_not():
    random = np.random.default_rng(0)
    distances = pdist(random.random((50, 2)))
    model = MDS(metric="precomputed", metric_mds=False, init="classical_mds")
    assert (
        np.corrcoef(pdist(model.fit_transform(squareform(distances**3))), distances)[0, 1] > 0.999
    )
    assert model.stress_ < 0.01
    assert model.fit(squareform(random.permutation(distances))).stress_ > 0.3


def test_distances_given_as_rows_are_pointed_out():
    with pytest.warns(UserWarning, match="precomputed"):
        MDS(max_iter=1).fit(squareform(pdist(ROLL[:9])))


def test_isomap_refuses_paths_of_another_shape():
    X = np.arange(40.0).reshape(20, 2)
    model = Isomap().fit(X)
    model.dist_matrix_ = model.dist_matrix_[:, :1].copy()
    with pytest.raises(ValueError, match="dist_matrix_ no longer has the shape"):
        model.transform(X)


def test_isomap_asks_for_the_memory_that_joining_many_parts_takes(monkeypatch):
    asked = []
    monkeypatch.setattr(
        "fastunsup.manifold._isomap.require_memory", lambda size, what: asked.append(size)
    )
    X = np.random.default_rng(0).random((400, 2))
    model = Isomap(n_neighbors=None, radius=0)
    for _ in range(2):  # the first fit loads kernels
        tracemalloc.start()
        with pytest.warns(UserWarning, match="components of the neighbors graph is 400"):
            model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < sum(asked[:2])
