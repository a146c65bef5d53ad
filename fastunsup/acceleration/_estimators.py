"""Stand-ins for estimators: subclasses of the originals, which hand each fit to our class.

A fitted stand-in holds our model and shows its attributes. Without one it is, in all but its
class, the original.
"""

import copy
import inspect
from abc import ABCMeta
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if

import fastunsup

from .._base.sklearn_internals import has_callbacks, parameter_names
from ._functions import REFUSALS, Unsupported, reason_of, title_of
from ._modules import keep_picklable
from ._state import STATE

_FITS = "fit", "fit_predict", "fit_transform", "partial_fit"
# Defaults that only mark a deprecation.
_PLACEHOLDERS = "warn", "deprecated"
# The model whose original code is running, and whose calls of its own methods must stay there.
_ON_ORIGINAL: ContextVar[Any] = ContextVar("on_original", default=None)


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


@cache
def _defaults(kind: Any) -> dict[str, Any]:
    parameters = inspect.signature(kind.__init__).parameters
    return {name: parameters[name].default for name in parameter_names(kind)}


def _added_by_program(kind: Any) -> tuple[type, ...]:
    return kind.__mro__[: kind.__mro__.index(StandIn) - 1]


@cache
def _mentioned(*classes: type) -> set[str]:
    """The private and fitted names in the methods and properties of these classes."""
    members = (member for part in classes for member in vars(part).values())
    functions = (inspect.unwrap(getattr(member, "fget", member)) for member in members)
    return {
        name
        for function in filter(inspect.isfunction, functions)
        for name in function.__code__.co_names
        if "_" in (name[0], name[-1]) and not name.startswith("__")
    }


@cache
def _borrowed(kind: Any) -> list[str]:
    """What a program's subclass reads of the private state that only the original's fit leaves."""
    private = {name for name in _mentioned(*_added_by_program(kind)) if name[0] == "_"}
    shared = private and private & _mentioned(*kind._original.__mro__)
    return sorted(name for name in shared if not hasattr(kind._original, name))


@cache
def _overridden(kind: Any) -> list[str]:
    """The original's methods that a program's subclass replaces, `BaseEstimator`'s aside."""
    # scikit-learn gives each subclass its own copies of the `set_*_request` methods.
    return sorted(
        name
        for name in {name for part in _added_by_program(kind) for name in vars(part)}
        if callable(getattr(kind._original, name, None))
        and not (hasattr(BaseEstimator, name) or name.startswith(("__", "set_")))
    )


