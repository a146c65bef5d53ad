"""Clusters as the valleys of a reachability plot, between a steep fall and a steep rise.

Section 4.3 of Ankerst, Breunig, Kriegel and Sander, 1999, with the correction of Schubert and
Gertz, "Improving the cluster structure extracted from OPTICS plots", 2018.
"""

from typing import NamedTuple

import numpy as np

from ...runtime import Array, inline, jit


class Plot(NamedTuple):
    heights: Array  # (n + 1,) reachabilities in the order of the visits, then infinity
    sources: Array  # (n,) the step at which each one's predecessor was visited, or -1
    share: float  # a step is steep if its lower end is at most this share of its upper one
    patience: int  # how many gentle steps in a row a slope can have
    min_size: int


class _Falls(NamedTuple):
    """The steep falls that may yet begin a cluster."""

    starts: Array
    ends: Array
    peaks: Array  # the greatest height since each


@inline
def _is_steep(plot: Plot, at: int, falling: bool) -> bool:
    ratio = plot.heights[at] / plot.heights[at + 1]
    return ratio >= 1 / plot.share if falling else ratio <= plot.share


@jit
def _end_of_slope(plot: Plot, start: int, falling: bool) -> int:
    end = start
    for at in range(start, len(plot.sources)):
        ratio = plot.heights[at] / plot.heights[at + 1]
        if _is_steep(plot, at, falling):
            end = at
        elif at - end > plot.patience or (ratio < 1 if falling else ratio > 1):
            break
    return end


@inline
def _drop_passed(plot: Plot, falls: _Falls, count: int, peak: float) -> int:
    """Forget the falls that the plot has since risen back to. Returns how many are left."""
    kept = 0
    for i in range(count if peak < np.inf else 0):
        if peak <= plot.heights[falls.starts[i]] * plot.share:
            falls.starts[kept] = falls.starts[i]
            falls.ends[kept] = falls.ends[i]
            falls.peaks[kept] = max(falls.peaks[i], peak)
            kept += 1
    return kept


@inline
def _trimmed(plot: Plot, start: int, fall_end: int, rise_start: int, end: int) -> tuple[int, int]:
    """Cut the higher wall down to the lower, and drop last rows that were reached from outside."""
    heights = plot.heights
    left = heights[start]
    right = heights[end + 1]
    if left * plot.share >= right:
        while start < fall_end and heights[start + 1] > right:
            start += 1
    elif right * plot.share >= left:
        while end > rise_start and heights[end - 1] > left:
            end -= 1
    while start < end and heights[start] <= heights[end] and plot.sources[end] < start:
        end -= 1
    return start, end


@jit(entry=True)
def _scan(plot: Plot, falls: _Falls, out: Array) -> int:
    """Count the clusters, and write the first and last step of as many as fit to `out` (any, 2)."""
    heights = plot.heights
    found = count = at = 0
    peak = 0.0
    while at < len(plot.sources):
        peak = max(peak, heights[at])
        falling = _is_steep(plot, at, True)
        if not (falling or _is_steep(plot, at, False)):
            at += 1
            continue
        count = _drop_passed(plot, falls, count, peak)
        end = _end_of_slope(plot, at, falling)
        peak = heights[end + 1]
        if falling:
            falls.starts[count], falls.ends[count], falls.peaks[count] = at, end, 0.0
            count += 1
        for i in range(-1 if falling else count - 1, -1, -1):
            if peak * plot.share < falls.peaks[i]:
                continue
            first, last = _trimmed(plot, falls.starts[i], falls.ends[i], at, end)
            if last - first + 1 >= plot.min_size and last >= at:
                if found < len(out):
                    out[found, 0], out[found, 1] = first, last
                found += 1
        at = end + 1
    return found


def valleys(plot: Plot) -> Array:
    """The first and last step of each cluster. One that holds others comes after them."""
    n = len(plot.sources)
    falls = _Falls(np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n))
    out = np.empty((_scan(plot, falls, np.empty((0, 2), np.intp)), 2), np.intp)
    _scan(plot, falls, out)
    return out
