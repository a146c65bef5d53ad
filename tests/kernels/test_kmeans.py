import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastunsup_kernels.blocks.distance.nearest import nearest_centers
from fastunsup_kernels.blocks.distance.quantized import fill_filter, make_filter
from fastunsup_kernels.k_means.bounds import bounded_assignment
from fastunsup_kernels.k_means.candidates import CandidateFilter
from fastunsup_kernels.k_means.seeding import draw_candidates, score_candidates
from fastunsup_kernels.k_means.snapshots import SnapshotAssignment
from fastunsup_kernels.k_means.sums import Moves, move_rows, sum_by_label, update_centers
from fastunsup_kernels.runtime import read_only

from .. import naive
from ..strategies import RANDOM, pairs, tables


def nearest(X, centers):
    return nearest_centers(read_only(X), read_only(centers))


def assert_nearest(labels, X, centers):
    """Up to the order of a float64 sum; exact ties go to the first."""
    squares = naive.squares(X, centers)
    np.testing.assert_allclose(squares[np.arange(len(X)), labels], squares.min(axis=1), rtol=1e-14)
    if (X % 1 == 0).all() and (centers % 1 == 0).all():
        np.testing.assert_array_equal(labels, squares.argmin(axis=1))
    assert not any((centers[:c] == centers[c]).all(axis=1).any() for c in np.unique(labels))


@pytest.mark.any_width
@given(pairs(rows=(2, 200)), st.sampled_from([1, 2.0**-100, 2.0**100]))
def test_nearest_center_is_that_of_direct_differences(pair, scale):
    X, centers = (A * A.dtype.type(scale) for A in pair)
    assert_nearest(nearest(X, centers), X, centers)


@pytest.mark.parametrize("d", [2, 7, 64, 1001])
@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-7, 1e-11])
def test_rows_a_hair_from_the_bisector_go_to_the_right_side(d, gap):
    random = np.random.default_rng(d)
    centers, X = random.normal(size=(2, d)), 3 * random.normal(size=(500, d))
    axis = (centers[1] - centers[0]) / np.linalg.norm(centers[1] - centers[0])
    side = random.integers(2, size=500)
    X += np.outer((2 * side - 1) * gap - (X - centers.mean(axis=0)) @ axis, axis)
    np.testing.assert_array_equal(nearest(X, centers), side)


@pytest.mark.parametrize("remote", [1e15, 1e25, 1e100])
def test_remote_rows_and_centers_do_not_disturb_the_others(remote):
    X = np.random.default_rng(0).normal(size=(300, 9))
    for centers in X[:20].copy(), np.vstack([X[:20], X[20:21] * remote]):
        rows = np.vstack([X, X[20:21] * remote])
        assert_nearest(nearest(rows, centers), rows, centers)


@pytest.mark.any_width
@pytest.mark.parametrize("kind", [bounded_assignment, SnapshotAssignment])
@given(tables(rows=(150, 400)), st.integers(1, 150), RANDOM)
def test_bounds_never_change_a_label_however_the_centers_move(kind, X, k, random):
    centers, shifts, labels = X[:k].copy(), np.zeros(k), np.zeros(len(X), np.int32)
    assignment = kind(read_only(X), read_only(centers), float(np.abs(X).max()) + 99)
    for step in 1, 0.1, 0, 1e-3, 1, 1e-5, 0.01, 0.01, 0.02, 0.01, 0:
        moves = assignment.update(shifts)
        np.testing.assert_array_equal(labels[moves.rows], moves.old)
        labels[moves.rows] = moves.new
        np.testing.assert_array_equal(labels, assignment.labels)
        np.testing.assert_array_equal(labels, nearest(X, centers))
        before = centers.astype(float)
        centers += step * random.integers(-1, 2, centers.shape) * (random.random((k, 1)) < 0.3)
        shifts = ((centers - before) ** 2).sum(axis=1)


@pytest.mark.any_width
@given(tables(rows=(3, 40), dtypes=st.just(np.float64)), RANDOM, st.booleans())
def test_means_are_exact_after_rows_come_and_go(X, random, as_sparse):
    X[0] *= 1e15
    weights = read_only(random.random(len(X)))
    rows = sparse.csr_array(X) if as_sparse else read_only(X)
    old, new = random.integers(3, size=(2, len(X)), dtype=np.int32)
    sums, centers = sum_by_label(rows, weights, old, 3), np.zeros((3, X.shape[1]))
    move_rows(rows, weights, Moves(np.arange(len(X)), old, new), sums)
    update_centers(sums, centers)
    for cluster in np.unique(new):
        expected = naive.exact_mean(X[new == cluster], weights[new == cluster])
        scale = np.abs(X[new == cluster]).max() + np.abs(X[1:]).max()
        np.testing.assert_allclose(centers[cluster], expected, rtol=0, atol=1e-13 * scale)


def test_seeding_draws_rows_in_proportion_to_weight_times_distance():
    random = np.random.default_rng(0)
    closest, weights = random.integers(3, size=(2, 1500)).astype(float)
    weights = read_only(weights)
    potentials = score_candidates(np.stack([closest, np.ones(1500)]), closest, weights)
    np.testing.assert_array_equal(
        potentials.sum(axis=1), [closest @ weights, np.minimum(closest, 1) @ weights]
    )
    uniform, rows = np.r_[0, random.random(500), 1 - 2**-53], np.empty(502, np.intp)
    draw_candidates(closest, weights, potentials[0], uniform, rows)
    ends = np.cumsum(closest * weights)
    np.testing.assert_array_equal(rows, ends.searchsorted(uniform * ends[-1], "right"))


def test_spare_slots_hold_no_stray_bits_that_would_read_as_nan():
    centers = read_only(np.random.default_rng(0).random((5, 2)))
    prefilter = make_filter(centers, np.arange(5, dtype=np.int32), 1.0)
    prefilter.codes[:] = -1
    fill_filter(prefilter)
    np.testing.assert_array_equal(prefilter.codes[5:], np.zeros((3, 3)))


@pytest.mark.any_width
@given(tables(rows=(1, 300)), st.integers(1, 9), RANDOM)
def test_the_filter_measures_every_row_that_a_candidate_brings_nearer(X, count, random):
    candidates = random.integers(len(X), size=count)
    closest = naive.squares(X, X[:3]).min(axis=1).astype(X.dtype)
    closest[::7] = np.inf
    out = np.empty((count, len(X)), X.dtype)
    CandidateFilter(X, float(np.abs(X).max())).measure(candidates, closest, out)
    expected = np.minimum(naive.squares(X[candidates], X), closest)
    np.testing.assert_allclose(np.minimum(out, closest), expected, rtol=1e-6)
