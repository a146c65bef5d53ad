"""The leading eigenpairs of a symmetric matrix, to convergence.

Block Lanczos with full reorthogonalisation and thick restarts: Golub and Underwood, 1977; Wu and
Simon, 2000. A block costs one trip through the matrix, as ARPACK's single vector does.
"""

from functools import lru_cache, partial

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fastunsup_kernels.blocks.linear.symmetric import symmetric_product
from fastunsup_kernels.runtime import Array, require_memory

from .._base.blas import blas_threads, lapack_threads
from .chebyshev import Chebyshev, Product, recur_by_product

Pairs = tuple[Array, Array]  # eigenvalues from the greatest down, and their vectors as rows

# A pair has converged when its residual is this share of its value, or is lost in the rounding.
_TOLERANCE = 1e-10
_ROUNDING = 1e-14
_BLOCK = 8
# An iteration gives way to the whole matrix once it has cost this many times as many products.
_MAX_PRODUCTS_PER_ROW = 4
# One random nudge nearly always parts a block from the basis, unless either is not finite.
_MAX_NUDGES = 20
# The basis holds this many vectors, and as many again for each pair wanted. A larger one takes
# fewer products to converge, but more to keep orthogonal.
_BASIS = 96
_BASIS_PER_PAIR = 2
# Up to this size, SciPy's checks take longer than finding every pair.
_SMALL = 20
# A polynomial spends products to save orthogonalising. That pays from this degree on, if a product
# takes under this many nanoseconds for each value in the basis.
_MIN_DEGREE = 4
_CHEAP_PRODUCT = 0.3


def worth_iterating(size: int, k: int) -> bool:
    return size > 200 + 10 * k


@lru_cache(maxsize=1)
def _upper(size: int) -> Array:
    return np.tri(size).T


def _qr(columns: Array) -> tuple[Array, Array]:
    """Straight from LAPACK: for a block of vectors, NumPy's wrapper takes longer than the work."""
    packed, scales = lapack.dgeqrf(columns)[:2]
    return lapack.dorgqr(packed, scales)[0], packed[: len(scales)] * _upper(len(scales))


def orthonormalized(block: Array, basis: Array) -> Pairs:
    """Orthonormal rows that extend `basis` towards those of `block`, and the block's `R` factor.

    Where the block has no new direction, they get an arbitrary one.
    """
    Q, R = _qr(block.T)
    random = None
    for _ in range(_MAX_NUDGES):
        rows = Q.T - Q.T @ basis.T @ basis
        gram = rows @ rows.T
        if np.abs(gram - np.eye(len(gram))).sum(axis=0).max() < 0.5:
            return lapack.dtrtri(lapack.dpotrf(gram)[0])[0].T @ rows, R
        random = random or np.random.default_rng(len(basis))
        Q = _qr(rows.T + 1e-16 * random.normal(size=Q.shape))[0]
    raise ValueError("The eigenvectors cannot be made orthogonal: rescale the data.")


