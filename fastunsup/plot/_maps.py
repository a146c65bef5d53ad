"""Values on the grid of a self-organizing map."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import PolyCollection

from fastunsup_kernels.runtime import Array

from .._data.columns import column_names
from ._canvas import AS_TEXT, axes, panels, short

_MAX_PLANES = 36


def _draw_nodes(ax: Any, som: Any, values: Array, cmap: str) -> Any:
    sides, radius = (6, 3**-0.5) if som.topology == "hexagonal" else (4, 2**-0.5)
    angles = np.pi * (2 * np.arange(sides) + 1) / sides
    corners = som.positions_[:, None] + radius * np.column_stack([np.cos(angles), np.sin(angles)])
    cells = ax.add_collection(
        PolyCollection(corners, array=values.ravel(), cmap=cmap, edgecolors="face")
    )
    low = corners.min(axis=(0, 1))
    high = corners.max(axis=(0, 1))
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.set_axis_off()
    return cells


def u_matrix(som: Any, X: Any = None, *, ax: Any = None) -> Any:
    """Draw each node's distance to its neighbours. With `X`, dots show how many rows each has.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    ridges = som.u_matrix()
    ax = axes(ax, (5.6, 4.6))
    ax.figure.colorbar(
        _draw_nodes(ax, som, ridges, "bone_r"), ax=ax, label="mean distance to adjacent nodes"
    )
    if X is not None:
        counts = np.bincount(som.predict(X), minlength=ridges.size)
        ax.scatter(
            *som.positions_.T,
            s=counts / counts.max() * (160 / max(ridges.shape)) ** 2,
            color="#e08a3c",
            linewidths=0,
        )
    return ax


def component_planes(
    som: Any, features: Any = None, *, feature_names: Any = None, ax: Any = None
) -> Any:
    """Draw each feature's value across the map. `features` picks up to 36, by name or position.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    d = som.weights_.shape[2]
    names = column_names(
        None, d, getattr(som, "feature_names_in_", None) if feature_names is None else feature_names
    )
    chosen = [
        names.index(key) if isinstance(key, str) else key
        for key in (range(d) if features is None else features)
    ]
    if not 1 <= len(chosen) <= _MAX_PLANES:
        raise ValueError(
            f"From 1 to {_MAX_PLANES} planes can be drawn, not {len(chosen)}: pick some `features`."
        )
    columns = math.ceil(math.sqrt(len(chosen)))
    ax = axes(ax, (2.6 * columns, 2.3 * -(-len(chosen) // columns)))
    for j, panel in zip(chosen, panels(ax, len(chosen), columns, 0.18), strict=True):
        key = panel.inset_axes((1.03, 0, 0.05, 1))
        ax.figure.colorbar(_draw_nodes(panel, som, som.weights_[..., j], "viridis"), cax=key)
        key.tick_params(labelsize="x-small")
        panel.set_title(short(names[j]), fontsize="small", **AS_TEXT)
    return ax
