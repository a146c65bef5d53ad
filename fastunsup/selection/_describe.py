"""What is typical of each cluster, and what sets it apart.

A trait's strength is the chance that a member has more of it than a non-member, less the chance
that it has less (Cliff's delta). That is the same scale for numbers and categories, and skew and
outliers do not move it.
"""

from collections import Counter
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils._param_validation import Interval, validate_params

from fastunsup_kernels.runtime import Array

from .._columns import Column, column_names, is_nominal, read_columns
from .._validation import check_rows
from ..metrics._labels import distinct_labels, members_of
from ._report import Cluster, ClusterReport, Trait

# Weaker differences are not worth a reader's attention.
_LEAST_STRENGTH = 0.1


class _Feature(NamedTuple):
    """One column, as each cluster has it."""

    typical: list[Any]
    traits: list[Trait]
    oddness: Array  # for each row with a value: from 0 if it is its cluster's typical one, to 1


def _strengths(inside: Array, counts: Array, overall: Any) -> Array:
    """A cluster's mean less that of the other rows, from its own and the overall one."""
    others = counts.sum() - counts
    return np.where(
        (counts > 0) & (others > 0), (inside - overall) * counts.sum() / others.clip(1), 0
    )


def _middles(ordered: Array, starts: Any, counts: Any) -> Array:
    low, high = (
        ordered.take(starts + step, mode="clip") for step in ((counts - 1) // 2, counts // 2)
    )
    return low + (high - low) / 2


def _numbers(name: str, values: Array, codes: Array, k: int) -> _Feature:
    values = values if values.dtype.kind in "mM" else values.astype(float)
    if values.dtype.kind == "f" and np.isinf(values).any():
        raise ValueError(f"Column {name!r} contains infinity.")
    order, counts = values.argsort(), np.bincount(codes, minlength=k)
    ordered, ranks = values[order], np.empty(len(values))
    ranks[order] = (ordered.searchsorted(ordered) + ordered.searchsorted(ordered, "right")) / (
        2 * len(values)
    )
    grouped = order[codes[order].astype(np.min_scalar_type(k)).argsort(kind="stable")]
    starts, overall = np.cumsum(counts) - counts, _middles(ordered, 0, len(values))
    medians = [
        m if count else None
        for m, count in zip(_middles(values[grouped], starts, counts), counts, strict=True)
    ]
    strengths = 2 * _strengths(np.bincount(codes, ranks, k) / counts.clip(1), counts, 0.5)
    traits = [
        Trait(name, None, m, overall, float(s), "median")
        for m, s in zip(medians, strengths, strict=True)
    ]
    if values.dtype.kind == "f":  # in a column of mostly one value, all medians are that value
        means, mean = np.bincount(codes, values, k) / counts.clip(1), values.mean()
        traits = [
            t._replace(inside=m, overall=mean, measure="mean") if t.inside == overall else t
            for t, m in zip(traits, means, strict=True)
        ]
    return _Feature(
        medians, traits, np.abs(ranks - _middles(ranks[grouped], starts, counts)[codes])
    )


def _categories(name: str, values: Array, codes: Array, k: int) -> _Feature:
    numbering: dict[Any, int] = {}
    kinds = np.array([numbering.setdefault(value, len(numbering)) for value in values.tolist()])
    names = list(numbering)
    counts = np.bincount(codes, minlength=k)
    overall = np.bincount(kinds) / len(kinds)
    table = sparse.csr_array((np.ones(len(kinds)), (codes, kinds)), (k, len(names)))
    shares = table.data / counts.repeat(np.diff(table.indptr))
    excess = sparse.csr_array(
        (2 + shares - overall[table.indices], table.indices, table.indptr), table.shape
    )
    modes, marks = table.argmax(axis=1), excess.argmax(axis=1)
    inside = table[np.arange(k), marks] / counts.clip(1)
    strengths = _strengths(inside, counts, overall[marks])
    traits = [
        Trait(name, names[m], float(i), float(overall[m]), float(s), "share")
        for m, i, s in zip(marks, inside, strengths, strict=True)
    ]
    return _Feature(
        [names[m] if count else None for m, count in zip(modes, counts, strict=True)],
        traits,
        kinds != modes[codes],
    )


def _of_table(
    columns: list[Column], names: list[str], declared: set[str], codes: Array, k: int
) -> tuple[list[Any], list[Any], Array]:
    """Each cluster's typical values and traits, and how odd each row is in its cluster."""
    typical: list[dict[str, Any]] = [{} for _ in range(k)]
    found, oddness = [], np.zeros(len(codes))
    for name, column in zip(names, columns, strict=True):
        if not len(column.values):
            continue
        describe = _categories if name in declared or is_nominal(column) else _numbers
        feature = describe(name, column.values, codes[column.known], k)
        oddness[column.known] += feature.oddness
        found.append(feature.traits)
        for values, value in zip(typical, feature.typical, strict=True):
            values[name] = value
        if not column.known.all():
            gaps = _categories(name, np.where(column.known, "given", "missing"), codes, k)
            oddness += gaps.oddness
            found.append(gaps.traits)
    traits = [
        [some[c] for some in found if abs(some[c].strength) >= _LEAST_STRENGTH] for c in range(k)
    ]
    return (
        typical,
        [sorted(some, key=lambda trait: -abs(trait.strength)) for some in traits],
        oddness,
    )


def _of_sparse(
    X: Any, names: list[str], members: list[Array], n_traits: int
) -> tuple[list[Any], list[Any], Array]:
    """Traits are the features with the greatest excess of mean weight: a text's keywords."""
    (n, d), traits, oddness = X.shape, [], np.empty(X.shape[0])
    totals, presences = np.bincount(X.indices, X.data, d), np.bincount(X.indices, minlength=d)
    for rows in members:
        part = X[rows]
        sums = np.bincount(part.indices, part.data, d)
        present = np.bincount(part.indices, minlength=d)
        excess = sums / len(rows) - (totals - sums) / max(n - len(rows), 1)
        marks = np.flatnonzero((excess > 0) & (present > 0) & (len(rows) < n))
        marks = marks[np.argsort(-excess[marks], kind="stable")[:n_traits]]
        traits.append(
            [
                Trait(
                    names[j],
                    None,
                    present[j] / len(rows),
                    presences[j] / n,
                    float(excess[j]),
                    "share",
                )
                for j in marks
            ]
        )
        oddness[rows] = -(normalize(part) @ sums)
    shown = {trait.feature for some in traits for trait in some}
    kept = [j for j, name in enumerate(names) if name in shown]
    table = X[:, kept]
    means = (
        np.bincount(table[rows].indices, table[rows].data, len(kept)) / len(rows)
        for rows in members
    )
    return (
        [{names[j]: mean for j, mean in zip(kept, some, strict=True)} for some in means],
        traits,
        oddness,
    )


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
    that are some cluster's trait.

    Parameters
    ----------
    X : frame, array-like or sparse matrix of shape (n_samples, n_features)
        It may hold numbers, dates, categories, text and gaps.
    labels : array-like of shape (n_samples,)
        -1 is reported as noise.
    feature_names : sequence of str, optional
        By default, a frame's own.
    categorical : sequence of str, default=()
        The names of columns whose numbers are only codes.
    n_traits, n_examples : int, default=3
        The most of each for a cluster. Examples are its most typical rows.

    Returns
    -------
    ClusterReport

    Examples
    --------
    >>> people = [[22, "rent"], [25, "rent"], [31, "rent"], [58, "own"], [64, "own"]]
    >>> describe_clusters(people, [0, 0, 0, 1, 1], feature_names=["age", "home"], n_examples=1)
    Cluster 0: 3 rows (60.0%)
      age is lower: typically 25, against 31 overall
      home is rent in 100% of rows, against 60% overall
      for example, at positions 1
    Cluster 1: 2 rows (40.0%)
      age is higher: typically 61, against 31 overall
      home is own in 100% of rows, against 40% overall
      for example, at positions 3
    """
    table = check_rows(X, accept_sparse=True).X if sparse.issparse(X) else list(read_columns(X))
    n, d = (
        (len(table[0].known) if table else 0, len(table))
        if isinstance(table, list)
        else table.shape
    )
    if not n:
        raise ValueError("The table is empty: at least 1 sample and 1 feature are required.")
    names = column_names(X, d, feature_names)
    declared = set(map(str, [categorical] if np.isscalar(categorical) else categorical))
    if len(set(names)) < d:
        raise ValueError(f"Two features have the name {Counter(names).most_common(1)[0][0]!r}.")
    if unknown := declared.difference(names):
        raise ValueError(f"`categorical` lists {sorted(unknown)}, which are no features' names.")
    found, codes, sizes = distinct_labels(labels, n)
    members = members_of(codes, sizes)
    if isinstance(table, list):
        typical, traits, oddness = _of_table(table, names, declared, codes, len(sizes))
    else:
        typical, traits, oddness = _of_sparse(table, names, members, n_traits)
    clusters = {}
    for c, (label, rows) in enumerate(zip(found.tolist(), members, strict=True)):
        examples = rows[oddness[rows].round(9).argsort(kind="stable")[:n_examples]].tolist()
        clusters[label] = Cluster(
            label, len(rows), len(rows) / n, typical[c], traits[c][:n_traits], examples
        )
    return ClusterReport(clusters)