def _lanczos(
    product: Product,
    size: int,
    k: int,
    width: int,
    cost: float,
    max_steps: int,
    tolerance: float,
    deflated: float,
    semidefinite: bool,
) -> Pairs | None:
    room = min(max(_BASIS + _BASIS_PER_PAIR * k, k + 3 * width), size - width)
    basis = np.empty((room, size))
    projected = np.zeros((room, room))
    block = orthonormalized(np.random.default_rng(0).normal(size=(width, size)), basis[:0])[0]
    used = 0
    coupled = 0
    unchecked = 0.0
    for _ in range(max_steps):
        basis[used : used + width] = block
        used = used + width
        images = product(np.ascontiguousarray(block.T)).T
        # In exact arithmetic the images have no part along the basis before `coupled`.
        projected[used - width : used, coupled:used] = along = images @ basis[coupled:used].T
        block, coupling = orthonormalized(images - along @ basis[coupled:used], basis[:used])
        coupled = used - width
        unchecked = unchecked + width * (cost + 0.2 * size * used)
        full = used + width > room
        if not (full or (used >= k and unchecked > used**2 * (300 + used))):
            continue
        values, vectors = np.linalg.eigh(projected[:used, :used])
        values = values[::-1]
        vectors = vectors[:, ::-1]
        unchecked = 0.0
        unit = np.abs(values).max() or 1
        residuals = np.linalg.norm(coupling @ vectors[-width:, :k] / unit, axis=0)
        rounding = _ROUNDING * max(1, 0.1 * np.sqrt(deflated) / np.sqrt(unit))
        if (residuals <= tolerance * np.abs(values[:k]) / unit + rounding).all():
            return values[:k], vectors[:, :k].T @ basis[:used]
        if full and semidefinite and cost < _CHEAP_PRODUCT * size * used:
            polynomial = Chebyshev.sharpening(values[k - 1], values[0])
            if polynomial.degree >= _MIN_DEGREE:
                return _by_polynomial(product, polynomial, size, k, cost, max_steps * width)
        if full:
            kept = min(k + (room - k) // 3, used - width)
            basis[:kept] = vectors[:, :kept].T @ basis[:used]
            used = kept
            projected = np.diag(np.append(values[:kept], np.zeros(room - kept)))
            coupled = 0
    return None


def _by_polynomial(
    product: Product, polynomial: Chebyshev, size: int, k: int, cost: float, max_vectors: int
) -> Pairs | None:
    """A polynomial of the matrix has the same vectors, and takes far fewer steps to find them."""

    times = partial(polynomial.times, partial(recur_by_product, product))
    found = _iterate(times, size, k, cost * polynomial.degree, max_vectors // polynomial.degree)
    if found is None:
        return None
    values, turns = np.linalg.eigh(found[1] @ product(np.ascontiguousarray(found[1].T)))
    return values[::-1], turns.T[::-1] @ found[1]


def _iterate(
    product: Product,
    size: int,
    k: int,
    cost: float,
    max_vectors: int,
    tolerance: float = _TOLERANCE,
    deflated: float = 0.0,
    semidefinite: bool = False,
) -> Pairs | None:
    """A block finds only as many copies of a repeated eigenvalue as it has vectors."""
    rest = tolerance, deflated, semidefinite
    found = _lanczos(product, size, k, _BLOCK, cost, max_vectors // _BLOCK, *rest)
    if found is not None and k > _BLOCK:
        values = found[0]
        close = 1e-8 * np.abs(found[0]) + _ROUNDING * abs(found[0][0])
        repeated = values[: 1 - _BLOCK] - values[_BLOCK - 1 :] <= close[: 1 - _BLOCK]
        if (repeated & (values - values[-1] > close)[_BLOCK - 1 :]).any():
            return _lanczos(product, size, k, k, cost, max_vectors // k, *rest)
    return found


def _by_lapack(S: Array, k: int, overwrite: bool) -> Pairs:
    """Reads the upper triangle."""
    size = len(S)
    solve = partial(linalg.eigh, S.T, check_finite=False)
    with lapack_threads(size**3):
        # The subset driver can return too few pairs where eigenvalues repeat.
        values = S[0, :0]
        vectors = S
        if size <= _SMALL:
            values, vectors = np.linalg.eigh(S.T)
        elif 0 < 6 * k < size:
            values, vectors = solve(subset_by_index=(size - k, size - 1))
        if len(values) < max(k, 1):
            values, vectors = solve(driver="evd", overwrite_a=overwrite)
    return values[::-1][:k], vectors.T[::-1][:k]


def leading_of_product(
    product: Product,
    size: int,
    k: int,
    nanoseconds: float,
    tolerance: float = _TOLERANCE,
    deflated: float = 0.0,
    semidefinite: bool = False,
) -> Pairs:
    """For a matrix known by its products, each vector of which takes about `nanoseconds`.

    `deflated` is the greatest eigenvalue that `product` takes out, whose rounding stays in. A
    `semidefinite` matrix has no negative eigenvalue, so that a polynomial can part close ones.
    """
    if worth_iterating(size, k):
        most = _MAX_PRODUCTS_PER_ROW * size
        found = _iterate(product, size, k, nanoseconds, most, tolerance, deflated, semidefinite)
        if found is not None:
            return found
        require_memory(32 * size**2, "The iteration did not converge, and the whole matrix")
    S = np.empty((size, size))
    for first in range(0, size, 4 * _BLOCK):
        S[first : first + 4 * _BLOCK] = product(
            np.eye(size, min(4 * _BLOCK, size - first), -first)
        ).T
    if not np.isfinite(S).all():
        raise ValueError("The matrix whose eigenvectors are needed overflowed: rescale the data.")
    return _by_lapack(S, k, True)


def leading_of_matrix(S: Array, k: int, means: Array | None = None) -> Pairs:
    """`S` is as `symmetric_product` reads it. Given its row `means`, it is centred both ways."""
    shares = np.full(len(S), 1 / len(S))

    def product(V: Array) -> Array:
        if means is None:
            return symmetric_product(S, V)
        images = symmetric_product(S, V - shares @ V)
        return images - shares @ images

    if k and worth_iterating(len(S), k):
        with blas_threads():
            found = _iterate(product, len(S), k, 0.04 * S.size, 2 * len(S))
        if found is not None:
            return found
    if means is None:
        return _by_lapack(S, k, False)
    centered = S - means
    centered -= (means - means.mean())[:, None]
    return _by_lapack(centered, k, True)


def with_signs_fixed(vectors: Array) -> Array:
    """Each row with its largest entry positive, as in scikit-learn."""
    if not vectors.size:
        return vectors
    largest = vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)]
    return vectors * np.where(largest < 0, -1, 1)[:, None]
