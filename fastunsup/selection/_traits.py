"""What is typical of each cluster, and what sets it apart.

A trait's strength is the chance that a member has more of it than a non-member, less the chance
that it has less (Cliff's delta). That is the same scale for numbers and categories, and skew and
outliers do not move it. For a middle tier, "it" is lying within the cluster's own range.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from fastunsup_kernels.methods.rank_sums import TAIL, rank_groups
from fastunsup_kernels.runtime import Array

from .._data.columns import Column, is_nominal
from .._data.constant import has_only_rounding
from .._data.labels import distinct_labels, encode_values
from ._chance import LEVEL, chance_of_hits, chance_of_ranks, chance_of_sum, chance_of_tier
from ._report import Trait

# Weaker differences are not worth a reader's attention.
_MIN_STRENGTH = 0.1
# A cluster is a middle tier only if this share of the other rows lies on each side of it.
_MIN_FLANK = 0.1
# Complete columns of numbers are ranked together, about this many values at a time.
_BATCH_VALUES = 2**20


class _Found(NamedTuple):
    cluster: int
    chance: float  # that random labels give its column a trait as marked
    trait: Trait


class _Features(NamedTuple):
    """Some columns, as each cluster has them."""

    typical: list[list[Any]]  # by cluster, then by column
    traits: list[_Found]
    oddness: Array  # for each row with values: up to 1 a column, as it departs from the typical


def _strengths(inside: Array, counts: Array, overall: Any, n: int) -> Array:
    """A cluster's mean less that of the other rows, from its own and the overall one."""
    return np.where((counts > 0) & (counts < n), (inside - overall) * n / (n - counts).clip(1), 0)


def _midway(low: Array, high: Array) -> Array:
    return low + (high - low) / 2


def _without_rounding(names: list[str], columns: list[Array]) -> Array:
    """The columns as rows of one array. One that varies only in its last bits is made constant."""
    if columns[0].dtype.kind in "mM":
        return np.array(columns)
    values = np.array(columns, float)
    lows = values.min(axis=1)
    highs = values.max(axis=1)
    if (infinite := np.isinf(lows) | np.isinf(highs)).any():
        raise ValueError(f"Column {names[infinite.argmax()]!r} contains infinity.")
    for row, column, low, high in zip(values, columns, lows.tolist(), highs.tolist(), strict=True):
        if low < high and has_only_rounding(column, low, high):
            row[:] = np.median(row)
    return values


def _numbers(names: list[str], columns: list[Array], codes: Array, k: int) -> _Features:
    n = len(codes)
    values = _without_rounding(names, columns)
    counts = np.bincount(codes, minlength=k)
    ranked = rank_groups(values, codes, counts)
    each = np.arange(len(values))[:, None]
    starts, lower, upper, ends = (values[each, ranked.marks[..., mark]] for mark in range(4))
    medians = _midway(lower, upper)
    overall = _midway(*values[each, ranked.middles].T)

    shifts = 2 * _strengths(ranked.rank_sums / counts.clip(1), counts, 0.5, n)
    within = n - ranked.beyond.sum(axis=2)
    shares = ranked.held / counts.clip(1)
    tiers = _strengths(shares, counts, within / n, n)
    flanks = ranked.beyond.min(axis=2) - counts // TAIL
    # Each cluster could be higher, lower or between; but of two, one is higher if one is lower.
    n_tests = 3 * k if k > 2 else 4
    shift_chances = n_tests * chance_of_ranks(ranked.rank_sums, counts, ranked.moments, n)
    tier_chances = n_tests * chance_of_tier(within, counts, n)
    is_tier = (tiers > np.abs(shifts)) & (flanks >= _MIN_FLANK * (n - counts))

    traits = []
    for j, c in np.argwhere(is_tier & (tiers >= _MIN_STRENGTH)).tolist():
        numbers = float(shares[j, c]), float(within[j, c] / n), float(tiers[j, c])
        trait = Trait(names[j], None, *numbers, "share", (starts[j, c], ends[j, c]))
        traits.append(_Found(c, tier_chances[j, c], trait))
    sums: dict[int, Array] = {}
    for j, c in np.argwhere((shift_chances <= LEVEL) & (np.abs(shifts) >= _MIN_STRENGTH)).tolist():
        trait = Trait(names[j], None, medians[j, c], overall[j], float(shifts[j, c]), "median")
        if trait.inside == trait.overall and values.dtype.kind == "f":  # mostly one value
            if j not in sums:
                sums[j] = np.bincount(codes, values[j], k)
            inside = sums[j][c] / counts[c]
            trait = trait._replace(inside=inside, overall=sums[j].sum() / n, measure="mean")
        traits.append(_Found(c, shift_chances[j, c], trait))
    typical = [list(medians[:, c]) if counts[c] else [None] * len(names) for c in range(k)]
    return _Features(typical, traits, ranked.gaps.sum(axis=0))


