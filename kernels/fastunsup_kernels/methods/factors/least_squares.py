"""Each row's best non-negative amounts of fixed components, through the normal equations."""

import numpy as np

from ...runtime import SERIAL_NANOSECONDS, Array, jit, read_only
from ...vector import empty
from .descent import descend, descend_rows
from .narrow import Penalty
from .rows import Banded, dense_product, gram_matrix, padded, product, sum_products, zero_factor

# A row is solved until this share of its first gradient is left.
_SOLVED = 1e-10
_MAX_SWEEPS = 5000
# No more than one block of the product.
_FEW_ROWS = 16


def normal_equations(X: Array | Banded, F: Array, k: int, l2: float) -> tuple[Array, Array]:
    gram = gram_matrix(F, k)
    if l2:
        gram.flat[:: gram.shape[1] + 1] += l2
    return gram, product(X, F, k)


@jit(entry=True, keeps_gil=True, allocates=True)
def _solve_few(X: Array, G: Array, F: Array, l1: float, l2: float, order: Array, W: Array) -> None:
    """The same steps in one call, as for a few rows Python would take longer than they do.

    Reads `X` (n, d), `F` (d, k padded), `G`, which is `F` in the dtype of `X`, and `order` (k,).
    Updates `W` (n, k padded).
    """
    n, k = len(X), len(order)
    gram = empty((1, k, F.shape[1]), np.float64)
    for c in range(k):
        for j in range(F.shape[1]):
            gram[0, c, j] = 0.0
    sum_products(1, 0.0, 0, len(F), F, gram)
    for c in range(k):
        gram[0, c, c] += l2
    products = empty((n, G.shape[1]), np.float64)
    dense_product(1, 0.0, X, G, products)
    violations = empty((n,), np.float64)
    descend_rows(1, 0.0, n, gram[0], products, l1, order, _MAX_SWEEPS, _SOLVED, W, violations)


def best_amounts(X: Array | Banded, n: int, F: Array, k: int, penalty: Penalty) -> Array:
    """A padded factor for the `n` rows of `X`. Each row converges alone."""
    W = zero_factor(n, k)
    order = np.arange(k)
    cost = k * (0.06 * F.size + 0.05 * n * len(F) + 6 * k)
    if isinstance(X, np.ndarray) and n <= _FEW_ROWS and cost < SERIAL_NANOSECONDS:
        F = read_only(F)
        G = F if X.dtype == F.dtype else read_only(padded(F[:, :k], X.dtype.type))
        _solve_few(X, G, F, *penalty, order, W)
    else:
        descend(*normal_equations(X, F, k, penalty.l2), penalty.l1, order, W, _MAX_SWEEPS, _SOLVED)
    return W
