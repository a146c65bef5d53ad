"""A mixed table as the numbers that the kernels of k-prototypes take, and centres back again."""

from typing import Any

import numpy as np

from fastunsup_kernels.blocks.magnitude import LARGEST
from fastunsup_kernels.runtime import Array, allocate, read_only

from .._base.fields import Floats, ListOf, Of, Record, bare, require
from .._data.columns import (
    Column,
    categorical_positions,
    in_seconds,
    is_missing,
    is_nominal,
    read_columns,
)
from .._data.false_categories import name_false_categories
from .._data.frames import float_type
from .._data.validation import as_floats, check_magnitude, largest_known
from .._linalg.scaling import RobustScaler
from ._table_columns import ArrayColumn

# A column's kind is the code of each of its categories, or else one of these.
Kind = dict[Any, int] | str
_NUMBERS = "numbers"
_QUANTITIES = {"f": _NUMBERS, "M": "dates", "m": "durations"}
_TIME_TYPES = {"dates": "M8[us]", "durations": "m8[us]"}


def _factorized(column: ArrayColumn) -> tuple[Array, list[Any]]:
    try:
        places, distinct = column.factorize()
        hash(tuple(distinct))
    except TypeError as error:
        raise ValueError(
            f"Column {column.name!r} of X must hold numbers, dates or categories: {error}"
        ) from None
    return places, distinct


def _quantities(column: Column) -> tuple[str, Array]:
    """Their kind, and the values with NaN where missing. Times are in seconds."""
    values = column.values
    kind = _QUANTITIES.get(values.dtype.kind, _NUMBERS)
    if kind != _NUMBERS:
        values = in_seconds(values)
    out = np.full(len(column.known), np.nan)
    out[column.known] = values
    return kind, out


def _read(column: ArrayColumn, nominal: bool) -> tuple[str | list[Any], Array]:
    """The distinct categories and each row's place among them, or else as `_quantities`."""
    if not nominal:
        if (numbers := column.numbers()) is not None:
            return _NUMBERS, numbers
        if (times := column.times()) is not None:
            return _quantities(next(read_columns(times)))
    places, distinct = _factorized(column)
    if nominal or set(map(type, distinct)) <= {str}:
        return distinct, places
    (objects,) = read_columns(np.fromiter(distinct, object, len(distinct))[:, None])
    if any(isinstance(value, complex) for value in distinct):
        raise ValueError(f"Complex data not supported: column {column.name!r} must be real.")
    if is_nominal(objects._replace(name=column.name)):
        return distinct, places
    kind, values = _quantities(objects)
    return kind, np.append(values, np.nan)[places]


def _codes(categories: dict[Any, int], distinct: list[Any], places: Array) -> Array:
    """Each unseen category gets a negative code of its own."""
    codes = [np.nan if is_missing(v) else categories.get(v, ~i) for i, v in enumerate(distinct)]
    return np.array([*codes, np.nan])[places]


def _known(values: Array, name: Any) -> Array:
    """Those that are not missing. Infinity is refused."""
    finite = np.isfinite(values)
    if finite.all():
        return values
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"Input X contains infinity, first at row {infinite.argmax()}, column {name!r}."
        )
    return values[finite]


