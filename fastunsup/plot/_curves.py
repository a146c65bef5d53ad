"""Curves that help to choose a parameter."""

from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .._data.labels import distinct_labels
from ..cluster import k_distances
from ..metrics import silhouette_samples
from ..selection import Choice
from ._canvas import ACCENT, AS_TEXT, axes, colors_of, panels, short

# A sorted curve is drawn through at most this many of its points.
_MAX_POINTS = 2000
_TITLES = {"inertia": "inertia, and its elbow", "smallest": "smallest cluster"}


def _thinned(n: int) -> Any:
    return np.linspace(0, n - 1, min(n, _MAX_POINTS)).round().astype(int)


def criteria(choice: Choice, *, ax: Any = None) -> Any:
    """Draw each criterion of `choose_k` against k. A dot marks its best, and a line the choice.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    names = [name for name in choice.table if name not in ("k", "elbow")]
    columns = min(len(names), 3)
    ax = axes(ax, (3.2 * columns, 2.6 * -(-len(names) // columns)))
    counts = choice.table["k"]
    for name, panel in zip(names, panels(ax, len(names), columns, 0.25), strict=True):
        panel.plot(counts, choice.table[name], ".-")
        best = counts == choice.preferred.get("elbow" if name == "inertia" else name)
        panel.plot(counts[best], choice.table[name][best], "o", color=ACCENT)
        for k in counts[np.isinf(choice.table[name])]:
            panel.text(
                k, 0.9, "∞", transform=panel.get_xaxis_transform(), ha="center", color=ACCENT
            )
        panel.axvline(choice.best_k, color="grey", linestyle=":")
        panel.set_title(_TITLES.get(name, name), fontsize="medium")
        if name == "smallest":
            panel.set_ylim(bottom=0)
        panel.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        panel.tick_params(labelsize="small")
    doubt = ", but the rows show no clusters" if choice.clustered is False else ""
    ax.set_title(f"The best k by {choice.criterion} is {choice.best_k}{doubt}")
    return ax


def silhouettes(X: Any, labels: Any, *, metric: Any = "euclidean", ax: Any = None) -> Any:
    """Draw each cluster's silhouettes, sorted. Rows left of zero fit another cluster better.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    values = silhouette_samples(X, labels, metric=metric)
    names, codes, sizes = distinct_labels(labels, len(values))
    ax = axes(ax)
    tops = np.cumsum(sizes + 0.15 * sizes.mean()) - sizes
    parts = np.split(values[np.lexsort((-values, codes))], np.cumsum(sizes)[:-1])
    for part, top, color in zip(parts, tops, colors_of(names), strict=True):
        shown = _thinned(len(part))
        ax.fill_betweenx(
            top + np.append(shown, len(part)),
            np.append(part[shown], part[-1]),
            color=color,
            linewidth=0,
            step="post",
        )
    ax.axvline(values.mean(), color="black", linestyle=":")
    step = len(names) // 30 + 1
    ax.set_yticks((tops + sizes / 2)[::step], list(map(short, names[::step])), **AS_TEXT)
    ax.set(
        xlabel=f"silhouette (mean {values.mean():.2f})",
        ylabel="cluster",
        ylim=(tops[-1] + sizes[-1] + tops[0], 0),
    )
    return ax


def explained_variance(model: Any, *, ax: Any = None) -> Any:
    """Draw each component's share of the variance, and their running total, for a fitted `PCA`.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    shares = model.explained_variance_ratio_
    ax = axes(ax)
    numbers = np.arange(1, len(shares) + 1)
    ax.stairs(shares, np.arange(len(shares) + 1) + 0.5, fill=True, label="each")
    ax.plot(
        numbers, np.cumsum(shares), ".-" if len(shares) <= 50 else "-", color=ACCENT, label="in all"
    )
    ax.set(xlabel="component", ylabel="share of the variance", ylim=(0, 1.02))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="center right")
    return ax


def k_distance(
    X: Any,
    min_samples: int = 5,
    *,
    eps: float | None = None,
    metric: Any = "euclidean",
    ax: Any = None,
) -> Any:
    """Draw the share of rows that each `eps` would make DBSCAN's cores. Choose near the knee.

    Returns
    -------
    ax : matplotlib.axes.Axes
    """
    distances = k_distances(X, min_samples=min_samples, metric=metric)
    ax = axes(ax)
    shown = _thinned(len(distances))
    ax.plot((shown + 1) / len(distances), distances[shown])
    if eps is not None:
        ax.axhline(eps, color=ACCENT, linestyle=":", label=f"eps = {eps:.3g}")
        ax.legend(loc="upper left")
    ax.set(xlabel=f"share of rows that are cores, with min_samples = {min_samples}", ylabel="eps")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax
