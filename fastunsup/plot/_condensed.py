"""HDBSCAN's condensed tree."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastunsup_kernels.methods.density.hierarchy import Condensed, propagate_min
from fastunsup_kernels.runtime import Array

from .._data.labels import members_of
from ..cluster import HDBSCAN
from ._canvas import axes, colors_of, label_legend

# Smaller branches would be thinner than a pixel, and so would finer steps in an outline.
_MAX_BRANCHES = 200
_MAX_STEPS = 300


def _labels_of_branches(tree: Condensed, labels: Array) -> Array:
    """The label that all the rows at and below each branch share, or else -1."""
    bounds = np.full((2, len(tree.parents)), np.inf)
    for bound, values in zip(bounds, (labels, -labels), strict=True):
        np.minimum.at(bound, tree.homes, values)
        propagate_min(tree.parents, bound)
    return np.where(bounds[0] == -bounds[1], bounds[0], -1).astype(np.intp)


def _places(tree: Condensed) -> Array:
    """The middle of each branch, with its children side by side beneath it."""
    count = len(tree.parents)
    taken = tree.sizes - np.bincount(tree.parents[1:], tree.sizes[1:], count)
    gaps = taken / (np.bincount(tree.parents[1:], minlength=count) + 1)
    lefts = np.zeros(count)
    cursors = gaps.copy()
    for branch in range(1, count):
        parent = tree.parents[branch]
        lefts[branch] = lefts[parent] + cursors[parent]
        cursors[parent] += tree.sizes[branch] + gaps[parent]
    return lefts + tree.sizes / 2


def condensed_tree(model: HDBSCAN, *, ax: Any = None) -> Any:
    """Draw how a fitted `HDBSCAN`'s clusters split and lose rows as the distance falls.

    A branch is as wide as the rows that it holds, and the chosen clusters have their labels'
    colours. Of very many branches, the 200 largest are drawn.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    if not isinstance(model, HDBSCAN):
        raise TypeError(f"Expected a fitted fastunsup.HDBSCAN, got {type(model).__name__}.")
    check_is_fitted(model)
    tree, labels = model._tree, model._clustering.labels
    weights = model._weights if len(model._weights) else np.ones(len(labels))
    count = len(tree.parents)
    levels = np.append(tree.exits, tree.births)
    levels = levels[(levels > 0) & (levels < np.inf)]
    low, high = (levels.min() / 1.3, levels.max() * 1.3) if len(levels) else (0.5, 2)
    deaths = np.full(count, np.inf)
    np.minimum.at(deaths, tree.homes, tree.exits)
    np.minimum.at(deaths, tree.parents[1:], tree.births[1:])
    names = np.arange(-1, labels.max() + 1)
    colors = colors_of(names)
    owners = _labels_of_branches(tree, labels)
    places = _places(tree)
    rows_of = members_of(tree.homes, np.bincount(tree.homes, minlength=count))
    ax = axes(ax)
    for branch in np.argsort(-tree.sizes, kind="stable")[:_MAX_BRANCHES]:
        rows = rows_of[branch][np.argsort(-tree.exits[rows_of[branch]])]
        top, bottom = np.clip([tree.births[branch], deaths[branch]], low, high)
        heights = np.geomspace(top, bottom, _MAX_STEPS)
        gone = np.append(0, np.cumsum(weights[rows]))[np.searchsorted(-tree.exits[rows], -heights)]
        half = (tree.sizes[branch] - gone) / 2
        middle = places[branch]
        ax.fill_betweenx(
            heights, middle - half, middle + half, fc=colors[owners[branch] + 1], ec="0.25", lw=0.4
        )
    ax.set(yscale="log", ylim=(low, high), xlabel="rows", ylabel="mutual reachability distance")
    if len(names) > 1:
        label_legend(ax, names[1:], colors[1:])
    return ax
