"""The calls. Where an iteration could stop early, both sides are held to one number of steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..benchmarks.workloads.workload import resolve


@dataclass
class Job:
    X: Any
    k: int
    weights: dict[str, Any]

    def rows(self, step: Any) -> Any:
        return self.X.iloc[step] if hasattr(self.X, "iloc") else self.X[step]

    def dense(self, count: int) -> Any:
        some = self.rows(np.random.default_rng(3).permutation(self.X.shape[0])[:count])
        return some.toarray() if hasattr(some, "toarray") else np.asarray(some)

    def start(self) -> Any:
        some = self.dense(20 * self.k)
        return some[np.sort(np.unique(some, axis=0, return_index=True)[1])[: self.k]]

    def labels(self) -> Any:
        return np.arange(self.X.shape[0]) % self.k

    def radius(self) -> float:
        """One within which a typical row has about twenty others."""
        some = self.dense(300)
        distances = np.linalg.norm(some[:30, None] - some, axis=2)
        return float(np.quantile(distances[distances > 0], min(20 / self.X.shape[0], 0.2)))


@dataclass(frozen=True)
class Call:
    ours: str
    peer: str
    n: int
    traits: str
    # Given the class or function and the job, does the untimed set-up and returns the call to time.
    prepare: Callable[[Any, Job], Callable[[], Any]]
    prepare_peer: Callable[[Any, Job], Callable[[], Any]] | None = None


def _made(kind: Any, job: Job, options: dict[str, Any]) -> Any:
    return kind(**{name: v(job) if callable(v) else v for name, v in options.items()})


def fit(method: str = "fit", **options: Any) -> Any:
    """An option that is a function is given the job."""
    return lambda kind, job: partial(
        getattr(_made(kind, job, options), method), job.X, **job.weights
    )


def use(method: str, **options: Any) -> Any:
    def prepare(kind: Any, job: Job) -> Any:
        model = _made(kind, job, options).fit(job.rows(slice(2000)))
        return partial(getattr(model, method), job.X)

    return prepare


def apply(*more: Any, **options: Any) -> Any:
    def prepare(function: Any, job: Job) -> Any:
        return partial(function, job.X, *(v(job) if callable(v) else v for v in more), **options)

    return prepare


def _k(job: Job) -> int:
    return min(job.k, job.X.shape[0] // 3)


def _few(job: Job) -> int:
    return min(5, job.X.shape[1] - 1)


def _supervised(kind: Any, job: Job) -> Any:
    return partial(kind().fit_transform, job.X, job.labels())


def _searching(method: str) -> Any:
    def prepare(kind: Any, job: Job) -> Any:
        model = kind(radius=job.radius(), n_jobs=-1)
        return lambda: getattr(model.fit(job.X), method)(job.X)

    return prepare


def _scoring(kind: Any, job: Job) -> Any:
    model = kind(random_state=0, n_jobs=-1)
    return lambda: model.fit(job.X, **job.weights).score_samples(job.X)


def _streaming(kind: Any, job: Job) -> Any:
    def run() -> None:
        model = kind(_few(job))
        for batch in np.array_split(np.arange(job.X.shape[0]), 10):
            model.partial_fit(job.rows(slice(batch[0], batch[-1] + 1)))

    return run


def _pam(_: Any, job: Job) -> Any:
    distances, search = resolve("sklearn.metrics.pairwise_distances"), resolve("kmedoids.fasterpam")
    return lambda: search(distances(job.X), job.k, random_state=0)


def _minisom(kind: Any, job: Job) -> Any:
    X = np.asarray(job.X)
    return lambda: kind(10, 10, X.shape[1], random_seed=0).train_batch_offline(X, 20)


def _network(kind: Any, job: Job) -> Any:
    model = kind(hidden_layer_sizes=(32, 2, 32), batch_size=64, max_iter=3, tol=0, random_state=0)
    return partial(model.fit, job.X, job.X)


def _magnitudes(function: Any, job: Job) -> Any:
    return partial(function, abs(job.X), metric="braycurtis")


def _presences(function: Any, job: Job) -> Any:
    return partial(function, np.median(job.X) < np.asarray(job.X), metric="dice")


def _counts(prepare: Any) -> Any:
    return lambda kind, job: prepare(kind, replace(job, X=abs(job.X)))


def _imputing(kind: Any, job: Job) -> Any:
    gaps = np.random.default_rng(0).random(job.X.shape) < 0.1
    return partial(kind().fit_transform, job.X + np.where(gaps, np.nan, 0).astype("f4"))


def like(path: str, n: int, traits: str, prepare: Any) -> Call:
    """A call that scikit-learn has under the same name."""
    return Call(path.rpartition(".")[2], f"sklearn.{path}", n, traits, prepare)


def _mixture(kind: str, traits: str) -> Call:
    options = {"max_iter": 5, "tol": 0, "init_params": "random_from_data", "reg_covar": 0.1}
    prepare = fit(n_components=_k, covariance_type=kind, random_state=0, **options)
    return like("mixture.GaussianMixture", 10_000, traits, prepare)


def _linkage(method: str, traits: str) -> Call:
    peer = "linkage" if method in ("average", "complete") else "linkage_vector"
    return Call("linkage", f"fastcluster.{peer}", 2500, traits, apply(method))


_LLOYD = {"n_clusters": _k, "init": Job.start, "n_init": 1, "max_iter": 10, "tol": 0}
_SEEDED = {"n_clusters": _k, "random_state": 0}
_GAUSSIANS = {"n_components": _k, "max_iter": 1, "reg_covar": 0.1, "random_state": 0}
_ALL = "scales wide k sparse"

METHODS = {
    "KMeans, from a start": like(
        "cluster.KMeans", 100_000, f"{_ALL} weights linear", fit(**_LLOYD)
    ),
    "KMeans, seeded": like(
        "cluster.KMeans", 50_000, f"{_ALL} weights", fit(**_SEEDED, max_iter=10, tol=0)
    ),
    "KMeans.predict": like("cluster.KMeans", 200_000, f"{_ALL} linear", use("predict", **_LLOYD)),
    "KMeans.transform": like("cluster.KMeans", 100_000, _ALL, use("transform", **_LLOYD)),
    "kmeans_plusplus": like("cluster.kmeans_plusplus", 50_000, _ALL, apply(_k, random_state=0)),
    "MiniBatchKMeans": like(
        "cluster.MiniBatchKMeans",
        30_000,
        f"{_ALL} weights",
        fit(**_SEEDED, max_iter=2, max_no_improvement=None),
    ),
    "DBSCAN": like(
        "cluster.DBSCAN", 4000, "scales wide sparse weights", fit(eps=Job.radius, n_jobs=-1)
    ),
    "HDBSCAN": like("cluster.HDBSCAN", 2000, "wide", fit(copy=True)),
    "MeanShift": like("cluster.MeanShift", 1000, "", fit(bin_seeding=True, min_bin_freq=1)),
    "estimate_bandwidth": like("cluster.estimate_bandwidth", 1500, "wide", apply()),
    "AgglomerativeClustering": like(
        "cluster.AgglomerativeClustering", 2500, "wide k", fit(n_clusters=_k)
    ),
    "linkage, single": _linkage("single", "scales wide"),
    "linkage, average": _linkage("average", "wide"),
    "linkage, Ward": _linkage("ward", "wide"),
    "linkage, median": _linkage("median", "wide"),
    "Birch": like("cluster.Birch", 2000, "wide sparse", fit(threshold=Job.radius)),
    "KMedoids": Call("KMedoids", "kmedoids.fasterpam", 2000, "wide k sparse", fit(**_SEEDED), _pam),
    "AffinityPropagation": like(
        "cluster.AffinityPropagation",
        400,
        "wide sparse",
        fit(max_iter=30, convergence_iter=30, random_state=0),
    ),
    "GaussianMixture, full": _mixture("full", "scales k"),
    "GaussianMixture, tied": _mixture("tied", "k"),
    "GaussianMixture, diag": _mixture("diag", "scales wide k"),
    "GaussianMixture, spherical": _mixture("spherical", "wide k"),
    "GaussianMixture.predict_proba": like(
        "mixture.GaussianMixture", 50_000, "k scales", use("predict_proba", **_GAUSSIANS)
    ),
    "PCA": like(
        "decomposition.PCA",
        100_000,
        "scales wide sparse linear",
        fit("fit_transform", n_components=_few),
    ),
    "PCA, all components": like("decomposition.PCA", 100_000, "scales wide", fit()),
    "PCA.transform": like(
        "decomposition.PCA", 200_000, "scales wide sparse", use("transform", n_components=_few)
    ),
    "PCA.score_samples": like(
        "decomposition.PCA", 100_000, "wide", use("score_samples", n_components=_few)
    ),
    "PCA.partial_fit": Call(
        "PCA", "sklearn.decomposition.IncrementalPCA", 50_000, "scales wide", _streaming
    ),
    "TruncatedSVD": like(
        "decomposition.TruncatedSVD",
        50_000,
        "scales wide sparse",
        fit("fit_transform", n_components=_few),
    ),
    "KernelPCA": like(
        "decomposition.KernelPCA",
        1500,
        "wide sparse",
        fit("fit_transform", n_components=3, kernel="rbf"),
    ),
    "KernelPCA.transform": like(
        "decomposition.KernelPCA",
        2000,
        "wide sparse",
        use("transform", n_components=3, kernel="poly"),
    ),
    "LinearDiscriminantAnalysis": like(
        "discriminant_analysis.LinearDiscriminantAnalysis", 50_000, "scales wide k", _supervised
    ),
    "IsolationForest": like(
        "ensemble.IsolationForest", 10_000, "scales wide sparse weights", _scoring
    ),
    "TSNE": like("manifold.TSNE", 300, "wide", fit(max_iter=250, random_state=0, n_jobs=-1)),
    "UMAP": Call("UMAP", "umap.UMAP", 500, "wide", fit(n_epochs=50)),
    "trustworthiness": like(
        "manifold.trustworthiness", 1500, "wide", apply(lambda job: np.asarray(job.X)[:, :2])
    ),
    "SelfOrganizingMap": Call("SelfOrganizingMap", "minisom.MiniSom", 500, "wide", fit(), _minisom),
    "Autoencoder": Call(
        "Autoencoder",
        "sklearn.neural_network.MLPRegressor",
        5000,
        "wide",
        fit(hidden_layer_sizes=32, batch_size=64, max_iter=3),
        _network,
    ),
    "kneighbors": like(
        "neighbors.NearestNeighbors", 5000, "scales wide sparse", _searching("kneighbors")
    ),
    "radius_neighbors": like(
        "neighbors.NearestNeighbors", 4000, "wide sparse", _searching("radius_neighbors")
    ),
    "pairwise_distances": like("metrics.pairwise_distances", 2000, "wide sparse", apply()),
    "pairwise_distances, cosine": like(
        "metrics.pairwise_distances", 2000, "wide sparse", apply(metric="cosine")
    ),
    "pairwise_distances, manhattan": like(
        "metrics.pairwise_distances", 1500, "wide sparse", apply(metric="manhattan")
    ),
    "pairwise_distances, canberra": like(
        "metrics.pairwise_distances", 1000, "wide", apply(metric="canberra")
    ),
    "pairwise_distances, braycurtis": like("metrics.pairwise_distances", 1000, "wide", _magnitudes),
    "pairwise_distances, dice": like("metrics.pairwise_distances", 1000, "wide", _presences),
    "pairwise_distances, seuclidean": like(
        "metrics.pairwise_distances", 1000, "wide", apply(metric="seuclidean")
    ),
    "pairwise_distances, mahalanobis": like(
        "metrics.pairwise_distances", 500, "", apply(metric="mahalanobis")
    ),
    "pairwise_distances, nan_euclidean": like(
        "metrics.pairwise_distances", 1000, "wide", apply(metric="nan_euclidean")
    ),
    "pairwise_distances_argmin_min": like(
        "metrics.pairwise_distances_argmin_min", 100_000, _ALL, apply(Job.start)
    ),
    "pdist": Call("pdist", "scipy.spatial.distance.pdist", 2500, "wide", apply()),
    "cosine_similarity": like("metrics.pairwise.cosine_similarity", 2000, "wide sparse", apply()),
    "LocalOutlierFactor": like("neighbors.LocalOutlierFactor", 4000, "wide sparse", fit(n_jobs=-1)),
    "KernelDensity": like("neighbors.KernelDensity", 1000, "", use("score_samples")),
    "KNNImputer": like("impute.KNNImputer", 1000, "wide", _imputing),
    "OPTICS": like("cluster.OPTICS", 500, "wide", fit()),
    "Isomap": like("manifold.Isomap", 600, "wide", fit(n_neighbors=40, n_jobs=-1)),
    "MDS": like("manifold.MDS", 400, "wide", fit(init="random", max_iter=20, eps=0)),
    "EllipticEnvelope": like("covariance.EllipticEnvelope", 1000, "", fit(random_state=0)),
    "BayesianGaussianMixture": like(
        "mixture.BayesianGaussianMixture", 5000, "", fit(n_components=_k, max_iter=10, tol=0)
    ),
    "FastICA": like(
        "decomposition.FastICA", 20_000, "wide", fit(n_components=_few, max_iter=10, tol=0)
    ),
    "NMF": like(
        "decomposition.NMF",
        5000,
        "wide sparse",
        _counts(fit(n_components=_few, max_iter=50, tol=0)),
    ),
    "LatentDirichletAllocation": like(
        "decomposition.LatentDirichletAllocation", 300, "wide sparse", _counts(fit(max_iter=2))
    ),
    "silhouette_score": like("metrics.silhouette_score", 2500, "wide k sparse", apply(Job.labels)),
    "calinski_harabasz_score": like(
        "metrics.calinski_harabasz_score", 100_000, "scales wide k linear", apply(Job.labels)
    ),
    "davies_bouldin_score": like(
        "metrics.davies_bouldin_score", 100_000, "scales wide k", apply(Job.labels)
    ),
}
