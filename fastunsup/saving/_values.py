"""Plain values as JSON. What JSON lacks is ``{tag: [parts]}``, and arrays are kept beside it.

The tags are a closed list: nothing in a file is ever looked up as a module or a function.
"""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from .._data.validation import check_structure
from ._frames import FRAME_TAGS, Tag, frame_tag

_ARRAY_KINDS = "biufcSUmM"
_SPARSE = {
    kind.__name__: kind
    for kind in (sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix)
}


def _sparse_parts(matrix: Any) -> tuple[Any, ...]:
    matrix = matrix if matrix.format == "csc" else matrix.tocsr()
    return type(matrix).__name__, matrix.shape, matrix.data, matrix.indices, matrix.indptr


def _sparse(kind: str, shape: Any, data: Array, indices: Array, indptr: Array) -> Any:
    if data.dtype.kind not in "biuf" or {indices.dtype.kind, indptr.dtype.kind} != {"i"}:
        raise ValueError("a sparse matrix has arrays of the wrong types.")
    matrix = _SPARSE[kind]((data, indices, indptr), shape)
    check_structure(matrix)
    return matrix


def _random_state(kind: str, key: Array, position: int, *gaussian: Any) -> Any:
    if not (0 <= position <= 624 and key[1:].any()):  # NumPy would read past the key, or hang
        raise ValueError("a RandomState is not valid.")
    random = np.random.RandomState(0)
    random.set_state((kind, key, position, *gaussian))  # type: ignore[arg-type]
    return random


def _objects(shape: tuple[int, ...], dtype: str, *values: Any) -> Array:
    return (
        np.fromiter(values, object, len(values)).reshape(shape).astype({"O": "O", "T": "T"}[dtype])
    )


def _time_parts(time: Any) -> tuple[Any, ...]:
    return time.replace(tzinfo=None).isoformat(), time.tzinfo, time.fold


def _time_of(kind: Any) -> Callable[..., Any]:
    return lambda text, zone, fold: kind.fromisoformat(text).replace(tzinfo=zone, fold=fold)


def _numpy_scalar(dtype: str, content: bytes) -> Any:
    if np.dtype(dtype).kind not in _ARRAY_KINDS:
        raise ValueError(f"a number has the type {dtype!r}.")
    return np.frombuffer(content, dtype)[0]


_BY_TYPE: dict[type, Tag] = {
    tuple: (tuple, lambda *items: items),
    set: (tuple, lambda *items: set(items)),
    frozenset: (tuple, lambda *items: frozenset(items)),
    range: (lambda r: (r.start, r.stop, r.step), range),
    float: (lambda x: [repr(x)], float),  # those that are not finite
    bytes: (lambda b: [b.hex()], bytes.fromhex),
    Decimal: (lambda x: [str(x)], Decimal),
    UUID: (lambda u: [u.hex], UUID),
    dt.date: (lambda d: [d.isoformat()], dt.date.fromisoformat),
    dt.time: (_time_parts, _time_of(dt.time)),
    dt.datetime: (_time_parts, _time_of(dt.datetime)),
    dt.timedelta: (lambda t: (t.days, t.seconds, t.microseconds), dt.timedelta),
    dt.timezone: (lambda zone: [zone.utcoffset(None)], dt.timezone),
    ZoneInfo: (lambda zone: [zone.key], ZoneInfo),
    np.random.RandomState: (lambda random: random.get_state(), _random_state),
}
_TAGS: dict[str, Tag] = {
    **{kind.__name__: tag for kind, tag in _BY_TYPE.items()},
    "numpy": (lambda x: (np.asarray(x).dtype.str, np.asarray(x).tobytes()), _numpy_scalar),
    "objects": (lambda array: (array.shape, array.dtype.kind, *array.flat), _objects),
    "sparse": (_sparse_parts, _sparse),
    **FRAME_TAGS,
}


def _tag_of(value: Any) -> str | None:
    if type(value) in _BY_TYPE:
        return type(value).__name__
    if isinstance(value, np.generic) and value.dtype.kind in _ARRAY_KINDS:
        return "numpy"
    if type(value) is np.ndarray and value.dtype.kind in "OT":
        return "objects"
    return "sparse" if sparse.issparse(value) else frame_tag(value)


class Encoder:
    """`describe` gives an estimator's class name and its groups of named values, or None."""

    def __init__(self, describe: Callable[[Any], Any]) -> None:
        self.arrays: list[Array] = []
        self._describe, self._numbers = describe, dict[int, int]()

    def __call__(self, value: Any, where: str) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self(item, where) for item in value]
        if kind is dict:
            return {"dict": [self(list(pair), where) for pair in value.items()]}
        if kind in (np.ndarray, np.memmap) and value.dtype.kind in _ARRAY_KINDS:
            if self._numbers.setdefault(id(value), len(self.arrays)) == len(self.arrays):
                self.arrays.append(value)
            return {"array": [self._numbers[id(value)]]}
        if tag := _tag_of(value):
            return {tag: [self(part, where) for part in _TAGS[tag][0](value)]}
        return self.estimator(value, where)

    def estimator(self, model: Any, where: str) -> Any:
        if (description := self._describe(model)) is None:
            named = model if hasattr(model, "__qualname__") else type(model)
            raise TypeError(
                f"Cannot save {where}: {getattr(named, '__module__', '')}.{named.__qualname__} "
                "is not plain data, one of fastunsup's own estimators, or scikit-learn's pipeline "
                "or one of its four plain scalers. Use pickle or joblib."
            )
        name, *groups = description
        encoded = ({k: self(v, f"{where}.{k}") for k, v in group.items()} for group in groups)
        return {"estimator": [name, *encoded]}


class Decoder:
    """`build` is the inverse of the encoder's `describe`."""

    def __init__(self, arrays: list[Array], build: Callable[..., Any]) -> None:
        self._arrays = arrays
        self._build = build

    def __call__(self, node: Any) -> Any:
        if type(node) is list:
            return list(map(self, node))
        if type(node) is not dict:
            return node
        ((tag, parts),) = node.items()
        if tag == "array":
            if (array := self._arrays[parts[0]]).dtype.kind not in _ARRAY_KINDS:
                raise ValueError(f"an array has the type {array.dtype}.")
            return array
        if tag == "dict":
            return dict(self(parts))
        if tag == "estimator":
            groups = ({key: self(value) for key, value in group.items()} for group in parts[1:])
            return self._build(parts[0], *groups)
        if tag not in _TAGS:
            raise ValueError(f"it holds a value of the unknown kind {tag!r}.")
        return _TAGS[tag][1](*self(list(parts)))
