"""The ways in for baskets."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse

from fastunsup_kernels.runtime import Array

from .._base.warn import warn
from .._data.columns import is_missing
from .._data.frames import as_narwhals, is_arrow, is_frame, is_sparse_frame, python_values
from .._data.labels import encode_values
from .._data.validation import check_rows, refuse_dask

_FRAME_ADVICE = (
    "Use Baskets.from_long(frame, basket=, item=) for one row a purchase, "
    "Baskets.from_attributes(frame) for a survey or any table with one column a question, "
    "or Baskets.from_rows(frame) where each row lists the items of a basket."
)
# With more distinct numbers than this, a column is no scale of answers.
_MAX_ANSWERS = 20


def check_collection(kind: type, what: str) -> None:
    if issubclass(kind, str | bytes | Mapping) or not issubclass(kind, Iterable):
        raise TypeError(
            f"{what} must be a list, set or other collection of items, got {kind.__name__}. "
            "Split text into items, as in line.split(','), or put a single item in a list."
        )


def looks_like_basket(item: Any, numbers: dict[Any, int]) -> bool:
    """A tuple can be an item too, which is likely if the known items include tuples."""
    if isinstance(item, str | bytes) or not isinstance(item, Iterable):
        return False
    if not isinstance(item, tuple | frozenset):
        return not isinstance(item, Hashable)
    if not all(isinstance(part, Hashable) for part in item):
        return True
    if item in numbers or not numbers:
        return False
    return any(map(numbers.__contains__, item)) or not any(
        isinstance(known, tuple | frozenset) for known in numbers
    )


def read_items(
    given: Any, what: str, numbers: dict[Any, int], for_many: str = "make a call for each of them"
) -> set[Any]:
    """The items of one basket or itemset, to be looked up among the `numbers` of the known ones."""
    if type(given) not in (list, tuple, set):
        given = python_values(given)
        if is_frame(given) or sparse.issparse(given):
            raise TypeError(
                f"{what} must be one collection of items, not a table of baskets: {for_many}."
            )
        check_collection(type(given), what)
    items = list(given)
    kinds = set(map(type, items))
    if kinds <= {str, int} and not hasattr(given, "dtype"):
        return set(items)
    if any(map(is_arrow, kinds)):
        items = list(map(python_values, items))
    if any(looks_like_basket(item, numbers) for item in items):
        raise TypeError(
            f"{what} must be one collection of items, but holds collections itself: {for_many}."
        )
    distinct = set(items)
    if kinds and kinds <= {bool, np.bool_}:
        ticks = not any(isinstance(known, bool | np.bool_) for known in numbers)
    else:
        ticks = hasattr(given, "dtype") and len(items) > 2 and distinct <= {0, 1}
    if ticks:
        raise ValueError(
            f"{what} looks like a row of yes and no: pass the items themselves, "
            "as in frame.columns[row > 0] or numpy.flatnonzero(row)."
        )
    return distinct


def _offsets(lengths: Any) -> Array:
    return np.append(0, np.cumsum(lengths, dtype=np.intp))


def from_collections(baskets: Any) -> tuple[list[Any], Array, Array]:
    if isinstance(baskets, Mapping):
        raise TypeError("Got a mapping: pass its values(), each a collection of items.")
    baskets = python_values(baskets)
    check_collection(type(baskets), "The baskets, like each of them,")
    kinds = set(map(type, baskets)) if isinstance(baskets, list | tuple) else None
    for kind in kinds or ():
        check_collection(kind, "Each basket")
    if kinds is None or not all(issubclass(kind, Sized) for kind in kinds):
        # A lazy basket may not outlive the next one, so read each as it comes.
        lazy = baskets
        baskets = []
        for basket in lazy:
            if not isinstance(basket, list | tuple | set):
                check_collection(type(basket), "Each basket")
            baskets.append(tuple(basket))
    offsets = _offsets(np.fromiter(map(len, baskets), np.intp, len(baskets)))
    purchases: list[Any] = []
    for basket in baskets:
        purchases.extend(basket)
    items, codes = encode_values(purchases)
    if any(map(is_arrow, set(map(type, items)))):
        items, merged = encode_values(list(map(python_values, items)))
        codes = merged[codes]
    return items, codes, offsets


def _from_matrix(matrix: Any, items: Iterable[Any]) -> tuple[list[Any], Array, Array]:
    rows = sparse.csr_array(matrix)
    return list(items), rows.indices.astype(np.int32), rows.indptr.astype(np.intp)


def _ticked(values: Array, what: str, advice: str) -> Array:
    if values.dtype.kind == "O" and all(isinstance(v, int | float | np.bool_) for v in values.flat):
        values = values.astype(float)
    if values.dtype.kind != "b" and not (
        values.dtype.kind in "iuf" and np.isin(values, (0, 1)).all()
    ):
        raise ValueError(f"{what} holds more than True and False, or 0 and 1. {advice}")
    return values.astype(bool, copy=False)


def _from_ticks(native: Any) -> tuple[list[Any], Array, Array]:
    advice = f"For quantities, pass frame > 0. {_FRAME_ADVICE}"
    frame = as_narwhals(native)
    if is_sparse_frame(native) and len(frame):
        matrix = check_rows(native, accept_sparse=True, allow="all", name="baskets").X
        for at in np.flatnonzero(matrix.data != 1)[:1]:
            _ticked(matrix.data[[at]], f"Column {frame.columns[matrix.indices[at]]!r}", advice)
        return _from_matrix(matrix, frame.columns)
    holders = [
        np.flatnonzero(_ticked(np.asarray(column.to_native()), f"Column {column.name!r}", advice))
        for column in frame.iter_columns()
    ]
    rows = np.concatenate([np.empty(0, np.intp), *holders])
    starts = _offsets(list(map(len, holders)))
    return _from_matrix(
        sparse.csc_array((np.ones(len(rows), bool), rows, starts), frame.shape), frame.columns
    )


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float | np.floating) and not float(value).is_integer()


def _are_measurements(values: list[Any], n_rows: int) -> bool:
    """Of a column's distinct values. Whole numbers could be codes, unless few rows share each."""
    n_numbers = sum(isinstance(value, Real) for value in values)
    return sum(map(_is_fraction, values)) > _MAX_ANSWERS or n_numbers > max(
        _MAX_ANSWERS, n_rows / 2
    )


