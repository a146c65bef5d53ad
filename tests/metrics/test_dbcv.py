import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons

from asv_bench.benchmarks.workloads.datasets import labelled_blobs
from fastunsup import KMeans, dbcv_score, silhouette_score

from ..strategies import RANDOM


def slowly(D, labels, d):
    clusters = [np.flatnonzero(labels == label) for label in set(labels) - {-1}]
    clusters = [rows for rows in clusters if len(rows) > 1]
    cores = np.zeros(len(D))
    for rows in clusters:
        for i in rows:
            total = sum(x**-d for x in D[i, rows] if x)
            cores[i] = (total / (len(rows) - 1)) ** (-1 / d) if total else 0
    reach = np.maximum(D, np.maximum.outer(cores, cores))
    inner, sparseness = [], []
    for rows in clusters:
        tree, edges = [rows[0]], []
        while len(tree) < len(rows):
            _, j, i = min((reach[i, j], j, i) for i in tree for j in rows if j not in tree)
            tree.append(j)
            edges.append((i, j))
        inner.append([i for i in rows if np.ravel(edges).tolist().count(i) > 1])
        between = [edge for edge in edges if set(edge) <= set(inner[-1])] or edges
        sparseness.append(max(reach[edge] for edge in between))
        inner[-1] = inner[-1] or [rows[0]]
    score = 0
    for rows, own, loose in zip(clusters, inner, sparseness, strict=True):
        apart = min(reach[np.ix_(own, other)].min() for other in inner if other is not own)
        score += len(rows) * (apart - loose) / max(apart, loose)
    return score / len(D)


@pytest.mark.any_width
@given(st.integers(9, 50), st.integers(1, 5), st.sampled_from(["euclidean", "cityblock"]), RANDOM)
def test_the_score_follows_its_definition(n, d, metric, random):
    X = random.normal(size=(n, d))
    labels = np.append([0, 0, 1, 1], random.integers(-1, 4, n - 4))
    X[:, 0] += 2 * labels
    X[-1] = X[-2]
    expected = slowly(cdist(X, X, metric), labels, d)
    assert dbcv_score(X, labels, metric=metric) == pytest.approx(expected)


def test_the_score_is_the_hdbscan_packages():
    assert dbcv_score(*labelled_blobs(600, 3, 4, spread=4)) == pytest.approx(
        -0.1232653124977645, abs=1e-9
    )


def test_it_prefers_the_true_shapes_where_the_silhouette_does_not():
    X, truth = make_moons(600, noise=0.05, random_state=0)
    halves = KMeans(2, random_state=0).fit_predict(X)
    assert dbcv_score(X, truth) > 0.3 > 0 > dbcv_score(X, halves)
    assert silhouette_score(X, truth) < silhouette_score(X, halves)
    assert dbcv_score(X, np.random.default_rng(0).permutation(truth)) < -0.5


def test_any_form_and_scale_of_the_rows_gives_the_score():
    X, labels = labelled_blobs(120, 384, 3)
    expected = dbcv_score(X, labels)
    assert expected > 0.1
    for rows in X * 1e100, X * 1e-100, sparse.csr_array(X):
        assert dbcv_score(rows, labels.astype(str)) == pytest.approx(expected)
    assert dbcv_score(cdist(X, X), labels, metric="precomputed", d=384) == pytest.approx(expected)


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(ValueError, match="2 clusters of at least 2 rows each, got 1"):
        dbcv_score(np.eye(5), [0, 0, 1, -1, -1])
    with pytest.raises(ValueError, match="dimension d"):
        dbcv_score(1 - np.eye(4), [0, 0, 1, 1], metric="precomputed")
