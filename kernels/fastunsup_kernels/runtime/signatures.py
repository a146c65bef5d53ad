"""Argument types as plain data, which name compiled code on disk and pass between processes."""

from importlib import import_module
from typing import Any

from numba import types


def describe(kind: Any, strict: bool = False) -> Any:
    """Unless `strict`, a read-only array is as a writable one: their code is the same."""
    if isinstance(kind, types.Array):
        flags = ["read-only"] * (strict and not kind.mutable) + ["unaligned"] * (not kind.aligned)
        return " ".join([str(kind.dtype), str(kind.ndim), kind.layout, *flags])
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", tuple)
        return [_path(named), *(describe(member, strict) for member in kind)]
    if hasattr(kind, "contents"):
        return {"class": _path(type(kind)), "contents": describe(kind.contents, strict)}
    if isinstance(kind, types.EnumMember):
        return [_path(kind.instance_class)]
    if isinstance(kind, types.Omitted):
        return {"class": _path(type(kind.value)), "default": kind.value}
    return str(kind)


def _path(named: type) -> str:
    return f"{named.__module__}:{named.__qualname__}"


def _class_at(path: str) -> Any:
    module, name = path.split(":")
    return getattr(import_module(module), name)


def rebuild(described: Any) -> Any:
    """The inverse of `describe`, for the types that kernels take."""
    if isinstance(described, dict) and "contents" in described:
        return _class_at(described["class"])(rebuild(described["contents"]))
    if isinstance(described, dict):
        return types.Omitted(_class_at(described["class"])(described["default"]))
    if isinstance(described, list):
        named = _class_at(described[0])
        if not issubclass(named, tuple):
            return types.IntEnumMember(named, types.int64)
        return types.BaseTuple.from_types(list(map(rebuild, described[1:])), named)
    name, *rest = described.split()
    element = types.boolean if name == "bool" else getattr(types, name)
    if not rest:
        return element
    flags = {"readonly": "read-only" in rest, "aligned": "unaligned" not in rest}
    return types.Array(element, int(rest[0]), rest[1], **flags)
