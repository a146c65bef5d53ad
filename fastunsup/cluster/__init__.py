"""Clustering. Each file is imported on first use: together they would add a tenth to a start-up."""

from typing import TYPE_CHECKING

from .._base.mirror import lazy_names

if TYPE_CHECKING:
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
    from ._optics import OPTICS
    from ._plusplus import kmeans_plusplus
    from ._spectral import SpectralClustering

__all__ = [
    "DBSCAN",
    "HDBSCAN",
    "OPTICS",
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
_FILES = {
    "_affinity": ["AffinityPropagation", "affinity_propagation"],
    "_agglomerative": ["AgglomerativeClustering"],
    "_birch": ["Birch"],
    "_constrained": ["ConstrainedKMeans"],
    "_dbscan": ["DBSCAN", "dbscan", "k_distances"],
    "_groups": ["fit_predict_groups"],
    "_hdbscan": ["HDBSCAN"],
    "_kmeans": ["KMeans", "k_means"],
    "_kmedoids": ["KMedoids"],
    "_kprototypes": ["KPrototypes"],
    "_leiden": ["Leiden"],
    "_linkage": ["linkage"],
    "_mean_shift": ["MeanShift", "estimate_bandwidth", "mean_shift"],
    "_minibatch": ["MiniBatchKMeans"],
    "_optics": ["OPTICS"],
    "_plusplus": ["kmeans_plusplus"],
    "_spectral": ["SpectralClustering"],
}
__getattr__ = lazy_names(__name__, _FILES)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
