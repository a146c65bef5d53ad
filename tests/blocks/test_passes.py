"""Bounds that stay with a block change the time of a pass, and never its labels."""

import pickle
from dataclasses import replace
from uuid import uuid4

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastunsup._data.blocks.memo import Memo
from fastunsup._data.points import Points
from fastunsup._data.validation import check_rows
from fastunsup._kmeans import passes
from fastunsup._kmeans.passes import Run, nearest_in_pass

from ..strategies import RANDOM, tables


class RoomyMemo(Memo):
    has_room = staticmethod(lambda size: True)


def with_memo(X, spherical=False):
    return replace(Points.of(check_rows(X), spherical=spherical), memo=RoomyMemo())


@given(tables(rows=(2, 150)), st.sampled_from([1, 3, 70]), st.booleans(), RANDOM)
def test_any_series_of_centres_gets_the_labels_of_a_plain_pass(X, k, spherical, random):
    """They creep, stand still or jump, among rows that other blocks hold too."""
    whole = with_memo(X, spherical)
    points = with_memo(X[: len(X) // 2], spherical)
    run = Run(uuid4(), whole.largest)
    centers = whole.take(random.integers(len(X), size=k))
    for step in 0, 0.01, 0, 1, 1e-7, 0.3:
        centers = centers + step * (whole.take(random.integers(len(X), size=k)) - centers)
        labels = nearest_in_pass(points, centers, run)
        np.testing.assert_array_equal(labels, points.nearest(centers))
        labels[:] = k - 1  # as when an empty cluster takes rows
    assert list(points.memo) == [run]


def test_bounds_are_dropped_for_a_new_start_and_never_travel():
    X = np.random.default_rng(0).normal(size=(99, 3))
    points = with_memo(X)
    for k in 4, 9:
        run = Run(uuid4(), points.largest)
        np.testing.assert_array_equal(nearest_in_pass(points, X[:k], run), points.nearest(X[:k]))
    assert list(points.memo) == [run]
    assert not pickle.loads(pickle.dumps(points)).memo


def test_a_machine_without_the_memory_makes_a_plain_pass(monkeypatch):
    def refuse(*_):
        raise MemoryError

    monkeypatch.setattr(passes, "bounded_assignment", refuse)
    points = with_memo(X := np.array([[0.0], [1.0], [9.0]]))
    assert nearest_in_pass(points, X[1:], Run(uuid4(), 9.0)).tolist() == [0, 0, 1]
    assert not points.memo
