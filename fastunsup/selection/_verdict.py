"""Whether rows hold clusters at all: a test against structureless tables of the same shape.

Numbers are clustered if they thin out between two clusters, and k-means fits them better than it
fits uniform rows with exactly their covariance. Uniform rows are the easiest to cut up of all with
one flat or rounded peak, so they stand for Gaussian ones too. The thinning keeps a long tail from
passing for a cluster; where it is beyond all doubt, it is enough alone.

Flags are clustered if they go with each other, or with the numbers, more than they do once
shuffled: independent categories are the structureless ones.

Tibshirani, Walther and Hastie, "Estimating the number of clusters via the gap statistic", 2001.
Liu, Hayes, Nobel and Marron, "Statistical significance of clustering", 2008.
"""

from itertools import islice

import numpy as np
from sklearn.preprocessing import normalize

from fastunsup_kernels.runtime import Array

from ..cluster import KMeans
from ._coordinates import Coordinates
from ._soundness import count_clusters

# Thresholds in standard deviations. They trade weak clusters missed against noise passed.
_SOME_VALLEY = 1.9
_SURE_VALLEY = 4.0
_BETTER_FIT = 3.5
# These add to that where rows or axes are few, as the best of several counts is then luckier.
_FEW_ROWS_MARGIN = 10
_FEW_AXES_MARGIN = 0.8
# A fit is compared with this many structureless ones, or with the first few if they leave no doubt.
_MAX_REFERENCES = 8
_FEW_REFERENCES = 4
# Those have this many rows, or this many for each cluster if that is more.
_REFERENCE_ROWS = 1000
_ROWS_A_CLUSTER = 30
# Of two clusters' rows, this share is near enough to the line through their means to be counted.
_TUBE_SHARE = 0.9
# At most this many counts are put to that test: each is another chance for noise to pass.
_MAX_TESTS = 2
# Flags must beat this many shuffles, by as much as one pair with this correlation would.
_MAX_SHUFFLES = 79
_MIN_CORRELATION = 0.2
# Where the given labelings are coarser than these counts, k-means supplies them.
_OWN_COUNTS = 3, 2, 8
# Valleys are sought beside this many clusters, the largest.
_MAX_PAIRS = 12


def _means(points: Array, codes: Array, k: int) -> tuple[Array, Array]:
    sizes = np.bincount(codes, minlength=k)
    sums = np.column_stack([np.bincount(codes, column, k) for column in points.T])
    return sums / sizes.clip(1)[:, None], sizes


def _neighbors(means: Array, sizes: Array, count: int = 1) -> Array:
    """Pairs of a cluster and the `count` nearest to it, among those of several rows."""
    real = np.flatnonzero(sizes > 1)
    if len(real) < 2:
        return np.empty((0, 2), np.intp)
    some = real[np.argsort(-sizes[real], kind="stable")[:_MAX_PAIRS]]
    squares = np.square(means[some, None] - means[real]).sum(axis=2)
    squares[some[:, None] == real] = np.inf
    nearest = real[squares.argsort(axis=1)[:, : min(count, len(real) - 1)]]
    pairs = np.sort([some.repeat(nearest.shape[1]), nearest.ravel()], axis=0).T
    return np.array(sorted(set(map(tuple, pairs.tolist()))))


def _counts_along(points: Array, codes: Array, means: Array, pairs: Array) -> Array:
    """For each pair, the rows in three like stretches of a tube: at each mean, and midway.

    Of rows with one log-concave peak, the middle stretch can never expect the fewest.
    """
    counts = np.zeros((len(pairs), 3))
    for line, (a, b) in zip(counts, pairs.tolist(), strict=True):
        axis = means[b] - means[a]
        own = (codes == a) | (codes == b)
        if own.any() and (length := axis @ axis):
            offsets = points - means[a]
            along = np.einsum("ij,j->i", offsets, axis / length)
            across = np.einsum("ij,ij->i", offsets, offsets) / length - along**2
            near = np.sort(across[own])[int(_TUBE_SHARE * own.sum())] + 1e-9
            line[:] = (np.abs(along[across <= near] - [[0], [0.5], [1]]) < 0.2).sum(axis=1)
    return counts


def _depth(counts: Array) -> float:
    """Of the deepest valley, in standard deviations."""
    ends = np.minimum(counts[:, 0], counts[:, 2])
    return float(((ends - counts[:, 1]) / np.sqrt((ends + counts[:, 1]).clip(1))).max(initial=0))


def _valley(points: Array, codes: Array) -> float:
    means, sizes = _means(points, codes, codes.max() + 1)
    return _depth(_counts_along(points, codes, means, _neighbors(means, sizes)))


