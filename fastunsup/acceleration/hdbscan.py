"""The stand-ins for the hdbscan package's class and its functions of new rows."""

from importlib import import_module
from typing import Any

import numpy as np

from ._estimators import StandIn, stand_in_class
from ._functions import Unsupported, stand_in_function

_ORIGINAL = import_module("hdbscan")
# These pick an implementation, or are translated below.
_IGNORED = "algorithm approx_min_span_tree memory max_cluster_size min_samples p"
# The original reads these before it has set them, and keeps them from one fit to the next.
_UNSET = dict.fromkeys(["_outlier_scores", "_prediction_data", "_relative_validity"])


def _our_parameters(self: Any) -> dict[str, Any]:
    if self.gen_min_span_tree:
        raise Unsupported("gen_min_span_tree=True is not supported")
    if self.alpha != 1:
        raise Unsupported("the original's clusters for an alpha other than 1 differ from ours")
    options = self._metric_kwargs | ({"p": self.p} if self.metric == "minkowski" else {})
    return StandIn._our_parameters(self) | {
        "min_samples": (self.min_cluster_size if self.min_samples is None else self.min_samples)
        + 1,
        "max_cluster_size": self.max_cluster_size or None,
        "metric_params": options or None,
    }


def _attributes_of(self: StandIn, model: Any, X: Any) -> dict[str, Any]:
    if model.labels_.min() < -1 or model.min_samples < 2:
        raise Unsupported("some rows are not finite, or min_samples is out of range")
    # `outlier_scores_` is a property there, which returns the private name.
    private = {"_outlier_scores": model.outlier_scores_, "_raw_data": model._index.rows.X}
    return StandIn._attributes_of(self, model, X) | _UNSET | private


def _generate_prediction_data(self: Any) -> None:
    """Our model needs none."""
    if self._ours is None:
        _ORIGINAL.HDBSCAN.generate_prediction_data(self)


HDBSCAN = stand_in_class(
    _ORIGINAL.HDBSCAN,
    __name__,
    _ignored=frozenset(_IGNORED.split()),
    _our_parameters=_our_parameters,
    _keeps_names=False,
    _attributes_of=_attributes_of,
    generate_prediction_data=_generate_prediction_data,
    **_UNSET,
)


def _model_of(clusterer: Any) -> Any:
    if getattr(clusterer, "_ours", None) is None:
        raise Unsupported("the original fitted this model")
    return clusterer._ours


def _approximate_predict(clusterer: Any, points_to_predict: Any) -> tuple[Any, Any]:
    model, X = _model_of(clusterer), np.asarray(points_to_predict)
    labels = model.predict(X).clip(-1)
    strengths = model._strengths(X, labels, labels >= 0)
    return labels.astype(np.int32), np.where(labels >= 0, strengths, 0)


def _membership_vector(clusterer: Any, points_to_predict: Any) -> Any:
    """A row adds up to how firmly it is in any cluster, so noise leaves most of 1 over."""
    model, X = _model_of(clusterer), np.asarray(points_to_predict)
    shares = model.predict_proba(X)
    if not shares.size:
        return shares
    placed = model.predict(X) >= 0
    return shares * model._strengths(X, shares.argmax(axis=1), placed)[:, None]


def _all_points_membership_vectors(clusterer: Any) -> Any:
    model = _model_of(clusterer)
    X = model._index.rows.X
    if model.labels_.max() < 0:
        return np.zeros(X.shape[0])
    shares = model.predict_proba(X)
    of_noise = model._strengths(X, shares.argmax(axis=1), model.labels_ >= 0)
    return shares * np.where(model.labels_ >= 0, model.probabilities_, of_noise)[:, None]


approximate_predict = stand_in_function(
    _ORIGINAL.approximate_predict, __name__, _approximate_predict
)
membership_vector = stand_in_function(_ORIGINAL.membership_vector, __name__, _membership_vector)
all_points_membership_vectors = stand_in_function(
    _ORIGINAL.all_points_membership_vectors, __name__, _all_points_membership_vectors
)
