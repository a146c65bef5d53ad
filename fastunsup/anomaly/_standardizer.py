"""Putting a detector's columns on one scale, so that their units do not matter."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastunsup_kernels.blocks.intake import standardized
from fastunsup_kernels.runtime import Array

from .._base.fields import POSITIVE, SCALES, Floats, Ints, Record
from .._data.constant import relative_rounding
from .._data.validation import ValidatedArray, check_rows
from .._linalg.scaling import RobustScaler


def _units(X: Array) -> tuple[Array, Array]:
    """Each complete column's mean, and its unit of distance: 0 if it is constant.

    In standard deviations, one rare yes in a yes-or-no column would outweigh any mistake in another
    column. So it lies only -log(its share) from no, but at least the 2 of an even split.
    """
    low, high, mean, unit, _ = RobustScaler.fit(X)
    # Only a column of two values reaches this bound on the variance (Bhatia and Davis, 2000).
    flags = (unit > 0) & (np.square(unit) > (1 - 1e-4) * (high - mean) * (mean - low))
    spans = (high - low)[flags]
    shares = np.minimum(high - mean, mean - low)[flags] / spans
    unit[flags] = spans / np.maximum(-np.log(shares.clip(1e-12)), 2)
    return mean, unit


@dataclass(frozen=True)
class Standardizer:
    """To float64 columns of mean 0 and variance 1.

    A constant column has no unit to measure a change by. So any change beyond its rounding counts
    as `departure`, which is what it would have scored as the only one among the fitted rows.
    """

    origin: Array
    scale: Array
    constant: Array  # the numbers of such columns
    rounding: Array  # for each of those
    departure: float

    @classmethod
    def of(cls, X: Array, mean: Array, deviation: Array) -> Self:
        constant = np.flatnonzero(deviation == 0)
        # The whole range of a constant column lies within this of its mean.
        rounding = 8 * relative_rounding(X.dtype) * np.abs(mean[constant])
        return cls(mean, np.where(deviation > 0, deviation, 1), constant, rounding, len(X) ** 0.5)

    @classmethod
    def for_distances(cls, rows: ValidatedArray) -> Self:
        """From each column's known values. One that has none shrinks every value to nothing."""
        X = rows.X
        if not np.isnan(rows.largest):
            return cls.of(X, *_units(X))
        mean = np.zeros(X.shape[1])
        unit = np.full(X.shape[1], np.finfo(float).max)
        for j, column in enumerate(X.T):
            if len(known := column[~np.isnan(column)]):
                (mean[j],), (unit[j],) = _units(check_rows(known[:, None]).X)
        return cls.of(X, mean, unit)

    @classmethod
    def identity(cls, d: int) -> Self:
        return cls(np.zeros(d), np.ones(d), np.empty(0, np.intp), np.empty(0), 1.0)

    def __call__(self, X: Array) -> Array:
        if X.shape[1] != len(self.scale) or self.origin.shape != self.scale.shape:
            raise ValueError("The model's arrays no longer have the shapes that were fitted.")
        out = standardized(X, self.origin, self.scale)
        if len(self.constant):
            changes = out[:, self.constant]
            changed = np.abs(changes) > self.rounding
            out[:, self.constant] = np.sign(changes) * (changed * self.departure)  # keeps NaN
        return out


SAVED_STANDARDIZER = Record(
    Standardizer,
    origin=Floats("d"),
    scale=SCALES,
    constant=Ints("c?", least=0, below="d"),
    rounding=Floats("c?", least=0),
    departure=POSITIVE,
).held_as("_standardizer")
