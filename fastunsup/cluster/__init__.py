"""Clustering."""

from ._affinity import AffinityPropagation, affinity_propagation
from ._agglomerative import AgglomerativeClustering
from ._birch import Birch
from ._constrained import ConstrainedKMeans
from ._dbscan import DBSCAN, dbscan, k_distances
from ._groups import fit_predict_groups
from ._hdbscan import HDBSCAN
from ._kmeans import KMeans, k_means
from ._kmedoids import KMedoids
from ._kprototypes import KPrototypes
from ._leiden import Leiden
from ._linkage import linkage
from ._mean_shift import MeanShift, estimate_bandwidth, mean_shift
from ._minibatch import MiniBatchKMeans
from ._plusplus import kmeans_plusplus
from ._spectral import SpectralClustering

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "AffinityPropagation",
    "AgglomerativeClustering",
    "Birch",
    "ConstrainedKMeans",
    "KMeans",
    "KMedoids",
    "KPrototypes",
    "Leiden",
    "MeanShift",
    "MiniBatchKMeans",
    "SpectralClustering",
    "affinity_propagation",
    "dbscan",
    "estimate_bandwidth",
    "fit_predict_groups",
    "k_distances",
    "k_means",
    "kmeans_plusplus",
    "linkage",
    "mean_shift",
]
