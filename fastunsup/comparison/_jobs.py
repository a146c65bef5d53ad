"""For each kind of estimator: the call to time, and how to tell whether two answers agree."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize, sparse, stats
from sklearn.base import is_classifier, is_clusterer, is_outlier_detector

import fastunsup

from .._base.sklearn_internals import safe_indexing

# Pictures are judged on this many rows, as that takes quadratic time.
_JUDGED_ROWS = 2000
_NEIGHBORS = 10


class Job(NamedTuple):
    call: str
    # From a new model, the rows and any labels, to its answer.
    answer: Callable[[Any, Any, Any], Any]
    measure: str
    # From both answers, the rows and our model, to a number that is 1 if they are alike.
    agreement: Callable[[Any, Any, Any, Any], float]


def _labels(model: Any, X: Any, y: Any) -> Any:
    return model.fit_predict(X)


def _classes(model: Any, X: Any, y: Any) -> Any:
    return model.fit(X, y).predict(X)


def _scores(model: Any, X: Any, y: Any) -> Any:
    model.fit(X)
    return (
        model.score_samples(X)
        if hasattr(model, "score_samples")
        else model.negative_outlier_factor_
    )


def _table(model: Any, X: Any, y: Any) -> Any:
    table = model.fit_transform(X, y)
    return table.sum(axis=1) if sparse.issparse(table) else np.asarray(table)


def _distances(model: Any, X: Any, y: Any) -> Any:
    model.fit(X)
    return model.kneighbors()[0] if hasattr(model, "kneighbors") else model.dist_


def _rand(ours: Any, theirs: Any, *_: Any) -> float:
    return fastunsup.adjusted_rand_score(theirs, ours)


def _ranks(ours: Any, theirs: Any, *_: Any) -> float:
    return 1.0 if np.array_equal(ours, theirs) else stats.spearmanr(ours, theirs).statistic


def _equal(ours: Any, theirs: Any, *_: Any) -> float:
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    unit = np.abs(theirs[np.isfinite(theirs)]).mean()
    return np.isclose(ours, theirs, rtol=1e-4, atol=1e-6 * unit).mean()


def _filled(ours: Any, theirs: Any, X: Any, model: Any) -> float:
    """Values that were given are equal anyway, so only as many as were missing can differ."""
    missing = np.isnan(model._read_rows(X).X).sum()
    return 1 - (1 - _equal(ours, theirs)) * ours.size / max(missing, 1)


def _span(ours: Any, theirs: Any, *_: Any) -> float:
    return np.square(np.cos(linalg.subspace_angles(ours, theirs))).mean()


def _matched(ours: Any, theirs: Any, *_: Any) -> float:
    units = [
        (table - table.mean(axis=0)) / table.std(axis=0).clip(1e-300) for table in (ours, theirs)
    ]
    correlations = np.abs(units[0].T @ units[1]) / len(ours)
    return correlations[optimize.linear_sum_assignment(correlations, maximize=True)].mean()


def _trust(ours: Any, theirs: Any, X: Any, model: Any) -> float:
    rows = np.sort(np.random.default_rng(0).permutation(len(ours))[:_JUDGED_ROWS])
    metric = getattr(model, "metric", "euclidean")
    if metric == "precomputed":
        if sparse.issparse(X):  # the pairs that it leaves out cannot be ranked
            return np.nan
        X = safe_indexing(safe_indexing(X, rows).T, rows)
    else:
        X = safe_indexing(X, rows)
    k = min(_NEIGHBORS, (len(rows) - 1) // 2)
    mine, other = (
        fastunsup.trustworthiness(X, points[rows], n_neighbors=k, metric=metric)
        for points in (ours, theirs)
    )
    return mine / other


_CLUSTERS = Job("fit_predict", _labels, "adjusted Rand index", _rand)
_AXES = Job("fit_transform", _table, "overlap of the spaces spanned", _span)
_PARTS = Job("fit_transform", _table, "mean correlation of matched components", _matched)
_PICTURE = Job("fit_transform", _table, "our trustworthiness over the peer's", _trust)
_GRAPH = Job("fit_transform", _table, "share of rows whose edges sum alike", _equal)
_BY_NAME = {
    **dict.fromkeys(["GaussianMixture", "BayesianGaussianMixture", "BinomialMixture"], _CLUSTERS),
    **dict.fromkeys(["FastICA", "LatentDirichletAllocation", "NMF"], _PARTS),
    **dict.fromkeys(["MDS", "TSNE", "UMAP"], _PICTURE),
    **dict.fromkeys(["KNeighborsTransformer", "RadiusNeighborsTransformer"], _GRAPH),
    "KNNImputer": Job("fit_transform", _table, "share of equal filled values", _filled),
    "KernelDensity": Job("fit, then score_samples", _scores, "share of equal scores", _equal),
    "MinCovDet": Job("fit", _distances, "rank correlation of the distances", _ranks),
    "NearestNeighbors": Job("fit, then kneighbors", _distances, "share of equal distances", _equal),
}


def _fit(model: Any, X: Any, y: Any) -> None:
    model.fit(X, y)


def job_for(model: Any) -> Job:
    if job := _BY_NAME.get(type(model).__name__):
        return job
    if is_clusterer(model):
        return _CLUSTERS
    if is_outlier_detector(model):
        return Job("fit, then score", _scores, "rank correlation of the scores", _ranks)
    if is_classifier(model):
        return Job("fit, then predict", _classes, "adjusted Rand index", _rand)
    return _AXES if hasattr(model, "fit_transform") else Job("fit", _fit, "", _equal)
