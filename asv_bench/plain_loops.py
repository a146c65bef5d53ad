"""The Numba loops that a user would write in place of the public kernels. They check nothing."""

import math
from typing import Any

import numpy as np
from numba import njit

# As if written out in the caller's loop, so that calls and views of rows cost nothing.
_inlined = njit(forceinline=True, _nrt=False)


@_inlined
def square(a: Any, b: Any) -> float:
    total = 0.0
    for j in range(len(a)):
        total += (a[j] - b[j]) ** 2
    return total


@_inlined
def nearest(centers: Any, row: Any) -> tuple[int, float]:
    label, least = 0, np.inf
    for c in range(len(centers)):
        distance = square(row, centers[c])
        if distance < least:
            label, least = c, distance
    return label, least


@_inlined
def project(mean: Any, components: Any, row: Any, out: Any) -> int:
    for c in range(len(components)):
        total = 0.0
        for j in range(len(row)):
            total += (row[j] - mean[j]) * components[c, j]
        out[c] = total
    return 0


@_inlined
def nearest_core(cores: Any, labels: Any, eps: float, row: Any) -> int:
    core, least = nearest(cores, row)
    return labels[core] if least <= eps * eps else -1


@_inlined
def log_likelihood(peaks: Any, means: Any, factors: Any, row: Any, joint: Any) -> float:
    """`factors` are lower triangular."""
    for c in range(len(means)):
        total = 0.0
        for i in range(len(row)):
            z = 0.0
            for j in range(i + 1):
                z += (row[j] - means[c, j]) * factors[c, i, j]
            total += z * z
        joint[c] = peaks[c] - total / 2
    top, total = -np.inf, 0.0
    for value in joint:
        top = max(top, value)
    for value in joint:
        total += math.exp(value - top)
    return top + math.log(total)


@njit
def isolation(
    features: Any, thresholds: Any, children: Any, lengths: Any, roots: Any, row: Any
) -> float:
    total = 0.0
    for node in roots:
        while children[node] != node:
            node = children[node] + (row[features[node]] > thresholds[node])
        total += lengths[node]
    return -(2.0 ** (-total / len(roots)))


@njit
def assign(X: Any, centers: Any, labels: Any) -> float:
    inertia = 0.0
    for i in range(len(X)):
        labels[i], least = nearest(centers, X[i])
        inertia += least
    return inertia


@njit
def move_centers(X: Any, centers: Any, labels: Any) -> float:
    sums, counts, shift = np.zeros(centers.shape), np.zeros(len(centers)), 0.0
    for i in range(len(X)):
        counts[labels[i]] += 1
        for j in range(X.shape[1]):
            sums[labels[i], j] += X[i, j]
    for c in range(len(centers)):
        for j in range(X.shape[1] if counts[c] else 0):
            shift += (sums[c, j] / counts[c] - centers[c, j]) ** 2
            centers[c, j] = sums[c, j] / counts[c]
    return shift


@njit
def step(X: Any, centers: Any, labels: Any) -> float:
    inertia = assign(X, centers, labels)
    move_centers(X, centers, labels)
    return inertia


@njit
def kmeans(X: Any, centers: Any, labels: Any, seed: int) -> float:
    """Greedy k-means++, and Lloyd's algorithm to scikit-learn's tolerance."""
    np.random.seed(seed)
    n, d = X.shape
    closest, tried, kept = np.full(n, np.inf), np.empty(n), np.empty(n)
    for c in range(len(centers)):
        ends, least = np.cumsum(closest), np.inf
        for _ in range(2 + int(math.log(len(centers))) if c else 1):
            chance = np.random.random()
            row = np.searchsorted(ends, chance * ends[-1]) if c else int(chance * n)
            cost = 0.0
            for i in range(n):
                tried[i] = min(closest[i], square(X[i], X[row]))
                cost += tried[i]
            if cost < least:
                least, tried, kept = cost, kept, tried
                centers[c] = X[row]
        closest, kept = kept, closest
    tolerance = 0.0
    for j in range(d):
        tolerance += 1e-4 * X[:, j].var() / d
    for _ in range(300):
        assign(X, centers, labels)
        if move_centers(X, centers, labels) <= tolerance:
            break
    return assign(X, centers, labels)


@njit
def dbscan(X: Any, eps: float, min_samples: int, labels: Any) -> int:
    n = len(X)
    near = np.eye(n, dtype=np.bool_)
    for i in range(n):
        for j in range(i):
            near[i, j] = near[j, i] = square(X[i], X[j]) <= eps * eps
    core = np.array([near[i].sum() >= min_samples for i in range(n)])
    labels[:] = -1
    stack, count = np.empty(n, np.intp), 0
    for first in range(n):
        if labels[first] >= 0 or not core[first]:
            continue
        labels[first], stack[0], depth = count, first, 1
        while depth:
            depth -= 1
            i = stack[depth]
            for j in range(n if core[i] else 0):
                if near[i, j] and labels[j] < 0:
                    labels[j], stack[depth] = count, j
                    depth += 1
        count += 1
    return count
