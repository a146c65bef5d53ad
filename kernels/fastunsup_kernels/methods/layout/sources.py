"""The points that push or pull on one point, listed so that each fills a lane.

A list is a float32 array with a row for each axis, one for the masses, and one to work in. Kernels
take `axes`, whose length is the number of dimensions.
"""

import numpy as np

from ...blocks.distance.sparse import Csr
from ...runtime import Array, inline, jit
from ...vector import (
    Vector,
    element,
    empty,
    fma,
    lanes,
    load,
    load_first,
    splat,
    store,
)

Axes = tuple[int, ...] | Array


def axes_for(dims: int) -> Axes:
    """A tuple's length is a constant to the compiler. More dimensions share one compiled form."""
    return tuple(range(dims)) if dims <= 3 else np.arange(dims)


@jit(allocates=True)
def new_sources(axes: Axes, most: int) -> Array:
    width = lanes(np.float32)
    return empty((len(axes) + 2, (most // width + 3) * width), np.float32)


@inline
def put(sources: Array, row: int, at: int, values: Vector) -> None:
    store(sources, row * sources.shape[1] + at, values)


@inline
def get(sources: Array, row: int, at: int) -> Vector:
    return load(sources, row * sources.shape[1] + at)


@inline
def close_list(sources: Array, count: int) -> None:
    """Fill the last vector with points that have no mass."""
    for row in range(len(sources) - 1):
        put(sources, row, count, splat(sources, 0))


@inline
def list_neighbors(axes: Axes, graph: Csr, i: int, Y: Array, sources: Array) -> int:
    """Row `i`'s neighbours in `Y`, with the edges' weights as masses. The list comes closed."""
    first = graph.indptr[i]
    count = graph.indptr[i + 1] - graph.indptr[i]
    for at in range(count):
        start = np.intp(element(graph.indices, first + at)) * len(axes)
        for j in range(len(axes)):
            sources[j, np.uintp(at)] = element(Y, start + j)
    for at in range(0, count, lanes(Y)):
        if count - at >= lanes(Y):
            put(sources, len(axes), at, load(graph.data, first + at))
        else:
            put(sources, len(axes), at, load_first(Y, graph.data, first + at, count - at))
    close_list(sources, count)
    return count


@inline
def offset(sources: Array, j: int, at: int, Y: Array, i: int) -> Vector:
    """From some sources to point `i`, along axis `j`."""
    return element(Y, i * Y.shape[1] + j) - get(sources, j, at)


@inline
def squared_offset(axes: Axes, sources: Array, at: int, Y: Array, i: int) -> Vector:
    x = offset(sources, 0, at, Y, i)
    total = x * x
    for j in range(1, len(axes)):
        x = offset(sources, j, at, Y, i)
        total = fma(x, x, total)
    return total
