"""Fitting an estimator with one number of clusters after another, and measuring each fit."""

from functools import cached_property
from itertools import combinations
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_random_state, get_tags

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import num_samples
from .._data.columns import read_columns
from .._data.frames import is_frame, is_sparse_frame, take_rows
from .._data.labels import distinct_labels, encode_values
from .._data.validation import check_rows
from .._distance.metric import resolve_metric
from ..cluster import AgglomerativeClustering
from ..metrics import calinski_harabasz_score, davies_bouldin_score, silhouette_score
from ._coordinates import Coordinates, of_distances, of_mixed, of_numbers
from ._soundness import count_clusters, has_flat_component, has_thin_component

# Stability and the verdict are read from this many rows, drawn at random.
MAX_WATCHED_ROWS = 10_000
# A model with a distance of its own gives all pairs at once, so for only this many rows.
MAX_PAIRED_ROWS = 2000


class Fit(NamedTuple):
    """The best seed's fit for one count."""

    seed: dict[str, Any]
    scores: dict[str, float]
    codes: Array  # the cluster of each watched row
    sizes: Array
    n_real: int  # clusters that are more than stray rows
    degenerate: bool


def adjusted_rand(first: Array, second: Array) -> float:
    """Of two labelings by small numbers. scikit-learn's checks take longer than a small fit."""
    n = len(first)
    cells = first * (second.max() + np.int64(1)) + second
    a, b, both = (
        float(sizes @ (sizes - 1))
        for sizes in (distinct_labels(c, n)[2] for c in (first, second, cells))
    )
    expected = a * b / max(n * (n - 1), 1)
    return 1.0 if a == b == both else (both - expected) / ((a + b) / 2 - expected)


def _cost(model: Any) -> float:
    """What a fit minimised, by which its seeds are compared."""
    return getattr(model, "inertia_", -getattr(model, "lower_bound_", 0.0))


