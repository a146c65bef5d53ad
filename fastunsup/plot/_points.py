"""Rows as points in the plane."""

from typing import Any

import numpy as np
from matplotlib.patches import Ellipse

from fastunsup_kernels.runtime import Array

from .._data.columns import column_names
from .._data.false_categories import without_naming
from .._data.frames import is_frame
from .._data.validation import check_rows, densified
from .._distance.gower import GowerCoding
from ..decomposition import PCA
from ._canvas import AS_TEXT, axes, colors_of, short
from ._colors import Clusters, Shades, coloring
from ._scales import standardized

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


def _draw_points(ax: Any, points: Array, paint: Clusters | Shades) -> None:
    n = len(points)
    if n > _MAX_MARKERS:
        _draw_density(ax, points, paint.codes, paint.colors)
    else:
        order = np.random.default_rng(0).permutation(n)  # lest one cluster cover all others
        colors = paint.colors[paint.codes[order]]
        ax.scatter(*points[order].T, s=np.clip(15_000 / n, 1.5, 25), c=colors, linewidths=0)


def _name_axes(ax: Any, names: list[str]) -> Any:
    ax.set_xlabel(short(names[0]), **AS_TEXT)
    ax.set_ylabel(short(names[1]), **AS_TEXT)
    return ax


def _read(X: Any, standardize: Any) -> tuple[Any, bool]:
    """The rows as numbers, and whether they were a mixed table, which is then on one scale."""
    try:
        return check_rows(X, accept_sparse=True).X, False
    except ValueError:
        if not (is_frame(X) and X.shape[1] > 2 and standardize in ("auto", True)):
            raise
    with without_naming():  # its advice is of an option that a plot does not have
        coding = GowerCoding(X, {})
    return coding.as_numbers(coding.encode(X).X, standardize=True).X, True


def scatter(
    X: Any,
    labels: Any = None,
    *,
    continuous: bool | None = None,
    standardize: bool | str = "auto",
    ax: Any = None,
) -> Any:
    """Draw an embedding, or any rows, coloured by label or value. Every row is drawn.

    Parameters
    ----------
    X : array-like, frame or sparse matrix
        With more than two features, it is shown on its first two principal components. Such a
        frame may hold categories, dates and missing values: its numbers are then standardized,
        a column's 12 commonest categories are told apart, and a missing value is the mean.
    labels : array-like, optional
        Up to 20 labels get a legend. Of more, the 100 largest clusters are named where they lie,
        if there is room. Continuous values get a colour bar, and are grey where missing.
    continuous : bool, optional
        By default, true of fractions, dates, and many whole numbers that do not count up from 0.
    standardize : bool or "auto", default="auto"
        Whether dense columns are put on one scale for the components. "auto" does so where a few
        would hide the others, and a title then says so.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    rows, mixed = _read(X, standardize)
    if rows.shape[1] < 2:
        raise ValueError("A scatter needs at least 2 features, got 1.")
    paint = coloring(labels, rows.shape[0], continuous)
    scaled = None
    if rows.shape[1] == 2 and not mixed:
        points = densified(rows, float)
        names = column_names(X, 2) if hasattr(X, "columns") else ["", ""]
    else:
        model = PCA(2).set_output(transform="default")
        if mixed:
            scaled = rows
        elif isinstance(rows, np.ndarray):
            codes = paint.codes if labels is not None and isinstance(paint, Clusters) else None
            scaled = standardized(rows, standardize, codes=codes)
        elif standardize not in ("auto", False):
            raise ValueError("Sparse rows cannot be standardized: leave standardize at 'auto'.")
        points = model.fit_transform(rows if scaled is None else scaled)
        names = [
            f"principal component {c} ({share:.0%})"
            for c, share in enumerate(model.explained_variance_ratio_, 1)
        ]
    ax = axes(ax)
    _draw_points(ax, points, paint)
    if labels is not None:
        paint.draw_key(ax, points)
    if scaled is not None:
        ax.set_title("columns standardized", loc="right", fontsize="small")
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
    paint = coloring(labels, len(rows))
    _draw_points(ax, rows[:, chosen], paint)
    paint.draw_key(ax, rows[:, chosen])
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
