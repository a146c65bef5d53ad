"""Axes, colours and text, as every plot uses them."""

from typing import Any

import numpy as np
from matplotlib import colormaps, pyplot
from matplotlib.patches import Patch

from fastunsup_kernels.runtime import Array

from .._data.tables import plain

# A user's text is never read as a formula.
AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
GREY = 0.7, 0.7, 0.7
ACCENT = "#c8553d"
_LONGEST_TEXT = 40
MAX_IN_LEGEND = 20


def axes(ax: Any, size: tuple[float, float] = (6.4, 4.4)) -> Any:
    return pyplot.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def panels(ax: Any, count: int, columns: int, margin: float) -> list[Any]:
    """Divide `ax` into a grid. `margin` is the share of each cell that is left for text."""
    rows = -(-count // columns)
    ax.set_axis_off()
    places = (divmod(number, columns) for number in range(count))
    size = (1 - margin) / columns, (1 - margin) / rows
    return [
        ax.inset_axes(((c + margin) / columns, (rows - 1 - r + margin / 2) / rows, *size))
        for r, c in places
    ]


def short(value: Any) -> str:
    text = plain(value)
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…"


def colors_of(labels: Array) -> Array:
    """RGB for each of some distinct labels, in order. Noise, which is -1, is grey."""
    noise = np.array([label == -1 for label in labels.tolist()])
    count = len(labels) - noise.sum()
    numbers = np.cumsum(~noise) - 1
    if count <= 10:
        colors = colormaps["tab10"](numbers)
    else:  # steps of the golden ratio keep consecutive labels apart
        colors = colormaps["turbo"](0.05 + 0.9 * (numbers * 0.618034 % 1))
    return np.where(noise[:, None], GREY, colors[:, :3])


def label_legend(ax: Any, labels: Array, colors: Array) -> None:
    if len(labels) <= MAX_IN_LEGEND:
        handles = [Patch(color=color) for color in colors]
        legend = ax.legend(
            handles,
            ["x"] * len(labels),
            loc="center left",
            bbox_to_anchor=(1, 0.5),
            frameon=False,
            fontsize="small",
        )
        for text, label in zip(legend.get_texts(), labels.tolist(), strict=True):
            text.set(text="noise" if label == -1 else short(label), **AS_TEXT)