def _held_out_valley(points: Array, codes: Array, n_neighbors: int = 1) -> float:
    """Each half of the rows is counted where the other half says, in its clusters' own spread."""
    k = codes.max() + 1
    pairs = _neighbors(*_means(points, codes, k), n_neighbors)
    counts = np.zeros((len(pairs), 3))
    for half in 0, 1:
        means, _ = _means(points[half::2], codes[half::2], k)
        residues = points[half::2] - means[codes[half::2]]
        values, vectors = np.linalg.eigh(residues.T @ residues)
        vectors /= np.sqrt(values.clip(1e-12 * values[-1] or 1))
        other = slice(1 - half, None, 2)
        counts += _counts_along(points[other] @ vectors, codes[other], means @ vectors, pairs)
    return _depth(counts)


def _uniform(n: int, spectrum: Array, random: np.random.Generator) -> Array:
    rows = random.random((n, len(spectrum)))
    return np.linalg.qr(rows - rows.mean(axis=0))[0] * spectrum


def _k_means(points: Array, k: int, random: np.random.Generator) -> KMeans:
    """A trace of noise keeps the rows distinct, so that there are always enough of them."""
    points = points + 1e-6 * np.ptp(points) * random.random((len(points), 1))
    return KMeans(k, n_init=2, random_state=random.integers(2**31)).fit(points)


def _fits_better(points: Array, k: int, random: np.random.Generator) -> bool:
    own = _k_means(points, k, random).inertia_
    spectrum = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)[: len(points) - 1]
    # No k centres reach beyond k - 1 axes, so this much of the inertia is common to all the fits.
    floor = (1 - 1e-6) * np.square(spectrum[k - 1 :]).sum()
    own = max(own - floor, 1e-12 * np.square(spectrum).sum())
    excess = []
    for count in range(1, _MAX_REFERENCES + 1):
        reference = _k_means(_uniform(len(points), spectrum, random), k, random)
        excess.append(np.log(max(reference.inertia_ - floor, own) / own))
        if excess[-1] <= 0:
            return False
        if count == _FEW_REFERENCES and np.mean(excess) > 5 * _BETTER_FIT * np.std(excess, ddof=1):
            return True
    margin = _BETTER_FIT + _FEW_ROWS_MARGIN / len(points) + _FEW_AXES_MARGIN / len(spectrum) ** 2
    return bool(np.mean(excess) > margin * np.std(excess, ddof=1))


def _has_gaps(points: Array, labelings: list[Array], random: np.random.Generator) -> bool:
    if any(_held_out_valley(points, codes) >= _SURE_VALLEY for codes in labelings):
        return True
    thinning = (codes for codes in labelings if _valley(points, codes) >= _SOME_VALLEY)
    for codes in islice(thinning, _MAX_TESTS):
        k = int(np.count_nonzero(np.bincount(codes)))
        if _fits_better(points[: max(_REFERENCE_ROWS, _ROWS_A_CLUSTER * k)], k, random):
            return True
    return False


def _are_associated(table: Coordinates, random: np.random.Generator) -> bool:
    """By the sum of squared covariances, in units of the greatest variance of a flag."""
    n = len(table.flags)
    flags = table.flags - table.flags.mean(axis=0)
    if not flags.any():
        return False
    flags /= np.linalg.norm(flags, axis=0).max()
    numbers = (
        normalize(table.numbers - table.numbers.mean(axis=0), axis=0)
        if table.numbers.size
        else table.numbers
    )
    names, families = np.unique(table.families, return_inverse=True)

    def association(flags: Array) -> float:
        return np.square(flags.T @ flags).sum() / 2 + np.square(numbers.T @ flags).sum()

    own = association(flags)
    excess = []
    for count in range(1, _MAX_SHUFFLES + 1):
        orders = random.permuted(np.tile(np.arange(n), (len(names), 1)), axis=1)
        excess.append(own - association(np.take_along_axis(flags, orders[families].T, 0)))
        if excess[-1] <= 1e-9:
            return False
        if count == _MAX_REFERENCES and np.mean(excess) > 5 * _BETTER_FIT * np.std(excess, ddof=1):
            break
    return bool(np.mean(excess) > _MIN_CORRELATION**2)


def is_clustered(table: Coordinates, labelings: list[Array], random: np.random.Generator) -> bool:
    """`labelings` say where to look, the likeliest first. The rows come in random order."""
    points = table.numbers
    if table.flags.size and _are_associated(table.take(slice(_REFERENCE_ROWS)), random):
        return True
    if not points.any():
        return False
    if table.flags.size:  # they had a part in those labelings, which would blur the gaps
        labelings = []
    finest = max((count_clusters(np.bincount(codes).clip(1)) for codes in labelings), default=0)
    counts = [k for k in _OWN_COUNTS if finest < k <= len(points) // 4]
    own = [_k_means(points, k, random).labels_ for k in counts]
    # The clusterer may have found curved clusters. The pieces of one are each other's nearest, so
    # the valley beside it lies further out.
    if labelings and own and _held_out_valley(points, own[-1], 3) >= _SURE_VALLEY:
        return True
    return _has_gaps(points, labelings + own, random)
