"""The types that public functions take, which are checked as their callers compile."""

from collections.abc import Callable
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from numba import types

from ..blocks.distance.metrics import Metric
from ..methods.forest.layout import Forest
from ..runtime import inline, jit
from ..runtime.sealed import SealedType

METRIC_NAMES = tuple(metric.name.lower() for metric in Metric)
_PLAIN_NAMES = {types.UnicodeType: "text", types.List: "a list"}


class Expected(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]
    same_dtype_as: str = ""


def _array(ndim: int, written: bool, *dtypes: Any) -> Expected:
    return Expected(
        f"a {'writable, ' * written}{ndim}-dimensional array of {' or '.join(map(str, dtypes))}",
        lambda kind: (
            isinstance(kind, types.Array)
            and kind.ndim == ndim
            and kind.dtype in dtypes
            and (kind.mutable or not written)
        ),
    )


def floats(ndim: int, written: bool = False, like: str = "") -> Expected:
    return _array(ndim, written, types.float32, types.float64)._replace(same_dtype_as=like)


def integers(written: bool = False) -> Expected:
    return _array(1, written, types.int32, types.int64)


def one_of(classes: Any, description: str) -> Expected:
    """A sealed value, or an estimator's own named tuple, by the class of what it holds."""
    return Expected(description, lambda kind: _class_of(kind) in classes)


def _class_of(kind: Any) -> Any:
    if isinstance(kind, SealedType):
        kind = kind.contents
        if "model" in kind.fields:  # a state
            kind = kind[kind.fields.index("model")]
        return kind.instance_class
    return Forest if getattr(kind, "instance_class", None) is Forest else None


def _is_metric(kind: Any) -> bool:
    if isinstance(kind, types.StringLiteral):
        return kind.literal_value in METRIC_NAMES
    return kind == types.unicode_type or getattr(kind, "instance_class", None) is Metric


WHOLE = Expected("a whole number", lambda kind: isinstance(kind, types.Integer))
NUMBER = Expected("a number", lambda kind: isinstance(kind, types.Integer | types.Float))
FLAG = Expected("True or False", lambda kind: isinstance(kind, types.Boolean))
METRIC = Expected(f"a Metric, or one of the names {', '.join(METRIC_NAMES)}", _is_metric)


@inline
def whole(number: int) -> int:
    """Any integer as the one type for which the functions below these are compiled."""
    return int(np.intp(number))


def _in_words(kind: Any) -> str:
    if isinstance(kind, types.Array):
        return (
            f"a {'read-only, ' * (not kind.mutable)}{kind.ndim}-dimensional array of {kind.dtype}"
        )
    if isinstance(kind, types.Literal):
        return repr(kind.literal_value)
    if _class_of(kind):
        return "another kind of state, index or forest"
    if kind == types.pyobject:
        return "a Python object, such as a frame without to_numpy() or a model without compiled()"
    return _PLAIN_NAMES.get(type(kind), str(kind))


def public(*, inline: bool = False, allocates: bool = False, **expected: Expected) -> Any:
    """`jit` for a function that users call, with what each of its arguments must be."""

    def compile_checked(function: Callable[..., Any]) -> Any:
        parameters = signature(function).parameters

        def check(arguments: tuple[Any, ...]) -> None:
            kinds = dict(zip(parameters, arguments, strict=True))
            for name, kind in kinds.items():
                description, accepts, other = expected[name]
                left_out = kind == types.none and parameters[name].default is None
                if left_out or isinstance(kind, types.Omitted):
                    continue
                if accepts(kind) and other and kind.dtype != kinds[other].dtype:
                    description = f"of {kinds[other].dtype}, as {other} is"
                elif accepts(kind):
                    continue
                # Numba would bury a TypingError in a report of its own.
                raise TypeError(
                    f"{function.__name__.lstrip('_')}: {name} must be {description}; "
                    f"got {_in_words(kind)}."
                )

        compiled = jit(function, entry=True, inline=inline, allocates=allocates)
        compiled.check = check
        return compiled

    return compile_checked
