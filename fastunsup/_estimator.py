"""What every estimator shares: scikit-learn's base classes, and fits that are all or nothing."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, _fit_context
from sklearn.callback import CallbackSupportMixin
from sklearn.utils.validation import check_is_fitted

from fastunsup_kernels.runtime import limit_threads

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Estimator(CallbackSupportMixin, BaseEstimator):
    def _require_fitted(self, attribute: str) -> None:
        """`check_is_fitted`, at a cost that suits a call for one row."""
        if attribute not in vars(self):
            check_is_fitted(self, attribute)


def fit_method(method: _Method) -> _Method:
    """Check the parameters, apply `n_jobs`, manage callbacks, and undo a fit that fails.

    The method may rebind attributes, but must not write into arrays that the model already holds.
    """
    managed = _fit_context(prefer_skip_nested_validation=True)(method)

    @wraps(method)
    def fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        before, n_jobs = vars(self).copy(), getattr(self, "n_jobs", None)
        # Arithmetic on a NumPy integer could overflow it, so the fit sees Python's.
        narrow = {
            k: v
            for k, v in before.items()
            if isinstance(v, np.integer) and "_" not in (k[0], k[-1])
        }
        vars(self).update({name: int(value) for name, value in narrow.items()})
        try:
            with limit_threads(int(n_jobs) if isinstance(n_jobs, Integral) else None):
                return managed(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise
        finally:
            vars(self).update(narrow)

    return cast(_Method, fit)
