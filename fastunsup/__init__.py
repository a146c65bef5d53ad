"""Fast, exact unsupervised learning.

Every public name is available here as well as in its module. Modules are imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .acceleration import *  # noqa: F403
    from .anomaly import *  # noqa: F403
    from .association import *  # noqa: F403
    from .cluster import *  # noqa: F403
    from .comparison import *  # noqa: F403
    from .covariance import *  # noqa: F403
    from .decomposition import *  # noqa: F403
    from .discriminant_analysis import *  # noqa: F403
    from .ensemble import *  # noqa: F403
    from .impute import *  # noqa: F403
    from .manifold import *  # noqa: F403
    from .metrics import *  # noqa: F403
    from .mixture import *  # noqa: F403
    from .neighbors import *  # noqa: F403
    from .neural import *  # noqa: F403
    from .saving import *  # noqa: F403
    from .selection import *  # noqa: F403
    from .semi_supervised import *  # noqa: F403
    from .serving import *  # noqa: F403

__version__ = "0.2.0.dev0"

_EXPORTS = {
    "acceleration": ["Acceleration", "accelerate"],
    "anomaly": [
        "Anomalies",
        "DensityDetector",
        "DetectorEnsemble",
        "NeighborsDetector",
        "ReconstructionDetector",
        "top_anomalies",
    ],
    "association": ["Apriori", "Baskets", "Itemsets", "Recommendations", "Rules"],
    "cluster": [
        "AffinityPropagation",
        "AgglomerativeClustering",
        "Birch",
        "ConstrainedKMeans",
        "DBSCAN",
        "HDBSCAN",
        "KMeans",
        "KMedoids",
        "KPrototypes",
        "Leiden",
        "MeanShift",
        "MiniBatchKMeans",
        "OPTICS",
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
    ],
    "comparison": ["Comparison", "compare"],
    "covariance": ["EllipticEnvelope", "MinCovDet"],
    "decomposition": [
        "FastICA",
        "IncrementalPCA",
        "KernelPCA",
        "LatentDirichletAllocation",
        "NMF",
        "PCA",
        "TruncatedSVD",
    ],
    "discriminant_analysis": ["LinearDiscriminantAnalysis"],
    "ensemble": ["IsolationForest"],
    "impute": ["KNNImputer"],
    "manifold": ["Isomap", "MDS", "SpectralEmbedding", "TSNE", "UMAP", "trustworthiness"],
    "metrics": [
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
    ],
    "mixture": ["BayesianGaussianMixture", "BinomialMixture", "GaussianMixture"],
    "neighbors": [
        "KNeighborsTransformer",
        "KernelDensity",
        "LocalOutlierFactor",
        "NearestNeighbors",
        "RadiusNeighborsTransformer",
        "find_duplicates",
        "kneighbors_graph",
        "radius_neighbors_graph",
    ],
    "neural": ["Autoencoder", "SelfOrganizingMap"],
    "saving": ["load", "save"],
    "selection": ["Choice", "ClusterReport", "choose_k", "describe_clusters"],
    "semi_supervised": ["PseudoLabelClassifier", "suggest_labels"],
    "serving": ["compiled", "precompile", "set_num_threads", "show_config"],
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name in _EXPORTS or name == "plot":
        return import_module(f".{name}", __name__)
    if name in ("load_ipython_extension", "unload_ipython_extension"):
        return getattr(import_module(".acceleration", __name__), name)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted([*__all__, *_EXPORTS, "__version__"])
