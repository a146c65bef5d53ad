"""Clustering."""

from ._dbscan import DBSCAN, dbscan, k_distances
from ._hdbscan import HDBSCAN
from ._kmeans import KMeans, k_means
from ._mean_shift import MeanShift, estimate_bandwidth, mean_shift
from ._minibatch import MiniBatchKMeans
from ._seeding import kmeans_plusplus

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "KMeans",
    "MeanShift",
    "MiniBatchKMeans",
    "dbscan",
    "estimate_bandwidth",
    "k_distances",
    "k_means",
    "kmeans_plusplus",
    "mean_shift",
]
