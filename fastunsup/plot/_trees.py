"""Dendrograms, alone and around a heat map."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from scipy.cluster import hierarchy
from sklearn.utils.validation import check_is_fitted

from fastunsup_kernels.methods.linkage.dendrogram import top_clusters
from fastunsup_kernels.runtime import Array

from .._data.columns import column_names
from .._data.validation import check_rows
from .._distance.metric import resolve_metric
from ..cluster import linkage
from ._canvas import AS_TEXT, axes, colors_of, short
from ._scales import standardized

# Earlier merges than the last so many would be thinner than a pixel; more names would overlap.
_MAX_MERGES = 3000
_MAX_NAMES = 60
_TRUNK = (0.35, 0.35, 0.35)


def _branches(Z: Array) -> tuple[Array, Array]:
    """A bracket for each of the last merges, and its first leaf's place, a unit for each leaf."""
    n = len(Z) + 1
    shown = range(len(Z) - 1, max(len(Z) - _MAX_MERGES, 0) - 1, -1)
    sizes = np.append(np.ones(n), Z[:, 3])
    levels = np.append(np.zeros(n), Z[:, 2])
    children = Z[:, :2].astype(np.intp)
    starts = np.zeros(2 * n - 1)
    for step in shown:
        starts[children[step]] = starts[n + step] + np.array([0, sizes[children[step, 0]]])
    places = starts + (sizes - 1) / 2
    steps = np.array(shown[::-1])
    for step in steps:
        places[n + step] = places[children[step]].mean()
    levels[: n + steps[0]] = 0
    left, right = children[steps].T
    corners = [(left, left), (left, n + steps), (right, n + steps), (right, right)]
    brackets = np.stack([np.column_stack([places[x], levels[y]]) for x, y in corners], axis=1)
    return brackets, starts[n + steps].astype(np.intp)


def _draw_tree(ax: Any, Z: Array, n_clusters: int, sideways: bool = False) -> Array:
    """Returns the rows in the order of the leaves."""
    brackets, firsts = _branches(Z)
    order = hierarchy.leaves_list(Z)
    labels = top_clusters(Z[:, :2].astype(np.intp), n_clusters)
    colors = colors_of(np.arange(n_clusters))[labels[order[firsts]]]
    colors[max(len(colors) - n_clusters + 1, 0) if n_clusters > 1 else 0 :] = _TRUNK
    ax.add_collection(
        LineCollection(
            list(brackets[..., ::-1] if sideways else brackets), colors=colors, linewidths=0.9
        )
    )
    leaves = -0.5, len(order) - 0.5
    heights = 0, 1.03 * Z[:, 2].max() or 1
    ax.set(xlim=heights[::-1] if sideways else leaves, ylim=leaves[::-1] if sideways else heights)
    return order


def _name_leaves(axis: Any, names: Any, order: Array, **style: Any) -> None:
    if names is not None and len(names) != len(order):
        raise ValueError(f"There are {len(order)} rows, but {len(names)} names.")
    shown = order if len(order) <= _MAX_NAMES else order[:0]
    texts = shown if names is None else np.fromiter(names, object)[shown]
    axis.set_ticks(
        np.arange(len(shown)), list(map(short, texts)), fontsize="x-small", **AS_TEXT, **style
    )


def dendrogram(
    tree: Any, n_clusters: int | None = None, *, names: Any = None, ax: Any = None
) -> Any:
    """Draw a fitted `AgglomerativeClustering`, or a linkage matrix, coloured by a cut.

    The cut is at `n_clusters`, by default the model's own. Only the last 3,000 merges are drawn,
    and the rows' `names` only if there are at most 60.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    if hasattr(tree, "fit"):
        check_is_fitted(tree, "linkage_matrix_")
    Z = np.ascontiguousarray(getattr(tree, "linkage_matrix_", tree), float)
    hierarchy.is_valid_linkage(Z, throw=True, name="tree")
    count = getattr(tree, "n_clusters_", 1) if n_clusters is None else n_clusters
    if not 1 <= count <= len(Z) + 1:
        raise ValueError(f"n_clusters must be from 1 to {len(Z) + 1}, got {count}.")
    ax = axes(ax)
    _name_leaves(ax.xaxis, names, _draw_tree(ax, Z, count), rotation=90)
    if 1 < count <= len(Z):
        ax.axhline(Z[len(Z) - count : len(Z) - count + 2, 2].mean(), color="grey", linestyle=":")
    ax.set_ylabel("distance")
    return ax


def heatmap(
    X: Any,
    n_clusters: int = 1,
    *,
    method: str = "average",
    metric: Any = "euclidean",
    standardize: bool | str = "auto",
    ax: Any = None,
) -> Any:
    """Draw the table's values, with rows and columns each ordered by their `linkage`.

    The rows' tree is coloured by a cut into `n_clusters`. `standardize` puts the columns on one
    scale, for the colours and the trees; "auto" does so where a few would hide the others, and the
    colour bar then says so.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    rows = check_rows(X).X
    if min(rows.shape) < 2:
        raise ValueError(f"A heat map needs at least 2 rows and 2 columns, got shape {rows.shape}.")
    if not 1 <= n_clusters <= len(rows):
        raise ValueError(f"n_clusters must be from 1 to {len(rows)}, got {n_clusters}.")
    scaled = standardized(rows, standardize, by_level=True)
    if scaled is not None and not (standardize == "auto" and resolve_metric(metric).binary):
        rows = scaled
    trees = linkage(rows, method, metric), linkage(rows.T, method, metric)
    ax = axes(ax, (7, 6))
    boxes = (
        (0.15, 0.12, 0.7, 0.73),
        (0, 0.12, 0.145, 0.73),
        (0.15, 0.855, 0.7, 0.145),
        (0.03, 0.87, 0.02, 0.13),
    )
    body, left, top, key = map(ax.inset_axes, boxes)
    down = _draw_tree(left, trees[0], n_clusters, True)
    across = _draw_tree(top, trees[1], 1)
    low, high = np.percentile(rows, [1, 99])  # so that a few extremes do not wash out the rest
    style = (
        {"cmap": "RdBu_r", "vmin": min(low, -high), "vmax": max(high, -low)}
        if low < 0 < high
        else {"vmin": low, "vmax": high}
    )
    if rows.shape[1] <= _MAX_NAMES:  # smoothing many rows would also smear the columns together
        style["interpolation"] = "nearest"
    ax.figure.colorbar(body.imshow(rows[np.ix_(down, across)], aspect="auto", **style), cax=key)
    if rows is scaled:
        key.set_title("standard\ndeviations", fontsize="x-small")
    body.yaxis.tick_right()
    _name_leaves(body.yaxis, X.index if hasattr(X, "iloc") else None, down)
    _name_leaves(body.xaxis, column_names(X, rows.shape[1]), across, rotation=90)
    for frame in ax, left, top:
        frame.set_axis_off()
    return ax
