"""Linked structures that kernels walk without checking, so that a file's must be proved sound."""

from itertools import pairwise
from typing import Any

import numpy as np

from fastunsup_kernels.methods.association.lattice import Lattice, subset_links
from fastunsup_kernels.methods.feature_tree import FeatureTree, resized
from fastunsup_kernels.methods.forest.layout import (
    ABREAST,
    FEATURE_STEP,
    HIGHEST_KEY,
    Forest,
    frozen,
)
from fastunsup_kernels.runtime import Array

from .._base.fields import require
from ..association._mined import Mined

# A tree's depth is the logarithm of the rows that it drew.
_DEEPEST = 64


def sound_forest(**parts: Any) -> Forest:
    forest = Forest(**parts)
    nodes, children = np.arange(len(forest.tests)), forest.children.astype(np.int64)
    leaves = (children == nodes) & (forest.thresholds == HIGHEST_KEY)
    inner = (nodes < children) & (children + 1 < len(nodes))
    require((leaves | inner).all(), "has a node whose children are missing.")
    features, lanes = forest.tests // FEATURE_STEP, forest.tests % ABREAST
    require(features.max() < forest.n_features and not lanes.any(), "tests an unknown feature.")
    require(forest.depths.max() <= _DEEPEST, "has a tree that is too deep.")
    return frozen(forest._replace(n_features=int(forest.n_features)))


def sound_feature_tree(**parts: Any) -> FeatureTree:
    tree = FeatureTree(**parts)
    (nodes, slots), (used, root, height) = tree.counts.shape, tree.state
    _, panels, _, width = tree.means.shape
    require(panels == -(-slots // width) and slots > 2, "has nodes of the wrong size.")
    require(used == nodes > root and 0 < height <= nodes, "has no root.")
    present = np.arange(slots) < tree.filled[:, None]
    require(tree.filled.max() < slots and tree.counts[present].min() >= 1, "has a misfilled node.")
    levels, count = [np.array([root])], 1
    while len(levels) < height and count <= nodes:
        levels.append(tree.children[levels[-1]][present[levels[-1]]])
        count += len(levels[-1])
    require(np.array_equal(np.sort(np.concatenate(levels)), np.arange(nodes)), "is not a tree.")
    leaves, following = [0], tree.following.tolist()
    while following[leaves[-1]] >= 0 and len(leaves) <= nodes:
        leaves.append(following[leaves[-1]])
    require(sorted(leaves) == sorted(levels[-1].tolist()), "has leaves that are not in one chain.")
    return resized(tree)


def check_merges(children: Array) -> None:
    n = len(children) + 1
    once = np.array_equal(np.sort(children, axis=None), np.arange(2 * n - 2))
    require(
        once and (children.max(axis=1) < np.arange(n, 2 * n - 1)).all(), "_children is no tree."
    )


def sound_itemsets(lattice: Lattice, levels: Array, items: Array, places: Array) -> Mined:
    (parents, last, counts, children), m = lattice, len(items)
    require(np.array_equal(np.sort(places), np.arange(m)), "numbers its items wrongly.")
    require(len(set(items.tolist())) == m, "repeats an item.")
    bounded = levels[:3].tolist() == [0, 1, m + 1] and levels[-1] == len(parents)
    require(bounded and (np.diff(levels[2:]) > 0).all(), "has levels that do not fit it.")
    for (above, start), (_, stop) in pairwise(pairwise(levels)):
        inside = (above <= parents[start:stop]) & (parents[start:stop] < start)
        require(inside.all(), "has an itemset whose parent is in another level.")
    rising = (np.diff(parents[1:].astype(np.int64) * m + last[1:]) > 0).all()
    growing = last[0] == -1 and ((last[parents] < last) & (last < m))[1:].all()
    linked = np.array_equal(children, 1 + parents[1:].searchsorted(np.arange(len(parents) + 1)))
    require(rising and growing and linked, "has itemsets out of order.")
    for nodes, links in subset_links(lattice, levels):  # each level's links make the next one's
        closed = (links >= 0).all() and (counts[links] >= counts[nodes, None]).all()
        require(closed, "has an itemset that is more frequent than one of its subsets.")
    return Mined(lattice, levels, list(items), places)
