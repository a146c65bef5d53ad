"""Any table as coordinates, for the test of whether it holds clusters."""

from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from sklearn.preprocessing import normalize

from fastunsup_kernels.runtime import Array

from .._base.blas import lapack_threads
from .._data.columns import declared_levels, is_nominal, read_columns
from .._data.labels import encode_values
from .._data.validation import check_rows, densified
from .._distance.gower_options import read_options
from .._linalg.scaling import RobustScaler
from ..decomposition import PCA

# Wider tables keep this many principal axes, and this many flags of the greatest variance.
_MAX_AXES = 50
_MAX_FLAGS = 300
# Distances are laid out by those to this many rows.
_LANDMARKS = 300


class Coordinates(NamedTuple):
    """Clusters show in numbers as gaps. Flags always have gaps: there they show as association."""

    numbers: Array  # (n, a)
    flags: Array  # (n, b): categories, columns of two values, and the words of a sparse table
    families: Array  # (b,): flags that spell one category share a number

    def take(self, rows: Any) -> "Coordinates":
        return Coordinates(self.numbers[rows], self.flags[rows], self.families)


def _untied(values: Array, random: np.random.Generator) -> Array:
    """Ratings and counts spread over the steps between them, which are no gaps."""
    levels, places = np.unique(values, return_inverse=True)
    if not 1 < len(levels) <= len(values) / 2:
        return values
    steps = np.diff(levels)
    widths = np.minimum(np.append(steps[0], steps), np.append(steps, steps[-1]))
    return values + np.minimum(widths, np.median(steps))[places] * (
        random.random(len(values)) - 0.5
    )


def _narrowed(numbers: Array, random: np.random.Generator) -> Array:
    if numbers.shape[1] > _MAX_AXES:
        model = PCA(min(_MAX_AXES, len(numbers) - 1)).set_output(transform="default")
        return model.fit_transform(numbers)
    for column in numbers.T:
        column[:] = _untied(column, random)
    return numbers - numbers.mean(axis=0)


def _solid(rows: Array, random: np.random.Generator) -> Array:
    """Their directions at a Gaussian's lengths: unit rows would form a shell with a gap inside."""
    units = normalize(rows)
    n, d = rows.shape
    spread = np.sqrt(units.var(axis=0).sum())
    return units * (1 + spread * (np.sqrt(random.chisquare(d, (n, 1)) / d) - 1))


def _families(flags: Array) -> Array:
    """Adjacent flags that are never raised together are taken for one category's."""
    families = np.zeros(flags.shape[1], int)
    taken = np.zeros(len(flags), bool)
    for j, raised in enumerate((flags > flags.min(axis=0)).T):
        if (taken & raised).any():
            families[j:] += 1
            taken[:] = False
        taken |= raised
    return families


def _most_varied(variances: Array) -> Array:
    return np.sort(np.argsort(-variances, kind="stable")[:_MAX_FLAGS])


def of_numbers(X: Any, angular: bool, random: np.random.Generator) -> Coordinates:
    rows = check_rows(X, accept_sparse=True, allow="nan").X.astype(float)
    if sparse.issparse(rows):
        if angular:
            rows = normalize(rows)
        squares = rows.multiply(rows).mean(axis=0) - np.square(rows.mean(axis=0))
        rows = densified(rows[:, _most_varied(np.ravel(squares))], float).copy()
    elif np.isnan(rows).any():
        return of_mixed(rows, {}, random)
    low = rows.min(axis=0)
    high = rows.max(axis=0)
    zeros = (rows == 0).mean(axis=0)
    is_flag = ((rows == low) | (rows == high)).all(axis=0) | (np.minimum(zeros, zeros.mean()) > 0.5)
    if angular and not is_flag.any():
        return Coordinates(_narrowed(_solid(rows, random), random), rows[:, :0], np.empty(0, int))
    rows /= (high - low).max() or 1
    flags = rows[:, is_flag & (low < high)]
    flags = flags[:, _most_varied(flags.var(axis=0))]
    return Coordinates(_narrowed(rows[:, ~is_flag & (low < high)], random), flags, _families(flags))


def _standardized(values: Array, known: Array, random: np.random.Generator) -> Array:
    """A missing value is drawn from the others: any one filling would itself be a cluster."""
    given = (values.view(np.int64) if values.dtype.kind in "mM" else values).astype(float)[:, None]
    scaler = RobustScaler.fit(given)
    given = (scaler.clipped(given)[:, 0] - scaler.mean) / (scaler.deviation[0] or np.inf)
    filled = random.choice(given, len(known))
    filled[known] = given
    return filled


def of_mixed(X: Any, options: dict[str, Any], random: np.random.Generator) -> Coordinates:
    """`options` are as Gower's. A column of weight 0 is left out."""
    columns = list(read_columns(X))
    n = len(columns[0].known)
    asked = read_options(options, [column.name for column in columns], declared_levels(X))
    numbers = [np.empty((n, 0))]
    flags = [np.empty((n, 0))]
    for j, column in enumerate(columns):
        if not len(column.values) or (asked.weights is not None and not asked.weights[j]):
            continue
        ranked_objects = j in asked.levels and column.nominal is None
        if (
            j in asked.categorical
            or ranked_objects
            or is_nominal(column)
            or len(np.unique(column.values)) <= 2
        ):
            kinds = np.full(n, -1)
            kinds[column.known] = encode_values(column.values.tolist())[1]
            counts = np.bincount(kinds[column.known])
            common = _most_varied(counts)
            flags.append((kinds[:, None] == common[counts[common] > 1]) * np.float32(0.5**0.5))
        else:
            numbers.append(_standardized(column.values, column.known, random))
    families = np.repeat(range(len(flags)), [some.shape[1] for some in flags])
    kept = _most_varied(np.concatenate([some.var(axis=0) for some in flags]))
    return Coordinates(
        _narrowed(np.column_stack(numbers), random), np.hstack(flags)[:, kept], families[kept]
    )


def of_distances(distances: Array, random: np.random.Generator) -> Coordinates:
    """Landmark scaling: de Silva and Tenenbaum, 2004."""
    n = len(distances)
    landmarks = random.permutation(n)[:_LANDMARKS]
    squares = np.square(distances[:, landmarks] / (distances.max() or 1), dtype=float)
    squares -= squares[landmarks].mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    with lapack_threads(len(landmarks) ** 3):
        values, vectors = linalg.eigh(-squares[landmarks] / 2)
    # Axes no stronger than the most negative one only bend the layout to fit the metric.
    kept = np.flatnonzero(values > max(-values[0], 1e-9 * values[-1]))[-_MAX_AXES:]
    numbers = squares @ (vectors[:, kept] / np.sqrt(values[kept]))
    return Coordinates(numbers - numbers.mean(axis=0), np.empty((n, 0)), np.empty(0, int))
