"""What every estimator shares: scikit-learn's base classes, and fits that are all or nothing."""

import inspect
from collections.abc import Callable
from functools import cache, wraps
from numbers import Integral
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fastunsup_kernels.runtime import limit_threads

from .blas import blas_threads
from .fields import Sizes
from .lazy import is_dask
from .schema import Schema
from .sklearn_internals import (
    CallbackSupportMixin,
    is_callback_attribute,
    parameter_names,
    validate_parameter_constraints,
    with_fit_context,
)
from .warm_up import exercise, sample_rows

_Method = TypeVar("_Method", bound=Callable[..., Any])


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    parameters = inspect.signature(kind.__init__).parameters
    return {name: parameters[name].default for name in parameter_names(kind)}


class Estimator(CallbackSupportMixin, BaseEstimator):
    """Besides its methods, an estimator declares what saving and precompiling need of it."""

    # What `save` stores. Only a class that declares its own can be saved.
    _saved: ClassVar[Schema]
    # The public names whose kernels it also runs, which `precompile` warms up too.
    _uses: ClassVar[tuple[str, ...]] = ()

    def _restore(self, sizes: Sizes) -> None:
        """After loading: make the checks that span several fields, and rebuild what is derived."""

    @classmethod
    def _warm_up(cls) -> None:
        """Make small calls that between them run each of its kernels, with every type."""
        exercise(cls(), sample_rows())

    def _validate_params(self) -> None:
        """Only those that differ from their defaults: checking all would double a small fit."""
        changed = {
            name: value
            for name, default in _defaults(cast(Any, type(self))).items()
            if (value := getattr(self, name)) is not default
        }
        if changed:
            validate_parameter_constraints(
                self._parameter_constraints, changed, type(self).__name__
            )

    def _require_fitted(self, attribute: str) -> None:
        """`check_is_fitted`, at a cost that suits a call for one row."""
        if attribute not in vars(self):
            check_is_fitted(self, attribute)

    def __getstate__(self) -> dict[str, Any]:
        """Dask labels refer to X, so they are not pickled."""
        return {name: v for name, v in super().__getstate__().items() if not is_dask(v)}


def own_state(model: Estimator) -> dict[str, Any]:
    """Its attributes without the callbacks, which belong to the process that set them."""
    return {k: v for k, v in model.__getstate__().items() if not is_callback_attribute(k)}


def seeded_clone(estimator: Any, seed: int | None) -> Any:
    """A clone in which every `random_state`, at any depth, is `seed`, unless that is None."""
    twin = clone(estimator)
    names = [name for name in twin.get_params() if name.rpartition("__")[2] == "random_state"]
    return twin if seed is None else twin.set_params(**dict.fromkeys(names, seed))


def check_n_samples(n_samples: Any) -> None:
    if not (isinstance(n_samples, Integral) and int(n_samples) >= 1):
        raise ValueError(f"n_samples must be a whole number from 1, got {n_samples!r}.")


def draw_seed(random_state: Any) -> int | None:
    return None if random_state is None else int(check_random_state(random_state).randint(2**31))


def fit_method(method: _Method) -> _Method:
    """Check the parameters, apply thread limits, manage callbacks, and undo a fit that fails.

    The method may rebind attributes, but must not write into arrays that the model already holds.
    """
    managed = with_fit_context(method)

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
            n_jobs = int(n_jobs) if isinstance(n_jobs, Integral) else None
            with limit_threads(n_jobs), blas_threads(np.inf):
                return managed(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise
        finally:
            vars(self).update(narrow)

    return cast(_Method, fit)
