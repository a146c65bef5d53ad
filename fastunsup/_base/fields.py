"""Kinds of stored attribute. Each turns its value into plain data, and checks that on the way back.

A shape is a string of sizes, such as ``"n-1 2"``. A letter stands for the same size throughout one
model, which is at least 1 unless the letter is followed by ``?``.
"""

import copy
import math
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

Sizes = dict[str, int]


def require(holds: Any, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def match_shape(shape: str, actual: tuple[int, ...], sizes: Sizes) -> None:
    require(len(shape.split()) == len(actual), f"has shape {actual}, not ({shape}).")
    for term, size in zip(shape.split(), actual, strict=True):
        letter, optional, offset = re.findall(r"^([a-z]?)(\??)(.*)$", term)[0]
        size -= int(offset or 0)
        expected = sizes.setdefault(letter, size) if letter else 0
        least = 1 if letter and not optional else 0
        require(least <= size == expected, f"has shape {actual}, which does not suit the model.")


class Field:
    """As it stands, any plain value or estimator."""

    attribute: str | None = None

    def held_as(self, attribute: str) -> Self:
        """This field, for an attribute whose name is not its key. A key can never change."""
        field = copy.copy(self)
        field.attribute = attribute
        return field

    def dump(self, value: Any) -> Any:
        return value

    def load(self, value: Any, sizes: Sizes) -> Any:
        return value


@dataclass
class Of(Field):
    kind: Any

    def load(self, value: Any, sizes: Sizes) -> Any:
        require(isinstance(value, self.kind), f"cannot be a {type(value).__name__}.")
        return value


@dataclass
class Whole(Field):
    """With a `letter`, it is that size."""

    letter: str = ""
    least: int = 0

    def load(self, value: Any, sizes: Sizes) -> Any:
        whole = isinstance(value, Integral) and not isinstance(value, bool)
        require(whole and self.least <= value < 2**62, f"cannot be {value!r}.")
        if self.letter:
            match_shape(self.letter, (value,), sizes)
        return value


@dataclass
class Number(Field):
    """Finite, unless a bound is infinite."""

    least: float = -sys.float_info.max
    most: float = sys.float_info.max

    def load(self, value: Any, sizes: Sizes) -> Any:
        require(
            isinstance(value, Real) and self.least <= float(value) <= self.most,
            f"cannot be {value!r}.",
        )
        return value


@dataclass
class Table(Field):
    """An array of any type; `shape` None leaves that to the model's own check."""

    shape: str | None
    dtypes: str = ""
    order: Any = "C"

    def dump(self, value: Any) -> Any:
        return np.asarray(value)

    def load(self, value: Any, sizes: Sizes) -> Any:
        require(isinstance(value, np.ndarray), "is not an array.")
        typed = not self.dtypes or value.dtype.str[1:] in self.dtypes.split()
        require(typed, f"cannot have the type {value.dtype}.")
        if self.shape is not None:
            match_shape(self.shape, value.shape, sizes)
        return np.asarray(value, order=self.order)


class Names(Table):
    def load(self, value: Any, sizes: Sizes) -> Any:
        value = super().load(value, sizes)
        require(all(isinstance(name, str) for name in value), "holds more than text.")
        return value


@dataclass
class Floats(Table):
    dtypes: str = "f4 f8"
    finite: bool = True
    least: float = -math.inf

    def dump(self, value: Any) -> Any:
        """Users assign lists, and whole numbers."""
        array = np.asarray(value)
        return array.astype(float) if array.dtype.kind in "iu" else array

    def load(self, value: Any, sizes: Sizes) -> Any:
        value = super().load(value, sizes)
        if self.finite and value.size:
            low = value.min()
            high = value.max()
            require(np.isfinite([low, high]).all(), "holds NaN or infinity.")
            require(low >= self.least, f"holds values below {self.least:g}.")
        return value


@dataclass
class Ints(Table):
    """With `below`, they are indices among that size, which an earlier field has set."""

    dtypes: str = "i4 i8"
    least: float = -math.inf
    below: str = ""

    def load(self, value: Any, sizes: Sizes) -> Any:
        value = super().load(value, sizes)
        stop = sizes[self.below] if self.below else math.inf
        require(
            not value.size or self.least <= value.min() <= value.max() < stop, "is out of range."
        )
        return value


@dataclass
class OrNone(Field):
    field: Field

    def dump(self, value: Any) -> Any:
        return None if value is None else self.field.dump(value)

    def load(self, value: Any, sizes: Sizes) -> Any:
        return None if value is None else self.field.load(value, sizes)


@dataclass
class ListOf(Field):
    """Items share the sizes known so far, and none of their own."""

    field: Field
    shape: str = ""

    def dump(self, value: Any) -> Any:
        return list(map(self.field.dump, value))

    def load(self, value: Any, sizes: Sizes) -> Any:
        require(isinstance(value, list), "is not a list.")
        if self.shape:
            match_shape(self.shape, (len(value),), sizes)
        return [self.field.load(item, sizes.copy()) for item in value]


@dataclass
class Fitted(Field):
    """A nested model of the same features, which was checked as it was built."""

    method: str

    def load(self, value: Any, sizes: Sizes) -> Any:
        require(hasattr(value, self.method), f"has no {self.method}.")
        match_shape("d", (getattr(value, "n_features_in_", 0),), sizes)
        return value


def load_fields(fields: dict[str, Field], values: dict[str, Any], sizes: Sizes) -> dict[str, Any]:
    """From stored values by key to checked ones by attribute."""
    loaded = {}
    for key, field in fields.items():
        if key in values:
            try:
                loaded[field.attribute or key] = field.load(values[key], sizes)
            except ValueError as error:
                raise ValueError(f"{key} {error}") from None
    return loaded


class Record(Field):
    """An internal object, stored as these of its attributes. `build` takes them by name."""

    def __init__(self, build: Callable[..., Any], **fields: Field) -> None:
        self._build = build
        self._fields = fields

    def dump(self, value: Any) -> Any:
        fields = self._fields.items()
        return {key: field.dump(getattr(value, field.attribute or key)) for key, field in fields}

    def load(self, value: Any, sizes: Sizes) -> Any:
        require(isinstance(value, dict) and set(value) == set(self._fields), "has the wrong parts.")
        return self._build(**load_fields(self._fields, value, sizes))


def bare(kind: Any) -> Callable[..., Any]:
    """A `Record`'s builder for a class whose constructor would learn from data."""

    def build(**attributes: Any) -> Any:
        value = kind.__new__(kind)
        vars(value).update(attributes)
        return value

    return build


FLAG = Of(bool | np.bool_)
TEXT = Of(str)
COUNT = Whole()
REAL = Number()
POSITIVE = Number(math.ulp(0))
SHARE = Number(math.ulp(0), 1)
SCORE = Number(-math.inf, math.inf)
LABELS = Ints("l")
SCALES = Floats("d", least=math.ulp(0))
