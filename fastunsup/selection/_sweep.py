"""Trying each number of clusters, and choosing one."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from fastunsup_kernels.runtime import Array

from .._base.blas import blas_threads
from .._base.sklearn_internals import HasMethods, Interval, StrOptions, num_samples, validate_params
from .._base.warm_up import sample_rows, warmed_up
from .._data.false_categories import without_naming
from .._data.validation import refuse_dask, refuse_mapping
from ._choice import DIRECTIONS, Choice, caveats, elbow_depths, preferred
from ._coordinates import of_mixed
from ._fits import MAX_PAIRED_ROWS, MAX_WATCHED_ROWS, Fit, Fits
from ._soundness import are_strays
from ._verdict import is_clustered

_MAX_DEFAULT_COUNT = 10
# The silhouette measures every pair of rows. With more rows than this, it has to be asked for.
_MAX_SILHOUETTE_ROWS = 50_000
# Kaufman and Rousseeuw's mark of a strong structure.
_STRONG_SILHOUETTE = 0.7
_AUTOMATIC_ORDER = "bic", "silhouette", "calinski_harabasz", "elbow", "stability"


def _check_candidates(candidates: Any, n: int) -> Array:
    counts = np.unique(list(candidates) if isinstance(candidates, Iterable) else candidates)
    if len(counts) < 2 or counts.dtype.kind not in "iu" or counts[0] < 1 or counts[-1] > n:
        raise ValueError(f"candidates must be two or more whole numbers from 1 to n_samples={n}.")
    return counts.astype(np.intp)


def _default_candidates(fits: Fits, n: int, is_mixture: bool) -> Array:
    if n < 3:
        raise ValueError(f"Choosing a count needs at least 3 rows, got n_samples={n}.")
    if (distinct := fits.count_distinct_rows()) < 2:
        raise ValueError(
            "The rows are all the same, or all but a few: there is no count to choose."
        )
    possible = fits.possible_counts
    first = max(1 if is_mixture else 2, possible.start)
    last = min(_MAX_DEFAULT_COUNT + max(first - 2, 0), max(n // 2, 2), distinct, possible.stop - 1)
    if last < first:
        raise ValueError(
            f"size_min and size_max leave no count to choose for n_samples={n}: widen them."
        )
    return np.arange(first, last + 1)


def _tabulate(counts: Array, found: list[Fit]) -> dict[str, Array]:
    table = {"k": counts, "smallest": np.array([fit.sizes.min() for fit in found])}
    for name in "inertia", *DIRECTIONS:
        if name == "elbow" and "inertia" in table:
            table[name] = elbow_depths(counts, table["inertia"])
        elif any(name in fit.scores for fit in found):
            table[name] = np.array([fit.scores.get(name, np.nan) for fit in found], float)
    return table


def _pick_criterion(table: dict[str, Array], criterion: str, has_own_distance: bool) -> str:
    applying = preferred(table)
    # Among categories the silhouette favours splitting down to equal rows, unless it is decisive.
    if has_own_distance and criterion == "auto" and "calinski_harabasz" in applying:
        decisive = (table["silhouette"] > _STRONG_SILHOUETTE).any()
        return "silhouette" if decisive else "calinski_harabasz"
    for name in _AUTOMATIC_ORDER if criterion == "auto" else [criterion]:
        if name in applying:
            return name
    raise ValueError(
        f"criterion={criterion!r} does not apply to this estimator, metric and data; "
        f"those that do: {', '.join(applying) or 'none'}."
    )


def _add_clusters(counts: Array, found: list[Fit]) -> Array:
    """Whether each count has more clusters, strays aside, than any smaller one."""
    real = np.array([fit.n_real for fit in found])
    return (real > np.maximum.accumulate(np.append(1, real[:-1]))) | (counts == 1)


def _verdict(fits: Fits, found: list[Fit], ranking: Array) -> bool | None:
    """`ranking` lists the fits from the best. That one's strays would hide all else."""
    table = fits.coordinates()
    if table is None:
        return None
    ranked = [found[place] for place in ranking if found[place].n_real > 1]
    best = ranked[0] if ranked else found[ranking[0]]
    kept = ~are_strays(best.sizes)[best.codes] | (best.n_real == 0)
    with blas_threads():
        return is_clustered(table.take(kept), [fit.codes[kept] for fit in ranked], fits.random)


