"""Distances, neighbours and itemsets in `prange`."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastunsup as fu
from fastunsup_kernels import (
    Metric,
    Status,
    build_index,
    count_itemsets,
    distances,
    nearest_rows,
    query_workspace,
    rows_within,
)

from ... import naive
from ...strategies import fit_for

X = np.random.default_rng(0).normal(size=(61, 5))


@pytest.mark.parametrize("metric", Metric)
def test_distances_match_the_definitions(metric):
    name = metric.name.lower()
    rows = np.ascontiguousarray(fit_for(name, X.round(1)))
    expected = naive.distances(
        rows[:40], rows[40:], name, **({"p": 3} if name == "minkowski" else {})
    )
    for given_as in metric, name:
        out = np.empty((40, 21))
        assert distances(rows[:40], rows[40:], out, given_as, 3.0) == 0
        assert_allclose(out, expected, atol=1e-12)


@numba.njit(parallel=True)
def measure_each(groups, Y, out):
    statuses = np.empty(len(groups), np.int64)
    for g in numba.prange(len(groups)):
        statuses[g] = distances(groups[g], Y, out[g], metric="cosine")
    return statuses


def test_a_metric_can_be_a_literal_and_arrays_can_be_strided():
    groups = np.asfortranarray(X[:60].reshape(6, 10, 5))
    groups[3, 2, 1] = np.nan
    out = np.zeros((6, 10, 7), order="F")
    assert measure_each(groups, X[:7], out).tolist() == [0, 0, 0, Status.NOT_FINITE, 0, 0]
    assert np.isnan(out[3]).all()
    assert_allclose(out[5], fu.pairwise_distances(groups[5], X[:7], "cosine"))
    assert (measure_each(groups, X[:6], out) == Status.WRONG_SHAPE).all()
    assert np.isnan(out).all()


def test_distances_can_overwrite_their_rows():
    square = np.random.default_rng(0).random((40, 40))
    expected = fu.pairwise_distances(square, metric="l1")
    assert distances(square, square, square, Metric.MANHATTAN, 2.0) == 0
    assert_allclose(square, expected)


def test_distances_report_values_and_parameters_out_of_range():
    out = np.empty((61, 61))
    places = X[:, :2] * 9
    for rows, metric, p in (places, "haversine", 2.0), (X, "minkowski", 0.0), (X, "cosin", 2.0):
        assert distances(rows, rows, out, metric, p) == Status.OUT_OF_RANGE


@numba.njit(parallel=True)
def query_each(index, points, radius, k):
    """All threads share one workspace, as they should not."""
    n = len(points)
    counts = np.empty(n, np.int64)
    listed = np.zeros((n, k), np.int64)
    indices = np.empty((n, k), np.int64)
    lengths = np.empty((n, k))
    workspace = query_workspace(index, 4)
    for i in numba.prange(n):
        counts[i] = rows_within(index, points[i], radius, listed[i])
        nearest_rows(index, points[i], indices[i], lengths[i], workspace)
    return counts, listed, indices, lengths


@numba.njit(parallel=True)
def index_each(groups, point, radius):
    counts = np.empty(len(groups), np.int64)
    for g in numba.prange(len(groups)):
        counts[g] = rows_within(build_index(groups[g]), point, radius, np.empty(0, np.int64))
    return counts


@pytest.mark.parametrize("d", [3, 24])
def test_an_index_can_be_built_in_compiled_code(d):
    groups = np.random.default_rng(0).random((4, 3000, d))
    groups[2, 9, 0] = np.inf
    point, radius = groups[0, 0], (d / 8) ** 0.5
    expected = (np.linalg.norm(groups - point, axis=2) <= radius).sum(axis=1)
    expected[2] = Status.NOT_FINITE
    assert_array_equal(index_each(groups, point, radius), expected)
    assert (index_each(groups[:, :0].copy(), point, radius) == Status.TOO_FEW_ROWS).all()


@pytest.mark.parametrize("k", [4, 300])
@pytest.mark.parametrize("d", [3, 24])
def test_queries_find_what_the_estimator_does(d, k):
    rows = np.random.default_rng(0).integers(4, size=(3000, d)).astype(float)
    points = np.asfortranarray(rows[:900])
    D = fu.pairwise_distances(points, rows)
    radius = np.sort(D[0])[30]
    counts, listed, indices, lengths = query_each(build_index(rows), points, radius, k)
    assert_array_equal(counts, (radius >= D).sum(axis=1))
    filled = np.arange(k) < counts[:, None]
    assert (np.take_along_axis(D, listed, axis=1)[filled] <= radius).all()
    expected = fu.NearestNeighbors(n_neighbors=k).fit(rows).kneighbors(points)
    assert_array_equal(lengths, expected[0])
    assert_array_equal(indices, expected[1])


def test_queries_report_what_they_cannot_do():
    index, points = build_index(X), np.asfortranarray(X)
    points[7, 0] = np.nan
    counts, listed, indices, lengths = query_each(index, points, 1.0, 2)
    assert np.flatnonzero(counts < 1).tolist() == [7]
    assert {counts[7], *listed[7], *indices[7]} == {Status.NOT_FINITE}
    assert np.isnan(lengths).sum() == 2
    points = np.asfortranarray(X)
    assert (query_each(index, points[:, :4], 1.0, 2)[0] == Status.WRONG_SHAPE).all()
    assert (query_each(index, points, -1.0, 2)[0] == Status.OUT_OF_RANGE).all()
    assert (query_each(index, points, 1.0, 62)[2] == Status.TOO_FEW_ROWS).all()
    point = X[0].copy()
    assert nearest_rows(index, point, np.empty(5, int), point) == Status.OVERLAP
    with pytest.raises(ValueError, match="finite"):
        build_index([[np.nan]])


@numba.njit(parallel=True)
def count_each(items, offsets, set_items, set_offsets, halves):
    counts = np.empty((2, len(set_offsets) - 1), np.int64)
    for half in numba.prange(2):
        part = offsets[halves[half] : halves[half + 1] + 1]
        count_itemsets(items, part, set_items, set_offsets, counts[half])
    return counts


def flat(collections):
    items = np.array([item for each in collections for item in each], np.int64)
    return items, np.cumsum([0, *map(len, collections)])


ITEMS = st.sampled_from([-1, 0, 1, 2, 3, 2**40, 77])


@pytest.mark.any_width
@given(st.lists(st.lists(ITEMS), max_size=9), st.lists(st.lists(ITEMS, max_size=3), max_size=9))
def test_itemsets_are_counted_as_sets_are(baskets, itemsets):
    baskets = baskets * 150
    middle = len(baskets) // 3
    counts = count_each(*flat(baskets), *flat(itemsets), np.array([0, middle, len(baskets)]))
    for found, part in zip(counts, (baskets[:middle], baskets[middle:]), strict=True):
        assert found.tolist() == [sum(set(s) <= set(b) for b in part) for s in itemsets]


def test_offsets_that_leave_the_items_are_reported():
    items, halves = np.arange(4), np.array([0, 1, 2])
    for offsets in [0, 2, 5], [0, 3, 2], [0, -1, 2]:
        counts = count_each(items, np.array(offsets), items, halves, halves)
        assert (counts[1] == Status.WRONG_SHAPE).all()