class Fits:
    def __init__(self, estimator: Any, X: Any, n_seeds: int) -> None:
        self._options = options = estimator.get_params(deep=False)
        self._count = next((name for name in ("n_clusters", "n_components") if name in options), "")
        if not (self._count and hasattr(estimator, "fit_predict")):
            raise ValueError(
                f"{type(estimator).__name__} is no clusterer or mixture with a count to choose."
            )
        self._estimator = estimator
        self._X = X
        self._n = n = num_samples(X)
        self._metric = resolve_metric(
            options.get("metric", "euclidean"), options.get("metric_params")
        )
        self._pairwise = get_tags(estimator).input_tags.pairwise
        self.has_own_distance = hasattr(estimator, "_dissimilarities")
        self._distances = None
        source = check_random_state(options.get("random_state", 0))
        *seeds, last = source.randint(2**31, size=n_seeds + 1).tolist()
        self._seeds = [{"random_state": s} for s in seeds] if "random_state" in options else [{}]
        self.random = np.random.default_rng(last)
        order = self.random.permutation(n)
        self._watched = order[:MAX_WATCHED_ROWS]
        self._half_rows = order[0::2], order[1::2]
        self._trees: dict[int | None, Any] = {}

    @property
    def possible_counts(self) -> range:
        """Those that the rows, and any bounds on the clusters' sizes, allow."""
        least, most = (self._options.get(name) for name in ("size_min", "size_max"))
        n = self._n
        first = -(-n // int(most)) if isinstance(most, Integral) and int(most) > 0 else 1
        return range(first, n // (max(int(least), 1) if isinstance(least, Integral) else 1) + 1)

    def new_model(self, k: int, **changes: Any) -> Any:
        if "distance_threshold" in self._options:
            changes["distance_threshold"] = None
        return clone(self._estimator).set_params(**{self._count: k}, **changes)

    def _take(self, rows: Array) -> Any:
        X = self._X
        if not (is_frame(X) or sparse.issparse(X) or isinstance(X, list | tuple | np.ndarray)):
            X = np.asarray(X)
        if not self._pairwise:
            return take_rows(X, rows)
        return X.tocsr()[rows][:, rows] if sparse.issparse(X) else np.asarray(X)[np.ix_(rows, rows)]

    @cached_property
    def _watched_table(self) -> Any:
        return self._take(self._watched)

    @cached_property
    def _halves(self) -> list[Any]:
        return list(map(self._take, self._half_rows))

    def _halved_options(self, half: int) -> dict[str, Any]:
        """Those that count or list rows."""
        rows = self._half_rows[half]
        options = self._options
        changes = dict(self._seeds[(half + 1) % len(self._seeds)])
        if sparse.issparse(graph := options.get("connectivity")) or isinstance(graph, np.ndarray):
            raise ValueError("Half of the rows need not be connected.")
        for name, rounded in ("size_min", np.floor), ("size_max", np.ceil):
            if isinstance(options.get(name), Integral):
                changes[name] = int(rounded(options[name] * len(rows) / self._n))
        return changes

    def _fit(self, k: int, half: int | None, **changes: Any) -> tuple[Any, Array]:
        """A model of all the rows or half of them, and their labels. One tree serves all counts."""
        X = self._X if half is None else self._halves[half]
        if not isinstance(self._estimator, AgglomerativeClustering):
            model = self.new_model(k, **changes)
            return model, np.asarray(model.fit_predict(X))
        if half not in self._trees:
            self._trees[half] = self.new_model(1).fit(X)
        return self._trees[half], self._trees[half].cut(k)

    def _stability(self, k: int, codes: Array) -> float:
        """How well the fit and those to each half of the rows agree, on the rows that two label."""
        labelings = [codes]
        for half in 0, 1:
            try:
                model, own = self._fit(k, half, **self._halved_options(half))
            except ValueError:  # all the rows were fitted, so half are too few
                return np.nan
            labels = np.full(len(codes), -1)
            if hasattr(model, "predict") and not self._pairwise:
                labels[:] = model.predict(self._watched_table)
            else:
                labels[half::2] = own[: len(labels[half::2])]
            labelings.append(labels)
        agreements = []
        for first, second in combinations(labelings, 2):
            if (shared := (first >= 0) & (second >= 0)).any():
                agreements.append(adjusted_rand(first[shared], second[shared]))
        return float(np.mean(agreements))

    def _own_silhouette(self, model: Any, labels: Array) -> float:
        rows = self._watched[:MAX_PAIRED_ROWS]
        if not 1 < len(np.unique(labels[rows])) < len(rows):
            return np.nan
        if self._distances is None:
            self._distances = model._dissimilarities(self._take(rows))
        return silhouette_score(self._distances, labels[rows], metric="precomputed")

    @cached_property
    def _total_cost(self) -> float:
        return self._fit(1, None, **self._seeds[0])[0].inertia_

    def _geometry(self, model: Any, labels: Array, with_silhouette: bool) -> dict[str, float]:
        X = self._X
        if self.has_own_distance:
            k = labels.max() + 1
            between = (self._total_cost - model.inertia_) * (self._n - k) / (k - 1)
            return {
                "silhouette": self._own_silhouette(model, labels),
                "calinski_harabasz": between / model.inertia_ if model.inertia_ else np.inf,
            }
        scores = {}
        if with_silhouette and not (self._trees and self._metric.by_function):
            scores["silhouette"] = silhouette_score(
                X, labels, metric=self._metric.given, **self._metric.options
            )
        if self._metric.euclidean and not (sparse.issparse(X) or is_sparse_frame(X)):
            ratio = calinski_harabasz_score(X, labels)
            similarity = davies_bouldin_score(X, labels)
            # Without any spread the score says 1, as scikit-learn's does. It is the best there is.
            scores["calinski_harabasz"] = np.inf if (ratio, similarity) == (1, 0) else ratio
            scores["davies_bouldin"] = similarity
        return scores

    def measure(self, k: int, with_silhouette: bool) -> Fit:
        (model, labels), seed = min(
            ((self._fit(k, None, **seed), seed) for seed in self._seeds),
            key=lambda each: _cost(each[0][0]),
        )
        _, codes, sizes = distinct_labels(labels, self._n)
        scores = self._geometry(model, codes, with_silhouette) if 1 < len(sizes) < self._n else {}
        if hasattr(model, "inertia_"):
            scores["inertia"] = model.inertia_
        if hasattr(model, "bic"):
            scores["bic"], scores["aic"] = model.bic(self._X), model.aic(self._X)
        codes = codes[self._watched]
        if 1 < k <= min(self._n // 2, self._n_distinct_in_halves):
            scores["stability"] = self._stability(k, codes)
        degenerate = k > 1 and (has_thin_component(model, sizes) or has_flat_component(model))
        return Fit(seed, scores, codes, sizes, count_clusters(sizes), degenerate)

    @cached_property
    def _fingerprints(self) -> Array:
        """A number for each watched row, which equal rows share."""
        X = self._watched_table
        weights = np.random.default_rng(0).random
        if self._is_mixed:
            prints = np.zeros(len(self._watched))
            for column in read_columns(X):
                levels, kinds = encode_values(column.values.tolist())
                prints[column.known] += weights(len(levels))[kinds]
            return prints
        rows = check_rows(X, accept_sparse=True, allow="all").X
        if sparse.issparse(rows):
            return rows @ weights(rows.shape[1])
        bits = (rows + 0.0).view(f"u{rows.itemsize}").astype(np.uint64)
        return (bits ^ bits >> 32) @ (weights(rows.shape[1]) * 2**63).astype(np.uint64)

    @property
    def _is_mixed(self) -> bool:
        return self.has_own_distance or self._metric.gower

    @cached_property
    def _n_distinct_in_halves(self) -> int:
        return min(len(np.unique(self._fingerprints[half::2])) for half in (0, 1))

    def count_distinct_rows(self) -> int:
        """Among the watched ones."""
        return len(np.unique(self._fingerprints))

    def coordinates(self) -> Coordinates | None:
        """Of the watched rows. None for a graph or affinities, which give the rows no place."""
        X = self._watched_table
        if self._is_mixed:
            own = {"categorical": self._options.get("categorical")}
            return of_mixed(X, own | self._metric.options, self.random)
        if not self._pairwise:
            return of_numbers(X, self._metric.angular, self.random)
        given = self._metric.precomputed and not sparse.issparse(X)
        return of_distances(X, self.random) if given else None