def _limits(fits: Fits, n: int, with_silhouette: bool) -> list[str]:
    """What was left out or sampled because the rows are many."""
    notes = []
    if n > MAX_WATCHED_ROWS:
        notes.append(f"Stability and the verdict were read from {MAX_WATCHED_ROWS:,} random rows.")
    if fits.has_own_distance and n > MAX_PAIRED_ROWS:
        notes.append(f"The silhouette is that of {MAX_PAIRED_ROWS:,} random rows.")
    elif not with_silhouette:
        notes.append(
            f"The silhouette was left out, as it is slow on {n:,} rows: "
            "criterion='silhouette' asks for it."
        )
    return notes


def _warm_up() -> None:
    of_mixed(sample_rows(), {}, np.random.default_rng(0))


@warmed_up(_warm_up, uses=("KMeans", "PCA", "silhouette_score", "davies_bouldin_score"))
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
    candidates: Iterable[int] | None = None,
    *,
    criterion: str = "auto",
    n_seeds: int = 3,
) -> Choice:
    """Fit a clusterer or mixture with each count, and choose the best.

    It also tests whether the rows form clusters at all. A count is passed over if it only cuts
    stray rows off a smaller one, or fits a degenerate Gaussian.

    Parameters
    ----------
    estimator : estimator with `n_clusters` or `n_components`, or a pipeline that ends in one
        It is cloned. In a pipeline, the criteria see the rows as the last step does.
    X : array-like, frame or sparse matrix
    candidates : iterable of int, optional
        By default from 2, or 1 for a mixture, to 10; but to no more than half of the rows, or the
        number of distinct ones. They keep to the counts that `size_min` and `size_max` allow.
    criterion : str, default="auto"
        "bic", "aic", "silhouette", "calinski_harabasz", "davies_bouldin", "elbow" or "stability".
        "auto" is BIC for a mixture, and otherwise the silhouette. Past 50,000 rows the silhouette,
        which takes quadratic time, is left out unless it is named here; a note says so.
        For `KPrototypes` it is that of at most 2,000 random rows, and "auto" takes it only if it
        passes 0.7; otherwise the Calinski-Harabasz ratio of the model's own cost.
    n_seeds : int, default=3
        Fits for each count, seeded from the estimator's `random_state`. The best one is measured.
        Its "stability" is the mean adjusted Rand index among it and fits to two random halves of
        the rows.

    Returns
    -------
    Choice

    References
    ----------
    Tibshirani, Walther and Hastie, "Estimating the number of clusters in a data set via the gap
    statistic", 2001.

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
    fits = Fits(steps[-1][1], rows, int(n_seeds))
    if candidates is None:
        counts = _default_candidates(fits, n, hasattr(steps[-1][1], "bic"))
    else:
        counts = _check_candidates(candidates, n)
    with_silhouette = n <= _MAX_SILHOUETTE_ROWS or criterion == "silhouette"
    with without_naming():
        found = [fits.measure(k, with_silhouette) for k in counts.tolist()]
    table = _tabulate(counts, found)
    chosen = _pick_criterion(table, criterion, fits.has_own_distance)

    adding = _add_clusters(counts, found)
    sound = adding & ~np.array([fit.degenerate for fit in found])
    clustered = _verdict(fits, found, np.lexsort((-DIRECTIONS[chosen] * table[chosen], ~sound)))
    # Real clusters can leave every mixture degenerate, as where one of them is a repeated row.
    eligible = sound if (sound[counts > 1] if clustered else sound).any() else adding
    votes = preferred(table, eligible)
    best = found[counts.searchsorted(votes[chosen])]
    notes = caveats(table, chosen, eligible, clustered, n, fits.possible_counts)
    if 1 < best.n_real < len(best.sizes):
        notes.append(
            f"Only {best.n_real} of the {len(best.sizes)} clusters are more than stray rows: "
            "remove the strays, or take the logarithm of skewed columns."
        )
    notes += _limits(fits, n, with_silhouette)

    model = fits.new_model(votes[chosen], **best.seed)
    labels = model.fit_predict(rows)
    if isinstance(estimator, Pipeline):
        model = Pipeline([*steps[:-1], (steps[-1][0], model)])
    return Choice(votes[chosen], chosen, model, labels, table, votes, notes, clustered)
