"""Stand-ins for functions: ours, or the original wherever ours refuses."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import fastunsup

from ._names import package_of
from ._state import STATE


class Unsupported(ValueError):
    """Why a call has to run on the original."""


# The original then gives either its answer or its own error.
REFUSALS = ValueError, TypeError, NotImplementedError, MemoryError


def reason_of(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def title_of(original: Any) -> str:
    return f"{package_of(original.__module__)}.{original.__name__}"


def stand_in_function(original: Any, home: str, ours: Callable[..., Any] | None = None) -> Any:
    """`ours` is by default the public function of the same name."""
    name, title = original.__name__, title_of(original)

    @wraps(original)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not (reason := STATE.objection(name)):
            try:
                result = (ours or getattr(fastunsup, name))(*args, **kwargs)
            except REFUSALS as error:
                reason = reason_of(error)
            else:
                STATE.record(title, None)
                return result
        STATE.record(title, reason)
        return original(*args, **kwargs)

    call.__module__ = home
    return call
