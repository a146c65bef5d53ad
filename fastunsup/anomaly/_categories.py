"""Columns of text as numbers, from which a forest or a distance can tell the rare values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Self

import numpy as np

from fastunsup_kernels.runtime import Array, allocate

from .._base.fields import Floats, ListOf, Of, Record, Whole, require
from .._data.columns import Column, read_columns
from .._data.false_categories import text_among_numbers
from .._data.frames import is_frame, library_of, unbatched
from .._data.validation import ValidatedArray, check_rows

# Categories with less than this share of the rows are pooled, which bounds the one-hot columns.
_MIN_SHARE = 1 / 32


@dataclass(frozen=True)
class Categories:
    """The codes of one column.

    A category's *weight* is the logarithm of how many times rarer it is than an average row's, and
    at least 1, as for all values of an id. The `len(weights)` commonest have the codes 0, 1 and so
    on. The others are pooled: their code is that number plus their weight.
    """

    column: int
    codes: dict[Any, float]
    unseen: float  # the code of any other value: as if one row had had it
    weights: Array

    @classmethod
    def of(cls, position: int, column: Column) -> Self:
        values, counts = zip(*Counter(column.values.tolist()).most_common(), strict=True)
        _refuse_spoilt_numbers(column.name, values)
        sizes = np.array([*counts, 1.0])
        n = len(column.values)
        usual = np.square(sizes[:-1]).sum() / n
        weights = np.maximum(np.log(usual / sizes), 1)
        common = np.count_nonzero(sizes >= max(_MIN_SHARE * n, 2))
        *codes, unseen = np.append(np.arange(common), common + weights[common:]).tolist()
        return cls(position, dict(zip(values, codes, strict=True)), unseen, weights[:common].copy())

    def encode(self, column: Column, out: Array) -> None:
        values = column.values.tolist()
        out[:] = np.nan
        out[column.known] = np.fromiter(
            map(self.codes.get, values, repeat(self.unseen)), float, len(values)
        )

    def one_hot(self, codes: Array) -> Array:
        """A column for each common category and one for the pool, which hold the weights."""
        common = len(self.weights)
        out = np.empty((len(codes), common + 1))
        out[:, :-1] = (codes[:, None] == np.arange(common)) * self.weights
        out[:, -1] = np.maximum(codes - common, 0)
        out[np.isnan(codes)] = np.nan
        return out


def _refuse_spoilt_numbers(name: Any, values: tuple[Any, ...]) -> None:
    """As categories they would all be equally rare, and the column would count for nothing."""
    if (example := text_among_numbers(values)) is not None:
        raise ValueError(
            f"Column {name!r} holds numbers, but also {example!r}: convert "
            "it to numbers, or give its values a prefix if they are categories."
        )


def _take_columns(X: Any, positions: list[int]) -> Any:
    if library_of(X) == "pyarrow":
        return unbatched(X).select(positions)
    return getattr(X, "iloc", X)[:, positions]


def as_table(X: Any) -> Any:
    return X if is_frame(X) else np.asarray(X, object)


def read_column(X: Any, position: int) -> Column:
    return next(read_columns(_take_columns(as_table(X), [position])))


def find_categories(X: Any) -> list[Categories]:
    """For each of a frame's columns of text or categories that cannot be read as numbers."""
    found = []
    for position in range(X.shape[1] if is_frame(X) else 0):
        try:
            check_rows(_take_columns(X, [position]), allow="all")
        except ValueError:
            column = read_column(X, position)
            if len(column.values) and (column.nominal or str in set(map(type, column.values))):
                found.append(Categories.of(position, column))
    return found


def read_table(X: Any, categories: Sequence[Categories], d: int, name: str = "X") -> ValidatedArray:
    """`d` columns of numbers or codes, with NaN for missing values."""
    X = as_table(X)
    if len(X.shape) != 2 or X.shape[1] != d:
        raise ValueError(f"{name} has shape {X.shape}, but must be a table of {d} features.")
    out = allocate(X.shape, np.float64)
    if numeric := sorted(set(range(d)) - {some.column for some in categories}):
        out[:, numeric] = check_rows(_take_columns(X, numeric), allow="all", name=name).X
    for some in categories:
        some.encode(read_column(X, some.column), out[:, some.column])
    return check_rows(out, allow="nan", name=name)


def _validate_categories(**parts: Any) -> Categories:
    codes = [*parts["codes"].values(), parts["unseen"]]
    require(all(isinstance(code, float) and 0 <= code < 100 for code in codes), "has a bad code.")
    return Categories(**parts)


SAVED_CATEGORIES = ListOf(
    Record(
        _validate_categories,
        column=Whole(),
        codes=Of(dict),
        unseen=Of(float),
        weights=Floats("c?", "f8", least=1),
    )
)
