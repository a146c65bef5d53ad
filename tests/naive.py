"""Slow, obvious references. Nothing here calls the code under test."""

from collections import Counter
from fractions import Fraction
from itertools import combinations

import numpy as np


def _cosine(x, y):
    if not x.any() or not y.any():
        return 1.0
    return 1 - (x @ y) / np.sqrt(x @ x) / np.sqrt(y @ y)


def _centred(x):
    return (x - x[0]) - (x - x[0]).mean()


def _haversine(x, y):
    across = np.cos(x[0]) * np.cos(y[0]) * np.sin((x[1] - y[1]) / 2) ** 2
    return 2 * np.arcsin(np.sqrt(min(np.sin((x[0] - y[0]) / 2) ** 2 + across, 1)))


METRICS = {
    "euclidean": lambda x, y: np.sqrt(((x - y) ** 2).sum()),
    "sqeuclidean": lambda x, y: ((x - y) ** 2).sum(),
    "manhattan": lambda x, y: np.abs(x - y).sum(),
    "chebyshev": lambda x, y: np.abs(x - y).max(),
    "minkowski": lambda x, y, p=2: (np.abs(x - y) ** p).sum() ** (1 / p),
    "cosine": _cosine,
    "correlation": lambda x, y: _cosine(_centred(x), _centred(y)),
    "hamming": lambda x, y: (x != y).mean(),
    "jaccard": lambda x, y: ((x != 0) != (y != 0)).sum() / max(((x != 0) | (y != 0)).sum(), 1),
    "haversine": _haversine,
}


def distances(X, Y=None, metric="euclidean", **options):
    X, targets = (np.asarray(A, np.longdouble) for A in (X, X if Y is None else Y))
    D = np.array([[METRICS[metric](x, y, **options) for y in targets] for x in X], float)
    if Y is None:
        np.fill_diagonal(D, 0)
    return D


def squares(X, Y):
    X, Y = np.asarray(X, float), np.asarray(Y, float)
    return np.stack([((X - y) ** 2).sum(axis=1) for y in Y], axis=1)


def exact_mean(X, weights):
    weights = [Fraction(float(w)) for w in weights]
    sums = (
        sum(w * Fraction(float(x)) for w, x in zip(weights, column, strict=True)) for column in X.T
    )
    return np.array([float(total / sum(weights)) for total in sums])


def lloyd(X, centers, iterations):
    """Plain Lloyd's algorithm. An empty cluster takes the farthest row and its copies."""
    centers = centers.copy()
    for _ in range(iterations):
        labels, cost = squares(X, centers).argmin(axis=1), squares(X, centers).min(axis=1)
        for empty in np.setdiff1d(np.arange(len(centers)), labels):
            if cost.any():
                copies = (X[cost.argmax()] == X).all(axis=1)
                labels[copies], cost[copies] = empty, 0
        for cluster in np.unique(labels):
            centers[cluster] = X[labels == cluster].mean(axis=0, dtype=np.longdouble).astype(float)
    return centers, squares(X, centers).argmin(axis=1)


def silhouettes(D, labels):
    result = np.zeros(len(D))
    for i, label in enumerate(labels):
        mates = labels == label
        if mates.sum() > 1:
            a = D[i, mates].sum() / (mates.sum() - 1)
            b = min(D[i, labels == other].mean() for other in set(labels) - {label})
            result[i] = (b - a) / max(a, b) if max(a, b) else 0
    return result


def components(adjacent):
    """Each vertex's least connected vertex."""
    labels = np.arange(len(adjacent))
    while not np.array_equal(
        labels,
        least := np.where(adjacent | np.eye(len(labels), dtype=bool), labels, len(labels)).min(
            axis=1
        ),
    ):
        labels = least
    return labels


def dbscan(D, eps, min_samples, weights):
    near = eps >= D
    core = near @ weights >= min_samples
    labels = np.full(len(D), -1)
    if core.any():
        labels[core] = np.unique(components(near[core][:, core]), return_inverse=True)[1]
    for i in np.flatnonzero(~core & near[:, core].any(axis=1)):
        labels[i] = labels[near[i] & core].min()
    return labels


def reachability(D, min_samples, alpha=1):
    cores = np.sort(D, axis=1)[:, min_samples - 1]
    return np.maximum(D / alpha, np.maximum.outer(cores, cores))


def spanning_weights(D):
    """The sorted weights of a minimum spanning tree, by Prim's algorithm."""
    reached, weights = np.arange(len(D)) == 0, []
    while not reached.all():
        nearest = np.where(reached, np.inf, D[reached].min(axis=0))
        weights.append(nearest.min())
        reached[nearest.argmin()] = True
    return np.sort(weights)


def hdbscan(M, min_cluster_size):
    """The clusters of the paper's top-down algorithm on reachabilities M, as sets of rows."""
    levels = np.unique(spanning_weights(M))[::-1]

    def best(rows, birth):
        stability, alive, children = 0.0, rows, []
        for level in levels[levels < birth]:
            labels = components(M[np.ix_(alive, alive)] < level)
            parts = [alive[labels == label] for label in np.unique(labels)]
            parts = [part for part in parts if len(part) >= min_cluster_size]
            left = len(alive) - (len(parts[0]) if len(parts) == 1 else 0)
            stability += left * ((1 / level if level else np.inf) - 1 / birth) if left else 0
            if len(parts) != 1:
                children = [best(part, level) for part in parts]
                break
            alive = parts[0]
        below = sum(mass for mass, _ in children)
        if birth < np.inf and stability >= below:
            return stability, {frozenset(rows)}
        return below, set().union(*(clusters for _, clusters in children))

    return best(np.arange(len(M)), np.inf)[1]


