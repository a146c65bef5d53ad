"""Small jobs that between them reach every kernel that a public name can, with every type.

Kernels are compiled by the types of their arguments. So a job is repeated for each dtype and
layout, and at whatever sizes change the route that it takes.
"""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

import fastunsup as fu
from fastunsup_kernels.blocks.intake import write_columns
from fastunsup_kernels.runtime import Array

from .._data.blocks.mapped import BLOCK_VALUES
from .._data.validation import check_rows

Recipe = Callable[[], None]

_ROW_METHODS = (
    "predict predict_proba transform score_samples score explain reconstruction_error kneighbors "
    "radius_neighbors topographic_error"
)
_DTYPES = np.float64, np.float32
# Searches take other routes from 20 features.
_NARROW, _WIDE = 3, 24
_METRICS = "euclidean", "cosine", "manhattan"


def _rows(n: int = 80, d: int = _NARROW) -> Array:
    return np.random.default_rng(0).random((n, d)) + np.arange(n)[:, None] % 3


def _forms(X: Array, with_sparse: bool = True) -> list[Any]:
    dense = [X.astype(dtype) for dtype in _DTYPES]
    return dense + [sparse.csr_array(part) for part in dense if with_sparse]


def _use(model: Any, X: Array, with_sparse: bool = True, y: Any = None) -> None:
    """Fit to each form of the rows, and apply the model to each."""
    forms = _forms(X, with_sparse)
    for fitted in forms:
        model.fit(fitted, y)
        for name, rows in product(_ROW_METHODS.split(), forms):
            if hasattr(model, name) and (name != "score" or y is None):
                getattr(model, name)(rows[:20])
                getattr(model, name)(rows[:1])
        if hasattr(model, "inverse_transform"):
            for codes in _forms(model.transform(X[:20]), False):
                model.inverse_transform(codes)


def _pairs(d: int = _NARROW) -> Iterator[tuple[Any, Any]]:
    return product(_forms(_rows(d=d)), repeat=2)


def _graphs() -> list[Any]:
    return _forms(fu.pairwise_distances(_rows()))


def _places() -> list[Array]:
    return _forms(_rows(d=2) / 2, False)


def _formulas() -> None:
    for X in _forms(_rows(), False):
        fu.pairwise_distances(X, metric="canberra")


def _centers(kind: Any) -> None:
    for metric in "euclidean", "cosine":
        _use(kind(3, metric=metric, random_state=0), _rows())
    kind(3, max_iter=2).fit(_rows(20_000))
    _use(kind(3, random_state=0), _rows() * 1e16)  # float32 is widened where squares would overflow


def _searches(make: Callable[..., Any]) -> None:
    _formulas()
    for metric, d in product(_METRICS, (_NARROW, _WIDE)):
        _use(make(metric=metric), _rows(300, d))
    for X in _places():
        make(metric="haversine").fit(X)
    for graph in _graphs():
        make(metric="precomputed").fit(graph)


def _neighbors() -> None:
    _searches(fu.NearestNeighbors)
    for X, metric in product(_forms(_rows()), _METRICS):
        fu.radius_neighbors_graph(X, 0.5, metric=metric)
        fu.NearestNeighbors(metric=metric).fit(X).radius_neighbors(sort_results=True)
    for graph in _graphs():
        model = fu.NearestNeighbors(metric="precomputed").fit(graph)
        model.kneighbors(graph[:9], 1)
        model.radius_neighbors(graph)


def _hdbscan() -> None:
    _searches(partial(fu.HDBSCAN, cluster_selection_epsilon=0.01))
    _use(fu.HDBSCAN(store_centers="both"), _rows())
    for metric in _METRICS:  # ties
        _use(fu.HDBSCAN(metric=metric), (3 * _rows(300)).round())


def _mean_shift() -> None:
    for d in _NARROW, _WIDE:
        _use(fu.MeanShift(), _rows(300, d), False)
    fu.estimate_bandwidth(_rows(), quantile=0)


