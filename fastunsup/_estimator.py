"""What every estimator shares: scikit-learn's base classes, and fits that are all or nothing."""

from collections.abc import Callable
from functools import wraps
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, _fit_context, clone
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastunsup_kernels.runtime import limit_threads

_Method = TypeVar("_Method", bound=Callable[..., Any])


class Estimator(CallbackSupportMixin, BaseEstimator):
    def _require_fitted(self, attribute: str) -> None:
        """`check_is_fitted`, at a cost that suits a call for one row."""
        if attribute not in vars(self):
            check_is_fitted(self, attribute)


def seeded_clone(estimator: Any, seed: int | None) -> Any:
    """A clone in which every `random_state`, at any depth, is `seed`, unless that is None."""
    twin = clone(estimator)
    names = [name for name in twin.get_params() if name.rpartition("__")[2] == "random_state"]
    return twin if seed is None else twin.set_params(**dict.fromkeys(names, seed))


def draw_seed(random_state: Any) -> int | None:
    return None if random_state is None else int(check_random_state(random_state).randint(2**31))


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
