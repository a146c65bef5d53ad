"""The forces of UMAP. McInnes, Healy and Melville, "Uniform manifold approximation", 2018.

The paper moves points edge by edge, so that threads race. Here each point sums the expected forces
of an epoch from the last epoch's positions, and takes one step of Adam (Kingma and Ba, 2015).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...blocks.distance.sparse import Csr
from ...blocks.streams import integer_below, restart
from ...runtime import Array, block_range, count_blocks, inline, kernel
from ...vector import element, empty, exp, fma, lane_sum, lanes, log, maximum, minimum, splat, where
from .sources import (
    Axes,
    axes_for,
    close_list,
    get,
    list_neighbors,
    new_sources,
    offset,
    put,
    squared_offset,
)

# Random points stand for all those that repel. More of them make less noise, and take longer.
_REPELLERS = 26
# Short memories, because the forces change as the neighbours move.
_MEAN_MEMORY = 0.5
_SQUARE_MEMORY = 0.9
_LARGEST_FORCE = 4.0
_MIN_SQUARE = 1e-3
# An edge pulls once for each of its ends.
_BOTH_ENDS = 2.0
_ROWS_PER_BLOCK = 256


class ForceParameters(NamedTuple):
    """Points at squared distance `s` are linked with probability ``1 / (1 + a * s**b)``."""

    a: float
    b: float
    repulsion: float
    negatives: float  # repelling points for each unit of an edge's weight


@inline
def _add_repellers(
    axes: Axes, parameters: ForceParameters, Y: Array, stream: Array, sources: Array, count: int
) -> None:
    """Their masses are negative."""
    degree = 0.0
    for at in range(0, count, lanes(sources)):
        degree += lane_sum(get(sources, len(axes), at))
    for at in range(np.uintp(count), np.uintp(count + _REPELLERS)):
        other = integer_below(stream, len(Y))
        for j in range(len(axes)):
            sources[j, at] = element(Y, other * len(axes) + j)
        sources[len(axes), at] = -degree * parameters.negatives / _REPELLERS
    close_list(sources, count + _REPELLERS)


@inline
def _weigh_sources(
    axes: Axes, parameters: ForceParameters, sources: Array, count: int, points: Array, i: int
) -> None:
    for at in range(0, count, lanes(sources)):
        square = maximum(squared_offset(axes, sources, at, points, i), 1e-12)
        odds = minimum(exp(log(square) * parameters.b) * parameters.a, 1e15)
        attracts = get(sources, len(axes), at) > 0
        above = where(attracts, odds * (-2 * parameters.b), 2 * parameters.b * parameters.repulsion)
        put(
            sources,
            len(axes) + 1,
            at,
            above / ((odds + 1) * where(attracts, square, square + _MIN_SQUARE)),
        )


@inline
def _force(
    axes: Axes,
    parameters: ForceParameters,
    sources: Array,
    count: int,
    points: Array,
    i: int,
    j: int,
) -> float:
    total = splat(sources, 0)
    for at in range(0, count, lanes(sources)):
        force = get(sources, len(axes) + 1, at) * offset(sources, j, at, points, i)
        mass = get(sources, len(axes), at)
        force = minimum(maximum(force, -_LARGEST_FORCE), _LARGEST_FORCE)
        total = fma(force, mass * where(mass > 0, splat(mass, _BOTH_ENDS), -1), total)
    return lane_sum(total)


@kernel
def _move(
    block: int,
    axes: Axes,
    parameters: ForceParameters,
    graph: Csr,
    most: int,
    tasks: Array,
    seed: int,
    rate: float,
    Y: Array,
    points: Array,
    state: Array,
    out: Array,
) -> None:
    """One epoch for a block of points, which have at `most` that many neighbours each.

    Reads `points` (m, axes), their `graph` (m, n) to `Y` (n, axes), and the numbers of their random
    streams, `tasks` (m,). Updates `state` (m, axes, 2), and writes `out` (m, axes).
    """
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(points))
    sources = new_sources(axes, most + _REPELLERS)
    stream = empty((1,), np.uint64)
    for i in range(first, stop):
        count = list_neighbors(axes, graph, i, Y, sources)
        restart(stream, seed, tasks[i])
        _add_repellers(axes, parameters, Y, stream, sources, count)
        _weigh_sources(axes, parameters, sources, count + _REPELLERS, points, i)
        for j in range(len(axes)):
            force = _force(axes, parameters, sources, count + _REPELLERS, points, i, j)
            mean = state[i, j, 0] = force + _MEAN_MEMORY * (state[i, j, 0] - force)
            square = state[i, j, 1] = force**2 + _SQUARE_MEMORY * (state[i, j, 1] - force**2)
            out[i, j] = points[i, j] + rate * mean / (np.sqrt(square) + 1e-7)


def optimize_layout(
    parameters: ForceParameters,
    graph: Csr,
    points: Array,
    fixed: Array | None,
    epochs: int,
    rate: float,
    seed: int,
) -> Iterator[Array]:
    """Yield the float32 points after each epoch. Their graph leads to `fixed`, or to themselves."""
    n, dims = points.shape
    most = int(np.diff(graph.indptr).max())
    # A new point's random stream follows from its nearest neighbour, not its place in the batch.
    tasks = np.arange(n) if fixed is None else graph.indices[graph.indptr[:-1]].astype(np.intp)
    state, points, out = np.zeros((n, dims, 2), np.float32), points.copy(), np.empty_like(points)
    blocks = count_blocks(n, _ROWS_PER_BLOCK)
    cost = 3 * len(graph.data) + n * 100 * dims
    for epoch in range(epochs):
        unbiased = (1 - _SQUARE_MEMORY ** (epoch + 1)) ** 0.5 / (1 - _MEAN_MEMORY ** (epoch + 1))
        step = rate * (1 - epoch / epochs) * unbiased
        Y = points if fixed is None else fixed
        _move(
            blocks,
            cost,
            axes_for(dims),
            parameters,
            graph,
            most,
            tasks,
            seed + epoch,
            step,
            Y,
            points,
            state,
            out,
        )
        points, out = out, points
        yield points
