"""Sums of a kernel function over the rows near each query. Parzen, 1962.

A kernel without an edge is summed relative to the nearest row's term, so nothing underflows, and
only as far out as all the remaining rows together could change the sum's last bit.
"""

import math
from typing import NamedTuple

import numpy as np

from ...blocks.distance.metrics import EUCLIDEAN, FROM_SQUARE, is_in
from ...blocks.distance.tiles import from_square
from ...neighbors.groups import UNGROUPED, Groups
from ...neighbors.queries import nearest
from ...neighbors.search import (
    IN_ORDER,
    Batch,
    Packet,
    hits,
    load_packet,
    new_packet,
    next_hits,
    packet_starts,
    read_hit,
)
from ...neighbors.source import Source
from ...neighbors.tree import PACKET
from ...runtime import Array, inline, kernel
from ...vector import (
    Vector,
    element,
    empty,
    exp,
    fma,
    lane_numbers,
    lanes,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)

GAUSSIAN, EXPONENTIAL, TOPHAT, EPANECHNIKOV, LINEAR, COSINE = range(6)
_LOG_LAST_BIT = 53 * math.log(2)
# sin(πx / 2) / x in powers of x², from the highest.
_SINE_SERIES = tuple(
    (-1) ** i * (math.pi / 2) ** (2 * i + 1) / math.factorial(2 * i + 1) for i in range(11, -1, -1)
)


class Window(NamedTuple):
    shape: int
    bandwidth: float
    kind: int  # of the metric
    min_sum: float


@inline
def _exponent(window: Window, value: Vector) -> Vector:
    """The distance in bandwidths or, for the Gaussian, half its square."""
    shape, bandwidth, kind, _ = window
    if (shape == GAUSSIAN) & (kind == EUCLIDEAN):
        return value * (0.5 / bandwidth**2)
    distance = from_square(kind, value) if is_in(kind, FROM_SQUARE) else value
    if shape == GAUSSIAN:
        return distance * distance * (0.5 / bandwidth**2)
    return distance / bandwidth


@inline
def _height(shape: int, x: Vector, least: Vector) -> Vector:
    if shape <= EXPONENTIAL:
        return exp(minimum(maximum(least - x, -700), 0))
    inside = maximum(1 - x, 0)
    if shape == TOPHAT:
        return where(x < 1, splat(x, 1), 0)
    if shape == EPANECHNIKOV:
        return inside * (1 + x)
    if shape == LINEAR:
        return inside
    total = splat(x, 0)
    for coefficient in _SINE_SERIES:
        total = fma(total, inside * inside, coefficient)
    return total * inside


@inline
def _add_hits(packet: Packet, window: Window, weights: Array, least: Array, totals: Array) -> None:
    for lane in range(0, PACKET, lanes(totals)):
        total = load(totals, lane)
        flags = splat(np.int64, 1 << lane) << lane_numbers(total)
        for hit in hits(packet):
            position, mask, at = read_hit(packet, hit)
            if mask >> lane & (1 << lanes(totals)) - 1:
                x = _exponent(window, load(packet.distances, at + lane))
                height = _height(window.shape, x, load(least, lane))
                term = where(flags & mask != 0, height, 0)
                total = fma(term, element(weights, position), total)
        store(totals, lane, total)


@kernel
def _sum_heights(
    block: int,
    batch: Batch,
    groups: Groups,
    window: Window,
    weights: Array,
    radii: Array,
    shifts: Array,
    out: Array,
) -> None:
    """Rows are added in order, so that a query's sum does not depend on its packet.

    Reads `weights` (n,) by position, and `radii` and `shifts` (queries,).
    Writes the sums' logs to `out` (queries,).
    """
    packet = new_packet(batch)
    least = empty((PACKET,), np.float64)
    totals = empty((PACKET,), np.float64)
    for first in packet_starts(block, batch):
        count = load_packet(batch, packet, first, 0.0)
        packet.state[IN_ORDER] = 1
        for lane in range(PACKET):
            least[lane] = shifts[packet.queries[lane]]
            totals[lane] = 0.0
        for lane in range(count):
            packet.radius[lane] = radii[packet.queries[lane]]
        while next_hits(batch, packet, groups):
            _add_hits(packet, window, weights, least, totals)
        for lane in range(count):
            out[packet.queries[lane]] = np.log(max(totals[lane], window.min_sum)) - least[lane]


def log_sums(source: Source, shape: int, bandwidth: float, weights: Array, rarest: float) -> Array:
    """For each query, the log of the weighted sum of the kernel, which is 1 at its peak.

    `weights` are by position and add up to 1. `rarest` is the least of them.
    """
    n = source.n_queries
    if shape > EXPONENTIAL:
        shifts = np.zeros(n)
        radii = np.full(n, bandwidth)
    else:
        least = source.to_distances(nearest(source, 1, 0).kth)
        margin = _LOG_LAST_BIT - math.log(rarest)
        if shape == GAUSSIAN:
            shifts = 0.5 * np.square(least / bandwidth)
            radii = np.hypot(least, bandwidth * math.sqrt(2 * margin))
        else:
            shifts = least / bandwidth
            radii = least + bandwidth * margin
    logs = np.empty(n)
    limits = source.to_search_units(radii * (1 + 1e-15))
    # Where `shifts` are so large that they round by more than 1, they are the whole answer.
    window = Window(shape, bandwidth, source.kind, rarest * (shape <= EXPONENTIAL))
    source.run(_sum_heights, None, UNGROUPED, window, weights, limits, shifts, logs)
    return logs