def _attribute_items(name: Any, values: list[Any], n_rows: int) -> list[str | None]:
    """None for no answer. Whole floats lose their ".0", which a gap gives to pandas' integers."""
    if _are_measurements(values, n_rows):
        warn(
            f"Column {name!r} holds measurements, and each distinct one becomes an item that "
            "few rows share. Cut it into ranges first, as pandas.qcut does."
        )
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values)
    return [None if is_missing(value) or value == "" else f"{name}={value}" for value in whole]


class Baskets:
    """Baskets of items, encoded once for any number of fits.

    An item twice in a basket counts once, and an empty basket counts in the total.

    Parameters
    ----------
    baskets
        One of:

        - an iterable of collections of hashable items;
        - a pandas, polars or pyarrow frame of booleans, or 0 and 1, with a column for each item;
        - an array of the same, or a sparse matrix in which any non-zero is a purchase. Items are
          then column numbers.

    See Also
    --------
    Apriori : Mines them.

    Examples
    --------
    >>> list(Baskets([["tea", "milk", "tea"], []]))
    [('tea', 'milk'), ()]
    """

    _uses = ("Apriori",)

    def __init__(self, baskets: Any) -> None:
        refuse_dask(baskets, "Baskets")
        if sparse.issparse(baskets):
            matrix = check_rows(baskets, accept_sparse=True, name="baskets").X
            parts = _from_matrix(matrix, range(matrix.shape[1]))
        elif not isinstance(baskets, list) and is_frame(baskets):
            parts = _from_ticks(baskets)
        elif isinstance(baskets, np.ndarray) and baskets.ndim == 2 and baskets.dtype.kind in "biuf":
            advice = "For quantities, pass array > 0; for rows of item numbers, array.tolist()."
            parts = _from_matrix(_ticked(baskets, "The array", advice), range(baskets.shape[1]))
        else:
            parts = from_collections(baskets)
            self._refuse_misread_lists(*parts)
        self._items, self._codes, self._offsets = parts

    @staticmethod
    def _refuse_misread_lists(items: list[Any], codes: Array, offsets: Array) -> None:
        if not set(map(type, items)) <= {str, int} and any(map(is_missing, items)):
            raise ValueError(
                "A basket holds a missing value. If that is the padding of a frame, "
                "use Baskets.from_rows(frame)."
            )
        if 0 < len(items) <= 2 and set(items) <= {0, 1}:
            lengths = set(np.diff(offsets).tolist())
            if len(lengths) == 1 and (min(lengths) > 2 or isinstance(items[0], bool | np.bool_)):
                raise ValueError(
                    "These lists look like rows of yes and no: pass them as a NumPy array."
                )

    @classmethod
    def _without(
        cls, absent: Iterable[bool], items: list[Any], codes: Array, offsets: Array
    ) -> Self:
        baskets = cls.__new__(cls)
        kept = ~np.fromiter(absent, bool, len(items))[codes]
        baskets._items = items
        baskets._codes = codes[kept]
        baskets._offsets = _offsets(kept)[offsets]
        return baskets

    @classmethod
    def from_long(cls, frame: Any, *, basket: Any, item: Hashable) -> Self:
        """Read a frame with one row for each purchase.

        Parameters
        ----------
        frame : pandas, polars or pyarrow frame
        basket : column name, or list of them
            Rows that agree in all these columns are one basket. No value may be missing.
        item : column name
            A missing item adds nothing to its basket.

        Examples
        --------
        >>> import pandas as pd
        >>> log = pd.DataFrame({"who": [1, 2, 1], "what": ["tea", "jam", "milk"]})
        >>> list(Baskets.from_long(log, basket="who", item="what"))
        [('tea', 'milk'), ('jam',)]
        """
        table = as_narwhals(frame)
        keys = basket if isinstance(basket, list | tuple) else [basket]
        if not keys or any(name not in table.columns for name in (*keys, item)):
            raise ValueError(
                f"basket={basket!r} and item={item!r} must be among the columns {table.columns}."
            )
        owners = np.zeros(len(table), np.int64)
        for key in keys:
            values, codes = encode_values(table.get_column(key).to_list())
            if any(map(is_missing, values)):
                raise ValueError(
                    f"Column {key!r} has missing values, so some purchases have no basket."
                )
            owners = np.unique(owners * len(values) + codes, return_inverse=True)[1]
        items, codes = encode_values(table.get_column(item).to_list())
        codes = codes[np.argsort(owners, kind="stable")]
        offsets = _offsets(np.bincount(owners))
        return cls._without(map(is_missing, items), items, codes, offsets)

    @classmethod
    def from_rows(cls, frame: Any) -> Self:
        """Read a frame with one basket a row, padded with missing cells or empty strings.

        A cell's column plays no part. If the columns are questions, use `from_attributes`.

        Examples
        --------
        >>> import pandas as pd
        >>> list(Baskets.from_rows(pd.DataFrame([["tea", "milk"], ["jam", None]])))
        [('tea', 'milk'), ('jam',)]
        """
        table = as_narwhals(frame)
        cells = []
        filled = np.empty(table.shape[::-1], bool)
        for column, present in zip(table.iter_columns(), filled, strict=True):
            present[:] = ~column.is_null().to_numpy()
            cells.extend(column.drop_nulls().to_list())
        owners = np.nonzero(filled)[1]
        items, codes = encode_values(cells)
        codes = codes[np.argsort(owners, kind="stable")]
        offsets = _offsets(filled.sum(axis=0))
        return cls._without(
            (is_missing(item) or item == "" for item in items), items, codes, offsets
        )

    @classmethod
    def from_attributes(cls, frame: Any) -> Self:
        """Read a survey, or any frame of categories: a row's items are its ``"column=value"``.

        A missing value or an empty string gives no item. Cut measurements into ranges first.

        Returns
        -------
        baskets : Baskets

        Examples
        --------
        >>> import pandas as pd
        >>> survey = pd.DataFrame({"car": ["yes", "no"], "children": [2, None]})
        >>> list(Baskets.from_attributes(survey))
        [('car=yes', 'children=2'), ('car=no',)]
        """
        table = as_narwhals(frame)
        items: list[Any] = []
        cells = np.empty(table.shape, np.int32)
        for column, out in zip(table.iter_columns(), cells.T, strict=True):
            known = ~column.is_null().to_numpy()
            values, codes = encode_values(
                column.drop_nulls().to_list(), f"The values of column {column.name!r}"
            )
            texts, merged = encode_values(
                [None, *_attribute_items(column.name, values, len(codes))]
            )
            out[:] = len(items)
            out[known] += merged[1:][codes]
            items.extend(texts)
        items, merged = encode_values(items)
        if (shared := np.flatnonzero(np.bincount(merged)[1:] > 1)).size:
            raise ValueError(f"Two columns give the item {items[shared[0] + 1]!r}: rename one.")
        offsets = np.arange(len(cells) + 1) * cells.shape[1]
        return cls._without((item is None for item in items), items, merged[cells.ravel()], offsets)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for start, stop in pairwise(self._offsets):
            yield tuple(
                self._items[code] for code in dict.fromkeys(self._codes[start:stop].tolist())
            )

    def __contains__(self, basket: Any) -> bool:
        """Whether some basket holds exactly these items, in any order."""
        return read_items(basket, "A basket", dict.fromkeys(self._items, 0)) in map(set, self)

    def __repr__(self) -> str:
        return f"<{len(self):,} baskets of {np.count_nonzero(np.bincount(self._codes)):,} items>"
