"""Fitting an estimator for each number of clusters, and measuring each fit."""

from collections.abc import Iterable
from itertools import combinations
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import HasMethods, Interval, StrOptions, num_samples, validate_params
from .._base.warm_up import warmed_up
from .._data.frames import is_sparse_frame
from .._data.validation import refuse_dask, refuse_mapping
from .._distance.metric import resolve_metric
from ..cluster import AgglomerativeClustering
from ..metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_score
from ._choice import DIRECTIONS, Choice, caveats, elbow_depths, preferred

# The silhouette measures every pair of rows. With more rows than this, it has to be asked for.
_MAX_SILHOUETTE_ROWS = 50_000
_AUTOMATIC_ORDER = "bic", "silhouette", "calinski_harabasz", "elbow", "stability"


def _check_candidates(candidates: Any, n: int) -> Array:
    counts = np.unique(list(candidates) if isinstance(candidates, Iterable) else candidates)
    if len(counts) < 2 or counts.dtype.kind not in "iu" or counts[0] < 1 or counts[-1] > n:
        raise ValueError(f"candidates must be two or more whole numbers from 1 to n_samples={n}.")
    return counts.astype(np.intp)


def _cost(model: Any) -> float:
    """What a fit minimised, by which its seeds are compared."""
    return getattr(model, "inertia_", -getattr(model, "lower_bound_", 0.0))


class _Sweep:
    def __init__(self, estimator: Any, X: Any, n_seeds: int, with_silhouette: bool) -> None:
        options = estimator.get_params(deep=False)
        self._X = X
        self._with_silhouette = with_silhouette
        self._count = next((name for name in ("n_clusters", "n_components") if name in options), "")
        if not (self._count and hasattr(estimator, "fit_predict")):
            raise ValueError(
                f"{type(estimator).__name__} is no clusterer or mixture with a count to choose."
            )
        self._estimator = estimator
        self._tree = None
        self._seeds: list[dict[str, Any]] = [{}]
        if "random_state" in options:
            seeds = check_random_state(options["random_state"]).randint(2**31, size=n_seeds)
            self._seeds = [{"random_state": int(seed)} for seed in seeds]
        self._metric = resolve_metric(
            options.get("metric", "euclidean"), options.get("metric_params")
        )
        if isinstance(estimator, AgglomerativeClustering):
            self._tree = self.new_model(1).fit(X)

    def new_model(self, k: int, **changes: Any) -> Any:
        unset = (
            {"distance_threshold": None} if hasattr(self._estimator, "distance_threshold") else {}
        )
        return clone(self._estimator).set_params(**{self._count: k}, **unset, **changes)

    def _geometry(self, labels: Array) -> dict[str, float]:
        X = self._X
        scores = dict[str, float]()
        if not 1 < len(np.unique(labels)) < len(labels):
            return scores
        if self._with_silhouette and not (self._tree is not None and self._metric.by_function):
            scores["silhouette"] = silhouette_score(
                X, labels, metric=self._metric.given, **self._metric.options
            )
        if self._metric.euclidean and not (sparse.issparse(X) or is_sparse_frame(X)):
            scores["calinski_harabasz"] = calinski_harabasz_score(X, labels)
            scores["davies_bouldin"] = davies_bouldin_score(X, labels)
        return scores

    def measure(self, k: int) -> tuple[dict[str, Any], dict[str, float]]:
        """The parameters of the best seed's fit, and its criteria."""
        if self._tree is not None:
            return {}, self._geometry(self._tree.cut(k))
        models = [self.new_model(k, **seed) for seed in self._seeds]
        labelings = [model.fit_predict(self._X) for model in models]
        best = int(np.argmin(list(map(_cost, models))))
        model = models[best]
        scores = self._geometry(labelings[best])
        if hasattr(model, "inertia_"):
            scores["inertia"] = model.inertia_
        if hasattr(model, "bic"):
            scores["bic"], scores["aic"] = model.bic(self._X), model.aic(self._X)
        if len(models) > 1 and k > 1:
            scores["stability"] = float(
                np.mean([adjusted_rand_score(*pair) for pair in combinations(labelings, 2)])
            )
        return self._seeds[best], scores