class TableCoding:
    """What one table says of each of its columns. Coded tables are held by columns."""

    kinds: list[Kind]
    typical: Array  # the mean or the mode; NaN for a column without values
    variances: Array  # 0 for categories, and for a constant column
    limits: Array  # (d, 2): numbers are clipped to these

    @classmethod
    def learn(
        cls, columns: list[ArrayColumn], categorical: Any, standardize: bool
    ) -> tuple["TableCoding", Array]:
        """The coding, and the coded table."""
        self = cls()
        d = len(columns)
        declared = categorical_positions(categorical, [column.name for column in columns])
        self.kinds = []
        self.typical = np.full(d, np.nan)
        self.variances = np.zeros(d)
        self.limits = np.tile([-np.inf, np.inf], (d, 1))
        out = allocate((d, len(columns[0].values)), np.float64)
        for j, column in enumerate(columns):
            found, values = _read(column, j in declared or column.is_categorical())
            kind: Kind = {}
            if isinstance(found, list):
                kind = {v: code for code, v in enumerate(v for v in found if not is_missing(v))}
                values = _codes(kind, found, values)
                if kind:
                    counts = np.bincount(values[values >= 0].astype(np.intp))
                    self.typical[j] = counts.argmax()
                    if j not in declared:
                        typed = column.is_categorical()
                        name_false_categories(
                            column.name, kind, counts.sum(), len(values), typed=typed
                        )
            elif len(known := _known(values, column.name)):
                kind = found
                self._learn_numbers(j, known, standardize)
            self.kinds.append(kind)
            out[j] = values
        return self, self._clipped(out)

    def _learn_numbers(self, j: int, values: Array, standardize: bool) -> None:
        X = as_floats(values[:, None], float_type(values.dtype))
        least = float(X.min())
        greatest = float(X.max())
        check_magnitude(max(-least, greatest))
        low, high, mean, deviation = (float(part[0]) for part in RobustScaler.fit(X)[:4])
        self.typical[j] = min(max(mean, low), high)
        self.variances[j] = deviation**2
        # One sentinel is then too near to take a centre, and a group of strays far enough.
        if standardize and least < low:
            self.limits[j, 0] = low - (high - low)
        if standardize and greatest > high:
            self.limits[j, 1] = high + (high - low)

    @property
    def n_codes(self) -> Array:
        return np.array([len(kind) if isinstance(kind, dict) else 0 for kind in self.kinds])

    @property
    def nominal(self) -> Array:
        return np.array([isinstance(kind, dict) for kind in self.kinds])

    @property
    def _with_strays(self) -> Array:
        return np.flatnonzero(np.isfinite(self.limits).any(axis=1))

    def _clipped(self, coded: Array) -> Array:
        for j in self._with_strays:
            coded[j].clip(*self.limits[j], out=coded[j])
        return read_only(coded)

    def encode(self, columns: list[ArrayColumn]) -> Array:
        """There must be as many columns as were learnt."""
        out = allocate((len(columns), len(columns[0].values)), np.float64)
        for j, (column, kind) in enumerate(zip(columns, self.kinds, strict=True)):
            found, values = _read(column, isinstance(kind, dict))
            if isinstance(found, list):
                values = _codes(kind if isinstance(kind, dict) else {}, found, values)
            if not isinstance(kind, dict) and found != kind and not np.isnan(values).all():
                raise ValueError(f"Column {column.name!r} must hold {kind}, as it did in fit.")
            out[j] = values
        largest = largest_known(out, axis=1)
        for j in np.flatnonzero(largest > LARGEST).tolist():
            _known(out[j], columns[j].name)
            check_magnitude(largest[j])
        return self._clipped(out)

    def decode(
        self, centers: Array, columns: list[ArrayColumn], coded: Array, labels: Array
    ) -> Any:
        """Centres in the units, types and library of the table that they were fitted to.

        A cluster of strays shows their own mean, which `encode` clips back to the limit.
        """
        centers = centers.copy()
        for j in self._with_strays:
            raw = _read(columns[j], False)[1]
            at_limit = np.isclose(centers[:, [j]], self.limits[j], rtol=1e-14, atol=0)
            for c in np.flatnonzero(at_limit.any(axis=1)):
                centers[c, j] = np.nanmean(raw[labels == c], dtype=float)
        parts = []
        for values, column, kind, codes in zip(centers.T, columns, self.kinds, coded, strict=True):
            if isinstance(kind, dict):
                parts.append(column.take(np.array([(codes == v).argmax() for v in values])))
            elif kind == _NUMBERS:
                parts.append(values.copy())
            else:
                parts.append(np.rint(values * 1e6).astype(np.int64).view(_TIME_TYPES[kind]))
        return columns[0].assemble([column.name for column in columns], parts)


def _validate_coding(**parts: Any) -> TableCoding:
    for kind in parts["kinds"]:
        if isinstance(kind, dict):
            require(list(kind.values()) == list(range(len(kind))), "has the wrong codes.")
        else:
            require(kind in _QUANTITIES.values(), f"has a column of {kind!r}.")
    low, high = parts["limits"].T
    require(((low <= high) & (low < np.inf) & (high > -np.inf)).all(), "has the wrong limits.")
    return bare(TableCoding)(**parts)


SAVED_TABLE_CODING = Record(
    _validate_coding,
    kinds=ListOf(Of(dict | str), "d"),
    typical=Floats("d", "f8", finite=False),
    variances=Floats("d", "f8", least=0),
    limits=Floats("d 2", "f8", finite=False),
)
