"""Pipelines in the form that users' own compiled code takes."""

from typing import Any

from sklearn.utils.validation import check_is_fitted

from fastunsup_kernels.methods.fitted.stages import DIVIDE, MULTIPLY, SUBTRACT, Stages

from .._base.warm_up import warmed_up
from .._mixins.compiled import Compilable, Encoder


def _steps(model: Any) -> list[Any]:
    from sklearn.pipeline import Pipeline

    if not isinstance(model, Pipeline):
        return [] if model is None or model == "passthrough" else [model]
    return [inner for _, step in model.steps for inner in _steps(step)]


def _add_scaler(scaler: Any, stages: Stages) -> None:
    from sklearn import preprocessing as scalers

    kind = type(scaler)
    if kind is scalers.Normalizer:
        stages.expect(scaler.n_features_in_)
        stages.normalize(scaler.norm)
        return
    limits = None
    if kind is scalers.StandardScaler:
        steps = [(SUBTRACT, scaler.mean_)] * scaler.with_mean + [
            (DIVIDE, scaler.scale_)
        ] * scaler.with_std
    elif kind is scalers.RobustScaler:
        steps = [(SUBTRACT, scaler.center_)] * scaler.with_centering
        steps += [(DIVIDE, scaler.scale_)] * scaler.with_scaling
    elif kind is scalers.MinMaxScaler:
        steps = [(MULTIPLY, scaler.scale_), (SUBTRACT, -scaler.min_)]
        limits = scaler.feature_range
    elif kind is scalers.MaxAbsScaler:
        steps = [(DIVIDE, scaler.scale_)]
        limits = -1, 1
    else:
        raise TypeError(
            f"{kind.__name__} cannot be compiled. Before its model, a pipeline may have "
            "StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler and Normalizer, and "
            "fastunsup's PCA, TruncatedSVD and Autoencoder."
        )
    stages.expect(scaler.n_features_in_)
    for operation, values in steps:
        stages.apply(operation, values)
    if limits and getattr(scaler, "clip", False):
        stages.clip(limits[0], limits[1], limits)


@warmed_up(uses=("DBSCAN", "KMedoids"))
def compiled(model: Any) -> Any:
    """Return a fitted pipeline, or model, in the form that `@njit` functions take.

    Parameters
    ----------
    model : Pipeline, or an estimator that has a `compiled` method
        A pipeline ends in such an estimator. Before it may come scikit-learn's `StandardScaler`,
        `RobustScaler`, `MinMaxScaler`, `MaxAbsScaler` and `Normalizer`, and `PCA`, `TruncatedSVD`
        and `Autoencoder`.

    Returns
    -------
    state : opaque
        For `predict_row`, `score_row` and `transform_row` of `fastunsup_kernels`.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from fastunsup import KMeans
    >>> from fastunsup_kernels import transform_row
    >>> state = compiled(make_pipeline(StandardScaler(), KMeans(1)).fit([[0.0], [20.0]]))
    >>> out = np.empty(1)
    >>> transform_row(state, np.array([40.0]), out), out
    (0, array([3.]))
    """
    *before, last = _steps(model) or [model]
    if not isinstance(last, Compilable):
        kind = type(last)
        raise TypeError(
            f"{kind.__module__.partition('.')[0]}'s {kind.__name__} cannot be compiled: the model "
            "must be one of fastunsup's that has a `compiled` method."
        )
    last._require_fitted(last._fitted_attribute)
    stages = Stages()
    for step in before:
        check_is_fitted(step)
        if isinstance(step, Encoder):
            stages.layer(step._encode(stages))
        else:
            _add_scaler(step, stages)
    return last._compiled_state(stages)
