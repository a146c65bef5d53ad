"""Distances between rows, and scores of a clustering."""

from ._dbcv import dbcv_score
from ._dispersion import calinski_harabasz_score, davies_bouldin_score
from ._silhouette import silhouette_samples, silhouette_score
from .pairwise import (
    pairwise_distances,
    pairwise_distances_argmin,
    pairwise_distances_argmin_min,
    pdist,
)

__all__ = [
    "calinski_harabasz_score",
    "davies_bouldin_score",
    "dbcv_score",
    "pairwise_distances",
    "pairwise_distances_argmin",
    "pairwise_distances_argmin_min",
    "pdist",
    "silhouette_samples",
    "silhouette_score",
]