class StandIn:
    _original: ClassVar[Any]
    # Parameters that cannot change what ours finds, and those whose default ours spells otherwise.
    _ignored: ClassVar[frozenset[str]] = frozenset()
    _own_defaults: ClassVar[frozenset[str]] = frozenset()
    # Attributes that the original's methods read, where ours keep a private form of them.
    _read_only: ClassVar[frozenset[str]] = frozenset()
    # Whether the original remembers column names, and holds new rows to them.
    _keeps_names: ClassVar[bool] = True

    _ours: Any = None

    @classmethod
    def __subclasshook__(cls, other: type) -> Any:
        """Originals, as from older pickles, pass a program's `isinstance` as they did before."""
        return vars(cls).get("_original") in other.__mro__ or NotImplemented

    def _our_parameters(self) -> dict[str, Any]:
        taken = _defaults(getattr(fastunsup, self._original.__name__))
        parameters = {}
        for name, default in _defaults(self._original).items():
            value = getattr(self, name)
            plain = value is default or (type(value) in (int, float, str) and value == default)
            if name in self._ignored or (
                plain and (name not in taken or name in self._own_defaults)
            ):
                continue
            if name not in taken:
                raise Unsupported(f"{name}={value!r} is not supported")
            if not (isinstance(value, str) and value in _PLACEHOLDERS):
                parameters[name] = value
        return parameters

    def _call_ours(self, model: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(model, method)(*args, **kwargs)

    def _attributes_of(self, model: Any, X: Any) -> dict[str, Any]:
        return {name: value for name, value in vars(model).items() if _is_fitted_name(name)}

    def _resumes(self, method: str) -> bool:
        return method == "partial_fit" or bool(getattr(self, "warm_start", False))

    def _check_suits(self, method: str) -> None:
        if reason := STATE.objection(self._original.__name__):
            raise Unsupported(reason)
        kind: Any = type(self)
        # Ours would pass over them. The other fits call `fit`, and nothing else does.
        if replaced := [name for name in _overridden(kind) if not name == method == "fit"]:
            raise Unsupported(f"{kind.__name__} overrides {replaced[0]}")
        if borrowed := _borrowed(kind):
            raise Unsupported(f"{kind.__name__} uses the original's {borrowed[0]}")
        if has_callbacks(self):
            raise Unsupported("it has callbacks")
        if self._resumes(method) and any(map(_is_fitted_name, vars(self))):
            raise Unsupported("the original began this fit")

    def _hold(self, model: Any, attributes: dict[str, Any]) -> None:
        """Replace all that the last fit left, if that was ours or this one is."""
        state = vars(self)
        kind: Any = type(self)
        stale = state.pop("_shown", ())
        if model is not None and not stale:
            # A subclass's `fit` may have just set its own attributes.
            stale = set(state.pop("_left", ())) - _mentioned(*_added_by_program(kind))
            if not _overridden(kind):
                stale.update(filter(_is_fitted_name, state))
        for name in "_ours", *stale:
            state.pop(name, None)
        if model is not None:
            state.update(attributes, _ours=model, _shown=list(attributes))

    def _run_original(self, method: str, args: Any, kwargs: Any) -> Any:
        token = _ON_ORIGINAL.set(self)
        try:
            return getattr(super(), method)(*args, **kwargs)
        finally:
            _ON_ORIGINAL.reset(token)

    def _fit_original(self, method: str, args: Any, kwargs: Any) -> Any:
        """It notes the fitted state that it leaves, which a later fit of ours must clear."""
        held = vars(self).copy()
        self._hold(None, {})
        before = vars(self).copy()
        try:
            return self._run_original(method, args, kwargs)
        except BaseException:
            if "_ours" in held:
                self.__dict__ = held
            raise
        finally:
            if self._ours is None:
                left = {
                    name
                    for name, value in vars(self).items()
                    if "_" in (name[0], name[-1]) and before.get(name, self) is not value
                }
                vars(self)["_left"] = sorted(left.union(before.get("_left", ())))

    def _dispatch_fit(self, method: str, args: Any, kwargs: Any) -> Any:
        if _ON_ORIGINAL.get() is self:
            return self._run_original(method, args, kwargs)
        call = f"{title_of(self._original)}.{method}"
        X = args[0] if args else kwargs.get("X")
        model = self._ours if self._resumes(method) else None
        try:
            if model is None:
                self._check_suits(method)
            fitted = model or getattr(fastunsup, self._original.__name__)()
            vars(fitted).update(self._our_parameters())
            result = self._call_ours(fitted, method, *args, **kwargs)
            if not self._keeps_names:
                vars(fitted).pop("feature_names_in_", None)
            attributes = self._attributes_of(fitted, X)
        except REFUSALS as error:
            if model is not None:  # the original cannot go on from our state
                raise
            reason = reason_of(error)
        else:
            self._hold(fitted, attributes)
            STATE.record(call, None)
            return self if result is fitted else result
        STATE.record(call, reason)
        return self._fit_original(method, args, kwargs)

    def _dispatch(self, method: str, args: Any, kwargs: Any) -> Any:
        if self._ours is None or not hasattr(self._ours, method):
            return getattr(super(), method)(*args, **kwargs)
        try:
            return self._call_ours(self._ours, method, *args, **kwargs)
        except REFUSALS as error:
            refusal = error
        # Many of the original's methods need only the attributes that we show.
        with suppress(AttributeError):
            result = getattr(super(), method)(*args, **kwargs)
            STATE.record(f"{title_of(self._original)}.{method}", reason_of(refusal))
            return result
        refusal.add_note(self._how_to_leave())
        raise refusal

    def _how_to_leave(self) -> str:
        name = self._original.__name__
        return (
            f"This {name} was fitted by fastunsup. To leave that class alone, call "
            f'fastunsup.accelerate(exclude=["{name}"]), or run with --exclude {name}.'
        )

    def __getattr__(self, name: str) -> Any:
        # A method that is unavailable, as for these parameters, gives its own reason.
        if self._ours is None or name.startswith("__") or callable(getattr(type(self), name, 0)):
            return object.__getattribute__(self, name)
        if _is_fitted_name(name) and hasattr(self._ours, name):
            return getattr(self._ours, name)
        raise AttributeError(
            f"{type(self).__name__!r} object has no attribute {name!r}. {self._how_to_leave()}"
        )

    def __copy__(self) -> Any:
        """Assignments and later fits reach our model, so each copy needs its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if self._ours is not None:
            vars(twin)["_ours"] = copy.copy(self._ours)
        return twin

    def __setattr__(self, name: str, value: Any) -> None:
        """Programs assign centres, and change parameters that only later calls read."""
        if self._ours is not None and name in self._read_only:
            raise AttributeError(f"Assigning {name} would have no effect. {self._how_to_leave()}")
        super().__setattr__(name, value)
        if self._ours is not None and name[0] != "_" and name in vars(self._ours):
            if _is_fitted_name(name):
                setattr(self._ours, name, value)
            else:
                with suppress(Unsupported):  # the next fit will say so
                    vars(self._ours).update(self._our_parameters())


def _forwarding(original: Any, name: str) -> Callable[..., Any]:
    dispatch = StandIn._dispatch_fit if name in _FITS else StandIn._dispatch

    @wraps(getattr(original, name))
    def method(self: StandIn, *args: Any, **kwargs: Any) -> Any:
        return dispatch(self, name, args, kwargs)

    if inspect.isfunction(inspect.getattr_static(original, name)):
        return method
    return available_if(lambda self: getattr(super(StandIn, self), name))(method)


def stand_in_class(original: Any, home: str, **members: Any) -> type:
    """`members` replace those of `StandIn`."""
    methods = {
        name: _forwarding(original, name)
        for name, _ in inspect.getmembers(original, inspect.isfunction)
        if not (hasattr(BaseEstimator, name) or name.startswith(("_", "set_")))
    }
    keep_picklable(original)
    own = {"__module__": home, "__doc__": original.__doc__, "_original": original}
    return ABCMeta(original.__name__, (StandIn, original), methods | own | members)
