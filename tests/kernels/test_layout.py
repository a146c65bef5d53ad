import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from asv_bench.benchmarks.workloads.datasets import blobs
from fastunsup._search.fuzzy import memberships
from fastunsup.manifold._tsne import conditional_weights
from fastunsup_kernels.blocks.distance.sparse import Csr
from fastunsup_kernels.methods.layout.mesh import Mesh
from fastunsup_kernels.methods.layout.tsne import Forces, new_state, take_step
from fastunsup_kernels.methods.layout.umap import ForceParameters, optimize_layout

from .. import naive
from ..strategies import RANDOM

pytestmark = pytest.mark.any_width
DOUBLES = st.just(np.float64)


def random_graph(n, random, density=0.3):
    P = np.triu(random.random((n, n)) * (random.random((n, n)) < density) + np.eye(n, k=1), 1)
    return ((P + P.T) / (2 * P.sum())).astype(np.float32)


def tsne_forces(P, Y, angle, earlier=None):
    forces = Forces(Csr.of(sparse.csr_array(P)), Y.shape[1], angle)
    forces.update(Y if earlier is None else earlier, False)
    cost = forces.update(Y, True)
    return cost, forces.factor * (forces.pulls - forces.pushes / forces.total)


@given(st.integers(2, 70), st.sampled_from([2, 3, 4]), RANDOM)
def test_without_an_angle_the_gradient_is_the_papers(n, dims, random):
    P, Y = random_graph(n, random), random.integers(-2, 3, (n, dims)).astype(np.float32)
    cost, gradient = naive.tsne_cost_and_gradient(P.astype(float), Y.astype(float))
    actual = tsne_forces(P, Y, 0)
    assert actual[0] == pytest.approx(cost, abs=1e-4)
    np.testing.assert_allclose(actual[1], gradient, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1, 20])
def test_distant_cells_repel_about_as_their_points_do_even_in_an_old_tree(scale):
    Y, P = (scale * blobs(1501, 2, 9, spread=3)).astype(np.float32), np.zeros((1501, 1501))
    P[0, 1] = P[1, 0] = 1e-12
    exact = naive.tsne_cost_and_gradient(P, Y.astype(float))[1]
    for earlier in Y, Y[::-1].copy():
        error = tsne_forces(P.astype(np.float32), Y, 0.5, earlier)[1] - exact
        assert np.linalg.norm(error) < 0.02 * np.linalg.norm(exact)


@pytest.mark.parametrize("scale", [0, 1e-5, 0.1, 1, 5])
def test_the_mesh_repels_about_as_the_points_do(scale):
    Y = (scale * (blobs(1501, 2, 9, spread=3) + 1)).astype(np.float32)
    pushes = np.empty((1501, 2), np.float32)
    offsets = Y[:, None].astype(float) - Y
    densities = 1 / (1 + np.square(offsets).sum(axis=2))
    exact = (densities[..., None] ** 2 * offsets).sum(axis=1)
    assert Mesh(Y).repel(pushes) == pytest.approx(densities.sum() - len(Y), rel=0.005)
    assert np.linalg.norm(pushes - exact) < 0.02 * np.linalg.norm(exact) + 1e-9


def test_a_step_grows_the_gain_where_the_gradient_holds_its_sign():
    Y, pulls = np.zeros((9, 2), np.float32), np.ones((9, 2), np.float32)
    state = new_state(Y)
    for _ in range(2):
        square = take_step(Y, pulls, pulls, (3.0, 2.0), 10.0, 0.5, state)
    np.testing.assert_allclose(Y, -8 - (4 + 10), rtol=1e-6)
    assert square == pytest.approx(18)


@given(st.integers(8, 40), st.sampled_from([1e-120, 1, 1e120]), RANDOM)
def test_weights_meet_their_targets_at_any_scale(k, scale, random):
    distances = np.sort(random.random((5, k)) + 0.1) * scale
    weights = conditional_weights(distances, 3)
    np.testing.assert_allclose(np.exp(stats.entropy(weights, axis=1)), 3, rtol=1e-4)
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)
    distances[:, 0] = 0
    weights = memberships(distances, k + 1, 1)
    np.testing.assert_allclose(weights.sum(axis=1), np.log2(k + 1), rtol=1e-4)
    np.testing.assert_array_equal(weights[:, :2], 1)


@given(st.integers(2, 50), RANDOM)
def test_umaps_first_step_follows_the_attraction(n, random):
    P, Y = random_graph(n, random), random.normal(size=(n, 2)).astype(np.float32)
    offsets = Y[:, None] - Y
    squares = np.square(offsets).sum(axis=2, keepdims=True) + np.eye(n)[..., None]
    pulls = np.clip(-2 * 1.5 * 0.9 * squares**-0.1 / (1 + 1.5 * squares**0.9) * offsets, -4, 4)
    force = 2 * (P[..., None] * pulls).sum(axis=1)
    moved = next(
        optimize_layout(
            ForceParameters(1.5, 0.9, 1.0, 0.0), Csr.of(sparse.csr_array(P)), Y, None, 9, 1.0, 0
        )
    )
    np.testing.assert_allclose(moved - Y, force / (np.abs(force) + 1e-7 / 0.1**0.5), atol=0.02)
