"""The one matrix-product loop: four rows of A times a vector's width of B, held in registers.

Goto and van de Geijn, "Anatomy of high-performance matrix multiplication", 2008. The steps are
arguments, so A can be read along its rows or down its columns.
"""

from ..runtime import Array, inline
from ..vector import Vector, cast, dot_add, element, load, load_as, splat, store

Tile = tuple[Vector, Vector, Vector, Vector]
Rows = tuple[int, int, int, int]


@inline
def product_tile(
    A: Array, starts: Rows, a_step: int, B: Array, at: int, b_step: int, count: int
) -> Tile:
    """For each start, the sum over `k` of ``A[start + k * a_step] * B[at + k * b_step :]``.

    An int32 is multiplied as a pair of int16, and a uint32 as four bytes: see `dot_add`.
    """
    a = b = c = d = splat(B, 0)
    for k in range(count):
        x = load(B, at + k * b_step)
        along = k * a_step
        a = dot_add(x, element(A, starts[0] + along), a)
        b = dot_add(x, element(A, starts[1] + along), b)
        c = dot_add(x, element(A, starts[2] + along), c)
        d = dot_add(x, element(A, starts[3] + along), d)
    return a, b, c, d


@inline
def shifted(starts: Rows, by: int) -> Rows:
    return starts[0] + by, starts[1] + by, starts[2] + by, starts[3] + by


@inline
def add_vector(out: Array, at: int, vector: Vector) -> None:
    store(out, at, load_as(vector, out, at) + cast(vector, out))


@inline
def add_tile(out: Array, at: int, step: int, count: int, tile: Tile) -> None:
    """Add up to `count` of a tile's rows to those of `out`, which lie `step` apart."""
    add_vector(out, at, tile[0])
    if count > 1:
        add_vector(out, at + step, tile[1])
    if count > 2:
        add_vector(out, at + 2 * step, tile[2])
    if count > 3:
        add_vector(out, at + 3 * step, tile[3])