@warmed_up(uses=("KMeans", "silhouette_score", "davies_bouldin_score"))
@validate_params(
    {
        "estimator": [HasMethods(["fit", "get_params"])],
        "criterion": [StrOptions({"auto", *DIRECTIONS})],
        "n_seeds": [Interval(Integral, 1, None, closed="left")],
    },
    prefer_skip_nested_validation=False,
)
def choose_k(
    estimator: Any,
    X: Any,
    candidates: Iterable[int] = range(2, 11),
    *,
    criterion: str = "auto",
    n_seeds: int = 3,
) -> Choice:
    """Fit a clusterer or mixture with each count, and choose the best.

    Parameters
    ----------
    estimator : estimator with `n_clusters` or `n_components`, or a pipeline that ends in one
        It is cloned. In a pipeline, the criteria see the rows as the last step does.
    X : array-like, frame or sparse matrix
    candidates : iterable of int, default=range(2, 11)
    criterion : str, default="auto"
        "bic", "aic", "silhouette", "calinski_harabasz", "davies_bouldin", "elbow" or "stability".
        "auto" is BIC for a mixture, and otherwise the silhouette. Past 50,000 rows the silhouette,
        which takes quadratic time, is left out unless it is named here; a note says so.
    n_seeds : int, default=3
        Fits for each count, seeded from the estimator's `random_state`. The best one is measured,
        and "stability" is their mean adjusted Rand index.

    Returns
    -------
    Choice

    Examples
    --------
    >>> from fastunsup import KMeans
    >>> choice = choose_k(KMeans(random_state=0), [[0], [1], [10], [11], [20], [21]], range(2, 5))
    >>> choice.best_k, choice.criterion, choice.model.n_clusters
    (3, 'silhouette', 3)
    """
    refuse_dask(X, "choose_k")
    refuse_mapping(X)
    steps = clone(estimator).steps if isinstance(estimator, Pipeline) else [("", estimator)]
    rows = X
    if len(steps) > 1:
        front = Pipeline(steps[:-1])
        rows = front.fit_transform(X)
        steps = [*front.steps, steps[-1]]
    n = num_samples(rows)
    counts = _check_candidates(candidates, n)
    with_silhouette = n <= _MAX_SILHOUETTE_ROWS or criterion == "silhouette"
    sweep = _Sweep(steps[-1][1], rows, int(n_seeds), with_silhouette)
    seeds, scores = zip(*map(sweep.measure, counts.tolist()), strict=True)
    table = {"k": counts}
    for name in "inertia", *DIRECTIONS:
        if name == "elbow" and "inertia" in table:
            table[name] = elbow_depths(counts, table["inertia"])
        elif any(name in some for some in scores):
            table[name] = np.array([some.get(name, np.nan) for some in scores], float)
    votes = preferred(table)
    chosen = next(
        (
            name
            for name in (_AUTOMATIC_ORDER if criterion == "auto" else [criterion])
            if name in votes
        ),
        None,
    )
    if chosen is None:
        raise ValueError(
            f"criterion={criterion!r} does not apply to this estimator, metric and data; "
            f"those that do: {', '.join(votes) or 'none'}."
        )
    notes = caveats(table, chosen, n)
    if not with_silhouette:
        notes.append(
            f"The silhouette was left out, as it is slow on {n:,} rows: "
            "criterion='silhouette' asks for it."
        )
    model = sweep.new_model(votes[chosen], **seeds[counts.searchsorted(votes[chosen])])
    labels = model.fit_predict(rows)
    if isinstance(estimator, Pipeline):
        model = Pipeline([*steps[:-1], (steps[-1][0], model)])
    return Choice(votes[chosen], chosen, model, labels, table, votes, notes)
