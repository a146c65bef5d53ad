"""One row's answers from a fitted model."""

import math
from typing import Any

import numpy as np

from ..blocks.status import OUT_OF_RANGE, WRONG_SHAPE
from ..methods.fitted.centers import (
    CentersState,
    MedoidsState,
    center_distances,
    count_centers,
    medoid_distances,
    predict_center,
    predict_medoid,
    score_center,
    score_medoid,
)
from ..methods.fitted.coder import CoderState, ProjectionState, count_codes, encode_row, score_coded
from ..methods.fitted.cores import CoresState, TiledCoresState, predict_core, predict_tiled_core
from ..methods.fitted.forest import ForestState, predict_isolated, score_isolated
from ..methods.fitted.mixture import (
    MixtureState,
    count_components,
    predict_component,
    responsibilities,
    score_mixed,
)
from ..methods.fitted.stages import read_row
from ..runtime import Array, by_class, by_type, inline
from ..vector import on_stack
from .argument_types import floats, one_of, public
from .arrays import fill

_PREDICT = {
    CentersState: predict_center,
    MedoidsState: predict_medoid,
    MixtureState: predict_component,
    CoresState: predict_core,
    TiledCoresState: predict_tiled_core,
    ForestState: predict_isolated,
}
_SCORE = {
    CentersState: score_center,
    MedoidsState: score_medoid,
    MixtureState: score_mixed,
    CoderState: score_coded,
    ForestState: score_isolated,
}
# The number of results, and a function that writes them and says whether they are finite.
_TRANSFORM = {
    CentersState: (count_centers, center_distances),
    MedoidsState: (count_centers, medoid_distances),
    MixtureState: (count_components, responsibilities),
    CoderState: (count_codes, encode_row),
    ProjectionState: (count_codes, encode_row),
}
_predict = by_class(_PREDICT)
_score = by_class(_SCORE)
_count_results = by_class({kind: pair[0] for kind, pair in _TRANSFORM.items()})
_transform = by_class({kind: pair[1] for kind, pair in _TRANSFORM.items()})


@inline
def _if_stages_do(state: ForestState) -> bool:
    return state.allows_nan


@inline
def _never(state: Any) -> bool:
    return False


_allows_nan = by_type(lambda kind: kind.instance_class is ForestState, _if_stages_do, _never)


def _states(table: dict[Any, Any], method: str) -> Any:
    return one_of(table, f"the compiled() state of a model that can {method}")


@public(inline=True, state=_states(_PREDICT, "predict"), row=floats(1))
def predict_row(state: Any, row: Array) -> int:
    """Return what the model's `predict` gives for one row. Allocates nothing.

    Parameters
    ----------
    state : from ``model.compiled()``, or ``fastunsup.compiled(pipeline)``
    row : array of shape (n_features,), read

    Returns
    -------
    label : int
        Or a `Status`.

    Examples
    --------
    >>> from fastunsup import KMeans
    >>> state = KMeans(2, init=[[0], [9]]).fit([[1], [3], [10], [12]]).compiled()
    >>> predict_row(state, np.array([8.0]))
    1
    """
    x = on_stack(state.room, np.float64)
    return read_row(state, row, _allows_nan(state), x) or _predict(state, x)


@public(inline=True, state=_states(_SCORE, "score"), row=floats(1))
def score_row(state: Any, row: Array) -> float:
    """Return the model's `score_samples` for one row, or else its `score` of that row alone.

    Higher is more ordinary. Allocates nothing.

    Parameters
    ----------
    state : as for `predict_row`
    row : array of shape (n_features,), read

    Returns
    -------
    score : float
        NaN if the row has none.
    """
    x = on_stack(state.room, np.float64)
    score = math.nan if read_row(state, row, _allows_nan(state), x) else _score(state, x)
    return score if abs(score) < math.inf else math.nan


@public(inline=True, state=_states(_TRANSFORM, "transform"), row=floats(1), out=floats(1, True))
def transform_row(state: Any, row: Array, out: Array) -> int:
    """Write the model's `transform` of one row; for a mixture, `predict_proba`. Allocates nothing.

    Parameters
    ----------
    state : as for `predict_row`
    row : array of shape (n_features,), read
    out : array with an entry for each centre or component, written
        It may overlap `row`. With a `Status`, it is filled with NaN.

    Returns
    -------
    status : int
        Zero, or a `Status`.
    """
    x = on_stack(state.room, np.float64)
    status = read_row(state, row, False, x) if len(out) == _count_results(state) else WRONG_SHAPE
    if not status and _transform(state, x, out):
        return 0
    fill(out, math.nan)
    return status or OUT_OF_RANGE
