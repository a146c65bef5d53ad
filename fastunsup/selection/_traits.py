"""What is typical of each cluster, and what sets it apart.

A trait's strength is the chance that a member has more of it than a non-member, less the chance
that it has less (Cliff's delta). That is the same scale for numbers and categories, and skew and
outliers do not move it.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from fastunsup_kernels.methods.rank_sums import rank_groups
from fastunsup_kernels.runtime import Array

from .._data.columns import Column, is_nominal
from .._data.constant import has_only_rounding
from ._report import Trait

# Weaker differences are not worth a reader's attention.
_MIN_STRENGTH = 0.1


# Complete columns of numbers are ranked together, about this many values at a time.
_BATCH_VALUES = 2**21


class _Features(NamedTuple):
    """Some columns, as each cluster has them."""

    typical: list[list[Any]]  # by cluster, then by column
    traits: list[tuple[int, Trait]]  # those worth telling, each with its cluster
    oddness: Array  # for each row with values: up to 1 a column, as it departs from the typical


def _strengths(inside: Array, counts: Array, overall: Any) -> Array:
    """A cluster's mean less that of the other rows, from its own and the overall one."""
    others = counts.sum() - counts
    return np.where(
        (counts > 0) & (others > 0), (inside - overall) * counts.sum() / others.clip(1), 0
    )


def _midway(values: Array, low: Array, high: Array) -> Array:
    low = np.take_along_axis(values, low, 1)
    high = np.take_along_axis(values, high, 1)
    return low + (high - low) / 2


def _numbers(names: list[str], columns: list[Array], codes: Array, k: int) -> _Features:
    dates = columns[0].dtype.kind in "mM"
    n = len(codes)
    values = np.array(columns, None if dates else float)
    counts = np.bincount(codes, minlength=k)
    if not dates and np.isinf(values).any():
        raise ValueError(f"Column {names[np.isinf(values).any(1).argmax()]!r} contains infinity.")
    orders = values.argsort()
    for row, order, column in zip(values, orders, columns, strict=True):
        if has_only_rounding(column, row[order[0]], row[order[-1]]):
            row[:] = row[order[n // 2]]
    ranked = rank_groups(values.view(np.int64) if dates else values, orders, codes, counts)
    medians = _midway(values, *ranked.middles)
    overall = _midway(values, orders[:, [(n - 1) // 2]], orders[:, [n // 2]])[:, 0]
    strengths = 2 * _strengths(ranked.rank_sums / counts.clip(1), counts, 0.5)
    traits = []
    for j, c in np.argwhere(np.abs(strengths) >= _MIN_STRENGTH).tolist():
        inside = medians[j, c]
        outside = overall[j]
        measure = "median"
        if inside == outside and not dates:  # as in a column of mostly one value
            sums = ranked.value_sums[j]
            inside = sums[c] / counts[c]
            outside = sums.sum() / n
            measure = "mean"
        traits.append((c, Trait(names[j], None, inside, outside, float(strengths[j, c]), measure)))
    typical = [list(medians[:, c]) if counts[c] else [None] * len(names) for c in range(k)]
    return _Features(typical, traits, ranked.gaps.sum(axis=0))


def _categories(name: str, values: Array, codes: Array, k: int) -> _Features:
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
    modes = table.argmax(axis=1)
    marks = excess.argmax(axis=1)
    inside = table[np.arange(k), marks] / counts.clip(1)
    strengths = _strengths(inside, counts, overall[marks])
    traits = [
        (c, Trait(name, names[m], float(i), float(overall[m]), float(s), "share"))
        for c, (m, i, s) in enumerate(zip(marks, inside, strengths, strict=True))
        if abs(s) >= _MIN_STRENGTH
    ]
    typical = [[names[m] if count else None] for m, count in zip(modes, counts, strict=True)]
    return _Features(typical, traits, kinds != modes[codes])


def _batches(
    columns: list[Column], names: list[str], declared: set[str]
) -> Iterator[tuple[list[str], list[Column], bool]]:
    """Runs of plain numbers, and other columns singly; with whether they are categories."""

    def is_plain(j: int) -> bool:
        column = columns[j]
        whole = len(column.values) == len(column.known)
        return (
            whole
            and column.values.dtype.kind in "fiu"
            and not (column.nominal or names[j] in declared)
        )

    for plain, group in groupby(range(len(names)), is_plain):
        run = list(group)
        step = _BATCH_VALUES // len(columns[0].known) + 1 if plain else 1
        for first in range(run[0], run[-1] + 1, step):
            some = slice(first, min(first + step, run[-1] + 1))
            if len(columns[first].values):
                nominal = names[first] in declared or is_nominal(columns[first])
                yield names[some], columns[some], nominal


def of_table(
    columns: list[Column], names: list[str], declared: set[str], codes: Array, k: int
) -> tuple[list[Any], list[Any], Array]:
    """Each cluster's typical values and traits, and how odd each row is in its cluster."""
    typical: list[dict[str, Any]] = [{} for _ in range(k)]
    traits: list[list[Trait]] = [[] for _ in range(k)]
    oddness = np.zeros(len(codes))
    for some, batch, nominal in _batches(columns, names, declared):
        known = batch[0].known
        values = [column.values for column in batch]
        if nominal:
            found = _categories(some[0], values[0], codes[known], k)
        else:
            found = _numbers(some, values, codes[known], k)
        oddness[known] += found.oddness
        for table, row in zip(typical, found.typical, strict=True):
            table.update(zip(some, row, strict=True))
        if not known.all():
            missing = _categories(some[0], np.where(known, "given", "missing"), codes, k)
            oddness += missing.oddness
            found.traits.extend(missing.traits)
        for c, trait in found.traits:
            traits[c].append(trait)
    return typical, [sorted(some, key=lambda t: -abs(t.strength)) for some in traits], oddness


def of_sparse(
    X: Any, names: list[str], members: list[Array], n_traits: int
) -> tuple[list[Any], list[Any], Array]:
    """Traits are the features with the greatest excess of mean weight: a text's keywords."""
    n, d = X.shape
    traits = []
    oddness = np.empty(X.shape[0])
    totals = np.bincount(X.indices, X.data, d)
    presences = np.bincount(X.indices, minlength=d)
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
