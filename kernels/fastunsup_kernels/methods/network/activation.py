"""Activation functions, and their slopes."""

import numpy as np

from ...runtime import Array, block_range, count_blocks, inline, jit, kernel, read_only
from ...vector import (
    Vector,
    exp,
    lanes,
    load_first,
    maximum,
    minimum,
    splat,
    store_first,
    where,
)

ACTIVATIONS = "identity", "relu", "elu", "tanh", "logistic"
IDENTITY, RELU, ELU, TANH, LOGISTIC = range(len(ACTIVATIONS))
# Arguments of exp stay within this, so that no result is subnormal.
_LIMIT = 40
_ROWS_PER_BLOCK = 256


@jit
def _smooth(kind: int, x: Vector) -> Vector:
    power = exp(minimum(maximum(x * 2 if kind == TANH else x, -_LIMIT), _LIMIT))
    if kind == ELU:
        return where(x > 0, x, power - 1)
    return (power - 1 if kind == TANH else power) / (power + 1)


@inline
def activated(kind: int, x: Vector) -> Vector:
    if kind > RELU:
        return _smooth(kind, x)
    return maximum(0, x) if kind == RELU else x


@inline
def slope(kind: int, y: Vector) -> Vector:
    """The derivative where the function's value is `y`."""
    if kind <= RELU:
        return where(y > 0, splat(y, 1), 0 if kind == RELU else 1)
    if kind == ELU:
        return minimum(y + 1, 1)
    return 1 - y * y if kind == TANH else y * (1 - y)


@kernel
def _activate(block: int, kind: int, biases: Array, Z: Array) -> None:
    """Reads `biases` (k,). Updates a block of rows of `Z` (n, k)."""
    k = len(biases)
    first, stop = block_range(block, _ROWS_PER_BLOCK, len(Z))
    for i in range(first, stop):
        for j in range(0, k, lanes(Z)):
            x = load_first(Z, Z, i * k + j, k - j) + load_first(Z, biases, j, k - j)
            store_first(Z, i * k + j, activated(kind, x), k - j)


def activate(kind: int, biases: Array, Z: Array) -> None:
    """Add the biases to each row of `Z`, and apply the function in place."""
    biases = read_only(np.ascontiguousarray(biases, Z.dtype))
    _activate(count_blocks(len(Z), _ROWS_PER_BLOCK), Z.size, kind, biases, Z)
