"""Scores that compare the spread within clusters with the distances between their means."""

import numpy as np
from numpy.typing import ArrayLike

from fastunsup_kernels.blocks.distance.nearest import paired_squares
from fastunsup_kernels.k_means.sums import sum_by_label, update_centers
from fastunsup_kernels.runtime import Array, read_only

from .._base.warm_up import forms, sample_rows, warmed_up
from .._data.labels import encode_labels
from .._data.validation import check_magnitude, check_rows, check_weights
from .._distance.matrix import distance_matrix


def _clusters(X: ArrayLike, labels: ArrayLike) -> tuple[Array, Array, Array, Array]:
    """Cluster numbers, sizes and means, and each row's squared distance to its mean."""
    rows, largest = check_rows(X)
    check_magnitude(largest)
    codes, sizes = encode_labels(labels, len(rows))
    means = np.zeros((len(sizes), rows.shape[1]))
    update_centers(sum_by_label(rows, check_weights(None, len(rows)), codes, len(sizes)), means)
    return codes, sizes, means, paired_squares(rows, read_only(means), codes)


def _warm_up() -> None:
    for X in forms(sample_rows(), False):
        davies_bouldin_score(X, np.arange(80) % 3)


@warmed_up(_warm_up)
def calinski_harabasz_score(X: ArrayLike, labels: ArrayLike) -> float:
    """Compute the ratio of the variance between clusters to that within them. Higher is better.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
    labels : array-like of shape (n,)
        From 2 to ``n - 1`` distinct values.

    Returns
    -------
    float
        1 if there is no variance within clusters, as in scikit-learn.

    Examples
    --------
    >>> calinski_harabasz_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    50.0
    """
    codes, sizes, means, squares = _clusters(X, labels)
    n = len(codes)
    k = len(sizes)
    within = squares.sum()
    means -= means[0]
    between = np.einsum("i,ij->", sizes, (means - np.average(means, axis=0, weights=sizes)) ** 2)
    return float(between / within * (n - k) / (k - 1)) if within else 1.0


@warmed_up(_warm_up)
def davies_bouldin_score(X: ArrayLike, labels: ArrayLike) -> float:
    """Compute the mean similarity of each cluster to the one most like it. Lower is better.

    The similarity of two clusters is the sum of their rows' mean distances to their own means,
    divided by the distance between the means. Pairs with the same mean are left out, as in
    scikit-learn.

    Parameters
    ----------
    X : array-like of shape (n, n_features)
    labels : array-like of shape (n,)
        From 2 to ``n - 1`` distinct values.

    Returns
    -------
    score : float

    Examples
    --------
    >>> davies_bouldin_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    0.2
    """
    codes, sizes, means, squares = _clusters(X, labels)
    spread = np.bincount(codes, np.sqrt(squares)) / sizes
    total = 0.0
    for top, apart in distance_matrix(check_rows(means), None).strips():
        together = spread[top : top + len(apart), None] + spread
        total += (together / np.where(apart > 0, apart, np.inf)).max(axis=1).sum()
    return float(total / len(sizes))
