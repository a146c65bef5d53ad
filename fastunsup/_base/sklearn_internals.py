"""Every use of scikit-learn's private API, and every difference between its versions.

pyproject.toml caps its version for this file's sake.
"""

from collections.abc import Callable
from importlib.util import find_spec
from inspect import signature
from types import SimpleNamespace
from typing import Any

import narwhals as nw
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import _fit_context
from sklearn.utils import _safe_indexing, column_or_1d
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads, _openmp_parallelism_enabled
from sklearn.utils._param_validation import (
    HasMethods,
    Interval,
    MissingValues,
    Options,
    RealNotInt,
    StrOptions,
    validate_parameter_constraints,
    validate_params,
)
from sklearn.utils.validation import _num_samples, validate_data

_BEFORE_1_8 = "input_name" not in signature(column_or_1d).parameters
_BEFORE_1_9 = not find_spec("sklearn.callback")

if not _BEFORE_1_9:
    from sklearn.callback import CallbackSupportMixin
else:

    class CallbackSupportMixin:  # type: ignore[no-redef]
        def set_callbacks(self, *callbacks: Any) -> None:
            raise ImportError("Callbacks and progress bars need scikit-learn 1.9 or later.")


__all__ = [
    "CallbackSupportMixin",
    "HasMethods",
    "Interval",
    "MissingValues",
    "Options",
    "RealNotInt",
    "StrOptions",
    "validate_parameter_constraints",
    "validate_params",
]

# What the state of one of its own classes has beside its attributes.
VERSION_ATTRIBUTE = "_sklearn_version"
_OUTPUT = "_sklearn_output_config"
_REQUESTS = "_metadata_request"
_CALLBACK_ATTRIBUTES = "_skl_callbacks", "_parent_callback", "_callback_fit"


def num_samples(X: Any) -> int:
    return _num_samples(X)


def safe_indexing(X: Any, rows: Any) -> Any:
    return _safe_indexing(X, rows)


def openmp_thread_count() -> int | None:
    """The threads that scikit-learn would use in this thread, if it was built with OpenMP."""
    return _openmp_effective_n_threads(None, False) if _openmp_parallelism_enabled() else None


def as_column(values: Any, name: str) -> Any:
    """`column_or_1d`, whose messages can name the argument from 1.8."""
    return column_or_1d(values, warn=True, **({} if _BEFORE_1_8 else {"input_name": name}))


def check_feature_names(estimator: Any, X: Any, reset: bool = True) -> None:
    """Record or verify them. Before 1.9, they are read by a protocol that polars 2 lacks."""
    if _BEFORE_1_9 and nw.dependencies.is_polars_dataframe(X):
        frame = SimpleNamespace(column_names=X.columns.copy)
        X = SimpleNamespace(shape=X.shape, __dataframe__=lambda: frame)
    validate_data(estimator, X, reset=reset, skip_check_array=True)


def parameter_names(kind: Any) -> list[str]:
    return kind._get_param_names()


def with_fit_context(method: Callable[..., Any]) -> Callable[..., Any]:
    """`method`, after the parameters are validated, and between the callbacks' set-up and end."""
    return _fit_context(prefer_skip_nested_validation=True)(method)


def has_callbacks(estimator: Any) -> bool:
    return bool(vars(estimator).get("_skl_callbacks"))


def callback_context(estimator: Any, n_subtasks: int | None) -> Any:
    """That of a whole fit, or None if no callback is listening."""
    if hasattr(estimator, "_skl_callbacks") or hasattr(estimator, "_parent_callback_ctx"):
        return estimator._init_callback_context(max_subtasks=n_subtasks)
    return None


def is_callback_attribute(name: str) -> bool:
    return name.startswith(_CALLBACK_ATTRIBUTES)


def csr_class() -> Any:
    """Arrays or matrices, as scikit-learn would return. The setting is new in 1.9."""
    arrays = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array if arrays else sparse.csr_matrix


def transform_output(estimator: Any) -> str:
    """The container that `transform` returns: "default", "pandas" or "polars"."""
    return getattr(estimator, _OUTPUT, {}).get("transform") or get_config()["transform_output"]


def dump_settings(attributes: dict[str, Any]) -> dict[str, Any]:
    """An estimator's attributes, with any metadata requests as plain data."""
    return {k: v._serialize() if k == _REQUESTS else v for k, v in attributes.items()}


def restore_settings(estimator: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """Apply the `set_output` and metadata requests from `dump_settings`, and return the rest."""
    rest = dict(attributes)
    if _OUTPUT in rest:
        if not set(rest[_OUTPUT].values()) <= {"default", "pandas", "polars"}:
            raise ValueError("has an unknown output.")
        estimator.set_output(**rest.pop(_OUTPUT))
    with config_context(enable_metadata_routing=True):
        for method, requests in rest.pop(_REQUESTS, {}).items():
            if hasattr(estimator, setter := f"set_{method}_request"):
                getattr(estimator, setter)(**requests)
    return rest
