"""Calls that no peer has under one name, each beside the code that a user would write instead."""

from functools import partial
from typing import Any

import numpy as np

from ..benchmarks.workloads.association import itemsets
from ..benchmarks.workloads.detectors import by_ensemble, by_neighbors
from ..benchmarks.workloads.mixtures import bernoulli, bernoulli_by_blas
from ..benchmarks.workloads.workflows import spread_by_hand, sweep, sweep_by_hand
from ..benchmarks.workloads.workload import resolve
from .calls import Call, Job, apply


def _mining(library: str, _: Any, job: Job) -> Any:
    """A basket for each row, of the quintile in which each of its first twelve features lies."""
    X = np.asarray(job.X)[:, :12]
    fifths = (X[..., None] > np.quantile(X, [0.2, 0.4, 0.6, 0.8], axis=0).T).sum(axis=2)
    baskets = (fifths + 5 * np.arange(X.shape[1])).tolist()
    return partial(itemsets, library, len(X) // 100 + 2, baskets)


def _coins(fit: Any, _: Any, job: Job) -> Any:
    X = np.asarray(job.X)
    return partial(fit, (np.median(X, axis=0) < X) * 1.0, job.k)


def _detecting(kind: Any, job: Job) -> Any:
    return lambda: kind(random_state=0).fit_predict(job.X)


def _standardized(X: Any) -> Any:
    return resolve("sklearn.preprocessing.StandardScaler")().fit_transform(X)


def _by_density(X: Any) -> Any:
    kind = resolve("sklearn.mixture.GaussianMixture")
    return kind(init_params="random_from_data").fit(X).score_samples(X)


def _by_reconstruction(X: Any) -> Any:
    model = resolve("sklearn.decomposition.PCA")(X.shape[1] // 2)
    return -np.linalg.norm(X - model.inverse_transform(model.fit_transform(X)), axis=1)


def _flagging(*scorers: Any) -> Any:
    def flag(X: Any) -> Any:
        X = _standardized(X)
        return [(scores := score(X)) < np.percentile(scores, 1) for score in scorers]

    return lambda _, job: partial(flag, job.X)


def _detector(name: str, n: int, traits: str, *scorers: Any) -> Call:
    return Call(name, "sklearn.clone", n, traits, _detecting, _flagging(*scorers))


def _few_labels(job: Job) -> Any:
    first = np.asarray(job.X)[:, 0]
    upper = first.argsort(kind="stable").argsort() >= len(first) // 2
    return np.where(np.arange(len(first)) % 10 == 0, upper, -1)


def _profile(frame: Any, job: Job) -> Any:
    def run() -> Any:
        table = frame(job.X)
        groups = table.groupby(job.labels())
        return groups.size(), groups.median(), (groups.mean() - table.mean()) / table.std()

    return run


def _suggest(kind: Any, job: Job) -> Any:
    nearest = resolve("sklearn.metrics.pairwise_distances_argmin")
    return lambda: nearest(kind(job.k, n_init=3, random_state=0).fit(job.X).cluster_centers_, job.X)


WORKFLOWS = {
    "Apriori": Call(
        "Apriori",
        "fim.eclat",
        20_000,
        "scales",
        partial(_mining, "fastunsup"),
        partial(_mining, "pyfim eclat"),
    ),
    "BinomialMixture": Call(
        "BinomialMixture",
        "numpy.matmul",
        10_000,
        "scales wide k",
        partial(_coins, bernoulli),
        partial(_coins, bernoulli_by_blas),
    ),
    "DensityDetector": _detector("DensityDetector", 50_000, "scales", _by_density),
    "ReconstructionDetector": _detector(
        "ReconstructionDetector", 50_000, "scales", _by_reconstruction
    ),
    "NeighborsDetector": _detector("NeighborsDetector", 5000, "", by_neighbors),
    "DetectorEnsemble": _detector("DetectorEnsemble", 10_000, "", by_ensemble),
    "choose_k": Call(
        "choose_k",
        "sklearn.clone",
        1000,
        "",
        lambda _, job: partial(sweep, job.X),
        lambda _, job: partial(sweep_by_hand, job.X),
    ),
    "describe_clusters": Call(
        "describe_clusters",
        "pandas.DataFrame",
        50_000,
        "scales wide k",
        apply(Job.labels),
        _profile,
    ),
    "suggest_labels": Call(
        "suggest_labels",
        "sklearn.cluster.KMeans",
        10_000,
        "wide k",
        apply(lambda job: job.k, random_state=0),
        _suggest,
    ),
    "PseudoLabelClassifier": Call(
        "PseudoLabelClassifier",
        "sklearn.clone",
        3000,
        "",
        lambda kind, job: partial(kind(method="spreading").fit, job.X, _few_labels(job)),
        lambda _, job: partial(spread_by_hand, job.X, _few_labels(job), None),
    ),
}
