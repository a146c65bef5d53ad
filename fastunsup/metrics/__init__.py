"""Distances between rows, and scores of a clustering."""

from .._base.mirror import scikit_learn_names
from . import cluster  # noqa: F401 (or scikit-learn's module would answer to that name)
from ._agreement import (
    adjusted_mutual_info_score,
    adjusted_rand_score,
    completeness_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    mutual_info_score,
    normalized_mutual_info_score,
    v_measure_score,
)
from ._dbcv import dbcv_score
from ._dispersion import calinski_harabasz_score, davies_bouldin_score
from ._silhouette import silhouette_samples, silhouette_score
from .pairwise import (
    cosine_distances,
    cosine_similarity,
    euclidean_distances,
    haversine_distances,
    manhattan_distances,
    pairwise_distances,
    pairwise_distances_argmin,
    pairwise_distances_argmin_min,
    pdist,
)

__all__ = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "completeness_score",
    "cosine_distances",
    "cosine_similarity",
    "davies_bouldin_score",
    "dbcv_score",
    "euclidean_distances",
    "haversine_distances",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "manhattan_distances",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pairwise_distances",
    "pairwise_distances_argmin",
    "pairwise_distances_argmin_min",
    "pdist",
    "silhouette_samples",
    "silhouette_score",
    "v_measure_score",
]
__getattr__ = scikit_learn_names(__name__)