def _linkage() -> None:
    _formulas()
    methods = "single", "average", "ward", "centroid"
    shapes = (20, _WIDE), (200, 300), (1500, _NARROW), (1500, _WIDE)
    for shape, method in product(shapes, methods):
        for X in _forms(_rows(*shape)):
            fu.linkage(X, method)
    for X, metric in product(_forms(_rows(1500)), _METRICS[1:]):
        fu.linkage(X, "single", metric)
    for graph in _graphs()[:2]:
        fu.linkage(graph, "single", "precomputed")
    fu.linkage(fu.pdist(_rows()), "average")


def _agglomerative() -> None:
    _linkage()
    chain = sparse.eye_array(80, k=1)
    for method, metric in ("ward", "euclidean"), ("average", "cosine"), ("single", "euclidean"):
        for connectivity in chain, sparse.eye_array(80, k=2):
            _use(
                fu.AgglomerativeClustering(
                    connectivity=connectivity, linkage=method, metric=metric
                ),
                _rows(),
            )


def _birch() -> None:
    _linkage()
    for d in _NARROW, _WIDE:
        _use(fu.Birch(threshold=0.01), _rows(1100, d))
    _use(fu.Birch(), _rows())


def _medoids() -> None:
    _formulas()
    for metric, d in product(_METRICS, (_NARROW, 300)):
        _use(fu.KMedoids(3, metric=metric), _rows(d=d))
    _use(fu.KMedoids(3, metric="gower"), _rows(), False)
    for graph in _graphs()[:2]:
        fu.KMedoids(3, metric="precomputed").fit(graph).predict(graph)


def _distances() -> None:
    _formulas()
    for X in _places():
        fu.pdist(X, "haversine")
    for (X, Y), metric in product(_pairs(), _METRICS):
        fu.pairwise_distances(X, Y, metric)
        fu.pairwise_distances_argmin_min(X, Y, metric=metric)
    for X, scale in product(_forms(_rows(d=300)), (1, 1e16)):
        for metric in _METRICS:
            fu.pairwise_distances(X * scale, metric=metric)
            fu.pdist(X * scale, metric)


