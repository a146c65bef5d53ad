"""From a table and its labels to a report on each cluster."""

from collections import Counter
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from fastunsup_kernels.methods.examples import least_of_groups

from .._base.sklearn_internals import Interval, validate_params
from .._base.warm_up import forms, sample_rows, warmed_up
from .._data.columns import Column, categorical_positions, column_names, listed_keys, read_columns
from .._data.frames import library_of
from .._data.labels import distinct_labels, members_of
from .._data.validation import check_rows
from ._report import Cluster, ClusterReport
from ._traits import of_sparse, of_table


def _columns(X: Any) -> list[Column]:
    """A complete table of one type of number needs no masks, and no copy of each column."""
    uniform = library_of(X) == "pandas" and len(kinds := set(X.dtypes)) == 1
    table = X.to_numpy() if uniform and isinstance(kinds.pop(), np.dtype) else X
    if type(table) is np.ndarray and table.ndim == 2 and table.size and table.dtype.kind in "fiu":
        known = np.ones(len(table), bool)
        if not np.isnan(table.min()):
            return [Column(j, known, values, False) for j, values in enumerate(table.T)]
    return list(read_columns(X))


def _warm_up() -> None:
    for X in *forms(sample_rows()), np.arange(80).astype("M8[D]")[:, None]:
        describe_clusters(X, np.arange(80) % 3)


@warmed_up(_warm_up)
@validate_params(
    {
        "n_traits": [Interval(Integral, 0, None, closed="left")],
        "n_examples": [Interval(Integral, 0, None, closed="left")],
    },
    prefer_skip_nested_validation=True,
)
def describe_clusters(
    X: Any,
    labels: Any,
    *,
    feature_names: Any = None,
    categorical: Any = (),
    n_traits: int = 3,
    n_examples: int = 3,
) -> ClusterReport:
    """Say how large each cluster is, what is typical of it, and what sets it apart.

    Give it the table in its own units, not the scaled one that was clustered. Typical values are
    medians, and the commonest categories. For a sparse matrix they are means, of those features
    that are some cluster's trait. Its traits rank by mean weight, and print how many rows have
    them. So give words as TF-IDF: by plain counts, the commonest would come first.

    A trait must be beyond chance: at most one random labelling in 20 gets any. So a handful of
    rows has none. Clusters that were fitted to these columns differ in them even if the rows are
    noise: `choose_k` says whether they are.

    Parameters
    ----------
    X : frame, array-like or sparse matrix of shape (n_samples, n_features)
        It may hold numbers, dates, categories, text and missing values.
    labels : array-like of shape (n_samples,)
        -1 is reported as noise.
    feature_names : sequence of str, optional
        By default, a frame's own.
    categorical : sequence of str or int, default=()
        The names or positions of columns whose numbers are only codes.
    n_traits, n_examples : int, default=3
        The most of each for a cluster. Examples are its most typical rows.

    Returns
    -------
    ClusterReport

    Examples
    --------
    >>> people = [[age, "rent" if age < 40 else "own"] for age in range(20, 65)]
    >>> labels = [0] * 15 + [1] * 15 + [2] * 15
    >>> describe_clusters(people, labels, feature_names=["age", "home"], n_examples=1)
    Cluster 0: 15 rows (33.3%)
      age is lower: typically 27, against 42 overall
      home is rent in 100% of rows, against 44% overall
      for example, at positions 7
    Cluster 1: 15 rows (33.3%)
      age is between 35 and 49 in 100% of rows, against 33% overall
      for example, at positions 22
    Cluster 2: 15 rows (33.3%)
      age is higher: typically 57, against 42 overall
      home is own in 100% of rows, against 56% overall
      for example, at positions 37
    """
    table = check_rows(X, accept_sparse=True).X if sparse.issparse(X) else _columns(X)
    n, d = (
        (len(table[0].known) if table else 0, len(table))
        if isinstance(table, list)
        else table.shape
    )
    if not n:
        raise ValueError("The table is empty: at least 1 sample and 1 feature are required.")
    names = column_names(X, d, feature_names)
    if len(set(names)) < d:
        raise ValueError(f"Two features have the name {Counter(names).most_common(1)[0][0]!r}.")
    keys = [str(key) if str(key) in names else key for key in listed_keys(categorical)]
    declared = {names[j] for j in categorical_positions(keys, names)}
    found, codes, sizes = distinct_labels(labels, n)
    if isinstance(table, list):
        typical, traits, oddness = of_table(table, names, declared, codes, len(sizes))
    else:
        typical, traits, oddness = of_sparse(table, names, members_of(codes, sizes), n_traits)
    examples = least_of_groups(oddness.astype(float).round(9), codes, sizes, n_examples)
    listed = list(chain.from_iterable(examples))
    labels_of = iter(X.index.take(listed).tolist() if library_of(X) == "pandas" else listed)
    clusters = {}
    for c, (label, size) in enumerate(zip(found.tolist(), sizes.tolist(), strict=True)):
        named = list(islice(labels_of, len(examples[c])))
        clusters[label] = Cluster(
            label, size, size / n, typical[c], traits[c][:n_traits], examples[c], named
        )
    return ClusterReport(clusters)
