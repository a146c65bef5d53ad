"""Values that users hold, and pass back to public functions.

`prange` takes a tuple apart to hand it to its threads. It refuses a nested one, and can put a named
one together again only if it is an argument of the function. A sealed value is one piece to Numba.
"""

from typing import Any, NamedTuple

from numba import types
from numba.extending import (
    NativeValue,
    box,
    intrinsic,
    make_attribute_wrapper,
    models,
    overload_attribute,
    register_model,
    typeof_impl,
    unbox,
)

from .numba_internals import lower_constant


class Sealed(NamedTuple):
    contents: Any  # a named tuple. It holds no bool, which `prange` would store in another form.

    @property
    def status(self) -> int:
        """Zero, or why it could not be made."""
        return getattr(self.contents, "status", 0)

    def __repr__(self) -> str:
        return f"<compiled {type(self.contents).__name__}>"


class SealedType(types.Type):
    def __init__(self, contents: Any) -> None:
        self.contents = contents
        super().__init__(f"Sealed({contents})")


@register_model(SealedType)
class _SealedModel(models.StructModel):
    def __init__(self, manager: Any, kind: SealedType) -> None:
        super().__init__(manager, kind, [("contents", kind.contents)])


@typeof_impl.register(Sealed)
def _type_of(value: Sealed, context: Any) -> SealedType:
    return SealedType(typeof_impl(value.contents, context))


def _wrap(context: Any, builder: Any, kind: SealedType, contents: Any) -> Any:
    return builder.insert_value(context.get_constant_undef(kind), contents, 0)


@unbox(SealedType)
def _unbox(kind: SealedType, value: Any, c: Any) -> Any:
    native = c.unbox(kind.contents, c.pyapi.tuple_getitem(value, 0))
    sealed = _wrap(c.context, c.builder, kind, native.value)
    return NativeValue(sealed, native.is_error, native.cleanup)


@box(SealedType)
def _box(kind: SealedType, value: Any, c: Any) -> Any:
    return c.box(types.NamedTuple([kind.contents], Sealed), value)


@lower_constant(SealedType)
def _constant(context: Any, builder: Any, kind: SealedType, value: Sealed) -> Any:
    contents = context.get_constant_generic(builder, kind.contents, value.contents)
    return _wrap(context, builder, kind, contents)


make_attribute_wrapper(SealedType, "contents", "contents")


@overload_attribute(SealedType, "status", strict=False)
def _status(sealed: SealedType) -> Any:
    if "status" in sealed.contents.fields:
        return lambda sealed: sealed.contents.status
    return lambda sealed: 0


@intrinsic
def seal(typing: Any, contents: Any) -> Any:
    """For a function that counts references."""
    kind = SealedType(contents)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        context.nrt.incref(builder, contents, values[0])
        return _wrap(context, builder, kind, values[0])

    return kind(contents), emit
