"""Estimators that can answer for one row inside users' own compiled code."""

from typing import Any

import numpy as np

from fastunsup_kernels.blocks.distance.metrics import TileMetric
from fastunsup_kernels.methods.fitted.centers import centers_state
from fastunsup_kernels.methods.fitted.coder import projection_state
from fastunsup_kernels.methods.fitted.stages import Layer, Stages

from .._data.validation import ValidatedArray
from .._distance.coordinates import coordinates, working_dtype
from .._distance.metric import ResolvedMetric
from .rows import RowEstimator


class Compilable(RowEstimator):
    def compiled(self) -> Any:
        """Return the fitted model in the form that `@njit` functions take.

        Pass it to `predict_row`, `score_row` or `transform_row` of `fastunsup_kernels`. For a
        pipeline, use `fastunsup.compiled`.

        Returns
        -------
        state : opaque
            It is read-only, and refitting the model does not change it. It can be pickled.
        """
        self._require_fitted(self._fitted_attribute)
        return self._compiled_state(Stages())

    def _compiled_state(self, stages: Stages) -> Any:
        """Of the fitted model, for rows that have been through these stages."""
        raise NotImplementedError


class Encoder(Compilable):
    """It can also come before another model in a compiled pipeline."""

    def _encode(self, stages: Stages) -> Layer:
        """Add the stages of `transform` but for the last, which is linear. Returns that one."""
        raise NotImplementedError

    def _compiled_state(self, stages: Stages) -> Any:
        earlier = Stages()
        return projection_state(stages, earlier, self._encode(earlier))


def tile_of(metric: ResolvedMetric) -> TileMetric:
    if not metric.fits_tree:
        raise ValueError(
            f"A model with metric={metric.given!r} cannot be compiled: the metric must be one in "
            "fastunsup_kernels.Metric, without feature weights."
        )
    return metric.tile


def state_of_centers(
    stages: Stages, centers: ValidatedArray, metric: ResolvedMetric, squared_cost: bool = False
) -> Any:
    tile = tile_of(metric)
    stages.expect(centers.X.shape[1])
    working_dtype(metric, np.float64, centers.largest)  # refuses what cannot be squared
    return centers_state(stages, coordinates(metric, centers.X, np.float64), tile, squared_cost)
