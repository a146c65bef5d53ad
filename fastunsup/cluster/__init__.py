"""Clustering."""

from ._kmeans import KMeans, k_means
from ._minibatch import MiniBatchKMeans
from ._seeding import kmeans_plusplus

__all__ = ["KMeans", "MiniBatchKMeans", "k_means", "kmeans_plusplus"]
