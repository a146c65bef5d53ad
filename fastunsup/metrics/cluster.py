"""Scores of a clustering, where scikit-learn also has them."""

from .._base.mirror import scikit_learn_names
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
from ._dispersion import calinski_harabasz_score, davies_bouldin_score
from ._silhouette import silhouette_samples, silhouette_score

__all__ = [
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "completeness_score",
    "davies_bouldin_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "silhouette_samples",
    "silhouette_score",
    "v_measure_score",
]
__getattr__ = scikit_learn_names(__name__)
