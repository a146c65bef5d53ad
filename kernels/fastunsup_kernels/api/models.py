"""One row's answers from a fitted model."""

import math
from typing import Any

import numpy as np

from ..blocks.status import OUT_OF_RANGE, WRONG_SHAPE
from ..methods.fitted.centers import (
    Centers,
    Medoids,
    center_distances,
    count_centers,
    medoid_distances,
    predict_center,
    predict_medoid,
    score_center,
    score_medoid,
)
from ..methods.fitted.coder import (
    Coder,
    Projection,
    count_codes,
    count_projected,
    encode_row,
    project_row,
    score_coded,
)
from ..methods.fitted.cores import CoreSamples, predict_core
from ..methods.fitted.forest import Isolation, predict_isolated, score_isolated
from ..methods.fitted.mixture import (
    Mixture,
    count_components,
    predict_component,
    responsibilities,
    score_mixed,
)
from ..methods.fitted.short import UNANSWERED, predict_short, transform_short
from ..methods.fitted.state import State, read_row
from ..runtime import Array, by_class, inline
from ..runtime.numba_internals import never_raising
from ..runtime.sealed import Sealed
from ..vector import on_stack
from .argument_types import floats, one_of, public
from .arrays import fill

_PREDICT = {
    Centers: predict_center,
    Medoids: predict_medoid,
    Mixture: predict_component,
    CoreSamples: predict_core,
    Isolation: predict_isolated,
}
_SCORE = {
    Centers: score_center,
    Medoids: score_medoid,
    Mixture: score_mixed,
    Coder: score_coded,
    Isolation: score_isolated,
}
# The number of results, and a function that writes them and says whether they are finite.
_TRANSFORM = {
    Centers: (count_centers, center_distances),
    Medoids: (count_centers, medoid_distances),
    Mixture: (count_components, responsibilities),
    Coder: (count_codes, encode_row),
    Projection: (count_projected, project_row),
}
_predict = by_class(_PREDICT)
_score = by_class(_SCORE)
_count_results = by_class({kind: pair[0] for kind, pair in _TRANSFORM.items()})
_transform = by_class({kind: pair[1] for kind, pair in _TRANSFORM.items()})


def _states(table: dict[Any, Any], method: str) -> Any:
    return one_of(table, f"the compiled() state of a model that can {method}")


@inline
def _predict_copy(state: State, row: Array) -> int:
    x = on_stack(state.room, np.float64)
    return read_row(state, row, x) or _predict(state.model, x)


@inline
def _predict_row(state: State, row: Array) -> int:
    label = predict_short(state.model, state, row)
    return _predict_copy(state, row) if label == UNANSWERED else label


@public(inline=True, state=_states(_PREDICT, "predict"), row=floats(1))
def predict_row(state: Sealed, row: Array) -> int:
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
    return never_raising(_predict_row, (state.contents, row))


@inline
def _score_row(state: State, row: Array) -> float:
    x = on_stack(state.room, np.float64)
    score = math.nan if read_row(state, row, x) else _score(state.model, x)
    return score if abs(score) < math.inf else math.nan


@public(inline=True, state=_states(_SCORE, "score"), row=floats(1))
def score_row(state: Sealed, row: Array) -> float:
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
    return never_raising(_score_row, (state.contents, row))


@inline
def _transform_copy(state: State, row: Array, out: Array) -> int:
    x = on_stack(state.room, np.float64)
    status = read_row(state, row, x) if len(out) == _count_results(state.model) else WRONG_SHAPE
    if not status and _transform(state.model, x, out):
        return 0
    fill(out, math.nan)
    return status or OUT_OF_RANGE


@inline
def _transform_row(state: State, row: Array, out: Array) -> int:
    return 0 if transform_short(state.model, state, row, out) else _transform_copy(state, row, out)


@public(inline=True, state=_states(_TRANSFORM, "transform"), row=floats(1), out=floats(1, True))
def transform_row(state: Sealed, row: Array, out: Array) -> int:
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
    return never_raising(_transform_row, (state.contents, row, out))
