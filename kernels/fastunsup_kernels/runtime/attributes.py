"""An attribute that is computed at its first use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


class cached_attribute(Generic[_Value]):
    """`functools.cached_property` without Python 3.11's lock, which all instances share.

    Under that lock, two fits would take turns to build their trees. Without it, two threads that
    first use one model at once may each build its index.
    """

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