def _scores() -> None:
    _formulas()
    labels = np.arange(80) % 3
    for X, metric in product(_forms(_rows()), _METRICS):
        fu.silhouette_score(X, labels, metric=metric)
        fu.silhouette_score(X, np.arange(80) // 2, metric=metric)
    for X in _forms(_rows(), False):
        fu.calinski_harabasz_score(X, labels)
        fu.davies_bouldin_score(X, labels)


def _gaussian() -> None:
    for kind in "full", "diag":
        _use(fu.GaussianMixture(2, covariance_type=kind), _rows(), False)
    _centers(fu.KMeans)


def _binomial() -> None:
    _centers(fu.KMeans)
    _use(fu.BinomialMixture(2, 3), _rows().round())


def _projection(kind: Any) -> None:
    for shape in (80, _NARROW), (10, 30), (300, 260):
        _use(kind(2), _rows(*shape))
    for X in _forms(_rows()[:, [0, 0, 1]]):
        kind(3).fit(X)


def _kernel_pca() -> None:
    for kernel, landmarks in product(("linear", "rbf", "cosine"), (None, 10)):
        model = fu.KernelPCA(2, kernel=kernel, n_landmarks=landmarks, fit_inverse_transform=True)
        _use(model, _rows(260))
    for X in _forms(_rows() @ _rows().T):
        fu.KernelPCA(2, kernel="precomputed").fit(X).transform(X)


def _discriminant() -> None:
    for d in _NARROW, 260:
        _use(fu.LinearDiscriminantAnalysis(), _rows(300, d), False, np.arange(300) % 3)


def _embedding(make: Callable[..., Any], many: dict[str, Any]) -> None:
    _projection(fu.PCA)
    _neighbors()
    for X, metric in product(_forms(_rows(), False), _METRICS[:2]):
        make(neighbors="approximate", metric=metric).fit(X)
    for options in {"n_components": 1}, {"n_components": 3}, {"n_components": 4, **many}, {}:
        _use(make(**options), _rows(), False)
    make().fit(np.random.default_rng(0).random((4000, _NARROW)))


def _trustworthiness() -> None:
    _formulas()
    for (X, Y), d in product(_pairs(), (_NARROW, _WIDE)):
        fu.trustworthiness(X, Y)
        fu.trustworthiness(X, _rows(d=d))


def _som() -> None:
    _projection(fu.PCA)
    for d in _NARROW, _WIDE:
        _use(fu.SelfOrganizingMap(max_iter=1), _rows(d=d))


def _autoencoder() -> None:
    _use(fu.Autoencoder(max_iter=1), _rows(), False)


def _forest() -> None:
    X = _rows(70_000, 2)
    X[0, 0] = np.nan
    _use(fu.IsolationForest(n_estimators=2), X)
    with tempfile.TemporaryFile() as file:  # a file of several blocks
        mapped = np.memmap(file, np.float32, "w+", shape=(BLOCK_VALUES, 2))
        fu.IsolationForest(n_estimators=2).fit(mapped)


def _apriori() -> None:
    model = fu.Apriori().fit(_rows() > 1)
    model.rules()
    model.recommend([0])


def _detectors() -> None:
    _forest()
    _gaussian()
    _projection(fu.PCA)
    _use(fu.DetectorEnsemble(), _rows(), False)


def _labels() -> None:
    _neighbors()
    _centers(fu.KMeans)
    _use(
        fu.PseudoLabelClassifier(),
        _rows(),
        True,
        np.where(np.arange(80) < 20, np.arange(80) % 2, -1),
    )


def _choose_k() -> None:
    _centers(fu.KMeans)
    _scores()


def _describe() -> None:
    for X in _forms(_rows()):
        fu.describe_clusters(X, np.arange(80) % 3)
    fu.describe_clusters(np.arange(80).astype("M8[D]")[:, None], np.arange(80) % 3)


def _only_validation() -> None:
    """`rehearse` does it."""


_GROUPS: dict[str, Recipe] = {
    "KMeans k_means kmeans_plusplus": partial(_centers, fu.KMeans),
    "MiniBatchKMeans": partial(_centers, fu.MiniBatchKMeans),
    "NearestNeighbors kneighbors_graph radius_neighbors_graph k_distances": _neighbors,
    "DBSCAN dbscan": partial(_searches, fu.DBSCAN),
    "HDBSCAN": _hdbscan,
    "MeanShift mean_shift estimate_bandwidth": _mean_shift,
    "linkage": _linkage,
    "AgglomerativeClustering": _agglomerative,
    "Birch": _birch,
    "KMedoids": _medoids,
    "AffinityPropagation affinity_propagation": lambda: _use(fu.AffinityPropagation(), _rows()),
    "pairwise_distances pairwise_distances_argmin pairwise_distances_argmin_min pdist": _distances,
    "silhouette_samples silhouette_score calinski_harabasz_score davies_bouldin_score": _scores,
    "GaussianMixture": _gaussian,
    "BinomialMixture": _binomial,
    "PCA": partial(_projection, fu.PCA),
    "TruncatedSVD": partial(_projection, fu.TruncatedSVD),
    "KernelPCA": _kernel_pca,
    "LinearDiscriminantAnalysis": _discriminant,
    "TSNE": partial(_embedding, partial(fu.TSNE, perplexity=5, max_iter=250), {"method": "exact"}),
    "UMAP": partial(_embedding, partial(fu.UMAP, n_epochs=2), {}),
    "trustworthiness": _trustworthiness,
    "SelfOrganizingMap": _som,
    "Autoencoder": _autoencoder,
    "IsolationForest": _forest,
    "DensityDetector ReconstructionDetector DetectorEnsemble top_anomalies Anomalies": _detectors,
    "Apriori Baskets Itemsets Rules": _apriori,
    "PseudoLabelClassifier suggest_labels": _labels,
    "choose_k Choice": _choose_k,
    "describe_clusters ClusterReport": _describe,
    "load save precompile show_config": _only_validation,
}
RECIPES = {name: recipe for names, recipe in _GROUPS.items() for name in names.split()}


def rehearse(recipe: Recipe) -> None:
    for X in _forms(np.asfortranarray(_rows(70_000, 2))):
        check_rows(X, accept_sparse=True)
        check_rows(X[:9], accept_sparse=True)
    for dtype in _DTYPES:  # as for a frame, whose libraries may not be installed
        write_columns([np.zeros(1000)], np.empty((1000, 1), dtype), 0)
    recipe()
