import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

from fastunsup import NeighborsDetector
from fastunsup.anomaly import _neighbors

metrics = pytest.mark.parametrize("metric", ["euclidean", "manhattan"])


def normal(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


@metrics
@pytest.mark.parametrize("d", [3, 25])
def test_scores_are_mean_distances_to_other_standardised_rows(metric, d):
    X, new = normal(300, d) * np.arange(1, d + 1), normal(9, d, 1)
    model = NeighborsDetector(7, metric=metric).fit(X)
    peer = NearestNeighbors(n_neighbors=7, metric=metric).fit(scale(X))
    np.testing.assert_allclose(-model.score_samples(X), peer.kneighbors()[0].mean(axis=1))
    distances = peer.kneighbors((new - X.mean(axis=0)) / X.std(axis=0))[0]
    np.testing.assert_allclose(-model.score_samples(new), distances.mean(axis=1))
    np.testing.assert_allclose(model.explain(new).sum(axis=1), distances.mean(axis=1))


def slow_score(X, row, k):
    distinct, copies = np.unique(X, axis=0, return_counts=True)
    distances = np.linalg.norm((distinct - row) / X.std(axis=0), axis=1)
    left, total = k, 0
    for distance, count in sorted(zip(distances, copies, strict=True)):
        places = min(min(max(10 * k * count / len(X), 1), count) - (distance == 0), left)
        total += places * distance
        left -= places
    assert left == pytest.approx(0)
    return -total / k


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 90), st.integers(1, 12))
def test_ties_and_copies_are_scored_as_by_a_slow_reference(seed, n, k):
    X = np.r_[np.random.default_rng(seed).integers(-2, 3, (n, 2)), [[-2, -2], [0, 0], [2, 2]]]
    rows = np.r_[X[:9], X[:3] + 0.5]
    expected = [slow_score(X, row, min(k, len(X) - 1)) for row in rows]
    np.testing.assert_allclose(NeighborsDetector(k).fit(X).score_samples(rows), expected, 0, 1e-9)


@pytest.mark.parametrize("copies", [2, 11, 60])
def test_copies_of_an_anomaly_do_not_hide_it(copies):
    X = normal(2000, 4)
    X[:copies] = 8
    flagged = NeighborsDetector().fit_predict(X) == -1
    assert flagged[:copies].all()
    assert flagged[copies:].mean() < 0.02


def test_a_row_that_fills_much_of_the_table_is_ordinary():
    X = normal(1000, 4) + 20
    X[:300] = 0
    scores = NeighborsDetector().fit(X).score_samples(X)
    assert scores[0] > scores[300:].max()


@metrics
def test_a_missing_value_is_left_out_of_the_search_and_the_distance(metric):
    X = normal(500, 1) + normal(500, 3, 1) / 20
    new = X[:40] + 0.01
    expected = NeighborsDetector(metric=metric).fit(X[:, 1:2]).score_samples(new[:, 1:2])
    new[:, [0, 2]] = np.nan
    model = NeighborsDetector(metric=metric).fit(X)
    np.testing.assert_allclose(model.score_samples(new), expected)
    np.testing.assert_allclose(model.explain(new), np.outer(expected, [0, -1, 0]))
    assert model.score_samples(np.full((1, 3), np.nan)) == 0


def test_a_column_that_was_never_known_counts_for_nothing():
    X = normal(200, 3)
    model = NeighborsDetector().fit(np.c_[X, np.full(200, np.nan)])
    np.testing.assert_allclose(
        model.score_samples(np.c_[X, X[:, 0] * 1e6]), NeighborsDetector().fit(X).score_samples(X)
    )


def test_blocks_change_no_result(monkeypatch):
    X = normal(100, 3)
    X[::9, 1] = np.nan
    model = NeighborsDetector().fit(X)
    scores, blames = model.score_samples(X), model.explain(X)
    monkeypatch.setattr(_neighbors, "_BLOCK_VALUES", 99)
    np.testing.assert_array_equal(model.score_samples(X), scores)
    np.testing.assert_array_equal(model.explain(X), blames)


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_keeps_the_share_of_a_far_group(seed):
    X = normal(5000, 2)
    X[:500] += 50
    kept = NeighborsDetector(max_samples=100, random_state=seed).fit(X)._index.rows.X
    assert (len(kept), np.sum(kept[:, 0] > 1)) == (100, 10)


def test_a_lower_recall_approximates_the_exact_scores():
    X = normal(2**15, 5) @ normal(5, 16, 1) + normal(2**15, 16, 2) / 9
    model = NeighborsDetector(recall=0.9).fit(X)
    assert model._index.prepare(11) >= 0.9
    peer = NearestNeighbors(n_neighbors=11, algorithm="brute").fit(scale(X))
    exact = peer.kneighbors(scale(X)[:300])[0][:, 1:].mean(axis=1)
    scores = model.score_samples(X[:300])
    assert 1 - 1e-6 < np.mean(-scores / exact) < 1.02
    assert [model.score_samples(X[[i]])[0] for i in range(9)] == scores[:9].tolist()
