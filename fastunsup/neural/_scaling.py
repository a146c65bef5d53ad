"""From the user's units to those inside an autoencoder."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastunsup_kernels.blocks.column_ranges import count_outside
from fastunsup_kernels.runtime import Array, read_only

from .._data.constant import is_constant
from .._linalg.scaling import MAX_STRAY_SHARE, STRAY_GAP, RobustScaler

# A column's unit is at least this share of its range, or one that is rarely off zero would be huge.
_MIN_SHARE_OF_RANGE = 0.5
# A column that is scaled again spans this many units, about as a column of a first batch does.
_UNITS_IN_RANGE = 4
# It is scaled again once it has had this many strays more than their usual share.
_MAX_EXCESS = 3


@dataclass
class Scaling:
    """A constant column has ``low == high``. The network neither reads it nor rebuilds it."""

    origin: Array
    scale: Array
    low: Array  # the range of the ordinary values
    high: Array
    excess: Array  # the strays in recent batches beyond their usual share: Page's CUSUM, 1954

    @classmethod
    def of(cls, X: Array, to_unit_range: bool) -> Self:
        low, high, mean, deviation, _ = RobustScaler.fit(X)
        varies = deviation > 0
        low = np.where(varies, low, mean)
        high = np.where(varies, high, mean)
        scale = high - low
        if varies.any() and not to_unit_range:  # a mean variance of 1, as the first weights assume
            scale = np.maximum(deviation, _MIN_SHARE_OF_RANGE * scale)
            scale *= np.sqrt(np.mean(np.square(deviation[varies] / scale[varies])))
        origin = low if to_unit_range else mean
        return cls(origin, np.where(varies, scale, 1), low, high, np.zeros(len(mean)))

    def __post_init__(self) -> None:
        self.output_scale = self.scale * (self.low < self.high)
        gap = STRAY_GAP * (self.high - self.low)
        self.fences = self.low - gap, self.high + gap

    def without_strays(self, X: Array) -> Array:
        """The rows with each stray value moved to the nearer end of its column's range."""
        strays = (self.fences[0] > X) | (self.fences[1] < X)
        if not strays.any():
            return X
        return read_only(np.where(strays, X.clip(self.low, self.high), X))

    def after(self, X: Array, to_unit_range: bool) -> Self:
        """The scaling for a later batch, in which a column may begin to vary, or far more."""
        strays = count_outside(X, *self.fences).sum(axis=0)
        excess = np.maximum(self.excess + strays - MAX_STRAY_SHARE * len(X), 0)
        outgrown = (excess > _MAX_EXCESS) | ((self.low == self.high) & (strays > 0))
        if not outgrown.any():
            return replace(self, excess=excess)
        batch = RobustScaler.fit(X)
        low = np.minimum(self.low, batch.low)
        high = np.maximum(self.high, batch.high)
        outgrown &= ~is_constant((high - low) / 8, low, X.dtype)
        origin = low if to_unit_range else batch.mean
        scale = (high - low) / (1 if to_unit_range else _UNITS_IN_RANGE)
        new: tuple[Any, ...] = origin, scale, low, high, 0
        old = self.origin, self.scale, self.low, self.high, excess
        return type(self)(*(np.where(outgrown, *pair) for pair in zip(new, old, strict=True)))
