"""Non-negative least squares by coordinate descent, for each row of a factor, one row a lane.

Cichocki and Phan, "Fast local algorithms for large scale nonnegative matrix and tensor
factorizations", 2009.
"""

import numpy as np

from ...blocks.distance.nearest import rows_per_block
from ...blocks.distance.tiles import pack, row_numbers
from ...runtime import Array, block_range, count_blocks, inline, kernel, read_only
from ...vector import (
    Vector,
    bits,
    element,
    empty,
    fma,
    lanes,
    load,
    minimum,
    scatter,
    splat,
    store,
    store_first,
    where,
)

# An amount up to this share of the terms that gave it is rounding. Were it kept, the other factor's
# sweep would divide by it, and revive a dead component at a huge scale.
_CANCELLED = 2.0**-50


@inline
def _gradient(gram: Array, c: int, w: Array, target: Vector) -> Vector:
    """Four sums, whose additions overlap. The padding of `w` and `gram` is zero."""
    width = lanes(w)
    start = c * gram.shape[1]
    a = 0 - target
    b = e = f = splat(w, 0)
    for r in range(0, len(gram), 4):
        a = fma(load(w, r * width), element(gram, start + r), a)
        b = fma(load(w, (r + 1) * width), element(gram, start + r + 1), b)
        e = fma(load(w, (r + 2) * width), element(gram, start + r + 2), e)
        f = fma(load(w, (r + 3) * width), element(gram, start + r + 3), f)
    return (a + b) + (e + f)


@inline
def sweep_lanes(
    gram: Array, order: Array, targets: Array, l1: float, moving: Vector, w: Array
) -> Vector:
    """Returns each row's sum of projected gradients, which is zero at the optimum."""
    violation = splat(w, 0)
    for c in order:
        own = load(w, c * lanes(w))
        target = load(targets, c * lanes(w))
        gradient = _gradient(gram, c, w, target - l1)
        violation += abs(where(own == 0, minimum(gradient, 0), gradient))
        if gram[c, c]:
            step = 1 / gram[c, c]
            moved = fma(gradient, -step, own)
            moved = where(moved > fma(target, step, own) * _CANCELLED, moved, 0)
            store(w, c * lanes(w), where(moving, moved, own))
    return violation


@kernel
def descend_rows(
    block: int,
    size: int,
    gram: Array,
    products: Array,
    l1: float,
    order: Array,
    sweeps: int,
    tol: float,
    W: Array,
    violations: Array,
) -> None:
    """Reads `gram` (k, k padded), `products` (n, k padded) and `order` (k,).

    Updates a block of `size` rows of `W` (n, k padded), and writes their first `violations` (n,).
    """
    first, stop = block_range(block, size, len(W))
    width = lanes(W)
    w = empty((W.shape[1] * width,), np.float64)
    targets = empty((products.shape[1] * width,), np.float64)
    for top in range(first, stop, width):
        rows = row_numbers(W, top, stop)
        pack(W, rows, w, 0, None, 1.0)
        pack(products, rows, targets, 0, None, 1.0)
        goal = splat(w, 0)
        moving = goal == 0
        for sweep in range(sweeps):
            violation = sweep_lanes(gram, order, targets, l1, moving, w)
            if not sweep:
                store_first(violations, top, violation, stop - top)
                goal = violation * tol
            moving = moving & (violation > goal)
            if not bits(moving):
                break
        for c in range(len(order)):
            scatter(W, rows, c, load(w, c * width))


def descend(
    gram: Array, products: Array, l1: float, order: Array, W: Array, sweeps: int = 1, tol: float = 0
) -> float:
    """Lower ``w @ gram @ w / 2 - w @ (p - l1)`` for each row `w` of `W` and `p` of `products`.

    A row stops once its violation is `tol` of its first one. Returns the sum of those first ones.
    """
    n, k = len(W), len(order)
    cost = min(sweeps, 100) * (5 + k * (1 + 0.06 * k))
    size = rows_per_block(n, cost, 1024)
    violations = np.empty(n)
    arguments = read_only(gram), products, float(l1), order, sweeps, float(tol), W, violations
    descend_rows(count_blocks(n, size), n * cost, size, *arguments)
    return float(violations.sum())
