"""Clusters' centres as one flat float64 array of panels, in which each has a *slot*."""

import numpy as np

from ...blocks.distance.tiles import SQUARE, pack_rows, sweep
from ...runtime import Array, inline, jit, round_up
from ...vector import element, empty, lanes, store


@jit(entry=True, allocates=True)
def panels_of(centers: Array) -> Array:
    """Reads `centers` (n, d). Returns them as panels, (slots * d,)."""
    panels = empty((round_up(len(centers), lanes(centers)) * centers.shape[1],), centers)
    pack_rows(centers, 0, len(centers), panels)
    return panels


@inline
def center_start(slot: int, d: int) -> int:
    return (slot & -lanes(np.float64)) * d + (slot & (lanes(np.float64) - 1))


@inline
def copy_center(panels: Array, slot: int, to: int, d: int) -> None:
    for at in range(0, d * lanes(panels), lanes(panels)):
        panels[np.uintp(center_start(to, d) + at)] = element(panels, center_start(slot, d) + at)


@inline
def squares_from(
    panels: Array, slot: int, first: int, stop: int, center: Array, out: Array
) -> None:
    """The squared distances from one slot to whole vectors of them. `center` is working space."""
    d = len(center)
    for j in range(d):
        center[j] = element(panels, center_start(slot, d) + j * lanes(panels))
    for y in range(first, stop, lanes(panels)):
        store(out, y, sweep(SQUARE, panels, y * d, center, (0, 0, 0, 0), 0, d)[0])
