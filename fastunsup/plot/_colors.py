"""The colour of each point, from its label or its value, and the key to those colours."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patheffects import withStroke
from matplotlib.transforms import offset_copy

from fastunsup_kernels.runtime import Array

from .._base.sklearn_internals import as_column
from .._data.columns import is_nominal, read_columns
from .._data.labels import distinct_labels, members_of
from .._data.validation import refuse_unordered
from ._canvas import AS_TEXT, GREY, MAX_IN_LEGEND, colors_of, label_legend, short

# Of more clusters than this, only the largest are named.
_MAX_NAMED = 100
_SHADES = 256
# Where a name may go, in lines from its cluster, the nearest first. Farther, it would mislead.
_SHIFTS = np.array(sorted(product(np.linspace(-4, 4, 17), repeat=2), key=np.linalg.norm))


def _keep_clear(text: Any, taken: list[Array]) -> None:
    """Shift a name as little as takes it off the boxes `taken`, or else remove it."""
    box = text.get_window_extent()
    shifts = _SHIFTS * box.height
    moved = box.get_points() + shifts[:, None]
    others = np.reshape(taken, (-1, 1, 2, 2))
    meets = (moved[:, 0] <= others[..., 1, :] + 1) & (others[..., 0, :] <= moved[:, 1] + 1)
    free = np.flatnonzero(~meets.all(axis=2).any(axis=0))
    if not len(free):
        text.remove()
        return
    taken.append(moved[free[0]])
    figure = text.figure
    text.set_transform(offset_copy(text.get_transform(), figure, *shifts[free[0]] / figure.dpi))


class Clusters(NamedTuple):
    codes: Array  # each row's place among the colours
    colors: Array
    names: Array
    sizes: Array

    def draw_key(self, ax: Any, points: Array) -> None:
        """A legend; or where that would be too long, each name on a central row of its cluster."""
        if len(self.names) <= MAX_IN_LEGEND:
            return label_legend(ax, self.names, self.colors)
        members = members_of(self.codes, self.sizes)
        halo = [withStroke(linewidth=2, foreground="white")]
        ax.autoscale_view()
        taken: list[Array] = []
        for c in np.argsort(-self.sizes, kind="stable")[:_MAX_NAMED]:
            if self.names[c] != -1:
                own = points[members[c]]
                central = own[np.abs(own - np.median(own, axis=0)).sum(axis=1).argmin()]
                style = {"ha": "center", "va": "center", "fontsize": "small", "clip_on": True}
                text = ax.text(
                    *central, short(self.names[c]), path_effects=halo, **style, **AS_TEXT
                )
                _keep_clear(text, taken)
        return None


class Shades(NamedTuple):
    codes: Array
    colors: Array
    scale: Any
    options: dict[str, Any]  # of the colour bar
    name: Any

    def draw_key(self, ax: Any, points: Array) -> None:
        bar = ax.figure.colorbar(ScalarMappable(self.scale, "viridis"), ax=ax, **self.options)
        if self.name:
            bar.set_label(short(self.name), **AS_TEXT)


def _clusters(labels: Any, n: int) -> Clusters:
    names, codes, sizes = distinct_labels(labels, n)
    return Clusters(codes, colors_of(names), names, sizes)


def _shades(values: Array, known: Array, name: Any) -> Shades:
    """Missing values are grey. A long tail takes the last colour, lest it wash out the rest."""
    options: dict[str, Any] = {}
    if values.dtype.kind == "M":
        values = dates.date2num(values)
        ticks = dates.AutoDateLocator()
        options = {"ticks": ticks, "format": dates.ConciseDateFormatter(ticks)}
    elif values.dtype.kind == "m":
        values = values / np.timedelta64(1, "D")
        name = f"{name or ''} (days)".strip()
    values = values.astype(float)
    finite = values[np.isfinite(values)]
    if not len(finite):
        raise ValueError("labels has no finite value to colour by.")
    least, low, high, most = np.percentile(finite, [0, 1, 99, 100])
    below = 0 < high - low < 2 * (low - least)
    above = 0 < high - low < 2 * (most - high)
    scale = Normalize(low if below else least, high if above else most)
    options["extend"] = ("neither", "min", "max", "both")[int(below) + 2 * int(above)]
    codes = np.full(len(known), _SHADES)
    codes[known] = (np.asarray(scale(values)).clip(0, 1) * (_SHADES - 1)).round()
    colors = np.vstack([colormaps["viridis"](np.linspace(0, 1, _SHADES))[:, :3], GREY])
    return Shades(codes, colors, scale, options, name)


def _are_amounts(values: Array) -> bool:
    """Whole numbers are labels if they are few, or number clusters of several rows from about 0."""
    if values.dtype.kind in "mM":
        return True
    distinct = np.unique(values.astype(float))
    if (distinct != distinct.round()).any():
        return True
    if len(distinct) <= MAX_IN_LEGEND:
        return False
    numbered = -1 <= distinct[0] <= 1 and distinct[-1] < 1.2 * len(distinct)
    return not numbered or 2 * len(distinct) > len(values)


def coloring(labels: Any, n: int, continuous: bool | None = False) -> Clusters | Shades:
    if labels is None:
        return _clusters(np.zeros(n, int), n)
    typed = str(getattr(labels, "dtype", "")).lower().startswith(("categor", "enum"))
    if not continuous and (typed or continuous is not None):
        return _clusters(labels, n)
    refuse_unordered(labels, "labels")
    given = as_column(labels, "labels")
    if len(given) == n:
        (column,) = read_columns(given[:, None])
        numeric = not is_nominal(column)
        if continuous and not numeric:
            raise ValueError("continuous=True needs labels that are numbers or dates.")
        if numeric and (continuous or not column.known.all() or _are_amounts(column.values)):
            return _shades(column.values, column.known, getattr(labels, "name", None))
    return _clusters(labels, n)
