from functools import partial
from random import seed as seed_python

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from asv_bench.benchmarks.workloads.datasets import labelled_blobs, real, sentences
from asv_bench.benchmarks.workloads.graphs import modularity, planted_graph
from fastunsup import KNeighborsTransformer, Leiden
from fastunsup_kernels.blocks.distance.sparse import sparse_asymmetry
from fastunsup_kernels.methods.leiden import moving

from ..cases import MAGNITUDES, Case
from ..saving import samples
from ..strategies import RANDOM

CASES = [
    Case(
        Leiden,
        out_of_range=({"resolution": -1}, {"n_neighbors": 0}, {"n_iterations": 0}),
        refuses=MAGNITUDES,
        predicts_labels=False,
    )
]
SAVED = {"Leiden-precomputed": (partial(Leiden, affinity="precomputed"), samples.DISTANCES, None)}
LONG_JOBS = [lambda X: Leiden(n_iterations=len(X) // 500).fit(X)]

on_graph = partial(Leiden, affinity="precomputed", random_state=0)


def assert_connected(graph, labels):
    entries = graph.tocoo()
    inside = labels[entries.row] == labels[entries.col]
    within = sparse.coo_array(
        (entries.data[inside], (entries.row[inside], entries.col[inside])), graph.shape
    )
    assert connected_components(within)[0] == labels.max() + 1


@pytest.mark.parametrize("by_color", [False, True])
@given(
    n=st.integers(1, 60),
    density=st.floats(0, 0.4),
    resolution=st.sampled_from([0, 0.3, 1, 4]),
    random=RANDOM,
)
def test_any_graph_gets_connected_communities_and_their_modularity(
    by_color, n, density, resolution, random
):
    half = (random.random((n, n)) < density**2) * random.integers(1, 3, (n, n))
    graph = sparse.csr_array(half + half.T)  # with loops, ties and isolated nodes
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(moving, "_MIN_EDGES_PER_COLOR", 0 if by_color else 10**9)
        first, model = (on_graph(resolution, n_iterations=count).fit(graph) for count in (1, 3))
    assert_connected(graph, model.labels_)
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    if graph.nnz:
        assert model.modularity_ == pytest.approx(modularity(graph, model.labels_, resolution))
        assert model.modularity_ >= first.modularity_ - 1e-12
        assert first.modularity_ >= modularity(graph, np.arange(n), resolution) - 1e-12


def test_the_karate_club_gets_its_best_known_division():
    igraph = pytest.importorskip("igraph")
    club = igraph.Graph.Famous("Zachary")
    model = on_graph(n_iterations=5).fit(club.get_adjacency_sparse())
    assert model.modularity_ == pytest.approx(club.modularity(model.labels_.tolist()))
    assert model.modularity_ == pytest.approx(0.4198, abs=1e-4)


@pytest.mark.parametrize("resolution", [1, 5])
def test_modularity_is_as_high_as_igraphs(resolution):
    igraph = pytest.importorskip("igraph")
    model = Leiden(resolution, random_state=0).fit(labelled_blobs(15_000, 6, 20)[0])
    upper = sparse.triu(model.graph_).tocoo()
    peer = igraph.Graph(15_000, np.column_stack([upper.row, upper.col]))
    options = {"weights": upper.data.tolist(), "resolution": resolution}
    assert model.modularity_ == pytest.approx(peer.modularity(model.labels_.tolist(), **options))
    seed_python(0)  # igraph draws from it
    theirs = [peer.community_leiden("modularity", **options).membership for _ in range(4)]
    ours = [
        on_graph(resolution, random_state=seed).fit(model.graph_).modularity_ for seed in range(4)
    ]
    assert np.mean(ours) > 0.995 * np.mean([peer.modularity(found, **options) for found in theirs])
    assert_connected(model.graph_, model.labels_)


def test_planted_communities_are_found_alike_on_any_number_of_threads():
    graph, truth = planted_graph(20_000, 20, 0.6)
    labels = on_graph().fit_predict(graph)
    assert adjusted_rand_score(truth, labels) > 0.95
    assert_array_equal(on_graph(n_jobs=1).fit_predict(graph), labels)


def test_a_random_graph_has_far_less_modularity():
    assert on_graph().fit(planted_graph(3000, 20, 0)[0]).modularity_ < 0.25


def test_the_intents_of_questions_are_found():
    X, intents = sentences(), real("banking77_minilm", "y")
    model = Leiden(random_state=0).fit(X[::2])
    assert adjusted_mutual_info_score(intents[::2], model.labels_) > 0.74
    assert adjusted_mutual_info_score(intents[1::2], model.predict(X[1::2])) > 0.74


def test_other_resolutions_are_those_of_a_new_fit():
    X = labelled_blobs(900, 3, 5)[0]
    model = Leiden(random_state=3).fit(X)
    before = model.labels_.copy()
    for resolution in 0.1, 4:
        assert_array_equal(
            model.labels_at(resolution), Leiden(resolution, random_state=3).fit_predict(X)
        )
    assert model.labels_at(0.1).max() < before.max() < model.labels_at(4).max()
    assert_array_equal(model.labels_, before)
    with pytest.raises(ValueError, match="resolution"):
        model.labels_at(np.nan)


def test_a_graph_of_distances_gives_the_labels_of_its_rows():
    X = labelled_blobs(300, 3, 5)[0]
    distances = KNeighborsTransformer(n_neighbors=15).fit_transform(X)
    labels = Leiden(metric="precomputed", random_state=0).fit_predict(distances)
    assert_array_equal(labels, Leiden(random_state=0).fit_predict(X))


def test_a_new_node_joins_the_community_that_it_is_most_linked_to():
    model = on_graph().fit(sparse.block_diag([np.ones((3, 3)), np.ones((2, 2)), [[0]]]))
    assert model.labels_.tolist() == [0, 0, 0, 1, 1, 2]
    assert model.predict([[1, 1, 1, 2, 0, 0], [1, 0, 0, 2, 0, 0], [0] * 6]).tolist() == [0, 1, -1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("copies", [3, 40])
def test_copies_of_the_rows_change_nothing(copies, form):
    X, truth = labelled_blobs(300, 5, 4, spread=5)
    model = Leiden(0.5, random_state=0).fit(form(X.repeat(copies, axis=0)))
    assert adjusted_rand_score(truth.repeat(copies), model.labels_) > 0.98
    assert_array_equal(model.predict(X), model.labels_[::copies])
    assert_connected(model.graph_, model.labels_)


def test_tied_distances_cut_no_links():
    grid = np.indices((5, 5, 5)).reshape(3, -1).T
    assert np.diff(Leiden().fit(grid).graph_.indptr).min() >= 15


def test_empty_documents_are_linked_to_nothing():
    X = np.abs(labelled_blobs(200, 5, 2)[0])
    X[:20] = 0
    model = Leiden(metric="cosine").fit(X)
    assert_array_equal(np.flatnonzero(model.labels_ == model.labels_[0]), np.arange(20))
    assert model.predict(X[:1]) == [-1]


@given(st.integers(1, 9), RANDOM)
def test_asymmetry_is_found_wherever_it_is(n, random):
    table = random.integers(0, 3, (n, n)) * (random.random((n, n)) < 0.2) * 1.0
    assert sparse_asymmetry(sparse.csr_array(table)) == np.abs(table - table.T).max()


@pytest.mark.parametrize(
    ("graph", "cause"),
    [([[0, -1], [-1, 0]], "Negative"), ([[0, 1], [0, 0]], "symmetric"), ([[0, 1, 1]], "square")],
)
def test_what_is_no_graph_is_refused(graph, cause):
    for form in np.array, sparse.csr_array:
        with pytest.raises(ValueError, match=cause):
            on_graph().fit(form(graph))