def _categories(name: str, levels: list[Any], kinds: Array, codes: Array, k: int) -> _Features:
    """`kinds` has each row's place among the `levels`."""
    n = len(kinds)
    counts = np.bincount(codes, minlength=k)
    totals = np.bincount(kinds, minlength=len(levels))
    cells, _, hits = distinct_labels(codes * np.int64(len(levels)) + kinds, n)
    clusters, marks = np.divmod(cells, len(levels))
    inside = hits / counts[clusters]
    overall = totals[marks] / n
    strengths = _strengths(inside, counts[clusters], overall, n)
    strong = np.flatnonzero(strengths >= _MIN_STRENGTH)
    n_tests = 2 if k == len(levels) == 2 else k * len(levels)
    chances = n_tests * chance_of_hits(
        hits[strong], counts[clusters[strong]], totals[marks[strong]], n
    )
    traits = []
    for i, chance in zip(strong[chances <= LEVEL], chances[chances <= LEVEL], strict=True):
        numbers = float(inside[i]), float(overall[i]), float(strengths[i])
        trait = Trait(name, levels[marks[i]], *numbers, "share")
        traits.append(_Found(clusters[i], chance, trait))
    modes = sparse.csr_array((hits, (clusters, marks)), (k, len(levels))).argmax(axis=1)
    typical = [[levels[m] if count else None] for m, count in zip(modes, counts, strict=True)]
    return _Features(typical, traits, kinds != modes[codes])


def _missing(name: str, known: Array, codes: Array, k: int) -> _Features:
    """Lacking a value is a trait. Having one is not: it only says that other clusters lack it."""
    found = _categories(name, ["missing", None], known.astype(np.int32), codes, k)
    return found._replace(traits=[each for each in found.traits if each.trait.category])


def _beyond_chance(candidates: list[_Found], n_columns: int, k: int) -> list[list[Trait]]:
    """Each cluster's traits, strongest first: for a column, one for its values and one for gaps."""
    kept: list[dict[Any, Trait]] = [{} for _ in range(k)]
    for cluster, chance, trait in sorted(candidates, key=lambda each: -abs(each.trait.strength)):
        if chance * n_columns <= LEVEL:
            kept[cluster].setdefault((trait.feature, trait.category == "missing"), trait)
    return [list(some.values()) for some in kept]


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
    candidates = []
    n_columns = 0
    oddness = np.zeros(len(codes))
    for some, batch, nominal in _batches(columns, names, declared):
        values = [column.values for column in batch]
        complete = len(values[0]) == len(codes)
        known = slice(None) if complete else batch[0].known
        if nominal:
            found = _categories(some[0], *encode_values(values[0].tolist()), codes[known], k)
        else:
            found = _numbers(some, values, codes[known], k)
        oddness[known] += found.oddness
        candidates += found.traits
        n_columns += len(some)
        for table, row in zip(typical, found.typical, strict=True):
            table.update(zip(some, row, strict=True))
        if not complete:
            missing = _missing(some[0], batch[0].known, codes, k)
            oddness += missing.oddness
            candidates += missing.traits
            n_columns += 1
    return typical, _beyond_chance(candidates, n_columns, k), oddness


def of_sparse(
    X: Any, names: list[str], members: list[Array], n_traits: int
) -> tuple[list[Any], list[Any], Array]:
    """Traits are the features with the greatest excess of mean weight: a text's keywords."""
    n, d = X.shape
    traits = []
    oddness = np.empty(X.shape[0])
    totals = np.bincount(X.indices, X.data, d)
    presences = np.bincount(X.indices, minlength=d)
    means = totals / n
    variances = np.bincount(X.indices, np.square(X.data, dtype=float), d) / n - means**2
    peaks = np.zeros(d)
    np.maximum.at(peaks, X.indices, X.data)
    # A feature could stand out by how many rows have it, or by their weights.
    n_tests = 2 * len(members) * np.count_nonzero(presences)
    for rows in members:
        part = X[rows]
        sums = np.bincount(part.indices, part.data, d)
        present = np.bincount(part.indices, minlength=d)
        excess = sums / len(rows) - (totals - sums) / max(n - len(rows), 1)
        marks = np.flatnonzero((excess > 0) & (present > 0) & (len(rows) < n))
        chances = np.minimum(
            chance_of_hits(present[marks], len(rows), presences[marks], n),
            chance_of_sum(
                (sums - len(rows) * means)[marks],
                len(rows) * variances[marks],
                (peaks - means)[marks],
            ),
        )
        marks = marks[chances * n_tests <= LEVEL]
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
    typical = (
        np.bincount(table[rows].indices, table[rows].data, len(kept)) / len(rows)
        for rows in members
    )
    return (
        [{names[j]: mean for j, mean in zip(kept, some, strict=True)} for some in typical],
        traits,
        oddness,
    )
