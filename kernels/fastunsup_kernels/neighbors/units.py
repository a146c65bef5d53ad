"""The tree measures the Euclidean and angular metrics as squared chords. These convert."""

import math
from functools import lru_cache

import numpy as np

from ..blocks.distance.metrics import ANGULAR, EUCLIDEAN, HAVERSINE
from ..runtime import Array, jit


def from_search_units(kind: int, values: Array) -> Array:
    if kind == EUCLIDEAN:
        return np.sqrt(values)
    if kind in ANGULAR:
        return np.minimum(values / 2, 2)
    if kind == HAVERSINE:
        return 2 * np.arcsin(np.minimum(np.sqrt(values) / 2, 1))
    return values


def to_search_units(kind: int, distances: Array) -> Array:
    """The inverse up to rounding, and still increasing past the largest possible distance."""
    if kind == EUCLIDEAN:
        return distances**2
    if kind in ANGULAR:
        return 2 * distances
    if kind == HAVERSINE:
        return np.where(distances < np.pi, (2 * np.sin(distances / 2)) ** 2, 4 * distances / np.pi)
    return distances


def search_radii(kind: int, radii: Array) -> Array:
    """The largest values that convert to at most `radii`, so that a pair exactly there counts.

    Found bit by bit: floats that are not negative sort as their bit patterns do.
    """
    pattern = np.zeros(len(radii), np.int64)
    for bit in range(62, -1, -1):
        trial = np.minimum(pattern | 1 << bit, np.float64(np.inf).view(np.int64))
        pattern = np.where(from_search_units(kind, trial.view(np.float64)) <= radii, trial, pattern)
    return pattern.view(np.float64)


@lru_cache(maxsize=64)
def search_radius(kind: int, radius: float) -> float:
    return float(search_radii(kind, np.array([radius]))[0])


@jit
def squared_radius(radius: float) -> float:
    """`search_radius` under the Euclidean metric, for compiled code."""
    square = np.nextafter(np.nextafter(np.float64(radius) ** 2, np.inf), np.inf)
    while math.sqrt(square) > radius:
        square = np.nextafter(square, 0.0)
    return square
