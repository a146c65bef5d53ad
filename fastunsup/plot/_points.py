"""Rows as points in the plane."""

from typing import Any

import numpy as np
from matplotlib.patches import Ellipse

from fastunsup_kernels.runtime import Array

from .._data.columns import column_names
from .._data.labels import distinct_labels
from .._data.validation import check_rows, densified
from ..decomposition import PCA
from ._canvas import AS_TEXT, axes, colors_of, label_legend, short

# More points than this are summed into an image with this many pixels a side.
_MAX_MARKERS = 20_000
_PIXELS = 400


def _draw_density(ax: Any, points: Array, codes: Array, colors: Array) -> None:
    """A pixel has the mean colour of its points, and is the more opaque the more it has."""
    low = points.min(axis=0)
    high = points.max(axis=0)
    high = np.where(high > low, high, low + np.maximum(1, np.abs(low)))
    x, y = ((points - low) / (high - low) * _PIXELS).astype(np.intp).clip(max=_PIXELS - 1).T
    cells = y * _PIXELS + x
    counts = np.bincount(cells, minlength=_PIXELS**2)
    channels = [np.bincount(cells, color[codes], _PIXELS**2) / counts.clip(1) for color in colors.T]
    opacity = (counts > 0) * (0.45 + 0.55 * np.log1p(counts) / np.log1p(counts.max()))
    image = np.column_stack([*channels, opacity]).clip(0, 1).reshape(_PIXELS, _PIXELS, 4)
    ax.imshow(image, origin="lower", extent=(low[0], high[0], low[1], high[1]), aspect="auto")


def _draw_points(ax: Any, points: Array, labels: Any) -> None:
    n = len(points)
    names, codes, _ = distinct_labels(np.zeros(n, int) if labels is None else labels, n)
    colors = colors_of(names)
    if n > _MAX_MARKERS:
        _draw_density(ax, points, codes, colors)
    else:
        order = np.random.default_rng(0).permutation(
            n
        )  # so that no cluster lies on top of all others
        ax.scatter(
            *points[order].T, s=np.clip(15_000 / n, 1.5, 25), c=colors[codes[order]], linewidths=0
        )
    if labels is not None:
        label_legend(ax, names, colors)


def _name_axes(ax: Any, names: list[str]) -> Any:
    ax.set_xlabel(short(names[0]), **AS_TEXT)
    ax.set_ylabel(short(names[1]), **AS_TEXT)
    return ax


def scatter(X: Any, labels: Any = None, *, ax: Any = None) -> Any:
    """Draw an embedding, or any rows, coloured by label. Every row is drawn, even of millions.

    Rows with more than two features are shown on their first two principal components. Up to 20
    labels get a legend.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    rows = check_rows(X, accept_sparse=True).X
    if rows.shape[1] < 2:
        raise ValueError("A scatter needs at least 2 features, got 1.")
    if rows.shape[1] == 2:
        points = densified(rows, float)
        names = column_names(X, 2) if hasattr(X, "columns") else ["", ""]
    else:
        model = PCA(2).set_output(transform="default")
        points = model.fit_transform(rows)
        names = [
            f"principal component {c} ({share:.0%})"
            for c, share in enumerate(model.explained_variance_ratio_, 1)
        ]
    ax = axes(ax)
    _draw_points(ax, points, labels)
    return _name_axes(ax, names)


def mixture(model: Any, X: Any, features: tuple[int, int] = (0, 1), *, ax: Any = None) -> Any:
    """Draw the rows by component, on two features, with ellipses that hold 50% and 95% of each.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    if not hasattr(model, "covariance_type"):
        raise TypeError(f"Ellipses need a GaussianMixture, got {type(model).__name__}.")
    labels = model.predict(X)
    rows = check_rows(X).X
    chosen = list(features)
    if len(set(chosen)) != 2 or not all(0 <= j < rows.shape[1] for j in chosen):
        raise ValueError(
            f"features must be two different positions below {rows.shape[1]}, got {features}."
        )
    ax = axes(ax)
    used = np.unique(labels)
    kind = model.covariance_type
    _draw_points(ax, rows[:, chosen], labels)
    for component, color in zip(used, colors_of(used), strict=True):
        spread = model.covariances_ if kind == "tied" else model.covariances_[component]
        matrix = spread if kind in ("full", "tied") else spread * np.eye(rows.shape[1])
        variances, vectors = np.linalg.eigh(matrix[np.ix_(chosen, chosen)])
        for share in 0.5, 0.95:
            width, height = 2 * np.sqrt(-2 * np.log(1 - share) * variances)
            angle = np.degrees(np.arctan2(vectors[1, 0], vectors[0, 0]))
            ax.add_patch(
                Ellipse(
                    model.means_[component, chosen],
                    width,
                    height,
                    angle=angle,
                    fill=False,
                    color=color * 0.7,
                )
            )
    ax.autoscale_view()
    names = column_names(X, rows.shape[1])
    return _name_axes(ax, [names[j] for j in chosen])
