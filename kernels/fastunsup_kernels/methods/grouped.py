"""One whole fit for each group of rows, with the groups shared out among the threads."""

from typing import NamedTuple

import numpy as np

from ..blocks.magnitude import largest_in_range, magnitude_status
from ..blocks.select import percentile_of
from ..k_means.fit import Options, fit_kmeans, take_rows
from ..runtime import Array, kernel, read_only
from .density.dbscan import fit_dbscan
from .forest.grow import empty_forest, grow_unweighted
from .forest.score import score_dense


class Grouping(NamedTuple):
    """Group `g` has the rows ``members[starts[g] : starts[g + 1]]``."""

    members: Array
    starts: Array
    chosen: Array  # the groups to fit, one a block
    labels: Array  # (n,) intp, written
    done: Array  # (groups,) bool: set for each group whose labels were written


@kernel
def kmeans_by_group(
    block: int, X: Array, grouping: Grouping, options: Options, twister: Array, given: Array
) -> None:
    """Reads `X` (n, d) and `given` (k, d). Each group draws from a copy of the `twister`."""
    group = grouping.chosen[block]
    members = grouping.members[grouping.starts[group] : grouping.starts[group + 1]]
    rows = read_only(take_rows(X, members))
    largest = 1.0 if options.spherical else largest_in_range(rows, 0, rows.size)
    if not magnitude_status(largest):
        labels = fit_kmeans(rows, largest, options, twister.copy(), given)[1]
        filled = np.zeros(len(given), np.bool_)
        for i in range(len(members)):
            grouping.labels[members[i]] = labels[i]
            filled[labels[i]] = True
        grouping.done[group] = filled.all()  # else the estimator has a warning to give


@kernel
def dbscan_by_group(
    block: int, X: Array, grouping: Grouping, radius: float, min_samples: float
) -> None:
    """Reads `X` (n, d), which is float64. The radius is squared."""
    group = grouping.chosen[block]
    members = grouping.members[grouping.starts[group] : grouping.starts[group + 1]]
    rows = read_only(take_rows(X, members))
    if not magnitude_status(largest_in_range(rows, 0, rows.size)):
        labels = fit_dbscan(rows, radius, min_samples)
        for i in range(len(members)):
            grouping.labels[members[i]] = labels[i]
        grouping.done[group] = True


class ForestOptions(NamedTuple):
    seed: int
    n_trees: int
    rows_per_tree: Array  # (groups,)
    features_per_tree: int
    bootstrap: bool
    percent: float  # of the rows to flag; zero for those that score below the `offset`
    offset: float


@kernel
def forests_by_group(block: int, X: Array, grouping: Grouping, options: ForestOptions) -> None:
    """Reads `X` (n, d)."""
    seed, n_trees, rows_per_tree, features, bootstrap, percent, offset = options
    group = grouping.chosen[block]
    members = grouping.members[grouping.starts[group] : grouping.starts[group + 1]]
    rows = read_only(take_rows(X, members))
    trees = empty_forest(n_trees, rows_per_tree[group], X.shape[1])
    grow_unweighted(rows, seed, rows_per_tree[group], features, bootstrap, 0, trees)
    scores = score_dense(trees, rows)
    if percent:
        offset = percentile_of(scores.copy(), 0, percent)[0]
    for i in range(len(members)):
        grouping.labels[members[i]] = -1 if scores[i] < offset else 1
    grouping.done[group] = True
