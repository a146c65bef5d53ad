"""HDBSCAN's flat answers from its condensed tree: labels, strengths and outlier scores."""

from typing import NamedTuple

import numpy as np

from fastunsup_kernels.methods.density.hierarchy import (
    Condensed,
    choose_by_mass,
    inherit,
    propagate_min,
)
from fastunsup_kernels.runtime import Array

from ._ties import Hierarchy


class FlatClustering(NamedTuple):
    labels: Array
    probabilities: Array
    limits: Array  # for each label: a new row must attach below this level to have it


def number_by_first_row(keys: Array, size: int) -> tuple[Array, Array]:
    """Labels for keys from 0 to `size`, with -1 kept as noise, and the key of each label."""
    first = np.full(size + 1, len(keys))
    np.minimum.at(first, keys, np.arange(len(keys)))
    used = np.flatnonzero(first[:-1] < len(keys))
    used = used[np.argsort(first[used])]
    numbers = np.full(size + 1, -1)
    numbers[used] = np.arange(len(used))
    return numbers[keys], used


def _stability(tree: Condensed, weights: Array) -> Array:
    """The sum over a cluster's rows of the range of density for which each is in it."""
    count = len(tree.parents)
    children = tree.parents[1:]
    with np.errstate(divide="ignore", over="ignore"):
        births = 1 / tree.births
        rows = np.bincount(tree.homes, (1 / tree.exits - births[tree.homes]) * weights, count)
    return rows + np.bincount(children, (births[1:] - births[children]) * tree.sizes[1:], count)


def _widen(tree: Condensed, chosen: Array, epsilon: float, allow_root: bool) -> Array:
    """Replace each cluster that splits off below `epsilon` with its first ancestor above it."""
    early = tree.births > epsilon
    stands = early | ((tree.parents == 0) & (not allow_root))
    heads = np.where(~early & ~stands, -1, np.arange(len(early)))
    # Within each run of late clusters, all inherit from the one that stands above them.
    inherit(np.where(stands, np.arange(len(early)), tree.parents), heads)
    late = chosen & (tree.births < epsilon)
    result = chosen & ~late
    result[heads[late]] = True
    return result


def _min_levels(tree: Condensed, weights: Array) -> Array:
    """For each cluster, the level of the densest rows in it or below it.

    That of copies is 0, beside which all other rows would look equally sparse. They count as lying
    at the least positive level around them, or at the mean level of all rows if that is less: it
    is, where nearly all rows are copies and the few others would only be compared with themselves.
    """
    lowest = np.full(len(tree.parents), np.inf)
    apart = tree.exits > 0
    np.minimum.at(lowest, tree.homes[apart], tree.exits[apart])
    if not apart.all():
        np.minimum.at(lowest, tree.parents, tree.births)
        # Sorted, so that the sum's rounding does not depend on the order of the rows.
        counted = apart & (tree.exits < np.inf)
        mean = np.sort(tree.exits[counted] * weights[counted]).sum() / weights.sum()
        piles = tree.homes[~apart]
        lowest[piles] = np.minimum(lowest[piles], mean)
    propagate_min(tree.parents, lowest)
    return lowest


def _adopt_tied_rows(
    hierarchy: Hierarchy, tree: Condensed, keys: Array, deaths: Array, largest: float
) -> None:
    """A row that leaves just where clusters split off could be in either: write the nearest."""
    rows = np.flatnonzero((keys < 0) & (tree.exits == deaths[tree.homes]))
    sizes = np.bincount(keys + 1, hierarchy.weights, len(deaths) + 1)[1:]
    births = tree.births[(sizes > 0) & (tree.births > 0) & (tree.births < np.inf)]
    rows = rows[np.isin(tree.exits[rows], births)]
    if len(rows):
        found = hierarchy.nearest_clusters(tree, keys, rows)
        sizes += np.bincount(found + 1, hierarchy.weights[rows], len(deaths) + 1)[1:]
        keys[rows] = np.where(sizes[found] <= largest, found, -1)


def select_clusters(
    hierarchy: Hierarchy,
    tree: Condensed,
    method: str,
    epsilon: float,
    largest: float,
    allow_root: bool,
) -> FlatClustering:
    count = len(tree.parents)
    if method == "eom":
        chosen = np.empty(count, bool)
        allowed = tree.sizes <= largest
        allowed[0] &= allow_root
        choose_by_mass(
            tree.parents, _stability(tree, hierarchy.weights), allowed, np.zeros(count), chosen
        )
    else:
        chosen = np.bincount(tree.parents, minlength=count) == 0
    if epsilon:
        chosen = _widen(tree, chosen, epsilon, allow_root)
    owners = np.where(chosen, np.arange(count), -1)
    inherit(tree.parents, owners)
    # The level at which each cluster ends, by splitting or by losing its last rows.
    deaths = np.full(count, np.inf)
    limits = np.nextafter(tree.births, np.inf)
    np.minimum.at(deaths, tree.homes, tree.exits)
    np.minimum.at(deaths, tree.parents[1:], tree.births[1:])
    # The root has no birth to bound it, so it keeps only its densest rows.
    limits[0] = np.nextafter(epsilon or deaths[0], np.inf)
    keys = owners[tree.homes]
    keys[tree.exits >= limits[keys]] = -1
    _adopt_tied_rows(hierarchy, tree, keys, deaths, largest if method == "eom" else np.inf)
    labels, clusters = number_by_first_row(keys, count)
    if not deaths[clusters].all():
        deaths = np.where(deaths > 0, deaths, _min_levels(tree, hierarchy.weights))
    dense = tree.exits <= deaths[keys]
    strengths = np.divide(deaths[keys], tree.exits, out=np.ones(len(keys)), where=~dense)
    return FlatClustering(labels, np.where(labels < 0, 0, strengths), limits[clusters])


def outlier_scores(tree: Condensed, weights: Array) -> Array:
    """GLOSH: 1 less the ratio of a row's density to the highest in its last cluster."""
    ratios = (tree.exits == 0).astype(float)
    measured = (tree.exits > 0) & (tree.exits < np.inf)
    return 1 - np.divide(
        _min_levels(tree, weights)[tree.homes], tree.exits, out=ratios, where=measured
    )