def itemsets(baskets, min_count, max_length=None):
    counts = Counter(
        frozenset(subset)
        for basket in map(set, baskets)
        for length in range(1, (max_length or len(basket)) + 1)
        for subset in combinations(basket, length)
    )
    return {items: count for items, count in counts.items() if count >= min_count}


def rules(counts, n):
    """Every rule's support, confidence and lift, as exact fractions."""
    return {
        (left, items - left): (
            Fraction(count, n),
            Fraction(count, counts[left]),
            Fraction(count * n, counts[left] * counts[items - left]),
        )
        for items, count in counts.items()
        for length in range(1, len(items))
        for left in map(frozenset, combinations(items, length))
    }


def cluster_distance(method, a, b, X, D):
    """By definition. A cluster maps each of its rows to its share in "weighted" and "median"."""
    between, (wa, wb) = D[np.ix_(list(a), list(b))], (np.array(list(c.values())) for c in (a, b))
    if method in ("single", "complete", "average"):
        return {"single": np.min, "complete": np.max, "average": np.mean}[method](between)
    if method == "weighted":
        return wa @ between @ wb
    if method != "median":
        wa, wb = np.full(len(a), 1 / len(a)), np.full(len(b), 1 / len(b))
    gap = np.linalg.norm(wa @ (X[list(a)] - X[min(a)]) - wb @ (X[list(b)] - X[min(a)]))
    return gap * np.sqrt(2 * len(a) * len(b) / (len(a) + len(b))) if method == "ward" else gap


def assert_greedy_tree(Z, method, X, D):
    """Each merge joins a closest pair, at its distance: right however ties were broken."""
    X, n, known = np.asarray(X, float), len(X), {}
    clusters, slack = {i: {i: 1.0} for i in range(n)}, 1e-9 * np.abs(X).max()
    for step, (a, b, level, size) in enumerate(Z):
        for pair in combinations(clusters, 2):
            if pair not in known:
                known[pair] = cluster_distance(method, *map(clusters.get, pair), X, D)
        least = min(known[pair] for pair in combinations(clusters, 2))
        np.testing.assert_allclose([known[a, b], level], least, rtol=1e-9, atol=slack)
        merged = clusters.pop(a) | clusters.pop(b)
        clusters[n + step] = {row: share / 2 for row, share in merged.items()}
        assert size == len(merged)
    assert len(clusters) == 1


def best_swap_cost(D, medoids, weights):
    """The least cost after replacing one medoid with a row of some weight."""
    return min(
        weights @ D[:, [*np.delete(medoids, gone), row]].min(axis=1)
        for gone in range(len(medoids))
        for row in np.flatnonzero(weights)
    )


def affinity_messages(S, damping, iterations):
    n = len(S)
    A, R, others = np.zeros((n, n)), np.zeros((n, n)), ~np.eye(n, dtype=bool)
    for _ in range(iterations):
        rivals = np.array([[(A[i] + S[i])[others[k]].max() for k in range(n)] for i in range(n)])
        R = damping * R + (1 - damping) * (S - rivals)
        fresh = np.empty((n, n))
        for i, k in np.ndindex(n, n):
            support = np.maximum(R[others[i] & others[k], k], 0).sum()
            fresh[i, k] = support if i == k else min(0, R[k, k] + support)
        A = damping * A + (1 - damping) * fresh
    return A, R


def gower(rows, nominal, missing="expected"):
    """Rows are lists, with None for a missing value."""
    known = [[v for v in column if v is not None] for column in zip(*rows, strict=True)]

    def term(j, x, y):
        return x != y if j in nominal or x == y else abs(x - y) / (max(known[j]) - min(known[j]))

    expected = {
        j: np.mean([term(j, x, y) for x in values for y in values])
        for j, values in enumerate(known)
        if values and missing == "expected"
    }

    def distance(a, b):
        terms = [
            expected[j] if None in pair else term(j, *pair)
            for j, pair in enumerate(zip(a, b, strict=True))
            if None not in pair or j in expected
        ]
        return np.mean(terms) if terms else 1.0

    return np.array([[0 if a is b else distance(a, b) for b in rows] for a in rows])


def moments(X, weights):
    """The total weight, mean and scatter matrix, in two passes of extended precision."""
    X, weights = X.astype(np.longdouble), weights if len(weights) else np.ones(len(X))
    offsets = X - X[weights.argmax()]
    mean = weights @ offsets / weights.sum()
    scatter = (offsets - mean).T * weights @ (offsets - mean)
    return weights.sum(), (X[weights.argmax()] + mean).astype(float), scatter.astype(float)


def tsne_cost_and_gradient(P, Y):
    freedom, offsets = max(Y.shape[1] - 1, 1), Y[:, None] - Y
    inverse = 1 / (1 + np.square(offsets).sum(axis=2) / freedom)
    Q = inverse ** ((freedom + 1) / 2) * (1 - np.eye(len(Y)))
    Q /= Q.sum()
    cost = (P[P > 0] * np.log(P[P > 0] / Q[P > 0])).sum()
    return cost, (2 + 2 / freedom) * (((P - Q) * inverse)[..., None] * offsets).sum(axis=1)
