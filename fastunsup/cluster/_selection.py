"""HDBSCAN's flat answers from its condensed tree: labels, strengths and outlier scores."""

from typing import NamedTuple

import numpy as np

from fastunsup_kernels.density.hierarchy import Condensed, choose_by_mass, inherit, pass_least_up
from fastunsup_kernels.runtime import Array


class Flat(NamedTuple):
    labels: Array
    probabilities: Array
    limits: Array  # for each label: a new row must attach below this level to have it


def number_by_first_row(keys: Array, size: int) -> tuple[Array, Array]:
    """Labels for keys from 0 to `size`, with -1 kept as noise, and the key of each label."""
    first = np.full(size + 1, len(keys))
    np.minimum.at(first, keys, np.arange(len(keys)))
    used = np.flatnonzero(first[:-1] < len(keys))
    used, numbers = used[np.argsort(first[used])], np.full(size + 1, -1)
    numbers[used] = np.arange(len(used))
    return numbers[keys], used


def _stability(tree: Condensed) -> Array:
    """The sum over a cluster's rows of the range of density for which each is in it."""
    count, children = len(tree.parents), tree.parents[1:]
    with np.errstate(divide="ignore", over="ignore"):
        births = 1 / tree.births
        rows = np.bincount(tree.homes, 1 / tree.exits - births[tree.homes], count)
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


def select_clusters(
    tree: Condensed, method: str, epsilon: float, largest: float, allow_root: bool
) -> Flat:
    count = len(tree.parents)
    if method == "eom":
        chosen, allowed = np.empty(count, bool), tree.sizes <= largest
        allowed[0] &= allow_root
        choose_by_mass(tree.parents, _stability(tree), allowed, np.zeros(count), chosen)
    else:
        chosen = np.bincount(tree.parents, minlength=count) == 0
    if epsilon:
        chosen = _widen(tree, chosen, epsilon, allow_root)
    owners = np.where(chosen, np.arange(count), -1)
    inherit(tree.parents, owners)
    # The level at which each cluster ends, by splitting or by losing its last rows.
    deaths, limits = np.full(count, np.inf), tree.births.copy()
    np.minimum.at(deaths, tree.homes, tree.exits)
    np.minimum.at(deaths, tree.parents[1:], tree.births[1:])
    # The root has no birth to bound it, so it keeps only its densest rows.
    limits[0] = np.nextafter(epsilon or deaths[0], np.inf)
    keys = owners[tree.homes]
    labels, clusters = number_by_first_row(np.where(tree.exits < limits[keys], keys, -1), count)
    dense = tree.exits <= deaths[keys]
    strengths = np.divide(deaths[keys], tree.exits, out=np.ones(len(keys)), where=~dense)
    return Flat(labels, np.where(labels < 0, 0, strengths), limits[clusters])


def outlier_scores(tree: Condensed) -> Array:
    """GLOSH: 1 less the ratio of a row's density to the highest in its last cluster.

    Repeated rows have infinite density, which would make every other row score 1. So the highest
    finite density is used, and they score 0.
    """
    lowest, apart = np.full(len(tree.parents), np.inf), tree.exits > 0
    np.minimum.at(lowest, tree.homes[apart], tree.exits[apart])
    pass_least_up(tree.parents, lowest)
    return 1 - np.divide(lowest[tree.homes], tree.exits, out=np.ones(len(apart)), where=apart)
