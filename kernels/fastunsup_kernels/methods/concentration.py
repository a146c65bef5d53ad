"""Concentration steps: fit a Gaussian to some rows, then take the rows that lie nearest to it.

No step raises the covariance's determinant. Rousseeuw and Van Driessen, "A fast algorithm for the
minimum covariance determinant estimator", 1999.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ..blocks.distance.tiles import TILE_ROWS, four_rows, pack, row_numbers
from ..blocks.linear.moments import (
    CHUNK,
    FIRST,
    SECOND,
    add_rows,
    new_chunk,
    row_nanoseconds,
    sums_shape,
)
from ..blocks.product import product_tile
from ..blocks.select import select
from ..runtime import Array, allocate, inline, jit, kernel, read_only
from ..vector import (
    append_lanes,
    empty,
    fma,
    lane_numbers,
    lane_sum,
    lanes,
    load,
    load_doubles,
    splat,
    store,
    store_first,
)

# A column counts as keeping this share of its variance, however well the others predict it. So
# rows in a hyperplane have a finite determinant, and all other rows lie very far from them.
_LEAST_SHARE = 1e-12
_NO_ROWS = read_only(np.empty((0, 0), np.int64))
# More than any vector's lanes.
_SPARE = 32


class Candidates(NamedTuple):
    """``factor @ (x - mean)`` is white."""

    means: Array  # (s, d)
    factors: Array  # (s, d, d), lower triangular
    log_determinants: Array  # (s,)

    def take(self, chosen: Array) -> "Candidates":
        return Candidates(*(part[chosen] for part in self))


@inline
def _dot(A: Array, i: int, j: int, count: int) -> float:
    total = splat(A, 0)
    for at in range(0, count, lanes(A)):
        x = load_doubles(A, i * A.shape[1] + at, count - at)
        total = fma(x, load_doubles(A, j * A.shape[1] + at, count - at), total)
    return lane_sum(total)


@inline
def _invert_root(S: Array, floors: Array, out: Array) -> float:
    """Write the inverse of the Cholesky factor of `S`, which it overwrites. Returns log det."""
    d = len(S)
    log_determinant = 0.0
    for i in range(d):
        for j in range(i):
            S[i, j] = (S[i, j] - _dot(S, i, j, j)) * out[j, j]
        pivot = max(S[i, i] - _dot(S, i, i, i), _LEAST_SHARE * max(S[i, i], floors[i]))
        log_determinant += math.log(pivot)
        inverse = 1 / math.sqrt(pivot)
        for at in range(0, d, lanes(S)):
            total = splat(S, 0)
            for j in range(at, i):
                total = fma(load_doubles(out, j * d + at, d - at), -S[i, j], total)
            store_first(out, i * d + at, total * inverse, d - at)
        out[i, i] = inverse
    return log_determinant


@jit(allocates=True)
def _estimate(X: Array, rows: Array, floors: Array, sums: Array, out: Candidates, s: int) -> None:
    """Sums are about the first of the `rows`, so that little cancels."""
    d = X.shape[1]
    origin = X[rows[0]]
    chunk = new_chunk(d, True, origin)
    for at in range(0, sums.size, lanes(sums)):
        store(sums, at, splat(sums, 0))
    for top in range(0, len(rows), CHUNK):
        count = min(CHUNK, len(rows) - top)
        for r in range(count):
            chunk.starts[r] = rows[top + r] * d
            chunk.weights[r] = 1.0
        add_rows(X, chunk, count, origin, np.intp(0), sums)
    S = empty((d, d), np.float64)
    share = 1 / len(rows)
    for i in range(d):
        offset = sums[FIRST, i] * share
        out.means[s, i] = origin[i] + offset
        for j in range(i + 1):
            S[i, j] = (sums[SECOND + j, i] - offset * sums[FIRST, j]) * share
    out.log_determinants[s] = _invert_root(S, floors, out.factors[s])


@inline
def _measure(X: Array, mean: Array, factor: Array, panel: Array, out: Array) -> None:
    """Write each row's squared Mahalanobis distance to both rows of `out`."""
    n, d = X.shape
    for top in range(0, n, lanes(X)):
        pack(X, row_numbers(X, top, n), panel, 0, mean, 1.0)
        total = splat(X, 0)
        for first in range(0, d, TILE_ROWS):
            j = first
            depth = min(j + TILE_ROWS, d)
            for z in product_tile(factor, four_rows(j, d, d), 1, panel, 0, lanes(X), depth):
                total = fma(z, z, total) if j < d else total
                j += 1
        store(out, top, total)
        store(out, out.shape[1] + top, total)


@inline
def _list_least(distances: Array, n: int, h: int, rows: Array) -> None:
    """Of equally far rows, the lower-numbered. The second row of `distances` is reordered."""
    cut = select(distances[1], np.intp(0), n, h - 1)
    count = 0
    for top in range(0, n, lanes(distances)):
        under = (load(distances, top) < cut) & (lane_numbers(distances) < n - top)
        count = append_lanes(rows, count, top, under)
    for i in range(n):
        if count == h:
            break
        rows[count] = i
        count += not (distances[0, i] < cut or distances[0, i] > cut)


@kernel
def _concentrate(
    block: int,
    X: Array,
    floors: Array,
    starts: Array,
    h: int,
    steps: int,
    shape: tuple[int, int],
    found: Candidates,
    support: Array,
) -> None:
    """Improve one candidate, after fitting it to its row of `starts` (s, m) if there is one.

    Reads `X` (n, d) and `floors` (d,). Marks its last `h` rows in `support` (s, n), unless empty.
    """
    n, d = X.shape
    sums = empty(shape, np.float64)
    panel = empty((d * lanes(X),), np.float64)
    distances = empty((2, n + _SPARE), np.float64)
    rows = empty((h + _SPARE,), np.int64)
    for step in range(-1 if len(starts) else 0, steps):
        if step < 0:
            for r in range(starts.shape[1]):
                rows[r] = starts[block, r]
        else:
            _measure(X, found.means[block], found.factors[block], panel, distances)
            _list_least(distances, n, h, rows)
        _estimate(X, rows[: starts.shape[1] if step < 0 else h], floors, sums, found, block)
    for r in range(h if len(support) else 0):
        support[block, rows[r]] = True


def _run(X: Array, floors: Array, starts: Array, h: int, steps: int, *out: Any) -> None:
    n, d = X.shape
    count = len(out[0].means)
    cost = count * (steps + 1) * (n * (10 + 2 * row_nanoseconds(d, True)) + 0.1 * d**3)
    _concentrate(count, cost, read_only(X), floors, starts, h, steps, sums_shape(d, True), *out)


def from_starts(X: Array, floors: Array, starts: Array, h: int, steps: int) -> Candidates:
    """One candidate for each row of `starts`, which lists at most `h` rows of `X`.

    `floors` are the columns' typical variances.
    """
    s, d = len(starts), X.shape[1]
    found = Candidates(np.empty((s, d)), allocate((s, d, d), np.float64), np.empty(s))
    _run(X, floors, read_only(starts), h, steps, found, np.empty((0, 0), bool))
    return found


def concentrate(X: Array, floors: Array, found: Candidates, h: int, steps: int) -> Array:
    """Improve the candidates in place. Returns a mask of the `h` rows that each was fitted to."""
    support = np.zeros((len(found.means), len(X)), bool)
    _run(X, floors, _NO_ROWS, h, steps, found, support)
    return support
